//! Decides where text may be inserted in the arguments of a macro.
//!
//! Where it may not, each arm of a switch site is a mutated copy of the whole call. That equals the edit whatever the
//! macro does with its tokens.

use super::FunctionCode;
use crate::operators::{Mutation, SwitchArm};
use crate::syntax::body::{FragmentRole, Kind, MacroFamily, NodeId};
use crate::syntax::items::UnitKind;
use crate::syntax::macro_rules::TokenSensitivity;
use crate::syntax::metavariables::{Repetition, balance_span};
use crate::types::Ty;
use faultseed_model::Span;

/// A call of at most this size is copied even if its operands could be wrapped. It bounds the growth of the text.
const MAX_PREFERRED_COPY_BYTES: u32 = 512;

impl<'a> FunctionCode<'a> {
    /// Iterates over the fragments of macro arguments that contain `id`, innermost first. The root has no call.
    fn iter_enclosing_fragments(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let is_argument =
            |outer: &NodeId| matches!(self.kind(*outer), Kind::Fragment { .. }) && *outer != self.body.root();
        self.body.ancestors(id).filter(is_argument)
    }

    pub fn is_in_macro_argument(&self, id: NodeId) -> bool {
        self.body.has_fragments && self.iter_enclosing_fragments(id).next().is_some()
    }

    /// Returns the spans of the outermost fragments.
    pub fn list_fragment_spans(&self) -> Vec<Span> {
        let is_outermost = |id: &NodeId| {
            matches!(self.kind(*id), Kind::Fragment { .. }) && self.iter_enclosing_fragments(*id).count() == 1
        };
        self.body.subtree(self.body.root()).filter(is_outermost).map(|id| self.span(id)).collect()
    }

    /// Whether every macro call around `id` treats an insertion around `id` like the code that it wraps.
    pub fn allows_insertion(&self, id: NodeId) -> bool {
        let mut is_in_block = false;
        for outer in self.body.ancestors(id).skip(1).take_while(|_| self.body.has_fragments) {
            match (self.kind(outer), self.parent_kind(outer)) {
                (Kind::Fragment { role, .. }, Some(Kind::Macro { name, family, .. })) => {
                    is_in_block |= matches!(role, FragmentRole::Braced | FragmentRole::NestedStatements);
                    let limit = if is_in_block { TokenSensitivity::OutsideBlocks } else { TokenSensitivity::None };
                    if self.file_context.macros.get_sensitivity(name, *family) > limit {
                        return false;
                    }
                }
                (Kind::Block { .. }, Some(Kind::Fragment { role: FragmentRole::Statements, .. })) => {}
                (Kind::Block { .. } | Kind::Closure { .. } | Kind::Arm { .. }, _) => is_in_block = true,
                _ => {}
            }
        }
        true
    }

    /// Whether a switch site may wrap `id`, as far as macros are concerned.
    pub fn allows_switch_site(&self, id: NodeId) -> bool {
        let call = self.strip_statement(id);
        let is_value = match (self.kind(call), self.parent_kind(id)) {
            (Kind::Fragment { .. }, _) | (Kind::Block { .. }, Some(Kind::Fragment { .. })) => false,
            (Kind::Macro { family, .. }, _) => family.is_instrumented() || self.is_expression_macro(call),
            _ => true,
        };
        is_value && self.allows_insertion(id) && !self.is_operand_of_small_call(id)
    }

    /// Whether the call `id` may be moved to expression position. If that presumption is wrong, it does not compile.
    fn is_expression_macro(&self, id: NodeId) -> bool {
        let Kind::Macro { name, arguments, .. } = self.kind(id) else { return false };
        !self.file_context.macros.get_summary(name).is_some_and(|summary| summary.expands_to_statements)
            && !arguments.iter().any(|argument| matches!(self.kind(*argument), Kind::Item))
    }

    /// A call in braces often defines a type, such as a stream, so that no two copies have the same type.
    fn is_operand_of_small_call(&self, id: NodeId) -> bool {
        let is_operand_part =
            |outer: &NodeId| !matches!(self.kind(*outer), Kind::Block { .. } | Kind::Closure { .. } | Kind::Arm { .. });
        let outer_nodes = self.body.ancestors(id).skip(1).take_while(|_| self.body.has_fragments);
        let mut outer_nodes = outer_nodes.take_while(is_operand_part);
        outer_nodes.find(|outer| matches!(self.kind(*outer), Kind::Fragment { .. })).is_some_and(|fragment| {
            matches!(self.kind(fragment), Kind::Fragment { role: FragmentRole::Operand, .. })
                && self.body[fragment].parent.is_some_and(|call| {
                    self.span(call).size() <= MAX_PREFERRED_COPY_BYTES
                        && !self.text(call).ends_with('}')
                        && self.is_expression_macro(call)
                })
        })
    }

