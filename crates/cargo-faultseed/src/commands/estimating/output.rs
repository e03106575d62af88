//! Prints the results of the estimating commands.

use crate::console;
use faultseed_model::Diagnostic;
use serde::Serialize;

pub fn print_lines(lines: &[String]) -> Result<(), Diagnostic> {
    console::print_styled(&faultseed_report::estimate::join_lines(lines))
}

pub fn print_json(value: &impl Serialize) -> Result<(), Diagnostic> {
    console::print_raw(&(serde_json::to_string_pretty(value).map_err(std::io::Error::from)? + "\n"))
}
