//! Creates the process for a request: from a fork server if possible, and otherwise by spawning.

#[cfg(target_os = "linux")]
use super::fork_server_cache::ForkServerCache;
use super::output::OutputFile;
use crate::cleanup::clear_directory;
use crate::left_files::LeftFiles;
use crate::platform::{self, Process, Sandbox};
use crate::protocol::WorkerConfig;
use crate::request::TestRequest;
use crate::sandbox::PrivatePaths;
use crate::trace::Trace;
use camino::Utf8Path;
use faultseed_model::launch::Invocation;
use faultseed_runtime::shared_memory::WORKER_PID_VARIABLE;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use tempfile::TempDir;

/// Must be replaced when the shared-memory file or the temp directory is: Landlock rules refer to inodes, not paths, and
/// fork servers inherit the rules.
pub struct Spawner {
    // Declared first so that it is dropped first: the sandbox's threads are the parents of the servers.
    #[cfg(target_os = "linux")]
    fork_servers: ForkServerCache,
    sandbox: Sandbox,
    temp_directory: TempDir,
}

impl Spawner {
    pub fn new(config: &WorkerConfig, shared_memory_file: Option<&Utf8Path>) -> io::Result<Spawner> {
        let temp_directory = create_temp_directory(config.work_directory.as_ref())?;
        let private_paths = PrivatePaths {
            temp_directory: temp_directory.path().canonicalize()?,
            shared_memory_file: shared_memory_file.map(Utf8Path::canonicalize).transpose()?,
        };
        Ok(Spawner {
            #[cfg(target_os = "linux")]
            fork_servers: ForkServerCache::new(config.worker_count),
            sandbox: Sandbox::new(config.mechanisms, private_paths),
            temp_directory,
        })
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Returns the process and its start time, which excludes the startup of a fork server.
    pub fn start_process(&mut self, request: &TestRequest, output: &OutputFile) -> io::Result<(Process, Instant)> {
        let temp_directory = request.sandbox.as_ref().map(|_| self.temp_directory.path());
        let build_command = || build_base_command(&request.invocation, temp_directory, output);
        self.sandbox.begin_run(request.sandbox.as_ref())?;
        #[cfg(target_os = "linux")]
        match self.fork_servers.fork_process(request, &self.sandbox, build_command)? {
            Some(forked) => return Ok(forked),
            // A program without the runtime has printed an error about `FORK_FLAG`.
            None => output.clear()?,
        }
        let (start_time, mut command) = (Instant::now(), build_command()?);
        command.args(&request.invocation.arguments);
        Ok((Process::from_child(self.sandbox.spawn_command(command)?)?, start_time))
    }

    /// Must precede [`Spawner::finish_run`], which removes the entries that the run created.
    pub fn collect_left_files(&self) -> LeftFiles {
        LeftFiles::collect(self.temp_directory.path(), &self.sandbox.take_written_paths())
    }

    /// Ends the run of the terminated `process`, and returns its fork server, if any, to the cache.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn finish_run(&mut self, process: Process) -> io::Result<Option<Trace>> {
        #[cfg(target_os = "linux")]
        if let Some(server) = process.into_fork_server() {
            self.fork_servers.return_server(server);
        }
        self.sandbox.finish_run()
    }

    /// Empties the temp directory, so that no test sees the files of an earlier one. Returns false if this spawner
    /// must be replaced.
    pub fn prepare_for_reuse(&self) -> bool {
        clear_directory(self.temp_directory.path()).is_ok() && !self.sandbox.is_cache_full()
    }
}

/// Prefers the system's temp directory, because tests expect a short path outside any repository or workspace.
fn create_temp_directory(work_directory: &Path) -> io::Result<TempDir> {
    let create_in = |parent: PathBuf| tempfile::Builder::new().prefix("faultseed").tempdir_in(parent);
    create_in(std::env::temp_dir())
        .or_else(|error| if cfg!(unix) { create_in("/tmp".into()) } else { Err(error) })
        .or_else(|_| std::fs::create_dir_all(work_directory).and_then(|()| create_in(work_directory.into())))
}

/// Builds the command for `invocation`, without its arguments.
fn build_base_command(
    invocation: &Invocation,
    temp_directory: Option<&Path>,
    output: &OutputFile,
) -> io::Result<Command> {
    let mut command = Command::new(&invocation.program);
    command.current_dir(&invocation.directory);
    for (variable, value) in &invocation.environment {
        match value {
            Some(value) => command.env(variable, value),
            None => command.env_remove(variable),
        };
    }
    if let Some(directory) = temp_directory {
        let variables = if cfg!(windows) { ["TMP", "TEMP"].as_slice() } else { &["TMPDIR"] };
        command.envs(variables.iter().map(|variable| (variable, directory)));
    }
    command.env(WORKER_PID_VARIABLE, std::process::id().to_string());
    platform::set_new_process_group(&mut command);
    command.stdin(Stdio::null()).stdout(output.to_stdio()?).stderr(output.to_stdio()?);
    Ok(command)
}
