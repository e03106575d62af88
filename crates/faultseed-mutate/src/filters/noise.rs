//! Rejects mutations of what is not the product's logic: test code, the build configuration, the wording of panic and
//! log messages, and large tables.

use crate::code::FunctionCode;
use crate::operators::Mutation;
use crate::syntax::body::{Kind, Literal, MacroFamily, NodeId};
use crate::types::stdlib::is_one_of;

/// An array literal with more rows than this is data, and gets no faults.
const MAX_SEEDED_TABLE_ROWS: usize = 32;

pub fn is_noise(code: &FunctionCode<'_>, mutation: &Mutation) -> bool {
    let subject = code.strip_statement(mutation.subject);
    let attributes = code.body.ancestors(subject).filter_map(|outer| code.body[outer].attributes.as_ref());
    attributes.into_iter().any(|attributes| attributes.1.is_test)
        || is_panic_or_log_text(code, subject)
        || selects_build_configuration(code, subject)
        || count_table_rows(code, subject) > MAX_SEEDED_TABLE_ROWS
}

/// Whether `id` is a string literal that only words a panic or a log record. Like a format string, it gets no faults.
fn is_panic_or_log_text(code: &FunctionCode<'_>, id: NodeId) -> bool {
    matches!(code.kind(id), Kind::Literal(Literal::Str { .. }))
        && match find_argument_owner(code, id).map(|call| (call, code.kind(call))) {
            Some((call, Kind::Method { receiver, name, .. })) => {
                *receiver != id && is_one_of(name, "expect expect_err") && code.typing.callee(call).is_none()
            }
            Some((_, Kind::Macro { name, family: MacroFamily::Log | MacroFamily::Panic, .. })) => {
                !is_one_of(name, "eprint eprintln debug_assert_eq debug_assert_ne dbg")
            }
            _ => false,
        }
}

/// Returns the innermost node that has more text than `id`. For an argument, that is the call or the macro call.
pub fn find_argument_owner(code: &FunctionCode<'_>, id: NodeId) -> Option<NodeId> {
    code.body.ancestors(id).find(|outer| code.span(*outer) != code.span(id))
}

/// Whether `id` is `cfg!(..)`, or a boolean expression of it in the condition of an `if`. Like `#[cfg]`, it selects the
/// code that is built: a switch site would make the disabled branch reachable, and its symbols may not link.
fn selects_build_configuration(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let is_if_condition =
        |outer: NodeId| matches!(code.parent_kind(outer), Some(Kind::If { condition, .. }) if *condition == outer);
    depends_on_cfg(code, id)
        && (matches!(code.kind(id), Kind::Macro { .. }) || code.body.ancestors(id).any(is_if_condition))
}

fn depends_on_cfg(code: &FunctionCode<'_>, id: NodeId) -> bool {
    match code.kind(id) {
        Kind::Macro { name, .. } => name == "cfg",
        Kind::Not(operand) | Kind::Paren(operand) => depends_on_cfg(code, *operand),
        Kind::Binary { operator, left, right, .. } if operator.is_short_circuit() => {
            depends_on_cfg(code, *right) || depends_on_cfg(code, *left)
        }
        _ => false,
    }
}

/// Returns the length of the longest array literal that has `id` in a row, or 0. A closure or block is not part of a row.
pub fn count_table_rows(code: &FunctionCode<'_>, id: NodeId) -> usize {
    let enclosing = code.body.ancestors(id).skip(1).map(|outer| code.kind(outer));
    let row_counts = enclosing.take_while(|kind| !matches!(kind, Kind::Closure { .. } | Kind::Block { .. })).map(
        |kind| match kind {
            Kind::Array(rows) | Kind::Macro { family: MacroFamily::Vec, arguments: rows, .. } => rows.len(),
            _ => 0,
        },
    );
    row_counts.max().unwrap_or(0)
}
