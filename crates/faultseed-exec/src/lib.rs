//! Runs commands in worker processes, under limits and a sandbox, and returns what was observed.
//!
//! This crate is a mechanism: the caller chooses every timeout and decides every verdict.

mod cancel;
mod cleanup;
mod executable;
mod executor;
mod left_files;
mod logging;
mod platform;
mod pool;
mod protocol;
mod request;
mod result;
mod sandbox;
mod state;
mod sync;
mod trace;
pub mod worker;

pub use cancel::CancelToken;
pub use executable::contains_runtime;
pub use executor::{Capabilities, Executor};
pub use pool::WorkerPool;
pub use request::{HangDetection, Limits, Recording, SlotLayout, StartMode, TestRequest};
pub use result::TestResult;
pub use sandbox::{Isolation, SandboxPolicy};
pub use state::{StateKey, StateValue};
pub use trace::{Endpoint, Operation, ReadKind, Refusal, RefusalTarget, Trace};
