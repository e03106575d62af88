//! The types under `estimate` in the run record. `faultseed-estimate` computes their values.

mod assessment;
mod fraction;
mod gates;
mod inputs;

pub use assessment::{
    Assessment, CatchRate, Estimate, FailureGroup, Population, RemainingFaults, SeenSeeds, StratifiedEstimate, Stratum,
};
pub use fraction::{ConfidenceLevel, Fraction};
pub use gates::{Gate, GateOutcome, GateResult, GateSkipReason, Rule, Unexamined};
pub use inputs::{EstimateInputs, FoundSource, RealFault, RealFaultOutcome};
