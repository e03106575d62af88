//! Wrappers of `ptrace` requests and of `waitid`. Each returns `None` if the kernel refuses the call.

#![allow(unsafe_code)]

use std::ops::Range;

pub const GENERAL_REGISTER_SET: usize = libc::NT_PRSTATUS as usize;
const PTRACE_GET_RSEQ_CONFIGURATION: libc::c_long = 0x420f;

/// The requests that do not access the memory of the caller.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub enum Request {
    PokeUser = 6,
    Continue = 7,
    SingleStep = 9,
    Detach = 17,
    /// Continues, and stops at the next syscall without executing it.
    EmulateSyscall = 31,
    Seize = 0x4206,
    Interrupt = 0x4207,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stop {
    /// The signal is delivered only if the request that resumes the thread passes it on.
    Signal(i32),
    SyscallEntry,
    /// The result of `Request::Interrupt`, or a group stop.
    Event,
    Exit,
}

pub fn send_request(request: Request, thread_id: u32, address: usize, data: usize) -> Option<()> {
    // SAFETY: no `Request` treats `address` or `data` as a pointer into this process.
    unsafe { call_ptrace(request as libc::c_long, thread_id, address, data) }
}

/// # Safety
/// `address` and `data` must be valid for the memory accesses of `request`.
unsafe fn call_ptrace(request: libc::c_long, thread_id: u32, address: usize, data: usize) -> Option<()> {
    // SAFETY: guaranteed by the caller.
    (unsafe { libc::syscall(libc::SYS_ptrace, request, thread_id as libc::c_long, address, data) } >= 0).then_some(())
}

/// Returns the number of bytes written to `buffer`.
pub fn read_register_set(thread_id: u32, set: usize, buffer: &mut [u64]) -> Option<usize> {
    let mut vector = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: size_of_val(buffer) };
    // SAFETY: `vector` describes `buffer`.
    unsafe { call_ptrace(libc::PTRACE_GETREGSET as _, thread_id, set, (&raw mut vector).expose_provenance()) }?;
    Some(vector.iov_len)
}

#[cfg(target_arch = "x86_64")]
pub fn write_register_set(thread_id: u32, set: usize, buffer: &[u64]) -> Option<()> {
    let mut vector = libc::iovec { iov_base: buffer.as_ptr().cast_mut().cast(), iov_len: size_of_val(buffer) };
    // SAFETY: `vector` describes `buffer`, which the kernel only reads.
    unsafe { call_ptrace(libc::PTRACE_SETREGSET as _, thread_id, set, (&raw mut vector).expose_provenance()) }
}

/// Returns the addresses of the thread's `struct rseq` (Linux 5.13).
pub fn read_rseq_range(thread_id: u32) -> Option<Range<u64>> {
    // The first two fields of `ptrace_rseq_configuration`: a 64-bit address and a 32-bit size.
    let mut fields = [0_u8; 12];
    // SAFETY: the kernel writes at most `fields.len()` bytes.
    unsafe {
        call_ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread_id, fields.len(), fields.as_mut_ptr().expose_provenance())
    }?;
    let address = u64::from_ne_bytes(*fields.first_chunk()?);
    Some(address..address + u64::from(u32::from_ne_bytes(*fields.last_chunk()?)))
}

/// Returns `None` if `is_blocking` is false and the thread is running. Never reaps the thread, which may be a child.
pub fn wait_for_stop(thread_id: u32, is_blocking: bool) -> Option<Stop> {
    let options = libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT | libc::__WALL;
    let options = if is_blocking { options } else { options | libc::WNOHANG };
    // SAFETY: the structure consists of integers.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    // SAFETY: `info` is writable.
    while unsafe { libc::waitid(libc::P_PID, thread_id, &raw mut info, options) } != 0 {
        if std::io::Error::last_os_error().kind() != std::io::ErrorKind::Interrupted {
            return Some(Stop::Exit);
        }
    }
    // SAFETY: `waitid` fills in the fields of a `SIGCHLD`, or leaves them zero.
    match (info.si_code, unsafe { info.si_status() }) {
        (0, _) => None,
        (libc::CLD_TRAPPED, status) if status >> 8 != 0 => Some(Stop::Event),
        (libc::CLD_TRAPPED, status) if status == libc::SIGTRAP | 0x80 => Some(Stop::SyscallEntry),
        (libc::CLD_TRAPPED, signal) => Some(Stop::Signal(signal)),
        _ => Some(Stop::Exit),
    }
}
