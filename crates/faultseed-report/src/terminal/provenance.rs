//! Explains how a verdict was reached.

use super::buffer::TerminalBuffer;
use crate::text::{format_count, format_name_list};
use faultseed_model::RunRecord;
use faultseed_model::provenance::{
    EvaluationMethod, InvalidationReason, Provenance, RebuildReason, SandboxEvent, SkipReason, VerdictOrigin,
};

const MAX_NAMED_TESTS: usize = 5;

pub fn write_provenance(buffer: &mut TerminalBuffer<'_>, record: &RunRecord, provenance: &Provenance) {
    buffer.push_heading("How the verdict was reached");
    let mut push_sentence = |sentence: &str| buffer.push_plain(&format!("  {sentence}."));
    match (provenance.origin, provenance.method) {
        (VerdictOrigin::Cache, _) => push_sentence("Reused from the cache: none of its dependencies has changed"),
        (VerdictOrigin::Run, EvaluationMethod::Skipped(_) | EvaluationMethod::RebuildSkipped(_)) => {}
        (VerdictOrigin::Run, _) => push_sentence("Evaluated in this run"),
    }
    if let Some(reason) = provenance.invalidation {
        push_sentence(&format!("The cached verdict was not reused, because {}", describe_invalidation(reason)));
    }
    push_sentence(&match provenance.method {
        EvaluationMethod::Switched => "Switched on at run time in the instrumented build".into(),
        EvaluationMethod::Rebuilt(reason) => {
            format!("Rebuilt and tested without instrumentation, because {}", describe_rebuild(reason))
        }
        EvaluationMethod::RebuildSkipped(reason) => {
            format!("Needs a rebuild, because {}; `--no-rebuilds` skipped it", describe_rebuild(reason))
        }
        EvaluationMethod::Skipped(reason) => format!("Not evaluated, because {}", describe_skip(reason)),
    });
    if provenance.run_test_count > 0 {
        let names = provenance.tests_run.iter().take(MAX_NAMED_TESTS).map(|test| record.test(*test).label());
        let names = format_name_list(names, provenance.run_test_count as usize);
        push_sentence(&format!(
            "Ran {} with the fault switched on: {names}",
            format_count(provenance.run_test_count, "test")
        ));
    }
    match provenance.sandbox_event {
        Some(SandboxEvent::Widened) => {
            push_sentence("A test was repeated alone with wider rights, after the sandbox refused an operation")
        }
        Some(SandboxEvent::Refused) => {
            push_sentence("A test has no result, because it attempted an operation that is not safe to allow")
        }
        None => {}
    }
    let skipped = provenance.skipped_tests;
    for (count, reason) in [
        (skipped.after_catch, "another test caught the fault first"),
        (skipped.cached_pass, "passed with this fault in an earlier run, and unchanged since"),
        (skipped.not_infected, "the faulty code computes the same values there as the original"),
        (skipped.not_reaching, "the fault's code is not reached"),
        (skipped.not_passing, "excluded, flaky, or failing with no fault seeded"),
    ] {
        if count > 0 {
            push_sentence(&format!("Skipped {}: {reason}", format_count(count, "test")));
        }
    }
}

fn describe_invalidation(reason: InvalidationReason) -> &'static str {
    match reason {
        InvalidationReason::EnvironmentChanged => "a declaration, test, file, variable or setting changed",
        InvalidationReason::CodeChanged => "its tests, or something that they execute or read, changed",
        InvalidationReason::Untracked => "it depends on inputs that the cache does not track",
    }
}

fn describe_rebuild(reason: RebuildReason) -> &'static str {
    match reason {
        RebuildReason::CompileTimePackage => "a proc macro or build script runs its file at compile time",
        RebuildReason::ConstantInitializer => "it changes a constant whose value may be needed at compile time",
        RebuildReason::ConstEvaluation => "a constant may call its function at compile time",
        RebuildReason::ClosureCapture => "it changes what a closure captures",
        RebuildReason::UninstrumentedTest => "a test passes only in an uninstrumented build",
        RebuildReason::DoctestToolchain => "the toolchain cannot provide compiled doctests",
        RebuildReason::Timeout => "a test timed out with no proof of a hang, and instrumented code is slower",
        RebuildReason::StackOverflow => "a test overflowed its stack, and instrumented stack frames are larger",
        RebuildReason::TypeLayout => "it may change the size of a closure or a future, which a test may observe",
        RebuildReason::SharedFiles => "a test leaves files that another test may read",
    }
}

fn describe_skip(reason: SkipReason) -> &'static str {
    match reason {
        SkipReason::Suppressed => "a comment or the configuration suppresses it",
        SkipReason::RolledBack => "its instrumentation was rolled back",
        SkipReason::OutsideSample => "it is outside the `--sample`",
        SkipReason::OtherShard => "it belongs to another shard",
        SkipReason::BudgetExpired => "the `--budget` expired",
        SkipReason::Interrupted => "the run was interrupted",
        SkipReason::NoPassingTest => "no test passes with no fault seeded",
    }
}
