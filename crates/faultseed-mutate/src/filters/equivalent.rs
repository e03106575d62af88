//! Rejects equivalent mutants: mutations that preserve the program's behavior for every input.

use crate::code::FunctionCode;
use crate::operators::{InfectionRule, Mutation};
use crate::syntax::body::{BinaryOp, Kind, LoopHead, NodeId};
use crate::types::Ty;
use crate::types::stdlib::is_one_of;

pub fn is_equivalent(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let replacement = mutation.replacement.trim_end();
    match *code.kind(mutation.subject) {
        _ if mutation.span.size() < 200 && code.slice_source(mutation.span) == replacement => true,
        Kind::Binary { operator, operator_span, left, right } if operator_span == mutation.span => {
            let to = if operator.is_assignment() { replacement.trim_end_matches('=') } else { replacement };
            has_neutral_operand(code, mutation.subject, (operator.base_operator(), to))
                || combines_disjoint_bits(code, (operator.0, to), left, right)
                || has_irrelevant_boundary(code, mutation.subject, operator, to)
        }
        _ => matches!(mutation.infection, InfectionRule::UnlessEquals { condition, value: true }
            if is_redundant_empty_check(code, condition)),
    }
}

fn has_neutral_operand(code: &FunctionCode<'_>, id: NodeId, swap: (&str, &str)) -> bool {
    let Some((_, left, right)) = code.as_binary(id) else { return false };
    match (swap, code.as_integer(left), code.as_integer(right)) {
        _ if code.may_overload_operators(left) => false,
        (("+", "-") | ("-", "+") | ("<<", ">>") | (">>", "<<") | ("|", "^") | ("^", "|"), _, Some(0))
        | (("*", "/") | ("/", "*"), _, Some(1))
        | (("<<", ">>") | (">>", "<<"), Some(0), _) => true,
        // In `2 * 2 * n`, the new operator would regroup the operands.
        (("+", "*") | ("*", "+"), Some(2), Some(2)) => !matches!(code.parent_kind(id), Some(Kind::Binary { .. })),
        _ => false,
    }
}

/// `|` and `^` agree on operands with disjoint bits.
fn combines_disjoint_bits(code: &FunctionCode<'_>, swap: (&str, &str), left: NodeId, right: NodeId) -> bool {
    swap == ("|", "^") && compute_possible_bits(code, left) & compute_possible_bits(code, right) == 0
}

/// Returns a mask of all bits that can be set in the value of `id`.
fn compute_possible_bits(code: &FunctionCode<'_>, id: NodeId) -> u128 {
    let bits = |inner: &NodeId| compute_possible_bits(code, *inner);
    let shift = |amount: &NodeId| {
        code.as_integer(*amount).and_then(|amount| u32::try_from(amount).ok()).filter(|amount| *amount < 128)
    };
    let value_mask = match code.kind(id) {
        Kind::Literal(_) => code.as_integer(id).map(|value| value as u128),
        Kind::Paren(inner) => Some(bits(inner)),
        // A cast of a negative number sign-extends it.
        Kind::Cast { operand, .. } if !code.ty(*operand).is_signed() && *code.ty(*operand) != Ty::Unknown => {
            code.ty(id).is_unsigned().then(|| bits(operand))
        }
        Kind::Call { arguments, .. } if code.get_callee_name(id) == Some("from") && code.ty(id).is_unsigned() => {
            arguments.first().map(bits)
        }
        Kind::Binary { operator, left, right, .. } => match operator.0 {
            "&" => Some(bits(left) & bits(right)),
            "|" | "^" => Some(bits(left) | bits(right)),
            "<<" => shift(right).map(|amount| bits(left) << amount),
            ">>" if code.ty(*left).is_unsigned() => shift(right).map(|amount| bits(left) >> amount),
            _ => None,
        },
        _ => None,
    };
    let ty = code.ty(id).strip_references();
    let width = if *ty == Ty::BOOL { Some(1) } else { ty.bit_width().filter(|_| ty.is_unsigned()) };
    let type_mask = width.map_or(u128::MAX, |width| u128::MAX >> (128 - width));
    value_mask.unwrap_or(u128::MAX) & type_mask
}

