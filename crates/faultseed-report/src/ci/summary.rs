//! The text of the pull request comment and the job summary.

use super::markdown::{encode_url_path, format_code_span, format_diff_block, format_prose};
use crate::diff;
use crate::misses::{self, Miss, MissGroup};
use crate::sources::Sources;
use crate::text::{self, format_count, format_number, format_percent};
use crate::{estimate, unmeasured, wording};
use faultseed_model::change::{Diff, HistoryEntry};
use faultseed_model::coverage::{Criterion, Ratio};
use faultseed_model::statistics::Unexamined;
use faultseed_model::unmeasured::UnexaminedChange;
use faultseed_model::{Completion, RunRecord, Test, VerdictCounts};
use std::collections::{BTreeMap, BTreeSet};

/// The maximum size of the summary. GitHub limits a comment to 65,536 characters.
const MAX_SUMMARY_BYTES: usize = 60_000;
/// The limits on the groups of misses that are shown with their diffs.
const MAX_DETAILED_GROUPS: usize = 8;
const MAX_DETAILED_BYTES: usize = 25_000;
/// The maximum number of items in a list outside `<details>`.
const MAX_LIST_ITEMS: usize = 5;

pub fn render_summary(record: &RunRecord) -> String {
    let sources = Sources::new(record);
    let groups = misses::group_new_misses(&sources);
    let unexamined = sources.get_unmeasured().list_unexamined_changes();
    let mut problems = list_problems(record);
    problems.extend(describe_unexamined_changes(record, &unexamined));
    let (result, counts) = (describe_result(&sources, &unexamined), describe_counts(record, &unexamined).join(" "));
    let is_change = record.scope.since.is_some();
    if is_change && groups.is_empty() && problems.is_empty() {
        return format!("**faultseed: {result}.** {counts}\n");
    }

    let failed = if record.estimate.passes_gates() { "" } else { "a gate failed; " };
    if record.is_coverage_run() && !is_change {
        let blocks = [
            vec![format!("### faultseed: {failed}coverage, with no faults seeded")],
            problems,
            vec![describe_coverage(&sources)],
        ];
        return blocks.concat().join("\n\n") + "\n";
    }
    let mut blocks = vec![format!("### faultseed: {failed}{result}"), counts];
    blocks.extend(problems);
    if !is_change {
        let estimate =
            join_sentences([estimate::list_headlines(&record.estimate), estimate::list_caveats(record)].concat());
        blocks.extend([format!("**Estimate:** {estimate}"), describe_coverage(&sources)]);
    }
    let details = (1..=MAX_DETAILED_GROUPS)
        .zip(&groups)
        .map(|(number, group)| format!("**{number}.** {}", render_miss_group(&sources, group)));
    let shown = take_within_size(details, MAX_DETAILED_BYTES);
    let (shown_groups, other_groups) = groups.split_at(shown.len());
    blocks.extend(shown);
    blocks.extend(record.change.diff.iter().map(|diff| describe_diff_coverage(&sources, diff)));
    if let Some(base) = record.change.base.as_ref().filter(|_| is_change) {
        let estimate = estimate::list_headlines(&base.estimate);
        blocks.push(format!(
            "**The base's estimate**{}, not this change's: {}",
            format_commit_suffix(&base.summary),
            join_sentences(estimate)
        ));
    }
    blocks.push(format!("<sub>{}</sub>", render_footer(record)));
    blocks.retain(|block| !block.is_empty());
    let mut markdown = blocks.join("\n\n") + "\n";

    let rest =
        shown_groups.iter().flat_map(|group| &group.others).chain(other_groups.iter().flat_map(MissGroup::members));
    append_collapsed_list(&mut markdown, "More misses", &rest.collect::<Vec<_>>(), &sources);
    let all = misses::group_misses(&sources);
    let old: Vec<&Miss> = all.iter().flat_map(MissGroup::members).filter(|miss| !miss.is_new).collect();
    append_collapsed_list(&mut markdown, "Misses that are not new", &old, &sources);
    markdown
}

/// Returns the run that `record` is compared with, and its display name.
fn find_previous_run(record: &RunRecord) -> Option<(&HistoryEntry, &'static str)> {
    let change = &record.change;
    change
        .base
        .as_ref()
        .map(|base| (&base.summary, "the base"))
        .or(change.history.last().map(|value| (value, "the last run")))
}

fn format_commit_suffix(entry: &HistoryEntry) -> String {
    entry
        .commit
        .as_ref()
        .map(|commit| format!(" at {}", format_code_span(commit.get(..10).unwrap_or(commit))))
        .unwrap_or_default()
}

