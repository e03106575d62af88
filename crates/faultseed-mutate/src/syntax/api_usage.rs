//! Detects uses of the standard library that make a shortcut of the engine unsound.
//!
//! Names are not resolved. A false positive only costs time.

use super::tokens::{get_name, is_punct};
use crate::types::stdlib::is_one_of;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::HashSet;

/// See the fields with the same names in `FilePlan`.
#[derive(Clone, Copy, Default)]
pub struct ApiUsage {
    pub observes_layout: bool,
    pub may_exit: bool,
    /// The file reads the capacity of a container, or uses its spare capacity. Only the filters use this flag.
    pub observes_capacity: bool,
    pub has_merge_sensitive_doctest: bool,
}

impl ApiUsage {
    /// The assumption for a file that cannot be tokenized.
    pub const UNKNOWN: ApiUsage =
        ApiUsage { observes_layout: true, may_exit: true, observes_capacity: true, has_merge_sensitive_doctest: true };

    /// `tokens` are a whole file or doctest.
    pub fn scan_source(&mut self, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        let mut generic_parameters = HashSet::new();
        collect_generic_parameters(&tokens, &mut generic_parameters);
        self.observes_layout |= observes_layout(&tokens, &generic_parameters);
        self.observes_capacity |= observes_capacity(&tokens);
        self.may_exit |= names_exit(&remove_main_bodies(tokens), false);
    }

    /// `info` is the text after the opening fence. `code` may be a fragment, so it is searched as text.
    pub fn scan_doctest(&mut self, info: &str, code: &str) {
        const RUSTDOC_TAGS: &str = "rust should_panic no_run ignore compile_fail test_harness standalone_crate";
        let tags = split_words(info);
        if !tags.is_empty() && !tags.iter().any(|tag| is_one_of(tag, RUSTDOC_TAGS) || tag.starts_with("edition")) {
            return;
        }
        let (words, compact) = (split_words(code), String::from_iter(code.split_whitespace()));
        let has_word = |candidates: &str| candidates.split(' ').any(|word| words.contains(word));
        let has_macro = |name: &str| words.contains(name) && compact.contains(&format!("{name}!"));
        // rustdoc wraps a doctest that ends in `Ok::<..>(())` in a function that returns `Result`.
        let returns_result = compact.contains("fnmain()->") || compact.ends_with("(())");
        self.has_merge_sensitive_doctest |= has_word("type_name type_name_of_val Location Backtrace current_exe")
            || ["module_path", "line", "file", "column"].into_iter().any(has_macro)
            || has_word("env") && has_word("args args_os")
            || has_word("thread") && has_word("current")
            || compact.contains("#![")
            || tags.contains("should_panic") && (has_word("exit _exit") || returns_result);
    }
}

fn split_words(text: &str) -> HashSet<&str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
        .collect()
}

fn is_ident(token: &TokenTree, names: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if names.split(' ').any(|name| ident == name))
}

fn get_children(token: &TokenTree) -> Vec<TokenTree> {
    if let TokenTree::Group(group) = token { Vec::from_iter(group.stream()) } else { Vec::new() }
}

/// Iterates over the tokens inside the angle brackets that `tokens` start with, each with its nesting depth from 1.
fn iter_angle_bracketed(tokens: &[TokenTree]) -> impl Iterator<Item = (usize, &TokenTree)> {
    tokens.iter().enumerate().scan(0_usize, |depth, (index, token)| {
        let is_arrow = index > 0 && is_punct(&tokens[index - 1], '-');
        *depth += usize::from(is_punct(token, '<'));
        *depth = depth.saturating_sub(usize::from(is_punct(token, '>') && !is_arrow));
        (*depth > 0).then_some((*depth, token))
    })
}

