//! The order of the baseline's runs.
//!
//! Each test runs alone, and then its binary runs whole. If the hit counts of the single runs add up to those of the
//! whole, the tests are deterministic. Otherwise each is repeated.

use super::measure::{Measurement, measure_test};
use super::result::Baseline;
use super::whole_binary::measure_whole_binary;
use crate::parallel::{for_each_parallel, lock};
use crate::policy::timeouts::SLOW_TEST_NOTICE;
use crate::runner::{TestProfile, TestRunner};
use faultseed_model::event::{Event, EventSink};
use faultseed_model::launch::{Harness, TestBinary};
use faultseed_model::{BaselineStatus, Diagnostic, Test};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};

/// Binaries are measured in rounds of about this many tests, which bounds the hit counts held in memory.
const ROUND_SIZE: usize = 512;

pub struct BaselineOptions<'run> {
    /// No fault will be evaluated, so a passing test is not repeated.
    pub coverage_only: bool,
    pub events: &'run dyn EventSink,
}

type ListedTest = (Test, TestProfile);

pub fn run_baseline(runner: &TestRunner<'_>, options: &BaselineOptions<'_>) -> Result<Baseline, Diagnostic> {
    let binaries = list_tests(runner)?;
    let (total, done_count) = (binaries.iter().map(Vec::len).sum(), AtomicUsize::new(0));
    let on_measured = || {
        let done = done_count.fetch_add(1, Ordering::Relaxed) + 1;
        options.events.emit(Event::Progress { done, total, missed_count: None });
    };
    let mut baseline = Baseline::new(runner.layout);
    let mut remaining = binaries.as_slice();
    while !remaining.is_empty() {
        let ends = remaining
            .iter()
            .scan(0, |test_count, tests| Some(std::mem::replace(test_count, *test_count + tests.len())));
        let round;
        (round, remaining) = remaining.split_at(ends.take_while(|test_count| *test_count < ROUND_SIZE).count());
        measure_round(runner, options, round, &on_measured, &mut baseline)?;
    }
    baseline.hash_dependencies(runner);
    Ok(baseline)
}

fn measure_round(
    runner: &TestRunner<'_>,
    options: &BaselineOptions<'_>,
    binaries: &[Vec<ListedTest>],
    on_measured: &(dyn Fn() + Sync),
    baseline: &mut Baseline,
) -> Result<(), Diagnostic> {
    let job_count = runner.config.tests.job_count;
    let is_included = |(test, _): &&ListedTest| test.baseline_status != BaselineStatus::Excluded;
    let singles =
        Vec::from_iter(binaries.iter().flatten().filter(is_included).map(|listed| (listed, Mutex::new(None))));
    for_each_parallel(job_count, &singles, |((test, profile), result)| {
        let notice = Event::SlowBaselineTest { test, elapsed: SLOW_TEST_NOTICE };
        *lock(result) = run_with_notice(|| measure_test(runner, profile.clone()), || options.events.emit(notice))?;
        on_measured();
        Ok(())
    })?;
    // Ignored tests have no measurement, and are dropped here.
    let mut singles =
        singles.into_iter().map(|((test, _), result)| lock(&result).take().map(|measurement| (test, measurement)));
    let group_tests = |listed: &Vec<ListedTest>| {
        let (tests, measurements): (Vec<&Test>, Vec<Measurement>) =
            singles.by_ref().take(listed.iter().filter(is_included).count()).flatten().unzip();
        (tests, Mutex::new((measurements, None)))
    };
    let groups = Vec::from_iter(binaries.iter().map(group_tests));

    for_each_parallel(job_count, &groups, |(_, group)| {
        let (measurements, whole) = &mut *lock(group);
        check_runtime_attached(runner, measurements)?;
        let is_needed = !options.coverage_only || !measurements.iter().all(Measurement::is_passing);
        if is_needed && measurements.len() > 1 && !runner.config.selection.process_per_test {
            *whole = measure_whole_binary(runner, measurements)?;
        }
        Ok(())
    })?;
    let mut groups =
        Vec::from_iter(groups.into_iter().map(|(tests, group)| (tests, std::mem::take(&mut *lock(&group)))));
    let needs_repeat = |test: &&mut Measurement| {
        let has_endpoints = test.run.result.trace.as_ref().is_some_and(|trace| !trace.endpoints.is_empty());
        test.is_passing() && test.run.passed && (!test.is_deterministic || has_endpoints) && !options.coverage_only
    };
    let mut repeats =
        Vec::from_iter(groups.iter_mut().flat_map(|(_, (measurements, _))| measurements).filter(needs_repeat));
    // Slowest first, so that no worker is left with a slow test at the end.
    repeats.sort_by_key(|test| std::cmp::Reverse(test.run.elapsed()));
    for_each_parallel(job_count, &Vec::from_iter(repeats.into_iter().map(Mutex::new)), |test| {
        lock(test).repeat_run(runner)
    })?;

    for (listed, (tests, (measurements, whole))) in binaries.iter().zip(groups) {
        listed
            .iter()
            .filter(|listed| !is_included(listed))
            .cloned()
            .for_each(|(test, profile)| baseline.push_test(test, profile));
        tests
            .iter()
            .zip(measurements)
            .for_each(|(test, measurement)| baseline.add_test(runner, (*test).clone(), measurement, None));
        if let Some(whole) = whole {
            baseline.add_test(runner, Test { name: String::new(), ..tests[0].clone() }, whole.measurement, whole.slots);
        }
    }
    Ok(())
}

