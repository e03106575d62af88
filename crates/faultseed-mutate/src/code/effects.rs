//! A heuristic for purity, which operators and filters use to select faults. Skipping a test needs the proof in `purity`.

use super::FunctionCode;
use crate::syntax::body::{Kind, MacroFamily, NodeId};
use crate::types::{Ty, is_constructor, stdlib};

impl FunctionCode<'_> {
    pub fn is_likely_pure(&self, id: NodeId) -> bool {
        self.body.subtree(id).rev().all(|inner| self.is_node_pure(inner))
    }

    /// Whether `operand` has a type whose operators need not obey the laws of arithmetic.
    pub fn may_overload_operators(&self, operand: NodeId) -> bool {
        matches!(self.ty(operand).strip_references(), Ty::Defined(..) | Ty::Parameter(_))
    }

    fn is_node_pure(&self, id: NodeId) -> bool {
        let has_builtin_operators = |operand: &NodeId| self.table().has_builtin_operators(self.ty(*operand));
        // If one operand has a standard type, the other almost certainly has the same type.
        let has_standard_type = |operand: &NodeId| match self.kind(*operand) {
            Kind::Literal(_) => true,
            Kind::Path(path) => path == &["None"],
            _ => self.ty(*operand).strip_references().is_scalar(),
        };
        match self.kind(id) {
            Kind::Binary { operator, left, right, .. } => {
                let operands = [left, right];
                !operator.is_assignment()
                    && (operands.into_iter().all(has_builtin_operators) || operands.into_iter().any(has_standard_type))
            }
            Kind::Not(operand) | Kind::Negate(operand) => has_builtin_operators(operand),
            Kind::Index { base, .. } => {
                matches!(
                    self.ty(*base).auto_deref(),
                    Ty::Slice(_) | Ty::Array(..) | Ty::Std("Vec" | "str" | "String", _)
                )
            }
            Kind::Method { receiver, name, arguments, .. } => match self.ty(*receiver).auto_deref() {
                _ if self.typing.callee(id).is_some() => self.table().is_pure_function(name),
                Ty::Std(..) | Ty::Slice(_) | Ty::Array(..) | Ty::Pointer => {
                    let is_lookup =
                        matches!(name.as_str(), "contains" | "contains_key" | "get") && has_builtin_operators(receiver);
                    (stdlib::is_pure_function(name) || is_lookup) && arguments.iter().all(has_builtin_operators)
                }
                Ty::Unknown => {
                    stdlib::is_pure_function(name)
                        && self.table().is_pure_function(name)
                        && arguments.iter().all(has_builtin_operators)
                }
                _ => false,
            },
            Kind::Call { callee, .. } => match (self.kind(*callee), self.typing.callee(id)) {
                (_, Some(function)) => self.table().is_pure_function(&function.name),
                (Kind::Path(path), _) => {
                    is_constructor(path) && self.table().has_significant_drop(self.ty(id)) == Some(false)
                }
                _ => false,
            },
            Kind::Macro { family, .. } => *family == MacroFamily::Matches,
            Kind::Opaque => matches!(self.parent_kind(id), Some(Kind::Arm { .. })),
            Kind::Literal(_) | Kind::Local(_) | Kind::Path(_) | Kind::Field { .. } | Kind::Dereference(_) => true,
            Kind::Reference { .. } | Kind::Cast { .. } | Kind::Paren(_) | Kind::Range { .. } | Kind::Arm { .. } => true,
            _ => false,
        }
    }
}
