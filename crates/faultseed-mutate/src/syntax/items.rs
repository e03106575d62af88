//! Collects a file's functions, declarations and modules.

use super::body::Body;
use super::metavariables::Repetition;
use super::tokens::{get_last_segment, get_name, get_span, join_spans};
use super::{Attributes, attributes, fragments, lower, mutants_format, type_syntax};
use crate::cfg::Cfg;
use crate::types::{Declarations, ImplContext, Signature, Ty, TypeDefinition, TypeShape};
use faultseed_model::{Span, UnseededKind};
use std::collections::HashSet;
use std::sync::Arc;
use syn::visit::{self, Visit};

#[derive(Default)]
pub struct FileItems {
    /// The file's inner attributes.
    pub attributes: Attributes,
    /// The non-test functions, in source order.
    pub functions: Vec<FunctionItem>,
    pub declarations: Declarations,
    pub modules: Vec<ModuleItem>,
    pub unseeded: Vec<UnseededItem>,
    /// The spans of `impl` blocks, traits, macros and inline modules. A skip comment can apply to each as a whole.
    pub containers: Vec<Span>,
    /// The names of the macros that product code calls, and that test code calls.
    pub product_macro_calls: HashSet<String>,
    pub test_macro_calls: HashSet<String>,
}

/// The kind of code that a `FunctionItem` or `FunctionPlan` represents.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum UnitKind {
    Function,
    /// The initializer of a `const` or `static`, without its closures. It has no coverage.
    Constant,
    /// A closure in such an initializer, which runs at run time.
    Closure,
    /// An initializer in a macro such as `lazy_static!`. Its entry probe fails to compile in a const context.
    RunTimeInitializer,
    /// Code of a macro rule or call that is outside any function with a valid signature.
    MacroCode,
}

pub struct FunctionItem {
    pub kind: UnitKind,
    pub name: String,
    /// For an initializer or its closure, the name of the enclosing function, or empty.
    pub mutants_name: String,
    /// The return type as cargo-mutants prints it, including `->`. Empty if there is none.
    pub mutants_output: String,
    pub span: Span,
    pub signature: Signature,
    /// The function is async or returns `impl Trait`, so its body defines a type.
    pub has_opaque_return_type: bool,
    /// The function has an attribute that is not built in, and so may rewrite its body.
    pub has_attribute_macro: bool,
    pub context: ItemContext,
    pub body: Body,
}

/// The attributes, macros and modules that enclose an item within its file.
#[derive(Clone, Default)]
pub struct ItemContext {
    pub attributes: Attributes,
    /// The names of the macro calls whose arguments contain the item.
    pub macros: Vec<String>,
    /// The `macro_rules!` rule whose transcriber contains the item.
    pub rule: Option<Arc<MacroRule>>,
    pub inline_modules: Vec<ModuleName>,
    /// The name that cargo-mutants prints for the innermost enclosing function.
    pub enclosing_function: Option<String>,
    pub(super) names: Vec<String>,
    mutants_names: Vec<String>,
    pub(super) owner: Option<Arc<ImplContext>>,
}

pub struct MacroRule {
    /// The macro's name, without `!`.
    pub name: String,
    /// The end offset of the macro's rules.
    pub definition_end: u32,
    pub is_exported: bool,
    pub repetitions: Vec<Repetition>,
}

#[derive(Clone)]
pub struct ModuleName {
    pub name: String,
    /// The values of the module's `path` attributes, each with its condition.
    pub paths: Vec<(Cfg, String)>,
}

/// A `mod` declaration or `include!` call that adds another file to the crate.
pub struct ModuleItem {
    pub source: ModuleSource,
    pub context: ItemContext,
}

pub enum ModuleSource {
    Declared(ModuleName),
    Included(String),
}

pub struct UnseededItem {
    pub kind: UnseededKind,
    pub name: String,
    pub span: Span,
    pub context: ItemContext,
}

impl FileItems {
    pub fn from_syn(file: &syn::File, is_test: bool) -> FileItems {
        let attributes = Attributes::from_syn(&file.attrs);
        let context = ItemContext {
            attributes: attributes.merge(&Attributes { is_test, ..Attributes::default() }),
            ..ItemContext::default()
        };
        let mut collector = ItemCollector { items: FileItems { attributes, ..FileItems::default() }, context };
        file.items.iter().for_each(|item| collector.visit_item(item));
        collector.items
    }
}

