//! The comparison of a run with earlier runs: a pull request's base, and the history.

use crate::FaultId;
use crate::coverage::{Criterion, Ratio};
use crate::statistics::{Assessment, CatchRate, RemainingFaults};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Change {
    /// The pull request's head commit. The tested commit may be a merge commit that the CI service created from it.
    pub head: Option<String>,
    /// The repository's web URL, used for links to the source.
    pub repository_url: Option<String>,
    /// The diff that selected the faults.
    pub diff: Option<Diff>,
    pub base: Option<Base>,
    /// The misses that predate this change: the earlier run missed them too, or listed them without evaluating them.
    pub old_misses: BTreeSet<FaultId>,
    /// The misses that were caught in the base, or else in the last history run that evaluated them.
    pub regressed: BTreeSet<FaultId>,
    /// The caught faults that were missed in the base, or else in the last history run that evaluated them.
    pub fixed: BTreeSet<FaultId>,
    /// The earlier runs, oldest first.
    pub history: Vec<HistoryEntry>,
}

#[derive(Clone, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Diff {
    /// The added and modified lines of code in each source file, keyed by its path relative to the workspace root.
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, Lines>"))]
    pub lines: BTreeMap<Utf8PathBuf, Lines>,
    /// The lines after which code was removed, and none was added.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, Lines>"))]
    pub removals: BTreeMap<Utf8PathBuf, Lines>,
    /// The changed Rust files that no target of the selected packages compiles.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "BTreeSet<String>"))]
    pub outside_files: BTreeSet<Utf8PathBuf>,
    /// The files in which tests, or data that tests may read, were changed or deleted.
    #[cfg_attr(feature = "schema", schemars(with = "BTreeSet<String>"))]
    pub test_files: BTreeSet<Utf8PathBuf>,
}

impl Diff {
    /// Returns the changed ones among `lines` of `path`. A removal between two of `lines` counts as a change to the
    /// second. A range that ends at `u32::MAX` is a whole file, and includes a removal before its first line.
    pub fn list_changed_lines(&self, path: &Utf8Path, lines: RangeInclusive<u32>) -> BTreeSet<u32> {
        let (first, last) = lines.into_inner();
        if first > last {
            return BTreeSet::new();
        }
        let first_removal = if last == u32::MAX { 0 } else { first };
        let added = self.lines.get(path).into_iter().flat_map(|added| added.0.range(first..=last).copied());
        let removals = self.removals.get(path).into_iter().flat_map(|removals| removals.0.range(first_removal..last));
        added.chain(removals.map(|line| line + 1)).collect()
    }
}

/// A set of line numbers, counted from 1.
#[derive(Clone, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Lines(pub BTreeSet<u32>);

impl Lines {
    pub fn intersects(&self, lines: RangeInclusive<u32>) -> bool {
        !lines.is_empty() && self.0.range(lines).next().is_some()
    }
}

/// The run that a change is compared with.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Base {
    #[serde(rename = "figures")]
    pub summary: HistoryEntry,
    /// Applies to the base's code, not to the change.
    pub estimate: Assessment,
}

/// The summary statistics of one run.
#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct HistoryEntry {
    /// Unix time in seconds.
    pub started_at: u64,
    pub commit: Option<String>,
    pub caught: u32,
    pub missed: u32,
    pub coverage: BTreeMap<Criterion, Ratio>,
    /// The estimate of the remaining real faults, if the run produced one.
    pub remaining: Option<RemainingFaults>,
    /// The catch rate of the estimate's seeds, one per site.
    pub seeds: Option<CatchRate>,
}

impl HistoryEntry {
    /// `caught / (caught + missed)`, or `None` if no fault was scored.
    pub fn compute_catch_rate(&self) -> Option<f64> {
        let scored = f64::from(self.caught) + f64::from(self.missed);
        (scored > 0.0).then(|| f64::from(self.caught) / scored)
    }
}
