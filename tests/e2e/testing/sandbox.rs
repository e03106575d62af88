//! The sandbox refuses a fault's changes to existing external state, and changes no other verdict.

use super::assertions::list_outcomes;
use super::filtered_runs::get_verdict;
use crate::project::Project;
use faultseed_model::{UnscoredReason, Verdict};
use std::assert_matches;
use std::fs::Permissions;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

/// The tests ignore I/O errors, so a refused operation would change their results without an error message.
const IGNORED_ERROR_FILES: &str = r#"//- fixture.txt
kept
//- ../golden.txt
6
//- src/lib.rs
use std::{fs, path::{Path, PathBuf}};
pub fn get_cache_directory() -> PathBuf { std::env::temp_dir() }
pub fn remove(path: &str, dry_run: bool) { if !dry_run { let _ = fs::remove_file(path); } }
pub fn double(x: u32) -> u32 { x + x }
#[test] fn cache_round_trip() {
    let path = get_cache_directory().join(format!("cache-{}.txt", std::process::id()));
    assert!(fs::write(&path, "text").is_ok());
    assert_eq!(fs::read_to_string(&path).ok().as_deref(), Some("text"));
    let _ = fs::remove_file(path);
}
#[test] fn dry_run_keeps_file() { remove("fixture.txt", true); assert!(Path::new("fixture.txt").exists()); }
#[test] fn matches_golden_file() {
    let actual = double(3).to_string();
    if let Ok(expected) = fs::read_to_string("../golden.txt") { assert_eq!(actual, expected.trim()); }
}
"#;

#[track_caller]
fn assert_violation(verdict: &Verdict, expected_path_part: &str) {
    assert_matches!(
        verdict,
        Verdict::Unscored(UnscoredReason::SandboxViolation { path: Some(path) }) if path.contains(expected_path_part)
    );
}

#[test]
fn ignored_write_error_does_not_change_verdict() {
    let project = Project::from_package(IGNORED_ERROR_FILES);
    let record = project.run_filtered("get_cache_directory remove", "function-body forced-condition");
    assert_matches!(get_verdict(&record, "get_cache_directory", "`Default::default()`"), Verdict::Missed { .. });
    assert_matches!(get_verdict(&record, "remove", "`!dry_run` with `true`"), Verdict::Caught { .. });
    assert_eq!(project.read("fixture.txt"), "kept\n");
}

#[test]
fn assertion_that_depends_on_external_read_still_runs() {
    let record = Project::from_package(IGNORED_ERROR_FILES).run_filtered("double", "arithmetic");
    assert_matches!(get_verdict(&record, "double", "`+` with `*`"), Verdict::Caught { .. });
}

#[test]
fn isolation_none_gives_same_verdicts_as_default() {
    let run_with_flags = |flags: &[&str]| {
        let project = Project::from_package(IGNORED_ERROR_FILES);
        let mut command =
            project.create_filtered_command("get_cache_directory remove double", "function-body forced-condition");
        let record = project.record_command(command.arg("--no-doctests").args(flags));
        assert_eq!(project.read("fixture.txt"), "kept\n");
        record
    };
    let unisolated = run_with_flags(&["--isolation", "none"]);
    assert_matches!(get_verdict(&unisolated, "get_cache_directory", "`Default::default()`"), Verdict::Missed { .. });
    assert_matches!(get_verdict(&unisolated, "remove", "`!dry_run` with `true`"), Verdict::Caught { .. });
    assert_matches!(get_verdict(&unisolated, "double", "with `0`"), Verdict::Caught { .. });
    assert_eq!(list_outcomes(&unisolated), list_outcomes(&run_with_flags(&[])));
}

