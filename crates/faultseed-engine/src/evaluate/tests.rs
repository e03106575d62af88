//! The policies, driven through the baseline and the evaluator by a fake executor.

use super::evaluator::{EvaluationOutput, StopReason};
use super::result::SwitchResult;
use crate::optimization::{Optimization, OptimizationSet};
use crate::parallel::lock;
use crate::policy::cache_validity::PreviousVerdict;
use crate::testing::Behavior::{self, Cancel, Fail, Pass, Refuse, SetStatic, Sleep};
use crate::testing::{FakeSuite, TestCall};
use faultseed_exec::{Capabilities, Recording, StartMode, TestRequest};
use faultseed_model::provenance::{InvalidationReason, RebuildReason, SandboxEvent, SkippedTests, VerdictOrigin};
use faultseed_model::{BaselineStatus, CatchKind, Digest, TestIndex, UnscoredReason, Verdict};
use std::time::Duration;

const FOREVER: Duration = Duration::from_secs(3600);

/// One letter for each fault: the name of its killing test, `-` for a miss, or `?` for no verdict.
fn summarize_verdicts(output: &EvaluationOutput) -> String {
    let to_letter =
        |result: &SwitchResult| result.verdict.killing_test().map_or('-', |test| (b'a' + test.0 as u8) as char);
    output.results.iter().map(|result| result.as_ref().map_or('?', to_letter)).collect()
}

fn get_result(output: &EvaluationOutput, fault: usize) -> &SwitchResult {
    output.results[fault].as_ref().unwrap()
}

fn list_fault_runs(suite: &FakeSuite) -> Vec<TestRequest> {
    lock(&suite.requests)
        .iter()
        .filter(|request| matches!(request.recording, Recording::Reach(Some(_))))
        .cloned()
        .collect()
}

/// Test `b` catches fault 0, and nothing else fails.
fn catch_first_fault(call: &TestCall<'_>) -> Behavior {
    if (call.name, call.fault) == ("b", Some(0)) { Fail("key=hunter22") } else { Pass }
}

#[test]
fn every_set_of_capabilities_gives_the_same_verdicts() {
    for (sandbox, tracing, fork_server) in
        [(true, true, true), (true, true, false), (true, false, true), (false, false, true), (false, false, false)]
    {
        let mut suite = FakeSuite::new(&["a", "b", "c"], 2, catch_first_fault);
        suite.capabilities = Capabilities { sandbox, tracing, fork_server };
        let (_, output) = suite.evaluate_all();
        assert_eq!(summarize_verdicts(&output), "b-");
        let has_forked = lock(&suite.requests).iter().any(|request| request.start_mode != StartMode::Spawn);
        assert_eq!(has_forked, fork_server);
        // Without tracing, a test's inputs are unknown.
        assert!(output.results.iter().flatten().all(|result| result.dependencies.is_some() == tracing));
    }
}

#[test]
fn disabled_optimizations_are_absent_from_every_request() {
    let mut suite = FakeSuite::new(&["a", "b", "c"], 2, catch_first_fault);
    suite.optimizations = OptimizationSet::without(Optimization::ALL.map(|(optimization, ..)| optimization));
    assert_eq!(summarize_verdicts(&suite.evaluate_all().1), "b-");
    for request in lock(&suite.requests).iter() {
        assert!(request.start_mode == StartMode::Spawn && request.hang_detection.is_none());
        // Only the whole binary, which the baseline runs, names several tests.
        let is_baseline = matches!(request.recording, faultseed_exec::Recording::Counts);
        assert!(is_baseline || request.invocation.arguments.len() <= 3, "{:?}", request.invocation);
        assert!(request.invocation.environment.is_empty());
    }
}

#[test]
fn stored_output_has_its_secrets_masked() {
    let (_, output) = FakeSuite::new(&["a", "b"], 1, catch_first_fault).evaluate_all();
    assert!(matches!(&get_result(&output, 0).verdict, Verdict::Caught { output, .. } if output == "key=[REDACTED]"));
}

#[test]
fn provenance_accounts_for_every_test() {
    let mut suite = FakeSuite::new(&["a", "b", "c", "d"], 1, |call| match call.name {
        "d" => Fail("always"),
        _ => catch_first_fault(call),
    });
    suite.optimizations = OptimizationSet::without([Optimization::TestBatching]);
    let (_, output) = suite.evaluate_all();
    let provenance = &get_result(&output, 0).provenance;
    assert_eq!(provenance.tests_run, [TestIndex(0), TestIndex(1)]);
    assert_eq!(provenance.skipped_tests, SkippedTests { not_passing: 1, after_catch: 1, ..SkippedTests::default() });
}

