//! Token-level analysis, which also covers macro bodies and the code blocks of doc comments.

use super::api_usage::ApiUsage;
use super::attributes::parse_predicates;
use super::body::MacroFamily;
use super::constant_names::ConstantNames;
use super::doc_comments::{collect_doc_comments, extract_code_blocks};
use super::limits;
use super::macro_names::classify_macro;
use super::macro_rules::RuleSummary;
use super::mentions::{Mention, MentionCollector};
use super::tokens::{get_name, get_span, is_keyword, is_punct};
use crate::cfg::Cfg;
use faultseed_model::Span;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use std::collections::{BTreeSet, HashSet};

#[derive(Default)]
pub struct TokenScan {
    pub literals: BTreeSet<String>,
    pub mentions: HashSet<Mention>,
    /// The spans of string literals and doc comments that contain `//`, in source order. Their text is not a comment.
    pub quoted_slashes: Vec<Span>,
    /// Calls in const contexts: constants, statics, array lengths, discriminants and const arguments.
    pub constant_calls: BTreeSet<(ConstVisibility, CallSite)>,
    pub const_functions: Vec<ConstFunction>,
    pub macros: Vec<MacroDefinition>,
    /// For each call of a non-standard macro: its name, its visibility, and a call that its arguments may make.
    pub macro_calls: BTreeSet<(String, ConstVisibility, CallSite)>,
    /// Names that may refer to a test function: those called without arguments or qualified by a module path.
    pub called_names: HashSet<String>,
    /// Names used as bare values. Most are variables, but one may be a function passed as an argument.
    pub passed_names: HashSet<String>,
    /// The paths in `#[doc = include_str!(..)]` attributes.
    pub included_docs: Vec<String>,
    pub api_usage: ApiUsage,
    pub constant_names: ConstantNames,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct CallSite {
    /// The callee's name. A macro name ends in `!`.
    pub name: String,
    pub call_form: CallForm,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum CallForm {
    Unqualified,
    Receiver,
    /// The type or module name before `::`.
    Qualifier(String),
    Unknown,
}

/// The code that can observe the value of a constant.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum ConstVisibility {
    #[default]
    Any,
    /// The constant is declared in the body of the `#[test]` function with this name.
    Test(String),
    Doctest,
}

pub struct ConstFunction {
    pub name: String,
    /// For a macro, the span of its rules. `None` in a doc comment.
    pub body: Option<Span>,
    pub calls: BTreeSet<CallSite>,
}

pub struct MacroDefinition {
    pub name: String,
    /// The macro may expand its arguments in a const context.
    pub evaluates_arguments: bool,
    /// The macro's `cfg` conditions, if it does nothing but add them to items.
    pub conditions: Option<Vec<Cfg>>,
    /// `None` in a doc comment.
    pub summary: Option<RuleSummary>,
}

impl TokenScan {
    pub fn from_tokens(tokens: TokenStream) -> TokenScan {
        let mut scanner = Scanner::default();
        scanner.scan_source(tokens.clone());
        collect_doc_comments(tokens).iter().for_each(|comment| scanner.scan.scan_markdown(&comment.markdown));
        scanner.scan
    }

    /// Scans the code blocks of `markdown` as doctests.
    pub fn scan_markdown(&mut self, markdown: &str) {
        let mut scanner = Scanner {
            scan: std::mem::take(self),
            in_docs: true,
            visibility: ConstVisibility::Doctest,
            ..Scanner::default()
        };
        for block in extract_code_blocks(markdown) {
            scanner.scan.api_usage.scan_doctest(&block.info, &block.code);
            if let Some(tokens) =
                block.code.parse().ok().filter(|tokens: &TokenStream| limits::check_nesting(tokens.clone()).is_ok())
            {
                scanner.scan_source(tokens);
            }
        }
        *self = scanner.scan;
    }
}

#[derive(Default)]
struct Scanner {
    scan: TokenScan,
    in_docs: bool,
    in_thread_local: bool,
    visibility: ConstVisibility,
    /// The macro whose definition is being scanned.
    current_macro: Option<MacroDefinition>,
}

impl Scanner {
    fn scan_source(&mut self, tokens: TokenStream) {
        MentionCollector { found: &mut self.scan.mentions, in_doctest: self.in_docs }.collect_mentions(tokens.clone());
        self.scan.api_usage.scan_source(tokens.clone());
        self.scan.constant_names.scan_source(tokens.clone(), self.in_docs);
        self.scan_tokens(tokens);
    }

