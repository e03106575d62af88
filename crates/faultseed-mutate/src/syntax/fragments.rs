//! Finds the Rust code among the tokens of a macro call or rule, whose grammar is unknown.
//!
//! The tokens are divided at separators, and each part is parsed as an item, a pattern or an expression. Groups in the
//! remaining tokens are searched in the same way.

use super::attributes::Attributes;
use super::cfg_branches::parse_cfg_branches;
use super::executable::{has_code_tokens, is_executable, is_executable_call};
use super::macro_names::is_cfg_selection;
use super::tokens::{get_last_segment, get_span, is_punct, join_spans};
use faultseed_model::Span;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Expr, Stmt, Token, token};

pub struct Fragment {
    /// The attributes that precede the fragment or a group around it.
    pub attributes: Attributes,
    pub syntax: FragmentSyntax,
}

pub enum FragmentSyntax {
    /// An expression that the macro may evaluate any number of times, or inspect.
    Operand(Expr),
    /// An expression after `=>`, or a jump.
    Branch(Expr),
    /// The only content of a pair of braces.
    Braced(Expr),
    /// The content of a group. `is_nested` is false for the group that delimits the call or rule.
    Statements {
        block: syn::Block,
        is_nested: bool,
    },
    Pattern(syn::Pat),
    Item(syn::Item),
    /// A function whose signature is not valid Rust.
    Function {
        name: syn::Ident,
        start: Span,
        is_const: bool,
        block: syn::Block,
    },
    /// A `static` that is initialized on first use.
    LazyStatic {
        name: syn::Ident,
        ty: syn::Type,
        value: Expr,
    },
    /// Tokens outside groups that were not parsed.
    Tokens(Vec<TokenTree>),
}

impl FragmentSyntax {
    /// Whether the fragment is a number, a character, or a tuple or array without code, like a row of a table.
    pub fn is_data_value(&self) -> bool {
        let (Self::Operand(value) | Self::Branch(value)) = self else { return false };
        matches!(value, Expr::Lit(_) | Expr::Tuple(_) | Expr::Array(_)) && !is_string(value) && !is_executable(value)
    }

    pub fn get_span(&self) -> Span {
        match self {
            Self::Operand(value) | Self::Branch(value) | Self::Braced(value) => get_span(value),
            Self::Statements { block, .. } => get_span(&block.brace_token.span),
            Self::Pattern(pattern) => get_span(pattern),
            Self::Item(item) => get_span(item),
            Self::Function { start, block, .. } => join_spans(*start, get_span(&block.brace_token.span)),
            Self::LazyStatic { name, value, .. } => join_spans(get_span(name), get_span(value)),
            Self::Tokens(tokens) => get_span(&TokenStream::from_iter(tokens.iter().cloned())),
        }
    }
}

pub fn is_string(value: &Expr) -> bool {
    matches!(value, Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(_) | syn::Lit::ByteStr(_), .. }))
}

/// Whether the macro `name` initializes a `static` on first use, although it is written without `ref`.
pub fn has_lazy_statics(name: &str) -> bool {
    name == "thread_local"
}

/// Returns the fragments of the arguments of `call`, in source order.
pub fn parse_call(call: &syn::Macro) -> Vec<Fragment> {
    let name = get_last_segment(&call.path);
    let mut finder = FragmentFinder { has_lazy_statics: has_lazy_statics(&name), ..FragmentFinder::default() };
    if is_cfg_selection(&name) {
        for (condition, branch) in parse_cfg_branches(call.tokens.clone()) {
            finder.attributes = Attributes::from_condition(condition);
            finder.search_braces(&branch);
        }
        return finder.fragments;
    }
    // `[0; count]` is not a list of statements.
    let may_be_statements = matches!(call.delimiter, syn::MacroDelimiter::Brace(_))
        || call.tokens.clone().into_iter().last().is_some_and(|token| is_punct(&token, ';'));
    let statements = may_be_statements.then(|| syn::Block::parse_within.parse2(call.tokens.clone()).ok()).flatten();
    let block =
        statements.map(|stmts| syn::Block { brace_token: token::Brace { span: *call.delimiter.span() }, stmts });
    match block.filter(is_statement_list) {
        Some(block) => finder.add_fragment(FragmentSyntax::Statements { block, is_nested: false }),
        None => finder.search_tokens(call.tokens.clone()),
    }
    finder.fragments
}

