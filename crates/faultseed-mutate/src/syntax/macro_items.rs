//! Collects the items and other code in macro calls and in `macro_rules!` definitions.

use super::body::{FragmentRole, MacroFamily, NodeId};
use super::cfg_branches::parse_cfg_branches;
use super::executable::is_executable;
use super::fragments::{self, Fragment, FragmentSyntax};
use super::initializers::{Initializer, MAX_TABLE_ROWS};
use super::items::{ItemCollector, MacroRule, ModuleItem, ModuleSource, UnitKind};
use super::lower::Lowering;
use super::macro_names::{classify_macro, is_cfg_selection};
use super::metavariables::{self, balance_span};
use super::tokens::{get_last_segment, get_name, get_span, join_spans};
use super::{Attributes, mutants_format};
use crate::types::Ty;
use faultseed_model::UnseededKind;
use proc_macro2::{Group, TokenStream};
use std::sync::Arc;
use syn::visit::Visit;
use syn::{Expr, Stmt};

/// Visits `tokens` as a list of items, and returns whether they parse as such.
pub(super) type ItemVisitor = fn(&mut ItemCollector, TokenStream) -> bool;

impl ItemCollector {
    /// Collects a call in item position.
    pub(super) fn collect_macro_call(&mut self, attrs: &[syn::Attribute], call: &syn::Macro, visit_items: ItemVisitor) {
        let name = get_last_segment(&call.path);
        self.with_attributes(Attributes::from_syn(attrs), |this| {
            this.record_macro_call(&name);
            if name == "include" {
                this.collect_included_file(call);
            } else if is_cfg_selection(&name) {
                for (condition, branch) in parse_cfg_branches(call.tokens.clone()) {
                    this.with_attributes(Attributes::from_condition(condition), |this| {
                        if !visit_items(this, branch.stream()) {
                            this.collect_fragment_units(&name, || fragments::parse_branch(&branch));
                        }
                    });
                }
            } else if classify_macro(&name) != MacroFamily::Data {
                this.context.macros.push(name.clone());
                if fragments::has_lazy_statics(&name) || !visit_items(this, call.tokens.clone()) {
                    this.collect_fragment_units(&name, || fragments::parse_call(call));
                }
            }
        });
    }

    /// Collects the items in a call in a function body or initializer. The other arguments belong to that body.
    pub(super) fn collect_nested_items(&mut self, call: &syn::Macro) {
        let name = get_last_segment(&call.path);
        self.record_macro_call(&name);
        if name == "include" {
            self.record_unseeded(UnseededKind::Included, name, get_span(call));
        } else if self.is_product_code() && classify_macro(&name) != MacroFamily::Data {
            self.without_declarations(|this| {
                this.context.macros.push(name);
                fragments::parse_call(call).iter().for_each(|fragment| this.visit_fragment(fragment));
            });
        }
    }

    fn record_macro_call(&mut self, name: &str) {
        match self.is_product_code() {
            true => self.items.product_macro_calls.insert(name.to_owned()),
            false => self.items.test_macro_calls.insert(name.to_owned()),
        };
    }

    fn collect_included_file(&mut self, call: &syn::Macro) {
        match call.parse_body::<syn::LitStr>() {
            Ok(path) => {
                let source = ModuleSource::Included(path.value());
                self.items.modules.push(ModuleItem { source, context: self.context.clone() });
            }
            Err(_) => {
                let name = mutants_format::format_like_cargo_mutants(call);
                self.record_unseeded(UnseededKind::Included, name, get_span(call));
            }
        }
    }

    /// The macro may rewrite the declarations that `visit` finds, so type inference must not rely on them.
    fn without_declarations(&mut self, visit: impl FnOnce(&mut Self)) {
        let declarations = std::mem::take(&mut self.items.declarations);
        self.with_attributes(Attributes::default(), visit);
        self.items.declarations = declarations;
    }

