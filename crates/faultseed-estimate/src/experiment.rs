//! Mills' estimator, Richards' confidence and the exact bounds.

use crate::catch_rate::compute_catch_rate;
use crate::distributions::{Tails, compute_hypergeometric_tails, find_minimum, is_significant};
use faultseed_model::Diagnostic;
use faultseed_model::statistics::{ConfidenceLevel, Estimate, Stratum};

/// The maximum number of seeds, real faults or claimed faults accepted as input.
pub const MAX_COUNT: u64 = 10_000_000;

/// The result of one seeding experiment: the suite caught `caught` of `seeded` seeds, and `found` real faults.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Experiment {
    pub seeded: u64,
    pub caught: u64,
    pub found: u64,
}

impl From<&Estimate> for Experiment {
    fn from(&Estimate { seeded, caught, found, .. }: &Estimate) -> Experiment {
        Experiment { seeded, caught, found }
    }
}

impl From<&Stratum> for Experiment {
    fn from(&Stratum { seeded, caught, found, .. }: &Stratum) -> Experiment {
        Experiment { seeded, caught, found }
    }
}

impl Experiment {
    pub fn new(seeded: u64, caught: u64, found: u64) -> Result<Experiment, Diagnostic> {
        if caught > seeded {
            return Err(Diagnostic::usage(format!("`--caught` ({caught}) exceeds `--seeded` ({seeded})"))
                .help("`--caught` counts seeded faults only; give the real ones with `--found`"));
        }
        Ok(Experiment { seeded, caught, found })
    }

    pub fn missed_count(self) -> u64 {
        self.seeded - self.caught
    }

    pub fn estimate_mills_remaining(self) -> Option<f64> {
        self.divide_by_caught(self.found * self.missed_count())
    }

    /// Chapman's estimator is nearly unbiased, so it is the one to sum over strata.
    pub fn estimate_chapman_remaining(self) -> Option<f64> {
        (self.caught > 0).then(|| (self.found * self.missed_count()) as f64 / (self.caught + 1) as f64)
    }

    fn divide_by_caught(self, count: u64) -> Option<f64> {
        (self.caught > 0).then(|| count as f64 / self.caught as f64)
    }

    /// The probability that `claim + 1` real faults would all be found before the last caught seed.
    fn compute_richards_confidence(self, claim: u64) -> f64 {
        let mut product = 1.0;
        for index in 0..=claim {
            product *= (self.caught + index) as f64 / (self.seeded + 1 + index) as f64;
            if product < 1e-300 {
                return 0.0;
            }
        }
        product
    }

    /// The distribution of real faults among all caught faults, split at `found`, if `remaining + 1` were uncaught.
    fn compute_tails(self, remaining: u64) -> Tails {
        compute_hypergeometric_tails(self.found + remaining + 1, self.seeded, self.caught + self.found, self.found)
    }

    /// The confidence that at most `remaining` real faults escaped: one minus Fisher's one-sided p-value.
    pub fn compute_confidence(self, remaining: u64) -> f64 {
        self.compute_tails(remaining).upper
    }

    /// The one-sided upper bound on the remaining real faults at significance level `alpha`.
    pub fn compute_upper_bound(self, alpha: f64) -> Option<u64> {
        if self.caught == 0 {
            return None;
        }
        find_minimum(|remaining| is_significant(self.compute_tails(remaining).lower, alpha))
    }

    fn compute_lower_bound(self, alpha: f64) -> Option<u64> {
        if self.found == 0 || self.missed_count() == 0 {
            return Some(0);
        }
        let shifted = Experiment { caught: self.caught + 1, found: self.found - 1, ..self };
        find_minimum(|remaining| !is_significant(shifted.compute_confidence(remaining), alpha))
    }

    /// Returns points `(count, confidence that at most count faults remain)`, up to a confidence of 99.9%.
    pub fn compute_confidence_curve(self) -> Vec<(u64, f64)> {
        const MAX_STEPS: u64 = 100;
        let Some(max_count) = self.compute_upper_bound(0.001) else { return Vec::new() };
        let max_count = max_count.max(4);
        let step_count = max_count.min(MAX_STEPS);
        let counts = (0..=step_count).map(|step| max_count * step / step_count);
        counts.map(|count| (count, self.compute_confidence(count))).collect()
    }

    pub fn compute_estimate(self, claim: u64, level: ConfidenceLevel) -> Estimate {
        let Experiment { seeded, caught, found } = self;
        let (claim_refuted, alpha) = (found > claim, level.to_alpha());
        let rate = compute_catch_rate(seeded, caught, level);
        Estimate {
            seeded,
            caught,
            found,
            claim,
            level,
            mills_total: self.divide_by_caught(found * seeded),
            mills_remaining: self.estimate_mills_remaining(),
            confidence_richards: (!claim_refuted).then(|| self.compute_richards_confidence(claim)),
            upper_bound_remaining: self.compute_upper_bound(alpha),
            claim_refuted,
            confidence_mills: (!claim_refuted && caught == seeded).then(|| seeded as f64 / (seeded + claim + 1) as f64),
            confidence_claim: Some(if claim_refuted { 0.0 } else { self.compute_confidence(claim - found) }),
            interval_lo_remaining: self.compute_lower_bound(alpha / 2.0),
            interval_hi_remaining: self.compute_upper_bound(alpha / 2.0),
            chapman_remaining: self.estimate_chapman_remaining(),
            escape_ratio: self.divide_by_caught(self.missed_count()),
            catch_lo: rate.lo,
            catch_hi: rate.hi,
            seeds_needed: compute_seeds_needed(level, claim),
        }
    }
}

/// Marks `estimate.claim` as refuted if it is below `known_count`, which may exceed `estimate.found`.
pub(crate) fn refute_claim(estimate: &mut Estimate, known_count: u64) {
    if estimate.claim < known_count {
        estimate.claim_refuted = true;
        (estimate.confidence_richards, estimate.confidence_mills, estimate.confidence_claim) = (None, None, Some(0.0));
    }
}

/// The number of seeds, all caught, at which Mills' confidence in at most `claim` faults reaches `confidence`.
pub fn compute_seeds_needed(confidence: ConfidenceLevel, claim: u64) -> u64 {
    let (numerator, denominator) = confidence.to_odds();
    (numerator * (claim + 1)).div_ceil(denominator)
}
