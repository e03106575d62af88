//! Lowers syn's tree of a function to a [`Body`].

use super::body::{BinaryOp, Body, Kind, Literal, LocalId, LoopHead, Node, NodeId, Pattern};
use super::tokens::{get_label, get_name, get_segments, get_span, join_spans};
use super::{Attributes, fragments, mutants_format, type_syntax};
use faultseed_model::Span;
use std::collections::HashMap;
use syn::{BinOp, Expr, Stmt, UnOp};

#[derive(Default)]
pub struct Lowering {
    pub body: Body,
    /// Nodes whose parent has not been added yet.
    pending_children: Vec<NodeId>,
    /// The variables in scope, by name, with the innermost last.
    pub visible: HashMap<String, Vec<LocalId>>,
    pub declared: Vec<LocalId>,
}

pub fn lower_body(signature: &syn::Signature, attributes: &[syn::Attribute], block: &syn::Block) -> Body {
    let mut lowering = Lowering::default();
    for input in &signature.inputs {
        let pattern = match input {
            syn::FnArg::Receiver(receiver) => {
                let local = lowering.declare_local("self".to_owned(), get_span(&receiver.self_token).start);
                Pattern::Binding { local, by_reference: None, subpattern: None }
            }
            syn::FnArg::Typed(typed) => lowering.lower_pattern(&typed.pat),
        };
        lowering.body.parameters.push(pattern);
    }
    lowering.lower_block(block, attributes);
    lowering.body
}

impl Lowering {
    /// Adds the node that `build_node` returns, as the parent of all nodes that `build_node` adds.
    pub fn add_node(
        &mut self,
        attributes: &[syn::Attribute],
        build_node: impl FnOnce(&mut Self) -> (Kind, Span),
    ) -> NodeId {
        let first_descendant = NodeId(self.body.nodes.len() as u32);
        let sibling_count = self.pending_children.len();
        let (kind, span) = build_node(self);
        let id = NodeId(self.body.nodes.len() as u32);
        for child in self.pending_children.drain(sibling_count..) {
            self.body.nodes[child.0 as usize].parent = Some(id);
        }
        if let Kind::Local(local) = kind {
            self.body.locals[local.0 as usize].uses.push(id);
        }
        let attributes = attributes.first().map(|first| {
            Box::new((get_span(&first.pound_token).start.min(span.start), Attributes::from_syn(attributes)))
        });
        self.body.nodes.push(Node { kind, span, parent: None, first_descendant, attributes });
        self.pending_children.push(id);
        id
    }

    /// Variables that `lower_inner` declares go out of scope when it returns.
    pub fn with_scope<T>(&mut self, lower_inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer_count = self.declared.len();
        let result = lower_inner(self);
        for local in self.declared.split_off(outer_count) {
            self.visible.get_mut(&self.body.local(local).name).and_then(Vec::pop);
        }
        result
    }

    pub fn span(&self, id: NodeId) -> Span {
        self.body[id].span
    }

    pub fn lower_block(&mut self, block: &syn::Block, attributes: &[syn::Attribute]) -> NodeId {
        self.add_node(&[], |this| this.lower_block_contents(block, attributes))
    }

    fn lower_block_contents(&mut self, block: &syn::Block, attributes: &[syn::Attribute]) -> (Kind, Span) {
        if fragments::is_placeholder(block) {
            return (Kind::Opaque, get_span(&block.brace_token.span));
        }
        let mut opening = get_span(&block.brace_token.span.open());
        if let Some(inner) = attributes.iter().rfind(|attribute| matches!(attribute.style, syn::AttrStyle::Inner(_))) {
            opening.end = get_span(&inner.bracket_token.span).end;
        }
        let (mut statements, mut tail) = (Vec::new(), None);
        self.with_scope(|this| {
            for (index, statement) in block.stmts.iter().enumerate() {
                match statement {
                    Stmt::Expr(value, None) if index + 1 == block.stmts.len() => {
                        tail = Some(this.lower_expression(value))
                    }
                    Stmt::Macro(call) if call.semi_token.is_none() && index + 1 == block.stmts.len() => {
                        tail = Some(this.add_node(&call.attrs, |this| this.lower_macro_call(&call.mac)));
                    }
                    _ => statements.push(this.lower_statement(statement)),
                }
            }
        });
        (Kind::Block { opening, statements, tail }, get_span(&block.brace_token.span))
    }

