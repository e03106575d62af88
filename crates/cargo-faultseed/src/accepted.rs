//! `faultseed-accepted.toml`: the missed faults that a project accepts.
//!
//! An accepted fault is still evaluated, and counts as missed in the score and the estimate. It is omitted from the
//! list of misses and from the gates on misses.

use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::files::{edit_text_file, read_text};
use faultseed_model::toml_file::parse_toml;
use faultseed_model::{Diagnostic, Digest, FaultId, LineIndex, RunRecord, Span, StaleEntry};
use faultseed_mutate::FilePlan;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use toml_edit::{DocumentMut, InlineTable, Item};

pub const FILE: &str = "faultseed-accepted.toml";
const HEADER: &str = "# Missed faults that this project accepts, by id. `cargo faultseed accept` adds to them.\n\n";

pub struct Accepted {
    root: Utf8PathBuf,
    text: String,
    /// Each entry, with the span of its key in `text`.
    entries: BTreeMap<FaultId, (Span, AcceptedEntry)>,
}

#[derive(Deserialize, Clone)]
#[serde(deny_unknown_fields)]
pub struct AcceptedEntry {
    pub reason: String,
    /// Distinguishes a fault that was removed from one in a package that the run did not select.
    pub file: Utf8PathBuf,
    /// A human-readable description. It is not used for matching.
    #[serde(default)]
    pub fault: String,
}

/// The entries to insert or replace, and the ids to remove.
pub struct AcceptedUpdate {
    pub added: BTreeMap<FaultId, AcceptedEntry>,
    pub removed: BTreeSet<FaultId>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AcceptedFile {
    #[serde(default)]
    accepted: BTreeMap<toml::Spanned<String>, AcceptedEntry>,
}

fn parse_id(text: &str) -> Option<FaultId> {
    text.parse::<Digest>().ok().filter(|_| text.len() == 16).map(FaultId)
}

impl Accepted {
    pub fn load(root: &Utf8Path) -> Result<Accepted, Diagnostic> {
        Accepted::parse(root, read_text(&root.join(FILE))?.unwrap_or_default())
    }

    fn parse(root: &Utf8Path, text: String) -> Result<Accepted, Diagnostic> {
        let path = root.join(FILE);
        let mut entries = BTreeMap::new();
        for (key, entry) in parse_toml::<AcceptedFile>(&path, &text)?.accepted {
            let id = parse_id(key.get_ref()).ok_or_else(|| {
                Diagnostic::usage("expected a fault id of 16 hexadecimal digits")
                    .with_location(&path, &text, key.span().into())
                    .help("`cargo faultseed accept` takes a prefix of an id, and writes the full id")
            })?;
            entries.insert(id, (key.span().into(), entry));
        }
        Ok(Accepted { root: root.into(), text, entries })
    }

    /// Passes the current entries to `plan_update` and applies its result, all while holding the file's lock.
    pub fn update_file(
        root: &Utf8Path,
        plan_update: impl FnOnce(&Accepted) -> AcceptedUpdate,
    ) -> Result<AcceptedUpdate, Diagnostic> {
        edit_text_file(&root.join(FILE), HEADER, |text| {
            let update = plan_update(&Accepted::parse(root, text.clone())?);
            if !update.added.is_empty() || !update.removed.is_empty() {
                let to_diagnostic = |error| Diagnostic::internal(format!("cannot edit `{FILE}`")).cause(error);
                *text = apply_update(text, &update).map_err(to_diagnostic)?;
            }
            Ok(update)
        })
    }

    pub fn contains(&self, id: FaultId) -> bool {
        self.entries.contains_key(&id)
    }

    /// Marks the accepted faults in `record`, and adds to `record.stale` each entry whose fault is now caught or is
    /// absent from `file_plans`.
    pub fn mark_faults(&self, record: &mut RunRecord, file_plans: &[FilePlan]) {
        if self.entries.is_empty() {
            return;
        }
        let line_index = LineIndex::new(&self.text);
        let create_stale_entry = |id: FaultId, status: &str| {
            let (span, entry) = &self.entries[&id];
            let message = format!("{status}: {}", if entry.fault.is_empty() { &entry.reason } else { &entry.fault });
            StaleEntry { path: FILE.into(), line: line_index.get_line_number(span.start), message, accepted: Some(id) }
        };
        for evaluated in &mut record.faults {
            evaluated.accepted = self.entries.get(&evaluated.fault.id).map(|(_, entry)| entry.reason.clone());
            if evaluated.accepted.is_some() && evaluated.verdict.is_caught() {
                record.stale.insert(create_stale_entry(evaluated.fault.id, "now caught"));
            }
        }
        let faults = file_plans.iter().flat_map(|file| &file.functions).flat_map(|function| &function.faults);
        let existing_ids: HashSet<FaultId> = faults.map(|planned| planned.fault.id).collect();
        let paths: HashSet<&Utf8Path> = file_plans.iter().map(|file| &*file.path).collect();
        for (id, (_, entry)) in self.entries.iter().filter(|(id, _)| !existing_ids.contains(id)) {
            if paths.contains(&*entry.file) || !self.root.join(&entry.file).exists() {
                record.stale.insert(create_stale_entry(*id, "no longer in the code"));
            }
        }
    }
}

/// Preserves the comments in `text`. Entries are sorted by id, so that additions on two branches rarely conflict.
fn apply_update(text: &str, update: &AcceptedUpdate) -> Result<String, toml_edit::TomlError> {
    let mut document: DocumentMut = text.parse()?;
    if !document.contains_key("accepted") {
        document = format!("{}\n\n[accepted]\n", text.trim_end()).trim_start().parse()?;
    }
    let table = document["accepted"].as_table_like_mut().expect("`accepted` was deserialized as a table");
    let is_outdated =
        |key: &String| parse_id(key).is_some_and(|id| update.removed.contains(&id) || update.added.contains_key(&id));
    let outdated_keys: Vec<String> = table.iter().map(|(key, _)| key.to_owned()).filter(is_outdated).collect();
    outdated_keys.iter().for_each(|key| drop(table.remove(key)));
    for (id, entry) in &update.added {
        let fields = [("reason", entry.reason.as_str()), ("file", entry.file.as_str()), ("fault", &entry.fault)];
        table.insert(&id.to_string(), Item::Value(InlineTable::from_iter(fields).into()));
    }
    table.sort_values();
    Ok(document.to_string())
}
