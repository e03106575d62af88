//! Finds the expressions whose arms share their operands, because copies of them would grow quadratically.

use super::wrapper::ChainForm;
use crate::code::{FunctionCode, SubtreeCounts};
use crate::operators::{Mutation, SwitchArm};
use crate::syntax::body::{BinaryOp, Kind, NodeId};
use crate::types::Ty;
use faultseed_model::Span;
use std::collections::HashMap;

/// An expression with more copying arms than this is not copied, if its arms can share it.
const MAX_NESTED_COPIES: u32 = 32;
/// The same limit for a chain whose operands may differ in type, in which case rustc rejects it as a whole.
const MAX_NESTED_COPIES_IF_UNTYPED: u32 = 128;

/// The binary operations of one class that are connected without parentheses.
pub(super) struct Chain {
    pub root: NodeId,
    pub form: ChainForm,
    /// The operator tokens, in source order.
    pub operators: Vec<Span>,
}

#[derive(Default)]
pub(super) struct SharingPlan {
    copy_counts: SubtreeCounts,
    chains: Vec<Chain>,
    /// The index in `chains` for each of their operations.
    chain_indices: HashMap<NodeId, usize>,
}

/// No fault regroups operands across two classes, except `&&` and `||`, which are associative.
#[derive(Clone, Copy, PartialEq)]
enum OperatorClass {
    Arithmetic,
    Bitwise,
    And,
    Or,
}

fn classify_operation(code: &FunctionCode<'_>, id: NodeId) -> Option<OperatorClass> {
    match code.as_binary(id)?.0.0 {
        "+" | "-" | "*" | "/" | "%" => Some(OperatorClass::Arithmetic),
        "&" | "^" | "|" => Some(OperatorClass::Bitwise),
        "&&" => Some(OperatorClass::And),
        "||" => Some(OperatorClass::Or),
        _ => None,
    }
}

