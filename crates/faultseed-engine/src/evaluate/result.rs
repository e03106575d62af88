//! The result of switching one fault on, with its provenance.

use super::context::EvaluationContext;
use super::statistics::TestStatistics;
use crate::policy::cache_validity::{PreviousVerdict, VerdictDependencies};
use faultseed_model::provenance::{EvaluationMethod, MAX_LISTED_TESTS, Provenance, RebuildReason, SkippedTests};
use faultseed_model::seeding::Infection;
use faultseed_model::{MissCause, TestIndex, Verdict};

/// A missed verdict names this many of the tests that executed the fault.
const MAX_NAMED_TESTS: usize = 8;

#[derive(Clone, Debug)]
pub struct FaultInput {
    /// The fault's index in the layout.
    pub fault: usize,
    /// Reused if it is still valid. Otherwise its killing test runs first.
    pub previous: Option<PreviousVerdict>,
    /// Tests whose failure would need a rebuild to count.
    pub low_priority_tests: Vec<TestIndex>,
}

/// What the instrumented build shows. The rebuild policy decides whether it is final.
#[derive(Clone, Debug)]
pub struct SwitchResult {
    pub verdict: Verdict,
    pub provenance: Provenance,
    /// None if the verdict may not be cached.
    pub dependencies: Option<VerdictDependencies>,
    /// Set if plain `cargo test` could give another verdict.
    pub doubt: Option<RebuildReason>,
}

/// The verdict for a fault that no test caught.
pub fn create_missed_verdict(context: &EvaluationContext<'_>, statistics: &TestStatistics, index: usize) -> Verdict {
    let (fault, reach) = (&context.layout.faults[index], &context.baseline.reach);
    let is_reliable = |test: &TestIndex| !statistics.is_flaky(*test);
    let reaching = Vec::from_iter(reach.iter_reaching_tests(fault.switch.slot).filter(is_reliable));
    let infected = Vec::from_iter(reach.iter_infected_tests(index).filter(is_reliable));
    let (cause, mut tests) = match &fault.infection {
        _ if reaching.is_empty() => (MissCause::NeverReached, reaching),
        _ if !infected.is_empty() => (MissCause::Unchecked, infected),
        Infection::Probed { missing_input, .. } if statistics.select_tests(context, index).is_empty() => {
            (MissCause::NeverDiffered { missing_input: missing_input.clone() }, reaching)
        }
        _ => (MissCause::Reached, reaching),
    };
    // A whole binary is named only if no single test executes the fault.
    let is_single_test = |test: &TestIndex| !context.get_profile(*test).is_whole_binary();
    if tests.iter().any(is_single_test) {
        tests.retain(is_single_test);
    }
    let test_count = tests.len() as u32;
    tests.sort_unstable();
    Verdict::Missed { cause, tests: tests.into_iter().take(MAX_NAMED_TESTS).collect(), test_count }
}

/// Accounts for every test of the baseline: it is in `tests_run`, or counted under the reason why it is not.
pub fn create_provenance(
    context: &EvaluationContext<'_>,
    statistics: &TestStatistics,
    fault: usize,
    mut tests_run: Vec<TestIndex>,
    cached_pass_count: usize,
) -> Provenance {
    let (reach, is_reliable) = (&context.baseline.reach, |test: &TestIndex| !statistics.is_flaky(*test));
    tests_run.retain(is_reliable);
    let passing_count = context.passing_test_count - statistics.flaky.len();
    let reaching_count =
        reach.iter_reaching_tests(context.layout.faults[fault].switch.slot).filter(is_reliable).count();
    let selected_count = reach.iter_possibly_infected_tests(fault).filter(is_reliable).count();
    let skipped_tests = SkippedTests {
        not_passing: (context.baseline.tests.len() - passing_count) as u32,
        not_reaching: passing_count.saturating_sub(reaching_count) as u32,
        not_infected: reaching_count.saturating_sub(selected_count) as u32,
        cached_pass: cached_pass_count as u32,
        after_catch: selected_count.saturating_sub(cached_pass_count + tests_run.len()) as u32,
    };
    Provenance {
        run_test_count: tests_run.len() as u32,
        tests_run: tests_run.iter().copied().take(MAX_LISTED_TESTS).collect(),
        skipped_tests,
        ..Provenance::new(EvaluationMethod::Switched)
    }
}
