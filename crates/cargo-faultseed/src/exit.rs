//! Exit codes. External scripts rely on these numbers.

use faultseed_model::{
    BaselineStatus, Completion, DiagnosticKind, EvaluatedFault, RunRecord, Test, UnscoredReason, Verdict,
};
use std::process::ExitCode;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Exit {
    /// Finished, and every gate passes. Missed faults alone do not fail a run.
    Success = 0,
    Usage = 1,
    GateFailed = 2,
    /// Could not run, nothing could be evaluated, or a merge is incomplete.
    CannotRun = 3,
    /// Some tests fail with no fault seeded. Takes precedence over a failed gate.
    TestsFail = 4,
    Internal = 70,
    Interrupted = 130,
}

impl Exit {
    pub fn from_record(record: &RunRecord) -> Exit {
        let (scope, counts) = (&record.scope, record.count_verdicts());
        let is_failing = |test: &Test| {
            test.baseline_status.is_failing() && test.baseline_status != BaselineStatus::NeedsUninstrumentedBuild
        };
        // A diff may contain no fault, and a shard of a small run may get none.
        let has_usable_test = record.tests.is_empty() || !record.tests.iter().all(is_failing);
        let was_skipped =
            |evaluated: &EvaluatedFault| evaluated.verdict == Verdict::Unscored(UnscoredReason::NeedsRebuild);
        let may_be_empty = (scope.since.is_some() || scope.shard.is_some())
            && record.completion == Completion::Finished
            && has_usable_test
            && !record.faults.iter().any(was_skipped);
        let has_measured = faultseed_report::is_coverage_run(record)
            && record.tests.iter().any(|test| test.baseline_status == BaselineStatus::Passes);
        match record.completion {
            Completion::Interrupted => Exit::Interrupted,
            _ if counts.scored_count() == 0 && !may_be_empty && !has_measured => Exit::CannotRun,
            _ if record.tests.iter().any(is_failing) => Exit::TestsFail,
            _ if !record.estimate.passes_gates() => Exit::GateFailed,
            _ => Exit::Success,
        }
    }
}

impl From<DiagnosticKind> for Exit {
    fn from(kind: DiagnosticKind) -> Exit {
        match kind {
            DiagnosticKind::Usage => Exit::Usage,
            DiagnosticKind::CannotRun => Exit::CannotRun,
            DiagnosticKind::Interrupted => Exit::Interrupted,
            DiagnosticKind::Internal => Exit::Internal,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(exit as u8)
    }
}
