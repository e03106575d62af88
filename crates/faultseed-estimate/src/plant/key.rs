//! The answer key of a planted copy: the locations of its faults.

use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::Diagnostic;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

#[derive(Serialize, Deserialize)]
pub struct PlantKey {
    /// The `--seed` value that plants the same faults again.
    pub seed: u64,
    pub planted: Vec<PlantedFault>,
    /// The line count of each file in the copy, so that a mistyped finding is rejected and not counted as a real fault.
    pub files: BTreeMap<Utf8PathBuf, u32>,
}

/// Line numbers refer to the copy.
#[derive(Serialize, Deserialize)]
pub struct PlantedFault {
    pub file: Utf8PathBuf,
    pub lines: RangeInclusive<u32>,
    pub function_lines: RangeInclusive<u32>,
    pub description: String,
}

impl PlantKey {
    pub fn load(path: &Utf8Path) -> Result<PlantKey, Diagnostic> {
        let create_error = |cause: &dyn std::fmt::Display| {
            Diagnostic::usage(format!("cannot read a key from `{path}`"))
                .cause(cause)
                .help("name the `.key.json` file that `cargo faultseed plant` wrote")
        };
        let text = fs_err::read_to_string(path).map_err(|error| create_error(&error))?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| create_error(&error))
    }

    pub fn save(&self, path: &Utf8Path) -> Result<(), Diagnostic> {
        faultseed_model::files::write_atomically(path, |out| Ok(serde_json::to_writer_pretty(out, self)?))
    }
}
