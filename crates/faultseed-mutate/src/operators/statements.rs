//! Operators that delete calls, assignments and struct fields.

use super::mutation::{InfectionRule, Mutation, Operator, SwitchArm, require_condition};
use crate::code::FunctionCode;
use crate::syntax::body::{Kind, MacroFamily, NodeId};
use crate::types::{Ty, stdlib};
use faultseed_model::{DefectClass, Span};

pub static CALL: Operator = Operator {
    name: "deleted-call",
    class: DefectClass::Algorithm,
    reason: "A call that is made for its effect is missing.",
    before: "fn tidy(list: &mut Vec<u8>) { list.sort(); list.dedup(); }",
    after: "fn tidy(list: &mut Vec<u8>) {  list.dedup(); }",
    propose: |code, id| {
        let mut call = id;
        while let Kind::Try(inner) | Kind::Await(inner) = code.kind(call) {
            call = *inner;
        }
        match code.kind(call) {
            Kind::Macro { .. } if call == id && code.is_deletable_macro(id) => {}
            Kind::Macro { name, family, .. } => require_condition(
                matches!(family, MacroFamily::Format | MacroFamily::Try) || name.starts_with("eprint"),
            )?,
            Kind::Call { .. } | Kind::Method { .. } => {}
            _ => return None,
        }
        // Deleting a `drop` call can extend a borrow, which would not compile.
        let name = code.get_callee_name(call).unwrap_or_default();
        let may_diverge = code.table().find_functions_by_name(name).any(|function| function.output == Ty::Never);
        require_condition(
            name != "drop" && *code.ty(call) != Ty::Never && !may_diverge && !stdlib::is_pure_function(name),
        )?;
        let grows_collection = matches!(code.kind(id), Kind::Method { receiver, name, .. }
            if name.starts_with("push") && stdlib::is_collection(code.ty(*receiver).auto_deref().std_name()));
        Some(vec![propose_deletion(code, id)?.with_infection(if grows_collection {
            InfectionRule::Always
        } else {
            InfectionRule::Unknown
        })])
    },
};

pub static ASSIGNMENT: Operator = Operator {
    name: "deleted-assignment",
    class: DefectClass::Assignment,
    reason: "A variable or field is not updated.",
    before: "fn reset(at: &mut u8, end: &mut u8) { *at = 0; *end = 0; }",
    after: "fn reset(at: &mut u8, end: &mut u8) {  *end = 0; }",
    propose: |code, id| {
        match code.kind(id) {
            Kind::Assign { assignee, value } => {
                require_condition(code.is_place_expression(*assignee) && is_old_value_usable(code, *assignee, *value))?
            }
            // For `+= 1` and `-= 1`, the mutations `*= 1` and `/= 1` are already equivalent to deletion.
            Kind::Binary { operator, right, .. } if operator.is_assignment() => {
                require_condition(!(matches!(operator.0, "+=" | "-=") && code.as_integer(*right) == Some(1)))?;
            }
            _ => return None,
        }
        Some(vec![propose_deletion(code, id)?])
    },
};

pub static FIELD: Operator = Operator {
    name: "dropped-field",
    class: DefectClass::Assignment,
    reason: "A field is left to the struct's base.",
    before: "#[derive(Default)] struct Pen { width: u8, ink: u8 }\nfn pen(width: u8) -> Pen { Pen { width, ..Pen::default() } }",
    after: "#[derive(Default)] struct Pen { width: u8, ink: u8 }\nfn pen(width: u8) -> Pen { Pen {  ..Pen::default() } }",
    propose: |code, id| {
        let Kind::FieldValue { name, value, end } = code.kind(id) else { return None };
        let (literal, Kind::Struct { mutants_path, rest: Some(base), .. }) = code.parent(id)? else { return None };
        require_condition(!code.is_place_expression(*base) || code.table().is_copy(code.ty(*value)))?;
        let span = Span { start: code.span_with_attributes(id).start, end: *end };
        let mutation =
            Mutation::edit_span(id, span, "", format!("leave the field `{name}` to {}", code.quote_node(*base)));
        let mutation = mutation.with_mutants_name(format!("delete field {name} from struct {mutants_path} expression"));
        Some(vec![Mutation { arm: SwitchArm::Copy(literal), removed: Some(id), ..mutation }])
    },
};

/// Deletes the expression `id`, if its value is unused.
pub fn propose_deletion(code: &FunctionCode<'_>, id: NodeId) -> Option<Mutation> {
    let is_unit = *code.ty(id) == Ty::UNIT;
    let (subject, span, replacement) = match code.parent(id)? {
        (statement, Kind::Statement(_)) if code.span(statement) != code.span(id) => {
            (statement, code.span_with_attributes(statement), "")
        }
        (_, Kind::Statement(_) | Kind::Block { .. }) if is_unit => (id, code.span_with_attributes(id), ""),
        (_, Kind::Arm { .. } | Kind::Closure { .. }) if is_unit => (id, code.span(id), "{}"),
        _ => return None,
    };
    // Deleting the only statement duplicates the `function-body` fault.
    require_condition(code.unwrap_blocks(code.body.root()) != id || code.signature.output != Ty::UNIT)?;
    let mutation = Mutation::edit_span(subject, span, replacement, format!("delete {}", code.quote_node(id)));
    Some(Mutation { arm: SwitchArm::Replace("{}".to_owned()), removed: Some(subject), ..mutation })
}

/// Whether `assignee` still has a usable value if the assignment of `value` is deleted.
fn is_old_value_usable(code: &FunctionCode<'_>, assignee: NodeId, value: NodeId) -> bool {
    let Some(local) = code.find_owning_local(assignee) else { return true };
    // The old value of a mutable reference may still be borrowed.
    let is_cursor = code.ty(assignee).contains(&|part| matches!(part, Ty::Reference(true, _)));
    let is_moved = |use_id: &NodeId| {
        let is_final =
            code.is_returned(*use_id) || code.span(*use_id).start > code.span(value).end && !code.is_repeated(assignee);
        !code.body.is_within(*use_id, value) && !is_final && code.may_move(*use_id)
    };
    !code.has_deferred_init(local)
        && !is_cursor
        && (code.table().is_copy(code.ty(assignee)) || !code.body.local(local).uses.iter().any(is_moved))
}
