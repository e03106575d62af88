//! The command line: the only crate that prints, uses the network or chooses an exit code.

mod accepted;
mod change;
mod commands;
mod config;
mod console;
mod exit;
mod fault_filter;
mod git;
mod job;
mod logging;
mod manifest;
mod progress;
mod project;
mod saved;

/// The inputs from which `cargo xtask codegen` generates the reference pages.
#[cfg(feature = "schema")]
pub mod references {
    pub use crate::config::Config;

    pub fn command() -> clap::Command {
        <crate::commands::CommandLine as clap::CommandFactory>::command()
    }
}

use std::process::ExitCode;

pub fn main() -> ExitCode {
    match faultseed_engine::run_as_subprocess() {
        None => commands::run_command_line().into(),
        Some(Ok(code)) => ExitCode::from(code as u8),
        Some(Err(error)) => {
            console::print_error(&error.into());
            exit::Exit::CannotRun.into()
        }
    }
}
