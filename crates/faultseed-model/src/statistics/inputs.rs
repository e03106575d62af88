//! The user's inputs to an estimate. The run record stores them, so it can be reassessed without a checkout.

use super::{ConfidenceLevel, Gate};
use crate::DefectClass;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EstimateInputs {
    pub level: ConfidenceLevel,
    pub claim: Option<u64>,
    /// The value of `--found`: the number of real faults that the suite caught.
    pub found: Option<u64>,
    pub ledger: Vec<RealFault>,
    pub gates: Vec<Gate>,
}

/// The fields of a ledger entry that the statistics use.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RealFault {
    pub outcome: RealFaultOutcome,
    pub class: Option<DefectClass>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub file: Option<Utf8PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum RealFaultOutcome {
    /// A test of the suite failed because of the fault.
    Caught,
    /// The suite passed despite the fault, which was found by other means.
    Escaped,
}

/// The source of `found`, the number of real faults that the suite caught.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum FoundSource {
    /// Unknown. A passing suite does not reveal the faults that it caught earlier, so 0 cannot be assumed.
    #[default]
    None,
    User,
    Ledger,
    FailingTests,
}

impl EstimateInputs {
    pub fn count_ledger_faults(&self, outcome: RealFaultOutcome) -> u64 {
        self.ledger.iter().filter(|fault| fault.outcome == outcome).count() as u64
    }
}
