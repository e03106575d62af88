//! Expressions whose length would exhaust rustc if each fault's arm copied its operands.

use crate::project::Project;

#[test]
fn every_fault_of_a_long_chain_is_scored() {
    let (terms, calls) = (" + a".repeat(40), ".min(a)".repeat(1000));
    let project = Project::from_package(&format!(
        "//- src/lib.rs\npub fn sum(a: u64) -> u64 {{ a{terms} }}\npub fn unused(a: u64) -> u64 {{ a{calls} }}\n\
         #[test] fn sums() {{ assert_eq!(sum(2), 82); }}\n"
    ));
    let record = project.run_and_read_record(&["--no-doctests"]);
    assert_eq!(record.faults.iter().find(|evaluated| !evaluated.verdict.is_scored()), None);
    let list_catches = |replacement: &str| {
        let faults = record.faults.iter().filter(|evaluated| evaluated.fault.replacement == replacement);
        Vec::from_iter(faults.map(|evaluated| evaluated.verdict.is_caught()))
    };
    assert_eq!(list_catches("-"), [true; 40]);
    // A `*` takes only the two adjacent terms as its operands, and 2 * 2 equals 2 + 2.
    assert_eq!(list_catches("*"), [false; 40]);
}
