//! Assessments of whole runs.

use faultseed_estimate::{assess_counts, assess_run, compute_unknown_fault_curve, select_seeds, validate_gates};
use faultseed_model::change::HistoryEntry;
use faultseed_model::coverage::{Criterion, Ratio};
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
use faultseed_model::statistics::*;
use faultseed_model::{BaselineStatus, Completion, DefectClass, MissCause, RunRecord, Shard, UnscoredReason, Verdict};

/// Creates a run with one fault at each of `seeded` sites, of which the first `caught_count` are caught.
fn create_run(seeded: usize, caught_count: usize) -> RunRecord {
    let tokens: Vec<String> = (0..seeded).map(|site| format!("<{site}>")).collect();
    let verdict =
        |site| if site < caught_count { create_caught_verdict() } else { create_missed_verdict(MissCause::Reached) };
    let record = create_record().with_file("src/lib.rs", &tokens.concat());
    tokens.iter().enumerate().fold(record, |record, (site, token)| record.with_fault(token, "x", verdict(site)))
}

fn create_inputs(caught: usize, escaped: usize) -> EstimateInputs {
    let fault = |outcome| RealFault { outcome, class: None, file: Some("src/lib.rs".into()) };
    let ledger =
        [vec![fault(RealFaultOutcome::Caught); caught], vec![fault(RealFaultOutcome::Escaped); escaped]].concat();
    EstimateInputs { ledger, ..EstimateInputs::default() }
}

fn evaluate_gate(record: &RunRecord, inputs: EstimateInputs, rule: Rule, package: Option<&str>) -> GateOutcome {
    let gates = vec![Gate { rule, package: package.map(String::from) }];
    assess_run(record, EstimateInputs { gates, ..inputs }).gates[0].outcome
}

#[test]
fn seed_is_the_first_scored_fault_of_its_site_regardless_of_verdict() {
    let mut record = create_run(1, 1).with_fault("<0>", "y", create_missed_verdict(MissCause::Reached));
    record = record.with_fault("<0>", "z", Verdict::Unscored(UnscoredReason::DoesNotCompile));
    let mut caught_seeds = 0;
    for seed in 0..200 {
        record.scope.seed = seed;
        let first = record.faults[..2].iter().min_by_key(|evaluated| evaluated.fault.get_shuffle_key(seed)).unwrap();
        assert_eq!(select_seeds(&record), [first]);
        caught_seeds += u32::from(first.verdict.is_caught());
    }
    assert!((70..130).contains(&caught_seeds));
}

#[test]
fn incomplete_run_counts_only_the_evaluated_prefix() {
    let mut record = create_run(10, 10);
    let fifth = select_seeds(&record)[4].fault.id;
    record.faults.iter_mut().find(|evaluated| evaluated.fault.id == fifth).unwrap().verdict = Verdict::NotEvaluated;
    for completion in [Completion::OutOfBudget, Completion::Interrupted] {
        record.completion = completion;
        assert_eq!(select_seeds(&record).len(), 4);
    }
}

#[test]
fn passing_suite_without_found_count_has_no_remaining_estimate() {
    let assessment = assess_run(&create_run(200, 160), EstimateInputs::default());
    assert_eq!((assessment.found_source, assessment.remaining), (FoundSource::None, None));
    assert!(compute_unknown_fault_curve(&assessment).is_empty());
}

#[test]
fn found_count_precedence_is_flag_then_ledger_then_failing_tests() {
    let mut record = create_run(10, 8);
    record.tests[0].baseline_status = BaselineStatus::Fails { output: "panicked".into() };
    let found = |inputs| {
        let assessment = assess_run(&record, inputs);
        (assessment.figures.found, assessment.found_source)
    };
    assert_eq!(found(create_inputs(0, 1)), (1, FoundSource::FailingTests));
    assert_eq!(found(create_inputs(3, 1)), (3, FoundSource::Ledger));
    assert_eq!(found(EstimateInputs { found: Some(0), ..create_inputs(3, 1) }), (0, FoundSource::User));
}

#[test]
fn known_escapes_reduce_the_bound_until_they_refute_it() {
    let assess = |escapes| assess_run(&create_run(200, 160), create_inputs(40, escapes));
    assert_eq!(assess(4).remaining, Some(RemainingFaults { estimate: 6.0, upper_bound: 14 }));
    assert_eq!(compute_unknown_fault_curve(&assess(4)).iter().find(|point| point.1 >= 0.95).unwrap().0, 14);
    assert_eq!(assess(18).remaining, Some(RemainingFaults { estimate: 0.0, upper_bound: 0 }));
    let refuted = assess(19);
    assert_eq!(
        (refuted.refuted_bound, refuted.remaining, refuted.figures.upper_bound_remaining),
        (Some(18), None, None)
    );
    assert_eq!(refuted.ledger_by_file[camino::Utf8Path::new("src/lib.rs")], 59);
}

