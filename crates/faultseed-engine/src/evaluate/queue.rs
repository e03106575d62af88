//! The order of the tests for one fault: the most likely to catch it, per unit of time, first.

use super::context::EvaluationContext;
use super::statistics::{FaultLocation, KillHistory};
use crate::policy::timeouts::compute_soft_timeout;
use faultseed_model::TestIndex;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// The first batch holds tests worth this much time, and each later one `BATCH_GROWTH` times more.
const FIRST_BATCH_TIME: Duration = Duration::from_micros(300);
const BATCH_GROWTH: u32 = 6;
/// The minimum time that one more test adds to a batch.
const MIN_TEST_TIME: Duration = Duration::from_micros(60);
/// Windows allows 32,767 characters on a command line.
const MAX_NAME_BYTES: usize = if cfg!(windows) { 24_000 } else { 100_000 };
/// Once this many tests have exceeded the soft timeout, the rest probably will too, so the first is run to its end.
const MAX_DEFERRED_COUNT: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BatchKind {
    /// The test that caught the fault in an earlier run.
    PreviousKiller,
    /// A test that has exceeded the soft timeout once.
    Deferred,
    /// All tests of a binary, after the fault left process state that they may see.
    WholeBinary,
    /// It has the soft timeout.
    Deferrable,
    Regular,
}

pub struct TestBatch {
    pub tests: Vec<TestIndex>,
    pub kind: BatchKind,
    pub timeout: Duration,
}

pub struct TestQueue {
    pending: Vec<TestIndex>,
    deferred: VecDeque<TestIndex>,
    /// They run after all others, because their failure would need a rebuild.
    low_priority: Vec<TestIndex>,
    /// Tests that must not be batched.
    singles: Vec<TestIndex>,
    /// They run last. Each is emptied when it is taken, so that it is not added again.
    whole_binaries: BTreeMap<TestIndex, Vec<TestIndex>>,
    previous_killer: Option<TestIndex>,
    batch_time: Duration,
}

impl TestQueue {
    pub fn new(
        context: &EvaluationContext<'_>,
        mut tests: Vec<TestIndex>,
        (history, location): (&KillHistory, FaultLocation),
        previous_killer: Option<TestIndex>,
        low_priority_tests: &[TestIndex],
    ) -> TestQueue {
        // An exclusive test blocks all workers, so it comes late.
        tests.sort_by_cached_key(|&test| {
            let profile = context.get_profile(test);
            let cost = profile.duration.as_secs_f64() / history.estimate_kill_weight(location, test);
            (Some(test) != previous_killer, profile.is_exclusive(), profile.is_whole_binary(), cost.to_bits(), test)
        });
        let low_priority = tests.extract_if(.., |test| low_priority_tests.contains(test)).collect();
        TestQueue {
            pending: tests,
            deferred: VecDeque::new(),
            low_priority,
            singles: Vec::new(),
            whole_binaries: BTreeMap::new(),
            previous_killer,
            batch_time: FIRST_BATCH_TIME,
        }
    }

    /// None once every test has been taken.
    pub fn pop_batch(&mut self, context: &EvaluationContext<'_>) -> Option<TestBatch> {
        if self.pending.is_empty() && self.deferred.is_empty() {
            self.pending = std::mem::take(&mut self.low_priority);
        }
        let batch_time = self.batch_time;
        self.batch_time = (batch_time * BATCH_GROWTH).min(context.hang_timeout / 30);
        let (tests, kind) = if let Some(test) = self.singles.pop() {
            (vec![test], BatchKind::Regular)
        } else if self.pending.is_empty() && self.deferred.is_empty() {
            (std::mem::take(self.whole_binaries.values_mut().find(|tests| !tests.is_empty())?), BatchKind::WholeBinary)
        } else if self.pending.is_empty() || self.deferred.len() == MAX_DEFERRED_COUNT {
            (vec![self.deferred.pop_front()?], BatchKind::Deferred)
        } else if self.deferred.is_empty() && Some(self.pending[0]) == self.previous_killer {
            (vec![self.pending.remove(0)], BatchKind::PreviousKiller)
        } else {
            let tests = take_batch(context, &mut self.pending, batch_time);
            // With no other test to try, there is no reason to defer this one.
            let has_alternative = tests.len() > 1 || !self.pending.is_empty() || !self.deferred.is_empty();
            (tests, if has_alternative { BatchKind::Deferrable } else { BatchKind::Regular })
        };
        let timeout = match kind {
            BatchKind::Deferrable => {
                compute_soft_timeout(context.estimate_batch_time(&tests)).min(context.hang_timeout)
            }
            _ => context.get_fault_timeout(&tests),
        };
        Some(TestBatch { tests, kind, timeout })
    }

    /// Puts back tests whose process ended before they passed.
    pub fn push_front(&mut self, tests: Vec<TestIndex>) {
        self.pending.splice(..0, tests);
    }

    /// Puts back `tests`, to run one by one.
    pub fn split_batch(&mut self, tests: Vec<TestIndex>) {
        self.singles.extend(tests);
    }

    pub fn add_whole_binary(&mut self, tests: Vec<TestIndex>) {
        if let [first, _, ..] = tests[..] {
            self.whole_binaries.entry(first).or_insert(tests);
        }
    }

    pub fn defer_test(&mut self, test: TestIndex) {
        self.deferred.push_back(test);
    }
}

/// Removes the first test from `queue`, with the tests that can share its process within `max_time`.
pub fn take_batch(context: &EvaluationContext<'_>, queue: &mut Vec<TestIndex>, max_time: Duration) -> Vec<TestIndex> {
    let Some(&first_test) = queue.first() else { return Vec::new() };
    let first = context.get_profile(first_test);
    let (mut total_time, mut name_bytes) = (Duration::ZERO, 0);
    let fits_batch = |test: &mut TestIndex| {
        let (profile, time) = (context.get_profile(*test), context.get_marginal_time(*test).max(MIN_TEST_TIME));
        let is_compatible =
            context.allows_batching && profile.binary == first.binary && profile.is_batchable() && first.is_batchable();
        let fits = *test == first_test || is_compatible && total_time + time <= max_time && name_bytes < MAX_NAME_BYTES;
        if fits {
            total_time += time;
            name_bytes += profile.names.iter().map(|name| name.len() + 1).sum::<usize>();
        }
        fits
    };
    let mut batch = Vec::from_iter(queue.extract_if(.., fits_batch));
    // The order in which libtest runs them.
    batch.sort_unstable();
    batch
}
