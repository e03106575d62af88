//! Recognizes operations that fail only if the operating system does, so that no input makes them fail.
//!
//! Opening a path, starting a program and reading a fixed number of bytes are not among them: a test can pass a missing
//! file or truncated data.

use super::names::{get_external_callee, has_word};
use crate::code::FunctionCode;
use crate::syntax::body::{Kind, LocalId, LoopHead, NodeId, Pattern};
use crate::types::Ty;
use crate::types::stdlib::is_one_of;

/// Words in the names of functions and macros that produce output.
const OUTPUT_WORDS: &str = "write writeln writer print println flush draw";
/// Operations on an open stream, a channel, a lock or the current process.
const HANDLE_OPERATIONS: &str = "read read_buf fill_buf read_line read_until read_to_end read_to_string seek rewind \
    stream_position sync_all sync_data accept shutdown send recv lock wait try_wait kill try_clone local_addr \
    peer_addr set_nodelay set_nonblocking current_dir current_exe";
/// Words in the names of operations that an input can make fail.
const INPUT_WORDS: &str = "open create remove rename metadata canonicalize dir link connect bind spawn output status \
    exact parse decode from into or new other";
/// Methods that pass on the failure of their receiver.
const ERROR_ADAPTERS: &str = "map map_err context with_context wrap_err wrap_err_with inspect_err ok";

/// Whether the `Result` expression `id` fails only on an I/O error that no input can cause.
pub fn fails_only_by_io(code: &FunctionCode<'_>, id: NodeId) -> bool {
    // The operand of a `?` in such a function has the same error type.
    let propagates_io_error =
        || matches!(code.parent_kind(id), Some(Kind::Try(_))) && has_io_error(&code.signature.output);
    match code.kind(id) {
        Kind::Await(inner) | Kind::Paren(inner) => fails_only_by_io(code, *inner),
        Kind::Method { receiver, name, .. } if is_one_of(name, ERROR_ADAPTERS) => fails_only_by_io(code, *receiver),
        Kind::Macro { name, .. } => has_word(name, OUTPUT_WORDS) || propagates_io_error(),
        Kind::Local(local) => is_stream_item(code, id, *local),
        Kind::Call { callee, .. } if code.text(*callee).contains("fs::") => false,
        _ => code.get_callee_name(id).is_some_and(|name| match code.typing.callee(id) {
            _ if has_word(name, OUTPUT_WORDS) || name == "fmt" => true,
            None if name.starts_with("serialize_") => true,
            Some(callee) => {
                has_io_error(&callee.output) && !callee.calls.iter().any(|name| has_word(name, INPUT_WORDS))
            }
            None => is_one_of(name, HANDLE_OPERATIONS) || propagates_io_error() && !has_word(name, INPUT_WORDS),
        }),
    }
}

fn has_io_error(result: &Ty) -> bool {
    matches!(result.get_part(1).std_name(), "io::Error" | "fmt::Error")
}

/// Whether `local`, used at `id`, is the variable of a loop such as `for line in reader.lines()`.
fn is_stream_item(code: &FunctionCode<'_>, id: NodeId, local: LocalId) -> bool {
    code.body.ancestors(id).any(|outer| match code.kind(outer) {
        Kind::Loop { head: LoopHead::For(Pattern::Binding { local: item, .. }, items), .. } if *item == local => {
            let call = if let Kind::Try(call) = code.kind(*items) { *call } else { *items };
            get_external_callee(code, call).is_some_and(|name| is_one_of(name, "lines bytes split incoming read_dir"))
        }
        _ => false,
    })
}

/// Whether `id` runs only after an I/O error that no input can cause, or checks for such an error.
pub fn handles_io_failure(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let is_err = |pattern: &Pattern| matches!(pattern, Pattern::Variant { path, .. } if path == &["Err"]);
    match (code.kind(id), code.parent_kind(id)) {
        (Kind::Arm { pattern, .. }, Some(Kind::Match { value, .. })) => {
            is_err(pattern) && fails_only_by_io(code, *value)
        }
        (Kind::Closure { .. }, Some(Kind::Method { receiver, name, .. })) => {
            is_one_of(name, "map_err or_else unwrap_or_else") && fails_only_by_io(code, *receiver)
        }
        (Kind::Binary { right, .. }, _) if is_transient_error_kind(code.kind(*right)) => true,
        (_, Some(Kind::If { condition, then_branch, else_branch })) if *else_branch != Some(id) => {
            match code.kind(*condition) {
                Kind::LetCondition { pattern, value } => {
                    id == *then_branch && is_err(pattern) && fails_only_by_io(code, *value)
                }
                _ => reports_os_error(code, code.unwrap_blocks(*then_branch)),
            }
        }
        _ => false,
    }
}

fn is_transient_error_kind(kind: &Kind) -> bool {
    matches!(kind, Kind::Path(path) if matches!(&path[..], [.., owner, variant]
        if owner == "ErrorKind" && is_one_of(variant, "Interrupted WouldBlock BrokenPipe")))
}

/// Matches `return Err(io::Error::last_os_error())`.
fn reports_os_error(code: &FunctionCode<'_>, id: NodeId) -> bool {
    matches!(code.kind(id), Kind::Return(_) | Kind::Call { .. })
        && code.body.subtree(id).any(|inner| code.get_callee_name(inner) == Some("last_os_error"))
}
