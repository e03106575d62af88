//! The commands that estimate the remaining real faults.

mod counts;
mod ledger;
mod plant;
mod release;

use crate::project::{Output, Project};
use serde_json::Value;

/// Runs `command_line`, split at spaces.
fn run_command(project: &Project, command_line: &str) -> Output {
    project.run_faultseed(&command_line.split(' ').collect::<Vec<_>>())
}

fn run_json_command(project: &Project, command_line: &str) -> Value {
    serde_json::from_str(&run_command(project, &format!("{command_line} --json")).assert_exit_code(0).stdout).unwrap()
}
