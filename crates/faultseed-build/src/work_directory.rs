//! The layout and the lock of the work directory, `faultseed` in cargo's target directory.

use crate::files;
use crate::workspace::Workspace;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::{Diagnostic, Digest};
use std::fs::{File, TryLockError};
use std::io;

/// The content of `CACHEDIR.TAG`, which cargo also writes. Backup tools and `cargo clean` check for it.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

/// Entries that only an earlier layout of the work directory has. The last one identifies that layout.
const LEGACY_ENTRIES: [&str; 9] =
    ["unused.json", "seeded", "plain", "inputs", "launches", "withdrawn", "withdrawn.lock", "boards", "shims"];

#[derive(Clone, Debug)]
pub struct WorkDirectory {
    home: Utf8PathBuf,
}

/// An exclusive lock on the work directory, released on drop.
pub struct WorkDirectoryLock {
    _file: File,
}

impl WorkDirectory {
    pub fn from_workspace(workspace: &Workspace) -> WorkDirectory {
        WorkDirectory::new(workspace.work_directory())
    }

    pub(crate) fn new(home: Utf8PathBuf) -> WorkDirectory {
        WorkDirectory { home }
    }

    /// Creates the directory and locks it. Returns `None` if another process holds the lock.
    pub fn try_lock(&self) -> Result<Option<WorkDirectoryLock>, Diagnostic> {
        let target_directory = self.home.parent().expect("the work directory is in the target directory");
        if !target_directory.exists() {
            files::write_atomically(&target_directory.join("CACHEDIR.TAG"), CACHE_TAG.as_bytes())?;
            files::write_atomically(&target_directory.join(".gitignore"), b"*\n")?;
        }
        files::write_if_changed(&self.home.join(".gitignore"), b"*\n")?;
        let file = fs_err::File::create(self.home.join("lock"))?.into_file();
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        self.remove_legacy_layout()?;
        Ok(Some(WorkDirectoryLock { _file: file }))
    }

    /// The earlier layout stores copies of the environment, and its build directory has no event log that lists the
    /// inputs of its crates. Neither may be kept.
    fn remove_legacy_layout(&self) -> io::Result<()> {
        let legacy_paths = LEGACY_ENTRIES.map(|name| self.home.join(name));
        if legacy_paths.last().is_some_and(|wrappers| wrappers.join("settings.json").exists()) {
            [self.build(), self.doctests()].iter().chain(&legacy_paths).try_for_each(files::remove_path)?;
        }
        Ok(())
    }

    /// Removes everything that a run can regenerate. Reports and the user's own files are kept.
    pub fn remove_derived(&self) -> io::Result<()> {
        self.remove_legacy_layout()?;
        let derived_paths = [
            self.tree(),
            self.overlay_directory(),
            self.build(),
            self.uninstrumented_directory(),
            self.runtime_directory(),
            self.doctests(),
            self.wrapper_directory(),
            self.cache(),
            self.shared_memory_directory(),
            self.source_map_directory(),
            self.stamp_directory(),
            self.stub_cache_path(),
        ];
        derived_paths.iter().try_for_each(files::remove_path)
    }

    pub fn remove_all(&self) -> io::Result<()> {
        files::remove_path(&self.home)
    }

    pub fn home(&self) -> &Utf8Path {
        &self.home
    }

    /// The verdict cache, which is the only part that stays valid on another machine.
    pub fn cache(&self) -> Utf8PathBuf {
        self.home.join("cache")
    }

    /// The directory of the workspace copy for the instrumented build and its tests.
    pub fn tree(&self) -> Utf8PathBuf {
        self.home.join("tree")
    }

    /// Cargo's target directory for the instrumented build.
    pub fn build(&self) -> Utf8PathBuf {
        self.home.join("build")
    }

    /// The `CARGO_TARGET_TMPDIR` of the instrumented tests.
    pub fn test_temp(&self) -> Utf8PathBuf {
        self.build().join("tmp")
    }

    /// Empties [`test_temp`](Self::test_temp) without recreating it, because sandbox rules refer to its inode.
    pub fn clear_test_temp(&self) -> io::Result<()> {
        files::clear_directory(&self.test_temp())
    }

    /// The directory of the workers' shared-memory files. Its path is compiled into the runtime.
    pub fn shared_memory_directory(&self) -> Utf8PathBuf {
        self.home.join("shared-memory")
    }

    /// The directory of the compiled doctest binaries.
    pub(crate) fn doctests(&self) -> Utf8PathBuf {
        self.home.join("doctests")
    }

    /// Contains one subdirectory for each uninstrumented copy.
    pub(crate) fn uninstrumented_directory(&self) -> Utf8PathBuf {
        self.home.join("uninstrumented")
    }

    /// Contains the instrumented sources, which only rustc reads.
    pub(crate) fn overlay_directory(&self) -> Utf8PathBuf {
        self.home.join("overlay")
    }

    fn source_map_directory(&self) -> Utf8PathBuf {
        self.home.join("maps")
    }

    /// Returns the path of the source map for the overlay file `file`.
    pub(crate) fn get_source_map_path(&self, file: &Utf8Path) -> Utf8PathBuf {
        self.source_map_directory().join(format!("{}.json", Digest::from_parts([file.as_str()])))
    }

    /// Contains the stamp files that the wrapper adds to dep-info files, so that cargo rebuilds when one changes.
    pub(crate) fn stamp_directory(&self) -> Utf8PathBuf {
        self.home.join("stamps")
    }

    /// The cached result of the search for unused dev-dependencies.
    pub(crate) fn stub_cache_path(&self) -> Utf8PathBuf {
        self.home.join("stubs.json")
    }

    pub(crate) fn runtime_directory(&self) -> Utf8PathBuf {
        self.home.join("runtime")
    }

    /// The wrapper directory of the instrumented build.
    pub(crate) fn wrapper_directory(&self) -> Utf8PathBuf {
        self.home.join("wrapper")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remove_derived_deletes_the_legacy_layout_and_keeps_user_files() {
        let temp_directory = tempfile::tempdir().unwrap();
        let home = Utf8Path::from_path(temp_directory.path()).unwrap();
        let derived = ["shims/settings.json", "launches/a.json", "plain/0/a", "withdrawn.lock", "wrapper/config.json"];
        for path in derived.iter().chain(&["report/run.json", "notes.txt"]) {
            files::write_atomically(&home.join(path), b"").unwrap();
        }
        WorkDirectory::new(home.into()).remove_derived().unwrap();
        let mut names = Vec::from_iter(home.read_dir().unwrap().map(|entry| entry.unwrap().file_name()));
        names.sort();
        assert_eq!(names, ["notes.txt", "report"]);
    }
}
