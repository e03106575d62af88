//! Operators that replace, remove or negate conditions.

use super::arithmetic::swap_operator;
use super::mutation::{InfectionRule, Mutation, Operator, SwitchArm, require_condition};
use crate::code::FunctionCode;
use crate::syntax::body::{BinaryOp, Kind, NodeId, Pattern};
use crate::types::Ty;
use faultseed_model::{DefectClass, Span};

pub static BOUNDARY: Operator = Operator {
    name: "boundary",
    class: DefectClass::Checking,
    reason: "A comparison is off by one at its boundary.",
    before: "fn fits(len: usize, cap: usize) -> bool { len < cap }",
    after: "fn fits(len: usize, cap: usize) -> bool { len <= cap }",
    propose: |code, id| propose_comparison_swaps(code, id, &[("<", "<="), ("<=", "<"), (">", ">="), (">=", ">")]),
};

pub static COMPARISON: Operator = Operator {
    name: "comparison",
    class: DefectClass::Checking,
    reason: "A comparison has the wrong direction, or tests the wrong relation.",
    before: "fn same(a: u8, b: u8) -> bool { a == b }",
    after: "fn same(a: u8, b: u8) -> bool { a != b }",
    propose: |code, id| {
        propose_comparison_swaps(
            code,
            id,
            &[("==", "!="), ("!=", "=="), ("<", "> =="), (">", "< =="), ("<=", ">"), (">=", "<")],
        )
    },
};

pub static CONNECTIVE: Operator = Operator {
    name: "connective",
    class: DefectClass::Checking,
    reason: "`&&` and `||` are mixed up.",
    before: "fn ready(built: bool, tested: bool) -> bool { built && tested }",
    after: "fn ready(built: bool, tested: bool) -> bool { built || tested }",
    propose: |code, id| {
        let (operator, _, right) = code.as_binary(id).filter(|(operator, ..)| operator.is_short_circuit())?;
        let chain = code.body.ancestors(id).take_while(|outer| code.as_binary(*outer).is_some()).last()?;
        require_condition(!code.has_let_condition(chain))?;
        let value = operator.0 == "&&";
        let other = BinaryOp(if value { "||" } else { "&&" });
        Some(vec![swap_operator(code, id, other, InfectionRule::UnlessEquals { condition: right, value })?])
    },
};

pub static DROPPED_CONDITION: Operator = Operator {
    name: "dropped-condition",
    class: DefectClass::Checking,
    reason: "One side of `&&` or `||` is missing.",
    before: "fn ready(built: bool, tested: bool) -> bool { built && tested }",
    after: "fn ready(built: bool, tested: bool) -> bool { built }",
    propose: |code, id| {
        let (parent, _) = code.parent(id)?;
        let (operator, left, right) = code.as_binary(parent).filter(|(operator, ..)| operator.is_short_circuit())?;
        require_condition(!code.extends_temporaries(if id == left { right } else { left }, parent))?;
        let continues_chain = code.as_binary(id).is_some_and(|(inner, ..)| inner == operator);
        require_condition(!continues_chain && !code.has_let_condition(id))?;
        let (first, second) = (code.span(left), code.span(right));
        let span = if id == left { first.start..second.start } else { first.end..second.end };
        let value = operator.0 == "&&";
        let description = format!("drop {} from its `{}`", code.quote_node(id), operator.0);
        let mutation = Mutation::edit_span(id, Span { start: span.start, end: span.end }, "", description);
        let mutation = Mutation { arm: SwitchArm::Replace(value.to_string()), removed: Some(id), ..mutation };
        Some(vec![mutation.with_infection(InfectionRule::UnlessEquals { condition: id, value })])
    },
};

pub static FORCED: Operator = Operator {
    name: "forced-condition",
    class: DefectClass::Checking,
    reason: "A condition or match guard is missing, so one branch is always taken.",
    before: "fn sign(n: i32) -> i32 { if n < 0 { -1 } else { 1 } }",
    after: "fn sign(n: i32) -> i32 { if false { -1 } else { 1 } }",
    propose: |code, id| {
        require_condition(code.is_condition(id) && is_variable_condition(code, id))?;
        let parent = code.parent_kind(id)?;
        require_condition(!matches!(parent, Kind::Loop { .. }))?;
        let force = |value: bool| {
            let mutation = Mutation::replace_node(code, id, value.to_string())
                .with_infection(InfectionRule::UnlessEquals { condition: id, value });
            let guard = code.text(id).split('\n').map(str::trim).collect::<Vec<_>>().join(" ");
            let is_guard = matches!(parent, Kind::Arm { .. });
            if is_guard {
                mutation.with_mutants_name(format!("replace match guard {guard} with {value}"))
            } else {
                mutation
            }
        };
        Some(vec![force(true), force(false)])
    },
};

