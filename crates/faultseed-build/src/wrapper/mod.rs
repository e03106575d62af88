//! The wrapper: the tool's own executable, which cargo runs in place of rustc, rustdoc and the target runner.
//!
//! The tool and the wrapper communicate only as described in [`protocol`].

mod artifacts;
pub(crate) mod dep_info;
mod diagnostics;
pub(crate) mod dispatch;
mod inputs;
mod instrumented_rustc;
pub(crate) mod launch;
pub(crate) mod process;
pub(crate) mod protocol;
mod rollback;
mod runner;
mod rustc_command;
mod rustdoc;
mod sources;
mod uninstrumented_rustc;
