//! Tests switch arms that copy source code.

use crate::{iter_faults, plan_source};
use faultseed_model::seeding::Slot;

#[test]
fn fault_with_oversized_arm_is_reported_as_uninstrumented() {
    for (call_count, is_instrumented) in [(10, true), (1000, false)] {
        let plan =
            plan_source(&format!("fn f(v: &[u8]) {{ for n in v.iter().rev() {{ {} }} }}", "g(n); ".repeat(call_count)));
        let id = iter_faults(&plan).find(|planned| planned.fault.operator == "dropped-adapter").unwrap().fault.id;
        let file = plan.render(Slot(0), &|fault| fault.id == id);
        assert_eq!((file.faults.len() == 1, file.uninstrumented_faults == [id]), (is_instrumented, !is_instrumented));
    }
}

#[test]
fn impl_trait_body_fault_is_reported_as_uninstrumented() {
    let plan = plan_source("fn f(v: &[u8]) -> impl Iterator<Item = &u8> { v.iter() }");
    let planned = iter_faults(&plan).next().unwrap();
    assert_eq!(planned.fault.replacement, "core::iter::empty()");
    assert_eq!(plan.render(Slot(0), &|_| true).uninstrumented_faults, [planned.fault.id]);
}