    fn scan_tokens(&mut self, tokens: TokenStream) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..index], &tokens[index + 1..]);
            match token {
                TokenTree::Literal(_) => {
                    let text = self.scan_string_literal(token);
                    self.scan.literals.extend(text);
                }
                TokenTree::Group(group) => self.scan_group(group, before, after),
                TokenTree::Ident(_)
                    if before.last().is_some_and(|punct| is_punct(punct, '\'') || is_punct(punct, '*')) => {}
                TokenTree::Ident(ident) if ident == "const" => self.scan_const(before, after),
                TokenTree::Ident(ident) if ident == "static" => self.scan_static(after),
                TokenTree::Ident(ident) if ident == "enum" => {
                    self.record_const_calls(find_first_block(after).map(Group::stream))
                }
                // A doctest is a separate crate, so it cannot call a test function.
                TokenTree::Ident(name) if !self.in_docs => self.record_name(name, before, after),
                _ => {}
            }
        }
    }

    /// Records `name` if it may refer to a free function without parameters.
    fn record_name(&mut self, name: &syn::Ident, before: &[TokenTree], after: &[TokenTree]) {
        let is_call = match after.first() {
            Some(TokenTree::Group(group))
                if group.delimiter() == Delimiter::Parenthesis && group.stream().is_empty() =>
            {
                true
            }
            Some(TokenTree::Group(_)) => return,
            Some(punct) if [':', '!', '.'].iter().any(|character| is_punct(punct, *character)) => return,
            _ => false,
        };
        let is_type = |name: &syn::Ident| get_name(name).starts_with(char::is_uppercase);
        let names = match before {
            [.., TokenTree::Ident(ident)] if ident == "fn" => return,
            [.., dot] if is_punct(dot, '.') => return,
            [.., TokenTree::Ident(owner), _, colon] if is_punct(colon, ':') && is_type(owner) => return,
            [.., first, second] if is_punct(first, ':') && is_punct(second, ':') => &mut self.scan.called_names,
            _ if is_call => &mut self.scan.called_names,
            _ => &mut self.scan.passed_names,
        };
        names.insert(get_name(name));
    }

    fn scan_string_literal(&mut self, token: &TokenTree) -> Option<String> {
        let TokenTree::Literal(literal) = token else { return None };
        let text = match syn::Lit::new(literal.clone()) {
            syn::Lit::Str(text) => text.value(),
            syn::Lit::ByteStr(bytes) => String::from_utf8_lossy(&bytes.value()).into_owned(),
            syn::Lit::CStr(text) => text.value().to_string_lossy().into_owned(),
            _ => return None,
        };
        if !self.in_docs && text.contains("//") {
            self.scan.quoted_slashes.push(get_span(literal));
        }
        Some(text)
    }

    fn scan_group(&mut self, group: &Group, before: &[TokenTree], after: &[TokenTree]) {
        let inner: Vec<TokenTree> = group.stream().into_iter().collect();
        match (before, &inner[..]) {
            (_, [TokenTree::Ident(doc), equals, value @ ..]) if doc == "doc" && is_punct(equals, '=') => {
                return self.scan_doc_attribute(value);
            }
            ([.., TokenTree::Ident(name)], _) if name == "cfg_attr" => {
                let attributes = inner.split(|token| is_punct(token, ','));
                attributes.for_each(|attribute| match attribute {
                    [TokenTree::Ident(doc), _, value @ ..] if doc == "doc" => self.record_computed_docs(value),
                    _ => {}
                });
            }
            ([.., TokenTree::Ident(keyword), bang, TokenTree::Ident(name)], _)
                if keyword == "macro_rules" && is_punct(bang, '!') =>
            {
                return self.scan_macro_definition(get_name(name), get_span(group), &inner);
            }
            ([.., TokenTree::Ident(name), bang], _) if is_punct(bang, '!') && !is_keyword(name) => {
                return self.scan_macro_call(get_name(name), group);
            }
            _ => {}
        }
        let is_generic_argument =
            before.last().is_some_and(|punct| is_punct(punct, '<') || is_punct(punct, ',') || is_punct(punct, '='))
                && after.first().is_some_and(|punct| is_punct(punct, '>') || is_punct(punct, ','));
        match (group.delimiter(), inner.iter().position(|token| is_punct(token, ';'))) {
            (Delimiter::Bracket, Some(semicolon)) => self.record_const_calls(inner[semicolon..].iter().cloned()),
            (Delimiter::Brace, None) if is_generic_argument => self.record_const_calls(inner),
            _ => {}
        }
        let may_be_test_body = group.delimiter() == Delimiter::Brace
            && self.visibility == ConstVisibility::Any
            && self.current_macro.is_none();
        match may_be_test_body.then(|| find_test_name(before)).flatten() {
            Some(test) => {
                self.visibility = ConstVisibility::Test(test);
                self.scan_tokens(group.stream());
                self.visibility = ConstVisibility::Any;
            }
            None => self.scan_tokens(group.stream()),
        }
    }

    fn scan_doc_attribute(&mut self, value: &[TokenTree]) {
        match value {
            [literal] => drop(self.scan_string_literal(literal)),
            [.., TokenTree::Group(arguments)] => {
                self.record_computed_docs(value);
                self.scan_tokens(arguments.stream());
            }
            _ => {}
        }
    }

    /// Records the files and text in `value`, the macro call in a `doc` attribute.
    fn record_computed_docs(&mut self, value: &[TokenTree]) {
        for (index, token) in value.iter().enumerate() {
            match (&value[..index], token) {
                ([.., TokenTree::Ident(name), _], TokenTree::Group(arguments)) if name == "include_str" => {
                    match syn::parse2::<syn::LitStr>(arguments.stream()) {
                        Ok(path) => self.scan.included_docs.push(path.value()),
                        Err(_) => self.scan.api_usage.has_merge_sensitive_doctest = true,
                    }
                }
                (_, TokenTree::Group(group)) => self.record_computed_docs(&Vec::from_iter(group.stream())),
                // A fragment of `concat!` may be part of any kind of doctest.
                (_, TokenTree::Literal(literal)) if value.len() > 1 => {
                    if let syn::Lit::Str(text) = syn::Lit::new(literal.clone()) {
                        self.scan.api_usage.scan_doctest("should_panic", &text.value());
                    }
                }
                _ => {}
            }
        }
    }

    fn scan_macro_definition(&mut self, name: String, span: Span, rules: &[TokenTree]) {
        let call_name = format!("{name}!");
        let summary = (!self.in_docs).then(|| RuleSummary::from_rules(rules.iter().cloned().collect()));
        let definition =
            MacroDefinition { name, evaluates_arguments: false, conditions: parse_item_conditions(rules), summary };
        let outer = self.current_macro.replace(definition);
        self.scan_tokens(rules.iter().cloned().collect());
        // A macro invoked in a const context evaluates the calls in its rules, like a `const fn`.
        let mut calls = BTreeSet::new();
        collect_calls(rules.iter().cloned().collect(), false, &mut calls);
        self.scan.const_functions.push(ConstFunction { name: call_name, body: (!self.in_docs).then_some(span), calls });
        self.scan.macros.extend(std::mem::replace(&mut self.current_macro, outer));
    }

    fn scan_macro_call(&mut self, name: String, arguments: &Group) {
        let is_inert = !matches!(classify_macro(&name), MacroFamily::Unknown | MacroFamily::Data)
            || matches!(
                name.as_str(),
                "cfg_if" | "cfg_select" | "lazy_static" | "thread_local" | "stringify" | "concat"
            );
        if !is_inert {
            let mut calls = BTreeSet::new();
            let forwards_arguments = collect_calls(arguments.stream(), true, &mut calls);
            self.scan.macro_calls.extend(calls.into_iter().map(|call| (name.clone(), self.visibility.clone(), call)));
            if let Some(definition) = self.current_macro.as_mut().filter(|definition| definition.name != name) {
                definition.evaluates_arguments |= forwards_arguments;
            }
        }
        let outer = std::mem::replace(&mut self.in_thread_local, name == "thread_local");
        self.scan_tokens(arguments.stream());
        self.in_thread_local = outer;
    }

    fn scan_const(&mut self, before: &[TokenTree], after: &[TokenTree]) {
        let function = after.iter().take(5).position(|token| matches!(token, TokenTree::Ident(ident) if ident == "fn"));
        let names_item = after.get(1).is_some_and(|colon| is_punct(colon, ':'));
        let is_parameter = before.last().is_some_and(|punct| is_punct(punct, '<') || is_punct(punct, ','));
        match (after, function) {
            ([TokenTree::Group(block), ..], _) => self.record_const_calls(block.stream()),
            (_, Some(keyword)) if !names_item => match (after.get(keyword + 1), find_first_block(after)) {
                (Some(TokenTree::Ident(name)), Some(body)) => {
                    let mut calls = BTreeSet::new();
                    self.record_metavariables(collect_calls(body.stream(), false, &mut calls));
                    let body = (!self.in_docs).then(|| get_span(body));
                    self.scan.const_functions.push(ConstFunction { name: get_name(name), body, calls });
                }
                // The function's name is a metavariable, so its callers are unknown.
                (_, body) => {
                    // Without a block, the body is a metavariable too.
                    self.record_metavariables(body.is_none());
                    self.record_const_calls(body.map(Group::stream))
                }
            },
            _ if is_parameter => {}
            _ => self.record_const_calls(take_until(after, ';').iter().cloned()),
        }
    }

    fn scan_static(&mut self, after: &[TokenTree]) {
        let item = take_until(after, ';');
        let is_lazy = matches!(item, [TokenTree::Ident(ident), ..] if ident == "ref");
        if !is_lazy && !self.in_thread_local {
            self.record_const_calls(item.iter().cloned());
        }
    }

    fn record_const_calls<Tokens>(&mut self, tokens: impl IntoIterator<Item = Tokens>)
    where
        TokenStream: FromIterator<Tokens>,
    {
        let mut calls = BTreeSet::new();
        let has_metavariables = collect_calls(tokens.into_iter().collect(), false, &mut calls);
        self.scan.constant_calls.extend(calls.into_iter().map(|call| (self.visibility.clone(), call)));
        self.record_metavariables(has_metavariables);
    }

    fn record_metavariables(&mut self, found: bool) {
        if let Some(definition) = &mut self.current_macro {
            definition.evaluates_arguments |= found;
        }
    }
}