/// Returns the fragments of a transcriber or of a `cfg` branch.
pub fn parse_branch(branch: &Group) -> Vec<Fragment> {
    let mut finder = FragmentFinder::default();
    finder.search_braces(branch);
    finder.fragments
}

/// Parses `tokens` as a list of module items, `impl` items or trait items.
pub fn parse_items<Item: Parse>(tokens: TokenStream) -> Option<Vec<Item>> {
    let parse_all =
        |input: ParseStream<'_>| std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse())).collect();
    parse_all.parse2(tokens).ok()
}

/// Parses the content of `group` as a block that has the span of `group`.
pub fn parse_block(group: &Group) -> Option<syn::Block> {
    let stmts = syn::Block::parse_within.parse2(group.stream()).ok()?;
    Some(syn::Block { brace_token: token::Brace { span: group.delim_span() }, stmts })
}

/// Whether `block` stands for a metavariable, so that its only token has the span of the block.
pub fn is_placeholder(block: &syn::Block) -> bool {
    matches!(&block.stmts[..], [Stmt::Expr(Expr::Path(name), None)] if get_span(name) == get_span(&block.brace_token.span))
}

/// Whether `block` has a statement that is not an item, and is more than a tail expression.
fn is_statement_list(block: &syn::Block) -> bool {
    !matches!(&block.stmts[..], [Stmt::Expr(_, None)]) && block.stmts.iter().any(is_executable_statement)
}

/// A macro call is not counted, because it may expand to an item.
pub fn is_executable_statement(statement: &Stmt) -> bool {
    match statement {
        Stmt::Local(_) => true,
        Stmt::Expr(value, _) => is_executable(value),
        Stmt::Macro(call) => is_executable_call(&call.mac),
        Stmt::Item(_) => false,
    }
}

/// Whether `tokens`, which no parser accepted, look like executable code.
pub fn find_unparsed_code(tokens: &[TokenTree]) -> Option<Span> {
    has_code_tokens(tokens).then(|| join_spans(get_span(&tokens[0]), get_span(&tokens[tokens.len() - 1])))
}

#[derive(Default)]
struct FragmentFinder {
    fragments: Vec<Fragment>,
    attributes: Attributes,
    has_lazy_statics: bool,
}

impl FragmentFinder {
    fn add_fragment(&mut self, syntax: FragmentSyntax) {
        self.fragments.push(Fragment { attributes: self.attributes.clone(), syntax });
    }

