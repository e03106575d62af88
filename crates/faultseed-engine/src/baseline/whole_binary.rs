//! Runs a binary's tests in one process, as `cargo test` does, and compares that with their single runs.

use super::measure::{Measurement, run_again};
use crate::runner::{Concurrency, TestProfile, TestRun, TestRunner, Threads};
use faultseed_model::{BaselineStatus, Diagnostic, libtest};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The whole binary as one more test.
pub struct WholeBinary {
    pub measurement: Measurement,
    /// The slots whose faults it must run against. None means all that it reaches.
    pub slots: Option<BTreeSet<u32>>,
}

/// Updates `tests`, which are the measurements of one binary. Returns the whole binary if its tests affect each other.
pub fn measure_whole_binary(
    runner: &TestRunner<'_>,
    tests: &mut [Measurement],
) -> Result<Option<WholeBinary>, Diagnostic> {
    let duration = tests.iter().map(|test| test.run.elapsed()).sum();
    let rescued = find_tests_that_need_others(runner, tests, duration)?;
    let mut members =
        Vec::from_iter(tests.iter_mut().filter(|test| test.is_passing() || rescued.contains(&test.profile.names[0])));
    if members.len() < 2 {
        return Ok(None);
    }
    let mut profile = TestProfile::from_batch(members.iter().map(|member| &member.profile));
    profile.threads = if profile.is_serial || !rescued.is_empty() { Threads::One } else { Threads::HarnessDefault };
    let mut run = run_again(runner, &mut profile, Concurrency::Parallel, duration)?;
    if !run.passed {
        profile.threads = if profile.is_serial { Threads::One } else { Threads::HarnessDefault };
        let failure = std::mem::replace(&mut run, run_again(runner, &mut profile, Concurrency::Exclusive, duration)?);
        let may_have_collided = failure.is_timed_out() || !runner.capabilities.tracing && !profile.is_exclusive();
        let failed_names = list_failed_tests(&failure);
        if run.passed
            && rescued.is_empty()
            && !may_have_collided
            && let Some(flaky) =
                members.iter_mut().find(|member| failed_names.contains(member.profile.names[0].as_str()))
        {
            flaky.mark_flaky(runner, &failure);
            return measure_whole_binary(runner, tests);
        }
    }
    if !run.passed {
        mark_failures(runner, &mut members, &run);
        return Ok(None);
    }

    let mut single_counts: BTreeMap<u32, u64> = BTreeMap::new();
    for (slot, count) in members.iter().flat_map(|member| member.run.iter_hit_counts()) {
        *single_counts.entry(slot).or_default() += count;
    }
    // A test that calls `exit` hides the tests after it.
    let is_complete = libtest::has_summary(run.output(), "ok");
    let has_same_counts = is_complete && rescued.is_empty() && run.iter_hit_counts().eq(single_counts.clone());
    let (mut has_state, mut is_order_dependent) = (false, !rescued.is_empty());
    for Measurement { profile, run: single, is_deterministic, .. } in members.iter_mut().map(|member| &mut **member) {
        *is_deterministic |= has_same_counts;
        let (single, whole_state) = (&single.result, run.result.changed_state.as_ref());
        let changes = single.changed_state.iter().flatten();
        profile.accumulating_keys = changes
            .filter(|(key, value)| whole_state.and_then(|state| state.get(key)) != Some(value))
            .map(|(key, _)| *key)
            .collect();
        has_state |=
            !single.left_files.is_empty() || single.changed_state.as_ref().is_some_and(|state| !state.is_empty());
        // A test that only starts the package's binaries gives each of them its own statics.
        let is_unobserved =
            single.changed_state.is_none() && (single.ran_in_test_process || runner.config.has_target_runner);
        is_order_dependent |= is_unobserved || run.result.ran_in_test_process && !profile.accumulating_keys.is_empty();
    }
    let extra_slots =
        run.iter_hit_counts().filter(|(slot, count)| single_counts.get(slot).is_none_or(|single| count > single));
    let slots =
        (!is_order_dependent).then(|| BTreeSet::from_iter(extra_slots.map(|(slot, _)| slot).filter(|_| has_state)));
    if slots.as_ref().is_some_and(BTreeSet::is_empty) {
        return Ok(None);
    }

    // On one thread, its results are repeatable.
    let mut measurement = Measurement {
        profile: profile.clone(),
        status: BaselineStatus::Passes,
        run: run.clone(),
        is_deterministic: false,
    };
    measurement.profile.threads = Threads::One;
    measurement.repeat_run(runner)?;
    if !measurement.is_passing() {
        measurement = Measurement { profile, status: BaselineStatus::Passes, run, is_deterministic: false };
    }
    for member in members {
        member.profile.is_order_dependent = is_order_dependent;
        member.status = BaselineStatus::Passes;
    }
    Ok(Some(WholeBinary { measurement, slots }))
}

/// The names of the tests that fail alone, and pass when their binary runs whole.
fn find_tests_that_need_others(
    runner: &TestRunner<'_>,
    tests: &[Measurement],
    duration: Duration,
) -> Result<BTreeSet<String>, Diagnostic> {
    let is_failed = |test: &&Measurement| matches!(test.status, BaselineStatus::Fails { .. });
    let failed_names = BTreeSet::from_iter(tests.iter().filter(is_failed).map(|test| test.profile.names[0].as_str()));
    let mut rescued = BTreeSet::new();
    for threads in [Threads::One, Threads::HarnessDefault] {
        if rescued.len() < failed_names.len() {
            let members = tests.iter().filter(|test| test.is_passing() || is_failed(test));
            let mut profile = TestProfile { threads, ..TestProfile::from_batch(members.map(|test| &test.profile)) };
            let run = run_again(runner, &mut profile, Concurrency::Exclusive, duration)?;
            rescued.extend(run.iter_passed_tests().filter(|name| failed_names.contains(name)).map(str::to_owned));
        }
    }
    Ok(rescued)
}

fn list_failed_tests(run: &TestRun) -> BTreeSet<&str> {
    libtest::parse_failure_reports(run.output()).map(|(name, _)| name).chain(run.find_failed_test()).collect()
}

/// Every one of `members` passes alone, so those that fail in `run` do so because of the others.
fn mark_failures(runner: &TestRunner<'_>, members: &mut [&mut Measurement], run: &TestRun) {
    let failed_names = list_failed_tests(run);
    let is_named = |member: &Measurement| failed_names.contains(member.profile.names[0].as_str());
    let has_named_failure = members.iter().any(|member| is_named(member));
    let output = run.describe_failure(runner.config.redactor);
    for (index, member) in members.iter_mut().enumerate() {
        member.profile.needs_own_process = true;
        if member.is_passing() && (is_named(member) || !has_named_failure && index == 0) {
            member.status = BaselineStatus::FailsWithOtherTests { output: output.clone() };
        }
    }
}
