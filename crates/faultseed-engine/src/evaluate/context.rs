//! The read-only inputs of an evaluation.

use crate::baseline::Baseline;
use crate::inputs::InputHasher;
use crate::layout::BuildLayout;
use crate::optimization::Optimization;
use crate::policy::timeouts::{compute_escalation_timeout, compute_hang_timeout};
use crate::runner::{TestProfile, TestRun, TestRunner};

use faultseed_model::{Digest, Redactor, TestIndex};
use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

pub struct EvaluationContext<'run> {
    pub baseline: &'run Baseline,
    pub layout: &'run BuildLayout,
    pub redactor: &'run Redactor,
    pub input_hasher: &'run InputHasher,
    /// The timeout with no fault active.
    pub hang_timeout: Duration,
    /// `--timeout` applies to instrumented code, so reaching it is a verdict.
    pub has_configured_timeout: bool,
    /// The estimated duration of one rebuild. None if rebuilds are off.
    rebuild_time: Option<Duration>,
    pub has_tracing: bool,
    pub allows_batching: bool,
    pub may_exit: bool,
    pub passing_test_count: usize,
    /// By binary: its passing single tests, ascending.
    pub tests_by_binary: Vec<Vec<TestIndex>>,
    /// The files that tests leave behind in the baseline.
    pub left_files: Vec<(&'run Path, TestIndex)>,
    /// The hashes of all functions in the build, and the dependency hashes of all tests.
    pub code_hashes: HashSet<Digest>,
    /// By binary: the duration of its fastest test, which is mostly the start of the process.
    startup_times: Vec<Duration>,
}

impl<'run> EvaluationContext<'run> {
    pub fn new(
        runner: &'run TestRunner<'run>,
        baseline: &'run Baseline,
        rebuild_time: Option<Duration>,
    ) -> EvaluationContext<'run> {
        let config = runner.config.tests;
        let mut startup_times = vec![Duration::MAX; runner.binaries.len()];
        for profile in baseline.profiles.iter().filter(|profile| !profile.duration.is_zero()) {
            startup_times[profile.binary] = startup_times[profile.binary].min(profile.duration);
        }
        let mut tests_by_binary = vec![Vec::new(); runner.binaries.len()];
        let singles = || baseline.iter_profiles().filter(|(_, profile)| !profile.is_whole_binary());
        singles().for_each(|(test, profile)| tests_by_binary[profile.binary].push(test));
        let test_hashes = baseline.profiles.iter().filter_map(|profile| profile.dependency_hash);
        EvaluationContext {
            baseline,
            input_hasher: runner.config.input_hasher,
            rebuild_time,
            may_exit: runner.config.may_exit,
            tests_by_binary,
            left_files: singles()
                .flat_map(|(test, profile)| profile.left_files.keys().map(move |path| (&**path, test)))
                .collect(),
            layout: runner.layout,
            redactor: runner.config.redactor,
            hang_timeout: config
                .timeout
                .unwrap_or(compute_hang_timeout(baseline.estimate_suite_time(config.job_count))),
            has_configured_timeout: config.timeout.is_some(),
            has_tracing: runner.capabilities.tracing,
            allows_batching: runner.is_enabled(Optimization::TestBatching),
            passing_test_count: baseline.iter_profiles().count(),
            code_hashes: runner.layout.functions.iter().map(|(_, hash)| *hash).chain(test_hashes).collect(),
            startup_times,
        }
    }

    pub fn get_profile(&self, test: TestIndex) -> &'run TestProfile {
        self.baseline.get_profile(test)
    }

    pub fn get_startup_time(&self, test: TestIndex) -> Duration {
        self.startup_times[self.get_profile(test).binary]
    }

    /// The time that `test` adds to a process that is started anyway.
    pub fn get_marginal_time(&self, test: TestIndex) -> Duration {
        self.get_profile(test).duration.saturating_sub(self.get_startup_time(test))
    }

    /// The duration of `tests` in one process with no fault active.
    pub fn estimate_batch_time(&self, tests: &[TestIndex]) -> Duration {
        self.get_startup_time(tests[0]) + tests.iter().map(|test| self.get_marginal_time(*test)).sum::<Duration>()
    }

    /// The longest that `tests` are given with a fault active.
    pub fn get_fault_timeout(&self, tests: &[TestIndex]) -> Duration {
        match self.rebuild_time.filter(|_| !self.has_configured_timeout) {
            Some(rebuild_time) => {
                self.hang_timeout.min(compute_escalation_timeout(self.estimate_batch_time(tests), rebuild_time))
            }
            None => self.hang_timeout,
        }
    }

    /// The test of `batch` at which `run` ended.
    pub fn find_failed_test(&self, batch: &[TestIndex], run: &TestRun) -> TestIndex {
        let find_by_name = |name| batch.iter().copied().find(|test| self.get_profile(*test).names == [name]);
        run.find_failed_test().and_then(find_by_name).unwrap_or(batch[0])
    }
}
