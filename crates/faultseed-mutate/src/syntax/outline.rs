//! Locates the functions, test code and doctests of a source file, so that a diff can be mapped to tests.

use super::doc_comments::{collect_doc_comments, extract_code_blocks};
use super::parse::{parse_tokens, tokenize_file};
use super::tokens::{get_name, get_span};
use super::{Attributes, STACK_BYTES, fragments};
use faultseed_model::Span;
use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct SourceOutline {
    /// The functions that are not nested in another function, in source order.
    pub functions: Vec<FunctionOutline>,
    /// The offset of the first item that is, or that generates, test code.
    pub test_code_start: Option<u32>,
    /// The doc comments that are part of a code block, including its fences.
    pub doctest_spans: Vec<Span>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct FunctionOutline {
    /// The unqualified name.
    pub name: String,
    /// The span of the function, including its attributes.
    pub span: Span,
    /// The function has any `pub` visibility.
    pub is_public: bool,
    /// The function or an enclosing item has a test attribute, such as `#[test]` or `#[cfg(test)]`.
    pub is_test_code: bool,
}

/// Returns `None` if `text` is not a valid Rust file, or exceeds the limits on size and nesting.
pub fn parse_outline(text: &str) -> Option<SourceOutline> {
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || build_outline(text));
        parser.ok()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn build_outline(text: &str) -> Option<SourceOutline> {
    let tokens = tokenize_file(text).ok()?;
    let file = parse_tokens(tokens.clone()).ok()?;
    let mut builder = OutlineBuilder::default();
    builder.with_attributes(&file.attrs, &file, |this| this.visit_file(&file));
    for comment in collect_doc_comments(tokens) {
        for block in extract_code_blocks(&comment.markdown) {
            let lines = comment.lines.iter().filter(|(line, _)| line.start < block.range.end);
            let spans = lines.filter(|(line, _)| block.range.start < line.end).map(|(_, span)| *span);
            builder.outline.doctest_spans.extend(spans);
        }
    }
    Some(builder.outline)
}

#[derive(Default)]
struct OutlineBuilder {
    outline: SourceOutline,
    is_in_test_code: bool,
}

impl OutlineBuilder {
    fn with_attributes(
        &mut self,
        attributes: &[syn::Attribute],
        item: &impl syn::spanned::Spanned,
        visit_inner: impl FnOnce(&mut Self),
    ) {
        let was_in_test_code = self.is_in_test_code;
        if Attributes::from_syn(attributes).is_test {
            self.is_in_test_code = true;
            self.outline.test_code_start.get_or_insert_with(|| get_span(item).start);
        }
        visit_inner(self);
        self.is_in_test_code = was_in_test_code;
    }

    fn add_function(&mut self, signature: &syn::Signature, visibility: &syn::Visibility, span: Span) {
        let (name, is_public) = (get_name(&signature.ident), !matches!(visibility, syn::Visibility::Inherited));
        self.outline.functions.push(FunctionOutline { name, span, is_public, is_test_code: self.is_in_test_code });
    }
}

impl Visit<'_> for OutlineBuilder {
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item::{Const, Enum, ExternCrate, Fn, Impl, Macro, Mod, Static, Struct, Trait, Type, Use};
        let attributes = match item {
            Const(item) => &item.attrs,
            Enum(item) => &item.attrs,
            ExternCrate(item) => &item.attrs,
            Fn(item) => &item.attrs,
            Impl(item) => &item.attrs,
            Macro(item) => &item.attrs,
            Mod(item) => &item.attrs,
            Static(item) => &item.attrs,
            Struct(item) => &item.attrs,
            Trait(item) => &item.attrs,
            Type(item) => &item.attrs,
            Use(item) => &item.attrs,
            _ => return,
        };
        self.with_attributes(attributes, item, |this| visit::visit_item(this, item));
    }

    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.add_function(&item.sig, &item.vis, get_span(item));
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.with_attributes(&item.attrs, item, |this| this.add_function(&item.sig, &item.vis, get_span(item)));
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        let visibility = syn::Visibility::Inherited;
        self.with_attributes(&item.attrs, item, |this| this.add_function(&item.sig, &visibility, get_span(item)));
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        if let Some(items) = fragments::parse_items(item.mac.tokens.clone()) {
            items.iter().for_each(|item| self.visit_item(item));
        } else if contains_test_ident(item.mac.tokens.clone()) {
            self.outline.test_code_start.get_or_insert_with(|| get_span(item).start);
        }
    }
}

/// Whether `tokens` contain the identifier `test`, as the `#[test]` attributes in a `proptest!` call do.
fn contains_test_ident(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => contains_test_ident(group.stream()),
        TokenTree::Ident(ident) => ident == "test",
        _ => false,
    })
}
