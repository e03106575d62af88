//! The directory tree that rustc reads: the layout of the workspace copy, with instrumented source files.
//!
//! Tests, build scripts, rustdoc and cargo see only the uninstrumented copy. Cargo detects changes to the overlay
//! through one stamp file for each package, which the wrapper adds to the dep-info files of that package.

use crate::crate_sources::{CrateSources, DeclaredFiles};
use crate::files;
use crate::work_directory::WorkDirectory;
use crate::workspace::Workspace;
use crate::workspace_copy::WorkspaceCopy;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::seeding::{InsertionKey, InstrumentedFile};
use faultseed_model::{Digest, DigestBuilder, normalize_path};
use faultseed_mutate::{CrateRoot, FilePlan, TargetRole, find_include_variables};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{self, Write};

/// Replaces `CARGO_MANIFEST_DIR` in `include!` calls, and holds the package's directory in the overlay. Both names have
/// the same length, so the source maps stay valid.
pub(crate) const MANIFEST_VARIABLE: &str = "FAULTSEED_MANIFEST";

#[derive(Clone, Copy)]
pub struct InstrumentedSources<'run> {
    pub roots: &'run [CrateRoot],
    pub plans: &'run [FilePlan],
    /// The instrumented text of each element of `plans`, in the same order.
    pub files: &'run [InstrumentedFile],
}

impl InstrumentedSources<'_> {
    pub(crate) fn has_insertions_in_macros(self) -> bool {
        self.plans.iter().flat_map(|plan| &plan.functions).any(|function| function.has_insertions_in_macros())
    }

    /// Whether one of `keys` is in an exported macro, whose crate must then be compiled again.
    pub(crate) fn has_exported_insertion(self, keys: &HashSet<InsertionKey>) -> bool {
        let exported = self.files.iter().flat_map(|file| &file.functions).filter(|function| function.is_exported);
        exported.flat_map(|function| &function.insertions).any(|insertion| keys.contains(&insertion.key))
    }

    /// Whether a source file refers to a backtrace API. The file names and line numbers in a backtrace need debug info.
    pub(crate) fn may_capture_backtraces(self) -> bool {
        let is_match = |text: &str| ["Backtrace", "backtrace::", "backtrace("].iter().any(|name| text.contains(name));
        self.plans.iter().any(|plan| is_match(&plan.text))
    }

    /// The result is keyed by the path of the crate root.
    pub(crate) fn list_declared_files(self) -> BTreeMap<Utf8PathBuf, DeclaredFiles> {
        let mut declared: BTreeMap<Utf8PathBuf, DeclaredFiles> = BTreeMap::new();
        for inclusion in self.plans.iter().flat_map(|plan| &plan.inclusions).filter(|inclusion| inclusion.is_declared) {
            let root = &self.roots[inclusion.root];
            let files = declared.entry(root.path.clone()).or_default();
            files.paths.insert(inclusion.path.clone());
            files.is_product |= root.role == TargetRole::Product;
        }
        declared
    }
}

pub(crate) struct Overlay<'run> {
    pub work_directory: &'run WorkDirectory,
    pub workspace: &'run Workspace,
    pub sources: InstrumentedSources<'run>,
    /// The hash of the wrapper settings that affect the artifacts of a member.
    pub settings_hash: Digest,
    /// Returns the sources of the crates that have been compiled so far, in earlier runs too.
    pub list_crate_sources: &'run dyn Fn() -> Vec<CrateSources>,
}

/// Returns the directory in the overlay that corresponds to the workspace root.
pub(crate) fn get_overlay_root(work_directory: &WorkDirectory, copy: &WorkspaceCopy) -> Utf8PathBuf {
    normalize_path(&work_directory.overlay_directory().join(files::to_relative_path(copy.root(), copy.base())))
}

