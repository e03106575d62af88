//! The optimizations that `--disable` turns off. None of them may change a verdict.

use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize)]
pub enum Optimization {
    ForkServer,
    InfectionPruning,
    EarlyHangDetection,
    TestBatching,
    FrameworkShortcuts,
    DoctestMerging,
    DevDependencyStubs,
    DependencyReuse,
    ConstEvalProbe,
}

impl Optimization {
    /// Each optimization, with its name on the command line and what it does.
    pub const ALL: [(Optimization, &'static str, &'static str); 9] = [
        (Optimization::ForkServer, "fork-server", "Fork each test run from a loaded test binary"),
        (Optimization::InfectionPruning, "infection-pruning", "Skip tests in which the fault never changes a value"),
        (
            Optimization::EarlyHangDetection,
            "early-hang-detection",
            "Stop endless loops and deadlocks before the timeout",
        ),
        (Optimization::TestBatching, "test-batching", "Run several fast tests in one process"),
        (
            Optimization::FrameworkShortcuts,
            "framework-shortcuts",
            "Keep proptest from shrinking, and insta from starting cargo",
        ),
        (Optimization::DoctestMerging, "doctest-merging", "Compile the doctests of editions 2018 and 2021 together"),
        (
            Optimization::DevDependencyStubs,
            "dev-dependency-stubs",
            "Do not compile dev-dependencies that no test names",
        ),
        (Optimization::DependencyReuse, "dependency-reuse", "Copy the dependencies that cargo has already compiled"),
        (Optimization::ConstEvalProbe, "const-eval-probe", "Skip the rebuilds for a `const fn` that no constant calls"),
    ];
}

/// The optimizations that are on. By default, all are.
#[derive(Clone, Default, Debug, Serialize)]
pub struct OptimizationSet {
    disabled: BTreeSet<Optimization>,
}

impl OptimizationSet {
    pub fn without(disabled: impl IntoIterator<Item = Optimization>) -> OptimizationSet {
        OptimizationSet { disabled: disabled.into_iter().collect() }
    }

    pub fn contains(&self, optimization: Optimization) -> bool {
        !self.disabled.contains(&optimization)
    }
}
