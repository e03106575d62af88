//! A test's processes on macOS and other Unix platforms without procfs: one process group.

use super::process_state::{HangAttempt, HangQuery};
use super::unix;
use faultseed_model::launch::Termination;
use rustix::process::Pid;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

pub fn initialize_worker() -> io::Result<()> {
    unix::disable_core_dumps()
}

pub fn create_output_file(fallback_directory: &Path) -> io::Result<File> {
    let file = tempfile::tempfile().or_else(|_| tempfile::tempfile_in(fallback_directory))?;
    rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::APPEND)?;
    Ok(file)
}

pub struct Process {
    child: Child,
}

impl Process {
    pub fn from_child(child: Child) -> io::Result<Process> {
        Ok(Process { child })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Returns whether the root process has exited, after waiting for at most `timeout`.
    pub fn poll_exit(&mut self, timeout: Duration) -> io::Result<bool> {
        unix::poll_child_exit(Pid::from_child(&self.child), timeout)
    }

    /// Kills the process group, and returns the termination of the root process.
    pub fn kill_and_wait(&mut self) -> io::Result<Termination> {
        unix::kill_group(Pid::from_child(&self.child));
        unix::reap_child(&mut self.child)
    }

    pub fn measure_memory(&mut self) -> u64 {
        let output = Command::new("ps").args(["-o", "rss=", "-g", &self.id().to_string()]).output();
        let text = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
        let kibibytes: u64 = text.split_whitespace().flat_map(str::parse::<u64>).sum();
        kibibytes << 10
    }

    /// This platform has no proof, so a test that hangs runs until its timeout.
    pub fn prove_hang(&mut self, _query: &HangQuery<'_>) -> HangAttempt {
        HangAttempt::default()
    }
}
