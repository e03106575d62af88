//! Converts the hit counts of a function's slots to coverage obligations.

use super::CoveragePlan;
use super::graph::{Block, BranchCondition, CoveragePoint, Event, Exit, PointId};
use crate::cfg::Cfg;
use faultseed_model::coverage::{CoverageDepth, Criterion, FunctionCoverage, Hits, Infeasible, Obligation, ReachGroup};
use faultseed_model::seeding::InsertionKey;
use faultseed_model::{LineIndex, Span, TestIndex};
use std::collections::BTreeMap;

/// Maximum number of tests recorded per function, per statement at basic depth, and per statement at full depth.
const MAX_TESTS_PER_FUNCTION: usize = 5;
const MAX_TESTS_PER_STATEMENT: usize = 20;
const MAX_TESTS_PER_STATEMENT_FULL: usize = 500;

/// A description lists at most this many decisions from the start of a path or a vector, and as many from its end.
const MAX_DESCRIBED_PER_END: usize = 8;

/// Joins the descriptions of `decisions` with `separator`. Those in the middle of a long list are only counted, because
/// `n` early exits have `n` paths of up to `n` decisions.
pub(super) fn join_decisions<T>(decisions: &[T], separator: &str, describe: impl Fn(&T) -> String) -> String {
    let join = |decisions: &[T]| decisions.iter().map(&describe).collect::<Vec<_>>().join(separator);
    match decisions.len().saturating_sub(2 * MAX_DESCRIBED_PER_END) {
        0 | 1 => join(decisions),
        omitted => {
            let (first, rest) = decisions.split_at(MAX_DESCRIBED_PER_END);
            [join(first), format!("{omitted} more decisions"), join(&rest[omitted..])].join(separator)
        }
    }
}

/// The build and test results for one file. Slots are relative to the file's first slot.
pub trait Observations {
    fn get_hits(&self, slot: u32) -> Hits;
    /// Returns the tests that hit `slot`, in any order.
    fn get_tests(&self, slot: u32) -> Vec<TestIndex>;
    fn is_rolled_back(&self, insertion: InsertionKey) -> bool;
    fn is_built(&self, condition: &Cfg) -> bool;
}

pub(super) struct CoverageCalculator<'a> {
    pub flow: &'a CoveragePlan,
    pub lines: &'a LineIndex<'a>,
    /// For each block, whether a test can reach it.
    pub live: Vec<bool>,
    pub coverage: FunctionCoverage,
    pub observations: &'a dyn Observations,
    pub first_slot: u32,
}

