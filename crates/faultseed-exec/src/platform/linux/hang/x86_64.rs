//! The registers, breakpoints and instruction encodings of x86_64.

use super::ptrace::{self, GENERAL_REGISTER_SET, Request, Stop};
use std::mem::offset_of;

/// The words of `user_regs_struct`.
pub type Registers = [u64; 27];

pub const PROGRAM_COUNTER_INDEX: usize = libc::RIP as usize;
/// `NT_PRFPREG` and `NT_X86_XSTATE`.
pub const VECTOR_REGISTER_SETS: &[usize] = &[2, 0x202];
pub const MAX_INSTRUCTION_BYTES: usize = 15;

const RESULT_INDEX: usize = libc::RAX as usize;
const SYSCALL_NUMBER_INDEX: usize = libc::ORIG_RAX as usize;
const SYSCALL_INSTRUCTION_BYTES: u64 = 2;
/// The kernel's internal result for a syscall that restarts unless a signal handler runs.
const ERESTARTNOHAND: i64 = 514;

pub fn are_registers_equal(left: &Registers, right: &Registers) -> bool {
    // The resume flag is set at a breakpoint, and clear after a single step.
    const RESUME_FLAG: u64 = 1 << 16;
    let normalize = |mut registers: Registers| {
        registers[libc::EFLAGS as usize] &= !RESUME_FLAG;
        registers
    };
    normalize(*left) == normalize(*right)
}

pub fn is_in_syscall(registers: &Registers) -> bool {
    registers[SYSCALL_NUMBER_INDEX] as i64 >= 0
}

/// Makes the thread repeat a syscall that tracing skipped, or failed with `EINTR`, as it does `epoll_wait`.
pub fn restart_syscall(thread_id: u32, mut registers: Registers, stop: Stop) {
    if stop == Stop::SyscallEntry {
        registers[PROGRAM_COUNTER_INDEX] -= SYSCALL_INSTRUCTION_BYTES;
        registers[RESULT_INDEX] = std::mem::replace(&mut registers[SYSCALL_NUMBER_INDEX], u64::MAX);
    } else if is_in_syscall(&registers) && registers[RESULT_INDEX] as i64 == -i64::from(libc::EINTR) {
        registers[RESULT_INDEX] = -ERESTARTNOHAND as u64;
    } else {
        return;
    }
    ptrace::write_register_set(thread_id, GENERAL_REGISTER_SET, &registers);
}

/// Sets the breakpoint in debug register 0 to `address`, or disables it for `None`.
pub fn write_breakpoint(thread_id: u32, address: Option<u64>) -> Option<()> {
    const CONTROL_INDEX: usize = 7;
    let write_debug_register = |index: usize, value: usize| {
        let offset = offset_of!(libc::user, u_debugreg) + index * size_of::<u64>();
        ptrace::send_request(Request::PokeUser, thread_id, offset, value)
    };
    if let Some(address) = address {
        write_debug_register(0, address as usize)?;
    }
    write_debug_register(CONTROL_INDEX, usize::from(address.is_some()))
}

/// Whether the first instruction in `code` depends only on registers and memory, and is unaffected by single-stepping.
pub fn is_deterministic(code: &[u8]) -> bool {
    let is_prefix =
        |byte: &&u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    let prefix_count = code.iter().take_while(is_prefix).count();
    match code[prefix_count..] {
        // syscall, sysenter, int3, int, int1.
        [] | [0x0f, 0x05 | 0x34, ..] | [0xcc | 0xcd | 0xf1, ..] => false,
        // The system groups (rdtscp, rdpru, xgetbv), lsl, rdtsc, rdpmc, cpuid.
        [0x0f, 0x00..=0x03 | 0x31 | 0x33 | 0xa2, ..] => false,
        // rdrand, rdseed, rdpid, xbegin.
        [0x0f, 0xc7, 0xf0..=0xff, ..] | [0xc7, 0xf8, ..] => false,
        // tpause and umwait. With no prefix, this is mfence.
        [0x0f, 0xae, 0xf0..=0xf7, ..] => prefix_count == 0,
        // pushf, popf and iret access the trap flag, and a move to `ss` delays the trap.
        [0x9c | 0x9d | 0xcf | 0x8e, ..] => false,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_that_read_input_are_not_deterministic() {
        let (syscall, rdtsc, rdrand_rax) = ([0x0f, 0x05], [0x0f, 0x31], [0x48, 0x0f, 0xc7, 0xf0]);
        assert!(!is_deterministic(&syscall) && !is_deterministic(&rdtsc) && !is_deterministic(&rdrand_rax));
        let (pause, mfence, cmpxchg16b) = ([0xf3, 0x90], [0x0f, 0xae, 0xf0], [0xf0, 0x48, 0x0f, 0xc7, 0x0f]);
        assert!(is_deterministic(&pause) && is_deterministic(&mfence) && is_deterministic(&cmpxchg16b));
    }
}
