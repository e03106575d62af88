//! The lines that a run did not measure, and those of them that its diff changes.

use crate::coverage::{Criterion, UnmeasuredReason};
use crate::{EvaluatedFault, FileIndex, LineIndex, RunRecord, UnseededKind, list_code_lines};
use camino::Utf8Path;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum UnmeasuredCause {
    /// The whole file has no faults and no coverage.
    SkippedFile(UnseededKind),
    /// The lines have no faults and no coverage.
    Unseeded(UnseededKind),
    /// The function has no statement coverage. It may have faults.
    NoCoverage(UnmeasuredReason),
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct UnmeasuredRange<'run> {
    pub path: &'run Utf8Path,
    /// `1..=u32::MAX` for a skipped file.
    pub lines: RangeInclusive<u32>,
    pub cause: UnmeasuredCause,
    /// The item's name, or the error that prevented reading the file.
    pub name: &'run str,
    pub package: Option<&'run str>,
    /// `None` if the record lacks the file's text.
    pub file: Option<FileIndex>,
}

impl UnmeasuredRange<'_> {
    pub fn is_skipped_file(&self) -> bool {
        matches!(self.cause, UnmeasuredCause::SkippedFile(_))
    }

    pub fn is_compiled(&self) -> bool {
        self.cause != UnmeasuredCause::Unseeded(UnseededKind::NotBuilt)
    }
}

/// The lines that a diff changes within `range`, and that nothing examined.
pub struct UnexaminedChange<'run> {
    pub range: UnmeasuredRange<'run>,
    /// Not empty.
    pub lines: BTreeSet<u32>,
}

/// Disjoint line ranges, keyed by their first line. The value is the last line and the range that owns the lines,
/// which is `None` for a measured function.
type LineOwners<'run> = BTreeMap<u32, (u32, Option<UnmeasuredRange<'run>>)>;

/// All unmeasured lines of a run, as disjoint ranges. Where the record's ranges nest, the innermost gives the cause.
pub struct UnmeasuredCode<'run> {
    record: &'run RunRecord,
    /// Sorted by line.
    ranges_by_path: BTreeMap<&'run Utf8Path, Vec<UnmeasuredRange<'run>>>,
}

