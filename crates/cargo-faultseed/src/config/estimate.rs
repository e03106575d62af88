//! The flags and config tables that set the estimate and its gates.

use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use faultseed_estimate::ledger::Ledger;
use faultseed_estimate::{InputOverrides, MAX_COUNT};
use faultseed_model::coverage::Criterion;
use faultseed_model::statistics::{ConfidenceLevel, Fraction, Gate, Rule};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer};
use std::collections::BTreeMap;
use std::str::FromStr;

const ESTIMATE_HEADING: &str = "Estimate";
const GATES_HEADING: &str = "Gates (exit 2 if one fails)";

#[derive(Args, Clone, Default, Debug)]
pub struct EstimateArgs {
    #[command(flatten)]
    pub estimate: EstimateConfig,
    #[command(flatten)]
    pub gates: GateConfig,
}

#[derive(Args, Deserialize, Clone, Default, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct EstimateConfig {
    /// Number of real faults that these tests have caught so far, including fixed ones
    #[arg(long, value_name = "N", help_heading = ESTIMATE_HEADING)]
    pub found: Option<Count>,
    /// Report the confidence in at most this many real faults in total, including the found ones
    #[arg(long, value_name = "K", help_heading = ESTIMATE_HEADING)]
    pub claim: Option<Count>,
    /// Confidence level of the bounds and intervals [default: 0.95]
    #[arg(long, value_name = "L", help_heading = ESTIMATE_HEADING)]
    pub level: Option<ConfidenceLevel>,
    /// Path of the ledger of real faults, relative to the workspace root [default: faultseed-found.toml]
    #[arg(skip)]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub ledger: Option<Utf8PathBuf>,
}

#[derive(Args, Deserialize, Clone, Default, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct GateConfig {
    /// Fail if the lower confidence limit of the catch rate is below this, such as 0.8 or 80%
    #[arg(long, value_name = "SHARE", help_heading = GATES_HEADING)]
    min_catch_rate: Option<Fraction>,
    /// Fail if the confidence in the claim is below this
    #[arg(long, value_name = "SHARE", help_heading = GATES_HEADING)]
    min_confidence: Option<ConfidenceLevel>,
    /// Fail if the upper bound on the remaining real faults exceeds this
    #[arg(long, value_name = "N", help_heading = GATES_HEADING)]
    max_remaining: Option<u64>,
    /// Fail if more than this many unaccepted faults are missed; 0 fails on any miss
    #[arg(long, value_name = "N", help_heading = GATES_HEADING)]
    max_missed: Option<u64>,
    /// Fail if more than this many faults are missed that the base run or the last run did not miss
    #[arg(long, value_name = "N", help_heading = GATES_HEADING)]
    max_new_missed: Option<u64>,
    /// Fail if the coverage of a criterion is below this, such as branch="90%"
    #[arg(long, value_name = "CRITERION=SHARE", value_parser = parse_coverage_limit, value_delimiter = ',', help_heading = GATES_HEADING)]
    #[serde(deserialize_with = "deserialize_coverage_limits")]
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<Criterion, Fraction>"))]
    min_coverage: Vec<(Criterion, Fraction)>,
    /// Per-package gates. Real faults are counted per workspace, so their gates are not available here
    #[arg(skip)]
    package: BTreeMap<String, PackageGates>,
}

#[derive(Deserialize, Clone, Default, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct PackageGates {
    /// Fail if the lower confidence limit of the package's catch rate is below this
    min_catch_rate: Option<Fraction>,
    /// Fail if more than this many unaccepted faults are missed in the package
    max_missed: Option<u64>,
    /// Fail if more than this many faults are newly missed in the package
    max_new_missed: Option<u64>,
    /// Fail if the package's coverage of a criterion is below this
    min_coverage: BTreeMap<Criterion, Fraction>,
}

impl EstimateArgs {
    pub fn to_overrides(&self) -> InputOverrides {
        self.estimate.to_overrides(&self.gates)
    }
}

impl EstimateConfig {
    /// The ledger's path, relative to the workspace root.
    pub fn ledger_file(&self) -> &Utf8Path {
        self.ledger.as_deref().unwrap_or("faultseed-found.toml".into())
    }

    pub fn locate_ledger(&self, workspace_root: &Utf8Path) -> Ledger {
        Ledger { path: workspace_root.join(self.ledger_file()), is_required: self.ledger.is_some() }
    }

    pub fn to_overrides(&self, gates: &GateConfig) -> InputOverrides {
        let [found, claim] = [self.found, self.claim].map(|count| count.map(|count| count.0));
        InputOverrides { found, claim, level: self.level, gates: gates.to_gates() }
    }
}

impl GateConfig {
    fn to_gates(&self) -> Vec<Gate> {
        let workspace_rules = [
            self.min_catch_rate.map(Rule::MinCatchRate),
            self.min_confidence.map(Rule::MinConfidence),
            self.max_remaining.map(Rule::MaxRemaining),
            self.max_missed.map(Rule::MaxMissed),
            self.max_new_missed.map(Rule::MaxNewMissed),
        ];
        let mut gates = create_gates(None, &workspace_rules, &self.min_coverage.iter().copied().collect());
        for (name, package) in &self.package {
            let rules = [
                package.min_catch_rate.map(Rule::MinCatchRate),
                package.max_missed.map(Rule::MaxMissed),
                package.max_new_missed.map(Rule::MaxNewMissed),
            ];
            gates.extend(create_gates(Some(name), &rules, &package.min_coverage));
        }
        gates
    }
}

fn create_gates(
    package: Option<&String>,
    rules: &[Option<Rule>],
    coverage: &BTreeMap<Criterion, Fraction>,
) -> Vec<Gate> {
    let coverage = coverage.iter().map(|(criterion, limit)| Rule::MinCoverage(*criterion, *limit));
    rules.iter().flatten().copied().chain(coverage).map(|rule| Gate { rule, package: package.cloned() }).collect()
}

/// Parses `name` as the serialized name of a variant of the enum `T`.
pub fn parse_enum_name<'text, T: Deserialize<'text>>(name: &'text str) -> Result<T, serde::de::value::Error> {
    T::deserialize(name.into_deserializer())
}

fn deserialize_coverage_limits<'de, D: Deserializer<'de>>(table: D) -> Result<Vec<(Criterion, Fraction)>, D::Error> {
    BTreeMap::deserialize(table).map(Vec::from_iter)
}

fn parse_coverage_limit(text: &str) -> Result<(Criterion, Fraction), String> {
    let (name, limit) = text.split_once('=').ok_or("expected CRITERION=SHARE, such as branch=90%")?;
    Ok((parse_enum_name(&name.trim().replace('-', "_")).map_err(|error| error.to_string())?, limit.parse()?))
}

/// A number of faults, from 0 to 10,000,000.
#[derive(Deserialize, Clone, Copy, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "i64")]
pub struct Count(pub u64);

impl TryFrom<i64> for Count {
    type Error = String;

    fn try_from(value: i64) -> Result<Count, String> {
        let count = u64::try_from(value).ok().filter(|count| *count <= MAX_COUNT);
        count.map(Count).ok_or_else(|| format!("expected a whole number from 0 to {MAX_COUNT}"))
    }
}

impl FromStr for Count {
    type Err = String;

    fn from_str(text: &str) -> Result<Count, String> {
        Count::try_from(text.trim().parse().unwrap_or(-1))
    }
}
