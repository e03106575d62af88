//! Traverses a function body in evaluation order, and builds its control-flow graph.

use super::state::{BlockState, BreakTarget, VariableScope};
use crate::cfg::Cfg;
use crate::code::FunctionCode;
use crate::flow::graph::{
    Block, BlockId, BranchCondition, ControlFlowGraph, CoveragePoint, Event, Exit, PointId, ProbePoint, ProbePosition,
    Routine,
};
use crate::instrument::SlotLayout;
use crate::syntax::body::{Kind, MacroFamily, NodeId};
use crate::types::{Ty, is_constructor, stdlib};
use faultseed_model::Span;
use faultseed_model::coverage::{CoverageDepth, Criterion};

pub fn build_graph(code: &FunctionCode<'_>, layout: &mut SlotLayout<'_>, depth: CoverageDepth) -> ControlFlowGraph {
    let mut builder = GraphBuilder {
        code,
        layout,
        depth,
        graph: ControlFlowGraph::default(),
        states: Vec::new(),
        current: 0,
        targets: Vec::new(),
        cfg_stack: Vec::new(),
        escaping_breaks: Vec::new(),
        scope: VariableScope::new(code),
    };
    builder.graph.variables = builder.scope.list_variables(code);
    builder.visit_routine(code.item.span, code.body.find_root_value(), None);
    builder.graph
}

pub(super) struct GraphBuilder<'a, 'code> {
    pub code: &'a FunctionCode<'a>,
    pub layout: &'a mut SlotLayout<'code>,
    pub depth: CoverageDepth,
    pub graph: ControlFlowGraph,
    /// The state of each block, by block id.
    pub states: Vec<BlockState>,
    pub current: BlockId,
    pub targets: Vec<BreakTarget>,
    pub scope: VariableScope,
    /// The enclosing nodes that have a `cfg` attribute.
    pub cfg_stack: Vec<NodeId>,
    /// The label and point of each `break` whose loop is outside the current routine.
    pub escaping_breaks: Vec<(Option<String>, PointId)>,
}

impl GraphBuilder<'_, '_> {
    pub fn current_block_mut(&mut self) -> &mut Block {
        &mut self.graph.blocks[self.current]
    }

    fn add_block(&mut self, routine: usize, is_reachable: bool) -> BlockId {
        self.graph.blocks.push(Block { routine, ..Block::default() });
        self.states.push(BlockState { is_reachable, reusable_point: None });
        self.states.len() - 1
    }

    pub fn add_successor(&mut self) -> BlockId {
        self.add_block(self.graph.blocks[self.current].routine, self.states[self.current].is_reachable)
    }

    /// Continues in a new unreachable block, and returns the previous block.
    pub fn terminate_block(&mut self) -> BlockId {
        let next = self.add_block(self.graph.blocks[self.current].routine, false);
        std::mem::replace(&mut self.current, next)
    }

    /// Continues in a block that merges the reachable blocks in `ends`.
    pub fn join_blocks(&mut self, mut end_blocks: Vec<BlockId>) {
        end_blocks.retain(|end| self.states[*end].is_reachable);
        if let [single] = end_blocks[..] {
            self.current = single;
            return;
        }
        self.current = self.add_block(self.graph.blocks[self.current].routine, !end_blocks.is_empty());
        end_blocks.into_iter().for_each(|end| self.graph.blocks[end].exit = Exit::Jump(self.current));
    }

    pub fn add_fork(&mut self, span: Span, labels: [String; 2], condition_kind: BranchCondition) -> [BlockId; 2] {
        let targets = labels.map(|label| {
            let target_block = self.add_successor();
            self.graph.blocks[target_block].label = label;
            target_block
        });
        self.current_block_mut().exit = Exit::Fork { span, targets, condition_kind };
        self.graph.blocks[targets[1]].events.push(Event::Branched(self.current));
        targets
    }

