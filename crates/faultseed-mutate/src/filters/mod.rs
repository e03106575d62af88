//! Filters that reject proposed mutations, each for one reason, and the rules that give the others a low priority.
//!
//! A mutation that can change a result is never rejected for being unimportant. That is a rule for `priority`.

mod compile_errors;
mod equivalent;
mod hints;
mod noise;
mod priority;
mod redundant;

use crate::code::FunctionCode;
use crate::operators::{Mutation, Operator};

const FILTERS: [fn(&FunctionCode<'_>, &Mutation) -> bool; 10] = [
    noise::is_noise,
    hints::changes_only_hint,
    equivalent::is_equivalent,
    redundant::is_redundant,
    compile_errors::causes_constant_overflow,
    compile_errors::may_overflow_constant,
    compile_errors::breaks_inference,
    compile_errors::drops_in_const_fn,
    compile_errors::extends_borrow_into_last_arm,
    compile_errors::starts_statement_with_block,
];

/// Removes the rejected `candidates`, and sets `low_priority` on the others.
pub(crate) fn apply_filters(code: &FunctionCode<'_>, candidates: &mut Vec<(&'static Operator, Mutation)>) {
    candidates.retain(|(_, mutation)| !FILTERS.iter().any(|rejects| rejects(code, mutation)));
    redundant::remove_duplicates(code, candidates);
    priority::assign_priorities(code, candidates);
}
