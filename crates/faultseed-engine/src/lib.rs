//! Decides every verdict. It drives the build and exec crates, emits events, and never prints.
//!
//! ```text
//! run -> stages (build, baseline, evaluation) -> evaluate | rebuild -> record
//! ```
//!
//! The rules are in `policy`. `docs/design/verdicts.md` gives the algorithm.

mod audit;
mod baseline;
mod cache;
mod cargo_sandbox;
mod clock;
mod config;
mod coverage;
mod engine;
mod evaluate;
mod inputs;
mod instrumentation;
mod layout;
mod optimization;
mod parallel;
mod plan;
mod policy;
mod reach;
mod rebuild;
mod record;
mod reporter;
mod request;
mod run;
mod runner;
mod selection;
mod session;
mod stages;
#[cfg(test)]
mod testing;

pub use audit::AuditOutcome;
pub use config::{TestConfig, TestFilter};
pub use engine::{Engine, list_faults, lock_workspace, run_as_subprocess};
pub use faultseed_exec::{CancelToken, Isolation};
pub use optimization::{Optimization, OptimizationSet};
pub use plan::{FaultPlan, FaultRef};
pub use request::{DiffFilter, FaultFilter, Project, RunRequest};
pub use run::RunOutput;
