//! Accumulates calibration trials and prints them as table rows.

use crate::measure;
use crate::result::TaskResult;
use faultseed_estimate::{Experiment, assess_counts};
use faultseed_model::statistics::EstimateInputs;

pub fn print_header(labels: &[&str]) -> TaskResult {
    measure::print_header(&[labels, &["Mean estimate", "Mean truth", "Mean error", "Bound holds"]].concat())
}

#[derive(Default)]
pub struct Trials {
    count: f64,
    estimate_sum: f64,
    truth_sum: f64,
    error_sum: f64,
    /// The number of trials in which the true count was within the upper bound.
    covered_count: f64,
}

impl Trials {
    /// `result` is the point estimate and the upper bound. `None` counts as a trial in which the bound failed.
    pub fn add(&mut self, result: Option<(f64, u64)>, truth: u64) {
        let estimate = result.map_or(0.0, |(estimate, _)| estimate);
        self.count += 1.0;
        self.estimate_sum += estimate;
        self.truth_sum += truth as f64;
        self.error_sum += (estimate - truth as f64).abs();
        self.covered_count += f64::from(result.is_some_and(|(_, bound)| truth <= bound));
    }

    /// Whether coverage is more than three standard errors below 95%. The true coverage can be exactly 95%.
    pub fn is_undercovering(&self) -> bool {
        self.covered_count < 0.95 * self.count - 3.0 * (0.95 * 0.05 * self.count).sqrt()
    }

    pub fn print_row(&self, labels: &[&str]) -> TaskResult {
        let means = [self.estimate_sum, self.truth_sum, self.error_sum].map(|sum| format!("{:.1}", sum / self.count));
        let coverage = format!("{:.1}%", 100.0 * self.covered_count / self.count);
        measure::print_row(&labels.iter().map(ToString::to_string).chain(means).chain([coverage]).collect::<Vec<_>>())
    }
}

/// Returns the point estimate and the upper bound that `estimate` reports for these counts.
pub fn estimate_pooled(Experiment { seeded, caught, found }: Experiment) -> Option<(f64, u64)> {
    let assessment = assess_counts(seeded, caught, EstimateInputs { found: Some(found), ..EstimateInputs::default() });
    assessment.remaining.map(|remaining| (remaining.estimate, remaining.upper_bound))
}
