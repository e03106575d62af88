//! The user's settings for running tests.

use crate::optimization::OptimizationSet;
use camino::Utf8PathBuf;
use faultseed_exec::Isolation;
use faultseed_model::Test;
use std::time::Duration;

pub struct TestConfig {
    pub job_count: usize,
    pub doctests: bool,
    /// Replaces the timeout that is derived from the baseline.
    pub timeout: Option<Duration>,
    /// Replaces the memory cap that is derived from the baseline.
    pub memory_bytes: Option<u64>,
    /// Directories outside the work directory that tests may write to. They start at the workspace root, or with `~`.
    pub writable_paths: Vec<Utf8PathBuf>,
    pub filter: Box<dyn TestFilter>,
    pub optimizations: OptimizationSet,
    pub isolation: Isolation,
}

pub trait TestFilter: Send + Sync {
    fn is_excluded(&self, test: &Test) -> bool;
    /// Whether `test` must run while no other test does.
    fn is_serial(&self, test: &Test) -> bool;
    /// The text of the rules behind [`TestFilter::is_excluded`], for the cache key.
    fn list_exclusion_rules(&self) -> Vec<String>;
}
