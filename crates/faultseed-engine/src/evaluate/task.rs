//! The state machine for one fault: run batches of tests until a failure is confirmed or all have passed.

use super::context::EvaluationContext;
use super::queue::{BatchKind, TestBatch, TestQueue};
use super::result::{FaultInput, SwitchResult, create_missed_verdict, create_provenance};
use super::statistics::{FaultLocation, TestStatistics};
use super::step::{RunSpec, Step};
use crate::policy::cache_validity::{CachePolicy, DependencyRecorder};
use crate::policy::flakiness::{Confirmation, ConfirmedFailure};
use crate::policy::sandbox::describe_target;
use crate::policy::shared_state::{
    has_different_files, has_different_process_state, list_siblings, reads_left_files, select_confirming_tests,
};
use crate::policy::timeouts::compute_soft_timeout;
use crate::runner::TestRun;
use faultseed_exec::{Refusal, StartMode};
use faultseed_model::provenance::{RebuildReason, SandboxEvent};
use faultseed_model::{TestIndex, UnscoredReason, Verdict, libtest};
use std::collections::BTreeSet;
use tracing::debug;

pub struct FaultTask<'run> {
    context: &'run EvaluationContext<'run>,
    input: &'run FaultInput,
    location: FaultLocation,
    queue: TestQueue,
    state: TaskState,
    /// Those of a miss.
    dependencies: DependencyRecorder,
    tests_run: Vec<TestIndex>,
    cached_pass_count: usize,
    /// Why a miss would not be final.
    miss_doubt: Option<RebuildReason>,
    /// The first operation that the sandbox refused even with wider rights. Its test has no result.
    refusal: Option<Refusal>,
    sandbox_event: Option<SandboxEvent>,
}

enum TaskState {
    Idle,
    RunningBatch { spec: RunSpec, kind: BatchKind },
    Confirming(Box<Confirmation>),
}

