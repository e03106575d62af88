//! Static analyses of one function: purity, moves, propagation, temporary lifetimes and type layout.

mod conditions;
mod effects;
mod function_code;
mod macro_arguments;
mod ownership;
mod propagation;
mod purity;
mod subtree_counts;
mod temporaries;
mod type_layout;

pub use function_code::{FileContext, FunctionCode};
pub use subtree_counts::SubtreeCounts;
