//! Path arithmetic and file system helpers.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use faultseed_model::{Diagnostic, Digest};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::Metadata;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

pub fn get_current_directory() -> Result<Utf8PathBuf, Diagnostic> {
    Utf8PathBuf::try_from(std::env::current_dir()?).map_err(|error| {
        Diagnostic::cannot_run("the path of the current directory is not UTF-8")
            .cause(error)
            .help("rename the directory; cargo also requires a UTF-8 path")
    })
}

/// Returns `path` relative to `base`, with forward slashes. Both must be absolute.
pub fn to_relative_path(path: &Utf8Path, base: &Utf8Path) -> Utf8PathBuf {
    let common_length = path.components().zip(base.components()).take_while(|(left, right)| left == right).count();
    let parents = base.components().skip(common_length).map(|_| "..");
    parents.chain(path.iter().skip(common_length)).collect::<Vec<&str>>().join("/").into()
}

/// Removes the `.` and `..` components of the absolute `path`. As in the file system, `..` follows a symlink before it.
pub fn resolve_parent_components(path: &Utf8Path) -> Utf8PathBuf {
    let mut resolved = Utf8PathBuf::new();
    for component in path.components() {
        if component != Utf8Component::ParentDir {
            resolved.push(component);
            continue;
        }
        if resolved.is_symlink() {
            resolved = resolved.canonicalize_utf8().unwrap_or(resolved);
        }
        resolved.pop();
    }
    resolved
}

pub fn create_temp_directory() -> Result<tempfile::TempDir, Diagnostic> {
    tempfile::tempdir().map_err(|error| {
        Diagnostic::cannot_run(format!("cannot create a temporary directory in `{}`", std::env::temp_dir().display()))
            .cause(error)
            .help("set `TMPDIR` to an existing, writable directory")
    })
}

/// Returns the Unix permission bits, or their equivalent for the read-only attribute.
pub fn get_mode(metadata: &Metadata) -> u32 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(metadata) & 0o7777;
    #[cfg(not(unix))]
    if metadata.permissions().readonly() && metadata.is_file() { 0o555 } else { 0o755 }
}

/// Returns the ctime, or the mtime on a system without one.
pub fn get_change_time(metadata: &Metadata) -> Option<SystemTime> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let (seconds, nanoseconds) = (metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(std::time::Duration::new(seconds, nanoseconds))
    }
    #[cfg(not(unix))]
    metadata.modified().ok()
}

/// Hashes the content of `path`, and its mode unless that is the default. The bits in which common umasks differ are
/// ignored, so that a clone on another machine has the same hash.
pub fn hash_file(path: impl AsRef<Path>) -> io::Result<Digest> {
    const PORTABLE_BITS: u32 = 0o7705;
    const DEFAULT_MODE: u32 = if cfg!(unix) { 0o644 } else { 0o755 };
    let mode = get_mode(&fs_err::metadata(path.as_ref())?) & PORTABLE_BITS;
    let mode_part = (mode != DEFAULT_MODE & PORTABLE_BITS).then(|| mode.to_le_bytes().to_vec());
    Ok(Digest::from_parts([fs_err::read(path.as_ref())?].into_iter().chain(mode_part)))
}

/// Whether `path` is a directory, not a symlink, that its owner can list and modify.
pub fn is_writable_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir() && get_mode(&metadata) & 0o700 == 0o700)
}

/// Removes the file, symlink or directory tree at `path`, if any. Symlinks are not followed.
pub fn remove_path(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    match fs_err::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs_err::remove_dir_all(path).or_else(|_| {
            restore_permissions(path)?;
            fs_err::remove_dir_all(path)
        }),
        // On Windows, a directory symlink must be removed with `remove_dir`.
        Ok(_) => fs_err::remove_file(path).or_else(|_| fs_err::remove_dir(path)),
        Err(_) => Ok(()),
    }
}

/// Makes `directory` and its subdirectories writable again after a test has removed their permissions.
fn restore_permissions(directory: &Path) -> io::Result<()> {
    #[cfg(unix)]
    fs_err::set_permissions(directory, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    for entry in fs_err::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            restore_permissions(&entry.path())?;
        }
    }
    Ok(())
}

/// Creates `directory` if necessary and removes its entries. An existing directory keeps its inode.
pub fn clear_directory(directory: &Utf8Path) -> io::Result<()> {
    fs_err::create_dir_all(directory)?;
    fs_err::read_dir(directory)?.try_for_each(|entry| remove_path(entry?.path()))
}

/// Makes `path` a writable directory, replacing a file or symlink. An existing directory keeps its entries.
pub fn ensure_directory(path: &Path) -> io::Result<()> {
    if !std::fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir()) {
        remove_path(path)?;
        fs_err::create_dir_all(path)?;
    } else if !is_writable_directory(path) {
        restore_permissions(path)?;
    }
    Ok(())
}

/// Makes `link` a symlink to `target`, replacing any existing entry.
pub fn create_symlink(target: &Path, link: &Path) -> io::Result<()> {
    if std::fs::read_link(link).is_ok_and(|current_target| current_target == target) {
        return Ok(());
    }
    remove_path(link)?;
    #[cfg(unix)]
    return fs_err::os::unix::fs::symlink(target, link);
    // Creating a symlink requires a privilege on Windows, so files are copied instead.
    #[cfg(windows)]
    match link.parent().unwrap_or(link).join(target) {
        directory if directory.is_dir() => fs_err::os::windows::fs::symlink_dir(target, link),
        file => fs_err::copy(file, link).map(drop),
    }
}

/// Replaces `path` atomically. A symlink at `path` is replaced, not followed.
pub fn write_atomically(path: &Utf8Path, content: &[u8]) -> io::Result<()> {
    let directory = path.parent().expect("a file path has a parent directory");
    fs_err::create_dir_all(directory)?;
    let mut temp_file = tempfile::NamedTempFile::new_in(directory)?;
    temp_file.write_all(content)?;
    temp_file.persist(path)?;
    Ok(())
}

/// Like [`write_atomically`], but preserves the modification time of a file that already contains `content`.
pub fn write_if_changed(path: &Utf8Path, content: &[u8]) -> io::Result<()> {
    let is_file = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    if is_file && std::fs::read(path).is_ok_and(|current_content| current_content == content) {
        return Ok(());
    }
    write_atomically(path, content)
}

pub fn write_json(path: &Utf8Path, value: &impl Serialize) -> io::Result<()> {
    write_if_changed(path, &serde_json::to_vec(value)?)
}

pub fn read_json<T: DeserializeOwned>(path: impl AsRef<Path>) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs_err::read(path.as_ref())?)?)
}

pub fn read_toml(path: &Utf8Path) -> Option<toml::Table> {
    std::fs::read_to_string(path).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_path_ascends_only_to_the_common_ancestor() {
        assert_eq!(to_relative_path("/a/b/src/lib.rs".into(), "/a/b".into()), "src/lib.rs");
        assert_eq!(to_relative_path("/a/c/lib.rs".into(), "/a/b".into()), "../c/lib.rs");
    }
}
