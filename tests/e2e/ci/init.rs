//! `init`.

use crate::project::Project;

#[test]
fn generated_configuration_is_valid_with_its_examples_uncommented() {
    let project = Project::from_package("[features]\nserde = []\n//- src/lib.rs\npub fn f(a: u8) -> u8 { a + 1 }\n");
    project.run_faultseed(&["init"]).assert_exit_code(0);
    project.run_faultseed(&["list"]).assert_exit_code(0);
    let generated = project.read("faultseed.toml");
    let uncommented = generated.lines().filter(|line| !line.starts_with("# ")).map(|line| line.trim_start_matches('#'));
    project.write("faultseed.toml", uncommented.collect::<Vec<_>>().join("\n"));
    project.run_faultseed(&["list"]).assert_exit_code(0);
    project.run_faultseed(&["init"]).assert_exit_code(1).assert_contains("--force");
}

#[test]
fn ci_files_go_to_the_repository_root_and_edited_files_require_force() {
    let project = Project::from_package("//- src/lib.rs\n");
    project.run_git(&["init", "-q", ".."]);
    let init = ["init", "--ci", "github", "--shards", "3"];
    project.run_faultseed(&init).assert_exit_code(0);
    project.run_faultseed(&init).assert_exit_code(0);
    assert!(project.read("../.github/actions/faultseed/action.yml").contains("default: \"project\""));
    assert!(project.read("../.github/workflows/faultseed-nightly.yml").contains("shard: [0/3, 1/3, 2/3]"));

    project.write("../.github/workflows/faultseed.yml", "mine");
    project.run_faultseed(&init).assert_exit_code(1).assert_contains("--force");
    assert_eq!(project.read("../.github/workflows/faultseed.yml"), "mine");
    project.run_faultseed(&[&init[..], &["--force"]].concat()).assert_exit_code(0);
}

#[test]
fn gitlab_include_is_appended_only_if_that_cannot_break_the_pipeline() {
    let project = Project::from_package("//- src/lib.rs\n//- .gitlab-ci.yml\nbuild:\r\n  script: [make]");
    for _ in 0..2 {
        project.run_faultseed(&["init", "--ci", "gitlab"]).assert_exit_code(0);
        let expected = "build:\r\n  script: [make]\r\ninclude:\r\n  - local: .gitlab/faultseed.yml\r\n";
        assert_eq!(project.read(".gitlab-ci.yml"), expected);
    }
    project.write(".gitlab-ci.yml", "include: other.yml\n");
    project
        .run_faultseed(&["init", "--ci", "gitlab"])
        .assert_exit_code(0)
        .assert_contains("add `- local: .gitlab/faultseed.yml`");
    assert_eq!(project.read(".gitlab-ci.yml"), "include: other.yml\n");
}

#[test]
fn repository_workflows_match_the_templates() {
    let project = Project::from_package("//- src/lib.rs\n");
    project.run_faultseed(&["init", "--ci", "github"]).assert_exit_code(0);
    let read_repository_file =
        |path: &str| fs_err::read_to_string(format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    assert_eq!(read_repository_file("action.yml"), project.read(".github/actions/faultseed/action.yml"));
    for name in ["faultseed", "faultseed-comment", "faultseed-nightly"] {
        let path = format!(".github/workflows/{name}.yml");
        assert_eq!(read_repository_file(&path), project.read(&path).replace("./.github/actions/faultseed", "./"));
    }
}

#[test]
#[cfg(unix)]
fn gitlab_pipeline_is_edited_through_a_symlink_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let project = Project::from_package("//- src/lib.rs\n//- ci/main.yml\nbuild:\n  script: [make]\n");
    symlink("ci/main.yml", project.path(".gitlab-ci.yml")).unwrap();
    fs_err::set_permissions(project.path("ci/main.yml"), PermissionsExt::from_mode(0o600)).unwrap();
    project.run_faultseed(&["init", "--ci", "gitlab"]).assert_exit_code(0).assert_contains("`faultseed-nightly`");
    assert!(project.path(".gitlab-ci.yml").is_symlink());
    assert!(project.read("ci/main.yml").ends_with("- local: .gitlab/faultseed.yml\n"));
    assert_eq!(project.path("ci/main.yml").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
