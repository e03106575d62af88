//! Traces a test and enforces its policy with seccomp user notification.
//!
//! A filter suspends each path or socket syscall. A supervisor thread in the worker reads the arguments from the
//! suspended thread, records the call, and then lets it continue or fails it.
//!
//! The kernel reads the arguments again when a call continues, so a program that deliberately races with the supervisor
//! can bypass it. The mechanism contains accidents; it is not a security boundary.

mod files;
mod filter;
mod network;
mod recorder;
mod resolve;
mod supervisor;
mod syscalls;
mod tracee;
mod tracer;

pub use files::HARMLESS_DEVICES;
pub use filter::install_filter;
pub use recorder::StartupInputs;
pub use resolve::resolve_writable_path;
pub use supervisor::{SharedTracer, start_supervisor};
pub use tracer::RunTracer;
