//! `plant` and `plant score`: measure a review or a manual test campaign with planted faults.

use super::output::{print_json, print_lines};
use crate::config::{Count, FaultSettings, TestSettings};
use crate::exit::Exit;
use crate::fault_filter::FaultRules;
use crate::job::TOKEN_VARIABLES;
use crate::project::{CargoArgs, load_project};
use crate::{console, git};
use camino::Utf8PathBuf;
use clap::{Args, Subcommand};
use faultseed_estimate::plant::{
    PlantDestination, PlantEvent, PlantKey, PlantRequest, parse_finding, plant_faults, read_findings, score_findings,
};
use faultseed_model::Diagnostic;
use faultseed_model::statistics::ConfidenceLevel;
use faultseed_report::estimate as report;
use faultseed_report::text::format_count;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct PlantCommand {
    #[command(subcommand)]
    action: Option<PlantAction>,
    /// The number of faults to plant, at most one per function
    #[arg(long, value_name = "N", default_value = "20")]
    count: NonZeroUsize,
    /// A new directory for the copy, outside the workspace
    #[arg(long, value_name = "DIR", required = true)]
    output: Option<Utf8PathBuf>,
    /// Where to write the key [default: DIR.key.json]
    #[arg(long, value_name = "FILE")]
    key: Option<Utf8PathBuf>,
    /// Random seed, to plant the same faults again [default: unpredictable]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    faults: FaultSettings,
    #[command(flatten)]
    cargo: CargoArgs,
}

#[derive(Subcommand)]
enum PlantAction {
    /// Classify a review's findings as planted or real faults, and estimate the remaining real faults
    Score(ScoreArgs),
}

#[derive(Args)]
struct ScoreArgs {
    /// The locations of the reported faults, in the copy
    #[arg(value_name = "FILE:LINE", required_unless_present = "findings")]
    locations: Vec<String>,
    /// The key that `plant` wrote
    #[arg(long, value_name = "FILE")]
    key: Utf8PathBuf,
    /// A file with one finding per line: FILE:LINE, optionally followed by a comment
    #[arg(long, value_name = "FILE")]
    findings: Option<Utf8PathBuf>,
    /// Match a finding to a planted fault that is at most this many lines away
    #[arg(long, value_name = "LINES", default_value_t = 0)]
    within: u32,
    /// Report the confidence in at most K real faults in total, including the found ones
    #[arg(long, value_name = "K")]
    claim: Option<Count>,
    /// Confidence level of the bounds and intervals
    #[arg(long, value_name = "L", default_value_t)]
    level: ConfidenceLevel,
    /// Print the statistics as `estimate --json` does, without revealing the key
    #[arg(long)]
    json: bool,
}

impl PlantCommand {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        if let Some(PlantAction::Score(args)) = self.action {
            return print_score(args).map(|()| Exit::Success);
        }
        let (project, config) = load_project(self.cargo, TestSettings::default())?;
        let workspace_root = project.workspace.root();
        let destination = PlantDestination::new(workspace_root, &self.output.unwrap_or_default(), self.key)?;
        let record = faultseed_engine::list_faults(&project, &FaultRules::new(self.faults, &config))?;
        let mut excluded_paths = git::list_ignored_paths(workspace_root)?;
        excluded_paths.push(project.workspace.target_directory().into());
        let request = PlantRequest {
            record: &record,
            workspace_root,
            excluded_paths: &excluded_paths,
            removed_variables: TOKEN_VARIABLES,
            fault_count: self.count.get(),
            seed: self.seed.unwrap_or_else(|| fastrand::u64(..)),
        };
        plant_faults(&request, &destination, |event| match event {
            PlantEvent::BuildStarted => console::print_status("Building the copy"),
            PlantEvent::FaultsRejected { count } => console::print_status(&format!(
                "Replacing {} that the compiler would report",
                format_count(count, "fault")
            )),
        })?;
        let PlantDestination { output_directory, key_path } = destination;
        let faults = format_count(request.fault_count, "fault");
        print_lines(&[
            format!("Planted {faults} in {output_directory}. Give the reviewers only that directory."),
            "Keep the key from the reviewers, and score their findings with:".into(),
            format!("  cargo faultseed plant score --key {key_path} FILE:LINE..."),
        ])?;
        Ok(Exit::Success)
    }
}

fn print_score(args: ScoreArgs) -> Result<(), Diagnostic> {
    let key = PlantKey::load(&args.key)?;
    let mut findings =
        args.locations.iter().map(|text| parse_finding(text, &key)).collect::<Result<BTreeSet<_>, _>>()?;
    if let Some(path) = &args.findings {
        findings.extend(read_findings(path, &key)?);
    }
    let score = score_findings(&key, findings, args.within);
    let estimate = score.experiment.compute_estimate(args.claim.map_or(0, |claim| claim.0), args.level);
    match args.json {
        true => print_json(&estimate),
        false => print_lines(&report::describe_review(&key, &score, &estimate, args.claim.is_some())),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn conspicuous_operators_exist_in_the_catalog() {
        for name in faultseed_estimate::plant::CONSPICUOUS_OPERATORS {
            assert!(faultseed_mutate::OPERATORS.iter().any(|operator| operator.name == name), "{name}");
        }
    }
}