pub static NEGATED: Operator = Operator {
    name: "negated-condition",
    class: DefectClass::Checking,
    reason: "A condition is negated.",
    before: "fn first(text: &str) -> u8 { if text.is_empty() { 0 } else { 1 } }",
    after: "fn first(text: &str) -> u8 { if !text.is_empty() { 0 } else { 1 } }",
    propose: |code, id| {
        let stripped = code.strip_parens(id);
        // Other operators already produce the negation of these expressions.
        let is_covered = matches!(code.kind(stripped), Kind::Not(_))
            || code
                .as_binary(stripped)
                .is_some_and(|(operator, ..)| operator.is_comparison() && !matches!(operator.0, "<" | ">"));
        let is_predicate_call = matches!(code.kind(id), Kind::Method { .. } | Kind::Call { .. } | Kind::Macro { .. })
            && *code.ty(id) == Ty::BOOL
            && !matches!(
                code.parent_kind(code.find_outermost_parens(id)),
                Some(Kind::Not(_) | Kind::Statement(_) | Kind::Method { .. } | Kind::Await(_) | Kind::Try(_))
            );
        require_condition(
            (code.is_condition(id) || is_predicate_call) && !is_covered && is_variable_condition(code, id),
        )?;
        let description = format!("negate {}", code.quote_node(id));
        let mutation = Mutation::edit_span(id, code.span(id), format!("!{}", code.format_as_operand(id)), description);
        Some(vec![mutation.with_infection(InfectionRule::Always)])
    },
};

pub static MATCH_ARM: Operator = Operator {
    name: "match-arm",
    class: DefectClass::Checking,
    reason: "A case is missing, and falls to the catch-all arm.",
    before: "fn width(c: char) -> u8 { match c { '\\t' => 8, _ => 1 } }",
    after: "fn width(c: char) -> u8 { match c { '\\t' if false => 8, _ => 1 } }",
    propose: |code, id| {
        let Kind::Arm { pattern_span, mutants_pattern, guard: None, body, .. } = code.kind(id) else { return None };
        let Kind::Match { arms, .. } = code.parent_kind(id)? else { return None };
        let last = *arms.last().filter(|last| **last != id && code.body[**last].attributes.is_none())?;
        let Kind::Arm { pattern, guard: None, body: fallback, .. } = code.kind(last) else { return None };
        require_condition(matches!(pattern, Pattern::Wildcard | Pattern::Binding { subpattern: None, .. }))?;
        require_condition(code.text(code.unwrap_blocks(*body)) != code.text(code.unwrap_blocks(*fallback)))?;
        let description = format!("make the arm `{}` never match", code.abbreviate(*pattern_span));
        let mutation = Mutation::edit_span(
            id,
            *pattern_span,
            format!("{} if false", code.slice_source(*pattern_span)),
            description,
        );
        Some(vec![
            Mutation { arm: SwitchArm::NoMatch, ..mutation }
                .with_mutants_name(format!("delete match arm {mutants_pattern}")),
        ])
    },
};

/// Whether the condition `id` is a boolean expression other than a literal or a let chain.
pub fn is_variable_condition(code: &FunctionCode<'_>, id: NodeId) -> bool {
    !code.has_let_condition(id) && !matches!(code.kind(id), Kind::Literal(_))
}

fn propose_comparison_swaps(
    code: &FunctionCode<'_>,
    id: NodeId,
    table: &[(&str, &'static str)],
) -> Option<Vec<Mutation>> {
    let (from, ..) = code.as_binary(id)?;
    let (_, replacements) = table.iter().find(|(symbol, _)| *symbol == from.0)?;
    let mutation = |to: BinaryOp| {
        let mutation = swap_operator(
            code,
            id,
            to,
            if from.is_ordering() { InfectionRule::Comparison(to) } else { InfectionRule::Always },
        )?;
        let is_absent_from_cargo_mutants = matches!((from.0, to.0), ("<=", "<") | (">=", ">"));
        Some(if is_absent_from_cargo_mutants { Mutation { mutants_name: None, ..mutation } } else { mutation })
    };
    Some(replacements.split(' ').map(BinaryOp).filter_map(mutation).collect())
}
