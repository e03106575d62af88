//! Tail sums of the hypergeometric and binomial distributions, and the searches that invert them.
//!
//! Weights are summed outward from the mode. This keeps full precision for counts in the millions, where differences of
//! log-gamma values lose half of the digits.

use std::ops::RangeInclusive;

const MIN_WEIGHT: f64 = 1e-40;
/// Above this value, `f64` cannot represent every integer.
const SEARCH_LIMIT: u64 = 1 << 53;

/// `lower` is `P(X <= threshold)` and `upper` is `P(X > threshold)`.
#[derive(Clone, Copy, Debug)]
pub struct Tails {
    pub lower: f64,
    pub upper: f64,
}

/// `weight_ratio(j)` is `P(X = j + 1) / P(X = j)`.
fn sum_tails(support: RangeInclusive<u64>, mode: u64, threshold: u64, weight_ratio: impl Fn(f64) -> f64) -> Tails {
    let (first, last) = support.into_inner();
    let mode = mode.clamp(first, last);
    let (mut lower, mut upper) = (0.0, 0.0);
    let mut add_weight = |outcome: u64, weight: f64| {
        *(if outcome <= threshold { &mut lower } else { &mut upper }) += weight;
        weight > MIN_WEIGHT
    };
    add_weight(mode, 1.0);
    let mut weight = 1.0;
    for outcome in mode..last {
        weight *= weight_ratio(outcome as f64);
        if !add_weight(outcome + 1, weight) {
            break;
        }
    }
    weight = 1.0;
    for outcome in (first..mode).rev() {
        weight /= weight_ratio(outcome as f64);
        if !add_weight(outcome, weight) {
            break;
        }
    }
    let total = lower + upper;
    Tails { lower: lower / total, upper: upper / total }
}

/// `X` is the number of marked items in a sample of `drawn` from `marked + unmarked` items.
pub fn compute_hypergeometric_tails(marked: u64, unmarked: u64, drawn: u64, threshold: u64) -> Tails {
    let mode = u128::from(drawn + 1) * u128::from(marked + 1) / u128::from(marked + unmarked + 2);
    let support = drawn.saturating_sub(unmarked)..=marked.min(drawn);
    let (marked, unmarked, drawn) = (marked as f64, unmarked as f64, drawn as f64);
    sum_tails(support, mode as u64, threshold, |j| {
        (marked - j) * (drawn - j) / ((j + 1.0) * (unmarked - drawn + j + 1.0))
    })
}

/// `X` is the number of successes in `trials`. `probability` must be strictly between 0 and 1.
pub fn compute_binomial_tails(trials: u64, probability: f64, threshold: u64) -> Tails {
    let mode = ((trials + 1) as f64 * probability) as u64;
    sum_tails(0..=trials, mode, threshold, |j| (trials as f64 - j) * probability / ((j + 1.0) * (1.0 - probability)))
}

/// Whether `p_value <= alpha`, with a tolerance for rounding. Exact ties are common, as with 19 of 19 at 95%.
pub fn is_significant(p_value: f64, alpha: f64) -> bool {
    p_value <= alpha * (1.0 + 1e-12)
}

/// Returns the smallest value that satisfies the monotonic `predicate`, or `None` beyond `SEARCH_LIMIT`.
pub fn find_minimum(predicate: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut low, mut high) = (0, 0);
    while !predicate(high) {
        (low, high) = (high + 1, 2 * high + 1);
        if high > SEARCH_LIMIT {
            return None;
        }
    }
    while low < high {
        let middle = low.midpoint(high);
        if predicate(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    Some(high)
}