    fn search_tokens(&mut self, tokens: TokenStream) {
        let outer = self.attributes.clone();
        let search = |input: ParseStream<'_>| {
            let mut previous = PartEnd::Terminated;
            while !input.is_empty() {
                previous = self.parse_part(input, previous)?;
                if previous == PartEnd::Terminated {
                    self.attributes = outer.clone();
                }
            }
            Ok(())
        };
        // `parse_part` accepts any token, so the parser cannot fail.
        _ = search.parse2(tokens);
        self.attributes = outer;
    }

    /// Consumes at least one token.
    fn parse_part(&mut self, input: ParseStream<'_>, previous: PartEnd) -> syn::Result<PartEnd> {
        if input.peek(Token![=>]) {
            return input.parse::<Token![=>]>().map(|_| PartEnd::Arrow);
        }
        if input.peek(Token![,]) || input.peek(Token![;]) {
            return input.parse::<TokenTree>().map(|_| PartEnd::Terminated);
        }
        if let Some(attributes) = try_parse(input, syn::Attribute::parse_outer).filter(|found| !found.is_empty()) {
            self.attributes = self.attributes.merge(&Attributes::from_syn(&attributes));
            return Ok(PartEnd::Continued);
        }
        if try_parse(input, syn::Attribute::parse_inner).is_some_and(|found| !found.is_empty()) {
            return Ok(PartEnd::Continued);
        }
        if let Some(syntax) = self.parse_declaration(input) {
            self.add_fragment(syntax);
            return Ok(PartEnd::Terminated);
        }
        if !matches!(previous, PartEnd::Arrow | PartEnd::Pattern)
            && let Some(pattern) = try_parse(input, parse_binding_pattern)
        {
            self.add_fragment(FragmentSyntax::Pattern(pattern));
            return Ok(PartEnd::Pattern);
        }
        let Some(value) = try_parse(input, parse_whole_expression) else { return self.skip_tokens(input) };
        let is_jump = matches!(value, Expr::Return(_) | Expr::Break(_) | Expr::Continue(_));
        self.add_fragment(match previous == PartEnd::Arrow || is_jump {
            true => FragmentSyntax::Branch(value),
            false => FragmentSyntax::Operand(value),
        });
        Ok(PartEnd::Continued)
    }

    fn parse_declaration(&self, input: ParseStream<'_>) -> Option<FragmentSyntax> {
        let parse_item = |input: ParseStream<'_>| match input.parse()? {
            syn::Item::Macro(call) if call.ident.is_none() => Err(input.error("may be an expression")),
            syn::Item::Verbatim(_) => Err(input.error("not valid Rust")),
            item => Ok(FragmentSyntax::Item(item)),
        };
        try_parse(input, |input| parse_lazy_static(input, self.has_lazy_statics))
            .or_else(|| try_parse(input, parse_item))
            .or_else(|| try_parse(input, parse_irregular_function))
    }

    /// Skips the tokens up to the next position at which an expression may start, and searches their groups.
    fn skip_tokens(&mut self, input: ParseStream<'_>) -> syn::Result<PartEnd> {
        let (mut skipped, mut end) = (Vec::new(), PartEnd::Continued);
        while !(input.is_empty() || input.peek(Token![,]) || input.peek(Token![;]) || input.peek(Token![=>])) {
            let is_path_separator = input.peek(Token![::]);
            let token: TokenTree = input.parse()?;
            if let TokenTree::Group(braces) = &token
                && braces.delimiter() == Delimiter::Brace
            {
                self.add_fragment(FragmentSyntax::Tokens(std::mem::take(&mut skipped)));
                self.search_braces(braces);
                end = PartEnd::Terminated;
                break;
            }
            let precedes_expression = match &token {
                TokenTree::Punct(punct) => !is_path_separator && ":=%?".contains(punct.as_char()),
                TokenTree::Ident(keyword) => ["if", "in", "while", "match"].iter().any(|name| keyword == name),
                TokenTree::Group(group) => {
                    self.search_tokens(group.stream());
                    false
                }
                TokenTree::Literal(_) => false,
            };
            skipped.push(token);
            if is_path_separator {
                skipped.push(input.parse()?);
            }
            if precedes_expression || is_at_item(input) {
                break;
            }
        }
        self.add_fragment(FragmentSyntax::Tokens(skipped));
        Ok(end)
    }

    fn search_braces(&mut self, braces: &Group) {
        match parse_block(braces) {
            Some(block) if is_placeholder(&block) => {}
            Some(block) if is_statement_list(&block) => {
                self.add_fragment(FragmentSyntax::Statements { block, is_nested: true })
            }
            Some(syn::Block { mut stmts, .. }) if matches!(stmts[..], [Stmt::Expr(_, None)]) => match stmts.pop() {
                // A second pair of braces is part of the macro's grammar, or a block.
                Some(Stmt::Expr(Expr::Block(_), _)) | None => self.search_tokens(braces.stream()),
                Some(Stmt::Expr(value, _)) if braces.delimiter() == Delimiter::None => {
                    self.add_fragment(FragmentSyntax::Branch(value))
                }
                Some(Stmt::Expr(value, _)) => self.add_fragment(FragmentSyntax::Braced(value)),
                Some(_) => {}
            },
            _ => self.search_tokens(braces.stream()),
        }
    }
}