impl<'run> Overlay<'run> {
    /// Writes the instrumented files without the insertions in `rolled_back`, and symlinks all other entries of `copy`.
    pub fn write_files(&self, copy: &WorkspaceCopy, rolled_back: &HashSet<InsertionKey>) -> io::Result<()> {
        let texts = self.render_texts(rolled_back);
        for (package, hash) in self.hash_packages(&texts) {
            let stamp = self.work_directory.stamp_directory().join(package);
            files::write_if_changed(&stamp, hash.to_string().as_bytes())?;
            // If the build ends before `commit_stamps`, its artifacts may contain unrecorded rollbacks.
            write_preserving_mtime(&stamp, "building")?;
        }

        let (base, root) = (self.work_directory.overlay_directory(), get_overlay_root(self.work_directory, copy));
        let paths: Vec<Utf8PathBuf> =
            self.sources.plans.iter().map(|plan| normalize_path(&root.join(&plan.path))).collect();
        // Each other path of a file becomes a symlink, so that all crates read the same insertions and rollbacks.
        let mut aliases: BTreeMap<Utf8PathBuf, &Utf8Path> = BTreeMap::new();
        let (mut instrumented_paths, mut source_paths) = (HashSet::new(), HashSet::new());
        for ((plan, path), text) in self.sources.plans.iter().zip(&paths).zip(&texts) {
            for included_path in plan.inclusions.iter().map(|inclusion| normalize_path(&root.join(&inclusion.path))) {
                aliases.extend((text.is_some() && included_path != *path).then(|| (included_path.clone(), &**path)));
                source_paths.insert(included_path);
            }
            instrumented_paths.extend(text.as_ref().map(|_| &**path));
        }
        // A member that is not selected may compile a file of a selected one.
        let targets = self.workspace.members().iter().flat_map(|member| &member.targets);
        source_paths
            .extend(targets.map(|target| normalize_path(&root.join(self.workspace.get_crate_root_path(target)))));
        // Source directories are not symlinks, so that a `#[path]` with `..` resolves inside the overlay.
        let ancestors = source_paths.iter().flat_map(|path| path.ancestors().skip(1)).chain(root.ancestors());
        let directories: BTreeSet<&Utf8Path> = ancestors.filter(|directory| directory.starts_with(&base)).collect();
        let is_overlaid = |path: &Utf8Path| {
            directories.contains(path) || instrumented_paths.contains(path) || aliases.contains_key(path)
        };
        for directory in &directories {
            files::ensure_directory(directory.as_std_path())?;
            link_entries(&copy.base().join(files::to_relative_path(directory, &base)), directory, is_overlaid)?;
        }
        let work_directory = self.work_directory;
        (&paths, &texts, self.sources.files).into_par_iter().try_for_each(|(path, text, file)| {
            let Some(text) = text else { return Ok(()) };
            files::write_json(&work_directory.get_source_map_path(path), &file.functions)?;
            files::write_if_changed(path, text)
        })?;
        aliases.iter().try_for_each(|(alias, path)| {
            let target = files::to_relative_path(path, &alias.with_file_name(""));
            files::create_symlink(target.as_std_path(), alias.as_std_path())
        })
    }

    /// Records that the artifacts were built without the insertions in `rolled_back`, so the next build can reuse them.
    pub fn commit_stamps(&self, rolled_back: &HashSet<InsertionKey>) -> io::Result<()> {
        self.hash_packages(&self.render_texts(rolled_back)).iter().try_for_each(|(package, hash)| {
            write_preserving_mtime(&self.work_directory.stamp_directory().join(package), &hash.to_string())
        })
    }

    /// Returns the text of each file, or `None` for a file that rustc can read from the copy.
    fn render_texts(&self, rolled_back: &HashSet<InsertionKey>) -> Vec<Option<Vec<u8>>> {
        let render_text = |(file, plan): (&InstrumentedFile, &FilePlan)| {
            let literals = find_include_variables(&file.text, "CARGO_MANIFEST_DIR");
            if file.functions.is_empty() && literals.is_empty() && !plan.exports_runtime {
                return None;
            }
            let mut text = file.text.clone().into_bytes();
            for literal in literals {
                text[literal.range()].copy_from_slice(format!("\"{MANIFEST_VARIABLE}\"").as_bytes());
            }
            let insertions = file.functions.iter().flat_map(|function| &function.insertions);
            for insertion in insertions.filter(|insertion| rolled_back.contains(&insertion.key)) {
                insertion.roll_back(&mut text);
            }
            Some(text)
        };
        self.sources.files.par_iter().zip(self.sources.plans).map(render_text).collect()
    }

