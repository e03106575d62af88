//! Drives the state machines: runs the tests that they ask for, on several threads, until a stop condition holds.

use super::context::EvaluationContext;
use super::result::{FaultInput, SwitchResult, create_missed_verdict, create_provenance};
use super::statistics::TestStatistics;
use super::step::{RunSpec, Step};
use super::task::FaultTask;
use crate::baseline::Baseline;
use crate::clock::Clock;
use crate::optimization::Optimization;
use crate::parallel::{for_each_parallel, lock};
use crate::policy::cache_validity::{CacheLookup, CachePolicy};
use crate::policy::flakiness::{BatchCheck, FlakinessCheck, plan_checks};
use crate::policy::memory::compute_test_memory_cap;
use crate::policy::sandbox::Access;
use crate::policy::timeouts::compute_hang_detection;
use crate::runner::{RunOptions, TestProfile, TestRun, TestRunner};
use faultseed_exec::{Limits, Recording};
use faultseed_model::provenance::{InvalidationReason, Provenance, VerdictOrigin};
use faultseed_model::{BaselineStatus, Diagnostic, DiagnosticKind, TestIndex, Verdict};
use std::collections::BTreeSet;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use tracing::{debug, debug_span};

#[derive(Clone, Copy)]
pub struct EvaluationOptions<'run> {
    pub clock: &'run dyn Clock,
    pub deadline: Option<Instant>,

    /// The estimated duration of one rebuild. None if rebuilds are off.
    pub rebuild_time: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum StopReason {
    BudgetExpired,
    Cancelled,
}

pub struct EvaluationOutput {
    /// One for each input. None if evaluation stopped before the fault had a verdict.
    pub results: Vec<Option<SwitchResult>>,
    pub stop_reason: Option<StopReason>,
}

/// Receives an input's index and its verdict, or None when the verdict is discarded because its test is unreliable.
pub type VerdictListener<'run> = &'run (dyn Fn(usize, Option<&Verdict>) + Sync);

/// Evaluates `inputs` in order, and updates `baseline` with what that shows about the tests.
pub fn evaluate_faults(
    runner: &TestRunner<'_>,
    baseline: &mut Baseline,
    inputs: &[FaultInput],
    options: EvaluationOptions<'_>,
    listener: VerdictListener<'_>,
) -> Result<EvaluationOutput, Diagnostic> {
    let evaluator = Evaluator::new(runner, baseline, options);
    let store = ResultStore { results: Mutex::new(vec![None; inputs.len()]), listener };
    let stop_reason = match evaluator.evaluate_all(inputs, &store) {
        Err(error) if error.kind == DiagnosticKind::Interrupted => Some(StopReason::Cancelled),
        stop_reason => stop_reason?,
    };
    let statistics = std::mem::take(&mut *lock(&evaluator.statistics));
    for test in statistics.colliding {
        baseline.profiles[test.0 as usize].is_serial = true;
    }
    for (test, output) in statistics.flaky {
        baseline.tests[test.0 as usize].baseline_status = BaselineStatus::Flaky { output };
    }
    for (test, time) in baseline.tests.iter_mut().zip(statistics.time_spent) {
        test.evaluation_seconds += time.as_secs_f64();
    }
    Ok(EvaluationOutput { results: store.results.into_inner().unwrap_or_default(), stop_reason })
}

/// For each of `faults`, every test that catches it when run alone. `on_progress` gets the number of finished faults.
pub fn find_all_killing_tests(
    runner: &TestRunner<'_>,
    baseline: &Baseline,
    faults: &[usize],
    clock: &dyn Clock,
    on_progress: &(dyn Fn(usize) + Sync),
) -> Result<Vec<(usize, Vec<TestIndex>)>, Diagnostic> {
    let options = EvaluationOptions { clock, deadline: None, rebuild_time: None };
    let (evaluator, rows) = (Evaluator::new(runner, baseline, options), Mutex::new(Vec::new()));
    for_each_parallel(runner.config.tests.job_count, faults, |&fault| {
        let (input, mut row) = (FaultInput { fault, previous: None, low_priority_tests: Vec::new() }, Vec::new());
        let tests = lock(&evaluator.statistics).select_tests(&evaluator.context, fault);
        for test in tests {
            let result = evaluator.run_task(&input, vec![test])?.continue_value();
            row.extend(result.filter(|result| result.doubt.is_none()).and_then(|result| result.verdict.killing_test()));
        }
        let mut rows = lock(&rows);
        rows.push((fault, row));
        on_progress(rows.len());
        Ok(())
    })?;
    let (mut rows, statistics) = (rows.into_inner().unwrap_or_default(), lock(&evaluator.statistics));
    rows.iter_mut().for_each(|(_, row)| row.retain(|test| !statistics.is_flaky(*test)));
    Ok(rows)
}

struct ResultStore<'run> {
    results: Mutex<Vec<Option<SwitchResult>>>,
    listener: VerdictListener<'run>,
}

