//! Evaluates gates: the thresholds that a run must meet.

use crate::evidence::{RunEvidence, Sufficiency, is_viable};
use faultseed_model::coverage::{Criterion, Ratio};
use faultseed_model::statistics::{
    Assessment, EstimateInputs, FoundSource, Gate, GateOutcome, GateResult, GateSkipReason, Population, Rule,
};
use faultseed_model::{Diagnostic, EvaluatedFault, FileIndex, RunRecord};

/// Fails if a gate in `inputs` needs the number of caught real faults and `found_source` provides none.
pub fn validate_gates(inputs: &EstimateInputs, found_source: FoundSource) -> Result<(), Diagnostic> {
    let claim = inputs.claim.unwrap_or(0);
    if found_source == FoundSource::None && inputs.gates.iter().any(|gate| needs_found_count(gate.rule, claim)) {
        return Err(Diagnostic::usage("a gate on real faults needs the number that these tests have caught so far")
            .help("pass `--found N`, fixed ones included, or record them with `cargo faultseed found add`"));
    }
    Ok(())
}

/// With `claim == 0`, `MinConfidence` applies to Richards' confidence, which does not depend on `found`.
fn needs_found_count(rule: Rule, claim: u64) -> bool {
    matches!(rule, Rule::MaxRemaining(_)) || matches!(rule, Rule::MinConfidence(_)) && claim > 0
}

pub(crate) fn evaluate_gates(assessment: &Assessment, record: Option<&RunRecord>) -> Vec<GateResult> {
    let gates = &assessment.premises.gates;
    let run = record.filter(|_| !gates.is_empty()).map(|record| (record, RunEvidence::new(record)));
    let evaluate_gate = |gate: &Gate| {
        let outcome = match measure_metric(gate, assessment, record) {
            Some(measured) if is_within_limit(gate.rule, measured) => GateOutcome::Passed { measured },
            Some(measured) => GateOutcome::Failed { measured },
            None => GateOutcome::Unmeasured,
        };
        let Some((record, evidence)) = &run else {
            return GateResult { gate: gate.clone(), outcome, unexamined: None };
        };
        let unexamined = evidence.count_unexamined(gate);
        let skip_reason = find_skip_reason(gate, assessment, record);
        let outcome = match (evidence.get_sufficiency(gate, &unexamined), skip_reason) {
            (_, Some(reason)) => GateOutcome::Skipped(reason),
            _ if matches!(outcome, GateOutcome::Failed { .. }) => outcome,
            (Sufficiency::Incomplete, _) => GateOutcome::Incomplete,
            (Sufficiency::NotApplicable, _) => GateOutcome::Skipped(GateSkipReason::Unexamined),
            (Sufficiency::Sufficient, _) => find_empty_scope(gate, record).map_or(outcome, GateOutcome::Skipped),
        };
        let is_decided = !matches!(outcome, GateOutcome::Skipped(_));
        GateResult {
            gate: gate.clone(),
            outcome,
            unexamined: (is_decided && !unexamined.is_empty()).then_some(unexamined),
        }
    };
    gates.iter().map(evaluate_gate).collect()
}

fn is_within_limit(rule: Rule, measured: f64) -> bool {
    // The tolerance lets an exact tie pass despite floating-point rounding.
    let is_at_least = |limit: f64| measured >= limit - 1e-12;
    match rule {
        Rule::MinCatchRate(limit) | Rule::MinCoverage(_, limit) => is_at_least(limit.to_f64()),
        Rule::MinConfidence(limit) => is_at_least(limit.to_f64()),
        Rule::MaxRemaining(limit) | Rule::MaxMissed(limit) | Rule::MaxNewMissed(limit) => measured <= limit as f64,
    }
}

fn is_in_scope(gate: &Gate, record: &RunRecord, file: FileIndex) -> bool {
    gate.applies_to(Some(&record.file(file).package))
}

