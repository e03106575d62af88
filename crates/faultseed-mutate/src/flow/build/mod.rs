//! Builds the control-flow graph of a function.

mod arms;
mod boundaries;
mod branches;
mod builder;
mod loops;
mod macros;
mod state;
mod variables;

pub use builder::build_graph;
