//! Rewrites syntax that the 2015 and 2018 editions accept and syn rejects. Every token keeps its span.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};

pub fn modernize_tokens(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut output = Vec::with_capacity(tokens.len());
    for (index, token) in tokens.iter().enumerate() {
        let next = tokens.get(index + 1);
        let rewritten = match token {
            TokenTree::Group(group) => {
                let mut rewritten = Group::new(group.delimiter(), modernize_tokens(group.stream()));
                rewritten.set_span(group.span());
                rewritten.into()
            }
            TokenTree::Ident(ident) if is_keyword_used_as_name(ident, &output, next) => {
                Ident::new_raw(&ident.to_string(), ident.span()).into()
            }
            TokenTree::Ident(ident) if is_bare_closure_type(ident, &output, next) => {
                output.push(Ident::new("dyn", ident.span()).into());
                token.clone()
            }
            _ => token.clone(),
        };
        output.push(rewritten);
    }
    output.into_iter().collect()
}

/// Whether `ident` is a keyword of a later edition, in a position where only an identifier is valid.
fn is_keyword_used_as_name(ident: &Ident, before: &[TokenTree], next: Option<&TokenTree>) -> bool {
    let follows_dot = matches!(before.last(), Some(TokenTree::Punct(dot)) if dot.as_char() == '.');
    let starts_construct = match next {
        Some(TokenTree::Ident(_)) => true,
        Some(TokenTree::Group(group)) => group.delimiter() == Delimiter::Brace,
        Some(TokenTree::Punct(punct)) => matches!(punct.as_char(), '|' | '\''),
        _ => false,
    };
    match ident.to_string().as_str() {
        "async" | "dyn" | "try" => !starts_construct,
        "await" => !follows_dot || matches!(next, Some(TokenTree::Group(_))) && !starts_construct,
        _ => false,
    }
}

/// Whether `ident` starts an `Fn(..)` trait object type that lacks `dyn`.
fn is_bare_closure_type(ident: &Ident, before: &[TokenTree], next: Option<&TokenTree>) -> bool {
    let starts_type = match before {
        [.., TokenTree::Punct(quote), TokenTree::Ident(_)] if quote.as_char() == '\'' => true,
        [.., TokenTree::Ident(ident)] => ident == "mut" || ident == "const" || ident == "for",
        [.., TokenTree::Punct(punct)] => matches!(punct.as_char(), '<' | '&' | '='),
        _ => before.is_empty(),
    };
    starts_type && (ident == "Fn" || ident == "FnMut" || ident == "FnOnce") && matches!(next, Some(TokenTree::Group(_)))
}
