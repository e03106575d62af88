//! Recognizes code that usually affects only speed or memory use.

use super::names::{get_external_callee, has_word};
use crate::code::FunctionCode;
use crate::filters::compile_errors::parse_replacement_integer;
use crate::filters::equivalent::find_guarded_use;
use crate::filters::hints::CAPACITY_METHODS;
use crate::operators::{InfectionRule, Mutation};
use crate::syntax::body::{Kind, LoopHead, MacroFamily, NodeId, Pattern};
use crate::types::stdlib::is_one_of;

/// Functions whose arguments are a capacity or a delay.
const TUNED_FUNCTIONS: &str = "with_capacity try_reserve try_reserve_exact channel sync_channel bounded sleep";
/// Methods that are usually no-ops for an empty argument.
const APPEND_METHODS: &str =
    "push_str extend extend_from_slice append write_str write_all write_bytes put_slice update";

/// Whether `id` is a capacity or a delay, a call that changes a capacity, a condition of such a call, or a fill value.
pub fn affects_only_performance(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let is_hint_block = |block: NodeId| is_hint_call(code, code.unwrap_blocks(block));
    match (code.kind(id), code.parent_kind(id)) {
        (_, Some(Kind::If { condition, then_branch, else_branch })) if *condition == id => {
            is_hint_block(*then_branch) && else_branch.is_none_or(is_hint_block)
        }
        (Kind::Let { pattern: Pattern::Binding { local, .. }, value: Some(value), .. }, _) => {
            let uses = &code.body.local(*local).uses;
            let is_tuning = |id| code.body.ancestors(id).any(|outer| is_tuning_argument(code, outer));
            !uses.is_empty()
                && uses.iter().copied().all(is_tuning)
                && !code.contains_kind(*value, |kind| matches!(kind, Kind::Try(_)))
        }
        _ => is_hint_call(code, id) || is_tuning_argument(code, id) || is_buffer_initializer(code, id),
    }
}

fn is_hint_call(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let call = if let Kind::Await(call) = code.kind(id) { *call } else { id };
    get_external_callee(code, call).is_some_and(|name| is_one_of(name, CAPACITY_METHODS) || name == "yield_now")
}

fn is_tuning_argument(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let Some((call, Kind::Call { arguments, .. } | Kind::Method { arguments, .. })) = code.parent(id) else {
        return false;
    };
    arguments.first() == Some(&id)
        && get_external_callee(code, call)
            .is_some_and(|name| is_one_of(name, TUNED_FUNCTIONS) || is_one_of(name, CAPACITY_METHODS))
}

/// Whether `mutation` increases the length in `vec![0; n + 1]`. The extra elements are usually unused.
pub fn enlarges_buffer(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let grows = code.as_integer(mutation.subject).is_some_and(|old| parse_replacement_integer(mutation) > Some(old));
    let is_term = |id: &NodeId| match code.parent_kind(*id) {
        Some(Kind::Binary { operator, .. }) => matches!(operator.0, "+" | "*"),
        other => matches!(other, Some(Kind::Paren(_))),
    };
    grows
        && code.body.ancestors(mutation.subject).find(|id| !is_term(id)).is_some_and(|length| {
            let follows_semicolon =
                code.file_context.text[..code.span(length).start as usize].trim_end().ends_with(';');
            matches!(code.parent_kind(length), Some(Kind::Macro { family: MacroFamily::Vec, .. })) && follows_semicolon
        })
}

/// Whether `id` is a fill value that is overwritten, as in `let mut bytes = [0; 4]; input.read_exact(&mut bytes)`.
fn is_buffer_initializer(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let repeats = |outer: NodeId| match code.kind(outer) {
        Kind::Repeat(_) => true,
        Kind::Macro { family: MacroFamily::Vec, .. } => {
            code.file_context.text[code.span(id).end as usize..].trim_start().starts_with(';')
        }
        _ => false,
    };
    let buffer = code.parent(id).map(|(outer, _)| outer).filter(|outer| repeats(*outer));
    let Some(Kind::Let { pattern: Pattern::Binding { local, .. }, .. }) =
        buffer.and_then(|node| code.parent_kind(node))
    else {
        return false;
    };
    let is_mutable_borrow = |outer: &NodeId| {
        matches!(code.kind(*outer), Kind::Local(_) | Kind::Index { .. } | Kind::Reference { mutable: true, .. })
    };
    let first_use = code.body.local(*local).uses.first();
    let call = first_use.and_then(|use_id| code.body.ancestors(*use_id).find(|outer| !is_mutable_borrow(outer)));
    call.and_then(|call| code.get_callee_name(call))
        .is_some_and(|name| has_word(name, "read recv encode decode fill") || name == "copy_from_slice")
}

/// Whether `mutation` only disables an optimization.
pub fn removes_fast_path(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    match (mutation.infection, code.kind(mutation.subject)) {
        (InfectionRule::UnlessEquals { condition, value: true }, _) => {
            let callee = find_guarded_use(code, condition).and_then(|call| code.get_callee_name(call));
            callee.is_some_and(|name| is_one_of(name, APPEND_METHODS))
                || code.get_callee_name(condition) == Some("needs_drop")
        }
        (_, Kind::Break { .. }) => is_early_exit_from_search(code, mutation.subject),
        _ => false,
    }
}

/// Matches the `break` of `for item in items { if is_match(item) { found = true; break; } }`.
fn is_early_exit_from_search(code: &FunctionCode<'_>, break_id: NodeId) -> bool {
    let Some(Kind::Loop { head: LoopHead::For(_, values), body, .. }) =
        code.body.ancestors(break_id).map(|outer| code.kind(outer)).find(|kind| matches!(kind, Kind::Loop { .. }))
    else {
        return false;
    };
    let Kind::If { then_branch, else_branch: None, .. } = code.kind(code.unwrap_blocks(*body)) else { return false };
    let sets_flag =
        |statement: NodeId| matches!(code.kind(statement), Kind::Assign { value, .. } if code.is_constant(*value));
    // For a borrowed iterator, the position after the loop is observable.
    let is_borrowed = matches!(code.kind(*values), Kind::Local(_) | Kind::Reference { mutable: true, .. })
        || code.get_callee_name(*values) == Some("by_ref");
    let statements = || code.body.children(*then_branch).map(|statement| code.unwrap_blocks(statement));
    !is_borrowed
        && statements().any(sets_flag)
        && statements().all(|statement| statement == break_id || sets_flag(statement))
}
