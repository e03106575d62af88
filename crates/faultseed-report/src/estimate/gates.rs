//! Describes the gate results: which rules failed, and by how much.

use super::numbers::{format_confidence, round_down, round_up};
use crate::text::{format_count, format_name_list, format_number, format_percent, join_lines};
use anstyle::{AnsiColor, Style};
use faultseed_model::statistics::{
    Assessment, FoundSource, Gate, GateOutcome, GateResult, GateSkipReason, Population, Rule, Unexamined,
};

const MAX_NAMED_FILES: usize = 3;

/// Returns one sentence about all gates, or `None` if there are no gates.
pub fn summarize_gates(assessment: &Assessment) -> Option<String> {
    let gates = &assessment.gates;
    let failed = gates.iter().filter(|result| result.outcome.is_failure()).count();
    let checked = gates.iter().filter(|result| !matches!(result.outcome, GateOutcome::Skipped(_))).count();
    let met = format!("{checked} of {} met", format_count(checked, "gate"));
    (!gates.is_empty()).then(|| match (failed, checked) {
        (_, 0) => "No gate applies to this run.".into(),
        (0, _) if is_partial(assessment) => format!("{met}, but only on the part that was examined."),
        (0, _) if gates.iter().any(|result| result.unexamined.is_some()) => {
            format!("Passed: {met} on the measured code.")
        }
        (0, _) => format!("Passed: {met}."),
        _ => format!("Failed: {failed} of {} not met.", format_count(checked, "gate")),
    })
}

/// Whether a gate saw only a part of the diff, of the files or of the faults.
fn is_partial(assessment: &Assessment) -> bool {
    assessment.gates.iter().flat_map(|result| &result.unexamined).any(|unexamined| {
        assessment.population == Population::Diff
            || unexamined.unevaluated_fault_count > 0
            || !unexamined.skipped_files.is_empty()
    })
}

/// Formats the setting that defines `gate`, and its package.
pub fn format_gate_name(gate: &Gate) -> String {
    let setting = match gate.rule {
        Rule::MinCatchRate(limit) => format!("min-catch-rate {limit}"),
        Rule::MinConfidence(limit) => format!("min-confidence {limit}"),
        Rule::MaxRemaining(limit) => format!("max-remaining {limit}"),
        Rule::MaxMissed(limit) => format!("max-missed {limit}"),
        Rule::MaxNewMissed(limit) => format!("max-new-missed {limit}"),
        Rule::MinCoverage(criterion, limit) => {
            format!("min-coverage {} {limit}", crate::wording::get_criterion_name(criterion))
        }
    };
    setting + &gate.package.as_ref().map(|package| format!(" in {package}")).unwrap_or_default()
}

/// Describes one gate's rule, its measured value, and what that value does not account for.
pub fn describe_gate(assessment: &Assessment, result: &GateResult) -> String {
    let rule = result.gate.rule;
    let detail = match result.outcome {
        GateOutcome::Passed { measured } => describe_measurement(assessment, rule, measured),
        GateOutcome::Failed { .. } if matches!(rule, Rule::MinConfidence(_)) && assessment.figures.claim_refuted => {
            format!("more real faults are known than the claim of {} allows; see --claim", assessment.figures.claim)
        }
        GateOutcome::Failed { measured } => {
            format!("{}, {}", describe_measurement(assessment, rule, measured), describe_shortfall(rule, measured))
        }
        GateOutcome::Unmeasured => explain_missing_metric(assessment, rule).into(),
        GateOutcome::Incomplete => "the run cannot show that it is met".into(),
        GateOutcome::Skipped(GateSkipReason::Shard) => "left to `cargo faultseed merge`".into(),
        GateOutcome::Skipped(GateSkipReason::Diff) => "needs a run on the whole project".into(),
        GateOutcome::Skipped(GateSkipReason::NoFaults) => "no fault was seeded".into(),
        GateOutcome::Skipped(GateSkipReason::PackageNotInRun) => "the package is not in this run".into(),
        GateOutcome::Skipped(GateSkipReason::NoObligations) => "the code has nothing that this criterion counts".into(),
        GateOutcome::Skipped(GateSkipReason::Unexamined) => "no changed line could be examined".into(),
    };
    let mut clauses = vec![detail];
    if let Some(unexamined) = &result.unexamined {
        clauses.extend(describe_unexamined(assessment, unexamined));
        clauses.extend((result.outcome == GateOutcome::Incomplete).then(|| suggest_remedy(unexamined).into()));
    }
    format!("{}: {}", format_gate_name(&result.gate), clauses.join("; "))
}

