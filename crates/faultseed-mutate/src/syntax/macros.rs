//! Lowers the arguments of a macro call in a function body.

use super::attributes::Attributes;
use super::body::{FragmentRole, Kind, MacroFamily, NodeId};
use super::executable::is_executable;
use super::fragments::{FragmentSyntax, find_unparsed_code, is_string, parse_call};
use super::initializers::MAX_TABLE_ROWS;
use super::lower::Lowering;
use super::macro_names::classify_macro;
use super::tokens::{get_last_segment, get_name, get_span, is_punct, join_spans};
use faultseed_model::Span;
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr, Token};

impl Lowering {
    pub fn lower_macro_call(&mut self, call: &syn::Macro) -> (Kind, Span) {
        let span = join_spans(get_span(&call.path), get_span(call.delimiter.span()));
        // All tokens of a metavariable's placeholder have the same span.
        if span == get_span(&call.path) {
            return (Kind::Opaque, span);
        }
        let name = get_last_segment(&call.path);
        let mut family = classify_macro(&name);
        let arguments = self.lower_standard_arguments(call, family).unwrap_or_else(|| {
            if family.is_instrumented() {
                family = MacroFamily::Unknown;
            }
            match family {
                MacroFamily::Data => self.lower_mentioned_locals(call.tokens.clone()),
                _ => self.with_scope(|this| this.lower_fragments(call)),
            }
        });
        (Kind::Macro { name, family, arguments }, span)
    }

    fn lower_standard_arguments(&mut self, call: &syn::Macro, family: MacroFamily) -> Option<Vec<NodeId>> {
        let parse_list = || call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).ok();
        match family {
            MacroFamily::Format => {
                let arguments = parse_list()?;
                let template = arguments.iter().position(|argument| matches!(argument, Expr::Lit(_) | Expr::Macro(_)));
                let values = arguments.iter().enumerate().filter(|(index, _)| Some(*index) != template);
                Some(self.lower_expressions(values.map(|(_, argument)| match argument {
                    Expr::Assign(named) => &*named.right,
                    _ => argument,
                })))
            }
            MacroFamily::Vec | MacroFamily::Try => match parse_list() {
                Some(elements) => Some(self.lower_expressions(&elements)),
                None => Some(self.lower_expressions(&call.parse_body_with(parse_repeat_arguments).ok()?)),
            },
            MacroFamily::Matches => {
                let (value, pattern) = call.parse_body_with(parse_matches_arguments).ok()?;
                Some(vec![self.lower_expression(&value), self.lower_arm(&[], &pattern, None)])
            }
            _ => None,
        }
    }

    fn lower_fragments(&mut self, call: &syn::Macro) -> Vec<NodeId> {
        let fragments = parse_call(call);
        let is_table = fragments.iter().filter(|fragment| fragment.syntax.is_data_value()).count() > MAX_TABLE_ROWS;
        let (mut nodes, mut follows_colon, mut follows_key) = (Vec::new(), false, false);
        for fragment in &fragments {
            let mut lower = |role, lower_value: &dyn Fn(&mut Self) -> NodeId| {
                nodes.push(self.add_fragment(role, &fragment.attributes, lower_value))
            };
            let lower_opaque = |this: &mut Self, span| this.add_node(&[], |_| (Kind::Opaque, span));
            match &fragment.syntax {
                // A branch may be skipped even if it is only a value. After a literal key, it is an entry of a map.
                FragmentSyntax::Branch(value)
                    if is_executable(value) || !(is_table || follows_key || is_string(value)) =>
                {
                    lower(FragmentRole::Branch, &|this| this.lower_expression(value))
                }
                FragmentSyntax::Braced(value) if is_executable(value) => {
                    lower(FragmentRole::Braced, &|this| this.lower_expression(value))
                }
                // A string that is not the value of a key is a format string, a message or the key.
                FragmentSyntax::Operand(value) | FragmentSyntax::Branch(value) | FragmentSyntax::Braced(value) => {
                    match is_string(value) && (is_table || !follows_colon)
                        || is_table && fragment.syntax.is_data_value()
                    {
                        true => lower(FragmentRole::Operand, &|this| lower_opaque(this, get_span(value))),
                        false => lower(FragmentRole::Operand, &|this| this.lower_expression(value)),
                    }
                }
                FragmentSyntax::Statements { block, is_nested } => {
                    let role = if *is_nested { FragmentRole::NestedStatements } else { FragmentRole::Statements };
                    lower(role, &|this| this.lower_block(block, &[]))
                }
                FragmentSyntax::Tokens(tokens) => {
                    if let Some(span) = find_unparsed_code(tokens) {
                        lower(FragmentRole::Unparsed, &|this| lower_opaque(this, span));
                    }
                    let names = tokens.iter().filter(|token| matches!(token, TokenTree::Ident(_))).cloned();
                    nodes.extend(self.lower_mentioned_locals(names.collect()));
                }
                FragmentSyntax::Pattern(pattern) => match call.delimiter {
                    syn::MacroDelimiter::Brace(_) => _ = self.lower_pattern(pattern),
                    // In parentheses, `name =` is a named argument or an assignment.
                    _ => nodes.extend(self.lower_mentioned_locals(pattern.to_token_stream())),
                },
                FragmentSyntax::Item(_) | FragmentSyntax::Function { .. } | FragmentSyntax::LazyStatic { .. } => {
                    nodes.push(self.add_node(&[], |_| (Kind::Item, fragment.syntax.get_span())))
                }
            }
            follows_key = matches!(&fragment.syntax, FragmentSyntax::Pattern(syn::Pat::Lit(_)));
            follows_colon = matches!(&fragment.syntax, FragmentSyntax::Tokens(tokens)
                if tokens.last().is_some_and(|last| is_punct(last, ':')));
        }
        nodes
    }

    pub fn add_fragment(
        &mut self,
        role: FragmentRole,
        attributes: &Attributes,
        lower_value: impl FnOnce(&mut Self) -> NodeId,
    ) -> NodeId {
        self.body.has_fragments = true;
        let id = self.add_node(&[], |this| {
            let value = lower_value(this);
            (Kind::Fragment { role, value }, this.span(value))
        });
        let node = &mut self.body.nodes[id.0 as usize];
        node.attributes =
            (*attributes != Attributes::default()).then(|| Box::new((node.span.start, attributes.clone())));
        id
    }

    fn lower_mentioned_locals(&mut self, tokens: TokenStream) -> Vec<NodeId> {
        let mut mentions = Vec::new();
        for token in tokens {
            match token {
                TokenTree::Group(group) => mentions.extend(self.lower_mentioned_locals(group.stream())),
                TokenTree::Ident(ident) => {
                    if let Some(local) = self.lookup_local(&get_name(&ident)) {
                        mentions.push(self.add_node(&[], |_| (Kind::Local(local), get_span(&ident))));
                    }
                }
                _ => {}
            }
        }
        mentions
    }
}

fn parse_repeat_arguments(input: ParseStream<'_>) -> syn::Result<Punctuated<Expr, Token![;]>> {
    Punctuated::parse_separated_nonempty(input)
}

fn parse_matches_arguments(input: ParseStream<'_>) -> syn::Result<(Expr, syn::Pat)> {
    let value = input.parse()?;
    input.parse::<Token![,]>()?;
    let mut pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
    if let Some(if_token) = input.parse()? {
        let (attrs, pat) = (Vec::new(), Box::new(pattern));
        pattern = syn::Pat::Guard(syn::PatGuard { attrs, pat, if_token, guard: input.parse()? });
    }
    input.parse::<Option<Token![,]>>()?;
    Ok((value, pattern))
}
