//! The marker that identifies the comment, and the sanitizing of text for CI logs.

use crate::job::{TOKEN_VARIABLES, read_variable};
use faultseed_report::text::{escape_log_commands, to_single_line, truncate_text};

/// The first line of the comment. Source text cannot forge it, because source text never starts a comment.
pub const MARKER: &str = "<!-- cargo-faultseed -->";

/// Masks tokens in `message`, escapes workflow commands, and truncates it to one line. Error messages can quote a
/// request, or a file from an untrusted fork.
pub fn sanitize_for_log(message: &str) -> String {
    let tokens = TOKEN_VARIABLES.iter().filter_map(|name| read_variable(name));
    let redacted = tokens.fold(message.to_owned(), |message, token| message.replace(&token, "***"));
    escape_log_commands(&truncate_text(&to_single_line(&redacted), 600))
}
