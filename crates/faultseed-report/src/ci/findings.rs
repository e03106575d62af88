//! Misses as findings on lines of code: GitHub annotations, SARIF and GitLab Code Quality.

use super::markdown::encode_url_path;
use crate::diff::Diff;
use crate::misses::{self, Miss};
use crate::sources::Sources;
use crate::{text, unmeasured, wording};
use faultseed_model::unmeasured::UnexaminedChange;
use faultseed_model::{MissCause, RunRecord};
use serde_json::{Value, json};

/// GitHub's limit on the annotations of each level shown for one step.
const MAX_ANNOTATIONS: usize = 10;
/// GitHub's limit on the results kept from one SARIF upload.
const MAX_SARIF_RESULTS: usize = 5000;

/// Renders GitHub workflow commands that annotate the highest-ranked new misses, and unexamined changed lines.
pub fn render_annotations(record: &RunRecord) -> String {
    let sources = Sources::new(record);
    let escape =
        |data: &str| text::escape_log_commands(data).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let escape_property = |value: &str| escape(value).replace(':', "%3A").replace(',', "%2C");
    let format_annotation = |miss: Miss<'_>| {
        let location = sources.locate_fault(miss.fault);
        let (start, end) = (location.start, location.end);
        let file = escape_property(&text::escape_control_characters(&record.to_repository_path(location.path)));
        let columns =
            if start.line == end.line { format!(",col={},endColumn={}", start.column, end.column) } else { "".into() };
        let title = escape_property(&format!("Missed fault {}", wording::format_short_id(miss.fault.id)));
        let body = escape(&format!(
            "{}\n{}",
            describe_miss(&miss),
            Diff::from_fault(&sources, miss.fault).to_string().trim_end()
        ));
        format!("::warning file={file},line={},endLine={}{columns},title={title}::{body}\n", start.line, end.line)
    };
    let format_notice = |change: UnexaminedChange<'_>| {
        let file = escape_property(&text::escape_control_characters(&record.to_repository_path(change.range.path)));
        let (first, last) = unmeasured::get_line_bounds(&change);
        let body = escape(&text::to_single_line(&unmeasured::describe_range(&change.range)));
        format!("::notice file={file},line={first},endLine={last},title=Not examined::{body}\n")
    };
    let groups = misses::group_new_misses(&sources).into_iter().take(MAX_ANNOTATIONS);
    let changes = sources.get_unmeasured().list_unexamined_changes().into_iter().take(MAX_ANNOTATIONS);
    groups.map(|group| format_annotation(group.representative)).chain(changes.map(format_notice)).collect()
}

fn describe_miss(miss: &Miss<'_>) -> String {
    let line = format!("{}: {}", wording::describe_change(miss.fault), wording::describe_cause(miss.cause));
    text::truncate_text(&text::to_single_line(&line), 1000).into_owned()
}

/// Returns the rule id and the short description for `cause`.
fn get_rule(cause: &MissCause) -> (&'static str, &'static str) {
    match cause {
        MissCause::NeverReached => ("faultseed/never-reached", "No test reaches this code"),
        MissCause::NeverDiffered { .. } => ("faultseed/never-differed", "No test has an input that exposes this fault"),
        MissCause::Unchecked => ("faultseed/unchecked", "No test checks this value"),
        MissCause::Reached => ("faultseed/reached", "The tests pass with this fault"),
    }
}

/// Returns all misses: new ones first, and then in rank order.
fn list_misses<'run>(sources: &Sources<'run>) -> Vec<Miss<'run>> {
    let mut all: Vec<Miss<'run>> =
        misses::group_misses(sources).iter().flat_map(|group| group.members().copied()).collect();
    all.sort_by_key(|miss| !miss.is_new);
    all
}

/// Renders SARIF 2.1.0, for code scanning.
pub fn render_sarif(record: &RunRecord) -> String {
    let sources = Sources::new(record);
    let missing_input = "the tests lack an input on which the faulty code differs".into();
    let rules = [
        MissCause::NeverReached,
        MissCause::NeverDiffered { missing_input },
        MissCause::Unchecked,
        MissCause::Reached,
    ]
    .map(|cause| {
        let (id, summary) = get_rule(&cause);
        let explanation =
            format!("A fault was seeded here and the tests missed it: {}.", wording::describe_cause(&cause));
        json!({
            "id": id,
            "shortDescription": { "text": summary },
            "fullDescription": { "text": explanation },
            "help": { "text": format!("{explanation} `cargo faultseed show ID` shows the fault and its tests.") },
        })
    });
    let create_result = |miss: &Miss<'_>| {
        let fault = miss.fault;
        let [start, end] =
            [fault.span.start, fault.span.end].map(|offset| sources.get_utf16_position(fault.file, offset));
        // In a SARIF message, braces delimit placeholders and brackets delimit links.
        let escaped = describe_miss(miss).replace('{', "{{").replace('}', "}}");
        let escaped = escaped.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
        json!({
            "ruleId": get_rule(miss.cause).0,
            "level": if miss.is_new && fault.low_priority.is_none() { "warning" } else { "note" },
            "message": { "text": format!("Missed fault {}: {escaped}", wording::format_short_id(fault.id)) },
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": encode_url_path(&record.to_repository_path(&record.file(fault.file).path)) },
                "region": {
                    "startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column,
                },
            }}],
            "partialFingerprints": { "primaryLocationLineHash": format!("{}:1", fault.id) },
        })
    };
    let misses = list_misses(&sources);
    let truncation_note = (misses.len() > MAX_SARIF_RESULTS)
        .then(|| format!("Only the most important {MAX_SARIF_RESULTS} of {} misses are listed.", misses.len()));
    let unexamined_note = unmeasured::summarize_changes(&sources.get_unmeasured().list_unexamined_changes());
    let notes = truncation_note.into_iter().chain(unexamined_note.map(|summary| summary + "."));
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "cargo-faultseed", "version": record.tool_version, "rules": rules } },
            "invocations": [{
                "executionSuccessful": record.count_verdicts().scored_count() > 0 || record.faults.is_empty(),
                "toolExecutionNotifications":
                    Vec::from_iter(notes.map(|note| json!({ "level": "note", "message": { "text": note } }))),
            }],
            "columnKind": "utf16CodeUnits",
            "results": misses.iter().take(MAX_SARIF_RESULTS).map(create_result).collect::<Value>(),
        }],
    });
    format!("{log:#}\n")
}

/// Renders GitLab's Code Quality report.
pub fn render_code_quality(record: &RunRecord) -> String {
    let sources = Sources::new(record);
    let create_finding = |miss: &Miss<'_>| {
        let location = sources.locate_fault(miss.fault);
        json!({
            "type": "issue",
            "check_name": get_rule(miss.cause).0,
            "description": format!("Missed fault: {}", describe_miss(miss)),
            "categories": ["Bug Risk"],
            "fingerprint": miss.fault.id,
            "severity": if miss.is_new && miss.fault.low_priority.is_none() { "major" } else { "minor" },
            "location": {
                "path": record.to_repository_path(location.path),
                "lines": { "begin": location.start.line, "end": location.end.line },
            },
        })
    };
    format!("{:#}\n", list_misses(&sources).iter().map(create_finding).collect::<Value>())
}
