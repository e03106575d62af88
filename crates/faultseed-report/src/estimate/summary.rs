//! Assembles the sentences about an estimate into the blocks that the commands print.

use super::gates::render_gates;
use super::numbers::format_amount;
use super::{sentences, tables};
use crate::text::{self, format_count, join_lines};
use faultseed_estimate::Experiment;
use faultseed_model::RunRecord;
use faultseed_model::statistics::{Assessment, FailureGroup, FoundSource};

/// Distinguishes the estimate's seeds from the score, which counts every fault.
const ONE_PER_SITE: &str = " (one per site)";
/// The values of `found` for which examples are shown when the real value is unknown.
pub const EXAMPLE_FOUND_COUNTS: [u64; 2] = [10, 100];

/// Summarizes a run's `assessment` in one to three sentences.
pub fn list_headlines(assessment: &Assessment) -> Vec<String> {
    list_labeled_headlines(assessment, ONE_PER_SITE)
}

/// Renders the estimate and the gate results, for the end of a run.
pub fn render_summary(record: &RunRecord) -> String {
    join_lines(&describe_run(record)) + &render_gates(&record.estimate)
}

/// Renders the estimate with all statistics, the catch rates by class, package and file, and the gate results.
pub fn render_details(record: &RunRecord) -> String {
    let assessment = &record.estimate;
    let lines = [describe_run(record), tables::tabulate_statistics(assessment), tables::tabulate_rates(assessment)];
    join_lines(&lines.concat()) + &render_gates(assessment)
}

/// Like [`render_details`], for counts without a run record.
pub fn render_counts(assessment: &Assessment) -> String {
    join_lines(&[describe_assessment(assessment, ""), tables::tabulate_statistics(assessment)].concat())
        + &render_gates(assessment)
}

/// Formats the panic location of `group` and the names of its tests.
pub fn describe_failure_group(group: &FailureGroup) -> String {
    let tests = text::format_name_list(group.tests.iter().take(2), group.tests.len());
    group.location.as_ref().map_or_else(|| tests.clone(), |location| format!("{location} ({tests})"))
}

fn list_labeled_headlines(assessment: &Assessment, label: &str) -> Vec<String> {
    let rate = Some(sentences::describe_catch_rate(assessment, label));
    [rate, sentences::describe_escape_ratio(assessment), sentences::describe_remaining(assessment)]
        .into_iter()
        .flatten()
        .collect()
}

pub fn describe_run(record: &RunRecord) -> Vec<String> {
    let assessment = &record.estimate;
    [describe_assessment(assessment, ONE_PER_SITE), describe_failing_tests(assessment), sentences::list_caveats(record)]
        .concat()
}

fn describe_assessment(assessment: &Assessment, label: &str) -> Vec<String> {
    let estimate = &assessment.figures;
    let mut lines = list_labeled_headlines(assessment, label);
    if estimate.seeded == 0 || !assessment.population.is_representative() {
        return lines;
    }
    if assessment.found_source == FoundSource::None && estimate.mills_remaining.is_some() {
        let describe_example = |(found, verb): (u64, &str)| {
            let experiment = Experiment { found, ..estimate.into() };
            let remaining = experiment.estimate_mills_remaining()?;
            let bound = experiment.compute_upper_bound(estimate.level.to_alpha())?;
            Some(match experiment.missed_count() {
                0 => format!("If {found}: at most {bound}."),
                _ => format!("If {found}: about {}{verb}, at most {bound}.", format_amount(remaining)),
            })
        };
        let examples = EXAMPLE_FOUND_COUNTS.into_iter().zip([" remain", ""]).filter_map(describe_example);
        lines.push(format!("  {}", examples.collect::<Vec<_>>().join("   ")));
        lines.push("  Pass --found N (fixed ones included), or record them with `cargo faultseed found add`.".into());
    }
    lines.extend(sentences::describe_stratified(assessment));
    lines.extend(sentences::describe_confidence(assessment));
    lines
}

fn describe_failing_tests(assessment: &Assessment) -> Vec<String> {
    const MAX_GROUPS: usize = 10;
    let groups = &assessment.failure_groups;
    if groups.is_empty() || !assessment.population.is_representative() {
        return Vec::new();
    }
    let mut lines = vec![format!("With no fault seeded, tests fail at {}:", format_count(groups.len(), "location"))];
    lines.extend(groups.iter().take(MAX_GROUPS).map(|group| format!("  {}", describe_failure_group(group))));
    if groups.len() > MAX_GROUPS {
        lines.push(format!("  and {} more, listed in run.json", groups.len() - MAX_GROUPS));
    }
    let advice = match assessment.found_source {
        FoundSource::FailingTests => {
            "Each location counts as one real fault. Correct the count with --found N, faults fixed earlier included."
        }
        FoundSource::Ledger => "Only the ledger is counted. `cargo faultseed found import` adds any that it lacks.",
        FoundSource::User | FoundSource::None => return lines,
    };
    lines.push(format!("  {advice}"));
    lines
}
