//! A cache that all workspaces of a user share. It is optional: an entry that cannot be read or written is a miss.

use crate::files;
use camino::Utf8PathBuf;
use faultseed_model::Digest;
use std::path::PathBuf;

/// A file that contains the hash of its content, followed by the content.
pub(crate) struct CacheEntry {
    path: Utf8PathBuf,
}

impl CacheEntry {
    /// Returns `None` if the user has no cache directory.
    pub fn new(name: &str) -> Option<CacheEntry> {
        let variable = if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" };
        let candidates =
            [std::env::var_os(variable).map(PathBuf::from), std::env::home_dir().map(|home| home.join(".cache"))];
        let directory = candidates.into_iter().flatten().find(|directory| directory.is_absolute())?;
        Some(CacheEntry { path: Utf8PathBuf::try_from(directory).ok()?.join("faultseed").join(name) })
    }

    pub fn read_content(&self) -> Option<Vec<u8>> {
        let bytes = std::fs::read(&self.path).ok()?;
        let (hash, content) = bytes.split_first_chunk()?;
        (*hash == Digest::from_parts([content]).to_bytes()).then(|| content.to_vec())
    }

    pub fn write_content(&self, content: &[u8]) {
        let bytes = [&Digest::from_parts([content]).to_bytes(), content].concat();
        if let Err(error) = files::write_atomically(&self.path, &bytes) {
            tracing::debug!(%error, "cannot write to the user's cache");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_or_truncated_entry_is_a_miss() {
        let directory = tempfile::tempdir().unwrap();
        let entry = CacheEntry { path: directory.path().join("new/entry").try_into().unwrap() };
        assert_eq!(entry.read_content(), None);
        entry.write_content(b"library");
        assert_eq!(entry.read_content().unwrap(), b"library");
        for length in [12, 3] {
            fs_err::File::options().write(true).open(&entry.path).unwrap().set_len(length).unwrap();
            assert_eq!(entry.read_content(), None);
        }
    }
}
