//! Matches the edits of a diff with the source files of a run.
//!
//! A diff names a file by its path in the repository, and a crate may reach it through symlinks. Files are therefore
//! matched by their canonical paths.

use super::edits::{self, Edit};
use super::touched_tests::TouchedTests;
use crate::manifest::find_package_name;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_engine::FaultPlan;
use faultseed_model::change::{Diff, Lines};
use faultseed_model::{Diagnostic, FaultId, LineIndex, RunRecord, Verdict, list_code_lines};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

pub struct DiffSelection {
    root: Utf8PathBuf,
    /// The edits to files that exist, keyed by canonical path.
    edits: HashMap<Utf8PathBuf, Arc<Edit>>,
    /// The symlinks that the diff creates or retargets, as returned by `locate_symlink`.
    changed_symlinks: HashSet<Utf8PathBuf>,
    /// Caches `find_edit`, which is called for each fault, and holds the results of `add_relinked_files`.
    edits_by_source_path: Mutex<HashMap<Utf8PathBuf, Option<Arc<Edit>>>>,
    test_files: BTreeSet<Utf8PathBuf>,
    /// The faults that the base run caught with a test that the diff changes.
    pub reevaluated_ids: HashSet<FaultId>,
}

impl DiffSelection {
    pub fn new(edits: Vec<Edit>, root: &Utf8Path, base: Option<&RunRecord>) -> DiffSelection {
        let mut selection = DiffSelection {
            root: root.into(),
            edits: HashMap::new(),
            changed_symlinks: HashSet::new(),
            edits_by_source_path: Mutex::default(),
            test_files: BTreeSet::new(),
            reevaluated_ids: HashSet::new(),
        };
        selection.select_touched_tests(&edits, base);
        for edit in edits {
            let Some(path) = &edit.new_path else { continue };
            if edit.changes_symlink(root) {
                selection.changed_symlinks.extend(locate_symlink(&root.join(path)));
            } else if let Some(canonical_path) = selection.canonicalize_path(path) {
                selection.edits.insert(canonical_path, Arc::new(edit));
            }
        }
        selection
    }

    fn select_touched_tests(&mut self, edits: &[Edit], base: Option<&RunRecord>) {
        let mut base_paths: HashMap<Option<Utf8PathBuf>, Vec<&Utf8Path>> = HashMap::new();
        for file in base.iter().flat_map(|base| &base.files) {
            base_paths.entry(self.canonicalize_path(&file.path)).or_default().push(&file.path);
        }
        // An edit affects the tests of each module that the file is linked to.
        let list_module_edits = |edit: &Edit| {
            let path = edit.new_path.as_ref().filter(|_| edit.old_path == edit.new_path);
            match path.and_then(|path| base_paths.get(&Some(self.canonicalize_path(path)?))) {
                Some(paths) => paths.iter().map(|path| edit.map_paths(|_| path.into())).collect(),
                None => vec![edit.clone()],
            }
        };
        let edits = Vec::from_iter(edits.iter().filter(|edit| edit.old_path.is_some()).flat_map(list_module_edits));
        let touched = Vec::from_iter(edits.iter().filter_map(|edit| TouchedTests::by(edit, &self.root, base)));
        self.reevaluated_ids = base.map(|base| find_faults_caught_by(&touched, base)).unwrap_or_default();
        self.test_files = touched.iter().map(|tests| tests.path.to_owned()).collect();
    }

    fn canonicalize_path(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        self.root.join(path).canonicalize_utf8().ok()
    }

    /// Returns the edit to the source file at `path`.
    fn find_edit(&self, path: &Utf8Path) -> Option<Arc<Edit>> {
        let resolve_edit = || {
            let edit = self.edits.get(&self.canonicalize_path(path)?)?;
            Some(if edit.lacks_hunks { self.read_as_new_file(path) } else { edit.clone() })
        };
        let mut cache = self.edits_by_source_path.lock().unwrap_or_else(PoisonError::into_inner);
        cache.entry(path.into()).or_insert_with(resolve_edit).clone()
    }

    fn read_as_new_file(&self, path: &Utf8Path) -> Arc<Edit> {
        Arc::new(Edit::from_new_text(&edits::read(&self.root.join(path))))
    }

    /// Marks as new each file of `plan` that a crate reaches through a changed symlink.
    pub fn add_relinked_files(&self, plan: &FaultPlan) {
        let mut cache = self.edits_by_source_path.lock().unwrap_or_else(PoisonError::into_inner);
        for file in &plan.files {
            if file.inclusions.iter().any(|inclusion| self.crosses_changed_symlink(&self.root.join(&inclusion.path))) {
                cache.insert(file.path.clone(), Some(self.read_as_new_file(&file.path)));
            }
        }
    }

    /// `path` must exist, so that it has no cycle of symlinks.
    fn crosses_changed_symlink(&self, path: &Utf8Path) -> bool {
        let is_changed = |ancestor: &Utf8Path| {
            let location = ancestor.read_link_utf8().ok().and_then(|target| Some((locate_symlink(ancestor)?, target)));
            location.is_some_and(|(link, target)| {
                self.changed_symlinks.contains(&link) || self.crosses_changed_symlink(&link.with_file_name(target))
            })
        };
        !self.changed_symlinks.is_empty()
            && path.ancestors().take_while(|ancestor| *ancestor != self.root).any(is_changed)
    }

    /// Whether the diff adds code on `lines` of `path`, or removes code between them.
    pub fn has_changes(&self, path: &Utf8Path, lines: RangeInclusive<u32>) -> bool {
        self.find_edit(path).is_some_and(|edit| edit.changes_code(lines))
    }

