//! Rejects redundant mutations, which behave exactly like another fault.

use crate::code::FunctionCode;
use crate::operators::{InfectionRule, Mutation, Operator, SwitchArm};
use crate::syntax::body::{Kind, NodeId};
use std::collections::HashSet;

pub fn remove_duplicates(code: &FunctionCode<'_>, candidates: &mut Vec<(&'static Operator, Mutation)>) {
    let (root, sole_expression) = (code.body.root(), code.unwrap_blocks(code.body.root()));
    let mut seen = HashSet::new();
    candidates.retain(|(_, mutation)| {
        let is_whole_body = mutation.span == code.span(sole_expression) || matches!(mutation.arm, SwitchArm::Return(_));
        seen.insert((if is_whole_body { code.span(root) } else { mutation.span }, mutation.replacement.clone()))
    });
}

pub fn is_redundant(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    match (code.as_integer(mutation.subject), mutation.infection) {
        (Some(value), _) => super::compile_errors::parse_replacement_integer(mutation)
            .is_some_and(|other| duplicates_operator_swap(code, mutation.subject, value, other)),
        (None, InfectionRule::UnlessEquals { condition, .. }) if mutation.mutants_name.is_none() => {
            is_unsigned_positive_check(code, condition) || is_constant_if_condition(code, condition)
        }
        _ => false,
    }
}

/// Mutating `x < 5` to `x < 6` duplicates `x <= 5`, and mutating `x + 1` to `x + 0` duplicates `x * 1`.
fn duplicates_operator_swap(code: &FunctionCode<'_>, literal: NodeId, value: i128, other: i128) -> bool {
    let Some((operator, left, right)) = code.parent(literal).and_then(|(parent, _)| code.as_binary(parent)) else {
        return false;
    };
    let delta = if right == literal { other - value } else { value - other };
    match operator.0 {
        _ if code.may_overload_operators(left) || code.may_overload_operators(right) => false,
        "<" | ">=" => delta == 1,
        "<=" | ">" => delta == -1,
        "+" | "-" | "+=" | "-=" => right == literal && (value, other) == (1, 0),
        _ => false,
    }
}

/// Forcing a constant condition either changes nothing or duplicates its negation.
fn is_constant_if_condition(code: &FunctionCode<'_>, condition: NodeId) -> bool {
    matches!(code.parent_kind(condition), Some(Kind::If { .. })) && code.is_target_constant(condition)
}

/// For unsigned `x > 0`, the mutations `>=` and `<` already force the condition to true and false.
fn is_unsigned_positive_check(code: &FunctionCode<'_>, condition: NodeId) -> bool {
    code.as_binary(code.strip_parens(condition)).is_some_and(|(operator, left, right)| {
        operator.0 == ">"
            && code.ty(left).is_unsigned()
            && code.as_integer(right) == Some(0)
            && code.is_likely_pure(left)
    })
}
