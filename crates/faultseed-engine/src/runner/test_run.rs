//! The result of one test process.

use faultseed_exec::{Refusal, TestResult};
use faultseed_model::launch::Termination;
use faultseed_model::{Redactor, libtest};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct TestRun {
    pub passed: bool,
    /// It replaces a run in which the sandbox refused an operation.
    pub was_widened: bool,
    pub result: TestResult,
}

impl TestRun {
    pub fn output(&self) -> &str {
        &self.result.process.output
    }

    pub fn termination(&self) -> Termination {
        self.result.process.termination
    }

    pub fn elapsed(&self) -> Duration {
        self.result.process.elapsed
    }

    /// If there is any, the run does not show what plain `cargo test` would do.
    pub fn refusals(&self) -> &[Refusal] {
        self.result.trace.as_ref().map_or(&[], |trace| &trace.refusals)
    }

    pub fn iter_hit_counts(&self) -> impl Iterator<Item = (u32, u64)> {
        self.result.slots.iter().copied().zip(self.result.hit_counts.iter().copied())
    }

    pub fn is_timed_out(&self) -> bool {
        self.termination() == Termination::TimedOut
    }

    /// The name of the test that failed first, or that was running when the process ended.
    pub fn find_failed_test(&self) -> Option<&str> {
        let parse_results = || libtest::parse_results(self.output());
        (parse_results().find(|result| result.status.ends_with("FAILED")).map(|result| result.name))
            .or_else(|| libtest::parse_failure_reports(self.output()).next().map(|(name, _)| name))
            .or_else(|| parse_results().last().map(|result| result.name))
    }

    pub fn iter_passed_tests(&self) -> impl Iterator<Item = &str> {
        libtest::parse_results(self.output()).filter(|result| result.status == "ok").map(|result| result.name)
    }

    /// Whether the process was given one test, and that test is `#[ignore]`d.
    pub fn is_ignored(&self) -> bool {
        let mut results = libtest::parse_results(self.output());
        self.passed
            && results.next().is_some_and(|result| result.status.starts_with("ignored"))
            && results.next().is_none()
            && self.output().contains(" 0 passed; 0 failed; 1 ignored")
    }

    /// The failing test's output, masked and truncated for storage, and the reason if the process was stopped.
    pub fn describe_failure(&self, redactor: &Redactor) -> String {
        let report = libtest::parse_failure_reports(self.output()).next().map(|(_, report)| report);
        let was_stopped = self.termination() == Termination::StoppedAtFailure;
        let find_failure_line = || self.output().lines().find(|line| was_stopped && line.ends_with(" ... FAILED"));
        let output =
            libtest::truncate_output(&redactor.redact(report.or_else(find_failure_line).unwrap_or(self.output())));
        let reason = match self.termination() {
            Termination::Exited(_) | Termination::StoppedAtFailure => return output,
            Termination::Signalled => "ended by a signal",
            Termination::Hung => "stopped: it is in an endless loop or a deadlock",
            Termination::TimedOut => "stopped at the timeout",
            Termination::OutOfMemory => "stopped at the memory limit",
        };
        format!("{output}\n({reason})").trim_start().into()
    }

    /// It only leads to further runs, and decides no verdict.
    pub fn has_stack_overflow(&self) -> bool {
        !self.passed && self.output().contains("has overflowed its stack")
    }
}
