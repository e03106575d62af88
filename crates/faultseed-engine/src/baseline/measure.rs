//! Measures one test with no fault active: its status, its hit counts, and the rights that it needs.

use crate::policy::memory::{BASELINE_MEMORY_BYTES, DEFAULT_STACK_BYTES};
use crate::policy::sandbox::describe_target;
use crate::policy::timeouts::compute_hang_timeout;
use crate::runner::{Concurrency, RunOptions, TestProfile, TestRun, TestRunner};
use faultseed_exec::{Limits, Recording, StartMode};
use faultseed_model::launch::{Harness, TestBinary};
use faultseed_model::{BaselineStatus, Diagnostic, Test};
use std::collections::BTreeMap;
use std::time::Duration;

/// The passes that a test needs once it has failed in the baseline for no known reason.
const BASELINE_PASS_COUNT: usize = 5;

pub struct Measurement {
    pub profile: TestProfile,
    pub status: BaselineStatus,
    pub run: TestRun,
    /// A second run had the same hit counts.
    pub is_deterministic: bool,
}

impl Measurement {
    pub fn is_passing(&self) -> bool {
        self.status == BaselineStatus::Passes
    }

    pub fn mark_flaky(&mut self, runner: &TestRunner<'_>, failure: &TestRun) {
        self.status = BaselineStatus::Flaky { output: failure.describe_failure(runner.config.redactor) };
    }

    /// Runs the test again in a new process, and adds any further code and inputs that it reaches.
    pub fn repeat_run(&mut self, runner: &TestRunner<'_>) -> Result<(), Diagnostic> {
        let mut repeat = run_again(runner, &mut self.profile, Concurrency::Parallel, self.run.elapsed())?;
        if repeat.is_timed_out() {
            // Other tests may have starved it.
            repeat = run_again(runner, &mut self.profile, Concurrency::Exclusive, self.run.elapsed())?;
        }
        if !repeat.passed {
            self.mark_flaky(runner, &repeat);
            return Ok(());
        }
        let result = &mut self.run.result;
        self.is_deterministic =
            (&result.slots, &result.hit_counts) == (&repeat.result.slots, &repeat.result.hit_counts);
        if !self.is_deterministic {
            // The first run had the shortcuts, which may be why it reached less.
            self.profile.needs_plain_start |=
                repeat.result.slots.iter().any(|slot| result.slots.binary_search(slot).is_err());
            let union: BTreeMap<u32, u64> = repeat.iter_hit_counts().chain(self.run.iter_hit_counts()).collect();
            (self.run.result.slots, self.run.result.hit_counts) = union.into_iter().unzip();
        }
        if let (Some(trace), Some(other)) = (&mut self.run.result.trace, repeat.result.trace) {
            trace.reads.extend(other.reads);
            trace.variables.extend(other.variables);
            trace.writes.extend(other.writes);
            // A test whose endpoints vary cannot be held to a list of them.
            trace.is_complete &= other.is_complete && trace.endpoints == other.endpoints;
        }
        Ok(())
    }
}

pub fn create_options(runner: &TestRunner<'_>, concurrency: Concurrency) -> RunOptions {
    let config = runner.config.tests;
    RunOptions {
        is_sandboxed: true,
        concurrency,
        start_mode: StartMode::Fork,
        recording: Recording::Counts,
        limits: Limits {
            timeout: config.timeout,
            memory_bytes: Some(config.memory_bytes.unwrap_or(BASELINE_MEMORY_BYTES)),
        },
        hang_detection: None,
        fail_fast: false,
    }
}

/// Spawns tests that have already run once, and took `first_duration` then.
pub fn run_again(
    runner: &TestRunner<'_>,
    profile: &mut TestProfile,
    concurrency: Concurrency,
    first_duration: Duration,
) -> Result<TestRun, Diagnostic> {
    let mut options = RunOptions { start_mode: StartMode::Spawn, ..create_options(runner, concurrency) };
    options.limits.timeout.get_or_insert(compute_hang_timeout(first_duration));
    run_with_required_rights(runner, profile, options)
}

