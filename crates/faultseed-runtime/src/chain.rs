//! Evaluates a long chain of binary operators, in which a fault may change the precedence of one operator.
//!
//! This is operator-precedence parsing at run time. Each operand is evaluated once, and each operator is applied at the
//! same moment as in the mutated source.

/// Applies the operator that a switch arm selects. The instrumented crate defines it, so that its overflow checks apply.
type Apply<T> = fn(u32, T, T) -> T;

/// The operations that wait for their right operand, from the highest precedence to the lowest.
pub struct Chain<T>([Option<(Apply<T>, u32, T)>; 3]);

impl<T> Chain<T> {
    pub const EMPTY: Chain<T> = Chain([None, None, None]);

    /// Adds `operand` and the operator after it. That is `original` if `arm` is 0, and otherwise the one whose ASCII
    /// code is `arm`. The operators of one chain are either all arithmetic or all bitwise.
    pub fn push(mut self, operand: T, original: u8, arm: u32, apply: Apply<T>) -> Chain<T> {
        let index = match if arm == 0 { original } else { arm as u8 } {
            b'*' | b'/' | b'%' | b'&' => 0,
            b'+' | b'-' | b'^' => 1,
            _ => 2,
        };
        self.0[index] = Some((apply, arm, self.reduce_operations(index, operand)));
        self
    }

    /// Adds the last operand, and returns the value of the chain.
    pub fn finish(mut self, operand: T) -> T {
        self.reduce_operations(2, operand)
    }

    fn reduce_operations(&mut self, last_index: usize, mut right: T) -> T {
        // This is compiled without optimization, where an iterator would cost several calls per step.
        let mut index = 0;
        while index <= last_index {
            if let Some((apply, arm, left)) = self.0[index].take() {
                right = apply(arm, left, right);
            }
            index += 1;
        }
        right
    }
}

/// A `T` or a reference to one. The operators of a primitive type accept both.
pub trait Primitive<T> {
    fn into_value(self) -> T;
}

macro_rules! impl_primitive {
    ($($primitive:ty)*) => {$(
        impl Primitive<$primitive> for $primitive {
            #[inline]
            fn into_value(self) -> $primitive {
                self
            }
        }

        impl Primitive<$primitive> for &$primitive {
            #[inline]
            fn into_value(self) -> $primitive {
                *self
            }
        }
    )*};
}

impl_primitive!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool);
