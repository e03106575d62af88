//! Copies the workspace for reviewers. The copy is self-contained: it has no symlink into the checkout, no version
//! history or report to compare it with, and none of the private files that git ignores.

use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::Diagnostic;
use std::collections::{BTreeMap, HashSet};
use std::time::SystemTime;

const VCS_DIRECTORIES: [&str; 5] = [".git", ".hg", ".jj", ".pijul", ".svn"];

/// Copies `root` to `destination`, except `excluded_paths`, and returns the line count of each copied file.
/// `Cargo.lock` is copied even if it is excluded.
pub fn copy_workspace(
    root: &Utf8Path,
    excluded_paths: &[Utf8PathBuf],
    destination: &Utf8Path,
) -> Result<BTreeMap<Utf8PathBuf, u32>, Diagnostic> {
    let mut excluded: HashSet<Utf8PathBuf> = excluded_paths.iter().map(|path| root.join(path)).collect();
    excluded.remove(&root.join("Cargo.lock"));
    let mut line_counts = BTreeMap::new();
    let mut pending = vec![Utf8PathBuf::new()];
    while let Some(directory) = pending.pop() {
        fs_err::create_dir_all(destination.join(&directory))?;
        for entry in root.join(&directory).read_dir_utf8()? {
            let entry = entry?;
            let (source, path) = (entry.path(), directory.join(entry.file_name()));
            if excluded.contains(source) || VCS_DIRECTORIES.contains(&entry.file_name()) {
                continue;
            } else if source.is_file() {
                let line_count = fs_err::read(source)?.split_inclusive(|byte| *byte == b'\n').count();
                fs_err::copy(source, destination.join(&path))?;
                line_counts.insert(path, line_count as u32);
            } else if source.is_dir() && !is_generated(source) && !is_symlink_cycle(source)? {
                pending.push(path);
            }
        }
    }
    Ok(line_counts)
}

/// Whether `directory` is a build directory or a saved run.
fn is_generated(directory: &Utf8Path) -> bool {
    let contains = |name: &str| directory.join(name).exists();
    contains("CACHEDIR.TAG") || contains("run.json") && contains("mutation.json")
}

/// Whether `directory` is a symlink to one of its own ancestors, or to a directory above them.
fn is_symlink_cycle(directory: &Utf8Path) -> Result<bool, Diagnostic> {
    let canonical = directory.canonicalize()?;
    Ok(directory.is_symlink()
        && directory
            .ancestors()
            .skip(1)
            .flat_map(Utf8Path::canonicalize)
            .any(|ancestor| ancestor.starts_with(&canonical)))
}

/// Sets one modification time on all `files`, so that timestamps do not reveal the modified ones.
pub fn equalize_modification_times<'a>(
    directory: &Utf8Path,
    files: impl Iterator<Item = &'a Utf8PathBuf>,
) -> Result<(), Diagnostic> {
    let now = SystemTime::now();
    for file in files {
        let writable = fs_err::OpenOptions::new().write(true).open(directory.join(file));
        writable.or_else(|_| fs_err::File::open(directory.join(file)))?.file().set_modified(now)?;
    }
    Ok(())
}
