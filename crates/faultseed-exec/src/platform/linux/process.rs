//! A test's processes on Linux: a process group, and every descendant that leaves it.

use super::fork_server::ForkServer;
use super::hang::prove_hang;
use super::procfs::{ProcessTree, kill_orphans};
use crate::platform::process_state::{HangAttempt, HangQuery};
use crate::platform::unix;
use faultseed_model::launch::{Invocation, Termination};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, OFlags, fcntl_setfl, memfd_create};
use rustix::process::{Pid, PidfdFlags, getpid, pidfd_open, set_child_subreaper};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

pub fn initialize_worker() -> io::Result<()> {
    unix::disable_core_dumps()?;
    Ok(set_child_subreaper(Some(getpid()))?)
}

pub fn create_output_file(_fallback_directory: &Path) -> io::Result<File> {
    let file = memfd_create("output", MemfdFlags::CLOEXEC)?;
    fcntl_setfl(&file, OFlags::APPEND)?;
    Ok(file.into())
}

pub struct Process {
    pid: Pid,
    origin: ProcessOrigin,
    tree: ProcessTree,
}

enum ProcessOrigin {
    Spawned {
        child: Child,
        pidfd: Option<OwnedFd>,
    },
    /// `None` once the server has become unusable.
    Forked(Option<ForkServer>),
}

impl Process {
    fn new(pid: Pid, origin: ProcessOrigin) -> Process {
        Process { pid, origin, tree: ProcessTree::new(pid.as_raw_pid() as u32) }
    }

    pub fn from_child(child: Child) -> io::Result<Process> {
        let pid = Pid::from_child(&child);
        Ok(Process::new(pid, ProcessOrigin::Spawned { child, pidfd: pidfd_open(pid, PidfdFlags::empty()).ok() }))
    }

    /// Returns the process and its start time, or `None` if `server` does not follow the protocol.
    pub fn from_fork_server(mut server: ForkServer, invocation: &Invocation) -> Option<(Process, Instant)> {
        let (pid, start_time) = server.start_child(invocation).ok().filter(|(pid, _)| *pid > 1)?;
        Some((Process::new(Pid::from_raw(pid)?, ProcessOrigin::Forked(Some(server))), start_time))
    }

    /// Returns the fork server, if it is reusable after [`Process::kill_and_wait`].
    pub fn into_fork_server(self) -> Option<ForkServer> {
        if let ProcessOrigin::Forked(server) = self.origin { server } else { None }
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid() as u32
    }

    /// Returns whether the root process has exited, after waiting for at most `timeout`. It is not reaped.
    pub fn poll_exit(&mut self, timeout: Duration) -> io::Result<bool> {
        let exit_fd = match &self.origin {
            ProcessOrigin::Spawned { pidfd, .. } => pidfd.as_ref().map(AsFd::as_fd),
            ProcessOrigin::Forked(server) => server.as_ref().map(AsFd::as_fd),
        };
        let Some(exit_fd) = exit_fd else { return unix::poll_child_exit(self.pid, timeout) };
        let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
        Ok(rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&exit_fd, PollFlags::IN)], Some(&timeout)))? > 0)
    }

    /// Kills every remaining process, and returns the termination of the root process.
    pub fn kill_and_wait(&mut self) -> io::Result<Termination> {
        unix::kill_group(self.pid);
        let termination = match &mut self.origin {
            ProcessOrigin::Spawned { child, .. } => unix::reap_child(child)?,
            ProcessOrigin::Forked(server) => {
                let termination = server.as_mut().map_or(Termination::Signalled, ForkServer::wait_for_child);
                // A child that was killed before it read its request leaves that request for the next child.
                server.take_if(|_| termination == Termination::Signalled);
                termination
            }
        };
        kill_orphans();
        Ok(termination)
    }

    pub fn measure_memory(&mut self) -> u64 {
        self.tree.measure_memory()
    }

    pub fn prove_hang(&mut self, query: &HangQuery<'_>) -> HangAttempt {
        prove_hang(&mut self.tree, query)
    }
}
