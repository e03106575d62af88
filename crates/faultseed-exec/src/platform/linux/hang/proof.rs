//! Orders the observations of a process tree so that together they prove a hang.

use super::cycle::prove_cycle;
use super::threads::{Activity, ThreadState, read_thread_states};
use super::wake_sources::exclude_wake_sources;
use crate::platform::linux::procfs::ProcessTree;
use crate::platform::process_state::{HangAttempt, HangQuery};
use std::time::{Duration, Instant};

pub fn prove_hang(tree: &mut ProcessTree, query: &HangQuery<'_>) -> HangAttempt {
    let mut suspended_time = Duration::ZERO;
    let is_proved = run_checks(tree, query, &mut suspended_time).is_some();
    HangAttempt { is_proved, suspended_time }
}

/// procfs offers no atomic view. If two scans of the threads are equal, no blocked thread ran between them, so all that
/// was observed between them held at the same time.
fn run_checks(tree: &mut ProcessTree, query: &HangQuery<'_>, suspended_time: &mut Duration) -> Option<()> {
    // The known processes usually rule out a proof, which avoids a scan of every process on the machine.
    let max_running_count = usize::from(query.search_duration.is_some());
    read_thread_states(tree.pids(), max_running_count)?;
    let scan_threads = |tree: &mut ProcessTree| {
        tree.refresh_pids();
        read_thread_states(tree.pids(), max_running_count)
    };
    let threads = scan_threads(tree)?;
    exclude_wake_sources(&threads, query)?;
    // A running thread that blocked in the meantime makes syscalls, which attaching to it could interrupt.
    (scan_threads(tree)? == threads).then_some(())?;
    let Some(running) = threads.iter().find(|thread| thread.activity == Activity::Running) else { return Some(()) };

    let start_time = Instant::now();
    let is_cycle = prove_cycle(running.thread_id, query.search_duration?);
    *suspended_time = start_time.elapsed();
    is_cycle.then_some(())?;
    // The thread may have created a timer, a mapping or a process before it entered the cycle.
    exclude_wake_sources(&threads, query)?;
    let is_other = |thread: &&ThreadState| thread.thread_id != running.thread_id;
    scan_threads(tree)?.iter().filter(is_other).eq(threads.iter().filter(is_other)).then_some(())
}
