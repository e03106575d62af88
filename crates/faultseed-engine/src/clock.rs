//! The source of time, which tests replace.

use std::time::Instant;

pub trait Clock: Sync {
    fn now(&self) -> Instant;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        Instant::now()
    }
}
