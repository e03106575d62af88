//! The functions that switch sites call.

use crate::attach::{self, are_probes_enabled, is_fast_path};
use crate::shared_memory::{RecordingMode, SharedMemory, SlotState};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

entry_point! {
    /// Records a hit of `slot`, and returns the arm to take: 0 for the original code.
    pub fn site(slot: u32) -> u32 {
        if is_fast_path(slot) {
            0
        } else {
            record_hit(slot)
        }
    } else { 0 }
}

entry_point! {
    /// Hits `slot` if `value` is false and `slot + 1` if it is true, and returns `value`.
    pub fn truth(slot: u32, value: bool) -> bool {
        if are_probes_enabled() {
            record_hit(slot + value as u32);
        }
        value
    } else { value }
}

/// Returns the arm to take.
#[inline(always)]
pub(crate) fn record_hit(slot: u32) -> u32 {
    match attach::get_slot(slot) {
        Some((state, hit_count)) if state.load(Relaxed) == SlotState::Counting as u8 => {
            hit_count.fetch_add(1, Relaxed);
            0
        }
        _ => record_slow_hit(slot),
    }
}

/// In `Reach` mode only the first hit of `slot` writes to memory, so that an infinite loop repeats its state exactly.
#[inline(never)]
fn record_slow_hit(slot: u32) -> u32 {
    let Some(memory) = attach::get_shared_memory() else {
        return 0;
    };
    let Some((state, hit_count)) = attach::get_slot(slot) else {
        return 0;
    };
    let is_active = memory.header.active_slot.load(Relaxed) == slot;
    if state.load(Relaxed) == SlotState::Unreached as u8
        && state.swap(SlotState::SlowPath as u8, SeqCst) == SlotState::Unreached as u8
    {
        append_to_log(memory, slot);
    }
    if memory.header.mode.load(Relaxed) == RecordingMode::Count as u32 {
        hit_count.fetch_add(1, Relaxed);
        state.store(SlotState::Counting as u8, Relaxed);
    } else if !is_active && state.load(Relaxed) != SlotState::FastPath as u8 {
        state.store(SlotState::FastPath as u8, Relaxed);
    }
    if is_active {
        memory.header.active_arm.load(Relaxed)
    } else {
        0
    }
}

fn append_to_log(memory: SharedMemory<'_>, slot: u32) {
    let index = memory.header.log_length.fetch_add(1, SeqCst);
    if let Some(entry) = memory.log.get(index as usize) {
        // Entries are offset by one, so that zero marks an entry that a killed process did not write.
        entry.store(slot + 1, SeqCst);
    }
}
