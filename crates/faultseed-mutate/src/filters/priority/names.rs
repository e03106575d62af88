//! Queries on the names of functions and variables.

use crate::code::FunctionCode;
use crate::syntax::body::NodeId;
use crate::types::stdlib::is_one_of;

/// Whether a word of the snake-case `identifier` is in the space-separated list `words`.
pub fn has_word(identifier: &str, words: &str) -> bool {
    identifier.split('_').any(|word| is_one_of(word, words))
}

/// Returns the name of the function that `id` calls, unless it resolves to a function of the workspace.
pub fn get_external_callee<'a>(code: &FunctionCode<'a>, id: NodeId) -> Option<&'a str> {
    code.get_callee_name(id).filter(|_| code.typing.callee(id).is_none())
}
