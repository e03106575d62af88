//! Move analysis. Borrow checking runs after type checking, so a borrow error costs an additional build.

use super::FunctionCode;
use crate::syntax::body::{Kind, LocalId, NodeId, Pattern};
use crate::types::{Ty, stdlib};

impl FunctionCode<'_> {
    /// Returns the variable that owns the place expression `place_id`, unless the access goes through a reference.
    pub fn find_owning_local(&self, place_id: NodeId) -> Option<LocalId> {
        match self.kind(place_id) {
            Kind::Local(local) => Some(*local),
            Kind::Field { base, .. } if !matches!(self.ty(*base), Ty::Reference(..)) => self.find_owning_local(*base),
            Kind::Paren(inner) => self.find_owning_local(*inner),
            _ => None,
        }
    }

    /// Whether `local` is declared without an initializer.
    pub fn has_deferred_init(&self, local: LocalId) -> bool {
        self.body
            .local(local)
            .declaration
            .is_some_and(|binding| matches!(self.kind(binding), Kind::Let { value: None, .. }))
    }

    /// Whether the variable use `id` may move the variable or one of its fields, or borrow it mutably without a
    /// reborrow.
    pub fn may_move(&self, id: NodeId) -> bool {
        let ty = self.ty(id);
        if self.table().is_copy(ty) {
            return false;
        }
        let is_reborrowed = matches!(ty, Ty::Reference(..));
        match self.parent(id) {
            Some((parent, Kind::Field { .. })) => !is_reborrowed && self.may_move(parent),
            Some((parent, Kind::Paren(_))) => self.may_move(parent),
            Some((parent, Kind::Method { receiver, name, .. })) if *receiver == id => {
                match self.typing.callee(parent) {
                    _ if is_reborrowed => false,
                    Some(callee) => !matches!(callee.inputs[0], Ty::Reference(..)),
                    None if matches!(ty, Ty::Std(..) | Ty::Array(..)) => stdlib::consumes_receiver(name),
                    None => {
                        !stdlib::is_pure_function(name)
                            && !stdlib::is_one_of(name, "push push_str next clone iter insert get")
                    }
                }
            }
            Some((parent, Kind::Method { .. } | Kind::Call { .. })) => {
                !(is_reborrowed && self.typing.callee(parent).is_some())
            }
            Some((_, Kind::Reference { .. } | Kind::Index { .. })) => false,
            Some((_, Kind::Dereference(_))) => ty.std_name() == "Box",
            Some((_, Kind::Assign { assignee, .. })) => *assignee != id,
            Some((_, Kind::Binary { operator, left, .. })) => {
                !(operator.is_comparison() || operator.is_assignment() && *left == id)
            }
            Some((_, Kind::Macro { family, .. })) => family.may_move_arguments(),
            Some((fragment, Kind::Fragment { .. })) => {
                !matches!(self.parent_kind(fragment), Some(Kind::Macro { family, .. }) if !family.may_move_arguments())
            }
            Some((_, Kind::LetCondition { pattern, .. })) => self.has_move_binding(pattern),
            Some((_, Kind::Match { arms, .. })) => arms
                .iter()
                .any(|arm| matches!(self.kind(*arm), Kind::Arm { pattern, .. } if self.has_move_binding(pattern))),
            _ => true,
        }
    }

    fn has_move_binding(&self, pattern: &Pattern) -> bool {
        pattern.collect_locals().into_iter().any(|local| !self.table().is_copy(self.typing.local_type(local)))
    }

    /// Whether deleting `removed` stops a `move` closure or block from capturing a variable, which changes when the
    /// variable is dropped. A switch site cannot reproduce that, because its original arm still captures the variable.
    pub fn removes_move_capture(&self, removed: NodeId) -> bool {
        let is_capturing = |outer: &NodeId| {
            let head = self.text(*outer).trim_start_matches("async").trim_start();
            matches!(self.kind(*outer), Kind::Closure { .. } | Kind::Async(_)) && head.starts_with("move")
        };
        let Some(closure) = self.body.ancestors(removed).skip(1).find(is_capturing) else { return false };
        self.body.subtree(removed).any(|inner| {
            let Kind::Local(id) = self.kind(inner) else { return false };
            let (local, is_within) =
                (self.body.local(*id), |use_id: &NodeId, outer| self.body.is_within(*use_id, outer));
            local.declaration_offset < self.span(closure).start
                && self.table().has_significant_drop(self.typing.local_type(*id)) != Some(false)
                && local.uses.iter().all(|use_id| !is_within(use_id, closure) || is_within(use_id, removed))
        })
    }

    /// Returns the variables declared before `offset` that the subtree `id` may move.
    pub fn find_moved_locals(&self, id: NodeId, offset: u32) -> impl Iterator<Item = LocalId> {
        self.body.subtree(id).filter_map(move |inner| match self.kind(inner) {
            Kind::Local(local) if self.body.local(*local).declaration_offset < offset && self.may_move(inner) => {
                Some(*local)
            }
            _ => None,
        })
    }
}
