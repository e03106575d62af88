//! Formats syntax with the spacing of cargo-mutants, because users' patterns match its mutant names.

use super::tokens::get_name;
use proc_macro2::{Delimiter, TokenTree};
use quote::ToTokens;

pub fn format_like_cargo_mutants(syntax: &impl ToTokens) -> String {
    let mut text = String::new();
    let mut previous: Option<TokenTree> = None;
    for token in syntax.to_token_stream() {
        let follows_word = matches!(previous, Some(TokenTree::Ident(_) | TokenTree::Literal(_)));
        let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| text.ends_with(ending));
        let needs_space = ends_with_any(&["->", ",", ";"])
            || match &token {
                TokenTree::Group(_) => false,
                TokenTree::Punct(punct) if punct.as_char() == '|' => previous.is_some() && !ends_with_any(&["|"]),
                TokenTree::Punct(punct) => follows_word && !",;<>:.!".contains(punct.as_char()),
                _ => follows_word || ends_with_any(&["=", "=>", "|"]),
            };
        if needs_space {
            text.push(' ');
        }
        text += &match &token {
            TokenTree::Group(group) => {
                let inner = format_like_cargo_mutants(&group.stream());
                match group.delimiter() {
                    Delimiter::Parenthesis => format!("({inner})"),
                    Delimiter::Bracket => format!("[{inner}]"),
                    Delimiter::Brace => format!("{{{inner}}}"),
                    Delimiter::None => inner,
                }
            }
            TokenTree::Ident(name) if get_name(name).starts_with('$') => get_name(name),
            other => other.to_string(),
        };
        previous = Some(token);
    }
    text
}
