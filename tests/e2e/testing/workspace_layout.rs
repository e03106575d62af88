//! Workspaces with external paths, symlinks, nonstandard module paths or custom target directories.

use super::assertions::{DOUBLE_SOURCE, assert_caught, filter_scored_faults};
use crate::project::{Output, Project};
use faultseed_model::UnseededKind;
use std::os::unix::fs::symlink;

#[test]
fn files_and_packages_outside_workspace_stay_accessible() {
    let project = Project::from_package(&format!(
        r#"[dependencies]
sibling = {{ path = "../sibling" }}
patched = "9.9.9"
older = {{ package = "demo", path = "../older" }}
[patch.crates-io]
patched = {{ path = "../patched" }}
[lints.rust]
warnings = "deny"
//- ../sibling/Cargo.toml
[package]
name = "sibling"
//- ../sibling/src/lib.rs
pub const ONE: u32 = 1;
//- ../patched/Cargo.toml
[package]
name = "patched"
version = "9.9.9"
//- ../patched/src/lib.rs
pub const TWO: u32 = 2;
//- ../older/Cargo.toml
[package]
name = "demo"
version = "0.0.1"
//- ../older/src/lib.rs
pub const THREE: u32 = 3;
//- ../above.txt
above
//- ../.gitignore
*
//- .gitignore
ignored.txt
//- .ignore
*.snap
//- ignored.txt
ignored
//- kept.snap
//- fuzz/Cargo.toml
not even TOML
//- build.rs
fn main() {{ assert!(std::process::Command::new("git").args(["describe", "--always", "--dirty"]).status().unwrap().success()); }}
//- src/lib.rs
{DOUBLE_SOURCE}#[test] fn test_external_paths() {{
    assert_eq!(sibling::ONE + patched::TWO, older::THREE);
    assert_eq!([include_str!("../../above.txt"), include_str!("../ignored.txt")], ["above\n", "ignored\n"]);
    assert_eq!(std::fs::read_to_string("../above.txt").unwrap(), "above\n");
    assert!(std::path::Path::new("kept.snap").exists());
    let git = |arguments: &[&str]| std::process::Command::new("git").args(arguments).output().unwrap().stdout;
    assert_eq!(git(&["log", "--format=%s"]), b"start\n");
    assert_eq!(git(&["diff", "--name-only"]), b"");
}}
"#
    ));
    project.run_git(&["init"]);
    project.run_git(&["add", "."]);
    project.run_git(&["commit", "-m", "start"]);
    let index = fs_err::read(project.path(".git/index")).unwrap();
    assert_caught(&project.run_and_read_record(&["-p", "demo", "--offline"]), &["double"]);
    assert_eq!(fs_err::read(project.path(".git/index")).unwrap(), index);
    project.assert_audit_agrees(1);

    project.run_git(&["worktree", "add", "../linked"]);
    project.write("../linked/ignored.txt", "ignored\n");
    project
        .run_faultseed(&["run", "--offline", "--manifest-path", "../linked/Cargo.toml"])
        .assert_exit_code(0)
        .assert_contains("100%");
}

#[test]
fn symlinks_are_preserved_and_their_targets_unmodified() {
    let project =
        Project::from_package(&format!("//- src/lib.rs\npub mod linked;\n//- ../outside/mod.rs\n{DOUBLE_SOURCE}"));
    symlink(project.path("../outside"), project.path("src/linked")).unwrap();
    symlink("..", project.path("src/cycle")).unwrap();
    symlink("nowhere", project.path("dangling")).unwrap();
    symlink("project", project.path("../alias")).unwrap();
    fs_err::create_dir(project.path("temp")).unwrap();
    let read_mtime = || fs_err::metadata(project.path("../outside/mod.rs")).unwrap().modified().unwrap();
    let before = read_mtime();
    let mut run = project.create_command(&["run"]);
    Output::from_command(run.current_dir(project.path("../alias")).env("TMPDIR", project.path("temp")))
        .assert_exit_code(0);
    assert_caught(&project.read_record(), &["double"]);
    project.assert_audit_agrees(2);
    assert_eq!((project.read("../outside/mod.rs").as_str(), read_mtime()), (DOUBLE_SOURCE, before));
}

