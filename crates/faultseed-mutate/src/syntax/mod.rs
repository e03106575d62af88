//! Parses a file into the owned data that later stages need.
//!
//! syn's trees are large and bound to the thread that created them, so none outlives this module.

mod api_usage;
mod attributes;
pub mod body;
mod cfg_branches;
pub mod constant_names;
mod doc_comments;
mod executable;
mod flatten;
mod fragments;
pub mod includes;
mod initializers;
pub mod items;
mod limits;
mod lower;
mod macro_items;
mod macro_names;
pub mod macro_rules;
mod macros;
pub mod mentions;
pub mod metavariables;
mod mutants_format;
mod old_editions;
pub mod outline;
mod parse;
mod patterns;
pub mod scan;
mod tokens;
mod type_syntax;

pub use attributes::{Attributes, parse_cfg_macro};
pub use flatten::{flatten_to_line, strip_whitespace};
pub use initializers::MAX_TABLE_ROWS;
pub use limits::STACK_BYTES;
pub use parse::{ParsedFile, parse_file};
pub use tokens::join_spans;
