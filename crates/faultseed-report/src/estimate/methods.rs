//! Describes the results of two independent groups, of a review of a planted copy, and of sample size planning.

use super::numbers::{format_amount, format_confidence, format_interval, format_whole_percent};
use super::sentences::{
    describe_catch_rate, describe_claim, describe_found, describe_remaining, describe_untestable_claim, quote_claim,
};
use super::tables::align_columns;
use crate::text::{format_count, format_number};
use faultseed_estimate::plant::{PlantKey, ReviewFinding, ReviewScore};
use faultseed_estimate::{GroupEstimate, SampleSizePlan, TwoGroups, compute_seeds_needed, plan_sample_size};
use faultseed_model::statistics::{Assessment, ConfidenceLevel, Estimate, FoundSource};

pub fn describe_two_groups(
    names: [&str; 2],
    groups: TwoGroups,
    result: &GroupEstimate,
    has_claim: bool,
) -> Vec<String> {
    let ([first, second], estimate) = (names, &result.estimate);
    let mut lines = vec![format!(
        "{first} found {} and {second} found {}; {} in common, so {} known.",
        format_count(groups.first, "fault"),
        groups.second,
        groups.both,
        result.groups_known
    )];
    let chapman = result.groups_chapman_total;
    match (
        result.groups_total,
        describe_undiscovered(estimate),
        estimate.interval_lo_remaining.zip(estimate.interval_hi_remaining),
    ) {
        (Some(total), Some(undiscovered), Some((lo, hi))) => lines.extend([
            format!("There are about {} in all (Chapman's form: {chapman:.1}).", format_amount(total)),
            format!("Not yet found: {undiscovered} (two-sided interval {lo}-{hi})."),
            format!(
                "Effectiveness: {first} finds {} of the faults, {second} {}.",
                format_whole_percent(groups.both, groups.second),
                format_whole_percent(groups.both, groups.first)
            ),
        ]),
        _ => lines.push("With no fault in common there is no estimate, and no limit to how many remain.".into()),
    }
    lines.extend(has_claim.then(|| describe_claim(estimate, result.groups_known)));
    lines.push("The groups must have worked independently. Both tend to find the easy faults, so expect more.".into());
    lines
}

/// Lists each planted fault and each real finding of a review, followed by the resulting `estimate`.
pub fn describe_review(key: &PlantKey, score: &ReviewScore, estimate: &Estimate, has_claim: bool) -> Vec<String> {
    let mut lines = tabulate_findings(key, score);
    lines.push(String::new());
    lines.push(format!(
        "Found {} of {}: {} ({} interval {}).",
        estimate.caught,
        format_count(estimate.seeded, "planted fault"),
        format_whole_percent(estimate.caught, estimate.seeded),
        estimate.level,
        format_interval(estimate.catch_lo, estimate.catch_hi)
    ));
    lines.push(match describe_undiscovered(estimate) {
        Some(undiscovered) => format!(
            "With {} found, those not yet found number {undiscovered}, if real faults are like the planted ones.",
            format_count(estimate.found, "real fault")
        ),
        None => "With no planted fault found, nothing limits the number of real faults that remain.".into(),
    });
    lines.extend((has_claim || estimate.found == 0).then(|| describe_claim(estimate, estimate.found)));
    if estimate.found > 0 {
        lines.push("Each other finding counts as a real fault, so leave false alarms out.".into());
    }
    lines
}

fn tabulate_findings(key: &PlantKey, score: &ReviewScore) -> Vec<String> {
    let mut rows = Vec::new();
    for (index, fault) in key.planted.iter().enumerate() {
        let status = if score.found_indexes.contains(&index) { "planted, found" } else { "planted, missed" };
        rows.push(vec![status.into(), format!("{}:{}", fault.file, fault.lines.start()), fault.description.clone()]);
    }
    rows.sort_by(|a, b| a[0].cmp(&b[0]));
    for ReviewFinding { file, line } in &score.real_findings {
        let nearby = key.planted.iter().find(|fault| fault.file == *file && fault.function_lines.contains(line));
        let hint = nearby.map(|fault| {
            format!("if this is the planted fault at line {}, correct it or use --within", fault.lines.start())
        });
        rows.push(vec!["real".into(), format!("{file}:{line}"), hint.unwrap_or_default()]);
    }
    align_columns(&rows)
}

