//! A test's processes on Windows: a job object, which kills them when the worker closes its handle.

#![allow(unsafe_code)]

use super::process_state::{HangAttempt, HangQuery};
use faultseed_model::launch::Termination;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::ptr::{null, null_mut};
use std::time::Duration;
use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, WaitForSingleObject};

const LIMITS_SIZE: u32 = size_of::<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>() as u32;

pub fn initialize_worker() -> io::Result<()> {
    Ok(())
}

/// Isolates `command` from the console's Ctrl-C.
pub fn set_new_process_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

pub fn create_output_file(fallback_directory: &Path) -> io::Result<File> {
    tempfile::tempfile().or_else(|_| tempfile::tempfile_in(fallback_directory))
}

fn check_result(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub struct Process {
    child: Child,
    job: OwnedHandle,
}

impl Process {
    pub fn from_child(child: Child) -> io::Result<Process> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        // SAFETY: the handles are open, and `limits` has the stated size.
        unsafe {
            let created = HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null()));
            let job = OwnedHandle::try_from(created).map_err(|_| io::Error::last_os_error())?;
            let handle = job.as_raw_handle();
            check_result(SetInformationJobObject(
                handle,
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                LIMITS_SIZE,
            ))?;
            // This fails only for a child that has already exited.
            AssignProcessToJobObject(handle, child.as_raw_handle());
            Ok(Process { child, job })
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Returns whether the root process has exited, after waiting for at most `timeout`.
    pub fn poll_exit(&mut self, timeout: Duration) -> io::Result<bool> {
        // SAFETY: the child's handle is open.
        Ok(unsafe { WaitForSingleObject(self.child.as_raw_handle(), timeout.as_millis() as u32) } == WAIT_OBJECT_0)
    }

    /// Kills every remaining process, and returns the termination of the root process.
    pub fn kill_and_wait(&mut self) -> io::Result<Termination> {
        // SAFETY: the job's handle is open.
        check_result(unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) })?;
        // The exit code of a crash is an NTSTATUS error, whose sign bit is set.
        Ok(self.child.wait()?.code().filter(|code| *code >= 0).map_or(Termination::Signalled, Termination::Exited))
    }

    pub fn measure_memory(&mut self) -> u64 {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // SAFETY: the job's handle is open, and `limits` has the stated size.
        unsafe {
            let job = self.job.as_raw_handle();
            QueryInformationJobObject(
                job,
                JobObjectExtendedLimitInformation,
                (&raw mut limits).cast(),
                LIMITS_SIZE,
                null_mut(),
            );
        }
        limits.PeakJobMemoryUsed as u64
    }

    /// This platform has no proof, so a test that hangs runs until its timeout.
    pub fn prove_hang(&mut self, _query: &HangQuery<'_>) -> HangAttempt {
        HangAttempt::default()
    }
}
