//! `mutation.json`, in the format of mutation-testing-elements.

use crate::sources::Sources;
use crate::wording;
use faultseed_model::{
    CatchKind, EvaluatedFault, FileIndex, MissCause, Position, RunRecord, TestIndex, UnscoredReason, Verdict,
};
use serde::{Serialize, Serializer};
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MutationReport<'run> {
    schema_version: &'static str,
    thresholds: serde_json::Value,
    framework: serde_json::Value,
    files: BTreeMap<&'run str, MutatedFile<'run>>,
    test_files: BTreeMap<String, TestFile>,
}

#[derive(Serialize)]
struct MutatedFile<'run> {
    language: &'static str,
    source: &'run str,
    mutants: Mutants<'run>,
}

/// Converts each fault during serialization, so that no second copy of the faults is held in memory.
struct Mutants<'run> {
    sources: &'run Sources<'run>,
    faults: Vec<&'run EvaluatedFault>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Mutant<'run> {
    id: String,
    mutator_name: &'run str,
    description: &'run str,
    location: MutantLocation,
    replacement: &'run str,
    status: MutantStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    covered_by: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    killed_by: Vec<String>,
}

#[derive(Serialize)]
struct MutantLocation {
    start: Position,
    end: Position,
}

#[derive(Serialize)]
enum MutantStatus {
    Killed,
    Timeout,
    Survived,
    NoCoverage,
    CompileError,
    Ignored,
    Pending,
}

#[derive(Default, Serialize)]
struct TestFile {
    tests: Vec<TestDefinition>,
}

#[derive(Serialize)]
struct TestDefinition {
    id: String,
    name: String,
}

pub fn write(record: &RunRecord, out: &mut dyn Write) -> io::Result<()> {
    let sources = Sources::new(record);
    let faults = record.group_faults_by_file();
    let files = record.files.iter().zip(faults).filter(|(_, faults)| !faults.is_empty()).map(|(file, faults)| {
        let mutants = Mutants { sources: &sources, faults };
        (file.path.as_str(), MutatedFile { language: "rust", source: &file.text, mutants })
    });
    let mut test_files: BTreeMap<String, TestFile> = BTreeMap::new();
    for (index, test) in record.tests.iter().enumerate() {
        let target = test_files.entry(format!("{} {}", test.package, test.target)).or_default();
        target.tests.push(TestDefinition { id: index.to_string(), name: test.label() });
    }
    let report = MutationReport {
        schema_version: "2",
        thresholds: json!({ "high": 80, "low": 60 }),
        framework: json!({ "name": "cargo-faultseed", "version": record.tool_version }),
        files: files.collect(),
        test_files,
    };
    serde_json::to_writer(&mut *out, &report)?;
    writeln!(out)
}

impl Serialize for Mutants<'_> {
    fn serialize<Format: Serializer>(&self, serializer: Format) -> Result<Format::Ok, Format::Error> {
        serializer.collect_seq(self.faults.iter().map(|evaluated| create_mutant(self.sources, evaluated)))
    }
}

fn create_mutant<'run>(
    sources: &Sources<'_>,
    EvaluatedFault { fault, verdict, .. }: &'run EvaluatedFault,
) -> Mutant<'run> {
    let (status, status_reason) = match verdict {
        Verdict::Caught { how: CatchKind::Failure, .. } => (MutantStatus::Killed, None),
        Verdict::Caught { how: CatchKind::Hang, .. } => (MutantStatus::Timeout, None),
        Verdict::Caught { how, .. } => {
            (MutantStatus::Killed, Some(format!("the test {}", wording::describe_catch(*how))))
        }
        Verdict::Missed { cause: cause @ MissCause::NeverReached, .. } => {
            (MutantStatus::NoCoverage, Some(wording::describe_cause(cause)))
        }
        Verdict::Missed { cause, .. } => (MutantStatus::Survived, Some(wording::describe_cause(cause))),
        Verdict::Unscored(UnscoredReason::DoesNotCompile) => (MutantStatus::CompileError, None),
        Verdict::Unscored(reason) => (MutantStatus::Ignored, Some(wording::describe_unscored(reason))),
        Verdict::NotEvaluated => (MutantStatus::Pending, None),
    };
    let (covered_by, killed_by): (&[TestIndex], &[TestIndex]) = match verdict {
        Verdict::Caught { by, .. } => (by.as_slice(), by.as_slice()),
        Verdict::Missed { tests, .. } => (tests, &[]),
        _ => (&[], &[]),
    };
    let ids = |tests: &[TestIndex]| tests.iter().map(|test| test.0.to_string()).collect();
    let get_position = |offset| compute_position(sources, fault.file, offset);
    Mutant {
        id: fault.id.to_string(),
        mutator_name: &fault.operator,
        description: &fault.description,
        location: MutantLocation { start: get_position(fault.span.start), end: get_position(fault.span.end) },
        replacement: &fault.replacement,
        status,
        status_reason,
        covered_by: ids(covered_by),
        killed_by: ids(killed_by),
    }
}

