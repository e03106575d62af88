//! Runs that evaluate only a few faults, and assertions on single verdicts.

use crate::project::{Output, Project};
use faultseed_model::{RunRecord, Verdict};
use std::process::Command;

impl Project {
    /// Creates a `run` command for the faults of `operators` in `functions`. Both are space-separated lists.
    pub fn create_filtered_command(&self, functions: &str, operators: &str) -> Command {
        let mut command = self.create_command(&["run", "--function", &format!("^({})$", functions.replace(' ', "|"))]);
        command.args(operators.split(' ').flat_map(|operator| ["--operator", operator]));
        command
    }

    /// Runs `command`, asserts exit code 0, and returns the run record.
    #[track_caller]
    pub fn record_command(&self, command: &mut Command) -> RunRecord {
        Output::from_command(command).assert_exit_code(0);
        self.read_record()
    }

    /// Evaluates the faults of `operators` in `functions`, without doctests.
    #[track_caller]
    pub fn run_filtered(&self, functions: &str, operators: &str) -> RunRecord {
        self.record_command(self.create_filtered_command(functions, operators).arg("--no-doctests"))
    }
}

/// Returns the verdict, scored or not, of the first fault in `function` whose description contains `pattern`.
#[track_caller]
pub fn get_verdict<'run>(record: &'run RunRecord, function: &str, pattern: &str) -> &'run Verdict {
    let mut faults = record.faults.iter().filter(|evaluated| evaluated.fault.function == function);
    let found = faults.find(|evaluated| evaluated.fault.description.contains(pattern));
    &found.unwrap_or_else(|| panic!("no fault in `{function}` matches {pattern:?}: {:#?}", record.faults)).verdict
}
