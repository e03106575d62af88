//! Cargo settings and checkout contents that must not change a verdict.

use super::assertions::{DOUBLE_SOURCE, assert_caught, assert_missed};
use crate::project::{Output, Project};
use faultseed_model::RunRecord;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// The faults in `double` are evaluated in an uninstrumented copy, because a constant calls it.
const CONSTANT_SOURCE: &str = "pub const fn double(x: u32) -> u32 { x + x }\npub const SIX: u32 = double(3);\n";

#[test]
fn target_directory_with_a_parent_component_supports_rebuilds() {
    let project = Project::from_package(&format!(
        "//- .cargo/config.toml\nbuild.target-dir = '../target'\n\
         //- src/lib.rs\n{CONSTANT_SOURCE}#[test] fn test_six() {{ assert_eq!(SIX, 6); }}\n"
    ));
    project.run_faultseed(&["run", "--no-doctests"]).assert_exit_code(0);
    let record: RunRecord = serde_json::from_str(&project.read("../target/faultseed/report/run.json")).unwrap();
    assert_caught(&record, &["double"]);
}

#[test]
fn large_ignored_file_is_readable_without_being_copied_and_a_small_one_may_change() {
    let project = Project::from_package(&format!(
        r#"//- .gitignore
target
*.img
*.log
//- server.log
//- build.rs
fn main() {{
    println!("cargo:rerun-if-changed=build.rs");
    std::fs::write(std::env::var("CHECKOUT_LOG").unwrap(), "changed during the run").unwrap();
}}
//- src/lib.rs
{DOUBLE_SOURCE}#[test] fn uses_ignored_files() {{
    assert!(std::fs::symlink_metadata("disk.img").unwrap().is_symlink());
    assert_eq!(std::fs::metadata("disk.img").unwrap().len(), 100 << 20);
    std::fs::write("server.log", "must be restored").unwrap();
}}
"#
    ));
    project.run_git(&["init"]);
    fs_err::File::create(project.path("disk.img")).unwrap().set_len(100 << 20).unwrap();
    let mut command = project.create_command(&["run", "--no-doctests"]);
    Output::from_command(command.env("CHECKOUT_LOG", project.path("server.log"))).assert_exit_code(0);
    assert_eq!(project.read("server.log"), "changed during the run");
}

#[test]
fn backtraces_have_line_numbers_and_follow_the_env_table() {
    let project = Project::from_package(
        r#"//- .cargo/config.toml
env.RUST_BACKTRACE = "1"
//- src/lib.rs
pub fn add_offset(code: u32) -> (u32, String) {
    (code + 100, std::backtrace::Backtrace::capture().to_string())
}
#[test] fn has_location() { let (code, trace) = add_offset(4); assert!(code == 104 && trace.contains("./src/lib.rs:2:"), "{trace}"); }
"#,
    );
    let mut command = project.create_command(&["run", "--no-doctests", "--no-rebuilds"]);
    Output::from_command(command.env_remove("RUST_BACKTRACE").env_remove("RUST_LIB_BACKTRACE")).assert_exit_code(0);
    assert_caught(&project.read_record(), &["add_offset"]);
}

#[test]
fn denied_cargo_lints_catch_no_fault() {
    let project = Project::from_package(
        r#"[dependencies]
helper.path = "../helper"
[lints.cargo]
unused_dependencies = "deny"
//- .cargo/config.toml
build.warnings = "deny"
//- ../helper/Cargo.toml
[package]
name = "helper"
edition = "2021"
//- ../helper/src/lib.rs
pub const LIMIT: u32 = 7;
//- src/lib.rs
pub const fn get_limit() -> u32 { helper::LIMIT }
pub const LIMIT: u32 = get_limit();
#[test] fn asserts_nothing() { let _ = LIMIT; }
//- tests/empty.rs
"#,
    );
    assert_missed(&project.run_and_read_record(&[]), &["get_limit"]);
    project.assert_audit_agrees(1);
}