#[test]
fn module_paths_resolve_as_in_rustc() {
    let render_function = |name: &str| DOUBLE_SOURCE.replace("double", name);
    let project = Project::from_package(&format!(
        r#"[lib]
path = "code/root.rs"
[[example]]
name = "heavy"
[[bin]]
name = "gated"
required-features = ["off"]
path = "code/gated.rs"
[features]
off = []
//- examples/heavy.rs
compile_error!("no test needs this");
//- code/gated.rs
fn main() {{ println!("{{}}", 1 + 2); }}
//- build.rs
fn main() {{
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made.rs", "pub fn made() -> u8 {{ 1 + 2 }}").unwrap();
    std::fs::write("code/generated.rs", "pub const FOUR: u8 = 4;").unwrap();
}}
//- code/root.rs
macro_rules! cfg_if {{ (if #[cfg($on:meta)] {{ $($yes:item)* }} else {{ $($no:item)* }}) => {{ $(#[cfg($on)] $yes)* $(#[cfg(not($on))] $no)* }} }}
#[path = "elsewhere/named.rs"] pub mod by_path;
#[path = "elsewhere"] pub mod inline {{ pub mod inner; }}
pub mod a;
pub mod r#type;
pub mod generated;
pub mod shared;
cfg_if! {{ if #[cfg(unix)] {{ pub mod chosen; }} else {{ pub mod other; }} }}
include!("included.rs");
include!(concat!(env!("OUT_DIR"), "/made.rs"));
//- code/a.rs
pub mod b;
//- code/shared.rs
pub fn twice_built(x: u32) -> u32 {{ x + x }}
//- tests/second.rs
#[path = "../code/shared.rs"] mod shared;
#[test] fn uses_its_own_copy() {{ assert_eq!(shared::twice_built(3), 6); }}
//- code/elsewhere/named.rs
{}//- code/elsewhere/inner.rs
{}//- code/a/b.rs
{}//- code/type.rs
{}//- code/chosen.rs
{}//- code/other.rs
{}//- code/included.rs
{}"#,
        render_function("by_path"),
        render_function("inner"),
        render_function("nested"),
        render_function("raw"),
        render_function("chosen"),
        render_function("other"),
        render_function("included"),
    ));
    let record = project.run_and_read_record(&[]);
    assert_caught(&record, &["by_path", "inner", "nested", "raw", "chosen", "included", "twice_built"]);
    assert_eq!(filter_scored_faults(&record, "twice_built").len(), filter_scored_faults(&record, "raw").len());
    assert!(filter_scored_faults(&record, "other").is_empty() && filter_scored_faults(&record, "main").is_empty());
    let count_unseeded = |kind| record.unseeded.iter().filter(|code| code.kind == kind).count();
    assert_eq!([UnseededKind::NotBuilt, UnseededKind::Included].map(count_unseeded), [2, 3]);
    assert!(!project.path("code/generated.rs").exists());
    assert_caught(&project.run_and_read_record(&["--fresh"]), &["raw"]);
}

#[test]
fn package_selection_and_target_directory_follow_cargo() {
    let render_member = |name: &str, file: &str| {
        let main = if file == "main" { "fn main() {}" } else { "" };
        format!(
            "//- {name}/Cargo.toml\n[package]\nname = \"{name}\"\nmetadata = {{\n  toml = 1.1,\n}}\n//- {name}/src/{file}.rs\n{}{main}\n",
            DOUBLE_SOURCE.replace("double", name)
        )
    };
    let project = Project::new(&format!(
        "//- Cargo.toml\n[workspace]\nmembers = [\"one\", \"two\"]\ndefault-members = [\"one\"]\n\
         //- .cargo/config.toml\n[build]\ntarget-dir = \"../elsewhere with spaces\"\nbuild-dir = \"../intermediate\"\n{}{}",
        render_member("one", "lib"),
        render_member("two", "main"),
    ));
    let run_and_list_files = |directory: &str| {
        Output::from_command(project.create_command(&["run"]).current_dir(project.path(directory))).assert_exit_code(0);
        let record: faultseed_model::RunRecord =
            serde_json::from_str(&project.read("../elsewhere with spaces/faultseed/report/run.json")).unwrap();
        assert_caught(&record, &[&record.scope.cargo.packages[0]]);
        record.files.into_iter().map(|file| file.path.into_string()).collect::<Vec<_>>()
    };
    assert_eq!(run_and_list_files(""), ["one/src/lib.rs"]);
    assert_eq!(run_and_list_files("two/src"), ["two/src/main.rs"]);
    assert!(!project.path("target").exists() && !project.path("../intermediate").exists());
}