pub(super) struct ItemCollector {
    pub items: FileItems,
    pub context: ItemContext,
}

impl ItemCollector {
    pub(super) fn with_attributes(&mut self, attributes: Attributes, visit_inner: impl FnOnce(&mut Self)) {
        let outer = self.context.clone();
        self.context.attributes = outer.attributes.merge(&attributes);
        visit_inner(self);
        self.context = outer;
    }

    pub(super) fn push_name(&mut self, name: String, mutants_name: String) {
        self.context.names.push(name);
        self.context.mutants_names.push(mutants_name);
    }

    pub(super) fn is_product_code(&self) -> bool {
        !self.context.attributes.is_test
    }

    fn collect_function(
        &mut self,
        attrs: &[syn::Attribute],
        start: Span,
        syn_signature: &syn::Signature,
        block: Option<&syn::Block>,
    ) {
        self.with_attributes(Attributes::from_syn(attrs), |this| {
            this.push_name(
                get_name(&syn_signature.ident),
                mutants_format::format_like_cargo_mutants(&syn_signature.ident),
            );
            if this.is_product_code() {
                let body = block
                    .filter(|_| !this.context.attributes.naked)
                    .filter(|block| !fragments::is_placeholder(block))
                    .map(|block| lower::lower_body(syn_signature, attrs, block));
                let signature = lower_signature(syn_signature, this.context.owner.clone()).with_body(body.as_ref());
                this.items.declarations.functions.push(signature.clone());
                this.items.functions.extend(body.map(|body| FunctionItem {
                    kind: UnitKind::Function,
                    name: this.context.names.join("::"),
                    mutants_name: this.context.mutants_names.join("::"),
                    mutants_output: mutants_format::format_like_cargo_mutants(&syn_signature.output),
                    span: join_spans(start, body[body.root()].span),
                    signature,
                    has_opaque_return_type: type_syntax::has_opaque_return_type(syn_signature),
                    has_attribute_macro: attrs.iter().any(attributes::may_be_macro),
                    context: this.context.clone(),
                    body,
                }));
            }
            this.context.owner = None;
            this.context.enclosing_function = Some(this.context.mutants_names.join("::"));
            block.into_iter().for_each(|block| this.visit_block(block));
        });
    }

    fn collect_type(
        &mut self,
        name: &syn::Ident,
        generics: &syn::Generics,
        attrs: &[syn::Attribute],
        shape: TypeShape,
    ) {
        if self.is_product_code() && !Attributes::from_syn(attrs).is_test {
            let (name, parameters) = (get_name(name), type_syntax::list_generic_parameters(generics));
            self.items.declarations.types.push(TypeDefinition {
                name,
                parameters,
                derives: attributes::parse_derives(attrs),
                traits: attributes::parse_derives(attrs),
                shape,
            });
        }
    }

    pub(super) fn record_unseeded(&mut self, kind: UnseededKind, name: String, span: Span) {
        if self.is_product_code() {
            let context = self.context.clone();
            self.items.unseeded.push(UnseededItem { kind, name, span, context });
        }
    }

    fn collect_imports(&mut self, tree: &syn::UseTree, prefix: &[String]) {
        let path = |last: &syn::Ident| match get_name(last) {
            name if name == "self" && !prefix.is_empty() => prefix.to_vec(),
            name => [prefix, &[name]].concat(),
        };
        match tree {
            syn::UseTree::Path(step) => self.collect_imports(&step.tree, &path(&step.ident)),
            syn::UseTree::Group(group) => group.items.iter().for_each(|tree| self.collect_imports(tree, prefix)),
            syn::UseTree::Name(leaf) => {
                let path = path(&leaf.ident);
                self.items.declarations.imports.insert(path[path.len() - 1].clone(), path);
            }
            syn::UseTree::Rename(leaf) => {
                self.items.declarations.imports.insert(get_name(&leaf.rename), path(&leaf.ident));
            }
            syn::UseTree::Glob(_) => {}
        }
    }
}

