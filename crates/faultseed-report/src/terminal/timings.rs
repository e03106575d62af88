//! Renders `--timings`: the time per phase and the slowest tests.

use super::buffer::TerminalBuffer;
use crate::text;
use faultseed_model::{Phase, RunRecord, Test};

const MAX_TESTS: usize = 10;

pub fn write_timings(buffer: &mut TerminalBuffer<'_>, record: &RunRecord) {
    let seconds = |seconds: f64| format!("{seconds:.3} s");
    let total: f64 = record.timings.iter().map(|timing| timing.seconds).sum();
    let mut rows = vec![["phase", "time", "share"].map(String::from).to_vec()];
    for (name, time) in
        record.timings.iter().map(|timing| (get_phase_name(timing.phase), timing.seconds)).chain([("all", total)])
    {
        rows.push(vec![name.into(), seconds(time), format!("{:.0}%", 100.0 * time / total.max(f64::MIN_POSITIVE))]);
    }
    buffer.push_heading("Time by phase");
    buffer.push_table(&rows);

    let cost = |test: &Test| test.seconds + test.evaluation_seconds;
    let mut tests: Vec<_> = record.tests.iter().filter(|test| cost(test) > 0.0).collect();
    if tests.is_empty() {
        return;
    }
    tests.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    let mut rows = vec![["test", "one run", "under faults", "faults reached"].map(String::from).to_vec()];
    for test in tests.iter().take(MAX_TESTS) {
        let reached = text::format_number(test.faults_reached);
        rows.push(vec![test.label(), seconds(test.seconds), seconds(test.evaluation_seconds), reached]);
    }
    buffer.push_heading("The tests that cost most");
    buffer.push_table(&rows);
}

fn get_phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Plan => "plan",
        Phase::Build => "build",
        Phase::Doctests => "build doctests",
        Phase::Baseline => "baseline",
        Phase::Evaluate => "evaluate",
        Phase::Rebuilds => "rebuilds",
        Phase::Report => "report",
    }
}
