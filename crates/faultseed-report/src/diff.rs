//! Renders a fault as a diff: abbreviated for display, or exact for `git apply`.

use crate::sources::Sources;
use crate::text;
use faultseed_model::{Fault, RunRecord};
use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

/// The maximum number of characters in each part of a line. It bounds the output for generated code.
const MAX_PART_WIDTH: usize = 160;
/// The maximum number of rows on each side. It bounds the output for a replaced function body.
const MAX_SIDE_ROWS: usize = 6;

/// The lines that a fault changes, truncated for display, with control characters escaped.
///
/// `Display` writes the `-` and `+` lines of a diff, each ending in a newline.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Diff {
    pub removed: Vec<DiffRow>,
    pub added: Vec<DiffRow>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum DiffRow {
    /// The text of the line is the concatenation of `before`, `changed` and `after`.
    Line { number: u32, before: String, changed: String, after: String },
    /// A placeholder for this number of omitted lines.
    Elision(usize),
}

impl Diff {
    pub fn from_fault(sources: &Sources<'_>, fault: &Fault) -> Diff {
        let line_index = sources.get_line_index(fault.file);
        let (original, replacement) = (sources.get_original_text(fault), fault.trim_replacement());
        let first_line = line_index.get_line_number(fault.span.start);
        let before = truncate_start(line_index.get_line_prefix(fault.span.start));
        let after = text::truncate_text(line_index.get_line_suffix(fault.span.end), MAX_PART_WIDTH);
        let (prefix_length, suffix_length) = measure_common_words(original, replacement);
        let (start, end) = (before.len() + prefix_length, suffix_length + after.len());
        let texts = [original, replacement].map(|middle| [&before, middle, &after].concat());
        let [old, new] = texts.each_ref().map(|text| split_lines(text, start..text.len() - end));
        let (head, tail) = count_common_ends(&old, &new, |a, b| a.concat() == b.concat());
        let side = |lines: &[[&str; 3]]| create_rows(first_line + head as u32, &lines[head..lines.len() - tail]);
        let deletes_lines = matches!(new.as_slice(), [only] if only.concat().trim().is_empty());
        Diff { removed: side(&old), added: if deletes_lines { Vec::new() } else { side(&new) } }
    }

    /// Iterates over all rows, each with its sign, `-` or `+`.
    pub fn rows(&self) -> impl Iterator<Item = (char, &DiffRow)> {
        self.removed.iter().map(|row| ('-', row)).chain(self.added.iter().map(|row| ('+', row)))
    }
}

/// Returns the byte lengths of the common prefix and suffix of `old` and `new`, in whole words.
fn measure_common_words(old: &str, new: &str) -> (usize, usize) {
    let [old, new] = [old, new].map(|text| text.split_inclusive(char::is_whitespace).collect::<Vec<_>>());
    let (head, tail) = count_common_ends(&old, &new, |a, b| a == b);
    (old[..head].concat().len(), old[old.len() - tail..].concat().len())
}

/// Returns the item counts of the common prefix, and of the common suffix of the remainder.
fn count_common_ends<Item>(old: &[Item], new: &[Item], is_equal: fn(&Item, &Item) -> bool) -> (usize, usize) {
    let head = old.iter().zip(new).take_while(|(a, b)| is_equal(a, b)).count();
    (head, old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| is_equal(a, b)).count())
}

/// Splits each line of `text` into its parts before, inside and after the byte range `changed`.
fn split_lines(text: &str, changed: Range<usize>) -> Vec<[&str; 3]> {
    let mut offset = 0;
    let lines = text.split('\n').map(|whole| {
        let line = whole.trim_end_matches('\r');
        let [start, end] = [changed.start, changed.end].map(|index| index.saturating_sub(offset).min(line.len()));
        offset += whole.len() + 1;
        [&line[..start], &line[start..end], &line[end..]]
    });
    lines.collect()
}

