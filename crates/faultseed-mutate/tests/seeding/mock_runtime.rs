// The prelude of the program that `differential.rs` compiles: a mock runtime, and the comparison of variants.

extern crate self as __faultseed;
use std::cell::{Cell, RefCell};

thread_local! {
    static ACTIVE: Cell<(u32, u32)> = Cell::new((0, 0));
    static HITS: RefCell<Vec<u32>> = RefCell::default();
    static LOG: RefCell<Vec<i32>> = RefCell::default();
}

pub fn site(slot: u32) -> u32 {
    HITS.with_borrow_mut(|hits| hits.push(slot));
    if ACTIVE.get().0 == slot { ACTIVE.get().1 } else { 0 }
}

pub mod run_time {
    pub use crate::*;
}

pub fn truth(slot: u32, value: bool) -> bool {
    site(slot + value as u32);
    value
}

pub fn signed<T>(_slot: u32, zero: T) -> T {
    zero
}

pub fn trace(_registers: &mut [u32], _first_slot: u32, _program: &[u8]) {}

pub trait Scalar: Copy + PartialOrd {
    fn to_i128(self) -> i128;

    fn compare(self, other: Self, slot: u32, accepted: u8) -> bool {
        let offset = self.partial_cmp(&other).map_or(3, |order| (order as i32 + 1) as u32);
        let offset = if self.to_i128().abs_diff(other.to_i128()) == 1 { 4 + offset / 2 } else { offset };
        site(slot + offset);
        accepted >> offset & 1 == 1
    }

    fn operand(self, slot: u32) -> Self {
        site(slot + (self.to_i128() as u64).min(2) as u32);
        self
    }
}

macro_rules! scalars {
    ($($scalar:ty)*) => { $(impl Scalar for $scalar { fn to_i128(self) -> i128 { self as i128 } })* };
}
scalars!(u8 u32 u64 usize i32 i64);

pub fn log_value(value: i32) -> i32 {
    LOG.with_borrow_mut(|log| log.push(value));
    value
}

pub struct DropLogger(pub i32);

impl DropLogger {
    pub fn get(&self) -> i32 {
        log_value(self.0)
    }
}

impl Drop for DropLogger {
    fn drop(&mut self) {
        log_value(self.0 ^ 1000);
    }
}

type Program = fn(i32, i32) -> Option<i32>;

/// Returns the result of `program`, which is `None` after a panic, and the logged values.
fn run_program(program: Program, (a, b): (i32, i32), active: (u32, u32)) -> (Option<Option<i32>>, Vec<i32>) {
    ACTIVE.set(active);
    HITS.take();
    (std::panic::catch_unwind(|| program(a, b)).ok(), LOG.take())
}

/// Prints each input for which `instrumented`, with `switch` active, differs from `mutated`, or for which the `same`
/// slots would prune a test although the fault changes the behavior.
fn check_variant(name: &str, instrumented: Program, switch: (u32, u32), mutated: Program, same: &[u32]) {
    for input in [(0, 0), (1, 0), (0, 1), (1, 1), (2, 3), (3, 2), (-2, 5), (7, -1)] {
        let (expected, actual) = (run_program(mutated, input, (0, 0)), run_program(instrumented, input, switch));
        if expected != actual {
            println!("{name:?}: on {input:?} the mutated source gives {expected:?}, the instrumented source {actual:?}");
        }
        let baseline = run_program(instrumented, input, (0, 0));
        let hits = HITS.take();
        let count = |slots: &[u32]| hits.iter().filter(|hit| slots.contains(hit)).count();
        if switch.1 != 0 && count(&[switch.0]) == count(same) && baseline != expected {
            println!("{name:?}: on {input:?} the test would be pruned, but the fault gives {expected:?} instead of {baseline:?}");
        }
    }
}