    fn lower_statement(&mut self, statement: &Stmt) -> NodeId {
        let finish_statement = |this: &Self, value: NodeId, semicolon: &Option<syn::Token![;]>| {
            let span = this.span(value);
            (Kind::Statement(value), join_spans(span, semicolon.as_ref().map_or(span, get_span)))
        };
        match statement {
            Stmt::Local(binding) => self.lower_let(binding),
            Stmt::Item(item) => self.add_node(&[], |_| (Kind::Item, get_span(item))),
            Stmt::Expr(value, semicolon) => self.add_node(&[], |this| {
                let value = this.lower_expression(value);
                finish_statement(this, value, semicolon)
            }),
            Stmt::Macro(call) => self.add_node(&[], |this| {
                let value = this.add_node(&call.attrs, |this| this.lower_macro_call(&call.mac));
                finish_statement(this, value, &call.semi_token)
            }),
        }
    }

    fn lower_let(&mut self, binding: &syn::Local) -> NodeId {
        let id = self.add_node(&binding.attrs, |this| {
            let value = binding.init.as_ref().map(|init| this.lower_expression(&init.expr));
            let else_branch = binding.init.as_ref().and_then(|init| init.diverge.as_ref());
            let else_branch = else_branch.map(|(_, block)| this.lower_expression(block));
            let (pattern, ty) = this.lower_typed_pattern(&binding.pat);
            let span = join_spans(get_span(&binding.let_token), get_span(&binding.semi_token));
            (Kind::Let { pattern, ty, value, else_branch }, span)
        });
        let declared = match &self.body[id].kind {
            Kind::Let { pattern: Pattern::Binding { local, .. }, .. } => vec![*local],
            Kind::Let { pattern, value: None, .. } => pattern.collect_locals(),
            _ => Vec::new(),
        };
        declared.into_iter().for_each(|local| self.body.locals[local.0 as usize].declaration = Some(id));
        id
    }

    pub fn lower_expression(&mut self, expression: &Expr) -> NodeId {
        self.add_node(get_attributes(expression), |this| this.lower_value(expression))
    }

