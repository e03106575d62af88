//! Process groups and resource limits, shared by all Unix platforms.

use faultseed_model::launch::Termination;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, setrlimit, waitid,
};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

/// Faults cause hundreds of crashes, and each core dump would take longer than the test.
pub fn disable_core_dumps() -> io::Result<()> {
    Ok(setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?)
}

/// Isolates `command` from the terminal's SIGINT, and lets one signal kill it with its children.
pub fn set_new_process_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

pub fn kill_group(leader: Pid) {
    // The group no longer exists if its only member has exited, and the leader may have left it.
    let _ = kill_process_group(leader, Signal::KILL);
    let _ = kill_process(leader, Signal::KILL);
}

/// Sleeps for at most `timeout`, and returns whether `child` has exited. It is not reaped, so its pid is not reused.
pub fn poll_child_exit(child: Pid, timeout: Duration) -> io::Result<bool> {
    std::thread::sleep(timeout.min(Duration::from_millis(1)));
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Ok(waitid(WaitId::Pid(child), options)?.is_some())
}

pub fn reap_child(child: &mut Child) -> io::Result<Termination> {
    Ok(child.wait()?.code().map_or(Termination::Signalled, Termination::Exited))
}
