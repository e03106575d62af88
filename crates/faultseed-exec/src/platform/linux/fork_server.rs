//! The client of a fork server: a test binary that stays loaded and forks for each run. The runtime's `fork` module
//! implements the server and describes the protocol.

use super::procfs::{kill_orphans, lock_fork_server_pids};
use super::sandbox::Sandbox;
use super::seccomp::StartupInputs;
use faultseed_model::launch::{Invocation, Termination};
use faultseed_runtime::FORK_FLAG;
use rustix::io::retry_on_intr;
use rustix::net::{RecvFlags, recv};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

/// A child overwrites the server's `argv` in place, so the server starts with this many empty arguments.
const MAX_ARGUMENT_COUNT: usize = 256;
/// A server responds immediately, unless faulty code has sent it SIGSTOP.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(20);

pub struct ForkServer {
    process: Child,
    socket: UnixStream,
    startup_inputs: StartupInputs,
}

impl ForkServer {
    pub fn can_pass_arguments(invocation: &Invocation) -> bool {
        invocation.arguments.len() < MAX_ARGUMENT_COUNT
    }

    /// `command` must have no arguments. A program without the runtime rejects `FORK_FLAG` and exits.
    pub fn start(mut command: Command, sandbox: &Sandbox) -> io::Result<ForkServer> {
        let (socket, server_socket) = UnixStream::pair()?;
        socket.set_read_timeout(Some(RESPONSE_TIMEOUT))?;
        command.arg(FORK_FLAG).args([""; MAX_ARGUMENT_COUNT]).stdin(OwnedFd::from(server_socket));
        let process = sandbox.spawn_command(command)?;
        lock_fork_server_pids().push(process.id());
        // The startup is over once the server has sent the pid of its idle child, or has exited.
        let _ = retry_on_intr(|| recv(&socket, &mut [0], RecvFlags::PEEK));
        Ok(ForkServer { process, socket, startup_inputs: sandbox.take_startup_inputs() })
    }

    pub fn startup_inputs(&self) -> &StartupInputs {
        &self.startup_inputs
    }

    /// Returns the pid and the start time of the child.
    pub(super) fn start_child(&mut self, invocation: &Invocation) -> io::Result<(i32, Instant)> {
        let child = (self.receive_i32()?, Instant::now());
        let fields = [invocation.directory.as_str()].into_iter().chain(invocation.arguments.iter().map(String::as_str));
        let request: Vec<u8> = fields.flat_map(|field| field.bytes().chain([0])).collect();
        self.socket.write_all(&[&(request.len() as u32).to_ne_bytes()[..], &request].concat())?;
        Ok(child)
    }

    pub(super) fn wait_for_child(&mut self) -> Termination {
        self.receive_i32().ok().filter(|code| *code >= 0).map_or(Termination::Signalled, Termination::Exited)
    }

    fn receive_i32(&mut self) -> io::Result<i32> {
        let mut bytes = [0; 4];
        self.socket.read_exact(&mut bytes)?;
        Ok(i32::from_ne_bytes(bytes))
    }
}

/// The descriptor becomes readable when the running child terminates.
impl AsFd for ForkServer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        // On shutdown the server exits after its idle child, which avoids a scan of all processes for that orphan.
        let _ = self.socket.shutdown(Shutdown::Both);
        let shutdown_time = Instant::now();
        while matches!(self.process.try_wait(), Ok(None)) && shutdown_time.elapsed() < SHUTDOWN_TIMEOUT {
            std::thread::sleep(Duration::from_micros(50));
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
        lock_fork_server_pids().retain(|pid| *pid != self.process.id());
        kill_orphans();
    }
}