fn join_sentences(sentences: Vec<String>) -> String {
    sentences.iter().take(2 * MAX_LIST_ITEMS).map(|sentence| format_prose(sentence)).collect::<Vec<_>>().join(" ")
}

fn describe_result(sources: &Sources<'_>, unexamined: &[UnexaminedChange<'_>]) -> String {
    let record = sources.record;
    let verdicts = describe_verdicts(record);
    let Some(summary) = unmeasured::summarize_changes(unexamined) else { return verdicts };
    if record.new_misses().next().is_some() {
        format!("{summary}; {verdicts}")
    } else if sources.get_unmeasured().list_evidence().iter().any(|evaluated| evaluated.verdict.is_scored()) {
        format!("{summary}; in the others, {verdicts}")
    } else {
        summary
    }
}

fn describe_verdicts(record: &RunRecord) -> String {
    let counts = record.count_verdicts();
    let is_compared = find_previous_run(record).is_some() || counts.accepted > 0;
    let misses = match record.new_misses().count() {
        _ if record.faults.is_empty() && record.scope.since.is_some() => "no faults to seed in this change".into(),
        _ if counts.scored_count() == 0 => return "no fault was evaluated".into(),
        0 if is_compared => "no new misses".into(),
        0 => "no fault was missed".into(),
        new if is_compared => format!("{} newly missed", format_count(new, "fault")),
        new => format!("{} missed", format_count(new, "fault")),
    };
    match record.faults.iter().filter(|evaluated| evaluated.is_unevaluated()).count() {
        0 => misses,
        count => format!("{misses}, with {} not evaluated", format_number(count)),
    }
}

/// Lists the unexamined changed lines with their reasons.
fn describe_unexamined_changes(record: &RunRecord, changes: &[UnexaminedChange<'_>]) -> Option<String> {
    let describe_change = |change: &UnexaminedChange<'_>| {
        let (first, last) = unmeasured::get_line_bounds(change);
        let location = record.to_repository_path(change.range.path) + &unmeasured::format_line_suffix(first, last);
        format!("{} ({})", format_code_span(&location), unmeasured::describe_cause(change.range.cause))
    };
    let ranges = text::format_name_list(changes.iter().take(2 * MAX_LIST_ITEMS).map(describe_change), changes.len());
    (!changes.is_empty()).then(|| format!("**Not examined:** {ranges}."))
}

