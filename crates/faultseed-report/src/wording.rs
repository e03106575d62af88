//! The descriptions that all reports share. Results may contain untrusted text, which the caller must escape.

use crate::text;
use faultseed_model::coverage::{Criterion, UnmeasuredReason};
use faultseed_model::{
    BaselineStatus, CatchKind, Completion, EvaluatedFault, FaultId, MissCause, RunRecord, TestIndex, UnscoredReason,
    UnseededKind, Verdict,
};

const SANDBOX_VIOLATION: &str = "makes a test attempt an operation that the sandbox denies";

/// Returns a prefix of `id` that is long enough for `show` to be unambiguous in a large run.
pub fn format_short_id(id: FaultId) -> String {
    id.to_string()[..10].to_owned()
}

/// Describes the change and names its function, unless a `function-body` description already does.
pub fn describe_change(fault: &faultseed_model::Fault) -> String {
    let suffix = if fault.operator == "function-body" && !fault.function.contains("::") {
        String::new()
    } else {
        format!(" in `{}`", fault.function)
    };
    format!("{}{suffix}", fault.description)
}

/// Returns a short label, such as `never reached`.
pub fn get_cause_label(cause: &MissCause) -> &'static str {
    match cause {
        MissCause::NeverReached => "never reached",
        MissCause::NeverDiffered { .. } => "never differed",
        MissCause::Unchecked => "unchecked",
        MissCause::Reached => "reached",
    }
}

/// Describes the cause of a miss and its remedy, in lower case and without a final period.
pub fn describe_cause(cause: &MissCause) -> String {
    match cause {
        MissCause::NeverReached => "no test reaches this code; write one that does".into(),
        MissCause::NeverDiffered { missing_input } => format!("{missing_input}; add such an input"),
        MissCause::Unchecked => "the fault changed a value and no test noticed; add an assertion".into(),
        MissCause::Reached => "tests run this code and pass with the fault; add an input or an assertion".into(),
    }
}

/// Formats `a, b, c and 4 more` from the `first` of `total` tests.
pub fn format_test_names(record: &RunRecord, first: &[TestIndex], total: u32) -> String {
    text::format_name_list(first.iter().take(3).map(|test| record.test(*test).label()), total as usize)
}

/// Returns the details of a verdict as `(label, text)` pairs.
pub fn list_verdict_notes(record: &RunRecord, evaluated: &EvaluatedFault) -> Vec<(&'static str, String)> {
    match &evaluated.verdict {
        Verdict::Caught { how, by, .. } => {
            let test = by.map_or("the tests".into(), |by| record.test(by).label());
            vec![("caught by", format!("{test}, which {}", describe_catch(*how)))]
        }
        Verdict::Missed { cause: reason, tests: first, test_count } => {
            let mut notes = vec![(get_cause_label(reason), describe_cause(reason))];
            notes.extend((!first.is_empty()).then(|| ("run by", format_test_names(record, first, *test_count))));
            notes.extend(evaluated.fault.low_priority.map(|reason| ("low priority", reason.describe().into())));
            notes.extend(evaluated.accepted.clone().map(|reason| ("accepted", reason)));
            notes
        }
        Verdict::Unscored(reason) => vec![("left out of the score", describe_unscored(reason))],
        Verdict::NotEvaluated => Vec::new(),
    }
}

/// Returns a past-tense verb phrase that follows the test's name.
pub fn describe_catch(how: CatchKind) -> &'static str {
    match how {
        CatchKind::Failure => "failed",
        CatchKind::Crash => "crashed",
        CatchKind::Hang => "hung",
        CatchKind::Memory => "ran out of memory",
    }
}

/// Returns a suffix for a score that counts the catches by timeout and by memory limit. It is empty if there are none.
pub fn format_limit_catches(record: &RunRecord) -> String {
    let format_part = |(kind, label): (CatchKind, &str)| {
        let has_kind = |fault: &&EvaluatedFault| matches!(fault.verdict, Verdict::Caught { how, .. } if how == kind);
        let count = record.faults.iter().filter(has_kind).count();
        (count > 0).then(|| format!("; {} by {label}", text::format_number(count)))
    };
    [(CatchKind::Hang, "timeout"), (CatchKind::Memory, "memory limit")].into_iter().filter_map(format_part).collect()
}

