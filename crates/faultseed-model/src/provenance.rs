//! How each verdict was reached.

use crate::TestIndex;
use serde::{Deserialize, Serialize};

/// Maximum length of [`Provenance::tests_run`]. It keeps the record linear in the number of faults.
pub const MAX_LISTED_TESTS: usize = 32;

/// How a verdict was reached.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Provenance {
    pub origin: VerdictOrigin,
    pub method: EvaluationMethod,
    /// The first 32 tests that ran with the fault switched on, for this verdict. A rebuild runs `cargo test` too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests_run: Vec<TestIndex>,
    /// The number of tests that ran with the fault switched on.
    #[serde(default)]
    pub run_test_count: u32,
    #[serde(default)]
    pub skipped_tests: SkippedTests,
    /// Set if the sandbox refused an operation of a test while the fault was active.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox_event: Option<SandboxEvent>,
    /// Why the verdict of an earlier run was not reused. Absent if there was none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalidation: Option<InvalidationReason>,
}

impl Provenance {
    /// The provenance of a verdict of this run for which no test ran.
    pub fn new(method: EvaluationMethod) -> Provenance {
        Provenance {
            origin: VerdictOrigin::Run,
            method,
            tests_run: Vec::new(),
            run_test_count: 0,
            skipped_tests: SkippedTests::default(),
            sandbox_event: None,
            invalidation: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum VerdictOrigin {
    /// This run evaluated the fault.
    Run,
    /// An earlier run evaluated the fault, and none of the verdict's dependencies has changed.
    Cache,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum EvaluationMethod {
    /// The fault was switched on at run time in the instrumented build.
    Switched,
    /// The fault was written into the source, and plain `cargo test` ran on it.
    Rebuilt(RebuildReason),
    /// The fault needs a rebuild, and `--no-rebuilds` was given.
    RebuildSkipped(RebuildReason),
    /// No test ran against the fault.
    Skipped(SkipReason),
}

/// Why the instrumented build cannot decide a verdict.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum RebuildReason {
    /// The fault is in a file that a proc macro or a build script compiles too.
    CompileTimePackage,
    /// A constant may call the fault's function.
    ConstEvaluation,
    /// The fault is in an initializer whose value may be needed at compile time.
    ConstantInitializer,
    /// The fault changes what a closure captures.
    ClosureCapture,
    /// A test passes only in an uninstrumented build.
    UninstrumentedTest,
    /// The toolchain cannot hand over compiled doctests.
    DoctestToolchain,
    /// The test timed out with no proof of a hang, and instrumented code is slower.
    Timeout,
    /// The test overflowed its stack, and instrumented frames are larger.
    StackOverflow,
    /// The fault may change the size of a closure or a future, and a test may observe that.
    TypeLayout,
    /// A test leaves files that another test may read.
    SharedFiles,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum SandboxEvent {
    /// The run was repeated with wider rights, and then nothing was refused.
    Widened,
    /// The operation is not safe to allow, so that test has no result.
    Refused,
}

/// Why no test ran against a fault.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    /// A comment or the configuration suppresses it.
    Suppressed,
    /// Its instrumentation was rolled back.
    RolledBack,
    OutsideSample,
    OtherShard,
    BudgetExpired,
    Interrupted,
    /// No test passes in the baseline.
    NoPassingTest,
}

/// The number of tests that did not run with the fault switched on, by reason.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct SkippedTests {
    /// They are excluded, flaky, or fail with no fault active.
    pub not_passing: u32,
    /// They do not execute the fault's code in the baseline.
    pub not_reaching: u32,
    /// The fault's value equals the original's in each of their executions in the baseline.
    pub not_infected: u32,
    /// They passed with this fault in an earlier run, and their code has not changed.
    pub cached_pass: u32,
    /// Another test caught the fault first.
    pub after_catch: u32,
}

/// Why a cached verdict was not reused.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum InvalidationReason {
    /// An input other than a function body changed: a declaration, a test, a file, a variable or a setting.
    EnvironmentChanged,
    /// The set of deciding tests changed, or something that they execute or read did.
    CodeChanged,
    /// It depends on inputs that the cache does not track.
    Untracked,
}
