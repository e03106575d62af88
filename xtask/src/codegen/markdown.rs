//! Markdown formatting that the reference pages share.

/// Escapes `text` so that it stays within one cell of a table.
pub fn escape_cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}