impl<'run> UnmeasuredCode<'run> {
    pub fn new(record: &'run RunRecord) -> UnmeasuredCode<'run> {
        let mut owners: BTreeMap<&Utf8Path, LineOwners<'_>> = BTreeMap::new();
        for range in list_unseeded_ranges(record) {
            assign_free_lines(owners.entry(range.path).or_default(), range.lines.clone(), Some(range));
        }
        for (path, lines, range) in list_function_ranges(record) {
            assign_free_lines(owners.entry(path).or_default(), lines, range);
        }
        let to_range = |(first, (last, range)): (u32, (u32, Option<UnmeasuredRange<'run>>))| {
            Some(UnmeasuredRange { lines: first..=last, ..range? })
        };
        let ranges_by_path =
            owners.into_iter().map(|(path, owners)| (path, owners.into_iter().filter_map(to_range).collect()));
        UnmeasuredCode { record, ranges_by_path: ranges_by_path.collect() }
    }

    /// Sorted by path and line.
    pub fn iter_ranges(&self) -> impl Iterator<Item = &UnmeasuredRange<'run>> {
        self.ranges_by_path.values().flatten()
    }

    pub fn get_file_ranges(&self, path: &Utf8Path) -> &[UnmeasuredRange<'run>] {
        self.ranges_by_path.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn find_range(&self, path: &Utf8Path, line: u32) -> Option<&UnmeasuredRange<'run>> {
        let ranges = self.get_file_ranges(path);
        ranges
            .get(ranges.partition_point(|range| *range.lines.end() < line))
            .filter(|range| range.lines.contains(&line))
    }

    /// Counts the lines of the ranges that satisfy `predicate`, excluding skipped files. Blank and comment lines are
    /// excluded if the record has the file's text.
    pub fn count_lines(&self, predicate: impl Fn(&UnmeasuredRange<'run>) -> bool) -> u64 {
        let count_file_lines = |ranges: &Vec<UnmeasuredRange<'run>>| -> u64 {
            let ranges = Vec::from_iter(ranges.iter().filter(|range| !range.is_skipped_file() && predicate(range)));
            let file = ranges.first().and_then(|range| range.file);
            let code_lines = file.map(|file| list_code_lines(&self.record.file(file).text));
            let count_up_to = |last: u32| match &code_lines {
                Some(lines) => lines.partition_point(|line| *line <= last) as u64,
                None => last.into(),
            };
            ranges.iter().map(|range| count_up_to(*range.lines.end()) - count_up_to(range.lines.start() - 1)).sum()
        };
        self.ranges_by_path.values().map(count_file_lines).sum()
    }

    /// Lists the unmeasured lines that the run's diff changes. In a function that only lacks coverage, a line with a
    /// scored fault of its own is examined.
    pub fn list_unexamined_changes(&self) -> Vec<UnexaminedChange<'run>> {
        let Some(diff) = &self.record.change.diff else { return Vec::new() };
        let mut lines_with_faults = BTreeSet::new();
        for (evaluated, lines) in self.record.iter_fault_lines() {
            if evaluated.verdict.is_scored() && !evaluated.replaces_function_body() {
                lines_with_faults.insert((Some(evaluated.fault.file), *lines.start()));
            }
        }
        let to_change = |range: &UnmeasuredRange<'run>| {
            let mut lines = diff.list_changed_lines(range.path, range.lines.clone());
            if matches!(range.cause, UnmeasuredCause::NoCoverage(_)) {
                lines.retain(|line| !lines_with_faults.contains(&(range.file, *line)));
            }
            (!lines.is_empty()).then(|| UnexaminedChange { range: range.clone(), lines })
        };
        self.iter_ranges().filter_map(to_change).collect()
    }

    /// Lists the faults whose verdicts are evidence about the run's diff. That excludes a fault that replaces a whole
    /// body or several lines, if every changed line within it is unmeasured.
    pub fn list_evidence(&self) -> Vec<&'run EvaluatedFault> {
        let is_evidence = |(evaluated, lines): &(&EvaluatedFault, RangeInclusive<u32>)| {
            let path = &self.record.file(evaluated.fault.file).path;
            let encloses_code = evaluated.replaces_function_body() || lines.start() < lines.end();
            let diff = self.record.change.diff.as_ref().filter(|_| encloses_code);
            let changed = diff.map(|diff| diff.list_changed_lines(path, lines.clone())).unwrap_or_default();
            changed.is_empty() || changed.iter().any(|line| self.find_range(path, *line).is_none())
        };
        self.record.iter_fault_lines().filter(is_evidence).map(|(evaluated, _)| evaluated).collect()
    }
}

/// Returns skipped files first, and then shorter ranges before longer ones.
fn list_unseeded_ranges(record: &RunRecord) -> Vec<UnmeasuredRange<'_>> {
    let files: BTreeMap<&Utf8Path, FileIndex> =
        record.files.iter().map(|file| file.path.as_path()).zip((0..).map(FileIndex)).collect();
    let mut ranges = Vec::from_iter(record.unseeded.iter().map(|unseeded| {
        let file = files.get(unseeded.path.as_path()).copied();
        let (cause, lines) = match file {
            None if unseeded.may_be_whole_file() => (UnmeasuredCause::SkippedFile(unseeded.kind), 1..=u32::MAX),
            _ => (UnmeasuredCause::Unseeded(unseeded.kind), unseeded.lines()),
        };
        let package = file.map(|file| record.file(file).package.as_str()).or(unseeded.package.as_deref());
        UnmeasuredRange { path: &unseeded.path, lines, cause, name: &unseeded.name, package, file }
    }));
    ranges.sort_by_key(|range| (!range.is_skipped_file(), range.lines.end().saturating_sub(*range.lines.start())));
    ranges
}

/// Returns the lines of each function, shortest first, with a range if the function lacks statement coverage. Files
/// without such a function are omitted.
fn list_function_ranges(record: &RunRecord) -> Vec<(&Utf8Path, RangeInclusive<u32>, Option<UnmeasuredRange<'_>>)> {
    let mut ranges = Vec::new();
    for functions in record.coverage.functions.chunk_by(|a, b| a.file == b.file) {
        if !functions.iter().any(|function| function.unmeasured.contains_key(&Criterion::Statement)) {
            continue;
        }
        let file = record.file(functions[0].file);
        let line_index = LineIndex::new(&file.text);
        for function in functions {
            let lines = line_index.get_line_number(function.span.start)..=line_index.get_line_number(function.span.end);
            let range = function.unmeasured.get(&Criterion::Statement).map(|reason| UnmeasuredRange {
                path: &file.path,
                lines: lines.clone(),
                cause: UnmeasuredCause::NoCoverage(*reason),
                name: &function.name,
                package: Some(&file.package),
                file: Some(function.file),
            });
            ranges.push((file.path.as_path(), lines, range));
        }
    }
    ranges.sort_by_key(|(_, lines, range)| (lines.end().saturating_sub(*lines.start()), range.is_none()));
    ranges
}

