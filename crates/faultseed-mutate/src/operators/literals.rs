//! Operators that replace literals.

use super::mutation::{InfectionRule, LiteralChange, Mutation, Operator, require_condition};
use crate::code::FunctionCode;
use crate::syntax::body::{BinaryOp, Kind, Literal, NodeId};
use crate::types::Ty;
use faultseed_model::DefectClass;

pub static NUMBER: Operator = Operator {
    name: "number",
    class: DefectClass::Assignment,
    reason: "A number is off by one, or zero.",
    before: "fn minutes(hours: u32) -> u32 { hours * 60 }",
    after: "fn minutes(hours: u32) -> u32 { hours * 61 }",
    propose: |code, id| match code.kind(id) {
        Kind::Literal(Literal::Integer { value, suffix }) => {
            let zero = (value.unsigned_abs() > 1).then_some(0);
            let replacements = [value.checked_add(1), value.checked_sub(1), zero].into_iter().flatten();
            let replacements = replacements.filter(|other| is_representable(code, id, *value, *other));
            propose_replacements(
                code,
                id,
                replacements.map(|other| {
                    (format_in_same_radix(code.text(id), other) + suffix, Some(LiteralChange::Integer(*value, other)))
                }),
            )
        }
        Kind::Literal(Literal::Float { value, suffix }) => {
            let replacements = [value + 1.0, 0.0].into_iter().filter(|other| *other as f32 != *value as f32);
            propose_replacements(
                code,
                id,
                replacements.map(|other| (format!("{other:?}{suffix}"), Some(LiteralChange::Float(*value, other)))),
            )
        }
        _ => None,
    },
};

pub static BOOLEAN: Operator = Operator {
    name: "boolean",
    class: DefectClass::Assignment,
    reason: "A flag has the wrong value.",
    before: "fn close(open: &mut bool) { *open = false; }",
    after: "fn close(open: &mut bool) { *open = true; }",
    propose: |code, id| match code.kind(id) {
        Kind::Literal(Literal::Bool(value)) => propose_replacements(code, id, [((!value).to_string(), None)]),
        _ => None,
    },
};

pub static TEXT: Operator = Operator {
    name: "text",
    class: DefectClass::Assignment,
    reason: "A string is empty, or a string, character or byte is the wrong one.",
    before: "fn is_flag(word: &str) -> bool { word.starts_with(\"--\") }",
    after: "fn is_flag(word: &str) -> bool { word.starts_with(\"\") }",
    propose: |code, id| {
        let other = |byte: u8| if byte == b'x' { b'y' } else { b'x' };
        // An adjacent character exposes an untested boundary, as in `c >= '0'`.
        let next = |byte: u8| if byte.is_ascii_alphanumeric() { byte + 1 } else { other(byte) };
        let Kind::Literal(literal) = code.kind(id) else { return None };
        let replacement = match literal {
            Literal::Str { is_empty: true } => ("\"xyzzy\"".to_owned(), None),
            Literal::Str { is_empty: false } => ("\"\"".to_owned(), None),
            Literal::Char(character) => {
                let other = next(u8::try_from(*character).unwrap_or(0));
                (
                    format!("{:?}", char::from(other)),
                    Some(LiteralChange::Integer(u32::from(*character).into(), other.into())),
                )
            }
            Literal::Byte(byte) => (
                format!("b{:?}", char::from(next(*byte))),
                Some(LiteralChange::Integer((*byte).into(), next(*byte).into())),
            ),
            // The length is part of the type, so only the first byte changes.
            Literal::Bytes(bytes) => {
                let (first, rest) = bytes.split_first()?;
                (format!("b\"{}{}\"", char::from(other(*first)), rest.escape_ascii()), None)
            }
            _ => return None,
        };
        propose_replacements(code, id, [replacement])
    },
};

fn propose_replacements(
    code: &FunctionCode<'_>,
    id: NodeId,
    replacements: impl IntoIterator<Item = (String, Option<LiteralChange>)>,
) -> Option<Vec<Mutation>> {
    require_condition(!code.is_condition(id))?;
    let mutation = |(text, literal_change)| {
        Mutation::replace_node(code, id, text).with_infection(derive_infection_rule(code, id, literal_change))
    };
    Some(replacements.into_iter().map(mutation).collect())
}

/// A changed literal always differs, but an enclosing comparison or product differs only for some values of the other
/// operand.
fn derive_infection_rule(code: &FunctionCode<'_>, id: NodeId, literal_change: Option<LiteralChange>) -> InfectionRule {
    let outer = code.find_outermost_parens(id);
    match (code.parent_kind(outer), literal_change) {
        (Some(Kind::Binary { operator, .. }), Some(literal_change)) if operator.is_comparison() => {
            InfectionRule::ComparedLiteral(literal_change)
        }
        (Some(Kind::Binary { operator: BinaryOp("*"), left, right, .. }), Some(LiteralChange::Integer(..))) => {
            let operand = if *left == outer { *right } else { *left };
            let ty = code.ty(operand);
            if ty.is_integer() && ty.is_fully_known() && !code.is_constant(operand) {
                return InfectionRule::Operand { operand, neutral: 0, infecting: &[1, 2] };
            }
            InfectionRule::Always
        }
        _ => InfectionRule::Always,
    }
}

/// Whether the type of the literal `id`, currently `value`, can represent `other`.
fn is_representable(code: &FunctionCode<'_>, id: NodeId, value: i128, other: i128) -> bool {
    let ty = code.ty(id);
    // The width of `usize` and `isize` depends on the target.
    let bits = ty.bit_width().filter(|_| !ty.std_name().ends_with("size"));
    let widths = bits.map_or(vec![7, 8, 15, 16, 31, 32, 63, 64], |bits| vec![bits - u32::from(ty.is_signed())]);
    let crosses_bound = |width: &u32| {
        *width < 127 && (value == (1 << width) - 1 && other > value || value == -(1 << width) && other < value)
    };
    let follows_minus = code.file_context.text[..code.span(id).start as usize].ends_with(['<', '-']);
    let is_receiver = matches!(code.parent_kind(id), Some(Kind::Method { receiver, .. }) if *receiver == id);
    let may_be_negative = value < 0 || ty.is_signed() && *ty != Ty::INTEGER && !follows_minus && !is_receiver;
    !widths.iter().any(crosses_bound) && (other >= 0 || may_be_negative)
}

fn format_in_same_radix(original: &str, value: i128) -> String {
    match original.get(..2) {
        _ if value <= 0 => value.to_string(),
        Some("0x") if original[2..].contains(|digit: char| digit.is_ascii_uppercase()) => format!("{value:#X}"),
        Some("0x") => format!("{value:#x}"),
        Some("0o") => format!("{value:#o}"),
        Some("0b") => format!("{value:#b}"),
        _ => value.to_string(),
    }
}
