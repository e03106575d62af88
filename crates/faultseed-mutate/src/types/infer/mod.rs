//! Type inference for one function body.

mod calls;
mod pass;

pub use pass::{InferenceMode, TypeMap};
