//! Converts code to a single line, so that inserting a copy preserves all line numbers.

use proc_macro2::{Group, Literal, TokenStream, TokenTree};

/// Returns `None` if `code` spans several lines and does not tokenize.
pub fn flatten_to_line(code: &str) -> Option<String> {
    if !code.contains('\n') {
        return Some(code.to_owned());
    }
    // rustc reads CRLF as LF, in string literals too.
    let tokens = code.replace("\r\n", "\n").parse().ok()?;
    Some(escape_line_breaks(tokens).to_string())
}

fn escape_line_breaks(tokens: TokenStream) -> TokenStream {
    let escape = |token| match token {
        TokenTree::Group(group) => Group::new(group.delimiter(), escape_line_breaks(group.stream())).into(),
        TokenTree::Literal(literal) if literal.to_string().contains('\n') => match syn::Lit::new(literal.clone()) {
            syn::Lit::Str(text) => Literal::string(&text.value()).into(),
            syn::Lit::ByteStr(bytes) => Literal::byte_string(&bytes.value()).into(),
            syn::Lit::CStr(text) => Literal::c_string(&text.value()).into(),
            _ => literal.into(),
        },
        other => other,
    };
    tokens.into_iter().map(escape).collect()
}

/// Removes all whitespace from `text`, so that comparisons and hashes do not depend on formatting.
pub fn strip_whitespace(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flattening_escapes_line_breaks_in_literals_and_removes_the_rest() {
        assert_eq!(flatten_to_line("a  +  b").unwrap(), "a  +  b");
        assert_eq!(
            flatten_to_line("g(\"a\r\nb\", b\"\n\", // c\n c\"\n\", r\"d\")").unwrap(),
            r#"g ("a\nb" , b"\n" , c"\n" , r"d")"#
        );
        assert_eq!(flatten_to_line("g(\n"), None);
    }
}
