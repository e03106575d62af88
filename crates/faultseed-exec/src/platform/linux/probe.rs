//! Finds the working mechanisms by using them. Both apply to one short-lived thread, so the caller is unaffected.

use super::landlock::restrict_current_thread;
use super::sandbox::Sandbox;
use crate::sandbox::{Mechanisms, PrivatePaths, SandboxPolicy};
use crate::trace::ReadKind;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

pub fn detect_mechanisms(work_directory: &Path) -> Mechanisms {
    let check_result = |mechanism: &str, result: io::Result<()>| {
        result.inspect_err(|error| tracing::debug!("{mechanism} is unavailable: {error}")).is_ok()
    };
    Mechanisms {
        landlock: check_result("Landlock", probe_landlock(work_directory)),
        seccomp: check_result("seccomp user notification", probe_seccomp()),
    }
}

/// Landlock denies allowed writes on some network and virtual-machine file systems, and its first version denies every
/// rename between directories.
fn probe_landlock(work_directory: &Path) -> io::Result<()> {
    std::fs::create_dir_all(work_directory)?;
    let directory = tempfile::Builder::new().prefix("landlock").tempdir_in(work_directory)?;
    let (allowed, denied) = (directory.path().join("allowed"), directory.path().join("denied"));
    std::fs::create_dir(&allowed)?;
    let probe = std::thread::Builder::new().spawn(move || {
        restrict_current_thread(Some(std::slice::from_ref(&allowed)))?;
        std::fs::create_dir(allowed.join("inner"))?;
        std::fs::write(allowed.join("inner/file"), "")?;
        std::fs::rename(allowed.join("inner/file"), allowed.join("file"))?;
        match std::fs::write(denied, "") {
            Ok(()) => Err(io::Error::other("a write outside the allowed directory succeeded")),
            Err(_) => Ok(()),
        }
    })?;
    probe.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Succeeds if a child's attempt to execute an absent program is traced, and then fails with the kernel's own error.
#[allow(unsafe_code)]
fn probe_seccomp() -> io::Result<()> {
    const ABSENT_PROGRAM: &str = "/proc/faultseed-probe";
    let private_paths = PrivatePaths { temp_directory: "/proc/faultseed-temp".into(), shared_memory_file: None };
    let mut sandbox = Sandbox::new(Mechanisms { landlock: false, seccomp: true }, private_paths);
    sandbox.begin_run(Some(&SandboxPolicy { record_inputs: true, ..SandboxPolicy::default() }))?;
    let mut command = Command::new(ABSENT_PROGRAM);
    // The hook forces `fork`. A `posix_spawn` child shares this address space, which needs no permission to read.
    // SAFETY: the hook does nothing.
    unsafe { command.pre_exec(|| Ok(())) };
    let spawn_error = sandbox.spawn_command(command).err().map(|error| error.kind());
    let trace = sandbox.finish_run()?.unwrap_or_default();
    if spawn_error == Some(io::ErrorKind::NotFound) && trace.reads.contains(&(ABSENT_PROGRAM.into(), ReadKind::Content))
    {
        return Ok(());
    }
    Err(io::Error::other(format!("the `execve` of a child process was not traced (spawn error: {spawn_error:?})")))
}
