//! Aggregates coverage by line, for the line-oriented formats.

use crate::sources::Sources;
use faultseed_model::coverage::{Criterion, FunctionCoverage, Obligation, Ratio};
use faultseed_model::{FileIndex, Span};
use std::collections::BTreeMap;

pub struct FileLines<'run> {
    pub file: FileIndex,
    pub functions: Vec<FunctionCalls<'run>>,
    /// The lines on which a function, a statement or a decision starts. An unmeasured line is included only if nothing
    /// on it ran, since a count for the enclosing statement says nothing of the line's own code.
    pub lines: BTreeMap<u32, LineCoverage<'run>>,
}

pub struct FunctionCalls<'run> {
    pub name: &'run str,
    pub line: u32,
    pub calls: u64,
    pub complexity: u32,
}

#[derive(Default)]
pub struct LineCoverage<'run> {
    /// The highest execution count of anything that starts on the line.
    pub hits: u64,
    /// The branch obligations of each decision.
    pub decisions: Vec<Vec<&'run Obligation>>,
}

impl LineCoverage<'_> {
    pub fn compute_branch_ratio(&self) -> Ratio {
        self.decisions.iter().flatten().map(|outcome| outcome.is_covered()).collect()
    }
}

impl FileLines<'_> {
    pub fn compute_line_ratio(&self) -> Ratio {
        self.lines.values().map(|line| line.hits > 0).collect()
    }

    pub fn compute_branch_ratio(&self) -> Ratio {
        self.lines.values().map(LineCoverage::compute_branch_ratio).sum()
    }
}

/// Returns the files that contain measured code, in the record's order.
pub fn collect_file_lines<'run>(sources: &Sources<'run>) -> Vec<FileLines<'run>> {
    let mut files = BTreeMap::new();
    for function in &sources.record.coverage.functions {
        let file = function.file;
        let entry = files.entry(file).or_insert(FileLines { file, functions: Vec::new(), lines: BTreeMap::new() });
        add_function(sources, function, entry);
    }
    for FileLines { file, functions, lines } in files.values_mut() {
        lines.retain(|number, line| line.hits == 0 || sources.is_measured(*file, *number));
        // LCOV readers reject a function whose line has no count.
        functions.retain(|function| lines.contains_key(&function.line));
    }
    files.into_values().filter(|file| !file.lines.is_empty()).collect()
}

fn add_function<'run>(sources: &Sources<'run>, function: &'run FunctionCoverage, file_lines: &mut FileLines<'run>) {
    let get_start_line = |span: Span| sources.get_line_index(function.file).get_line_number(span.start);
    for entry in function.filter_obligations(Criterion::Function) {
        let (line, calls) = (get_start_line(entry.span), entry.hits.total());
        file_lines.functions.push(FunctionCalls { name: &function.name, line, calls, complexity: function.complexity });
    }
    for executed in
        function.filter_obligations(Criterion::Function).chain(function.filter_obligations(Criterion::Statement))
    {
        let line = file_lines.lines.entry(get_start_line(executed.span)).or_default();
        line.hits = line.hits.max(executed.hits.total());
    }
    let mut decisions: BTreeMap<Span, Vec<&Obligation>> = BTreeMap::new();
    for outcome in function.filter_obligations(Criterion::Branch) {
        decisions.entry(outcome.span).or_default().push(outcome);
    }
    for (span, outcomes) in decisions {
        let hits = outcomes.iter().map(|outcome| outcome.hits.total()).sum();
        let line = file_lines.lines.entry(get_start_line(span)).or_default();
        line.hits = line.hits.max(hits);
        line.decisions.push(outcomes);
    }
}

#[cfg(test)]
pub mod fixture {
    use super::*;
    use faultseed_model::coverage::Hits;
    use faultseed_model::{RunRecord, fixture};

    /// Creates a run with one function that was called twice. Its `if` was never true, so its `?` was never evaluated.
    pub fn create_covered_record() -> RunRecord {
        let text = "fn f(a: bool) {\n    if a {\n        go()?;\n    }\n}\n";
        let mut record = fixture::create_record().with_file("src/a&b.rs", text);
        let obligation = |criterion, code: &str, description: &str, unit| {
            let start = text.find(code).unwrap();
            let hits = Hits { unit, ..Hits::default() };
            Obligation { criterion, span: Span::from(start..start + code.len()), description: description.into(), hits }
        };
        let obligations = vec![
            obligation(Criterion::Function, "fn f", "call it", 2),
            obligation(Criterion::Statement, "if a", "run it", 2),
            obligation(Criterion::Branch, "a {", "take the `if`", 0),
            obligation(Criterion::Branch, "a {", "skip the `if`", 2),
            obligation(Criterion::Statement, "go()?;", "run it", 0),
            obligation(Criterion::Branch, "go()?", "succeed", 0),
            obligation(Criterion::Branch, "go()?", "fail", 0),
        ];
        for obligation in &obligations {
            let total = record.coverage.totals.entry(obligation.criterion).or_default();
            total.add_item(obligation.is_covered());
        }
        record.coverage.functions.push(FunctionCoverage {
            complexity: 3,
            obligations,
            ..FunctionCoverage::new(FileIndex(0), "f".into(), Span::from(0..text.len()))
        });
        record
    }
}
