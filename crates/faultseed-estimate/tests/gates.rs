//! Gates on runs that left faults or code unexamined.

use GateOutcome::{Failed, Incomplete, Passed, Skipped, Unmeasured};
use UnseededKind::{Macro, NotBuilt, TooLarge, Undiscovered, Unparsed};
use faultseed_estimate::assess_run;
use faultseed_model::change::{Diff, Lines};
use faultseed_model::coverage::{Criterion, Ratio};
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
use faultseed_model::statistics::{EstimateInputs, Gate, GateOutcome, GateResult, GateSkipReason, Rule};
use faultseed_model::{MissCause, RunRecord, Shard, UnscoredReason, Unseeded, UnseededKind, Verdict};

const SOURCE: &str = "fn f() {\n    a + 1;\n    m!(b);\n}\n";
const NO_MISSES: GateOutcome = Passed { measured: 0.0 };

/// Creates a run with a caught whole-body fault, and a caught fault on line 2.
fn create_run() -> RunRecord {
    let mut record = create_record()
        .with_file("src/lib.rs", SOURCE)
        .with_fault(SOURCE[7..].trim_end(), "{}", create_caught_verdict())
        .with_fault("+", "-", create_caught_verdict());
    record.faults[0].fault.operator = "function-body".into();
    record
}

fn set_diff(record: &mut RunRecord, path: &str, lines: &[u32]) {
    record.scope.since = Some("main".into());
    let lines = [(path.into(), Lines(lines.iter().copied().collect()))].into();
    record.change.diff = Some(Diff { lines, ..Diff::default() });
}

fn evaluate_gate(record: &RunRecord, rule: Rule, package: Option<&str>) -> GateResult {
    let gates = vec![Gate { rule, package: package.map(String::from) }];
    assess_run(record, EstimateInputs { gates, ..EstimateInputs::default() }).gates.remove(0)
}

/// Returns the outcomes of `max-missed 0` and `max-new-missed 0`.
fn evaluate_miss_gates(record: &RunRecord) -> [GateOutcome; 2] {
    [Rule::MaxMissed(0), Rule::MaxNewMissed(0)].map(|rule| evaluate_gate(record, rule, None).outcome)
}

#[test]
fn unevaluated_fault_fails_the_gates_on_misses_except_max_new_missed_without_a_diff() {
    for verdict in [Verdict::NotEvaluated, Verdict::Unscored(UnscoredReason::NeedsRebuild)] {
        let mut record = create_run();
        record.faults[0].verdict = verdict;
        assert_eq!(evaluate_miss_gates(&record), [Incomplete, NO_MISSES]);
        let unexamined = evaluate_gate(&record, Rule::MaxNewMissed(0), None).unexamined.unwrap();
        assert_eq!((unexamined.count_scored_faults(), unexamined.fault_count), (1, 2));
        set_diff(&mut record, "src/lib.rs", &[2]);
        assert_eq!(evaluate_miss_gates(&record), [Incomplete; 2]);
        record.faults[1].verdict = create_missed_verdict(MissCause::Reached);
        assert_eq!(evaluate_miss_gates(&record), [Failed { measured: 1.0 }; 2]);
    }
}

#[test]
fn gate_without_a_scored_fault_never_passes() {
    for (verdict, expected) in [
        (Verdict::NotEvaluated, [Incomplete, Unmeasured]),
        (Verdict::Unscored(UnscoredReason::SandboxViolation { path: None }), [Unmeasured; 2]),
        (Verdict::Unscored(UnscoredReason::DoesNotCompile), [Skipped(GateSkipReason::NoFaults); 2]),
    ] {
        let mut record = create_run();
        record.faults.iter_mut().for_each(|evaluated| evaluated.verdict = verdict.clone());
        assert_eq!(evaluate_miss_gates(&record), expected);
    }
}

#[test]
fn shard_is_gated_on_its_own_faults() {
    let mut record = create_run();
    record.scope.shard = Some(Shard { index: 0, count: 2 });
    for (index, expected) in [NO_MISSES, Skipped(GateSkipReason::Shard)].into_iter().enumerate() {
        (record.faults[index].verdict, record.faults[index].in_other_shard) = (Verdict::NotEvaluated, true);
        assert_eq!(evaluate_miss_gates(&record), [expected; 2]);
    }
}

#[test]
fn skipped_file_fails_the_gates_of_its_package_and_of_a_diff_that_changes_it() {
    for kind in [Unparsed, TooLarge, Undiscovered] {
        let mut record = create_run();
        record.scope.cargo.packages.push("other".into());
        record.coverage.totals.insert(Criterion::Statement, Ratio { covered: 2, total: 2 });
        let skipped = Unseeded::new("other/lib.rs".into(), 1..=1, kind, String::new());
        record.unseeded.push(Unseeded { package: Some("other".into()), ..skipped });
        assert_eq!(evaluate_miss_gates(&record), [Incomplete, NO_MISSES]);
        let limit = "1%".parse().unwrap();
        for rule in [Rule::MinCoverage(Criterion::Statement, limit), Rule::MinCatchRate(limit)] {
            assert_eq!(evaluate_gate(&record, rule, None).outcome, Incomplete);
        }
        let evaluate_package = |package| evaluate_gate(&record, Rule::MaxMissed(0), Some(package)).outcome;
        assert_eq!(["demo", "other"].map(evaluate_package), [NO_MISSES, Incomplete]);

        set_diff(&mut record, "src/lib.rs", &[2]);
        assert_eq!(evaluate_miss_gates(&record), [NO_MISSES; 2]);
        set_diff(&mut record, "other/lib.rs", &[70]);
        record.faults.clear();
        assert_eq!(evaluate_miss_gates(&record), [Incomplete; 2]);
    }
}

#[test]
fn whole_body_fault_is_no_evidence_for_unmeasured_changed_lines() {
    for (kind, expected) in [(Macro, Incomplete), (NotBuilt, Skipped(GateSkipReason::Unexamined))] {
        let mut record = create_run();
        record.unseeded.push(Unseeded::new("src/lib.rs".into(), 3..=3, kind, "m".into()));
        set_diff(&mut record, "src/lib.rs", &[2, 3]);
        let result = evaluate_gate(&record, Rule::MaxNewMissed(0), None);
        assert_eq!((result.outcome, result.unexamined.unwrap().line_count), (NO_MISSES, 1));
        set_diff(&mut record, "src/lib.rs", &[3]);
        record.faults.truncate(1);
        assert_eq!(evaluate_miss_gates(&record), [expected; 2]);
    }
}

#[test]
fn coverage_gate_without_obligations_is_skipped() {
    let mut record = create_run();
    record.coverage.totals.insert(Criterion::Loop, Ratio::default());
    let outcome = evaluate_gate(&record, Rule::MinCoverage(Criterion::Loop, "100%".parse().unwrap()), None).outcome;
    assert_eq!(outcome, Skipped(GateSkipReason::NoObligations));
}
