//! Operators that replace arithmetic, bitwise and unary operators.

use super::mutation::{InfectionRule, Mutation, Operator, SwitchArm, require_condition};
use crate::code::FunctionCode;
use crate::syntax::body::{BinaryOp, Kind, NodeId};
use crate::types::Ty;
use faultseed_model::{DefectClass, Span};

pub static ARITHMETIC: Operator = Operator {
    name: "arithmetic",
    class: DefectClass::Algorithm,
    reason: "A formula uses the wrong one of `+`, `-`, `*`, `/` and `%`.",
    before: "fn total(price: u32, tax: u32) -> u32 { price + tax }",
    after: "fn total(price: u32, tax: u32) -> u32 { price - tax }",
    propose: |code, id| {
        propose_operator_swaps(code, id, &[("+", "- *"), ("-", "+ /"), ("*", "+ /"), ("/", "% *"), ("%", "/ +")])
    },
};

pub static BITWISE: Operator = Operator {
    name: "bitwise",
    class: DefectClass::Algorithm,
    reason: "Bits are combined with the wrong operator, or shifted in the wrong direction.",
    before: "fn low(word: u32, mask: u32) -> u32 { word & mask }",
    after: "fn low(word: u32, mask: u32) -> u32 { word | mask }",
    propose: |code, id| {
        propose_operator_swaps(code, id, &[("&", "| ^"), ("|", "& ^"), ("^", "| &"), ("<<", ">>"), (">>", "<<")])
    },
};

pub static COMPOUND_ASSIGNMENT: Operator = Operator {
    name: "compound-assignment",
    class: DefectClass::Assignment,
    reason: "A variable is updated with the wrong operator.",
    before: "fn add(sum: &mut u32, step: u32) { *sum += step; }",
    after: "fn add(sum: &mut u32, step: u32) { *sum -= step; }",
    propose: |code, id| {
        let arithmetic = [("+=", "-= *="), ("-=", "+= /="), ("*=", "+= /="), ("/=", "%= *="), ("%=", "/= +=")];
        let bitwise = [("&=", "|="), ("|=", "&="), ("^=", "|= &="), ("<<=", ">>="), (">>=", "<<=")];
        propose_operator_swaps(code, id, &arithmetic).or_else(|| propose_operator_swaps(code, id, &bitwise))
    },
};

pub static UNARY: Operator = Operator {
    name: "unary",
    class: DefectClass::Algorithm,
    reason: "A `!` or a minus sign is missing.",
    before: "fn debit(amount: i32) -> i32 { -amount }",
    after: "fn debit(amount: i32) -> i32 { amount }",
    propose: |code, id| {
        let infection = match code.kind(id) {
            Kind::Not(operand) if !matches!(code.ty(*operand), Ty::Reference(..)) => InfectionRule::Always,
            Kind::Negate(operand) if !matches!(code.ty(*operand), Ty::Reference(..)) => InfectionRule::Unknown,
            Kind::Literal(_) if code.text(id).starts_with('-') && !code.ty(id).is_unsigned() => {
                // The magnitude of a signed type's minimum overflows the type.
                require_condition(
                    code.as_integer(id).is_none_or(|value| value > -128 || value.unsigned_abs().count_ones() > 1),
                )?;
                InfectionRule::Always
            }
            _ => return None,
        };
        let start = code.span(id).start;
        let sign = Span { start, end: start + 1 };
        let symbol = code.slice_source(sign);
        let mutation = Mutation::edit_span(id, sign, "", format!("delete the `{symbol}` of {}", code.quote_node(id)));
        Some(vec![mutation.with_infection(infection).with_mutants_name(format!("delete {symbol}"))])
    },
};

