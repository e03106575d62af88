//! Cancellation. Closing a worker's standard input makes it kill its command and exit.

use crate::sync::lock;
use std::process::ChildStdin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

/// A worker's standard input, or `None` once it is closed.
pub type WorkerInput = Mutex<Option<ChildStdin>>;

/// Cancels the commands of every pool that was created with this token or a clone of it.
#[derive(Clone, Default, Debug)]
pub struct CancelToken(Arc<CancelState>);

#[derive(Default, Debug)]
struct CancelState {
    is_cancelled: AtomicBool,
    worker_inputs: Mutex<Vec<Weak<WorkerInput>>>,
}

impl CancelToken {
    /// Kills the running commands. They, and all later commands, fail with `Diagnostic::interrupted()`.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::SeqCst);
        for input in lock(&self.0.worker_inputs).iter().filter_map(Weak::upgrade) {
            lock(&input).take();
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Ordering::SeqCst)
    }

    /// Closes `input` on cancellation, or immediately if the token is already cancelled.
    pub(crate) fn register_input(&self, input: &Arc<WorkerInput>) {
        let mut inputs = lock(&self.0.worker_inputs);
        inputs.retain(|input| input.strong_count() > 0);
        inputs.push(Arc::downgrade(input));
        if self.is_cancelled() {
            lock(input).take();
        }
    }
}
