//! Decides whether a failure is due to the fault, to chance, or to another test.
//!
//! A failure is repeated before it counts ([`Confirmation`]), and every test that catches a fault must also pass
//! repeatedly with no fault active ([`plan_checks`], [`BatchCheck`], [`FlakinessCheck`]).

use super::memory::DEFAULT_STACK_BYTES;
use crate::evaluate::context::EvaluationContext;
use crate::evaluate::queue::take_batch;
use crate::evaluate::statistics::TestStatistics;
use crate::evaluate::step::{RunSpec, Step};
use crate::runner::{Concurrency, TestRun};
use faultseed_exec::StartMode;
use faultseed_model::TestIndex;
use faultseed_model::launch::Termination;
use faultseed_model::provenance::RebuildReason;
use std::collections::HashMap;
use std::time::Duration;
use tracing::debug;

/// With the baseline's two runs, a test that fails half the time passes all checks once in 260,000 runs.
const MAX_CHECK_COUNT: u32 = 16;
/// The checks may take this much CPU time, plus a twentieth of the evaluation's.
const BASE_CHECK_BUDGET: Duration = Duration::from_millis(500);
const CHECK_BATCH_TIME: Duration = Duration::from_millis(20);
/// The passes with no fault active that a test needs once it has both failed and passed with one fault.
const REQUIRED_PASS_COUNT: u32 = 12;
/// The further runs that a fault gets against a test with random inputs.
const MAX_RETRY_COUNT: u32 = 3;

/// A failure that the fault caused.
pub struct ConfirmedFailure {
    pub test: TestIndex,
    /// All tests of `run`.
    pub tests: Vec<TestIndex>,
    pub run: TestRun,
    /// Set if the instrumentation could explain the failure.
    pub doubt: Option<RebuildReason>,
}

/// A state machine that ends with the confirmed failure, or with None if the fault did not cause it.
pub struct Confirmation {
    test: TestIndex,
    /// Repeats `test`, with the tests whose state it would see under `cargo test`.
    repeat: RunSpec,
    /// The tests of the run that failed.
    batch: Vec<TestIndex>,
    state: ConfirmationState,
}

/// The run whose result is awaited.
enum ConfirmationState {
    FirstFailure {
        is_repeated: bool,
    },
    LargerStack {
        first_failure: TestRun,
    },
    Repeat,
    /// An exclusive test can leave state outside the copy, which may be what fails it.
    CheckAfterFailure {
        check: FlakinessCheck,
        failure: ConfirmedFailure,
    },
    CheckAfterPass {
        check: FlakinessCheck,
    },
    BatchWithFault,
    BatchWithoutFault {
        failure: TestRun,
    },
    Retry {
        count: u32,
    },
}

impl Confirmation {
    /// `confirming_tests` includes `test`. `is_repeated` is true if it has already failed in the same way with this fault.
    pub fn new(
        context: &EvaluationContext<'_>,
        test: TestIndex,
        confirming_tests: Vec<TestIndex>,
        failed: &RunSpec,
        is_repeated: bool,
    ) -> Confirmation {
        let is_repeated = is_repeated && context.has_tracing && confirming_tests.len() == 1;
        let repeat = RunSpec {
            timeout: context.get_fault_timeout(&confirming_tests),
            tests: confirming_tests,
            // Without tracing, nothing shows that a parallel test held a port or changed a file.
            concurrency: if context.has_tracing { Concurrency::Parallel } else { Concurrency::Exclusive },
            start_mode: StartMode::Spawn,
            fail_fast: !context.may_exit,
            ..failed.clone()
        };
        Confirmation {
            test,
            repeat,
            batch: failed.tests.clone(),
            state: ConfirmationState::FirstFailure { is_repeated },
        }
    }

    pub fn tests(&self) -> &[TestIndex] {
        &self.repeat.tests
    }