#[test]
fn a_failure_that_does_not_repeat_is_no_catch() {
    let script = |call: &TestCall<'_>| if call.fault.is_some() && call.repeat_count == 0 { Fail("once") } else { Pass };
    let (baseline, output) = FakeSuite::new(&["a"], 1, script).evaluate_all();
    assert_eq!(summarize_verdicts(&output), "-");
    assert_eq!(baseline.tests[0].baseline_status, BaselineStatus::Passes);
}

#[test]
fn a_reliable_test_that_fails_on_some_random_inputs_catches_the_fault() {
    let script = |call: &TestCall<'_>| {
        if call.fault.is_some() && call.repeat_count.is_multiple_of(3) { Fail("random") } else { Pass }
    };
    assert_eq!(summarize_verdicts(&FakeSuite::new(&["a"], 1, script).evaluate_all().1), "a");
}

#[test]
fn the_catches_of_a_flaky_test_are_evaluated_again() {
    let suite = FakeSuite::new(&["a", "b"], 2, |call| match (call.name, call.fault) {
        ("a", Some(_)) => Fail("by chance"),
        ("a", None) if !call.is_baseline && call.repeat_count == 5 => Fail("by chance"),
        _ => catch_first_fault(call),
    });
    let (baseline, output) = suite.evaluate_all();
    assert_eq!(summarize_verdicts(&output), "b-");
    assert_eq!(baseline.tests[0].baseline_status, BaselineStatus::Flaky { output: "by chance".into() });
}

#[test]
fn a_test_that_collides_runs_exclusively_and_is_not_flaky() {
    // Another test holds its port during both runs with the fault, and during the first check.
    let mut suite = FakeSuite::new(&["a"], 1, |call| match (call.fault, call.repeat_count) {
        (Some(_), 0 | 1) => Fail("connection refused"),
        (None, 0) if !call.is_baseline => Fail("address in use"),
        _ => Pass,
    });
    suite.capabilities.tracing = false;
    let (baseline, output) = suite.evaluate_all();
    assert_eq!(summarize_verdicts(&output), "-");
    assert_eq!(baseline.tests[0].baseline_status, BaselineStatus::Passes);
    assert!(baseline.profiles[0].is_exclusive());
}

#[test]
fn a_slow_test_is_deferred_until_the_others_have_run() {
    let suite = FakeSuite::new(&["a", "b"], 1, |call| match (call.name, call.fault) {
        ("a", Some(_)) => Sleep(FOREVER),
        _ => catch_first_fault(call),
    });
    assert_eq!(summarize_verdicts(&suite.evaluate_all().1), "b");
    assert!(list_fault_runs(&suite)[0].limits.timeout < Some(Duration::from_secs(1)));
}

#[test]
fn a_slow_test_runs_to_its_end_and_a_timeout_needs_a_rebuild() {
    let suite = FakeSuite::new(&["a", "b"], 2, |call| match (call.name, call.fault) {
        ("a", Some(0)) => Sleep(FOREVER),
        ("a", Some(1)) => Sleep(Duration::from_secs(4)),
        _ => Pass,
    });
    let (_, output) = suite.evaluate_all();
    assert_eq!(summarize_verdicts(&output), "a-");
    assert!(matches!(get_result(&output, 0).verdict, Verdict::Caught { how: CatchKind::Hang, .. }));
    assert_eq!(get_result(&output, 0).doubt, Some(RebuildReason::Timeout));
}

#[test]
fn a_stack_overflow_that_a_larger_stack_avoids_needs_a_rebuild() {
    let suite = FakeSuite::new(&["a"], 2, |call| {
        let has_larger_stack = call.request.invocation.environment.contains_key("RUST_MIN_STACK");
        if call.fault == Some(0) || call.fault == Some(1) && !has_larger_stack {
            Fail("has overflowed its stack")
        } else {
            Pass
        }
    });
    let (_, output) = suite.evaluate_all();
    assert_eq!([0, 1].map(|fault| get_result(&output, fault).doubt), [None, Some(RebuildReason::StackOverflow)]);
}

