//! Compiles the syscall table to a BPF program, and installs it.

use super::syscalls::{Condition, FIRST_FOREIGN_NUMBER, MAX_NUMBER, NATIVE_ARCHITECTURE, get_condition};
use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};

const ALLOW: sock_filter = encode_statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW);
const NOTIFY: sock_filter = encode_statement(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF);

pub struct Listener {
    pub descriptor: OwnedFd,
    /// The thread that installed the filter. It is part of the worker, so its calls are not traced.
    pub owner_thread_id: u32,
}

/// Applies the filter to the calling thread and its future children. Fails with `EBUSY` under another listener.
#[allow(unsafe_code)]
pub fn install_filter(intercepts_reads: bool) -> io::Result<Listener> {
    let architecture = NATIVE_ARCHITECTURE.ok_or(io::ErrorKind::Unsupported)?;
    let mut instructions = compile_program(architecture, intercepts_reads);
    let program = libc::sock_fprog { len: instructions.len() as u16, filter: instructions.as_mut_ptr() };
    // The kernel accepts a filter from an unprivileged thread only with this attribute.
    rustix::thread::set_no_new_privs(true)?;
    let install = |extra_flags: libc::c_ulong| {
        // `SPEC_ALLOW` prevents the speculation mitigations that older kernels force on filtered threads.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW | extra_flags;
        // SAFETY: `program` points to `instructions`, which outlives the call.
        match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the result is a new descriptor that nothing else owns.
            descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }),
        }
    };
    // With `WAIT_KILLABLE_RECV` (Linux 5.19), a signal handler cannot interrupt a call that the supervisor has received.
    let descriptor = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
    Ok(Listener { descriptor, owner_thread_id: rustix::thread::gettid().as_raw_pid() as u32 })
}

/// The linear search is cheap, because the kernel caches the numbers that the program allows unconditionally.
fn compile_program(architecture: u32, intercepts_reads: bool) -> Vec<sock_filter> {
    let mut program = vec![
        encode_load(offset_of!(seccomp_data, arch)),
        encode_jump(BPF_JEQ, architecture, 1, 0),
        NOTIFY,
        encode_load(offset_of!(seccomp_data, nr)),
        encode_jump(BPF_JGE, FIRST_FOREIGN_NUMBER, 0, 1),
        NOTIFY,
    ];
    for number in 0..=MAX_NUMBER {
        if let Some(block) = get_condition(number, intercepts_reads).map(compile_condition) {
            program.push(encode_jump(BPF_JEQ, number as u32, 0, block.len() as u8));
            program.extend(block);
        }
    }
    program.push(ALLOW);
    program
}

/// Returns a block in which every path ends in `NOTIFY` or `ALLOW`.
fn compile_condition(condition: Condition) -> Vec<sock_filter> {
    // Both supported architectures are little-endian.
    let load_low_word = |index: usize| encode_load(offset_of!(seccomp_data, args) + index * 8);
    let load_high_word = |index: usize| encode_load(offset_of!(seccomp_data, args) + index * 8 + 4);
    match condition {
        Condition::Always => vec![NOTIFY],
        Condition::HasAnyBit(index, mask) => {
            vec![load_low_word(index), encode_jump(BPF_JSET, mask, 0, 1), NOTIFY, ALLOW]
        }
        Condition::HasNoBit(index, mask) => {
            vec![load_low_word(index), encode_jump(BPF_JSET, mask, 1, 0), NOTIFY, ALLOW]
        }
        Condition::Equals(index, value) => vec![load_low_word(index), encode_jump(BPF_JEQ, value, 0, 1), NOTIFY, ALLOW],
        Condition::IsNonNull(index) => vec![
            load_low_word(index),
            encode_jump(BPF_JEQ, 0, 0, 2),
            load_high_word(index),
            encode_jump(BPF_JEQ, 0, 1, 0),
            NOTIFY,
            ALLOW,
        ],
    }
}

const fn encode_statement(code: u32, operand: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k: operand }
}

fn encode_load(offset: usize) -> sock_filter {
    encode_statement(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

fn encode_jump(comparison: u32, operand: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter { jt: skip_if_true, jf: skip_if_false, ..encode_statement(BPF_JMP | comparison | BPF_K, operand) }
}
