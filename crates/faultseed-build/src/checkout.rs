//! Walks the checkout, and determines for each path whether the workspace copy gets a copy or a symlink.

use crate::workspace::{Workspace, get_package_directory};
use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The number of ancestor directories to replicate, unless git or a path dependency requires more.
const MIN_ANCESTOR_DEPTH: usize = 4;
/// In an ancestor directory with more entries, only those that cargo and git require are symlinked.
const MAX_ANCESTOR_ENTRIES: usize = 2000;
/// Larger files are symlinked, so sandboxed tests can read but not write them.
const MAX_COPIED_FILE_SIZE: u64 = 256 << 20;
/// The files that git ignores are copied up to this total size, smallest first. The others are symlinked.
const MAX_COPIED_IGNORED_SIZE: u64 = 16 << 20;

pub(crate) enum CheckoutEntry {
    Directory,
    /// An ancestor of the workspace, or a `.git` directory.
    ExternalDirectory,
    /// The copy gets a symlink with this target.
    Symlink(PathBuf),
    File(Metadata),
    /// A file that git ignores and that exceeds `MAX_COPIED_IGNORED_SIZE`.
    LinkedFile(Metadata),
}

pub(crate) struct CheckoutWalker<'sync> {
    workspace: &'sync Workspace,
    /// The workspace root, and the members outside it.
    copied_roots: Vec<&'sync Utf8Path>,
    /// The paths that cargo and git must find.
    required_paths: Vec<Utf8PathBuf>,
    build_directory: &'sync Utf8Path,
    linked_paths: &'sync [Utf8PathBuf],
}

impl<'sync> CheckoutWalker<'sync> {
    pub fn new(
        workspace: &'sync Workspace,
        build_directory: &'sync Utf8Path,
        linked_paths: &'sync [Utf8PathBuf],
    ) -> CheckoutWalker<'sync> {
        let (root, members) = (workspace.root(), workspace.members());
        let external_members = members.iter().map(get_package_directory).filter(|member| !member.starts_with(root));
        let copied_roots: Vec<&Utf8Path> = std::iter::once(root).chain(external_members).collect();
        let required_paths = (members.iter().flat_map(|package| &package.dependencies))
            .filter_map(|dependency| dependency.path.clone())
            .chain(root.ancestors().map(|directory| directory.join(".git")).find(|git| git.exists()))
            .chain(copied_roots.iter().map(|directory| directory.to_path_buf()))
            .collect();
        CheckoutWalker { workspace, copied_roots, required_paths, build_directory, linked_paths }
    }

    /// Returns the outermost ancestor of the workspace to replicate.
    pub fn find_source_base(&self) -> &'sync Utf8Path {
        let root = self.workspace.root();
        let contains_required =
            |ancestor: &&Utf8Path| self.required_paths.iter().all(|path| path.starts_with(ancestor));
        root.ancestors().skip(MIN_ANCESTOR_DEPTH).find(contains_required).or(root.ancestors().last()).unwrap_or(root)
    }

    /// Returns the entries under the source base, with absolute paths.
    pub fn collect_entries(&self) -> io::Result<Vec<(PathBuf, CheckoutEntry)>> {
        let mut entries = self.visit_path(self.find_source_base().as_std_path())?;
        link_large_ignored_files(self.workspace.root(), &mut entries);
        Ok(entries)
    }

    fn visit_path(&self, path: &Path) -> io::Result<Vec<(PathBuf, CheckoutEntry)>> {
        let create_symlink_entry = |target: &Path| Ok(vec![(path.to_owned(), CheckoutEntry::Symlink(target.into()))]);
        let contains_copied_root = self.copied_roots.iter().any(|root| root.as_std_path().starts_with(path));
        let is_in_copied_root = self.copied_roots.iter().any(|root| path.starts_with(root));
        let name = path.file_name().unwrap_or_default();

        if !contains_copied_root {
            if path == self.workspace.target_directory() {
                return create_symlink_entry(self.build_directory.as_std_path());
            }
            // Even read-only git commands refresh the index, so the copy needs its own.
            let is_copied = if path.parent().is_some_and(|directory| directory.ends_with(".git")) {
                name == "index" || name == "HEAD"
            } else {
                is_in_copied_root || name == ".git"
            };
            if !is_copied || self.linked_paths.iter().any(|linked| linked == path) {
                return create_symlink_entry(path);
            }
        }
        let Ok(metadata) = (if contains_copied_root { path.metadata() } else { path.symlink_metadata() }) else {
            return Ok(Vec::new());
        };
        if metadata.is_symlink() {
            return create_symlink_entry(&fs_err::read_link(path)?);
        }
        if metadata.is_file() && metadata.len() <= MAX_COPIED_FILE_SIZE {
            return Ok(vec![(path.to_owned(), CheckoutEntry::File(metadata))]);
        }
        let is_report = || ["run.json", "mutation.json"].iter().all(|file| path.join(file).exists());
        let is_derived = || name == "node_modules" || path.join("CACHEDIR.TAG").exists() || is_report();
        if !metadata.is_dir() || !contains_copied_root && is_derived() {
            return create_symlink_entry(path);
        }

        let mut names: BTreeSet<OsString> =
            std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
        if contains_copied_root && !is_in_copied_root {
            if names.len() > MAX_ANCESTOR_ENTRIES {
                names.clear();
            }
            let required = self.required_paths.iter().flat_map(|required| required.as_std_path().strip_prefix(path));
            names.extend(required.filter_map(|suffix| suffix.iter().next()).map(OsString::from));
        }
        let children =
            names.par_iter().map(|name| self.visit_path(&path.join(name))).collect::<io::Result<Vec<_>>>()?;
        let is_internal = is_in_copied_root && name != ".git";
        let entry = if is_internal { CheckoutEntry::Directory } else { CheckoutEntry::ExternalDirectory };
        Ok(std::iter::once((path.to_owned(), entry)).chain(children.into_iter().flatten()).collect())
    }
}

