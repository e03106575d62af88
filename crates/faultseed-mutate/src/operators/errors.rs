//! Operators that change the handling of `Option` and `Result` values.

use super::mutation::{InfectionRule, Mutation, Operator, SwitchArm, require_condition};
use crate::code::FunctionCode;
use crate::syntax::body::{Kind, NodeId};
use crate::types::Ty;
use faultseed_model::{DefectClass, Span};

pub static OPTION: Operator = Operator {
    name: "option",
    class: DefectClass::Interface,
    reason: "A value is absent where it should be present, or the reverse.",
    before: "fn keep(slot: &mut Option<u8>, n: u8) { *slot = Some(n); }",
    after: "fn keep(slot: &mut Option<u8>, n: u8) { *slot = None; }",
    propose: |code, id| {
        let expected = code.typing.expected_type(id);
        let replacement = match code.kind(id) {
            Kind::Call { .. } if code.get_callee_name(id) == Some("Some") => {
                let is_compared = code.parent(id).is_some_and(|(parent, _)| code.as_binary(parent).is_some());
                require_condition(expected.is_fully_known() || is_compared)?;
                "None".to_owned()
            }
            Kind::Path(path) if path == &["None"] && expected.std_name() == "Option" => {
                code.generate_values(expected).into_iter().nth(1)?.text
            }
            _ => return None,
        };
        Some(vec![Mutation::replace_node(code, id, replacement).with_infection(InfectionRule::Always)])
    },
};

pub static RESULT: Operator = Operator {
    name: "result",
    class: DefectClass::Interface,
    reason: "A failure is reported as success, or the reverse.",
    before: "fn even(n: u8) -> Result<u8, ()> { if n % 2 == 1 { return Err(()); } Ok(n) }",
    after: "fn even(n: u8) -> Result<u8, ()> { if n % 2 == 1 { return Ok(0); } Ok(n) }",
    propose: |code, id| {
        let expected =
            Some(code.typing.expected_type(id)).filter(|ty| ty.std_name() == "Result" && ty.is_fully_known())?;
        let replacement = match code.get_callee_name(id)? {
            "Err" => code.generate_values(expected).into_iter().next()?.text,
            "Ok" if code.is_returned(id) => generate_err_expression(code)?,
            _ => return None,
        };
        Some(vec![Mutation::replace_node(code, id, replacement).with_infection(InfectionRule::Always)])
    },
};

pub static FAILING: Operator = Operator {
    name: "failing-step",
    class: DefectClass::Interface,
    reason: "An operation that ends in `?` fails when it should succeed.",
    before: "fn last(list: &mut Vec<u8>) -> Option<u8> { list.pop()?; list.pop() }",
    after: "fn last(list: &mut Vec<u8>) -> Option<u8> { return None; list.pop() }",
    propose: |code, id| {
        as_try_operand(code, id)?;
        require_condition(matches!(code.parent_kind(id), Some(Kind::Statement(_))))?;
        let failure = if code.signature.output.std_name() == "Option" {
            "None".to_owned()
        } else {
            generate_err_expression(code)?
        };
        let mutation = Mutation::replace_node(code, id, format!("return {failure}"));
        Some(vec![mutation.with_description(format!("make {} fail", code.quote_node(id)))])
    },
};

pub static SWALLOWED: Operator = Operator {
    name: "swallowed-error",
    class: DefectClass::Checking,
    reason: "A failure is ignored, and the function continues.",
    before: "fn last(list: &mut Vec<u8>) -> Option<u8> { list.pop()?; list.pop() }",
    after: "fn last(list: &mut Vec<u8>) -> Option<u8> { list.pop(); list.pop() }",
    propose: |code, id| {
        let (operand, question_mark) = as_try_operand(code, id)?;
        let (statement, Kind::Statement(_)) = code.parent(id)? else { return None };
        require_condition(!code.is_place_expression(operand))?;
        let mutation =
            Mutation::edit_span(id, question_mark, "", format!("ignore a failure of {}", code.quote_node(operand)));
        Some(vec![Mutation {
            arm: SwitchArm::Copy(statement),
            ..mutation.with_infection(InfectionRule::Failure { operand })
        }])
    },
};

pub static PANICKING: Operator = Operator {
    name: "unhandled-error",
    class: DefectClass::Checking,
    reason: "A failure panics instead of reaching the caller.",
    before: "fn twice(list: &[u8]) -> Option<u8> { let n = list.first()?; n.checked_mul(2) }",
    after: "fn twice(list: &[u8]) -> Option<u8> { let n = list.first().unwrap(); n.checked_mul(2) }",
    propose: |code, id| {
        let (operand, question_mark) = as_try_operand(code, id)?;
        require_condition(!matches!(code.parent_kind(id), Some(Kind::Statement(_))))?;
        let error = code.ty(operand).get_part(1);
        let is_printable = matches!(error, Ty::Std("io::Error" | "String", _))
            || code.table().implements_trait(&error, "Debug") && error.parts().is_empty();
        let unwrap =
            if is_printable || code.signature.output.std_name() == "Option" { ".unwrap()" } else { ".ok().unwrap()" };
        let mutation = Mutation::edit_span(
            id,
            question_mark,
            unwrap,
            format!("panic on a failure of {}", code.quote_node(operand)),
        );
        Some(vec![mutation.with_infection(InfectionRule::Failure { operand })])
    },
};

/// Returns the operand of `id` and the span of its `?`, if `id` is a `?` that returns from the function itself.
fn as_try_operand(code: &FunctionCode<'_>, id: NodeId) -> Option<(NodeId, Span)> {
    let Kind::Try(operand) = code.kind(id) else { return None };
    require_condition(matches!(code.signature.output.std_name(), "Option" | "Result") && !code.is_in_closure(id))?;
    let end = code.span(id).end;
    Some((*operand, Span { start: end - 1, end }))
}

/// Returns an `Err(..)` expression for the function, preferring one from its body that uses no variables.
fn generate_err_expression(code: &FunctionCode<'_>) -> Option<String> {
    const MAX_NODES_SEARCHED: usize = 2000;
    // A formatter must not fail unless its writer does: `format!` and `to_string` would panic on every input.
    require_condition(code.signature.output.get_part(1) != Ty::from_name("fmt::Error"))?;
    let is_reusable = |id: &NodeId| {
        code.get_callee_name(*id) == Some("Err")
            && code.is_returned(*id)
            && code.span(*id).size() < 80
            && !code.text(*id).contains('\n')
            && code.body.ancestors(*id).all(|outer| code.body[outer].attributes.is_none())
            && !code.contains_kind(*id, |kind| matches!(kind, Kind::Local(_) | Kind::Macro { .. }))
    };
    match code.body.subtree(code.body.root()).take(MAX_NODES_SEARCHED).find(is_reusable) {
        Some(id) => Some(code.text(id).to_owned()),
        None => {
            Some(format!("Err({})", code.create_value_generator().generate_error(&code.signature.output.get_part(1))?))
        }
    }
}
