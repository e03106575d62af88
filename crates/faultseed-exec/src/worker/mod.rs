//! A worker: a small process that runs one command at a time for a pool.
//!
//! The worker inherits the command's orphaned processes and kills them when the command terminates. When its standard
//! input closes, which also happens if the tool is killed, it kills the running command and exits.

#[cfg(target_os = "linux")]
mod fork_server_cache;
mod monitor;
mod output;
mod server;
mod shared_memory;
mod spawner;

pub use crate::protocol::ARGUMENT;
pub use server::run_worker;
