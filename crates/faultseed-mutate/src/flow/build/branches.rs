//! Builds the graph of `if`, `let else` and `?`, and of their conditions.

use super::builder::GraphBuilder;
use crate::flow::graph::{
    BlockId, BranchCondition, Condition, CoveragePoint, Decision, Event, NextCondition, PointId, ProbePosition,
};
use crate::syntax::body::{Kind, NodeId};
use faultseed_model::Span;
use faultseed_model::coverage::Criterion;

/// The unconnected false and true exits of a subexpression, each as a condition index and that condition's value.
type PendingExits = [Vec<(usize, bool)>; 2];

/// The exits of an evaluated condition.
pub(super) struct ConditionExits {
    /// The blocks in which the condition is false, and those in which it is true.
    pub end_blocks: [Vec<BlockId>; 2],
    pub decision: Option<usize>,
}

impl GraphBuilder<'_, '_> {
    fn is_compound(&self, id: NodeId) -> bool {
        match self.code.kind(id) {
            Kind::Paren(inner) | Kind::Not(inner) => self.is_compound(*inner),
            _ => self.code.as_binary(id).is_some_and(|(operator, ..)| operator.is_short_circuit()),
        }
    }

    pub(super) fn visit_condition(&mut self, id: NodeId) -> ConditionExits {
        if !self.is_compound(id) {
            return ConditionExits {
                end_blocks: self.fork_on_condition(id, true).map(|target_block| vec![target_block]),
                decision: None,
            };
        }
        self.visit_decision(id, true)
    }

    fn visit_decision(&mut self, id: NodeId, is_branch: bool) -> ConditionExits {
        let decision = self.graph.decisions.len();
        self.graph.decisions.push(Decision { span: self.code.span(id), conditions: Vec::new() });
        let [if_false, if_true] = self.visit_operands(decision, id, is_branch);
        let end_blocks = [(if_false, false), (if_true, true)]
            .map(|(pending, value)| self.connect_exits(decision, pending, NextCondition::Outcome(value)));
        ConditionExits { end_blocks, decision: Some(decision) }
    }

    fn connect_exits(&mut self, decision: usize, pending: Vec<(usize, bool)>, next: NextCondition) -> Vec<BlockId> {
        let conditions = &mut self.graph.decisions[decision].conditions;
        let connect = |(condition, value): (usize, bool)| {
            conditions[condition].next[usize::from(value)] = next;
            conditions[condition].targets[usize::from(value)]
        };
        pending.into_iter().map(connect).collect()
    }

    fn visit_operands(&mut self, decision: usize, id: NodeId, is_branch: bool) -> PendingExits {
        match *self.code.kind(id) {
            Kind::Paren(inner) if self.is_compound(inner) => self.visit_operands(decision, inner, is_branch),
            Kind::Not(inner) if self.is_compound(inner) => {
                let [if_false, if_true] = self.visit_operands(decision, inner, is_branch);
                [if_true, if_false]
            }
            Kind::Binary { operator, left, right, .. } if operator.is_short_circuit() => {
                let mut pending = self.visit_operands(decision, left, true);
                let continuing = std::mem::take(&mut pending[usize::from(operator.0 == "&&")]);
                let next = NextCondition::Condition(self.graph.decisions[decision].conditions.len());
                let end_blocks = self.connect_exits(decision, continuing, next);
                self.join_blocks(end_blocks);
                let right_exits = self.visit_operands(decision, right, is_branch);
                pending.iter_mut().zip(right_exits).for_each(|(end_blocks, extra)| end_blocks.extend(extra));
                pending
            }
            _ => self.visit_operand(decision, id, is_branch),
        }
    }

    fn visit_operand(&mut self, decision: usize, id: NodeId, is_branch: bool) -> PendingExits {
        let (span, targets) = (self.code.span(id), self.fork_on_condition(id, is_branch));
        let condition = self.graph.decisions[decision].conditions.len();
        let (quoted_text, next) =
            (self.code.quote_node(self.code.strip_parens(id)), [NextCondition::Outcome(false); 2]);
        self.graph.decisions[decision].conditions.push(Condition { span, quoted_text, targets, next });
        let has_let = self.code.has_let_condition(id);
        self.current = targets[1];
        self.add_edge_point(span, if has_let { ProbePosition::WhenMatched } else { ProbePosition::When(true) });
        self.push_event(Event::ConditionTrue { decision, condition });
        if !has_let {
            self.current = targets[0];
            self.add_edge_point(span, ProbePosition::When(false));
        }
        // These probes cost more than one before a statement, so statements do not reuse them.
        targets.iter().for_each(|target_block| self.states[*target_block].reusable_point = None);
        [false, true].map(|value| vec![(condition, value)])
    }

    /// Adds a fork on `id`, which is one operand of a decision or a simple condition.
    fn fork_on_condition(&mut self, id: NodeId, is_branch: bool) -> [BlockId; 2] {
        let (code, span) = (self.code, self.code.span(id));
        let value = if let Kind::LetCondition { value, .. } = code.kind(id) { *value } else { id };
        self.with_predicate(true, |this| this.visit_node(value));
        let outcomes = if value == id { ["is false", "is true"] } else { ["does not match", "matches"] };
        let condition_kind = if is_branch { BranchCondition::Decision } else { BranchCondition::Value };
        let targets =
            self.add_fork(span, outcomes.map(|outcome| format!("{} {outcome}", code.quote_node(id))), condition_kind);
        if let Some(condition) = self.code.to_cfg(id) {
            self.set_build_conditions(targets, condition);
        }
        self.current = targets[1];
        self.bind_variables(Span { start: span.start, end: code.span(value).start });
        targets
    }

