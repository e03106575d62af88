//! `run`, on diffs and in shards.

use super::{LIBRARY, commit_weakened_test, create_committed_package, load_record};
use crate::project::{Output, Project};
use faultseed_model::{EvaluatedFault, RunRecord};
use std::collections::BTreeSet;

fn list_function_names<'run>(faults: impl IntoIterator<Item = &'run EvaluatedFault>) -> Vec<&'run str> {
    Vec::from_iter(faults.into_iter().map(|evaluated| evaluated.fault.function.as_str()).collect::<BTreeSet<_>>())
}

fn edit_is_small(project: &Project) {
    project.write("src/lib.rs", LIBRARY.replace("n < 10", "n < 10 && n != 3"));
}

#[test]
fn since_evaluates_only_lines_changed_after_the_merge_base() {
    let project = create_committed_package();
    project.run_git(&["checkout", "-qb", "moved-on"]);
    project.write("src/lib.rs", LIBRARY.replace("n * 2", "2 * n"));
    project.run_git(&["commit", "-qam", "Reorder"]);
    project.run_git(&["checkout", "-q", "main"]);
    let gates = ["--max-missed=0", "--min-coverage=branch=90%", "--max-remaining=1"];
    project.run_faultseed(&[&["run", "--since", "moved-on"], &gates[..]].concat()).assert_exit_code(0);
    assert!(project.read("target/faultseed/report/summary.md").contains("no faults to seed in this change"));

    project.write("src/lib.rs", LIBRARY.replace("n < 10", "n < 10 && n != 3") + "pub mod neu;\n");
    project.write("src/neu.rs", "pub fn next(n: u32) -> u32 {\n    n + 1\n}\n");
    let mut command = project.create_command(&["run", "--since", "moved-on"]);
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "../summary.md");
    Output::from_command(&mut command).assert_exit_code(0).assert_contains("::warning file=src/neu.rs,line=");
    assert_eq!(list_function_names(&project.read_record().faults), ["is_small", "next"]);
    assert_eq!(project.read_record().estimate.remaining, None);
    assert!(project.read("../summary.md").contains("`src/neu.rs:2` in `next`"));
}

#[test]
fn weakened_test_fails_max_new_missed_and_existing_misses_do_not() {
    let project = create_committed_package();
    project.run_faultseed(&["run", "--output", "../base"]).assert_exit_code(0);
    let run = ["run", "--since", "main", "--base", "../base", "--max-new-missed", "0"];
    project.write("src/lib.rs", LIBRARY.replace("    n < 10", "        n < 10"));
    project.run_faultseed(&run).assert_exit_code(0);
    assert!(project.read_record().count_verdicts().missed > 0);

    project.write("src/lib.rs", LIBRARY);
    commit_weakened_test(&project);
    project.run_faultseed(&run).assert_exit_code(2);
    assert_eq!(list_function_names(&project.read_record().faults), ["double"]);
    assert_eq!(project.read_record().new_misses().count(), project.read_record().change.regressed.len());
    project.run_faultseed(&run[..3]).assert_exit_code(0);
    assert!(project.read("target/faultseed/report/summary.md").contains("**Tests changed** in `src/lib.rs`"));
}

#[test]
fn in_diff_accepts_paths_from_a_parent_directory_and_rejects_a_stale_diff() {
    let project = create_committed_package();
    edit_is_small(&project);
    let diff = project.run_git(&["diff", "--src-prefix=a/project/", "--dst-prefix=b/project/"]).stdout;
    project.write("../change.diff", diff.replace('\n', "\r\n"));
    project.run_faultseed(&["run", "--in-diff", "../change.diff"]).assert_exit_code(0);
    assert_eq!(list_function_names(&project.read_record().faults), ["is_small"]);

    project.write("src/lib.rs", LIBRARY);
    project
        .run_faultseed(&["run", "--in-diff", "../change.diff"])
        .assert_exit_code(1)
        .assert_contains("does not match line 6 of `src/lib.rs`");
}

#[test]
fn shallow_clone_and_invalid_revision_fail_with_help() {
    let project = create_committed_package();
    project.run_faultseed(&["run", "--since", "mian"]).assert_exit_code(1).assert_contains("git cannot find `mian`");
    project
        .run_faultseed(&["run", "--since", "main...HEAD"])
        .assert_exit_code(1)
        .assert_contains("write `--since main`");
    edit_is_small(&project);
    project.run_git(&["commit", "-qam", "Edit"]);
    project.run_git(&["clone", "-q", "--depth=1", &format!("file://{}", project.path("").display()), "../shallow"]);
    let run = ["run", "--since", "HEAD~", "--manifest-path", "../shallow/Cargo.toml"];
    project.run_faultseed(&run).assert_exit_code(3).assert_contains("fetch-depth: 0");
}

#[test]
fn merged_shards_equal_an_unsharded_run() {
    let project = create_committed_package();
    let extract_results = |run: RunRecord| {
        let reached_counts: Vec<u32> = run.tests.iter().map(|test| test.faults_reached).collect();
        let verdict = |evaluated: &EvaluatedFault| {
            (evaluated.fault.id, evaluated.verdict.is_caught(), evaluated.verdict.is_missed())
        };
        (run.faults.iter().map(verdict).collect::<Vec<_>>(), run.estimate, run.coverage, reached_counts)
    };
    for sample in [&[][..], &["--sample", "2"]] {
        let run = |flags: &[&str]| {
            project
                .run_faultseed(&[&["run", "--fresh", "--seed", "5", "--found", "2"], sample, flags].concat())
                .assert_exit_code(0)
        };
        run(&["--output", "../whole"]);
        for shard in ["0/3", "1/3", "2/3"] {
            run(&["--shard", shard, "--output", &format!("../{}", &shard[..1])]);
        }
        project.run_faultseed(&["merge", "../2", "../0", "../1", "--output", "../merged"]).assert_exit_code(0);
        let normalize_record = |mut run: RunRecord| {
            run.estimate.seen = None;
            extract_results(run)
        };
        assert_eq!(
            normalize_record(load_record(&project, "../merged")),
            normalize_record(load_record(&project, "../whole"))
        );
    }
}

#[test]
fn filtered_run_preserves_other_verdicts_in_the_history_and_the_cache() {
    let project = create_committed_package();
    let run = |flags: &[&str]| {
        project.run_faultseed(&[&["run", "--history", "../history.json"], flags].concat()).assert_exit_code(0)
    };
    run(&[]);
    let missed = project.read_record().count_verdicts().missed;
    run(&["--function", "double", "--fresh"]);
    run(&["--missed"]).assert_contains("it evaluated only previously missed faults");
    assert_eq!(project.read_record().count_verdicts().missed, missed);
    run(&["--max-new-missed", "0"]);
    assert!(missed > 0);
}
