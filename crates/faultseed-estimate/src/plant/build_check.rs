//! Builds a planted copy with the project's own lints, to detect faults that the compiler would reveal.

use camino::Utf8Path;
use faultseed_model::{CargoSelection, Diagnostic};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::process::{Command, Stdio};

/// The result of one `cargo build`.
pub struct BuildOutput {
    pub succeeded: bool,
    /// Maps the text of each error or warning to the spans of each of its occurrences.
    messages: BTreeMap<String, Vec<Vec<MessageSpan>>>,
    pub output: String,
}

#[derive(Deserialize)]
pub struct MessageSpan {
    pub file_name: String,
    pub line_start: u32,
}

#[derive(Deserialize)]
struct CargoLine {
    message: CompilerMessage,
}

#[derive(Deserialize)]
struct CompilerMessage {
    message: String,
    spans: Vec<MessageSpan>,
    rendered: Option<String>,
}

/// Builds `copy` into `target_directory`, with `removed_variables` removed from the environment.
pub fn build_copy(
    copy: &Utf8Path,
    target_directory: &Utf8Path,
    selection: &CargoSelection,
    removed_variables: &[&str],
) -> Result<BuildOutput, Diagnostic> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    let output = (removed_variables.iter().fold(&mut cargo, Command::env_remove))
        .current_dir(copy)
        .args(["build", "--quiet", "--keep-going", "--message-format=json"])
        .arg(format!("--manifest-path={}", selection.manifest))
        .args(&selection.package_flags)
        .args(&selection.flags)
        .envs([("CARGO_TARGET_DIR", target_directory), ("CARGO_BUILD_BUILD_DIR", target_directory)])
        .stdin(Stdio::null())
        .output()?;
    let mut build =
        BuildOutput { succeeded: output.status.success(), messages: BTreeMap::new(), output: String::new() };
    for CargoLine { message } in String::from_utf8_lossy(&output.stdout).lines().flat_map(serde_json::from_str) {
        build.output.extend(message.rendered);
        build.messages.entry(message.message).or_default().push(message.spans);
    }
    build.output += &String::from_utf8_lossy(&output.stderr);
    Ok(build)
}

impl BuildOutput {
    /// Returns the messages that occur more often than in `baseline`.
    fn find_new_messages<'a>(&'a self, baseline: &'a BuildOutput) -> impl Iterator<Item = &'a Vec<Vec<MessageSpan>>> {
        let is_new =
            |text: &String, occurrences: &Vec<_>| occurrences.len() > baseline.messages.get(text).map_or(0, Vec::len);
        self.messages
            .iter()
            .filter(move |(text, occurrences)| is_new(text, occurrences))
            .map(|(_, occurrences)| occurrences)
    }

    /// Whether the build succeeded with no messages beyond those of `baseline`.
    pub fn is_clean(&self, baseline: &BuildOutput) -> bool {
        self.succeeded && self.find_new_messages(baseline).next().is_none()
    }

    pub fn find_new_spans<'a>(&'a self, baseline: &'a BuildOutput) -> impl Iterator<Item = &'a MessageSpan> {
        self.find_new_messages(baseline).flatten().flatten()
    }
}