/// Returns the name of the `#[test]` function whose body follows the tokens `before`.
fn find_test_name(before: &[TokenTree]) -> Option<String> {
    let mut head = before.iter().rev().take_while(|token| match token {
        TokenTree::Group(group) => group.delimiter() != Delimiter::Brace,
        _ => !is_punct(token, ';'),
    });
    let keyword_distance = head.position(|token| matches!(token, TokenTree::Ident(ident) if ident == "fn"))?;
    let is_test =
        head.any(|token| matches!(token, TokenTree::Group(attribute) if attribute.stream().to_string() == "test"));
    match before.get(before.len() - keyword_distance) {
        Some(TokenTree::Ident(name)) if is_test => Some(get_name(name)),
        _ => None,
    }
}

/// Adds the calls in `tokens` to `calls`, and returns whether `tokens` contain a metavariable. If `in_macro` is set,
/// every bare name counts as a call.
fn collect_calls(tokens: TokenStream, in_macro: bool, calls: &mut BTreeSet<CallSite>) -> bool {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut has_metavariables = false;
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => {
                let in_macro = in_macro || index > 0 && is_punct(&tokens[index - 1], '!');
                has_metavariables |= collect_calls(group.stream(), in_macro, calls);
            }
            TokenTree::Ident(name) => {
                let is_called = match &tokens[index + 1..] {
                    [TokenTree::Group(arguments), ..] => arguments.delimiter() == Delimiter::Parenthesis,
                    [bang, TokenTree::Group(_), ..] if is_punct(bang, '!') => {
                        calls.insert(CallSite { name: format!("{}!", get_name(name)), call_form: CallForm::Unknown });
                        false
                    }
                    [colon, _, angle, ..] => is_punct(colon, ':') && is_punct(angle, '<'),
                    _ => false,
                };
                let call_form = match &tokens[..index] {
                    [.., dollar, TokenTree::Ident(_), _, colon] if is_punct(dollar, '$') && is_punct(colon, ':') => {
                        CallForm::Unknown
                    }
                    [.., TokenTree::Ident(qualifier), first, second]
                        if is_punct(first, ':') && is_punct(second, ':') =>
                    {
                        CallForm::Qualifier(get_name(qualifier))
                    }
                    [.., first, second] if is_punct(first, ':') && is_punct(second, ':') => CallForm::Unknown,
                    [.., first, second] if is_punct(first, '.') && is_punct(second, '.') => CallForm::Unqualified,
                    [.., dot] if is_punct(dot, '.') => CallForm::Receiver,
                    _ if is_called => CallForm::Unqualified,
                    _ => CallForm::Unknown,
                };
                if is_called || in_macro {
                    calls.insert(CallSite { name: get_name(name), call_form });
                }
            }
            _ => {
                let names_crate = matches!(tokens.get(index + 1), Some(TokenTree::Ident(ident)) if ident == "crate");
                has_metavariables |= is_punct(token, '$') && !names_crate;
            }
        }
    }
    has_metavariables
}

