//! Structural coverage, based on one control-flow graph per function.
//!
//! ```text
//! build -> graph -> probe placement -> (test run) -> measure
//! ```

mod build;
mod calculator;
mod dataflow;
mod decisions;
mod export;
mod graph;
mod measure;
mod numbering;
mod paths;
mod placement;
mod plan;
mod probe;

pub use calculator::Observations;
pub(crate) use plan::{CoveragePlan, InfeasibleAnnotation};
pub(crate) use probe::CoverageProbe;
