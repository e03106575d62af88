//! Lowers patterns and literals, and declares the variables that patterns bind.

use super::body::{Literal, Local, LocalId, Pattern};
use super::lower::{Lowering, get_member_name};
use super::tokens::{get_name, get_segments, get_span};
use super::type_syntax;
use crate::types::Ty;
use syn::{Lit, Pat};

impl Lowering {
    pub fn declare_local(&mut self, name: String, declaration_offset: u32) -> LocalId {
        let local = LocalId(self.body.locals.len() as u32);
        self.visible.entry(name.clone()).or_default().push(local);
        self.declared.push(local);
        self.body.locals.push(Local { name, declaration_offset, declaration: None, uses: Vec::new() });
        local
    }

    pub fn lookup_local(&self, name: &str) -> Option<LocalId> {
        self.visible.get(name)?.last().copied()
    }

    pub fn lower_typed_pattern(&mut self, pattern: &Pat) -> (Pattern, Option<Ty>) {
        match pattern {
            Pat::Type(typed) => (self.lower_pattern(&typed.pat), Some(type_syntax::lower_type(&typed.ty))),
            _ => (self.lower_pattern(pattern), None),
        }
    }

    pub fn lower_pattern(&mut self, pattern: &Pat) -> Pattern {
        match pattern {
            Pat::Wild(_) => Pattern::Wildcard,
            Pat::Ident(binding) => {
                let name = get_name(&binding.ident);
                if name.starts_with('$') {
                    return Pattern::Other;
                }
                // Distinguishing a constant from a new binding needs name resolution, so use the naming convention.
                if name.starts_with(char::is_uppercase) {
                    return Pattern::Variant { path: vec![name], fields: Vec::new() };
                }
                Pattern::Binding {
                    local: self.declare_local(name, get_span(&binding.ident).start),
                    by_reference: binding.by_ref.map(|_| binding.mutability.is_some()),
                    subpattern: binding.subpat.as_ref().map(|(_, subpattern)| Box::new(self.lower_pattern(subpattern))),
                }
            }
            Pat::Tuple(tuple) => Pattern::Tuple(self.lower_positional_patterns(&tuple.elems)),
            Pat::TupleStruct(variant) => {
                let fields = self.lower_positional_patterns(&variant.elems).into_iter().enumerate();
                let fields = fields.map(|(index, field)| (index.to_string(), field)).collect();
                Pattern::Variant { path: get_segments(&variant.path), fields }
            }
            Pat::Struct(variant) => {
                let fields =
                    variant.fields.iter().map(|field| (get_member_name(&field.member), self.lower_pattern(&field.pat)));
                Pattern::Variant { path: get_segments(&variant.path), fields: fields.collect() }
            }
            Pat::Path(constant) => Pattern::Variant { path: get_segments(&constant.path), fields: Vec::new() },
            Pat::Reference(reference) => Pattern::Reference(Box::new(self.lower_pattern(&reference.pat))),
            Pat::Or(or_pattern) => {
                Pattern::Alternatives(or_pattern.cases.iter().map(|case| self.lower_pattern(case)).collect())
            }
            Pat::Paren(inner) => self.lower_pattern(&inner.pat),
            Pat::Type(typed) => self.lower_pattern(&typed.pat),
            Pat::Slice(slice) => {
                self.lower_positional_patterns(&slice.elems);
                Pattern::Other
            }
            _ => Pattern::Other,
        }
    }

    /// Returns the patterns before any `..`, whose indices are known. Later patterns only declare their variables.
    fn lower_positional_patterns(
        &mut self,
        patterns: &syn::punctuated::Punctuated<Pat, syn::Token![,]>,
    ) -> Vec<Pattern> {
        let mut lowered: Vec<Pattern> = patterns.iter().map(|pattern| self.lower_pattern(pattern)).collect();
        lowered.truncate(patterns.iter().take_while(|pattern| !matches!(pattern, Pat::Rest(_))).count());
        lowered
    }
}

impl Pattern {
    pub fn collect_locals(&self) -> Vec<LocalId> {
        match self {
            Pattern::Binding { local, subpattern, .. } => {
                subpattern.iter().flat_map(|subpattern| subpattern.collect_locals()).chain([*local]).collect()
            }
            Pattern::Tuple(parts) | Pattern::Alternatives(parts) => {
                parts.iter().flat_map(Pattern::collect_locals).collect()
            }
            Pattern::Variant { fields, .. } => fields.iter().flat_map(|(_, field)| field.collect_locals()).collect(),
            Pattern::Reference(inner) => inner.collect_locals(),
            Pattern::Wildcard | Pattern::Other => Vec::new(),
        }
    }
}

impl Literal {
    pub fn from_syn(literal: &Lit) -> Literal {
        let suffix = literal.suffix().to_owned();
        let float = |digits: &str| digits.parse().map_or(Literal::Other, |value| Literal::Float { value, suffix });
        match literal {
            Lit::Int(number) if number.suffix().starts_with('f') => float(number.base10_digits()),
            Lit::Float(number) => float(number.base10_digits()),
            Lit::Int(number) => number
                .base10_parse()
                .map_or(Literal::Other, |value| Literal::Integer { value, suffix: number.suffix().to_owned() }),
            Lit::Bool(boolean) => Literal::Bool(boolean.value),
            Lit::Str(text) => Literal::Str { is_empty: text.value().is_empty() },
            Lit::ByteStr(bytes) => Literal::Bytes(bytes.value()),
            Lit::Byte(byte) => Literal::Byte(byte.value()),
            Lit::Char(character) => Literal::Char(character.value()),
            _ => Literal::Other,
        }
    }

    pub fn negate(self) -> Literal {
        match self {
            Literal::Integer { value, suffix } => Literal::Integer { value: -value, suffix },
            Literal::Float { value, suffix } => Literal::Float { value: -value, suffix },
            _ => Literal::Other,
        }
    }
}
