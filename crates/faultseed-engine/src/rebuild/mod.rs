//! Evaluates a fault by writing it into the source and running plain `cargo test`.

mod batch;
mod const_probe;
mod copy;

pub use batch::{RebuildBatch, RebuildRequest, find_const_holding_tests};
pub use copy::RebuildCopy;
