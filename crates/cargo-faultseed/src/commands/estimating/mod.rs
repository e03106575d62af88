//! The commands that estimate the remaining real faults.

mod estimate;
mod estimator;
mod found;
mod output;
mod plan;
mod plant;
mod saved_run;

pub use estimator::Estimator;

use crate::exit::Exit;
use clap::Subcommand;
use faultseed_model::Diagnostic;

#[derive(Subcommand)]
pub enum Command {
    /// Estimate the remaining real faults, from a saved run or from counts
    Estimate(Box<estimate::EstimateCommand>),
    /// Compute the number of seeds or catches needed for a target confidence
    Plan(plan::PlanCommand),
    /// Edit or list the ledger of real faults found in the project
    Found(found::FoundCommand),
    /// Write a copy of the workspace with unmarked faults, to measure a review or manual testing
    Plant(Box<plant::PlantCommand>),
}

impl Command {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        match self {
            Command::Estimate(command) => command.execute(),
            Command::Plan(command) => command.execute(),
            Command::Found(command) => command.execute(),
            Command::Plant(command) => command.execute(),
        }
    }
}
