//! Every timeout. In each function, `baseline` is the duration of the same work with no fault active.

use faultseed_exec::HangDetection;
use std::time::{Duration, Instant};

const BASELINE_FACTOR: u32 = 10;
const MIN_HANG_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_BUILD_TIMEOUT: Duration = Duration::from_secs(30);

/// The baseline reports a test that is still running after this long.
pub const SLOW_TEST_NOTICE: Duration = Duration::from_secs(30);

/// After this long, uninstrumented tests count as hung.
pub fn compute_hang_timeout(baseline: Duration) -> Duration {
    (baseline * BASELINE_FACTOR).max(MIN_HANG_TIMEOUT)
}

/// After this long, a build counts as hung, as with a proc macro that does not terminate.
pub fn compute_build_timeout(baseline: Duration) -> Duration {
    (baseline * BASELINE_FACTOR).max(MIN_BUILD_TIMEOUT)
}

/// After this long, a test is deferred, because another test may catch the fault sooner.
pub fn compute_soft_timeout(baseline: Duration) -> Duration {
    baseline * BASELINE_FACTOR + Duration::from_millis(300)
}

/// After this long, an instrumented test is left to a rebuild. Instrumented code is slower, so its timeout proves
/// nothing. Most tests that exceed the soft timeout never end, so the wait is a fraction of the rebuild's cost.
pub fn compute_escalation_timeout(baseline: Duration, rebuild_time: Duration) -> Duration {
    compute_soft_timeout(baseline) + rebuild_time / 3
}

/// When the worker starts to look for a proof that a test hangs.
pub fn compute_hang_detection(baseline: Duration) -> HangDetection {
    HangDetection { start_after: (baseline * 3).min(baseline * 2 + Duration::from_millis(250)) }
}

/// The value of `--budget`.
#[derive(Clone, Copy, Debug)]
pub struct TimeBudget {
    pub started: Instant,
    pub duration: Duration,
}

impl TimeBudget {
    /// Evaluation gets a tenth of the budget even if the build used all of it, so that there is a valid sample.
    pub fn compute_deadline(self, evaluation_start: Instant) -> Instant {
        (self.started + self.duration).max(evaluation_start + self.duration / 10)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hang_timeout_is_ten_times_the_baseline_and_at_least_five_seconds() {
        assert_eq!(compute_hang_timeout(Duration::from_millis(1)), Duration::from_secs(5));
        assert_eq!(compute_hang_timeout(Duration::from_secs(7)), Duration::from_secs(70));
    }

    #[test]
    fn evaluation_gets_a_tenth_of_an_expired_budget() {
        let budget = TimeBudget { started: Instant::now(), duration: Duration::from_secs(100) };
        let after = |seconds| budget.started + Duration::from_secs(seconds);
        assert_eq!(budget.compute_deadline(after(20)), after(100));
        assert_eq!(budget.compute_deadline(after(300)), after(310));
    }
}
