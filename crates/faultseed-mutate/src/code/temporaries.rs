//! Finds where a switch site can be inserted without changing temporary lifetimes or type inference.
//!
//! A match arm drops its temporaries at its end. Where that is observable, the switch site wraps a larger expression,
//! at whose end the temporaries are dropped anyway.

use super::FunctionCode;
use crate::input::Edition;
use crate::syntax::body::{FragmentRole, Kind, LoopHead, MacroFamily, NodeId, Pattern};
use crate::types::{Ty, is_constructor, stdlib};

impl FunctionCode<'_> {
    /// Returns the smallest node that encloses `id`, that a switch site can wrap, and that has at most `max_bytes`. If
    /// `is_copied` is set, each arm contains a copy of the node's text. The nodes that `is_excluded` accepts are skipped.
    pub fn find_switch_node(
        &self,
        id: NodeId,
        is_copied: bool,
        max_bytes: u32,
        is_excluded: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        if !is_copied && self.can_be_wrapped(id, false) {
            return Some(id);
        }
        let site_node = self
            .body
            .ancestors(id)
            .take_while(|outer| self.span(*outer).size() <= max_bytes)
            .filter(|outer| !is_excluded(*outer))
            .find(|outer| self.can_be_wrapped(*outer, true) || self.is_search_boundary(*outer))?;
        // Copying an item would define it twice.
        (self.can_be_wrapped(site_node, true) && !self.contains_kind(site_node, |kind| matches!(kind, Kind::Item)))
            .then_some(site_node)
    }

    /// Whether a switch site can wrap `id`, if the operands up to the offset `shared_end` are evaluated in a scrutinee.
    /// Their temporaries then keep their lifetimes, and only the text after them is copied.
    pub fn can_share_operands(&self, id: NodeId, shared_end: u32) -> bool {
        let mut copied = self.body.children(id).filter(|child| self.span(*child).end > shared_end);
        !copied.any(|child| self.contains_kind(child, |kind| matches!(kind, Kind::Item)))
            && !self.is_promoted(id)
            && !self.infers_type_from_cast(id)
            && !self.has_unique_type(id)
            && (self.is_numeric_method(id) || self.preserves_temporaries(id, shared_end))
    }

    /// Whether `id` calls a method of numbers, which consumes its receiver, and has no temporaries in its arguments.
    fn is_numeric_method(&self, id: NodeId) -> bool {
        let Kind::Method { name, arguments, .. } = self.kind(id) else { return false };
        let first_word = name.split('_').next().unwrap_or_default();
        self.typing.callee(id).is_none()
            && stdlib::is_one_of(first_word, "min max checked wrapping saturating floor ceil")
            && arguments.iter().all(|argument| self.preserves_temporaries(*argument, 0))
    }

    fn is_search_boundary(&self, id: NodeId) -> bool {
        let is_scope = matches!(self.kind(id), Kind::Let { .. } | Kind::Closure { .. } | Kind::Async(_));
        (is_scope || self.is_temporary_scope(id)) && self.allows_switch_site(id)
    }

    pub fn can_be_wrapped(&self, id: NodeId, is_copied: bool) -> bool {
        let is_value = match self.kind(id) {
            _ if !self.allows_switch_site(id) => false,
            Kind::FieldValue { .. } | Kind::Arm { .. } | Kind::Let { .. } => false,
            Kind::Statement(_) => return true,
            _ => !self.has_let_condition(id) && !self.is_used_as_place(id),
        };
        let changes_type = || self.infers_type_from_cast(id) || is_copied && self.has_unique_type(id);
        is_value && !self.is_promoted(id) && !changes_type() && self.preserves_temporaries(id, 0)
    }

    fn is_used_as_place(&self, id: NodeId) -> bool {
        let is_by_value_binding = |pattern: &Pattern| matches!(pattern, Pattern::Binding { by_reference: None, .. });
        let may_expand_to_place =
            matches!(self.kind(self.strip_parens(id)), Kind::Macro { family: MacroFamily::Unknown, .. });
        (self.is_place_expression(id) || may_expand_to_place)
            && match self.parent_kind(self.find_outermost_parens(id)) {
                Some(Kind::Let { pattern, .. }) => !is_by_value_binding(pattern),
                Some(Kind::Assign { assignee, .. }) => *assignee == self.find_outermost_parens(id),
                Some(Kind::Binary { operator, left, .. }) if operator.is_assignment() => {
                    *left == self.find_outermost_parens(id)
                }
                _ => self.is_in_place_context(self.find_outermost_parens(id)),
            }
    }

    /// Whether `id` is in a place expression context, where a value expression creates a temporary.
    fn is_in_place_context(&self, id: NodeId) -> bool {
        match self.parent_kind(id) {
            Some(Kind::Method { receiver: base, .. } | Kind::Index { base, .. } | Kind::Match { value: base, .. }) => {
                *base == id
            }
            Some(Kind::Field { .. } | Kind::Dereference(_) | Kind::Reference { .. } | Kind::LetCondition { .. }) => {
                true
            }
            Some(Kind::Binary { operator, .. }) => operator.is_comparison(),
            Some(Kind::Fragment { role, .. }) => *role == FragmentRole::Operand,
            Some(Kind::Macro { family, .. }) => matches!(family, MacroFamily::Format | MacroFamily::Matches),
            _ => false,
        }
    }

    /// Whether `id` is part of a borrowed constant, which has a `'static` lifetime only while it remains constant.
    pub fn is_promoted(&self, id: NodeId) -> bool {
        let constants = self.body.ancestors(id).take_while(|outer| self.is_constant(*outer));
        constants.into_iter().any(|outer| match (self.kind(outer), self.parent_kind(outer)) {
            (Kind::Literal(_), Some(Kind::Index { base, .. })) if *base == outer => false,
            (_, Some(Kind::Reference { mutable, .. })) => !mutable,
            (Kind::Array(_) | Kind::Repeat(_) | Kind::Call { .. }, Some(Kind::Method { receiver, .. })) => {
                *receiver == outer
            }
            _ => false,
        })
    }

    /// In `1 as u64` the literal has type `u64`, but inside a match arm it would fall back to `i32`.
    fn infers_type_from_cast(&self, id: NodeId) -> bool {
        let mut outer = self.body.ancestors(id).skip(1).map(|outer| self.kind(outer));
        let forwards_type =
            |kind: &Kind| matches!(kind, Kind::Paren(_) | Kind::Not(_) | Kind::Negate(_) | Kind::Block { .. });
        (*self.ty(id) == Ty::INTEGER || *self.ty(id) == Ty::FLOAT)
            && matches!(outer.find(|kind| !forwards_type(kind)), Some(Kind::Cast { .. }))
    }

    /// Whether a copy of `id` would have a different type, as a copy of a closure does.
    fn has_unique_type(&self, id: NodeId) -> bool {
        let has_any_unique_type = |parts: &[NodeId]| parts.iter().any(|part| self.has_unique_type(*part));
        match self.kind(id) {
            Kind::Closure { .. } | Kind::Async(_) => true,
            Kind::Method { receiver, name, arguments, .. } => {
                let is_lazy = match self.ty(id) {
                    Ty::Std("Iterator", _) | Ty::ImplTrait => true,
                    Ty::Unknown => stdlib::is_adapter(name),
                    _ => false,
                };
                is_lazy && (self.has_unique_type(*receiver) || has_any_unique_type(arguments))
            }
            Kind::Call { arguments, .. } => !self.ty(id).is_fully_known() && has_any_unique_type(arguments),
            Kind::Paren(inner) | Kind::Reference { operand: inner, .. } | Kind::Block { tail: Some(inner), .. } => {
                self.has_unique_type(*inner)
            }
            Kind::Tuple(parts) => has_any_unique_type(parts),
            _ => false,
        }
    }

    /// Whether the temporaries of `id` are dropped at its end, or after the locals of the block whose tail it is.
    fn is_temporary_scope(&self, id: NodeId) -> bool {
        match self.parent(id) {
            _ if self.has_let_condition(id) => false,
            None => true,
            Some((parent, Kind::Block { .. })) => {
                self.file_context.edition == Edition::E2024 || self.is_temporary_scope(parent)
            }
            Some((_, Kind::Loop { head: LoopHead::For(_, values), .. })) => *values != id,
            Some((_, Kind::Binary { operator, .. })) => operator.is_short_circuit(),
            // A branch is the body of an arm, and braces in a call are those of a block.
            Some((fragment, Kind::Fragment { role, .. })) => match role {
                FragmentRole::Branch | FragmentRole::NestedStatements => true,
                FragmentRole::Braced => self.body[fragment].parent.is_some(),
                _ => false,
            },
            Some((_, kind)) => matches!(
                kind,
                Kind::Statement(_)
                    | Kind::Let { .. }
                    | Kind::If { .. }
                    | Kind::Loop { .. }
                    | Kind::Arm { .. }
                    | Kind::Closure { .. }
                    | Kind::Async(_)
                    | Kind::Return(_)
            ),
        }
    }

    fn preserves_temporaries(&self, id: NodeId, shared_end: u32) -> bool {
        if self.is_temporary_scope(id) {
            return !(self.outlives_significant_locals(id)
                && self.has_matching_temporary(id, shared_end, &|temporary| self.has_significant_drop(temporary)));
        }
        let may_borrow = !matches!(self.kind(id), Kind::Binary { .. } | Kind::Not(_) | Kind::Negate(_))
            && self.ty(id).contains(&|part| {
                !matches!(part, Ty::Std(..) | Ty::Tuple(_) | Ty::Never) || matches!(part.std_name(), "Iterator" | "Cow")
            });
        !self.has_matching_temporary(id, shared_end, &|temporary| {
            may_borrow && !self.is_constant(temporary) || self.has_significant_drop(temporary)
        })
    }

    /// Whether wrapping `id` in a block would observably drop one of its temporaries earlier.
    pub fn needs_outer_temporary_scope(&self, id: NodeId) -> bool {
        self.file_context.edition == Edition::E2024
            && self.has_matching_temporary(id, 0, &|temporary| self.has_significant_drop(temporary))
    }

    /// Whether replacing the `&&` or `||` expression `parent` by `operand` observably delays the drop of a temporary.
    pub fn extends_temporaries(&self, operand: NodeId, parent: NodeId) -> bool {
        (!self.is_temporary_scope(parent) || self.outlives_significant_locals(parent))
            && self.has_matching_temporary(operand, 0, &|temporary| self.has_significant_drop(temporary))
    }

    /// Before the 2024 edition, the temporaries of a block's tail expression outlive the block's variables.
    fn outlives_significant_locals(&self, id: NodeId) -> bool {
        let Some((block, Kind::Block { statements, .. })) = self.parent(id) else { return false };
        let has_significant_drop = |statement: &NodeId| matches!(self.kind(*statement), Kind::Let { value: Some(value), .. } if self.has_significant_drop(*value));
        self.file_context.edition < Edition::E2024
            && (statements.iter().any(has_significant_drop) || self.outlives_significant_locals(block))
    }

    /// Whether a temporary that outlives the evaluation of `id` satisfies `predicate`. Those inside the operands up to
    /// the offset `shared_end` are ignored.
    fn has_matching_temporary(&self, id: NodeId, shared_end: u32, predicate: &dyn Fn(NodeId) -> bool) -> bool {
        let is_tail = |child: NodeId| matches!(self.kind(id), Kind::Block { tail: Some(tail), .. } if *tail == child);
        let escapes = |child: NodeId| match self.kind(id) {
            Kind::Block { .. } => is_tail(child) && self.file_context.edition < Edition::E2024,
            _ => !self.is_temporary_scope(child),
        };
        self.body.children(id).filter(|child| escapes(*child)).any(|child| {
            self.is_temporary(child) && predicate(child)
                || self.span(child).end > shared_end && self.has_matching_temporary(child, 0, predicate)
        })
    }

    fn is_temporary(&self, id: NodeId) -> bool {
        let is_consumed = match self.parent(id) {
            Some((call, Kind::Method { name, .. })) => match self.typing.callee(call) {
                Some(callee) => !matches!(callee.inputs[0], Ty::Reference(..)),
                None => stdlib::consumes_receiver(name),
            },
            _ => false,
        };
        self.is_in_place_context(id)
            && !is_consumed
            && !self.is_place_expression(id)
            && !matches!(self.kind(id), Kind::Literal(_))
            && !matches!(self.ty(id), Ty::Reference(..) | Ty::Pointer)
    }

    /// Whether dropping the value of `id` may have an observable side effect.
    fn has_significant_drop(&self, id: NodeId) -> bool {
        self.table().has_significant_drop(self.ty(id)).unwrap_or_else(|| match self.kind(id) {
            Kind::Method { receiver, name, .. } if stdlib::is_unwrapping(name) || stdlib::is_adapter(name) => {
                !self.is_place_expression(*receiver) && self.has_significant_drop(*receiver)
            }
            // The `get` method of a pool or of a concurrent map returns an RAII guard.
            Kind::Method { receiver, name, arguments, .. } if name == "get" => match self.ty(*receiver).auto_deref() {
                Ty::Unknown => arguments.is_empty(),
                other => !matches!(other, Ty::Std(..) | Ty::Slice(_) | Ty::Array(..)),
            },
            Kind::Method { name, .. } => {
                !(stdlib::is_pure_function(name) || stdlib::is_consumer(name) || name.starts_with("as_"))
            }
            Kind::Call { callee, arguments } => match self.kind(*callee) {
                Kind::Path(path) if is_constructor(path) && *self.ty(id) != Ty::Unknown => {
                    arguments.iter().any(|argument| self.has_significant_drop(*argument))
                }
                _ => !matches!(self.ty(id), Ty::Std(name, _) if stdlib::is_collection(name)),
            },
            Kind::Path(_) | Kind::Binary { .. } | Kind::Not(_) | Kind::Range { .. } | Kind::Closure { .. } => false,
            Kind::Field { .. } | Kind::Index { .. } | Kind::Dereference(_) | Kind::Cast { .. } => false,
            Kind::Paren(inner) | Kind::Try(inner) => self.has_significant_drop(*inner),
            Kind::Tuple(parts) => parts.iter().any(|part| self.has_significant_drop(*part)),
            _ => true,
        })
    }
}
