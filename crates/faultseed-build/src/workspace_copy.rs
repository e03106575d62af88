//! A copy of the workspace in which relative paths resolve as in the checkout.
//!
//! The files of the workspace are copied. The entries of its ancestor directories are symlinked, so that paths out of
//! the workspace and git's files stay accessible.

use crate::checkout::{CheckoutEntry, CheckoutWalker, IgnoredPaths};
use crate::files;
use crate::workspace::Workspace;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::{Diagnostic, Digest, normalize_path};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

/// The metadata that identifies a version of a file. The ctime detects a change even if the mtime is reset.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
struct FileStamp {
    size: u64,
    mtime: Option<SystemTime>,
    ctime: Option<SystemTime>,
    mode: u32,
}

impl FileStamp {
    fn from_metadata(metadata: &Metadata) -> FileStamp {
        let (mtime, ctime) = (metadata.modified().ok(), files::get_change_time(metadata));
        FileStamp { size: metadata.len(), mtime, ctime, mode: files::get_mode(metadata) }
    }

    fn from_path(path: &Path) -> Option<FileStamp> {
        path.symlink_metadata().ok().map(|metadata| FileStamp::from_metadata(&metadata))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct CopiedFile {
    source: FileStamp,
    copy: Option<FileStamp>,
    digest: Digest,
}

/// The expected state of a path in the copy.
#[derive(Clone, Debug)]
enum CopyEntry {
    Directory,
    /// An ancestor of the workspace, or a `.git` directory. Files that a build adds to it are not kept.
    ExternalDirectory,
    Symlink(PathBuf),
    File(CopiedFile),
    /// A symlink to a large file in the checkout. The digest covers only its size, mtime and mode.
    LinkedFile(Digest),
    /// A file that the build wrote, such as a new lockfile.
    Generated {
        content: Vec<u8>,
        copy: Option<FileStamp>,
    },
}

impl CopyEntry {
    fn is_directory(&self) -> bool {
        matches!(self, CopyEntry::Directory | CopyEntry::ExternalDirectory)
    }

    /// Whether `destination` is in the expected state. `source` is its path in the checkout. No content is read.
    fn is_up_to_date(&self, source: &Path, destination: &Path) -> bool {
        let is_link_to = |target: &Path| std::fs::read_link(destination).is_ok_and(|actual| actual == target);
        match self {
            CopyEntry::Directory | CopyEntry::ExternalDirectory => files::is_writable_directory(destination),
            CopyEntry::Symlink(target) => is_link_to(target),
            CopyEntry::LinkedFile(_) => is_link_to(source),
            // The file was deleted from the checkout before it could be copied.
            CopyEntry::File(CopiedFile { copy: None, .. }) => !source.exists() && !destination.exists(),
            CopyEntry::File(CopiedFile { copy, .. }) | CopyEntry::Generated { copy, .. } => {
                copy.is_some() && *copy == FileStamp::from_path(destination)
            }
        }
    }
}

/// The state that is stored between runs, so that unchanged files are not read again.
#[derive(Default, Serialize, Deserialize)]
struct Inventory {
    files: BTreeMap<String, CopiedFile>,
    generated: BTreeSet<PathBuf>,
}

impl Inventory {
    /// Returns `None` for an unreadable file, which the tests could not read either.
    fn hash_file(&self, source_path: &Path, path: &Path, metadata: &Metadata) -> Option<CopiedFile> {
        let source = FileStamp::from_metadata(metadata);
        let cached = path.to_str().and_then(|path| self.files.get(path));
        if let Some(cached) = cached.filter(|cached| cached.source == source) {
            return Some(cached.clone());
        }
        let digest = files::hash_file(source_path).ok()?;
        // A new mtime alone makes cargo recompile, and a proc macro or build script may then read undeclared files.
        let is_unchanged = |cached: &&CopiedFile| {
            (cached.digest, cached.source.mtime, cached.source.mode) == (digest, source.mtime, source.mode)
        };
        let copy = cached.filter(is_unchanged).and_then(|cached| cached.copy);
        Some(CopiedFile { source, copy, digest })
    }
}

fn hash_metadata(metadata: &Metadata) -> Digest {
    let mtime = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    Digest::from_parts(
        [u128::from(metadata.len()), mtime.as_nanos(), files::get_mode(metadata).into()].map(u128::to_le_bytes),
    )
}

pub struct WorkspaceCopy {
    checkout_root: Utf8PathBuf,
    inventory_path: Utf8PathBuf,
    /// The outermost replicated ancestor of the workspace. It corresponds to `base` in the copy.
    source_base: Utf8PathBuf,
    base: Utf8PathBuf,
    root: Utf8PathBuf,
    /// Keyed by the path relative to `source_base`.
    entries: BTreeMap<PathBuf, CopyEntry>,
}

impl WorkspaceCopy {
    /// Creates or updates the copy in `directory`. The target directory becomes a symlink to `build_directory`, and the
    /// paths in `linked_paths` are symlinked instead of copied.
    pub fn sync(
        workspace: &Workspace,
        directory: &Utf8Path,
        build_directory: &Utf8Path,
        linked_paths: &[Utf8PathBuf],
    ) -> Result<WorkspaceCopy, Diagnostic> {
        let walker = CheckoutWalker::new(workspace, build_directory, linked_paths);
        let source_base = walker.find_source_base().to_owned();
        // Cargo's search for an enclosing workspace stops at `target/package`.
        let base = directory.join("target/package");
        let inventory_path = directory.join("inventory.json");
        let inventory: Inventory = files::read_json(&inventory_path).unwrap_or_default();
        let convert_entry = |(source_path, entry): (PathBuf, CheckoutEntry)| {
            let path = source_path.strip_prefix(&source_base).expect("the walk starts at `source_base`");
            let entry = match entry {
                CheckoutEntry::Directory => CopyEntry::Directory,
                CheckoutEntry::ExternalDirectory => CopyEntry::ExternalDirectory,
                CheckoutEntry::Symlink(target) => CopyEntry::Symlink(target),
                CheckoutEntry::File(metadata) => CopyEntry::File(inventory.hash_file(&source_path, path, &metadata)?),
                CheckoutEntry::LinkedFile(metadata) => CopyEntry::LinkedFile(hash_metadata(&metadata)),
            };
            Some((path.to_owned(), entry))
        };
        let mut entries: BTreeMap<PathBuf, CopyEntry> =
            walker.collect_entries()?.into_par_iter().filter_map(convert_entry).collect();
        for path in inventory.generated {
            if let (false, Ok(content)) = (entries.contains_key(&path), std::fs::read(base.as_std_path().join(&path))) {
                entries.extend(
                    path.ancestors()
                        .skip(1)
                        .filter(|directory| !entries.contains_key(*directory))
                        .map(|directory| (directory.into(), CopyEntry::Directory))
                        .collect::<Vec<_>>(),
                );
                entries.insert(
                    path.clone(),
                    CopyEntry::Generated { content, copy: FileStamp::from_path(&base.as_std_path().join(&path)) },
                );
            }
        }
        let root = base.join(files::to_relative_path(workspace.root(), &source_base));
        let mut copy = WorkspaceCopy {
            checkout_root: workspace.root().into(),
            inventory_path,
            source_base,
            base,
            root: normalize_path(&root),
            entries,
        };
        // Nothing has read the copy yet, so it may take a newer version of any file.
        copy.write_entries(|_| true)?;
        copy.save_inventory()?;
        Ok(copy)
    }

    /// The workspace root in the copy.
    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// The directory that contains the whole copy, including the replicated ancestors.
    pub fn base(&self) -> &Utf8Path {
        &self.base
    }

    /// Adds the files that the build has written to the expected state, so that `restore` preserves them.
    pub fn keep_generated(&mut self) -> Result<(), Diagnostic> {
        let mut pending: Vec<PathBuf> = self
            .entries
            .iter()
            .filter(|(_, entry)| matches!(entry, CopyEntry::Directory))
            .map(|(path, _)| path.clone())
            .collect();
        while let Some(directory) = pending.pop() {
            for child in std::fs::read_dir(self.base.as_std_path().join(&directory)).into_iter().flatten() {
                let child = child?;
                let (path, metadata) = (directory.join(child.file_name()), child.metadata()?);
                let stamp = Some(FileStamp::from_metadata(&metadata));
                match self.entries.get_mut(&path) {
                    None if metadata.is_dir() => {
                        pending.push(path.clone());
                        self.entries.insert(path, CopyEntry::Directory);
                    }
                    Some(CopyEntry::File(CopiedFile { copy, .. }) | CopyEntry::Generated { copy, .. })
                        if *copy == stamp => {}
                    _ if metadata.is_file() => {
                        self.entries
                            .insert(path, CopyEntry::Generated { content: fs_err::read(child.path())?, copy: stamp });
                    }
                    _ => {}
                }
            }
        }
        Ok(self.save_inventory()?)
    }

    /// Returns the hash of each file (content and mode) and relative symlink, with its path relative to the workspace root.
    pub fn digests(&self) -> Vec<(Utf8PathBuf, Digest)> {
        let digests = self.entries.iter().filter_map(|(path, entry)| {
            let path = self.base.join(path.to_string_lossy().as_ref());
            let digest = match entry {
                _ if path.iter().skip(self.base.iter().count()).any(|name| name == ".git") => return None,
                CopyEntry::File(CopiedFile { digest, .. }) | CopyEntry::LinkedFile(digest) => *digest,
                CopyEntry::Generated { content, .. } => Digest::from_parts([content]),
                CopyEntry::Symlink(target) if target.is_relative() => {
                    Digest::from_parts([target.as_os_str().as_encoded_bytes()])
                }
                _ => return None,
            };
            Some((files::to_relative_path(&path, &self.root), digest))
        });
        digests.collect()
    }

    /// Replaces one file until the next [`restore`](Self::restore). `path` is relative to the workspace root.
    pub fn overwrite(&self, path: &Utf8Path, text: &str) -> io::Result<()> {
        self.list_aliases(path).iter().try_for_each(|alias| self.replace_file(alias, text))
    }

    /// Returns the paths in the workspace that resolve to the same file of the checkout as `path`. In the copy, they may
    /// resolve to different files, because a symlink that is absolute or leaves the workspace leads out of the copy.
    fn list_aliases(&self, path: &Utf8Path) -> BTreeSet<Utf8PathBuf> {
        let Ok(file) = self.checkout_root.join(path).canonicalize_utf8() else { return [path.into()].into() };
        let links = self.entries.iter().filter(|(_, entry)| matches!(entry, CopyEntry::Symlink(_)));
        let links = links.filter_map(|(link, _)| Some(self.source_base.join(link.to_str()?)));
        let to_alias = |link: Utf8PathBuf| {
            let relative_link = link.strip_prefix(&self.checkout_root).ok()?;
            let suffix = file.strip_prefix(link.canonicalize_utf8().ok()?).ok()?;
            Some(normalize_path(&relative_link.join(suffix))).filter(|alias| self.root.join(alias).is_file())
        };
        links.chain([self.checkout_root.clone()]).filter_map(to_alias).chain([path.into()]).collect()
    }

    fn replace_file(&self, path: &Utf8Path, text: &str) -> io::Result<()> {
        let base = self.base.canonicalize()?;
        let mut destination = PathBuf::from(&self.base);
        for name in files::to_relative_path(&normalize_path(&self.root.join(path)), &self.base).iter() {
            destination.push(name);
            let source_path = destination.canonicalize()?;
            if source_path.starts_with(&base) {
                destination = source_path;
            } else if source_path.is_dir() {
                // Writing through this symlink would modify the user's files, so it becomes a directory of symlinks.
                files::ensure_directory(&destination)?;
                for entry in fs_err::read_dir(&source_path)? {
                    let entry = entry?;
                    files::create_symlink(&entry.path(), &destination.join(entry.file_name()))?;
                }
            }
        }
        files::remove_path(&destination)?;
        fs_err::write(destination, text)
    }

    /// Reverts all changes to the copy. Fails if a file to restore has changed in the checkout, unless git ignores it.
    pub fn restore(&mut self) -> Result<(), Diagnostic> {
        let checkout_root = self.checkout_root.clone();
        let ignored_paths = LazyLock::new(|| IgnoredPaths::query(&checkout_root));
        self.write_entries(|path| ignored_paths.contains(path))
    }

    /// Returns the sorted absolute paths that [`restore`](Self::restore) would create, replace or remove. An added
    /// directory is listed without its entries. Only metadata and directory listings are read.
    pub fn list_changes(&self) -> io::Result<Vec<Utf8PathBuf>> {
        let mut changes = Vec::new();
        for (path, entry) in &self.entries {
            let destination = self.base.as_std_path().join(path);
            if !entry.is_up_to_date(&self.source_base.as_std_path().join(path), &destination) {
                changes.push(destination);
            } else if entry.is_directory() {
                changes.extend(self.list_added_paths(path)?);
            }
        }
        changes.sort();
        Ok(changes.iter().map(|path| path.to_string_lossy().as_ref().into()).collect())
    }

    /// Returns the absolute paths of the children of `directory`, a key of `entries`, that are not in `entries`.
    fn list_added_paths(&self, directory: &Path) -> io::Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for child in fs_err::read_dir(self.base.as_std_path().join(directory))? {
            let child = child?;
            if !self.entries.contains_key(&directory.join(child.file_name())) {
                paths.push(child.path());
            }
        }
        Ok(paths)
    }

    /// Makes the copy match `entries`. `may_change` is called for each source file that no longer has its digest.
    fn write_entries(&mut self, may_change: impl Fn(&Path) -> bool + Sync) -> Result<(), Diagnostic> {
        let base = self.base.as_std_path();
        for (path, _) in self.entries.iter().filter(|(_, entry)| entry.is_directory()) {
            files::ensure_directory(&base.join(path))?;
            self.list_added_paths(path)?.iter().try_for_each(files::remove_path)?;
        }
        self.entries.par_iter_mut().try_for_each(|(path, entry)| -> Result<(), Diagnostic> {
            let (source, destination) = (self.source_base.as_std_path().join(path), base.join(path));
            match entry {
                _ if entry.is_up_to_date(&source, &destination) => {}
                CopyEntry::Directory | CopyEntry::ExternalDirectory => {}
                CopyEntry::Symlink(target) => files::create_symlink(target, &destination)?,
                CopyEntry::LinkedFile(_) => files::create_symlink(&source, &destination)?,
                CopyEntry::File(file) => {
                    files::remove_path(&destination)?;
                    file.copy = None;
                    match fs_err::copy(&source, &destination) {
                        Err(_) if !source.exists() && may_change(&source) => return Ok(()),
                        result => result?,
                    };
                    // Some systems also copy the mtime, and cargo would then consider the file unchanged.
                    let _ = std::fs::File::open(&destination).and_then(|handle| handle.set_modified(SystemTime::now()));
                    if FileStamp::from_path(&source) != Some(file.source) {
                        let digest = files::hash_file(&destination)?;
                        if digest != file.digest && !path.iter().any(|name| name == ".git") && !may_change(&source) {
                            let message = format!("`{}` changed while faultseed was using it", source.display());
                            return Err(Diagnostic::cannot_run(message).help("run again"));
                        }
                        file.digest = digest;
                    }
                    file.copy = FileStamp::from_path(&destination);
                }
                CopyEntry::Generated { content, copy } => {
                    files::remove_path(&destination)?;
                    fs_err::write(&destination, content)?;
                    *copy = FileStamp::from_path(&destination);
                }
            }
            Ok(())
        })
    }

    fn save_inventory(&self) -> io::Result<()> {
        let mut inventory = Inventory::default();
        for (path, entry) in &self.entries {
            match (path.to_str(), entry) {
                (Some(path), CopyEntry::File(file)) => drop(inventory.files.insert(path.into(), file.clone())),
                (Some(_), CopyEntry::Generated { .. }) => drop(inventory.generated.insert(path.clone())),
                _ => {}
            }
        }
        files::write_json(&self.inventory_path, &inventory)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn list_changes_returns_what_restore_reverts() {
        let temp_directory = tempfile::tempdir().unwrap();
        let home = Utf8Path::from_path(temp_directory.path()).unwrap().join("1/2/3/4");
        let manifest = "package = { name = 'demo', edition = '2024' }\n[workspace]";
        for (path, text) in [("Cargo.toml", manifest), ("src/lib.rs", ""), ("a/deleted", ""), ("b/kept", "")] {
            files::write_atomically(&home.join("p").join(path), text.as_bytes()).unwrap();
        }
        let workspace = Workspace::load(Some(&home.join("p/Cargo.toml"))).unwrap();
        let directory = home.join("copy");
        let mut copy = WorkspaceCopy::sync(&workspace, &directory, &directory.join("build"), &[]).unwrap();
        assert_eq!(copy.list_changes().unwrap(), [""; 0]);

        let expected = ["a/deleted", "added", "b", "src/lib.rs"].map(|path| copy.root().join(path));
        fs_err::remove_file(&expected[0]).unwrap();
        fs_err::create_dir_all(expected[1].join("nested")).unwrap();
        fs_err::set_permissions(&expected[2], PermissionsExt::from_mode(0o555)).unwrap();
        fs_err::write(&expected[3], "modified").unwrap();
        assert_eq!(copy.list_changes().unwrap(), expected);
        assert!(expected[1].exists());
        copy.restore().unwrap();
        assert_eq!(copy.list_changes().unwrap(), [""; 0]);
    }
}
