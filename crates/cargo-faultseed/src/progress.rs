//! Prints the engine's events: status lines with a progress bar, plain lines in a CI log, or JSON.

use crate::console;
use faultseed_model::event::{Event, EventSink};
use faultseed_model::{FaultId, Verdict};
use faultseed_report::events::{StatusLine, render_json, render_status};
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The time between progress lines when stderr is not a terminal.
const PROGRESS_LINE_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum OutputMode {
    Normal,
    Quiet,
    /// Also prints one JSON object for each event to stdout.
    Json,
}

pub struct ProgressPrinter {
    mode: OutputMode,
    state: Mutex<PrinterState>,
}

struct PrinterState {
    last_line_time: Instant,
    /// The last verdict printed as JSON for each fault.
    printed_verdicts: HashMap<FaultId, Verdict>,
}

impl PrinterState {
    /// `time_template` is the part of the bar's template that shows a time.
    fn show_progress(&mut self, done: usize, total: usize, time_template: &str, message: String) {
        if std::io::stderr().is_terminal() {
            let bar = console::get_progress_bar(|| create_progress_bar(total, time_template));
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            bar.set_message(message);
        } else if self.last_line_time.elapsed() > PROGRESS_LINE_INTERVAL {
            self.last_line_time = Instant::now();
            console::print_status(format!("{:>12} {done} of {total} done  {message}", "").trim_end());
        }
    }
}

impl ProgressPrinter {
    pub fn new(mode: OutputMode) -> ProgressPrinter {
        let state = PrinterState { last_line_time: Instant::now(), printed_verdicts: HashMap::new() };
        ProgressPrinter { mode, state: Mutex::new(state) }
    }
}

impl EventSink for ProgressPrinter {
    fn emit(&self, event: Event<'_>) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            _ if self.mode == OutputMode::Quiet => return,
            Event::PhaseStarted(_) => {
                console::clear_progress_bar();
                state.last_line_time = Instant::now();
            }
            Event::Progress { done, total, missed_count } => {
                let message = missed_count.map(|count| format!("{count} missed")).unwrap_or_default();
                state.show_progress(done, total, "{eta} left", message);
            }
            Event::BuildProgress { done, total, packages } => {
                // The units differ too much in size for an estimate of the remaining time.
                state.show_progress(done, total, "{elapsed}", packages.join(", "));
            }
            Event::FaultEvaluated { fault, verdict, .. }
                if self.mode == OutputMode::Json
                    && state.printed_verdicts.insert(fault.id, verdict.clone()).as_ref() == Some(verdict) =>
            {
                return;
            }
            _ => {}
        }
        if let Some(StatusLine { verb, message }) = render_status(event) {
            console::print_step(verb, &message);
        }
        if let Some(json) = (self.mode == OutputMode::Json).then(|| render_json(event)).flatten() {
            // A closed stdout is no reason to lose the run.
            _ = console::print_raw(&format!("{json}\n"));
        }
    }
}

impl Drop for ProgressPrinter {
    fn drop(&mut self) {
        console::clear_progress_bar();
    }
}

fn create_progress_bar(total: usize, time_template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(
        &["             [{bar:30}] {pos}/{len}, ", time_template, "  {wide_msg}"].concat(),
    );
    let bar = ProgressBar::new(total as u64).with_style(style.expect("the template is valid").progress_chars("=> "));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}
