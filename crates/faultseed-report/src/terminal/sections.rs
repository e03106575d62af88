//! The sections that several terminal reports share.

use super::buffer::{BOLD, DIM, FAILURE, PLAIN, SUCCESS, TerminalBuffer, WARNING};
use super::options::SummaryOptions;
use super::shell::{format_shell_command, format_test_command};
use crate::risk::RiskRanking;
use crate::sources::Sources;
use crate::totals::{self, Omission};
use crate::{text, wording};
use faultseed_model::{BaselineStatus, RunRecord, Test, Verdict};
use std::collections::BTreeMap;

const MAX_RISKS: usize = 5;
const MAX_EXPLAINED_TESTS: usize = 10;
const MAX_OUTPUT_LINES: usize = 8;
const MAX_NAMES: usize = 3;

pub fn write_report_location(buffer: &mut TerminalBuffer<'_>, options: &SummaryOptions<'_>) {
    buffer.end_paragraph();
    buffer.push_line(&[(BOLD, "Report: "), (PLAIN, options.output.join("index.html").as_str())]);
}

/// Formats the command that prints the saved run in `format`.
pub fn format_report_command(options: &SummaryOptions<'_>, format: &str) -> String {
    format_shell_command(["cargo", "faultseed", "report", options.output.as_str(), "--format", format])
}

pub fn write_risk_ranking(buffer: &mut TerminalBuffer<'_>, sources: &Sources<'_>) {
    let ranking = RiskRanking::from_record(sources.record);
    let risky: Vec<_> = ranking.functions.iter().take(MAX_RISKS).filter(|risk| risk.score > 0.0).collect();
    if risky.len() < 2 {
        return;
    }
    buffer.push_heading("Where to test next");
    for risk in risky {
        let location = format!("  {} ", buffer.format_location(sources.locate(risk.file, risk.span)));
        buffer.push_line(&[
            (PLAIN, &location),
            (BOLD, risk.function.unwrap_or("")),
            (PLAIN, &format!(": {}", risk.describe_factors())),
        ]);
    }
    if let Some(sentence) = ranking.describe_concentration() {
        buffer.push_line(&[(DIM, &format!("  {sentence}"))]);
    }
}

/// Lists the unscored faults and the unmeasured code, by reason.
pub fn write_omissions(buffer: &mut TerminalBuffer<'_>, sources: &Sources<'_>, options: &SummaryOptions<'_>) {
    for (title, reasons) in totals::collect_omissions(sources) {
        buffer.push_heading(title);
        for (reason, omissions) in reasons {
            let locations: Vec<_> = omissions
                .chunk_by(|a, b| (a.name, a.path) == (b.name, b.path))
                .map(|duplicates| &duplicates[0])
                .collect();
            let name = |omission: &&Omission<'_>| {
                format!("{} ({}{})", omission.name, buffer.format_path(omission.path), omission.line_suffix)
            };
            let names = text::format_name_list(locations.iter().take(MAX_NAMES).map(name), locations.len());
            buffer.push_line(&[
                (PLAIN, &format!("  {reason} ({}): ", text::format_number(omissions.len()))),
                (DIM, &names),
            ]);
        }
    }
    if sources.get_unmeasured().iter_ranges().next().is_some() {
        buffer.push_plain(&format!("  To list it all, run: {}", format_report_command(options, "unmeasured")));
    }
}

pub fn write_non_passing_tests(buffer: &mut TerminalBuffer<'_>, record: &RunRecord) {
    let non_passing = record.tests.iter().filter(|test| test.baseline_status != BaselineStatus::Passes);
    let (excluded, failing): (Vec<_>, Vec<_>) =
        non_passing.partition(|test| test.baseline_status == BaselineStatus::Excluded);
    for (index, test) in failing.iter().enumerate() {
        if index <= MAX_EXPLAINED_TESTS {
            buffer.end_paragraph();
        }
        let effect = if test.baseline_status == BaselineStatus::NeedsUninstrumentedBuild {
            "each miss is confirmed by a rebuild"
        } else {
            "it is not used to evaluate faults"
        };
        let message =
            format!(": `{}` {}, so {effect}", test.label(), wording::describe_baseline_status(&test.baseline_status));
        buffer.push_line(&[(WARNING, "warning"), (BOLD, &message)]);
        if index < MAX_EXPLAINED_TESTS {
            write_test_help(buffer, record, test);
        }
    }
    if !excluded.is_empty() {
        buffer.end_paragraph();
        let names = text::format_name_list(excluded.iter().take(MAX_NAMES).map(|test| test.label()), excluded.len());
        buffer
            .push_plain(&format!("The configuration excludes {}: {names}", text::format_count(excluded.len(), "test")));
    }
}

