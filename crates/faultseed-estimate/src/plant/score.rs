//! Parses a review's findings, and classifies each as a planted or a real fault.

use super::key::{PlantKey, PlantedFault};
use crate::experiment::Experiment;
use crate::location::SourceLocation;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::toml_file::find_closest_name;
use faultseed_model::{Diagnostic, Span};
use std::collections::BTreeSet;

/// A line of the planted copy at which a reviewer reported a fault.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct ReviewFinding {
    pub file: Utf8PathBuf,
    pub line: u32,
}

pub struct ReviewScore {
    /// The indexes in [`PlantKey::planted`] of the faults that were found.
    pub found_indexes: BTreeSet<usize>,
    /// The findings that match no planted fault.
    pub real_findings: Vec<ReviewFinding>,
    pub experiment: Experiment,
}

/// Matches each finding to the nearest planted fault that is at most `max_distance` lines away.
pub fn score_findings(key: &PlantKey, findings: BTreeSet<ReviewFinding>, max_distance: u32) -> ReviewScore {
    let (mut found_indexes, mut real_findings) = (BTreeSet::new(), Vec::new());
    for finding in findings {
        let file_faults = key.planted.iter().enumerate().filter(|(_, fault)| fault.file == finding.file);
        match file_faults.map(|(index, fault)| (compute_line_distance(fault, finding.line), index)).min() {
            Some((distance, index)) if distance <= max_distance => drop(found_indexes.insert(index)),
            _ => real_findings.push(finding),
        }
    }
    let [seeded, caught, found] =
        [key.planted.len(), found_indexes.len(), real_findings.len()].map(|count| count as u64);
    ReviewScore { found_indexes, real_findings, experiment: Experiment { seeded, caught, found } }
}

fn compute_line_distance(fault: &PlantedFault, line: u32) -> u32 {
    fault.lines.start().saturating_sub(line).max(line.saturating_sub(*fault.lines.end()))
}

/// Reads one finding per line of `path`, skipping blank lines and `#` comments.
pub fn read_findings(path: &Utf8Path, key: &PlantKey) -> Result<Vec<ReviewFinding>, Diagnostic> {
    let text = fs_err::read_to_string(path).map_err(|error| {
        Diagnostic::usage(format!("cannot read `{path}`")).cause(error).help("name a text file, saved as UTF-8")
    })?;
    let (mut findings, mut offset) = (Vec::new(), 0);
    for line in text.split(['\r', '\n']) {
        let span = Span::from(offset..offset + line.len());
        offset += line.len() + 1;
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() && !line.starts_with('#') {
            findings.push(parse_finding(line, key).map_err(|error| error.with_location(path, &text, span))?);
        }
    }
    Ok(findings)
}

/// Parses `file:line` at the start of `text`, ignoring a leading list marker and any trailing comment.
pub fn parse_finding(text: &str, key: &PlantKey) -> Result<ReviewFinding, Diagnostic> {
    let text = text.trim_start_matches(['-', '*', '`', '"', ' ', '\t']);
    let location_end = text.match_indices(':').find_map(|(colon, _)| {
        let number = text[colon + 1..].trim_start();
        let rest = number.trim_start_matches(|digit: char| digit.is_ascii_digit());
        (rest.len() < number.len()).then_some(text.len() - rest.len())
    });
    let SourceLocation { file, line: Some(line) } = SourceLocation::parse(&text[..location_end.unwrap_or(0)]) else {
        return Err(Diagnostic::usage(format!("invalid finding `{text}`"))
            .help("write it as FILE:LINE, such as src/lib.rs:42; a file of findings goes after `--findings`"));
    };
    // The path may start above the copy's root, so each suffix is tried.
    let mut suffixes = (0..file.iter().count()).map(|skipped| file.iter().skip(skipped).collect::<Utf8PathBuf>());
    let Some((path, line_count)) = suffixes.find_map(|suffix| key.files.get_key_value(&suffix)) else {
        let mut paths = key.files.keys().map(|path| path.as_str());
        let closest = find_closest_name(file.as_str(), paths.clone());
        let suggestion = paths.find(|path| Utf8Path::new(path).ends_with(&file)).or(closest);
        let help =
            suggestion.map_or("give its path from the copy's root".into(), |path| format!("did you mean `{path}`?"));
        return Err(Diagnostic::usage(format!("the planted copy has no file `{file}`")).help(help));
    };
    if !(1..=*line_count).contains(&line) {
        return Err(Diagnostic::usage(format!("`{path}` has no line {line}")).help("use the line numbers of the copy"));
    }
    Ok(ReviewFinding { file: path.clone(), line })
}
