//! The worker's request loop.

use super::monitor::Monitor;
use super::output::OutputFile;
use super::shared_memory::SharedMemoryFile;
use super::spawner::Spawner;
use crate::executable::StateLayoutCache;
use crate::platform;
use crate::protocol::{WorkerConfig, WorkerRequest, WorkerResponse, encode_line};
use crate::request::{Recording, TestRequest};
use crate::result::TestResult;
use faultseed_model::launch::{ProcessOutput, Termination};
use std::io::{self, BufRead, Write};
use std::sync::mpsc::{Receiver, TryRecvError, channel};

struct Worker {
    config: WorkerConfig,
    /// Created on demand, so that a failure is reported in a response.
    spawner: Option<Spawner>,
    shared_memory: Option<SharedMemoryFile>,
    state_layouts: StateLayoutCache,
    output: OutputFile,
    /// No request arrives while a command runs, but the channel disconnects when standard input closes.
    requests: Receiver<String>,
}

/// Serves requests from standard input until it closes.
pub fn run_worker() -> io::Result<()> {
    platform::initialize_worker()?;
    let config: WorkerConfig = serde_json::from_str(&std::env::args().nth(2).unwrap_or_default())?;
    let (sender, requests) = channel();
    std::thread::Builder::new()
        .spawn(move || io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)))?;
    let output = OutputFile::new(config.work_directory.as_ref())?;
    let mut worker = Worker {
        config,
        spawner: None,
        shared_memory: None,
        state_layouts: StateLayoutCache::default(),
        output,
        requests,
    };
    while let Ok(line) = worker.requests.recv() {
        let Ok(request) = serde_json::from_str(&line) else { break };
        let response: WorkerResponse = worker.handle_request(request).map_err(|error| error.to_string());
        if io::stdout().write_all(&encode_line(&response)?).is_err() {
            break;
        }
    }
    Ok(())
}

impl Worker {
    fn handle_request(&mut self, message: WorkerRequest<'_>) -> io::Result<TestResult> {
        if let Some(layout) = message.new_layout {
            // The old file may have the same path, and dropping it removes that path.
            (self.spawner, self.shared_memory) = (None, None);
            self.shared_memory = Some(SharedMemoryFile::create(&layout)?);
        }
        let mut spawner = match self.spawner.take() {
            Some(spawner) => spawner,
            None => Spawner::new(&self.config, self.shared_memory.as_ref().map(SharedMemoryFile::path))?,
        };
        if let Some(memory) = &mut self.shared_memory {
            let invocation = message.has_layout.then_some(&message.request.invocation);
            memory.request_state(invocation.and_then(|invocation| self.state_layouts.load_layout(invocation)));
        }
        let result = self.run_command(&message.request, message.has_layout, &mut spawner)?;
        self.spawner = spawner.prepare_for_reuse().then_some(spawner);
        Ok(result)
    }

    fn run_command(&self, request: &TestRequest, has_layout: bool, spawner: &mut Spawner) -> io::Result<TestResult> {
        self.output.clear()?;
        let shared_memory = self.shared_memory.as_ref();
        let records_variables =
            self.config.mechanisms.seccomp && request.sandbox.as_ref().is_some_and(|policy| policy.record_inputs);
        if let Some(memory) = shared_memory {
            memory.start_recording(request.recording, records_variables);
        }
        let (mut process, start_time) = spawner
            .start_process(request, &self.output)
            .map_err(|error| io::Error::other(format!("cannot start `{}`: {error}", request.invocation.program)))?;
        // Without procfs, a descendant with a cleared environment can look up only its process group id.
        let group_link = shared_memory.filter(|_| cfg!(all(unix, not(target_os = "linux")))).map(|memory| {
            let link = memory.path().with_file_name(process.id().to_string());
            let _ = std::fs::hard_link(memory.path(), &link);
            link
        });

        let mut monitor = Monitor::new(request, shared_memory, &self.output, spawner.sandbox(), start_time);
        let is_cancelled = || self.requests.try_recv() == Err(TryRecvError::Disconnected);
        let forced_termination = monitor.wait_for_exit(&mut process, is_cancelled);
        let elapsed = monitor.measure_elapsed();
        let exit_status = process.kill_and_wait()?;
        group_link.map(std::fs::remove_file);
        let has_exited = matches!((&forced_termination, exit_status), (Ok(None), Termination::Exited(_)));
        if let Some(memory) = shared_memory.filter(|_| !has_exited) {
            memory.reset_all_states();
        }
        let termination = forced_termination?.unwrap_or(exit_status);

        let mut result = TestResult {
            process: ProcessOutput { termination, output: self.output.read_text()?, elapsed },
            peak_memory: monitor.peak_memory,
            ..TestResult::default()
        };
        if let Some(memory) = shared_memory.filter(|_| has_layout) {
            result.is_attached = memory.is_attached();
            result.changed_state = memory.read_changed_state().filter(|_| has_exited);
            if request.sandbox.is_some() {
                let files = spawner.collect_left_files();
                (result.left_files, result.has_incomplete_left_files) = (files.hashes, files.is_incomplete);
            }
        }
        result.trace = spawner.finish_run(process)?;
        if let Some(trace) = &mut result.trace {
            trace.variables = shared_memory.map(SharedMemoryFile::read_variable_names).unwrap_or_default();
            trace.reads_whole_environment |= !shared_memory.is_some_and(SharedMemoryFile::has_all_variable_names);
        }
        if let Some(memory) = shared_memory.filter(|_| request.recording != Recording::Nothing) {
            (result.slots, result.ran_in_test_process) = (memory.read_slots(), memory.has_run_in_test_process());
            if request.recording == Recording::Counts {
                result.slots.sort_unstable();
                result.hit_counts = result.slots.iter().map(|slot| memory.read_hit_count(*slot)).collect();
            }
        }
        Ok(result)
    }
}
