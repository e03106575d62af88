//! What the engine reports while it runs.

use crate::{Fault, Phase, Position, Test, Verdict};
use camino::Utf8Path;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub enum Event<'run> {
    /// Another process holds the lock of the work directory.
    WaitingForLock {
        directory: &'run Utf8Path,
    },
    PhaseStarted(Phase),
    /// `done` of the `total` items of the current phase are complete.
    Progress {
        done: usize,
        total: usize,
        missed_count: Option<usize>,
    },
    BuildStarted {
        workspace: &'run str,
        has_faults: bool,
    },
    /// Cargo has built `done` of the `total` outdated units, and is building units of `packages`.
    BuildProgress {
        done: usize,
        total: usize,
        packages: &'run [&'run str],
    },
    /// No input has changed, so the record of the last run is returned.
    RunReused,
    /// Syscalls cannot be traced here, or `--isolation none` was given.
    TracingUnavailable {
        has_sandbox: bool,
    },
    /// A test is still running in the baseline, which has no timeout by default.
    SlowBaselineTest {
        test: &'run Test,
        elapsed: Duration,
    },
    /// Tests fail in the baseline, and are run under plain `cargo test` for comparison.
    CheckingFailingTests,
    /// The test passes under plain `cargo test` and fails in the instrumented build.
    InstrumentationBrokeTest {
        test: &'run Test,
    },
    EvaluationStarted {
        fault_count: usize,
        tests: &'run [Test],
        job_count: usize,
        estimated_time: Duration,
    },
    /// These tests run while no other test does.
    ExclusiveTests(&'run [&'run Test]),
    /// Emitted again for the same fault if a rebuild or a flakiness check changes its verdict.
    FaultEvaluated {
        path: &'run Utf8Path,
        position: Position,
        fault: &'run Fault,
        verdict: &'run Verdict,
    },
    UninstrumentedBuildStarted,
    RebuildsStarted {
        fault_count: usize,
    },
    /// Each caught fault is run against each of its tests.
    MatrixStarted {
        fault_count: usize,
    },
}

/// Receives events, from any thread.
pub trait EventSink: Sync {
    fn emit(&self, event: Event<'_>);
}
