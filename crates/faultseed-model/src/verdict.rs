//! Tests, their baseline statuses, and the verdicts on faults.

use crate::{CatchCounts, Digest};
use serde::{Deserialize, Serialize};

/// A test's index in [`RunRecord::tests`](crate::RunRecord::tests).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TestIndex(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TestKind {
    Unit,
    Integration,
    Doctest,
}

/// A test's result with no fault active. Only a passing test runs against faults in the instrumented build.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum BaselineStatus {
    Passes,
    Fails {
        output: String,
    },
    /// It passes alone, and fails when its binary runs whole.
    FailsWithOtherTests {
        output: String,
    },
    /// It both passed and failed.
    Flaky {
        output: String,
    },
    /// The sandbox denies it an operation that cannot be granted. `path` is the path or endpoint, if it is known.
    WritesOutside {
        path: Option<String>,
    },
    /// It passes in an uninstrumented build, and fails in the instrumented one even with every insertion rolled back.
    #[serde(rename = "needs_plain_build")]
    NeedsUninstrumentedBuild,
    /// It passes under `cargo test` in the checkout, and fails in the workspace copy or in the sandbox.
    FailsOnlyUnderFaultseed {
        output: String,
    },
    /// The configuration excludes it.
    Excluded,
}

impl BaselineStatus {
    /// Whether the test is not excluded, and cannot run against faults in the instrumented build.
    pub fn is_failing(&self) -> bool {
        !matches!(self, BaselineStatus::Passes | BaselineStatus::Excluded)
    }
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Test {
    /// The name that the harness prints. Empty for a whole test binary that is run as one test.
    pub name: String,
    pub package: String,
    /// The arguments that make `cargo test` select its target, such as `--lib` or `--test parse`.
    pub target: String,
    pub kind: TestKind,
    #[serde(rename = "standing")]
    pub baseline_status: BaselineStatus,
    /// The duration of one run with no fault active.
    pub seconds: f64,
    /// The total duration of its runs during evaluation.
    #[serde(rename = "judging_seconds")]
    pub evaluation_seconds: f64,
    /// The number of faults that it reaches.
    pub faults_reached: u32,
    /// Present only with `--full-matrix`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catches: Option<CatchCounts>,
}

impl Test {
    /// Creates a test with the status `Passes` and no measurements.
    pub fn new(name: String, package: String, target: String, kind: TestKind) -> Test {
        Test {
            name,
            package,
            target,
            kind,
            baseline_status: BaselineStatus::Passes,
            seconds: 0.0,
            evaluation_seconds: 0.0,
            faults_reached: 0,
            catches: None,
        }
    }

    /// Returns a hash that identifies the test across runs.
    pub fn key(&self) -> Digest {
        Digest::from_parts([&self.package, &self.target, &self.name])
    }

    /// Returns the display name, which is a cargo command if `name` is empty.
    pub fn label(&self) -> String {
        if self.name.is_empty() { format!("cargo test -p {} {}", self.package, self.target) } else { self.name.clone() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CatchKind {
    /// A failed assertion, a panic or a non-zero exit code.
    Failure,
    /// A signal or an abort, as from a stack overflow.
    Crash,
    /// A proved endless loop or deadlock, or a timeout.
    Hang,
    /// The test exceeded the memory cap.
    Memory,
}

/// Why a fault was missed. Each cause calls for a different fix.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum MissCause {
    /// No test executes the fault's code.
    NeverReached,
    /// The fault changes no value in any test. The text names the missing input: ``no test has `len == cap` here``.
    NeverDiffered {
        #[serde(rename = "lacking")]
        missing_input: String,
    },
    /// The fault changes a value, and no test fails.
    Unchecked,
    /// Tests reach it, and whether it changes a value was not observed.
    Reached,
}

/// Why a fault is left out of the score.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum UnscoredReason {
    DoesNotCompile,
    /// Its switch site would be too large, does not compile, or makes a test fail.
    #[serde(rename = "guard_withdrawn")]
    SwitchRolledBack,
    /// Only a rebuild can decide its verdict, and `--no-rebuilds` was given.
    NeedsRebuild,
    /// The fault makes a test attempt an operation that the sandbox denies, so the test's result is not a verdict.
    SandboxViolation {
        /// The path or endpoint of the denied operation, if it is known.
        path: Option<String>,
    },
    /// A comment or the configuration suppresses it.
    Suppressed {
        reason: String,
    },
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Caught {
        how: CatchKind,
        /// The killing test. None if a rebuild failed without naming a test.
        by: Option<TestIndex>,
        /// An excerpt of the failing test's output, with secrets masked.
        output: String,
    },
    Missed {
        cause: MissCause,
        /// The first few of the `test_count` tests that execute the fault.
        tests: Vec<TestIndex>,
        test_count: u32,
    },
    Unscored(UnscoredReason),
    /// Outside the sample or the budget, or the run was interrupted.
    #[serde(rename = "not_judged")]
    NotEvaluated,
}

impl Verdict {
    pub fn is_caught(&self) -> bool {
        matches!(self, Verdict::Caught { .. })
    }

    pub fn killing_test(&self) -> Option<TestIndex> {
        if let Verdict::Caught { by, .. } = self { *by } else { None }
    }

    pub fn is_missed(&self) -> bool {
        matches!(self, Verdict::Missed { .. })
    }

    pub fn is_scored(&self) -> bool {
        self.is_caught() || self.is_missed()
    }
}
