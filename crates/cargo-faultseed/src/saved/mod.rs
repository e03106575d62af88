//! Loads the record of a saved run.

mod validate;

use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::{Diagnostic, FORMAT_VERSION, RunRecord};
use serde::Deserialize;

pub const RECORD_FILE: &str = "run.json";

/// Several times the size of a record with 100,000 faults.
const MAX_RECORD_BYTES: u64 = 1 << 30;

/// Loads a run from `location`, which is its output directory or its `run.json`.
pub fn load_record(location: &Utf8Path) -> Result<RunRecord, Diagnostic> {
    #[derive(Deserialize)]
    struct RecordHeader {
        format_version: u32,
    }

    let path: Utf8PathBuf = if location.is_file() { location.into() } else { location.join(RECORD_FILE) };
    if path.metadata().is_ok_and(|file| file.len() > MAX_RECORD_BYTES) {
        return Err(Diagnostic::cannot_run(format!("the run in `{location}` is larger than 1 GiB"))
            .help("evaluate fewer packages in each job"));
    }
    let text = fs_err::read_to_string(&path).map_err(|error| {
        Diagnostic::cannot_run(format!("no saved run in `{location}`"))
            .cause(error)
            .help("run `cargo faultseed run` first, or pass the `--output` directory of an earlier run")
    })?;
    let text = text.trim_start_matches('\u{feff}');
    let create_parse_error = |error: serde_json::Error| {
        Diagnostic::cannot_run(format!("`{path}` is not a run record"))
            .cause(error)
            .help("run `cargo faultseed run` to write it again")
    };
    let RecordHeader { format_version } = serde_json::from_str(text).map_err(create_parse_error)?;
    if format_version != FORMAT_VERSION {
        return Err(Diagnostic::cannot_run(format!(
            "`{path}` has format version {format_version}, and this release reads version {FORMAT_VERSION}"
        ))
        .help("upgrade cargo-faultseed"));
    }
    let record = serde_json::from_str(text).map_err(create_parse_error)?;
    match validate::find_violation(&record) {
        None => Ok(record),
        Some(violation) => Err(Diagnostic::cannot_run(format!("the run in `{location}` is damaged"))
            .cause(violation)
            .help("run `cargo faultseed run` to write it again")),
    }
}
