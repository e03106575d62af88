//! Resolves a path as the kernel would for a traced thread.

use super::tracee::Tracee;
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, lstat, openat2};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// The kernel's limit for one lookup.
const MAX_SYMLINK_COUNT: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum EntryState {
    Present(FileType),
    /// Only the last component is missing, so the entry can be created.
    Absent,
    /// The lookup fails with this error before the last component.
    Unreachable(Errno),
    /// A pipe, a socket or a deleted file, reached through a descriptor.
    Anonymous,
}

#[derive(Clone, Debug)]
pub struct ResolvedPath {
    /// An absolute path with no `..`, and with no symlink before the last component.
    pub path: PathBuf,
    pub state: EntryState,
    /// The symlinks that the lookup followed.
    pub symlinks: Vec<PathBuf>,
}

impl ResolvedPath {
    /// `target` is the content of a descriptor's link in procfs.
    pub fn from_descriptor_target(target: PathBuf) -> ResolvedPath {
        let state = if is_anonymous_target(&target) { EntryState::Anonymous } else { read_state(&target) };
        ResolvedPath { path: target, state, symlinks: Vec::new() }
    }
}

/// Resolves `path`, which is absolute. `root` is the directory that `/` refers to.
pub fn resolve_path(tracee: Tracee, root: &Path, path: &Path, follows_last_symlink: bool) -> ResolvedPath {
    let (mut current, mut pending) = match split_at_verified_parent(path).filter(|_| root == "/") {
        Some((parent, name)) => (parent, vec![name.to_owned()]),
        None => (root.to_owned(), list_components_reversed(path).collect()),
    };
    let (mut state, mut symlinks) = (EntryState::Present(FileType::Directory), Vec::new());
    while let Some(name) = pending.pop() {
        if name == ".." {
            if current != root {
                current.pop();
            }
            continue;
        }
        let is_own_process = current == Path::new("/proc") && (name == "self" || name == "thread-self");
        current.push(if is_own_process { tracee.thread_id.to_string().into() } else { name });
        state = read_state(&current);
        if state == EntryState::Present(FileType::Symlink) && (follows_last_symlink || !pending.is_empty()) {
            state = match rustix::fs::readlink(&current, Vec::new()) {
                _ if symlinks.len() == MAX_SYMLINK_COUNT => EntryState::Unreachable(Errno::LOOP),
                Ok(target) => {
                    let target = Path::new(OsStr::from_bytes(target.as_bytes()));
                    if get_procfs_pid(&current).is_some() && is_anonymous_target(target) {
                        return ResolvedPath { path: current, state: EntryState::Anonymous, symlinks };
                    }
                    pending.extend(list_components_reversed(target));
                    let base = if target.is_absolute() { root } else { current.parent().unwrap_or(root) }.to_owned();
                    symlinks.push(std::mem::replace(&mut current, base));
                    EntryState::Present(FileType::Directory)
                }
                Err(errno) => EntryState::Unreachable(errno),
            };
        }
        if !pending.is_empty() && state != EntryState::Present(FileType::Directory) {
            state = EntryState::Unreachable(match state {
                EntryState::Unreachable(errno) => errno,
                EntryState::Absent => Errno::NOENT,
                _ => Errno::NOTDIR,
            });
            current.extend(pending.drain(..).rev().take_while(|name| name != ".."));
        }
    }
    ResolvedPath { path: current, state, symlinks }
}

/// Returns the canonical form of an entry of `SandboxPolicy::writable_paths`. If the path is absent, returns its first
/// absent ancestor, so that the test can create the intermediate directories.
pub fn resolve_writable_path(path: &Path) -> Option<PathBuf> {
    let worker = Tracee { thread_id: std::process::id() };
    let resolved = resolve_path(worker, Path::new("/"), path, true).path;
    let first_absent = resolved.ancestors().take_while(|ancestor| read_state(ancestor) == EntryState::Absent).last();
    path.is_absolute().then(|| first_absent.unwrap_or(&resolved).to_owned())
}

/// Returns `PID` if `path` is at or under `/proc/PID`.
pub fn get_procfs_pid(path: &Path) -> Option<u32> {
    path.strip_prefix("/proc").ok()?.iter().next()?.to_str()?.parse().ok()
}

/// The fast path: one `openat2` verifies that the parent directory exists and is reached through no symlink.
fn split_at_verified_parent(path: &Path) -> Option<(PathBuf, &OsStr)> {
    let (parent, name) = (path.parent()?, path.file_name()?);
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    openat2(CWD, parent, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok()?;
    let mut normalized = PathBuf::with_capacity(path.as_os_str().len());
    for component in parent.components() {
        match component {
            Component::ParentDir => _ = normalized.pop(),
            _ => normalized.push(component),
        }
    }
    Some((normalized, name))
}

fn list_components_reversed(path: &Path) -> impl Iterator<Item = OsString> {
    let names = path.components().filter(|component| matches!(component, Component::Normal(_) | Component::ParentDir));
    names.rev().map(|component| component.as_os_str().to_owned())
}

fn read_state(path: &Path) -> EntryState {
    match lstat(path) {
        Ok(status) => EntryState::Present(FileType::from_raw_mode(status.st_mode)),
        Err(Errno::NOENT) => EntryState::Absent,
        Err(errno) => EntryState::Unreachable(errno),
    }
}

fn is_anonymous_target(target: &Path) -> bool {
    !target.is_absolute() || target.as_os_str().as_bytes().ends_with(b" (deleted)") && !target.exists()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn resolution_agrees_with_the_kernel() {
        let directory = tempfile::tempdir().unwrap();
        let base = directory.path().canonicalize().unwrap();
        std::fs::create_dir_all(base.join("a/b")).unwrap();
        std::fs::write(base.join("a/file"), "").unwrap();
        symlink("a/b", base.join("relative")).unwrap();
        symlink(base.join("a/file"), base.join("absolute")).unwrap();
        symlink("cycle", base.join("cycle")).unwrap();
        symlink("absent", base.join("dangling")).unwrap();
        let names = ["a", "b", "file", "..", "relative", "absolute", "cycle", "dangling", "absent"];
        let tracee = Tracee { thread_id: std::process::id() };
        for index in 0..names.len().pow(3) {
            let path = (0..3).fold(base.clone(), |path, depth| path.join(names[index / 9usize.pow(depth) % 9]));
            let resolved = resolve_path(tracee, Path::new("/"), &path, true);
            let actual = match resolved.state {
                EntryState::Present(_) => Ok(resolved.path),
                EntryState::Unreachable(errno) => Err(errno.raw_os_error()),
                EntryState::Absent | EntryState::Anonymous => Err(libc::ENOENT),
            };
            assert_eq!(actual, path.canonicalize().map_err(|error| error.raw_os_error().unwrap()), "{path:?}");
        }
    }

    #[test]
    fn absent_writable_path_resolves_to_its_first_absent_ancestor() {
        let directory = tempfile::tempdir().unwrap();
        let base = directory.path().canonicalize().unwrap();
        assert_eq!(resolve_writable_path(&base.join("a/b/c")), Some(base.join("a")));
        assert_eq!(resolve_writable_path(&base), Some(base));
    }
}
