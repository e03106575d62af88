//! What a verdict depends on, and whether a cached verdict is still valid.

use crate::evaluate::context::EvaluationContext;
use crate::evaluate::statistics::TestStatistics;
use crate::inputs::{Input, InputSnapshot};
use crate::runner::TestRun;
use faultseed_model::provenance::InvalidationReason;
use faultseed_model::{Digest, TestIndex, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// What was executed and read to give a verdict. All other inputs are covered by the cache's environment key.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct VerdictDependencies {
    /// Covers the deciding tests, and what they execute and read with no fault active.
    tests_hash: Digest,
    /// The hashes of the further functions that ran with the fault active, and of the other tests that ran.
    extra_code: BTreeSet<Digest>,
    /// What they read only with the fault active.
    pub extra_inputs: InputSnapshot,
    /// For a miss: one entry for each slow test, whose pass may stay valid when the whole verdict does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    slow_passes: Vec<VerdictDependencies>,
}

/// An earlier run's verdict, with its killing test numbered as in this run.
#[derive(Clone, Debug)]
pub struct PreviousVerdict {
    pub verdict: Verdict,
    pub dependencies: Result<VerdictDependencies, InvalidationReason>,
}

pub enum CacheLookup {
    /// The verdict is valid, and these tests decided it.
    Hit(Vec<TestIndex>),
    Miss(InvalidationReason),
}

/// Collects dependencies while tests run.
#[derive(Default)]
pub struct DependencyRecorder {
    extra_code: BTreeSet<Digest>,
    extra_inputs: BTreeSet<Input>,
    slow_passes: Vec<VerdictDependencies>,
    has_unknown_inputs: bool,
}

#[derive(Clone, Copy)]
pub struct CachePolicy<'run> {
    pub context: &'run EvaluationContext<'run>,
    pub statistics: &'run TestStatistics,
}

impl CachePolicy<'_> {
    pub fn check_verdict(self, fault: usize, previous: &PreviousVerdict) -> CacheLookup {
        let dependencies = match &previous.dependencies {
            Ok(dependencies) => dependencies,
            Err(reason) => return CacheLookup::Miss(*reason),
        };
        let tests = match previous.verdict {
            Verdict::Caught { by: Some(test), .. } => vec![test],
            Verdict::Caught { by: None, .. } => return CacheLookup::Miss(InvalidationReason::CodeChanged),
            _ => self.statistics.select_tests(self.context, fault),
        };
        match self.hash_tests(&tests) {
            None => CacheLookup::Miss(InvalidationReason::Untracked),
            Some(_) if self.is_valid(dependencies, &tests) => CacheLookup::Hit(tests),
            Some(_) => CacheLookup::Miss(InvalidationReason::CodeChanged),
        }
    }

    /// Removes from `tests` the slow tests that passed with this fault before, and would do the same again.
    pub fn reuse_slow_passes(
        self,
        previous: Option<&PreviousVerdict>,
        tests: &mut Vec<TestIndex>,
    ) -> DependencyRecorder {
        let mut recorder = DependencyRecorder::default();
        for pass in previous.iter().flat_map(|previous| &previous.dependencies).flat_map(|miss| &miss.slow_passes) {
            let is_same_test = |test: &TestIndex| {
                self.context.get_profile(*test).dependency_hash == Some(pass.tests_hash)
                    && self.is_valid(pass, &[*test])
            };
            if let Some(index) = tests.iter().position(is_same_test) {
                tests.remove(index);
                recorder.extra_code.extend(&pass.extra_code);
                recorder.extra_inputs.extend(pass.extra_inputs.inputs.iter().cloned());
                recorder.slow_passes.push(pass.clone());
            }
        }
        recorder
    }

    /// Records what `run` executed and read beyond what `tests` do with no fault active.
    pub fn add_run(self, recorder: &mut DependencyRecorder, tests: &[TestIndex], run: &TestRun) {
        let (layout, profiles) = (self.context.layout, || tests.iter().map(|test| self.context.get_profile(*test)));
        let mut functions = layout.find_functions(&run.result.slots);
        functions.retain(|function| !profiles().any(|profile| profile.functions.binary_search(function).is_ok()));
        recorder.extra_code.extend(functions.into_iter().map(|function| layout.get_function_hash(function)));
        let is_extra =
            |input: &Input| !profiles().flat_map(|profile| &profile.inputs).any(|inputs| inputs.contains(input));
        match self.context.input_hasher.list_inputs(run.result.trace.as_ref()) {
            Some(inputs) => recorder.extra_inputs.extend(inputs.into_iter().filter(is_extra)),
            None => recorder.has_unknown_inputs = true,
        }
    }

    /// Records tests that ran although they do not decide the verdict by themselves.
    pub fn add_other_tests(self, recorder: &mut DependencyRecorder, tests: &[TestIndex]) {
        for hash in tests.iter().map(|test| self.context.get_profile(*test).dependency_hash) {
            recorder.extra_code.extend(hash);
            recorder.has_unknown_inputs |= hash.is_none();
        }
    }

    /// Lets a later run skip `test` if the rest of the miss is invalid, provided that `test` is slow.
    pub fn add_pass(self, recorder: &mut DependencyRecorder, test: TestIndex, run: &TestRun) {
        if self.context.get_profile(test).is_slow() {
            recorder.slow_passes.extend(self.describe_run(test, &[test], run));
        }
    }

    /// The dependencies of the result of `test` in a `run` of `tests`. None if it may not be cached.
    pub fn describe_run(self, test: TestIndex, tests: &[TestIndex], run: &TestRun) -> Option<VerdictDependencies> {
        let mut recorder = DependencyRecorder::default();
        self.add_run(&mut recorder, tests, run);
        self.add_other_tests(&mut recorder, if tests == [test] { &[] } else { tests });
        self.finish_recording(recorder, &[test])
    }

    /// None if the verdict that `tests` decided may not be cached.
    pub fn finish_recording(self, recorder: DependencyRecorder, tests: &[TestIndex]) -> Option<VerdictDependencies> {
        let DependencyRecorder { extra_code, extra_inputs, slow_passes, has_unknown_inputs: false } = recorder else {
            return None;
        };
        let extra_inputs = self.context.input_hasher.create_snapshot(extra_inputs)?;
        Some(VerdictDependencies { tests_hash: self.hash_tests(tests)?, extra_code, extra_inputs, slow_passes })
    }

    fn is_valid(self, dependencies: &VerdictDependencies, tests: &[TestIndex]) -> bool {
        dependencies.extra_code.iter().all(|hash| self.context.code_hashes.contains(hash))
            && self.hash_tests(tests) == Some(dependencies.tests_hash)
            && self.context.input_hasher.is_current(&dependencies.extra_inputs)
    }

    /// A hash that is independent of the order of `tests`. None if one is flaky, fails, or has unknown inputs.
    fn hash_tests(self, tests: &[TestIndex]) -> Option<Digest> {
        let get_hash = |test: TestIndex| {
            self.context.get_profile(test).dependency_hash.filter(|_| !self.statistics.is_flaky(test))
        };
        tests.iter().try_fold(Digest(0), |sum, test| Some(Digest(sum.0.wrapping_add(get_hash(*test)?.0))))
    }
}
