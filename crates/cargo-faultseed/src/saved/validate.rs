//! Validates a saved run, which may have been edited, or forged by a pull request's job.

use faultseed_model::statistics::Assessment;
use faultseed_model::{FileIndex, RunRecord, Span, TestIndex, Verdict};

/// Describes the first violated invariant among those that the reports rely on for indexing and arithmetic.
pub fn find_violation(record: &RunRecord) -> Option<&'static str> {
    let is_valid_span = |file: FileIndex, span: Span| {
        record.files.get(file.0 as usize).is_some_and(|file| file.text.get(span.range()).is_some())
    };
    let are_valid_tests = |tests: &[TestIndex]| tests.iter().all(|test| (test.0 as usize) < record.tests.len());
    let are_faults_valid = record.faults.iter().all(|evaluated| {
        let verdict_tests = match &evaluated.verdict {
            Verdict::Caught { by, .. } => by.as_slice(),
            Verdict::Missed { tests, .. } => tests,
            _ => &[],
        };
        is_valid_span(evaluated.fault.file, evaluated.fault.span)
            && are_valid_tests(verdict_tests)
            && evaluated.provenance.iter().all(|provenance| are_valid_tests(&provenance.tests_run))
    });
    let is_coverage_valid = record.coverage.functions.iter().all(|function| {
        let offsets = function.reached.iter().flat_map(|group| &group.offsets);
        let mut spans = (function.obligations.iter().map(|obligation| obligation.span))
            .chain(function.infeasible.iter().map(|infeasible| infeasible.span))
            .chain(function.graph.iter().flat_map(|node| &node.code).chain(&function.dead_definitions).copied())
            .chain(offsets.map(|offset| Span { start: *offset, end: *offset }))
            .chain([function.span]);
        spans.all(|span| is_valid_span(function.file, span))
            && are_valid_tests(&function.tests)
            && function.reached.iter().all(|group| are_valid_tests(&group.tests))
    });
    let base_estimate = record.change.base.iter().map(|base| &base.estimate);
    let checks = [
        (are_faults_valid, "a fault names a file, a span or a test that the run does not have"),
        (is_coverage_valid, "the coverage names a file, a span or a test that the run does not have"),
        (
            base_estimate.chain([&record.estimate]).all(has_consistent_counts),
            "the counts of the estimate do not add up",
        ),
    ];
    checks.into_iter().find(|(is_valid, _)| !is_valid).map(|(_, message)| message)
}

fn has_consistent_counts(Assessment { figures: estimate, seen, sites, .. }: &Assessment) -> bool {
    estimate.caught <= estimate.seeded
        && estimate.seeded.max(*sites) <= u64::from(u32::MAX)
        && seen
            .is_none_or(|seen| seen.now_caught <= estimate.caught && seen.unseen_rate.caught <= seen.unseen_rate.seeded)
}
