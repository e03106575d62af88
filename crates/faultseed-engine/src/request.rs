//! The inputs of the engine.

use crate::config::TestConfig;
use crate::plan::{FaultPlan, FaultRef};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_build::{Toolchain, Workspace};
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::{CargoSelection, Diagnostic, FaultId, Shard};
use faultseed_mutate::FilePlan;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// A workspace, and how to build and test it.
pub struct Project {
    pub workspace: Workspace,
    pub selection: CargoSelection,
    pub toolchain: Toolchain,
    pub tests: TestConfig,
    /// Absolute paths of the tool's own files in the checkout. They are not copied, and invalidate no verdict.
    pub own_files: Vec<Utf8PathBuf>,
    /// Environment variables that no build or test may see.
    pub hidden_variables: Vec<String>,
    /// Identifies this build of the tool, since two builds with one version number may instrument differently.
    pub tool_id: String,
}

pub struct RunRequest<'run> {
    pub filter: &'run dyn FaultFilter,
    pub diff: Option<&'run dyn DiffFilter>,
    /// Selects only the faults that were missed when they were last evaluated.
    pub only_missed: bool,
    pub sample: Option<u32>,
    pub shard: Option<Shard>,
    pub seed: u64,
    /// When the command started. The budget and the timings count from here.
    pub started: Instant,
    pub budget: Option<Duration>,
    pub rebuilds: bool,
    /// Reuses no cached verdict.
    pub fresh: bool,
    pub depth: CoverageDepth,
    /// Finds every test that catches each fault.
    pub full_matrix: bool,
}

/// The user's choice of files, functions, operators and ids.
pub trait FaultFilter: Sync {
    /// Called once with all faults, so that rules which match nothing can be reported.
    fn report_unused_rules(&self, plan: &FaultPlan);
    fn matches_fault(&self, fault: FaultRef<'_>) -> bool;
    fn matches_function(&self, file: &FilePlan, name: &str) -> bool;
}

/// The faults that a change affects.
pub trait DiffFilter: Sync {
    /// The revision or file that the diff came from.
    fn get_name(&self) -> String;
    /// Called before the queries below. Fails if the diff does not lead to the files of `plan`.
    fn match_plan(&self, plan: &FaultPlan) -> Result<(), Diagnostic>;
    /// If so, the build runs even when no fault is selected, because only it shows which code is unmeasured.
    fn may_change_unmeasured_code(&self, plan: &FaultPlan) -> bool;
    fn contains_fault(&self, path: &Utf8Path, lines: RangeInclusive<u32>, id: FaultId) -> bool;
}
