//! The slots, functions and faults of one instrumented build.

use faultseed_model::seeding::{InstrumentedFault, Slot};
use faultseed_model::{Digest, FaultId};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Default, Debug)]
pub struct BuildLayout {
    pub slot_count: u32,

    /// Each function's first slot, ascending, and a hash of its name and text.
    pub functions: Vec<(Slot, Digest)>,
    /// The slots of constants. They are hit only if a fault is selected, so they must not count as executed code.
    pub constant_slots: HashSet<u32>,
    /// The faults that can be switched on, ascending by slot.
    pub faults: Vec<InstrumentedFault>,
}

impl BuildLayout {
    /// The index of the function that contains `slot`.
    pub fn find_function(&self, slot: u32) -> Option<u32> {
        self.functions.partition_point(|(first_slot, _)| first_slot.0 <= slot).checked_sub(1).map(|index| index as u32)
    }

    /// The indexes of the functions that contain any of `slots`, ascending.
    pub fn find_functions(&self, slots: &[u32]) -> Vec<u32> {
        let slots = slots.iter().filter(|slot| !self.constant_slots.contains(slot));
        let mut functions: Vec<u32> = slots.filter_map(|slot| self.find_function(*slot)).collect();
        // Adjacent slots mostly share a function, so this shortens the sort.
        functions.dedup();
        functions.sort_unstable();
        functions.dedup();
        functions
    }

    /// Maps each fault's id to its index in `faults`.
    pub fn index_faults(&self) -> HashMap<FaultId, usize> {
        self.faults.iter().enumerate().map(|(index, fault)| (fault.id, index)).collect()
    }

    pub fn get_function_hash(&self, function: u32) -> Digest {
        self.functions[function as usize].1
    }
}
