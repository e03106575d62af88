//! Finds the lines of a Rust file that contain code. The file need not parse.

/// Returns the ascending numbers of the lines of `text` that are neither blank nor only comment.
pub fn list_code_lines(text: &str) -> Vec<u32> {
    let mut rest = text.trim_start_matches('\u{feff}');
    let (mut code_lines, mut line_number) = (Vec::new(), 1);
    while let Some(first) = rest.chars().next() {
        let comment_length = measure_comment(rest);
        let length = comment_length.or_else(|| measure_literal(rest)).unwrap_or(first.len_utf8());
        for part in rest[..length].split_inclusive('\n') {
            if comment_length.is_none() && code_lines.last() != Some(&line_number) && !part.trim().is_empty() {
                code_lines.push(line_number);
            }
            line_number += u32::from(part.ends_with('\n'));
        }
        rest = &rest[length..];
    }
    code_lines
}

/// Returns the length in bytes of the comment at the start of `text`, if there is one.
fn measure_comment(text: &str) -> Option<usize> {
    if text.starts_with("//") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    text.strip_prefix("/*")?;
    let (mut offset, mut depth) = (2, 1);
    while depth > 0 && offset < text.len() {
        (offset, depth) = match text.as_bytes()[offset..] {
            [b'/', b'*', ..] => (offset + 2, depth + 1),
            [b'*', b'/', ..] => (offset + 2, depth - 1),
            _ => (offset + 1, depth),
        };
    }
    Some(offset)
}

/// Returns the length in bytes of the string or character literal at the start of `text`, if there is one.
fn measure_literal(text: &str) -> Option<usize> {
    let mut characters = text.char_indices();
    let quote = match characters.next()?.1 {
        'r' => {
            let content = text[1..].trim_start_matches('#').strip_prefix('"')?;
            let start = text.len() - content.len();
            let terminator = format!("\"{}", &text[1..start - 1]);
            return Some(content.find(&terminator).map_or(text.len(), |end| start + end + terminator.len()));
        }
        '"' => '"',
        // Any other apostrophe starts a lifetime or a label.
        '\'' if text[1..].starts_with('\\') || text.chars().nth(2) == Some('\'') => '\'',
        _ => return None,
    };
    while let Some((offset, character)) = characters.next() {
        if character == quote {
            return Some(offset + 1);
        } else if character == '\\' {
            characters.next();
        }
    }
    Some(text.len())
}

#[cfg(test)]
mod tests {
    use super::list_code_lines;

    #[test]
    fn comments_and_blank_lines_are_not_code_and_string_contents_are() {
        for (text, expected) in [
            ("\u{feff}// a\r\n\r\nb // c\r\n", &[3][..]),
            ("/* a\n/* b */\né */ c\n/** d */\ne", &[3, 5]),
            ("\"a\\\"\n// b\n\"\n// c", &[1, 2, 3]),
            ("r#\"a\"\n/* b\"#;\n// c\nd", &[1, 2, 4]),
            ("['é','\"', '\\''];\n// a\nfn f<'a>(b: &'a u8)\n// c", &[1, 3]),
            ("a\n/* unterminated\né", &[1]),
        ] {
            assert_eq!(list_code_lines(text), expected, "{text:?}");
        }
    }
}
