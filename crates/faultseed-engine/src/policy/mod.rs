//! The rules that decide verdicts, one module for each. They start no process and read no clock.

pub mod cache_validity;
pub mod flakiness;
pub mod memory;

pub mod rebuilds;
pub mod sandbox;
pub mod shared_state;
pub mod timeouts;
