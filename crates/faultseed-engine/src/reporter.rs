//! Emits events, logs them, and measures the time of each phase.

use crate::clock::Clock;
use crate::parallel::lock;
use crate::plan::FaultRef;
use faultseed_model::event::{Event, EventSink};
use faultseed_model::{Phase, Timing, Verdict};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub struct Reporter<'run> {
    pub events: &'run dyn EventSink,
    clock: &'run dyn Clock,
    timer: Mutex<PhaseTimer>,
}

struct PhaseTimer {
    phase: Phase,
    started: Instant,
    totals: BTreeMap<Phase, Duration>,
}

impl<'run> Reporter<'run> {
    pub fn new(events: &'run dyn EventSink, clock: &'run dyn Clock, started: Instant) -> Reporter<'run> {
        Reporter {
            events,
            clock,
            timer: Mutex::new(PhaseTimer { phase: Phase::Plan, started, totals: BTreeMap::new() }),
        }
    }

    pub fn start_phase(&self, phase: Phase) {
        let (mut timer, now) = (lock(&self.timer), self.clock.now());
        let (previous, elapsed) = (timer.phase, now.saturating_duration_since(timer.started));
        *timer.totals.entry(previous).or_default() += elapsed;
        (timer.phase, timer.started) = (phase, now);
        if previous != phase {
            tracing::info!(?phase, "phase started");
            self.events.emit(Event::PhaseStarted(phase));
        }
    }

    /// Moves `time` from the current phase to `phase`.
    pub fn reassign_time(&self, time: Duration, phase: Phase) {
        let mut timer = lock(&self.timer);
        timer.started += time;
        *timer.totals.entry(phase).or_default() += time;
    }

    /// Ends the current phase, and returns the total time of each.
    pub fn finish_phases(&self) -> Vec<Timing> {
        // The second call closes the report phase.
        (0..2).for_each(|_| self.start_phase(Phase::Report));
        lock(&self.timer)
            .totals
            .iter()
            .map(|(phase, time)| Timing { phase: *phase, seconds: time.as_secs_f64() })
            .collect()
    }

    pub fn emit_progress(&self, done: usize, total: usize) {
        self.events.emit(Event::Progress { done, total, missed_count: None });
    }

    pub fn emit_verdict(&self, FaultRef { file, planned, .. }: FaultRef<'_>, verdict: &Verdict) {
        self.events.emit(Event::FaultEvaluated {
            path: &file.path,
            position: planned.position,
            fault: &planned.fault,
            verdict,
        });
    }
}
