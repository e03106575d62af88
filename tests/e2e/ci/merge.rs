//! `merge`, on saved shards.

use super::{create_pull_request_record, load_record, save_record};
use crate::project::Project;
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict};
use faultseed_model::statistics::{Gate, Rule};
use faultseed_model::{BaselineStatus, Completion, MissCause, RunRecord, Shard, Verdict};

/// Saves the shards `s0` and `s1`, which evaluate one fault each, after passing each to `adjust`.
fn save_shards(project: &Project, adjust: impl Fn(u32, &mut RunRecord)) {
    for index in 0..2 {
        let mut shard = create_pull_request_record("abc123");
        shard.scope.since = None;
        shard.scope.shard = Some(Shard { index, count: 2 });
        adjust(index, &mut shard);
        shard.faults[1 - index as usize].verdict = Verdict::NotEvaluated;
        save_record(project, &format!("s{index}"), &shard);
    }
}

const MERGE: [&str; 5] = ["merge", "--output", "all", "s1", "s0"];

#[test]
fn missing_duplicate_or_mismatched_shard_is_an_error() {
    let project = Project::new("");
    save_shards(&project, |_, _| {});
    save_record(&project, "whole", &create_pull_request_record("abc123"));
    let merge = |directories: &[&str]| project.run_faultseed(&[&MERGE[..3], directories].concat()).assert_exit_code(3);
    merge(&["s0"]).assert_contains("shard 1/2 is missing");
    merge(&["s0", "s1", "s0/run.json"]).assert_contains("shard 0/2 is given twice: `s0` and `s0/run.json`");
    merge(&["s0", "whole"]).assert_contains("`whole` is not a shard");
    save_shards(&project, |index, shard| shard.scope.seed = index.into());
    merge(&["s0", "s1"]).assert_contains("`s1` and `s0` are shards of different runs").assert_contains("--seed");
    save_shards(&project, |index, shard| shard.scope.fingerprint.0 = index.into());
    merge(&["s0", "s1"]).assert_contains("settings");
    assert!(!project.path("all").exists());
}

#[test]
fn merge_evaluates_gates_and_propagates_shard_failures() {
    let project = Project::new("");
    save_shards(&project, |_, shard| {
        shard.estimate.premises.gates = vec![Gate { rule: Rule::MaxMissed(0), package: None }]
    });
    project.run_faultseed(&MERGE).assert_exit_code(2);
    let merged = load_record(&project, "all");
    assert_eq!((merged.faults, merged.scope.shard), (create_pull_request_record("abc123").faults, None));
    assert_eq!((merged.estimate.figures.seeded, merged.estimate.figures.caught), (2, 1));

    save_shards(&project, |_, shard| shard.tests[0].baseline_status = BaselineStatus::Fails { output: String::new() });
    project.run_faultseed(&MERGE).assert_exit_code(4);
    save_shards(&project, |index, shard| {
        shard.completion = [Completion::Interrupted, Completion::Finished][index as usize]
    });
    project.run_faultseed(&MERGE).assert_exit_code(3);
}

#[test]
fn merge_fails_max_missed_if_no_shard_evaluated_a_fault() {
    let project = Project::new("");
    save_shards(&project, |_, shard| {
        shard.estimate.premises.gates = vec![Gate { rule: Rule::MaxMissed(0), package: None }];
        (shard.completion, shard.faults[1].verdict) = (Completion::OutOfBudget, Verdict::NotEvaluated);
    });
    project.run_faultseed(&MERGE).assert_exit_code(2).assert_contains("1 of 2 faults evaluated");
}

#[test]
fn history_detects_a_regression_across_a_run_that_skipped_the_fault() {
    let project = Project::new("");
    let merge_run = |started_at, verdict: Verdict| {
        save_shards(&project, |_, shard| (shard.started_at, shard.faults[0].verdict) = (started_at, verdict.clone()));
        project.run_faultseed(&[&MERGE[..], &["--history", "past/history.json"]].concat()).assert_exit_code(0);
        load_record(&project, "all")
    };
    assert_eq!(merge_run(1, create_caught_verdict()).new_misses().count(), 1);
    assert_eq!(merge_run(2, Verdict::NotEvaluated).new_misses().count(), 0);
    let third = merge_run(3, create_missed_verdict(MissCause::Reached));
    assert_eq!(third.change.regressed, [third.faults[0].fault.id].into());
    assert_eq!(third.change.history.iter().map(|entry| entry.caught).collect::<Vec<_>>(), [1, 0]);

    project.write("notes.txt", "mine");
    project
        .run_faultseed(&[&MERGE[..], &["--history", "notes.txt"]].concat())
        .assert_exit_code(1)
        .assert_contains("not a history");
    assert_eq!(project.read("notes.txt"), "mine");
}

#[test]
fn concurrent_commands_lose_no_history_entry() {
    let project = Project::new("");
    std::thread::scope(|scope| {
        for started_at in 0..8 {
            let mut record = create_pull_request_record("abc123");
            (record.started_at, record.scope.since) = (started_at, None);
            record.scope.shard = Some(Shard { index: 0, count: 1 });
            let (project, directory) = (&project, format!("run{started_at}"));
            save_record(project, &directory, &record);
            scope.spawn(move || {
                let arguments = ["merge", &directory, "--output", "merged", "--history", "history.json"];
                project.run_faultseed(&arguments).assert_exit_code(0)
            });
        }
    });
    let count_entries = || project.read("history.json").matches("started_at").count();
    assert_eq!(count_entries(), 8);
    project.run_faultseed(&["merge", "run0", "--output", "merged", "--history", "history.json"]).assert_exit_code(0);
    assert_eq!(count_entries(), 8, "a repeated merge replaces its entry");
}
