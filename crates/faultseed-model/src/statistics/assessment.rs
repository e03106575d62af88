//! The statistics of one run: the `estimate` object of `run.json`.

use super::{ConfidenceLevel, EstimateInputs, FoundSource, GateResult, RealFaultOutcome};
use crate::DefectClass;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Assessment {
    /// Computed from one seed per site. Its remaining faults include the escapes recorded in the ledger.
    #[serde(flatten)]
    pub figures: Estimate,
    pub found_source: FoundSource,
    pub population: Population,
    /// Absent if `found_source` is `none`, no seed was caught, the sample is not representative or the model is refuted.
    pub remaining: Option<RemainingFaults>,
    /// The upper bound, if the number of escapes in the ledger exceeds it and so refutes the model.
    pub refuted_bound: Option<u64>,
    /// The number of sites that have a seed, evaluated or not.
    pub sites: u64,
    /// The number of seeds in code that no test reaches. They count as missed.
    pub unreached: u64,
    pub seen: Option<SeenSeeds>,
    pub by_class: BTreeMap<DefectClass, CatchRate>,
    pub by_package: BTreeMap<String, CatchRate>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, CatchRate>"))]
    pub by_file: BTreeMap<Utf8PathBuf, CatchRate>,
    /// Seeded and real fault counts per defect class. Empty unless a ledger entry has a class.
    pub strata: Vec<Stratum>,
    /// Present only if every caught fault in the ledger has a class. Known escapes are subtracted.
    pub stratified: Option<StratifiedEstimate>,
    pub failure_groups: Vec<FailureGroup>,
    /// The number of ledger entries per file, caught or escaped.
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, u32>"))]
    pub ledger_by_file: BTreeMap<Utf8PathBuf, u32>,
    pub gates: Vec<GateResult>,
    pub premises: EstimateInputs,
}

impl Assessment {
    pub fn passes_gates(&self) -> bool {
        !self.gates.iter().any(|result| result.outcome.is_failure())
    }

    pub fn count_known_escapes(&self) -> u64 {
        self.premises.count_ledger_faults(RealFaultOutcome::Escaped)
    }
}

/// All statistics of a seeding experiment, as `estimate --json` prints them. Null means undefined or unbounded.
#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Estimate {
    pub seeded: u64,
    pub caught: u64,
    pub found: u64,
    /// The claimed maximum number of real faults, including `found`.
    pub claim: u64,
    pub level: ConfidenceLevel,
    pub mills_total: Option<f64>,
    pub mills_remaining: Option<f64>,
    pub confidence_richards: Option<f64>,
    /// The one-sided upper bound at `level`.
    pub upper_bound_remaining: Option<u64>,
    pub claim_refuted: bool,
    pub confidence_mills: Option<f64>,
    pub confidence_claim: Option<f64>,
    pub interval_lo_remaining: Option<u64>,
    pub interval_hi_remaining: Option<u64>,
    pub chapman_remaining: Option<f64>,
    /// Faults missed per fault caught.
    pub escape_ratio: Option<f64>,
    pub catch_lo: f64,
    pub catch_hi: f64,
    /// The number of seeds, all caught, at which Mills' confidence in `claim` reaches `level`.
    pub seeds_needed: u64,
}

impl Estimate {
    pub fn to_catch_rate(&self) -> CatchRate {
        CatchRate { seeded: self.seeded, caught: self.caught, lo: self.catch_lo, hi: self.catch_hi }
    }
}

/// The number of caught seeds, with the two-sided Clopper-Pearson interval `lo..=hi` of their proportion.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CatchRate {
    pub seeded: u64,
    pub caught: u64,
    pub lo: f64,
    pub hi: f64,
}

impl CatchRate {
    pub fn missed_count(self) -> u64 {
        self.seeded - self.caught
    }
}

/// The code from which the seeds were sampled.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Population {
    #[default]
    Whole,
    /// The code that matches the file, function and operator filters.
    Filtered,
    /// The lines of one change. Only the catch rate is meaningful.
    Diff,
    /// The faults that an earlier run missed, which are not a random sample.
    EarlierMisses,
}

impl Population {
    /// Whether the seeds support inference about real faults.
    pub fn is_representative(self) -> bool {
        matches!(self, Population::Whole | Population::Filtered)
    }
}

/// The point estimate and upper bound of the number of undiscovered real faults.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RemainingFaults {
    #[serde(rename = "about")]
    pub estimate: f64,
    #[serde(rename = "at_most")]
    pub upper_bound: u64,
}

/// The seeds that an earlier run reported as missed. Tests may since have been written to catch them.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SeenSeeds {
    pub count: u64,
    pub now_caught: u64,
    /// The catch rate of the other seeds.
    #[serde(rename = "without")]
    pub unseen_rate: CatchRate,
}

/// The counts of one defect class.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Stratum {
    pub class: DefectClass,
    pub seeded: u64,
    pub caught: u64,
    /// The number of real faults that the suite caught.
    pub found: u64,
    /// The number of real faults known to have escaped the suite.
    pub escaped: u64,
}

/// The sum of the per-class estimates. Both values are absent if a class has no caught seed.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StratifiedEstimate {
    pub remaining: Option<f64>,
    #[serde(rename = "at_most")]
    pub upper_bound: Option<u64>,
}

/// Failing tests that are attributed to one real fault.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FailureGroup {
    /// The `file:line:column` of the panic. A test that fails without a panic forms its own group.
    #[serde(rename = "place")]
    pub location: Option<String>,
    /// A prefix of the first test's panic message.
    pub message: Option<String>,
    pub tests: Vec<String>,
}
