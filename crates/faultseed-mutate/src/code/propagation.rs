//! Propagation analysis: whether an infected value is guaranteed to affect the enclosing computation.

use super::FunctionCode;
use crate::syntax::body::{Kind, LocalId, MacroFamily, NodeId, Pattern};
use crate::types::is_constructor;
use crate::types::stdlib::is_one_of;

/// A value is traced through at most `MAX_VARIABLE_DEPTH` variables, each with at most `MAX_USES` uses.
const MAX_VARIABLE_DEPTH: u32 = 2;
const MAX_USES: usize = 8;

impl FunctionCode<'_> {
    /// Whether a change in the value of `id` is always returned, stored or used to select a branch. An intermediate
    /// comparison, division or call may mask the change.
    pub fn always_propagates(&self, id: NodeId) -> bool {
        let is_compound_assignment = self.as_binary(id).is_some_and(|(operator, ..)| operator.is_assignment());
        is_compound_assignment
            || matches!(self.kind(id), Kind::Statement(_))
            || self.propagates_to_output(id, MAX_VARIABLE_DEPTH)
    }

    fn propagates_to_output(&self, id: NodeId, remaining_depth: u32) -> bool {
        let Some((parent, kind)) = self.parent(id) else { return true };
        let is_propagated = match kind {
            // The guard of a `matches!` selects no branch; it determines the macro's value.
            Kind::Arm { .. } if matches!(self.parent_kind(parent), Some(Kind::Macro { .. })) => true,
            _ if self.is_condition(id) => return true,
            Kind::Return(_) | Kind::Closure { .. } | Kind::Async(_) => return true,
            Kind::Let { pattern: Pattern::Binding { local, .. }, .. } => {
                return self.propagates_through_local(*local, None, remaining_depth);
            }
            Kind::Assign { assignee, value } if *value == id => {
                return self.propagates_through_store(*assignee, remaining_depth);
            }
            Kind::Binary { operator, left, right, .. } => {
                let other = if *left == id { *right } else { *left };
                let is_injective = match operator.base_operator() {
                    "&&" | "||" => *right == id,
                    "+" | "-" | "^" => self.ty(id).strip_references().is_integer(),
                    "*" => self.as_integer(other).is_some_and(|factor| factor != 0),
                    _ => false,
                };
                if operator.is_assignment() {
                    return is_injective && (*left == id || self.propagates_through_store(*left, remaining_depth));
                }
                is_injective
            }
            Kind::Range { .. } => matches!(self.parent_kind(parent), Some(Kind::Index { .. })),
            Kind::Index { index, .. } => *index == id && matches!(self.kind(id), Kind::Range { .. }),
            Kind::Call { callee, .. } => {
                matches!(self.kind(*callee), Kind::Path(path) if is_constructor(path) || path == &["String", "from"])
            }
            Kind::Method { .. } if self.typing.callee(parent).is_some() => false,
            Kind::Method { receiver, name, .. } if *receiver == id => is_one_of(name, "into to_string to_owned to_vec"),
            Kind::Method { name, .. } => {
                return is_one_of(name, "push push_str push_back push_front write_str write_char");
            }
            Kind::Macro { family, .. } => *family == MacroFamily::Matches && matches!(self.kind(id), Kind::Arm { .. }),
            Kind::Match { value, .. } => *value != id,
            Kind::Struct { rest, .. } => *rest != Some(id),
            Kind::Block { .. } | Kind::If { .. } | Kind::Arm { .. } | Kind::FieldValue { .. } | Kind::Paren(_) => true,
            Kind::Not(_) | Kind::Negate(_) | Kind::Reference { .. } | Kind::Tuple(_) | Kind::Array(_) => true,
            _ => false,
        };
        is_propagated && self.propagates_to_output(parent, remaining_depth)
    }

    fn propagates_through_store(&self, assignee: NodeId, remaining_depth: u32) -> bool {
        if let Kind::Local(local) = self.kind(assignee) {
            self.propagates_through_local(*local, Some(assignee), remaining_depth)
        } else {
            true
        }
    }

    /// Whether `local` is read after `store`, and every such use propagates its value. Another assignment does not.
    fn propagates_through_local(&self, local: LocalId, store: Option<NodeId>, remaining_depth: u32) -> bool {
        let uses = &self.body.local(local).uses;
        let is_later = |use_id: &&NodeId| store.is_none_or(|store| **use_id > store || self.is_repeated(store));
        let mut reads = uses.iter().filter(|use_id| Some(**use_id) != store).filter(is_later).peekable();
        remaining_depth > 0
            && uses.len() <= MAX_USES
            && reads.peek().is_some()
            && reads.all(|use_id| self.propagates_to_output(*use_id, remaining_depth - 1))
    }
}
