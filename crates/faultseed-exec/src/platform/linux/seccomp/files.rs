//! Decides and records the file system calls of one run.
//!
//! A call that the policy forbids, but that would fail anyway, gets the kernel's error and is not a refusal.

use super::recorder::Recorder;
use super::resolve::{EntryState, ResolvedPath, get_procfs_pid};
use super::tracee::{Response, Tracee};
use crate::cleanup::remove_recursively;
use crate::left_files::PathHistory;
use crate::sandbox::PrivatePaths;
use crate::trace::{Operation, ReadKind, RefusalTarget};
use rustix::fs::{Access, FileType, OFlags, access};
use rustix::io::Errno;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The paths that any run may open for writing.
pub const HARMLESS_DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// Dropping the guard removes the entries that the run created outside `writable_paths`.
pub struct FileGuard {
    writable_paths: Vec<PathBuf>,
    private_paths: PrivatePaths,
    allow_create: bool,
    /// The entries that the run created in directories that it did not create, except in the private temp directory.
    created_paths: HashSet<OsString>,
    /// The paths of `Trace::writes`, with no limit on their number.
    pub written_paths: BTreeMap<PathBuf, PathHistory>,
}

/// One change that a call makes.
#[derive(Clone, Copy)]
struct Change<'a> {
    operation: Operation,
    entry: &'a ResolvedPath,
}

impl FileGuard {
    pub fn new(writable_paths: Vec<PathBuf>, private_paths: PrivatePaths, allow_create: bool) -> FileGuard {
        FileGuard {
            writable_paths,
            private_paths,
            allow_create,
            created_paths: HashSet::new(),
            written_paths: BTreeMap::new(),
        }
    }

    /// Whether `path` is in the private temp directory, or was created by this run.
    pub fn is_owned(&self, path: &Path) -> bool {
        path.starts_with(&self.private_paths.temp_directory)
            || !self.created_paths.is_empty()
                && path.ancestors().any(|ancestor| self.created_paths.contains(ancestor.as_os_str()))
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        self.writable_paths.iter().any(|writable| path.starts_with(writable))
    }

    /// Whether `path` is specific to this run or worker, and therefore not an input.
    fn is_volatile(&self, path: &Path) -> bool {
        // The runtime probes the shared-memory directory for a file that is named after one of its ancestors.
        let shared_memory_directory = self.private_paths.shared_memory_file.as_deref().and_then(Path::parent);
        self.is_owned(path)
            || shared_memory_directory.is_some_and(|directory| path.starts_with(directory))
            || get_procfs_pid(path).is_some()
            || is_harmless_device(path)
    }

    pub fn record_read(&self, entry: &ResolvedPath, kind: ReadKind, recorder: &mut Recorder) {
        self.record_symlinks(entry, recorder);
        if recorder.records_inputs() && entry.state != EntryState::Anonymous && !self.is_volatile(&entry.path) {
            recorder.record_read(&entry.path, kind);
        }
    }

    fn record_symlinks(&self, entry: &ResolvedPath, recorder: &mut Recorder) {
        for symlink in &entry.symlinks {
            if recorder.records_inputs() && !self.is_volatile(symlink) {
                recorder.record_read(symlink, ReadKind::Metadata);
            }
        }
    }

