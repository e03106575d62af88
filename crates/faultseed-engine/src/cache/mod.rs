//! What one run stores for the next. A file that is damaged or has another format is ignored.

mod file;
mod keys;
mod run_cache;

pub use file::CacheFile;
pub use keys::{CacheKeys, hash_serialized};
pub use run_cache::{RunCache, Validity, WholeRunKey};
