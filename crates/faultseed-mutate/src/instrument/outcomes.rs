//! Sets of comparison outcomes, with one bit per slot of the comparison probe.

use crate::operators::LiteralChange;
use crate::syntax::body::BinaryOp;
use std::cmp::Ordering;

const FAR_LESS: u8 = 1;
pub const EQUAL: u8 = 2;
const FAR_GREATER: u8 = 4;
pub const UNORDERED: u8 = 8;
/// Only integer operands can differ by exactly one.
const JUST_LESS: u8 = 16;
const JUST_GREATER: u8 = 32;
pub const LESS: u8 = FAR_LESS | JUST_LESS;
pub const GREATER: u8 = FAR_GREATER | JUST_GREATER;
pub const ALL: u8 = LESS | EQUAL | GREATER | UNORDERED;

pub fn get_true_outcomes(comparison: BinaryOp) -> u8 {
    match comparison.0 {
        "<" => LESS,
        "<=" => LESS | EQUAL,
        ">" => GREATER,
        ">=" => GREATER | EQUAL,
        "==" => EQUAL,
        _ => ALL & !EQUAL,
    }
}

/// Returns `outcomes` for the comparison with its operands swapped.
pub fn mirror_outcomes(outcomes: u8) -> u8 {
    let move_bit = |from: u8, to: u8| if outcomes & from == 0 { 0 } else { to };
    let swap_bits = |first: u8, second: u8| move_bit(first, second) | move_bit(second, first);
    outcomes & (EQUAL | UNORDERED) | swap_bits(FAR_LESS, FAR_GREATER) | swap_bits(JUST_LESS, JUST_GREATER)
}

/// For a value that is compared with a mutated literal, returns the outcomes for which the result is certainly
/// unchanged, and those for which it certainly changes.
pub fn classify_outcomes(true_outcomes: u8, literal_change: LiteralChange, is_unsigned: bool) -> (u8, u8) {
    // Values are relative to the original literal. A float may lie between the two literals, so treat them as far
    // apart.
    let (delta, min_value) = match literal_change {
        LiteralChange::Integer(old, new) => {
            (new.saturating_sub(old), if is_unsigned { old.saturating_neg() } else { i128::MIN })
        }
        LiteralChange::Float(old, new) => (if new > old { 9 } else { -9 }, i128::MIN),
    };
    let ranges = [
        (FAR_LESS, min_value.min(-2), -2),
        (JUST_LESS, -1, -1),
        (EQUAL, 0, 0),
        (JUST_GREATER, 1, 1),
        (FAR_GREATER, 2, i128::MAX),
    ];
    let is_true_after_mutation = |value: i128| {
        true_outcomes
            & match value.cmp(&delta) {
                Ordering::Less => LESS,
                Ordering::Equal => EQUAL,
                Ordering::Greater => GREATER,
            }
            != 0
    };
    let (mut same, mut different) = (UNORDERED, 0);
    for (outcome, low, high) in ranges {
        let is_unchanged = [low, delta.clamp(low, high), high]
            .map(|value| is_true_after_mutation(value) == (true_outcomes & outcome != 0));
        same |= if is_unchanged == [true; 3] { outcome } else { 0 };
        different |= if is_unchanged == [false; 3] { outcome } else { 0 };
    }
    (same, different)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcome_classification_is_sound_for_every_value() {
        let outcome = |value: i128, literal: i128| match value - literal {
            ..-1 => FAR_LESS,
            -1 => JUST_LESS,
            0 => EQUAL,
            1 => JUST_GREATER,
            2.. => FAR_GREATER,
        };
        for true_outcomes in ["<", "<=", ">", ">=", "==", "!="].map(|symbol| get_true_outcomes(BinaryOp(symbol))) {
            for (old, new) in (0..5).flat_map(|old| (0..5).map(move |new| (old, new))) {
                for (is_unsigned, min_value) in [(true, 0), (false, -4)] {
                    let (same, different) =
                        classify_outcomes(true_outcomes, LiteralChange::Integer(old, new), is_unsigned);
                    for value in min_value..9 {
                        let is_unchanged =
                            (true_outcomes & outcome(value, old) == 0) == (true_outcomes & outcome(value, new) == 0);
                        let contradicted = if is_unchanged { different } else { same };
                        assert_eq!(
                            contradicted & outcome(value, old),
                            0,
                            "{true_outcomes:b}: {value} against {old}, then {new}"
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn off_by_one_literal_classifies_every_outcome() {
        assert_eq!(
            classify_outcomes(GREATER | EQUAL, LiteralChange::Integer(5, 4), false),
            (ALL & !JUST_LESS, JUST_LESS)
        );
        assert_eq!(classify_outcomes(GREATER | EQUAL, LiteralChange::Integer(5, 0), true), (ALL & !LESS, LESS));
        assert_eq!(classify_outcomes(GREATER | EQUAL, LiteralChange::Float(5.0, 6.0), false).0 & FAR_GREATER, 0);
    }
}