impl Visit<'_> for ItemCollector {
    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.collect_function(&item.attrs, find_start_span(&item.vis, &item.sig), &item.sig, Some(&item.block));
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.collect_function(&item.attrs, find_start_span(&item.vis, &item.sig), &item.sig, Some(&item.block));
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        self.collect_function(&item.attrs, get_span(&item.sig), &item.sig, item.default.as_ref());
    }

    fn visit_foreign_item_fn(&mut self, item: &syn::ForeignItemFn) {
        self.collect_function(&item.attrs, get_span(&item.sig), &item.sig, None);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        self.items.containers.push(join_spans(get_span(&item.impl_token), get_span(&item.brace_token.span)));
        self.with_attributes(Attributes::from_syn(&item.attrs), |this| {
            let implemented = item.trait_.as_ref().map(|(path, _)| path);
            let full_type = mutants_format::format_like_cargo_mutants(&item.self_ty);
            let short_type = match &*item.self_ty {
                syn::Type::Path(path) => get_last_segment(&path.path),
                _ => full_type.clone(),
            };
            match implemented {
                Some(path) => {
                    let short_trait =
                        path.segments.last().map(mutants_format::format_like_cargo_mutants).unwrap_or_default();
                    let mutants_name =
                        format!("<impl {} for {full_type}>", mutants_format::format_like_cargo_mutants(path));
                    this.push_name(format!("<{short_type} as {short_trait}>"), mutants_name);
                }
                None => this.push_name(short_type, full_type),
            }
            let associated = item.items.iter().filter_map(|item| match item {
                syn::ImplItem::Type(alias) => Some((get_name(&alias.ident), type_syntax::lower_type(&alias.ty))),
                _ => None,
            });
            let generics = &item.generics;
            let owner = Arc::new(ImplContext {
                ty: type_syntax::lower_type(&item.self_ty),
                trait_name: implemented.map(get_last_segment),
                parameters: type_syntax::list_generic_parameters(generics),
                default_bounded: type_syntax::list_default_bounded_parameters(generics),
                is_bounded: generics.where_clause.is_some()
                    || generics.type_params().any(|parameter| !parameter.bounds.is_empty()),
                associated_types: associated.collect(),
            });
            if this.is_product_code() {
                this.items.declarations.implementations.push(owner.clone());
            }
            this.context.owner = Some(owner);
            item.items.iter().for_each(|item| this.visit_impl_item(item));
        });
    }

    fn visit_item_trait(&mut self, item: &syn::ItemTrait) {
        self.items.containers.push(join_spans(get_span(&item.trait_token), get_span(&item.brace_token.span)));
        self.with_attributes(Attributes::from_syn(&item.attrs), |this| {
            this.push_name(get_name(&item.ident), item.ident.to_string());
            let (ty, parameters) =
                (Ty::Parameter("Self".to_owned()), type_syntax::list_generic_parameters(&item.generics));
            let implemented = Some(get_name(&item.ident));
            this.context.owner = Some(Arc::new(ImplContext {
                ty,
                trait_name: implemented,
                parameters,
                default_bounded: type_syntax::list_default_bounded_parameters(&item.generics),
                is_bounded: true,
                associated_types: vec![],
            }));
            item.items.iter().for_each(|item| this.visit_trait_item(item));
        });
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.with_attributes(Attributes::from_syn(&item.attrs), |this| {
            let module = ModuleName { name: get_name(&item.ident), paths: attributes::parse_module_paths(&item.attrs) };
            let Some((braces, items)) = &item.content else {
                let source = ModuleSource::Declared(module);
                return this.items.modules.push(ModuleItem { source, context: this.context.clone() });
            };
            this.items.containers.push(join_spans(get_span(&item.mod_token), get_span(&braces.span)));
            this.push_name(module.name.clone(), item.ident.to_string());
            this.context.inline_modules.push(module);
            items.iter().for_each(|item| this.visit_item(item));
        });
    }

    fn visit_item_struct(&mut self, item: &syn::ItemStruct) {
        self.collect_type(&item.ident, &item.generics, &item.attrs, TypeShape::Struct(lower_fields(&item.fields)));
    }

    fn visit_item_enum(&mut self, item: &syn::ItemEnum) {
        self.record_discriminants(item);
        let unconditional =
            item.variants.iter().filter(|variant| Attributes::from_syn(&variant.attrs).conditions.is_empty());
        let variants = unconditional.map(|variant| (variant.ident.to_string(), lower_fields(&variant.fields)));
        self.collect_type(&item.ident, &item.generics, &item.attrs, TypeShape::Enum(variants.collect()));
    }

    fn visit_item_type(&mut self, item: &syn::ItemType) {
        self.collect_type(
            &item.ident,
            &item.generics,
            &item.attrs,
            TypeShape::Alias(type_syntax::lower_type(&item.ty)),
        );
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if self.is_product_code() && !Attributes::from_syn(&item.attrs).is_test {
            self.collect_imports(&item.tree, &[]);
        }
    }

    fn visit_item_const(&mut self, item: &syn::ItemConst) {
        self.collect_constant(&item.attrs, &item.ident, &item.ty, &item.expr);
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        self.collect_constant(&item.attrs, &item.ident, &item.ty, &item.expr);
    }

    fn visit_impl_item_const(&mut self, item: &syn::ImplItemConst) {
        self.collect_constant(&item.attrs, &item.ident, &item.ty, &item.expr);
    }

    fn visit_trait_item_const(&mut self, item: &syn::TraitItemConst) {
        item.default.iter().for_each(|(_, value)| self.collect_constant(&item.attrs, &item.ident, &item.ty, value));
    }

    fn visit_expr_const(&mut self, inline: &syn::ExprConst) {
        self.record_const_block(inline);
        self.visit_block(&inline.block);
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        match &item.ident {
            Some(name) => self.collect_macro_definition(item, name),
            None => self.collect_macro_call(&item.attrs, &item.mac, ItemCollector::visit_module_items),
        }
    }

    fn visit_impl_item_macro(&mut self, item: &syn::ImplItemMacro) {
        self.collect_macro_call(&item.attrs, &item.mac, |this, tokens| {
            fragments::parse_items(tokens)
                .map(|items| items.iter().for_each(|item| this.visit_impl_item(item)))
                .is_some()
        });
    }

    fn visit_trait_item_macro(&mut self, item: &syn::TraitItemMacro) {
        self.collect_macro_call(&item.attrs, &item.mac, |this, tokens| {
            fragments::parse_items(tokens)
                .map(|items| items.iter().for_each(|item| this.visit_trait_item(item)))
                .is_some()
        });
    }

    fn visit_stmt_macro(&mut self, call: &syn::StmtMacro) {
        self.with_attributes(Attributes::from_syn(&call.attrs), |this| this.collect_nested_items(&call.mac));
    }

    fn visit_expr(&mut self, expression: &syn::Expr) {
        match lower::get_attributes(expression) {
            [] => visit::visit_expr(self, expression),
            attrs => self.with_attributes(Attributes::from_syn(attrs), |this| visit::visit_expr(this, expression)),
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.collect_nested_items(call);
    }
}

