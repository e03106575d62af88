//! How the commands report coverage.

use super::{SHARED_RUN, create_sample_project};
use crate::project::{Output, Project};
use faultseed_model::RunRecord;
use faultseed_model::coverage::Criterion;

/// Creates the sample project, with the shared run saved as its last run.
fn create_measured_project() -> Project {
    let project = create_sample_project();
    project.write("target/faultseed/report/run.json", serde_json::to_vec(&SHARED_RUN.record).unwrap());
    project
}

#[test]
fn gates_and_warnings_are_printed() {
    for expected in [
        "Failed: 1 of 2 gates not met.",
        "min-coverage function 100%",
        "branch: enter the `if` (callers check the range)",
        "`n` in `overwritten`",
        "(all-defs)",
    ] {
        assert!(SHARED_RUN.stdout.contains(expected), "{expected} is not in {}", SHARED_RUN.stdout);
    }
}

#[test]
fn gate_on_faults_is_an_error_for_a_coverage_run() {
    let project = create_measured_project();
    project.run_faultseed(&["coverage", "--max-missed=0"]).assert_exit_code(1).assert_contains("needs faults");
    project.write("faultseed.toml", "[gates]\nmax-missed = 0\n");
    project.run_faultseed(&["estimate"]).assert_exit_code(3).assert_contains("`max-missed 0` cannot be checked");
    project.run_faultseed(&["estimate", "--min-coverage=function=1%"]).assert_exit_code(0);
}

#[test]
fn show_lists_the_tests_that_reach_a_line() {
    let project = create_measured_project();
    let return_line_output = project
        .run_faultseed(&["show", "src/lib.rs:5"])
        .assert_exit_code(0)
        .assert_contains("Reached by 1 test\n  tests::negative");
    assert!(!return_line_output.stdout.contains("positive"));
    project
        .run_faultseed(&["show", "./src/lib.rs:4:8"])
        .assert_exit_code(0)
        .assert_contains("Reached by 2 tests")
        .assert_contains("have `n == 0`");
    project.run_faultseed(&["show", "lib.rs:12"]).assert_exit_code(0).assert_contains("No test reaches it");
    project
        .run_faultseed(&["show", "two_ifs"])
        .assert_exit_code(0)
        .assert_contains("complexity 3")
        .assert_contains("tests::decisions");
    project
        .run_faultseed(&["show", "src/lib.rs:1"])
        .assert_exit_code(1)
        .assert_contains("is not inside a measured function");
    project.run_faultseed(&["show", "src/lib.rs:9999"]).assert_exit_code(1).assert_contains("has no line 9999");
    project.run_faultseed(&["show", "nothing"]).assert_exit_code(1).assert_contains("no fault or function `nothing`");
}

#[test]
fn show_dot_prints_the_control_flow_graph() {
    let graph = create_measured_project().run_faultseed(&["show", "sign", "--dot"]).assert_exit_code(0).stdout;
    let edges: Vec<&str> = graph.lines().filter(|line| line.split_whitespace().nth(1) == Some("->")).collect();
    let nodes = graph.lines().filter(|line| line.starts_with("  n") && line.contains("\\l\"]")).count() + 1;
    assert_eq!(edges.len() - nodes + 2, 3, "{graph}");
    // The edge to the last arm, and the edge from that arm to the exit.
    let untaken: Vec<_> = edges.iter().filter(|edge| edge.contains("not taken")).collect();
    assert!(untaken.len() == 2 && untaken[0].contains("`_` matches") && untaken[1].contains("exit"), "{graph}");
}

/// In `run`, the fault switches replace most coverage probes, and must produce the same counts.
#[test]
fn run_and_coverage_produce_the_same_counts() {
    let project = create_sample_project();
    project.run_faultseed(&["run", "--budget", "1s"]).assert_exit_code(0);
    let collect_basic_obligations = |record: &RunRecord| -> Vec<_> {
        let obligations = record.coverage.functions.iter().flat_map(|function| function.obligations.clone());
        obligations.filter(|obligation| obligation.criterion <= Criterion::Branch).collect()
    };
    assert_eq!(collect_basic_obligations(&project.read_record()), collect_basic_obligations(&SHARED_RUN.record));
    project.run_faultseed(&["show", "sign", "--dot"]).assert_exit_code(3).assert_contains("`cargo faultseed coverage`");
}

