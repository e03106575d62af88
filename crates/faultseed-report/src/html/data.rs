//! Writes the JSON blocks that the page's script reads. Rows are arrays; `assets/common.js` names their columns.

use super::category;
use crate::diff::{Diff, DiffRow};
use crate::line_coverage;
use crate::sources::Sources;
use crate::{misses, reach, text, totals, unmeasured, wording};
use faultseed_model::coverage::{Criterion, FunctionCoverage};
use faultseed_model::{FileIndex, Span};
use serde::Serialize;
use std::collections::HashMap;
use std::io::{self, Write};

/// The maximum number of tests that are named for one line.
const MAX_NAMED_TESTS: usize = 8;

/// Interns strings, because most descriptions and notes repeat.
#[derive(Default)]
struct StringTable {
    indexes: HashMap<String, usize>,
    texts: Vec<String>,
}

impl StringTable {
    fn intern(&mut self, string: &str) -> usize {
        if let Some(index) = self.indexes.get(string) {
            return *index;
        }
        self.texts.push(text::to_single_line(string).into_owned());
        self.indexes.insert(string.to_owned(), self.texts.len() - 1);
        self.texts.len() - 1
    }
}

pub fn write_blocks(sources: &Sources<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut strings = StringTable::default();
    write_faults(sources, &mut strings, out)?;
    write_uncovered(sources, &mut strings, out)?;
    write_files(sources, &mut strings, out)?;
    write_block(out, "strings", &strings.texts)?;
    let criteria = sources.record.coverage.totals.keys().map(|criterion| wording::get_criterion_name(*criterion));
    write_block(out, "criteria", &criteria.collect::<Vec<_>>())?;
    write_block(out, "categories", &category::list_categories())
}

fn write_faults(sources: &Sources<'_>, strings: &mut StringTable, out: &mut dyn Write) -> io::Result<()> {
    let record = sources.record;
    let is_compared = record.change.base.is_some() || !record.change.history.is_empty();
    let rows = record.faults.iter().map(|evaluated| {
        let fault = &evaluated.fault;
        let start = sources.locate_fault(fault).start;
        let notes = wording::list_verdict_notes(record, evaluated);
        let notes: Vec<_> = notes.iter().map(|(label, note)| [strings.intern(label), strings.intern(note)]).collect();
        let names =
            [&fault.function, &fault.description, &fault.operator, fault.class.name()].map(|name| strings.intern(name));
        let is_new = u8::from(is_compared && record.is_new_miss(evaluated));
        (
            fault.id,
            fault.file,
            start.line,
            start.column,
            category::get_category_index(&evaluated.verdict),
            names,
            notes,
            is_new,
        )
    });
    write_block(out, "faults", &rows.collect::<Vec<_>>())?;
    let members = |group: &misses::MissGroup<'_>| group.members().map(|miss| miss.index).collect::<Vec<_>>();
    write_block(out, "groups", &misses::group_misses(sources).iter().map(members).collect::<Vec<_>>())
}

/// Writes the uncovered obligations.
fn write_uncovered(sources: &Sources<'_>, strings: &mut StringTable, out: &mut dyn Write) -> io::Result<()> {
    let mut rows = Vec::new();
    for function in &sources.record.coverage.functions {
        for obligation in function.obligations.iter().filter(|obligation| !obligation.is_covered()) {
            let line = sources.get_line_index(function.file).get_line_number(obligation.span.start);
            let code = sources.get_obligation_excerpt(function.file, obligation).unwrap_or_default();
            let texts =
                [&function.name, wording::get_criterion_name(obligation.criterion), &obligation.description, &code];
            rows.push((function.file, line, texts.map(|text| strings.intern(text))));
        }
    }
    write_block(out, "uncovered", &rows)
}

