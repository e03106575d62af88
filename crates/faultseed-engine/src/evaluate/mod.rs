//! Evaluates faults on the instrumented build, by switching each one on and running the tests that it can affect.
//!
//! [`task`] is a pure state machine for one fault. [`evaluator`] runs the tests that the tasks ask for.

pub mod context;
pub mod evaluator;
pub mod queue;
pub mod result;
pub mod statistics;
pub mod step;
mod task;
#[cfg(test)]
mod tests;
