//! State that one test leaves for the next has the same effect as under `cargo test`.
//!
//! Within a binary, the later test sleeps so that the order is the same for any number of threads.

use super::filtered_runs::get_verdict;
use crate::project::Project;
use faultseed_model::Verdict;
use std::assert_matches;

#[test]
fn leftover_file_fails_later_test_binary() {
    let project = Project::from_package(
        r#"//- src/lib.rs
use std::{fs, path::Path};
pub fn try_lock(path: &Path) -> bool {
    let is_acquired = fs::File::create_new(path).is_ok();
    unlock(path);
    is_acquired
}
fn unlock(path: &Path) { let _ = fs::remove_file(path); }
//- tests/a.rs
#[test] fn locks() { assert!(demo::try_lock("app.lock".as_ref())); }
//- tests/b.rs
#[test] fn locks_again() { assert!(demo::try_lock("app.lock".as_ref())); }
"#,
    );
    let record = project.run_filtered("try_lock", "deleted-call");
    assert_matches!(get_verdict(&record, "try_lock", "delete `unlock(path)`"), Verdict::Caught { .. });
}

#[test]
fn leftover_variable_fails_later_test() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn with_mode(mode: &str, action: fn()) {
    std::env::set_var("APP_MODE", mode);
    action();
    std::env::remove_var("APP_MODE");
}
#[test] fn a_sets_mode() { with_mode("x", || assert!(std::env::var("APP_MODE").is_ok())); }
#[test] fn b_expects_no_mode() {
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert!(std::env::var("APP_MODE").is_err());
}
"#,
    );
    let record = project.run_filtered("with_mode", "deleted-call");
    assert_matches!(get_verdict(&record, "with_mode", "delete `std::env::remove_var"), Verdict::Caught { .. });
}

#[test]
fn initialized_once_lock_fails_later_test() {
    let project = Project::from_package(
        r#"//- src/lib.rs
static LIMIT: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
pub fn configure(kibibytes: u32) { LIMIT.get_or_init(|| kibibytes * 1024); }
pub fn get_limit() -> u32 { *LIMIT.get_or_init(|| 4096) }
#[test] fn a_configures() { configure(4); }
#[test] fn b_reads_limit() {
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(get_limit(), 4096);
}
"#,
    );
    let record = project.run_filtered("configure", "arithmetic");
    assert_matches!(get_verdict(&record, "configure", "`*` with `+`"), Verdict::Caught { .. });
}

#[test]
fn suite_that_fails_only_as_a_whole_is_reported_as_failing() {
    let project = Project::from_package(
        r#"//- src/lib.rs
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
pub static CALL_COUNT: AtomicU32 = AtomicU32::new(0);
pub fn double(x: u32) -> u32 { x + x }
#[test] fn doubles() { assert_eq!(double(3), 6); }
#[test] fn first() { assert_eq!(CALL_COUNT.fetch_add(1, SeqCst), 0); }
#[test] fn second() { assert_eq!(CALL_COUNT.fetch_add(1, SeqCst), 0); }
"#,
    );
    project.run_faultseed(&["run", "--no-doctests", "--operator", "arithmetic"]).assert_exit_code(4);
}
