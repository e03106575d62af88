//! Helpers for the spans and names of syn's tokens.

use faultseed_model::Span;
use proc_macro2::TokenTree;

/// Marks the identifier that stands for a metavariable, since `$` cannot be part of one.
pub(super) const METAVARIABLE_SUFFIX: &str = "__metavariable";

/// Runs in time linear in the size of `syntax`, so use it only for tokens and small nodes.
pub(super) fn get_span(syntax: &impl syn::spanned::Spanned) -> Span {
    syntax.span().byte_range().into()
}

/// Returns the span from the start of `first` to the end of `last`.
pub fn join_spans(first: Span, last: Span) -> Span {
    Span { start: first.start, end: last.end }
}

/// The name of a metavariable starts with `$`.
pub(super) fn get_name(ident: &syn::Ident) -> String {
    let name = syn::ext::IdentExt::unraw(ident).to_string();
    name.strip_suffix(METAVARIABLE_SUFFIX).map(|metavariable| format!("${metavariable}")).unwrap_or(name)
}

/// Returns the label as it is written: with its `'`, or with the `$` of a metavariable.
pub(super) fn get_label(label: &syn::Lifetime) -> String {
    Some(get_name(&label.ident)).filter(|name| name.starts_with('$')).unwrap_or_else(|| label.to_string())
}

pub(super) fn get_segments(path: &syn::Path) -> Vec<String> {
    path.segments.iter().map(|segment| get_name(&segment.ident)).collect()
}

pub(super) fn get_last_segment(path: &syn::Path) -> String {
    path.segments.last().map(|segment| get_name(&segment.ident)).unwrap_or_default()
}

pub(super) fn is_punct(token: &TokenTree, expected: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == expected)
}

/// Whether `ident` is a keyword that can precede `!(..)`, which is then a negation and not a macro call.
pub(super) fn is_keyword(ident: &syn::Ident) -> bool {
    ["if", "while", "return", "match", "break", "in", "mut"].iter().any(|keyword| ident == keyword)
}