#[test]
fn redundant_tests_are_reported_only_with_full_matrix() {
    let project = Project::from_package(
        "//- src/lib.rs
pub fn double(n: u8) -> u8 { n * 2 }
pub fn is_odd(n: u8) -> bool { n % 2 == 1 }
#[test] fn doubles() { assert_eq!(double(3), 6); }
#[test] fn does_both() { assert_eq!((double(3), is_odd(3), is_odd(4)), (6, true, false)); }
",
    );
    assert!(!project.run_faultseed(&["run", "--no-doctests"]).assert_exit_code(0).stdout.contains("Redundant"));
    project
        .run_faultseed(&["run", "--no-doctests", "--full-matrix"])
        .assert_exit_code(0)
        .assert_contains("are caught\n  doubles catches");
    let record = project.read_record();
    let [both, doubles] = [0, 1].map(|index| record.tests[index].catches.unwrap());
    assert!(!both.is_redundant && doubles.is_redundant && doubles.faults > 0);
    assert_eq!([both.faults, both.unique + doubles.faults], [record.count_verdicts().caught; 2]);
}

#[test]
#[cfg(unix)]
fn open_flag_starts_the_browser_with_the_html_report() {
    let project = Project::from_package("//- src/lib.rs\npub fn one() -> u8 { 1 }\n#[test] fn runs() { one(); }\n");
    project.write("browser", "#!/bin/sh\ncp \"$1\" copy && mv copy opened\n");
    Output::from_command(project.create_program_command("chmod").args(["+x", "browser"])).assert_exit_code(0);
    let open = |browser| {
        Output::from_command(project.create_command(&["coverage", "--no-doctests", "--open"]).env("BROWSER", browser))
    };
    open("./browser").assert_exit_code(0);
    open("./missing").assert_exit_code(0).assert_contains("cannot start `./missing`");
    assert!(project.read("opened").contains("What is left to test?"));
}

#[test]
#[ignore = "needs genhtml, diff-cover and dot"]
fn external_tools_parse_lcov_cobertura_and_dot_output() {
    let project = create_measured_project();
    project.run_git(&["init"]);
    project.run_git(&["commit", "--allow-empty", "--message", "Start"]);
    project.run_git(&["tag", "start"]);
    project.run_git(&["add", "src"]);
    project.run_faultseed(&["report", "--format", "lcov", "--output", "lcov.info"]).assert_exit_code(0);
    project.run_faultseed(&["report", "--format", "cobertura", "--output", "coverage.xml"]).assert_exit_code(0);
    project.write("graph.dot", project.run_faultseed(&["show", "first_word", "--dot"]).assert_exit_code(0).stdout);
    let run_tool = |name, arguments: &[&str]| {
        Output::from_command(project.create_program_command(name).args(arguments)).assert_exit_code(0)
    };

    let lcov = project.read("lcov.info");
    let lines: Vec<&str> = lcov.lines().filter(|line| line.starts_with("DA:")).collect();
    let (line_count, missed) = (lines.len(), lines.iter().filter(|line| line.ends_with(",0")).count());
    let branches = SHARED_RUN.record.coverage.totals[&Criterion::Branch];
    run_tool("genhtml", &["--branch-coverage", "--output-directory", "pages", "lcov.info"])
        .assert_contains(&format!("({} of {line_count} lines)", line_count - missed))
        .assert_contains(&format!("({} of {} branches)", branches.covered, branches.total));
    run_tool("diff-cover", &["coverage.xml", "--compare-branch", "start"])
        .assert_contains(&format!("Total:   {line_count} lines"))
        .assert_contains(&format!("Missing: {missed} lines"));
    run_tool("dot", &["-Tsvg", "graph.dot"]).assert_contains("(not taken)");
}
