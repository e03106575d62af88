//! Probes that inspect operands, for the types whose operators have no side effects.

use crate::attach::are_probes_enabled;
use crate::switch::record_hit;
use core::cmp::Ordering;
use core::time::Duration;

/// A type whose values can be observed without running any of the user's code.
pub trait Scalar: Copy {
    /// Compares the operands and hits one of six slots: `slot` if `self` is less, then equal,
    /// greater and unordered. Integers that are less or greater by exactly one hit the last two instead.
    /// Returns the bit of `accepted` with that offset, so `<` is `0b010001` and `!=` is `0b111101`.
    fn compare(self, other: Self, slot: u32, accepted: u8) -> bool;

    /// Hits `slot` for zero, `slot + 1` for one and `slot + 2` otherwise, and returns `self`.
    fn operand(self, slot: u32) -> Self;
}

#[inline(always)]
fn get_slot_offset(order: Option<Ordering>) -> u32 {
    match order {
        Some(order) => (order as i32 + 1) as u32,
        None => 3,
    }
}

#[inline(always)]
fn record_comparison(order: Option<Ordering>, are_adjacent: bool, slot: u32, accepted: u8) -> bool {
    let offset = if are_adjacent { 4 + get_slot_offset(order) / 2 } else { get_slot_offset(order) };
    record_hit(slot + offset);
    accepted >> offset & 1 == 1
}

// All types share these non-generic functions, which keeps this crate's compile time low.

#[inline(never)]
fn record_operand(slot: u32) {
    record_hit(slot);
}

#[inline(never)]
fn compare_integers(left: u128, right: u128, slot: u32, accepted: u8) -> bool {
    record_comparison(Some(left.cmp(&right)), left.abs_diff(right) == 1, slot, accepted)
}

#[inline(never)]
fn compare_floats(left: f64, right: f64, slot: u32, accepted: u8) -> bool {
    record_comparison(left.partial_cmp(&right), false, slot, accepted)
}

#[inline(never)]
fn compare_durations(left: u128, right: u128, slot: u32, accepted: u8) -> bool {
    record_comparison(Some(left.cmp(&right)), false, slot, accepted)
}

/// `$wide` is a widening conversion that preserves the order of values and the distances between them.
macro_rules! impl_scalar {
    ($($scalar:ty),*: $zero:expr, $one:expr, $compare:ident, |$value:ident| $wide:expr) => {$(
        impl Scalar for $scalar {
            #[inline(never)]
            fn compare(self, other: Self, slot: u32, accepted: u8) -> bool {
                if are_probes_enabled() {
                    return $compare({ let $value = self; $wide }, { let $value = other; $wide }, slot, accepted);
                }
                accepted >> get_slot_offset(self.partial_cmp(&other)) & 1 == 1
            }

            #[inline(never)]
            fn operand(self, slot: u32) -> Self {
                if are_probes_enabled() {
                    record_operand(slot + if self == $zero { 0 } else if self == $one { 1 } else { 2 });
                }
                self
            }
        }
    )*};
}

impl_scalar!(u8, u16, u32, u64, u128, usize: 0, 1, compare_integers, |value| value as u128);
impl_scalar!(i8, i16, i32, i64, i128, isize: 0, 1, compare_integers, |value| value as u128 ^ 1 << 127);
impl_scalar!(char: '\0', '\u{1}', compare_integers, |value| value as u128);
impl_scalar!(f32, f64: 0.0, 1.0, compare_floats, |value| value as f64);
impl_scalar!(Duration: Duration::ZERO, Duration::from_nanos(1), compare_durations, |value| value.as_nanos());

impl<T: Scalar> Scalar for &T {
    fn compare(self, other: Self, slot: u32, accepted: u8) -> bool {
        T::compare(*self, *other, slot, accepted)
    }

    fn operand(self, slot: u32) -> Self {
        T::operand(*self, slot);
        self
    }
}
