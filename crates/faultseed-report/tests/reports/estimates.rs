//! The statements that the estimate makes in each situation.

use crate::samples::*;
use faultseed_estimate::{TwoGroups, assess_counts};
use faultseed_model::statistics::{ConfidenceLevel, EstimateInputs};
use faultseed_report::estimate;

#[test]
fn reassessing_a_saved_run_changes_nothing() {
    for record in [load_nightly_run(), load_pull_request_run()] {
        let mut reassessed = reassess(record.clone());
        // Release 0.1.0 did not store what a gate leaves unexamined.
        reassessed.estimate.gates.iter_mut().for_each(|result| result.unexamined = None);
        assert_eq!(estimate::render_details(&reassessed), estimate::render_details(&record));
    }
}

#[test]
fn estimate_explains_each_condition_that_affects_it() {
    for (variation, expected) in [
        ("unchanged", "(from the ledger)"),
        ("no count of real faults", "none is recorded"),
        ("the user's count and a claim", "Confidence in \"at most 90 real faults in all\""),
        ("a claim that the count refutes", "Claim refuted"),
        ("escapes that refute the model", "The model is refuted"),
        ("none caught", "With no seed caught"),
        ("none scored", "No seeded fault was evaluated"),
        ("interrupted", "The run ended early"),
        ("a shard", "left to `cargo faultseed merge`"),
        ("earlier misses", "Only faults that were missed before"),
        ("seen seeds", "An earlier run showed"),
        ("non-passing tests", "Each location counts as one real fault"),
        ("gates on each package", "in gone: the package is not in this run"),
        ("no matrix, and code left unseeded", "leaves out the code that got no seeds"),
    ] {
        assert_contains(&estimate::render_details(&apply_variation(load_nightly_run(), variation)), expected);
    }
    assert_contains(&estimate::render_details(&load_pull_request_run()), "Only changed lines were seeded");
}

#[test]
fn plan_names_the_way_to_reach_the_target() {
    for (seeded, caught, found, claim, expected) in [
        (400, 400, 0, None, "That reaches 95%."),
        (10, 10, 0, None, "19 seeds would reach 95%, but the code has only 10 sites"),
        (200, 160, 0, None, "more seeds cannot reach 95%"),
        (200, 160, 0, None, "catch 191 of 200 seeds, which is 31 more"),
        (10, 8, 4, Some(2), "raise --claim"),
    ] {
        let inputs = EstimateInputs { found: Some(found), claim, ..EstimateInputs::default() };
        let lines = estimate::describe_plan(&assess_counts(seeded, caught, inputs), ConfidenceLevel::default());
        assert_contains(&lines.concat(), expected);
    }
}

#[test]
fn groups_with_no_common_fault_get_no_estimate() {
    for (first, second) in [(4, 3), (0, 0)] {
        let groups = TwoGroups::new(first, second, 0).unwrap();
        let result = groups.compute_estimate(0, ConfidenceLevel::default());
        assert_contains(&estimate::describe_two_groups(["A", "B"], groups, &result, false)[1], "there is no estimate");
    }
}
