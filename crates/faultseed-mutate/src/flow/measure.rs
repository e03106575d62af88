//! Measures every coverage criterion of one function.

use super::calculator::{CoverageCalculator, Observations};
use crate::plan::FunctionPlan;
use faultseed_model::coverage::{Criterion, FunctionCoverage, UnmeasuredReason};
use faultseed_model::seeding::InsertionKey;
use faultseed_model::{FileIndex, LineIndex};

impl FunctionPlan {
    /// `lines` is the line index of the function's file, and `file` is that file's index in the run record.
    pub fn measure_coverage(
        &self,
        file: FileIndex,
        lines: &LineIndex<'_>,
        observations: &dyn Observations,
    ) -> FunctionCoverage {
        let (flow, span) = (&self.flow, self.function.span);
        let coverage = FunctionCoverage::new(file, self.function.name.clone(), span);
        let mut calculator =
            CoverageCalculator { flow, lines, live: Vec::new(), coverage, observations, first_slot: self.slots.start };
        // Each macro argument has routines of its own, so a rollback in it leaves the other counts valid.
        let is_in_argument = |key: &InsertionKey| self.arguments.iter().any(|argument| argument.keys.contains(key));
        let has_all_probes =
            !flow.slots.keys.iter().any(|key| observations.is_rolled_back(*key) && !is_in_argument(key));
        let feasible = calculator.analyze_liveness(has_all_probes);
        for criterion in flow.depth.criteria() {
            let is_probed = match criterion {
                Criterion::Function => !observations.is_rolled_back(self.wrappers[0].key),
                _ => has_all_probes && calculator.can_measure(*criterion),
            };
            let unmeasured_reason =
                flow.slots.unmeasured.get(criterion).copied().or((!is_probed).then_some(UnmeasuredReason::NoProbe));
            match criterion {
                _ if unmeasured_reason.is_some() => {
                    calculator.coverage.unmeasured.extend(unmeasured_reason.map(|reason| (*criterion, reason)))
                }
                Criterion::Function => calculator.measure_function(),
                Criterion::Statement | Criterion::Branch => calculator.measure_coverage_points(*criterion, &feasible),
                Criterion::Condition | Criterion::MultipleCondition | Criterion::Mcdc => {
                    calculator.measure_decisions(*criterion)
                }
                Criterion::Boundary => calculator.measure_boundaries(),
                Criterion::Loop => calculator.measure_loops(),
                Criterion::Path => calculator.measure_paths(),
                Criterion::DefUse => calculator.measure_def_use_pairs(),
            }
        }
        if has_all_probes {
            calculator.record_reaching_tests();
            calculator.export_graph();
        }
        for argument in self.list_unmeasured_arguments(|key| observations.is_rolled_back(key)) {
            calculator.coverage.obligations.retain(|obligation| !argument.contains(obligation.span));
        }
        calculator.coverage.obligations.sort_by_key(|obligation| (obligation.criterion, obligation.span.start));
        calculator.coverage
    }
}