/// Returns why this kind of run cannot decide `gate`.
fn find_skip_reason(gate: &Gate, assessment: &Assessment, record: &RunRecord) -> Option<GateSkipReason> {
    let has_package = |package: &String| {
        record.scope.cargo.packages.contains(package) || record.files.iter().any(|file| file.package == *package)
    };
    match gate.rule {
        _ if !gate.package.iter().all(has_package) => Some(GateSkipReason::PackageNotInRun),
        Rule::MinCoverage(..) => None,
        _ if record.is_coverage_run() => Some(GateSkipReason::NoFaults),
        Rule::MinConfidence(_) | Rule::MaxRemaining(_) if assessment.population == Population::Diff => {
            Some(GateSkipReason::Diff)
        }
        Rule::MinCatchRate(_) | Rule::MinConfidence(_) | Rule::MaxRemaining(_) => {
            record.scope.shard.filter(|shard| shard.count > 1).map(|_| GateSkipReason::Shard)
        }
        Rule::MaxMissed(_) | Rule::MaxNewMissed(_) => None,
    }
}

/// Returns a reason if the scope of `gate` contains nothing to measure.
fn find_empty_scope(gate: &Gate, record: &RunRecord) -> Option<GateSkipReason> {
    if let Rule::MinCoverage(criterion, _) = gate.rule {
        if record.scope.since.is_some() && record.files.is_empty() {
            return Some(GateSkipReason::NoFaults);
        }
        let mut functions =
            record.coverage.functions.iter().filter(|function| is_in_scope(gate, record, function.file));
        let is_empty = measure_coverage(gate, criterion, record)?.total == 0
            && functions.all(|function| !function.unmeasured.contains_key(&criterion));
        return is_empty.then_some(GateSkipReason::NoObligations);
    }
    let mut faults =
        record.faults.iter().filter(|it| is_viable(it) && is_in_scope(gate, record, it.fault.file)).peekable();
    match faults.peek() {
        None => Some(GateSkipReason::NoFaults),
        Some(_) => faults.all(|evaluated| evaluated.in_other_shard).then_some(GateSkipReason::Shard),
    }
}

fn measure_metric(gate: &Gate, assessment: &Assessment, record: Option<&RunRecord>) -> Option<f64> {
    let estimate = &assessment.figures;
    if needs_found_count(gate.rule, estimate.claim) && assessment.found_source == FoundSource::None {
        return None;
    }
    let count_faults = |record: &RunRecord, predicate: &dyn Fn(&EvaluatedFault) -> bool| {
        let matching = record.faults.iter().filter(|evaluated| predicate(evaluated));
        matching.filter(|evaluated| is_in_scope(gate, record, evaluated.fault.file)).count() as f64
    };
    match (gate.rule, record) {
        (Rule::MinCatchRate(_), _) if assessment.population == Population::EarlierMisses => None,
        (Rule::MinCatchRate(_), _) => match &gate.package {
            Some(package) => assessment.by_package.get(package).map(|rate| rate.lo),
            None => (estimate.seeded > 0).then_some(estimate.catch_lo),
        },
        (Rule::MinConfidence(_), _) => estimate.confidence_claim,
        (Rule::MaxRemaining(_), _) => assessment.remaining.map(|remaining| remaining.upper_bound as f64),
        (Rule::MaxMissed(_) | Rule::MaxNewMissed(_), Some(record))
            if count_faults(record, &|evaluated| evaluated.verdict.is_scored()) == 0.0 =>
        {
            None
        }
        (Rule::MaxMissed(_), Some(record)) => Some(count_faults(record, &EvaluatedFault::is_open_miss)),
        (Rule::MaxNewMissed(_), Some(record)) => Some(count_faults(record, &|fault| record.is_new_miss(fault))),
        (Rule::MaxMissed(_) | Rule::MaxNewMissed(_), None) => {
            (estimate.seeded > 0).then(|| estimate.to_catch_rate().missed_count() as f64)
        }
        (Rule::MinCoverage(criterion, _), _) => {
            let Ratio { covered, total } = measure_coverage(gate, criterion, record?)?;
            (total > 0).then(|| f64::from(covered) / f64::from(total))
        }
    }
}

fn measure_coverage(gate: &Gate, criterion: Criterion, record: &RunRecord) -> Option<Ratio> {
    let workspace_ratio = *record.coverage.totals.get(&criterion)?;
    if gate.package.is_none() {
        return Some(workspace_ratio);
    }
    let functions = record.coverage.functions.iter().filter(|function| is_in_scope(gate, record, function.file));
    Some(functions.map(|function| function.compute_ratio(criterion)).sum())
}