fn describe_unexamined(assessment: &Assessment, unexamined: &Unexamined) -> Vec<String> {
    let Unexamined { fault_count, line_count, skipped_files, .. } = unexamined;
    let scored_count = unexamined.count_scored_faults();
    let faults = (scored_count < *fault_count).then(|| {
        let [part, total] = [scored_count, *fault_count].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let share = format_percent(part, total);
        format!("{} of {} evaluated ({share})", format_number(part), format_count(total, "fault"))
    });
    let files = (!skipped_files.is_empty()).then(|| {
        let paths = skipped_files.iter().take(MAX_NAMED_FILES).map(|path| format!("`{path}`"));
        format!("{} skipped", format_name_list(paths, skipped_files.len()))
    });
    let lines = (*line_count > 0).then(|| match assessment.population {
        Population::Diff => format!("{} not examined", format_count(*line_count, "changed line")),
        _ => format!("{} not measured", format_count(*line_count, "line")),
    });
    [faults, files, lines].into_iter().flatten().collect()
}

fn suggest_remedy(unexamined: &Unexamined) -> &'static str {
    if unexamined.unevaluated_fault_count > 0 {
        "it needs every verdict, so check `--budget`, `--sample` and `--no-rebuilds`"
    } else if !unexamined.skipped_files.is_empty() {
        "to accept a skipped file, pass `--exclude-file`"
    } else {
        "there is no other evidence, so review the change; `--exclude-function` or `--exclude-file` accepts it"
    }
}

pub fn render_gates(assessment: &Assessment) -> String {
    let Some(summary) = summarize_gates(assessment) else { return String::new() };
    let (pass_style, fail_style) = (AnsiColor::Green.on_default().bold(), AnsiColor::Red.on_default().bold());
    let is_any_met = assessment.gates.iter().any(|result| matches!(result.outcome, GateOutcome::Passed { .. }));
    let style = match assessment.passes_gates() {
        true if is_any_met && !is_partial(assessment) => pass_style,
        true => AnsiColor::Yellow.on_default().bold(),
        false => fail_style,
    };
    let mut text = format!("\n{style}{summary}{style:#}\n");
    for result in &assessment.gates {
        let (style, label) = match result.outcome {
            GateOutcome::Passed { .. } => (pass_style, "holds"),
            GateOutcome::Skipped(_) => (Style::new().dimmed(), "skipped"),
            GateOutcome::Failed { .. } | GateOutcome::Unmeasured | GateOutcome::Incomplete => (fail_style, "fails"),
        };
        text += &format!("  {style}{label:<7}{style:#} {}", join_lines(&[describe_gate(assessment, result)]));
    }
    text
}

fn describe_measurement(assessment: &Assessment, rule: Rule, measured: f64) -> String {
    let percentage = round_down(measured * 1000.0) / 10.0;
    match rule {
        Rule::MinCatchRate(_) => format!("the catch rate's lower limit is {percentage}%"),
        Rule::MinConfidence(_) => {
            let confidence = format_confidence(measured);
            match assessment.figures.claim {
                0 => format!("Richards confidence is {confidence}"),
                claim => format!("the confidence in at most {} is {confidence}", format_count(claim, "real fault")),
            }
        }
        Rule::MaxRemaining(_) => format!("up to {} may remain", format_count(measured as u64, "real fault")),
        Rule::MaxMissed(_) => format!("{} missed", format_count(measured as u64, "fault")),
        Rule::MaxNewMissed(_) => format!("{} newly missed", format_count(measured as u64, "fault")),
        Rule::MinCoverage(..) => format!("{percentage}% covered"),
    }
}

fn describe_shortfall(rule: Rule, measured: f64) -> String {
    let format_points =
        |limit: f64| format!("{:.1} points short", round_up((limit - measured) * 1000.0).max(1.0) / 10.0);
    match rule {
        Rule::MinCatchRate(limit) | Rule::MinCoverage(_, limit) => format_points(limit.to_f64()),
        Rule::MinConfidence(limit) => format_points(limit.to_f64()),
        Rule::MaxRemaining(limit) | Rule::MaxMissed(limit) | Rule::MaxNewMissed(limit) => {
            format!("{} too many", measured - limit as f64)
        }
    }
}

fn explain_missing_metric(assessment: &Assessment, rule: Rule) -> &'static str {
    match rule {
        Rule::MinCoverage(..) => "this criterion was not measured",
        _ if assessment.population == Population::EarlierMisses => "earlier misses are not a random sample",
        Rule::MinConfidence(_) | Rule::MaxRemaining(_) if assessment.figures.seeded > 0 => {
            if assessment.refuted_bound.is_some() {
                "the ledger's escapes refute the model"
            } else if assessment.found_source == FoundSource::None {
                "the number of real faults caught is not known"
            } else {
                "no seed was caught, so there is no bound"
            }
        }
        _ => "no seeded fault was evaluated",
    }
}