#[test]
fn diff_run_has_only_a_catch_rate() {
    let mut record = create_run(200, 160);
    record.scope.since = Some("main".into());
    let assessment = assess_run(&record, create_inputs(40, 0));
    assert_eq!(
        (assessment.figures.caught, assessment.figures.mills_remaining, assessment.remaining),
        (160, None, None)
    );
    assert_eq!(
        evaluate_gate(&record, create_inputs(40, 0), Rule::MaxRemaining(0), None),
        GateOutcome::Skipped(GateSkipReason::Diff)
    );
}

#[test]
fn rerun_of_earlier_misses_fails_statistical_gates() {
    let mut record = create_run(50, 50);
    record.scope.only_missed = true;
    record.faults.iter_mut().for_each(|evaluated| evaluated.seen_missed = true);
    for rule in [Rule::MaxRemaining(100), Rule::MinCatchRate("0.5".parse().unwrap())] {
        assert_eq!(evaluate_gate(&record, create_inputs(1, 0), rule, None), GateOutcome::Unmeasured);
    }
}

#[test]
fn incomplete_shard_ignores_faults_of_other_shards() {
    let (mut record, shard) = (create_run(40, 40), Shard { index: 1, count: 2 });
    (record.scope.shard, record.completion) = (Some(shard), Completion::OutOfBudget);
    record
        .faults
        .iter_mut()
        .step_by(2)
        .for_each(|evaluated| (evaluated.verdict, evaluated.in_other_shard) = (Verdict::NotEvaluated, true));
    assert_eq!(select_seeds(&record).len(), record.count_verdicts().caught as usize);
}

#[test]
fn real_faults_in_a_weak_class_raise_the_stratified_estimate() {
    // 140 of 140 checking seeds are caught, and 20 of 60 interface seeds.
    let mut record = create_run(200, 160);
    record.faults[140..].iter_mut().for_each(|evaluated| evaluated.fault.class = DefectClass::Interface);
    let mut inputs = create_inputs(21, 0);
    inputs.ledger.iter_mut().for_each(|fault| fault.class = Some(DefectClass::Interface));
    let assessment = assess_run(&record, inputs.clone());
    assert_eq!(assessment.remaining.unwrap().estimate, 5.25);
    assert_eq!(assessment.stratified.unwrap().remaining, Some(40.0));

    inputs.ledger[0].class = Some(DefectClass::Function);
    assert_eq!(assess_run(&record, inputs.clone()).stratified.unwrap().upper_bound, None);
    inputs.ledger[0].class = None;
    assert_eq!(assess_run(&record, inputs).stratified, None);
}

#[test]
fn previously_missed_seeds_are_counted_separately() {
    let mut record = create_run(10, 8);
    record.faults[6..9].iter_mut().for_each(|evaluated| evaluated.seen_missed = true);
    let seen = assess_run(&record, EstimateInputs::default()).seen.unwrap();
    assert_eq!((seen.count, seen.now_caught, seen.unseen_rate.seeded, seen.unseen_rate.caught), (3, 2, 7, 6));
}

#[test]
fn each_gate_passes_at_its_limit_and_fails_beyond_it() {
    let mut record = create_run(200, 160);
    record.coverage.totals.insert(Criterion::Branch, Ratio { covered: 9, total: 10 });
    record.change.old_misses = record.faults[163..].iter().map(|evaluated| evaluated.fault.id).collect();
    let fraction = |text: &str| text.parse::<Fraction>().unwrap();
    let level = |text: &str| text.parse::<ConfidenceLevel>().unwrap();
    for (passing, failing) in [
        (Rule::MinCatchRate(fraction("0.737")), Rule::MinCatchRate(fraction("0.738"))),
        (Rule::MinConfidence(level("0.982")), Rule::MinConfidence(level("0.983"))),
        (Rule::MaxRemaining(18), Rule::MaxRemaining(17)),
        (Rule::MaxMissed(40), Rule::MaxMissed(39)),
        (Rule::MaxNewMissed(3), Rule::MaxNewMissed(2)),
        (
            Rule::MinCoverage(Criterion::Branch, fraction("90%")),
            Rule::MinCoverage(Criterion::Branch, fraction("90.1%")),
        ),
    ] {
        let evaluate =
            |rule| evaluate_gate(&record, EstimateInputs { claim: Some(60), ..create_inputs(40, 0) }, rule, None);
        assert!(matches!(evaluate(passing), GateOutcome::Passed { .. }), "{passing:?}");
        assert!(matches!(evaluate(failing), GateOutcome::Failed { .. }), "{failing:?}");
    }
    assert!(
        !evaluate_gate(&create_run(49, 49), EstimateInputs::default(), Rule::MinConfidence(level("0.98")), None)
            .is_failure()
    );
}