#[test]
fn fault_that_deletes_checkout_is_refused() {
    let (project, base) = super::isolation::create_deleting_project();
    let record = project.run_filtered("get_work_directory", "text function-body");
    assert_violation(get_verdict(&record, "get_work_directory", r#"with `""`"#), base.to_str().unwrap());
    assert_matches!(get_verdict(&record, "get_work_directory", "`Default::default()`"), Verdict::Caught { .. });
    assert_eq!(project.read("../canary.txt"), "kept\n");
    assert!(project.path("src/lib.rs").exists());
}

#[test]
fn fault_that_deletes_file_in_tmp_is_refused_for_checkout_elsewhere() {
    let canary = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let project = Project::in_directory(tempfile::tempdir_in("/var/tmp").unwrap());
    project.add_files(&format!(
        r#"//- Cargo.toml
[package]
name = "demo"
edition = "2021"
//- src/lib.rs
pub fn remove(path: &str, dry_run: bool) {{ if !dry_run {{ std::fs::remove_file(path).unwrap(); }} }}
#[test] fn dry_run() {{ remove({:?}, true); }}
"#,
        canary.path()
    ));
    let record = project.run_filtered("remove", "forced-condition");
    assert_violation(get_verdict(&record, "remove", "`!dry_run` with `true`"), canary.path().to_str().unwrap());
    assert!(canary.path().exists());
}

#[test]
fn test_with_fixed_path_in_tmp_scores_faults() {
    let directory = tempfile::tempdir_in("/tmp").unwrap();
    let project = Project::from_package(&format!(
        r#"//- src/lib.rs
pub fn checked(x: u32) -> u32 {{ x + x }}
pub fn unchecked(x: u32) -> u32 {{ x + x }}
#[test] fn writes_fixed_path() {{
    let directory = std::path::Path::new({:?});
    std::fs::create_dir(directory).unwrap();
    std::fs::write(directory.join("output.txt"), unchecked(3).to_string()).unwrap();
    std::fs::remove_dir_all(directory).unwrap();
    assert_eq!(checked(3), 6);
}}
"#,
        directory.path().join("fixed")
    ));
    let record = project.run_filtered("checked unchecked", "arithmetic");
    assert_matches!(get_verdict(&record, "checked", "`+` with `*`"), Verdict::Caught { .. });
    assert_matches!(get_verdict(&record, "unchecked", "`+` with `*`"), Verdict::Missed { .. });
}

#[test]
fn fault_that_changes_file_mode_or_connects_to_socket_is_refused() {
    let project = Project::from_package("//- ../canary.txt\nkept\n");
    let base = project.path("..").canonicalize().unwrap();
    let (canary_path, socket_path) = (base.join("canary.txt"), base.join("mock.sock"));
    fs_err::set_permissions(&canary_path, Permissions::from_mode(0o644)).unwrap();
    let listener = UnixListener::bind(&socket_path).unwrap();
    listener.set_nonblocking(true).unwrap();
    project.write(
        "src/lib.rs",
        format!(
            r#"use std::{{fs, os::unix::{{fs::PermissionsExt, net::UnixStream}}}};
pub fn protect(path: &str, dry_run: bool) {{
    if !dry_run {{ let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o400)); }}
}}
pub fn connect(path: &str, dry_run: bool) {{ if !dry_run {{ let _ = UnixStream::connect(path); }} }}
#[test] fn protect_dry_run() {{ protect({canary_path:?}, true); }}
#[test] fn connect_dry_run() {{ connect({socket_path:?}, true); }}
"#
        ),
    );
    let record = project.run_filtered("protect connect", "forced-condition");
    assert_violation(get_verdict(&record, "protect", "`!dry_run` with `true`"), "canary.txt");
    assert_violation(get_verdict(&record, "connect", "`!dry_run` with `true`"), "mock.sock");
    assert_eq!(fs_err::metadata(&canary_path).unwrap().permissions().mode() & 0o777, 0o644);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn build_script_with_external_write_does_not_catch_rebuilt_fault() {
    let project = Project::from_package(
        r#"//- ../stamp.txt
//- build.rs
fn main() { std::fs::write("../stamp.txt", "built").unwrap(); }
//- src/lib.rs
pub const fn double(x: u32) -> u32 { x + x }
pub const SIX: u32 = double(3); // faultseed: skip
#[test] fn asserts_nothing() { let _ = SIX; }
"#,
    );
    project.run_faultseed(&["run", "--no-doctests", "--operator", "arithmetic"]).assert_exit_code(3);
    assert_matches!(
        get_verdict(&project.read_record(), "double", "`+` with `*`"),
        Verdict::Unscored(UnscoredReason::SandboxViolation { .. })
    );
}
