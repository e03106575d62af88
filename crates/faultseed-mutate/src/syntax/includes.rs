//! Syntax queries about files that a crate includes.

use super::limits::STACK_BYTES;
use super::parse::{parse_tokens, tokenize_file};
use super::tokens::{get_span, is_punct};
use faultseed_model::Span;
use proc_macro2::{TokenStream, TokenTree};

/// What the text of a file parses as.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FileSyntax {
    Items,
    Expression,
}

/// Returns `None` if `text` is not Rust, or exceeds a size or nesting limit.
pub fn detect_file_syntax(text: &str) -> Option<FileSyntax> {
    inspect_tokens(text, |tokens| match parse_tokens(tokens.clone()) {
        Ok(_) => Some(FileSyntax::Items),
        Err(_) => syn::parse2::<syn::Expr>(tokens).ok().map(|_| FileSyntax::Expression),
    })?
}

/// Returns the span of each string literal `"<variable>"` in the arguments of an `include!` call.
pub fn find_include_variables(text: &str, variable: &str) -> Vec<Span> {
    let literal = format!("\"{variable}\"");
    if !text.contains(&literal) || !text.contains("include") {
        return Vec::new();
    }
    // An exported macro also expands in doctests and build scripts, which are not compiled from instrumented text.
    let search = LiteralSearch { literal: &literal, skips_macro_definitions: text.contains("macro_export") };
    inspect_tokens(text, |tokens| search.find_literals(tokens, false)).unwrap_or_default()
}

struct LiteralSearch<'text> {
    literal: &'text str,
    skips_macro_definitions: bool,
}

impl LiteralSearch<'_> {
    fn find_literals(&self, tokens: TokenStream, in_include: bool) -> Vec<Span> {
        let tokens = Vec::from_iter(tokens);
        let mut spans = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            match (&tokens[..index], token) {
                ([.., TokenTree::Ident(name), _, _], TokenTree::Group(_))
                    if self.skips_macro_definitions && name == "macro_rules" => {}
                ([.., TokenTree::Ident(name), bang], TokenTree::Group(group))
                    if name == "include" && is_punct(bang, '!') =>
                {
                    spans.extend(self.find_literals(group.stream(), true));
                }
                (_, TokenTree::Group(group)) => spans.extend(self.find_literals(group.stream(), in_include)),
                (_, TokenTree::Literal(literal)) if in_include && literal.to_string() == self.literal => {
                    spans.push(get_span(literal));
                }
                _ => {}
            }
        }
        spans
    }
}

/// Calls `inspect` on a thread whose stack suffices for the nesting limit. Returns `None` if `text` has no valid tokens.
fn inspect_tokens<T: Send>(text: &str, inspect: impl FnOnce(TokenStream) -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
        let thread = builder.spawn_scoped(scope, || tokenize_file(text).ok().map(inspect));
        thread.expect("cannot create the parser thread").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_syntax_distinguishes_items_expressions_and_other_text() {
        assert_eq!(
            ["fn f() {}", "[1, 2]", "vec![1]", "# Title\n\nText."].map(detect_file_syntax),
            [Some(FileSyntax::Items), Some(FileSyntax::Expression), Some(FileSyntax::Expression), None]
        );
    }

    #[test]
    fn variable_is_found_only_in_include_calls() {
        let text = r#"include_str!(env!("DIR")); const A: &str = env!("DIR"); // include!(env!("DIR"))
            mod m { std::include! { concat!(env!("DIR"), "/a.rs") } }"#;
        let start = text.rfind("\"DIR\"").unwrap();
        assert_eq!(find_include_variables(text, "DIR"), [Span::from(start..start + 5)]);

        let definition = r#"macro_rules! m { () => { include!(env!("DIR")); } }"#;
        assert_eq!(find_include_variables(definition, "DIR").len(), 1);
        assert_eq!(find_include_variables(&format!("#[macro_export] {definition}"), "DIR"), []);
    }
}
