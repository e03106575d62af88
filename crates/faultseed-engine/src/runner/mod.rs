//! Turns tests of one instrumented build into executor requests, and interprets the results.

mod profile;
mod test_run;
mod test_runner;

pub use profile::{Concurrency, TestProfile, Threads};
pub use test_run::TestRun;
pub use test_runner::{RunOptions, RunnerConfig, SharedFiles, TestRunner};
