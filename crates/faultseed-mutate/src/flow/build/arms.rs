//! Builds the graph of a `match`. Arms are tested in order, and a test whose result is already known adds no fork.

use super::builder::GraphBuilder;
use crate::code::FunctionCode;
use crate::flow::graph::{BlockId, BranchCondition, Exit, PointId, ProbePosition};
use crate::syntax::body::{Kind, NodeId, Pattern};
use faultseed_model::coverage::Criterion;

/// Maximum number of failed guards without a target arm. Beyond it, the oldest falls through to the next arm.
const MAX_PENDING_GUARDS: usize = 16;

/// The edges into a match arm.
#[derive(Default)]
struct ArmEntry {
    /// The indices of earlier arms whose failed guards lead to this arm.
    after_guards: Vec<usize>,
    /// An arm in `after_guards` has the same pattern, so only failed guards reach this arm.
    is_repeated_pattern: bool,
}

impl GraphBuilder<'_, '_> {
    pub(super) fn visit_match(&mut self, value: NodeId, arms: &[NodeId]) {
        let code = self.code;
        self.with_predicate(arms.len() > 1, |this| this.visit_node(value));
        let is_conditional = arms.iter().any(|arm| self.get_cfg(*arm).is_some());
        let arm_patterns: Vec<ArmPattern<'_>> =
            arms.iter().map(|arm| ArmPattern::from_arm(code, *arm, is_conditional)).collect();
        let entries = compute_arm_entries(&arm_patterns);
        let last_tested = entries.iter().rposition(|entry| !entry.is_repeated_pattern);
        let (mut unmatched, mut end_blocks) = (vec![self.current], Vec::new());
        let mut failed = vec![Vec::new(); arms.len()];
        for (index, (arm, entry)) in arms.iter().zip(entries).enumerate() {
            let Kind::Arm { pattern_span, guard, body, .. } = *code.kind(*arm) else { continue };
            let pattern = code.abbreviate(pattern_span);
            let mut predecessors = if entry.is_repeated_pattern { Vec::new() } else { std::mem::take(&mut unmatched) };
            entry.after_guards.iter().for_each(|earlier| predecessors.append(&mut failed[*earlier]));
            self.join_blocks(predecessors);
            if entry.is_repeated_pattern || Some(index) == last_tested || arm_patterns[index].is_irrefutable() {
                let next = self.add_successor();
                self.current_block_mut().exit = Exit::Jump(next);
                self.current = next;
            } else {
                let [if_false, if_true] = self.add_fork(pattern_span, Default::default(), BranchCondition::Decision);
                (unmatched, self.current) = (vec![if_false], if_true);
            }
            self.current_block_mut().label = format!("`{pattern}` matches");
            self.current_block_mut().build_condition = self.get_cfg(*arm);
            self.with_scope(|this| {
                this.bind_variables(pattern_span);
                let point = match guard {
                    Some(guard) => this.visit_match_guard(guard, body, &mut failed[index]),
                    None => this.add_body_point(body),
                };
                if arms.len() > 1 {
                    this.add_branch_point(
                        code.span(value),
                        pattern_span.start,
                        format!("take the arm `{pattern}`"),
                        (point, None),
                    );
                }
                this.visit_body(body);
            });
            end_blocks.push(self.current);
        }
        self.join_blocks(end_blocks);
    }

    /// Continues in the arm's `body`, and returns the point at its start. Adds the guard's failure block to `failed`.
    fn visit_match_guard(&mut self, guard: NodeId, body: NodeId, failed: &mut Vec<BlockId>) -> PointId {
        let (span, has_let) = (self.code.span(guard), self.code.has_let_condition(guard));
        let evaluated = self.add_edge_point(span, ProbePosition::BeforeGuard { has_let });
        let exits = self.visit_condition(guard);
        let passed = self.enter_branch(&exits, true, |this| this.add_body_point(body));
        self.add_branch_point(span, span.start, "make the guard hold".into(), (passed, None));
        let body_block = self.current;
        let count = if has_let {
            let unprobed = [Criterion::Condition, Criterion::MultipleCondition, Criterion::Mcdc];
            self.graph.unmeasured.extend(exits.decision.iter().flat_map(|_| unprobed));
            self.join_blocks(exits.end_blocks[0].clone());
            (evaluated, Some(passed))
        } else {
            (self.enter_branch(&exits, false, |this| this.add_edge_point(span, ProbePosition::When(false))), None)
        };
        self.add_branch_point(span, span.start, "make the guard fail".into(), count);
        failed.push(std::mem::replace(&mut self.current, body_block));
        passed
    }
}

