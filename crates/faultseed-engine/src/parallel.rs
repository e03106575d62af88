//! Threads that each wait for one child process. Rayon's pool is sized for computation, not by `--jobs`.

use faultseed_model::Diagnostic;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning: a panic in another thread is propagated when that thread is joined.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `work` on each item in order, on up to `job_count` threads. Stops at the first error.
pub fn for_each_parallel<T: Sync>(
    job_count: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<(), Diagnostic> + Sync,
) -> Result<(), Diagnostic> {
    run_workers(vec![(); job_count.min(items.len())], items, |(), queue| queue.try_for_each(&work)).map(drop)
}

/// Starts one thread for each of `states`. The threads share one iterator over `items`, which ends at the first error.
pub fn run_workers<State: Send, T: Sync, Output: Send>(
    states: Vec<State>,
    items: &[T],
    work: impl Fn(State, &mut ItemQueue<'_, T>) -> Result<Output, Diagnostic> + Sync,
) -> Result<Vec<Output>, Diagnostic> {
    let next_index = AtomicUsize::new(0);
    let run_worker = &|state| {
        work(state, &mut ItemQueue { items, next_index: &next_index })
            .inspect_err(|_| next_index.store(items.len(), Ordering::Relaxed))
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(states.into_iter().map(|state| scope.spawn(move || run_worker(state))));
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

pub struct ItemQueue<'items, T> {
    items: &'items [T],
    next_index: &'items AtomicUsize,
}

impl<'items, T> Iterator for ItemQueue<'items, T> {
    type Item = &'items T;

    fn next(&mut self) -> Option<&'items T> {
        self.items.get(self.next_index.fetch_add(1, Ordering::Relaxed))
    }
}
