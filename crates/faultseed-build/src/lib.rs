//! Copies the workspace and runs cargo in the copy, with or without instrumentation.
//!
//! This crate is a mechanism: each operation makes one attempt and returns its outcome as data. The caller decides
//! every verdict, timeout and retry. No file of the user's checkout is modified.

mod build_directory;
mod cargo;
mod cargo_config;
mod checkout;
mod crate_sources;
mod doctests;
mod external_inputs;
mod files;
mod import;
mod instrumented;
mod overlay;
mod progress;
mod relocation;
mod runtime;
mod shared_runtime;
mod stringified;
mod stubs;
mod targets;
mod test_output;
mod toolchain;
mod uninstrumented;
mod units;
mod unswitched;
mod user_cache;
mod work_directory;
mod workspace;
mod workspace_copy;
mod wrapper;

pub use crate_sources::{UndeclaredFile, UndeclaredKind};
pub use doctests::Doctests;
pub use external_inputs::ExternalInputs;
pub use instrumented::{Build, BuildFailure, BuildOutcome, BuildRequest, Builder};
pub use overlay::InstrumentedSources;
pub use progress::report_build_progress;
pub use targets::TargetKind;
pub use test_output::{TestFailure, TestRunReport};
pub use toolchain::{Compiler, Toolchain};
pub use uninstrumented::{
    BuildOptions, BuildReport, CompileError, TestOptions, TestScope, UninstrumentedCopy, UninstrumentedRequest,
};
pub use units::CompilationUnits;
pub use unswitched::UnswitchedFiles;
pub use work_directory::{WorkDirectory, WorkDirectoryLock};
pub use workspace::{PackageChoice, Workspace};
pub use workspace_copy::WorkspaceCopy;
pub use wrapper::dispatch::run_wrapper;
pub use wrapper::protocol::DoctestMerging;
