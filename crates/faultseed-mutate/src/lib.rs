//! Generates faults (mutants) for Rust source, and instruments the source as mutant schemata: one copy that contains
//! every fault behind a run-time switch.
//!
//! ```text
//! modules -> syntax -> types -> operators -> filters -> instrument -> flow
//! ```

mod cfg;
mod code;
mod compile_time;
mod constants;
mod discovery;
mod filters;
mod flow;
mod function;
mod input;
mod instrument;
mod macro_code;
mod macro_table;
mod modules;
mod operators;
mod plan;
mod slots;
mod suppression;
mod syntax;
mod types;

pub use cfg::Cfg;
pub use compile_time::CompileTime;
pub use discovery::{discover_faults, discover_faults_in_layout};
pub use flow::Observations;
pub use input::{CrateRoot, Edition, SourceLayout, SourceReader, TargetRole, UndeclaredModules};
pub use operators::{OPERATORS, Operator};
pub use plan::{FilePlan, FunctionPlan, Inclusion, MutantsName, PlannedFault};
pub use slots::assign_first_slots;
pub use suppression::StaleComment;
pub use syntax::includes::{FileSyntax, detect_file_syntax, find_include_variables};
pub use syntax::items::UnitKind;
pub use syntax::mentions::Mention;
pub use syntax::outline::{FunctionOutline, SourceOutline, parse_outline};
