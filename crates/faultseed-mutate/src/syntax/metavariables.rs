//! Rewrites the transcriber of a `macro_rules!` rule to tokens that syn can parse. Every token keeps its span.
//!
//! A metavariable becomes a placeholder of its fragment kind, and a repetition becomes one copy of its content.

use super::tokens::{METAVARIABLE_SUFFIX, get_name, get_span, is_punct, join_spans};
use faultseed_model::Span;
use proc_macro2::{Delimiter, Group, Ident, Punct, Spacing, TokenStream, TokenTree};
use std::collections::HashMap;

/// The declaration of a metavariable in a matcher.
pub struct Metavariable {
    /// The fragment specifier, such as `expr`.
    pub kind: String,
    /// The number of repetitions around the declaration.
    pub depth: usize,
}

/// Keyed by name, including the `$`.
pub type Metavariables = HashMap<String, Metavariable>;

/// A `$( .. )*` in a transcriber.
#[derive(Clone, Debug)]
pub struct Repetition {
    pub span: Span,
    /// The uses of the metavariables that determine the number of repeats.
    pub repeating_uses: Vec<Span>,
}

/// Returns the matcher and the transcriber of each rule.
pub fn split_rules(rules: TokenStream) -> Vec<(Group, Group)> {
    let to_group = |token| if let TokenTree::Group(group) = token { Some(group) } else { None };
    let mut groups = rules.into_iter().filter_map(to_group);
    std::iter::from_fn(|| groups.next().zip(groups.next())).collect()
}

pub fn collect_metavariables(matcher: &Group) -> Metavariables {
    fn visit_group(group: &Group, depth: usize, found: &mut Metavariables) {
        let tokens = Vec::from_iter(group.stream());
        for (index, token) in tokens.iter().enumerate() {
            match (&tokens[..index], token) {
                (before, TokenTree::Group(inner)) => visit_group(
                    inner,
                    depth + usize::from(before.last().is_some_and(|last| is_punct(last, '$'))),
                    found,
                ),
                ([.., dollar, TokenTree::Ident(name), _], TokenTree::Ident(kind)) if is_punct(dollar, '$') => {
                    found.insert(format!("${}", get_name(name)), Metavariable { kind: kind.to_string(), depth });
                }
                _ => {}
            }
        }
    }
    let mut found = Metavariables::new();
    visit_group(matcher, 0, &mut found);
    found
}

/// Returns the rewritten `transcriber`, and its repetitions.
pub fn rewrite_transcriber(transcriber: &Group, metavariables: &Metavariables) -> (Group, Vec<Repetition>) {
    let mut rewriter = Rewriter { metavariables, repetitions: Vec::new(), open_repetitions: Vec::new() };
    (rewriter.rewrite_group(transcriber), rewriter.repetitions)
}

/// Extends `span` so that each of `repetitions` contains it, is contained in it, or is disjoint from it.
pub fn balance_span(mut span: Span, repetitions: &[Repetition]) -> Span {
    for repetition in repetitions {
        if repetition.span.overlaps(span) && !repetition.span.contains(span) {
            span = Span { start: span.start.min(repetition.span.start), end: span.end.max(repetition.span.end) };
        }
    }
    span
}

struct Rewriter<'a> {
    metavariables: &'a Metavariables,
    repetitions: Vec<Repetition>,
    /// The indices of the repetitions around the current token, outermost first.
    open_repetitions: Vec<usize>,
}

impl Rewriter<'_> {
    fn rewrite_group(&mut self, group: &Group) -> Group {
        let mut tokens = Vec::new();
        self.flatten_tokens(group.stream(), &mut tokens);
        let mut output = Vec::with_capacity(tokens.len());
        for (index, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Ident(name) if let Some(declared) = self.metavariables.get(&get_name(name)) => {
                    let position = Position { before: &output, after: &tokens[index + 1..], group: group.delimiter() };
                    output.extend(create_placeholder(name, &declared.kind, position));
                }
                _ => output.push(token.clone()),
            }
        }
        create_group(group.delimiter(), output, group.span())
    }

    /// Appends `tokens` to `output` with each metavariable as one identifier, and without repetition syntax.
    fn flatten_tokens(&mut self, tokens: TokenStream, output: &mut Vec<TokenTree>) {
        let tokens = Vec::from_iter(tokens);
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            let join = |last: &TokenTree| first.span().join(last.span()).unwrap_or(first.span());
            rest = after;
            match (first, after) {
                (dollar, [last @ TokenTree::Ident(name), after @ ..]) if is_punct(dollar, '$') => {
                    output.push(self.rewrite_metavariable(name, join(last)).into());
                    rest = after;
                }
                (dollar, [TokenTree::Group(content), after @ ..])
                    if is_punct(dollar, '$')
                        && let Some(index) = after.iter().take(4).position(is_repetition_operator) =>
                {
                    let span = join_spans(get_span(dollar), get_span(&after[index]));
                    let is_list = after[..index].iter().all(|token| is_punct(token, ',') || is_punct(token, ';'));
                    self.open_repetitions.push(self.repetitions.len());
                    self.repetitions.push(Repetition { span, repeating_uses: Vec::new() });
                    let mut content_tokens = Vec::new();
                    self.flatten_tokens(content.stream(), &mut content_tokens);
                    self.open_repetitions.pop();
                    if let ([TokenTree::Ident(name)], 0) = (&mut content_tokens[..], index)
                        && self.metavariables.get(&get_name(name)).is_some_and(|declared| declared.kind == "tt")
                    {
                        // One repeat of `$($token)*` is not an expression or a statement, so nothing may wrap it.
                        name.set_span(join(&after[index]));
                    }
                    // With an operator as the separator, one copy has a different precedence than several.
                    match is_list || content_tokens.len() > 1 && !is_arithmetic(&after[..index]) {
                        true => output.extend(content_tokens),
                        false => output.push(create_identifier("_", join(&after[index])).into()),
                    }
                    rest = &after[index + 1..];
                }
                // An attribute with a metavariable may not parse, and its meaning is unknown.
                (TokenTree::Group(attribute), _)
                    if output.last().is_some_and(|last| is_punct(last, '#')) && has_dollar(attribute) =>
                {
                    self.rewrite_group(attribute);
                    let name = create_identifier("_", attribute.span()).into();
                    output.push(create_group(Delimiter::Bracket, vec![name], attribute.span()).into());
                }
                (TokenTree::Group(group), _) => output.push(self.rewrite_group(group).into()),
                _ => output.push(first.clone()),
            }
        }
    }

    fn rewrite_metavariable(&mut self, name: &Ident, span: proc_macro2::Span) -> Ident {
        if name == "crate" {
            return Ident::new("crate", span);
        }
        let depth = self.metavariables.get(&format!("${}", get_name(name))).map_or(0, |declared| declared.depth);
        for index in self.open_repetitions.iter().take(depth) {
            self.repetitions[*index].repeating_uses.push(span.byte_range().into());
        }
        create_identifier(&get_name(name), span)
    }
}

