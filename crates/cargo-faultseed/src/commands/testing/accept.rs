//! `accept`: records missed faults of the last run in `faultseed-accepted.toml`.

use crate::accepted::{self, Accepted, AcceptedEntry, AcceptedUpdate};
use crate::commands::reading::{find_fault, to_relative_path};
use crate::{console, saved};
use camino::Utf8PathBuf;
use clap::{ArgGroup, Args};
use faultseed_build::Workspace;
use faultseed_model::{Completion, Diagnostic, EvaluatedFault, RunRecord};
use faultseed_report::text::{format_count, to_single_line};

const EXAMPLES: &str = "\
Accepted faults are listed in faultseed-accepted.toml. They no longer fail the gates on misses, but still count in the
score.

Examples:
  cargo faultseed accept 3fa9c2 --reason 'only affects logging'
  cargo faultseed accept --all      Accept every current miss, so that only new ones are reported";

#[derive(Args)]
#[command(group = ArgGroup::new("action").args(["ids", "all", "prune"]).required(true).multiple(true))]
#[command(after_help = EXAMPLES)]
pub struct Accept {
    /// The ids of the faults to accept, or unique prefixes of them
    #[arg(value_name = "ID", requires = "reason", conflicts_with = "all")]
    ids: Vec<String>,
    /// Accept every missed fault of the last run, so that only new misses are reported and fail gates
    #[arg(long)]
    all: bool,
    /// Why these faults need no test; stored with each entry [default with --all: backlog]
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: Option<String>,
    /// Remove the entries whose faults the last run caught, or that no longer exist
    #[arg(long)]
    prune: bool,
    /// The output directory of the run [default: faultseed/report in cargo's target directory]
    #[arg(long, short, value_name = "DIR")]
    output: Option<Utf8PathBuf>,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<Utf8PathBuf>,
}

impl Accept {
    pub fn execute(self) -> Result<(), Diagnostic> {
        let workspace = Workspace::load(self.manifest_path.as_deref())?;
        let record = saved::load_record(self.output.as_ref().unwrap_or(&workspace.default_output_directory()))?;
        let selected_faults = self.select_faults(&record)?;
        let create_entry = |EvaluatedFault { fault, .. }: &EvaluatedFault| {
            let reason = to_single_line(self.reason.as_deref().unwrap_or("backlog")).into_owned();
            let summary = to_single_line(&format!("{} in {}", fault.description, fault.function)).into_owned();
            (fault.id, AcceptedEntry { reason, file: record.file(fault.file).path.clone(), fault: summary })
        };
        let update = Accepted::update_file(workspace.root(), |accepted| {
            let entries = selected_faults.into_iter().map(create_entry);
            let stale_ids = record.stale.iter().filter_map(|stale| stale.accepted);
            AcceptedUpdate {
                // `--all` keeps the reasons of existing entries; an explicit id replaces its entry.
                added: entries.filter(|(id, _)| !self.all || !accepted.contains(*id)).collect(),
                removed: stale_ids.filter(|id| self.prune && accepted.contains(*id)).collect(),
            }
        })?;

        let file = to_relative_path(&workspace.root().join(accepted::FILE));
        let mut text = String::new();
        if self.prune {
            text += &format!("Removed {} from {file}.\n", format_count(update.removed.len(), "fault"));
        }
        if self.all || !self.ids.is_empty() {
            let added = format_count(update.added.len(), "missed fault");
            text += &format!("Accepted {added} in {file}. The score and the estimate still count what is missed.\n");
        }
        console::print_styled(&text)
    }

    /// Returns the missed faults that `--all` or `ids` selects.
    fn select_faults<'run>(&self, record: &'run RunRecord) -> Result<Vec<&'run EvaluatedFault>, Diagnostic> {
        if self.all {
            if record.count_verdicts().scored_count() == 0 {
                let error = Diagnostic::cannot_run("the last run evaluated no fault");
                return Err(error.help("run `cargo faultseed run` first"));
            }
            let scope = &record.scope;
            let is_partial = scope.sample.is_some() || scope.shard.is_some() || scope.since.is_some();
            if is_partial || record.completion != Completion::Finished {
                let warning = Diagnostic::usage("the last run evaluated only a subset of the faults");
                console::print_warning(&warning.help("to accept every miss, repeat this command after a full run"));
            }
            return Ok(record.faults.iter().filter(|evaluated| evaluated.verdict.is_missed()).collect());
        }
        let find_missed_fault = |id: &String| {
            Some(find_fault(record, id)?).filter(|evaluated| evaluated.verdict.is_missed()).ok_or_else(|| {
                Diagnostic::usage(format!("the last run did not miss the fault `{id}`"))
                    .help(format!("`cargo faultseed show {id}` prints its verdict"))
            })
        };
        self.ids.iter().map(find_missed_fault).collect()
    }
}