#[test]
fn an_expired_budget_keeps_earlier_verdicts_and_is_no_hang() {
    let mut suite =
        FakeSuite::new(
            &["a", "b"],
            3,
            |call| if call.fault == Some(1) { Sleep(FOREVER) } else { catch_first_fault(call) },
        );
    suite.budget = Some(Duration::from_secs(2));
    let (_, output) = suite.evaluate_all();
    assert_eq!((summarize_verdicts(&output).as_str(), output.stop_reason), ("b??", Some(StopReason::BudgetExpired)));
    // The killing test is checked for flakiness after the deadline.
    assert_eq!(lock(&suite.requests).last().unwrap().recording, Recording::Reach(None));
}

#[test]
fn cancellation_keeps_earlier_verdicts() {
    let suite =
        FakeSuite::new(&["a", "b"], 3, |call| if call.fault == Some(1) { Cancel } else { catch_first_fault(call) });
    let (_, output) = suite.evaluate_all();
    assert_eq!((summarize_verdicts(&output).as_str(), output.stop_reason), ("b??", Some(StopReason::Cancelled)));
}

#[test]
fn cached_verdicts_are_reused_until_executed_code_changes() {
    let create_suite = || FakeSuite::new(&["a", "b"], 2, catch_first_fault);
    let to_previous = |result: SwitchResult| PreviousVerdict {
        verdict: result.verdict,
        dependencies: Ok(result.dependencies.unwrap()),
    };
    let previous_verdicts =
        Vec::from_iter(create_suite().evaluate_all().1.results.into_iter().flatten().map(to_previous));
    for (function_hash, origin, invalidation) in
        [(1, VerdictOrigin::Cache, None), (2, VerdictOrigin::Run, Some(InvalidationReason::CodeChanged))]
    {
        let mut suite = create_suite();
        (suite.previous_verdicts, suite.function_hash) = (previous_verdicts.clone(), Digest(function_hash));
        let (_, output) = suite.evaluate_all();
        assert_eq!(summarize_verdicts(&output), "b-");
        assert_eq!(list_fault_runs(&suite).is_empty(), origin == VerdictOrigin::Cache);
        for SwitchResult { provenance, .. } in output.results.iter().flatten() {
            assert_eq!((provenance.origin, provenance.invalidation), (origin, invalidation));
        }
    }
}

#[test]
fn a_refused_run_is_repeated_with_wider_rights_or_gives_no_verdict() {
    let suite = FakeSuite::new(&["a", "b"], 3, |call| match (call.name, call.fault) {
        ("a", Some(0 | 1)) => Refuse("/home/precious"),
        ("a", Some(2)) if !call.request.sandbox.as_ref().unwrap().allow_create => Refuse("fixture.txt"),
        ("a", Some(2)) => Fail("the fixture is gone"),
        _ => catch_first_fault(call),
    });
    let (_, output) = suite.evaluate_all();
    assert_eq!(
        [0, 2].map(|fault| get_result(&output, fault).verdict.killing_test()),
        [Some(TestIndex(1)), Some(TestIndex(0))]
    );
    let violation = UnscoredReason::SandboxViolation { path: Some("/home/precious".into()) };
    assert_eq!(get_result(&output, 1).verdict, Verdict::Unscored(violation));
    let events = [0, 1, 2].map(|fault| get_result(&output, fault).provenance.sandbox_event.unwrap());
    assert_eq!(events, [SandboxEvent::Refused, SandboxEvent::Refused, SandboxEvent::Widened]);
}

#[test]
fn state_that_one_test_leaves_counts_for_the_next() {
    // Fault 0 makes `a` leave a wrong value for `b`. Fault 1 fails `b` only if `a` has not run before it.
    let mut suite = FakeSuite::new(&["a", "b"], 2, |call| match (call.name, call.fault, call.static_value) {
        ("a", Some(0), _) => SetStatic(2),
        ("a", ..) => SetStatic(1),
        (_, _, Some(2)) | (_, Some(1), None) => Fail("wrong value"),
        _ => Pass,
    });
    suite.optimizations = OptimizationSet::without([Optimization::TestBatching]);
    assert_eq!(summarize_verdicts(&suite.evaluate_all().1), "b-");
}

#[test]
fn a_test_that_fails_only_in_its_whole_binary_is_reported() {
    let script = |call: &TestCall<'_>| if call.static_value.is_some() { Fail("second") } else { SetStatic(1) };
    let (baseline, _) = FakeSuite::new(&["a", "b"], 1, script).evaluate_all();
    assert_eq!(Vec::from_iter(baseline.tests.iter().map(|test| test.baseline_status.is_failing())), [false, true]);
}
