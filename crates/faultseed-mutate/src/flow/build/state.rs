//! The state that the graph builder keeps during a traversal.

use crate::code::FunctionCode;
use crate::flow::graph::{BlockId, PointId, Variable};
use crate::syntax::body::LocalId;
use faultseed_model::Span;

/// A loop or labeled block that a `break` can exit.
pub(super) struct BreakTarget {
    pub label: Option<String>,
    /// `None` for a labeled block.
    pub loop_index: Option<usize>,
    /// The target is a `for` or `while` loop, whose normal exit must be distinguished from a `break`.
    pub has_normal_exit: bool,
    pub end_blocks: Vec<BlockId>,
    pub breaks: Vec<PointId>,
}

pub(super) struct VariableScope {
    /// The declaration offset and id of each variable, in source order.
    pub declared: Vec<(u32, LocalId)>,
    /// The routine that owns each variable, once it is declared.
    pub owners: Vec<Option<usize>>,
    pub visible: Vec<LocalId>,
    /// Uses of variables that an enclosing routine owns.
    pub captured: Vec<(LocalId, Span)>,
    pub is_predicate: bool,
}

impl VariableScope {
    pub fn new(code: &FunctionCode<'_>) -> VariableScope {
        let mut declared: Vec<_> =
            (0..).zip(&code.body.locals).map(|(index, local)| (local.declaration_offset, LocalId(index))).collect();
        declared.sort_by_key(|(offset, _)| *offset);
        VariableScope {
            owners: vec![None; declared.len()],
            declared,
            visible: vec![],
            captured: vec![],
            is_predicate: false,
        }
    }

    pub fn list_variables(&self, code: &FunctionCode<'_>) -> Vec<Variable> {
        code.body.locals.iter().map(|local| Variable { name: local.name.clone(), definitions: Vec::new() }).collect()
    }
}

#[derive(Clone, Copy)]
pub(super) struct BlockState {
    pub is_reachable: bool,
    /// The block's last point, provided that no code after it can panic or suspend.
    pub reusable_point: Option<PointId>,
}
