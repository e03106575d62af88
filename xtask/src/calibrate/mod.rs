//! Measures the coverage probability of the estimate's upper bound, in settings where the true count is known.

mod holdout;
mod simulation;
mod trials;

use crate::corpus::{BinaryArgs, fetch_crate};
use crate::measure::{create_tool_command, load_last_record, measure_command};
use crate::result::TaskResult;
use clap::Args;

const CRATES: [&str; 5] = ["lexopt@0.3.2", "strsim@0.11.1", "semver@1.0.28", "fixedbitset@0.5.11", "textwrap@0.16.4"];

#[derive(Args)]
pub struct Arguments {
    /// Crates as `name@version`, or directories
    #[arg(value_name = "CRATE", default_values = CRATES)]
    crates: Vec<String>,
    /// Only simulate, which needs no download
    #[arg(long, conflicts_with = "crates")]
    simulate_only: bool,
    #[command(flatten)]
    binary: BinaryArgs,
}

/// Prints the tables of `docs/design/calibration.md`. Fails if the bound undercovers although its assumptions hold.
pub fn execute(arguments: Arguments) -> TaskResult {
    let mut failures = simulation::print_results()?;
    if !arguments.simulate_only {
        let binary = arguments.binary.resolve_path()?;
        trials::print_header(&["Crate", "Sites", "Hidden faults"])?;
        for spec in &arguments.crates {
            let directory = fetch_crate(spec)?;
            measure_command(create_tool_command(&binary, "faultseed", &directory).args(["run", "--quiet"]))?
                .require_exit_code(&[0, 4])?;
            failures.extend(
                holdout::print_results(load_last_record(&directory)?)?.is_undercovering().then(|| spec.clone()),
            );
        }
    }
    if failures.is_empty() {
        Ok(())
    } else {
        Err(format!("the bound held in under 95% of: {}", failures.join("; ")).into())
    }
}
