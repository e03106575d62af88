//! Finds the code that defines an anonymous type, whose layout can be observed without executing that code.

use super::FunctionCode;
use crate::syntax::body::{Kind, Literal, NodeId};

impl FunctionCode<'_> {
    /// Whether a mutation of `subject` may change the layout of a future, a closure or an `impl Trait` return type.
    /// `removes_code` is set if the mutation removes a subtree.
    pub fn may_change_layout(&self, subject: NodeId, removes_code: bool) -> bool {
        let is_async = |outer: NodeId| match self.kind(outer) {
            Kind::Closure { .. } => self.text(outer).starts_with("async"),
            kind => matches!(kind, Kind::Async(_)),
        };
        let is_in_future = self.signature.is_async || self.body.ancestors(subject).any(is_async);
        match self.kind(subject) {
            // Only the type of a byte string depends on its value.
            Kind::Literal(literal) if !matches!(literal, Literal::Bytes(_)) => false,
            // Another operator captures the same variables, but may change those that are live across an `await`.
            Kind::Binary { .. } if !removes_code => is_in_future,
            _ => is_in_future || self.item.has_opaque_return_type || self.is_in_closure(subject),
        }
    }
}
