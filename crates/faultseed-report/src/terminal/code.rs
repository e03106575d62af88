//! Renders `show` for a line or a function.

use super::buffer::{BOLD, DIM, PLAIN, TerminalBuffer, WARNING};
use super::coverage::{list_uncovered, write_obligation, write_remarks};
use super::unmeasured::{write_range, write_reason};
use crate::sources::Sources;
use crate::{reach, text, totals, wording};
use camino::Utf8Path;
use faultseed_model::coverage::{Criterion, FunctionCoverage, Obligation};
use faultseed_model::{RunRecord, Span, Verdict};

/// Renders the tests that reach line `number` of `function`, its uncovered obligations and its faults.
pub fn render_line(record: &RunRecord, function: &FunctionCoverage, number: u32, root: &Utf8Path) -> String {
    let (sources, mut buffer) = (Sources::new(record), TerminalBuffer::new(root));
    let (file, lines) = (record.file(function.file), sources.get_line_index(function.file));
    let starts_here = |span: Span| lines.get_line_number(span.start) == number;
    let location = format!("{}:{number}", buffer.format_path(&file.path));
    buffer.push_line(&[(BOLD, &location), (PLAIN, &format!(" in {}", function.name))]);
    buffer.push_line(&[(DIM, "  | "), (PLAIN, file.text[lines.get_line_span(number).range()].trim())]);

    // If nothing starts on the line, it is attributed to the innermost enclosing statement.
    let executed =
        function.filter_obligations(Criterion::Function).chain(function.filter_obligations(Criterion::Statement));
    let contains_line = |item: &&Obligation| {
        (lines.get_line_number(item.span.start)..=lines.get_line_number(item.span.end)).contains(&number)
    };
    let first_line = executed.filter(contains_line).map(|item| lines.get_line_number(item.span.start)).max();
    match (sources.get_unmeasured().find_range(&file.path, number), first_line) {
        (Some(range), _) => write_reason(&mut buffer, range),
        (None, Some(first)) if !function.unmeasured.contains_key(&Criterion::Statement) => {
            if first != number {
                buffer.push_plain(&format!("It is part of what starts on line {first}."));
            }
            write_reaching_tests(&mut buffer, &sources, function, first);
        }
        _ => write_remarks(&mut buffer, &sources, std::slice::from_ref(function), usize::MAX),
    }
    write_obligations(
        &mut buffer,
        &sources,
        function,
        list_uncovered(function).into_iter().filter(|item| starts_here(item.span)).collect(),
    );

    let faults = record.faults.iter().filter(|item| item.fault.file == function.file && starts_here(item.fault.span));
    for (index, evaluated) in faults.enumerate() {
        if index == 0 {
            buffer.push_heading("Faults");
        }
        let (style, verdict) = match &evaluated.verdict {
            Verdict::Caught { .. } => (PLAIN, "caught"),
            Verdict::Missed { .. } => (WARNING, "missed"),
            Verdict::Unscored(_) | Verdict::NotEvaluated => (DIM, "not scored"),
        };
        let id = format!("  {} ", wording::format_short_id(evaluated.fault.id));
        buffer.push_line(&[(DIM, &id), (style, verdict), (PLAIN, &format!(": {}", evaluated.fault.description))]);
    }
    buffer.finish()
}

/// Renders the coverage of `function` per criterion, its uncovered obligations and the tests that call it.
pub fn render_function(record: &RunRecord, function: &FunctionCoverage, root: &Utf8Path) -> String {
    let (sources, mut buffer) = (Sources::new(record), TerminalBuffer::new(root));
    let location = sources.locate(function.file, function.span);
    let details = format!(" at {}, complexity {}", buffer.format_location(location), function.complexity);
    buffer.push_line(&[(BOLD, &function.name), (PLAIN, &details)]);
    let mut rows = vec![["criterion", "covered", "of", "left"].map(String::from).to_vec()];
    for (criterion, ratio) in record.coverage.totals.keys().zip(totals::compute_function_ratios(record, function)) {
        if let Some(ratio) = ratio.filter(|ratio| ratio.total > 0) {
            let counts = [ratio.covered, ratio.total, ratio.total - ratio.covered].map(text::format_number);
            rows.push([wording::get_criterion_name(*criterion).to_owned()].into_iter().chain(counts).collect());
        }
    }
    if rows.len() > 1 {
        buffer.push_table(&rows);
    }
    write_obligations(&mut buffer, &sources, function, list_uncovered(function));
    write_remarks(&mut buffer, &sources, std::slice::from_ref(function), usize::MAX);
    if !function.unmeasured.contains_key(&Criterion::Statement) {
        let ranges = sources.get_unmeasured().get_file_ranges(location.path).iter();
        let ranges = ranges
            .filter(|range| *range.lines.start() <= location.end.line && location.start.line <= *range.lines.end());
        for (index, range) in ranges.enumerate() {
            if index == 0 {
                buffer.push_heading("Lines that were not measured");
            }
            write_range(&mut buffer, range, "  ");
        }
        write_reaching_tests(&mut buffer, &sources, function, location.start.line);
    }
    buffer.finish()
}

fn write_obligations(
    buffer: &mut TerminalBuffer<'_>,
    sources: &Sources<'_>,
    function: &FunctionCoverage,
    uncovered: Vec<&Obligation>,
) {
    if !uncovered.is_empty() {
        buffer.push_heading("Left to test");
    }
    uncovered.into_iter().for_each(|obligation| write_obligation(buffer, sources, function, obligation));
}

fn write_reaching_tests(
    buffer: &mut TerminalBuffer<'_>,
    sources: &Sources<'_>,
    function: &FunctionCoverage,
    line: u32,
) {
    let Some(reach) = reach::collect_line_reach(sources, [function]).remove(&line) else {
        return buffer.push_heading("No test reaches it");
    };
    buffer.push_heading(&format!("Reached by {}", text::format_count(reach.count, "test")));
    for test in reach.tests.iter().map(|test| sources.record.test(*test)) {
        buffer.push_line(&[
            (PLAIN, &format!("  {}", test.label())),
            (DIM, &format!(" ({} {})", test.package, test.target)),
        ]);
    }
    if reach.count > reach.tests.len() {
        let more = text::format_number(reach.count - reach.tests.len());
        let advice = if function.graph.is_empty() { "; `cargo faultseed coverage` names them" } else { "" };
        buffer.push_plain(&format!("  and {more} more{advice}"));
    }
}
