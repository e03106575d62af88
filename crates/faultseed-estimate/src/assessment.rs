//! Computes the [`Assessment`] of a run.

use crate::catch_rate::compute_catch_rate;
use crate::experiment::{Experiment, refute_claim};
use crate::failures::group_baseline_failures;
use crate::gates::evaluate_gates;
use crate::inputs::resolve_found_count;
use crate::sampling::{compute_grouped_rates, filter_evaluated_seeds, select_site_faults};
use faultseed_model::statistics::{
    Assessment, ConfidenceLevel, Estimate, EstimateInputs, FoundSource, Population, RealFaultOutcome, RemainingFaults,
    SeenSeeds, StratifiedEstimate, Stratum,
};
use faultseed_model::{DefectClass, MissCause, RunRecord, Verdict};

/// Computes the statistics of `record` and evaluates the gates in `inputs`.
pub fn assess_run(record: &RunRecord, inputs: EstimateInputs) -> Assessment {
    let site_faults = select_site_faults(record);
    let site_count = site_faults.len() as u64;
    let seeds = filter_evaluated_seeds(record, site_faults);
    let count_seeds = |predicate: fn(&Verdict, bool) -> bool| {
        seeds.iter().filter(|seed| predicate(&seed.verdict, seed.seen_missed)).count() as u64
    };
    let (seeded, caught) = (seeds.len() as u64, count_seeds(|verdict, _| verdict.is_caught()));
    let seen_count = count_seeds(|_, is_seen| is_seen);
    let now_caught = count_seeds(|verdict, is_seen| is_seen && verdict.is_caught());
    let level = inputs.level;
    let unseen_rate = compute_catch_rate(seeded - seen_count, caught - now_caught, level);
    let assessment = Assessment {
        population: match &record.scope {
            scope if scope.since.is_some() => Population::Diff,
            scope if scope.only_missed => Population::EarlierMisses,
            scope if scope.filtered => Population::Filtered,
            _ => Population::Whole,
        },
        sites: site_count,
        unreached: count_seeds(|verdict, _| matches!(verdict, Verdict::Missed { cause: MissCause::NeverReached, .. })),
        seen: (seen_count > 0).then_some(SeenSeeds { count: seen_count, now_caught, unseen_rate }),
        by_class: compute_grouped_rates(&seeds, level, |seed| seed.fault.class),
        by_package: compute_grouped_rates(&seeds, level, |seed| record.file(seed.fault.file).package.clone()),
        by_file: compute_grouped_rates(&seeds, level, |seed| record.file(seed.fault.file).path.clone()),
        failure_groups: group_baseline_failures(record),
        premises: inputs,
        ..Assessment::default()
    };
    complete_assessment(assessment, seeded, caught, Some(record))
}

/// Like [`assess_run`], for counts without a run record. `caught` must not exceed `seeded`.
pub fn assess_counts(seeded: u64, caught: u64, inputs: EstimateInputs) -> Assessment {
    complete_assessment(Assessment { sites: seeded, premises: inputs, ..Assessment::default() }, seeded, caught, None)
}

/// Returns points `(count, confidence that at most count faults are undiscovered)`, with known escapes subtracted.
/// Empty if `assessment.remaining` is `None`.
pub fn compute_unknown_fault_curve(assessment: &Assessment) -> Vec<(u64, f64)> {
    let escape_count = assessment.count_known_escapes();
    let curve = assessment.remaining.map(|_| Experiment::from(&assessment.figures).compute_confidence_curve());
    let points = curve.into_iter().flatten();
    points.filter_map(|(count, confidence)| Some((count.checked_sub(escape_count)?, confidence))).collect()
}

/// Sums the per-class estimates. The bound uses a Bonferroni correction over `strata`.
pub fn compute_stratified_estimate(strata: &[Experiment], level: ConfidenceLevel) -> StratifiedEstimate {
    let alpha = level.to_alpha() / strata.len() as f64;
    StratifiedEstimate {
        remaining: strata.iter().map(|stratum| stratum.estimate_chapman_remaining()).sum(),
        upper_bound: strata.iter().map(|stratum| stratum.compute_upper_bound(alpha)).sum(),
    }
}

