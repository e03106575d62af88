//! Proves that a process tree can never terminate: it is deadlocked, or its only running thread repeats its state.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "aarch64.rs")]
mod architecture;
mod cycle;
mod memory;
mod proof;
mod ptrace;
mod threads;
mod traced_thread;
mod wake_sources;

pub use proof::prove_hang;
#[cfg(test)]
pub use threads::parse_indefinite_wait;
