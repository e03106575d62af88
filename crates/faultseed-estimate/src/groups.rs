//! Capture-recapture estimate from two independent groups. The first group's faults act as the second's seeds.

use crate::experiment::{Experiment, refute_claim};
use faultseed_model::Diagnostic;
use faultseed_model::statistics::{ConfidenceLevel, Estimate};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct TwoGroups {
    pub first: u64,
    pub second: u64,
    pub both: u64,
}

#[derive(Clone, PartialEq, Debug, Serialize)]
pub struct GroupEstimate {
    /// Uses the first group's faults as seeds, so its remaining faults are those that neither group found.
    #[serde(flatten)]
    pub estimate: Estimate,
    pub groups_known: u64,
    pub groups_total: Option<f64>,
    pub groups_chapman_total: f64,
    /// The fraction of all faults that the group finds.
    pub effectiveness_first: Option<f64>,
    pub effectiveness_second: Option<f64>,
}

impl TwoGroups {
    pub fn new(first: u64, second: u64, both: u64) -> Result<TwoGroups, Diagnostic> {
        let smaller_count = first.min(second);
        if both > smaller_count {
            return Err(Diagnostic::usage(format!(
                "the groups cannot have {both} faults in common: one found only {smaller_count}"
            ))
            .help("give the first group's count, the second's, and then the number that both found"));
        }
        Ok(TwoGroups { first, second, both })
    }

    /// `claim` is the maximum total number of faults, including the known ones.
    pub fn compute_estimate(self, claim: u64, level: ConfidenceLevel) -> GroupEstimate {
        let TwoGroups { first, second, both } = self;
        let ratio = |numerator: u64, denominator: u64| (denominator > 0).then(|| numerator as f64 / denominator as f64);
        let experiment = Experiment { seeded: first, caught: both, found: second - both };
        let mut estimate = experiment.compute_estimate(claim.saturating_sub(first), level);
        // The first group's faults are real too, so the totals include them.
        estimate.mills_total = ratio(first * second, both);
        estimate.claim = claim;
        refute_claim(&mut estimate, first + second - both);
        GroupEstimate {
            groups_known: first + second - both,
            groups_total: estimate.mills_total,
            groups_chapman_total: ((first + 1) * (second + 1)) as f64 / (both + 1) as f64 - 1.0,
            effectiveness_first: ratio(both, second),
            effectiveness_second: ratio(both, first),
            estimate,
        }
    }
}
