//! Faults in the initializers of constants and statics, which rustc evaluates at compile time.
//!
//! Such a fault needs a rebuild, unless every use of the constant reads a scalar at run time. Each use then becomes a
//! switch site whose arms hold the mutated values.

mod faults;
mod resolution;
mod use_sites;
mod uses;
mod values;

pub(crate) use faults::{add_unseeded_lines, list_switchable_paths, select_faults};
pub(crate) use use_sites::add_use_sites;
