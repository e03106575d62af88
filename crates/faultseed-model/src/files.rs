//! Atomic file writes, and locked edits of the text files that users keep in their projects.

use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use camino::{Utf8Path, Utf8PathBuf};
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The limit of Linux for one path lookup.
const MAX_SYMLINK_DEPTH: usize = 40;

/// Returns the content of `path` unchanged, or `None` if the file does not exist.
pub fn read_text(path: &Utf8Path) -> Result<Option<String>, Diagnostic> {
    match fs_err::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(Diagnostic::usage(format!("`{path}` is not UTF-8 text")).help("save it as UTF-8"))
        }
        Err(error) => Err(error.into()),
    }
}

/// Atomically replaces `path` with the bytes that `fill` writes, and creates missing parent directories.
///
/// A symlink at `path` is replaced, not followed. Use [`edit_text_file`] for a file that belongs to the user.
pub fn write_atomically(
    path: &Utf8Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    replace_file(path, None, fill)
}

/// Applies `edit` to the text of `path` as one locked read-modify-write, and returns the result of `edit`.
///
/// `edit` receives the text with LF line endings and no byte order mark, or `default_text` if the file does not
/// exist. The write follows symlinks and preserves the permissions, the byte order mark and CRLF line endings.
/// Nothing is written if `edit` fails or leaves the text unchanged.
///
/// The lock covers the whole parent directory and is not reentrant, so `edit` must not call this function.
pub fn edit_text_file<T>(
    path: &Utf8Path,
    default_text: &str,
    edit: impl FnOnce(&mut String) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    let target = resolve_symlinks(path)?;
    let _lock = lock_directory(get_parent_directory(&target))?;
    let stored_text = read_text(path)?.unwrap_or_else(|| default_text.into());
    let original_text = stored_text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n");
    let mut text = original_text.clone();
    let result = edit(&mut text)?;
    if text != original_text {
        if stored_text.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if stored_text.starts_with(BYTE_ORDER_MARK) {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
        let permissions = target.metadata().ok().map(|metadata| metadata.permissions());
        replace_file(&target, permissions, |out| out.write_all(text.as_bytes()))?;
    }
    Ok(result)
}

/// Writes a temporary file beside `path` and renames it. If `permissions` is `None`, the umask applies.
fn replace_file(
    path: &Utf8Path,
    permissions: Option<Permissions>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    let directory = get_parent_directory(path);
    let write_and_rename = || -> io::Result<()> {
        fs_err::create_dir_all(directory)?;
        let mut temp_file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
        if let Some(permissions) = permissions {
            match temp_file.as_file().set_permissions(permissions) {
                // File systems without per-file modes, such as FAT and some network mounts, reject the call.
                Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported) => {}
                result => result?,
            }
        }
        let mut out = BufWriter::with_capacity(1 << 16, temp_file.as_file_mut());
        fill(&mut out)?;
        out.into_inner()?.sync_data()?;
        temp_file.persist(path)?;
        Ok(())
    };
    write_and_rename().map_err(|error| io::Error::new(error.kind(), format!("cannot write `{path}`: {error}")).into())
}

fn get_parent_directory(path: &Utf8Path) -> &Utf8Path {
    path.parent().filter(|parent| !parent.as_str().is_empty()).unwrap_or(Utf8Path::new("."))
}

/// Follows symlinks in the last component of `path`. Unlike `canonicalize`, it accepts a target that does not exist.
fn resolve_symlinks(path: &Utf8Path) -> Result<Utf8PathBuf, Diagnostic> {
    let mut target = path.to_owned();
    for _ in 0..MAX_SYMLINK_DEPTH {
        if !target.is_symlink() {
            return Ok(target);
        }
        target = get_parent_directory(&target).join(target.read_link_utf8()?);
    }
    Err(Diagnostic::cannot_run(format!("cannot write `{path}`: too many levels of symbolic links")))
}

/// Creates `directory` and takes an exclusive lock on it, which lasts until the returned file is dropped.
///
/// The edited file cannot hold the lock, because each edit replaces it, and a lock file beside it would appear in
/// `git status`.
fn lock_directory(directory: &Utf8Path) -> io::Result<File> {
    let lock_file = |file: File| file.lock().map(|()| file);
    fs_err::create_dir_all(directory)?;
    File::open(directory).and_then(lock_file).or_else(|_| {
        // Windows and NFS cannot lock a directory.
        let name = format!("faultseed-{}.lock", Digest::from_parts([directory.canonicalize_utf8()?.as_str()]));
        lock_file(File::options().create(true).truncate(false).write(true).open(std::env::temp_dir().join(name))?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    fn create_temp_path() -> (tempfile::TempDir, Utf8PathBuf) {
        let directory = tempfile::tempdir().unwrap();
        let path = Utf8PathBuf::try_from(directory.path().join("file.txt")).unwrap();
        (directory, path)
    }

    fn append_text(path: &Utf8Path, suffix: &str) -> Result<(), Diagnostic> {
        edit_text_file(path, "# header\n", |text| {
            text.push_str(suffix);
            Ok(())
        })
    }

    #[test]
    fn concurrent_edits_lose_no_update() {
        let (_directory, path) = create_temp_path();
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| append_text(&path, "entry\n").unwrap());
            }
        });
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("# header\n{}", "entry\n".repeat(16)));
    }

    #[test]
    fn edit_preserves_byte_order_mark_and_crlf() {
        let (_directory, path) = create_temp_path();
        fs::write(&path, "\u{feff}a\r\n").unwrap();
        assert_eq!(edit_text_file(&path, "", |text| Ok(text.clone())).unwrap(), "a\n");
        append_text(&path, "b\n").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "\u{feff}a\r\nb\r\n");
    }

    #[test]
    fn unchanged_or_failed_edit_writes_nothing() {
        let (_directory, path) = create_temp_path();
        append_text(&path, "").unwrap();
        assert!(!path.exists());

        fs::write(&path, "mixed\r\nendings\n").unwrap();
        append_text(&path, "").unwrap();
        let result: Result<(), _> = edit_text_file(&path, "", |text| {
            text.clear();
            Err(Diagnostic::usage("rejected"))
        });
        assert_eq!(result.unwrap_err().message, "rejected");
        assert_eq!(fs::read_to_string(&path).unwrap(), "mixed\r\nendings\n");
    }

    #[cfg(unix)]
    #[test]
    fn edit_follows_symlinks_and_preserves_permissions() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let (_directory, link) = create_temp_path();
        let target = link.with_file_name("target.txt");
        symlink("target.txt", &link).unwrap();
        append_text(&link, "a\n").unwrap();
        fs::set_permissions(&target, Permissions::from_mode(0o660)).unwrap();
        append_text(&link, "b\n").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&target).unwrap(), "# header\na\nb\n");
        assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o660);
    }

    #[cfg(unix)]
    #[test]
    fn symlink_loop_is_an_error() {
        let (_directory, link) = create_temp_path();
        std::os::unix::fs::symlink("file.txt", &link).unwrap();
        assert!(append_text(&link, "a").unwrap_err().message.contains("symbolic links"));
    }
}
