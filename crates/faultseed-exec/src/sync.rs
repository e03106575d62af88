//! Locking that ignores poisoning.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The mutexes of this crate protect plain data, which a panic cannot leave in an invalid state.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
