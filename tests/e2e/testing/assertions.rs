//! Assertions and queries on a run record.

use crate::project::Project;
use faultseed_model::{BaselineStatus, EvaluatedFault, RunRecord, Verdict};

/// A function with one test that catches all of its faults.
pub const DOUBLE_SOURCE: &str =
    "pub fn double(x: u32) -> u32 { x + x }\n#[test] fn test_double() { assert_eq!(double(3), 6); }\n";

impl Project {
    /// Invokes `run` with `flags`, asserts exit code 0, and returns the run record.
    #[track_caller]
    pub fn run_and_read_record(&self, flags: &[&str]) -> RunRecord {
        self.run_faultseed(&[&["run"], flags].concat()).assert_exit_code(0);
        self.read_record()
    }

    /// Asserts that `sample_size` verdicts of the last run agree with uninstrumented `cargo test`.
    #[track_caller]
    pub fn assert_audit_agrees(&self, sample_size: u32) {
        self.run_faultseed(&["audit", "--seed", "1", "--sample", &sample_size.to_string()])
            .assert_exit_code(0)
            .assert_contains("agree with plain");
    }
}

pub fn filter_scored_faults<'run>(record: &'run RunRecord, function: &str) -> Vec<&'run EvaluatedFault> {
    let is_in_function = |evaluated: &&EvaluatedFault| evaluated.fault.function.rsplit("::").next() == Some(function);
    record.faults.iter().filter(is_in_function).filter(|evaluated| evaluated.verdict.is_scored()).collect()
}

/// Asserts that each of `functions` has scored faults, and that all are caught.
#[track_caller]
pub fn assert_caught(record: &RunRecord, functions: &[&str]) {
    for function in functions {
        let faults = filter_scored_faults(record, function);
        assert!(!faults.is_empty(), "`{function}` has no scored fault");
        assert!(faults.iter().all(|evaluated| evaluated.verdict.is_caught()), "{faults:#?}");
    }
}

/// Asserts that each of `functions` has scored faults, and that all are missed.
#[track_caller]
pub fn assert_missed(record: &RunRecord, functions: &[&str]) {
    for function in functions {
        let faults = filter_scored_faults(record, function);
        assert!(!faults.is_empty(), "`{function}` has no scored fault");
        assert!(faults.iter().all(|evaluated| evaluated.verdict.is_missed()), "{faults:#?}");
    }
}

/// Returns the verdict of the first scored fault in `function` whose description contains `pattern`.
#[track_caller]
pub fn find_verdict<'run>(record: &'run RunRecord, function: &str, pattern: &str) -> &'run Verdict {
    let faults = filter_scored_faults(record, function);
    let found = faults.iter().find(|evaluated| evaluated.fault.description.contains(pattern));
    let descriptions: Vec<&str> = faults.iter().map(|evaluated| evaluated.fault.description.as_str()).collect();
    &found.unwrap_or_else(|| panic!("no fault in `{function}` matches {pattern:?}: {descriptions:#?}")).verdict
}

#[track_caller]
pub fn find_baseline_status<'run>(record: &'run RunRecord, test: &str) -> &'run BaselineStatus {
    &record
        .tests
        .iter()
        .find(|entry| entry.name.ends_with(test))
        .unwrap_or_else(|| panic!("no test `{test}`"))
        .baseline_status
}

/// Returns `(id, is_caught, is_missed)` for each fault.
pub fn list_outcomes(record: &RunRecord) -> Vec<(String, bool, bool)> {
    let to_outcome = |evaluated: &EvaluatedFault| {
        (evaluated.fault.id.to_string(), evaluated.verdict.is_caught(), evaluated.verdict.is_missed())
    };
    record.faults.iter().map(to_outcome).collect()
}
