//! Converts failed test runs into ledger entries, with one entry per fault however often it failed.

use crate::failures::group_baseline_failures;
use crate::junit::parse_junit;
use crate::ledger::{LedgerEntry, to_utc_date};
use crate::location::SourceLocation;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::statistics::{FailureGroup, RealFaultOutcome};
use faultseed_model::{Diagnostic, Digest, RunRecord};
use jiff::Timestamp;
use jiff::civil::Date;
use std::collections::{HashMap, HashSet};

/// The failures of one test run.
pub struct FailedRun {
    date: Option<Date>,
    groups: Vec<FailureGroup>,
}

impl FailedRun {
    pub fn from_record(record: &RunRecord) -> FailedRun {
        let started_at = Timestamp::from_second(record.started_at.cast_signed()).ok();
        FailedRun { date: started_at.map(to_utc_date), groups: group_baseline_failures(record) }
    }

    pub fn from_junit_file(path: &Utf8Path) -> Result<FailedRun, Diagnostic> {
        let text = fs_err::read_to_string(path).map_err(|error| {
            Diagnostic::usage(format!("cannot read `{path}`")).cause(error).help("name a JUnit file, saved as UTF-8")
        })?;
        let (date, groups) = parse_junit(path, &text)?;
        Ok(FailedRun { date, groups })
    }
}

/// The result of matching failures against the ledger.
pub struct ImportPlan {
    pub new_entries: Vec<LedgerEntry>,
    /// The number of existing entries that failed again.
    pub duplicate_count: usize,
}

impl ImportPlan {
    /// Deduplicates the failures of `runs`, oldest first, against each other and `existing_entries`.
    /// `describe` returns the description of a new entry.
    pub fn new<'ledger>(
        mut runs: Vec<FailedRun>,
        existing_entries: impl Iterator<Item = &'ledger LedgerEntry>,
        describe: impl Fn(&FailureGroup) -> String,
    ) -> ImportPlan {
        let today = to_utc_date(Timestamp::now());
        runs.sort_by_key(|run| run.date.unwrap_or(today));
        // Maps each signature to its index in `existing_entries`, or to `None` if this import adds it.
        let mut entry_indexes: HashMap<FailureSignature, Option<usize>> = HashMap::new();
        for (index, entry) in existing_entries.enumerate() {
            entry_indexes.extend(list_signatures(entry).into_iter().map(|signature| (signature, Some(index))));
        }
        let (mut new_entries, mut duplicates) = (Vec::new(), HashSet::new());
        for run in &runs {
            for group in &run.groups {
                let entry = create_entry(group, run.date.unwrap_or(today), describe(group));
                let signatures = list_signatures(&entry);
                let matched = signatures.iter().find_map(|signature| entry_indexes.get(signature).copied());
                entry_indexes.extend(signatures.into_iter().map(|signature| (signature, matched.flatten())));
                match matched {
                    Some(index) => duplicates.extend(index),
                    None => new_entries.push(entry),
                }
            }
        }
        ImportPlan { new_entries, duplicate_count: duplicates.len() }
    }

    /// Merges `new_entries` into one. A merge of several has no `message`, so later imports match it by panic
    /// location or by test name.
    pub fn merge_new_entries(&mut self, description: String) {
        let merged = self.new_entries.drain(..).reduce(|mut merged, entry| {
            merged.panics.extend(entry.panics);
            merged.tests.extend(entry.tests);
            LedgerEntry { message: None, ..merged }
        });
        self.new_entries.extend(merged.map(|entry| LedgerEntry { description, ..entry }));
    }
}

/// Two failures that share a signature are attributed to the same fault.
#[derive(PartialEq, Eq, Hash)]
enum FailureSignature {
    PanicLocation(String),
    /// Stable across edits that move the panicking line.
    PanicMessage {
        test: String,
        file: Utf8PathBuf,
        message: Digest,
    },
    /// For a failure without a panic.
    TestName(String),
}

fn list_signatures(entry: &LedgerEntry) -> Vec<FailureSignature> {
    let panic = entry.panics.first().zip(entry.message);
    let test_signatures = entry.tests.iter().cloned().map(|test| match panic {
        Some((location, message)) => {
            FailureSignature::PanicMessage { test, file: SourceLocation::parse(location).file, message }
        }
        None => FailureSignature::TestName(test),
    });
    entry.panics.iter().cloned().map(FailureSignature::PanicLocation).chain(test_signatures).collect()
}

fn create_entry(group: &FailureGroup, date: Date, description: String) -> LedgerEntry {
    const MAX_LISTED_TESTS: usize = 5;
    LedgerEntry {
        found_by: vec!["tests".into()],
        panics: Vec::from_iter(group.location.clone()),
        tests: group.tests.iter().take(MAX_LISTED_TESTS).cloned().collect(),
        message: group.message.as_ref().map(|message| Digest::from_parts([message])),
        ..LedgerEntry::new(Some(date), RealFaultOutcome::Caught, description)
    }
}