fn find_start_span(visibility: &syn::Visibility, signature: &syn::Signature) -> Span {
    match visibility {
        syn::Visibility::Inherited => get_span(signature),
        _ => get_span(visibility),
    }
}

/// Returns `None` for a unit struct or variant, which differs from an empty field list.
fn lower_fields(fields: &syn::Fields) -> Option<Vec<(String, Ty)>> {
    let field = |(index, field): (usize, &syn::Field)| {
        (field.ident.as_ref().map_or_else(|| index.to_string(), get_name), type_syntax::lower_type(&field.ty))
    };
    (!matches!(fields, syn::Fields::Unit)).then(|| fields.iter().enumerate().map(field).collect())
}

fn lower_signature(signature: &syn::Signature, owner: Option<Arc<ImplContext>>) -> Signature {
    let self_type = || Ty::Named(vec!["Self".to_owned()], Vec::new());
    let input = |input: &syn::FnArg| match input {
        syn::FnArg::Typed(typed) => type_syntax::lower_type(&typed.ty),
        syn::FnArg::Receiver(receiver) => match &receiver.kind {
            syn::ReceiverKind::Reference(_, _, mutable) => Ty::Reference(mutable.is_some(), Box::new(self_type())),
            syn::ReceiverKind::Typed(_, ty) => type_syntax::lower_type(ty),
            _ => self_type(),
        },
    };
    Signature {
        name: get_name(&signature.ident),
        file: 0,
        name_offset: get_span(&signature.ident).start,
        owner,
        parameters: type_syntax::list_generic_parameters(&signature.generics),
        default_bounded: type_syntax::list_default_bounded_parameters(&signature.generics),
        has_receiver: matches!(signature.inputs.first(), Some(syn::FnArg::Receiver(_))),
        inputs: signature.inputs.iter().map(input).collect(),
        output: type_syntax::lower_return_type(&signature.output).unwrap_or(Ty::UNIT),
        is_const: signature.constness.is_some(),
        is_async: signature.asyncness.is_some(),
        has_named_lifetimes: mutants_format::format_like_cargo_mutants(&signature.inputs)
            .replace("'_", "")
            .contains('\''),
        calls: Vec::new(),
        is_locally_pure: false,
    }
}
