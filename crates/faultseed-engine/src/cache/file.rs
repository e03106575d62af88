//! One file in the cache directory.

use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::files::write_atomically;
use faultseed_model::{CargoSelection, Diagnostic, Digest};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Each selection of packages and features has its own files. The oldest beyond this count are removed.
const MAX_FILE_COUNT: usize = 16;

pub struct CacheFile(Utf8PathBuf);

impl CacheFile {
    pub fn new(directory: &Utf8Path, name: &str, selection: &CargoSelection) -> CacheFile {
        let flags = selection.flags.iter().filter(|flag| flag.contains("feature") || flag.contains('='));
        CacheFile(directory.join(format!("{name}-{}", Digest::from_parts(selection.packages.iter().chain(flags)))))
    }

    /// The file starts with a checksum, since damage need not break the JSON syntax.
    pub fn load_value<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = std::fs::read(&self.0).ok()?;
        let (checksum, json) = bytes.split_first_chunk()?;
        let value =
            (Digest::from_parts([json]).to_bytes() == *checksum).then(|| serde_json::from_slice(json).ok()).flatten();
        if value.is_none() {
            tracing::info!(path = %self.0, "cache file ignored: it is damaged or has another format");
        }
        value
    }

    pub fn save_value(&self, value: &impl Serialize) -> Result<(), Diagnostic> {
        let json = serde_json::to_vec(value).map_err(std::io::Error::from)?;
        write_atomically(&self.0, |out| {
            out.write_all(&Digest::from_parts([&json]).to_bytes())?;
            out.write_all(&json)
        })?;
        self.0.parent().map(remove_oldest_files);
        Ok(())
    }

    pub fn remove_file(&self) {
        _ = std::fs::remove_file(&self.0);
    }
}

fn remove_oldest_files(directory: &Utf8Path) {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut files =
        Vec::from_iter(entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))));
    files.sort();
    files.iter().rev().skip(MAX_FILE_COUNT).for_each(|(_, path)| _ = std::fs::remove_file(path));
}
