//! Renders the engine's events, as status lines for people and as JSON for `--message-format json`.

use crate::text::{format_count, format_name_list};
use camino::Utf8Path;
use faultseed_model::event::Event;
use faultseed_model::{BaselineStatus, RunRecord};
use serde_json::{Value, json};
use std::time::Duration;

/// A line in cargo's style.
pub struct StatusLine {
    pub verb: &'static str,
    pub message: String,
}

/// None for an event that has no line of its own.
pub fn render_status(event: Event<'_>) -> Option<StatusLine> {
    let format_faults = |count: usize| format_count(count, "fault");
    let (verb, message) = match event {
        Event::PhaseStarted(_)
        | Event::Progress { .. }
        | Event::BuildProgress { .. }
        | Event::FaultEvaluated { .. } => return None,
        Event::WaitingForLock { directory } => ("Waiting", format!("for another faultseed to finish with {directory}")),
        Event::BuildStarted { workspace, has_faults: true } => {
            ("Building", format!("{workspace} with its faults seeded"))
        }
        Event::BuildStarted { workspace, has_faults: false } => ("Building", format!("{workspace} with probes")),
        Event::RunReused => ("Reusing", "the last run, as nothing has changed; `--fresh` runs it again".into()),
        Event::TracingUnavailable { has_sandbox } => {
            let sandbox = if has_sandbox { "" } else { ", and faults run without a sandbox" };
            (
                "Untraced",
                format!("syscalls are not traced, so each catch is confirmed alone, no verdict is cached{sandbox}"),
            )
        }
        Event::SlowBaselineTest { test, elapsed } => {
            let (name, seconds) = (test.label(), elapsed.as_secs());
            (
                "Waiting",
                format!(
                    "for `{name}`, which has run for {seconds} s with no fault active; `--exclude-test` skips a test"
                ),
            )
        }
        Event::CheckingFailingTests => {
            ("Checking", "whether the failing tests fail under plain `cargo test` too".into())
        }
        Event::InstrumentationBrokeTest { test } => (
            "Repairing",
            format!("`{}` passes under plain `cargo test` and fails in the instrumented build", test.label()),
        ),
        Event::EvaluationStarted { fault_count, tests, job_count, estimated_time } => {
            let passing_count = tests.iter().filter(|test| test.baseline_status == BaselineStatus::Passes).count();
            let (faults, tests) = (format_faults(fault_count), format_count(passing_count, "test"));
            (
                "Evaluating",
                format!("{faults} with {tests}, {job_count} at a time: about {}", format_duration(estimated_time)),
            )
        }
        Event::ExclusiveTests(tests) => {
            let names = format_name_list(tests.iter().take(3).map(|test| test.label()), tests.len());
            ("Serial", format!("{names} could disturb other tests, and so run alone"))
        }
        Event::UninstrumentedBuildStarted => {
            ("Building", "an uninstrumented copy, for the faults that may need a rebuild".into())
        }
        Event::RebuildsStarted { fault_count } => {
            let faults = format_faults(fault_count);
            (
                "Rebuilding",
                format!("for {faults} that a run-time switch cannot evaluate; `--no-rebuilds` leaves them unscored"),
            )
        }
        Event::MatrixStarted { fault_count } => {
            ("Matching", format!("{} against each test alone", format_count(fault_count, "caught fault")))
        }
    };
    Some(StatusLine { verb, message })
}

fn format_duration(duration: Duration) -> String {
    match duration.as_secs().max(1) {
        seconds @ ..90 => format_count(seconds, "second"),
        seconds => format_count((seconds + 30) / 60, "minute"),
    }
}

/// None for an event that is not part of the JSON format.
pub fn render_json(event: Event<'_>) -> Option<Value> {
    Some(match event {
        Event::PhaseStarted(phase) => json!({ "event": "phase", "phase": phase }),
        Event::EvaluationStarted { fault_count, tests, .. } => {
            json!({ "event": "judging", "faults": fault_count, "tests": tests })
        }
        Event::FaultEvaluated { path, position, fault, verdict } => {
            json!({ "event": "fault", "file": path, "position": position, "fault": fault, "verdict": verdict })
        }
        _ => return None,
    })
}

/// The last JSON event of a run.
pub fn render_finished_json(record: &RunRecord, output_directory: &Utf8Path, exit_code: u8) -> Value {
    let counts = record.count_verdicts();
    json!({
        "event": "finished",
        "caught": counts.caught,
        "missed": counts.missed,
        "accepted": counts.accepted,
        "estimate": record.estimate,
        "output": output_directory,
        "exit": exit_code,
    })
}
