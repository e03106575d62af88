//! Escapes untrusted text for Markdown, so that it cannot create mentions, links, slash commands or markup.

use crate::text;

const MAX_CODE_LENGTH: usize = 200;
const MAX_PROSE_LENGTH: usize = 1000;

/// Returns a run of at least `min_length` backticks that is longer than any run in `content`.
fn create_fence(content: &str, min_length: usize) -> String {
    let longest = content.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest + 1))
}

pub fn format_code_span(content: &str) -> String {
    let line = text::to_single_line(content);
    let line = text::truncate_text(line.trim(), MAX_CODE_LENGTH);
    let fence = create_fence(&line, 1);
    let padding = if fence.len() > 1 || line.is_empty() { " " } else { "" };
    format!("{fence}{padding}{line}{padding}{fence}")
}

/// Every line of `diff` starts with its sign, so none can be parsed as a slash command.
pub fn format_diff_block(diff: &str) -> String {
    let fence = create_fence(diff, 3);
    format!("{fence}diff\n{diff}{fence}")
}

/// Formats `sentence`, in which backticks delimit code spans. All other markup is escaped.
pub fn format_prose(sentence: &str) -> String {
    let line = text::to_single_line(sentence);
    let line = text::truncate_text(line.trim(), MAX_PROSE_LENGTH);
    // A space separates adjacent code spans, which would otherwise parse as one longer fence.
    let parts: Vec<&str> = line.split('`').collect();
    let last = parts.len() - 1;
    let part = |(index, part): (usize, &&str)| match index % 2 {
        1 => format_code_span(part),
        _ if part.is_empty() && index != 0 && index != last => " ".into(),
        _ => escape_markup(part),
    };
    parts.iter().enumerate().map(part).collect()
}

/// Forges detect mentions and autolinks after unescaping, so a zero-width space is inserted to break them.
fn escape_markup(plain: &str) -> String {
    let mut escaped = String::new();
    for (index, character) in plain.char_indices() {
        if "\\*_[]<>|~&$!#".contains(character) || index == 0 && character == '/' {
            escaped.push('\\');
        }
        escaped.push(character);
        if "@#!".contains(character)
            || plain[index..].starts_with("://")
            || plain[index..].starts_with("w.") && escaped.ends_with("www")
        {
            escaped.push('\u{200b}');
        }
    }
    escaped
}

/// Percent-encodes every byte except ASCII alphanumerics and `-._/`.
pub fn encode_url_path(path: &str) -> String {
    let encode = |byte: u8| match byte {
        b'-' | b'.' | b'_' | b'/' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}
