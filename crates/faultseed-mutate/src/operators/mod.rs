//! The mutation operators. Each proposes mutations, and `filters` then rejects the unproductive ones.

mod arithmetic;
mod calls;
mod catalog;
mod conditions;
mod errors;
mod literals;
mod loops;
mod mutation;
mod statements;
mod values;

pub use catalog::OPERATORS;
pub(crate) use catalog::propose_mutations;
pub use mutation::Operator;
pub(crate) use mutation::{InfectionRule, LiteralChange, Mutation, SwitchArm};
