//! Runs cargo commands that may execute a fault, and records what the sandbox refuses them.

use crate::parallel::lock;
use crate::policy::memory::compute_cargo_memory_cap;
use crate::policy::sandbox::{Access, AccessRights, SandboxPaths};
use crate::session::Session;
use faultseed_build::UninstrumentedCopy;
use faultseed_exec::{Executor, Limits, Refusal, TestRequest, Trace};
use faultseed_model::Diagnostic;
use faultseed_model::launch::{CommandRunner, Invocation, ProcessOutput};
use std::sync::Mutex;
use std::time::Duration;

pub struct CargoSandbox<'run> {
    executor: &'run dyn Executor,
    paths: SandboxPaths,
    rights: AccessRights,
    memory_bytes: u64,
    /// What is refused even with no fault, and so says nothing about one.
    baseline_refusals: Vec<Refusal>,
    /// The traces of the commands since the last call of `take_refusal`.
    traces: Mutex<Vec<Trace>>,
}

impl<'run> CargoSandbox<'run> {
    pub fn new(session: &'run Session<'_>, copy_index: usize) -> CargoSandbox<'run> {
        let build_directory = UninstrumentedCopy::get_directory(&session.work_directory, copy_index);
        CargoSandbox {
            executor: &session.pool,
            paths: session.get_sandbox_paths(Vec::new(), &build_directory),
            rights: AccessRights { access: Access::BuildDirectory, ..AccessRights::default() },
            memory_bytes: compute_cargo_memory_cap(session.project.tests.memory_bytes),
            baseline_refusals: Vec::new(),
            traces: Mutex::default(),
        }
    }

    /// Calls `run_tests`, which must execute no fault, until it has the rights that it needs. Later commands get those.
    pub fn run_baseline<T>(
        &mut self,
        run_tests: impl Fn(&dyn CommandRunner) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        loop {
            let output = run_tests(self)?;
            let Some(trace) = std::mem::take(&mut *lock(&self.traces)).pop() else { return Ok(output) };
            if !self.paths.widen_baseline_rights(&mut self.rights, &trace.refusals) {
                (self.rights.endpoints, self.baseline_refusals) = (Some(trace.endpoints), trace.refusals);
                return Ok(output);
            }
        }
    }

    /// The first refusal since the last call that the baseline did not have.
    pub fn take_refusal(&self) -> Option<Refusal> {
        let mut refusals = std::mem::take(&mut *lock(&self.traces)).into_iter().flat_map(|trace| trace.refusals);
        refusals.find(|refusal| !self.baseline_refusals.contains(refusal))
    }
}

impl CommandRunner for CargoSandbox<'_> {
    fn run_command(&self, command: &Invocation, timeout: Option<Duration>) -> Result<ProcessOutput, Diagnostic> {
        let result = self.executor.run_tests(&TestRequest {
            invocation: command.clone(),
            sandbox: Some(self.paths.create_policy(&self.rights, false)),
            limits: Limits { timeout, memory_bytes: Some(self.memory_bytes) },
            ..TestRequest::default()
        })?;
        lock(&self.traces).extend(result.trace);
        Ok(result.process)
    }
}
