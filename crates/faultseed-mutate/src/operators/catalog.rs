//! The list of all operators.

use super::{Mutation, Operator, arithmetic, calls, conditions, errors, literals, loops, statements, values};
use crate::code::FunctionCode;

/// If two operators produce the same mutation, it is attributed to the earlier one.
pub static OPERATORS: &[&Operator] = &[
    &values::BODY,
    &conditions::BOUNDARY,
    &conditions::COMPARISON,
    &conditions::CONNECTIVE,
    &conditions::DROPPED_CONDITION,
    &arithmetic::ARITHMETIC,
    &arithmetic::BITWISE,
    &arithmetic::COMPOUND_ASSIGNMENT,
    &arithmetic::UNARY,
    &conditions::FORCED,
    &conditions::NEGATED,
    &conditions::MATCH_ARM,
    &literals::NUMBER,
    &literals::BOOLEAN,
    &literals::TEXT,
    &loops::RANGE,
    &loops::EXIT,
    &loops::SKIPPED,
    &statements::CALL,
    &statements::ASSIGNMENT,
    &statements::FIELD,
    &errors::OPTION,
    &errors::RESULT,
    &values::RETURNED,
    &values::STORED,
    &errors::FAILING,
    &errors::SWALLOWED,
    &errors::PANICKING,
    &calls::SIBLING,
    &calls::ADAPTER,
    &calls::ARGUMENTS,
];

/// Returns the mutations of every operator for one function, in the order of `OPERATORS`.
pub(crate) fn propose_mutations(code: &FunctionCode<'_>) -> Vec<(&'static Operator, Mutation)> {
    let mut candidates = Vec::new();
    for operator in OPERATORS {
        for id in code.body.subtree(code.body.root()).filter(|id| !code.is_macro_mention(*id)) {
            let mutations = (operator.propose)(code, id).unwrap_or_default();
            candidates.extend(mutations.into_iter().map(|mutation| (*operator, mutation)));
        }
    }
    candidates
}
