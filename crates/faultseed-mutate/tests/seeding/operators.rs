//! Checks the `before` and `after` example of each operator, which the reference documentation also uses.

use crate::{iter_faults, plan_source};
use faultseed_mutate::OPERATORS;
use std::collections::HashSet;

#[test]
fn each_operator_mutates_its_before_example_into_its_after_example() {
    for operator in OPERATORS {
        let plan = plan_source(operator.before);
        let own = iter_faults(&plan).filter(|planned| planned.fault.operator == operator.name);
        let results: Vec<String> = own.map(|planned| planned.fault.apply(operator.before)).collect();
        assert!(results.iter().any(|result| result == operator.after), "{}: {results:#?}", operator.name);
    }
}

#[test]
fn operator_names_and_mutated_sources_are_unique() {
    assert_eq!(OPERATORS.iter().map(|operator| operator.name).collect::<HashSet<_>>().len(), OPERATORS.len());
    for operator in OPERATORS {
        let mut seen = HashSet::from([operator.before.to_owned()]);
        for planned in iter_faults(&plan_source(operator.before)) {
            assert!(seen.insert(planned.fault.apply(operator.before)), "{:?}", planned.fault);
        }
    }
}
