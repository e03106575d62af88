//! The baseline stage: runs the tests with no fault active, and asks for another build if this one is to blame for a
//! failure.

use super::build_config::{BuildConfig, RebuildCause, Transition};
use super::context::BuildContext;
use crate::baseline::{Baseline, BaselineOptions, check_test_passes, run_baseline};
use crate::instrumentation::Instrumentation;
use crate::layout::BuildLayout;
use crate::plan::FaultRef;

use crate::rebuild::RebuildCopy;
use faultseed_build::{Build, DoctestMerging};
use faultseed_model::event::Event;
use faultseed_model::seeding::InsertionKey;
use faultseed_model::{BaselineStatus, Diagnostic, Phase, Test, TestKind, bisect_failures};

/// Each failing test costs one cargo command in the checkout, and a suite with more failures is not usable anyway.
const MAX_CHECKOUT_RUN_COUNT: usize = 50;

/// An instrumented build with a baseline that can be trusted.
pub struct TestedBuild<'plan> {
    pub build: Build,
    pub layout: BuildLayout,
    pub baseline: Baseline,
    /// The faults that this run is to evaluate, in order.
    pub faults: Vec<FaultRef<'plan>>,
}

pub struct BaselineStage<'stage, 'run> {
    pub context: &'run BuildContext<'run>,
    pub instrumentation: &'stage Instrumentation<'run>,
    pub config: &'stage BuildConfig,
    pub coverage_only: bool,
}

impl<'run> BaselineStage<'_, 'run> {
    /// Adds a copy to `copies` if a failing test has to be compared with plain `cargo test`.
    pub fn run_stage(
        &self,
        build: Build,
        faults: Vec<FaultRef<'run>>,
        copies: &mut Vec<RebuildCopy<'run>>,
    ) -> Result<Transition<TestedBuild<'run>>, Diagnostic> {
        let (session, config) = (self.context.session, self.config);
        let events = session.reporter.events;
        session.reporter.start_phase(Phase::Baseline);
        session.work_directory.clear_test_temp()?;
        let layout = self.instrumentation.create_layout(&config.rolled_back);
        let options = BaselineOptions { coverage_only: self.coverage_only, events };
        let mut baseline = self.context.with_runner(&build, &layout, |runner| run_baseline(runner, &options))?;

        let is_failing_doctest = |test: &Test| test.kind == TestKind::Doctest && test.baseline_status.is_failing();
        if config.doctest_merging == DoctestMerging::AllEditions && baseline.tests.iter().any(is_failing_doctest) {
            return Ok(Transition::Rebuild(RebuildCause::MergedDoctestFailed));
        }

        let is_failed = |test: &Test| matches!(test.baseline_status, BaselineStatus::Fails { .. });
        if config.has_stubs && baseline.tests.iter().any(is_failed) {
            return Ok(Transition::Rebuild(RebuildCause::StubsSuspected));
        }
        if copies.is_empty() && baseline.tests.iter().any(is_failed) {
            events.emit(Event::CheckingFailingTests);
            copies.push(RebuildCopy::new(session, 0, &baseline.tests, &build)?);
        }
        for test in baseline.tests.iter_mut().filter(|test| is_failed(test) && copies[0].is_passing(test)) {
            if !config.unrepairable_tests.contains(&test.key()) {
                events.emit(Event::InstrumentationBrokeTest { test });
                return self.find_failure_cause(test).map(Transition::Rebuild);
            }
            test.baseline_status = BaselineStatus::NeedsUninstrumentedBuild;
        }
        for test in baseline.tests.iter_mut().filter(|test| is_failed(test)).take(MAX_CHECKOUT_RUN_COUNT) {
            if let BaselineStatus::Fails { output } = &test.baseline_status
                && copies[0].check_passes_in_checkout(test)?
            {
                test.baseline_status = BaselineStatus::FailsOnlyUnderFaultseed { output: output.clone() };
            }
        }
        Ok(Transition::Continue(TestedBuild { build, layout, baseline, faults }))
    }

    /// Finds out why `test`, which passes under plain `cargo test`, fails in the instrumented build.
    fn find_failure_cause(&self, test: &Test) -> Result<RebuildCause, Diagnostic> {
        let BaselineStage { context, instrumentation, config, .. } = *self;

        let layout = instrumentation.create_layout(&config.rolled_back);
        let passes_without = |keys: &[InsertionKey]| {
            let build = context.run_trial_build(instrumentation, config, keys, test.kind == TestKind::Doctest)??;
            context.with_runner(&build, &layout, |runner| check_test_passes(runner, test))
        };
        let functions = Vec::from_iter(instrumentation.iter_insertions().map(|(_, keys)| keys));
        let mut keys = Vec::new();
        if passes_without(&functions.concat())? {
            let candidates = bisect_failures(&functions, |functions| passes_without(&functions.concat()))?.concat();
            keys = bisect_failures(&candidates, passes_without)?;
        }
        // An arm that is rolled back alone would be reported as not compiling.
        keys.extend(instrumentation.find_switch_sites(&keys));
        keys.retain(|key| !config.rolled_back.contains(key));
        Ok(if keys.is_empty() {
            RebuildCause::UnrepairableTest(test.key())
        } else {
            RebuildCause::InsertionsBrokeTest(keys)
        })
    }
}
