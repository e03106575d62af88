//! The ledger of real faults: a TOML file that users commit, merge and edit by hand.

use crate::groups::TwoGroups;
use crate::location::SourceLocation;
use camino::Utf8PathBuf;
use faultseed_model::statistics::{RealFault, RealFaultOutcome};
use faultseed_model::toml_file::{find_closest_name, parse_toml};
use faultseed_model::{DefectClass, Diagnostic, Digest, files};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Deserializer, Serialize, de};
use std::collections::{BTreeMap, BTreeSet};
use toml_edit::{Array, Document, DocumentMut};

const HEADER: &str = "# The real faults found in this project, for `cargo faultseed estimate`. Edit it freely.\n\
                      # outcome = \"caught\" if a test of the suite failed, \"escaped\" if it was found another way.\n";

pub struct Ledger {
    pub path: Utf8PathBuf,
    /// True if the configuration names the file. Reading it then fails if it does not exist.
    pub is_required: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LedgerFile {
    #[serde(default)]
    fault: BTreeMap<String, LedgerEntry>,
}

/// Git splits a conflict at four consecutive equal lines, and merges equal lines at its ends. To keep entries from two
/// branches intact, `description` is in the middle and the last line repeats the id.
#[derive(Deserialize, Serialize, Clone, PartialEq, Debug)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LedgerEntry {
    #[serde(deserialize_with = "deserialize_date")]
    pub date: toml::value::Date,
    pub outcome: RealFaultOutcome,
    pub class: Option<DefectClass>,
    pub description: String,
    #[serde(rename = "place")]
    pub location: Option<String>,
    #[serde(default, deserialize_with = "deserialize_string_list", skip_serializing_if = "Vec::is_empty")]
    pub found_by: Vec<String>,
    /// With `tests` and `message`, identifies the fault in later imports.
    #[serde(default, deserialize_with = "deserialize_string_list", skip_serializing_if = "Vec::is_empty")]
    pub panics: Vec<String>,
    #[serde(default, deserialize_with = "deserialize_string_list", skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    /// A digest of the panic message, because the message may contain secrets and this file is committed.
    pub message: Option<Digest>,
}

impl LedgerEntry {
    /// `date` defaults to the current UTC date.
    pub fn new(date: Option<Date>, outcome: RealFaultOutcome, description: String) -> LedgerEntry {
        LedgerEntry {
            date: to_toml_date(date.unwrap_or_else(|| to_utc_date(Timestamp::now()))),
            outcome,
            class: None,
            location: None,
            found_by: Vec::new(),
            panics: Vec::new(),
            tests: Vec::new(),
            message: None,
            description,
        }
    }

    /// Returns `location`, or else the location of the first panic.
    pub fn get_location(&self) -> Option<&str> {
        self.location.as_ref().or(self.panics.first()).map(String::as_str)
    }

    pub fn was_found_by(&self, finder: &str) -> bool {
        self.found_by.iter().any(|name| name.trim().to_lowercase() == finder.trim().to_lowercase())
    }
}

pub(crate) fn to_utc_date(timestamp: Timestamp) -> Date {
    jiff::tz::Offset::UTC.to_datetime(timestamp).date()
}

fn to_toml_date(date: Date) -> toml::value::Date {
    toml::value::Date { year: date.year().unsigned_abs(), month: date.month() as u8, day: date.day() as u8 }
}

/// Accepts a TOML date or a quoted one.
fn deserialize_date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<toml::value::Date, D::Error> {
    let date = match toml::Value::deserialize(deserializer)? {
        toml::Value::Datetime(datetime) => datetime.date,
        toml::Value::String(text) => text.trim().parse().ok().map(to_toml_date),
        _ => None,
    };
    date.ok_or_else(|| de::Error::custom("expected a date as year-month-day, such as 2026-03-31"))
}

fn deserialize_string_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => Ok(vec![text]),
        list => list.try_into().map_err(|_| de::Error::custom("expected a string, or a list of strings")),
    }
}

impl Ledger {
    /// Returns the entries, keyed by id.
    pub fn read_entries(&self) -> Result<BTreeMap<String, LedgerEntry>, Diagnostic> {
        match files::read_text(&self.path)? {
            None if self.is_required => Err(Diagnostic::usage(format!("there is no ledger at `{}`", self.path))
                .help("correct `ledger` in the `[estimate]` table, or start one with `cargo faultseed found add`")),
            text => self.parse_entries(&text.unwrap_or_default()),
        }
    }

    pub fn read_real_faults(&self) -> Result<Vec<RealFault>, Diagnostic> {
        let to_real_fault = |entry: LedgerEntry| {
            let file = entry.get_location().map(|location| SourceLocation::parse(location).file);
            RealFault { outcome: entry.outcome, class: entry.class, file }
        };
        Ok(self.read_entries()?.into_values().map(to_real_fault).collect())
    }

    /// Counts the faults whose `found_by` has the first of `finders`, the second, and both.
    pub fn compare_finders(&self, finders: [&str; 2]) -> Result<TwoGroups, Diagnostic> {
        let entries = self.read_entries()?;
        let count_faults = |names: &[&str]| {
            entries.values().filter(|entry| names.iter().all(|name| entry.was_found_by(name))).count() as u64
        };
        if let Some(name) = finders.into_iter().find(|name| count_faults(&[name]) == 0) {
            let known: BTreeSet<&str> =
                entries.values().flat_map(|entry| &entry.found_by).map(String::as_str).collect();
            let help = match find_closest_name(name, known) {
                Some(closest) => format!("did you mean `{closest}`?"),
                None => "`cargo faultseed found list` shows the finders, and `found add --by NAME` records one".into(),
            };
            return Err(Diagnostic::usage(format!("no fault in the ledger was found by `{name}`")).help(help));
        }
        TwoGroups::new(count_faults(&finders[..1]), count_faults(&finders[1..]), count_faults(&finders))
    }

