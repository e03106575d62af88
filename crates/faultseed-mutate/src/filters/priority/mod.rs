//! Heuristics for the faults whose miss is rarely worth a test. They only affect the order of misses in reports.

mod functions;
mod io;
mod names;
mod performance;
mod terminal;
mod text;

use super::noise::count_table_rows;
use crate::code::FunctionCode;
use crate::operators::{InfectionRule, Mutation, Operator, SwitchArm};
use crate::syntax::MAX_TABLE_ROWS;
use crate::syntax::body::{Kind, NodeId};
use crate::types::stdlib::is_one_of;
use faultseed_model::LowPriority;

pub fn assign_priorities(code: &FunctionCode<'_>, candidates: &mut [(&'static Operator, Mutation)]) {
    let (function_reason, node_reasons) = (functions::classify_function(code), classify_nodes(code));
    for (_, mutation) in candidates {
        // A fault that replaces a body or deletes a statement is classified like the expression that it removes.
        let node = code.unwrap_blocks(mutation.subject);
        mutation.low_priority = function_reason
            .or(mutation.low_priority)
            .or(node_reasons[node.0 as usize])
            .or_else(|| classify_mutation(code, mutation));
    }
}

/// Returns the reason for each node, indexed by its id. A node inherits the reason of its parent.
fn classify_nodes(code: &FunctionCode<'_>) -> Vec<Option<LowPriority>> {
    let uses_terminal = terminal::find_terminal_nodes(code);
    let mut reasons = vec![None; code.body.nodes.len()];
    for id in code.body.subtree(code.body.root()).rev() {
        // A closure in a command-line definition parses or validates a value.
        let inherited = code.body[id]
            .parent
            .and_then(|parent| reasons[parent.0 as usize])
            .filter(|reason| *reason != LowPriority::CommandLine || !matches!(code.kind(id), Kind::Closure { .. }));
        reasons[id.0 as usize] = inherited
            .or_else(|| uses_terminal[id.0 as usize].then_some(LowPriority::Terminal))
            .or_else(|| classify_subtree(code, id));
    }
    reasons
}

/// Returns the reason that applies to `id` and all its descendants.
fn classify_subtree(code: &FunctionCode<'_>, id: NodeId) -> Option<LowPriority> {
    type Rule = fn(&FunctionCode<'_>, NodeId) -> bool;
    const RULES: [(Rule, LowPriority); 7] = [
        (text::is_command_line_definition, LowPriority::CommandLine),
        (io::handles_io_failure, LowPriority::IoFailure),
        (text::is_message, LowPriority::Message),
        (terminal::selects_style, LowPriority::Terminal),
        (performance::affects_only_performance, LowPriority::Performance),
        (is_target_condition, LowPriority::Platform),
        (guards_unreachable_code, LowPriority::LikelyEquivalent),
    ];
    RULES.iter().find(|(applies, _)| applies(code, id)).map(|(_, reason)| *reason)
}

fn classify_mutation(code: &FunctionCode<'_>, mutation: &Mutation) -> Option<LowPriority> {
    if matches!(mutation.infection, InfectionRule::Failure { operand } if io::fails_only_by_io(code, operand)) {
        Some(LowPriority::IoFailure)
    } else if performance::removes_fast_path(code, mutation) || performance::enlarges_buffer(code, mutation) {
        Some(LowPriority::Performance)
    } else if changes_tie_break(code, mutation) || combines_named_flags(code, mutation) {
        Some(LowPriority::LikelyEquivalent)
    } else {
        (count_table_rows(code, mutation.subject) > MAX_TABLE_ROWS).then_some(LowPriority::Table)
    }
}

/// Whether `id` is a condition that depends on the build, such as `size_of::<usize>() < 8` or `cfg!(unix) && is_root`.
fn is_target_condition(code: &FunctionCode<'_>, id: NodeId) -> bool {
    code.is_condition(id)
        && (code.is_target_constant(id)
            || code.contains_kind(id, |kind| matches!(kind, Kind::Macro { name, .. } if name == "cfg")))
}

/// Whether `id` is the condition of an `if` whose first branch is declared unreachable, or handles a failed allocation.
fn guards_unreachable_code(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let Some(Kind::If { condition, then_branch, else_branch: None }) = code.parent_kind(id) else { return false };
    let statement = code.unwrap_blocks(*then_branch);
    *condition == id
        && (matches!(code.kind(statement), Kind::Macro { name, .. } if name == "unreachable")
            || code
                .get_callee_name(statement)
                .is_some_and(|name| is_one_of(name, "unreachable_unchecked handle_alloc_error")))
}

/// Matches `if a.len() <= b.len() { (a, b) } else { (b, a) }`, where either order is valid for equal operands.
fn changes_tie_break(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let (
        InfectionRule::Comparison(to),
        Some((from, ..)),
        Some(Kind::If { then_branch, else_branch: Some(else_branch), .. }),
    ) = (mutation.infection, code.as_binary(mutation.subject), code.parent_kind(mutation.subject))
    else {
        return false;
    };
    let parts = |block: NodeId| match code.kind(code.unwrap_blocks(block)) {
        Kind::Tuple(parts) => parts.iter().map(|part| code.text(*part)).collect(),
        _ => Vec::new(),
    };
    let (first, second) = (parts(*then_branch), parts(*else_branch));
    from.0[..1] == to.0[..1] && first.len() == 2 && first.iter().eq(second.iter().rev())
}

/// Whether `mutation` replaces `|` with `^` between two named flags, or a named flag and a masked field. Their bits are
/// usually disjoint.
fn combines_named_flags(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let Some((operator, left, right)) = code.as_binary(mutation.subject) else { return false };
    let is_flag = |id: NodeId| code.is_constant(id) && code.as_integer(id).is_none();
    let is_masked = |id: NodeId| {
        let field = if let Kind::Cast { operand, .. } = code.kind(code.strip_parens(id)) { *operand } else { id };
        code.as_binary(code.strip_parens(field))
            .is_some_and(|(operator, _, mask)| operator.0 == "&" && code.is_constant(mask))
    };
    (operator.0, mutation.replacement.trim_end()) == ("|", "^")
        && matches!(mutation.arm, SwitchArm::Copy(_))
        && (is_flag(right) && (is_masked(left) || code.is_constant(left))
            || is_flag(left) && (is_masked(right) || code.is_constant(right)))
}