    /// Whether `id` is a statement such as `ensure!(..);`, which acts on its operands and declares nothing.
    pub fn is_deletable_macro(&self, id: NodeId) -> bool {
        let Kind::Macro { family: MacroFamily::Unknown | MacroFamily::Assertion, arguments, .. } = self.kind(id) else {
            return false;
        };
        let Some((statement, Kind::Statement(_))) = self.parent(id) else { return false };
        let get_operand = |argument: &NodeId| match self.kind(*argument) {
            Kind::Fragment { role: FragmentRole::Operand, value } => Some(self.kind(*value)),
            _ => None,
        };
        // A call with one variable, such as `pin!(future)`, usually declares that variable again.
        let has_operands = match &arguments[..] {
            [argument] => get_operand(argument).is_some_and(|kind| !matches!(kind, Kind::Local(_))),
            _ => !arguments.is_empty() && arguments.iter().all(|argument| get_operand(argument).is_some()),
        };
        has_operands && !self.text(id).ends_with('}') && self.is_expression_macro(id) && !self.may_diverge(statement)
    }

    /// Whether `statement` ends a block that must have a value, which it has only if `statement` diverges.
    fn may_diverge(&self, statement: NodeId) -> bool {
        let Some((block, Kind::Block { statements, tail: None, .. })) = self.parent(statement) else { return false };
        let is_unit_block = match self.parent_kind(block) {
            None => self.signature.output == Ty::UNIT,
            Some(kind) => matches!(kind, Kind::If { else_branch: None, .. } | Kind::Loop { .. }),
        };
        statements.last() == Some(&statement) && !is_unit_block
    }

    /// Returns the nodes in `fragment` that the macro may evaluate independently of the call, and that have control
    /// flow or are statements. Nested fragments are listed too. `&&` and `||` count if `has_decisions` is set.
    pub fn list_routine_roots(&self, fragment: NodeId, has_decisions: bool) -> Vec<NodeId> {
        let Kind::Fragment { role, value } = *self.kind(fragment) else { return Vec::new() };
        if role != FragmentRole::Operand {
            return vec![value];
        }
        let (mut roots, mut pending) = (Vec::new(), vec![value]);
        while let Some(id) = pending.pop() {
            match self.kind(id) {
                Kind::Closure { .. } | Kind::Async(_) | Kind::Block { .. } | Kind::Fragment { .. } => roots.push(id),
                Kind::If { .. } | Kind::Match { .. } | Kind::Loop { .. } => roots.push(id),
                Kind::Binary { operator, .. } if has_decisions && operator.is_short_circuit() => roots.push(id),
                _ => pending.extend(self.body.children(id)),
            }
        }
        roots
    }

    /// Whether the probes of `root`, a result of `list_routine_roots`, may be inserted.
    pub fn allows_probes(&self, root: NodeId) -> bool {
        match self.kind(root) {
            Kind::Closure { .. } | Kind::Async(_) | Kind::Block { .. } => {
                self.body.children(root).next().is_some_and(|inner| self.allows_insertion(inner))
            }
            Kind::Opaque => false,
            _ => self.allows_insertion(root),
        }
    }

    /// Returns the code in macro arguments that gets no coverage probes, each with the name of its macro.
    pub fn list_unprobed_arguments(&self) -> Vec<(Span, &'a str)> {
        let mut unprobed = Vec::new();
        for id in self.body.subtree(self.body.root()).filter(|_| self.body.has_fragments) {
            let Some(Kind::Macro { name, .. }) = self.parent_kind(id) else { continue };
            let is_unprobed = |root: &NodeId| match self.kind(*root) {
                Kind::Fragment { .. } => false,
                Kind::Block { statements, tail: None, .. } if statements.is_empty() => false,
                _ => !self.allows_probes(*root),
            };
            let roots = self.list_routine_roots(id, false).into_iter().filter(is_unprobed);
            unprobed.extend(roots.map(|root| (self.span(root), name.as_str())));
        }
        unprobed
    }

    /// These probes are not `const`, and in a macro their operands may have another type in each expansion.
    pub fn allows_scalar_probes(&self) -> bool {
        !self.signature.is_const && self.item.context.rule.is_none() && self.item.kind != UnitKind::MacroCode
    }

    /// Whether `mutation` changes the arguments of a macro that is not `is_instrumented`, or deletes its call.
    pub fn is_macro_mutation(&self, mutation: &Mutation) -> bool {
        self.is_in_macro_argument(mutation.subject)
            || matches!(self.kind(mutation.subject), Kind::Statement(call) if self.is_deletable_macro(*call))
    }

    /// Returns the repetitions of the `macro_rules!` rule that contains the function.
    pub fn repetitions(&self) -> &'a [Repetition] {
        self.item.context.rule.as_ref().map_or(&[], |rule| &rule.repetitions)
    }

    /// Extends the span of a whole-body `mutation` over the repetitions that it cuts. Returns false if the mutated rule
    /// would not compile: a repetition is cut, or is left without a metavariable that repeats.
    pub fn fit_to_repetitions(&self, mutation: &mut Mutation) -> bool {
        let balanced = balance_span(mutation.span, self.repetitions());
        if matches!(mutation.arm, SwitchArm::Return(_)) {
            mutation.span = balanced;
        }
        let is_kept =
            |span: &Span| !mutation.span.contains(*span) || mutation.replacement.contains(self.slice_source(*span));
        let mut enclosing = self.repetitions().iter().filter(|repetition| !mutation.span.contains(repetition.span));
        mutation.span == balanced && enclosing.all(|repetition| repetition.repeating_uses.iter().any(is_kept))
    }
}
