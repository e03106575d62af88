//! Resolves the argument of `show` to a fault, a line or a function.

use camino::Utf8Path;
use faultseed_model::coverage::FunctionCoverage;
use faultseed_model::unmeasured::{UnmeasuredCode, UnmeasuredRange};
use faultseed_model::{Diagnostic, EvaluatedFault, FileIndex, LineIndex, RunRecord, Span};
use faultseed_report::sources::Sources;
use faultseed_report::text;
use std::collections::BTreeSet;

const MAX_LISTED_CANDIDATES: usize = 4;

pub enum ShowTarget<'run> {
    Fault(&'run EvaluatedFault),
    Function(&'run FunctionCoverage),
    Line(&'run FunctionCoverage, u32),
    /// An unmeasured line outside every measured function.
    UnmeasuredLine(UnmeasuredRange<'run>, u32),
}

impl<'run> ShowTarget<'run> {
    /// Resolves `name` in `record`. `root` is the workspace root, relative to the current directory.
    pub fn from_name(record: &'run RunRecord, name: &str, root: &Utf8Path) -> Result<ShowTarget<'run>, Diagnostic> {
        if let Some((path, line)) = parse_location(name) {
            return ShowTarget::from_line(record, find_path(record, path, root)?, line);
        }
        let filter_functions = |predicate: &dyn Fn(&str) -> bool| -> Vec<_> {
            record.coverage.functions.iter().filter(|function| predicate(&function.name)).collect()
        };
        let mut matches = filter_functions(&|candidate| candidate == name);
        if matches.is_empty() {
            matches =
                filter_functions(&|candidate| candidate.strip_suffix(name).is_some_and(|owner| owner.ends_with("::")));
        }
        match matches[..] {
            [function] => Ok(ShowTarget::Function(function)),
            [] if name.chars().all(|character| character.is_ascii_hexdigit()) => {
                find_fault(record, name).map(ShowTarget::Fault)
            }
            [] => Err(Diagnostic::usage(format!("the saved run has no fault or function `{name}`")).help(
                "pass a fault id, a function name as printed in the report, or a location such as src/lib.rs:42",
            )),
            _ => {
                let sources = Sources::new(record);
                let describe_function = |function: &&FunctionCoverage| {
                    format!("`{}` at {}", function.name, sources.locate(function.file, function.span))
                };
                let candidates = text::format_name_list(
                    matches.iter().take(MAX_LISTED_CANDIDATES).map(describe_function),
                    matches.len(),
                );
                Err(Diagnostic::usage(format!(
                    "name `{name}` is ambiguous: it matches {}",
                    text::format_count(matches.len(), "function")
                ))
                .help(format!("pass the full name or the location of one: {candidates}")))
            }
        }
    }

    fn from_line(record: &'run RunRecord, path: &Utf8Path, line: u32) -> Result<ShowTarget<'run>, Diagnostic> {
        let function = match (0..).map(FileIndex).zip(&record.files).find(|(_, file)| file.path == path) {
            Some((index, file)) => {
                let lines = LineIndex::new(&file.text);
                if !(1..=lines.line_count()).contains(&line) {
                    return Err(Diagnostic::usage(format!("`{path}` has no line {line} in the saved run"))
                        .help("if the file has changed, repeat the run first"));
                }
                find_enclosing_function(record, index, lines.get_line_span(line))
            }
            None => Err(create_outside_function_error(path, line)),
        };
        function.map(|function| ShowTarget::Line(function, line)).or_else(|error| {
            let range = UnmeasuredCode::new(record).find_range(path, line).cloned();
            range.map(|range| ShowTarget::UnmeasuredLine(range, line)).ok_or(error)
        })
    }
}

fn create_outside_function_error(path: &Utf8Path, line: u32) -> Diagnostic {
    Diagnostic::usage(format!("{path}:{line} is not inside a measured function"))
        .help("tests and declarations have no coverage; `report --format unmeasured` lists the unmeasured code")
}

/// Parses `path:line` or `path:line:column`.
fn parse_location(name: &str) -> Option<(&Utf8Path, u32)> {
    let split_number =
        |text| str::rsplit_once(text, ':').and_then(|(path, last)| Some((path, last.parse::<u32>().ok()?)));
    let (path, last) = split_number(name)?;
    let (path, line) = split_number(path).unwrap_or((path, last));
    Some((path.into(), line))
}

/// `path` is relative to the current directory or to the workspace root, or is a unique suffix of a file's path.
fn find_path<'run>(record: &'run RunRecord, path: &Utf8Path, root: &Utf8Path) -> Result<&'run Utf8Path, Diagnostic> {
    let paths = record.files.iter().map(|file| &file.path).chain(record.unseeded.iter().map(|code| &code.path));
    let paths: BTreeSet<&Utf8Path> = paths.map(|path| path.as_path()).collect();
    let filter_files = |predicate: &dyn Fn(&Utf8Path) -> bool| -> Vec<&'run Utf8Path> {
        paths.iter().copied().filter(|candidate| predicate(candidate)).collect()
    };
    let canonical_path = path.canonicalize().ok();
    let mut matches = filter_files(&|candidate| {
        canonical_path.is_some() && root.join(candidate).canonicalize().ok() == canonical_path
    });
    // Several symlinks may lead to one file.
    if matches.is_empty() || matches.contains(&path) {
        matches = filter_files(&|candidate| candidate == path);
    }
    if matches.is_empty() {
        matches = filter_files(&|candidate| candidate.ends_with(path));
    }
    match matches[..] {
        [file] => Ok(file),
        [] => Err(Diagnostic::usage(format!("the saved run has no data for `{path}`"))
            .help("test code is not measured; pass a source file of a library or a binary")),
        _ => {
            let paths = matches.iter().take(MAX_LISTED_CANDIDATES).map(|path| path.as_str());
            Err(Diagnostic::usage(format!(
                "path `{path}` is ambiguous: it matches {}",
                text::format_count(matches.len(), "file")
            ))
            .help(format!("pass a longer path: {}", text::format_name_list(paths, matches.len()))))
        }
    }
}

/// Returns the innermost function that overlaps `span` in `file`.
pub fn find_enclosing_function(
    record: &RunRecord,
    file: FileIndex,
    span: Span,
) -> Result<&FunctionCoverage, Diagnostic> {
    let overlaps_span = |function: &&FunctionCoverage| {
        function.file == file && function.span.start <= span.end && span.start < function.span.end
    };
    record.coverage.functions.iter().filter(overlaps_span).min_by_key(|function| function.span.size()).ok_or_else(
        || {
            let location = Sources::new(record).locate(file, span);
            let faults = record.faults.iter().map(|evaluated| &evaluated.fault);
            let faults = Vec::from_iter(faults.filter(|fault| fault.file == file && fault.span.overlaps(span)));
            let Some(first) = faults.first() else {
                return create_outside_function_error(location.path, location.start.line);
            };
            let ids = faults.iter().take(MAX_LISTED_CANDIDATES).map(|fault| fault.id.to_string());
            let (path, line, name) = (location.path, location.start.line, &first.function);
            Diagnostic::usage(format!("{path}:{line} is in `{name}`, which has faults but no coverage"))
                .help(format!("pass the id of a fault, without `--dot`: {}", text::format_name_list(ids, faults.len())))
        },
    )
}

/// Returns the fault whose id starts with `prefix`, if there is exactly one.
pub fn find_fault<'run>(record: &'run RunRecord, prefix: &str) -> Result<&'run EvaluatedFault, Diagnostic> {
    let normalized_prefix = prefix.trim().to_ascii_lowercase();
    let matches: Vec<_> = record
        .faults
        .iter()
        .filter(|evaluated| evaluated.fault.id.to_string().starts_with(&normalized_prefix))
        .collect();
    match matches[..] {
        [evaluated] => Ok(evaluated),
        [] => Err(Diagnostic::usage(format!("the saved run has no fault `{prefix}`"))
            .help("use an id from the run's output; if the fault's function has changed, repeat the run first")),
        _ => {
            let ids = text::format_name_list(
                matches.iter().take(MAX_LISTED_CANDIDATES).map(|evaluated| evaluated.fault.id.to_string()),
                matches.len(),
            );
            Err(Diagnostic::usage(format!(
                "id prefix `{prefix}` is ambiguous: it matches {}",
                text::format_count(matches.len(), "fault")
            ))
            .help(format!("pass a longer prefix: {ids}")))
        }
    }
}
