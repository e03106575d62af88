//! Builds the graph of loops, labeled blocks, `break` and `continue`.

use super::builder::GraphBuilder;
use super::state::BreakTarget;
use crate::flow::graph::{BlockId, BranchCondition, Event, Exit, Loop, PointId, ProbePosition};
use crate::syntax::body::{Kind, LoopHead, NodeId};
use faultseed_model::Span;

impl GraphBuilder<'_, '_> {
    fn with_break_target(&mut self, target: BreakTarget, visit: impl FnOnce(&mut Self)) -> BreakTarget {
        self.targets.push(target);
        visit(self);
        self.targets.pop().expect("`visit` should leave the stack of break targets balanced")
    }

    pub(super) fn visit_labeled_block(&mut self, block: NodeId, visit: impl FnOnce(&mut Self)) {
        let text = self.code.text(block);
        let label = text.starts_with('\'').then(|| text.split([':', ' ']).next().unwrap_or_default().to_owned());
        let target =
            BreakTarget { label, loop_index: None, has_normal_exit: false, end_blocks: Vec::new(), breaks: Vec::new() };
        let BreakTarget { mut end_blocks, .. } = self.with_break_target(target, |this| this.with_scope(visit));
        if !end_blocks.is_empty() {
            end_blocks.push(self.current);
            self.join_blocks(end_blocks);
        }
    }

    pub(super) fn visit_loop(&mut self, id: NodeId, label: Option<String>, head: &LoopHead, body: NodeId) {
        let (code, full_span) = (self.code, self.code.span(id));
        if let LoopHead::For(_, values) = head {
            self.visit_node(*values);
            self.get_or_add_point(code.span(*values), ProbePosition::AfterValue);
        } else {
            self.get_or_add_point(full_span, ProbePosition::BeforeExpression);
        }
        let (loop_index, head_block) = (self.graph.loops.len(), self.add_successor());
        let span = Span { start: full_span.start, end: code.span(body).start };
        self.graph.loops.push(Loop { span, head: head_block, feasible: self.find_feasible_iterations(head, body) });
        self.push_event(Event::EnterLoop(loop_index));
        self.current_block_mut().exit = Exit::Jump(head_block);
        self.current = head_block;

        let has_normal_exit = !matches!(head, LoopHead::Infinite);
        let target = BreakTarget {
            label,
            loop_index: Some(loop_index),
            has_normal_exit,
            end_blocks: Vec::new(),
            breaks: Vec::new(),
        };
        let mut normal_exit = None;
        let BreakTarget { mut end_blocks, breaks, .. } = self.with_break_target(target, |this| {
            normal_exit = this.with_scope(|this| this.visit_iteration(loop_index, full_span, head, body))
        });
        if let Some((end, point)) = normal_exit {
            if !breaks.is_empty() {
                let events = &mut self.graph.blocks[end].events;
                let after = events.iter().position(|event| *event == Event::Point(point)).map_or(0, |index| index + 1);
                events.insert(after, Event::NormalExit(loop_index));
            }
            self.graph.points[point].subtracted_points = breaks;
            end_blocks.push(end);
        }
        self.join_blocks(end_blocks);
    }

    /// Returns the block and the point of the loop's normal exit, if it has one.
    fn visit_iteration(
        &mut self,
        loop_index: usize,
        full_span: Span,
        head: &LoopHead,
        body: NodeId,
    ) -> Option<(BlockId, PointId)> {
        let code = self.code;
        let mut normal_exit = None;
        match *head {
            LoopHead::Infinite => _ = self.add_body_point(body),
            LoopHead::While(condition) => {
                let (span, exits) = (code.span(condition), self.visit_condition(condition));
                let entered = self.enter_branch(&exits, true, |this| this.add_body_point(body));
                self.add_branch_point(span, code.span(body).start, "enter the loop".into(), (entered, None));
                let body_block = self.current;
                let point =
                    self.enter_branch(&exits, false, |this| this.add_edge_point(full_span, ProbePosition::AfterLoop));
                self.add_branch_point(span, span.start, "end the loop by its condition".into(), (point, None));
                normal_exit = Some((std::mem::replace(&mut self.current, body_block), point));
            }
            LoopHead::For(_, values) => {
                let labels =
                    ["runs out", "gives an item"].map(|outcome| format!("{} {outcome}", code.quote_node(values)));
                let [end, iteration] =
                    self.add_fork(self.graph.loops[loop_index].span, labels, BranchCondition::Decision);
                self.current = end;
                normal_exit = Some((end, self.add_edge_point(full_span, ProbePosition::AfterLoop)));
                self.current = iteration;
                self.add_body_point(body);
                self.bind_variables(Span { start: full_span.start, end: code.span(values).start });
            }
        }
        self.push_event(Event::Iteration(loop_index));
        self.visit_node(body);
        self.current_block_mut().exit = Exit::BackEdge(loop_index);
        normal_exit
    }

    fn find_feasible_iterations(&self, head: &LoopHead, body: NodeId) -> [bool; 4] {
        let code = self.code;
        let constant_length = |values: NodeId| match code.kind(values) {
            Kind::Array(items) => Some(items.len() as i128),
            Kind::Range { start: Some(start), end: None, .. } => code.as_integer(*start).map(|_| i128::MAX),
            Kind::Range { start, end, closed } => Some(
                code.as_integer((*end)?)?.saturating_sub(code.as_integer((*start)?)?).saturating_add((*closed).into()),
            ),
            _ => None,
        };
        let max_iterations = match head {
            LoopHead::Infinite => return [false, true, true, true],
            LoopHead::While(condition) => return [code.text(*condition) != "true", true, true, true],
            LoopHead::For(_, values) => constant_length(code.strip_parens(*values)),
        };
        let Some(max_iterations) = max_iterations.map(|max_iterations| max_iterations.clamp(0, 3)) else {
            return [true; 4];
        };
        let may_exit_early =
            code.contains_kind(body, |kind| matches!(kind, Kind::Break { .. } | Kind::Return(_) | Kind::Try(_)));
        [0, 1, 2, 3].map(|iterations| {
            iterations == max_iterations || may_exit_early && (1..max_iterations).contains(&iterations)
        })
    }

    pub(super) fn find_break_target(&self, label: &Option<String>) -> Option<usize> {
        self.targets
            .iter()
            .rposition(|target| if label.is_some() { target.label == *label } else { target.loop_index.is_some() })
    }

    pub(super) fn visit_break(&mut self, id: NodeId, label: &Option<String>, value: Option<NodeId>) {
        value.into_iter().for_each(|value| self.visit_node(value));
        let target = self.find_break_target(label);
        if let Some(index) = target
            && let BreakTarget { loop_index: Some(loop_index), has_normal_exit: true, .. } = self.targets[index]
        {
            let point = self.get_or_add_point(self.code.span(id), ProbePosition::BeforeExpression);
            self.targets[index].breaks.push(point);
            self.push_event(Event::Break(loop_index));
        }
        if target.is_none() && self.code.is_in_macro_argument(id) {
            let point = self.get_or_add_point(self.code.span(id), ProbePosition::BeforeExpression);
            self.escaping_breaks.push((label.clone(), point));
        }
        let end = self.terminate_block();
        target.into_iter().for_each(|index| self.targets[index].end_blocks.push(end));
    }

    pub(super) fn visit_continue(&mut self, label: &Option<String>) {
        if let Some(loop_index) = self.find_break_target(label).and_then(|index| self.targets[index].loop_index) {
            self.current_block_mut().exit = Exit::BackEdge(loop_index);
        }
        self.terminate_block();
    }
}
