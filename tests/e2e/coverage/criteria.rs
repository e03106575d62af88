//! Each expected value is derived from the function in `sample.rs.txt` and from the calls in its tests.

use super::SHARED_RUN;
use faultseed_model::coverage::Criterion::{self, *};
use faultseed_model::coverage::{DataFlow, FunctionCoverage, Hits, Obligation, Ratio, UnmeasuredReason};

fn find_function(name: &str) -> &'static FunctionCoverage {
    SHARED_RUN.record.coverage.functions.iter().find(|function| function.name == name).unwrap()
}

fn filter_obligations(name: &str, criterion: Criterion) -> impl Iterator<Item = &'static Obligation> {
    assert!(!find_function(name).unmeasured.contains_key(&criterion), "{name}");
    find_function(name).obligations.iter().filter(move |obligation| obligation.criterion == criterion)
}

/// Returns the hit count of each obligation, in source order.
fn get_hit_counts(name: &str, criterion: Criterion) -> Vec<u64> {
    filter_obligations(name, criterion).map(|obligation| obligation.hits.total()).collect()
}

fn list_uncovered(name: &str, criterion: Criterion) -> Vec<&'static str> {
    filter_obligations(name, criterion)
        .filter(|item| item.hits.total() == 0)
        .map(|item| item.description.as_str())
        .collect()
}

/// Returns the number of basis paths that ran, and the cyclomatic complexity.
fn count_paths(name: &str) -> (usize, u32) {
    assert_eq!(get_hit_counts(name, Path).len(), find_function(name).complexity as usize, "{name}");
    (get_hit_counts(name, Path).into_iter().filter(|count| *count > 0).count(), find_function(name).complexity)
}

#[test]
fn early_return_skips_the_remaining_statements() {
    assert_eq!([get_hit_counts("clamp", Function), get_hit_counts("unused", Function)], [[3], [0]]);
    assert_eq!(get_hit_counts("clamp", Statement), [3, 1, 2, 2]);
    assert_eq!(get_hit_counts("clamp", Branch), [1, 2]);
    assert_eq!(count_paths("clamp"), (2, 2));
}

#[test]
fn try_operator_has_a_success_and_a_failure_branch() {
    assert_eq!(get_hit_counts("sum_of", Statement), [3, 1]);
    assert_eq!(get_hit_counts("sum_of", Branch), [1, 2, 1, 0]);
    assert_eq!(list_uncovered("sum_of", Branch), ["make `b.parse::<u8>()` fail"]);
    assert_eq!(count_paths("sum_of"), (2, 3));
}

#[test]
fn patterns_and_match_guards_are_branches() {
    assert_eq!(get_hit_counts("first_word", Branch), [1, 1, 0, 1]);
    // The three arms, and then both outcomes of the guard.
    assert_eq!(get_hit_counts("kind", Branch), [2, 1, 1, 2, 1]);
    // A failed guard on `Some` cannot lead to `None`, and the pattern `n` cannot fail.
    assert_eq!([count_paths("kind"), count_paths("sign")], [(3, 3), (2, 3)]);
}

#[test]
fn conditions_are_counted_individually_and_in_combination() {
    // `a && (b || c)` is evaluated with TT-, F-- and TFT, but not with TFF.
    assert_eq!(get_hit_counts("admits", Condition), [2, 1, 1, 1, 1, 0]);
    assert_eq!(get_hit_counts("admits", MultipleCondition), [1, 1, 0, 1]);
    assert_eq!(list_uncovered("admits", MultipleCondition), ["make `a` true, `b` false, `c` false"]);
    let missing_input =
        ["b", "c"].map(|item| format!("show that `{item}` decides alone: make `a` true, `b` false, `c` false"));
    assert_eq!(list_uncovered("admits", Mcdc), missing_input);
    assert_eq!(get_hit_counts("admits", Mcdc).len(), 3);
}

#[test]
fn comparison_has_the_boundary_cases_that_its_type_allows() {
    assert_eq!(get_hit_counts("clamp", Boundary), [1, 0, 2]);
    assert_eq!(list_uncovered("sign", Boundary), ["have `n < 0`"]);
    assert_eq!(list_uncovered("fits", Boundary), ["have `text.len() < room`", "have `ones == 0`"]);
}

#[test]
fn loop_iterations_are_counted() {
    assert_eq!(get_hit_counts("halvings", Loop), [1, 0, 1, 2]);
    assert_eq!(get_hit_counts("halvings", Branch), [12, 4]);
    assert_eq!(count_paths("halvings"), (2, 2));
    // The condition ends the loop once, and `break` does twice.
    assert_eq!(get_hit_counts("until_three", Branch), [9, 1, 2, 7]);
    assert_eq!(count_paths("until_three"), (3, 3));
}