fn describe_undiscovered(estimate: &Estimate) -> Option<String> {
    let (point_estimate, bound) = (estimate.mills_remaining?, estimate.upper_bound_remaining?);
    let point_estimate =
        if point_estimate > 0.0 { format!("about {} (Mills); ", format_amount(point_estimate)) } else { String::new() };
    Some(format!("{point_estimate}at most {bound}, at {} confidence", estimate.level))
}

pub fn describe_seeds_needed(target: ConfidenceLevel, claim: u64) -> String {
    let seeds = format_count(compute_seeds_needed(target, claim), "seed");
    format!("For {target} confidence in {}, the tests must catch {seeds} and miss none.", quote_claim(claim))
}

/// Describes what the run needs to reach `target`. The default claim is that only the known faults exist.
pub fn describe_plan(assessment: &Assessment, target: ConfidenceLevel) -> Vec<String> {
    let estimate = &assessment.figures;
    let known = estimate.found + assessment.count_known_escapes();
    let claimed = assessment.premises.claim.unwrap_or(known);
    let is_found_unknown = assessment.found_source == FoundSource::None;
    if estimate.seeded == 0 {
        return vec![describe_catch_rate(assessment, "")];
    } else if !assessment.population.is_representative() || assessment.refuted_bound.is_some() {
        return Vec::from_iter(describe_remaining(assessment));
    } else if claimed < known {
        return vec![
            describe_claim(estimate, known),
            "No number of seeds or tests changes that: raise --claim.".into(),
        ];
    } else if is_found_unknown && claimed > 0 {
        return vec![describe_untestable_claim(claimed)];
    }
    let plan = plan_sample_size(estimate.into(), claimed - estimate.found, target);
    let subject = if is_found_unknown {
        "Richards confidence, that the tests would expose one new fault,".into()
    } else {
        format!("With {}, the confidence in {}", describe_found(assessment), quote_claim(claimed))
    };
    let mut lines = vec![
        format!("The run caught {} of {}.", estimate.caught, format_count(estimate.seeded, "seed")),
        format!("{subject} is {}.", format_confidence(plan.confidence)),
    ];
    if plan.is_target_reached {
        lines.push(format!("That reaches {target}."));
        return lines;
    }
    lines.push(describe_seed_requirement(assessment, plan, target));
    lines.extend(describe_catch_requirement(estimate, plan));
    let supported = plan.upper_bound.filter(|_| !is_found_unknown);
    lines.extend(
        supported.map(|more| format!("As it stands, {} reaches {target}.", quote_claim(estimate.found + more))),
    );
    lines
}

fn describe_seed_requirement(assessment: &Assessment, plan: SampleSizePlan, target: ConfidenceLevel) -> String {
    let Some(seeds) = plan.seeds_needed else {
        return format!("At this catch rate more seeds cannot reach {target}; more tests must.");
    };
    let advice = if seeds > assessment.sites {
        format!(", but the code has only {}", format_count(assessment.sites, "site"))
    } else {
        format!(": run with --sample {seeds}")
    };
    format!("At this catch rate {} would reach {target}{advice}.", format_count(seeds, "seed"))
}

fn describe_catch_requirement(estimate: &Estimate, plan: SampleSizePlan) -> Option<String> {
    let needed = plan.catches_needed?;
    Some(format!(
        "The tests would have to catch {} of {}, which is {} more. Measure new tests on seeds that nobody has seen.",
        format_number(needed),
        format_count(estimate.seeded, "seed"),
        format_number(needed - estimate.caught)
    ))
}