#[test]
fn included_file_sets_flags_runner_and_patches_and_invalidates_the_cache() {
    let project = Project::from_package(&format!(
        r#"[workspace]
members = ["helper"]
[dev-dependencies]
helper = "1"
//- helper/Cargo.toml
[package]
name = "helper"
version = "1.0.0"
//- helper/src/lib.rs
//- .cargo/config.toml
include = ["../../shared/team.toml"]
//- ../shared/team.toml
build.rustflags = ["--cfg", "fancy"]
target.'cfg(unix)'.runner = ["env", "IN_RUNNER=1"]
patch.crates-io.helper.path = "project/helper"
//- src/lib.rs
#![cfg(fancy)]
{DOUBLE_SOURCE}#[test] fn has_runner() {{ assert!(std::env::var_os("IN_RUNNER").is_some()); }}
"#
    ));
    assert_caught(&project.run_and_read_record(&["--offline", "--no-doctests"]), &["double"]);
    project.write("../shared/team.toml", project.read("../shared/team.toml").replace("fancy", "other"));
    project.run_faultseed(&["run", "--offline", "--no-doctests"]).assert_exit_code(3);
}

#[test]
fn target_tmpdir_is_cleared_between_faults_with_an_explicit_target() {
    let project = Project::from_package(&format!(
        r#"//- src/lib.rs
{CONSTANT_SOURCE}pub fn triple(x: u32) -> u32 {{ x * 3 }}
//- tests/memoized.rs
#[test] fn computes_once() {{
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/result");
    if std::fs::metadata(path).is_err() {{ std::fs::write(path, format!("{{}} {{}}", demo::SIX, demo::triple(3))).unwrap(); }}
    assert_eq!(std::fs::read_to_string(path).unwrap(), "6 9");
}}
"#
    ));
    let host = Output::from_command(Command::new("rustc").arg("--print=host-tuple")).stdout;
    assert_caught(&project.run_and_read_record(&["--no-doctests", "--target", host.trim()]), &["double", "triple"]);
}

#[test]
fn output_settings_and_argument_files_do_not_affect_the_build() {
    let project = Project::from_package(
        r#"//- .cargo/config.toml
term = { verbose = true, progress = { when = "always", width = 80 } }
build.rustc-workspace-wrapper = "./wrapper.sh"
env.RUST_TEST_NOCAPTURE = "1"
env.API_KEY = "configured-secret"
//- src/lib.rs
/// ```
/// assert_eq!(demo::double(3), 6);
/// ```
pub fn double(x: u32) -> u32 { x + x }
/// ```standalone_crate
/// assert_eq!(demo::triple(3), 9);
/// ```
pub fn triple(x: u32) -> u32 { x * 3 }
"#,
    );
    project.write("wrapper.sh", "#!/bin/sh\nexec \"$@\"\n");
    fs_err::set_permissions(project.path("wrapper.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = project.create_command(&["run", "--no-rebuilds", "--", "--format", "terse"]);
    command.env("__CARGO_TEST_FORCE_ARGFILE", "1").env("UNUSED_TOKEN", "inherited-secret");
    Output::from_command(&mut command).assert_exit_code(0);
    assert_caught(&project.read_record(), &["double", "triple"]);
    for file_name in ["config.json", "events.jsonl"] {
        assert!(!project.read(&format!("target/faultseed/wrapper/{file_name}")).contains("-secret"), "{file_name}");
    }
}

#[test]
fn job_count_limits_cargo_and_the_doctests_still_run() {
    let project = Project::from_package(
        r#"//- .cargo/config.toml
build.jobs = 3
//- build.rs
fn main() { assert_eq!(std::env::var("NUM_JOBS").unwrap(), "1"); }
//- src/lib.rs
/// ```
/// assert_eq!(demo::double(3), 6);
/// ```
pub fn double(x: u32) -> u32 { x + x }
"#,
    );
    assert_caught(&project.run_and_read_record(&["--jobs", "1"]), &["double"]);
}
