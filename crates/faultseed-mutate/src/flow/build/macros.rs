//! Builds the graph of macro arguments. A macro may evaluate an argument at any time, or move it into a closure, so each
//! argument with control flow is a routine.

use super::builder::GraphBuilder;
use crate::flow::graph::BranchCondition;
use crate::syntax::body::{FragmentRole, Kind, NodeId};
use faultseed_model::coverage::{CoverageDepth, Criterion};

impl GraphBuilder<'_, '_> {
    pub(super) fn visit_fragment(&mut self, fragment: NodeId) {
        let (code, first_break) = (self.code, self.escaping_breaks.len());
        if self.depth == CoverageDepth::Full {
            self.record_all_uses(fragment);
        }
        for root in code.list_routine_roots(fragment, self.depth == CoverageDepth::Full) {
            match code.kind(root) {
                Kind::Fragment { .. } => self.visit_node(root),
                _ if !code.allows_probes(root) => {}
                Kind::Closure { body, .. } | Kind::Async(body) => self.visit_nested_routine(code.span(root), *body),
                _ => self.visit_nested_routine(code.span(root), root),
            }
        }
        self.connect_breaks(fragment, first_break);
    }

    /// Whether `body`, which is of `kind`, starts a routine at a position where a macro expects an expression.
    pub(super) fn is_macro_operand(&self, body: NodeId, kind: &Kind) -> bool {
        let is_boundary = |outer: &&Kind| {
            matches!(outer, Kind::Fragment { .. } | Kind::Block { .. } | Kind::Closure { .. } | Kind::Arm { .. })
                || matches!(outer, Kind::If { .. } | Kind::Loop { .. })
        };
        let outer_nodes = self.code.body.ancestors(body).skip(1).take_while(|_| self.code.body.has_fragments);
        match outer_nodes.map(|outer| self.code.kind(outer)).find(is_boundary) {
            Some(Kind::Fragment { role: FragmentRole::Branch, .. }) => {
                !matches!(kind, Kind::If { .. } | Kind::Match { .. } | Kind::Loop { .. })
            }
            boundary => matches!(boundary, Some(Kind::Fragment { role: FragmentRole::Operand, .. })),
        }
    }

    /// A switch site in a repetition may be hit any number of times, and one around a macro call may not compile.
    pub(super) fn can_share_switch_counter(&self, id: NodeId) -> bool {
        let kind = self.code.kind(self.code.strip_statement(id));
        self.code.repetitions().is_empty() && !matches!(kind, Kind::Macro { family, .. } if !family.is_instrumented())
    }

    /// Adds an edge to the loop that each `break` in `fragment` exits, unless the macro has a loop of its own.
    fn connect_breaks(&mut self, fragment: NodeId, first_break: usize) {
        for (label, point) in self.escaping_breaks.split_off(first_break) {
            let Some(index) = self.find_break_target(&label) else {
                self.escaping_breaks.push((label, point));
                continue;
            };
            let [next, exit] = self.add_fork(self.code.span(fragment), Default::default(), BranchCondition::Value);
            self.targets[index].end_blocks.push(exit);
            self.targets[index].breaks.push(point);
            self.current = next;
            // The probe of the `break` is in another routine, so it cannot update this routine's registers.
            self.graph.unmeasured.push(Criterion::Path);
        }
    }
}
