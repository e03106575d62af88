//! Summarizes a `macro_rules!` definition: what it can observe of its arguments, and what it expands to.

use super::attributes::Attributes;
use super::fragments::parse_block;
use super::metavariables::{Metavariables, collect_metavariables, rewrite_transcriber, split_rules};
use super::tokens::{get_name, get_span, is_punct};
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use std::collections::BTreeMap;

/// The parts of its arguments in which a macro may react to inserted tokens. Each variant includes the previous one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum TokenSensitivity {
    /// The macro accepts the tokens with the same meaning, or rejects them.
    #[default]
    None,
    /// It matches the tokens outside blocks, for example to select one of several rules.
    OutsideBlocks,
    /// It may also match the content of blocks.
    OutsideFunctions,
    /// It converts code to a string.
    Everywhere,
}

#[derive(Clone, Default)]
pub struct RuleSummary {
    pub sensitivity: TokenSensitivity,
    /// A rule expands to items or several statements, so a call cannot be moved into a match arm.
    pub expands_to_statements: bool,
    /// A rule has a `#[test]` function.
    has_tests: bool,
    /// A rule has code outside its test items and macro calls.
    has_product_code: bool,
    /// A rule has the keyword `const`, so an argument may become part of a constant or a `const fn`.
    pub has_const_context: bool,
    /// The macros to which a rule passes code. The value is set for a `tt`, whose tokens the receiver can match.
    pub receivers: BTreeMap<String, bool>,
}

impl RuleSummary {
    pub fn from_rules(rules: TokenStream) -> RuleSummary {
        let (rules, mut summary) = (split_rules(rules), RuleSummary::default());
        for (matcher, transcriber) in &rules {
            let metavariables = collect_metavariables(matcher);
            let has_token_list = metavariables.values().any(|declared| declared.kind == "tt" && declared.depth > 0);
            let sensitivity = match rules.len() {
                1 if has_expression_pattern(matcher) => TokenSensitivity::OutsideBlocks,
                1 => TokenSensitivity::None,
                _ if has_token_list || has_braces(matcher) => TokenSensitivity::OutsideFunctions,
                _ => TokenSensitivity::OutsideBlocks,
            };
            summary.sensitivity = summary.sensitivity.max(sensitivity);
            let (transcriber, repetitions) = rewrite_transcriber(transcriber, &metavariables);
            let block = parse_block(&transcriber);
            summary.has_product_code |= block.as_ref().is_none_or(|block| {
                block.stmts.iter().any(|statement| match statement {
                    syn::Stmt::Item(item) => is_product_item(item),
                    _ => !matches!(statement, syn::Stmt::Macro(_) | syn::Stmt::Expr(syn::Expr::Macro(_), _)),
                })
            });
            let is_expression = block.is_some_and(|block| match &block.stmts[..] {
                [syn::Stmt::Expr(value, _)] => {
                    let span = get_span(value);
                    !repetitions.iter().any(|repetition| repetition.span.contains(span))
                }
                statements => matches!(statements, [syn::Stmt::Macro(_)]),
            });
            summary.expands_to_statements |= !is_expression;
            summary.scan_group(&transcriber, None, &metavariables);
        }
        summary
    }

    /// Whether the arguments of a call are test code.
    pub fn generates_only_tests(&self) -> bool {
        self.has_tests && !self.has_product_code
    }

    /// Combines the summaries of two definitions with the same name.
    pub fn merge(&mut self, other: &RuleSummary) {
        self.sensitivity = self.sensitivity.max(other.sensitivity);
        self.expands_to_statements |= other.expands_to_statements;
        self.has_tests |= other.has_tests;
        self.has_product_code |= other.has_product_code;
        self.has_const_context |= other.has_const_context;
        other.receivers.iter().for_each(|(name, is_tt)| *self.receivers.entry(name.clone()).or_default() |= is_tt);
    }