fn write_test_help(buffer: &mut TerminalBuffer<'_>, record: &RunRecord, test: &Test) {
    // A JSON string is also a valid TOML string.
    let setting = |key: &str, value: &str| format!("`{key} = [{}]`", serde_json::Value::from(value));
    let exclude = setting("exclude", &test.label());
    let help = match &test.baseline_status {
        BaselineStatus::Fails { output }
        | BaselineStatus::Flaky { output }
        | BaselineStatus::FailsOnlyUnderFaultseed { output } => {
            buffer.push_output(output, MAX_OUTPUT_LINES);
            format!("see it with: {}", format_test_command(record, Some(test)))
        }
        BaselineStatus::FailsWithOtherTests { output } => {
            buffer.push_output(output, MAX_OUTPUT_LINES);
            "if the project runs its tests with nextest, pass `--test-tool nextest`".into()
        }
        BaselineStatus::WritesOutside { path: Some(path) } => {
            let writable = setting("writable", path);
            format!("under `[tests]` in faultseed.toml, allow it with {writable}, or leave it out with {exclude}")
        }
        _ => format!("under `[tests]` in faultseed.toml, leave it out with {exclude}"),
    };
    buffer.push_line(&[(BOLD, "  help: "), (PLAIN, &help)]);
}

pub fn write_score(buffer: &mut TerminalBuffer<'_>, record: &RunRecord) {
    let counts = record.count_verdicts();
    buffer.end_paragraph();
    if counts.scored_count() == 0 {
        let reason = match (counts.unscored, counts.not_evaluated) {
            (0, 0) => "no faults were seeded".into(),
            (unscored, unevaluated) => {
                format!(
                    "{} unscored, {} not evaluated",
                    text::format_count(unscored, "fault"),
                    text::format_number(unevaluated)
                )
            }
        };
        return buffer.push_line(&[
            (FAILURE, "Nothing was evaluated"),
            (PLAIN, &format!(", so this run says nothing of the tests: {reason}.")),
        ]);
    }
    let caught = format!("{} caught", text::format_percent(counts.caught, counts.scored_count()));
    let mut details = format!(
        " ({} of {}{})",
        text::format_number(counts.caught),
        text::format_count(counts.scored_count(), "fault"),
        wording::format_limit_catches(record)
    );
    for (count, label) in [
        (counts.missed, "missed"),
        (counts.accepted, "of them accepted"),
        (counts.unscored, "unscored"),
        (counts.not_evaluated, "not evaluated"),
    ] {
        if count > 0 {
            details += &format!(", {} {label}", text::format_number(count));
        }
    }
    buffer.push_line(&[
        (BOLD, "Score: "),
        (if counts.missed == 0 { SUCCESS } else { WARNING }, &caught),
        (PLAIN, &details),
    ]);

    let mut causes: BTreeMap<&str, u32> = BTreeMap::new();
    for evaluated in &record.faults {
        if let Verdict::Missed { cause, .. } = &evaluated.verdict {
            *causes.entry(wording::get_cause_label(cause)).or_default() += 1;
        }
    }
    if !causes.is_empty() {
        let causes: Vec<_> =
            causes.iter().map(|(label, count)| format!("{} {label}", text::format_number(*count))).collect();
        buffer.push_line(&[(BOLD, "Misses by cause: "), (PLAIN, &causes.join(", "))]);
    }
}