/// The tokens around a metavariable, and the delimiter of their group.
#[derive(Clone, Copy)]
struct Position<'a> {
    before: &'a [TokenTree],
    after: &'a [TokenTree],
    group: Delimiter,
}

impl Position<'_> {
    fn is_label(self) -> bool {
        match (self.before, self.after) {
            ([.., TokenTree::Ident(jump)], _) if jump == "continue" => true,
            (_, [colon, TokenTree::Ident(keyword), ..]) => {
                is_punct(colon, ':') && ["loop", "while", "for"].iter().any(|name| keyword == name)
            }
            _ => false,
        }
    }

    /// Whether the metavariable is between two operands.
    fn is_operator(self) -> bool {
        let is_operand = |token: &TokenTree| match token {
            TokenTree::Ident(name) => name == "self" || syn::parse2::<Ident>(token.clone().into()).is_ok(),
            TokenTree::Group(group) => group.delimiter() == Delimiter::Parenthesis,
            TokenTree::Literal(_) => true,
            TokenTree::Punct(_) => false,
        };
        let starts_operand = |token: &TokenTree| is_operand(token) || is_punct(token, '*');
        self.before.last().is_some_and(is_operand) && self.after.first().is_some_and(starts_operand)
    }

    /// Whether the metavariable is a whole statement or item that has no semicolon.
    fn is_whole_statement(self, kind: &str) -> bool {
        let is_at_start = match self.before {
            [.., TokenTree::Group(group)] => group.delimiter() != Delimiter::Parenthesis,
            [.., last] => is_punct(last, ';'),
            [] => true,
        };
        let is_at_end = match self.after {
            [TokenTree::Ident(next), ..] => next != "as",
            [next, ..] => is_punct(next, '#'),
            [] => kind == "tt",
        };
        self.group == Delimiter::Brace && is_at_start && is_at_end
    }
}

fn create_placeholder(name: &Ident, kind: &str, position: Position<'_>) -> Vec<TokenTree> {
    let span = name.span();
    let create_punct = |character, spacing| {
        let mut punct = Punct::new(character, spacing);
        punct.set_span(span);
        TokenTree::Punct(punct)
    };
    let create_block = |content| create_group(Delimiter::Brace, content, span).into();
    // A macro call with braces is valid as an item, a statement and an expression.
    let create_call = || vec![name.clone().into(), create_punct('!', Spacing::Alone), create_block(Vec::new())];
    match kind {
        "vis" => vec![Ident::new("pub", span).into()],
        "block" => vec![create_block(vec![name.clone().into()])],
        "item" | "stmt" => create_call(),
        _ if kind == "lifetime" || position.is_label() => vec![create_punct('\'', Spacing::Joint), name.clone().into()],
        // The operator with the highest precedence, so that no operand of a neighboring one is wrapped on its own.
        "tt" if position.is_operator() => vec![create_punct('*', Spacing::Alone)],
        "expr" | "expr_2021" | "tt" if position.is_whole_statement(kind) => create_call(),
        _ => vec![name.clone().into()],
    }
}

fn create_identifier(name: &str, span: proc_macro2::Span) -> Ident {
    Ident::new(&format!("{}{METAVARIABLE_SUFFIX}", name.trim_start_matches('$')), span)
}

fn create_group(delimiter: Delimiter, tokens: Vec<TokenTree>, span: proc_macro2::Span) -> Group {
    let mut group = Group::new(delimiter, tokens.into_iter().collect());
    group.set_span(span);
    group
}

fn is_repetition_operator(token: &TokenTree) -> bool {
    "*+?".chars().any(|operator| is_punct(token, operator))
}

/// `&&` and `||` bind less tightly than the operators in a typical operand.
fn is_arithmetic(separator: &[TokenTree]) -> bool {
    !matches!(separator, [first, _] if is_punct(first, '&') || is_punct(first, '|'))
}

fn has_dollar(group: &Group) -> bool {
    group.stream().into_iter().any(|token| match &token {
        TokenTree::Group(inner) => has_dollar(inner),
        _ => is_punct(&token, '$'),
    })
}