fn describe_counts(record: &RunRecord, unexamined: &[UnexaminedChange<'_>]) -> Vec<String> {
    let (counts, change) = (record.count_verdicts(), &record.change);
    let scope = if record.scope.since.is_some() { " for this change" } else { "" };
    let mut lines = vec![match counts {
        _ if record.faults.is_empty() => "Nothing was tested.".into(),
        VerdictCounts { caught: 0, missed: 0, .. } => {
            format!("None of the {} could be scored.", format_count(record.faults.len(), "fault"))
        }
        VerdictCounts { caught, .. } if !unexamined.is_empty() => format!(
            "The tests caught {} of {} seeded{scope}, which is no evidence for the unexamined lines.",
            format_number(caught),
            format_count(counts.scored_count(), "fault")
        ),
        VerdictCounts { caught, .. } => format!(
            "The tests caught {} of {} seeded{scope} ({}{}).",
            format_number(caught),
            format_count(counts.scored_count(), "fault"),
            format_percent(caught, counts.scored_count()),
            wording::format_limit_catches(record)
        ),
    }];
    lines.extend(
        (counts.accepted > 0)
            .then(|| format!("Accepted misses, which count as missed: {}.", format_number(counts.accepted))),
    );
    if let Some((entry, name)) = find_previous_run(record) {
        if entry.compute_catch_rate().is_some() {
            let rate = format_percent(entry.caught, entry.caught.saturating_add(entry.missed));
            lines.push(format!("In {name}{} they caught {rate} overall.", format_commit_suffix(entry)));
        }
        let transitions = [
            (change.regressed.len(), "caught before and missed now"),
            (change.fixed.len(), "missed before and caught now"),
            (change.old_misses.len(), "missed and not new"),
        ];
        let transitions = transitions
            .iter()
            .filter(|(size, _)| *size > 0)
            .map(|(size, label)| format!("{} {label}", format_number(*size)));
        let transitions = transitions.collect::<Vec<_>>().join(", ");
        lines.extend((!transitions.is_empty()).then(|| format!("Against {name}: {transitions}.")));
    }
    if record.estimate.passes_gates() {
        lines.extend(estimate::summarize_gates(&record.estimate));
        // Unmeasured lines have their own paragraph.
        let has_other_gap =
            |gap: &Unexamined| gap.count_scored_faults() < gap.fault_count || !gap.skipped_files.is_empty();
        let qualified = record.estimate.gates.iter().filter(|result| result.unexamined.iter().any(has_other_gap));
        let qualified = qualified.take(MAX_LIST_ITEMS);
        lines.extend(qualified.map(|result| format_prose(&estimate::describe_gate(&record.estimate, result)) + "."));
    }
    if let Some(files) = change.diff.as_ref().map(|diff| &diff.outside_files).filter(|files| !files.is_empty()) {
        let paths = files.iter().take(MAX_LIST_ITEMS).map(|path| format_code_span(&record.to_repository_path(path)));
        lines.push(format!("Changed, and in no target of this run: {}.", text::format_name_list(paths, files.len())));
    }
    if let Some(files) = change.diff.as_ref().map(|diff| &diff.test_files).filter(|files| !files.is_empty()) {
        let names = text::format_name_list(
            files.iter().take(MAX_LIST_ITEMS).map(|path| format_code_span(path.as_str())),
            files.len(),
        );
        lines.push(match change.base {
            Some(_) => format!("Tests changed in {names}, so whatever they caught in the base was evaluated again."),
            None => {
                format!("**Tests changed** in {names}; without `--base`, nothing checks that they still catch as much.")
            }
        });
    }
    lines
}

/// Lists failed gates, failing tests and an early stop.
fn list_problems(record: &RunRecord) -> Vec<String> {
    let failing = record.tests.iter().filter(|test| test.baseline_status.is_failing());
    let total = failing.clone().count();
    let describe_failure = |test: &Test| {
        format!(
            "{} {}",
            format_code_span(&test.label()),
            format_prose(&wording::describe_baseline_status(&test.baseline_status))
        )
    };
    let names = text::format_name_list(failing.take(MAX_LIST_ITEMS).map(describe_failure), total);
    let failing = (total > 0).then(|| format!("**Problems with tests:** {names}."));
    let unevaluated = format_count(record.count_verdicts().not_evaluated, "fault");
    let early_stop = (record.completion != Completion::Finished)
        .then(|| format!("**Stopped early**, with {unevaluated} not evaluated."));
    let gates = record.estimate.gates.iter().filter(|gate| gate.outcome.is_failure()).take(2 * MAX_LIST_ITEMS);
    let gates = gates
        .map(|gate| format!("**Gate failed:** {}.", format_prose(&estimate::describe_gate(&record.estimate, gate))));
    gates.chain(failing).chain(early_stop).collect()
}

/// Formats `path:line`, as a link if the repository URL and the commit are known.
fn format_source_link(sources: &Sources<'_>, miss: &Miss<'_>) -> String {
    let record = sources.record;
    let location = sources.locate_fault(miss.fault);
    let (path, line) = (record.to_repository_path(location.path), location.start.line);
    let label = format_code_span(&format!("{path}:{line}"));
    let repository = record.change.repository_url.as_ref().and_then(|url| url.split_once("://"));
    match (repository, &record.commit) {
        (Some((scheme @ ("http" | "https"), repository)), Some(commit))
            if commit.bytes().all(|value| value.is_ascii_hexdigit()) =>
        {
            let repository = encode_url_path(repository).replace("%3A", ":");
            format!("[{label}]({scheme}://{repository}/blob/{commit}/{}#L{line})", encode_url_path(&path))
        }
        _ => label,
    }
}

fn render_miss_group(sources: &Sources<'_>, group: &MissGroup<'_>) -> String {
    let (record, miss) = (sources.record, &group.representative);
    let fault = miss.fault;
    let mut note = format!(
        "**{}:** {}.",
        capitalize(wording::get_cause_label(miss.cause)),
        format_prose(&wording::describe_cause(miss.cause))
    );
    if record.change.regressed.contains(&fault.id) {
        note += " **It was caught before.**";
    }
    if let Some(reason) = fault.low_priority {
        note += &format!(" Low priority: {}.", reason.describe());
    }
    if miss.test_count > 0 {
        let names = miss.tests.iter().take(2).map(|test| format_code_span(&record.test(*test).label()));
        note += &format!(" Run by {}.", text::format_name_list(names, miss.test_count as usize));
    }
    if !group.others.is_empty() {
        note += &format!(" The same gap lets {} more through.", format_number(group.others.len()));
    }
    let diff = format_diff_block(&diff::Diff::from_fault(sources, fault).to_string());
    let id = format_code_span(&wording::format_short_id(fault.id));
    format!(
        "{} in {} (fault {id})\n{diff}\n{note}",
        format_source_link(sources, miss),
        format_code_span(&fault.function)
    )
}

fn capitalize(label: &str) -> String {
    label[..1].to_uppercase() + &label[1..]
}

fn format_ratio(criterion: Criterion, Ratio { covered, total }: Ratio) -> String {
    let name = wording::get_criterion_name(criterion);
    format!("{name} {} ({} of {})", format_percent(covered, total), format_number(covered), format_number(total))
}

fn describe_coverage(sources: &Sources<'_>) -> String {
    let record = sources.record;
    let before = find_previous_run(record).map(|(entry, _)| &entry.coverage);
    let format_criterion = |(criterion, current): (&Criterion, &Ratio)| {
        let format_percent = |ratio: &Ratio| format_percent(ratio.covered, ratio.total);
        let previous = before
            .and_then(|totals| totals.get(criterion))
            .map(format_percent)
            .filter(|previous| *previous != format_percent(current));
        format_ratio(*criterion, *current) + &previous.map(|previous| format!(", was {previous}")).unwrap_or_default()
    };
    let figures: Vec<String> =
        record.coverage.totals.iter().filter(|(_, value)| value.total > 0).map(format_criterion).collect();
    let coverage = (!figures.is_empty()).then(|| format!("**Coverage:** {}.", figures.join("; ")));
    let unmeasured = unmeasured::summarize_unmeasured(sources).map(|summary| format!("**Not measured:** {summary}."));
    Vec::from_iter(coverage.into_iter().chain(unmeasured)).join(" ")
}

fn describe_diff_coverage(sources: &Sources<'_>, diff: &Diff) -> String {
    let record = sources.record;
    let mut totals: BTreeMap<Criterion, Ratio> = BTreeMap::new();
    let mut never_run = BTreeSet::new();
    for function in &record.coverage.functions {
        let path = &record.file(function.file).path;
        let Some(changed) = diff.lines.get(path) else { continue };
        for obligation in &function.obligations {
            let line = sources.get_line_index(function.file).get_line_number(obligation.span.start);
            if changed.intersects(line..=line)
                && matches!(obligation.criterion, Criterion::Statement | Criterion::Branch)
                && (!obligation.is_covered() || sources.is_measured(function.file, line))
            {
                let is_covered = obligation.is_covered();
                totals.entry(obligation.criterion).or_default().add_item(is_covered);
                never_run.extend((!is_covered && obligation.criterion == Criterion::Statement).then_some((path, line)));
            }
        }
    }
    if totals.is_empty() {
        return String::new();
    }
    let figures: Vec<String> = totals.into_iter().map(|(criterion, total)| format_ratio(criterion, total)).collect();
    let format_location = |(path, line): &(&camino::Utf8PathBuf, u32)| {
        format_code_span(&format!("{}:{line}", record.to_repository_path(path)))
    };
    let locations = text::format_name_list(never_run.iter().take(MAX_LIST_ITEMS).map(format_location), never_run.len());
    let never_run = if never_run.is_empty() { String::new() } else { format!(" Never run: {locations}.") };
    let scope = if sources.get_unmeasured().list_unexamined_changes().is_empty() { "" } else { "measured " };
    format!("**Coverage of the {scope}changed lines:** {}.{never_run}", figures.join("; "))
}

fn render_footer(record: &RunRecord) -> String {
    let mut notes = wording::list_run_limits(record);
    let unscored = record.count_verdicts().unscored;
    notes.extend((unscored > 0).then(|| format!("{} could not be scored.", format_count(unscored, "fault"))));
    notes.push("`cargo faultseed show ID` explains a fault.".into());
    join_sentences(notes)
}

/// Returns the longest prefix of `items` that fits in `max_bytes`.
fn take_within_size(items: impl Iterator<Item = String>, max_bytes: usize) -> Vec<String> {
    let mut used = 0;
    let fits = |item: &String| {
        used += item.len();
        used <= max_bytes
    };
    items.take_while(fits).collect()
}

fn append_collapsed_list(markdown: &mut String, title: &str, misses: &[&Miss<'_>], sources: &Sources<'_>) {
    const WRAPPER_BYTES: usize = 200;
    let item = |miss: &&Miss<'_>| {
        let (description, cause) = (format_prose(&miss.fault.description), wording::get_cause_label(miss.cause));
        format!("- {}: {description} ({cause})\n", format_source_link(sources, miss))
    };
    if misses.is_empty() {
        return;
    }
    let mut items =
        take_within_size(misses.iter().map(item), MAX_SUMMARY_BYTES.saturating_sub(markdown.len() + WRAPPER_BYTES));
    if items.len() < misses.len() {
        items.push(format!("- {} more in the full report\n", format_number(misses.len() - items.len())));
    }
    *markdown += &format!(
        "\n<details><summary>{title} ({})</summary>\n\n{}\n</details>\n",
        format_number(misses.len()),
        items.concat()
    );
}