/// Adds the name of each type parameter in `tokens` to `names`, and `Self` if it can be generic.
fn collect_generic_parameters(tokens: &[TokenTree], names: &mut HashSet<String>) {
    for (index, token) in tokens.iter().enumerate() {
        collect_generic_parameters(&get_children(token), names);
        let generics = match &tokens[index..] {
            [keyword, rest @ ..] if is_ident(keyword, "impl") => rest,
            [keyword, dollar, _, rest @ ..] if is_ident(keyword, "fn") && is_punct(dollar, '$') => rest,
            [keyword, _, rest @ ..] if is_ident(keyword, "fn struct enum union trait type") => rest,
            _ => continue,
        };
        let generics = Vec::from_iter(iter_angle_bracketed(generics));
        if is_ident(token, "trait") || is_ident(token, "impl") && !generics.is_empty() {
            names.insert("Self".to_owned());
        }
        for pair in generics.windows(2) {
            if let [(1, separator), (_, TokenTree::Ident(name))] = pair
                && (is_punct(separator, '<') || is_punct(separator, ','))
            {
                names.insert(get_name(name));
            }
        }
    }
}

fn observes_capacity(tokens: &[TokenTree]) -> bool {
    tokens.iter().enumerate().any(|(index, token)| match &tokens[index..] {
        [TokenTree::Group(_), ..] => observes_capacity(&get_children(token)),
        [_, TokenTree::Group(arguments), ..] if arguments.delimiter() == Delimiter::Parenthesis => {
            is_ident(token, "capacity set_len spare_capacity_mut as_mut_ptr")
        }
        _ => false,
    })
}

/// Whether `tokens` query the layout or name of a type that may be anonymous.
fn observes_layout(tokens: &[TokenTree], generic_parameters: &HashSet<String>) -> bool {
    const VALUE_QUERIES: &str = "size_of_val align_of_val type_name_of_val for_value";
    const TYPE_QUERIES: &str = "size_of align_of needs_drop type_name";
    let is_generic = |arguments: &[TokenTree]| {
        iter_angle_bracketed(arguments).any(|(_, token)| may_be_generic(token, generic_parameters))
    };
    tokens.iter().enumerate().any(|(index, token)| match &tokens[index..] {
        [TokenTree::Group(_), ..] => observes_layout(&get_children(token), generic_parameters),
        [query, ..] if is_ident(query, VALUE_QUERIES) => true,
        // Calls through a renamed import are not tracked.
        [query, keyword, ..] if is_ident(query, TYPE_QUERIES) && is_ident(keyword, "as") => true,
        [query, _, _, arguments @ ..] if is_ident(query, TYPE_QUERIES) => is_generic(arguments),
        [owner, _, _, function, _, _, arguments @ ..]
            if is_ident(owner, "Layout") && is_ident(function, "new array") =>
        {
            is_generic(arguments)
        }
        _ => false,
    })
}

fn may_be_generic(token: &TokenTree, generic_parameters: &HashSet<String>) -> bool {
    match token {
        TokenTree::Ident(name) => name == "_" || generic_parameters.contains(&get_name(name)),
        _ => is_punct(token, '$') || get_children(token).iter().any(|child| may_be_generic(child, generic_parameters)),
    }
}

/// Removes the body of each top-level `fn main` from `tokens`.
fn remove_main_bodies(mut tokens: Vec<TokenTree>) -> Vec<TokenTree> {
    let (mut follows_fn, mut in_main_signature) = (false, false);
    tokens.retain(|token| {
        in_main_signature |= follows_fn && is_ident(token, "main");
        follows_fn = is_ident(token, "fn");
        let is_block = matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
        !(is_block && std::mem::take(&mut in_main_signature))
    });
    tokens
}

/// Whether `tokens` name `exit` or `_exit` in a call, path or import. `in_import` is set inside a `use` item.
fn names_exit(tokens: &[TokenTree], in_import: bool) -> bool {
    let mut follows_use = false;
    tokens.iter().enumerate().any(|(index, token)| {
        follows_use = is_ident(token, "use") || follows_use && !is_punct(token, ';');
        if !is_ident(token, "exit _exit") {
            return names_exit(&get_children(token), in_import || follows_use);
        }
        let is_called = matches!(tokens.get(index + 1), Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis);
        let is_qualified = matches!(&tokens[..index], [.., first, second] if is_punct(first, ':') && is_punct(second, ':'));
        is_called || is_qualified || in_import
    })
}