    fn hash_packages(&self, texts: &[Option<Vec<u8>>]) -> BTreeMap<&'run str, Digest> {
        let mut hashers: BTreeMap<&str, DigestBuilder> = BTreeMap::new();
        for member in self.workspace.members() {
            hashers.entry(&member.name).or_default().add(self.settings_hash.to_bytes());
        }
        let mut text_hashes = HashMap::new();
        let mut listed_directories = HashSet::new();
        for (plan, text) in self.sources.plans.iter().zip(texts) {
            let hash = Digest::from_parts(text);
            for inclusion in &plan.inclusions {
                let package = &self.sources.roots[inclusion.root].package;
                let hasher = hashers.entry(package).or_default();
                if text.is_some() {
                    text_hashes.insert(&inclusion.path, hash);
                    hasher.add(hash.to_bytes());
                }
                // The wrapper's list of undeclared files depends on the declared ones.
                if inclusion.is_declared {
                    hasher.add(inclusion.path.as_str());
                }
                // A macro may declare a module for each file of a directory, and cargo does not notice a new file.
                let directory = inclusion.path.with_file_name("");
                if !inclusion.is_declared && listed_directories.insert((package, directory.clone())) {
                    let names = list_names(&self.workspace.root().join(directory));
                    hasher.add(Digest::from_parts(names.iter().filter(|name| name.ends_with(".rs"))).to_bytes());
                }
            }
        }
        // A member that is not selected has no inclusions, but may compile a file of a selected one.
        let crates = (self.list_crate_sources)();
        let reads = crates.iter().flat_map(|sources| sources.paths.iter().map(|path| (&*sources.package, path)));
        for (package, path) in BTreeSet::from_iter(reads) {
            if let (Some(hasher), Some(hash)) = (hashers.get_mut(package), text_hashes.get(path)) {
                hasher.add(hash.to_bytes());
            }
        }
        hashers.into_iter().map(|(package, hasher)| (package, hasher.finish())).collect()
    }
}

/// Returns the instrumented file for which the overlay entry at `path` is an alias, or else `path`. All other symlinks
/// in the overlay are absolute.
pub(crate) fn resolve_alias(path: Utf8PathBuf) -> Utf8PathBuf {
    let target = path.read_link_utf8().ok().filter(|target| target.is_relative());
    target.map(|target| normalize_path(&path.with_file_name("").join(target))).unwrap_or(path)
}

fn list_names(directory: &Utf8Path) -> BTreeSet<String> {
    directory.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.file_name().to_owned()).collect()
}

/// Makes the entries of `directory` symlinks to those of `original`, except for the paths that satisfy `is_overlaid`.
pub(crate) fn link_entries(
    original: &Utf8Path,
    directory: &Utf8Path,
    is_overlaid: impl Fn(&Utf8Path) -> bool,
) -> io::Result<()> {
    let expected_names = list_names(original);
    for name in list_names(directory).union(&expected_names).filter(|name| !is_overlaid(&directory.join(name))) {
        if expected_names.contains(name) {
            files::create_symlink(original.join(name).as_std_path(), directory.join(name).as_std_path())?;
        } else {
            files::remove_path(directory.join(name))?;
        }
    }
    Ok(())
}

/// Symlinks into `directory`, recursively, the entries that a build script has added to `original`.
pub(crate) fn link_new_entries(original: &Utf8Path, directory: &Utf8Path) {
    for entry in original.read_dir_utf8().into_iter().flatten().flatten() {
        let path = directory.join(entry.file_name());
        match path.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => link_new_entries(entry.path(), &path),
            Ok(_) => {}
            // On failure, either a concurrent wrapper created the symlink, or rustc reports the missing file.
            Err(_) => drop(files::create_symlink(entry.path().as_std_path(), path.as_std_path())),
        }
    }
}

/// Changes the content of `stamp` without triggering a rebuild.
fn write_preserving_mtime(stamp: &Utf8Path, content: &str) -> io::Result<()> {
    let modified = fs_err::metadata(stamp)?.modified()?;
    let mut file = fs_err::File::create(stamp)?;
    file.write_all(content.as_bytes())?;
    file.file().set_modified(modified)
}
