//! `estimate` and `plan` on counts, outside any workspace.

use super::{run_command, run_json_command};
use crate::project::Project;

#[test]
fn documented_examples_give_the_documented_results() {
    let project = Project::new("");
    run_command(&project, "estimate --seeded 10 --caught 10")
        .assert_exit_code(0)
        .assert_contains("Richards confidence 90.9%");
    run_command(&project, "estimate --seeded 10 --caught 8")
        .assert_exit_code(0)
        .assert_contains("Richards confidence 72.7%");
    run_command(&project, "estimate --seeded 10 --caught 8 --found 0 --claim 2")
        .assert_exit_code(0)
        .assert_contains("in all\": 96.5%");
    run_command(&project, "estimate --seeded 200 --caught 160 --found 40")
        .assert_exit_code(0)
        .assert_contains("10 remain (Mills); at most 18");
    run_command(&project, "plan --confidence 0.98").assert_exit_code(0).assert_contains("49 seeds");
    let groups = run_command(&project, "estimate --groups 25,30,15").assert_exit_code(0);
    groups
        .assert_contains("about 50 in all")
        .assert_contains("interval 2-30")
        .assert_contains("finds 50% of the faults, group B 60%");
}

#[test]
fn json_is_flat_and_uses_null_for_undefined_values() {
    let estimate =
        run_json_command(&Project::new(""), "estimate --seeded 10 --caught 0 --found 4 --claim 10 --level 95%");
    assert_eq!(estimate.as_object().unwrap().len(), 19);
    assert!(estimate["mills_total"].is_null() && estimate["upper_bound_remaining"].is_null());
    assert_eq!((&estimate["interval_lo_remaining"], &estimate["level"]), (&5.into(), &0.95.into()));
}

#[test]
fn invalid_counts_are_usage_errors() {
    let project = Project::new("");
    for (command_line, expected) in [
        ("estimate --seeded 10 --caught 11", "`--caught` (11) exceeds `--seeded` (10)"),
        ("estimate --seeded 10", "--caught"),
        ("estimate --seeded -1 --caught 0", "from 0 to 10000000"),
        ("estimate --seeded 10000001 --caught 0", "from 0 to 10000000"),
        ("estimate --seeded 10 --caught 8 --level 95", "such as 0.95"),
        ("estimate --seeded 10 --caught 8 --max-remaining 3", "--found N"),
        ("estimate --seeded 10 --caught 8 --min-coverage brunch=1", "`branch`"),
        ("estimate --groups 25,30,26", "cannot have 26 faults in common"),
        ("estimate --groups 25,30", "three counts"),
        ("plan --confidence 1", "less than 1"),
    ] {
        assert_eq!(run_command(&project, command_line).assert_exit_code(1).assert_contains(expected).stdout, "");
    }
    run_command(&project, "estimate").assert_exit_code(3).assert_contains("no saved run");
}

#[test]
fn gates_decide_the_exit_code() {
    let run_with_gate =
        |flags: &str| run_command(&Project::new(""), &format!("estimate --seeded 200 --caught 160 --found 40 {flags}"));
    run_with_gate("--max-remaining 18").assert_exit_code(0).assert_contains("Passed: 1 of 1 gate met.");
    run_with_gate("--max-remaining 17").assert_exit_code(2).assert_contains("1 too many");
    run_with_gate("--min-catch-rate 75% --json").assert_exit_code(2).assert_contains("1.3 points short");
    run_command(&Project::new(""), "estimate --seeded 0 --caught 0 --min-catch-rate 0")
        .assert_exit_code(2)
        .assert_contains("no seeded fault");
}
