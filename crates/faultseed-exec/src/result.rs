//! What was observed in one test run.

use crate::state::{StateKey, StateValue};
use crate::trace::Trace;
use faultseed_model::Digest;
use faultseed_model::launch::{ProcessOutput, Termination};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestResult {
    pub process: ProcessOutput,
    /// The slots reached: ascending for `Recording::Counts`, in order of first hit for `Recording::Reach`.
    pub slots: Vec<u32>,
    /// Parallel to `slots` for `Recording::Counts`, and otherwise empty.
    pub hit_counts: Vec<u64>,
    /// Instrumented code ran in the test process itself, not only in its child processes.
    pub ran_in_test_process: bool,
    /// The highest sampled memory use in bytes. It is sampled only if `Limits::memory_bytes` is set.
    pub peak_memory: u64,
    /// `None` if the request had no sandbox policy, or the executor cannot trace.
    pub trace: Option<Trace>,
    /// The process-wide state that the test's own process changed between its start and its exit. `None` if that was not
    /// observed: the request had no `slot_layout`, the process did not call `exit`, the program has no runtime or no
    /// symbol table, a size limit was exceeded, or the platform is not Linux with glibc.
    pub changed_state: Option<BTreeMap<StateKey, StateValue>>,
    /// A hash of the final type, mode and content of each entry that the run left in the private temp directory (as
    /// `$TMPDIR/relative/path`), and of each path in `Trace::writes`. A removed path has a fixed hash, and a path that
    /// was created and removed again is absent. Empty unless the request had a `slot_layout` and a sandbox policy.
    pub left_files: BTreeMap<PathBuf, Digest>,
    /// `left_files` omits an entry or a file's content, because it was unreadable or a size limit was reached.
    pub has_incomplete_left_files: bool,
    /// Some process of the run attached to the shared memory, even if it hit no slot.
    pub is_attached: bool,
}

/// A successful run with no output.
impl Default for TestResult {
    fn default() -> TestResult {
        TestResult {
            process: ProcessOutput {
                termination: Termination::Exited(0),
                output: String::new(),
                elapsed: Duration::ZERO,
            },
            slots: Vec::new(),
            hit_counts: Vec::new(),
            ran_in_test_process: false,
            peak_memory: 0,
            trace: None,
            changed_state: None,
            left_files: BTreeMap::new(),
            has_incomplete_left_files: false,
            is_attached: false,
        }
    }
}
