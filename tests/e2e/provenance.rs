//! A fault's provenance in saved runs: `show`, `merge` and validation.

use crate::project::Project;
use faultseed_model::fixture::{create_caught_verdict, create_record};
use faultseed_model::provenance::{EvaluationMethod, Provenance, SkipReason};
use faultseed_model::{RunRecord, Shard, TestIndex, Verdict};

fn create_switched_provenance(test: u32) -> Provenance {
    Provenance { tests_run: vec![TestIndex(test)], run_test_count: 1, ..Provenance::new(EvaluationMethod::Switched) }
}

/// Creates shard `index` of 2. It owns two of four faults: it caught one, and its budget expired before the other.
fn create_shard(index: u32) -> RunRecord {
    let mut record = create_record().with_file("src/lib.rs", "a b c d");
    record.tests.push(faultseed_model::Test { name: "tests::second".into(), ..record.tests[0].clone() });
    record.scope.shard = Some(Shard { index, count: 2 });
    for (position, original) in (0..).zip(["a", "b", "c", "d"]) {
        let create_skip = |reason| (Verdict::NotEvaluated, Provenance::new(EvaluationMethod::Skipped(reason)));
        let in_other_shard = position % 2 != index;
        let (verdict, provenance) = match position {
            _ if in_other_shard => create_skip(SkipReason::OtherShard),
            0 | 1 => (create_caught_verdict(), create_switched_provenance(index)),
            _ => create_skip(SkipReason::BudgetExpired),
        };
        record = record.with_fault(original, "x", verdict);
        let evaluated = record.faults.last_mut().unwrap();
        (evaluated.provenance, evaluated.in_other_shard) = (Some(provenance), in_other_shard);
    }
    record
}

#[test]
fn merge_keeps_the_provenance_of_the_shard_that_owns_each_fault() {
    let project = Project::new("");
    for index in 0..2 {
        project.write(&format!("{index}/run.json"), serde_json::to_string(&create_shard(index)).unwrap());
    }
    let expired = Provenance::new(EvaluationMethod::Skipped(SkipReason::BudgetExpired));
    let expected = [create_switched_provenance(0), create_switched_provenance(1), expired.clone(), expired].map(Some);
    for [first, second] in [["0", "1"], ["1", "0"]] {
        project.run_faultseed(&["merge", "--output", "merged", first, second]).assert_exit_code(0);
        let merged: RunRecord = serde_json::from_str(&project.read("merged/run.json")).unwrap();
        assert_eq!(Vec::from_iter(merged.faults.iter().map(|evaluated| evaluated.provenance.clone())), expected);
        project
            .run_faultseed(&["show", &merged.faults[1].fault.id.to_string(), "--output", "merged"])
            .assert_exit_code(0)
            .assert_contains("Ran 1 test with the fault switched on: tests::second.");
    }
}

#[test]
fn provenance_with_an_out_of_range_test_index_is_rejected() {
    let (project, mut record) = (Project::new(""), create_shard(0));
    record.faults[0].provenance = Some(create_switched_provenance(2));
    project.write("run.json", serde_json::to_string(&record).unwrap());
    project.run_faultseed(&["report", "."]).assert_exit_code(3).assert_contains("a test that the run does not have");
}