/// Returns the `cfg` conditions of a macro whose only rule is `($($item:item)*) => { $(#[..] $item)* }`.
fn parse_item_conditions(rules: &[TokenTree]) -> Option<Vec<Cfg>> {
    let ([TokenTree::Group(matcher), _, _, TokenTree::Group(output)]
    | [TokenTree::Group(matcher), _, _, TokenTree::Group(output), _]) = rules
    else {
        return None;
    };
    let repeated = |group: &Group| match &group.stream().into_iter().collect::<Vec<_>>()[..] {
        [dollar, TokenTree::Group(repetition), _] if is_punct(dollar, '$') => {
            Some(repetition.stream().into_iter().collect::<Vec<_>>())
        }
        _ => None,
    };
    if !matches!(&repeated(matcher)?[..], [_, _, _, TokenTree::Ident(fragment)] if fragment == "item") {
        return None;
    }
    let mut conditions = Vec::new();
    for pair in repeated(output)?.chunks(2) {
        match pair {
            [dollar, TokenTree::Ident(_)] if is_punct(dollar, '$') => {}
            [hash, TokenTree::Group(attribute)] if is_punct(hash, '#') => {
                if let [TokenTree::Ident(name), TokenTree::Group(arguments)] =
                    &attribute.stream().into_iter().collect::<Vec<_>>()[..]
                    && name == "cfg"
                {
                    conditions.extend(parse_predicates(arguments.stream()));
                }
            }
            _ => return None,
        }
    }
    Some(conditions)
}

fn take_until(tokens: &[TokenTree], expected: char) -> &[TokenTree] {
    &tokens[..tokens.iter().position(|token| is_punct(token, expected)).unwrap_or(tokens.len())]
}

fn find_first_block(tokens: &[TokenTree]) -> Option<&Group> {
    tokens.iter().take_while(|token| !is_punct(token, ';')).find_map(|token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Some(group),
        _ => None,
    })
}