    /// Makes a unit of each fragment of the macro `name` that has code, since no function contains it.
    fn collect_fragment_units(&mut self, name: &str, parse_fragments: impl FnOnce() -> Vec<Fragment>) {
        if !self.is_product_code() {
            return;
        }
        let (fragments, unit_name) = (parse_fragments(), format!("{name}!"));
        let is_operand = |fragment: &&Fragment| matches!(&fragment.syntax, FragmentSyntax::Operand(value) if is_executable(value) && !matches!(value, Expr::Closure(_)));
        // The types of a rule that does not parse look like comparisons, and each fault in one would cost a rebuild.
        let skips_operands =
            self.context.rule.is_some() || fragments.iter().filter(is_operand).count() > MAX_TABLE_ROWS;
        let rows = Vec::from_iter(fragments.iter().map(|fragment| &fragment.syntax).filter(|row| row.is_data_value()));
        if let [first, .., last] = rows[..]
            && rows.len() > MAX_TABLE_ROWS
        {
            let span = join_spans(first.get_span(), last.get_span());
            self.record_unseeded(UnseededKind::Constant, unit_name.clone(), span);
        }
        self.without_declarations(|this| {
            for fragment in &fragments {
                this.with_attributes(fragment.attributes.clone(), |this| {
                    if this.is_product_code() {
                        this.add_fragment_unit(&unit_name, &fragment.syntax, skips_operands);
                    }
                });
                this.visit_fragment(fragment);
            }
        });
    }

    fn add_fragment_unit(&mut self, name: &str, syntax: &FragmentSyntax, skips_operands: bool) {
        match syntax {
            FragmentSyntax::Operand(value @ Expr::Closure(_)) | FragmentSyntax::Branch(value @ Expr::Closure(_)) => {
                self.add_compile_time_units(name, get_span(value), Ty::Unknown, value)
            }
            // An operand may be a constant or a pattern, so only a rebuild can apply a fault to it.
            FragmentSyntax::Operand(value) if is_executable(value) => {
                self.record_unseeded(UnseededKind::Macro, name.to_owned(), get_span(value));
                if !skips_operands {
                    self.add_compile_time_units(name, get_span(value), Ty::Unknown, value);
                }
            }
            FragmentSyntax::Branch(value) | FragmentSyntax::Braced(value) => self.add_expression_unit(name, value),
            FragmentSyntax::Statements { block, .. } => self.add_statements_unit(name, block),
            FragmentSyntax::Tokens(tokens) => {
                if let Some(span) = fragments::find_unparsed_code(tokens) {
                    self.record_unseeded(UnseededKind::Macro, name.to_owned(), span);
                }
            }
            _ => {}
        }
    }