#[test]
fn labeled_break_exits_all_loops_up_to_its_label() {
    // Two rows are entered: one cell of the first, and two of the second.
    assert_eq!(get_hit_counts("find", Statement), [1, 1, 2, 3, 1, 1, 1]);
    assert_eq!(get_hit_counts("find", Loop), [0, 0, 1, 0, 0, 1, 1, 0]);
    assert_eq!(count_paths("find"), (3, 4));
    assert_eq!(list_uncovered("find", DefUse), ["bring `found` from line 60 to this computation use"]);
    assert_eq!(get_hit_counts("labelled", Statement), [3, 3, 2, 1, 3]);
}

#[test]
fn full_branch_coverage_can_leave_a_path_uncovered() {
    assert_eq!(list_uncovered("two_ifs", Branch), [""; 0]);
    assert_eq!(count_paths("two_ifs"), (2, 3));
    assert_eq!(list_uncovered("two_ifs", Path), ["run through it so that `a` is true, then `b` is false"]);
}

#[test]
fn each_def_use_pair_is_an_obligation() {
    // `a` and `b` have a use each. Both definitions of `n` may reach both its uses, and each reaches one.
    let ratio = |covered, total| Ratio { covered, total };
    let expected = DataFlow { definitions: ratio(4, 4), predicate_uses: ratio(2, 2), computation_uses: ratio(2, 4) };
    assert_eq!(find_function("two_ifs").data_flow, expected);
    // `n` and `steps` have two definitions each, which reach two uses each.
    assert_eq!(get_hit_counts("halvings", DefUse), [4, 12, 3, 9, 3, 9, 1, 3]);
    assert_eq!(find_function("overwritten").dead_definitions.len(), 1);
    let with_dead = SHARED_RUN.record.coverage.functions.iter().filter(|item| !item.dead_definitions.is_empty());
    assert_eq!(with_dead.count(), 1);
}

#[test]
fn statements_after_a_panic_are_not_counted() {
    assert_eq!(get_hit_counts("ratio", Statement), [2, 1]);
}

#[test]
fn closure_body_is_counted_per_call() {
    assert_eq!(get_hit_counts("evens", Statement), [1, 0, 1, 3, 0, 3, 1]);
    // The complexity is one for the function, plus two for the closure that has a branch.
    assert_eq!(count_paths("evens"), (2, 3));
}

#[test]
fn future_is_counted_only_as_far_as_it_is_polled() {
    assert_eq!(get_hit_counts("after", Function), [2]);
    assert_eq!(get_hit_counts("after", Statement), [2, 1, 1, 0]);
    assert_eq!(get_hit_counts("after", Path), [1, 0]);
}

#[test]
fn counts_are_exact_across_threads_and_processes() {
    assert_eq!(get_hit_counts("shared", Branch), [60_000, 20_000]);
    assert_eq!(get_hit_counts("shared", Path), [20_000, 60_000]);
    let calls = filter_obligations("tick", Function).next().unwrap();
    assert_eq!(calls.hits, Hits { unit: 1, integration: 15, doctest: 1 });
}

#[test]
fn code_disabled_by_cfg_has_no_obligations() {
    assert_eq!(get_hit_counts("by_build", Statement), [1, 1, 1, 1]);
    assert_eq!(count_paths("by_build"), (1, 2));
    assert_eq!(get_hit_counts("by_build", DefUse), [1, 0, 1]);
}

#[test]
fn infeasible_obligations_are_excluded() {
    assert!(find_function("plainly").obligations.iter().all(|obligation| obligation.hits.total() > 0));
    assert_eq!([get_hit_counts("plainly", Loop), get_hit_counts("plainly", Branch)], [vec![2], vec![1, 1]]);
    assert!(find_function("excused").obligations.iter().all(|obligation| obligation.hits.total() > 0));
    let annotated: Vec<_> =
        find_function("excused").infeasible.iter().map(|item| (item.criterion, &*item.reason)).collect();
    assert_eq!(annotated, [Statement, Branch].map(|criterion| (criterion, "callers check the range")));
}

#[test]
fn function_with_too_many_paths_is_reported_as_unmeasured() {
    assert_eq!(find_function("wide").unmeasured, [(Path, UnmeasuredReason::TooLarge)].into());
    assert_eq!(get_hit_counts("wide", Branch).len(), 28);
    assert!(SHARED_RUN.stdout.contains("path coverage of `wide`: too large"), "{}", SHARED_RUN.stdout);
}