impl ResultStore<'_> {
    fn set_result(&self, index: usize, result: Option<SwitchResult>) {
        (self.listener)(index, result.as_ref().map(|result| &result.verdict));
        lock(&self.results)[index] = result;
    }

    fn list_unevaluated(&self) -> Vec<usize> {
        let results = lock(&self.results);
        (0..results.len()).filter(|index| results[*index].is_none()).collect()
    }

    fn get_killing_test(&self, index: usize) -> Option<TestIndex> {
        lock(&self.results)[index].as_ref()?.verdict.killing_test()
    }
}

struct Evaluator<'run> {
    runner: &'run TestRunner<'run>,
    context: EvaluationContext<'run>,
    options: EvaluationOptions<'run>,
    statistics: Mutex<TestStatistics>,
}

impl<'run> Evaluator<'run> {
    fn new(runner: &'run TestRunner<'run>, baseline: &'run Baseline, options: EvaluationOptions<'run>) -> Self {
        let statistics = Mutex::new(TestStatistics::new(baseline.tests.len()));
        Evaluator {
            runner,
            context: EvaluationContext::new(runner, baseline, options.rebuild_time),
            options,
            statistics,
        }
    }

    /// Each round evaluates the faults that have no verdict, checks the killing tests for flakiness, and discards
    /// the catches of those that turn out to be unreliable.
    fn evaluate_all(&self, inputs: &[FaultInput], store: &ResultStore<'_>) -> Result<Option<StopReason>, Diagnostic> {
        debug!(fault_count = inputs.len(), hang_timeout = ?self.context.hang_timeout, "evaluation started");

        loop {
            let mut pending = Vec::new();
            for index in store.list_unevaluated() {
                match self.reuse_verdict(&inputs[index]) {
                    Ok(result) => store.set_result(index, Some(result)),
                    Err(invalidation) => pending.push((index, invalidation)),
                }
            }
            let stop_reason = self.run_tasks(inputs, &pending, store);

            // The checks also run after the deadline, so that no catch is reported unchecked.
            let already_exclusive = lock(&self.statistics).colliding.clone();
            let killing_tests =
                BTreeSet::from_iter(pending.iter().filter_map(|(index, _)| store.get_killing_test(*index)));
            let checks = self.check_flakiness(Vec::from_iter(killing_tests));
            let statistics = lock(&self.statistics);
            let is_unreliable = |test: TestIndex| {
                statistics.is_flaky(test) || statistics.colliding.contains(&test) && !already_exclusive.contains(&test)
            };
            for index in (0..inputs.len()).filter(|index| store.get_killing_test(*index).is_some_and(is_unreliable)) {
                debug!(fault = %self.context.layout.faults[inputs[index].fault].id, "catch by an unreliable test discarded");
                store.set_result(index, None);
            }
            match stop_reason.and_then(|reason| checks.map(|()| reason))? {
                _ if store.list_unevaluated().is_empty() => return Ok(None),

                None => {}
                reason => return Ok(reason),
            }
        }
    }

    /// The error is the reason why the previous verdict is invalid, or None if there is no previous verdict.
    fn reuse_verdict(&self, input: &FaultInput) -> Result<SwitchResult, Option<InvalidationReason>> {
        let (context, statistics) = (&self.context, &*lock(&self.statistics));
        let previous = input.previous.as_ref().ok_or(None)?;
        let tests = match (CachePolicy { context, statistics }).check_verdict(input.fault, previous) {
            CacheLookup::Hit(tests) => tests,
            CacheLookup::Miss(reason) => {
                debug!(fault = %context.layout.faults[input.fault].id, ?reason, "cached verdict invalidated");
                return Err(Some(reason));
            }
        };
        let verdict = match &previous.verdict {
            caught @ Verdict::Caught { .. } => caught.clone(),
            _ => create_missed_verdict(context, statistics, input.fault),
        };
        let provenance = Provenance {
            origin: VerdictOrigin::Cache,
            ..create_provenance(context, statistics, input.fault, tests, 0)
        };
        Ok(SwitchResult { verdict, provenance, dependencies: previous.dependencies.clone().ok(), doubt: None })
    }

    fn run_tasks(
        &self,
        inputs: &[FaultInput],
        pending: &[(usize, Option<InvalidationReason>)],
        store: &ResultStore<'_>,
    ) -> Result<Option<StopReason>, Diagnostic> {
        let job_count = self.runner.config.tests.job_count;
        // One worker takes all faults of a switch site, since one test tends to catch them all. Each fault is listed
        // again alone, so that idle workers share the last sites.
        let get_slot = |index: usize| self.context.layout.faults[inputs[index].fault].switch.slot;
        let groups = Vec::from_iter(pending.chunk_by(|a, b| get_slot(a.0) == get_slot(b.0)).chain(pending.chunks(1)));
        let is_started = Vec::from_iter(inputs.iter().map(|_| AtomicBool::new(false)));
        let stop_reason = OnceLock::new();
        for_each_parallel(job_count, &groups, |group| {
            for &(index, invalidation) in *group {
                if stop_reason.get().is_some() || is_started[index].swap(true, Ordering::Relaxed) {
                    continue;
                }
                let tests = lock(&self.statistics).select_tests(&self.context, inputs[index].fault);
                let mut result = match self.run_task(&inputs[index], tests)? {
                    Continue(result) => result,
                    Break(reason) => return Ok(_ = stop_reason.set(reason)),
                };
                result.provenance.invalidation = invalidation;
                store.set_result(index, Some(result));
            }
            Ok(())
        })?;
        Ok(stop_reason.into_inner())
    }

