//! Reads rustc's JSON diagnostics, and maps their spans to insertions.

use faultseed_model::Span;
use faultseed_model::seeding::{Insertion, InsertionKind, MappedFunction};
use serde::Deserialize;
use std::io::{self, BufRead, BufReader};
use std::ops::ControlFlow;
use std::process::{Command, ExitStatus, Stdio};

/// One line of rustc's JSON output: a diagnostic or an artifact notification.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RustcMessage {
    pub artifact: Option<String>,
    pub emit: Option<String>,
    /// Set in the report from which cargo computes its `unused_dependencies` lint.
    pub unused_extern_names: Option<Vec<String>>,
    level: String,
    pub message: String,
    spans: Vec<RustcSpan>,
    children: Vec<RustcMessage>,
}

#[derive(Debug, Deserialize)]
struct RustcSpan {
    file_name: String,
    byte_start: u32,
    byte_end: u32,
    is_primary: bool,
    label: Option<String>,
    expansion: Option<Box<MacroExpansion>>,
}

#[derive(Debug, Deserialize)]
struct MacroExpansion {
    span: RustcSpan,
}

/// Runs `rustc` and passes each line of its stderr to `handle_line`. If that breaks, kills rustc and returns `None`.
pub fn read_diagnostics(
    rustc: &mut Command,
    mut handle_line: impl FnMut(&[u8], Option<RustcMessage>) -> io::Result<ControlFlow<()>>,
) -> io::Result<Option<ExitStatus>> {
    let mut child = rustc.stderr(Stdio::piped()).spawn()?;
    for line in BufReader::new(child.stderr.take().expect("stderr is piped")).split(b'\n') {
        let mut line = line?;
        line.push(b'\n');
        if handle_line(&line, serde_json::from_slice(&line).ok())?.is_break() {
            child.kill()?;
            return child.wait().map(|_| None);
        }
    }
    child.wait().map(Some)
}

impl RustcMessage {
    pub fn is_warning(&self) -> bool {
        self.level == "warning"
    }

    pub fn is_error(&self) -> bool {
        self.level.starts_with("error")
    }

    pub fn has_note(&self, suffix: &str) -> bool {
        self.children.iter().any(|child| child.message.ends_with(suffix))
    }

    /// Returns the file name and span of each location in the diagnostic, primary spans first.
    pub fn collect_spans(&self) -> Vec<(&str, Span)> {
        let (primary, secondary): (Vec<_>, Vec<_>) = self.spans.iter().partition(|span| span.is_primary);
        let notes = self.children.iter().filter(|child| child.level == "note").flat_map(|child| &child.spans);
        // Rustc labels an arbitrary later use of a borrow. A use in an arm is usually a copy of one in the original code.
        let is_cause = |span: &&RustcSpan| !span.label.as_ref().is_some_and(|label| label.contains(" later "));
        let related = secondary.into_iter().filter(is_cause).chain(notes).filter(|_| self.is_error());
        let with_macro_call_sites = |span| {
            std::iter::successors(Some(span), |span: &&RustcSpan| {
                span.expansion.as_ref().map(|expansion| &expansion.span)
            })
        };
        (primary.into_iter().chain(related).flat_map(with_macro_call_sites))
            .map(|span| (span.file_name.as_str(), Span { start: span.byte_start, end: span.byte_end }))
            .collect()
    }
}

/// Returns the index of the innermost function that contains `span`.
pub fn find_function_index(functions: &[MappedFunction], span: Span) -> Option<usize> {
    let enclosing = functions.iter().enumerate().filter(|(_, function)| function.span.contains(span));
    enclosing.min_by_key(|(_, function)| function.span.size()).map(|(index, _)| index)
}

/// Returns the fault arm that contains `span`.
pub fn find_arm<'map>(insertions: &[&'map Insertion], span: Span) -> Option<&'map Insertion> {
    insertions.iter().copied().find(|insertion| insertion.kind == InsertionKind::Arm && insertion.span.contains(span))
}

/// Returns the probe that is the innermost insertion around `span`, or else the probe whose span equals `span`.
pub fn find_probe<'map>(insertions: &[&'map Insertion], span: Span) -> Option<&'map Insertion> {
    let enclosing = (insertions.iter().copied())
        .filter(|insertion| insertion.span.contains(span) && insertion.span != span)
        .min_by_key(|insertion| insertion.span.size());
    let exact = insertions.iter().copied().find(|insertion| insertion.span == span);
    [enclosing, exact].into_iter().flatten().find(|insertion| insertion.kind == InsertionKind::Probe)
}
