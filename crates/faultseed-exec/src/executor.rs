//! The interface through which the engine runs tests.

use crate::request::TestRequest;
use crate::result::TestResult;

use faultseed_model::Diagnostic;

pub trait Executor: Sync {
    fn capabilities(&self) -> Capabilities;

    /// Runs one test process to termination. Returns `Diagnostic::interrupted()` after cancellation.
    fn run_tests(&self, request: &TestRequest) -> Result<TestResult, Diagnostic>;
}

/// The optional mechanisms that the platform provides.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Capabilities {
    /// At least `SandboxPolicy::writable_paths` is enforced. If false, a policy only provides a private temp directory.
    pub sandbox: bool,
    /// Syscalls are traced: the whole policy is enforced, and every request with a policy returns a trace.
    pub tracing: bool,
    /// If false, every [`StartMode`](crate::StartMode) spawns a new process.
    pub fork_server: bool,
}
