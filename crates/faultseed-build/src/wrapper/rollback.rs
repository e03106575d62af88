//! Removes the insertions that do not compile from the overlay.
//!
//! Several wrappers may compile the same file concurrently. A rollback preserves all byte offsets, so they can share
//! one source map. Only a bisection, which restores insertions, needs exclusive access to the overlay.

use super::diagnostics::{RustcMessage, find_arm, find_function_index, find_probe};
use super::protocol::{InstrumentedConfig, WrapperDirectory, WrapperEvent, WrapperLock};
use crate::work_directory::WorkDirectory;
use crate::{files, overlay};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::seeding::{Insertion, InsertionKey, InsertionKind, MappedFunction};
use faultseed_model::{Span, bisect_groups, normalize_path};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io;

/// The result of one rustc process.
#[derive(Default)]
pub struct CompileRound {
    pub is_success: bool,
    pub has_emitted_metadata: bool,
    pub messages: Vec<RustcMessage>,
    /// The insertions that this build had rolled back when rustc started.
    rolled_back: HashSet<InsertionKey>,
}

/// The path of an overlay file, and the index of a function in its source map.
type FunctionLocation = (Utf8PathBuf, usize);

/// An insertion to roll back, and the rustc message that it caused.
type FailedInsertion<'round> = (&'round Insertion, &'round str);

#[derive(Default)]
struct ErrorAttribution<'round> {
    insertions_by_file: BTreeMap<Utf8PathBuf, Vec<FailedInsertion<'round>>>,
    /// The functions with an error that is in no insertion, each with the first such message.
    unattributed: BTreeMap<FunctionLocation, &'round str>,
}

pub struct OverlayPatcher<'wrapper> {
    wrapper: &'wrapper WrapperDirectory,
    work_directory: WorkDirectory,
    overlay_root: &'wrapper Utf8Path,
    copy_root: &'wrapper Utf8Path,
    overlay_lock: File,
    source_maps: HashMap<Utf8PathBuf, Vec<MappedFunction>>,
}

impl<'wrapper> OverlayPatcher<'wrapper> {
    pub fn new(wrapper: &'wrapper WrapperDirectory, settings: &'wrapper InstrumentedConfig) -> io::Result<Self> {
        Ok(OverlayPatcher {
            wrapper,
            work_directory: WorkDirectory::new(settings.work_directory.clone()),
            overlay_root: &settings.overlay_root,
            copy_root: &settings.copy_root,
            overlay_lock: wrapper.open_lock(WrapperLock::Overlay)?,
            source_maps: HashMap::new(),
        })
    }

    /// Calls `compile` while no other wrapper bisects.
    pub fn run_round(&self, compile: impl FnOnce() -> io::Result<CompileRound>) -> io::Result<CompileRound> {
        self.overlay_lock.lock_shared()?;
        let rolled_back = self.read_rollbacks()?;
        let round = compile();
        self.overlay_lock.unlock()?;
        Ok(CompileRound { rolled_back, ..round? })
    }

    /// Rolls back the insertions that caused the messages of `round`, bisecting with `check` if the spans identify
    /// none. Returns whether the overlay has changed since `round` started.
    pub fn roll_back_errors(
        &mut self,
        round: &CompileRound,
        check: impl Fn() -> io::Result<CompileRound>,
    ) -> io::Result<bool> {
        self.load_source_maps(round);
        let ErrorAttribution { insertions_by_file, unattributed } = self.attribute_errors(round);
        self.overlay_lock.lock_shared()?;
        for (file, insertions) in &insertions_by_file {
            self.commit_rollbacks(file, insertions)?;
        }
        self.overlay_lock.unlock()?;
        // An unattributed error is often a consequence of an attributed one, so bisection waits for the next round.
        if round.is_success || !insertions_by_file.is_empty() {
            return Ok(!insertions_by_file.is_empty());
        }

        self.overlay_lock.lock()?;
        let has_changed = self.read_rollbacks()?.len() > round.rolled_back.len()
            || self.bisect_functions(&unattributed, check)?
            || self.roll_back_exported_functions(&unattributed)?;
        self.overlay_lock.unlock()?;
        Ok(has_changed)
    }

