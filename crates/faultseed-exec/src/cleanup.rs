//! Removal of the files that a test leaves behind.

use std::io;
use std::path::Path;

/// Removes `path` and its contents, even if the test made them read-only. Symlinks are not followed.
pub fn remove_recursively(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => {
            std::fs::remove_dir_all(path).or_else(|_| clear_directory(path).and_then(|()| std::fs::remove_dir(path)))
        }
        Ok(_) => std::fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// Makes `directory` accessible to its owner, and removes its contents.
pub fn clear_directory(directory: &Path) -> io::Result<()> {
    let metadata = directory.symlink_metadata()?;
    if !metadata.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        if metadata.permissions().mode() & 0o700 != 0o700 {
            std::fs::set_permissions(directory, std::fs::Permissions::from_mode(0o700))?;
        }
    }
    std::fs::read_dir(directory)?.try_for_each(|entry| remove_recursively(&entry?.path()))
}
