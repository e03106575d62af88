//! The text, syntax tree and types of one function, with the queries that operators and filters use.

use super::subtree_counts::SubtreeCounts;
use crate::input::Edition;
use crate::macro_table::MacroTable;
use crate::syntax::ParsedFile;
use crate::syntax::body::{BinaryOp, Body, Kind, Literal, LoopHead, MacroFamily, NodeId};
use crate::syntax::items::FunctionItem;
use crate::types::values::{ReplacementValue, ValueGenerator};
use crate::types::{InferenceMode, Signature, SymbolTable, Ty, TypeMap, TypeScope, is_constructor};
use faultseed_model::Span;

/// The data that all functions of a file share.
#[derive(Clone, Copy)]
pub struct FileContext<'a> {
    pub text: &'a str,
    pub table: &'a SymbolTable<'a>,
    pub macros: &'a MacroTable<'a>,
    /// All files of the workspace. `file` is an index into it.
    pub parsed_files: &'a [&'a ParsedFile],
    pub file: usize,
    pub edition: Edition,
    pub no_std: bool,
}

pub struct FunctionCode<'a> {
    pub file_context: FileContext<'a>,
    pub item: &'a FunctionItem,
    pub body: &'a Body,
    /// The function's signature, with resolved types.
    pub signature: Signature,
    pub typing: TypeMap<'a>,
    /// The types that follow from declarations. Unlike `typing`, they contain no guesses.
    pub declared_typing: TypeMap<'a>,
    /// The nodes that rustc cannot evaluate at compile time.
    run_time_nodes: SubtreeCounts,
}