    fn run_task(
        &self,
        input: &FaultInput,
        tests: Vec<TestIndex>,
    ) -> Result<ControlFlow<StopReason, SwitchResult>, Diagnostic> {
        let _span = debug_span!("fault", id = %self.context.layout.faults[input.fault].id).entered();
        let mut task = FaultTask::new(&self.context, &lock(&self.statistics), input, tests);
        let first_step = task.start_batch(&lock(&self.statistics));
        self.drive_machine(first_step, |statistics, run| task.advance(statistics, run))
    }

    fn check_flakiness(&self, killing_tests: Vec<TestIndex>) -> Result<(), Diagnostic> {
        let context = &self.context;
        let batches = plan_checks(context, &lock(&self.statistics), killing_tests);
        for_each_parallel(self.runner.config.tests.job_count, &batches, |batch| {
            let mut tests = batch.clone();
            tests.retain(|test| !lock(&self.statistics).is_flaky(*test));
            if tests.len() > 1 {
                let (mut check, spec) = BatchCheck::start(context, tests);
                let unchecked =
                    self.drive_machine(Step::Run(spec), |statistics, run| check.advance(context, statistics, run))?;
                tests = unchecked.continue_value().unwrap_or_default();
            }
            tests.into_iter().try_for_each(|test| {
                let (mut check, spec) = FlakinessCheck::start(context, &lock(&self.statistics), test, 1);
                self.drive_machine(Step::Run(spec), |statistics, run| check.advance(context, statistics, run)).map(drop)
            })
        })
    }

    /// Runs what a state machine asks for, until it is done or the budget expires.
    fn drive_machine<T>(
        &self,
        mut step: Step<T>,
        mut advance: impl FnMut(&mut TestStatistics, TestRun) -> Step<T>,
    ) -> Result<ControlFlow<StopReason, T>, Diagnostic> {
        loop {
            let spec = match step {
                Step::Run(spec) => spec,
                Step::Done(output) => return Ok(Continue(output)),
            };
            let deadline = self.options.deadline.filter(|_| spec.switch.is_some());
            let remaining = deadline.map(|deadline| deadline.saturating_duration_since(self.options.clock.now()));
            let timeout = remaining.map_or(spec.timeout, |remaining| remaining.min(spec.timeout));
            if timeout.is_zero() {
                return Ok(Break(StopReason::BudgetExpired));
            }
            let mut run = self.run_spec(&spec, timeout, Access::Private)?;
            if let Some(refusal) = run.refusals().first() {
                debug!(%refusal, "refused; retrying exclusively with wider rights");
                run = TestRun { was_widened: true, ..self.run_spec(&spec, timeout, Access::Shared)? };
            }
            // A run that the deadline cut short says nothing about the fault.
            if run.is_timed_out() && timeout < spec.timeout && run.elapsed() >= timeout {
                return Ok(Break(StopReason::BudgetExpired));
            }
            let mut statistics = lock(&self.statistics);
            statistics.record_run(&self.context, &spec.tests, &run);
            step = advance(&mut statistics, run);
        }
    }

    fn run_spec(&self, spec: &RunSpec, timeout: Duration, min_access: Access) -> Result<TestRun, Diagnostic> {
        let context = &self.context;
        let mut batch = TestProfile::from_batch(spec.tests.iter().map(|test| context.get_profile(*test)));
        (batch.stack_bytes, batch.rights.access) =
            (spec.stack_bytes.or(batch.stack_bytes), batch.rights.access.max(min_access));
        let statistics = lock(&self.statistics);
        batch.is_serial |= spec.tests.iter().any(|test| statistics.colliding.contains(test));
        let can_fail_fast = batch.names.len() > 1 || statistics.fail_fast_harnesses.contains(&spec.tests[0]);
        drop(statistics);

        let memory_bytes = compute_test_memory_cap(self.runner.config.tests.memory_bytes, batch.peak_memory);
        let options = RunOptions {
            is_sandboxed: true,
            concurrency: spec.concurrency,
            start_mode: spec.start_mode,
            recording: Recording::Reach(spec.switch),
            limits: Limits { timeout: Some(timeout), memory_bytes: Some(memory_bytes) },
            hang_detection: (self.runner.is_enabled(Optimization::EarlyHangDetection))
                .then(|| compute_hang_detection(context.estimate_batch_time(&spec.tests))),
            fail_fast: spec.fail_fast && can_fail_fast,
        };
        self.runner.run_test(&batch, options)
    }
}
