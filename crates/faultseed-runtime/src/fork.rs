//! The fork server. Forking a test process takes little over half as long as spawning it.
//!
//! A program that is started with [`FORK_FLAG`] stays in its first constructor, before any user code has run, and
//! keeps one idle child that waits for a request. Its standard input is a socket, on which it sends the child's pid
//! and later the child's exit code, or -1 for a signal. The worker sends the length of the request, followed by
//! NUL-terminated strings: the working directory and the arguments.

use crate::attach::{FORK_SERVER_PARENT_PID, FORK_SERVER_PID};
use crate::FORK_FLAG;
use core::ffi::{c_char, c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;

const SOCKET: c_int = 0;
const MSG_WAITALL: c_int = 0x100;
const P_PID: c_int = 1;
const WEXITED: c_int = 4;
const WNOWAIT: c_int = 1 << 24;
const CLD_EXITED: c_int = 1;

extern "C" {
    fn fork() -> c_int;
    fn getpid() -> c_int;
    fn getppid() -> c_int;
    fn setpgid(pid: c_int, group: c_int) -> c_int;
    fn waitid(kind: c_int, pid: c_int, info: *mut SignalInfo, options: c_int) -> c_int;
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
    fn recv(socket: c_int, buffer: *mut c_void, length: usize, flags: c_int) -> isize;
    fn send(socket: c_int, buffer: *const c_void, length: usize, flags: c_int) -> isize;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn close(fd: c_int) -> c_int;
    fn chdir(path: *const c_char) -> c_int;
    fn malloc(length: usize) -> *mut c_void;
    fn strlen(text: *const c_char) -> usize;
    fn raise(signal: c_int) -> c_int;
}

#[repr(C, align(8))]
struct SignalInfo {
    _signal: [c_int; 2],
    code: c_int,
    _child: [c_int; 3],
    status: c_int,
    _rest: [c_int; 25],
}

/// glibc passes `argc` and `argv` to constructors.
#[cfg(faultseed_linked)]
#[used]
#[link_section = ".init_array.00000"]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, *mut *mut c_char) = run_fork_server;

#[cfg_attr(not(faultseed_linked), allow(dead_code))]
unsafe extern "C" fn run_fork_server(argument_count: c_int, arguments: *mut *mut c_char) {
    let flag = if argument_count > 1 { *arguments.add(1) } else { null_mut() };
    if flag.is_null() || core::slice::from_raw_parts(flag as *const u8, strlen(flag)) != FORK_FLAG.as_bytes() {
        return;
    }
    FORK_SERVER_PID.store(getpid() as usize, Relaxed);
    FORK_SERVER_PARENT_PID.store(getppid() as usize, Relaxed);
    let mut previous = None;
    loop {
        let child = fork();
        if child == 0 {
            return receive_arguments(arguments);
        }
        let mut info: SignalInfo = core::mem::zeroed();
        abort_unless(child > 0 && setpgid(child, child) == 0);
        send_i32(child);
        // The child is reaped one iteration later, so that its pid is not reused while the worker kills its group.
        abort_unless(waitid(P_PID, child, &mut info, WEXITED | WNOWAIT) == 0);
        send_i32(if info.code == CLD_EXITED { info.status } else { -1 });
        if let Some(previous) = previous.replace(child) {
            waitpid(previous, null_mut(), 0);
        }
    }
}

/// Overwrites the placeholder arguments in `argv` with the request's. The standard library stops at the first null.
unsafe fn receive_arguments(mut argument: *mut *mut c_char) {
    let mut length = 0u32;
    abort_unless(recv(SOCKET, (&mut length as *mut u32).cast(), 4, MSG_WAITALL) == 4);
    let mut field = malloc(length as usize) as *mut c_char;
    let end = field.wrapping_add(length as usize);
    abort_unless(recv(SOCKET, field.cast(), length as usize, MSG_WAITALL) == length as isize);
    close(SOCKET);
    abort_unless(open(b"/dev/null\0".as_ptr().cast(), 0) == SOCKET && chdir(field) == 0);
    while field != end {
        (field, argument) = (field.add(strlen(field) + 1), argument.add(1));
        *argument = if field == end { null_mut() } else { field };
    }
}

unsafe fn send_i32(value: c_int) {
    abort_unless(send(SOCKET, (&value as *const c_int).cast(), 4, 0) == 4);
}

/// Aborts with SIGKILL, because the worker discards a fork server after any termination by a signal.
unsafe fn abort_unless(condition: bool) {
    const SIGKILL: c_int = 9;
    if !condition {
        raise(SIGKILL);
    }
}
