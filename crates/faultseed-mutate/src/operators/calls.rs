//! Operators that call the wrong method, omit an adapter or swap arguments.

use super::mutation::{Mutation, Operator, SwitchArm, require_condition};
use crate::code::FunctionCode;
use crate::syntax::body::{Kind, LoopHead, NodeId};
use crate::syntax::join_spans;
use crate::types::stdlib::{self, is_one_of};
use crate::types::{Signature, Ty};
use faultseed_model::{DefectClass, Span};

pub static SIBLING: Operator = Operator {
    name: "sibling-method",
    class: DefectClass::Interface,
    reason: "A method is mistaken for its counterpart, such as `min` for `max` or `checked_add` for `wrapping_add`.",
    before: "fn cap(n: u32, limit: u32) -> u32 { n.min(limit) }",
    after: "fn cap(n: u32, limit: u32) -> u32 { n.max(limit) }",
    propose: |code, id| {
        let name = code.get_callee_name(id)?;
        let (name_span, receiver) = match code.kind(id) {
            Kind::Method { name_span, receiver, .. } => (*name_span, Some(*receiver)),
            Kind::Call { callee, .. }
                if code.text(*callee).ends_with("cmp::min") || code.text(*callee).ends_with("cmp::max") =>
            {
                let end = code.span(*callee).end;
                (Span { start: end - 3, end }, None)
            }
            _ => return None,
        };
        let others = find_counterparts(name)
            .filter(|other| receiver.is_none_or(|receiver| has_counterpart(code, id, receiver, name, other)));
        let rename = |other: &str| {
            // Wrapping arithmetic often only avoids a check on values that never overflow.
            Mutation::edit_span(id, name_span, other, format!("call `{other}` in place of `{name}`"))
                .with_likely_equivalence(other.starts_with("saturating"))
        };
        Some(others.map(rename).chain(propose_wrapping_call(code, id)).collect())
    },
};

pub static ADAPTER: Operator = Operator {
    name: "dropped-adapter",
    class: DefectClass::Algorithm,
    reason: "A step in a chain of calls is missing, such as `.rev()`, `.filter(..)` or `.trim()`.",
    before: "fn rest(list: &[u32]) -> u32 { list.iter().skip(1).sum() }",
    after: "fn rest(list: &[u32]) -> u32 { list.iter().sum() }",
    propose: |code, id| {
        let Kind::Method { receiver, name, arguments, .. } = code.kind(id) else { return None };
        require_condition(code.typing.callee(id).is_none())?;
        let ty = code.ty(*receiver);
        let is_iterator = matches!(ty.std_name(), "Iterator" | "Range") || *ty == Ty::Unknown;
        let copied = if is_iterator && is_one_of(name, "rev filter skip take skip_while take_while step_by chain") {
            require_condition(arguments.is_empty() == (name == "rev") && !code.is_place_expression(*receiver))?;
            require_condition(!name.starts_with("take") || !is_infinite_iterator(code, *receiver))?;
            find_consumer(code, id, name == "rev")?
        } else {
            let keeps_type = ty == code.ty(id) && ty.is_fully_known();
            require_condition(
                keeps_type
                    && (name.starts_with("trim")
                        || is_one_of(name, "filter abs reverse to_ascii_lowercase to_ascii_uppercase")),
            )?;
            id
        };
        let span = Span { start: code.span(*receiver).end, end: code.span(id).end };
        let mutation = Mutation::edit_span(id, span, "", format!("drop `{}`", code.abbreviate(span)));
        Some(vec![Mutation { arm: SwitchArm::Copy(copied), removed: arguments.first().copied(), ..mutation }])
    },
};

pub static ARGUMENTS: Operator = Operator {
    name: "swapped-arguments",
    class: DefectClass::Interface,
    reason: "Two arguments of one type are in the wrong order.",
    before: "fn less(a: u8, b: u8) -> u8 { a - b }\nfn left(all: u8, used: u8) -> u8 { less(all, used) }",
    after: "fn less(a: u8, b: u8) -> u8 { a - b }\nfn left(all: u8, used: u8) -> u8 { less(used, all) }",
    propose: |code, id| {
        let (Kind::Call { arguments, .. } | Kind::Method { arguments, .. }) = code.kind(id) else { return None };
        let callee = code.typing.callee(id)?;
        let inputs = callee.inputs.get(callee.inputs.len().checked_sub(arguments.len())?..)?;
        let swap = |(types, pair): (&[Ty], &[NodeId])| {
            let (first, second) = (pair[0], pair[1]);
            require_condition(
                types[0] == types[1] && types[0].is_fully_known() && code.text(first) != code.text(second),
            )?;
            require_condition(!types[0].contains(&|part| *part == Ty::Pointer))?;
            let is_generic = types[0].contains(&|part| matches!(part, Ty::Parameter(_)));
            require_condition(!is_generic || code.ty(first) == code.ty(second) && code.ty(first).is_fully_known())?;
            // Two references of the same type may still have different lifetimes.
            let is_primitive = types[0].is_scalar() || types[0] == Ty::BOOL;
            require_condition(is_primitive || !callee.has_named_lifetimes && !code.signature.has_named_lifetimes)?;
            // A different evaluation order could use a moved value.
            require_condition(code.is_likely_pure(first) && code.is_likely_pure(second))?;
            require_condition(
                code.is_place_expression(first) == code.is_place_expression(second) || code.table().is_copy(&types[0]),
            )?;
            let gap = code.slice_source(Span { start: code.span(first).end, end: code.span(second).start });
            let description = format!("swap {} and {}", code.quote_node(first), code.quote_node(second));
            let swapped = [code.text(second), gap, code.text(first)].concat();
            let mutation =
                Mutation::edit_span(id, join_spans(code.span(first), code.span(second)), swapped, description);
            Some(mutation.with_likely_equivalence(is_commutative(callee)))
        };
        Some(inputs.windows(2).zip(arguments.windows(2)).filter_map(swap).collect())
    },
};

