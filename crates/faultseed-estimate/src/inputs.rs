//! Combines the estimate's inputs from a saved run, the ledger, the configuration and flags.

use faultseed_model::statistics::{
    ConfidenceLevel, EstimateInputs, FoundSource, Gate, RealFault, RealFaultOutcome, Rule,
};
use std::mem::discriminant;

/// One layer of settings. An absent value keeps that of the layer below.
#[derive(Clone, Default, Debug)]
pub struct InputOverrides {
    pub found: Option<u64>,
    pub claim: Option<u64>,
    pub level: Option<ConfidenceLevel>,
    /// Each replaces the gate on the same metric and package, if there is one.
    pub gates: Vec<Gate>,
}

impl InputOverrides {
    pub fn apply_to(self, inputs: &mut EstimateInputs) {
        inputs.gates.retain(|existing| !self.gates.iter().any(|gate| is_same_metric(gate, existing)));
        inputs.gates.extend(self.gates);
        inputs.found = self.found.or(inputs.found);
        inputs.claim = self.claim.or(inputs.claim);
        inputs.level = self.level.unwrap_or(inputs.level);
    }
}

fn is_same_metric(left: &Gate, right: &Gate) -> bool {
    let is_same_rule = match (left.rule, right.rule) {
        (Rule::MinCoverage(left, _), Rule::MinCoverage(right, _)) => left == right,
        (left, right) => discriminant(&left) == discriminant(&right),
    };
    is_same_rule && left.package == right.package
}

/// Sets `inputs.ledger`. A changed ledger clears `inputs.found`, because the saved count is then out of date.
pub fn replace_ledger(inputs: &mut EstimateInputs, ledger: Vec<RealFault>) {
    inputs.found = inputs.found.filter(|_| ledger == inputs.ledger);
    inputs.ledger = ledger;
}

/// Returns the number of real faults that the suite caught, and the source of that number.
///
/// The ledger may already contain the current failures, and may attribute several groups to one fault. Its count
/// therefore replaces `failure_group_count` and is never added to it.
pub fn resolve_found_count(inputs: &EstimateInputs, failure_group_count: u64) -> (u64, FoundSource) {
    match (inputs.found, inputs.count_ledger_faults(RealFaultOutcome::Caught)) {
        (Some(found), _) => (found, FoundSource::User),
        (None, 0) if failure_group_count > 0 => (failure_group_count, FoundSource::FailingTests),
        (None, 0) => (0, FoundSource::None),
        (None, ledger_count) => (ledger_count, FoundSource::Ledger),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use faultseed_model::coverage::Criterion;

    #[test]
    fn override_replaces_only_the_gate_on_the_same_metric_and_package() {
        let gate = |rule, package: Option<&str>| Gate { rule, package: package.map(String::from) };
        let coverage = |criterion, limit: &str| gate(Rule::MinCoverage(criterion, limit.parse().unwrap()), None);
        let kept =
            [coverage(Criterion::Loop, "50%"), gate(Rule::MaxMissed(5), Some("a")), gate(Rule::MaxNewMissed(5), None)];
        let replaced = [coverage(Criterion::Branch, "50%"), gate(Rule::MaxMissed(5), None)];
        let overrides = [coverage(Criterion::Branch, "90%"), gate(Rule::MaxMissed(0), None)];
        let mut inputs = EstimateInputs { gates: [&replaced[..], &kept].concat(), ..EstimateInputs::default() };
        InputOverrides { gates: overrides.to_vec(), ..InputOverrides::default() }.apply_to(&mut inputs);
        assert_eq!(inputs.gates, [&kept[..], &overrides].concat());
    }
}
