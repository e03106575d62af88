//! Checks that each executable line that rustc compiles is measured, or is listed as unmeasured.
//!
//! The reference is the MIR of the crate's targets, which is independent of fault discovery: a line is executable if a
//! call, a branch or a checked operation starts on it.

use crate::corpus::{self, BinaryArgs};
use crate::measure::{capture_stdout, create_tool_command, measure_command, print_header, print_row};
use crate::result::TaskResult;
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use faultseed_model::coverage::Criterion;
use faultseed_model::{LineIndex, RunRecord, Span};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

#[derive(Args)]
pub struct LinesArgs {
    /// Single-package crates as `name`, `name@version` or a directory
    #[arg(required = true)]
    crates: Vec<String>,
    #[command(flatten)]
    binary: BinaryArgs,
}

type Lines = BTreeSet<(Utf8PathBuf, u32)>;

pub fn check_lines(arguments: LinesArgs) -> TaskResult {
    let faultseed = arguments.binary.resolve_path()?;
    print_header(&["Crate", "Executable lines", "Measured", "Listed as unmeasured", "Neither"])?;
    let mut invisible = Vec::new();
    for spec in &arguments.crates {
        let directory = corpus::fetch_crate(spec)?;
        let executable = list_executable_lines(&directory)?;
        let mut command = create_tool_command(&faultseed, "faultseed", &directory);
        measure_command(command.args(["coverage", "--no-doctests"]))?.require_exit_code(&[0])?;
        let record: RunRecord =
            serde_json::from_slice(&fs_err::read(directory.join("target/faultseed/report/run.json"))?)?;
        let listed: Lines =
            record.unseeded.iter().flat_map(|code| code.lines().map(|line| (code.path.clone(), line))).collect();
        let measured = &(&executable & &list_measured_lines(&record)) - &listed;
        let neither = &(&executable - &measured) - &listed;
        let share = 100.0 * measured.len() as f64 / executable.len().max(1) as f64;
        let counts = [executable.len(), (&executable & &listed).len(), neither.len()].map(|count| count.to_string());
        let [total, listed_count, neither_count] = counts;
        print_row(&[spec.clone(), total, format!("{} ({share:.1}%)", measured.len()), listed_count, neither_count])?;
        invisible.extend(neither.iter().map(|(path, line)| format!("{spec} {path}:{line}")));
    }
    writeln!(std::io::stdout(), "{}", invisible.join("\n"))?;
    if invisible.is_empty() { Ok(()) } else { Err("some lines are neither measured nor listed".into()) }
}

/// Returns the lines of the functions with statement coverage, and of the constants with faults.
fn list_measured_lines(record: &RunRecord) -> Lines {
    let mut lines = Lines::new();
    for (index, file) in record.files.iter().enumerate() {
        let (line_index, mut spans) = (LineIndex::new(&file.text), BTreeSet::<(u32, u32)>::new());
        spans.extend(file.functions.iter().map(|function| (function.span.start, function.span.end)));
        for function in record.coverage.functions.iter().filter(|function| function.file.0 as usize == index) {
            let Span { start, end } = function.span;
            if function.unmeasured.contains_key(&Criterion::Statement) {
                spans.remove(&(start, end));
            }
        }
        for (start, end) in spans {
            let range = line_index.get_line_number(start)..=line_index.get_line_number(end);
            lines.extend(range.map(|line| (file.path.clone(), line)));
        }
    }
    lines
}

/// Compiles the library and binaries as they are, and for their unit tests, which expand the exported macros.
fn list_executable_lines(directory: &Utf8Path) -> TaskResult<Lines> {
    let run_cargo = |arguments: &[&str]| capture_stdout(corpus::create_cargo_command(directory).args(arguments));
    let metadata: serde_json::Value =
        serde_json::from_str(&run_cargo(&["metadata", "--no-deps", "--format-version=1"])?)?;
    let output_directory = tempfile::tempdir()?;
    let (mir_path, mut lines) = (output_directory.path().join("crate.mir"), Lines::new());
    for target in metadata["packages"][0]["targets"].as_array().into_iter().flatten() {
        let name = target["name"].as_str().unwrap_or_default();
        let flag = match target["kind"][0].as_str() {
            Some("bin") if target["required-features"].is_null() => format!("--bin={name}"),
            Some("lib" | "rlib" | "proc-macro") => "--lib".to_owned(),
            _ => continue,
        };
        for (profile, is_test) in [("--profile=dev", false), ("--profile=test", true)] {
            let mut command = corpus::create_cargo_command(directory);
            command.env("RUSTC_BOOTSTRAP", name.replace('-', "_")).args(["rustc", &flag, profile, "--"]);
            capture_stdout(command.arg(format!("--emit=mir={}", mir_path.display())).arg("-Zmir-include-spans=on"))?;
            let compiled = parse_mir(&fs_err::read_to_string(&mir_path)?, directory);
            lines.extend(if is_test {
                &compiled & &list_exported_macro_lines(directory, &compiled)?
            } else {
                compiled
            });
        }
    }
    Ok(lines)
}

/// Returns the start of each terminator other than a drop or a jump, in the files under `directory`. Leaves out derived
/// functions, and the code that an attribute generates, since neither has a line of its own.
fn parse_mir(mir: &str, directory: &Utf8Path) -> Lines {
    let mut sources: BTreeMap<Utf8PathBuf, Vec<String>> = BTreeMap::new();
    let mut parse_written_location = |text: &str| {
        let mut parts = text.split(':');
        let path = Some(faultseed_model::normalize_path(parts.next()?.into())).filter(|path| path.is_relative())?;
        let number: u32 = parts.next()?.parse().ok()?;
        let source = sources.entry(path.clone()).or_insert_with(|| {
            fs_err::read_to_string(directory.join(&path)).unwrap_or_default().lines().map(str::to_owned).collect()
        });
        (!source.get(number as usize - 1)?.trim_start().starts_with("#[")).then_some((path, number))
    };
    let (mut lines, mut is_in_function) = (Lines::new(), false);
    for line in mir.lines() {
        if line.starts_with(char::is_alphabetic) {
            let owner = line.split_once("<impl at ").map(|(_, location)| parse_written_location(location));
            is_in_function = line.starts_with("fn ") && owner != Some(None);
        }
        let Some((statement, comment)) = line.trim().rsplit_once("// scope ") else { continue };
        if is_in_function
            && statement.contains(" -> ")
            && !statement.starts_with("drop(")
            && !statement.starts_with("goto ")
        {
            lines.extend(comment.split_once(" at ").and_then(|(_, location)| parse_written_location(location)));
        }
    }
    lines
}

/// Returns the lines of the `#[macro_export]` definitions in the files of `compiled`.
fn list_exported_macro_lines(directory: &Utf8Path, compiled: &Lines) -> TaskResult<Lines> {
    let mut lines = Lines::new();
    for path in BTreeSet::from_iter(compiled.iter().map(|(path, _)| path)) {
        for item in syn::parse_file(&fs_err::read_to_string(directory.join(path))?)?.items {
            if let syn::Item::Macro(item) = item
                && item.attrs.iter().any(|attribute| attribute.path().is_ident("macro_export"))
            {
                let span = item.mac.delimiter.span().join();
                lines.extend((span.start().line..=span.end().line).map(|line| (path.clone(), line as u32)));
            }
        }
    }
    Ok(lines)
}
