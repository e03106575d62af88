//! Rejects mutations of hints to the allocator and the optimizer, which cannot change a defined result.

use crate::code::FunctionCode;
use crate::operators::{Mutation, SwitchArm};
use crate::syntax::body::{Kind, NodeId, Pattern};
use crate::types::Ty;
use crate::types::stdlib::{self, is_one_of};

/// Methods that change only the capacity, if their receiver is a standard container.
pub const CAPACITY_METHODS: &str = "reserve reserve_exact shrink_to shrink_to_fit";

pub fn changes_only_hint(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let subject = code.strip_statement(mutation.subject);
    is_within_hint(code, subject)
        || code.body.ancestors(subject).any(|outer| feeds_only_hints(code, outer) || guards_only_hints(code, outer))
        || causes_undefined_behavior(code, mutation)
}

/// Whether `id` is a hint, or is in one of its arguments.
fn is_within_hint(code: &FunctionCode<'_>, id: NodeId) -> bool {
    code.body.ancestors(id).any(|outer| {
        is_hint(code, outer)
            && !matches!(code.kind(outer), Kind::Method { receiver, .. } if code.body.is_within(id, *receiver))
    })
}

/// Whether `id` is a call of a standard hint whose operands have no side effects.
fn is_hint(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let has_unobserved_capacity = |ty: &Ty| {
        let file = code.file_context.parsed_files[code.file_context.file];
        !file.scan.api_usage.observes_capacity
            && (stdlib::is_collection(ty.std_name()) || is_one_of(ty.std_name(), "String OsString PathBuf"))
    };
    let Some(name) = code.get_callee_name(id) else { return false };
    let is_standard_hint = match code.kind(id) {
        Kind::Method { receiver, .. } => {
            is_one_of(name, CAPACITY_METHODS) && has_unobserved_capacity(code.ty(*receiver).auto_deref())
        }
        _ if name == "with_capacity" => has_unobserved_capacity(code.ty(id)),
        _ => is_one_of(name, "spin_loop assert_unchecked unreachable_unchecked"),
    };
    is_standard_hint
        && code.typing.callee(id).is_none()
        && code.body.children(id).all(|operand| code.is_likely_pure(operand))
}

/// Whether `id` is a `let` whose value has no side effects, and is used only in the arguments of hints.
fn feeds_only_hints(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let Kind::Let { pattern: Pattern::Binding { local, .. }, value: Some(value), .. } = code.kind(id) else {
        return false;
    };
    let uses = &code.body.local(*local).uses;
    // A use in a format string, as in `"{size}"`, is not in `uses`.
    let is_captured = || code.text(code.body.root()).contains(&format!("{{{}", code.body.local(*local).name));
    !uses.is_empty()
        && uses.iter().all(|use_id| is_within_hint(code, *use_id))
        && code.is_likely_pure(*value)
        && !is_captured()
}

/// Whether `id` is the condition of an `if` whose branches are hints, and has no side effects.
fn guards_only_hints(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let is_hint_block = |block: NodeId| is_hint(code, code.unwrap_blocks(block));
    matches!(code.parent_kind(id), Some(Kind::If { condition, then_branch, else_branch })
        if *condition == id && is_hint_block(*then_branch) && else_branch.is_none_or(is_hint_block))
        && code.is_likely_pure(id)
}

/// Whether `mutation` makes a match fall through to `unreachable_unchecked`, so that the program has no defined result.
fn causes_undefined_behavior(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let Some(Kind::Match { arms, .. }) =
        code.parent_kind(mutation.subject).filter(|_| matches!(mutation.arm, SwitchArm::NoMatch))
    else {
        return false;
    };
    let fallback = arms.last().and_then(|last| code.body.children(*last).next());
    fallback.is_some_and(|body| code.get_callee_name(code.unwrap_blocks(body)) == Some("unreachable_unchecked"))
}