/// Writes the file list, and one block per file with its text, its coverage, its faults' diffs and its
/// unmeasured ranges.
fn write_files(sources: &Sources<'_>, strings: &mut StringTable, out: &mut dyn Write) -> io::Result<()> {
    let record = sources.record;
    let faults = record.group_faults_by_file();
    let measured: HashMap<_, _> =
        line_coverage::collect_file_lines(sources).into_iter().map(|file| (file.file, file.lines)).collect();
    let mut functions = vec![Vec::new(); record.files.len()];
    record.coverage.functions.iter().for_each(|function| functions[function.file.0 as usize].push(function));
    let mut listed = Vec::new();
    for (index, (file, faults)) in record.files.iter().zip(faults).enumerate() {
        let lines = measured.get(&FileIndex(index as u32));
        let unmeasured_ranges = sources.get_unmeasured().get_file_ranges(&file.path);
        if faults.is_empty() && lines.is_none() && unmeasured_ranges.is_empty() {
            continue;
        }
        let unmeasured_rows =
            Vec::from_iter(unmeasured_ranges.iter().map(|range| {
                (range.lines.start(), range.lines.end(), strings.intern(&unmeasured::describe_range(range)))
            }));
        let reached = reach::collect_line_reach(sources, functions[index].iter().copied());
        let counts = lines.into_iter().flatten().map(|(number, line)| {
            let tests = reached.get(number).map(|reach| {
                let names =
                    reach.tests.iter().take(MAX_NAMED_TESTS).map(|test| format!("`{}`", record.test(*test).label()));
                strings.intern(&text::format_name_list(names, reach.count))
            });
            let branches = line.compute_branch_ratio();
            (number, line.hits, branches.covered, branches.total, tests)
        });
        let functions: Vec<_> =
            functions[index].iter().map(|function| create_function_row(sources, function)).collect();
        let diffs = faults.iter().map(|evaluated| {
            Diff::from_fault(sources, &evaluated.fault).rows().map(create_diff_row).collect::<Vec<_>>()
        });
        let source = text::escape_control_characters(file.text.trim_start_matches('\u{feff}'));
        write_block(
            out,
            &format!("file-{index}"),
            &(source, counts.collect::<Vec<_>>(), diffs.collect::<Vec<_>>(), functions, unmeasured_rows),
        )?;
        listed.push((index, text::to_single_line(file.path.as_str())));
    }
    write_block(out, "files", &listed)
}

/// Returns the function's name, line, complexity, ratio per criterion, and the line ranges of unexecuted statements.
fn create_function_row(sources: &Sources<'_>, function: &FunctionCoverage) -> impl Serialize + use<> {
    let lines =
        |span: Span| [span.start, span.end].map(|offset| sources.get_line_index(function.file).get_line_number(offset));
    let ratios = totals::compute_function_ratios(sources.record, function).into_iter();
    let ratios: Vec<_> = ratios.map(|ratio| ratio.map(|ratio| [ratio.covered, ratio.total])).collect();
    let statements = function.filter_obligations(Criterion::Statement).filter(|statement| !statement.is_covered());
    let unexecuted: Vec<_> =
        statements.map(|statement| lines(statement.span)).filter(|[first, last]| first < last).collect();
    (
        text::to_single_line(&function.name).into_owned(),
        lines(function.span)[0],
        function.complexity,
        ratios,
        unexecuted,
    )
}

/// Returns the sign and the three parts of a line. The sign of an elision is a space.
fn create_diff_row((sign, row): (char, &DiffRow)) -> (char, String, String, String) {
    match row {
        DiffRow::Line { before, changed, after, .. } => (sign, before.clone(), changed.clone(), after.clone()),
        DiffRow::Elision(_) => (' ', row.to_string(), String::new(), String::new()),
    }
}

/// Escapes `<`, so that no string in `value` can close the element or open a comment.
fn write_block(out: &mut dyn Write, name: &str, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(value)?.replace('<', r"\u003c");
    writeln!(out, r#"<script type="application/json" id="data-{name}">{json}</script>"#)
}
