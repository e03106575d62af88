//! Records every token that may name a constant, so that a use which the syntax trees omit is not overlooked.

use super::tokens::{get_name, get_span, is_keyword, is_punct};
use crate::types::stdlib::{find_primitive, is_one_of};
use faultseed_model::Span;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use std::collections::{HashMap, HashSet};

/// Standard macros that evaluate their expression arguments at run time.
const RUN_TIME_MACROS: &str = "format format_args write writeln print println vec matches";
/// Macros that concatenate identifiers.
const NAME_BUILDING_MACROS: &str = "paste concat_idents";

#[derive(Default)]
pub struct ConstantNames {
    pub occurrences: HashMap<String, Vec<NameOccurrence>>,
    /// The last path segment before the `*` of each glob import.
    pub glob_modules: HashSet<String>,
    /// A macro may build the name of a constant from parts.
    pub builds_names: bool,
}

#[derive(Clone, Copy)]
pub struct NameOccurrence {
    pub span: Span,
    pub role: NameRole,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameRole {
    /// The name follows `const`. The span is that of the enclosing braces, or covers the file.
    Definition(Span),
    Code,
    /// In an attribute, a format string, a renaming import, or the arguments of a macro with unknown effect.
    Opaque,
    /// In a `macro_rules!` body, where it is resolved at each call site.
    MacroRule,
    /// In a doctest, so its span is not one of the file.
    Doctest,
}

/// Whether `name` follows the naming convention for constants. Others are not recorded.
pub fn is_constant_name(name: &str) -> bool {
    name.contains(char::is_uppercase) && !name.contains(char::is_lowercase)
}

#[derive(Clone, Copy)]
struct ScanContext {
    role: NameRole,
    scope: Span,
    is_in_attribute: bool,
}

impl ScanContext {
    fn to_opaque(self) -> ScanContext {
        ScanContext { role: if self.role == NameRole::Code { NameRole::Opaque } else { self.role }, ..self }
    }
}

impl ConstantNames {
    pub(super) fn scan_source(&mut self, tokens: TokenStream, is_doctest: bool) {
        let role = if is_doctest { NameRole::Doctest } else { NameRole::Code };
        self.scan_tokens(tokens, ScanContext { role, scope: Span { start: 0, end: u32::MAX }, is_in_attribute: false });
    }

    fn scan_tokens(&mut self, tokens: TokenStream, context: ScanContext) {
        let tokens = Vec::from_iter(tokens);
        let mut is_import = false;
        for (index, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..index], &tokens[index + 1..]);
            match token {
                _ if is_punct(token, ';') => is_import = false,
                _ if is_import => self.scan_import(token, before, context),
                TokenTree::Ident(keyword) if keyword == "use" && context.role == NameRole::Code => {
                    is_import = !after.first().is_some_and(|next| is_punct(next, '<'));
                }
                TokenTree::Ident(name) => self.scan_name(name, before, context),
                TokenTree::Group(group) => self.scan_group(group, before, context),
                // A format string captures names, and a derive macro may parse a string as a path.
                TokenTree::Literal(literal) => {
                    let text = literal.to_string();
                    if context.is_in_attribute || text.contains('{') {
                        for word in text.split(|character: char| !character.is_alphanumeric() && character != '_') {
                            self.record_name(word, get_span(literal), context.to_opaque().role);
                        }
                    }
                }
                TokenTree::Punct(_) => {}
            }
        }
    }

    /// An import is no use of a constant, but after a renaming one the uses have another name.
    fn scan_import(&mut self, token: &TokenTree, before: &[TokenTree], context: ScanContext) {
        match (before, token) {
            ([.., TokenTree::Ident(name)], TokenTree::Ident(keyword)) if keyword == "as" => {
                self.record_name(&get_name(name), get_span(name), context.to_opaque().role);
            }
            ([.., TokenTree::Ident(module), _, _], _) if is_punct(token, '*') => {
                self.glob_modules.insert(get_name(module));
            }
            (_, TokenTree::Group(group)) => {
                let inner = Vec::from_iter(group.stream());
                inner.iter().enumerate().for_each(|(index, token)| self.scan_import(token, &inner[..index], context));
            }
            _ => {}
        }
    }

    fn scan_name(&mut self, name: &syn::Ident, before: &[TokenTree], context: ScanContext) {
        let role = match before {
            [.., TokenTree::Ident(owner), first, second]
                if is_punct(first, ':') && is_punct(second, ':') && find_primitive(&get_name(owner)).is_some() =>
            {
                return;
            }
            [.., TokenTree::Ident(keyword)] if keyword == "const" && context.role == NameRole::Code => {
                NameRole::Definition(context.scope)
            }
            _ => context.role,
        };
        self.record_name(&get_name(name), get_span(name), role);
    }

    fn scan_group(&mut self, group: &Group, before: &[TokenTree], context: ScanContext) {
        let is_attribute = group.delimiter() == Delimiter::Bracket
            && (matches!(before, [.., hash] if is_punct(hash, '#'))
                || matches!(before, [.., hash, bang] if is_punct(hash, '#') && is_punct(bang, '!')));
        let inner = match before {
            _ if is_attribute => match &Vec::from_iter(group.stream())[..] {
                [TokenTree::Ident(name), _, TokenTree::Literal(_)] if name == "doc" => return,
                _ => ScanContext { is_in_attribute: true, ..context.to_opaque() },
            },
            [.., TokenTree::Ident(keyword), _, _] if keyword == "macro_rules" && context.role != NameRole::Doctest => {
                ScanContext { role: NameRole::MacroRule, ..context }
            }
            [.., TokenTree::Ident(name), bang] if is_punct(bang, '!') && !is_keyword(name) => {
                self.builds_names |= is_one_of(&get_name(name), NAME_BUILDING_MACROS);
                if is_one_of(&get_name(name), RUN_TIME_MACROS) { context } else { context.to_opaque() }
            }
            _ if group.delimiter() == Delimiter::Brace => ScanContext { scope: get_span(group), ..context },
            _ => context,
        };
        self.scan_tokens(group.stream(), inner);
    }

    fn record_name(&mut self, name: &str, span: Span, role: NameRole) {
        if is_constant_name(name) {
            self.occurrences.entry(name.to_owned()).or_default().push(NameOccurrence { span, role });
        }
    }
}
