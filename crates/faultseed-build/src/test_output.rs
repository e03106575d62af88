//! Parses the output of `cargo test`. Nothing is truncated, so the caller can mask secrets first.

use faultseed_model::launch::{ProcessOutput, Termination};
use faultseed_model::libtest;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

/// The result of one `cargo test` command.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct TestRunReport {
    pub termination: Termination,
    pub elapsed: Duration,
    /// The names that passed in at least one binary.
    pub passed: BTreeSet<String>,
    /// In the order of `output`.
    pub failures: Vec<TestFailure>,
    /// A `compile_fail` doctest failed only because of its error code. Stable rustdoc does not check error codes, but
    /// it does with [`DoctestMerging::AllEditions`](crate::DoctestMerging::AllEditions).
    pub has_error_code_mismatch: bool,
    pub output: String,
}

/// A failed test, or a test binary that exited abnormally.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct TestFailure {
    /// Cargo's `Running` or `Doc-tests` line, which distinguishes tests with the same name. It is stable within a copy.
    pub binary: String,
    /// `None` for an abnormal exit of the binary.
    pub name: Option<String>,
    /// The captured output of the test, or cargo's description of the abnormal exit.
    pub report: Option<String>,
    /// A signal terminated the binary.
    pub is_signal: bool,
}

impl TestRunReport {
    pub fn is_success(&self) -> bool {
        self.termination == Termination::Exited(0)
    }
}

impl From<ProcessOutput> for TestRunReport {
    fn from(ProcessOutput { termination, output, elapsed }: ProcessOutput) -> TestRunReport {
        let passed = libtest::parse_results(&output).filter(|result| result.status == "ok");
        TestRunReport {
            termination,
            elapsed,
            passed: passed.map(|result| result.name.to_owned()).collect(),
            failures: parse_failures(&output),
            has_error_code_mismatch: output.contains("Some expected error codes were not found"),
            output,
        }
    }
}

fn parse_failures(output: &str) -> Vec<TestFailure> {
    let mut reports_by_name: HashMap<&str, Vec<&str>> = HashMap::new();
    for (name, report) in libtest::parse_failure_reports(output) {
        reports_by_name.entry(name).or_default().push(report);
    }
    let (mut binary, mut failures) = ("", Vec::new());
    for line in output.lines() {
        let (name, report) = if line.starts_with("     Running ") || line.starts_with("   Doc-tests ") {
            binary = line.trim_start();
            continue;
        } else if let Some(result) = libtest::parse_results(line).find(|result| result.status.starts_with("FAILED")) {
            // Binaries may share a test name. The report of this one is the first after its result line.
            let mut reports = reports_by_name.get(result.name).into_iter().flatten().copied();
            (Some(result.name), reports.find(|report| report.as_ptr() > line.as_ptr()))
        } else if let Some(exit) = line.trim().strip_prefix("process didn't exit successfully: ")
            && !exit.contains("rustdoc")
        {
            (None, Some(exit))
        } else {
            continue;
        };
        failures.push(TestFailure {
            binary: binary.into(),
            name: name.map(str::to_owned),
            report: report.map(str::to_owned),
            is_signal: name.is_none() && line.contains("(signal: "),
        });
    }
    failures
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_with_the_same_name_get_the_report_of_their_own_binary() {
        let format_section = |binary: &str| {
            format!("     Running {binary}\ntest t ... FAILED\n\n---- t stdout ----\nin {binary}\nfailures:\n    t\n")
        };
        let failures = parse_failures(&["a", "b"].map(format_section).concat());
        let actual = Vec::from_iter(failures.iter().map(|failure| (&*failure.binary, failure.report.as_deref())));
        assert_eq!(actual, [("Running a", Some("in a")), ("Running b", Some("in b"))]);
    }

    #[test]
    fn binary_killed_by_a_signal_is_a_failure_without_a_name() {
        let failures = parse_failures("     Running a\n  process didn't exit successfully: `a` (signal: 6, SIGABRT)\n");
        assert!(matches!(failures[..], [TestFailure { name: None, is_signal: true, .. }]), "{failures:?}");
    }
}