/// Pairs of methods that are easily confused, in either direction.
const COUNTERPARTS: &str = "min/max min_by/max_by min_by_key/max_by_key any/all first/last first_mut/last_mut \
    split_first/split_last starts_with/ends_with strip_prefix/strip_suffix trim_start/trim_end find/rfind \
    trim_start_matches/trim_end_matches split_once/rsplit_once to_lowercase/to_uppercase floor/ceil \
    to_ascii_lowercase/to_ascii_uppercase leading_zeros/trailing_zeros count_ones/count_zeros front/back \
    push_front/push_back pop_front/pop_back rotate_left/rotate_right to_le_bytes/to_be_bytes checked_add/checked_sub \
    wrapping_add/wrapping_sub saturating_add/wrapping_add saturating_sub/wrapping_sub saturating_mul/wrapping_mul";

fn find_counterparts(name: &str) -> impl Iterator<Item = &'static str> {
    let pairs = COUNTERPARTS.split(' ').filter_map(|pair| pair.split_once('/'));
    pairs.filter_map(move |(first, other)| (first == name).then_some(other).or((other == name).then_some(first)))
}

fn has_counterpart(code: &FunctionCode<'_>, id: NodeId, receiver: NodeId, name: &str, other: &str) -> bool {
    let ty = code.ty(receiver).auto_deref();
    if let Some(callee) = code.typing.callee(id) {
        let has_same_signature =
            |sibling: &Signature| sibling.inputs == callee.inputs && sibling.output == callee.output;
        // Inside the counterpart itself, the new call would recurse infinitely.
        return other != code.signature.name && code.table().find_method(ty, other).is_some_and(has_same_signature);
    }
    match (name, ty) {
        _ if other.starts_with("saturating") => ty.is_integer(),
        ("find" | "rfind" | "to_lowercase" | "to_uppercase", _) => matches!(ty.std_name(), "str" | "String"),
        ("last", _) => matches!(ty, Ty::Slice(_) | Ty::Array(..) | Ty::Std("Vec", _)),
        (_, Ty::Std("Vec" | "Path" | "PathBuf" | "Instant" | "SystemTime", _)) if name.contains("prefix") => false,
        (_, Ty::Std("Duration", _)) => !other.starts_with("wrapping"),
        (_, Ty::Std(..) | Ty::Slice(_) | Ty::Array(..) | Ty::Pointer) => true,
        _ => code.table().find_functions_by_name(name).next().is_none() && !is_one_of(name, "front back all"),
    }
}

/// Replaces `checked_add`, `checked_sub` or `checked_mul` by its wrapping form, which never returns `None`.
fn propose_wrapping_call(code: &FunctionCode<'_>, id: NodeId) -> Option<Mutation> {
    let Kind::Method { receiver, name, name_span, .. } = code.kind(id) else { return None };
    let operation = name.strip_prefix("checked_").filter(|operation| is_one_of(operation, "add sub mul"))?;
    require_condition(code.ty(*receiver).strip_references().is_integer())?;
    let span = code.span(id);
    let (before, after) =
        (Span { start: span.start, end: name_span.start }, Span { start: name_span.end, end: span.end });
    let replacement = format!("Some({}wrapping_{operation}{})", code.slice_source(before), code.slice_source(after));
    Some(Mutation::edit_span(id, span, replacement, format!("call `wrapping_{operation}` in place of `{name}`")))
}

/// Returns the call or loop that consumes the chain of `adapter`. Its type does not depend on the chain's type.
fn find_consumer(code: &FunctionCode<'_>, adapter: NodeId, changes_only_order: bool) -> Option<NodeId> {
    match code.parent(adapter)? {
        (outer, Kind::Loop { head: LoopHead::For(..), .. }) => Some(outer),
        (outer, Kind::Method { receiver, name, .. }) if *receiver != adapter => (name == "extend").then_some(outer),
        (outer, Kind::Method { name, .. }) if stdlib::is_adapter(name) => {
            find_consumer(code, outer, changes_only_order && is_one_of(name, "map filter filter_map cloned copied"))
        }
        (outer, Kind::Method { name, .. }) if stdlib::is_consumer(name) => {
            require_condition(!(changes_only_order && is_one_of(name, "count sum product any all min max")))?;
            Some(outer)
        }
        _ => None,
    }
}

fn is_infinite_iterator(code: &FunctionCode<'_>, chain: NodeId) -> bool {
    match code.kind(code.strip_parens(chain)) {
        Kind::Method { receiver, name, arguments, .. } => {
            name == "cycle"
                || is_infinite_iterator(code, *receiver)
                || arguments.iter().any(|argument| is_infinite_iterator(code, *argument))
        }
        Kind::Range { end, .. } => end.is_none(),
        _ => code.get_callee_name(chain).is_some_and(|name| is_one_of(name, "repeat repeat_with successors from_fn")),
    }
}

/// Whether the name of `function` suggests that its argument order is irrelevant.
fn is_commutative(function: &Signature) -> bool {
    function
        .name
        .rsplit('_')
        .next()
        .is_some_and(|word| is_one_of(word, "swap eq equal equals same min max gcd add mul distance"))
}
