//! Test frameworks that would slow a run or prevent caching. Each is simulated by a few lines with the relevant behavior.

use super::assertions::{assert_caught, assert_missed, filter_scored_faults};
use crate::project::Project;
use faultseed_model::Verdict;

/// Creates a project whose harness prints libtest-format output, sleeps after a failure, and then runs `final_statement`.
fn create_custom_harness_project(final_statement: &str) -> Project {
    Project::from_package(&format!(
        r#"[[test]]
name = "own"
harness = false
//- src/lib.rs
pub fn double(x: u32) -> u32 {{ x + x }}
//- tests/own.rs
fn main() {{
    let result = if demo::double(3) == 6 {{ "ok" }} else {{ "FAILED" }};
    println!("running 2 tests\ntest test_double ... {{result}}\ntest test_nothing ... ok");
    std::thread::sleep(std::time::Duration::from_millis(if result == "ok" {{ 0 }} else {{ 1000 }}));
    println!("\ntest result: {{result}}.");
    {final_statement}
}}
"#
    ))
}

#[test]
fn custom_harness_stops_at_first_failure_after_one_failing_exit() {
    let record = create_custom_harness_project(r#"assert_eq!(result, "ok");"#).run_and_read_record(&[
        "--no-doctests",
        "--no-rebuilds",
        "--jobs=1",
    ]);
    assert_caught(&record, &["double"]);
    for evaluated in filter_scored_faults(&record, "double") {
        assert!(
            matches!(&evaluated.verdict, Verdict::Caught { output, .. } if output == "test test_double ... FAILED")
        );
    }
}

#[test]
fn custom_harness_that_prints_failures_but_exits_zero_catches_nothing() {
    assert_missed(&create_custom_harness_project("").run_and_read_record(&["--no-doctests"]), &["double"]);
}

#[test]
fn denied_proptest_regression_write_needs_no_wider_sandbox() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn double(x: u32) -> u32 { x + x }
#[test] fn test_double() {
    if double(3) != 6 {
        std::fs::write("regressions.txt", "3").unwrap_or_else(|error| eprintln!("proptest: failed to append to it: {error}"));
        panic!();
    }
}
"#,
    );
    assert_caught(&project.run_and_read_record(&["--no-doctests"]), &["double"]);
    project.run_faultseed(&["run", "--no-doctests"]).assert_exit_code(0).assert_contains("Reusing");
}

#[test]
fn test_that_depends_on_shrinking_still_catches_faults() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn halve(x: u32) -> u32 { x / 2 }
#[test] fn test_shrinking() {
    if std::env::var("PROPTEST_MAX_SHRINK_ITERS").as_deref() != Ok("0") { assert_eq!(halve(6), 3); }
}
"#,
    );
    assert_caught(&project.run_and_read_record(&["--no-doctests"]), &["halve"]);
}

#[test]
fn snapshot_test_gets_workspace_root_and_stays_cacheable() {
    let project = Project::from_package(
        r#"//- ../settings.txt
//- six.snap
6
//- src/lib.rs
pub fn double(x: u32) -> u32 { x + x }
#[test] fn test_double() {
    let root = std::env::var("INSTA_WORKSPACE_ROOT");
    let root = root.or_else(|_| std::fs::read("../settings.txt").map(|_| ".".into())).unwrap();
    assert_eq!(format!("{}\n", double(3)), std::fs::read_to_string(root + "/six.snap").unwrap());
}
"#,
    );
    assert_caught(&project.run_and_read_record(&["--no-doctests"]), &["double"]);
    project.run_faultseed(&["run", "--no-doctests"]).assert_exit_code(0).assert_contains("Reusing");
}