    /// Whether `round` reported an error in an exported macro that has a rolled-back insertion. The error may come from
    /// the metadata of a dependency, which only cargo can compile again.
    pub fn has_outdated_macro(&self, round: &CompileRound) -> io::Result<bool> {
        let rolled_back = self.read_rollbacks()?;
        let errors = round.messages.iter().filter(|message| message.is_error());
        Ok(errors.flat_map(|error| self.locate_message(error)).any(|((file, index), _)| {
            let function = &self.source_maps[&file][index];
            function.is_exported && function.insertions.iter().any(|insertion| rolled_back.contains(&insertion.key))
        }))
    }

    /// A bisection has no effect on the macros of a dependency, so all of their insertions are rolled back.
    fn roll_back_exported_functions(&self, functions: &BTreeMap<FunctionLocation, &str>) -> io::Result<bool> {
        let (rolled_back, mut has_changed) = (self.read_rollbacks()?, false);
        for (function @ (file, index), message) in functions {
            let insertions = self.list_insertions(function, &rolled_back);
            if self.source_maps[file][*index].is_exported && !insertions.is_empty() {
                self.commit_rollbacks(
                    file,
                    &Vec::from_iter(insertions.iter().map(|insertion| (*insertion, *message))),
                )?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    fn attribute_errors<'round>(&'round self, round: &'round CompileRound) -> ErrorAttribution<'round> {
        let mut attribution = ErrorAttribution::default();
        let (mut errors_in_arms, mut errors_outside_arms) = (Vec::new(), HashSet::new());
        for message in &round.messages {
            let (locations, text) = (self.locate_message(message), message.message.as_str());
            let find_insertion = |find: for<'map> fn(&[&'map Insertion], Span) -> Option<&'map Insertion>,
                                  locations: &[(FunctionLocation, Span)]| {
                locations.iter().find_map(|(function, span)| {
                    Some((function.clone(), find(&self.list_insertions(function, &round.rolled_back), *span)?))
                })
            };
            if let Some((function, arm)) = find_insertion(find_arm, &locations) {
                errors_in_arms.push(((function, text), arm));
            } else if message.is_error() {
                errors_outside_arms.extend(locations.iter().map(|(function, _)| (function.clone(), text)));
                if let Some(((file, _), probe)) = find_insertion(find_probe, &locations[..locations.len().min(1)]) {
                    attribution.insertions_by_file.entry(file).or_default().push((probe, text));
                    continue;
                }
                for (function, _) in locations {
                    attribution.unattributed.entry(function).or_insert(text);
                }
            }
        }
        // An arm contains a copy of the original code. If the original has the same error, the arm is not the cause.
        errors_in_arms.retain(|(error, _)| !errors_outside_arms.contains(error));
        for (((file, _), text), arm) in errors_in_arms {
            attribution.insertions_by_file.entry(file).or_default().push((arm, text));
        }
        attribution
    }

    /// Bisects the insertions of all `functions` in parallel: one call of `check` tests a subset for each function.
    /// Returns whether any insertion was rolled back.
    fn bisect_functions(
        &self,
        functions: &BTreeMap<FunctionLocation, &str>,
        check: impl Fn() -> io::Result<CompileRound>,
    ) -> io::Result<bool> {
        let rolled_back = self.read_rollbacks()?;
        let list_candidates = |function| {
            let mut insertions = self.list_insertions(function, &rolled_back);
            // The bisection removes from the end, so a switch site is rolled back only if its arms do not suffice.
            insertions.sort_by_key(|entry| (entry.kind == InsertionKind::Arm, std::cmp::Reverse(entry.span.size())));
            insertions
        };
        let candidates: Vec<Vec<&Insertion>> = functions.keys().map(list_candidates).collect();
        if candidates.iter().all(Vec::is_empty) {
            return Ok(false);
        }
        let paths: BTreeSet<&Utf8Path> = functions.keys().map(|(file, _)| &**file).collect();
        let saved_texts = paths.iter().map(fs_err::read).collect::<io::Result<Vec<_>>>()?;
        let causes = bisect_groups(&candidates, |removed| -> io::Result<Vec<bool>> {
            for ((file, _), insertions) in functions.keys().zip(removed) {
                self.patch_file(file, insertions.iter().copied())?;
            }
            let round = check();
            paths.iter().zip(&saved_texts).try_for_each(|(path, text)| fs_err::write(path, text))?;
            let errors = round?.messages.into_iter().filter(RustcMessage::is_error);
            let failing: BTreeSet<FunctionLocation> =
                errors.flat_map(|error| self.locate_message(&error)).map(|(function, _)| function).collect();
            Ok(functions.keys().map(|function| !failing.contains(function)).collect())
        })?;
        for (((file, _), message), insertions) in functions.iter().zip(&causes) {
            self.commit_rollbacks(file, &Vec::from_iter(insertions.iter().map(|insertion| (*insertion, *message))))?;
        }
        Ok(causes.iter().any(|insertions| !insertions.is_empty()))
    }

    /// Returns the file that a diagnostic calls `file_name`. Rustc remaps an absolute path to the workspace copy.
    fn find_overlay_file(&self, file_name: &str) -> Utf8PathBuf {
        let path = files::to_relative_path(&normalize_path(&self.copy_root.join(file_name)), self.copy_root);
        overlay::resolve_alias(normalize_path(&self.overlay_root.join(path)))
    }

    fn load_source_maps(&mut self, round: &CompileRound) {
        for (file_name, _) in round.messages.iter().flat_map(RustcMessage::collect_spans) {
            let file = self.find_overlay_file(file_name);
            self.source_maps.entry(file).or_insert_with_key(|file| {
                // An uninstrumented file is a symlink, and may still have the source map of an earlier build.
                let is_instrumented = file.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
                let map_path = is_instrumented.then(|| self.work_directory.get_source_map_path(file));
                map_path.and_then(|path| files::read_json(path).ok()).unwrap_or_default()
            });
        }
    }

    /// Returns the spans of `message` that are in instrumented functions.
    fn locate_message(&self, message: &RustcMessage) -> Vec<(FunctionLocation, Span)> {
        let locate_span = |(file_name, span): (&str, Span)| {
            let file = self.find_overlay_file(file_name);
            let index = find_function_index(self.source_maps.get(&file)?, span)?;
            Some(((file, index), span))
        };
        message.collect_spans().into_iter().filter_map(locate_span).collect()
    }

    /// Returns the insertions of a function that are not in `rolled_back`.
    fn list_insertions(
        &self,
        (file, index): &FunctionLocation,
        rolled_back: &HashSet<InsertionKey>,
    ) -> Vec<&Insertion> {
        let insertions = &self.source_maps[file][*index].insertions;
        insertions.iter().filter(|insertion| !rolled_back.contains(&insertion.key)).collect()
    }

    fn read_rollbacks(&self) -> io::Result<HashSet<InsertionKey>> {
        let get_key = |event| if let WrapperEvent::Rollback { key, .. } = event { Some(key) } else { None };
        Ok(self.wrapper.read_events()?.into_iter().filter_map(get_key).collect())
    }

    /// Patches `file` before logging, so an insertion that is in the log when a round starts is absent from that round.
    fn commit_rollbacks(&self, file: &Utf8Path, insertions: &[FailedInsertion<'_>]) -> io::Result<()> {
        self.patch_file(file, insertions.iter().map(|(insertion, _)| *insertion))?;
        let events = insertions.iter().map(|(insertion, message)| WrapperEvent::Rollback {
            key: insertion.key,
            file: files::to_relative_path(file, self.overlay_root),
            kind: insertion.kind,
            message: (*message).into(),
        });
        self.wrapper.append_events(&Vec::from_iter(events))
    }

    /// Replaces `file` atomically, so that no rustc process reads a partial rollback.
    fn patch_file<'map>(&self, file: &Utf8Path, insertions: impl Iterator<Item = &'map Insertion>) -> io::Result<()> {
        let lock = self.wrapper.open_lock(WrapperLock::Patch)?;
        lock.lock()?;
        let mut text = fs_err::read(file)?;
        insertions.for_each(|insertion| insertion.roll_back(&mut text));
        files::write_atomically(file, &text)
    }
}