/// `source` retains its byte-order mark, so readers count it as a column of line 1.
fn compute_position(sources: &Sources<'_>, file: FileIndex, offset: u32) -> Position {
    let Position { line, column } = sources.get_utf16_position(file, offset);
    let bom = line == 1 && sources.record.file(file).text.starts_with('\u{feff}');
    Position { line, column: column + u32::from(bom) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
    use serde_json::Value;

    fn render_file_json(record: &RunRecord) -> Value {
        let mut bytes = Vec::new();
        write(record, &mut bytes).unwrap();
        serde_json::from_slice::<Value>(&bytes).unwrap()["files"]["a.rs"].take()
    }

    /// Applies `mutant` to `source` with UTF-16 offsets, as a JavaScript reader does.
    fn apply_mutant(source: &str, mutant: &Value) -> String {
        let units: Vec<u16> = source.encode_utf16().collect();
        let offset = |end: &str| {
            let get_index = |key: &str| mutant["location"][end][key].as_u64().unwrap() as usize - 1;
            let lines = units.split_inclusive(|unit| *unit == u16::from(b'\n'));
            lines.take(get_index("line")).map(<[u16]>::len).sum::<usize>() + get_index("column")
        };
        let text = |units: &[u16]| String::from_utf16(units).unwrap();
        text(&units[..offset("start")]) + mutant["replacement"].as_str().unwrap() + &text(&units[offset("end")..])
    }

    #[test]
    fn replacement_at_location_reproduces_the_faulty_source() {
        for bom in ["", "\u{feff}"] {
            for newline in ["\n", "\r\n"] {
                let text = format!("{bom}f(\"🦀é\", a < b,{newline}\t\"字\", c + d){newline}last");
                let record = create_record()
                    .with_file("a.rs", &text)
                    .with_fault("<", "<=", create_caught_verdict())
                    .with_fault("+", "-", create_caught_verdict())
                    .with_fault(&format!("b,{newline}\t\"字\""), "0", create_caught_verdict())
                    .with_fault("last", "", create_caught_verdict());
                let file = render_file_json(&record);
                for (index, evaluated) in record.faults.iter().enumerate() {
                    assert_eq!(
                        apply_mutant(file["source"].as_str().unwrap(), &file["mutants"][index]),
                        evaluated.fault.apply(&text)
                    );
                }
            }
        }
    }

    #[test]
    fn each_verdict_maps_to_a_mutant_status() {
        let create_catch = |how| Verdict::Caught { how, by: None, output: String::new() };
        for (verdict, status) in [
            (create_caught_verdict(), "Killed"),
            (create_catch(CatchKind::Memory), "Killed"),
            (create_catch(CatchKind::Hang), "Timeout"),
            (create_missed_verdict(MissCause::Unchecked), "Survived"),
            (create_missed_verdict(MissCause::NeverReached), "NoCoverage"),
            (Verdict::Unscored(UnscoredReason::DoesNotCompile), "CompileError"),
            (Verdict::Unscored(UnscoredReason::NeedsRebuild), "Ignored"),
            (Verdict::NotEvaluated, "Pending"),
        ] {
            let record = create_record().with_file("a.rs", "a").with_fault("a", "b", verdict);
            assert_eq!(render_file_json(&record)["mutants"][0]["status"], status);
        }
    }
}