/// Applies `MAX_COPIED_IGNORED_SIZE`. Sources and manifests are always copied, because builds and faults modify them.
fn link_large_ignored_files(root: &Utf8Path, entries: &mut [(PathBuf, CheckoutEntry)]) {
    let is_source =
        |path: &Path| path.extension().is_some_and(|name| ["rs", "toml", "lock"].iter().any(|kind| name == *kind));
    let mut candidates: Vec<_> = (entries.iter_mut())
        .filter_map(|(path, entry)| match entry {
            CheckoutEntry::File(metadata) if !is_source(path) => Some((metadata.clone(), &*path, entry)),
            _ => None,
        })
        .collect();
    if candidates.iter().map(|(metadata, ..)| metadata.len()).sum::<u64>() <= MAX_COPIED_IGNORED_SIZE {
        return;
    }
    let ignored_paths = IgnoredPaths::query(root);
    candidates.retain(|(_, path, _)| ignored_paths.contains(path));
    candidates.sort_by_key(|(metadata, ..)| metadata.len());
    let mut total_size = 0;
    for (metadata, _, entry) in candidates {
        total_size += metadata.len();
        if total_size > MAX_COPIED_IGNORED_SIZE {
            *entry = CheckoutEntry::LinkedFile(metadata);
        }
    }
}

/// The files and directories that git ignores.
pub(crate) struct IgnoredPaths(HashSet<PathBuf>);

impl IgnoredPaths {
    /// The result is empty if git fails, and if it ignores `root` itself, which says nothing about individual files.
    pub fn query(root: &Utf8Path) -> IgnoredPaths {
        let mut command = Command::new("git");
        command.args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);
        tracing::debug!(?command, "running git");
        let stdout = command.current_dir(root).stdin(Stdio::null()).output().map(|output| output.stdout);
        let listing = String::from_utf8_lossy(&stdout.unwrap_or_default()).into_owned();
        let paths = listing.split_terminator('\0').map(|path| root.as_std_path().join(path));
        IgnoredPaths(paths.filter(|path| path != root).collect())
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.0.contains(ancestor))
    }
}