    pub fn lower_expressions<'a>(&mut self, expressions: impl IntoIterator<Item = &'a Expr>) -> Vec<NodeId> {
        expressions.into_iter().map(|expression| self.lower_expression(expression)).collect()
    }

    fn lower_optional(&mut self, expression: &Option<Box<Expr>>) -> Option<NodeId> {
        expression.as_ref().map(|expression| self.lower_expression(expression))
    }

    /// Returns the span from the start of the node `first` to the end of the token `last`.
    fn span_to_token(&self, first: NodeId, last: &impl syn::spanned::Spanned) -> Span {
        join_spans(self.span(first), get_span(last))
    }

    /// Returns the span from the start of the token `first` to the end of the node `last`, if any.
    fn span_from_token(&self, first: &impl syn::spanned::Spanned, last: impl Into<Option<NodeId>>) -> Span {
        let first = get_span(first);
        join_spans(first, last.into().map_or(first, |last| self.span(last)))
    }

    fn lower_value(&mut self, expression: &Expr) -> (Kind, Span) {
        match expression {
            Expr::Lit(literal) => (Kind::Literal(Literal::from_syn(&literal.lit)), get_span(&literal.lit)),
            Expr::Path(path) if path.qself.is_some() => (Kind::Path(Vec::new()), get_span(path)),
            Expr::Path(path) if path.path.get_ident().is_some_and(|name| get_name(name).starts_with('$')) => {
                (Kind::Opaque, get_span(path))
            }
            Expr::Path(path) => {
                let local = path.path.get_ident().and_then(|name| self.lookup_local(&get_name(name)));
                (local.map_or_else(|| Kind::Path(get_segments(&path.path)), Kind::Local), get_span(&path.path))
            }
            Expr::Unary(unary) => self.lower_unary(unary),
            Expr::Binary(binary) => {
                let (left, right) = (self.lower_expression(&binary.left), self.lower_expression(&binary.right));
                // The placeholder of an operator metavariable is longer than its token.
                let is_written = |operator: &BinaryOp| operator.0.len() == get_span(&binary.op).range().len();
                let kind = match lower_operator(&binary.op).filter(is_written) {
                    Some(operator) => Kind::Binary { operator, operator_span: get_span(&binary.op), left, right },
                    None => Kind::Opaque,
                };
                (kind, join_spans(self.span(left), self.span(right)))
            }
            Expr::Assign(assign) => {
                let (assignee, value) = (self.lower_expression(&assign.left), self.lower_expression(&assign.right));
                (Kind::Assign { assignee, value }, join_spans(self.span(assignee), self.span(value)))
            }
            Expr::Call(call) => {
                let (callee, arguments) = (self.lower_expression(&call.func), self.lower_expressions(&call.args));
                (Kind::Call { callee, arguments }, self.span_to_token(callee, &call.paren_token.span))
            }
            Expr::MethodCall(call) => {
                let (receiver, arguments) = (self.lower_expression(&call.receiver), self.lower_expressions(&call.args));
                let turbofish =
                    call.turbofish.as_ref().and_then(|types| type_syntax::lower_type_arguments(types).pop());
                let (name, name_span) = (get_name(&call.method), get_span(&call.method));
                (
                    Kind::Method { receiver, name, name_span, turbofish, arguments },
                    self.span_to_token(receiver, &call.paren_token.span),
                )
            }
            Expr::Field(field) => {
                let base = self.lower_expression(&field.base);
                (Kind::Field { base, name: get_member_name(&field.member) }, self.span_to_token(base, &field.member))
            }
            Expr::Index(indexing) => {
                let (base, index) = (self.lower_expression(&indexing.expr), self.lower_expression(&indexing.index));
                (Kind::Index { base, index }, self.span_to_token(base, &indexing.bracket_token.span))
            }
            Expr::Reference(borrow) => {
                let operand = self.lower_expression(&borrow.expr);
                let kind = Kind::Reference { mutable: borrow.mutability.is_some(), operand };
                (kind, self.span_from_token(&borrow.and_token, operand))
            }
            Expr::Cast(cast) => {
                let operand = self.lower_expression(&cast.expr);
                (Kind::Cast { operand, ty: type_syntax::lower_type(&cast.ty) }, self.span_to_token(operand, &cast.ty))
            }
            Expr::Paren(inner) => (Kind::Paren(self.lower_expression(&inner.expr)), get_span(&inner.paren_token.span)),
            Expr::Tuple(tuple) => {
                (Kind::Tuple(self.lower_expressions(&tuple.elems)), get_span(&tuple.paren_token.span))
            }
            Expr::Array(array) => {
                (Kind::Array(self.lower_expressions(&array.elems)), get_span(&array.bracket_token.span))
            }
            Expr::Repeat(array) => {
                (Kind::Repeat(self.lower_expression(&array.expr)), get_span(&array.bracket_token.span))
            }
            Expr::Struct(literal) if literal.qself.is_none() => self.lower_struct_literal(literal),
            Expr::Range(range) => {
                let (start, end) = (self.lower_optional(&range.start), self.lower_optional(&range.end));
                let rest = self.span_from_token(&range.limits, end);
                let closed = matches!(range.limits, syn::RangeLimits::Closed(_));
                (Kind::Range { start, end, closed }, join_spans(start.map_or(rest, |start| self.span(start)), rest))
            }
            Expr::Await(await_expr) => {
                let future = self.lower_expression(&await_expr.base);
                (Kind::Await(future), self.span_to_token(future, &await_expr.await_token))
            }
            Expr::Try(try_expr) => {
                let value = self.lower_expression(&try_expr.expr);
                (Kind::Try(value), self.span_to_token(value, &try_expr.question_token))
            }
            Expr::Macro(call) => self.lower_macro_call(&call.mac),
            _ => self.lower_control_flow(expression),
        }
    }

    fn lower_control_flow(&mut self, expression: &Expr) -> (Kind, Span) {
        match expression {
            Expr::Block(block) => {
                let (kind, span) = self.lower_block_contents(&block.block, &block.attrs);
                (kind, join_spans(block.label.as_ref().map_or(span, get_span), span))
            }
            Expr::Unsafe(block) => {
                let (kind, span) = self.lower_block_contents(&block.block, &block.attrs);
                (kind, join_spans(get_span(&block.unsafe_token), span))
            }
            Expr::If(branch) => {
                let (condition, then_branch) = self.with_scope(|this| {
                    (this.lower_expression(&branch.cond), this.lower_block(&branch.then_branch, &[]))
                });
                let else_branch =
                    branch.else_branch.as_ref().map(|(_, else_branch)| self.lower_expression(else_branch));
                (
                    Kind::If { condition, then_branch, else_branch },
                    self.span_from_token(&branch.if_token, else_branch.unwrap_or(then_branch)),
                )
            }
            Expr::Let(let_expr) => {
                let value = self.lower_expression(&let_expr.expr);
                (
                    Kind::LetCondition { pattern: self.lower_pattern(&let_expr.pat), value },
                    self.span_from_token(&let_expr.let_token, value),
                )
            }
            Expr::Match(match_expr) => {
                let value = self.lower_expression(&match_expr.expr);
                let arms =
                    match_expr.arms.iter().map(|arm| self.lower_arm(&arm.attrs, &arm.pat, Some(&arm.body))).collect();
                (
                    Kind::Match { value, arms },
                    join_spans(get_span(&match_expr.match_token), get_span(&match_expr.brace_token.span)),
                )
            }
            Expr::Loop(loop_expr) => self.lower_loop(
                &loop_expr.label,
                get_span(&loop_expr.loop_token),
                &loop_expr.body,
                &loop_expr.attrs,
                |_| LoopHead::Infinite,
            ),
            Expr::While(loop_expr) => self.lower_loop(
                &loop_expr.label,
                get_span(&loop_expr.while_token),
                &loop_expr.body,
                &loop_expr.attrs,
                |this| LoopHead::While(this.lower_expression(&loop_expr.cond)),
            ),
            Expr::ForLoop(loop_expr) => self.lower_loop(
                &loop_expr.label,
                get_span(&loop_expr.for_token),
                &loop_expr.body,
                &loop_expr.attrs,
                |this| {
                    let values = this.lower_expression(&loop_expr.expr);
                    LoopHead::For(this.lower_pattern(&loop_expr.pat), values)
                },
            ),
            Expr::Closure(closure) => self.with_scope(|this| this.lower_closure(closure)),
            Expr::Async(block) => {
                let body = self.lower_block(&block.block, &block.attrs);
                (Kind::Async(body), self.span_from_token(&block.async_token, body))
            }
            Expr::Return(jump) => {
                let value = self.lower_optional(&jump.expr);
                (Kind::Return(value), self.span_from_token(&jump.return_token, value))
            }
            Expr::Break(jump) => {
                let value = self.lower_optional(&jump.expr);
                let mut span = self.span_from_token(&jump.break_token, value);
                span.end = span.end.max(jump.label.as_ref().map_or(0, |label| get_span(label).end));
                (Kind::Break { label: jump.label.as_ref().map(get_label), value }, span)
            }
            Expr::Continue(jump) => {
                let keyword = get_span(&jump.continue_token);
                let span = join_spans(keyword, jump.label.as_ref().map_or(keyword, get_span));
                (Kind::Continue { label: jump.label.as_ref().map(get_label) }, span)
            }
            Expr::Yield(suspension) => {
                let value = self.lower_optional(&suspension.expr);
                (Kind::Opaque, self.span_from_token(&suspension.yield_token, value))
            }
            _ => (Kind::Opaque, get_span(expression)),
        }
    }

    fn lower_unary(&mut self, unary: &syn::ExprUnary) -> (Kind, Span) {
        if let (UnOp::Neg(_), Expr::Lit(magnitude)) = (&unary.op, &*unary.expr) {
            let span = join_spans(get_span(&unary.op), get_span(&magnitude.lit));
            return (Kind::Literal(Literal::from_syn(&magnitude.lit).negate()), span);
        }
        let operand = self.lower_expression(&unary.expr);
        let kind = match unary.op {
            UnOp::Not(_) => Kind::Not(operand),
            UnOp::Neg(_) => Kind::Negate(operand),
            _ => Kind::Dereference(operand),
        };
        (kind, self.span_from_token(&unary.op, operand))
    }

    fn lower_struct_literal(&mut self, literal: &syn::ExprStruct) -> (Kind, Span) {
        let field = |pair: syn::punctuated::Pair<&syn::FieldValue, &syn::Token![,]>| {
            let (field, comma) = pair.into_tuple();
            self.add_node(&field.attrs, |this| {
                let value = this.lower_expression(&field.expr);
                let span = this.span_from_token(&field.member, value);
                let end = comma.map_or(span, get_span).end;
                (Kind::FieldValue { name: get_member_name(&field.member), value, end }, span)
            })
        };
        let fields = literal.fields.pairs().map(field).collect();
        let rest = self.lower_optional(&literal.rest);
        let mutants_path = rest.map(|_| mutants_format::format_like_cargo_mutants(&literal.path)).unwrap_or_default();
        let span = join_spans(get_span(&literal.path), get_span(&literal.brace_token.span));
        (Kind::Struct { path: get_segments(&literal.path), mutants_path, fields, rest }, span)
    }

    /// `body` is `None` for the arm of a `matches!` call.
    pub fn lower_arm(&mut self, attributes: &[syn::Attribute], pattern: &syn::Pat, body: Option<&Expr>) -> NodeId {
        let (pattern, guard) = match pattern {
            syn::Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
            _ => (pattern, None),
        };
        let (pattern_span, mutants_pattern) = (get_span(pattern), mutants_format::format_like_cargo_mutants(pattern));
        self.with_scope(|this| {
            this.add_node(attributes, |this| {
                let pattern = this.lower_pattern(pattern);
                let guard = guard.map(|guard| this.lower_expression(guard));
                let body = match body {
                    Some(body) => this.lower_expression(body),
                    None => {
                        this.add_node(&[], |this| (Kind::Opaque, guard.map_or(pattern_span, |guard| this.span(guard))))
                    }
                };
                (
                    Kind::Arm { pattern, pattern_span, mutants_pattern, guard, body },
                    join_spans(pattern_span, this.span(body)),
                )
            })
        })
    }

    fn lower_loop(
        &mut self,
        label: &Option<syn::Label>,
        keyword: Span,
        body: &syn::Block,
        attributes: &[syn::Attribute],
        head: impl FnOnce(&mut Self) -> LoopHead,
    ) -> (Kind, Span) {
        let (head, body) = self.with_scope(|this| (head(this), this.lower_block(body, attributes)));
        let span = join_spans(label.as_ref().map_or(keyword, get_span), self.span(body));
        (Kind::Loop { label: label.as_ref().map(|label| get_label(&label.name)), head, body }, span)
    }

    fn lower_closure(&mut self, closure: &syn::ExprClosure) -> (Kind, Span) {
        let parameters = closure.inputs.iter().map(|input| self.lower_typed_pattern(input)).collect();
        let body = self.lower_expression(&closure.body);
        let start = (closure.lifetimes.as_ref().map(get_span))
            .or(closure.asyncness.as_ref().map(get_span))
            .or(closure.capture.as_ref().map(get_span))
            .unwrap_or_else(|| get_span(&closure.inputs_begin));
        (
            Kind::Closure { parameters, output: type_syntax::lower_return_type(&closure.output), body },
            join_spans(start, self.span(body)),
        )
    }
}

pub fn get_member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => get_name(name),
        syn::Member::Unnamed(position) => position.index.to_string(),
    }
}

fn lower_operator(operator: &BinOp) -> Option<BinaryOp> {
    const OPERATOR_TOKENS: &str = "+ - * / % && || ^ & | << >> == < <= != >= > += -= *= /= %= ^= &= |= <<= >>=";
    let token = quote::ToTokens::to_token_stream(operator).to_string();
    OPERATOR_TOKENS.split(' ').find(|symbol| *symbol == token).map(BinaryOp)
}

pub fn get_attributes(expression: &Expr) -> &[syn::Attribute] {
    macro_rules! of_variants {
        ($($variant:ident)*) => {
            match expression {
                $(Expr::$variant(inner) => &inner.attrs,)*
                _ => &[],
            }
        };
    }
    of_variants!(Array Assign Async Await Binary Block Break Call Cast Closure Continue Field ForLoop If Index Let Lit
        Loop Macro Match MethodCall Paren Path Range Reference Repeat Return Struct Try Tuple Unary Unsafe While)
}
