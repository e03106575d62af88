//! Rejects mutations that would not compile in uninstrumented source, even if they compile in a switch arm.

use crate::code::FunctionCode;
use crate::operators::{Mutation, SwitchArm};
use crate::syntax::body::{Kind, LocalId, NodeId, Pattern};
use crate::types::Ty;
use crate::types::stdlib::{self, is_one_of};

/// Parses the replacement of `mutation` as an integer literal.
pub fn parse_replacement_integer(mutation: &Mutation) -> Option<i128> {
    let digits = mutation.replacement.split(['u', 'i']).next()?;
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| digits.starts_with(prefix));
    radix.map_or(digits.parse().ok(), |(_, radix)| i128::from_str_radix(&digits[2..], radix).ok())
}

/// Whether `mutation` triggers rustc's deny-by-default lints for arithmetic that always panics.
pub fn causes_constant_overflow(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let id = mutation.subject;
    if let Some((_, left, right)) = code.as_binary(id).filter(|_| matches!(mutation.arm, SwitchArm::Copy(_))) {
        let (first, second) = (code.as_integer(left), code.as_integer(right));
        let is_max_constant = |operand| code.is_constant(operand) && code.text(operand).ends_with("MAX");
        return match mutation.replacement.trim_end().trim_end_matches('=') {
            "/" | "%" => second == Some(0),
            "-" => first.zip(second).is_some_and(|(first, second)| first < second),
            "+" | "*" => (is_max_constant(left) || is_max_constant(right)) && code.is_constant(id),
            _ => false,
        };
    }
    let (Some(value), Some(other)) = (code.as_integer(id), parse_replacement_integer(mutation)) else { return false };
    let outer = code.find_outermost_parens(id);
    match code.parent_kind(outer) {
        Some(Kind::Binary { operator, left, right, .. }) => match operator.base_operator() {
            "/" | "%" if *right == outer => other == 0,
            "<<" | ">>" if *right == outer => {
                other < 0
                    || other > value
                        && other >= 8
                        && other.count_ones() == 1
                        && code.ty(*left).bit_width().is_none_or(|bits| other >= bits.into())
            }
            "-" if *left == outer => {
                code.is_constant(*right) && code.as_integer(*right).is_none_or(|subtrahend| other < subtrahend)
            }
            "-" => code.as_integer(*left).is_some_and(|minuend| minuend < other),
            _ => false,
        },
        Some(Kind::Index { base, index }) if *index == outer => match code.ty(*base).auto_deref() {
            Ty::Array(_, length) => other > value && length.parse().ok().is_none_or(|length: i128| other >= length),
            _ => false,
        },
        _ => false,
    }
}

/// Whether `mutation` may overflow an expression of named constants, such as `x >> (BYTES * 8 - 1)`. The values of the
/// constants are unknown.
pub fn may_overflow_constant(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let (id, replacement) = (mutation.subject, mutation.replacement.trim_end());
    let (may_increase, may_become_zero) = match (code.as_integer(id), code.as_binary(id)) {
        (Some(value), _) => {
            (parse_replacement_integer(mutation) > Some(value), parse_replacement_integer(mutation) == Some(0))
        }
        (_, Some((operator, ..))) => (operator.0 == "-" || replacement == "*", replacement == "%"),
        _ => return false,
    };
    let mut constants = code.body.ancestors(id).take_while(|outer| code.is_constant(*outer));
    constants.any(|outer| match code.parent(outer).and_then(|(parent, _)| code.as_binary(parent)) {
        _ if code.as_integer(outer).is_some() => false,
        Some((operator, left, _)) if left == outer => operator.0 == "-" && may_become_zero,
        Some((operator, ..)) => match operator.base_operator() {
            "<<" | ">>" => may_increase || code.as_integer(id).is_some(),
            "/" | "%" => may_become_zero,
            _ => false,
        },
        None => false,
    })
}

fn collect_used_locals(code: &FunctionCode<'_>, id: NodeId) -> impl Iterator<Item = LocalId> {
    code.body
        .subtree(id)
        .filter_map(|inner| if let Kind::Local(local) = code.kind(inner) { Some(*local) } else { None })
}