    /// Lists the Rust files with changed code that are not among `source_paths`.
    fn list_outside_files<'path>(&self, source_paths: impl Iterator<Item = &'path Utf8Path>) -> Vec<&Utf8Path> {
        let known: HashSet<Utf8PathBuf> = source_paths.filter_map(|path| self.canonicalize_path(path)).collect();
        let edits = self.edits.iter().filter(|(path, edit)| !known.contains(*path) && edit.changes_any_code());
        // A target directory that git does not ignore contains copies of the sources.
        let is_build_output =
            |path: &Utf8Path| path.ancestors().any(|directory| self.root.join(directory).join("CACHEDIR.TAG").exists());
        edits.filter_map(|(_, edit)| edit.source_path()).filter(|path| !is_build_output(path)).collect()
    }

    /// Whether the diff changes unseeded code, or a file in a selected package that `plan` does not know.
    pub fn has_changes_outside_faults(&self, plan: &FaultPlan) -> bool {
        let changes_unseeded = plan.files.iter().flat_map(|file| &file.unseeded).any(|(_, unseeded)| {
            self.has_changes(&unseeded.path, if unseeded.may_be_whole_file() { 0..=u32::MAX } else { unseeded.lines() })
        });
        let may_be_compiled = |path: &Utf8Path| {
            let is_build_script =
                path.ends_with("build.rs") && self.root.join(path).with_file_name("Cargo.toml").exists();
            let package = find_package_name(&self.root, path);
            !is_build_script && plan.roots.iter().any(|root| Some(&root.package) == package.as_ref())
        };
        changes_unseeded || self.list_outside_files(iter_paths(plan)).into_iter().any(may_be_compiled)
    }

    /// Fails if the diff in `diff_file` would select the wrong lines of `plan`, or is about another project.
    pub fn validate_sources(&self, diff_file: &Utf8Path, plan: &FaultPlan) -> Result<(), Diagnostic> {
        let mut has_match = false;
        for file in &plan.files {
            let Some(edit) = self.find_edit(&file.path) else { continue };
            has_match = true;
            let Some(line) = edit.find_mismatched_line(&file.text) else { continue };
            let lines = LineIndex::new(&file.text);
            return Err(Diagnostic::usage(format!("`{diff_file}` does not match line {line} of `{}`", file.path))
                .with_location(&file.path, &file.text, lines.get_line_span(line.min(lines.line_count())))
                .cause(format!("the diff has `{}` on that line", edit.shown[&line].trim()))
                .help("the new side of the diff must match the files on disk; `--since BRANCH` computes such a diff"));
        }
        let root = self.canonicalize_path("".into()).unwrap_or_default();
        let sources =
            self.edits.iter().filter_map(|(canonical_path, edit)| Some((edit.source_path()?, canonical_path)));
        match sources.clone().min() {
            Some((path, _)) if !has_match && !sources.clone().any(|(_, path)| path.starts_with(&root)) => {
                Err(Diagnostic::usage(format!("no Rust file that `{diff_file}` changes is in this workspace"))
                    .cause(format!("it changes `{path}`, and the workspace root is `{}`", self.root))
                    .help(
                        "make this workspace the new side of the diff, or use `--since BRANCH`, which allows a change \
                           to another workspace",
                    ))
            }
            _ => Ok(()),
        }
    }

    /// Describes the diff in terms of the paths that `plan` and `record` use.
    pub fn to_diff(&self, plan: &FaultPlan, record: &RunRecord) -> Diff {
        let unseeded_paths = record.unseeded.iter().map(|unseeded| unseeded.path.as_path());
        let paths = BTreeSet::from_iter(iter_paths(plan).chain(unseeded_paths));
        let outside_files = self.list_outside_files(paths.iter().copied()).into_iter().map(Utf8PathBuf::from).collect();
        let mut diff = Diff { test_files: self.test_files.clone(), outside_files, ..Diff::default() };
        for (path, edit) in paths.into_iter().filter_map(|path| Some((path, self.find_edit(path)?))) {
            let code_lines = list_code_lines(&edits::read(&self.root.join(path)));
            let added = BTreeSet::from_iter(code_lines.into_iter().filter(|line| edit.added.contains(line)));
            let is_replaced = |gap: u32| {
                (gap + 1..).take_while(|line| edit.added.contains(line)).any(|line| edits::is_code(&edit.shown[&line]))
            };
            let removals = BTreeSet::from_iter(edit.gaps.iter().copied().filter(|gap| !is_replaced(*gap)));
            diff.removals.extend((!removals.is_empty()).then(|| (path.into(), Lines(removals))));
            diff.lines.insert(path.into(), Lines(added));
        }
        diff
    }
}

fn iter_paths(plan: &FaultPlan) -> impl Iterator<Item = &Utf8Path> {
    plan.files.iter().map(|file| file.path.as_path())
}

/// Returns the canonical path of the symlink `path` itself, not that of its target.
fn locate_symlink(path: &Utf8Path) -> Option<Utf8PathBuf> {
    Some(path.parent()?.canonicalize_utf8().ok()?.join(path.file_name()?))
}

fn find_faults_caught_by(touched: &[TouchedTests], base: &RunRecord) -> HashSet<FaultId> {
    let tests: HashSet<usize> = touched.iter().flat_map(|it| it.among(&base.tests)).map(|(index, _)| index).collect();
    let needs_reevaluation = |verdict: &Verdict| match verdict {
        Verdict::Caught { by: Some(test), .. } => tests.contains(&(test.0 as usize)),
        Verdict::Caught { by: None, .. } => !tests.is_empty(),
        _ => false,
    };
    base.faults
        .iter()
        .filter(|evaluated| needs_reevaluation(&evaluated.verdict))
        .map(|evaluated| evaluated.fault.id)
        .collect()
}
