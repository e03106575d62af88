//! Decides whether the result of switching a fault on is final, or whether the fault needs a rebuild.

use crate::evaluate::result::SwitchResult;
use faultseed_model::provenance::{EvaluationMethod, Provenance, RebuildReason};
use faultseed_model::{BaselineStatus, Diagnostic, Test, UnscoredReason, Verdict};
use faultseed_mutate::CompileTime;

#[derive(PartialEq, Debug)]
pub enum Evaluation {
    Final(Verdict, Provenance),
    NeedsRebuild(RebuildReason),
}

/// The ways in which a fault can act that a run-time switch does not reproduce.
#[derive(Clone, Copy)]
pub struct StaticEffects<'plan> {
    pub is_in_compile_time_package: bool,
    pub changes_captures: bool,
    /// It may change the size of a type, and a test may observe that.
    pub changes_layout: bool,
    pub const_callers: &'plan CompileTime,
}

#[derive(Clone, Copy)]
pub struct RebuildPolicy {
    pub is_enabled: bool,
    /// Set if some test can run only under plain `cargo test`, so that every miss needs a rebuild.
    suite_reason: Option<RebuildReason>,
}

impl RebuildPolicy {
    /// Fails if rebuilds are off and every miss would need one, since scoring only the catches would give 100%.
    pub fn new(is_enabled: bool, tests: &[Test], doctests_need_rebuilds: bool) -> Result<RebuildPolicy, Diagnostic> {
        let uninstrumented_test =
            tests.iter().find(|test| test.baseline_status == BaselineStatus::NeedsUninstrumentedBuild);
        let error = Diagnostic::cannot_run("with `--no-rebuilds`, no fault could be shown to be missed");
        let suite_reason = match uninstrumented_test {
            Some(test) if !is_enabled => {
                return Err(error
                    .cause(format!("`{}` passes only in an uninstrumented build", test.label()))
                    .help("exclude that test with `--exclude-test`, or drop `--no-rebuilds`"));
            }
            None if doctests_need_rebuilds && !is_enabled => {
                return Err(error
                    .cause("this toolchain compiles the doctests again for each fault")
                    .help("add `--no-doctests`, or drop `--no-rebuilds`"));
            }
            Some(_) => Some(RebuildReason::UninstrumentedTest),
            None => doctests_need_rebuilds.then_some(RebuildReason::DoctestToolchain),
        };
        Ok(RebuildPolicy { is_enabled, suite_reason })
    }

    /// Why a miss on the instrumented build would not be final.
    pub fn find_miss_reason(self, effects: StaticEffects<'_>) -> Option<RebuildReason> {
        self.suite_reason
            .or(effects.is_in_compile_time_package.then_some(RebuildReason::CompileTimePackage))
            .or(effects.changes_captures.then_some(RebuildReason::ClosureCapture))
            .or(effects.changes_layout.then_some(RebuildReason::TypeLayout))
            .or((*effects.const_callers != CompileTime::Never).then_some(RebuildReason::ConstEvaluation))
    }

