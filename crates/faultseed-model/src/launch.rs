//! Commands and their results, which `faultseed-build` and `faultseed-exec` exchange.

use crate::{CatchKind, Diagnostic, TestKind};
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub program: String,
    pub arguments: Vec<String>,
    pub directory: Utf8PathBuf,
    /// Changes to the tool's own environment. None removes a variable.
    pub environment: BTreeMap<String, Option<String>>,
}

impl Invocation {
    pub fn set_variable(&mut self, variable: impl Into<String>, value: impl AsRef<str>) {
        self.environment.insert(variable.into(), Some(value.as_ref().into()));
    }
}

/// How a process terminated.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum Termination {
    Exited(i32),
    Signalled,
    /// Killed after a proof of an endless loop or a deadlock.
    Hung,
    TimedOut,
    OutOfMemory,
    /// Killed because one of its tests had already failed.
    StoppedAtFailure,
}

impl Termination {
    /// Returns the kind of catch, assuming that this termination is a failure.
    pub fn to_catch_kind(self) -> CatchKind {
        match self {
            Termination::Exited(_) | Termination::StoppedAtFailure => CatchKind::Failure,
            Termination::Signalled => CatchKind::Crash,
            Termination::Hung | Termination::TimedOut => CatchKind::Hang,
            Termination::OutOfMemory => CatchKind::Memory,
        }
    }
}

/// Estimates the total duration of commands with the durations `times`, when `jobs` of them run in parallel.
pub fn estimate_parallel_time(times: impl Iterator<Item = Duration> + Clone, jobs: usize) -> Duration {
    (times.clone().sum::<Duration>() / jobs as u32).max(times.max().unwrap_or_default())
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct ProcessOutput {
    pub termination: Termination,
    /// Standard output and standard error, interleaved in the order of the writes.
    pub output: String,
    pub elapsed: Duration,
}

impl ProcessOutput {
    pub fn is_success(&self) -> bool {
        self.termination == Termination::Exited(0)
    }
}

/// Runs a build command until it terminates or `limit` expires. None of its processes outlives the tool.
pub trait CommandRunner: Sync {
    fn run_command(&self, command: &Invocation, limit: Option<Duration>) -> Result<ProcessOutput, Diagnostic>;
}

/// How a test binary selects tests and reports their results.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub enum Harness {
    /// It supports `--list`, and takes test names as arguments.
    Libtest,
    /// It is one test, and its exit status is the result.
    Opaque { name: String, should_fail: bool },
}

/// A compiled test binary, with the working directory and environment that cargo gives it.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct TestBinary {
    pub package: String,
    /// See [`Test::target`](crate::Test::target).
    pub target: String,
    pub kind: TestKind,
    pub harness: Harness,
    /// The command, without the user's test arguments.
    pub invocation: Invocation,
}
