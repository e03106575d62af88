//! Probes that keep state in per-call registers, for coverage of paths, loops, conditions and data flow.

use crate::attach::{self, are_probes_enabled};
use crate::shared_memory::RecordingMode;
use crate::switch::site;
use core::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    Set,
    Add,
    /// Copies from the register whose index is the value.
    Copy,
    /// Hits the slot at the value plus the register, if the register is below the limit.
    Hit,
    /// Undoes a `Hit` with the same operands.
    Retract,
    /// Increments the register up to the limit, and hits the slot at the value plus the new count.
    Pass,
    /// Clears the register, and ends the program if it was set.
    StopIf,
}

/// An instruction, a register, a value and a limit.
#[derive(Clone, Copy, Debug)]
pub struct Step(pub Instruction, pub u16, pub u32, pub u16);

impl Step {
    /// Returns the encoding of this step in a program.
    #[inline]
    pub fn bytes(self) -> [u8; STEP_BYTES] {
        let ([r0, r1], [v0, v1, v2, v3], [l0, l1]) = (self.1.to_le_bytes(), self.2.to_le_bytes(), self.3.to_le_bytes());
        [self.0 as u8, r0, r1, v0, v1, v2, v3, l0, l1]
    }
}

const STEP_BYTES: usize = 9;

const SET: u8 = Instruction::Set as u8;
const ADD: u8 = Instruction::Add as u8;
const COPY: u8 = Instruction::Copy as u8;
const HIT: u8 = Instruction::Hit as u8;
const RETRACT: u8 = Instruction::Retract as u8;
const PASS: u8 = Instruction::Pass as u8;
const STOP_IF: u8 = Instruction::StopIf as u8;

entry_point! {
    /// Runs `program` on `registers` in `Count` mode. The program's slots are relative to `first_slot`.
    pub fn trace(registers: &mut [u32], first_slot: u32, program: &[u8]) -> () {
        if are_probes_enabled() {
            run_program(registers, first_slot, program);
        }
    } else {}
}

#[inline(never)]
fn run_program(registers: &mut [u32], first_slot: u32, mut program: &[u8]) {
    let Some(memory) = attach::get_shared_memory() else { return };
    if memory.header.mode.load(Relaxed) != RecordingMode::Count as u32 {
        return;
    }
    while let [instruction, r0, r1, v0, v1, v2, v3, l0, l1, ..] = *program {
        program = &program[STEP_BYTES..];
        let (value, limit) = (u32::from_le_bytes([v0, v1, v2, v3]), u16::from_le_bytes([l0, l1]) as u32);
        let source = if instruction == COPY { registers[value as usize] } else { value };
        let register = &mut registers[u16::from_le_bytes([r0, r1]) as usize];
        let slot = first_slot.wrapping_add(value).wrapping_add(*register);
        match instruction {
            SET | COPY => *register = source,
            ADD => *register = register.saturating_add(value),
            STOP_IF if *register != 0 => return *register = 0,
            _ if *register >= limit => {}
            HIT => _ = site(slot),
            RETRACT => _ = memory.hit_counts[slot as usize].fetch_sub(1, Relaxed),
            PASS => {
                *register += 1;
                site(slot + 1);
            }
            _ => {}
        }
    }
}

/// Returns `zero`, and hits `slot` if its type has negative values.
pub fn signed<Integer: Copy + PartialOrd + core::ops::Not<Output = Integer>>(slot: u32, zero: Integer) -> Integer {
    if !zero < zero {
        site(slot);
    }
    zero
}
