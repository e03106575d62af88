//! Computes what an experiment needs in order to reach a target confidence.

use crate::distributions::{find_minimum, is_significant};
use crate::experiment::{Experiment, MAX_COUNT};
use faultseed_model::statistics::ConfidenceLevel;

/// Three alternative ways to reach the target: more catches, more seeds, or a weaker claim.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct SampleSizePlan {
    pub confidence: f64,
    pub is_target_reached: bool,
    /// The required `caught` with `seeded` unchanged. `None` if catching every seed is not enough.
    pub catches_needed: Option<u64>,
    /// The required `seeded` at the same catch rate. `None` if it exceeds [`MAX_COUNT`].
    pub seeds_needed: Option<u64>,
    /// The smallest number of remaining faults that the current counts support at the target.
    pub upper_bound: Option<u64>,
}

/// Plans for the claim that at most `remaining` real faults escaped. `current.seeded` must not be 0.
pub fn plan_sample_size(current: Experiment, remaining: u64, target: ConfidenceLevel) -> SampleSizePlan {
    let alpha = target.to_alpha();
    let reaches_target =
        |experiment: Experiment| is_significant(1.0 - experiment.compute_confidence(remaining), alpha + 1e-15);
    let scale_to = |seeded: u64| Experiment { seeded, caught: seeded * current.caught / current.seeded, ..current };
    SampleSizePlan {
        confidence: current.compute_confidence(remaining),
        is_target_reached: reaches_target(current),
        catches_needed: find_minimum(|caught| {
            caught > current.seeded || reaches_target(Experiment { caught, ..current })
        })
        .filter(|caught| *caught <= current.seeded),
        seeds_needed: find_minimum(|seeded| seeded > MAX_COUNT || reaches_target(scale_to(seeded)))
            .filter(|seeded| *seeded <= MAX_COUNT),
        upper_bound: current.compute_upper_bound(alpha),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan_for_98_percent(seeded: u64, caught: u64, remaining: u64) -> (bool, Option<u64>, Option<u64>) {
        let plan = plan_sample_size(Experiment { seeded, caught, found: 0 }, remaining, "0.98".parse().unwrap());
        (plan.is_target_reached, plan.catches_needed, plan.seeds_needed)
    }

    #[test]
    fn full_catch_rate_needs_only_more_seeds() {
        assert_eq!(plan_for_98_percent(10, 10, 0), (false, None, Some(49)));
        assert_eq!(plan_for_98_percent(49, 49, 0), (true, Some(49), Some(49)));
    }

    #[test]
    fn catch_rate_below_the_target_needs_more_catches() {
        assert_eq!(plan_for_98_percent(200, 160, 0), (false, Some(197), None));
    }

    #[test]
    fn weaker_claim_is_reachable_with_more_seeds() {
        let (is_reached, _, seeds_needed) = plan_for_98_percent(10, 8, 2);
        let seeded = seeds_needed.unwrap();
        assert!(!is_reached && Experiment { seeded, caught: seeded * 8 / 10, found: 0 }.compute_confidence(2) >= 0.98);
    }
}