#[test]
fn gate_without_its_metric_is_unmeasured() {
    let record = create_run(200, 160);
    let unmeasured = Rule::MinCoverage(Criterion::Path, "0".parse().unwrap());
    assert_eq!(evaluate_gate(&record, EstimateInputs::default(), unmeasured, None), GateOutcome::Unmeasured);
    assert_eq!(evaluate_gate(&record, create_inputs(40, 19), Rule::MaxRemaining(1000), None), GateOutcome::Unmeasured);
}

#[test]
fn package_gate_counts_only_faults_of_its_package() {
    let mut record = create_run(4, 2).with_file("b/lib.rs", "a").with_fault("a", "b", create_caught_verdict());
    record.files[1].package = "b".into();
    let evaluate = |package| evaluate_gate(&record, EstimateInputs::default(), Rule::MaxMissed(0), Some(package));
    assert_eq!(evaluate("b"), GateOutcome::Passed { measured: 0.0 });
    assert_eq!(evaluate("demo"), GateOutcome::Failed { measured: 2.0 });
    assert_eq!(evaluate("c"), GateOutcome::Skipped(GateSkipReason::PackageNotInRun));
}

#[test]
fn shard_defers_statistical_gates_to_the_merged_run() {
    let mut record = create_run(20, 10);
    record.scope.shard = Some(Shard { index: 0, count: 2 });
    let gates = vec![Gate { rule: Rule::MinCatchRate("0.9".parse().unwrap()), package: None }];
    let assessment = assess_run(&record, EstimateInputs { gates, ..create_inputs(2, 1) });
    let saved: Assessment = serde_json::from_value(serde_json::to_value(&assessment).unwrap()).unwrap();
    assert_eq!(saved, assessment);
    assert!(saved.passes_gates());
    let merged = assess_run(&create_run(40, 20), saved.premises);
    assert_eq!((merged.passes_gates(), merged.figures.seeded, merged.figures.found), (false, 40, 2));
}

#[test]
fn confidence_gate_needs_a_found_count_only_with_a_claim() {
    let is_valid = |rule, claim| {
        let inputs = EstimateInputs {
            claim: Some(claim),
            gates: vec![Gate { rule, package: None }],
            ..EstimateInputs::default()
        };
        validate_gates(&inputs, FoundSource::None).is_ok()
    };
    assert_eq!([0, 1].map(|claim| is_valid(Rule::MinConfidence(ConfidenceLevel::default()), claim)), [true, false]);
    assert_eq!([Rule::MaxRemaining(1), Rule::MaxMissed(1)].map(|rule| is_valid(rule, 1)), [false, true]);
}

#[test]
fn gate_on_counts_is_unmeasured_without_seeds_or_coverage() {
    let evaluate = |seeded, rule| {
        let inputs = EstimateInputs { gates: vec![Gate { rule, package: None }], ..EstimateInputs::default() };
        assess_counts(seeded, 0, inputs).gates[0].outcome
    };
    assert_eq!(evaluate(1, Rule::MaxMissed(1)), GateOutcome::Passed { measured: 1.0 });
    assert_eq!(evaluate(0, Rule::MaxMissed(1)), GateOutcome::Unmeasured);
    assert_eq!(evaluate(1, Rule::MinCoverage(Criterion::Branch, "50%".parse().unwrap())), GateOutcome::Unmeasured);
}

#[test]
fn history_entry_keeps_the_estimate_of_its_run() {
    let record = RunRecord { estimate: assess_counts(1, 1, create_inputs(4, 0)), ..RunRecord::default() };
    let entry = HistoryEntry::from_record(&record);
    assert!(entry.remaining.is_some() && entry.remaining == record.estimate.remaining);
    assert_eq!(entry.seeds.map(|rate| rate.seeded), Some(1));
}
