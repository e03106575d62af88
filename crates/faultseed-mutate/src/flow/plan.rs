//! The coverage plan of one function.

use super::{CoverageProbe, build, graph, placement};
use crate::code::FunctionCode;
use crate::instrument::SlotLayout;
use faultseed_model::Span;
use faultseed_model::coverage::{CoverageDepth, Criterion};
use faultseed_model::seeding::InsertionKey;

/// The control-flow graph of a function, and its coverage probes.
#[derive(Clone, Debug)]
pub(crate) struct CoveragePlan {
    pub(super) depth: CoverageDepth,
    pub(super) graph: graph::ControlFlowGraph,
    pub(super) slots: placement::CoverageSlots,
    pub(super) annotations: Vec<InfeasibleAnnotation>,
    pub probes: Vec<CoverageProbe>,
}

/// A `faultseed: infeasible` comment.
#[derive(Clone, Debug)]
pub(crate) struct InfeasibleAnnotation {
    pub target: Span,
    /// An empty list applies to all criteria.
    pub criteria: Vec<Criterion>,
    pub reason: String,
}

impl CoveragePlan {
    /// Whether some counts are invalid if the insertion `key` is rolled back.
    pub fn depends_on(&self, key: InsertionKey) -> bool {
        self.slots.keys.contains(&key)
    }

    /// Returns the plan of a constant, which has no probes and is never measured.
    pub fn without_code(depth: CoverageDepth) -> CoveragePlan {
        let (graph, slots, annotations, probes) = Default::default();
        CoveragePlan { depth, graph, slots, annotations, probes }
    }

    /// Call this after the faults are added to `layout`, so that their switch sites can replace coverage probes.
    pub fn new(
        code: &FunctionCode<'_>,
        layout: &mut SlotLayout<'_>,
        depth: CoverageDepth,
        annotations: Vec<InfeasibleAnnotation>,
    ) -> CoveragePlan {
        let graph = build::build_graph(code, layout, depth);
        let (slots, probes) = placement::place_probes(&graph, layout, depth);
        CoveragePlan { depth, graph, slots, annotations, probes }
    }
}