/// Fills in the fields that depend on the counts of real faults, and the gate results.
fn complete_assessment(mut assessment: Assessment, seeded: u64, caught: u64, record: Option<&RunRecord>) -> Assessment {
    let inputs = &assessment.premises;
    let (found, found_source) = resolve_found_count(inputs, assessment.failure_groups.len() as u64);
    let escape_count = assessment.count_known_escapes();
    let mut estimate = Experiment { seeded, caught, found }.compute_estimate(inputs.claim.unwrap_or(0), inputs.level);
    refute_claim(&mut estimate, found + escape_count);
    let is_representative = assessment.population.is_representative();
    assessment.refuted_bound =
        estimate.upper_bound_remaining.filter(|bound| is_representative && escape_count > *bound);
    if !is_representative || assessment.refuted_bound.is_some() {
        estimate = clear_real_fault_inferences(estimate);
    }
    if found_source != FoundSource::None
        && let (Some(uncaught), Some(bound)) = (estimate.mills_remaining, estimate.upper_bound_remaining)
    {
        let undiscovered = (uncaught - escape_count as f64).max(0.0);
        assessment.remaining = Some(RemainingFaults { estimate: undiscovered, upper_bound: bound - escape_count });
    }
    for file in inputs.ledger.iter().filter_map(|fault| fault.file.clone()) {
        *assessment.ledger_by_file.entry(file).or_default() += 1;
    }
    (assessment.figures, assessment.found_source) = (estimate, found_source);
    assessment.strata = build_strata(&assessment);
    assessment.stratified = estimate_by_class(&assessment);
    assessment.gates = evaluate_gates(&assessment, record);
    assessment
}

/// Keeps only the counts, the claim and the catch rate of `estimate`.
fn clear_real_fault_inferences(estimate: Estimate) -> Estimate {
    let Estimate { seeded, caught, found, claim, level, claim_refuted, catch_lo, catch_hi, seeds_needed, .. } =
        estimate;
    Estimate {
        seeded,
        caught,
        found,
        claim,
        level,
        claim_refuted,
        catch_lo,
        catch_hi,
        seeds_needed,
        ..Estimate::default()
    }
}

fn build_strata(assessment: &Assessment) -> Vec<Stratum> {
    let ledger = &assessment.premises.ledger;
    if assessment.by_class.is_empty() || ledger.iter().all(|fault| fault.class.is_none()) {
        return Vec::new();
    }
    let strata = DefectClass::ALL.into_iter().map(|class| {
        let [found, escaped] = [RealFaultOutcome::Caught, RealFaultOutcome::Escaped].map(|outcome| {
            ledger.iter().filter(|fault| (fault.class, fault.outcome) == (Some(class), outcome)).count()
        });
        let (seeded, caught) = assessment.by_class.get(&class).map_or((0, 0), |rate| (rate.seeded, rate.caught));
        Stratum { class, seeded, caught, found: found as u64, escaped: escaped as u64 }
    });
    strata.filter(|stratum| stratum.seeded + stratum.found + stratum.escaped > 0).collect()
}

/// Returns `None` unless `found` comes from the ledger and each of those faults has a class.
fn estimate_by_class(assessment: &Assessment) -> Option<StratifiedEstimate> {
    let classified_count: u64 = assessment.strata.iter().map(|stratum| stratum.found).sum();
    assessment.remaining?;
    if assessment.found_source != FoundSource::Ledger || classified_count != assessment.figures.found {
        return None;
    }
    let experiments: Vec<Experiment> = assessment.strata.iter().map(Experiment::from).collect();
    let total = compute_stratified_estimate(&experiments, assessment.figures.level);
    let escape_count = assessment.count_known_escapes();
    Some(StratifiedEstimate {
        remaining: total.remaining.map(|remaining| (remaining - escape_count as f64).max(0.0)),
        upper_bound: total.upper_bound.and_then(|bound| bound.checked_sub(escape_count)),
    })
}