    fn add_expression_unit(&mut self, name: &str, mut value: &Expr) {
        let whole = value;
        while let Expr::Paren(inner) = value {
            value = &inner.expr;
        }
        let is_place = matches!(value, Expr::Field(_) | Expr::Index(_))
            || matches!(value, Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Deref(_)));
        match (is_executable(value), is_place) {
            (false, _) => {}
            // The entry probe would turn the place into a value.
            (true, true) => self.record_unseeded(UnseededKind::Macro, name.to_owned(), get_span(whole)),
            (true, false) => self.add_macro_unit(name, FragmentRole::Braced, |this| this.lower_expression(whole)),
        }
    }

    fn add_statements_unit(&mut self, name: &str, block: &syn::Block) {
        self.add_macro_unit(name, FragmentRole::Statements, |this| this.lower_block(block, &[]));
    }

    fn add_macro_unit(&mut self, name: &str, role: FragmentRole, lower_value: impl FnOnce(&mut Lowering) -> NodeId) {
        let mut lowering = Lowering::default();
        let root = lowering.add_fragment(role, &Attributes::default(), lower_value);
        let span = lowering.span(root);
        self.add_unit(UnitKind::MacroCode, name, span, lowering.body, (Vec::new(), Ty::Unknown));
    }

    /// Collects the items that `fragment` is or contains.
    fn visit_fragment(&mut self, fragment: &Fragment) {
        self.with_attributes(fragment.attributes.clone(), |this| match &fragment.syntax {
            FragmentSyntax::Operand(value) | FragmentSyntax::Branch(value) | FragmentSyntax::Braced(value) => {
                this.visit_expr(value)
            }
            FragmentSyntax::Statements { block, .. } => this.visit_block(block),
            FragmentSyntax::Pattern(pattern) => this.visit_pat(pattern),
            FragmentSyntax::Item(item) => this.visit_item(item),
            FragmentSyntax::Function { name, is_const, block, .. } => {
                if this.is_product_code() && !fragments::is_placeholder(block) {
                    let mut lowering = Lowering::default();
                    lowering.lower_block(block, &[]);
                    let (name, span) = (get_name(name), fragment.syntax.get_span());
                    let unit =
                        this.add_unit(UnitKind::MacroCode, &name, span, lowering.body, (Vec::new(), Ty::Unknown));
                    unit.signature.is_const = *is_const;
                }
                this.push_name(get_name(name), get_name(name));
                this.visit_block(block);
            }
            FragmentSyntax::LazyStatic { name, ty, value } => {
                this.collect_run_time_initializer(Initializer { attributes: &[], name, ty, value })
            }
            FragmentSyntax::Tokens(_) => {}
        });
    }

    pub(super) fn collect_macro_definition(&mut self, item: &syn::ItemMacro, name: &syn::Ident) {
        let (name, span) = (get_name(name), get_span(item.mac.delimiter.span()));
        self.with_attributes(Attributes::from_syn(&item.attrs), |this| {
            // The metavariables of a nested definition cannot be told from those of the enclosing rule.
            if this.context.rule.is_some() || !this.is_product_code() {
                return this.record_unseeded(UnseededKind::Macro, format!("{name}!"), span);
            }
            this.items.containers.push(join_spans(get_span(&item.mac.path), span));
            let is_exported = item.attrs.iter().any(super::attributes::is_macro_export);
            let rules = metavariables::split_rules(item.mac.tokens.clone());
            for (matcher, transcriber) in &rules {
                let declared = metavariables::collect_metavariables(matcher);
                let (transcriber, repetitions) = metavariables::rewrite_transcriber(transcriber, &declared);
                let rule = MacroRule { name: name.clone(), definition_end: span.end, is_exported, repetitions };
                this.collect_rule(Arc::new(rule), &transcriber);
            }
        });
    }

    fn collect_rule(&mut self, rule: Arc<MacroRule>, transcriber: &Group) {
        let (first_function, module_count) = (self.items.functions.len(), self.items.modules.len());
        self.without_declarations(|this| {
            (this.context.rule, this.context.owner) = (Some(rule.clone()), None);
            this.collect_transcriber(&rule, transcriber);
        });
        // A module's path depends on the file that calls the macro.
        self.items.modules.truncate(module_count);
        for function in &mut self.items.functions[first_function..] {
            function.span = balance_span(function.span, &rule.repetitions);
            function.body.map_spans(|span| balance_span(span, &rule.repetitions));
        }
    }

    fn collect_transcriber(&mut self, rule: &MacroRule, transcriber: &Group) {
        let name = format!("{}!", rule.name);
        let Some(block) = fragments::parse_block(transcriber) else {
            return self.collect_fragment_units(&rule.name, || fragments::parse_branch(transcriber));
        };
        let is_repeated = |value: &Expr| rule.repetitions.iter().any(|outer| outer.span.contains(get_span(value)));
        let has_unit = block.stmts.iter().any(fragments::is_executable_statement);
        match &block.stmts[..] {
            _ if !has_unit => {}
            [Stmt::Expr(value, _)] if !is_repeated(value) => self.add_expression_unit(&name, value),
            [Stmt::Macro(call)] => {
                let value = Expr::Macro(syn::ExprMacro { attrs: call.attrs.clone(), mac: call.mac.clone() });
                match is_repeated(&value) || !call.attrs.is_empty() {
                    true => self.add_statements_unit(&name, &block),
                    false => self.add_expression_unit(&name, &value),
                }
            }
            _ => self.add_statements_unit(&name, &block),
        }
        self.push_name(name.clone(), name);
        for statement in &block.stmts {
            match statement {
                Stmt::Macro(syn::StmtMacro { attrs, mac, .. })
                | Stmt::Expr(Expr::Macro(syn::ExprMacro { attrs, mac }), _)
                    if !has_unit =>
                {
                    self.collect_macro_call(attrs, mac, ItemCollector::visit_module_items)
                }
                _ => self.visit_stmt(statement),
            }
        }
    }

    pub(super) fn visit_module_items(&mut self, tokens: TokenStream) -> bool {
        fragments::parse_items(tokens).map(|items| items.iter().for_each(|item| self.visit_item(item))).is_some()
    }
}