    /// Takes the failed run first, and then the result of each run that it asks for.
    pub fn advance(
        &mut self,
        context: &EvaluationContext<'_>,
        statistics: &mut TestStatistics,
        run: TestRun,
    ) -> Step<Option<ConfirmedFailure>> {
        use ConfirmationState::*;
        let (test, repeat) = (self.test, self.repeat.clone());
        let create_failure = |tests: &[TestIndex], run: TestRun| {
            // Instrumented code is slower, so only a proof shows that uninstrumented code hangs too.
            let doubt = (run.is_timed_out() && !context.has_configured_timeout).then_some(RebuildReason::Timeout);
            ConfirmedFailure { test: context.find_failed_test(tests, &run), tests: tests.into(), run, doubt }
        };
        let confirm = |tests: &[TestIndex], run| Step::Done(Some(create_failure(tests, run)));
        let exclusive_repeat = RunSpec { concurrency: Concurrency::Exclusive, ..repeat.clone() };
        let exclusive_batch = RunSpec {
            tests: self.batch.clone(),
            timeout: context.get_fault_timeout(&self.batch),
            ..exclusive_repeat.clone()
        };

        let (state, spec) = match std::mem::replace(&mut self.state, Repeat) {
            FirstFailure { .. } if statistics.is_flaky(test) => return Step::Done(None),
            // Repeating these would double the largest cost of a run. The later checks find a test that hangs by chance.
            FirstFailure { .. } if is_stopped_at_limit(&run) && (repeat.tests.len() == 1 || run.is_timed_out()) => {
                return confirm(&self.batch, run);
            }
            FirstFailure { .. } if run.has_stack_overflow() => {
                let stack_bytes = Some(context.get_profile(test).stack_bytes.unwrap_or(DEFAULT_STACK_BYTES) * 4);
                (LargerStack { first_failure: run }, RunSpec { stack_bytes, ..repeat.clone() })
            }
            FirstFailure { is_repeated: false } => {
                (Repeat, RunSpec { start_mode: StartMode::ForkSecondServer, ..repeat.clone() })
            }
            LargerStack { first_failure } if run.passed => {
                let doubt = Some(RebuildReason::StackOverflow);
                return Step::Done(Some(ConfirmedFailure { doubt, ..create_failure(&self.batch, first_failure) }));
            }
            LargerStack { .. } => return confirm(&repeat.tests, run),

            Repeat if run.passed => {
                debug!(test = context.baseline.get_test(test).label(), "failure did not repeat");
                let (check, spec) = FlakinessCheck::start(context, statistics, test, REQUIRED_PASS_COUNT);
                (CheckAfterPass { check }, spec)
            }
            FirstFailure { is_repeated: true } | Repeat if !context.get_profile(test).is_exclusive() => {
                return confirm(&repeat.tests, run);
            }
            FirstFailure { is_repeated: true } | Repeat => {
                let (check, spec) = FlakinessCheck::start(context, statistics, test, 1);
                (CheckAfterFailure { check, failure: create_failure(&repeat.tests, run) }, spec)
            }
            CheckAfterFailure { mut check, failure } => match check.advance(context, statistics, run) {
                Step::Run(spec) => (CheckAfterFailure { check, failure }, spec),
                Step::Done(()) => return Step::Done((!statistics.is_flaky(test)).then_some(failure)),
            },
            CheckAfterPass { mut check } => match check.advance(context, statistics, run) {
                Step::Run(spec) => (CheckAfterPass { check }, spec),
                Step::Done(()) if statistics.is_flaky(test) => return Step::Done(None),
                // The test is reliable, so the fault shows only after other tests, or only on some random inputs.
                Step::Done(()) if self.batch.len() > 1 && repeat.tests.iter().all(|test| self.batch.contains(test)) => {
                    (BatchWithFault, exclusive_batch)
                }
                Step::Done(()) => (Retry { count: 1 }, exclusive_repeat),
            },

            BatchWithFault if !run.passed => {
                (BatchWithoutFault { failure: run }, RunSpec { switch: None, ..exclusive_batch })
            }
            BatchWithoutFault { failure } if run.passed => return confirm(&self.batch, failure),
            BatchWithFault | BatchWithoutFault { .. } => (Retry { count: 1 }, exclusive_repeat),
            Retry { .. } if !run.passed => return confirm(&repeat.tests, run),
            Retry { count: MAX_RETRY_COUNT } => return Step::Done(None),
            Retry { count } => (Retry { count: count + 1 }, exclusive_repeat),
        };
        self.state = state;
        Step::Run(spec)
    }
}

fn is_stopped_at_limit(run: &TestRun) -> bool {
    matches!(run.termination(), Termination::Hung | Termination::TimedOut | Termination::OutOfMemory)
}

/// Whether another test may have starved the threads of `run`, or, with no tracing to prevent it, held its port.
fn is_possible_collision(context: &EvaluationContext<'_>, run: &TestRun) -> bool {
    run.is_timed_out() || !context.has_tracing
}

fn mark_colliding(context: &EvaluationContext<'_>, statistics: &mut TestStatistics, test: TestIndex) {
    debug!(test = context.baseline.get_test(test).label(), "possible collision; the test now runs exclusively");
    statistics.colliding.insert(test);
}

fn mark_flaky(context: &EvaluationContext<'_>, statistics: &mut TestStatistics, test: TestIndex, run: &TestRun) {
    tracing::info!(test = context.baseline.get_test(test).label(), "test failed with no fault active; it is flaky");
    statistics.flaky.insert(test, run.describe_failure(context.redactor));
}

/// A state machine that runs one test with no fault active, and marks it flaky if it fails.
pub struct FlakinessCheck {
    spec: RunSpec,
    remaining_runs: u32,
    /// A slow test gets fewer runs, but at least one.
    remaining_time: Duration,
    was_parallel: bool,
}

impl FlakinessCheck {
    pub fn start(
        context: &EvaluationContext<'_>,
        statistics: &TestStatistics,
        test: TestIndex,
        run_count: u32,
    ) -> (FlakinessCheck, RunSpec) {
        let spec = RunSpec::new(vec![test], context.hang_timeout);
        let (remaining_time, was_parallel) =
            (Duration::from_millis(5) * run_count.pow(2), !statistics.colliding.contains(&test));
        (FlakinessCheck { spec: spec.clone(), remaining_runs: run_count, remaining_time, was_parallel }, spec)
    }

