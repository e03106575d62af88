//! The thread that receives the notifications of one filter, and responds to them.

#![allow(unsafe_code)]

use super::filter::Listener;
use super::tracee::Response;
use super::tracer::RunTracer;
use crate::sync::lock;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use std::io;
use std::os::fd::AsRawFd;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP` (Linux 6.6): the supervisor and the suspended thread run on the same CPU.
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// The tracer of the current run, or `None` between runs.
pub type SharedTracer = Arc<Mutex<Option<RunTracer>>>;

/// Starts a thread that waits for one listener, and serves it until no thread uses its filter.
pub fn start_supervisor(tracer: &SharedTracer) -> io::Result<Sender<Listener>> {
    let (sender, receiver) = channel();
    let tracer = Arc::clone(tracer);
    std::thread::Builder::new().spawn(move || receiver.recv().map(|listener| serve_listener(&listener, &tracer)))?;
    Ok(sender)
}

fn serve_listener(listener: &Listener, tracer: &SharedTracer) {
    let descriptor = listener.descriptor.as_raw_fd();
    // SAFETY: this request takes its flags by value. An older kernel rejects it, which only costs speed.
    unsafe { libc::ioctl(descriptor, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    while wait_for_notification(listener) {
        // SAFETY: the structure consists of integers, and the kernel requires it to be zeroed.
        let mut notification: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request writes one `seccomp_notif`. It fails if the call was interrupted after the poll.
        if unsafe { libc::ioctl(descriptor, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notification) } != 0 {
            continue;
        }
        // SAFETY: the request reads one `u64`.
        let is_pending =
            || unsafe { libc::ioctl(descriptor, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const notification.id) } == 0;
        // The owner may be suspended inside the allocator, so its calls are answered without allocating.
        let response = if notification.pid == listener.owner_thread_id {
            Response::Continue
        } else if let Some(tracer) = lock(tracer).as_mut() {
            tracer.handle_notification(&notification, is_pending)
        } else {
            Response::Fail(Errno::ACCESS)
        };
        let (error, flags) = match response {
            Response::Continue => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Response::Succeed => (0, 0),
            Response::Fail(errno) => (-errno.raw_os_error(), 0),
        };
        let mut message = libc::seccomp_notif_resp { id: notification.id, val: 0, error, flags };
        // SAFETY: the request reads one `seccomp_notif_resp`.
        if unsafe { libc::ioctl(descriptor, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut message) } != 0
            && io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
        {
            // Before Linux 5.5 a call cannot continue. Closing the listener fails it, and so fails the startup probe.
            return;
        }
    }
}

/// Returns false once no thread uses the filter.
fn wait_for_notification(listener: &Listener) -> bool {
    let mut descriptors = [PollFd::new(&listener.descriptor, PollFlags::IN)];
    loop {
        let result = retry_on_intr(|| poll(&mut descriptors, None));
        // A signal that interrupts the kernel's poll handler yields `POLLERR`, which is transient.
        if result.is_err() || descriptors[0].revents() != PollFlags::ERR {
            return result.is_ok() && descriptors[0].revents().contains(PollFlags::IN);
        }
    }
}
