//! Selects faults that resemble human mistakes, and applies them to the source text.

use super::key::PlantedFault;
use faultseed_model::{Fault, FileIndex, LineIndex, RunRecord, Span, Verdict};
use std::collections::BTreeMap;

/// Operators that are never planted: nobody writes `if false`, or an early `return`, by mistake.
pub const CONSPICUOUS_OPERATORS: [&str; 5] =
    ["function-body", "forced-condition", "match-arm", "skipped-loop", "failing-step"];
/// The maximum growth of the source. A plausible mistake adds at most an operator or a short word.
const MAX_ADDED_BYTES: usize = 6;

#[derive(Clone, PartialEq)]
pub struct PlantCandidate<'run> {
    pub fault: &'run Fault,
    /// The innermost enclosing function.
    function: Span,
    /// The fault's span, or its whole line if the fault would leave the line blank.
    replaced: Span,
}

impl PlantCandidate<'_> {
    pub fn shares_function_with(&self, other: &PlantCandidate<'_>) -> bool {
        self.fault.file == other.fault.file && self.function.overlaps(other.function)
    }
}

/// Returns the plausible faults of `record`, shuffled with `seed`.
pub fn list_candidates(record: &RunRecord, seed: u64) -> Vec<PlantCandidate<'_>> {
    let faults = record.faults.iter().filter(|evaluated| !matches!(evaluated.verdict, Verdict::Unscored(_)));
    let mut candidates: Vec<_> = faults.filter_map(|evaluated| create_candidate(record, &evaluated.fault)).collect();
    candidates.sort_by_cached_key(|candidate| candidate.fault.get_shuffle_key(seed));
    candidates
}

fn create_candidate<'run>(record: &RunRecord, fault: &'run Fault) -> Option<PlantCandidate<'run>> {
    let file = record.file(fault.file);
    if file.path.starts_with("..") || !is_plausible(fault, &file.text[fault.span.range()]) {
        return None;
    }
    let enclosing = file.functions.iter().map(|function| function.span).filter(|span| span.contains(fault.span));
    let function = enclosing.min_by_key(|span| span.size())?;
    let (before, after) = (&file.text[..fault.span.start as usize], &file.text[fault.span.end as usize..]);
    let (indent, rest) = (before.rsplit('\n').next()?, after.split_inclusive('\n').next()?);
    let empties_line = [indent, fault.trim_replacement(), rest].iter().all(|text| text.trim().is_empty());
    let whole_line = Span::from(before.len() - indent.len()..fault.span.end as usize + rest.len());
    Some(PlantCandidate { fault, function, replaced: if empties_line { whole_line } else { fault.span } })
}

fn is_plausible(fault: &Fault, original: &str) -> bool {
    let count_defaults = |text: &str| text.matches("Default::default()").count();
    !CONSPICUOUS_OPERATORS.contains(&fault.operator.as_str())
        && count_defaults(fault.trim_replacement()) <= count_defaults(original)
        && fault.trim_replacement().len() <= original.len() + MAX_ADDED_BYTES
}

/// Returns the modified text of each affected file, and the resulting locations in the order of `selected`.
pub fn apply_faults(
    record: &RunRecord,
    selected: &[PlantCandidate<'_>],
) -> (BTreeMap<FileIndex, String>, Vec<PlantedFault>) {
    let mut sorted = Vec::from_iter(selected.iter().enumerate());
    sorted.sort_by_key(|(_, candidate)| (candidate.fault.file, candidate.replaced));
    let (mut texts, mut planted) = (BTreeMap::new(), BTreeMap::new());
    for file_faults in sorted.chunk_by(|a, b| a.1.fault.file == b.1.fault.file) {
        let index = file_faults[0].1.fault.file;
        let file = record.file(index);
        let (mut text, mut copied_offset, mut spans) = (String::new(), 0, Vec::new());
        for (_, PlantCandidate { fault, function, replaced }) in file_faults {
            text += &file.text[copied_offset..replaced.start as usize];
            let start = text.len() as u32;
            text += if *replaced == fault.span { fault.trim_replacement() } else { "" };
            let end = text.len() as u32;
            // A deleted line may be reported at the preceding or the following line.
            let first = if *replaced == fault.span { start } else { start - 1 };
            let function_range =
                (start - (replaced.start - function.start), end + function.end.saturating_sub(replaced.end));
            spans.push(((first, end), function_range));
            copied_offset = replaced.end as usize;
        }
        text += &file.text[copied_offset..];
        let line_index = LineIndex::new(&text);
        let to_line_range =
            |(start, end): (u32, u32)| line_index.get_line_number(start)..=line_index.get_line_number(end);
        for ((position, candidate), (fault_range, function)) in file_faults.iter().zip(spans) {
            let (file, description) = (file.path.clone(), candidate.fault.description.clone());
            let (lines, function_lines) = (to_line_range(fault_range), to_line_range(function));
            planted.insert(position, PlantedFault { file, lines, function_lines, description });
        }
        texts.insert(index, text);
    }
    (texts, planted.into_values().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use faultseed_model::fixture::{create_caught_verdict, create_record};

    #[test]
    fn deleted_statement_removes_its_line_and_shifts_later_lines() {
        let (first, second) = ("fn f() {\r\n    a();\r\n    b();\r\n}\r\n", "fn g() {\r\n    1 < 2\r\n}\r\n");
        let mut record = create_record().with_file("src/lib.rs", &[first, second].concat());
        record = record.with_fault("b();", "", create_caught_verdict()).with_fault("<", "<=", create_caught_verdict());
        let functions = &mut record.files[0].functions;
        functions.push(functions[0].clone());
        (functions[0].span.end, functions[1].span.start) = (first.len() as u32 - 2, first.len() as u32);
        let (texts, planted) = apply_faults(&record, &list_candidates(&record, 0));
        assert_eq!(texts[&FileIndex(0)], "fn f() {\r\n    a();\r\n}\r\nfn g() {\r\n    1 <= 2\r\n}\r\n");
        let mut lines: Vec<_> = planted.iter().map(|fault| (*fault.lines.start(), *fault.lines.end())).collect();
        lines.sort();
        assert_eq!(lines, [(2, 3), (5, 5)]);
    }
}