/// A failed guard skips the arms whose patterns are disjoint from its own.
fn compute_arm_entries(arm_patterns: &[ArmPattern<'_>]) -> Vec<ArmEntry> {
    let mut pending: Vec<usize> = Vec::new();
    let entry = |(index, arm_pattern): (usize, &ArmPattern<'_>)| {
        let evicted = pending.first().copied().filter(|_| pending.len() >= MAX_PENDING_GUARDS);
        let is_repeated_pattern = pending.iter().any(|earlier| arm_patterns[*earlier].is_equivalent_to(arm_pattern));
        let falls_through = |earlier: &mut usize| {
            !arm_patterns[*earlier].is_disjoint_from(arm_pattern) || !is_repeated_pattern && Some(*earlier) == evicted
        };
        let after_guards = pending.extract_if(.., falls_through).collect();
        pending.extend(arm_pattern.is_guarded.then_some(index));
        ArmEntry { after_guards, is_repeated_pattern }
    };
    arm_patterns.iter().enumerate().map(entry).collect()
}

/// The statically known properties of an arm's pattern.
struct ArmPattern<'a> {
    /// `None` if any arm has a `cfg` attribute, because the sequence of arms is then unknown.
    text: Option<&'a str>,
    /// Also `None` if the pattern has elements after `..`, which lowering omits.
    pattern: Option<&'a Pattern>,
    is_guarded: bool,
}

impl<'a> ArmPattern<'a> {
    fn from_arm(code: &FunctionCode<'a>, arm: NodeId, is_conditional: bool) -> ArmPattern<'a> {
        let Kind::Arm { pattern, pattern_span, guard, .. } = code.kind(arm) else {
            return ArmPattern { text: None, pattern: None, is_guarded: false };
        };
        let text = (!is_conditional).then(|| code.slice_source(*pattern_span));
        let is_complete = |text: &str| text.split("..").skip(1).all(|rest| !rest.trim_start().starts_with(','));
        ArmPattern { text, pattern: text.is_some_and(is_complete).then_some(pattern), is_guarded: guard.is_some() }
    }

    fn is_irrefutable(&self) -> bool {
        self.pattern.is_some_and(is_catch_all)
    }

    fn is_equivalent_to(&self, other: &ArmPattern<'_>) -> bool {
        self.text.is_some() && self.text == other.text
            || self.pattern.zip(other.pattern).is_some_and(|(left, right)| are_patterns_equal(left, right))
    }

    fn is_disjoint_from(&self, other: &ArmPattern<'_>) -> bool {
        self.pattern.zip(other.pattern).is_some_and(|(left, right)| are_patterns_disjoint(left, right))
    }
}

fn is_catch_all(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Wildcard => true,
        Pattern::Binding { subpattern, .. } => subpattern.as_deref().is_none_or(is_catch_all),
        Pattern::Tuple(parts) => parts.iter().all(is_catch_all),
        Pattern::Reference(inner) => is_catch_all(inner),
        _ => false,
    }
}

fn are_patterns_equal(left: &Pattern, right: &Pattern) -> bool {
    match (left, right) {
        (Pattern::Variant { path, fields }, Pattern::Variant { path: right_path, fields: right_fields }) => {
            let [left, right] = [fields, right_fields]
                .map(|fields| fields.iter().filter(|(_, field)| !is_catch_all(field)).collect::<Vec<_>>());
            path == right_path
                && left.len() == right.len()
                && left.iter().zip(right).all(|(a, b)| a.0 == b.0 && are_patterns_equal(&a.1, &b.1))
        }
        (Pattern::Tuple(left), Pattern::Tuple(right)) if left.len() == right.len() => {
            left.iter().zip(right).all(|(a, b)| are_patterns_equal(a, b))
        }
        _ => is_catch_all(left) && is_catch_all(right),
    }
}

fn are_patterns_disjoint(left: &Pattern, right: &Pattern) -> bool {
    match (left, right) {
        (Pattern::Variant { path, fields }, Pattern::Variant { path: right_path, fields: right_fields }) => {
            // An all-uppercase name is a constant, which may equal any other pattern.
            let variant = |path: &[String]| path.last().filter(|name| name.contains(char::is_lowercase)).cloned();
            variant(path).zip(variant(right_path)).is_some_and(|(name, right_name)| {
                name != right_name
                    || fields
                        .iter()
                        .any(|a| right_fields.iter().any(|b| a.0 == b.0 && are_patterns_disjoint(&a.1, &b.1)))
            })
        }
        (Pattern::Tuple(left), Pattern::Tuple(right)) => {
            left.iter().zip(right).any(|(a, b)| are_patterns_disjoint(a, b))
        }
        _ => false,
    }
}
