//! Renders individual faults as source snippets.

use super::buffer::{BOLD, DIM, FAILURE, PLAIN, SUCCESS, TerminalBuffer, WARNING};
use super::provenance::write_provenance;
use super::sections::write_score;
use super::shell::{as_strs, format_shell_command, format_test_command};
use crate::diff::Diff;
use crate::misses::{self, Miss};
use crate::sources::Sources;
use crate::{text, wording};
use camino::Utf8Path;
use faultseed_model::{EvaluatedFault, RunRecord, Verdict};

/// The maximum number of misses listed under the representative of their group.
const MAX_RELATED_MISSES: usize = 3;

/// Renders `show ID`: the change, the verdict, its provenance, and the commands that reproduce it.
///
/// `show_flags` are the flags with which `show` finds the same run.
pub fn render_fault(record: &RunRecord, evaluated: &EvaluatedFault, root: &Utf8Path, show_flags: &[String]) -> String {
    let (sources, mut buffer) = (Sources::new(record), TerminalBuffer::new(root));
    let operator = format!("{} ({})", evaluated.fault.operator, evaluated.fault.class.name());
    write_fault_snippet(&mut buffer, &sources, evaluated, vec![("operator", operator)]);
    let mut killing_test = None;
    match &evaluated.verdict {
        Verdict::Caught { by, output, .. } => {
            killing_test = by.map(|by| record.test(by));
            if !output.trim().is_empty() {
                buffer.push_heading("The end of the test's output");
                buffer.push_output(output, usize::MAX);
            }
        }
        Verdict::Missed { tests, test_count, .. } if !tests.is_empty() => {
            buffer.push_heading("Tests that ran it and passed");
            for test in tests.iter().map(|test| record.test(*test)) {
                let target = format!(" ({} {})", test.package, test.target);
                buffer.push_line(&[(PLAIN, &format!("  {}", test.label())), (DIM, &target)]);
            }
            if *test_count as usize > tests.len() {
                buffer.push_plain(&format!("  and {} more", text::format_number(*test_count as usize - tests.len())));
            }
        }
        _ => {}
    }
    if let Some(provenance) = &evaluated.provenance {
        write_provenance(&mut buffer, record, provenance);
    }

    let id = wording::format_short_id(evaluated.fault.id);
    let show =
        format_shell_command(["cargo", "faultseed", "show", &id, "--patch"].into_iter().chain(as_strs(show_flags)));
    let git = if buffer.format_path("".into()).is_empty() {
        "git".into()
    } else {
        format_shell_command(["git", "-C", root.as_str()])
    };
    buffer.push_heading("To reproduce it");
    buffer.push_plain(&format!("  {show} | {git} apply"));
    buffer.push_plain(&format!("  {}", format_test_command(record, killing_test)));
    buffer.push_plain(&format!("  {show} | {git} apply --reverse"));
    buffer.finish()
}

/// Renders every unaccepted miss, in rank order.
pub fn render_all_misses(record: &RunRecord, root: &Utf8Path) -> String {
    let (sources, mut buffer) = (Sources::new(record), TerminalBuffer::new(root));
    for miss in misses::group_misses(&sources).iter().flat_map(misses::MissGroup::members) {
        write_miss(&mut buffer, &sources, miss, &[]);
    }
    write_score(&mut buffer, record);
    buffer.finish()
}

/// `related` lists the misses that the same new test would probably catch.
pub fn write_miss(buffer: &mut TerminalBuffer<'_>, sources: &Sources<'_>, miss: &Miss<'_>, related: &[Miss<'_>]) {
    let mut notes = Vec::new();
    if !related.is_empty() {
        let others = text::format_count(related.len(), "other fault");
        notes.push(match miss.fault.low_priority {
            Some(_) => ("same gap", format!("{others} of low priority in this function")),
            None => ("same gap", format!("one test may also catch {others}")),
        });
    }
    for other in related.iter().take(MAX_RELATED_MISSES) {
        let (location, id) =
            (buffer.format_location(sources.locate_fault(other.fault)), wording::format_short_id(other.fault.id));
        notes.push(("", format!("{location}: {} [{id}]", other.fault.description)));
    }
    write_fault_snippet(buffer, sources, &sources.record.faults[miss.index], notes);
}

fn write_fault_snippet(
    buffer: &mut TerminalBuffer<'_>,
    sources: &Sources<'_>,
    evaluated: &EvaluatedFault,
    extra_notes: Vec<(&str, String)>,
) {
    let (record, fault) = (sources.record, &evaluated.fault);
    let (style, verdict) = match evaluated.verdict {
        Verdict::Caught { .. } => (SUCCESS, "caught"),
        Verdict::Missed { .. } => (FAILURE, "missed"),
        Verdict::Unscored(_) => (WARNING, "unscored"),
        Verdict::NotEvaluated => (WARNING, "not evaluated"),
    };
    let mut notes = wording::list_verdict_notes(record, evaluated);
    notes.extend(extra_notes);
    buffer.end_paragraph();
    let label = format!("{verdict}[{}]", wording::format_short_id(fault.id));
    buffer.push_line(&[(style, &label), (BOLD, &format!(": {}", wording::describe_change(fault)))]);
    buffer.push_snippet(sources.locate_fault(fault), &Diff::from_fault(sources, fault), &notes);
}
