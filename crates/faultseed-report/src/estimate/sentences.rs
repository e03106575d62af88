//! One function for each statement about an assessment.

use super::numbers::{
    format_amount, format_catch_rate, format_confidence, format_interval, format_whole_percent, round_down, round_up,
};
use crate::text::format_count;
use faultseed_estimate::{compute_catch_rate, compute_escape_interval, compute_finite_population_interval};
use faultseed_model::statistics::{
    Assessment, CatchRate, ConfidenceLevel, Estimate, FoundSource, Population, RemainingFaults, SeenSeeds,
    StratifiedEstimate,
};
use faultseed_model::{Completion, RunRecord};

pub fn describe_catch_rate(assessment: &Assessment, label: &str) -> String {
    let rate = assessment.figures.to_catch_rate();
    if rate.seeded == 0 {
        return "No seeded fault was evaluated, so there is no estimate.".into();
    }
    format!(
        "Caught {} of {}{label}: {} ({} interval {}).",
        rate.caught,
        format_count(rate.seeded, "seeded fault"),
        format_whole_percent(rate.caught, rate.seeded),
        assessment.figures.level,
        format_interval(rate.lo, rate.hi)
    )
}

pub fn describe_escape_ratio(assessment: &Assessment) -> Option<String> {
    let ratio = assessment.figures.escape_ratio?;
    let (lo, hi) = compute_escape_interval(assessment.figures.to_catch_rate())?;
    let (lo, hi) = (round_down(lo * 100.0), round_up(hi * 100.0));
    let escaped =
        if ratio > 0.0 { format!("about {} ({lo}-{hi})", format_amount(ratio * 100.0)) } else { format!("up to {hi}") };
    Some(format!("If real faults are like these, {escaped} slip through for every 100 your tests catch."))
}

pub fn describe_remaining(assessment: &Assessment) -> Option<String> {
    let estimate = &assessment.figures;
    if estimate.seeded == 0 {
        return None;
    }
    Some(if assessment.population == Population::Diff {
        "Only changed lines were seeded, so this says nothing of the real faults in the project.".into()
    } else if assessment.population == Population::EarlierMisses {
        "Only faults that were missed before were evaluated, so this says nothing of real faults.".into()
    } else if let Some(bound) = assessment.refuted_bound {
        format!(
            "The model is refuted, so there is no bound: the ledger records {} that escaped these tests, and with {} \
             the seeds allow at most {bound}. Real faults are harder to catch than the seeds, or catches went unrecorded.",
            format_count(assessment.count_known_escapes(), "fault"),
            describe_found(assessment)
        )
    } else if let Some(remaining) = assessment.remaining {
        describe_bound(assessment, remaining)
    } else if estimate.caught == 0 {
        "With no seed caught, nothing limits the number of real faults that remain.".into()
    } else {
        "Real faults remaining (Mills) depends on how many these tests have caught so far; none is recorded.".into()
    })
}

pub fn describe_found(assessment: &Assessment) -> String {
    let source = match assessment.found_source {
        FoundSource::None => return "no catch recorded".into(),
        FoundSource::User => "your count",
        FoundSource::Ledger => "from the ledger",
        FoundSource::FailingTests => "from the failing tests",
    };
    format!("{} caught ({source})", format_count(assessment.figures.found, "real fault"))
}

fn describe_bound(assessment: &Assessment, RemainingFaults { estimate, upper_bound }: RemainingFaults) -> String {
    let (escapes, more) = match assessment.count_known_escapes() {
        0 => (String::new(), ""),
        escapes => (format!(" and {}", format_count(escapes, "known escape")), " more"),
    };
    let clause = if estimate > 0.0 {
        format!("about {}{more} remain (Mills); at most {upper_bound}", format_amount(estimate))
    } else if upper_bound > 0 {
        format!("up to {upper_bound}{more} may remain (the estimate is 0)")
    } else {
        "no other is expected".into()
    };
    let condition = if assessment.figures.found == 0 { ", and only if these tests never led to a fix" } else { "" };
    format!(
        "With {}{escapes}, {clause}, at {} confidence, if real faults are like the seeds{condition}.",
        describe_found(assessment),
        assessment.figures.level
    )
}

pub fn describe_stratified(assessment: &Assessment) -> Option<String> {
    Some(match assessment.stratified? {
        StratifiedEstimate { remaining: Some(estimate), upper_bound: Some(bound) } => {
            let estimate =
                if estimate > 0.0 { format!("about {}, and ", format_amount(estimate)) } else { String::new() };
            format!("Class by class, in case real faults have another mix than the seeds: {estimate}at most {bound}.")
        }
        _ => {
            let uncaught = assessment.strata.iter().filter(|stratum| stratum.caught == 0);
            let names: Vec<&str> = uncaught.map(|stratum| stratum.class.name()).collect();
            format!("Class by class there is no bound, as no {} seed was caught.", names.join(" or "))
        }
    })
}

