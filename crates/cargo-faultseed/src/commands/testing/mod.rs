//! The commands that work on a checkout.

mod accept;
mod audit;
mod clean;
mod coverage;
mod list;
mod report_args;
mod run;

use crate::exit::Exit;
use clap::Subcommand;
use faultseed_model::Diagnostic;

#[derive(Subcommand)]
pub enum Command {
    /// Run mutation testing: seed faults, run the tests, and show the faults that no test catches
    #[command(after_help = run::EXAMPLES)]
    Run(Box<run::Run>),
    /// Measure code coverage, from statements to MC/DC and paths, with no faults seeded
    #[command(after_help = coverage::EXAMPLES)]
    Coverage(Box<coverage::Coverage>),
    /// List the faults that `run` would seed, without building or testing
    List(Box<list::List>),
    /// Accept missed faults: they are no longer shown, but still count in the score and the estimate
    Accept(accept::Accept),
    /// Check a sample of the last run's verdicts against plain `cargo test`
    Audit(audit::Audit),
    /// Remove faultseed's copies, builds and cache
    Clean(clean::Clean),
}

impl Command {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        match self {
            Command::Run(run) => run.execute(),
            Command::Coverage(coverage) => coverage.execute(),
            Command::List(list) => list.execute().map(|()| Exit::Success),
            Command::Accept(accept) => accept.execute().map(|()| Exit::Success),
            Command::Audit(audit) => audit.execute(),
            Command::Clean(clean) => clean.execute().map(|()| Exit::Success),
        }
    }
}
