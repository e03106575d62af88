//! Renders the coverage totals and the uncovered obligations.

use super::buffer::{BOLD, DIM, FAILURE, PLAIN, TerminalBuffer, WARNING};
use super::options::SummaryOptions;
use super::sections::{
    format_report_command, write_non_passing_tests, write_omissions, write_report_location, write_risk_ranking,
};
use super::timings::write_timings;
use super::unmeasured::write_unmeasured_totals;
use crate::sources::Sources;
use crate::totals::{self, count_covered_by_test_kind};
use crate::{estimate, text, wording};
use camino::Utf8Path;
use faultseed_model::RunRecord;
use faultseed_model::coverage::{Criterion, FunctionCoverage, Obligation, Ratio};
use std::cmp::Reverse;

/// The maximum number of entries printed from each list.
#[derive(Clone, Copy)]
struct ListLimits {
    files: usize,
    functions: usize,
    lines_per_function: usize,
    remarks: usize,
}

const DEFAULT_LIMITS: ListLimits = ListLimits { files: 20, functions: 12, lines_per_function: 8, remarks: 10 };
const UNLIMITED: ListLimits =
    ListLimits { files: usize::MAX, functions: usize::MAX, lines_per_function: usize::MAX, remarks: usize::MAX };

/// Renders the output of `coverage`. A truncated list keeps the entries with the most uncovered obligations.
pub fn render_coverage(record: &RunRecord, options: &SummaryOptions<'_>) -> String {
    let (sources, mut buffer) = (Sources::new(record), TerminalBuffer::new(options.root));
    if !options.quiet {
        let are_functions_truncated = write_uncovered_by_function(&mut buffer, &sources, DEFAULT_LIMITS);
        if write_uncovered_by_file(&mut buffer, record, DEFAULT_LIMITS) || are_functions_truncated {
            buffer.end_paragraph();
            buffer.push_plain(&format!("To see all that is left, run: {}", format_report_command(options, "coverage")));
            write_risk_ranking(&mut buffer, &sources);
        }
        write_omissions(&mut buffer, &sources, options);
    }
    write_remarks(&mut buffer, &sources, &record.coverage.functions, DEFAULT_LIMITS.remarks);
    if options.timings {
        write_timings(&mut buffer, record);
    }
    write_non_passing_tests(&mut buffer, record);
    write_totals(&mut buffer, &sources);
    if !record.estimate.gates.is_empty() {
        buffer.push_rendered(&estimate::render_gates(&record.estimate));
    }
    write_report_location(&mut buffer, options);
    buffer.finish()
}

/// Renders every uncovered obligation, without truncation.
pub fn render_full_coverage(record: &RunRecord, root: &Utf8Path) -> String {
    let (sources, mut buffer) = (Sources::new(record), TerminalBuffer::new(root));
    write_uncovered_by_function(&mut buffer, &sources, UNLIMITED);
    write_uncovered_by_file(&mut buffer, record, UNLIMITED);
    write_remarks(&mut buffer, &sources, &record.coverage.functions, UNLIMITED.remarks);
    write_totals(&mut buffer, &sources);
    buffer.finish()
}

pub fn list_uncovered(function: &FunctionCoverage) -> Vec<&Obligation> {
    function.obligations.iter().filter(|obligation| !obligation.is_covered()).collect()
}

/// Returns whether the output was truncated.
fn write_uncovered_by_function(buffer: &mut TerminalBuffer<'_>, sources: &Sources<'_>, limits: ListLimits) -> bool {
    let mut functions: Vec<_> =
        sources.record.coverage.functions.iter().map(|function| (function, list_uncovered(function))).collect();
    functions.retain(|(_, left)| !left.is_empty());
    functions.sort_by_key(|(_, left)| Reverse(left.len()));
    let mut is_truncated = functions.len() > limits.functions;
    for (function, left) in functions.iter_mut().take(limits.functions) {
        buffer.end_paragraph();
        let counts = format!(
            ": {} of {} left ",
            text::format_number(left.len()),
            text::format_number(function.obligations.len())
        );
        let location = buffer.format_location(sources.locate(function.file, function.span));
        buffer.push_line(&[(BOLD, &function.name), (PLAIN, &counts), (DIM, &location)]);
        // Every obligation of an uncalled function is uncovered, so only the untruncated output lists them.
        if limits.lines_per_function < left.len()
            && !function.filter_obligations(Criterion::Function).all(Obligation::is_covered)
        {
            buffer.push_line(&[(WARNING, "  no test calls it")]);
            is_truncated = true;
            continue;
        }
        left.sort_by_key(|obligation| (obligation.criterion, obligation.span));
        for obligation in left.iter().take(limits.lines_per_function) {
            write_obligation(buffer, sources, function, obligation);
        }
        if left.len() > limits.lines_per_function {
            buffer.push_plain(&format!("  and {} more", text::format_number(left.len() - limits.lines_per_function)));
            is_truncated = true;
        }
    }
    is_truncated
}