/// Describes the confidence in `estimate.claim`, or its refutation by `known_count` faults.
pub fn describe_claim(estimate: &Estimate, known_count: u64) -> String {
    match estimate.confidence_claim.filter(|_| !estimate.claim_refuted) {
        Some(value) => format!("Confidence in {}: {}.", quote_claim(estimate.claim), format_confidence(value)),
        None => format!("Claim refuted: {}, with {known_count} known.", quote_claim(estimate.claim)),
    }
}

pub fn quote_claim(claim: u64) -> String {
    format!("\"at most {} in all\"", format_count(claim, "real fault"))
}

pub fn describe_untestable_claim(claim: u64) -> String {
    format!("The claim {} cannot be tested without the number caught so far: pass --found N.", quote_claim(claim))
}

pub fn describe_confidence(assessment: &Assessment) -> Vec<String> {
    let estimate = &assessment.figures;
    let describe = || describe_claim(estimate, estimate.found + assessment.count_known_escapes());
    if estimate.claim_refuted {
        return Vec::from_iter(assessment.premises.claim.map(|_| describe()));
    }
    match estimate.confidence_claim {
        None => Vec::new(),
        Some(_) if estimate.claim > 0 && assessment.found_source == FoundSource::None => {
            vec![describe_untestable_claim(estimate.claim)]
        }
        Some(_) if estimate.claim > 0 => vec![describe()],
        Some(richards) => {
            let mut lines = vec![format!(
                "Richards confidence {}: about the chance that these tests would expose one new fault like the seeds.",
                format_confidence(richards)
            )];
            lines.extend(estimate.upper_bound_remaining.filter(|bound| *bound > 0).map(|bound| {
                let (faults, level) = (bound + 1, estimate.level);
                format!("  Of {faults} or more such faults they would expose at least one, with {level} confidence.")
            }));
            lines
        }
    }
}

/// Lists the conditions of the run that limit the estimate's validity.
pub fn list_caveats(record: &RunRecord) -> Vec<String> {
    let assessment = &record.estimate;
    let rate = assessment.figures.to_catch_rate();
    let level = assessment.figures.level;
    let mut caveats = Vec::new();
    if rate.seeded == 0 || assessment.population == Population::EarlierMisses {
        return caveats;
    }
    caveats.extend(assessment.seen.map(|seen| describe_seen_seeds(seen, rate, level)));
    if assessment.unreached > 0 {
        let percentage = format_whole_percent(assessment.unreached, rate.seeded);
        caveats.push(format!(
            "No test reaches {} of the seeds ({percentage}); they count as missed.",
            assessment.unreached
        ));
    }
    if record.completion != Completion::Finished {
        caveats.push("The run ended early, so only the seeds before the first unfinished one count.".into());
    }
    if assessment.sites > rate.seeded {
        let (lo, hi) = compute_finite_population_interval(rate, assessment.sites, level);
        caveats.push(format!(
            "Evaluating all {} sites would give a rate of {}.",
            assessment.sites,
            format_interval(lo, hi)
        ));
    }
    if assessment.population == Population::Filtered {
        caveats
            .push("The estimate holds only for the code and the kinds of fault that the filters let through.".into());
    }
    if !record.unseeded.is_empty() && assessment.population.is_representative() {
        let locations = format_count(record.unseeded.len(), "location");
        caveats.push(format!("The estimate leaves out the code that got no seeds: {locations}."));
    }
    caveats
}

/// Excluding earlier misses also biases the rate upward, so the rate with them counted as missed is shown too.
fn describe_seen_seeds(seen: SeenSeeds, rate: CatchRate, level: ConfidenceLevel) -> String {
    let prefix = format!("An earlier run showed {} of these seeds as missed", seen.count);
    if seen.now_caught == 0 {
        return format!("{prefix}; none of them is caught now.");
    }
    let still_missed = format_catch_rate(compute_catch_rate(rate.seeded, rate.caught - seen.now_caught, level));
    let unseen_rate =
        (seen.unseen_rate.seeded > 0).then(|| format!(", and {} without them", format_catch_rate(seen.unseen_rate)));
    format!(
        "{prefix}, and the tests now catch {}. Tests written against them would inflate the rate: \
         it is {still_missed} if those seeds still count as missed{}.",
        seen.now_caught,
        unseen_rate.unwrap_or_default()
    )
}
