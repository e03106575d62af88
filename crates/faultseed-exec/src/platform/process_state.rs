//! The parameters and the result of an attempt to prove that a test's process tree hangs.

use std::path::Path;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct HangQuery<'a> {
    /// How long a running thread may be searched for a repeated state. `None` checks only for a deadlock.
    pub search_duration: Option<Duration>,
    /// The runtime's file. It is mapped as shared, but no process outside the tree writes to it during a run.
    pub shared_memory_path: Option<&'a Path>,
    /// The run is known to have used no fixed port and no endpoint of another process.
    pub is_network_isolated: bool,
}

#[derive(Clone, Copy, Default, Debug)]
pub struct HangAttempt {
    pub is_proved: bool,
    /// How long the attempt kept the test from running at full speed.
    pub suspended_time: Duration,
}
