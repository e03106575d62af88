//! Classifies whole functions, by their signature and by what they call.

use super::names::has_word;
use super::terminal;
use crate::code::FunctionCode;
use crate::filters::hints::CAPACITY_METHODS;
use crate::syntax::body::{Kind, NodeId};
use crate::types::stdlib::is_one_of;
use crate::types::{Signature, Ty};
use faultseed_model::LowPriority;

pub fn classify_function(code: &FunctionCode<'_>) -> Option<LowPriority> {
    let signature = &code.signature;
    let owner = signature.owner.as_deref();
    let implements = |name: &str| owner.is_some_and(|owner| code.table().implements_trait(&owner.ty, name));
    match (owner.and_then(|owner| owner.trait_name.as_deref()), signature.name.as_str()) {
        (Some("Debug" | "Error"), _) | (Some(_), "expecting") => Some(LowPriority::Message),
        (Some("Display"), _) if implements("Error") || is_error_method(code) => Some(LowPriority::Message),
        (Some("Hash"), _) => Some(LowPriority::Performance),
        // `ExactSizeIterator::len` returns the hint, so it must be exact.
        (_, "size_hint") if !implements("ExactSizeIterator") => Some(LowPriority::Performance),
        (Some("Drop"), _) if calls_any(signature, "dealloc deallocate free") => Some(LowPriority::Performance),
        (_, name) if is_one_of(name, CAPACITY_METHODS) && !has_method(code, "capacity") => {
            Some(LowPriority::Performance)
        }
        _ if is_entry_point(code) || installs_global_handler(signature) => Some(LowPriority::StartUp),
        _ if prints_help(signature) => Some(LowPriority::CommandLine),
        _ if terminal::is_terminal_function(code) => Some(LowPriority::Terminal),
        _ if signature.inputs.len() == 1 && is_field_read(code, code.unwrap_blocks(code.body.root())) => {
            Some(LowPriority::Accessor)
        }
        _ => None,
    }
}

/// Whether the function belongs to a type that is named like an error or a warning.
pub fn is_error_method(code: &FunctionCode<'_>) -> bool {
    matches!(code.item.signature.owner.as_ref().map(|owner| &owner.ty), Some(Ty::Named(path, _))
        if path.last().is_some_and(|name| name.contains("Error") || name.contains("Warning")))
}

fn has_method(code: &FunctionCode<'_>, name: &str) -> bool {
    code.signature.owner.as_ref().is_some_and(|owner| code.table().find_method(&owner.ty, name).is_some())
}

fn calls_any(signature: &Signature, names: &str) -> bool {
    signature.calls.iter().any(|name| is_one_of(name, names))
}

/// Whether the function is `main`, a function to which `main` delegates, or one whose only input is the process's
/// command line.
fn is_entry_point(code: &FunctionCode<'_>) -> bool {
    let signature = &code.signature;
    let is_main = |function: &Signature| function.name == "main" && function.owner.is_none();
    let is_delegate_of = |main: &Signature| {
        main.calls.contains(&signature.name)
            && (signature.inputs.is_empty()
                || main.file == signature.file && is_one_of(&signature.name, "run try_main real_main"))
    };
    let reads_command_line = |id: NodeId| match code.kind(id) {
        Kind::Call { arguments, .. } | Kind::Method { arguments, .. } if arguments.is_empty() => {
            let is_method = matches!(code.kind(id), Kind::Method { .. });
            code.typing.callee(id).is_none()
                && code
                    .get_callee_name(id)
                    .is_some_and(|name| is_one_of(name, if is_method { "get_matches" } else { "args args_os" }))
        }
        _ => false,
    };
    is_main(signature)
        || signature.owner.is_none()
            && returns_only_status(signature)
            && code.table().find_functions_by_name("main").filter(|main| is_main(main)).any(is_delegate_of)
        || signature.inputs.is_empty() && code.body.subtree(code.body.root()).any(reads_command_line)
}

/// Whether the return type carries at most a failure or an exit code.
fn returns_only_status(signature: &Signature) -> bool {
    let output = &signature.output;
    match if output.std_name() == "Result" { output.get_part(0) } else { output.clone() } {
        Ty::Foreign(path) => path.ends_with("ExitCode"),
        value => value == Ty::UNIT || value == Ty::Never || value.std_name() == "i32",
    }
}

/// Whether the function installs a logger, a panic hook or a signal handler.
fn installs_global_handler(signature: &Signature) -> bool {
    const INSTALLERS: &str = "set_logger set_boxed_logger set_global_default set_hook sigaction";
    has_word(&signature.name, "init initialize setup install configure register enable")
        && has_word(&signature.name, "logger logging tracing telemetry panic signal signals")
        || returns_only_status(signature) && calls_any(signature, INSTALLERS)
}

/// Whether the function is named like `usage`, `print_help` or `generate_completions`.
fn prints_help(signature: &Signature) -> bool {
    let (verb, topic) = signature.name.split_once('_').unwrap_or(("", &signature.name));
    match verb {
        "" => is_one_of(topic, "usage help") && !signature.has_receiver,
        "print" | "show" | "display" => has_word(topic, "usage help version banner completions"),
        "gen" | "generate" => has_word(topic, "completions manpage"),
        _ => false,
    }
}

/// Whether `id` is a field of `self`, possibly borrowed, cloned or converted with an `as_` method.
fn is_field_read(code: &FunctionCode<'_>, id: NodeId) -> bool {
    match code.kind(id) {
        Kind::Field { base, .. } => code.text(*base) == "self" || is_field_read(code, *base),
        Kind::Reference { operand, .. } => is_field_read(code, *operand),
        Kind::Method { receiver, name, arguments, .. } => {
            arguments.is_empty() && (name == "clone" || name.starts_with("as_")) && is_field_read(code, *receiver)
        }
        _ => false,
    }
}
