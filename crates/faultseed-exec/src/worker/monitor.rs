//! Polls a running command, and reports when it exceeds a limit or hangs.

use super::output::OutputFile;
use super::shared_memory::SharedMemoryFile;
use crate::platform::{HangQuery, Process, Sandbox};
use crate::request::TestRequest;
use faultseed_model::launch::Termination;
use std::io;
use std::time::{Duration, Instant};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(2);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(20);
const MIN_SEARCH_DURATION: Duration = Duration::from_millis(10);
/// Bounds the time for which a search delays cancellation and the memory check.
const MAX_SEARCH_DURATION: Duration = Duration::from_millis(500);

pub struct Monitor<'a> {
    request: &'a TestRequest,
    shared_memory: Option<&'a SharedMemoryFile>,
    output: &'a OutputFile,
    sandbox: &'a Sandbox,
    start_time: Instant,
    /// The total time for which hang detection has suspended the process.
    suspended_time: Duration,
    /// The elapsed time of the next attempt to prove a hang, or `None` if hang detection is off.
    next_attempt_time: Option<Duration>,
    /// The number of output bytes that have been searched for a test failure.
    searched_length: u64,
    pub peak_memory: u64,
}

impl<'a> Monitor<'a> {
    pub fn new(
        request: &'a TestRequest,
        shared_memory: Option<&'a SharedMemoryFile>,
        output: &'a OutputFile,
        sandbox: &'a Sandbox,
        start_time: Instant,
    ) -> Monitor<'a> {
        Monitor {
            request,
            shared_memory,
            output,
            sandbox,
            start_time,
            suspended_time: Duration::ZERO,
            next_attempt_time: request.hang_detection.map(|detection| detection.start_after),
            searched_length: 0,
            peak_memory: 0,
        }
    }

    /// Returns the time since the start of the process, without the time for which it was suspended.
    pub fn measure_elapsed(&self) -> Duration {
        self.start_time.elapsed().saturating_sub(self.suspended_time)
    }

    /// Returns the reason to kill `process`, or `None` once it has exited.
    pub fn wait_for_exit(
        &mut self,
        process: &mut Process,
        is_cancelled: impl Fn() -> bool,
    ) -> io::Result<Option<Termination>> {
        while !process.poll_exit((self.start_time.elapsed() / 8).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL))? {
            if is_cancelled() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            if let Some(termination) = self.check_limits(process)? {
                return Ok(Some(termination));
            }
        }
        Ok(None)
    }

    fn check_limits(&mut self, process: &mut Process) -> io::Result<Option<Termination>> {
        let (elapsed, memory_limit) = (self.measure_elapsed(), self.request.limits.memory_bytes);
        let memory_bytes = memory_limit.map(|_| process.measure_memory()).unwrap_or_default();
        let output_length = self.output.len()?;
        self.peak_memory = self.peak_memory.max(memory_bytes);
        Ok(if memory_limit.is_some_and(|limit| memory_bytes + output_length > limit) {
            Some(Termination::OutOfMemory)
        } else if self.request.fail_fast && self.has_failed_test(output_length)? {
            Some(Termination::StoppedAtFailure)
        } else if self.request.limits.timeout.is_some_and(|timeout| elapsed > timeout) {
            Some(Termination::TimedOut)
        } else {
            self.prove_hang(process, elapsed).then_some(Termination::Hung)
        })
    }

    /// Whether a test has failed and another has started. After the last test, libtest exits by itself.
    fn has_failed_test(&mut self, output_length: u64) -> io::Result<bool> {
        const PATTERN: &str = " ... FAILED\ntest ";
        let offset = std::mem::replace(&mut self.searched_length, output_length).saturating_sub(PATTERN.len() as u64);
        Ok(output_length > offset + PATTERN.len() as u64
            && self.output.read_range(offset, output_length - offset)?.contains(PATTERN))
    }

    /// Attempts a proof if one is due. After the first search, searches take at most a tenth of `elapsed` in total.
    fn prove_hang(&mut self, process: &mut Process, elapsed: Duration) -> bool {
        if self.next_attempt_time.is_none_or(|time| elapsed < time) {
            return false;
        }
        let search_duration = (elapsed / 20).clamp(MIN_SEARCH_DURATION, MAX_SEARCH_DURATION);
        let can_search = self.suspended_time.is_zero() || self.suspended_time + search_duration <= elapsed / 10;
        let attempt = process.prove_hang(&HangQuery {
            search_duration: can_search.then_some(search_duration),
            shared_memory_path: self.shared_memory.map(|memory| memory.path().as_std_path()),
            is_network_isolated: self.sandbox.is_network_isolated(),
        });
        self.suspended_time += attempt.suspended_time;
        self.next_attempt_time = Some(elapsed + elapsed / 4);
        attempt.is_proved
    }
}