/// Whether the removed code may be what determines a variable's type, such as the only `push` after `Vec::new()`.
pub fn breaks_inference(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let Some(removed) = mutation.removed.filter(|removed| *removed != code.body.root()) else { return false };
    let mut locals: Vec<LocalId> = collect_used_locals(code, removed)
        .filter(|local| code.body.local(*local).declaration_offset < code.span(removed).start)
        .collect();
    locals.sort_by_key(|local| local.0);
    locals.dedup();
    locals.into_iter().any(|local| {
        classify_ambiguity(code, local).is_some_and(|ambiguity| !is_inferred_elsewhere(code, local, ambiguity, removed))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum TypeAmbiguity {
    /// The type falls back to `i32` or `f64`, but method calls fail until it is inferred.
    Number,
    Full,
}

/// Returns how far the declaration of `local` leaves its type to later uses, or `None` if it fixes the type.
fn classify_ambiguity(code: &FunctionCode<'_>, local: LocalId) -> Option<TypeAmbiguity> {
    let Kind::Let { pattern: Pattern::Binding { .. }, ty, value, .. } = code.kind(code.body.local(local).declaration?)
    else {
        return None;
    };
    if ty.as_ref().is_some_and(Ty::is_fully_known) {
        return None;
    }
    let Some(value) = *value else { return Some(TypeAmbiguity::Full) };
    let ty = code.ty(value);
    let is_ambiguous = match code.kind(value) {
        _ if ty.is_fully_known() || code.text(value).contains("::<") => false,
        _ if ty.contains(&|part| *part == Ty::INTEGER || *part == Ty::FLOAT) => return Some(TypeAmbiguity::Number),
        Kind::Closure { parameters, .. } => parameters.iter().any(|(_, ty)| ty.is_none()),
        Kind::Macro { name, arguments, .. } => name == "vec" && arguments.is_empty(),
        Kind::Path(path) => path == &["None"],
        Kind::Try(inner) => code.get_callee_name(*inner).is_some_and(|name| is_one_of(name, "parse try_into collect")),
        _ => code.get_callee_name(value).is_some_and(|name| {
            is_one_of(
                name,
                "new default with_capacity with_hasher with_capacity_and_hasher uninit null null_mut collect into sum",
            ) && (name != "new" || *ty != Ty::Unknown || code.body.children(value).count() == 1)
        }),
    };
    is_ambiguous.then_some(TypeAmbiguity::Full)
}

fn is_inferred_elsewhere(code: &FunctionCode<'_>, local: LocalId, ambiguity: TypeAmbiguity, removed: NodeId) -> bool {
    let others = code.body.local(local).uses.iter().filter(|use_id| !code.body.is_within(**use_id, removed));
    for use_id in others.copied() {
        let constrains_type = |value: &NodeId| {
            !matches!(code.kind(*value), Kind::Path(_))
                && (ambiguity == TypeAmbiguity::Full || code.ty(*value).is_fully_known())
        };
        let needs_type = match code.parent(use_id) {
            _ if code.typing.expected_type(use_id).is_fully_known() => return true,
            Some((_, Kind::Assign { assignee, value })) if *assignee == use_id && constrains_type(value) => {
                return true;
            }
            Some((_, Kind::Binary { left, right, .. }))
                if ambiguity == TypeAmbiguity::Number
                    && constrains_type(if *left == use_id { right } else { left }) =>
            {
                return true;
            }
            Some((_, Kind::Call { callee, .. })) if *callee == use_id => return true,
            Some((_, Kind::Method { receiver, name, arguments, .. })) if *receiver == use_id => {
                if is_one_of(name, "push push_back push_front insert entry replace write")
                    && arguments.iter().all(constrains_type)
                {
                    return true;
                }
                let is_container = !code.ty(use_id).is_number();
                !(is_container && (stdlib::is_pure_function(name) || is_one_of(name, "clear reserve sort extend")))
            }
            Some((_, Kind::Reference { .. } | Kind::Call { .. } | Kind::Macro { .. } | Kind::Fragment { .. })) => false,
            _ => ambiguity == TypeAmbiguity::Full,
        };
        if needs_type && use_id > removed {
            return false;
        }
    }
    ambiguity == TypeAmbiguity::Number
}

/// A `const fn` cannot run destructors, so a mutation must not remove the move of a non-`Copy` value.
pub fn drops_in_const_fn(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let is_trivial = |ty: &Ty| matches!(ty, Ty::Reference(..)) || code.table().is_copy(ty);
    code.signature.is_const
        && match (&mutation.arm, mutation.removed) {
            (SwitchArm::Return(_) | SwitchArm::NoMatch, _) => !code.signature.inputs.iter().all(is_trivial),
            (_, Some(removed)) => code
                .find_moved_locals(removed, code.span(removed).start)
                .any(|local| !is_trivial(code.typing.local_type(local))),
            _ => false,
        }
}

/// A guarded arm binds its variables before the guard runs. If the arm returns that borrow, the last arm cannot use the
/// scrutinee.
pub fn extends_borrow_into_last_arm(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let (SwitchArm::NoMatch, Some(Kind::Match { value, arms })) = (&mutation.arm, code.parent_kind(mutation.subject))
    else {
        return false;
    };
    let is_bound_by_arm = |local| code.body.local(local).declaration_offset >= code.span(mutation.subject).start;
    let is_matched = |local| collect_used_locals(code, *value).any(|matched| matched == local);
    code.signature.output.contains(&|part| matches!(part, Ty::Reference(true, _)))
        && collect_used_locals(code, mutation.subject).any(is_bound_by_arm)
        && arms.last().is_some_and(|last| collect_used_locals(code, *last).any(is_matched))
}

/// At the start of a statement, `match x {..} && y` would be parsed as two statements.
pub fn starts_statement_with_block(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let rest = code.file_context.text[mutation.span.end as usize..].trim_start();
    let word =
        rest.split(|character: char| !character.is_alphanumeric() && character != '_').next().unwrap_or_default();
    let chain =
        code.body.ancestors(mutation.subject).take_while(|outer| code.span(*outer).start == mutation.span.start).last();
    mutation.replacement.is_empty()
        && (rest.starts_with('{') || is_one_of(word, "if match unsafe loop"))
        && chain.is_some_and(|chain| {
            code.span(chain).end > mutation.span.end
                && !code.is_condition(chain)
                && matches!(code.parent_kind(chain), Some(Kind::Block { .. } | Kind::Arm { .. }))
        })
}