/// What a part ends with. The preceding attributes apply to the next part too, unless it is `Terminated`.
#[derive(Clone, Copy, PartialEq)]
enum PartEnd {
    Arrow,
    Pattern,
    Continued,
    Terminated,
}

fn is_at_item(input: ParseStream<'_>) -> bool {
    let keywords = ["pub", "fn", "impl", "mod", "const", "static", "async", "unsafe"];
    input.peek(Token![#]) || input.cursor().ident().is_some_and(|(next, _)| keywords.iter().any(|name| next == name))
}

/// Consumes tokens only if `parse` succeeds.
fn try_parse<T>(input: ParseStream<'_>, parse: impl FnOnce(ParseStream<'_>) -> syn::Result<T>) -> Option<T> {
    let fork = input.fork();
    let syntax = parse(&fork).ok()?;
    input.advance_to(&fork);
    Some(syntax)
}

/// Parses `pattern =>` up to the arrow, or `pattern =` including the `=`.
fn parse_binding_pattern(input: ParseStream<'_>) -> syn::Result<syn::Pat> {
    let pattern = syn::Pat::parse_multi(input)?;
    if input.peek(Token![==]) {
        return Err(input.error("expected an expression"));
    }
    if !input.peek(Token![=>]) {
        input.parse::<Token![=]>()?;
    }
    Ok(pattern)
}

/// Rejects braces, whose content is searched separately, and an expression that is only a prefix of its part.
fn parse_whole_expression(input: ParseStream<'_>) -> syn::Result<Expr> {
    if input.peek(token::Brace) {
        return Err(input.error("expected an expression without braces"));
    }
    // In `match a {} _ => b`, the expression ends at the closing brace.
    let is_block_like = input.peek(Token![if]) || input.peek(Token![match]) || input.peek(Token![loop]);
    let value = if is_block_like { Expr::parse_with_earlier_boundary_rule(input) } else { Expr::parse(input) }?;
    let is_at_separator = match input.cursor().punct() {
        Some((punct, _)) => ",;:#".contains(punct.as_char()) || input.peek(Token![=>]),
        None => is_block_like || !input.peek(token::Paren),
    };
    if is_at_separator { Ok(value) } else { Err(input.error("expected a separator")) }
}

fn parse_lazy_static(input: ParseStream<'_>, is_ref_implied: bool) -> syn::Result<FragmentSyntax> {
    input.parse::<syn::Visibility>()?;
    input.parse::<Token![static]>()?;
    if !is_ref_implied {
        input.parse::<Token![ref]>()?;
    }
    let (name, _, ty) = (input.parse()?, input.parse::<Token![:]>()?, input.parse()?);
    input.parse::<Token![=]>()?;
    Ok(FragmentSyntax::LazyStatic { name, ty, value: input.parse()? })
}

/// Parses `fn name`, any tokens, and a block.
fn parse_irregular_function(input: ParseStream<'_>) -> syn::Result<FragmentSyntax> {
    let start = input.span().byte_range().into();
    input.parse::<syn::Visibility>()?;
    let is_const = input.parse::<Option<Token![const]>>()?.is_some();
    input.parse::<Option<Token![async]>>()?;
    input.parse::<Option<Token![unsafe]>>()?;
    input.parse::<Token![fn]>()?;
    let name = input.parse()?;
    while !input.peek(token::Brace) && !input.peek(Token![;]) {
        input.parse::<TokenTree>()?;
    }
    Ok(FragmentSyntax::Function { name, start, is_const, block: input.parse()? })
}
