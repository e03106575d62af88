//! Estimates the number of remaining real faults from the fraction of seeded faults that the tests caught.
//!
//! [`Experiment`] implements the formulas. [`assess_run`] applies them to a run record and evaluates the gates.
//! [`ledger`] and [`import`] supply the counts of real faults, and [`plant`] seeds a copy for manual review.

mod assessment;
mod catch_rate;
mod distributions;
mod evidence;
mod experiment;
mod failures;
mod gates;
mod groups;
pub mod import;
mod inputs;
mod junit;
pub mod ledger;
mod location;
pub mod plant;
mod sample_size;
mod sampling;

pub use assessment::{assess_counts, assess_run, compute_stratified_estimate, compute_unknown_fault_curve};
pub use catch_rate::{compute_catch_rate, compute_escape_interval, compute_finite_population_interval};
pub use experiment::{Experiment, MAX_COUNT, compute_seeds_needed};
pub use gates::validate_gates;
pub use groups::{GroupEstimate, TwoGroups};
pub use inputs::{InputOverrides, replace_ledger, resolve_found_count};
pub use location::SourceLocation;
pub use sample_size::{SampleSizePlan, plan_sample_size};
pub use sampling::select_seeds;
