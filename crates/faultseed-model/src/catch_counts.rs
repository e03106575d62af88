//! The per-test result of a `--full-matrix` run.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CatchCounts {
    /// The number of faults that the test catches.
    pub faults: u32,
    /// The number of faults that no other test catches.
    #[serde(rename = "alone")]
    pub unique: u32,
    /// Removing all redundant tests together leaves every caught fault caught.
    pub is_redundant: bool,
}