    pub fn advance(
        &mut self,
        context: &EvaluationContext<'_>,
        statistics: &mut TestStatistics,
        run: TestRun,
    ) -> Step<()> {
        let test = self.spec.tests[0];
        if run.passed {
            self.remaining_runs -= 1;
            self.remaining_time = self.remaining_time.saturating_sub(run.elapsed());
            if self.remaining_runs == 0 || self.remaining_time.is_zero() {
                return Step::Done(());
            }
        } else if self.was_parallel && is_possible_collision(context, &run) {
            mark_colliding(context, statistics, test);
        } else {
            mark_flaky(context, statistics, test, &run);
            return Step::Done(());
        }
        self.was_parallel = !statistics.colliding.contains(&test);
        Step::Run(self.spec.clone())
    }
}

/// A state machine that runs a batch with no fault active. It ends with the tests to check one by one.
pub struct BatchCheck {
    spec: RunSpec,
    first_failure: Option<(TestIndex, TestRun)>,
}

impl BatchCheck {
    pub fn start(context: &EvaluationContext<'_>, tests: Vec<TestIndex>) -> (BatchCheck, RunSpec) {
        let spec = RunSpec::new(tests, context.hang_timeout);
        (BatchCheck { spec: spec.clone(), first_failure: None }, spec)
    }

    pub fn advance(
        &mut self,
        context: &EvaluationContext<'_>,
        statistics: &mut TestStatistics,
        run: TestRun,
    ) -> Step<Vec<TestIndex>> {
        match self.first_failure.take() {
            None if run.passed => return Step::Done(Vec::new()),
            None => {
                let test = context.find_failed_test(&self.spec.tests, &run);
                if !is_possible_collision(context, &run) {
                    self.first_failure = Some((test, run));
                    return Step::Run(self.spec.clone());
                }
                mark_colliding(context, statistics, test);
            }
            Some((test, failure)) if run.passed => {
                mark_flaky(context, statistics, test, &failure);
                return Step::Done(Vec::new());
            }
            // Tests that always fail together may each be reliable alone.
            Some(_) => {}
        }
        Step::Done(self.spec.tests.clone())
    }
}

/// The batches to run with no fault active, so that each of `killing_tests` runs as often as the budget allows.
pub fn plan_checks(
    context: &EvaluationContext<'_>,
    statistics: &TestStatistics,
    mut killing_tests: Vec<TestIndex>,
) -> Vec<Vec<TestIndex>> {
    let get_binary = |test: TestIndex| context.get_profile(test).binary;
    let mut counts_by_binary: HashMap<usize, u32> = HashMap::new();
    killing_tests.iter().for_each(|test| *counts_by_binary.entry(get_binary(*test)).or_default() += 1);
    let estimate_cost = |test: TestIndex| match context.get_profile(test) {
        profile if !profile.is_batchable() => profile.duration,
        profile => context.get_marginal_time(test) + context.get_startup_time(test) / counts_by_binary[&profile.binary],
    };
    killing_tests.sort_by_key(|test| estimate_cost(*test));
    let budget = BASE_CHECK_BUDGET + statistics.time_spent.iter().sum::<Duration>() / 20;
    let costs = killing_tests.iter().map(|test| (estimate_cost(*test), statistics.pass_counts[test.0 as usize]));
    let mut run_counts = Vec::from_iter(killing_tests.iter().copied().zip(allocate_runs(costs, budget)));
    run_counts.sort_unstable();

    let mut batches = Vec::new();
    for tests in run_counts.chunk_by(|a, b| get_binary(a.0) == get_binary(b.0)) {
        for round in 0..MAX_CHECK_COUNT {
            let mut queue = tests.iter().filter(|(_, run_count)| round < *run_count).map(|(test, _)| *test).collect();
            let next_batch = || take_batch(context, &mut queue, CHECK_BATCH_TIME);
            batches.extend(std::iter::repeat_with(next_batch).take_while(|batch| !batch.is_empty()));
        }
    }
    batches
}

/// The number of runs for each test, given its cost (ascending) and its number of passes with a fault active.
fn allocate_runs(tests: impl Iterator<Item = (Duration, u32)>, mut budget: Duration) -> impl Iterator<Item = u32> {
    tests.map(move |(cost, pass_count)| {
        // A pass with a fault active counts half, because a failure there might have been taken for a catch.
        let required = MAX_CHECK_COUNT.saturating_sub(pass_count / 2);
        let run_count = (budget.div_duration_f64(cost) as u32).min(required).max(1);
        budget = budget.saturating_sub(cost * run_count);
        run_count
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fast_tests_get_every_check_and_slow_tests_at_least_one() {
        let tests = [(0, 0), (1, 20), (2, 900), (10, 0), (100, 0), (9000, 0)];
        let tests = tests.into_iter().map(|(cost, pass_count)| (Duration::from_millis(cost), pass_count));
        assert_eq!(Vec::from_iter(allocate_runs(tests, BASE_CHECK_BUDGET)), [16, 6, 1, 16, 3, 1]);
    }
}
