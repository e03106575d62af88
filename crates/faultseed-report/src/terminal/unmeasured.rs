//! Renders the code that a run did not measure.

use super::buffer::{BOLD, DIM, PLAIN, TerminalBuffer, WARNING};
use crate::sources::Sources;
use crate::{text, unmeasured};
use camino::Utf8Path;
use faultseed_model::RunRecord;
use faultseed_model::unmeasured::UnmeasuredRange;

const MAX_CHANGED_RANGES: usize = 10;
const MAX_OUTSIDE_FILES: usize = 3;

/// Renders every unmeasured range on one line, with its reason.
pub fn render_unmeasured(record: &RunRecord, root: &Utf8Path) -> String {
    let (sources, mut buffer) = (Sources::new(record), TerminalBuffer::new(root));
    sources.get_unmeasured().iter_ranges().for_each(|range| write_range(&mut buffer, range, ""));
    if sources.get_unmeasured().iter_ranges().next().is_none() {
        buffer.push_plain("The run lists no unmeasured code.");
    }
    buffer.end_paragraph();
    write_unmeasured_totals(&mut buffer, &sources);
    buffer.finish().trim_end().to_owned() + "\n"
}

/// Renders `show` for line `number` of `range`, where no measured function encloses it.
pub fn render_unmeasured_line(range: &UnmeasuredRange<'_>, number: u32, root: &Utf8Path) -> String {
    let mut buffer = TerminalBuffer::new(root);
    buffer.push_line(&[(BOLD, &format!("{}:{number}", buffer.format_path(range.path)))]);
    write_reason(&mut buffer, range);
    buffer.finish()
}

pub fn write_reason(buffer: &mut TerminalBuffer<'_>, range: &UnmeasuredRange<'_>) {
    buffer.end_paragraph();
    buffer.push_line(&[(WARNING, "Not measured"), (PLAIN, &format!(": {}", unmeasured::describe_range(range)))]);
}

pub fn write_range(buffer: &mut TerminalBuffer<'_>, range: &UnmeasuredRange<'_>, indent: &str) {
    let location = buffer.format_path(range.path) + &unmeasured::format_range_suffix(range);
    buffer.push_plain(&format!("{indent}{location}: {}", unmeasured::describe_range(range)));
}

/// Writes the number of unmeasured lines, and the parts of the diff that were not examined.
pub fn write_unmeasured_totals(buffer: &mut TerminalBuffer<'_>, sources: &Sources<'_>) {
    if let Some(summary) = unmeasured::summarize_unmeasured(sources) {
        buffer.push_line(&[(BOLD, "Not measured: "), (PLAIN, &summary)]);
    }
    let changes = sources.get_unmeasured().list_unexamined_changes();
    if let Some(summary) = unmeasured::summarize_changes(&changes) {
        buffer.push_line(&[(WARNING, &summary), (PLAIN, ":")]);
    }
    for change in changes.iter().take(MAX_CHANGED_RANGES) {
        let (first, last) = unmeasured::get_line_bounds(change);
        let location = buffer.format_path(change.range.path) + &unmeasured::format_line_suffix(first, last);
        buffer.push_plain(&format!("  {location}: {}", unmeasured::describe_range(&change.range)));
    }
    if changes.len() > MAX_CHANGED_RANGES {
        buffer.push_plain(&format!("  and {}", text::format_count(changes.len() - MAX_CHANGED_RANGES, "more range")));
    }
    for files in sources.record.change.diff.iter().map(|diff| &diff.outside_files).filter(|files| !files.is_empty()) {
        let paths = files.iter().take(MAX_OUTSIDE_FILES).map(|path| buffer.format_path(path));
        let paths = text::format_name_list(paths, files.len());
        buffer.push_line(&[(PLAIN, "Changed, and in no target of this run: "), (DIM, &paths)]);
    }
}