fn propose_operator_swaps(
    code: &FunctionCode<'_>,
    id: NodeId,
    table: &[(&str, &'static str)],
) -> Option<Vec<Mutation>> {
    let (from, left, right) = code.as_binary(id)?;
    let (_, replacements) = table.iter().find(|(symbol, _)| *symbol == from.0)?;
    let replacements = replacements.split(' ').map(BinaryOp).filter(|to| is_operator_supported(code, *to, left, right));
    Some(
        replacements
            .filter_map(|to| swap_operator(code, id, to, derive_infection_rule(code, from, to, right)))
            .collect(),
    )
}

/// Whether the types of `left` and `right` may implement `operator` with an unchanged result type.
fn is_operator_supported(code: &FunctionCode<'_>, operator: BinaryOp, left: NodeId, right: NodeId) -> bool {
    let (first, second) = (code.ty(left).strip_references(), code.ty(right).strip_references());
    let name = match operator.base_operator() {
        "+" => "Add",
        "-" => "Sub",
        "*" => "Mul",
        "/" => "Div",
        "%" => "Rem",
        "&" => "BitAnd",
        "|" => "BitOr",
        "^" => "BitXor",
        "<<" => "Shl",
        _ => "Shr",
    };
    let is_additive = matches!(name, "Add" | "Sub");
    match (first, second) {
        (Ty::Std("String", _), _) | (_, Ty::Std("str" | "String", _)) | (Ty::Parameter(_), _) => false,
        (Ty::Std("Instant" | "SystemTime", _), Ty::Std("Duration", _)) | (_, Ty::Std("Duration", _)) => is_additive,
        (Ty::Std("Instant" | "SystemTime", _), _) | (_, Ty::Std("Instant" | "SystemTime", _)) => false,
        (Ty::Std("Duration", _), _) => is_additive != second.is_number() && name != "Rem",
        (Ty::Defined(..), _) => {
            let suffix = if operator.is_assignment() { "Assign" } else { "" };
            code.table().implements_trait(first, &format!("{name}{suffix}"))
        }
        _ => true,
    }
}

fn derive_infection_rule(code: &FunctionCode<'_>, from: BinaryOp, to: BinaryOp, operand: NodeId) -> InfectionRule {
    let (neutral, infecting): (u32, &[u32]) = match (from.base_operator(), to.base_operator()) {
        ("+", "-") | ("-", "+") => (0, &[1, 2]),
        ("*", "/") | ("/", "*") => (1, &[0]),
        ("<<", ">>") | (">>", "<<") => (0, &[]),
        _ => return InfectionRule::Unknown,
    };
    let left = code.parent(operand).and_then(|(parent, _)| code.as_binary(parent)).map_or(operand, |(_, left, _)| left);
    // Overloaded operators need not obey algebraic laws, and the probe must not affect integer type inference.
    let are_integers = code.ty(left).is_integer() && code.ty(operand).is_integer() && code.ty(operand).is_fully_known();
    match code.as_integer(operand) {
        Some(value) if value != 0 && infecting.len() == 2 => InfectionRule::Always,
        _ if are_integers && !code.is_constant(operand) => InfectionRule::Operand { operand, neutral, infecting },
        _ => InfectionRule::Unknown,
    }
}

/// Replaces only the operator token of `id` with `to`, as a typo would, even if that regroups the operands.
pub fn swap_operator(code: &FunctionCode<'_>, id: NodeId, to: BinaryOp, infection: InfectionRule) -> Option<Mutation> {
    let Kind::Binary { operator: from, operator_span, left, right } = *code.kind(id) else { return None };
    let precedence = |id| code.as_binary(id).map(|(operator, ..)| operator.precedence());
    let regroups_with_parent = |inner: &NodeId| match code.parent(*inner).and_then(|(parent, _)| code.as_binary(parent))
    {
        Some((outer, first, _)) => {
            outer.precedence() + u8::from(first != *inner) > to.precedence() && !outer.is_assignment()
        }
        None => false,
    };
    let copied = code.body.ancestors(id).find(|outer| !regroups_with_parent(outer))?;
    let regroups = copied != id
        || precedence(left).is_some_and(|inner| inner < to.precedence())
        || precedence(right).is_some_and(|inner| inner <= to.precedence());
    let description = format!("replace `{}` with `{}`", from.0, to.0);
    let mut mutation = Mutation::edit_span(id, operator_span, to.0, description)
        .with_mutants_name(format!("replace {} with {}", from.0, to.0));
    // After a cast's type, `<` would be parsed as the start of generic arguments.
    let mut last_operands =
        std::iter::successors(Some(left), |operand| code.as_binary(*operand).map(|(.., right)| right));
    if to.0.starts_with('<')
        && !to.0.ends_with('=')
        && let Some(cast) = last_operands.find(|operand| matches!(code.kind(*operand), Kind::Cast { .. }))
    {
        let gap = code.slice_source(Span { start: code.span(cast).end, end: operator_span.start });
        mutation.span.start = code.span(cast).start;
        mutation.replacement = format!("({}){gap}{}", code.text(cast), to.0);
    } else if !code.file_context.text[operator_span.end as usize..]
        .starts_with(|next: char| !"-*&|<>=/!".contains(next))
    {
        // Without a space, `a/*b` would start a comment and `a&&b` would be a different operator.
        mutation.replacement.push(' ');
    }
    Some(Mutation {
        arm: SwitchArm::Copy(copied),
        ..mutation.with_infection(if regroups { InfectionRule::Unknown } else { infection })
    })
}