    fn parse_entries(&self, text: &str) -> Result<BTreeMap<String, LedgerEntry>, Diagnostic> {
        let file: LedgerFile = parse_toml(&self.path, text).map_err(|error| {
            if text.lines().any(|line| line.trim() == "[[fault]]") {
                error.help("start each entry with `[fault.NAME]`, where NAME is unique")
            } else {
                error
            }
        })?;
        Ok(file.fault)
    }

    /// Applies `edit` atomically, under a lock. Nothing is written unless the new text parses to the edited entries.
    pub fn edit_entries<T>(
        &self,
        edit: impl FnOnce(&mut LedgerEditor) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        files::edit_text_file(&self.path, HEADER, |text| {
            let mut editor = LedgerEditor { entries: self.parse_entries(text)?, text: text.clone() };
            let result = edit(&mut editor)?;
            if self.parse_entries(&editor.text).ok() != Some(editor.entries) {
                return Err(Diagnostic::usage(format!("cannot edit `{}`: unsupported TOML layout", self.path)).help(
                    "nothing was changed; give each fault its own `[fault.NAME]` table, or edit the file by hand",
                ));
            }
            *text = editor.text;
            Ok(result)
        })
    }
}

/// The effect of [`LedgerEditor::record_fault`] on the entry with the returned id.
pub enum RecordedChange {
    Created,
    FindersAdded(Vec<String>),
    Unchanged,
}

/// The ledger during an edit. Each operation changes only the lines of its own entry.
pub struct LedgerEditor {
    entries: BTreeMap<String, LedgerEntry>,
    text: String,
}

impl LedgerEditor {
    pub fn entries(&self) -> &BTreeMap<String, LedgerEntry> {
        &self.entries
    }

    /// Adds `entry`, unless one with the same description, location and outcome lacks some of its finders, which
    /// are then added, or has the same date.
    pub fn record_fault(&mut self, entry: LedgerEntry) -> Result<(String, RecordedChange), Diagnostic> {
        let is_same_fault = |existing: &LedgerEntry| {
            (&existing.description, &existing.location, existing.outcome)
                == (&entry.description, &entry.location, entry.outcome)
        };
        for (id, existing) in self.entries.iter().filter(|(_, existing)| is_same_fault(existing)) {
            let id = id.clone();
            let finders: Vec<String> =
                entry.found_by.iter().filter(|name| !existing.was_found_by(name)).cloned().collect();
            if !finders.is_empty() {
                self.add_finders(&id, finders.clone())?;
                return Ok((id, RecordedChange::FindersAdded(finders)));
            } else if existing.date == entry.date {
                return Ok((id, RecordedChange::Unchanged));
            }
        }
        Ok((self.add_entry(entry)?, RecordedChange::Created))
    }

    /// Returns the new id, which is a hash of `entry` so that ids from two branches do not collide.
    pub fn add_entry(&mut self, entry: LedgerEntry) -> Result<String, Diagnostic> {
        let fields = toml::to_string(&entry).map_err(create_edit_error)?;
        let mut digest = Digest::from_parts([&fields]);
        while self.entries.contains_key(&digest.to_string()[..6]) {
            digest = Digest::from_parts([digest.to_bytes()]);
        }
        let id = digest.to_string()[..6].to_owned();
        let separator = if self.text.is_empty() || self.text.ends_with("\n\n") {
            ""
        } else if self.text.ends_with('\n') {
            "\n"
        } else {
            "\n\n"
        };
        self.text += &format!("{separator}[fault.{id}]\n{} # end of {id}\n", fields.trim_end());
        self.entries.insert(id.clone(), entry);
        Ok(id)
    }

    fn add_finders(&mut self, id: &str, finders: Vec<String>) -> Result<(), Diagnostic> {
        let entry = self.entries.get_mut(id).ok_or_else(|| create_unknown_id_error(id))?;
        entry.found_by.extend(finders);
        let mut document: DocumentMut = self.text.parse().map_err(create_edit_error)?;
        let item = &mut document["fault"][id]["found-by"];
        let mut list = Array::from_iter(&entry.found_by);
        if let Some(old) = item.as_value() {
            *list.decor_mut() = old.decor().clone();
        }
        *item = toml_edit::value(list);
        self.text = document.to_string();
        Ok(())
    }

    /// Returns the removed lines. Comments above the entry are kept.
    pub fn remove_entry(&mut self, id: &str) -> Result<String, Diagnostic> {
        self.entries.remove(id).ok_or_else(|| create_unknown_id_error(id))?;
        let document = Document::parse(self.text.as_str()).map_err(create_edit_error)?;
        let entry = &document["fault"][id];
        let values = entry.as_table_like().into_iter().flat_map(|table| table.iter()).map(|(_, value)| value);
        let spans: Vec<_> = values.chain([entry]).filter_map(toml_edit::Item::span).collect();
        let first = spans.iter().map(|span| span.start).min().unwrap_or(0);
        let last = spans.iter().map(|span| span.end).max().unwrap_or(0);
        let start = self.text[..first].rfind('\n').map_or(0, |offset| offset + 1);
        let mut end = self.text[last..].find('\n').map_or(self.text.len(), |offset| last + offset + 1);
        end += usize::from(self.text[..start].ends_with("\n\n") && self.text[end..].starts_with('\n'));
        Ok(self.text.drain(start..end).collect())
    }
}

fn create_unknown_id_error(id: &str) -> Diagnostic {
    Diagnostic::usage(format!("the ledger has no fault `{id}`")).help("`cargo faultseed found list` shows the ids")
}

fn create_edit_error(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::internal("cannot edit the ledger").cause(error)
}
