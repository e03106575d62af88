//! Parses the command line and dispatches to one command.

pub mod ci;
pub mod estimating;
pub mod reading;
mod testing;

use crate::exit::Exit;
use crate::{console, logging};
use clap::{ColorChoice, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use faultseed_model::Diagnostic;

const EXAMPLES: &str = "\
Examples:
  cargo faultseed run                      Seed faults in the current package, and list those that the tests miss
  cargo faultseed run --since origin/main  Seed faults only in the lines that this branch changes
  cargo faultseed show 14ec6c              Show one fault, and how its verdict was reached
  cargo faultseed coverage --open          Measure coverage, and open the HTML report
  cargo faultseed init --ci github         Add a pull request comment and a nightly job

Run `cargo faultseed COMMAND --help` for a command's options.";

/// Mutation testing and coverage for Rust. It seeds faults (small bugs, also called mutants) in a copy of your code,
/// shows which ones the tests miss, and estimates the real faults that remain.
#[derive(Parser)]
#[command(name = "cargo-faultseed", bin_name = "cargo faultseed", version, after_help = EXAMPLES)]
pub struct CommandLine {
    #[command(subcommand)]
    command: Command,
    /// When to use colors. `auto` respects NO_COLOR
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        env = "CARGO_TERM_COLOR",
        hide_env_values = true
    )]
    #[arg(help_heading = "Output")]
    color: ColorChoice,
    /// Log the run's decisions to stderr; with `-vv`, every command too. FAULTSEED_LOG takes a level or a module filter
    #[arg(long, short, global = true, action = clap::ArgAction::Count, help_heading = "Output")]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Testing(testing::Command),
    #[command(flatten)]
    Reading(reading::Command),
    #[command(flatten)]
    Estimating(estimating::Command),
    #[command(flatten)]
    Ci(ci::Command),
    /// Print a shell completion script for `cargo-faultseed`
    Completions { shell: Shell },
}

fn print_completions(shell: Shell) -> Result<Exit, Diagnostic> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "cargo-faultseed", &mut script);
    console::print_raw(&String::from_utf8_lossy(&script)).map(|()| Exit::Success)
}

pub fn run_command_line() -> Exit {
    // Cargo passes the subcommand's name on as the first argument.
    let arguments = std::env::args_os().enumerate().filter(|(index, argument)| *index != 1 || argument != "faultseed");
    let command_line = match CommandLine::try_parse_from(arguments.map(|(_, argument)| argument)) {
        Ok(command_line) => command_line,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() { Exit::Usage } else { Exit::Success };
        }
    };
    console::set_color_choice(command_line.color);
    let outcome = std::panic::catch_unwind(|| {
        logging::init_logging(command_line.verbose)?;
        match command_line.command {
            Command::Testing(command) => command.execute(),
            Command::Reading(command) => command.execute(),
            Command::Estimating(command) => command.execute(),
            Command::Ci(command) => command.execute(),
            Command::Completions { shell } => print_completions(shell),
        }
    });
    let report_panic = |_| Err(Diagnostic::internal("cargo-faultseed crashed").help("please report the message above"));
    outcome.unwrap_or_else(report_panic).unwrap_or_else(|error| {
        tracing::info!(error.message, error.cause, "command failed");
        console::print_error(&error);
        error.kind.into()
    })
}
