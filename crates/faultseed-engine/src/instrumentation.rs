//! The instrumented text of all files (the mutant schemata), and what is left of it after rollbacks.

use crate::layout::BuildLayout;
use crate::plan::{FaultPlan, hash_function};
use faultseed_model::seeding::{InsertionKey, InstrumentedFault, InstrumentedFile, Slot};
use faultseed_model::{FaultId, UnscoredReason};
use faultseed_mutate::{FunctionPlan, PlannedFault, UnitKind};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};

pub type RolledBack = HashSet<InsertionKey>;

pub struct Instrumentation<'plan> {
    pub plan: &'plan FaultPlan,
    /// One for each file of the plan.
    pub files: Vec<InstrumentedFile>,
}

impl<'plan> Instrumentation<'plan> {
    pub fn new(plan: &'plan FaultPlan, faults: &HashSet<FaultId>) -> Instrumentation<'plan> {
        let files = plan.files.par_iter().zip(&plan.first_slots);
        let files = files.map(|(file, first_slot)| file.render(*first_slot, &|fault| faults.contains(&fault.id)));
        Instrumentation { plan, files: files.collect() }
    }

    /// Each function, with the keys of its insertions in source order. The first is its entry probe.
    pub fn iter_insertions(&self) -> impl Iterator<Item = (&'plan FunctionPlan, Vec<InsertionKey>)> {
        self.plan.iter_functions().zip(self.files.iter().flat_map(|file| &file.functions)).map(|(function, mapped)| {
            let mut insertions = Vec::from_iter(&mapped.insertions);
            insertions.sort_by_key(|insertion| insertion.span.start);
            (function, insertions.iter().map(|insertion| insertion.key).collect())
        })
    }

    /// The switch sites around those of `keys` that are arms.
    pub fn find_switch_sites(&self, keys: &[InsertionKey]) -> Vec<InsertionKey> {
        let faults = self.files.iter().flat_map(|file| &file.faults);
        faults.filter(|fault| keys.contains(&fault.arm)).map(|fault| fault.switch_site).collect()
    }

    /// The functions that can be called without hitting any slot.
    pub fn list_unprobed_functions(&self, rolled_back: &RolledBack) -> Vec<&'plan FunctionPlan> {
        let functions =
            self.iter_insertions().filter(|(_, keys)| keys.first().is_none_or(|key| rolled_back.contains(key)));
        // A constant is never called, and has an insertion only if one of its faults is selected.
        functions.map(|(function, _)| function).filter(|function| function.kind != UnitKind::Constant).collect()
    }

    /// The faults that were to be instrumented, and that only a rebuild can apply because they act at compile time.
    pub fn find_compile_time_faults(&self, rolled_back: &RolledBack) -> HashSet<FaultId> {
        let mut requested: HashMap<FaultId, bool> = HashMap::new();
        for file in &self.files {
            requested.extend(file.uninstrumented_faults.iter().map(|id| (*id, false)));
            requested.extend(file.faults.iter().map(|fault| (fault.id, is_intact(fault, rolled_back))));
        }
        let mut faults = HashSet::new();
        for (function, keys) in self.iter_insertions() {
            // The arms of a constant differ only in their faults. If one compiles, the others fail for their own reason.
            let has_intact_arm = function.faults.iter().any(|planned| requested.get(&planned.fault.id) == Some(&true));
            let needs_rebuild = |planned: &&PlannedFault| match (function.kind, requested.get(&planned.fault.id)) {
                (UnitKind::Constant, Some(true)) => planned.use_site_keys.iter().any(|key| rolled_back.contains(key)),
                (UnitKind::Constant, Some(false)) => !has_intact_arm,
                (UnitKind::RunTimeInitializer, Some(_)) => keys.first().is_none_or(|entry| rolled_back.contains(entry)),
                _ => false,
            };
            faults.extend(function.faults.iter().filter(needs_rebuild).map(|planned| planned.fault.id));
        }
        faults
    }

    /// The faults that were to be instrumented, and that neither a switch nor a rebuild evaluates.
    pub fn find_unscored_faults(&self, rolled_back: &RolledBack) -> HashMap<FaultId, UnscoredReason> {
        let mut unscored = HashMap::new();
        for file in &self.files {
            unscored.extend(file.uninstrumented_faults.iter().map(|id| (*id, UnscoredReason::SwitchRolledBack)));
            for fault in &file.faults {
                if rolled_back.contains(&fault.switch_site) {
                    unscored.insert(fault.id, UnscoredReason::SwitchRolledBack);
                } else if rolled_back.contains(&fault.arm) {
                    unscored.insert(fault.id, UnscoredReason::DoesNotCompile);
                }
            }
        }
        for fault in self.plan.iter_faults().filter(|fault| fault.planned.is_in_macro_call) {
            unscored.entry(fault.id()).and_modify(|reason| *reason = UnscoredReason::SwitchRolledBack);
        }
        self.find_compile_time_faults(rolled_back).iter().for_each(|id| _ = unscored.remove(id));
        unscored
    }

    /// The faults that can be switched on.
    pub fn iter_viable_faults(&self, rolled_back: &RolledBack) -> impl Iterator<Item = &InstrumentedFault> {
        let compile_time_faults = self.find_compile_time_faults(rolled_back);
        let faults = self.files.iter().flat_map(|file| &file.faults);
        faults.filter(move |fault| is_intact(fault, rolled_back) && !compile_time_faults.contains(&fault.id))
    }

    pub fn create_layout(&self, rolled_back: &RolledBack) -> BuildLayout {
        let functions = self.plan.files.iter().zip(&self.plan.first_slots).flat_map(|(file, first_slot)| {
            file.functions.iter().map(|function| (Slot(first_slot.0 + function.slots.start), hash_function(function)))
        });
        let constant_slots = self.plan.files.iter().zip(&self.plan.first_slots).flat_map(|(file, first_slot)| {
            let constants = file.functions.iter().filter(|function| function.kind == UnitKind::Constant);
            constants.map(|constant| first_slot.0 + constant.slots.start)
        });
        let mut layout = BuildLayout {
            slot_count: self.plan.first_slots.last().map_or(0, |end| end.0),

            functions: functions.collect(),
            constant_slots: constant_slots.collect(),
            faults: self.iter_viable_faults(rolled_back).cloned().collect(),
        };
        layout.functions.sort_unstable();
        layout.faults.sort_by_key(|fault| fault.switch.slot);
        layout
    }
}

fn is_intact(fault: &InstrumentedFault, rolled_back: &RolledBack) -> bool {
    !rolled_back.contains(&fault.arm) && !rolled_back.contains(&fault.switch_site)
}