impl SharingPlan {
    pub fn new<'a>(code: &FunctionCode<'_>, mutations: impl Iterator<Item = &'a Mutation>) -> SharingPlan {
        // The operands of a repetition cannot be numbered.
        let mutations = mutations.filter(|_| code.repetitions().is_empty());
        let copying = mutations.filter(|mutation| matches!(mutation.arm, SwitchArm::Copy(_)));
        let copy_counts = SubtreeCounts::new(code.body, copying.map(|mutation| mutation.subject));
        let mut plan = SharingPlan { copy_counts, ..SharingPlan::default() };
        for id in code.body.subtree(code.body.root()).rev() {
            plan.add_chain(code, id);
        }
        plan
    }

    pub fn find_chain(&self, operation: NodeId) -> Option<&Chain> {
        self.chain_indices.get(&operation).map(|index| &self.chains[*index])
    }

    /// Whether `id` is a part of a chain that is no expression in the instrumented text, so that nothing can wrap it.
    pub fn is_inside_chain(&self, id: NodeId) -> bool {
        self.find_chain(id).is_some_and(|chain| chain.root != id)
    }

    /// Returns `None` unless `root` is the root of a chain that needs and allows the chain form.
    fn add_chain(&mut self, code: &FunctionCode<'_>, root: NodeId) -> Option<()> {
        let class = classify_operation(code, root)?;
        let (parent, _) = code.parent(root)?;
        let parent_class = classify_operation(code, parent);
        // A copy of this `&&` would include the enclosing `||`.
        let is_in_disjunction =
            class == OperatorClass::And && parent_class == Some(OperatorClass::Or) && self.find_chain(parent).is_some();
        let copy_count = self.copy_counts.get_count(code.body, root);
        if parent_class == Some(class) || copy_count <= MAX_NESTED_COPIES && !is_in_disjunction {
            return None;
        }
        let (mut worklist, mut operations, mut operands) = (vec![root], Vec::new(), Vec::new());
        while let Some(id) = worklist.pop() {
            match *code.kind(id) {
                Kind::Binary { operator_span, left, right, .. } if classify_operation(code, id) == Some(class) => {
                    operations.push((operator_span, id));
                    worklist.extend([left, right]);
                }
                _ => operands.push(id),
            }
        }
        let form = match class {
            // In the chain's form, an operand cannot rely on an earlier operand to initialize a variable.
            OperatorClass::And | OperatorClass::Or => {
                let is_initializer = |kind: &Kind| {
                    matches!(kind, Kind::Assign { assignee, .. }
                        if code.find_owning_local(*assignee).is_some_and(|local| code.has_deferred_init(local)))
                };
                (!code.has_let_condition(root) && !code.contains_kind(root, is_initializer))
                    .then_some(ChainForm::Logical)
            }
            _ if !code.allows_scalar_probes() => None,
            _ => select_value_form(code, root, &operands, copy_count),
        };
        let form = form.filter(|_| !code.is_promoted(root) && code.allows_switch_site(root))?;
        operations.sort_unstable();
        self.chain_indices.extend(operations.iter().map(|(_, id)| (*id, self.chains.len())));
        self.chains.push(Chain { root, form, operators: operations.iter().map(|(span, _)| *span).collect() });
        Some(())
    }

    pub fn is_costly(&self, code: &FunctionCode<'_>, id: NodeId) -> bool {
        self.copy_counts.get_count(code.body, id) > MAX_NESTED_COPIES
    }

    /// Returns the leading operands of `id` that the arms of its switch site share, in source order. If `is_forced` is
    /// set, they include the first operand even if it is cheap to copy.
    pub fn list_shared_operands(&self, code: &FunctionCode<'_>, id: NodeId, is_forced: bool) -> Vec<NodeId> {
        let is_costly = |operand: &NodeId| self.is_costly(code, *operand);
        let is_number = |operand: &NodeId| code.ty(*operand).is_number();
        // Only a number is certain to be passed by value and without a coercion.
        let takes_numbers = |operands: &[NodeId]| code.typing.callee(id).is_none() && operands.iter().all(is_number);
        let mut operands = match code.kind(id) {
            _ if !is_forced && !is_costly(&id) || !code.allows_switch_site(id) => return Vec::new(),
            Kind::Not(operand) | Kind::Negate(operand) | Kind::Try(operand) => vec![*operand],
            Kind::Binary { operator: BinaryOp("<<" | ">>"), left, right, .. } => vec![*left, *right],
            // Another operator may regroup an operand that is itself an operation.
            Kind::Binary { operator, left, right, .. } if operator.precedence() > BinaryOp("==").precedence() => {
                [*left, *right].into_iter().take_while(|operand| code.as_binary(*operand).is_none()).collect()
            }
            Kind::Method { receiver, arguments, .. } => match [&[*receiver], &arguments[..]].concat() {
                operands if takes_numbers(&operands) => operands,
                _ if code.is_place_expression(*receiver) => Vec::new(),
                _ => vec![*receiver],
            },
            Kind::Call { arguments, .. } if takes_numbers(arguments) => arguments.clone(),
            _ => Vec::new(),
        };
        operands.truncate(operands.iter().rposition(is_costly).map_or(usize::from(is_forced), |index| index + 1));
        // A `const fn` cannot hold a tuple that may need a destructor.
        let is_allowed = !code.signature.is_const || operands.iter().all(|id| code.table().is_copy(code.ty(*id)));
        if is_allowed { operands } else { Vec::new() }
    }
}

/// Returns `None` unless the `operands` of the chain `root` probably have one type.
fn select_value_form(code: &FunctionCode<'_>, root: NodeId, operands: &[NodeId], copy_count: u32) -> Option<ChainForm> {
    let is_primitive = |ty: &Ty| ty.strip_references().is_number() || *ty.strip_references() == Ty::BOOL;
    let known: Vec<&Ty> = operands.iter().map(|id| code.ty(*id)).filter(|ty| **ty != Ty::Unknown).collect();
    let has_primitive_result = is_primitive(code.typing.expected_type(root));
    let is_very_long = copy_count > MAX_NESTED_COPIES_IF_UNTYPED;
    if known.iter().all(|ty| is_primitive(ty)) && (has_primitive_result || !known.is_empty()) {
        // A conversion would hide an integer literal from type inference, so it is added only where it may be needed.
        let is_value = |id: &NodeId| match code.get_declared_type(*id) {
            Ty::Reference(..) => false,
            declared => is_primitive(declared) || [Ty::INTEGER, Ty::FLOAT].contains(code.ty(*id)),
        };
        let form = if operands.iter().all(is_value) { ChainForm::Values } else { ChainForm::Primitives };
        return (known.len() == operands.len() || has_primitive_result || is_very_long).then_some(form);
    }
    // A chain drops its pending operands at another moment than the source does.
    let is_plain_value =
        |ty: &Ty| !matches!(ty, Ty::Reference(..)) && code.table().has_significant_drop(ty) != Some(true);
    (is_very_long && known.iter().all(|ty| *ty == known[0] && is_plain_value(ty))).then_some(ChainForm::Values)
}
