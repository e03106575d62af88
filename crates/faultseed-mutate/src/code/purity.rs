//! Proves from declared types that skipping the evaluation of an expression changes nothing except its value.
//!
//! Tests are skipped on this proof, so only listed operations on known types are pure. A pure expression may still
//! panic: the probe after it then records no hit, so the test is not skipped.

use super::{FileContext, FunctionCode};
use crate::syntax::body::{BinaryOp, Kind, LocalId, MacroFamily, NodeId};
use crate::types::{Signature, Ty, is_constructor, stdlib};
use faultseed_model::Span;

/// Maximum depth of calls that a proof follows. It also terminates recursion.
const MAX_CALL_DEPTH: u32 = 3;
/// Maximum number of nodes in the body of a callee that a proof follows.
const MAX_CALLEE_NODES: usize = 64;

impl FunctionCode<'_> {
    pub fn is_proven_pure(&self, id: NodeId) -> bool {
        self.is_subtree_pure(id, 0)
    }

    /// Like `is_proven_pure`, for an expression that rustc has checked to be a scalar.
    pub fn is_proven_pure_scalar(&self, id: NodeId) -> bool {
        matches!(self.kind(self.strip_parens(id)), Kind::Path(_)) || self.is_proven_pure(id)
    }

    /// `call_depth` is 0 in the mutated function, and positive in a callee.
    fn is_subtree_pure(&self, id: NodeId, call_depth: u32) -> bool {
        self.body.subtree(id).rev().all(|inner| self.is_operation_pure(inner, call_depth))
    }

    /// Checks the operation of `id` alone, without its operands.
    fn is_operation_pure(&self, id: NodeId, call_depth: u32) -> bool {
        let get_type = |node: &NodeId| self.get_declared_type(*node);
        let is_primitive = |node: &NodeId| get_type(node).has_only_std_values();
        let has_trivial_drop = || self.table().has_significant_drop(get_type(&id)) == Some(false);
        match self.kind(id) {
            Kind::Literal(_) | Kind::Local(_) | Kind::Reference { .. } | Kind::Cast { .. } | Kind::Paren(_) => true,
            // Each use of a constant creates a temporary.
            Kind::Path(_) => {
                let is_callee = matches!(self.parent_kind(id), Some(Kind::Call { callee, .. }) if *callee == id);
                is_callee || self.is_none_variant(id) || has_trivial_drop()
            }
            Kind::Tuple(_) | Kind::Array(_) | Kind::Range { .. } => has_trivial_drop(),
            Kind::Not(operand) | Kind::Negate(operand) => is_primitive(operand),
            Kind::Binary { operator, left, right, .. } => self.is_binary_pure(*operator, *left, *right),
            Kind::Dereference(operand) => {
                let pointer = get_type(operand);
                matches!(pointer, Ty::Reference(..) | Ty::Pointer)
                    || stdlib::is_smart_pointer(pointer.std_name()) && pointer.has_std_auto_deref()
            }
            // A field that is reached through a user-defined `Deref` has an unknown type.
            Kind::Field { base, .. } => get_type(base).has_std_auto_deref() && *get_type(&id) != Ty::Unknown,
            Kind::Index { base, index } => {
                get_type(base).has_std_auto_deref() && get_type(base).auto_deref().is_sequence() && is_primitive(index)
            }
            Kind::Method { receiver, name, arguments, .. } => {
                get_type(receiver).has_std_auto_deref()
                    && match self.declared_typing.callee(id) {
                        Some(callee) => has_trivial_drop() && self.is_call_pure(callee, arguments, call_depth),
                        None => {
                            stdlib::is_pure_method(get_type(receiver).auto_deref(), name)
                                && arguments.iter().all(is_primitive)
                        }
                    }
            }
            Kind::Call { callee, arguments } => {
                has_trivial_drop()
                    && match self.declared_typing.callee(id) {
                        Some(function) => self.is_call_pure(function, arguments, call_depth),
                        None => {
                            matches!(self.kind(*callee), Kind::Path(path) if is_constructor(path))
                                && arguments.iter().all(|argument| self.has_std_coercions(*argument))
                        }
                    }
            }
            Kind::Macro { family, .. } => *family == MacroFamily::Matches,
            Kind::Arm { pattern_span, .. } => self.binds_only_copies(*pattern_span),
            // The placeholder for the body of the arm of `matches!`.
            Kind::Opaque => self.parent(id).is_some_and(|(arm, kind)| {
                matches!(kind, Kind::Arm { body, .. } if *body == id)
                    && matches!(self.parent_kind(arm), Some(Kind::Macro { .. }))
            }),
            // A callee owns no value that needs a drop, and its `return` does not leave the mutated function.
            Kind::Block { .. } | Kind::Statement(_) | Kind::Return(_) | Kind::Let { ty: None, .. } => call_depth > 0,
            Kind::If { .. } | Kind::LetCondition { .. } | Kind::Match { .. } => call_depth > 0,
            _ => false,
        }
    }

    fn is_binary_pure(&self, operator: BinaryOp, left: NodeId, right: NodeId) -> bool {
        let [left_type, right_type] = [left, right].map(|operand| self.get_declared_type(operand));
        if operator.is_assignment() {
            return false;
        }
        if operator.is_short_circuit() || left_type.has_only_std_values() && right_type.has_only_std_values() {
            return true;
        }
        // A comparison with `None` reads only the discriminant.
        let compares_with_none = left_type.std_name() == "Option" && self.is_none_variant(right);
        let trait_name = if operator.is_ordering() { "PartialOrd" } else { "PartialEq" };
        operator.is_comparison()
            && (compares_with_none
                || left_type == right_type && self.table().is_derived_recursively(left_type, trait_name))
    }

    fn is_none_variant(&self, id: NodeId) -> bool {
        matches!(self.kind(id), Kind::Path(path) if path == &["None"])
    }

    /// Whether no coercion of the value `id` can call a user-defined `Deref`.
    fn has_std_coercions(&self, id: NodeId) -> bool {
        let ty = self.get_declared_type(id);
        ty.has_only_std_values() || !ty.contains(&|part| matches!(part, Ty::Reference(..) | Ty::Unknown))
    }

    /// A binding that moves its value changes when the value is dropped.
    fn binds_only_copies(&self, pattern_span: Span) -> bool {
        self.body.locals.iter().zip(0..).all(|(local, index)| {
            !pattern_span.range().contains(&(local.declaration_offset as usize))
                || self.table().is_copy(self.declared_typing.local_type(LocalId(index)))
        })
    }

    /// `arguments` excludes the receiver of a method call.
    fn is_call_pure(&self, callee: &Signature, arguments: &[NodeId], call_depth: u32) -> bool {
        let has_pure_coercion = |(argument, input): (&NodeId, &Ty)| {
            let ty = self.get_declared_type(*argument);
            !matches!(input, Ty::Reference(..)) || ty.has_only_std_values() || ty == input && ty.is_fully_known()
        };
        let is_candidate = call_depth < MAX_CALL_DEPTH
            && callee.is_locally_pure
            && !stdlib::has_side_effect(&callee.name)
            && self.table().has_single_definition(callee)
            && arguments.iter().rev().zip(callee.inputs.iter().rev()).all(has_pure_coercion);
        if !is_candidate {
            return false;
        }
        let file = &self.file_context.parsed_files[callee.file];
        let item = file.items.functions.iter().find(|item| item.signature.name_offset == callee.name_offset);
        item.is_some_and(|item| {
            let file_context = FileContext { text: &file.text, file: callee.file, ..self.file_context };
            let is_rewritten = item.has_attribute_macro || !item.context.macros.is_empty();
            !is_rewritten && item.body.nodes.len() <= MAX_CALLEE_NODES && {
                let code = FunctionCode::new(item, file_context);
                code.is_subtree_pure(item.body.root(), call_depth + 1) && code.has_pure_return_coercions()
            }
        })
    }

    /// A returned reference is coerced to the return type, which may call `Deref`.
    fn has_pure_return_coercions(&self) -> bool {
        let output = &self.signature.output;
        !output.contains(&|part| matches!(part, Ty::Reference(..)))
            || self.body.subtree(self.body.root()).filter(|id| self.is_returned(*id)).all(|id| {
                let ty = self.get_declared_type(id);
                ty == output || ty.has_only_std_values()
            })
    }
}
