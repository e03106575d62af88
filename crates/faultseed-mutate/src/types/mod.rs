//! Approximate type inference from declarations, used to avoid generating faults that cannot compile.
//!
//! A wrongly inferred type only causes a fault to be rolled back or omitted. The purity proof decides which tests are
//! skipped, so it uses `InferenceMode::Declared`. Drop analysis must assume a side effect when in doubt.

mod declarations;
mod infer;
mod properties;
pub mod stdlib;
mod table;
#[cfg(test)]
mod tests;
mod ty;
pub mod values;

pub use declarations::{Declarations, Fields, ImplContext, Signature, TypeDefinition, TypeShape, is_constructor};
pub use infer::{InferenceMode, TypeMap};
pub use table::{SymbolTable, TypeScope};
pub use ty::Ty;
