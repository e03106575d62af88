//! Operators that replace computed results with simple values.

use super::mutation::{Mutation, Operator, SwitchArm, require_condition};
use crate::code::FunctionCode;
use crate::syntax::body::{Kind, NodeId};
use crate::types::values::ReplacementValue;
use crate::types::{Ty, is_constructor};
use faultseed_model::{DefectClass, Span};

pub static BODY: Operator = Operator {
    name: "function-body",
    class: DefectClass::Function,
    reason: "A function does nothing, and returns a simple value of its type.",
    before: "fn area(width: u32, height: u32) -> u32 { width * height }",
    after: "fn area(width: u32, height: u32) -> u32 { 0 }",
    propose: |code, id| {
        require_condition(id == code.body.root())?;
        let may_return = *code.ty(id) != Ty::Never || code.contains_kind(id, |kind| matches!(kind, Kind::Return(_)));
        require_condition(may_return)?;
        let Kind::Block { statements, tail, .. } = code.kind(id) else { return None };
        let (first, last) = (statements.first().or(tail.as_ref())?, tail.as_ref().or(statements.last())?);
        let span = Span { start: code.span_with_attributes(*first).start, end: code.span(*last).end };
        // `new()` is usually equivalent to the type's `Default`.
        let is_nullary_constructor = code.signature.inputs.is_empty() && code.signature.name == "new";
        let is_iterator =
            code.signature.output == Ty::ImplTrait && code.item.mutants_output.starts_with("-> impl Iterator<");
        let values = if is_iterator {
            vec![ReplacementValue::empty_iterator()]
        } else {
            code.create_value_generator().generate_values(&code.signature.output, &code.item.signature.output)
        };
        let values = values.into_iter().filter(|value| !value.matches_source(code.slice_source(span)));
        let mutation = |value: ReplacementValue| {
            let description = match value.text.as_str() {
                "()" => format!("empty the body of `{}`", code.signature.name),
                text => format!("replace the body of `{}` with `{text}`", code.signature.name),
            };
            let name = [&code.item.mutants_name, &code.item.mutants_output].map(String::as_str).join(" ");
            let mutation = Mutation::edit_span(id, span, &value.text, description)
                .with_likely_equivalence(is_nullary_constructor && value.text == "Default::default()");
            let mutation =
                mutation.with_mutants_name(format!("replace {} with {}", name.trim_end(), value.mutants_text));
            Mutation { arm: SwitchArm::Return(value.text), removed: Some(id), ..mutation }
        };
        Some(values.map(mutation).collect())
    },
};

pub static RETURNED: Operator = Operator {
    name: "return-value",
    class: DefectClass::Interface,
    reason: "One of a function's exits returns a simple value instead of its result.",
    before: "fn gap(a: u8, b: u8) -> u8 { if a > b { return a - b; } b - a }",
    after: "fn gap(a: u8, b: u8) -> u8 { if a > b { return 0; } b - a }",
    propose: |code, id| {
        // In `Ok(value)` and `Some(value)`, the payload is mutated.
        let returned = code.parent(id).filter(|(call, _)| matches!(code.get_callee_name(*call), Some("Ok" | "Some")));
        let returned = returned.map_or(id, |(call, _)| call);
        require_condition(code.is_returned(returned) && code.unwrap_blocks(code.body.root()) != returned)?;
        propose_simple_value(code, id)
    },
};

pub static STORED: Operator = Operator {
    name: "stored-value",
    class: DefectClass::Assignment,
    reason: "A field gets a simple value instead of the computed one.",
    before: "struct Run { len: usize }\nfn run(text: &str) -> Run { Run { len: text.len() } }",
    after: "struct Run { len: usize }\nfn run(text: &str) -> Run { Run { len: 0 } }",
    propose: |code, id| {
        let (field, Kind::FieldValue { name, .. }) = code.parent(id)? else { return None };
        require_condition(!matches!(code.parent_kind(field), Some(Kind::Struct { rest: Some(_), .. })))?;
        let mut mutations = propose_simple_value(code, id)?;
        for mutation in &mut mutations {
            mutation.description = format!("set the field `{name}` to `{}`", mutation.replacement);
            if code.span(field) == code.span(id) {
                mutation.replacement = format!("{}: {}", code.text(id), mutation.replacement);
                mutation.arm = SwitchArm::Copy(field);
            }
        }
        Some(mutations)
    },
};

/// Replaces the computed value `id`. Constants, constructors and control-flow expressions are skipped.
fn propose_simple_value(code: &FunctionCode<'_>, id: NodeId) -> Option<Vec<Mutation>> {
    let is_computed = match code.kind(id) {
        Kind::Call { callee, arguments } => {
            let is_empty = matches!(code.get_callee_name(id), Some("with_capacity" | "new" | "default"));
            !arguments.is_empty()
                && !is_empty
                && !matches!(code.kind(*callee), Kind::Path(path) if is_constructor(path))
        }
        Kind::Macro { name, .. } => name == "format",
        Kind::Method { .. } | Kind::Binary { .. } | Kind::Cast { .. } | Kind::Try(_) => true,
        _ => code.is_place_expression(id),
    };
    let expected = code.typing.expected_type(id);
    require_condition(is_computed && *code.ty(id) != Ty::Never && *expected != Ty::UNIT && !code.is_constant(id))?;
    // Boolean expressions are covered by the negation and comparison operators.
    require_condition(*expected != Ty::BOOL || code.is_place_expression(id))?;
    let value = code.generate_values(expected).into_iter().next()?;
    require_condition(!value.text.contains("leak"))?;
    Some(vec![Mutation::replace_node(code, id, value.text)])
}