    pub fn push_event(&mut self, event: Event) {
        self.current_block_mut().events.push(event);
    }

    fn add_point(&mut self, span: Span, position: ProbePosition) -> PointId {
        let shared_counter =
            self.layout.find_block_counter(span).filter(|_| matches!(position, ProbePosition::After(_)));
        self.graph.points.push(ProbePoint { span, position, shared_counter, subtracted_points: Vec::new() });
        self.states[self.current].reusable_point = Some(self.graph.points.len() - 1);
        self.graph.points.len() - 1
    }

    /// Returns a point that is hit whenever control reaches the current position, reusing the last one if possible.
    pub fn get_or_add_point(&mut self, span: Span, position: ProbePosition) -> PointId {
        self.states[self.current].reusable_point.unwrap_or_else(|| {
            let point = self.add_point(span, position);
            self.push_event(Event::Point(point));
            point
        })
    }

    /// Adds a point for a fork target. The point also records the events that the block already has.
    pub fn add_edge_point(&mut self, span: Span, position: ProbePosition) -> PointId {
        let point = self.add_point(span, position);
        let events = &mut self.current_block_mut().events;
        let has_point = matches!(events.first(), Some(Event::Point(_)));
        events.insert(if has_point { events.len() } else { 0 }, Event::Point(point));
        point
    }

    /// Adds a point at the start of `body`, the body of a branch, loop or closure.
    pub fn add_body_point(&mut self, body: NodeId) -> PointId {
        match self.code.kind(body) {
            Kind::Block { opening, .. } if self.get_cfg(body).is_none() => {
                self.add_edge_point(*opening, ProbePosition::After(None))
            }
            // A macro may give braces a meaning of its own, and may accept a block-like branch without a comma.
            kind if self.is_macro_operand(body, kind) => {
                self.add_edge_point(self.span_with_attributes(body), ProbePosition::BeforeOperand)
            }
            _ => self.add_edge_point(self.span_with_attributes(body), ProbePosition::BeforeExpression),
        }
    }

    /// Visits `body` after `add_body_point`. A body that is not a block counts as a statement.
    pub fn visit_body(&mut self, body: NodeId) {
        if !matches!(self.code.kind(body), Kind::Block { .. }) {
            self.add_statement_point(body, ProbePosition::BeforeExpression);
        }
        self.with_predicate(false, |this| this.visit_node(body));
    }

    fn add_statement_point(&mut self, id: NodeId, position: ProbePosition) {
        // A repetition may run a statement any number of times, so no other statement can share its counter.
        if !self.code.repetitions().is_empty() && matches!(position, ProbePosition::BeforeStatement(_)) {
            self.states[self.current].reusable_point = None;
        }
        let (span, point) = (self.code.span(id), self.get_or_add_point(self.span_with_attributes(id), position));
        let (description, block) = ("run it".to_owned(), self.current);
        let criterion = Criterion::Statement;
        self.graph.coverage_points.push(CoveragePoint {
            criterion,
            span,
            target: span.start,
            description,
            block,
            count: (point, None),
        });
    }

    fn visit_routine(&mut self, span: Span, body: NodeId, parent_block: Option<BlockId>) {
        let is_reachable = parent_block.is_none_or(|parent_block| self.states[parent_block].is_reachable);
        self.current = self.add_block(self.graph.routines.len(), is_reachable);
        self.graph.routines.push(Routine { span, entry: self.current, parent_block });
        let outer_targets = std::mem::take(&mut self.targets);
        self.add_body_point(body);
        self.with_scope(|this| {
            this.bind_variables(Span { start: span.start, end: this.code.span(body).start });
            this.visit_body(body);
        });
        self.targets = outer_targets;
    }

    /// Visits `body` as a routine of its own, and continues in the current block.
    pub fn visit_nested_routine(&mut self, span: Span, body: NodeId) {
        let parent_block = self.current;
        self.visit_routine(span, body, Some(parent_block));
        self.current = parent_block;
    }