    /// Adds the properties of `receiver`, the macro `name` in `receivers`. Returns whether any is new.
    pub fn inherit_from(&mut self, name: &str, receiver: &RuleSummary) -> bool {
        let get_properties =
            |this: &Self| (this.sensitivity, this.has_tests, this.has_product_code, this.has_const_context);
        let before = get_properties(self);
        if self.receivers[name] || receiver.sensitivity == TokenSensitivity::Everywhere {
            self.sensitivity = self.sensitivity.max(receiver.sensitivity);
        }
        self.has_tests |= receiver.has_tests;
        self.has_product_code |= receiver.has_product_code;
        self.has_const_context |= receiver.has_const_context;
        before != get_properties(self)
    }

    /// `callee` is the innermost macro whose arguments contain `group`.
    fn scan_group(&mut self, group: &Group, callee: Option<&str>, metavariables: &Metavariables) {
        let tokens = Vec::from_iter(group.stream());
        for (index, token) in tokens.iter().enumerate() {
            match (&tokens[..index], token) {
                ([.., TokenTree::Ident(name), bang], TokenTree::Group(arguments)) if is_punct(bang, '!') => {
                    self.scan_group(arguments, Some(&get_name(name)), metavariables)
                }
                ([.., hash], TokenTree::Group(attribute)) if is_punct(hash, '#') => {
                    self.has_tests |= attribute.stream().into_iter().any(|token| token.to_string() == "test")
                }
                (_, TokenTree::Group(inner)) => self.scan_group(inner, callee, metavariables),
                (_, TokenTree::Ident(keyword)) if keyword == "const" => {
                    // A whole item cannot become part of a constant.
                    self.has_const_context |= metavariables.values().any(|declared| declared.kind != "item")
                }
                (_, TokenTree::Ident(name)) => {
                    let Some((callee, declared)) = callee.zip(metavariables.get(&get_name(name))) else { continue };
                    let is_code = matches!(declared.kind.as_str(), "expr" | "expr_2021" | "block" | "stmt" | "item");
                    // The placeholder of `$($token)*` spans the repetition. A single `tt` is usually a name.
                    let is_token_list = declared.kind == "tt" && get_span(name).size() as usize > get_name(name).len();
                    if (is_code || is_token_list) && callee == "stringify" {
                        self.sensitivity = TokenSensitivity::Everywhere;
                    } else if is_code || declared.kind == "tt" {
                        *self.receivers.entry(callee.to_owned()).or_default() |= !is_code;
                    }
                }
                _ => {}
            }
        }
    }
}

/// Whether `matcher` accepts only some expressions, as `$size:literal` and `$index:ident < $end:expr` do.
fn has_expression_pattern(matcher: &Group) -> bool {
    let tokens = Vec::from_iter(matcher.stream());
    (0..tokens.len()).any(|index| match &tokens[index..] {
        [TokenTree::Group(inner), ..] => has_expression_pattern(inner),
        [TokenTree::Ident(kind), ..] if kind == "literal" => true,
        [TokenTree::Ident(kind), next, ..] if kind == "ident" => match next {
            TokenTree::Group(group) => group.delimiter() != Delimiter::Brace,
            TokenTree::Punct(punct) => "<>+-*/%.&|^$".contains(punct.as_char()),
            _ => false,
        },
        _ => false,
    })
}

fn is_product_item(item: &syn::Item) -> bool {
    let is_product = |attributes| !Attributes::from_syn(attributes).is_test;
    match item {
        syn::Item::Fn(function) => is_product(&function.attrs),
        syn::Item::Mod(module) => {
            is_product(&module.attrs)
                && module.content.as_ref().is_none_or(|(_, items)| items.iter().any(is_product_item))
        }
        _ => !matches!(item, syn::Item::Use(_) | syn::Item::Macro(_)),
    }
}

fn has_braces(group: &Group) -> bool {
    let is_match =
        |token| matches!(token, TokenTree::Group(inner) if inner.delimiter() == Delimiter::Brace || has_braces(&inner));
    group.stream().into_iter().any(is_match)
}
