//! The commands that read a saved run, and the output directory that holds it.

mod format;
mod lookup;
mod output_directory;
mod report;
mod show;

use crate::exit::Exit;
use clap::Subcommand;
use faultseed_model::Diagnostic;

pub use lookup::find_fault;
pub use output_directory::{open_report, prepare_output_directory, to_relative_path, write_reports};

#[derive(Subcommand)]
pub enum Command {
    /// Show one fault and how to reproduce it, the tests that reach a line, or the coverage of a function
    Show(show::Show),
    /// Convert a saved run to another format, such as HTML, LCOV, JUnit or SARIF, without running tests
    Report(report::Report),
}

impl Command {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        match self {
            Command::Show(show) => show.execute()?,
            Command::Report(report) => report.execute()?,
        }
        Ok(Exit::Success)
    }
}
