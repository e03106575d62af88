//! Renders the final output of `run`. The totals come last, so that they stay on the screen.

use super::buffer::{BOLD, PLAIN, TerminalBuffer};
use super::fault::write_miss;
use super::options::SummaryOptions;
use super::sections::{
    format_report_command, write_non_passing_tests, write_omissions, write_report_location, write_risk_ranking,
    write_score,
};
use super::timings::write_timings;
use super::unmeasured::write_unmeasured_totals;
use crate::sources::Sources;
use crate::{estimate, misses, text, wording};
use faultseed_model::RunRecord;

/// Up to this number of misses are all shown. Beyond it, this number of groups is shown.
const MAX_MISSES: usize = 10;
const MAX_STALE_ENTRIES: usize = 20;

pub fn render_summary(record: &RunRecord, options: &SummaryOptions<'_>) -> String {
    let (sources, mut buffer) = (Sources::new(record), TerminalBuffer::new(options.root));
    if !options.quiet {
        write_top_misses(&mut buffer, &sources, options);
        if record.count_verdicts().open_miss_count() as usize > MAX_MISSES {
            write_risk_ranking(&mut buffer, &sources);
        }
        super::suite::write_ineffective_tests(&mut buffer, record);
        write_omissions(&mut buffer, &sources, options);
        super::coverage::write_unmeasured_functions(&mut buffer, record);
    }
    if options.timings {
        write_timings(&mut buffer, record);
    }
    write_stale_suppressions(&mut buffer, record);
    write_non_passing_tests(&mut buffer, record);
    write_score(&mut buffer, record);
    if !record.coverage.totals.is_empty() {
        let totals = record.coverage.totals.iter().map(|(criterion, ratio)| {
            let (share, uncovered) =
                (text::format_percent(ratio.covered, ratio.total), text::format_number(ratio.total - ratio.covered));
            format!("{} {share} ({uncovered} left)", wording::get_criterion_name(*criterion))
        });
        buffer.push_line(&[(BOLD, "Coverage: "), (PLAIN, &totals.collect::<Vec<_>>().join(", "))]);
    }
    write_unmeasured_totals(&mut buffer, &sources);
    for limit in wording::list_run_limits(record) {
        buffer.push_plain(&limit);
    }
    if record.count_verdicts().scored_count() > 0 || !record.estimate.gates.is_empty() {
        buffer.end_paragraph();
        buffer.push_rendered(&estimate::render_summary(record));
    }
    write_report_location(&mut buffer, options);
    buffer.finish()
}

fn write_top_misses(buffer: &mut TerminalBuffer<'_>, sources: &Sources<'_>, options: &SummaryOptions<'_>) {
    let groups = misses::group_misses(sources);
    let total = sources.record.count_verdicts().open_miss_count() as usize;
    if total <= MAX_MISSES {
        return groups
            .iter()
            .flat_map(misses::MissGroup::members)
            .for_each(|miss| write_miss(buffer, sources, miss, &[]));
    }
    let shown = &groups[..groups.len().min(MAX_MISSES)];
    for group in shown {
        write_miss(buffer, sources, &group.representative, &group.others);
    }
    buffer.end_paragraph();
    let (total, gaps) = (text::format_number(total), text::format_count(groups.len(), "gap"));
    let suffix = if shown.len() < groups.len() {
        format!("; above are the {} most important", shown.len())
    } else {
        String::new()
    };
    buffer.push_line(&[(BOLD, &format!("The {total} misses come from {gaps} in the tests{suffix}."))]);
    buffer.push_plain(&format!(
        "To see every miss, open the report or run: {}",
        format_report_command(options, "misses")
    ));
}

fn write_stale_suppressions(buffer: &mut TerminalBuffer<'_>, record: &RunRecord) {
    if record.stale.is_empty() {
        return;
    }
    buffer.push_heading("Stale suppressions");
    // Comments come first, because `accept --prune` cannot remove them.
    let (comments, entries): (Vec<_>, Vec<_>) = record.stale.iter().partition(|stale| stale.accepted.is_none());
    for stale in comments.iter().chain(&entries).take(MAX_STALE_ENTRIES) {
        buffer.push_plain(&format!("  {}:{}: {}", buffer.format_path(&stale.path), stale.line, stale.message));
    }
    if record.stale.len() > MAX_STALE_ENTRIES {
        buffer.push_plain(&format!(
            "  and {} more, under `stale` in run.json",
            text::format_number(record.stale.len() - MAX_STALE_ENTRIES)
        ));
    }
    if !entries.is_empty() {
        buffer.push_line(&[(BOLD, "  help: "), (PLAIN, "`cargo faultseed accept --prune` removes the accepted ones")]);
    }
}
