//! Collects the initializers of constants and statics, and the closures in them, as units like functions.

use super::body::{Body, Kind};
use super::items::{FunctionItem, ItemCollector, UnitKind};
use super::lower::Lowering;
use super::tokens::{get_name, get_span, join_spans};
use super::{Attributes, type_syntax};
use crate::types::{Signature, Ty};
use faultseed_model::{Span, UnseededKind};
use syn::Expr;
use syn::visit::{self, Visit};

/// An array literal with more elements than this is treated as constant data.
pub const MAX_TABLE_ROWS: usize = 8;

/// The declaration of a `const` or `static`.
#[derive(Clone, Copy)]
pub(super) struct Initializer<'a> {
    pub attributes: &'a [syn::Attribute],
    pub name: &'a syn::Ident,
    pub ty: &'a syn::Type,
    pub value: &'a Expr,
}

impl ItemCollector {
    pub(super) fn collect_constant(
        &mut self,
        attributes: &[syn::Attribute],
        name: &syn::Ident,
        ty: &syn::Type,
        value: &Expr,
    ) {
        self.collect_initializer(Initializer { attributes, name, ty, value }, UnitKind::Constant);
    }

    /// Adds an initializer that a macro such as `lazy_static!` is expected to evaluate at run time.
    pub(super) fn collect_run_time_initializer(&mut self, initializer: Initializer<'_>) {
        match initializer.value {
            Expr::Const(inline) => {
                let value = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block: inline.block.clone() });
                self.collect_initializer(Initializer { value: &value, ..initializer }, UnitKind::Constant);
            }
            _ => self.collect_initializer(initializer, UnitKind::RunTimeInitializer),
        }
    }

    fn collect_initializer(&mut self, initializer: Initializer<'_>, kind: UnitKind) {
        let Initializer { attributes, name, ty, value } = initializer;
        self.with_attributes(Attributes::from_syn(attributes), |this| {
            if this.is_product_code() {
                let ty = type_syntax::lower_type(ty);
                let span = join_spans(get_span(name), get_span(value));
                if kind == UnitKind::Constant {
                    this.items.declarations.constants.push((get_name(name), ty.clone()));
                    this.add_compile_time_units(&get_name(name), span, ty, value);
                } else {
                    this.add_unit(
                        kind,
                        &get_name(name),
                        span,
                        lower_root(Lowering::default(), value),
                        (Vec::new(), ty),
                    );
                }
            }
            // The constant's name is not pushed, because the ids of nested functions do not include it.
            this.context.owner = None;
            this.visit_expr(value);
        });
    }

    pub(super) fn add_compile_time_units(&mut self, name: &str, span: Span, ty: Ty, value: &Expr) {
        let parts = InitializerParts::from_expression(value);
        let mut lowering = Lowering::default();
        // A constant of type `()` is an assertion or a scope for items.
        let body = if parts.has_table || ty == Ty::UNIT {
            lowering.add_node(&[], |_| (Kind::Opaque, get_span(value)));
            lowering.body
        } else {
            lower_root(lowering, value)
        };
        if parts.has_table && parts.is_mutable {
            self.record_unseeded(UnseededKind::Constant, name.to_owned(), span);
        }
        let lazy_type = match &ty {
            Ty::Named(path, arguments) if path.last().is_some_and(|name| name.starts_with("Lazy")) => {
                arguments.first().cloned()
            }
            _ => None,
        };
        self.add_unit(UnitKind::Constant, name, span, body, (Vec::new(), ty));
        for closure in parts.closures {
            let mut lowering = Lowering::default();
            let (patterns, types): (Vec<_>, Vec<_>) =
                closure.inputs.iter().map(|input| lowering.lower_typed_pattern(input)).unzip();
            lowering.body.parameters = patterns;
            let body = lower_root(lowering, &closure.body);
            let span = join_spans(get_span(&closure.inputs_begin), body[body.root()].span);
            let output = type_syntax::lower_return_type(&closure.output).or(lazy_type.clone()).unwrap_or_default();
            let inputs = types.into_iter().map(Option::unwrap_or_default).collect();
            self.add_unit(UnitKind::Closure, name, span, body, (inputs, output));
        }
    }

    pub(super) fn add_unit(
        &mut self,
        kind: UnitKind,
        name: &str,
        span: Span,
        body: Body,
        (inputs, output): (Vec<Ty>, Ty),
    ) -> &mut FunctionItem {
        let signature = Signature {
            name: name.to_owned(),
            file: 0,
            name_offset: span.start,
            owner: self.context.owner.clone(),
            parameters: Vec::new(),
            default_bounded: Vec::new(),
            has_receiver: false,
            inputs,
            output,
            is_const: kind == UnitKind::Constant,
            is_async: false,
            has_named_lifetimes: false,
            calls: Vec::new(),
            is_locally_pure: false,
        };
        self.items.functions.push_mut(FunctionItem {
            kind,
            name: [&self.context.names[..], std::slice::from_ref(&signature.name)].concat().join("::"),
            mutants_name: self.context.enclosing_function.clone().unwrap_or_default(),
            mutants_output: String::new(),
            span,
            signature,
            has_opaque_return_type: false,
            has_attribute_macro: false,
            context: self.context.clone(),
            body,
        })
    }

    /// Lists the explicit discriminants of `item` as unseeded.
    pub(super) fn record_discriminants(&mut self, item: &syn::ItemEnum) {
        let values = item.variants.iter().filter_map(|variant| variant.discriminant.as_ref());
        if let Some(span) = values.map(|(_, value)| get_span(value)).reduce(join_spans) {
            self.with_attributes(Attributes::from_syn(&item.attrs), |this| {
                this.record_unseeded(UnseededKind::Constant, get_name(&item.ident), span);
            });
        }
    }

    /// Lists an inline `const` block as unseeded, unless it has nothing to mutate.
    pub(super) fn record_const_block(&mut self, inline: &syn::ExprConst) {
        let mut parts = InitializerParts::default();
        parts.visit_block(&inline.block);
        if parts.is_mutable || !parts.closures.is_empty() {
            let span = join_spans(get_span(&inline.const_token), get_span(&inline.block.brace_token.span));
            self.record_unseeded(UnseededKind::Constant, "const { .. }".to_owned(), span);
        }
    }
}

