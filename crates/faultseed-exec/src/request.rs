//! The description of one test run.

use crate::sandbox::SandboxPolicy;
use camino::Utf8PathBuf;
use faultseed_model::launch::Invocation;
use faultseed_model::seeding::Switch;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct TestRequest {
    pub invocation: Invocation,
    pub sandbox: Option<SandboxPolicy>,
    pub start_mode: StartMode,
    pub recording: Recording,
    pub limits: Limits,
    /// If set, a proof of an infinite loop or of a deadlock terminates the process before `limits.timeout`.
    pub hang_detection: Option<HangDetection>,
    /// Terminates the process at the first failure in its libtest-format output. Stable libtest has no such option.
    pub fail_fast: bool,
    /// The layout of the instrumented build. A worker receives it only when the `Arc` differs from the previous one.
    #[serde(skip)]
    pub slot_layout: Option<Arc<SlotLayout>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// The time for which hang detection suspends the process does not count.
    pub timeout: Option<Duration>,
    /// The maximum resident memory of the process tree, plus the size of its output.
    pub memory_bytes: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct HangDetection {
    /// The elapsed time at which detection starts.
    pub start_after: Duration,
}

/// How the test process is created.
///
/// The children of one fork server share its address layout, which determines the iteration order of some hash maps.
/// A run that must be independent of an earlier one therefore uses the second server, or spawns.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum StartMode {
    #[default]
    Spawn,
    Fork,
    ForkSecondServer,
}

#[derive(Clone, Copy, Default, PartialEq, Debug, Serialize, Deserialize)]
pub enum Recording {
    #[default]
    Nothing,
    /// The hit count of every slot, with no fault active.
    Counts,
    /// The set of slots reached, with the given fault active.
    Reach(Option<Switch>),
}

impl Recording {
    pub(crate) fn active_switch(self) -> Option<Switch> {
        if let Recording::Reach(switch) = self { switch } else { None }
    }
}

/// The slots of one instrumented build.
#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct SlotLayout {
    /// The directory in which each worker creates its shared-memory file.
    pub directory: Utf8PathBuf,
    pub slot_count: u32,
}