    pub(super) fn visit_boolean_value(&mut self, id: NodeId) {
        let ConditionExits { end_blocks, decision } = self.visit_decision(id, false);
        self.join_blocks(end_blocks.concat());
        self.current_block_mut().events.extend(decision.map(Event::Decided));
    }

    /// Continues on the branch where the condition equals `value`, at the point that `add_point` creates.
    pub(super) fn enter_branch(
        &mut self,
        exits: &ConditionExits,
        value: bool,
        add_point: impl FnOnce(&mut Self) -> PointId,
    ) -> PointId {
        self.join_blocks(exits.end_blocks[usize::from(value)].clone());
        let point = add_point(self);
        self.current_block_mut().events.extend(exits.decision.map(Event::Decided));
        point
    }

    /// Adds a branch coverage point for the edge into the current block.
    pub(super) fn add_branch_point(
        &mut self,
        span: Span,
        target: u32,
        description: String,
        count: (PointId, Option<PointId>),
    ) {
        let (criterion, block) = (Criterion::Branch, self.current);
        self.graph.coverage_points.push(CoveragePoint { criterion, span, target, description, block, count });
    }

    pub(super) fn visit_if(&mut self, condition: NodeId, then_branch: NodeId, else_branch: Option<NodeId>) {
        let (code, span) = (self.code, self.code.span(condition));
        let (exits, end_of_then) = self.with_scope(|this| {
            let exits = this.visit_condition(condition);
            let point = this.enter_branch(&exits, true, |this| this.add_body_point(then_branch));
            this.add_branch_point(span, code.span(then_branch).start, "enter the `if`".into(), (point, None));
            this.visit_node(then_branch);
            (exits, this.current)
        });
        let point = self.enter_branch(&exits, false, |this| match else_branch {
            Some(else_branch) => this.add_body_point(else_branch),
            None => this.add_edge_point(code.span(then_branch), ProbePosition::Else),
        });
        let description = if else_branch.is_some() { "take the `else`" } else { "skip the `if`" };
        self.add_branch_point(
            span,
            else_branch.map_or(span, |id| code.span(id)).start,
            description.into(),
            (point, None),
        );
        else_branch.into_iter().for_each(|else_branch| self.visit_node(else_branch));
        self.join_blocks(vec![end_of_then, self.current]);
    }

    pub(super) fn visit_let(&mut self, id: NodeId, value: Option<NodeId>, else_branch: Option<NodeId>) {
        let (code, full_span) = (self.code, self.code.span(id));
        let Some(value) = value else { return self.declare_variables(full_span) };
        let (span, pattern) = (code.span(value), Span { start: full_span.start, end: code.span(value).start });
        self.with_predicate(else_branch.is_some(), |this| this.visit_node(value));
        if let Some(else_branch) = else_branch {
            let quoted_text = code.abbreviate(Span { end: span.end, ..full_span });
            let targets = self.add_fork(
                span,
                ["does not match", "matches"].map(|outcome| format!("`{quoted_text}` {outcome}")),
                BranchCondition::Decision,
            );
            self.current = targets[0];
            let point = self.add_body_point(else_branch);
            self.add_branch_point(span, code.span(else_branch).start, "take the `else`".into(), (point, None));
            self.visit_node(else_branch);
            self.current = targets[1];
            let point = self.add_edge_point(full_span, ProbePosition::After(self.get_cfg(id)));
            self.add_branch_point(span, span.start, "match the pattern".into(), (point, None));
        }
        self.bind_variables(pattern);
    }

    pub(super) fn visit_try(&mut self, id: NodeId, value: NodeId) {
        let (code, full_span) = (self.code, self.code.span(id));
        self.visit_node(value);
        let evaluated = self.get_or_add_point(code.span(value), ProbePosition::AfterValue);
        self.push_event(Event::MayFail);
        let is_operator = matches!(code.kind(id), Kind::Try(_));
        let span = if is_operator { Span { start: full_span.end - 1, ..full_span } } else { full_span };
        let [failed, succeeded] = self.add_fork(
            span,
            ["fails", "succeeds"].map(|outcome| format!("{} {outcome}", code.quote_node(id))),
            BranchCondition::Decision,
        );
        self.current = succeeded;
        self.current_block_mut().events.insert(0, Event::Succeeded);
        let passed = match code.parent(id) {
            Some((statement, Kind::Statement(_) | Kind::Let { else_branch: None, .. }))
                if code.span(statement) != full_span =>
            {
                self.add_edge_point(
                    code.span(statement),
                    ProbePosition::After(self.get_cfg(self.find_attributed_node(statement))),
                )
            }
            _ => self.add_edge_point(full_span, ProbePosition::AfterValue),
        };
        self.add_branch_point(span, span.start, format!("make {} succeed", code.quote_node(value)), (passed, None));
        self.current = failed;
        self.add_branch_point(
            span,
            span.start,
            format!("make {} fail", code.quote_node(value)),
            (evaluated, Some(passed)),
        );
        self.current = succeeded;
    }
}
