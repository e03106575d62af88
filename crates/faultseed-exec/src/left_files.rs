//! Hashes the final state of the files that a run has changed.

use faultseed_model::Digest;
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const MAX_ENTRY_COUNT: usize = 1024;
const MAX_CONTENT_BYTES: u64 = 16 << 20;
const REMOVED_HASH: Digest = Digest(0);
/// Replaces the path of the private temp directory, which differs between workers.
const TEMP_DIRECTORY_KEY: &str = "$TMPDIR";

/// What the tracer knows about a path that the run wrote to.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct PathHistory {
    pub existed_before: bool,
    /// Only attributes were set, so the entries of a directory at this path have not been replaced.
    pub has_only_attribute_changes: bool,
}

#[derive(Default)]
pub struct LeftFiles {
    pub hashes: BTreeMap<PathBuf, Digest>,
    pub is_incomplete: bool,
    temp_directory: PathBuf,
    /// The number of bytes that have been hashed.
    content_bytes: u64,
}

impl LeftFiles {
    /// Hashes the contents of `temp_directory` and each of `written_paths`. Symlinks are not followed.
    pub fn collect(temp_directory: &Path, written_paths: &BTreeMap<PathBuf, PathHistory>) -> LeftFiles {
        let mut files = LeftFiles { temp_directory: temp_directory.into(), ..LeftFiles::default() };
        for (path, history) in written_paths {
            files.add_path(path, *history);
        }
        files.is_incomplete |= files.add_entries(temp_directory).is_err();
        files
    }

    fn add_path(&mut self, path: &Path, history: PathHistory) {
        let key = self.convert_to_key(path);
        match path.symlink_metadata() {
            _ if self.hashes.contains_key(&key) => {}
            Ok(metadata) if self.hashes.len() < MAX_ENTRY_COUNT => {
                let content = self.read_content(path, &metadata);
                self.is_incomplete |= content.is_err();
                let attributes = [get_mode(&metadata).to_le_bytes(), u32::from(content.is_ok()).to_le_bytes()].concat();
                self.hashes.insert(key, Digest::from_parts([attributes, content.unwrap_or_default()]));
                if metadata.is_dir() && !history.has_only_attribute_changes {
                    self.is_incomplete |= self.add_entries(path).is_err();
                }
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                if history.existed_before && self.hashes.len() < MAX_ENTRY_COUNT {
                    self.hashes.insert(key, REMOVED_HASH);
                } else {
                    self.is_incomplete |= history.existed_before;
                }
            }
            _ => self.is_incomplete = true,
        }
    }

    fn add_entries(&mut self, directory: &Path) -> io::Result<()> {
        // One entry more than the limit sets `is_incomplete`.
        let entries = directory.read_dir()?.take(MAX_ENTRY_COUNT + 1);
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        // The order determines which entries are within the limits.
        paths.sort_unstable();
        for path in paths {
            self.add_path(&path, PathHistory { existed_before: false, has_only_attribute_changes: false });
        }
        Ok(())
    }

    /// Returns the bytes of a regular file, the target of a symlink, and nothing for other types.
    fn read_content(&mut self, path: &Path, metadata: &Metadata) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        if metadata.is_symlink() {
            content = self.convert_to_key(&path.read_link()?).into_os_string().into_encoded_bytes();
        } else if metadata.is_file() {
            if metadata.len() > MAX_CONTENT_BYTES - self.content_bytes {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            self.content_bytes += metadata.len();
            std::fs::File::open(path)?.take(metadata.len()).read_to_end(&mut content)?;
        }
        Ok(content)
    }

    /// JSON cannot represent a path that is not UTF-8, so it is converted lossily.
    fn convert_to_key(&mut self, path: &Path) -> PathBuf {
        self.is_incomplete |= path.to_str().is_none();
        let relative_path = path.strip_prefix(&self.temp_directory);
        let key = relative_path.map_or_else(|_| path.into(), |relative| Path::new(TEMP_DIRECTORY_KEY).join(relative));
        key.to_string_lossy().into_owned().into()
    }
}

/// Returns the file type and the permissions.
fn get_mode(metadata: &Metadata) -> u32 {
    cfg_select! {
        unix => std::os::unix::fs::MetadataExt::mode(metadata),
        _ => u32::from_le_bytes([metadata.is_dir(), metadata.is_symlink(), metadata.permissions().readonly(), false].map(u8::from)),
    }
}