/// Writes one line that describes what a test must do to cover `obligation`.
pub fn write_obligation(
    buffer: &mut TerminalBuffer<'_>,
    sources: &Sources<'_>,
    function: &FunctionCoverage,
    obligation: &Obligation,
) {
    let location = format!("  {} ", buffer.format_location(sources.locate(function.file, obligation.span)));
    let (description, code) =
        (format!(": {}", obligation.description), sources.get_obligation_excerpt(function.file, obligation));
    let code = code.map(|code| format!("  {code}")).unwrap_or_default();
    buffer.push_line(&[
        (PLAIN, &location),
        (WARNING, wording::get_criterion_name(obligation.criterion)),
        (PLAIN, &description),
        (DIM, &code),
    ]);
}

/// Writes one line that names the functions with unmeasured criteria, for the summary of `run`.
pub fn write_unmeasured_functions(buffer: &mut TerminalBuffer<'_>, record: &RunRecord) {
    let functions = record.coverage.functions.iter().filter(|function| !function.unmeasured.is_empty());
    let names: Vec<&str> = functions.map(|function| function.name.as_str()).collect();
    if !names.is_empty() {
        buffer.end_paragraph();
        buffer.push_plain(&format!(
            "Some coverage was not measured in {}.",
            text::format_name_list(names.iter().take(3), names.len())
        ));
    }
}

/// Writes at most `limit` remarks under each title.
pub fn write_remarks(
    buffer: &mut TerminalBuffer<'_>,
    sources: &Sources<'_>,
    functions: &[FunctionCoverage],
    limit: usize,
) {
    for (title, remarks) in totals::collect_remarks(sources.record, functions) {
        buffer.push_heading(title);
        for remark in remarks.iter().take(limit) {
            buffer.push_plain(&format!(
                "  {} {}",
                buffer.format_location(sources.locate(remark.file, remark.span)),
                remark.text
            ));
        }
        if remarks.len() > limit {
            buffer.push_plain(&format!("  and {} more, in the report", text::format_number(remarks.len() - limit)));
        }
    }
}

/// Returns whether the output was truncated.
fn write_uncovered_by_file(buffer: &mut TerminalBuffer<'_>, record: &RunRecord, limits: ListLimits) -> bool {
    let (criteria, files) = (record.coverage.totals.keys(), totals::compute_file_ratios(record));
    if files.is_empty() {
        return false;
    }
    let header = criteria.map(|criterion| wording::get_criterion_name(*criterion).into());
    let mut rows = vec![["file".into()].into_iter().chain(header).collect::<Vec<String>>()];
    for (file, ratios) in files.iter().take(limits.files) {
        let cells = ratios.iter().map(|ratio| format!("{} of {}", ratio.total - ratio.covered, ratio.total));
        rows.push([buffer.format_path(&record.file(*file).path)].into_iter().chain(cells).collect());
    }
    buffer.push_heading("Left, by file");
    buffer.push_table(&rows);
    if files.len() > limits.files {
        buffer.push_plain(&format!("  and {}", text::format_count(files.len() - limits.files, "more file")));
    }
    files.len() > limits.files
}

fn write_totals(buffer: &mut TerminalBuffer<'_>, sources: &Sources<'_>) {
    let record = sources.record;
    if record.coverage.totals.values().all(|ratio| ratio.total == 0) {
        buffer.end_paragraph();
        buffer.push_line(&[(FAILURE, "Nothing was measured"), (PLAIN, ", so this run says nothing of coverage.")]);
        return write_unmeasured_totals(buffer, sources);
    }
    let header = ["criterion", "covered", "of", "left", "share", "by unit", "by integration", "by doctest"];
    let mut rows = vec![header.map(String::from).to_vec()];
    for (criterion, Ratio { covered, total }) in &record.coverage.totals {
        let mut row = vec![wording::get_criterion_name(*criterion).to_owned()];
        row.extend([*covered, *total, total - covered].map(text::format_number));
        row.push(text::format_percent(*covered, *total));
        row.extend(count_covered_by_test_kind(record, *criterion).map(text::format_number));
        rows.push(row);
    }
    buffer.push_heading(&format!("Coverage of {}", record.workspace));
    buffer.push_table(&rows);
    write_unmeasured_totals(buffer, sources);
    for sentence in totals::describe_data_flow(record).into_iter().chain(wording::list_run_limits(record)) {
        buffer.push_plain(&sentence);
    }
}