    pub fn handle_open(
        &mut self,
        tracee: Tracee,
        entry: &ResolvedPath,
        flags: OFlags,
        recorder: &mut Recorder,
    ) -> Response {
        let is_directory = entry.state == EntryState::Present(FileType::Directory);
        if flags.contains(OFlags::PATH) {
            self.record_read(entry, ReadKind::Metadata, recorder);
            return Response::Continue;
        }
        if flags.contains(OFlags::TMPFILE) && is_directory {
            // The file has no name, so it leaves nothing to record or remove.
            let is_allowed = self.allow_create || self.is_owned(&entry.path) || self.is_writable(&entry.path);
            return match access(&entry.path, Access::WRITE_OK) {
                _ if is_allowed => Response::Continue,
                Err(errno) => Response::Fail(errno),
                Ok(()) => refuse_change(Change { operation: Operation::Create, entry }, recorder),
            };
        }
        if flags.contains(OFlags::CREATE) && (entry.state == EntryState::Absent || flags.contains(OFlags::EXCL)) {
            return self.handle_create(entry, recorder);
        }
        // The result of an append also depends on the previous content.
        if !flags.contains(OFlags::TRUNC) {
            self.record_read(entry, if is_directory { ReadKind::Listing } else { ReadKind::Content }, recorder);
        }
        let is_own_process = |pid| Path::new(&format!("/proc/{pid}/task/{}", tracee.thread_id)).exists();
        if !flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC)
            || is_harmless_device(&entry.path)
            || self.private_paths.shared_memory_file.as_ref() == Some(&entry.path)
            || get_procfs_pid(&entry.path).is_some_and(is_own_process)
        {
            return Response::Continue;
        }
        self.handle_write(entry, recorder)
    }

    pub fn handle_write(&mut self, entry: &ResolvedPath, recorder: &mut Recorder) -> Response {
        self.decide_call(&[Change { operation: Operation::Write, entry }], recorder, || match entry.state {
            EntryState::Present(FileType::Directory) => Err(Errno::ISDIR),
            EntryState::Present(FileType::Symlink) => Err(Errno::LOOP),
            _ => access(&entry.path, Access::WRITE_OK),
        })
    }

    pub fn handle_set_attributes(&mut self, entry: &ResolvedPath, recorder: &mut Recorder) -> Response {
        self.decide_call(&[Change { operation: Operation::SetAttributes, entry }], recorder, || {
            // Write permission is enough for some attributes, such as the current time.
            let user = rustix::process::geteuid();
            let is_owner = entry.path.symlink_metadata().is_ok_and(|metadata| metadata.uid() == user.as_raw());
            if is_owner || user.is_root() { Ok(()) } else { access(&entry.path, Access::WRITE_OK).or(Err(Errno::PERM)) }
        })
    }

    pub fn handle_create(&mut self, entry: &ResolvedPath, recorder: &mut Recorder) -> Response {
        self.decide_call(&[Change { operation: Operation::Create, entry }], recorder, || check_parent_access(entry))
    }

    pub fn handle_remove(
        &mut self,
        entry: &ResolvedPath,
        is_directory_call: bool,
        recorder: &mut Recorder,
    ) -> Response {
        self.decide_call(&[Change { operation: Operation::Remove, entry }], recorder, || {
            check_parent_access(entry)?;
            match (is_directory_call, entry.state == EntryState::Present(FileType::Directory)) {
                (false, true) => Err(Errno::ISDIR),
                (true, false) => Err(Errno::NOTDIR),
                (true, true) => check_empty(&entry.path),
                (false, false) => Ok(()),
            }
        })
    }

    pub fn handle_rename(
        &mut self,
        [source, target]: [&ResolvedPath; 2],
        flags: u32,
        recorder: &mut Recorder,
    ) -> Response {
        let is_exchange = flags & libc::RENAME_EXCHANGE != 0;
        let is_directory = |entry: &ResolvedPath| entry.state == EntryState::Present(FileType::Directory);
        for moved in [source, target].into_iter().take(if is_exchange { 2 } else { 1 }) {
            // Later reads of the content use the new path, and are not attributed to this one.
            self.record_read(moved, ReadKind::Content, recorder);
            if recorder.records_inputs() && is_directory(moved) && !self.is_owned(&moved.path) {
                recorder.mark_incomplete();
            }
        }
        let creates_target =
            !is_exchange && (target.state == EntryState::Absent || flags & libc::RENAME_NOREPLACE != 0);
        let changes = [
            Change { operation: Operation::Rename, entry: source },
            Change { operation: if creates_target { Operation::Create } else { Operation::Write }, entry: target },
        ];
        self.decide_call(&changes, recorder, || {
            check_same_device(source, target)?;
            check_parent_access(source)?;
            check_parent_access(target)?;
            match (is_directory(source), is_directory(target)) {
                _ if is_exchange || creates_target => Ok(()),
                (false, true) => Err(Errno::ISDIR),
                (true, false) => Err(Errno::NOTDIR),
                (true, true) => check_empty(&target.path),
                (false, false) => Ok(()),
            }
        })
    }

    pub fn handle_link(&mut self, [source, target]: [&ResolvedPath; 2], recorder: &mut Recorder) -> Response {
        self.record_read(source, ReadKind::Content, recorder);
        let changes = [
            Change { operation: Operation::Link, entry: source },
            Change { operation: Operation::Create, entry: target },
        ];
        self.decide_call(&changes, recorder, || {
            check_same_device(source, target)?;
            check_parent_access(target)?;
            if source.state == EntryState::Present(FileType::Directory) { Err(Errno::PERM) } else { Ok(()) }
        })
    }

    /// Allows the call if the policy allows all of `changes`. Otherwise `predict_result` is called, and returns the
    /// error that the kernel would give even though each entry is in the state that its operation requires.
    fn decide_call(
        &mut self,
        changes: &[Change<'_>],
        recorder: &mut Recorder,
        predict_result: impl FnOnce() -> Result<(), Errno>,
    ) -> Response {
        let forbidden_change = changes.iter().find(|change| !self.is_allowed(change));
        let lookup_error = changes.iter().find_map(find_lookup_error);
        for change in changes {
            if change.operation == Operation::Create && lookup_error.is_none() {
                self.record_symlinks(change.entry, recorder);
            } else {
                self.record_read(change.entry, ReadKind::Metadata, recorder);
            }
        }
        if let Some(change) = forbidden_change {
            // Failing the call here, rather than continuing it, keeps a wrong prediction harmless.
            return match lookup_error.map_or_else(predict_result, Err) {
                Err(errno) => Response::Fail(errno),
                Ok(()) => refuse_change(*change, recorder),
            };
        }
        if lookup_error.is_none() {
            changes.iter().for_each(|change| self.record_change(change, recorder));
        }
        Response::Continue
    }

    fn is_allowed(&self, Change { operation, entry }: &Change<'_>) -> bool {
        let replaces_temp_directory = entry.path == self.private_paths.temp_directory
            && !matches!(operation, Operation::SetAttributes | Operation::Create);
        entry.state == EntryState::Anonymous
            || self.is_owned(&entry.path) && !replaces_temp_directory
            || self.is_writable(&entry.path) && !replaces_temp_directory
            || self.allow_create && *operation == Operation::Create && entry.state == EntryState::Absent
    }

    fn record_change(&mut self, Change { operation, entry }: &Change<'_>, recorder: &mut Recorder) {
        if entry.state != EntryState::Anonymous && *operation != Operation::Link && !self.is_owned(&entry.path) {
            recorder.record_write(&entry.path);
            let history =
                PathHistory { existed_before: *operation != Operation::Create, has_only_attribute_changes: true };
            self.written_paths.entry(entry.path.clone()).or_insert(history).has_only_attribute_changes &=
                *operation == Operation::SetAttributes;
            if *operation == Operation::Create {
                self.created_paths.insert(entry.path.clone().into());
            }
        }
    }
}