/// Assigns to `range` those of `lines` that have no owner yet.
fn assign_free_lines<'run>(
    owners: &mut LineOwners<'run>,
    lines: RangeInclusive<u32>,
    range: Option<UnmeasuredRange<'run>>,
) {
    let (first, mut last) = ((*lines.start()).max(1), *lines.end());
    while first <= last {
        let previous = owners.range(..=last).next_back().map(|(start, (end, _))| (*start, *end));
        let (start, end) = previous.unwrap_or_default();
        if end < last {
            owners.insert(first.max(end + 1), (last, range.clone()));
        }
        last = start.saturating_sub(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::{Diff, Lines};
    use crate::coverage::FunctionCoverage;
    use crate::fixture::{create_caught_verdict, create_record};
    use crate::{Span, Unseeded};
    use UnseededKind::{Constant, Macro, NotBuilt, Unparsed};

    const SOURCE: &str =
        "fn f() {\n    a + 1;\n    fn g() {\n        b;\n    }\n    // c\n    m!(\n        d\n    );\n}\n";

    /// `f` lacks coverage, its nested function `g` has it, and its macro call is unseeded.
    fn create_nested_record() -> RunRecord {
        let mut record = create_record().with_file("a.rs", SOURCE).with_fault("+", "-", create_caught_verdict());
        let mut outer = FunctionCoverage::new(FileIndex(0), "f".into(), Span::from(0..SOURCE.len() - 1));
        outer.unmeasured.insert(Criterion::Statement, UnmeasuredReason::NoProbe);
        let inner_span = Span::from(SOURCE.find("fn g").unwrap()..SOURCE.find("\n    // c").unwrap());
        record.coverage.functions = vec![outer, FunctionCoverage::new(FileIndex(0), "g".into(), inner_span)];
        let entries = [
            ("a.rs", 7..=9, Macro),
            ("a.rs", 8..=8, NotBuilt),
            ("b.rs", 4..=4, Unparsed),
            ("c.rs", 2..=5, Constant),
            ("c.rs", 2..=5, Constant),
        ];
        record.unseeded = entries.map(|(path, lines, kind)| Unseeded::new(path.into(), lines, kind, "x".into())).into();
        record
    }

    #[test]
    fn nested_and_repeated_ranges_become_disjoint() {
        let record = create_nested_record();
        let code = UnmeasuredCode::new(&record);
        let lines = Vec::from_iter(code.iter_ranges().map(|range| range.lines.clone()));
        assert_eq!(lines, [1..=2, 6..=6, 7..=7, 8..=8, 9..=9, 10..=10, 1..=u32::MAX, 2..=5]);
        assert_eq!(code.find_range("a.rs".into(), 4), None);
        assert_eq!(code.find_range("a.rs".into(), 8).unwrap().cause, UnmeasuredCause::Unseeded(NotBuilt));
        assert_eq!(code.count_lines(UnmeasuredRange::is_compiled), 5 + 4);
    }

    #[test]
    fn unexamined_changes_include_removals_and_exclude_lines_with_their_own_fault() {
        let mut record = create_nested_record();
        let to_lines = |(path, lines): (&str, &[u32])| (path.into(), Lines(lines.iter().copied().collect()));
        record.change.diff = Some(Diff {
            lines: [("a.rs", &[1, 2, 4, 8][..]), ("b.rs", &[90])].map(to_lines).into(),
            removals: [("c.rs", &[1, 3, 5][..])].map(to_lines).into(),
            ..Diff::default()
        });
        let changes = UnmeasuredCode::new(&record).list_unexamined_changes();
        assert_eq!(Vec::from_iter(changes.into_iter().flat_map(|change| change.lines)), [1, 8, 90, 4]);
    }
}