fn truncate_start(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth_back(MAX_PART_WIDTH) {
        Some((cut, dropped)) => format!("…{}", &text[cut + dropped.len_utf8()..]).into(),
        None => text.into(),
    }
}

fn create_rows(first_line: u32, lines: &[[&str; 3]]) -> Vec<DiffRow> {
    let row = |index: usize| {
        let [before, changed, after] = lines[index];
        let part =
            |part: &str| text::escape_control_characters(&text::truncate_text(part, MAX_PART_WIDTH)).into_owned();
        let before = text::escape_control_characters(&truncate_start(before)).into_owned();
        DiffRow::Line { number: first_line + index as u32, before, changed: part(changed), after: part(after) }
    };
    if lines.len() <= MAX_SIDE_ROWS {
        return (0..lines.len()).map(row).collect();
    }
    let shown = MAX_SIDE_ROWS - 2;
    (0..shown).map(row).chain([DiffRow::Elision(lines.len() - shown - 1), row(lines.len() - 1)]).collect()
}

impl fmt::Display for DiffRow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DiffRow::Line { before, changed, after, .. } => write!(formatter, "{before}{changed}{after}"),
            DiffRow::Elision(lines) => write!(formatter, "… {lines} more lines"),
        }
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rows().try_for_each(|(sign, row)| writeln!(formatter, "{sign}{row}"))
    }
}

/// Renders a patch that `git apply`, run in the workspace root, applies to seed `fault`.
///
/// It has no `diff --git` header. Git resolves the paths of such a patch from the repository root, and silently skips
/// the patch if the workspace is a subdirectory.
pub fn render_patch(record: &RunRecord, fault: &Fault) -> String {
    let file = record.file(fault.file);
    diffy::DiffOptions::new()
        .set_original_filename(format!("a/{}", file.path))
        .set_modified_filename(format!("b/{}", file.path))
        .create_patch(&file.text, &fault.apply(&file.text))
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::Diff;
    use crate::sources::Sources;
    use faultseed_model::fixture;

    fn render_diff(text: &str, original: &str, replacement: &str) -> String {
        let record = fixture::create_record().with_file("a.rs", text).with_fault(
            original,
            replacement,
            fixture::create_caught_verdict(),
        );
        Diff::from_fault(&Sources::new(&record), &record.faults[0].fault).to_string()
    }

    #[test]
    fn shows_whole_lines_without_bom_or_carriage_returns() {
        assert_eq!(render_diff("\u{feff}if a < b {\r\n}\r\n", "<", "<="), "-if a < b {\n+if a <= b {\n");
    }

    #[test]
    fn omits_unchanged_lines() {
        assert_eq!(render_diff("x(\n  a,\n  b,\n)\n", "x(\n  a,\n  b,\n)", "x(\n  a,\n  0,\n)"), "-  b,\n+  0,\n");
    }

    #[test]
    fn deleted_line_has_no_added_row() {
        assert_eq!(render_diff("{\n    go();\n}", "go();", ""), "-    go();\n");
    }

    #[test]
    fn change_at_the_end_of_a_long_span_is_shown() {
        let (old, new) = ("x + ".repeat(100) + "a < b", "x + ".repeat(100) + "a <= b");
        let shown = render_diff(&old, &old, &new);
        assert!(shown.contains("x + a < b\n") && shown.ends_with("x + a <= b\n"), "{shown}");
    }

    #[test]
    fn elides_the_middle_of_a_long_body() {
        let body = "{\n1\n2\n3\n4\n5\n6\n7\n}";
        assert_eq!(
            render_diff(&format!("f {body}"), body, "{ 0 }"),
            "-f {\n-1\n-2\n-3\n-… 4 more lines\n-}\n+f { 0 }\n"
        );
    }

    #[test]
    fn truncates_a_long_line_around_the_change() {
        let shown = render_diff(&format!("{0} < {0}", "é".repeat(5000)), "<", ">");
        assert!(shown.contains("é < é") && shown.contains("é > é") && shown.chars().count() < 700, "{shown}");
    }
}
