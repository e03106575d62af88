//! A test that is forked from a fork server behaves like a spawned one.

use super::assertions::{DOUBLE_SOURCE, assert_caught, assert_missed, find_verdict};
use crate::project::Project;
use faultseed_model::Verdict;

#[test]
fn forked_test_has_its_own_arguments_stdin_and_constructors() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn initial() -> usize { 7 }
#[cfg(test)] extern "C" fn construct() { std::env::set_var("INITIAL", initial().to_string()); }
#[cfg(test)] #[used] #[link_section = ".init_array"] static CONSTRUCTOR: extern "C" fn() = construct;
#[test] fn test_process_state() {
    assert!(std::env::args().all(|argument| !argument.is_empty() && !argument.contains("faultseed-fork")));
    assert_eq!(std::io::read_to_string(std::io::stdin()).unwrap(), "");
    let command_line = std::fs::read_to_string("/proc/self/cmdline").unwrap().replace('\0', "");
    assert_eq!(std::env::var("INITIAL").unwrap(), "7", "{command_line}");
}
"#,
    );
    let record = project.run_and_read_record(&[]);
    assert_caught(&record, &["initial"]);
    let caught = find_verdict(&record, "initial", "");
    assert!(matches!(caught, Verdict::Caught { output, .. } if output.contains("--faultseed-fork")), "{caught:?}");
}

#[test]
fn test_is_spawned_if_it_detects_fork_or_lacks_runtime() {
    let project = Project::from_package(&format!(
        r#"//- src/lib.rs
{DOUBLE_SOURCE}pub fn triple(x: u32) -> u32 {{ x * 3 }}
pub fn unchecked(x: u32) -> u32 {{ x * 3 }}
#[test] fn test_command_line() {{
    assert!(!std::fs::read_to_string("/proc/self/cmdline").unwrap().contains("faultseed-fork"));
    unchecked(2);
    assert_eq!(triple(5), 15);
}}
//- tests/apart.rs
#[test] fn test_without_runtime() {{}}
"#
    ));
    let record = project.run_and_read_record(&[]);
    assert_caught(&record, &["double", "triple"]);
    assert_missed(&record, &["unchecked"]);
    assert_eq!(record.tests.len(), 3);
}

#[test]
fn fault_that_kills_fork_server_changes_no_other_verdict() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn keeps_parent_alive() -> bool { true }
pub fn unchecked(x: i32) -> i32 { x + x * 3 - 1 }
extern "C" { fn kill(process: u32, signal: i32) -> i32; }
#[test] fn test_parent_survives() {
    unchecked(5);
    if !keeps_parent_alive() {
        unsafe { kill(std::os::unix::process::parent_id(), 9) };
        panic!();
    }
}
"#,
    );
    let record = project.run_and_read_record(&["--jobs", "1"]);
    assert_caught(&record, &["keeps_parent_alive"]);
    assert_missed(&record, &["unchecked"]);
}
