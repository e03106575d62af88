//! Starts worker processes and sends commands to them.

use crate::cancel::{CancelToken, WorkerInput};
use crate::executor::{Capabilities, Executor};
use crate::logging::log_command;
use crate::platform;
use crate::protocol::{ARGUMENT, WorkerConfig, WorkerRequest, WorkerResponse, encode_line};
use crate::request::{Limits, SlotLayout, TestRequest};
use crate::result::TestResult;
use crate::sandbox::{Isolation, Mechanisms};
use crate::sync::lock;
use camino::Utf8Path;
use faultseed_model::Diagnostic;
use faultseed_model::launch::{CommandRunner, Invocation, ProcessOutput};
use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Starts workers on demand, one for each concurrent command. Dropping the pool waits for them to exit.
///
/// A worker is the current executable, whose `main` must call [`run_worker`](crate::worker::run_worker) if its first
/// argument is [`ARGUMENT`].
#[derive(Debug)]
pub struct WorkerPool {
    config: WorkerConfig,
    hidden_variables: Vec<String>,
    cancel: CancelToken,
    idle_workers: Mutex<Vec<WorkerHandle>>,
}

impl WorkerPool {
    /// `job_count` is the expected number of concurrent commands. No command inherits `hidden_variables`.
    ///
    /// With [`Isolation::Auto`], this tests the sandbox on the file system of `work_directory`, which it creates.
    pub fn new(
        job_count: usize,
        hidden_variables: Vec<String>,
        isolation: Isolation,
        work_directory: &Utf8Path,
        cancel: &CancelToken,
    ) -> WorkerPool {
        let mechanisms = match isolation {
            Isolation::Auto => platform::detect_mechanisms(work_directory.as_ref()),
            Isolation::None => Mechanisms::default(),
        };
        let config = WorkerConfig { worker_count: job_count, mechanisms, work_directory: work_directory.into() };
        WorkerPool { config, hidden_variables, cancel: cancel.clone(), idle_workers: Mutex::default() }
    }

    fn dispatch_request(&self, request: &TestRequest) -> Result<TestResult, Diagnostic> {
        if self.cancel.is_cancelled() {
            return Err(Diagnostic::interrupted());
        }
        let idle_worker = lock(&self.idle_workers).pop();
        let mut worker = idle_worker
            .map_or_else(|| self.spawn_worker(), Ok)
            .map_err(|error| Diagnostic::cannot_run("cannot start a worker process").cause(error))?;
        let result = match worker.send_request(request) {
            Ok(response) => {
                lock(&self.idle_workers).push(worker);
                response.map_err(Diagnostic::cannot_run)
            }
            Err(_) => Err(worker.into_exit_error(&request.invocation.program)),
        };
        if self.cancel.is_cancelled() { Err(Diagnostic::interrupted()) } else { result }
    }

    fn spawn_worker(&self) -> io::Result<WorkerHandle> {
        let mut command = Command::new(std::env::current_exe()?);
        for variable in &self.hidden_variables {
            command.env_remove(variable);
        }
        let mut process = platform::set_new_process_group(&mut command)
            .args([ARGUMENT, &serde_json::to_string(&self.config)?])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let input = Arc::new(Mutex::new(process.stdin.take()));
        self.cancel.register_input(&input);
        let output = BufReader::with_capacity(1 << 16, process.stdout.take().expect("stdout is piped"));
        Ok(WorkerHandle { process, input, output, slot_layout: None })
    }
}

impl Executor for WorkerPool {
    fn capabilities(&self) -> Capabilities {
        let Mechanisms { landlock, seccomp } = self.config.mechanisms;
        Capabilities { sandbox: landlock || seccomp, tracing: seccomp, fork_server: cfg!(target_os = "linux") }
    }

    fn run_tests(&self, request: &TestRequest) -> Result<TestResult, Diagnostic> {
        let start_time = Instant::now();
        let result = self.dispatch_request(request);
        log_command(request, &result, start_time.elapsed());
        result
    }
}

impl CommandRunner for WorkerPool {
    fn run_command(&self, command: &Invocation, timeout: Option<Duration>) -> Result<ProcessOutput, Diagnostic> {
        let limits = Limits { timeout, ..Limits::default() };
        Ok(self.run_tests(&TestRequest { invocation: command.clone(), limits, ..TestRequest::default() })?.process)
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        let mut workers = lock(&self.idle_workers);
        // Closing every input first lets the workers clean up in parallel.
        workers.iter().for_each(WorkerHandle::close_input);
        workers.iter_mut().for_each(|worker| drop(worker.process.wait()));
    }
}

#[derive(Debug)]
struct WorkerHandle {
    process: Child,
    input: Arc<WorkerInput>,
    output: BufReader<ChildStdout>,
    /// The last layout that the worker received.
    slot_layout: Option<Arc<SlotLayout>>,
}

impl WorkerHandle {
    fn send_request(&mut self, request: &TestRequest) -> io::Result<WorkerResponse> {
        let is_current = |layout| self.slot_layout.as_ref().is_some_and(|current| Arc::ptr_eq(current, layout));
        let new_layout = request.slot_layout.as_ref().filter(|layout| !is_current(layout));
        let mut line = encode_line(&WorkerRequest {
            new_layout: new_layout.map(|layout| Cow::Borrowed(&**layout)),
            has_layout: request.slot_layout.is_some(),
            request: Cow::Borrowed(request),
        })?;
        lock(&self.input).as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&line)?;
        line.clear();
        self.output.read_until(b'\n', &mut line)?;
        let response: WorkerResponse = serde_json::from_slice(&line)?;
        if new_layout.is_some() {
            // After an error the worker may have no shared memory, so the layout is sent again.
            self.slot_layout = new_layout.filter(|_| response.is_ok()).cloned();
        }
        Ok(response)
    }

    fn close_input(&self) {
        lock(&self.input).take();
    }

    /// Reaps a worker that did not respond while it ran `program`.
    fn into_exit_error(mut self, program: &str) -> Diagnostic {
        self.close_input();
        drop(self.output);
        let pid = self.process.id();
        let status = self.process.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        Diagnostic::cannot_run(format!("worker process {pid} exited ({status}) while running `{program}`"))
            .help("run again: finished verdicts are kept")
    }
}
