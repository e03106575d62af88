//! Recognizes code that needs a terminal or only decorates it: terminal queries and modes, progress bars and styles.

use super::names::{get_external_callee, has_word};
use crate::code::FunctionCode;
use crate::syntax::body::{Kind, LocalId, NodeId, Pattern};
use crate::types::Ty;
use crate::types::stdlib::is_one_of;

/// A function with more nodes than this has logic of its own besides its terminal calls.
const MAX_WRAPPER_NODES: usize = 100;
/// Words in the names of the system calls and library functions that query or configure a terminal.
const TERMINAL_WORDS: &str = "terminal tty isatty termios tcgetattr tcsetattr ioctl winsize";
const STYLE_METHODS: &str = "red green yellow blue magenta purple cyan white black bold dimmed italic underline normal";

/// Whether the function is a small wrapper of a terminal call, or returns a progress indicator or takes one as its
/// first parameter.
pub fn is_terminal_function(code: &FunctionCode<'_>) -> bool {
    let signature = &code.signature;
    let is_wrapper = code.body.nodes.len() <= MAX_WRAPPER_NODES
        && code.body.subtree(code.body.root()).any(|id| is_terminal_call(code, id) && !code.is_condition(id));
    is_wrapper || is_progress_type(&signature.output) || signature.inputs.first().is_some_and(is_progress_type)
}

/// Returns, for each node id, whether the node uses a terminal or a progress indicator.
pub fn find_terminal_nodes(code: &FunctionCode<'_>) -> Vec<bool> {
    let is_progress_local = |local: &LocalId| {
        is_progress_name(&code.body.local(*local).name) || is_progress_type(code.typing.local_type(*local))
    };
    let mut flags = vec![false; code.body.nodes.len()];
    for id in code.body.subtree(code.body.root()) {
        let is_flagged = |child: &NodeId| flags[child.0 as usize];
        flags[id.0 as usize] = is_terminal_call(code, id)
            || match code.kind(id) {
                Kind::Local(local) => is_progress_local(local),
                Kind::Let { pattern: Pattern::Binding { local, .. }, .. } => is_progress_local(local),
                Kind::Field { name, .. } => is_progress_name(name) || is_progress_type(code.ty(id)),
                Kind::Method { receiver: operand, .. }
                | Kind::Reference { operand, .. }
                | Kind::LetCondition { value: operand, .. }
                | Kind::Not(operand)
                | Kind::Paren(operand)
                | Kind::Try(operand) => is_flagged(operand),
                Kind::Binary { operator, left, right, .. } => {
                    operator.is_short_circuit() && (is_flagged(left) || is_flagged(right))
                }
                // Under a negated or compound condition, the branch may be the one that tests take.
                Kind::Block { .. } => matches!(code.parent_kind(id), Some(Kind::If { condition, then_branch, .. })
                    if *then_branch == id
                        && is_flagged(condition)
                        && !matches!(code.kind(*condition), Kind::Not(_) | Kind::Binary { .. })),
                _ => false,
            };
    }
    flags
}

fn is_terminal_call(code: &FunctionCode<'_>, id: NodeId) -> bool {
    get_external_callee(code, id).is_some_and(|name| {
        (has_word(name, TERMINAL_WORDS) || name.ends_with("raw_mode"))
            && code.table().find_functions_by_name(name).all(|function| function.name == code.signature.name)
    })
}

fn is_progress_name(name: &str) -> bool {
    name.contains("progress_bar") || has_word(name, "progressbar spinner")
}

fn is_progress_type(ty: &Ty) -> bool {
    ty.contains(&|part| matches!(part, Ty::Foreign(path) if path.contains("Progress") || path.contains("Spinner")))
}

/// Whether `id` is an `if` whose branches differ only in a text style, as in `if ok { s.green() } else { s.red() }`.
pub fn selects_style(code: &FunctionCode<'_>, id: NodeId) -> bool {
    matches!(code.kind(id), Kind::If { .. }) && is_styled_text(code, id)
}

fn is_styled_text(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let id = code.unwrap_blocks(id);
    match code.kind(id) {
        Kind::If { then_branch, else_branch: Some(else_branch), .. } => {
            is_styled_text(code, *then_branch) && is_styled_text(code, *else_branch)
        }
        Kind::Method { receiver, name, .. } if name == "to_string" => is_styled_text(code, *receiver),
        Kind::Method { receiver, .. } => {
            code.is_place_expression(*receiver)
                && get_external_callee(code, id).is_some_and(|name| is_one_of(name, STYLE_METHODS))
        }
        _ => false,
    }
}