impl<'a> FunctionCode<'a> {
    pub fn new(item: &'a FunctionItem, file_context: FileContext<'a>) -> FunctionCode<'a> {
        let FileContext { table, file, .. } = file_context;
        let signature = table.resolve_signature(file, &item.signature);
        let scope = TypeScope::from_signature(file, &item.signature);
        let [typing, declared_typing] = [InferenceMode::Heuristic, InferenceMode::Declared]
            .map(|mode| TypeMap::from_body(&item.body, &signature, table, scope, mode));
        let body = &item.body;
        let run_time_nodes =
            SubtreeCounts::new(body, body.subtree(body.root()).filter(|id| !is_constant_operation(&body[*id].kind)));
        FunctionCode { file_context, item, body, signature, typing, declared_typing, run_time_nodes }
    }

    pub fn get_declared_type(&self, id: NodeId) -> &Ty {
        self.declared_typing.ty(id)
    }

    pub fn table(&self) -> &'a SymbolTable<'a> {
        self.file_context.table
    }

    pub fn kind(&self, id: NodeId) -> &'a Kind {
        &self.body[id].kind
    }

    pub fn span(&self, id: NodeId) -> Span {
        self.body[id].span
    }

    pub fn span_with_attributes(&self, id: NodeId) -> Span {
        let attributed = self.strip_statement(id);
        let start = self.body[attributed].attributes.as_ref().map_or(self.span(id).start, |attributes| attributes.0);
        Span { start, end: self.span(id).end }
    }

    pub fn slice_source(&self, span: Span) -> &'a str {
        &self.file_context.text[span.range()]
    }

    pub fn text(&self, id: NodeId) -> &'a str {
        self.slice_source(self.span(id))
    }

    /// Returns the text of `span` as one line of at most `MAX_CHARACTERS`, for a description.
    pub fn abbreviate(&self, span: Span) -> String {
        const MAX_CHARACTERS: usize = 48;
        let words = self.slice_source(span).split_whitespace();
        let mut characters =
            words.flat_map(|word| (!word.starts_with('.')).then_some(' ').into_iter().chain(word.chars()));
        let line: String = characters.by_ref().take(MAX_CHARACTERS).collect();
        format!("{}{}", line.trim(), if characters.next().is_some() { "…" } else { "" })
    }

    pub fn quote_node(&self, id: NodeId) -> String {
        format!("`{}`", self.abbreviate(self.span(id)))
    }

    pub fn ty(&self, id: NodeId) -> &Ty {
        self.typing.ty(id)
    }

    pub fn parent(&self, id: NodeId) -> Option<(NodeId, &'a Kind)> {
        self.body[id].parent.map(|parent| (parent, self.kind(parent)))
    }

    pub fn parent_kind(&self, id: NodeId) -> Option<&'a Kind> {
        self.parent(id).map(|(_, kind)| kind)
    }

    /// Returns the expression inside any parentheses of `id`.
    pub fn strip_parens(&self, id: NodeId) -> NodeId {
        if let Kind::Paren(inner) = self.kind(id) { self.strip_parens(*inner) } else { id }
    }

    /// Returns the expression of `id` if it is an expression statement, and otherwise `id`.
    pub fn strip_statement(&self, id: NodeId) -> NodeId {
        if let Kind::Statement(value) = self.kind(id) { *value } else { id }
    }

    /// Returns the outermost parenthesized expression around `id`, or `id` if it has no parentheses.
    pub fn find_outermost_parens(&self, id: NodeId) -> NodeId {
        if let Some((parent, Kind::Paren(_))) = self.parent(id) { self.find_outermost_parens(parent) } else { id }
    }

    pub fn contains_kind(&self, id: NodeId, predicate: impl Fn(&Kind) -> bool) -> bool {
        self.body.subtree(id).any(|inner| predicate(self.kind(inner)))
    }

    /// Returns the method name, or the last path segment of the callee, if `id` is a call.
    pub fn get_callee_name(&self, id: NodeId) -> Option<&'a str> {
        match self.kind(id) {
            Kind::Method { name, .. } => Some(name),
            Kind::Call { callee, .. } => match self.kind(*callee) {
                Kind::Path(path) => path.last().map(String::as_str),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn as_integer(&self, id: NodeId) -> Option<i128> {
        if let Kind::Literal(Literal::Integer { value, .. }) = self.kind(self.strip_parens(id)) {
            Some(*value)
        } else {
            None
        }
    }

    pub fn as_binary(&self, id: NodeId) -> Option<(BinaryOp, NodeId, NodeId)> {
        if let Kind::Binary { operator, left, right, .. } = self.kind(id) {
            Some((*operator, *left, *right))
        } else {
            None
        }
    }

    /// Whether `id` is a `let` condition or a let chain. Neither can be used as a value.
    pub fn has_let_condition(&self, id: NodeId) -> bool {
        match self.kind(id) {
            Kind::LetCondition { .. } => true,
            Kind::Binary { operator: BinaryOp("&&"), left, right, .. } => {
                self.has_let_condition(*right) || self.has_let_condition(*left)
            }
            _ => false,
        }
    }

    /// Whether `id` is the condition of an `if`, a `while` or a match guard.
    pub fn is_condition(&self, id: NodeId) -> bool {
        match self.parent_kind(id) {
            Some(Kind::If { condition, .. } | Kind::Loop { head: LoopHead::While(condition), .. }) => *condition == id,
            Some(Kind::Arm { guard, .. }) => *guard == Some(id),
            _ => false,
        }
    }

    pub fn is_place_expression(&self, id: NodeId) -> bool {
        matches!(
            self.kind(self.strip_parens(id)),
            Kind::Local(_) | Kind::Field { .. } | Kind::Index { .. } | Kind::Dereference(_)
        )
    }

    /// Whether rustc can evaluate `id` at compile time, and so may promote it to a static or lint it for overflow.
    pub fn is_constant(&self, id: NodeId) -> bool {
        self.run_time_nodes.get_count(self.body, id) == 0
    }

    /// Returns the text of `id`, parenthesized unless it is valid before `.` and after `!`.
    pub fn format_as_operand(&self, id: NodeId) -> String {
        match self.kind(id) {
            Kind::Binary { .. } | Kind::Cast { .. } | Kind::Range { .. } | Kind::Closure { .. } => {
                format!("({})", self.text(id))
            }
            _ => self.text(id).to_owned(),
        }
    }

    /// Whether `id` is inside a closure or an async block.
    pub fn is_in_closure(&self, id: NodeId) -> bool {
        self.body.ancestors(id).any(|outer| matches!(self.kind(outer), Kind::Closure { .. } | Kind::Async(_)))
    }

    /// Whether one call of the function may evaluate `id` more than once.
    pub fn is_repeated(&self, id: NodeId) -> bool {
        self.body.ancestors(id).any(|outer| matches!(self.kind(outer), Kind::Loop { .. } | Kind::Closure { .. }))
    }

    /// Whether `id` is a fragment, an item or a mention of a variable, and not an expression of its own.
    pub fn is_macro_mention(&self, id: NodeId) -> bool {
        matches!(self.parent_kind(id), Some(Kind::Macro { family, .. }) if !family.is_instrumented())
    }

    /// Whether the value of `id` is the return value of the function, as opposed to a closure.
    pub fn is_returned(&self, id: NodeId) -> bool {
        match self.parent(id) {
            None => true,
            Some((_, Kind::Return(_))) => !self.is_in_closure(id),
            Some((parent, Kind::Block { tail, .. })) => *tail == Some(id) && self.is_returned(parent),
            Some((parent, Kind::If { condition, .. })) => *condition != id && self.is_returned(parent),
            Some((parent, Kind::Match { value, .. })) => *value != id && self.is_returned(parent),
            Some((parent, Kind::Arm { body, .. })) => *body == id && self.is_returned(parent),
            _ => false,
        }
    }

    /// Descends through blocks, statements and parentheses that contain exactly one expression.
    pub fn unwrap_blocks(&self, id: NodeId) -> NodeId {
        match self.kind(id) {
            Kind::Block { statements, tail, .. } => match (&statements[..], tail) {
                ([], Some(child)) | ([child], None) => self.unwrap_blocks(*child),
                _ => id,
            },
            Kind::Statement(child) | Kind::Paren(child) => self.unwrap_blocks(*child),
            _ => id,
        }
    }

    /// Whether `id` is a macro call of the family `expected`, or a block that contains only such calls.
    pub fn has_only_macros(&self, id: NodeId, expected: MacroFamily) -> bool {
        match self.kind(id) {
            Kind::Macro { family, .. } => *family == expected,
            Kind::Statement(_) | Kind::Block { .. } => {
                self.body.children(id).all(|child| self.has_only_macros(child, expected))
            }
            _ => false,
        }
    }

    pub fn create_value_generator(&self) -> ValueGenerator<'_> {
        let FileContext { table, file, no_std, .. } = self.file_context;
        let in_inline_module = !self.item.context.inline_modules.is_empty();
        ValueGenerator { table, file, function: &self.signature, no_std, in_inline_module }
    }

    pub fn generate_values(&self, ty: &Ty) -> Vec<ReplacementValue> {
        self.create_value_generator().generate_values(ty, &Ty::Unknown)
    }
}

fn is_constant_operation(kind: &Kind) -> bool {
    match kind {
        Kind::Path(path) => is_constructor(path),
        Kind::Local(_) | Kind::Method { .. } | Kind::Macro { .. } | Kind::Closure { .. } => false,
        Kind::Block { .. } | Kind::Match { .. } | Kind::Arm { .. } => false,
        _ => true,
    }
}
