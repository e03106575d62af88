//! Aggregations that the terminal and HTML reports share.

use crate::sources::Sources;
use crate::{text, unmeasured, wording};
use camino::Utf8Path;
use faultseed_model::coverage::{Criterion, DataFlow, FunctionCoverage, Hits, Ratio, UnmeasuredReason};
use faultseed_model::{EvaluatedFault, FileIndex, RunRecord, Span, UnscoredReason, Verdict};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// An unscored fault, or a range of unmeasured lines.
pub struct Omission<'run> {
    pub name: &'run str,
    pub path: &'run Utf8Path,
    /// The text that follows `path` in the location, such as `:7-9`.
    pub line_suffix: String,
    /// The first line, if the record has the file's text.
    pub source_line: Option<u32>,
}

pub type OmissionsByReason<'run> = BTreeMap<String, Vec<Omission<'run>>>;

/// Returns the titled sections of everything that the score excludes.
pub fn collect_omissions<'run>(sources: &Sources<'run>) -> Vec<(&'static str, OmissionsByReason<'run>)> {
    let (mut unscored, mut unseeded) = (OmissionsByReason::new(), OmissionsByReason::new());
    for EvaluatedFault { fault, verdict, .. } in &sources.record.faults {
        let reason = match verdict {
            // These reasons have per-fault details, which would give each fault its own group.
            Verdict::Unscored(UnscoredReason::Suppressed { .. }) => "suppressed".into(),
            Verdict::Unscored(UnscoredReason::SandboxViolation { .. }) => {
                wording::describe_unscored(&UnscoredReason::SandboxViolation { path: None })
            }
            Verdict::Unscored(reason) => wording::describe_unscored(reason),
            _ => continue,
        };
        let location = sources.locate_fault(fault);
        unscored.entry(reason).or_default().push(Omission {
            name: &fault.function,
            path: location.path,
            line_suffix: format!(":{}", location.start.line),
            source_line: Some(location.start.line),
        });
    }
    for range in sources.get_unmeasured().iter_ranges() {
        unseeded.entry(unmeasured::describe_cause(range.cause)).or_default().push(Omission {
            name: range.name,
            path: range.path,
            line_suffix: unmeasured::format_range_suffix(range),
            source_line: range.file.map(|_| *range.lines.start()),
        });
    }
    let sections = [("Faults left out of the score", unscored), ("Code that was not measured", unseeded)];
    sections.into_iter().filter(|(_, reasons)| !reasons.is_empty()).collect()
}

/// Counts the obligations of `criterion` that unit tests, integration tests and doctests each cover.
pub fn count_covered_by_test_kind(record: &RunRecord, criterion: Criterion) -> [usize; 3] {
    let kinds: [fn(Hits) -> u64; 3] = [|hits| hits.unit, |hits| hits.integration, |hits| hits.doctest];
    kinds.map(|kind| {
        let all = record.coverage.functions.iter().flat_map(|function| function.filter_obligations(criterion));
        all.filter(|obligation| kind(obligation.hits) > 0).count()
    })
}

/// Returns one ratio per measured criterion, or `None` where the criterion is unmeasured in `function`.
pub fn compute_function_ratios(record: &RunRecord, function: &FunctionCoverage) -> Vec<Option<Ratio>> {
    let measured = |criterion: &Criterion| {
        (!function.unmeasured.contains_key(criterion)).then(|| function.compute_ratio(*criterion))
    };
    record.coverage.totals.keys().map(measured).collect()
}

/// Returns one ratio per measured criterion for each file, by descending number of uncovered obligations.
pub fn compute_file_ratios(record: &RunRecord) -> Vec<(FileIndex, Vec<Ratio>)> {
    let mut files: BTreeMap<FileIndex, Vec<Ratio>> = BTreeMap::new();
    for function in &record.coverage.functions {
        let ratios = files.entry(function.file).or_insert_with(|| vec![Ratio::default(); record.coverage.totals.len()]);
        for (total, function_ratio) in ratios.iter_mut().zip(compute_function_ratios(record, function)) {
            *total = [*total, function_ratio.unwrap_or_default()].into_iter().sum();
        }
    }
    let mut files: Vec<_> = files.into_iter().collect();
    files.sort_by_key(|(_, ratios)| Reverse(ratios.iter().map(|ratio| ratio.total - ratio.covered).sum::<u32>()));
    files
}

/// Summarizes def-use coverage by kind of use and by definition. Returns `None` if there are no def-use pairs.
pub fn describe_data_flow(record: &RunRecord) -> Option<String> {
    let total = |part: fn(&DataFlow) -> Ratio| {
        let Ratio { covered, total } = record.coverage.functions.iter().map(|function| part(&function.data_flow)).sum();
        format!("{} of {}", text::format_number(covered), text::format_number(total))
    };
    record.coverage.totals.get(&Criterion::DefUse).filter(|pairs| pairs.total > 0)?;
    Some(format!(
        "Def-use covers {} predicate uses and {} computation uses; {} definitions reached a use (all-defs).",
        total(|flow| flow.predicate_uses),
        total(|flow| flow.computation_uses),
        total(|flow| flow.definitions)
    ))
}

/// A note on a span that the coverage ratios do not show.
pub struct CoverageRemark {
    pub file: FileIndex,
    pub span: Span,
    pub text: String,
}

/// Returns the titled sections of unmeasured criteria, infeasible obligations and dead definitions in `functions`.
pub fn collect_remarks(record: &RunRecord, functions: &[FunctionCoverage]) -> Vec<(&'static str, Vec<CoverageRemark>)> {
    let (mut unmeasured, mut infeasible, mut dead) = (Vec::new(), Vec::new(), Vec::new());
    for function in functions {
        let remark = |span, text| CoverageRemark { file: function.file, span, text };
        let mut by_reason: BTreeMap<UnmeasuredReason, Vec<&str>> = BTreeMap::new();
        for (criterion, reason) in &function.unmeasured {
            by_reason.entry(*reason).or_default().push(wording::get_criterion_name(*criterion));
        }
        unmeasured.extend(by_reason.into_iter().map(|(reason, criteria)| {
            let is_all = criteria.len() >= record.coverage.totals.len().max(3);
            let criteria = if is_all { "all".into() } else { text::format_name_list(criteria, 0) };
            let reason = wording::describe_unmeasured(reason);
            remark(function.span, format!("{criteria} coverage of `{}`: {reason}", function.name))
        }));
        infeasible.extend(function.infeasible.iter().map(|item| {
            remark(
                item.span,
                format!("{}: {} ({})", wording::get_criterion_name(item.criterion), item.description, item.reason),
            )
        }));
        dead.extend(function.dead_definitions.iter().map(|span| {
            remark(*span, format!("`{}` in `{}`", &record.file(function.file).text[span.range()], function.name))
        }));
    }
    let sections =
        [("Not measured", unmeasured), ("Marked infeasible", infeasible), ("Definitions that reach no use", dead)];
    sections.into_iter().filter(|(_, remarks)| !remarks.is_empty()).collect()
}