/// Describes why a fault is excluded from the score.
pub fn describe_unscored(reason: &UnscoredReason) -> String {
    match reason {
        UnscoredReason::DoesNotCompile => "does not compile".into(),
        UnscoredReason::SwitchRolledBack => "instrumentation was rolled back".into(),
        UnscoredReason::NeedsRebuild => "needs a rebuild, and rebuilds are off".into(),
        UnscoredReason::SandboxViolation { path: None } => SANDBOX_VIOLATION.into(),
        UnscoredReason::SandboxViolation { path: Some(path) } => format!("{SANDBOX_VIOLATION}, on `{path}`"),
        UnscoredReason::Suppressed { reason } if reason.is_empty() => "suppressed".into(),
        UnscoredReason::Suppressed { reason } => format!("suppressed: {reason}"),
    }
}

/// Describes why no fault was seeded in an item.
pub fn describe_unseeded(kind: UnseededKind) -> &'static str {
    match kind {
        UnseededKind::Macro => "in a macro",
        UnseededKind::Constant => "constant or static",
        UnseededKind::Included => "included by the build",
        UnseededKind::NotBuilt => "not built for these tests",
        UnseededKind::Unparsed => "cannot be parsed",
        UnseededKind::TooLarge => "too large",
        UnseededKind::Skipped => "marked to skip",
        UnseededKind::RolledBack => "cannot be instrumented",
        UnseededKind::Undiscovered => "compiled, but not declared in the source",
    }
}

/// Returns a verb phrase that follows the test's name.
pub fn describe_baseline_status(status: &BaselineStatus) -> String {
    match status {
        BaselineStatus::Passes => "passes".into(),
        BaselineStatus::Fails { .. } => "fails with no fault seeded".into(),
        BaselineStatus::FailsWithOtherTests { .. } => {
            "passes alone, and fails when its binary runs whole as under `cargo test`".into()
        }
        BaselineStatus::Flaky { .. } => "is flaky: it both passed and failed with no fault seeded".into(),
        BaselineStatus::WritesOutside { path: Some(path) } => {
            format!("writes to `{path}`, which seeded code may not touch")
        }
        BaselineStatus::WritesOutside { path: None } => "writes outside the workspace and the temp directory".into(),
        BaselineStatus::NeedsUninstrumentedBuild => {
            "passes in an uninstrumented build, but not in the instrumented one".into()
        }
        BaselineStatus::FailsOnlyUnderFaultseed { .. } => {
            "passes under `cargo test`, and fails only under faultseed".into()
        }
        BaselineStatus::Excluded => "is excluded by the configuration".into(),
    }
}

pub fn get_criterion_name(criterion: Criterion) -> &'static str {
    match criterion {
        Criterion::Function => "function",
        Criterion::Statement => "statement",
        Criterion::Branch => "branch",
        Criterion::Condition => "condition",
        Criterion::MultipleCondition => "multiple-condition",
        Criterion::Mcdc => "MC/DC",
        Criterion::Boundary => "boundary",
        Criterion::Loop => "loop",
        Criterion::Path => "path",
        Criterion::DefUse => "def-use",
    }
}

/// Describes why a criterion was not measured in a function.
pub fn describe_unmeasured(obstacle: UnmeasuredReason) -> &'static str {
    match obstacle {
        UnmeasuredReason::TooLarge => "too large",
        UnmeasuredReason::NoProbe => "cannot be probed",
        UnmeasuredReason::RunsInCompiler => "runs inside the compiler",
    }
}

/// Returns one sentence for each restriction on the faults or tests of the run.
pub fn list_run_limits(record: &RunRecord) -> Vec<String> {
    let scope = &record.scope;
    let suffix = match record.count_verdicts().not_evaluated {
        0 => String::new(),
        faults => format!(" with {} not evaluated", text::format_count(faults, "fault")),
    };
    let sentences = [
        match record.completion {
            Completion::Finished => None,
            Completion::OutOfBudget => Some(format!("The time budget ran out{suffix}.")),
            Completion::Interrupted => Some(format!("The run was interrupted{suffix}.")),
        },
        scope.sample.map(|size| {
            format!("This is a random sample of {} (seed {}).", text::format_count(size, "site"), scope.seed)
        }),
        scope
            .shard
            .map(|shard| format!("This is shard {}/{} alone; `merge` joins the shards.", shard.index, shard.count)),
        scope.since.as_ref().map(|base| format!("Only the lines changed since `{base}` were seeded.")),
        scope.filtered.then(|| "Filters left some code or faults out.".into()),
        (!scope.doctests).then(|| "Doctests were left out.".into()),
    ];
    sentences.into_iter().flatten().collect()
}
