//! What a state machine asks its driver to do next.

use crate::runner::Concurrency;
use faultseed_exec::StartMode;
use faultseed_model::TestIndex;
use faultseed_model::seeding::Switch;
use std::time::Duration;

pub enum Step<T> {
    /// Run this, and pass the result to the state machine.
    Run(RunSpec),
    Done(T),
}

/// One process that runs tests of one binary. The tests' own profiles apply where they ask for more.
#[derive(Clone, Debug)]
pub struct RunSpec {
    pub tests: Vec<TestIndex>,
    /// The active fault.
    pub switch: Option<Switch>,
    pub timeout: Duration,
    pub stack_bytes: Option<u64>,
    pub concurrency: Concurrency,
    pub start_mode: StartMode,
    /// The process may be stopped at its first failure.
    pub fail_fast: bool,
}

impl RunSpec {
    /// A run with no fault active, in a newly spawned process.
    pub fn new(tests: Vec<TestIndex>, timeout: Duration) -> RunSpec {
        let (concurrency, start_mode) = (Concurrency::Parallel, StartMode::Spawn);
        RunSpec { tests, switch: None, timeout, stack_bytes: None, concurrency, start_mode, fail_fast: false }
    }
}
