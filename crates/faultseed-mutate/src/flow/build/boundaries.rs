//! Records ordering comparisons, and which of their three outcomes are feasible.

use super::builder::GraphBuilder;
use crate::flow::graph::{Comparison, ProbePoint, ProbePosition};
use crate::syntax::body::{Kind, NodeId};
use crate::types::stdlib;
use faultseed_model::coverage::{CoverageDepth, Criterion};

impl GraphBuilder<'_, '_> {
    pub(super) fn add_comparison(&mut self, id: NodeId, left: NodeId, right: NodeId) {
        let code = self.code;
        if self.depth == CoverageDepth::Basic || code.is_constant(id) {
            return;
        }
        let is_scalar = [left, right].iter().any(|operand| code.ty(*operand).strip_references().is_scalar());
        let Some(probe) = self.layout.add_boundary_probe(id) else {
            return self.graph.unmeasured.extend(is_scalar.then_some(Criterion::Boundary));
        };
        let is_type_bound = |operand, name| {
            matches!(code.kind(operand), Kind::Path(path) if path.len() > 1 && path.last().is_some_and(|last| last == name)
                && stdlib::find_primitive(&path[path.len() - 2]).is_some() && !path[path.len() - 2].starts_with('f'))
        };
        let can_be_less = |small, large| {
            let is_minimum = is_type_bound(large, "MIN")
                || code.as_integer(large) == Some(0) && code.ty(small).strip_references().is_unsigned();
            !is_minimum && !is_type_bound(small, "MAX")
        };
        let feasible = [(0, "<", can_be_less(left, right)), (1, "==", true), (2, ">", can_be_less(right, left))];
        let zero = [(0, right), (2, left)].into_iter().find(|(_, operand)| code.as_integer(*operand) == Some(0));
        let negative = zero.filter(|(offset, _)| feasible[*offset as usize].2).map(|(offset, zero)| {
            let (span, position) = (code.span(zero), ProbePosition::Signed);
            self.graph.points.push(ProbePoint { span, position, shared_counter: None, subtracted_points: Vec::new() });
            (offset, self.graph.points.len() - 1)
        });
        let [left, right] = [left, right].map(|operand| code.abbreviate(code.span(operand)));
        let outcomes = feasible.into_iter().filter(|(.., is_feasible)| *is_feasible);
        let outcomes =
            outcomes.map(|(offset, operator, _)| (offset, format!("have `{left} {operator} {right}`"))).collect();
        let (span, block) = (code.span(id), self.current);
        self.graph.comparisons.push(Comparison { span, block, probe, is_scalar, outcomes, negative });
    }
}