    /// Returns the node that has the attributes of `id`. syn attaches a statement's attributes to its leftmost operand.
    pub fn find_attributed_node(&self, id: NodeId) -> NodeId {
        match *self.code.kind(id) {
            _ if self.code.body[id].attributes.is_some() => id,
            Kind::Statement(first)
            | Kind::Assign { assignee: first, .. }
            | Kind::Binary { left: first, .. }
            | Kind::Cast { operand: first, .. } => self.find_attributed_node(first),
            _ => id,
        }
    }

    fn span_with_attributes(&self, id: NodeId) -> Span {
        Span { start: self.code.span_with_attributes(self.find_attributed_node(id)).start, end: self.code.span(id).end }
    }

    pub fn get_cfg(&self, id: NodeId) -> Option<Cfg> {
        let (_, attributes) = &**self.code.body[id].attributes.as_ref()?;
        (!attributes.conditions.is_empty()).then(|| Cfg::all(&attributes.conditions))
    }

    /// Calls `visit` under a fork on the `cfg` of `id`, if it has one. The disabled branch cannot contain a probe.
    fn visit_under_cfg(&mut self, id: NodeId, visit: impl FnOnce(&mut Self)) {
        let Some(condition) = self.get_cfg(id).filter(|_| !self.cfg_stack.contains(&id)) else {
            return visit(self);
        };
        let is_test = self.code.body[id].attributes.as_ref().is_some_and(|attributes| attributes.1.is_test);
        let targets = self.add_fork(self.code.span(id), Default::default(), BranchCondition::Build);
        self.set_build_conditions(targets, if is_test { Cfg::NEVER } else { condition });
        self.current = targets[1];
        // Test code may run, but it is not measured.
        if !is_test {
            self.cfg_stack.push(id);
            visit(self);
            self.cfg_stack.pop();
        }
        self.join_blocks(vec![targets[0], self.current]);
    }

    pub fn set_build_conditions(&mut self, [disabled, enabled]: [BlockId; 2], condition: Cfg) {
        self.graph.blocks[disabled].build_condition = Some(Cfg::Not(Box::new(condition.clone())));
        self.graph.blocks[enabled].build_condition = Some(condition);
    }

    fn visit_statement(&mut self, id: NodeId) {
        let value = if let Kind::Statement(value) = self.code.kind(id) { *value } else { id };
        match self.code.kind(value) {
            Kind::Item => {}
            Kind::Block { .. } | Kind::Let { value: None, .. } => self.visit_node(id),
            _ => self.visit_under_cfg(self.find_attributed_node(id), |this| {
                this.add_statement_point(
                    id,
                    ProbePosition::BeforeStatement(this.get_cfg(this.find_attributed_node(id))),
                );
                this.visit_node(id);
            }),
        }
    }

    pub fn visit_node(&mut self, id: NodeId) {
        self.visit_under_cfg(id, |this| {
            if let Some(point) = this.states[this.current].reusable_point
                && this.depth == CoverageDepth::Basic
                && this.can_share_switch_counter(id)
            {
                let shared_counter = &mut this.graph.points[point].shared_counter;
                *shared_counter = shared_counter.or_else(|| this.layout.find_switch_counter(this.code.span(id)));
            }
            this.visit_by_kind(id);
            if this.may_not_complete(id) {
                this.states[this.current].reusable_point = None;
            }
        });
    }

    fn visit_children(&mut self, id: NodeId) {
        let children: Vec<NodeId> = self.code.body.children(id).collect();
        children.into_iter().rev().for_each(|child| self.visit_node(child));
    }