    /// `killing_test` is the test that caught the fault in `result`, if any.
    pub fn decide_evaluation(
        self,
        effects: StaticEffects<'_>,
        result: &SwitchResult,
        killing_test: Option<&Test>,
    ) -> Evaluation {
        if !result.verdict.is_scored() {
            return Evaluation::Final(result.verdict.clone(), result.provenance.clone());
        }
        let miss_reason = self.find_miss_reason(effects).filter(|_| result.verdict.is_missed());
        // A switch leaves constants unchanged, so a test that compares one with a call may fail for that alone.
        let sees_constant = killing_test.is_some_and(|test| effects.const_callers.is_visible_in(test));
        let reason = result.doubt.or(miss_reason).or(sees_constant.then_some(RebuildReason::ConstEvaluation));
        // Scoring a proc macro's catches without its misses would inflate the catch rate.
        let unscored_reason =
            reason.or(effects.is_in_compile_time_package.then_some(RebuildReason::CompileTimePackage));
        match (self.is_enabled, reason, unscored_reason) {
            (true, Some(reason), _) => Evaluation::NeedsRebuild(reason),
            (false, _, Some(reason)) => Evaluation::Final(
                Verdict::Unscored(UnscoredReason::NeedsRebuild),
                Provenance { method: EvaluationMethod::RebuildSkipped(reason), ..result.provenance.clone() },
            ),
            _ => Evaluation::Final(result.verdict.clone(), result.provenance.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use faultseed_model::{CatchKind, MissCause, TestKind};

    const RUN_TIME_ONLY: StaticEffects<'_> = StaticEffects {
        is_in_compile_time_package: false,
        changes_captures: false,
        changes_layout: false,
        const_callers: &CompileTime::Never,
    };

    fn create_test(baseline_status: BaselineStatus) -> Test {
        Test { baseline_status, ..Test::new("t".into(), "demo".into(), "--lib".into(), TestKind::Unit) }
    }

    /// The method of the final verdict, or the reason for a rebuild.
    fn decide(
        is_enabled: bool,
        effects: StaticEffects<'_>,
        is_caught: bool,
        doubt: Option<RebuildReason>,
    ) -> EvaluationMethod {
        let verdict = match is_caught {
            true => Verdict::Caught { how: CatchKind::Failure, by: None, output: String::new() },
            false => Verdict::Missed { cause: MissCause::Reached, tests: Vec::new(), test_count: 0 },
        };
        let result = SwitchResult {
            verdict,
            provenance: Provenance::new(EvaluationMethod::Switched),
            dependencies: None,
            doubt,
        };
        let test = create_test(BaselineStatus::Passes);
        match RebuildPolicy::new(is_enabled, &[], false).unwrap().decide_evaluation(
            effects,
            &result,
            is_caught.then_some(&test),
        ) {
            Evaluation::Final(verdict, provenance) => {
                assert_eq!(verdict.is_scored(), provenance.method == EvaluationMethod::Switched);
                provenance.method
            }
            Evaluation::NeedsRebuild(reason) => EvaluationMethod::Rebuilt(reason),
        }
    }

    #[test]
    fn a_miss_with_a_static_effect_is_rebuilt_or_unscored() {
        let effects = StaticEffects { changes_captures: true, ..RUN_TIME_ONLY };
        assert_eq!(decide(true, RUN_TIME_ONLY, false, None), EvaluationMethod::Switched);
        assert_eq!(decide(true, effects, true, None), EvaluationMethod::Switched);
        assert_eq!(decide(true, effects, false, None), EvaluationMethod::Rebuilt(RebuildReason::ClosureCapture));
        assert_eq!(
            decide(false, effects, false, None),
            EvaluationMethod::RebuildSkipped(RebuildReason::ClosureCapture)
        );
    }

    #[test]
    fn a_catch_that_instrumentation_could_explain_is_rebuilt() {
        let reason = RebuildReason::StackOverflow;
        assert_eq!(decide(true, RUN_TIME_ONLY, true, Some(reason)), EvaluationMethod::Rebuilt(reason));
    }

    #[test]
    fn without_rebuilds_a_proc_macro_has_no_scored_catches() {
        let effects = StaticEffects { is_in_compile_time_package: true, ..RUN_TIME_ONLY };
        assert_eq!(
            decide(false, effects, true, None),
            EvaluationMethod::RebuildSkipped(RebuildReason::CompileTimePackage)
        );
    }

    #[test]
    fn a_test_that_needs_an_uninstrumented_build_requires_rebuilds() {
        let tests = [create_test(BaselineStatus::NeedsUninstrumentedBuild)];
        let reason = RebuildPolicy::new(true, &tests, false).unwrap().find_miss_reason(RUN_TIME_ONLY);
        assert_eq!(reason, Some(RebuildReason::UninstrumentedTest));
        assert!(RebuildPolicy::new(false, &tests, false).is_err());
    }
}