fn lower_root(mut lowering: Lowering, value: &Expr) -> Body {
    lowering.lower_expression(value);
    lowering.body
}

/// What an expression contains outside its closures, nested items, types and `const` blocks.
#[derive(Default)]
struct InitializerParts<'ast> {
    closures: Vec<&'ast syn::ExprClosure>,
    has_table: bool,
    /// It has an operator, or a literal other than a string.
    is_mutable: bool,
}

impl<'ast> InitializerParts<'ast> {
    fn from_expression(value: &'ast Expr) -> InitializerParts<'ast> {
        let mut parts = InitializerParts::default();
        parts.visit_expr(value);
        parts
    }
}

impl<'ast> Visit<'ast> for InitializerParts<'ast> {
    fn visit_expr(&mut self, expression: &'ast Expr) {
        match expression {
            Expr::Closure(closure) => return self.closures.push(closure),
            Expr::Const(_) => return,
            Expr::Array(array) => self.has_table |= array.elems.len() > MAX_TABLE_ROWS,
            Expr::Binary(_) | Expr::Unary(_) => self.is_mutable = true,
            Expr::Lit(literal) => {
                self.is_mutable |= !matches!(literal.lit, syn::Lit::Str(_) | syn::Lit::ByteStr(_) | syn::Lit::CStr(_));
            }
            _ => {}
        }
        visit::visit_expr(self, expression);
    }

    fn visit_item(&mut self, _: &'ast syn::Item) {}

    fn visit_type(&mut self, _: &'ast syn::Type) {}
}
