//! Turns the run-time uses of a constant into switch sites that share the constant's slot.

use super::resolution::ConstantResolver;
use super::uses::{ConstantUses, UseLocation, collect_uses};
use super::values::ValueRenderer;
use crate::instrument::{FaultArm, InfectionCheck, UseSite, Wrapper};
use crate::modules::ModuleFile;
use crate::plan::FilePlan;
use crate::slots::assign_first_slots;
use crate::types::SymbolTable;
use faultseed_model::Digest;
use faultseed_model::seeding::{InsertionKey, Slot};
use std::collections::HashMap;

/// Maximum number of constants whose values one fault changes, including its own.
const MAX_AFFECTED_COUNT: usize = 32;

/// Gives the faults of each constant their switch sites, if all uses allow it. `plans` has one entry for each of `files`.
pub fn add_use_sites(files: &[ModuleFile], table: &SymbolTable<'_>, plans: &mut [FilePlan]) {
    let resolver = ConstantResolver::new(files, plans);
    let uses = collect_uses(&resolver, files, plans);
    let renderer = ValueRenderer { files, table, resolver: &resolver, uses: &uses };
    let mut initializers = HashMap::new();
    for (file, plan) in plans.iter().enumerate() {
        for (function, plan) in plan.functions.iter().enumerate() {
            initializers.insert((file, plan.function.span), UseLocation { file, function, span: plan.body });
        }
    }
    let find_initializer = |index: usize| {
        let definition = &resolver.definitions[index];
        initializers.get(&(definition.file, definition.item.span)).copied()
    };
    let first_slots = assign_first_slots(plans);
    for index in 0..uses.len() {
        let Some(constant) = find_initializer(index) else { continue };
        let plan = &mut plans[constant.file].functions[constant.function];
        let affected = find_affected_constants(&uses, index);
        let mentioning = affected.iter().flat_map(|index| &uses[*index].mentioning_functions);
        plan.mentioning_functions = mentioning.copied().collect();
        if affected.len() > MAX_AFFECTED_COUNT || affected.iter().any(|index| uses[*index].has_other_uses) {
            continue;
        }
        let render_values = |index: &usize| -> Option<Vec<String>> {
            plan.faults.iter().map(|planned| renderer.render_value(*index, &planned.fault)).collect()
        };
        let Some(values) = affected.iter().map(render_values).collect::<Option<Vec<_>>>() else { continue };
        for ((planned, text), arm) in plan.faults.iter_mut().zip(&values[0]).zip(1..) {
            // An operator swap can leave the value unchanged.
            let infection_check =
                if planned.mutants_name.is_none() { InfectionCheck::Always } else { InfectionCheck::Unknown };
            planned.fault_arm = Some(FaultArm { switch: 0, arm, text: text.clone(), infection_check });
        }
        for (&affected_index, values) in affected.iter().zip(&values) {
            // A site in an initializer always takes arm 0, but rustc checks that the mutated values compile.
            let initializer = find_initializer(affected_index).filter(|_| affected_index != index);
            for location in initializer.iter().chain(&uses[affected_index].run_time_uses) {
                add_site(plans, &first_slots, constant, *location, values);
            }
        }
    }
}

/// Returns `index`, followed by the definitions that depend on it. It stops when it has more than `MAX_AFFECTED_COUNT`.
fn find_affected_constants(uses: &[ConstantUses], index: usize) -> Vec<usize> {
    let (mut affected, mut visited_count) = (vec![index], 0);
    while let Some(&next) = affected.get(visited_count).filter(|_| affected.len() <= MAX_AFFECTED_COUNT) {
        for dependent in uses[next].dependents.iter().take(MAX_AFFECTED_COUNT + 1) {
            if !affected.contains(dependent) {
                affected.push(*dependent);
            }
        }
        visited_count += 1;
    }
    affected
}

/// Adds a switch site at `location`, with one of `values` for each fault of `constant`.
fn add_site(
    plans: &mut [FilePlan],
    first_slots: &[Slot],
    constant: UseLocation,
    location: UseLocation,
    values: &[String],
) {
    let get_first_slot =
        |UseLocation { file, function, .. }| first_slots[file].0 + plans[file].functions[function].slots.start;
    let slot_offset = i64::from(get_first_slot(constant)) - i64::from(get_first_slot(location));
    let user = &plans[location.file].functions[location.function];
    let user_parts = [user.key.to_bytes(), u64::from(user.function.span.end - location.span.start).to_le_bytes()];
    let create_key = |id: Digest| InsertionKey(Digest::from_parts(user_parts.into_iter().chain([id.to_bytes()])));

    let plan = &mut plans[constant.file].functions[constant.function];
    let wrapper = Wrapper { span: location.span, key: create_key(plan.key), ..plan.wrappers[0].clone() };
    let mut arms = Vec::new();
    for (planned, text) in plan.faults.iter_mut().zip(values).filter(|(planned, _)| planned.suppressed.is_none()) {
        let key = create_key(planned.fault.id.0);
        planned.use_site_keys.extend([wrapper.key, key]);
        let fault_arm = planned.fault_arm.clone().map(|fault_arm| FaultArm { text: text.clone(), ..fault_arm });
        arms.extend(fault_arm.map(|fault_arm| (planned.fault.clone(), key, fault_arm)));
    }
    plans[location.file].functions[location.function].use_sites.push(UseSite { wrapper, slot_offset, arms });
}
