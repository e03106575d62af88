//! Runs every test with no fault active, to learn what it reaches, reads and changes.

mod measure;
mod result;
mod schedule;
mod whole_binary;

pub use measure::check_test_passes;
pub use result::Baseline;
pub use schedule::{BaselineOptions, run_baseline};
