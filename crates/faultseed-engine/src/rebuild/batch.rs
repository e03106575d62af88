//! Schedules rebuilds, in several copies at once where tests cannot affect each other.

use super::const_probe::find_unevaluated_functions;
use super::copy::{FirstTest, RebuildCopy, RebuildOutcome};
use crate::baseline::Baseline;
use crate::evaluate::result::SwitchResult;
use crate::optimization::Optimization;
use crate::parallel::{lock, run_workers};
use crate::plan::FaultRef;

use crate::policy::sandbox::describe_target;
use crate::policy::timeouts::compute_hang_timeout;
use crate::session::Session;
use faultseed_build::Build;
use faultseed_exec::Executor;
use faultseed_model::event::Event;
use faultseed_model::provenance::{EvaluationMethod, Provenance, RebuildReason};
use faultseed_model::{
    BaselineStatus, CatchKind, Diagnostic, DiagnosticKind, MissCause, Phase, Test, TestIndex, UnscoredReason, Verdict,
};
use faultseed_mutate::CompileTime;
use std::sync::Mutex;

/// Each copy has its own target directory.
const MAX_COPY_COUNT: usize = 4;
/// Creating a copy takes about as long as this many rebuilds, or as one hang.
const COPY_COST: usize = 4;

pub struct RebuildRequest<'plan> {
    pub fault: FaultRef<'plan>,
    pub reason: RebuildReason,
    /// The result on the instrumented build.
    pub switched: SwitchResult,
    /// The test to run first if the instrumented build shows no better one.
    pub likely_killer: Option<TestIndex>,
}

impl<'plan> RebuildRequest<'plan> {
    /// Creates the request for a fault that has no switch, and so has not run against any test.
    pub fn from_compile_time_fault(fault: FaultRef<'plan>, likely_killer: Option<TestIndex>) -> RebuildRequest<'plan> {
        let reason = RebuildReason::ConstantInitializer;
        let switched = SwitchResult {
            verdict: Verdict::Missed { cause: MissCause::Reached, tests: Vec::new(), test_count: 0 },
            provenance: Provenance::new(EvaluationMethod::Rebuilt(reason)),
            dependencies: None,
            doubt: Some(reason),
        };
        RebuildRequest { fault, reason, switched, likely_killer }
    }

    /// The fault may have acted where no probe observes it, so the cause is unknown unless it was seen to differ.
    fn create_missed_verdict(&self) -> Verdict {
        match &self.switched.verdict {
            Verdict::Missed { cause, tests, test_count } if *cause != MissCause::Unchecked => {
                Verdict::Missed { cause: MissCause::Reached, tests: tests.clone(), test_count: *test_count }
            }
            Verdict::Caught { by, .. } => Verdict::Missed {
                cause: MissCause::Reached,
                tests: Vec::from_iter(*by),
                test_count: u32::from(by.is_some()),
            },
            verdict => verdict.clone(),
        }
    }

    /// Numbers the tests of a cached miss as in this run.
    pub fn adapt_cached_verdict(&self, cached: Verdict) -> Verdict {
        match (&cached, &self.switched.verdict) {
            (Verdict::Missed { cause: old, .. }, current @ Verdict::Missed { cause, .. }) if cause == old => {
                current.clone()
            }
            (Verdict::Missed { .. }, _) => self.create_missed_verdict(),
            _ => cached,
        }
    }

    fn may_hang(&self) -> bool {
        matches!(self.switched.verdict, Verdict::Caught { how: CatchKind::Hang, .. })
    }
}

/// The tests that declare the constants which call the fault's function. Empty if other code declares one too.
pub fn find_const_holding_tests(fault: FaultRef<'_>, tests: &[Test]) -> Vec<TestIndex> {
    let callers = &fault.function.compile_time;
    let tests = tests.iter().zip(0..).take_while(|_| matches!(callers, CompileTime::ForTests { .. }));
    tests.filter(|(test, _)| callers.is_visible_in(test)).map(|(_, index)| TestIndex(index)).collect()
}

/// The index of a request, its verdict, and how that was reached.
pub type RebuildResult = (usize, Verdict, EvaluationMethod);

pub struct RebuildBatch<'batch, 'run> {
    pub session: &'run Session<'run>,
    pub baseline: &'batch Baseline,
    pub build: &'batch Build,
    pub requests: &'batch [RebuildRequest<'batch>],
    pub should_stop: &'batch (dyn Fn() -> bool + Sync),
    pub results: Mutex<Vec<RebuildResult>>,
}

