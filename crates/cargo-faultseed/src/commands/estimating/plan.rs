//! `plan`: computes the seeds or catches needed for a target confidence.

use super::output::{print_json, print_lines};
use super::saved_run::load_reassessed_run;
use crate::config::Count;
use crate::exit::Exit;
use camino::Utf8PathBuf;
use clap::Args;
use faultseed_estimate::{InputOverrides, compute_seeds_needed};
use faultseed_model::Diagnostic;
use faultseed_model::statistics::ConfidenceLevel;
use faultseed_report::estimate as report;

#[derive(Args)]
pub struct PlanCommand {
    /// The directory of a saved run [default: the last run, if there is one]
    #[arg(value_name = "DIR")]
    run: Option<Utf8PathBuf>,
    /// The target confidence, such as 0.98 or 98%
    #[arg(long, value_name = "C", default_value_t)]
    confidence: ConfidenceLevel,
    /// Plan for the claim of at most K real faults in total, including the found ones
    #[arg(long, value_name = "K")]
    claim: Option<Count>,
    /// Number of real faults that these tests have caught so far, including fixed ones
    #[arg(long, value_name = "N")]
    found: Option<Count>,
    /// Print the seeds needed as one flat JSON object
    #[arg(long, conflicts_with_all = ["run", "found"])]
    json: bool,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<Utf8PathBuf>,
}

impl PlanCommand {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        let [found, claim] = [self.found, self.claim].map(|count| count.map(|count| count.0));
        let overrides = InputOverrides { found, claim, ..InputOverrides::default() };
        let (target, claim) = (self.confidence, claim.unwrap_or(0));
        if self.json {
            let seeds_needed = compute_seeds_needed(target, claim);
            print_json(&serde_json::json!({ "confidence": target, "claim": claim, "seeds_needed": seeds_needed }))?;
            return Ok(Exit::Success);
        }
        let mut lines = vec![report::describe_seeds_needed(target, claim)];
        if let Some(record) = load_reassessed_run(self.run.as_deref(), self.manifest_path.as_deref(), overrides)? {
            lines.push(String::new());
            lines.extend(report::describe_plan(&record.estimate, target));
        }
        print_lines(&lines)?;
        Ok(Exit::Success)
    }
}
