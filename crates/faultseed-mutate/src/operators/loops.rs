//! Operators that change range bounds and loop control flow.

use super::conditions::is_variable_condition;
use super::mutation::{InfectionRule, Mutation, Operator, SwitchArm, require_condition};
use super::statements::propose_deletion;
use crate::code::FunctionCode;
use crate::syntax::body::{BinaryOp, Kind, LoopHead, NodeId};
use crate::types::Ty;
use faultseed_model::DefectClass;

pub static RANGE: Operator = Operator {
    name: "range-end",
    class: DefectClass::Algorithm,
    reason: "A range is off by one at an end.",
    before: "fn head(bytes: &[u8], len: usize) -> &[u8] { &bytes[..len] }",
    after: "fn head(bytes: &[u8], len: usize) -> &[u8] { &bytes[..len + 1] }",
    propose: |code, id| {
        let (range, Kind::Range { end, closed, .. }) = code.parent(id)? else { return None };
        let is_integer_range =
            matches!(code.parent_kind(range), Some(Kind::Index { .. })) || code.ty(range).get_part(0).is_integer();
        require_condition(code.ty(id).is_integer() || is_integer_range && *code.ty(id) == Ty::Unknown)?;
        // The `number` operator already changes a literal offset by one, and a constant may be its type's maximum.
        let is_offset = code
            .as_binary(id)
            .is_some_and(|(operator, _, offset)| operator.precedence() == 8 && code.as_integer(offset).is_some());
        require_condition(!is_offset && !code.is_constant(id))?;
        let binds_loosely =
            code.as_binary(id).is_some_and(|(operator, ..)| operator.precedence() < BinaryOp("+").precedence());
        let bound = if binds_loosely { code.format_as_operand(id) } else { code.text(id).to_owned() };
        let (step, direction) = if *closed && *end == Some(id) { ("- 1", "earlier") } else { ("+ 1", "later") };
        let side = if *end == Some(id) { "end" } else { "start" };
        let description = format!("{side} the range {} one {direction}", code.quote_node(range));
        Some(vec![
            Mutation::edit_span(id, code.span(id), format!("{bound} {step}"), description)
                .with_infection(InfectionRule::Always),
        ])
    },
};

pub static EXIT: Operator = Operator {
    name: "loop-exit",
    class: DefectClass::Algorithm,
    reason: "A loop continues where it should exit, or exits where it should continue.",
    before: "fn fill(row: &mut [u8]) { for cell in row { if *cell > 0 { break; } *cell = 1; } }",
    after: "fn fill(row: &mut [u8]) { for cell in row { if *cell > 0 { continue; } *cell = 1; } }",
    propose: |code, target| {
        // The mutations are proposed for the loop, so that it is analyzed once and not for each of its jumps.
        let Kind::Loop { head, body, .. } = code.kind(target) else { return None };
        let jumps: Vec<_> = code.body.subtree(target).filter_map(|id| as_jump_of_loop(code, id, target)).collect();
        require_condition(!jumps.is_empty())?;
        let start = code.span(target).start;
        let sets_deferred = |kind: &Kind| matches!(kind, Kind::Assign { assignee, .. } if code.find_owning_local(*assignee).is_some_and(|local| code.has_deferred_init(local)));
        // The new control-flow edge must not reach a moved or uninitialized variable.
        let repeated = if matches!(head, LoopHead::For(..)) { *body } else { target };
        require_condition(
            code.find_moved_locals(repeated, start).next().is_none() && !code.contains_kind(target, sets_deferred),
        )?;
        let has_unlabeled_break = jumps.iter().any(|(_, label, other)| label.is_none() && *other == "continue");
        let allows_break = !matches!(head, LoopHead::Infinite) || has_unlabeled_break;
        let swaps = jumps.into_iter().filter(|(.., other)| allows_break || *other == "continue");
        let swap = |(id, label, other): (NodeId, Option<&str>, &str)| {
            Mutation::replace_node(code, id, label.map_or(other.to_owned(), |label| format!("{other} {label}")))
        };
        Some(swaps.map(swap).collect())
    },
};

pub static SKIPPED: Operator = Operator {
    name: "skipped-loop",
    class: DefectClass::Algorithm,
    reason: "A loop never runs.",
    before: "fn halve(mut n: u32) -> u32 { while n > 9 { n /= 2; } n }",
    after: "fn halve(mut n: u32) -> u32 { while false { n /= 2; } n }",
    propose: |code, id| match code.kind(id) {
        Kind::Loop { head: LoopHead::While(condition), .. } if is_variable_condition(code, *condition) => {
            let mutation = Mutation::replace_node(code, *condition, "false");
            Some(vec![mutation.with_infection(InfectionRule::UnlessEquals { condition: *condition, value: false })])
        }
        Kind::Loop { head: LoopHead::While(values) | LoopHead::For(_, values), .. } => {
            let mutation = propose_deletion(code, id)?
                .with_description(format!("skip the loop over {}", code.quote_node(*values)));
            Some(vec![Mutation { subject: id, arm: SwitchArm::Replace("{}".to_owned()), ..mutation }])
        }
        _ => None,
    },
};

/// If `id` is a `continue` or a valueless `break` of the loop `target`, returns it, its label and the other keyword.
fn as_jump_of_loop<'a>(
    code: &FunctionCode<'a>,
    id: NodeId,
    target: NodeId,
) -> Option<(NodeId, Option<&'a str>, &'static str)> {
    let (label, other) = match code.kind(id) {
        Kind::Break { label, value: None } => (label, "continue"),
        Kind::Continue { label } => (label, "break"),
        _ => return None,
    };
    let is_target = |outer: &NodeId| matches!(code.kind(*outer), Kind::Loop { label: loop_label, .. } if label.is_none() || loop_label == label);
    (code.body.ancestors(id).find(is_target) == Some(target)).then_some((id, label.as_deref(), other))
}