/// Repeats the run with wider rights until the sandbox refuses nothing, or nothing more may be granted.
fn run_with_required_rights(
    runner: &TestRunner<'_>,
    profile: &mut TestProfile,
    options: RunOptions,
) -> Result<TestRun, Diagnostic> {
    loop {
        let run = runner.run_test(profile, options)?;
        if !runner.config.sandbox_paths.widen_baseline_rights(&mut profile.rights, run.refusals()) {
            return Ok(run);
        }
        tracing::debug!(refusal = %run.refusals()[0], "refused in the baseline; retrying with wider rights");
    }
}

/// None if the test is ignored.
pub fn measure_test(runner: &TestRunner<'_>, mut profile: TestProfile) -> Result<Option<Measurement>, Diagnostic> {
    let mut run = run_with_required_rights(runner, &mut profile, create_options(runner, Concurrency::Parallel))?;
    if run.is_ignored() {
        return Ok(None);
    }
    let (exclusive, is_first_run_passing) = (create_options(runner, Concurrency::Exclusive), run.passed);
    if !run.passed && run.refusals().is_empty() {
        // The cause may be on this side: larger stack frames, a shortcut, or another test.
        profile.stack_bytes = run.has_stack_overflow().then_some(DEFAULT_STACK_BYTES * 8);
        profile.needs_plain_start = true;
        profile.is_serial |= !runner.capabilities.tracing || run.is_timed_out();
        run = run_with_required_rights(runner, &mut profile, exclusive)?;
    }
    let status = match run.refusals().first() {
        Some(refusal) => BaselineStatus::WritesOutside { path: describe_target(refusal) },
        None if run.passed => BaselineStatus::Passes,
        None => diagnose_failure(runner, &profile, &run)?,
    };
    let mut measurement = Measurement { profile, status, run, is_deterministic: false };
    for _ in (0..BASELINE_PASS_COUNT).filter(|_| !is_first_run_passing) {
        if measurement.is_passing() {
            measurement.repeat_run(runner)?;
        }
    }
    Ok(Some(measurement))
}

/// Classifies a test that fails even when it runs exclusively, with nothing refused.
fn diagnose_failure(
    runner: &TestRunner<'_>,
    profile: &TestProfile,
    failure: &TestRun,
) -> Result<BaselineStatus, Diagnostic> {
    let (exclusive, output) =
        (create_options(runner, Concurrency::Exclusive), failure.describe_failure(runner.config.redactor));
    if !runner.run_test(profile, RunOptions { is_sandboxed: false, ..exclusive })?.passed {
        return Ok(BaselineStatus::Fails { output });
    }
    for _ in 0..BASELINE_PASS_COUNT {
        if runner.run_test(profile, exclusive)?.passed {
            return Ok(BaselineStatus::Flaky { output });
        }
    }
    // Without tracing, the sandbox's denials are not observed.
    let may_be_denied = runner.capabilities.sandbox && !runner.capabilities.tracing;
    Ok(if may_be_denied {
        BaselineStatus::WritesOutside { path: None }
    } else {
        BaselineStatus::FailsOnlyUnderFaultseed { output }
    })
}

/// Runs one test of an earlier baseline on the build of `runner`.
pub fn check_test_passes(runner: &TestRunner<'_>, test: &Test) -> Result<bool, Diagnostic> {
    let contains_test = |binary: &TestBinary| {
        let is_other_doctest = matches!(&binary.harness, Harness::Opaque { name, .. } if *name != test.name);
        (&binary.package, &binary.target) == (&test.package, &test.target) && !is_other_doctest
    };
    let Some(binary) = runner.binaries.iter().position(contains_test) else { return Ok(false) };
    let names = Vec::from_iter((runner.binaries[binary].harness == Harness::Libtest).then(|| test.name.clone()));
    let mut profile = TestProfile { needs_plain_start: true, ..TestProfile::new(binary, names) };
    Ok(run_with_required_rights(runner, &mut profile, create_options(runner, Concurrency::Exclusive))?.passed)
}
