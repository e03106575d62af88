//! Describes the code that a run did not measure. Results may contain untrusted text, which the caller must escape.

use crate::sources::Sources;
use crate::text::{format_count, format_number};
use crate::wording;
use faultseed_model::unmeasured::{UnexaminedChange, UnmeasuredCause, UnmeasuredRange};

pub fn describe_cause(cause: UnmeasuredCause) -> String {
    match cause {
        UnmeasuredCause::SkippedFile(kind) => format!("file skipped: {}", wording::describe_unseeded(kind)),
        UnmeasuredCause::Unseeded(kind) => wording::describe_unseeded(kind).into(),
        UnmeasuredCause::NoCoverage(reason) => format!("no coverage: {}", wording::describe_unmeasured(reason)),
    }
}

/// Describes the cause, and names the item or the error.
pub fn describe_range(range: &UnmeasuredRange<'_>) -> String {
    let suffix = if range.name.is_empty() { String::new() } else { format!(" ({})", range.name) };
    describe_cause(range.cause) + &suffix
}

/// Formats `:7` or `:7-9`, which follows a path.
pub fn format_line_suffix(first: u32, last: u32) -> String {
    if first == last { format!(":{first}") } else { format!(":{first}-{last}") }
}

/// Like [`format_line_suffix`]. It is empty for a skipped file.
pub fn format_range_suffix(range: &UnmeasuredRange<'_>) -> String {
    if range.is_skipped_file() { String::new() } else { format_line_suffix(*range.lines.start(), *range.lines.end()) }
}

/// Returns the first and the last changed line.
pub fn get_line_bounds(change: &UnexaminedChange<'_>) -> (u32, u32) {
    let get_line = |line: Option<&u32>| line.copied().unwrap_or_default();
    (get_line(change.lines.first()), get_line(change.lines.last()))
}

/// Formats `12 lines and 1 skipped file, apart from 40 not built`, or returns `None` if all code was measured.
pub fn summarize_unmeasured(sources: &Sources<'_>) -> Option<String> {
    let code = sources.get_unmeasured();
    code.iter_ranges().next()?;
    let line_count = code.count_lines(UnmeasuredRange::is_compiled);
    let mut summary = match code.iter_ranges().filter(|range| range.is_skipped_file()).count() {
        0 => format_count(line_count, "line"),
        file_count if line_count == 0 => format_count(file_count, "skipped file"),
        file_count => format!("{} and {}", format_count(line_count, "line"), format_count(file_count, "skipped file")),
    };
    match code.count_lines(|range| !range.is_compiled()) {
        0 => {}
        count => summary += &format!(", apart from {} not built", format_number(count)),
    }
    Some(summary)
}

/// Formats `3 changed lines could not be examined`, or returns `None` if `changes` is empty.
pub fn summarize_changes(changes: &[UnexaminedChange<'_>]) -> Option<String> {
    let line_count: usize = changes.iter().map(|change| change.lines.len()).sum();
    (line_count > 0).then(|| format!("{} could not be examined", format_count(line_count, "changed line")))
}
