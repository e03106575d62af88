//! The source files that rustc read for one crate, according to its dep-info file.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A path is relative to the workspace root, or absolute if it is outside the workspace copy.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub(crate) struct CrateSources {
    pub package: String,
    /// The absolute path of the crate root.
    pub root: Utf8PathBuf,
    pub is_test: bool,
    /// The `cfg` options of the enabled features.
    pub features: BTreeSet<String>,
    pub paths: BTreeSet<Utf8PathBuf>,
    /// Those of `paths` that do not resolve to a file in the overlay.
    pub uninstrumented_paths: BTreeSet<Utf8PathBuf>,
    /// Empty unless the crate is a target of a selected package.
    pub undeclared_files: Vec<UndeclaredFile>,
}

/// The files of a crate to which literal module declarations lead.
#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub(crate) struct DeclaredFiles {
    pub paths: BTreeSet<Utf8PathBuf>,
    pub is_product: bool,
}

/// A file that rustc compiled, and to which no literal module declaration leads.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub struct UndeclaredFile {
    /// Relative to the workspace root, or a placeholder for the directory followed by the file name.
    pub path: Utf8PathBuf,
    pub kind: UndeclaredKind,
    pub line_count: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub enum UndeclaredKind {
    /// A file of the checkout that contains items of product code. It can be planned.
    Module,
    /// A file of the checkout that contains items, and that only test code reads. It can be analyzed.
    TestCode,
    /// A file of the checkout that contains one expression.
    Expression,
    /// Written by the build.
    Generated,
    /// Read through an absolute path outside the workspace copy.
    External,
}