    fn visit_by_kind(&mut self, id: NodeId) {
        let code = self.code;
        match code.kind(id) {
            Kind::Local(local) => self.record_use(*local, code.span(id)),
            Kind::Binary { operator, .. } if operator.is_short_circuit() => self.visit_boolean_value(id),
            Kind::Binary { operator, left, right, .. } if operator.is_assignment() => {
                self.visit_node(*right);
                self.visit_node(*left);
                self.record_assignment(*left);
            }
            Kind::Binary { operator, left, right, .. } if operator.is_ordering() => {
                self.visit_children(id);
                self.add_comparison(id, *left, *right);
            }
            Kind::Assign { assignee, value } => {
                self.visit_node(*value);
                self.visit_assignee(*assignee);
            }
            Kind::Block { statements, tail, .. } => self.visit_labeled_block(id, |this| {
                this.with_predicate(false, |this| {
                    statements.iter().chain(tail).for_each(|id| this.visit_statement(*id))
                });
            }),
            Kind::Let { value, else_branch, .. } => self.visit_let(id, *value, *else_branch),
            Kind::If { condition, then_branch, else_branch } => self.visit_if(*condition, *then_branch, *else_branch),
            Kind::Match { value, arms } => self.visit_match(*value, arms),
            Kind::Loop { label, head, body } => self.visit_loop(id, label.clone(), head, *body),
            Kind::Break { label, value } => self.visit_break(id, label, *value),
            Kind::Continue { label } => self.visit_continue(label),
            Kind::Try(value) => self.visit_try(id, *value),
            Kind::Closure { body, .. } | Kind::Async(body) => {
                self.with_captures(|this| this.visit_nested_routine(code.span(id), *body))
            }
            Kind::Fragment { .. } => self.visit_fragment(id),
            Kind::Macro { family: MacroFamily::Try, arguments, .. } if arguments.len() == 1 => {
                self.visit_try(id, arguments[0]);
            }
            // The arm of a `matches!` computes a value, and is not a branch.
            Kind::Arm { .. } => self.record_all_uses(id),
            kind => {
                // A macro need not evaluate its arguments, so a switch site in them cannot replace a probe.
                self.states[self.current].reusable_point.take_if(|_| matches!(kind, Kind::Macro { .. }));
                self.visit_children(id);
                self.record_textual_uses(id);
                self.terminate_if_diverging(id);
            }
        }
    }

    fn terminate_if_diverging(&mut self, id: NodeId) {
        let name = match self.code.kind(id) {
            Kind::Return(_) => "return",
            Kind::Macro { name, family, .. } if *family == MacroFamily::Panic || name == "bail" => name,
            Kind::Call { callee, .. } => match self.code.text(*callee).rsplit_once("::") {
                Some((module, name @ ("exit" | "abort"))) if module.ends_with("process") => name,
                _ if self.code.get_callee_name(id) == Some("unreachable_unchecked") => "unreachable",
                _ if *self.code.ty(id) == Ty::Never => "",
                _ => return,
            },
            _ => return,
        };
        self.current_block_mut().is_asserted_unreachable |= name == "unreachable";
        self.terminate_block();
    }

    /// Whether the node `id` itself may panic, exit the process or remain suspended.
    fn may_not_complete(&self, id: NodeId) -> bool {
        match self.code.kind(id) {
            Kind::Call { callee, .. } => !matches!(self.code.kind(*callee), Kind::Path(path) if is_constructor(path)),
            Kind::Method { receiver, name, .. } => {
                let is_standard = matches!(self.code.ty(*receiver).auto_deref(), Ty::Std(..) | Ty::Slice(_));
                !(is_standard && stdlib::is_one_of(name, "len is_empty iter iter_mut chars bytes as_bytes as_str"))
            }
            Kind::Binary { operator, .. } => !operator.is_comparison() && !operator.is_short_circuit(),
            Kind::Macro { family, .. } => !matches!(family, MacroFamily::Matches | MacroFamily::Try),
            Kind::Index { .. } | Kind::Negate(_) | Kind::Await(_) | Kind::Opaque => true,
            _ => false,
        }
    }
}
