//! The run record, saved as `run.json`. Every report is a function of it.

use crate::change::{Change, HistoryEntry};
use crate::coverage::Coverage;
use crate::provenance::Provenance;
use crate::statistics::Assessment;
use crate::{Digest, Fault, FaultId, FileIndex, LineIndex, SourceFile, Test, TestIndex, UnscoredReason, Verdict};
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RunRecord {
    pub format_version: u32,
    pub tool_version: String,
    /// Unix time in seconds.
    pub started_at: u64,
    /// The name of the root package, or else of the workspace directory.
    pub workspace: String,
    /// The checkout's `HEAD`, if it is in git.
    pub commit: Option<String>,
    /// The workspace root, relative to the root of its git repository.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub repository_prefix: Utf8PathBuf,
    pub scope: Scope,
    pub completion: Completion,
    pub files: Vec<SourceFile>,
    pub tests: Vec<Test>,
    /// In source order.
    pub faults: Vec<EvaluatedFault>,
    pub unseeded: Vec<Unseeded>,
    pub stale: BTreeSet<StaleEntry>,
    pub estimate: Assessment,
    pub coverage: Coverage,
    pub change: Change,
    pub timings: Vec<Timing>,
}

/// The code, tests and faults that the run was asked to evaluate.
#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Scope {
    pub cargo: CargoSelection,
    pub doctests: bool,
    pub rebuilds: bool,
    /// The random seed that determines the order of the faults.
    pub seed: u64,
    pub sample: Option<u32>,
    pub shard: Option<Shard>,
    /// The base revision, if only changed lines were seeded. Such seeds are not representative of the project.
    pub since: Option<String>,
    /// Whether a file, function, operator or id filter excluded faults.
    pub filtered: bool,
    /// Only faults that an earlier run missed were evaluated. They are not a random sample.
    pub only_missed: bool,
    /// A hash of the sources and of every setting that affects verdicts. It is equal in all shards of a run.
    pub fingerprint: Digest,
}

/// The `cargo test` arguments that build and run the same tests again.
#[derive(Clone, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CargoSelection {
    /// The value of `--manifest-path`, relative to the workspace root.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub manifest: Utf8PathBuf,
    /// `--package`, `--workspace` and `--exclude`, as they were given.
    pub package_flags: Vec<String>,
    /// The packages that `package_flags` selects.
    pub packages: Vec<String>,
    /// Cargo's flags for features, profile and target platform.
    pub flags: Vec<String>,
    /// Target selection flags such as `--lib` and `--test=NAME`. If empty, cargo's default targets apply.
    pub targets: Vec<String>,
    /// The arguments after `--`.
    pub test_arguments: Vec<String>,
    /// Tests never share a process, as under nextest.
    pub process_per_test: bool,
}

impl CargoSelection {
    /// Returns the flags that make `cargo test` run the selected targets without doctests.
    pub fn compiled_targets(&self) -> Vec<&str> {
        if self.targets.is_empty() { vec!["--tests"] } else { self.targets.iter().map(String::as_str).collect() }
    }
}

/// Shard `index` of `count`. `index` starts at 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Completion {
    #[default]
    Finished,
    OutOfBudget,
    Interrupted,
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EvaluatedFault {
    pub fault: Fault,
    pub verdict: Verdict,
    /// Absent in the records of release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// The reason given for accepting the fault as a miss. Acceptance changes neither the score nor the estimate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
    /// An earlier run reported the fault as missed, so a test may since have been written to catch it.
    pub seen_missed: bool,
    /// This run is a shard, and the fault belongs to another shard.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_other_shard: bool,
}

impl EvaluatedFault {
    /// Missed, and not accepted.
    pub fn is_open_miss(&self) -> bool {
        self.verdict.is_missed() && self.accepted.is_none()
    }

    /// Whether this run or shard selected the fault, and a longer run or one with rebuilds would give it a verdict.
    pub fn is_unevaluated(&self) -> bool {
        !self.in_other_shard
            && matches!(self.verdict, Verdict::NotEvaluated | Verdict::Unscored(UnscoredReason::NeedsRebuild))
    }

    pub fn replaces_function_body(&self) -> bool {
        self.fault.operator == "function-body"
    }
}

/// A suppression comment that matches nothing, or an accepted fault that is no longer missed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StaleEntry {
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub path: Utf8PathBuf,
    pub line: u32,
    #[serde(rename = "problem")]
    pub message: String,
    /// The id of the accepted fault. Absent for a suppression comment.
    pub accepted: Option<FaultId>,
}

/// Unmeasured code: it has neither faults nor coverage probes. The score and the estimate exclude it, and no report
/// shows its lines as covered.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Unseeded {
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub path: Utf8PathBuf,
    pub line: u32,
    /// Inclusive. Absent in the records of release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_line: Option<u32>,
    pub kind: UnseededKind,
    /// The item's name, or the error that prevented reading the file.
    pub name: String,
    /// Present only if `files` has no entry for `path`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
}

impl Unseeded {
    pub fn new(path: Utf8PathBuf, lines: RangeInclusive<u32>, kind: UnseededKind, name: String) -> Unseeded {
        Unseeded { path, line: *lines.start(), last_line: Some(*lines.end()), kind, name, package: None }
    }

