//! `cargo test` runs a binary's tests in one process, and all binaries in one directory. These rules decide when the
//! state that a test was observed to leave behind makes other tests count.

use crate::evaluate::context::EvaluationContext;
use crate::evaluate::statistics::TestStatistics;
use crate::runner::{TestProfile, TestRun};
use faultseed_exec::StateKey;
use faultseed_model::TestIndex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The tests of the binary of `test` that share its process under `cargo test`, in the order in which they start.
pub fn list_siblings(context: &EvaluationContext<'_>, statistics: &TestStatistics, test: TestIndex) -> Vec<TestIndex> {
    let profile = context.get_profile(test);
    let siblings = context.tests_by_binary[profile.binary].iter().copied();
    siblings
        .filter(|sibling| !profile.needs_own_process && profile.names.len() == 1 && !statistics.is_flaky(*sibling))
        .collect()
}

/// Whether the passing `run` of `tests` may have left other process state than they do with no fault active.
pub fn has_different_process_state(context: &EvaluationContext<'_>, tests: &[TestIndex], run: &TestRun) -> bool {
    let profiles = || tests.iter().map(|test| context.get_profile(*test));
    // An order-dependent binary runs whole against every fault that infects it anyway.
    if !run.result.ran_in_test_process || profiles().any(|profile| profile.is_order_dependent) {
        return false;
    }
    let expected = BTreeMap::from_iter(profiles().flat_map(|profile| profile.changed_state.clone()).flatten());
    // What a static points to is not observed.
    run.result
        .changed_state
        .as_ref()
        .is_none_or(|actual| *actual != expected || actual.values().any(|value| value.has_pointers))
}

/// Whether the passing `run` of `tests` left files that differ from the baseline's, and that another test may read.
pub fn has_different_files(context: &EvaluationContext<'_>, tests: &[TestIndex], run: &TestRun) -> bool {
    let expected = BTreeMap::from_iter(tests.iter().flat_map(|test| &context.get_profile(*test).left_files));
    let (actual, is_temporary) = (&run.result.left_files, |path: &Path| path.starts_with("$TMPDIR"));
    let is_visible = |path: &Path| match is_temporary(path) {
        // Reads of the temp directory are not recorded. A test that leaks files there mostly gives them random names.
        true => {
            actual.contains_key(path)
                && (expected.contains_key(&path.to_owned()) || !expected.keys().any(|path| is_temporary(path)))
        }
        false => {
            context.baseline.iter_profiles().any(|(test, profile)| !tests.contains(&test) && profile.may_read(path))
        }
    };
    let mut paths = actual.keys().chain(expected.keys().copied());
    let is_unobserved = run.result.has_incomplete_left_files && expected.is_empty();
    context.passing_test_count > tests.len()
        && (is_unobserved || paths.any(|path| actual.get(path) != expected.get(path).copied() && is_visible(path)))
}

/// Whether `test` may read a file that another test leaves behind in the baseline.
pub fn reads_left_files(context: &EvaluationContext<'_>, test: TestIndex) -> bool {
    let profile = context.get_profile(test);
    context
        .left_files
        .iter()
        .any(|(path, writer)| *writer != test && !path.starts_with("$TMPDIR") && profile.may_read(path))
}

/// The tests to run with `test` to confirm its `failure` under `fault`, in order and including `test`.
pub fn select_confirming_tests(
    context: &EvaluationContext<'_>,
    statistics: &TestStatistics,
    fault: usize,
    test: TestIndex,
    failure: &TestRun,
) -> Vec<TestIndex> {
    let mut selected = BTreeSet::from([test]);
    let siblings = list_siblings(context, statistics, test);
    let hosts_code = |test: &TestIndex| context.get_profile(*test).hosts_instrumented_code;
    if context.may_exit {
        // A test that calls `exit(0)` ends the binary with success, whatever has failed.
        let infected = statistics.select_tests(context, fault).into_iter();
        selected.extend(infected.filter(|infected| hosts_code(infected) && siblings.binary_search(infected).is_ok()));
    }
    let own_state = failure.result.changed_state.clone().or_else(|| context.get_profile(test).changed_state.clone());
    let mut covered = own_state.clone().unwrap_or_default();
    let own_keys: BTreeSet<StateKey> = covered.keys().copied().collect();
    for predecessor in siblings.into_iter().filter(|sibling| *sibling < test).rev() {
        let TestProfile { changed_state, accumulating_keys, .. } = context.get_profile(predecessor);
        let is_needed = match changed_state {
            None => hosts_code(&predecessor),
            // One writer is enough for a key that every writer sets to the same value, or that `test` does not write.
            Some(state) => state.iter().any(|(key, value)| match accumulating_keys.contains(key) {
                true => own_keys.contains(key) || !covered.contains_key(key),
                false => covered.get(key) != Some(value),
            }),
        };
        if is_needed {
            covered.extend(changed_state.iter().flatten());
            selected.insert(predecessor);
        }
    }
    Vec::from_iter(selected)
}