impl CoverageCalculator<'_> {
    pub fn get_slot_hits(&self, slot: u32) -> Hits {
        self.observations.get_hits(self.first_slot + slot)
    }

    pub fn get_point_hits(&self, point: PointId) -> Hits {
        let own_hits =
            |point: PointId| self.flow.slots.points[point].map_or_else(Hits::default, |slot| self.get_slot_hits(slot));
        self.flow.graph.points[point]
            .subtracted_points
            .iter()
            .fold(own_hits(point), |hits, other| hits - own_hits(*other))
    }

    fn get_coverage_hits(&self, coverage_point: &CoveragePoint) -> Hits {
        self.get_point_hits(coverage_point.count.0)
            - coverage_point.count.1.map_or_else(Hits::default, |point| self.get_point_hits(point))
    }

    /// Computes `live` and the complexity. Returns the blocks that are live if `infeasible` annotations are ignored.
    pub fn analyze_liveness(&mut self, has_all_probes: bool) -> Vec<bool> {
        let graph = &self.flow.graph;
        let is_built =
            |condition: &Option<Cfg>| condition.as_ref().is_none_or(|condition| self.observations.is_built(condition));
        let mut excluded: Vec<bool> = graph
            .blocks
            .iter()
            .map(|block| block.is_asserted_unreachable || !is_built(&block.build_condition))
            .collect();
        let feasible = graph.find_live_blocks(excluded.clone());
        // A closure without decisions adds no path beyond that of its enclosing statement.
        let complexities = graph.compute_complexities(&feasible);
        self.coverage.complexity =
            complexities[0] + complexities[1..].iter().filter(|complexity| **complexity > 1).sum::<u32>();
        for branch in graph
            .coverage_points
            .iter()
            .filter(|coverage_point| coverage_point.criterion == Criterion::Branch && has_all_probes)
        {
            let is_annotated = [branch.span.start, branch.target]
                .iter()
                .any(|index| self.find_infeasible_reason(branch.criterion, *index).is_some());
            let is_decision_reached = || {
                let mut others = graph
                    .coverage_points
                    .iter()
                    .filter(|other| other.criterion == branch.criterion && other.span == branch.span);
                others.any(|other| self.get_coverage_hits(other).total() > 0)
            };
            excluded[branch.block] |=
                is_annotated && self.get_coverage_hits(branch).total() == 0 && is_decision_reached();
        }
        self.live = graph.find_live_blocks(excluded);
        feasible
    }

    fn find_infeasible_reason(&self, criterion: Criterion, offset: u32) -> Option<&str> {
        let mut annotations = self
            .flow
            .annotations
            .iter()
            .filter(|annotation| (annotation.target.start..annotation.target.end).contains(&offset));
        annotations
            .find(|annotation| annotation.criteria.is_empty() || annotation.criteria.contains(&criterion))
            .map(|annotation| annotation.reason.as_str())
    }

    /// Records an obligation. Returns false if it has no hits and is annotated as infeasible.
    pub fn add_obligation(&mut self, criterion: Criterion, span: Span, description: String, hits: Hits) -> bool {
        self.add_obligation_at(span.start, Obligation { criterion, span, description, hits })
    }

    fn add_obligation_at(&mut self, target: u32, obligation: Obligation) -> bool {
        let Obligation { criterion, span, hits, .. } = obligation;
        let annotated_reason = self
            .find_infeasible_reason(criterion, span.start)
            .or_else(|| self.find_infeasible_reason(criterion, target));
        let reason = annotated_reason.filter(|_| hits.total() == 0).map(str::to_owned);
        let is_kept = reason.is_none();
        match reason {
            Some(reason) => self.coverage.infeasible.push(Infeasible {
                criterion,
                span,
                description: obligation.description,
                reason,
            }),
            None => self.coverage.obligations.push(obligation),
        }
        is_kept
    }

    pub fn can_measure(&self, criterion: Criterion) -> bool {
        let graph = &self.flow.graph;
        // Builds that differ in a `cfg` assign the same path number to different paths.
        let has_both_targets = |block: &Block| matches!(block.exit, Exit::Fork { targets, condition_kind: BranchCondition::Build, .. } if targets.iter().all(|target_block| self.live[*target_block]));
        match criterion {
            Criterion::Boundary => !graph
                .comparisons
                .iter()
                .any(|comparison| comparison.is_scalar && self.observations.is_rolled_back(comparison.probe.key)),
            Criterion::Path => !graph.blocks.iter().any(has_both_targets),
            _ => true,
        }
    }

    fn get_sorted_tests(&self, slot: u32) -> Vec<TestIndex> {
        let mut tests = self.observations.get_tests(self.first_slot + slot);
        tests.sort_unstable();
        tests
    }

    pub fn measure_function(&mut self) {
        self.coverage.tests = self.get_sorted_tests(0).into_iter().take(MAX_TESTS_PER_FUNCTION).collect();
        self.add_obligation(Criterion::Function, self.coverage.span, "call it".into(), self.get_slot_hits(0));
    }

    pub fn measure_coverage_points(&mut self, criterion: Criterion, feasible: &[bool]) {
        for coverage_point in
            self.flow.graph.coverage_points.iter().filter(|coverage_point| coverage_point.criterion == criterion)
        {
            let hits = self.get_coverage_hits(coverage_point);
            // A point that a test executed is feasible, even if the graph marks it unreachable.
            if feasible[coverage_point.block] || hits.total() > 0 && self.has_own_counter(coverage_point) {
                self.add_obligation_at(
                    coverage_point.target,
                    Obligation {
                        criterion,
                        span: coverage_point.span,
                        description: coverage_point.description.clone(),
                        hits,
                    },
                );
            }
        }
    }

    /// Whether the counter of `coverage_point` is in its own block, and is not shared with preceding code.
    fn has_own_counter(&self, coverage_point: &CoveragePoint) -> bool {
        self.flow.graph.blocks[coverage_point.block].events.contains(&Event::Point(coverage_point.count.0))
    }

    pub fn measure_boundaries(&mut self) {
        for comparison in &self.flow.graph.comparisons {
            if self.live[comparison.block] && !self.observations.is_rolled_back(comparison.probe.key) {
                let unsigned = comparison.negative.filter(|(_, point)| self.get_point_hits(*point).total() == 0);
                for (offset, description) in
                    comparison.outcomes.iter().filter(|(index, _)| unsigned.is_none_or(|item| item.0 != *index))
                {
                    // Operands that differ by exactly one are counted in separate slots.
                    let adjacent_hits =
                        (*offset != 1).then(|| self.get_slot_hits(comparison.probe.slot + 4 + offset / 2));
                    self.add_obligation(
                        Criterion::Boundary,
                        comparison.span,
                        description.clone(),
                        self.get_slot_hits(comparison.probe.slot + offset) + adjacent_hits.unwrap_or_default(),
                    );
                }
            }
        }
    }

    pub fn measure_loops(&mut self) {
        const DESCRIPTIONS: [&str; 4] =
            ["make no pass", "make one pass", "make two passes", "make three passes or more"];
        for (loop_info, first_slot) in self.flow.graph.loops.iter().zip(&self.flow.slots.loops) {
            for (iterations, description) in (0..).zip(DESCRIPTIONS) {
                let longer =
                    if iterations < 3 { self.get_slot_hits(first_slot + iterations + 1) } else { Hits::default() };
                let hits = self.get_slot_hits(first_slot + iterations) - longer;
                if self.live[loop_info.head] && loop_info.feasible[iterations as usize] {
                    self.add_obligation(Criterion::Loop, loop_info.span, description.into(), hits);
                }
            }
        }
    }

    pub fn record_reaching_tests(&mut self) {
        let mut by_slot: BTreeMap<u32, Vec<Span>> = BTreeMap::from([(0, vec![self.coverage.span])]);
        for statement in self
            .flow
            .graph
            .coverage_points
            .iter()
            .filter(|coverage_point| coverage_point.criterion == Criterion::Statement)
        {
            if let Some(slot) = self.flow.slots.points[statement.count.0] {
                by_slot.entry(slot).or_default().push(statement.span);
            }
        }
        let mut by_tests: BTreeMap<Vec<TestIndex>, Vec<u32>> = BTreeMap::new();
        for (slot, spans) in by_slot {
            by_tests.entry(self.get_sorted_tests(slot)).or_default().extend(spans.iter().map(|span| span.start));
        }
        for (mut tests, mut offsets) in by_tests.into_iter().filter(|(tests, _)| !tests.is_empty()) {
            let count = tests.len() as u32;
            tests.truncate(if self.flow.depth == CoverageDepth::Full {
                MAX_TESTS_PER_STATEMENT_FULL
            } else {
                MAX_TESTS_PER_STATEMENT
            });
            offsets.sort_unstable();
            self.coverage.reached.push(ReachGroup { offsets, tests, count });
        }
    }
}
