//! Recognizes text for people: command-line definitions, error messages and logging.

use super::functions::is_error_method;
use super::names::{get_external_callee, has_word};
use crate::code::FunctionCode;
use crate::filters::noise::find_argument_owner;
use crate::syntax::body::{Kind, Literal, MacroFamily, NodeId, Pattern};
use crate::types::stdlib::is_one_of;

/// Builder methods that describe a command or an option.
const DESCRIPTION_METHODS: &str = "help long_help about long_about after_help before_help author usage value_name";
/// A string literal with this many words is prose in any context.
const MIN_PROSE_WORDS: usize = 4;

/// Whether `id` is a chain of calls of an external builder that defines a command or an option.
pub fn is_command_line_definition(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let get_receiver = |call: &NodeId| match code.kind(*call) {
        Kind::Method { receiver, .. } => Some(*receiver),
        _ => None,
    };
    let is_chain_end = get_receiver(&id).is_some() && code.body[id].parent.as_ref().and_then(get_receiver) != Some(id);
    is_chain_end && std::iter::successors(Some(id), get_receiver).any(|call| describes_option(code, call))
}

/// Matches `.help("..")`, `.long("name")`, `.short('n')` and `.flag("n", "name", "a help text")`.
fn describes_option(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let (Kind::Method { arguments, .. }, Some(name)) = (code.kind(id), get_external_callee(code, id)) else {
        return false;
    };
    let is_text = |id: &NodeId| matches!(code.kind(*id), Kind::Literal(Literal::Str { .. } | Literal::Char(_)));
    match &arguments[..] {
        [argument] => is_one_of(name, DESCRIPTION_METHODS) || is_one_of(name, "long short") && is_text(argument),
        [short, long, help, ..] => {
            is_text(short)
                && code.text(*short).len() <= "\"x\"".len()
                && is_text(long)
                && count_words(code, *long) <= 1
                && count_words(code, *help) > 1
        }
        _ => false,
    }
}

/// Whether `id` only produces, or only controls, an error message, a log record or the text of a panic.
pub fn is_message(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let is_logging = |block: NodeId| code.has_only_macros(block, MacroFamily::Log);
    let has_statements = |block: NodeId| code.body.children(block).next().is_some();
    match (code.kind(id), code.parent(id)) {
        (Kind::Literal(_), _) if is_prose(code, id) => true,
        (Kind::Macro { family: MacroFamily::Log, .. }, _) => true,
        (Kind::Let { pattern: Pattern::Binding { local, .. }, value: Some(value), .. }, _) => {
            let is_diagnostic = |outer: NodeId| {
                matches!(code.kind(outer), Kind::Macro { family: MacroFamily::Log | MacroFamily::Panic, .. })
            };
            let uses = &code.body.local(*local).uses;
            !uses.is_empty()
                && uses.iter().all(|use_id| code.body.ancestors(*use_id).any(is_diagnostic))
                && (code.is_likely_pure(*value)
                    || matches!(code.kind(*value), Kind::Macro { family: MacroFamily::Format, .. }))
        }
        (Kind::Block { .. }, None) => is_logging(id),
        (_, Some((_, Kind::Macro { family: MacroFamily::Panic, .. }))) => true,
        (_, Some((call, Kind::Method { receiver, .. }))) if *receiver != id => get_external_callee(code, call)
            .is_some_and(|name| is_one_of(name, "expect expect_err context with_context wrap_err wrap_err_with")),
        (_, Some((_, Kind::If { condition, then_branch, else_branch }))) if *condition == id => {
            has_statements(*then_branch) && is_logging(*then_branch) && else_branch.is_none_or(is_logging)
        }
        _ => false,
    }
}

/// Whether `id` is a string literal that is a sentence, or that has several words and is part of an error.
fn is_prose(code: &FunctionCode<'_>, id: NodeId) -> bool {
    let constructs_error = |outer: NodeId| match code.kind(outer) {
        Kind::Method { receiver, name, .. } => {
            (is_one_of(name, "ok_or ok_or_else") || has_word(name, "err error")) && !code.body.is_within(id, *receiver)
        }
        Kind::Call { callee, .. } => code.text(*callee).contains("Err"),
        // A macro such as `bail!` takes its message as a direct argument, and not as the value of a key.
        Kind::Macro { family, .. } => {
            find_argument_owner(code, id) == Some(outer)
                && !matches!(family, MacroFamily::Format | MacroFamily::Vec)
                && code.file_context.text[..code.span(id).start as usize].trim_end().ends_with(['(', ','])
        }
        _ => false,
    };
    let is_compared = || code.parent(id).is_some_and(|(parent, _)| code.as_binary(parent).is_some());
    match count_words(code, id) {
        0 | 1 => false,
        MIN_PROSE_WORDS.. => !is_compared(),
        _ => is_error_method(code) || code.body.ancestors(id).any(constructs_error),
    }
}

/// Returns the number of words in `id` if it is a string literal, and otherwise 0.
fn count_words(code: &FunctionCode<'_>, id: NodeId) -> usize {
    let text = if matches!(code.kind(id), Kind::Literal(Literal::Str { .. })) { code.text(id) } else { "" };
    text.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count()
}