/// Whether the result of the comparison `id` is irrelevant when its operands are equal.
fn has_irrelevant_boundary(code: &FunctionCode<'_>, id: NodeId, from: BinaryOp, to: &str) -> bool {
    let Some((_, left, right)) = code.as_binary(id).filter(|_| from.is_ordering() && from.0[..1] == to[..1]) else {
        return false;
    };
    let matches_operands = |first: NodeId, other: NodeId| {
        let (pair, operands) = ((code.text(first), code.text(other)), (code.text(left), code.text(right)));
        pair == operands || (pair.1, pair.0) == operands
    };
    let are_integers = [left, right].iter().any(|operand| code.ty(*operand).strip_references().is_integer());
    are_integers
        && code.is_likely_pure(id)
        && (has_equal_branches_at_boundary(code, id, &matches_operands)
            || is_guarded_by_inequality(code, id, &matches_operands))
}

type OperandPredicate<'a> = &'a dyn Fn(NodeId, NodeId) -> bool;

/// Matches `if a < b { a } else { b }`, `if a > b { b = a }` and `if a > b { a - b } else { 0 }`.
fn has_equal_branches_at_boundary(
    code: &FunctionCode<'_>,
    comparison: NodeId,
    matches_operands: OperandPredicate<'_>,
) -> bool {
    let Some(Kind::If { then_branch, else_branch, .. }) = code.parent_kind(comparison) else { return false };
    let is_zero_for_equals = |id: NodeId| {
        code.as_integer(id) == Some(0)
            || code
                .as_binary(id)
                .is_some_and(|(operator, first, other)| operator.0 == "-" && matches_operands(first, other))
    };
    match (code.kind(code.unwrap_blocks(*then_branch)), else_branch.map(|else_branch| code.unwrap_blocks(else_branch)))
    {
        (Kind::Assign { assignee, value }, None) => matches_operands(*assignee, *value),
        (_, Some(else_branch)) => {
            matches_operands(code.unwrap_blocks(*then_branch), else_branch)
                || [code.unwrap_blocks(*then_branch), else_branch].into_iter().all(is_zero_for_equals)
        }
        _ => false,
    }
}

/// Matches the inner comparison of `if a != b { return a > b; }`.
fn is_guarded_by_inequality(
    code: &FunctionCode<'_>,
    comparison: NodeId,
    matches_operands: OperandPredicate<'_>,
) -> bool {
    let mut outer = code.body.ancestors(comparison).skip(1);
    let is_wrapping = |id: &NodeId| matches!(code.kind(*id), Kind::Return(_)) || code.unwrap_blocks(*id) != *id;
    let Some(Kind::If { condition, then_branch, .. }) = outer.find(|id| !is_wrapping(id)).map(|id| code.kind(id))
    else {
        return false;
    };
    code.body.is_within(comparison, *then_branch)
        && code
            .as_binary(*condition)
            .is_some_and(|(operator, first, other)| operator.0 == "!=" && matches_operands(first, other))
}

/// Matches the condition of `if !items.is_empty() { all.extend(items) }`, if both are standard containers.
fn is_redundant_empty_check(code: &FunctionCode<'_>, condition: NodeId) -> bool {
    let is_sequence = |id: NodeId| code.ty(id).auto_deref().is_sequence();
    find_guarded_use(code, condition).is_some_and(|statement| match code.kind(statement) {
        Kind::Loop { .. } => true,
        Kind::Method { receiver, name, .. } => {
            is_one_of(name, "push_str extend extend_from_slice append")
                && is_sequence(*receiver)
                && code.is_likely_pure(*receiver)
        }
        _ => false,
    }) && code.is_likely_pure(condition)
}

/// Returns the loop over `items`, or the call that takes `items`, if it is the only statement under `condition` in
/// `if !items.is_empty() { .. }`.
pub fn find_guarded_use(code: &FunctionCode<'_>, condition: NodeId) -> Option<NodeId> {
    let (Kind::Not(negated), Some(Kind::If { then_branch, else_branch: None, .. })) =
        (code.kind(condition), code.parent_kind(condition))
    else {
        return None;
    };
    let Kind::Method { receiver, name, .. } = code.kind(*negated) else { return None };
    let statement = code.unwrap_blocks(*then_branch);
    let statement = if let Kind::Try(operand) = code.kind(statement) { *operand } else { statement };
    let items = match code.kind(statement) {
        Kind::Loop { head: LoopHead::For(_, items), .. } => items,
        Kind::Method { arguments, .. } | Kind::Call { arguments, .. } => arguments.last()?,
        _ => return None,
    };
    let items = code.text(*items).trim_start_matches("&mut ").trim_start_matches('&');
    let is_checked = items.trim_end_matches(".iter()").trim_end_matches(".as_bytes()") == code.text(*receiver);
    (name == "is_empty" && is_checked).then_some(statement)
}
