//! What an evaluation learns about the tests as it goes. It is the only state that faults share.

use super::context::EvaluationContext;

use crate::runner::TestRun;
use faultseed_model::launch::Termination;
use faultseed_model::seeding::Slot;
use faultseed_model::{TestIndex, libtest};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

#[derive(Default)]
pub struct TestStatistics {
    /// Tests that failed with no fault active, with their output.
    pub flaky: BTreeMap<TestIndex, String>,
    /// Tests that must run exclusively, because another test may have held their port or starved their threads.
    pub colliding: BTreeSet<TestIndex>,
    /// Custom harnesses that exit with an error after they report a failure, and so can be stopped at the report.
    pub fail_fast_harnesses: BTreeSet<TestIndex>,
    /// By test: the total duration of its runs.
    pub time_spent: Vec<Duration>,
    /// By test: the number of faults with which it passed.
    pub pass_counts: Vec<u32>,
    pub kill_history: KillHistory,
}

impl TestStatistics {
    pub fn new(test_count: usize) -> TestStatistics {
        TestStatistics {
            time_spent: vec![Duration::ZERO; test_count],
            pass_counts: vec![0; test_count],
            ..Self::default()
        }
    }

    pub fn is_flaky(&self, test: TestIndex) -> bool {
        self.flaky.contains_key(&test)
    }

    /// The tests that must pass with `fault` active for it to be missed.
    pub fn select_tests(&self, context: &EvaluationContext<'_>, fault: usize) -> Vec<TestIndex> {
        context.baseline.reach.iter_possibly_infected_tests(fault).filter(|test| !self.is_flaky(*test)).collect()
    }

    pub fn record_run(&mut self, context: &EvaluationContext<'_>, tests: &[TestIndex], run: &TestRun) {
        let profile = context.get_profile(tests[0]);
        // A harness may print failures and still exit with success, so it must first show that it does not.
        if profile.mimics_libtest
            && matches!(run.termination(), Termination::Exited(1..))
            && libtest::has_summary(run.output(), "FAILED")
        {
            self.fail_fast_harnesses.insert(tests[0]);
        }

        let total: Duration = tests.iter().map(|test| context.get_profile(*test).duration).sum();
        for test in tests {
            let share = context.get_profile(*test).duration.div_duration_f64(total.max(Duration::from_nanos(1)));
            self.time_spent[test.0 as usize] += run.elapsed().mul_f64(share);
        }
    }
}

/// The function and the switch site of a fault.
#[derive(Clone, Copy)]
pub struct FaultLocation {
    pub function: u32,
    pub slot: Slot,
}

/// Which tests caught the faults evaluated so far. It only orders tests.
#[derive(Default)]
pub struct KillHistory {
    /// By function and test: the number of faults that the test caught, and that it ran.
    by_function: HashMap<(u32, TestIndex), (u32, u32)>,
    last_killer_by_slot: HashMap<Slot, TestIndex>,
}

impl KillHistory {
    pub fn record_catch(&mut self, location: FaultLocation, test: TestIndex) {
        let (catch_count, run_count) = self.by_function.entry((location.function, test)).or_default();
        (*catch_count, *run_count) = (*catch_count + 1, *run_count + 1);
        self.last_killer_by_slot.insert(location.slot, test);
    }

    pub fn record_pass(&mut self, location: FaultLocation, test: TestIndex) {
        // Only tests with a catch in this function have an entry, so memory grows with the faults and not the tests.
        if let Some((_, run_count)) = self.by_function.get_mut(&(location.function, test)) {
            *run_count += 1;
        }
    }

    /// A weight that grows with the probability that `test` catches a fault at `location`.
    pub fn estimate_kill_weight(&self, location: FaultLocation, test: TestIndex) -> f64 {
        if self.last_killer_by_slot.get(&location.slot) == Some(&test) {
            return 10.0;
        }
        let counts = self.by_function.get(&(location.function, test));
        0.1 + counts.map_or(0.0, |(catch_count, run_count)| f64::from(*catch_count) / f64::from(run_count + 1))
    }
}