impl<'run> FaultTask<'run> {
    /// `tests` are the tests to run against the fault.
    pub fn new(
        context: &'run EvaluationContext<'run>,
        statistics: &TestStatistics,
        input: &'run FaultInput,
        mut tests: Vec<TestIndex>,
    ) -> FaultTask<'run> {
        let slot = context.layout.faults[input.fault].switch.slot;
        let location = FaultLocation { function: context.layout.find_function(slot.0).unwrap_or(0), slot };
        let test_count = tests.len();
        let dependencies = CachePolicy { context, statistics }.reuse_slow_passes(input.previous.as_ref(), &mut tests);
        let cached_pass_count = test_count - tests.len();
        let killer = input.previous.as_ref().and_then(|previous| previous.verdict.killing_test());
        let queue =
            TestQueue::new(context, tests, (&statistics.kill_history, location), killer, &input.low_priority_tests);
        FaultTask {
            context,
            input,
            location,
            queue,
            state: TaskState::Idle,
            dependencies,
            tests_run: Vec::new(),
            cached_pass_count,
            miss_doubt: None,
            refusal: None,
            sandbox_event: None,
        }
    }

    /// Starts the next batch, or ends without a catch if there is none.
    pub fn start_batch(&mut self, statistics: &TestStatistics) -> Step<SwitchResult> {
        let (context, fault) = (self.context, self.input.fault);
        if let Some(TestBatch { tests, kind, timeout }) = self.queue.pop_batch(context) {
            let (switch, start_mode) = (Some(context.layout.faults[fault].switch), StartMode::Fork);
            let spec = RunSpec { switch, start_mode, fail_fast: true, ..RunSpec::new(tests, timeout) };
            self.state = TaskState::RunningBatch { spec: spec.clone(), kind };
            return Step::Run(spec);
        }
        if let Some(refusal) = self.refusal.take() {
            let reason = UnscoredReason::SandboxViolation { path: describe_target(&refusal) };
            return Step::Done(self.create_result(statistics, Verdict::Unscored(reason)));
        }
        let (recorder, tests) = (std::mem::take(&mut self.dependencies), statistics.select_tests(context, fault));
        let dependencies = CachePolicy { context, statistics }.finish_recording(recorder, &tests);
        let result = self.create_result(statistics, create_missed_verdict(context, statistics, fault));
        Step::Done(SwitchResult { dependencies, doubt: self.miss_doubt, ..result })
    }

    /// Takes the result of the run that the last step asked for.
    pub fn advance(&mut self, statistics: &mut TestStatistics, run: TestRun) -> Step<SwitchResult> {
        self.sandbox_event = self.sandbox_event.max(run.was_widened.then_some(SandboxEvent::Widened));
        match (std::mem::replace(&mut self.state, TaskState::Idle), run.refusals().first()) {
            (TaskState::Idle, _) => unreachable!("the task asked for no run"),
            (TaskState::RunningBatch { spec, kind }, None) => self.finish_batch(statistics, spec, kind, run),
            (TaskState::Confirming(confirmation), None) => self.confirm_failure(statistics, confirmation, run),
            // The other tests of the batch may still catch the fault.
            (TaskState::RunningBatch { spec, kind }, Some(_))
                if spec.tests.len() > 1 && kind != BatchKind::WholeBinary =>
            {
                self.sandbox_event = Some(SandboxEvent::Refused);
                self.queue.split_batch(spec.tests);
                self.start_batch(statistics)
            }
            (_, Some(refusal)) => {
                debug!(%refusal, "refused with the widest rights that are safe; the test has no result");
                self.sandbox_event = Some(SandboxEvent::Refused);
                self.refusal.get_or_insert_with(|| refusal.clone());
                self.start_batch(statistics)
            }
        }
    }

    fn finish_batch(
        &mut self,
        statistics: &mut TestStatistics,
        spec: RunSpec,
        kind: BatchKind,
        run: TestRun,
    ) -> Step<SwitchResult> {
        let (context, tests) = (self.context, &spec.tests);
        let cache_policy = CachePolicy { context, statistics };
        cache_policy.add_run(&mut self.dependencies, tests, &run);
        if kind == BatchKind::WholeBinary {
            cache_policy.add_other_tests(&mut self.dependencies, tests);
        }
        // Without libtest's summary, a test called `exit` and the tests after it did not run.
        if run.passed && (tests.len() == 1 || kind == BatchKind::WholeBinary || libtest::has_summary(run.output(), ""))
        {
            self.record_pass(statistics, tests, kind, &run);
            return self.start_batch(statistics);
        }

        let last_test = context.find_failed_test(tests, &run);
        if kind != BatchKind::WholeBinary {
            let passed_names: BTreeSet<&str> = run.iter_passed_tests().collect();
            let is_finished = |test: &&TestIndex| {
                **test == last_test || passed_names.contains(context.get_profile(**test).names[0].as_str())
            };
            let (finished, unfinished): (Vec<TestIndex>, Vec<TestIndex>) = tests.iter().partition(is_finished);
            self.tests_run.extend(finished.into_iter().filter(|_| kind != BatchKind::Deferred));
            self.queue.push_front(unfinished);
        }
        if run.is_timed_out() && kind == BatchKind::Deferrable {
            debug!(test = context.baseline.get_test(last_test).label(), "soft timeout exceeded; test deferred");
            self.queue.defer_test(last_test);
        } else if !run.passed {
            let is_repeated = match kind {
                // It exceeded the soft timeout in two runs, as a property test does while it shrinks its input.
                BatchKind::Deferred => run.elapsed() > compute_soft_timeout(context.estimate_batch_time(tests)),
                BatchKind::PreviousKiller => self.matches_previous_failure(&run),
                _ => false,
            };
            let confirming_tests = select_confirming_tests(context, statistics, self.input.fault, last_test, &run);
            let confirmation = Confirmation::new(context, last_test, confirming_tests, &spec, is_repeated);
            return self.confirm_failure(statistics, Box::new(confirmation), run);
        }
        self.start_batch(statistics)
    }

    fn record_pass(&mut self, statistics: &mut TestStatistics, tests: &[TestIndex], kind: BatchKind, run: &TestRun) {
        let context = self.context;
        if kind == BatchKind::WholeBinary {
            return;
        }
        let has_different_state = has_different_process_state(context, tests, run);
        if has_different_state {
            self.queue.add_whole_binary(list_siblings(context, statistics, tests[0]));
        }
        if has_different_files(context, tests, run) {
            debug!(left_files = ?run.result.left_files.keys(), "the fault leaves files that other tests may read");
            self.miss_doubt = Some(RebuildReason::SharedFiles);
        } else if let ([test], false) = (tests, has_different_state) {
            CachePolicy { context, statistics }.add_pass(&mut self.dependencies, *test, run);
        }
        for test in tests {
            statistics.kill_history.record_pass(self.location, *test);
            statistics.pass_counts[test.0 as usize] += 1;
        }
        self.tests_run.extend(tests.iter().filter(|_| kind != BatchKind::Deferred));
    }

    fn confirm_failure(
        &mut self,
        statistics: &mut TestStatistics,
        mut confirmation: Box<Confirmation>,
        run: TestRun,
    ) -> Step<SwitchResult> {
        let context = self.context;
        match confirmation.advance(context, statistics, run) {
            Step::Run(spec) => {
                self.state = TaskState::Confirming(confirmation);
                Step::Run(spec)
            }
            Step::Done(None) => {
                CachePolicy { context, statistics }.add_other_tests(&mut self.dependencies, confirmation.tests());
                self.start_batch(statistics)
            }
            Step::Done(Some(ConfirmedFailure { test, tests, run, doubt })) => {
                statistics.kill_history.record_catch(self.location, test);
                let dependencies = CachePolicy { context, statistics }.describe_run(test, &tests, &run);
                let doubt = doubt.or(reads_left_files(context, test).then_some(RebuildReason::SharedFiles));
                let (how, output) = (run.termination().to_catch_kind(), run.describe_failure(context.redactor));
                if !self.tests_run.contains(&test) {
                    self.tests_run.push(test);
                }
                Step::Done(SwitchResult {
                    dependencies,
                    doubt,
                    ..self.create_result(statistics, Verdict::Caught { how, by: Some(test), output })
                })
            }
        }
    }

    fn create_result(&mut self, statistics: &TestStatistics, verdict: Verdict) -> SwitchResult {
        let tests_run = std::mem::take(&mut self.tests_run);
        let mut provenance =
            create_provenance(self.context, statistics, self.input.fault, tests_run, self.cached_pass_count);
        provenance.sandbox_event = self.sandbox_event;
        SwitchResult { verdict, provenance, dependencies: None, doubt: None }
    }

    /// Whether `run` printed the same as the cached catch, apart from line numbers and thread ids.
    fn matches_previous_failure(&self, run: &TestRun) -> bool {
        // A longer number shifts the point at which the output is truncated, so only a prefix is compared.
        const COMPARED_CHAR_COUNT: usize = 200;
        let normalize =
            |text: &str| String::from_iter(text.chars().filter(|c| !c.is_ascii_digit()).take(COMPARED_CHAR_COUNT));
        self.input.previous.as_ref().is_some_and(|previous| {
            matches!(&previous.verdict, Verdict::Caught { output, .. } if normalize(output) == normalize(&run.describe_failure(self.context.redactor)))
        })
    }
}