impl<'run> RebuildBatch<'_, 'run> {
    /// Returns the results that were reached, also if an error stopped the others. Cancellation is not an error.
    pub fn run_batch(self, copies: &mut Vec<RebuildCopy<'run>>) -> (Vec<RebuildResult>, Result<(), Diagnostic>) {
        let outcome =
            if self.requests.is_empty() || (self.should_stop)() { Ok(()) } else { self.evaluate_requests(copies) };
        let outcome =
            outcome.or_else(|error| if error.kind == DiagnosticKind::Interrupted { Ok(()) } else { Err(error) });
        (self.results.into_inner().unwrap_or_default(), outcome)
    }

    fn evaluate_requests(&self, copies: &mut Vec<RebuildCopy<'run>>) -> Result<(), Diagnostic> {
        let (reporter, config) = (&self.session.reporter, &self.session.project.tests);
        reporter.start_phase(Phase::Rebuilds);
        if copies.is_empty() {
            reporter.events.emit(Event::UninstrumentedBuildStarted);
            copies.push(self.create_copy(0)?);
        }
        let can_probe = |request: &RebuildRequest<'_>| {
            request.reason == RebuildReason::ConstEvaluation
                && config.optimizations.contains(Optimization::ConstEvalProbe)
        };
        let candidates = self.requests.iter().filter(|request| can_probe(request)).map(|request| request.fault);
        let unevaluated = find_unevaluated_functions(&mut copies[0], candidates.collect())?;

        let mut remaining = Vec::new();
        for (index, request) in self.requests.iter().enumerate() {
            if can_probe(request) && unevaluated.contains(&request.fault.function.key) {
                self.add_result((index, request.switched.verdict.clone(), EvaluationMethod::Switched));
            } else {
                remaining.push(index);
            }
        }
        if let fault_count @ 1.. = remaining.len() {
            reporter.events.emit(Event::RebuildsStarted { fault_count });
        }

        let copy_count = if copies[0].is_all_passing() { self.choose_copy_count(&remaining) } else { 1 };
        self.run_in_copies(&remaining, copy_count, copies)
    }

    fn add_result(&self, result: RebuildResult) {
        self.session.reporter.emit_verdict(self.requests[result.0].fault, &result.1);
        let mut results = lock(&self.results);
        results.push(result);
        self.session.reporter.emit_progress(results.len(), self.requests.len());
    }

    fn choose_copy_count(&self, indexes: &[usize]) -> usize {
        let are_tests_isolated = self.session.pool.capabilities().tracing
            && !self.build.doctests.need_rebuilds
            && self.baseline.tests.iter().all(|test| test.baseline_status == BaselineStatus::Passes)
            && self.baseline.iter_exclusive_tests().next().is_none();
        let cost: usize =
            indexes.iter().map(|index| if self.requests[*index].may_hang() { COPY_COST } else { 1 }).sum();
        let max_count = if are_tests_isolated { self.session.project.tests.job_count.min(MAX_COPY_COUNT) } else { 1 };
        (cost / COPY_COST).clamp(1, max_count)
    }

    fn create_copy(&self, index: usize) -> Result<RebuildCopy<'run>, Diagnostic> {
        RebuildCopy::new(self.session, index, &self.baseline.tests, self.build)
    }

    /// Evaluates the requests at `indexes` in order, and adds any copy that it creates to `copies`.
    fn run_in_copies(
        &self,
        indexes: &[usize],
        copy_count: usize,
        copies: &mut Vec<RebuildCopy<'run>>,
    ) -> Result<(), Diagnostic> {
        let mut existing = std::mem::take(copies).into_iter();
        let workers = Vec::from_iter((0..copy_count).map(|copy_index| (copy_index, existing.next())));
        *copies = run_workers(workers, indexes, |(copy_index, copy), queue| {
            let mut copy = copy.map_or_else(|| self.create_copy(copy_index), Ok)?;
            copy.is_concurrent = copy_count > 1;
            // A further copy in which a test fails with no fault would miss that test's catches.
            let is_usable = copy_index == 0 || copy.is_all_passing();
            let mut last_killer = None;
            while is_usable
                && !(self.should_stop)()
                && let Some(&index) = queue.next()
            {
                let verdict = self.evaluate_request(&mut copy, &self.requests[index], last_killer)?;
                last_killer = verdict.killing_test().or(last_killer);
                self.add_result((index, verdict, EvaluationMethod::Rebuilt(self.requests[index].reason)));
            }
            Ok(copy)
        })?;
        copies.extend(existing);
        Ok(())
    }

    fn evaluate_request(
        &self,
        copy: &mut RebuildCopy<'_>,
        request: &RebuildRequest<'_>,
        last_killer: Option<TestIndex>,
    ) -> Result<Verdict, Diagnostic> {
        let (RebuildRequest { fault, reason, switched, likely_killer }, tests) = (request, &self.baseline.tests);
        let _span = tracing::debug_span!("fault", id = %fault.id()).entered();
        tracing::debug!(?reason, "rebuilding");
        let killer = switched.verdict.killing_test();
        let first_test = killer
            .filter(|test| !self.baseline.get_test(*test).name.is_empty())
            .or_else(|| find_const_holding_tests(*fault, tests).first().copied())
            .or(*likely_killer)
            .or(last_killer);
        // A test alone does not see the files that the others leave.
        let first_test = first_test.filter(|_| *reason != RebuildReason::SharedFiles);
        let timeout = compute_hang_timeout(self.baseline.estimate_suite_time(self.session.project.tests.job_count));
        let first_test = first_test.map(|test| FirstTest {
            test: self.baseline.get_test(test),
            has_failed: killer == Some(test),
            timeout,
        });
        let file = fault.file;
        Ok(
            match copy.evaluate_source(
                (&file.path, &file.package),
                &fault.planned.fault.apply(&file.text),
                first_test,
            )? {
                RebuildOutcome::Passes => request.create_missed_verdict(),
                RebuildOutcome::DoesNotCompile => Verdict::Unscored(UnscoredReason::DoesNotCompile),
                RebuildOutcome::Refused(refusal) => {
                    Verdict::Unscored(UnscoredReason::SandboxViolation { path: describe_target(&refusal) })
                }
                RebuildOutcome::Fails { how, test: name, output } => {
                    let candidates = tests.iter().zip(0..).filter(|(test, _)| Some(&test.name) == name.as_ref());
                    let killer = candidates
                        .min_by_key(|(test, _)| (test.baseline_status.is_failing(), test.package != file.package));
                    Verdict::Caught { how, by: killer.map(|(_, index)| TestIndex(index)), output }
                }
            },
        )
    }
}
