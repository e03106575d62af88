//! JUnit XML: a suite for each file, and a case for each fault, which fails if the fault was missed.

use crate::diff::Diff;
use crate::sources::Sources;
use crate::{estimate, text, unmeasured, wording};
use faultseed_model::statistics::GateOutcome;
use faultseed_model::{BaselineStatus, EvaluatedFault, RunRecord, Test, Verdict};

enum CaseOutcome {
    Passed,
    Failed { message: String, details: String },
    Errored { message: String, details: String },
    Skipped(String),
}

struct JunitCase {
    name: String,
    outcome: CaseOutcome,
}

pub fn render_junit(record: &RunRecord) -> String {
    let sources = Sources::new(record);
    let files = record.faults.chunk_by(|a, b| a.fault.file == b.fault.file).map(|faults| {
        let path = record.to_repository_path(&record.file(faults[0].fault.file).path);
        (path, faults.iter().map(|evaluated| create_fault_case(&sources, evaluated)).collect::<Vec<_>>())
    });
    let failing: Vec<JunitCase> = record.tests.iter().filter_map(create_baseline_case).collect();
    let baseline = (!failing.is_empty()).then(|| ("tests with no fault seeded".to_owned(), failing));
    let unexamined = Some(list_unexamined_cases(&sources)).filter(|cases| !cases.is_empty());
    let unexamined = unexamined.map(|cases| ("not examined".to_owned(), cases));
    let suites: Vec<(String, Vec<JunitCase>)> = baseline.into_iter().chain(unexamined).chain(files).collect();

    let totals = format_counts(suites.iter().flat_map(|(_, cases)| cases));
    let mut xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"faultseed\" {totals}>\n");
    for (name, cases) in &suites {
        let name = escape_attribute(name);
        let skipped = cases.iter().filter(|case| matches!(case.outcome, CaseOutcome::Skipped(_))).count();
        xml += &format!("  <testsuite name=\"{name}\" {} skipped=\"{skipped}\">\n", format_counts(cases.iter()));
        for case in cases {
            let format_element = |tag: &str, message: &str, details: &str| {
                let details =
                    quick_xml::escape::escape(text::escape_log_commands(&text::escape_control_characters(details)));
                format!("<{tag} message=\"{}\">{details}</{tag}>", escape_attribute(message))
            };
            let outcome = match &case.outcome {
                CaseOutcome::Passed => String::new(),
                CaseOutcome::Failed { message, details } => format_element("failure", message, details),
                CaseOutcome::Errored { message, details } => format_element("error", message, details),
                CaseOutcome::Skipped(reason) => format_element("skipped", reason, ""),
            };
            xml += &format!(
                "    <testcase classname=\"{name}\" name=\"{}\">{outcome}</testcase>\n",
                escape_attribute(&case.name)
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn escape_attribute(value: &str) -> String {
    quick_xml::escape::escape(text::to_single_line(value)).into_owned()
}

fn format_counts<'suite>(cases: impl Iterator<Item = &'suite JunitCase> + Clone) -> String {
    let failures = cases.clone().filter(|case| matches!(case.outcome, CaseOutcome::Failed { .. })).count();
    let errors = cases.clone().filter(|case| matches!(case.outcome, CaseOutcome::Errored { .. })).count();
    format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\"", cases.count())
}

fn create_fault_case(sources: &Sources<'_>, evaluated: &EvaluatedFault) -> JunitCase {
    let fault = &evaluated.fault;
    let outcome = match &evaluated.verdict {
        Verdict::Caught { .. } => CaseOutcome::Passed,
        Verdict::Missed { .. } if let Some(reason) = &evaluated.accepted => {
            CaseOutcome::Skipped(format!("accepted: {reason}"))
        }
        Verdict::Missed { cause, .. } => CaseOutcome::Failed {
            message: wording::describe_cause(cause),
            details: format!("{}\n{}", sources.locate_fault(fault), Diff::from_fault(sources, fault)),
        },
        Verdict::Unscored(reason) => CaseOutcome::Skipped(wording::describe_unscored(reason)),
        Verdict::NotEvaluated => CaseOutcome::Skipped("not evaluated".into()),
    };
    // CI services track a case by its name, so the name has the stable id and no line number.
    JunitCase { name: format!("{}: {} ({})", fault.function, fault.description, fault.id), outcome }
}

/// Returns an error for each gate that the run could not decide, and a skipped case for each unexamined change.
fn list_unexamined_cases(sources: &Sources<'_>) -> Vec<JunitCase> {
    let (record, assessment) = (sources.record, &sources.record.estimate);
    let undecided = assessment
        .gates
        .iter()
        .filter(|result| matches!(result.outcome, GateOutcome::Incomplete | GateOutcome::Unmeasured));
    let gates = undecided.map(|result| JunitCase {
        name: estimate::format_gate_name(&result.gate),
        outcome: CaseOutcome::Errored { message: estimate::describe_gate(assessment, result), details: String::new() },
    });
    let changes = sources.get_unmeasured().list_unexamined_changes().into_iter().map(|change| {
        let (first, last) = unmeasured::get_line_bounds(&change);
        JunitCase {
            name: record.to_repository_path(change.range.path) + &unmeasured::format_line_suffix(first, last),
            outcome: CaseOutcome::Skipped(unmeasured::describe_range(&change.range)),
        }
    });
    gates.chain(changes).collect()
}

fn create_baseline_case(test: &Test) -> Option<JunitCase> {
    let (BaselineStatus::Fails { output }
    | BaselineStatus::Flaky { output }
    | BaselineStatus::FailsWithOtherTests { output }) = &test.baseline_status
    else {
        return None;
    };
    let outcome = CaseOutcome::Errored {
        message: wording::describe_baseline_status(&test.baseline_status),
        details: output.clone(),
    };
    Some(JunitCase { name: test.label(), outcome })
}
