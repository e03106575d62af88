//! Conditions whose value depends only on the build configuration, such as `cfg!(windows)`.

use super::FunctionCode;
use crate::cfg::Cfg;
use crate::syntax::body::{Kind, Literal, NodeId};
use crate::syntax::parse_cfg_macro;
use crate::types::is_constructor;
use crate::types::stdlib::is_one_of;

impl FunctionCode<'_> {
    /// Converts the condition `id` to a `cfg` predicate. Returns `None` if its value depends on run-time state.
    pub fn to_cfg(&self, id: NodeId) -> Option<Cfg> {
        match self.kind(id) {
            Kind::Literal(Literal::Bool(value)) => Some(if *value { Cfg::ALWAYS } else { Cfg::NEVER }),
            Kind::Macro { name, .. } if name == "cfg" => parse_cfg_macro(self.text(id)),
            Kind::Not(inner) => Some(Cfg::Not(Box::new(self.to_cfg(*inner)?))),
            Kind::Paren(inner) => self.to_cfg(*inner),
            _ => None,
        }
    }

    /// Whether `id` has one value for each compilation target, such as `size_of::<usize>() < 8` or `HAS_FAST_MULTIPLY`.
    pub fn is_target_constant(&self, id: NodeId) -> bool {
        !self.signature.is_generic()
            && self.body.subtree(id).rev().all(|inner| match self.kind(inner) {
                Kind::Path(path) => {
                    is_constructor(path) || path.last().is_some_and(|name| is_one_of(name, "size_of align_of"))
                }
                Kind::Literal(_) | Kind::Binary { .. } | Kind::Not(_) | Kind::Paren(_) | Kind::Cast { .. } => true,
                Kind::Call { arguments, .. } => arguments.is_empty(),
                _ => false,
            })
    }

    /// Returns, for each `if cfg!(..)` that encloses `id`, the predicate under which `id` is reachable.
    pub fn collect_enclosing_cfgs(&self, id: NodeId) -> impl Iterator<Item = Cfg> {
        self.body.ancestors(id).filter_map(|inner| match self.parent_kind(inner)? {
            Kind::If { condition, then_branch, .. } if *condition != inner => {
                let predicate = self.to_cfg(*condition).filter(|_| self.text(*condition).contains("cfg"))?;
                Some(if *then_branch == inner { predicate } else { Cfg::Not(Box::new(predicate)) })
            }
            _ => None,
        })
    }
}
