//! Compares a run with a diff, a base run and the history file.

mod edits;
mod history;
mod input;
mod selection;
mod touched_tests;

use crate::console;
use crate::job::Job;
use crate::saved;
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use faultseed_engine::FaultPlan;
use faultseed_model::change::{Base, Change, HistoryEntry};
use faultseed_model::{Completion, Diagnostic, FaultId, RunRecord, Verdict};
use history::{History, KnownVerdicts};
use selection::DiffSelection;
use std::ops::RangeInclusive;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Pull requests and nightly jobs")]
pub struct ChangeArgs {
    /// Evaluate only the faults on lines changed since the merge base with git revision REV, including uncommitted
    /// edits
    #[arg(long, value_name = "REV", conflicts_with = "in_diff")]
    pub since: Option<String>,
    /// Evaluate only the faults on lines that this unified diff changes
    #[arg(long, value_name = "FILE")]
    pub in_diff: Option<Utf8PathBuf>,
    /// The output directory of a run on the base branch. Separates new misses from old ones, and re-evaluates the
    /// faults whose tests changed
    #[arg(long, value_name = "DIR")]
    pub base: Option<Utf8PathBuf>,
    /// Compare with the past runs in this JSON file, and append this run to it
    #[arg(long, value_name = "FILE")]
    pub history: Option<Utf8PathBuf>,
}

pub struct Comparison {
    arguments: ChangeArgs,
    selection: Option<DiffSelection>,
    base: Option<Base>,
    history: History,
    /// The verdicts of the base run, or else those of the history.
    previous_verdicts: KnownVerdicts,
}

impl Comparison {
    pub fn load(arguments: &ChangeArgs, workspace_root: &Utf8Path) -> Result<Comparison, Diagnostic> {
        let base = arguments.base.as_deref().map(saved::load_record).transpose()?;
        let history = arguments.history.as_deref().map(History::load).transpose()?.unwrap_or_default();
        let edits = match (&arguments.since, &arguments.in_diff) {
            (Some(revision), _) => Some(input::read_git_edits(workspace_root, revision)?),
            (None, Some(file)) => Some(input::read_diff_file(workspace_root, file)?),
            (None, None) => None,
        };
        Ok(Comparison {
            arguments: arguments.clone(),
            selection: edits.map(|edits| DiffSelection::new(edits, workspace_root, base.as_ref())),
            previous_verdicts: base
                .as_ref()
                .map_or_else(|| history.verdicts.clone(), |base| history.verdicts.with_record(base)),
            base: base.map(|base| Base { summary: HistoryEntry::from_record(&base), estimate: base.estimate }),
            history,
        })
    }

    /// The value of `--since` or `--in-diff`.
    pub fn since(&self) -> Option<String> {
        self.arguments.since.clone().or_else(|| self.arguments.in_diff.as_ref().map(Utf8PathBuf::to_string))
    }

    /// Whether the run must evaluate the fault `id`, which spans `lines` of the file at `path`.
    pub fn is_selected(&self, path: &Utf8Path, lines: RangeInclusive<u32>, id: FaultId) -> bool {
        self.selection
            .as_ref()
            .is_none_or(|selection| selection.reevaluated_ids.contains(&id) || selection.has_changes(path, lines))
    }

    /// Matches the diff with the files of `plan`. Fails if the `--in-diff` file does not describe them.
    pub fn match_sources(&self, plan: &FaultPlan) -> Result<(), Diagnostic> {
        let Some(selection) = &self.selection else { return Ok(()) };
        selection.add_relinked_files(plan);
        self.arguments.in_diff.as_ref().map_or(Ok(()), |diff_file| selection.validate_sources(diff_file, plan))
    }

    /// Whether the diff may change product code that has no faults in `plan`.
    pub fn has_changes_outside_faults(&self, plan: &FaultPlan) -> bool {
        self.selection.as_ref().is_some_and(|selection| selection.has_changes_outside_faults(plan))
    }

    /// Compares the verdicts of `record` with those of the base run or the history. The result has a diff only if
    /// `plan` is given.
    pub fn compare_record(&self, record: &RunRecord, plan: Option<&FaultPlan>) -> Change {
        let job = Job::from_environment();
        let mut change = Change {
            head: job.as_ref().and_then(|job| job.head.clone()),
            repository_url: job.map(|job| job.repository_url),
            diff: self.selection.as_ref().zip(plan).map(|(selection, plan)| selection.to_diff(plan, record)),
            base: self.base.clone(),
            history: self.history.entries.clone(),
            ..Change::default()
        };
        for (evaluated, lines) in record.iter_fault_lines() {
            let (fault, previous) = (&evaluated.fault, &self.previous_verdicts);
            let is_changed =
                |selection: &DiffSelection| selection.has_changes(&record.file(fault.file).path, lines.clone());
            let is_old_and_unchanged =
                || previous.not_evaluated.contains(&fault.id) && !self.selection.iter().any(is_changed);
            let fault_ids = match evaluated.verdict {
                Verdict::Caught { .. } if previous.missed.contains(&fault.id) => &mut change.fixed,
                Verdict::Missed { .. } if previous.caught.contains(&fault.id) => &mut change.regressed,
                Verdict::Missed { .. } if previous.missed.contains(&fault.id) || is_old_and_unchanged() => {
                    &mut change.old_misses
                }
                _ => continue,
            };
            fault_ids.insert(fault.id);
        }
        change
    }

    /// Appends `record` to the `--history` file, if there is one. Shards are skipped, as `merge` appends their result.
    pub fn append_history(&self, record: &RunRecord) -> Result<(), Diagnostic> {
        let Some(path) = self.arguments.history.as_ref().filter(|_| record.scope.shard.is_none()) else {
            return Ok(());
        };
        let reason = if record.scope.since.is_some() {
            "the faults in a diff are not a random sample of the project"
        } else if record.scope.only_missed {
            "it evaluated only previously missed faults"
        } else if record.completion == Completion::Interrupted {
            "it was interrupted"
        } else if record.count_verdicts().scored_count() == 0 {
            "it evaluated no fault"
        } else {
            return self.history.append_record(record, path);
        };
        console::print_status(&format!("This run is not added to `{path}`: {reason}."));
        Ok(())
    }
}
