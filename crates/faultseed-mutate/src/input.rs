//! The inputs of fault discovery: the crate roots, and a reader for source files.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Edition {
    E2015,
    E2018,
    E2021,
    E2024,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum TargetRole {
    /// A library, binary or proc macro, which is mutated.
    Product,
    /// A test, example or benchmark, which is analyzed but not mutated.
    Support,
}

/// The root source file of a cargo target.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct CrateRoot {
    /// Relative to the workspace root.
    pub path: Utf8PathBuf,
    pub package: String,
    pub edition: Edition,
    pub role: TargetRole,
}

/// The files that a build compiled although no literal module declaration leads to them, keyed by the path of their
/// crate root. Test code has the role `Support`.
pub type UndeclaredModules = BTreeMap<Utf8PathBuf, BTreeMap<Utf8PathBuf, TargetRole>>;

/// What the text of the sources does not show.
#[derive(Clone, Copy)]
pub struct SourceLayout<'a> {
    pub undeclared_modules: &'a UndeclaredModules,
    /// Resolves the symlinks in a path. The argument and the result are relative to the workspace root.
    pub resolve_path: &'a (dyn Fn(&Utf8Path) -> Utf8PathBuf + Sync),
}

/// Reads a file, given its path relative to the workspace root.
pub type SourceReader<'a> = &'a (dyn Fn(&Utf8Path) -> std::io::Result<Vec<u8>> + Sync);
