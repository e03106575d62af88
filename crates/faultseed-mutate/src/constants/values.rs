//! Writes the value of a scalar constant as an expression that means the same in every module.

use super::resolution::ConstantResolver;
use super::uses::ConstantUses;
use crate::modules::ModuleFile;
use crate::syntax::body::{Kind, Literal};
use crate::syntax::flatten_to_line;
use crate::types::{SymbolTable, Ty, TypeScope, stdlib};
use faultseed_model::{Fault, Span};

/// Maximum number of initializers that one expression inlines. Without it, a chain of constants grows exponentially.
const MAX_INLINED_COUNT: usize = 16;
const MAX_VALUE_BYTES: usize = 1024;

pub struct ValueRenderer<'a> {
    pub files: &'a [ModuleFile],
    pub table: &'a SymbolTable<'a>,
    pub resolver: &'a ConstantResolver<'a>,
    pub uses: &'a [ConstantUses],
}

impl ValueRenderer<'_> {
    /// Returns the value of the definition `index` with `fault` applied, on one line. It is a nested `const` item, so
    /// rustc evaluates it as it would the edited source, and rejects an overflow.
    pub fn render_value(&self, index: usize, fault: &Fault) -> Option<String> {
        flatten_to_line(&self.inline_constant(index, fault, &mut 0)?)
    }

    fn inline_constant(&self, index: usize, fault: &Fault, inlined_count: &mut usize) -> Option<String> {
        *inlined_count += 1;
        let definition = &self.resolver.definitions[index];
        let (item, source) = (definition.item, &self.files[definition.file].parsed.text);
        let span = item.body[item.body.root()].span;
        if *inlined_count > MAX_INLINED_COUNT || span.size() as usize > MAX_VALUE_BYTES || definition.scope.is_none() {
            return None;
        }
        let scope = TypeScope::from_signature(definition.file, &item.signature);
        let format_type = |ty: &Ty| format_scalar_type(&self.table.resolve_type(ty, scope));
        let ty = format_type(&item.signature.output);
        // An alias that a `cfg` selects is not resolved. In an arm, literals take their type from the original arm.
        if ty.is_none() && (*inlined_count > 1 || !item.body.nodes.iter().all(|node| is_literal_arithmetic(&node.kind)))
        {
            return None;
        }

        let mut edits: Vec<(Span, String)> = Vec::new();
        if fault.file.0 as usize == definition.file && span.contains(fault.span) {
            edits.push((fault.span, fault.replacement.clone()));
        }
        for node in &item.body.nodes {
            match &node.kind {
                _ if node.attributes.is_some() => return None,
                Kind::Literal(Literal::Str { .. } | Literal::Bytes(_)) => return None,
                Kind::Literal(_) | Kind::Binary { .. } | Kind::Not(_) | Kind::Negate(_) | Kind::Paren(_) => {}
                Kind::Call { .. } | Kind::Method { turbofish: None, .. } => {}
                Kind::Cast { ty: Ty::Named(path, _), .. } if stdlib::find_primitive(&path.concat()).is_some() => {}
                Kind::Path(path) => {
                    let text = match self.uses[index].dependencies.get(&node.span) {
                        Some(dependency) => format!("({})", self.inline_constant(*dependency, fault, inlined_count)?),
                        None => {
                            let (name, owner) = path.split_last()?;
                            format!("{}::{name}", format_type(&Ty::Named(owner.to_vec(), Vec::new()))?)
                        }
                    };
                    edits.push((node.span, text));
                }
                _ => return None,
            }
        }
        let value = apply_edits(source, span, edits)?;
        (value.len() <= MAX_VALUE_BYTES).then(|| match ty {
            Some(ty) => format!("{{const __VALUE:{ty}={value};__VALUE}}"),
            None => format!("const{{{value}}}"),
        })
    }
}

fn is_literal_arithmetic(kind: &Kind) -> bool {
    matches!(kind, Kind::Literal(Literal::Integer { .. } | Literal::Float { .. }))
        || matches!(kind, Kind::Binary { .. } | Kind::Negate(_) | Kind::Paren(_))
}

/// Returns `None` unless `ty` is a primitive scalar or `Duration`.
fn format_scalar_type(ty: &Ty) -> Option<&'static str> {
    match ty.std_name() {
        "Duration" => Some("core::time::Duration"),
        name => (ty.is_scalar() || *ty == Ty::BOOL).then_some(name),
    }
}

/// Returns the text of `span` with `edits` applied, or `None` if two of them overlap.
fn apply_edits(source: &str, span: Span, mut edits: Vec<(Span, String)>) -> Option<String> {
    edits.sort_by_key(|(edited, _)| edited.start);
    let (mut text, mut offset) = (String::new(), span.start as usize);
    for (edited, replacement) in edits {
        text.extend([source.get(offset..edited.start as usize)?, &replacement]);
        offset = edited.end as usize;
    }
    Some(text + &source[offset..span.end as usize])
}