impl Drop for FileGuard {
    fn drop(&mut self) {
        // The run could not change the parents of these paths, so none has become a symlink.
        for path in self.created_paths.iter().map(Path::new).filter(|path| !self.is_writable(path)) {
            let _ = remove_recursively(path);
        }
    }
}

fn refuse_change(change: Change<'_>, recorder: &mut Recorder) -> Response {
    let path = recorder.convert_to_utf8(&change.entry.path);
    recorder.refuse_call(change.operation, RefusalTarget::Path(path))
}

/// Returns the error if the entry is not in the state that the operation requires.
fn find_lookup_error(change: &Change<'_>) -> Option<Errno> {
    match (change.entry.state, change.operation == Operation::Create) {
        (EntryState::Unreachable(errno), _) => Some(errno),
        (EntryState::Present(_) | EntryState::Anonymous, true) => Some(Errno::EXIST),
        (EntryState::Absent, false) => Some(Errno::NOENT),
        _ => None,
    }
}

fn is_harmless_device(path: &Path) -> bool {
    path.starts_with("/dev") && HARMLESS_DEVICES.iter().any(|device| path.starts_with(device))
}

fn check_parent_access(entry: &ResolvedPath) -> Result<(), Errno> {
    if entry.state == EntryState::Absent && entry.path.starts_with("/proc") {
        return Err(Errno::NOENT);
    }
    access(entry.path.parent().ok_or(Errno::BUSY)?, Access::WRITE_OK)
}

fn check_empty(directory: &Path) -> Result<(), Errno> {
    if directory.read_dir().is_ok_and(|mut entries| entries.next().is_some()) { Err(Errno::NOTEMPTY) } else { Ok(()) }
}

fn check_same_device(source: &ResolvedPath, target: &ResolvedPath) -> Result<(), Errno> {
    let read_device = |entry: &ResolvedPath| Some(entry.path.parent()?.metadata().ok()?.dev());
    if source.state == EntryState::Anonymous || read_device(source) == read_device(target) {
        Ok(())
    } else {
        Err(Errno::XDEV)
    }
}