    /// Whether the entry stands for its whole file, provided that the file has no measured function.
    pub fn may_be_whole_file(&self) -> bool {
        matches!(self.kind, UnseededKind::Unparsed | UnseededKind::Undiscovered)
            || self.kind == UnseededKind::TooLarge && self.line == 1
    }

    pub fn lines(&self) -> RangeInclusive<u32> {
        self.line..=self.last_line.unwrap_or(self.line)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum UnseededKind {
    /// A `macro_rules!` body, or items in the arguments of a macro that cannot be analyzed.
    Macro,
    /// A `const` or `static` initializer.
    Constant,
    /// Source that `include!` brings in from a path known only to the build.
    Included,
    /// Disabled by `cfg`, or in a target that no test depends on.
    NotBuilt,
    /// A file that cannot be parsed.
    Unparsed,
    /// Exceeds a size or nesting limit.
    TooLarge,
    /// Excluded by an attribute or a comment.
    Skipped,
    /// Its instrumentation did not compile, or changed the result of a test.
    RolledBack,
    /// A file that rustc compiled, and to which no module declaration in the source leads.
    Undiscovered,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Plan,
    Build,
    Doctests,
    Baseline,
    #[serde(rename = "judge")]
    Evaluate,
    Rebuilds,
    Report,
}

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Timing {
    pub phase: Phase,
    pub seconds: f64,
}

/// Counts of verdicts.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct VerdictCounts {
    pub caught: u32,
    pub missed: u32,
    /// A subset of `missed`.
    pub accepted: u32,
    pub unscored: u32,
    pub not_evaluated: u32,
}

impl VerdictCounts {
    pub fn from_faults<'run>(faults: impl IntoIterator<Item = &'run EvaluatedFault>) -> VerdictCounts {
        let mut counts = VerdictCounts::default();
        for evaluated in faults {
            match evaluated.verdict {
                Verdict::Caught { .. } => counts.caught += 1,
                Verdict::Missed { .. } => {
                    counts.missed += 1;
                    counts.accepted += u32::from(evaluated.accepted.is_some());
                }
                Verdict::Unscored(_) => counts.unscored += 1,
                Verdict::NotEvaluated => counts.not_evaluated += 1,
            }
        }
        counts
    }

    pub fn open_miss_count(self) -> u32 {
        self.missed - self.accepted
    }

    pub fn scored_count(self) -> u32 {
        self.caught + self.missed
    }
}

impl RunRecord {
    /// Returns one list of faults for each entry of `files`.
    pub fn group_faults_by_file(&self) -> Vec<Vec<&EvaluatedFault>> {
        let mut faults = vec![Vec::new(); self.files.len()];
        self.faults.iter().for_each(|evaluated| faults[evaluated.fault.file.0 as usize].push(evaluated));
        faults
    }

    /// Returns each fault with the lines that it spans.
    pub fn iter_fault_lines(&self) -> impl Iterator<Item = (&EvaluatedFault, RangeInclusive<u32>)> {
        let line_indexes = Vec::from_iter(self.files.iter().map(|file| LineIndex::new(&file.text)));
        self.faults.iter().map(move |evaluated| {
            let (line_index, span) = (&line_indexes[evaluated.fault.file.0 as usize], evaluated.fault.span);
            (evaluated, line_index.get_line_number(span.start)..=line_index.get_line_number(span.end))
        })
    }

    /// Converts a workspace-relative `path` to the repository-relative form that CI services expect.
    pub fn to_repository_path(&self, path: &camino::Utf8Path) -> String {
        crate::normalize_path(&self.repository_prefix.join(path))
            .as_str()
            .trim_start_matches("../")
            .trim_start_matches('/')
            .into()
    }

    pub fn file(&self, index: FileIndex) -> &SourceFile {
        &self.files[index.0 as usize]
    }

    pub fn test(&self, index: TestIndex) -> &Test {
        &self.tests[index.0 as usize]
    }

    pub fn count_verdicts(&self) -> VerdictCounts {
        VerdictCounts::from_faults(&self.faults)
    }

    /// Whether `evaluated` is an unaccepted miss that is not in `change.old_misses`.
    pub fn is_new_miss(&self, evaluated: &EvaluatedFault) -> bool {
        evaluated.is_open_miss() && !self.change.old_misses.contains(&evaluated.fault.id)
    }

    pub fn new_misses(&self) -> impl Iterator<Item = &EvaluatedFault> {
        self.faults.iter().filter(|evaluated| self.is_new_miss(evaluated))
    }

    /// Whether the record comes from the `coverage` command, which seeds no faults.
    pub fn is_coverage_run(&self) -> bool {
        self.faults.is_empty()
            && self.scope.since.is_none()
            && self.coverage.totals.values().any(|ratio| ratio.total > 0)
    }
}

impl HistoryEntry {
    pub fn from_record(record: &RunRecord) -> HistoryEntry {
        let counts = record.count_verdicts();
        HistoryEntry {
            started_at: record.started_at,
            commit: record.commit.clone(),
            caught: counts.caught,
            missed: counts.missed,
            coverage: record.coverage.totals.clone(),
            remaining: record.estimate.remaining,
            seeds: Some(record.estimate.figures.to_catch_rate()).filter(|rate| rate.seeded > 0),
        }
    }
}
