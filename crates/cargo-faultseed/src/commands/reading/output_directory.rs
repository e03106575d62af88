//! Writes the report files to the output directory, and refuses to replace a file that faultseed did not write.

use super::format::Format;
use crate::{console, saved};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::files::write_atomically;
use faultseed_model::{Diagnostic, RunRecord};
use faultseed_report::text::format_name_list;
use rayon::prelude::*;
use regex_automata::meta::Regex;
use std::io::Read;
use std::process::{Command, Stdio};

const HTML_FILE: &str = "index.html";

/// The number of leading bytes that a signature is matched against. It must cover the first record of `lcov.info`.
const SIGNATURE_SEARCH_LIMIT: u64 = 4 << 20;

/// The name of each file in the output directory, its format, and its signature: a regex that matches the start of
/// the file as every release writes it. The engine writes `debug.log` itself, so that has no format.
///
/// Each file is recognized independently, because a killed run can leave any subset of them.
const OUTPUT_FILES: [(&str, Option<Format>, &str); 6] = [
    (saved::RECORD_FILE, Some(Format::Json), r#"\u{feff}?\{\s*"format_version":\s*\d+,\s*"tool_version":"#),
    ("mutation.json", Some(Format::Mutation), r#"\{"schemaVersion":.*?"framework":\{"name":"cargo-faultseed""#),
    // LCOV does not name its producer. Other tools start with `TN:`, or put the line counts before the branch counts.
    (
        "lcov.info",
        Some(Format::Lcov),
        r"SF:.*\n(FN:.*\nFNDA:.*\n)*FNF:.*\nFNH:.*\n(BRDA:.*\n)*BRF:.*\nBRH:.*\n(DA|LF):",
    ),
    (HTML_FILE, Some(Format::Html), r"<!doctype html>(.*\n){1,16}<title>.* · faultseed</title>"),
    ("summary.md", Some(Format::Markdown), r"(### |\*\*)faultseed: "),
    ("debug.log", None, r".*cargo-faultseed debug log"),
];

/// Creates `directory`, and fails if a run would overwrite a foreign file in it.
pub fn prepare_output_directory(directory: &Utf8Path) -> Result<(), Diagnostic> {
    fs_err::create_dir_all(directory)?;
    let mut foreign_paths = Vec::new();
    for (name, _, signature) in OUTPUT_FILES {
        let path = directory.join(name);
        // A corrupt record in the default output directory must not block the run that would repair it.
        if !path.ends_with("faultseed/report/run.json") && is_foreign_file(&path, signature)? {
            foreign_paths.push(format!("`{path}`"));
        }
    }
    if foreign_paths.is_empty() {
        return Ok(());
    }
    let paths = format_name_list(foreign_paths.iter(), foreign_paths.len());
    Err(Diagnostic::usage(format!("refusing to overwrite {paths}, which cargo-faultseed did not write"))
        .help("pass another directory to `--output`, or move or delete each of these files"))
}

/// Whether `path` exists and is neither an empty file nor a file that starts with `signature`.
fn is_foreign_file(path: &Utf8Path, signature: &str) -> Result<bool, Diagnostic> {
    if !path.is_file() {
        return Ok(path.symlink_metadata().is_ok());
    }
    let mut bytes = Vec::new();
    fs_err::File::open(path)?.take(SIGNATURE_SEARCH_LIMIT).read_to_end(&mut bytes)?;
    // Git may have converted the line endings of a committed report.
    bytes.retain(|byte| *byte != b'\r');
    let signature = Regex::new(&format!(r"\A{signature}")).expect("the signatures are valid regexes");
    Ok(!bytes.is_empty() && !signature.is_match(&bytes))
}

/// Atomically replaces each report file in `directory`. Writes nothing if one of them is foreign.
pub fn write_reports(record: &RunRecord, directory: &Utf8Path) -> Result<(), Diagnostic> {
    prepare_output_directory(directory)?;
    OUTPUT_FILES.par_iter().try_for_each(|(name, format, _)| match format {
        Some(format) => write_atomically(&directory.join(name), |out| format.write_record(record, directory, out)),
        None => Ok(()),
    })
}

/// Opens the HTML report in a browser without waiting for it. Prints a warning if the browser cannot be started.
pub fn open_report(directory: &Utf8Path) {
    let html_path = directory.join(HTML_FILE);
    let system_opener = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    let browser = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or(system_opener.into());
    let spawn_result = std::path::absolute(&html_path).and_then(|path| {
        Command::new(&browser).arg(path).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    });
    if let Err(error) = spawn_result {
        let warning = Diagnostic::cannot_run(format!("cannot start `{}`", browser.display())).cause(error);
        console::print_warning(&warning.help(format!("open `{html_path}` manually, or set `BROWSER`")));
    }
}

/// Makes the absolute `path` relative to the current directory, if one of the two contains the other.
pub fn to_relative_path(path: &Utf8Path) -> Utf8PathBuf {
    let Ok(current_directory) = std::env::current_dir() else { return path.into() };
    match (path.strip_prefix(&current_directory), current_directory.strip_prefix(path)) {
        (Ok(suffix), _) => suffix.into(),
        (_, Ok(suffix)) => suffix.components().map(|_| "..").collect(),
        _ => path.into(),
    }
}
