//! The configuration files, colors, shell completions and closed pipes.

use crate::project::{Output, Project};
use std::process::Stdio;

const SOURCE: &str = "//- src/lib.rs\npub fn double(x: u32) -> u32 { x * 2 }\npub fn half(x: u32) -> u32 { x / 2 }\n";

#[test]
fn invalid_setting_is_reported_with_its_line_number() {
    let project = Project::from_package(SOURCE);
    for (file, text, message) in [
        ("faultseed.toml", "[faults]\noperators = [\n\"boundry\"]", "did you mean `boundary`?"),
        ("faultseed.toml", "[faults]\nfunctions = [\n\"a(\"]", "`a(` is not a regular expression: unclosed group"),
        ("faultseed.toml", "[faults]\nfiles = [\"a\",\n\"[\"]", "`[` is not a glob"),
        ("faultseed.toml", "\n[tests]\ntool = \"nexttest\"", "did you mean `nextest`?"),
        (".cargo/mutants.toml", "exclude_re = [\n\"a\",\n\"*\"]", "is not a regular expression"),
    ] {
        project.write(file, text);
        project
            .run_faultseed(&["list"])
            .assert_exit_code(1)
            .assert_contains(&format!("{file}:3:"))
            .assert_contains(message);
        fs_err::remove_file(project.path(file)).unwrap();
    }
}

#[test]
fn settings_load_from_the_manifest_and_flags_override_them() {
    let project =
        Project::from_package(&format!("[workspace.metadata.faultseed.faults]\nfunctions = [\"half\"]\n{SOURCE}"));
    assert!(!project.run_faultseed(&["list"]).assert_exit_code(0).assert_contains("in half").stdout.contains("double"));
    assert!(
        !project
            .run_faultseed(&["list", "--function=double"])
            .assert_exit_code(0)
            .assert_contains("in double")
            .stdout
            .contains("half")
    );
    project.write("faultseed.toml", "");
    project
        .run_faultseed(&["list"])
        .assert_exit_code(1)
        .assert_contains("both `faultseed.toml` and `[workspace.metadata.faultseed]`");
}

#[test]
fn color_flag_overrides_the_environment() {
    let project = Project::from_package(SOURCE);
    let is_colored = |variables: &[(&str, &str)], flags: &[&str]| {
        let mut command = project.create_command(&[&["list"], flags].concat());
        Output::from_command(command.env_remove("NO_COLOR").envs(variables.iter().copied()))
            .assert_exit_code(0)
            .stdout
            .contains('\x1b')
    };
    assert!(is_colored(&[("CLICOLOR_FORCE", "1")], &[]));
    assert!(!is_colored(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")], &[]));
    assert!(is_colored(&[("CARGO_TERM_COLOR", "always")], &[]));
    assert!(!is_colored(&[("CARGO_TERM_COLOR", "always")], &["--color=never"]));
}

#[test]
fn completions_list_the_flags_and_a_closed_pipe_is_not_an_error() {
    let project = Project::from_package(SOURCE);
    project.run_faultseed(&["completions", "bash"]).assert_exit_code(0).assert_contains("--exclude-operator");
    for arguments in [&["completions", "zsh"][..], &["list"], &["list", "--json"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            Output::from_command(project.create_command(arguments).stdout(Stdio::from(writer)))
                .assert_exit_code(0)
                .stderr,
            ""
        );
    }
}
