//! The registers and instruction encodings of aarch64. No breakpoint is used, so the search single-steps.

use super::ptrace::Stop;

/// The words of `user_pt_regs`: `x0` to `x30`, `sp`, `pc` and `pstate`.
pub type Registers = [u64; 34];

pub const PROGRAM_COUNTER_INDEX: usize = 32;
/// `NT_PRFPREG` and `NT_ARM_SVE`.
pub const VECTOR_REGISTER_SETS: &[usize] = &[2, 0x405];
pub const MAX_INSTRUCTION_BYTES: usize = 4;

pub fn are_registers_equal(left: &Registers, right: &Registers) -> bool {
    const PSTATE_INDEX: usize = 33;
    const SOFTWARE_STEP_FLAG: u64 = 1 << 21;
    left[..PSTATE_INDEX] == right[..PSTATE_INDEX]
        && (left[PSTATE_INDEX] ^ right[PSTATE_INDEX]) & !SOFTWARE_STEP_FLAG == 0
}

/// Before a stop, the kernel moves `pc` back to an interrupted `svc`, which [`is_deterministic`] rejects.
pub fn is_in_syscall(_registers: &Registers) -> bool {
    false
}

/// A syscall that failed with `EINTR` cannot be repeated, because its result has overwritten its first argument.
pub fn restart_syscall(_thread_id: u32, _registers: Registers, _stop: Stop) {}

pub fn write_breakpoint(_thread_id: u32, _address: Option<u64>) -> Option<()> {
    None
}

/// Whether the first instruction in `code` depends only on registers and memory, and is unaffected by single-stepping.
pub fn is_deterministic(code: &[u8]) -> bool {
    const MRS_TPIDR_EL0: u32 = 0xd53b_d040;
    let Some(instruction) = code.first_chunk().copied().map(u32::from_le_bytes) else { return false };
    // svc, brk and the other instructions that generate an exception.
    let is_exception = instruction & 0xff00_0000 == 0xd400_0000;
    // The system registers include the counters and the random number generator.
    let reads_system_register = instruction & 0xfff0_0000 == 0xd530_0000 && instruction & !0x1f != MRS_TPIDR_EL0;
    // A single step clears the exclusive monitor, so a retry loop around a store-exclusive would repeat forever.
    let is_exclusive = instruction & 0x3f80_0000 == 0x0800_0000;
    !(is_exception || reads_system_register || is_exclusive)
}
