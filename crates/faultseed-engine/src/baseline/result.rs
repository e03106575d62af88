//! What the baseline knows about the tests.

use super::measure::Measurement;
use crate::inputs::Input;
use crate::layout::BuildLayout;
use crate::optimization::Optimization;
use crate::reach::{HitCounts, ReachMap};
use crate::runner::{TestProfile, TestRunner};
use faultseed_exec::ReadKind;
use faultseed_model::launch::estimate_parallel_time;
use faultseed_model::{BaselineStatus, Digest, Test, TestIndex, libtest};
use std::collections::BTreeSet;
use std::time::Duration;

pub struct Baseline {
    /// The tests of one binary are adjacent, and in the order in which libtest starts them.
    pub tests: Vec<Test>,
    /// One for each test.
    pub profiles: Vec<TestProfile>,
    pub reach: ReachMap,
}

impl Baseline {
    pub(super) fn new(layout: &BuildLayout) -> Baseline {
        Baseline { tests: Vec::new(), profiles: Vec::new(), reach: ReachMap::new(layout) }
    }

    pub fn get_test(&self, test: TestIndex) -> &Test {
        &self.tests[test.0 as usize]
    }

    pub fn get_profile(&self, test: TestIndex) -> &TestProfile {
        &self.profiles[test.0 as usize]
    }

    /// The passing tests.
    pub fn iter_profiles(&self) -> impl Iterator<Item = (TestIndex, &TestProfile)> + Clone {
        let profiles = (0..).map(TestIndex).zip(&self.profiles);
        profiles.filter(|(test, _)| self.get_test(*test).baseline_status == BaselineStatus::Passes)
    }

    /// About how long all tests take under `cargo test`.
    pub fn estimate_suite_time(&self, job_count: usize) -> Duration {
        let singles = self.iter_profiles().filter(|(_, profile)| !profile.is_whole_binary());
        estimate_parallel_time(singles.map(|(_, profile)| profile.duration), job_count)
    }

    /// Estimates the CPU time for evaluating `faults`, given by their indexes in the layout.
    pub fn estimate_cost(&self, faults: impl Iterator<Item = usize>) -> Duration {
        // As measured on published crates: a miss runs all its tests, and a catch runs one of the fastest twice.
        const MISS_RATE: f64 = 0.2;
        let durations = self.iter_profiles().map(|(_, profile)| profile.duration);
        let startup = durations.filter(|duration| !duration.is_zero()).min().unwrap_or_default();
        let estimate_fault = |fault| {
            let durations =
                || self.reach.iter_possibly_infected_tests(fault).map(|test| self.get_profile(test).duration);
            let total: Duration = durations().map(|duration| duration.saturating_sub(startup)).sum();
            durations().min().unwrap_or_default() * 3 + total.mul_f64(MISS_RATE)
        };
        faults.map(estimate_fault).sum()
    }

    /// All that the tests read. None if a test fails, or has unknown inputs.
    pub fn collect_inputs(&self) -> Option<BTreeSet<Input>> {
        let mut inputs = BTreeSet::new();
        for (_, profile) in self.iter_profiles().filter(|(_, profile)| !profile.duration.is_zero()) {
            inputs.extend(profile.inputs.clone()?);
        }
        self.tests.iter().all(|test| !test.baseline_status.is_failing()).then_some(inputs)
    }

    pub fn iter_exclusive_tests(&self) -> impl Iterator<Item = &Test> {
        self.iter_profiles().filter(|(_, profile)| profile.is_exclusive()).map(|(test, _)| self.get_test(test))
    }

    pub(super) fn push_test(&mut self, test: Test, profile: TestProfile) {
        self.tests.push(test);
        self.profiles.push(profile);
    }

    /// With `slots`, the test runs only against the faults at those slots.
    pub(super) fn add_test(
        &mut self,
        runner: &TestRunner<'_>,
        mut test: Test,
        measurement: Measurement,
        slots: Option<BTreeSet<u32>>,
    ) {
        let Measurement { mut profile, status, run, is_deterministic } = measurement;
        test.seconds = run.elapsed().as_secs_f64();
        // A test that passes only in its whole binary is represented by that.
        if status == BaselineStatus::Passes && run.passed {
            let (counts_slots, counts): (Vec<u32>, Vec<u64>) = run
                .iter_hit_counts()
                .filter(|(slot, _)| slots.as_ref().is_none_or(|slots| slots.contains(slot)))
                .unzip();
            let counts = HitCounts {
                slots: &counts_slots,
                counts: &counts,
                kind: test.kind,
                is_whole_binary: profile.is_whole_binary(),
                allows_pruning: is_deterministic
                    && slots.is_none()
                    && runner.is_enabled(Optimization::InfectionPruning),
            };
            test.faults_reached = self.reach.add_test(runner.layout, TestIndex(self.tests.len() as u32), &counts);
            profile.duration = run.elapsed();
            profile.mimics_libtest = profile.names.is_empty()
                && libtest::has_summary(run.output(), "ok")
                && !run.output().contains("FAILED");
            let result = run.result;
            profile.functions = runner.layout.find_functions(&result.slots);
            profile.inputs = runner.config.input_hasher.list_inputs(result.trace.as_ref());
            (profile.peak_memory, profile.hosts_instrumented_code) = (result.peak_memory, result.ran_in_test_process);
            (profile.changed_state, profile.left_files) = (result.changed_state, result.left_files);
            match result.trace {
                Some(trace) => {
                    // Tests that use the same service or port could collide there.
                    profile.is_serial |= !trace.endpoints.is_empty();
                    runner.config.sandbox_paths.narrow_rights(&mut profile.rights, &trace);
                    // A directory whose metadata alone was read does not show its entries.
                    let reads =
                        trace.reads.into_iter().filter(|(path, kind)| *kind != ReadKind::Metadata || !path.is_dir());
                    profile.accessed_paths =
                        trace.is_complete.then(|| reads.map(|(path, _)| path).chain(trace.writes).collect());
                }
                None => profile.is_serial |= profile.left_files.keys().any(|path| path.is_absolute()),
            }
        }
        tracing::debug!(test = test.label(), ?status, rights = ?profile.rights, is_deterministic, profile.is_order_dependent, "baseline");
        self.push_test(Test { baseline_status: status, ..test }, profile);
    }

    /// Call it when no test is running, so that the workspace copy is in its original state.
    pub(super) fn hash_dependencies(&mut self, runner: &TestRunner<'_>) {
        for (test, profile) in self.tests.iter().zip(&mut self.profiles) {
            let Some(inputs_hash) =
                profile.inputs.as_ref().and_then(|inputs| runner.config.input_hasher.hash_inputs(inputs))
            else {
                continue;
            };
            let functions = profile.functions.iter().map(|function| runner.layout.get_function_hash(*function));
            let hashes = [test.key(), Digest::from_parts(&profile.names), inputs_hash].into_iter().chain(functions);
            profile.dependency_hash = Some(Digest::from_parts(hashes.map(Digest::to_bytes)));
        }
    }
}
