//! Restricts the calling thread, and the processes that it spawns, with Landlock.

use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules};
use std::io;
use std::path::PathBuf;

/// Restricts signals to the thread's own descendants, and writes to `writable_paths` unless that is `None`.
/// Restrictions that the kernel lacks are omitted.
pub fn restrict_current_thread(writable_paths: Option<&[PathBuf]>) -> io::Result<()> {
    apply_ruleset(writable_paths).map_err(io::Error::other)
}

fn apply_ruleset(writable_paths: Option<&[PathBuf]>) -> Result<(), RulesetError> {
    // Version 3 is the first that also restricts truncation.
    let write_access = AccessFs::from_write(ABI::V3);
    let ruleset = Ruleset::default().scope(Scope::Signal)?;
    let ruleset = match writable_paths {
        Some(paths) => {
            ruleset.handle_access(write_access)?.create()?.add_rules(path_beneath_rules(paths, write_access))?
        }
        None => ruleset.create()?,
    };
    ruleset.restrict_self().map(drop)
}