/// Without the runtime's shared memory, no fault can be switched on, and all code would look unreached.
fn check_runtime_attached(runner: &TestRunner<'_>, measurements: &[Measurement]) -> Result<(), Diagnostic> {
    let Some(passing) = measurements.iter().find(|test| test.is_passing()) else { return Ok(()) };
    let TestBinary { package, target, invocation, .. } = &runner.binaries[passing.profile.binary];
    // With a target runner, the executable is the last argument.
    let executable = invocation.arguments.last().unwrap_or(&invocation.program);
    if measurements.iter().any(|test| test.run.result.is_attached)
        || !faultseed_exec::contains_runtime(executable.as_ref()).unwrap_or(false)
    {
        return Ok(());
    }
    Err(Diagnostic::cannot_run(format!("faults cannot be switched on in `cargo test -p {package} {target}`"))
        .cause(format!("its process did not open its shared memory file in `{}`", runner.config.shared_memory_directory))
        .help("a target runner must keep that directory writable and the variables set; or run faultseed inside the runner's container"))
}

/// Calls `notify` if `work` takes longer than [`SLOW_TEST_NOTICE`].
fn run_with_notice<T>(work: impl FnOnce() -> T, notify: impl FnOnce() + Send) -> T {
    let (sender, receiver) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || (receiver.recv_timeout(SLOW_TEST_NOTICE) == Err(RecvTimeoutError::Timeout)).then(notify));
        let _disconnects_when_done = sender;
        work()
    })
}

/// The tests of each binary.
fn list_tests(runner: &TestRunner<'_>) -> Result<Vec<Vec<ListedTest>>, Diagnostic> {
    let config = runner.config.tests;
    let binaries = Vec::from_iter(
        runner.binaries.iter().enumerate().map(|(index, binary)| (index, binary, Mutex::new(Vec::new()))),
    );
    for_each_parallel(config.job_count, &binaries, |(index, binary, tests)| {
        let entries: Vec<(String, Vec<String>)> = match &binary.harness {
            Harness::Opaque { name, .. } => vec![(name.clone(), Vec::new())],
            Harness::Libtest => match runner.list_tests(*index)? {
                Some(names) => names.into_iter().map(|name| (name.clone(), vec![name])).collect(),
                None => vec![(String::new(), Vec::new())],
            },
        };
        let is_single_threaded = runner.is_single_threaded(binary);
        for (name, names) in entries {
            let mut test = Test::new(name, binary.package.clone(), binary.target.clone(), binary.kind);
            if config.filter.is_excluded(&test) {
                test.baseline_status = BaselineStatus::Excluded;
            }
            let (is_serial, needs_own_process) =
                (is_single_threaded || config.filter.is_serial(&test), runner.config.selection.process_per_test);
            lock(tests).push((test, TestProfile { is_serial, needs_own_process, ..TestProfile::new(*index, names) }));
        }
        Ok(())
    })?;
    Ok(binaries.into_iter().map(|(_, _, tests)| tests.into_inner().unwrap_or_default()).collect())
}
