//! Gates: the thresholds that a run must meet, and their results.

use super::{ConfidenceLevel, Fraction};
use crate::coverage::Criterion;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// The minimum lower limit of the catch rate's interval.
    MinCatchRate(Fraction),
    /// The minimum confidence in the claim.
    MinConfidence(ConfidenceLevel),
    /// The maximum upper bound on the remaining real faults.
    MaxRemaining(u64),
    /// The maximum number of unaccepted missed faults. It counts every fault, not one per site.
    MaxMissed(u64),
    /// The maximum number of missed faults that the base run did not miss.
    MaxNewMissed(u64),
    MinCoverage(Criterion, Fraction),
}

impl Rule {
    /// Whether the rule is about verdicts, and so cannot apply to a `coverage` run.
    pub fn needs_faults(self) -> bool {
        !matches!(self, Rule::MinCoverage(..))
    }
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Gate {
    pub rule: Rule,
    /// Absent if the gate applies to the whole run.
    pub package: Option<String>,
}

impl Gate {
    /// Code whose `package` is unknown is in the scope of every gate.
    pub fn applies_to(&self, package: Option<&str>) -> bool {
        self.package.as_deref().zip(package).is_none_or(|(expected, actual)| expected == actual)
    }
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GateResult {
    #[serde(flatten)]
    pub gate: Gate,
    pub outcome: GateOutcome,
    /// Absent if the run examined everything that the gate depends on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unexamined: Option<Unexamined>,
}

/// The faults and the code in a gate's scope that its measured value does not account for.
#[derive(Clone, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Unexamined {
    /// The selected faults, excluding those that are suppressed, do not compile or belong to another shard.
    pub fault_count: u64,
    /// The faults outside the budget or the sample, and those that `--no-rebuilds` leaves out.
    pub unevaluated_fault_count: u64,
    /// The faults that the sandbox or a rollback leaves without a verdict.
    pub unscored_fault_count: u64,
    /// The unexamined lines of the diff. Without a diff, the compiled lines that are not measured.
    pub line_count: u64,
    /// The files that were not analyzed. With a diff, only those that it changes.
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub skipped_files: Vec<Utf8PathBuf>,
}

impl Unexamined {
    pub fn count_scored_faults(&self) -> u64 {
        self.fault_count.saturating_sub(self.unevaluated_fault_count).saturating_sub(self.unscored_fault_count)
    }

    pub fn is_empty(&self) -> bool {
        self.count_scored_faults() == self.fault_count && self.line_count == 0 && self.skipped_files.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum GateOutcome {
    #[serde(rename = "holds")]
    Passed {
        measured: f64,
    },
    #[serde(rename = "fails")]
    Failed {
        measured: f64,
    },
    /// The run did not produce the required metric. This counts as a failure.
    #[serde(rename = "no_figure")]
    Unmeasured,
    /// What the run left unexamined could violate the rule. This counts as a failure.
    Incomplete,
    Skipped(GateSkipReason),
}

/// Why a gate does not apply to this kind of run.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum GateSkipReason {
    /// The gate is evaluated on the merged run.
    Shard,
    /// The seeds of a diff are not representative of the project's real faults.
    Diff,
    /// No fault was seeded, as in a `coverage` run.
    NoFaults,
    PackageNotInRun,
    /// The code has no obligation of the criterion.
    NoObligations,
    /// The diff changes only code that is not built, is marked to skip, or has no coverage.
    Unexamined,
}

impl GateOutcome {
    pub fn is_failure(self) -> bool {
        matches!(self, GateOutcome::Failed { .. } | GateOutcome::Unmeasured | GateOutcome::Incomplete)
    }
}
