//! Confidence intervals for the proportion of caught seeds.

use crate::distributions::{compute_binomial_tails, compute_hypergeometric_tails, find_minimum, is_significant};
use faultseed_model::statistics::{CatchRate, ConfidenceLevel};

/// Computes the two-sided Clopper-Pearson interval at `level`.
pub fn compute_catch_rate(seeded: u64, caught: u64, level: ConfidenceLevel) -> CatchRate {
    let lower_limit = |successes| compute_lower_limit(seeded, successes, level.to_alpha() / 2.0);
    CatchRate { seeded, caught, lo: lower_limit(caught), hi: 1.0 - lower_limit(seeded - caught) }
}

/// The interval for the number of faults missed per fault caught. `None` if `rate.caught` is 0.
pub fn compute_escape_interval(rate: CatchRate) -> Option<(f64, f64)> {
    (rate.caught > 0).then(|| ((1.0 - rate.hi) / rate.hi, (1.0 - rate.lo) / rate.lo))
}

/// The interval for the catch rate over all `site_count` seeds, of which `sample` is a random subset.
/// It does not apply to real faults, which are outside that finite population.
pub fn compute_finite_population_interval(sample: CatchRate, site_count: u64, level: ConfidenceLevel) -> (f64, f64) {
    let min_proportion = |observed: u64| {
        let is_plausible = |total: u64| {
            total + sample.seeded >= site_count + observed || {
                let tails = compute_hypergeometric_tails(total, site_count - total, sample.seeded, observed - 1);
                !is_significant(tails.upper, level.to_alpha() / 2.0)
            }
        };
        let min_total = if observed == 0 { 0 } else { find_minimum(is_plausible).unwrap_or(0) };
        min_total as f64 / site_count as f64
    };
    (min_proportion(sample.caught), 1.0 - min_proportion(sample.missed_count()))
}

fn compute_lower_limit(trials: u64, successes: u64, alpha: f64) -> f64 {
    if successes == 0 {
        return 0.0;
    }
    let (mut low, mut high) = (0.0_f64, 1.0);
    for _ in 0..60 {
        let middle = low.midpoint(high);
        if compute_binomial_tails(trials, middle, successes - 1).upper < alpha {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}
