//! The `--history` file: a summary of each past run, and the last known verdict of each fault.

use camino::Utf8Path;
use faultseed_model::change::HistoryEntry;
use faultseed_model::files::{edit_text_file, read_text};
use faultseed_model::{Diagnostic, FaultId, RunRecord, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const HISTORY_VERSION: u32 = 1;
/// Older entries are dropped, to bound the size of the file and of the plots.
const MAX_ENTRY_COUNT: usize = 730;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    history_version: u32,
    /// Oldest first.
    #[serde(rename = "nights")]
    pub entries: Vec<HistoryEntry>,
    pub verdicts: KnownVerdicts,
}

/// The ids of the faults in earlier runs, grouped by their last known verdict.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KnownVerdicts {
    pub caught: BTreeSet<FaultId>,
    pub missed: BTreeSet<FaultId>,
    #[serde(rename = "not_judged")]
    pub not_evaluated: BTreeSet<FaultId>,
}

impl KnownVerdicts {
    /// Returns the verdicts of `record`. A fault that `record` did not evaluate keeps its verdict from `self`.
    pub fn with_record(&self, record: &RunRecord) -> KnownVerdicts {
        // A filtered run does not show whether the faults outside its filter still exist, so they are kept.
        let mut latest = if record.scope.filtered { self.clone() } else { KnownVerdicts::default() };
        for evaluated in &record.faults {
            let id = evaluated.fault.id;
            for ids in [&mut latest.caught, &mut latest.missed, &mut latest.not_evaluated] {
                ids.remove(&id);
            }
            match evaluated.verdict {
                Verdict::Caught { .. } => latest.caught.insert(id),
                Verdict::Missed { .. } => latest.missed.insert(id),
                Verdict::NotEvaluated if self.caught.contains(&id) => latest.caught.insert(id),
                Verdict::NotEvaluated if self.missed.contains(&id) => latest.missed.insert(id),
                Verdict::NotEvaluated | Verdict::Unscored(_) => latest.not_evaluated.insert(id),
            };
        }
        latest
    }
}

impl History {
    /// A missing or empty file is an empty history.
    pub fn load(path: &Utf8Path) -> Result<History, Diagnostic> {
        let text = read_text(path).map_err(|error| create_format_error(path, error))?;
        History::parse(path, &text.unwrap_or_default())
    }

    fn parse(path: &Utf8Path, text: &str) -> Result<History, Diagnostic> {
        #[derive(Deserialize)]
        struct HistoryHeader {
            history_version: u32,
        }

        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Ok(History::default());
        }
        let to_diagnostic = |error: serde_json::Error| create_format_error(path, error);
        let HistoryHeader { history_version } = serde_json::from_str(text).map_err(to_diagnostic)?;
        if history_version != HISTORY_VERSION {
            return Err(Diagnostic::usage(format!(
                "`{path}` has history version {history_version}, and this release reads version {HISTORY_VERSION}"
            ))
            .help("upgrade cargo-faultseed"));
        }
        serde_json::from_str(text).map_err(to_diagnostic)
    }

    /// Appends `record` to the file at `path`, which is read again under its lock because other runs may have
    /// appended to it since `self` was loaded.
    pub fn append_record(&self, record: &RunRecord, path: &Utf8Path) -> Result<(), Diagnostic> {
        let new_entry = HistoryEntry::from_record(record);
        edit_text_file(path, "", |text| {
            let History { mut entries, verdicts, .. } = History::parse(path, text)?;
            // An equal entry in `self` is the same run, added again. One that appeared later is a concurrent run.
            if self.entries.contains(&new_entry)
                && let Some(index) = entries.iter().position(|entry| *entry == new_entry)
            {
                entries.remove(index);
            }
            entries.push(new_entry);
            entries.drain(..entries.len().saturating_sub(MAX_ENTRY_COUNT));
            let history = History { history_version: HISTORY_VERSION, entries, verdicts: verdicts.with_record(record) };
            *text = serde_json::to_string(&history).map_err(std::io::Error::from)?;
            Ok(())
        })
    }
}

fn create_format_error(path: &Utf8Path, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::usage(format!("`{path}` is not a history file"))
        .cause(cause)
        .help("pass another path to `--history`, or move this file to start a new history")
}
