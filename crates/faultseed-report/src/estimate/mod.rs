//! Renders the estimate and the gate results as text.

mod gates;
mod methods;
pub(crate) mod numbers;
mod sentences;
mod summary;
mod tables;
#[cfg(test)]
mod tests;

pub use crate::text::join_lines;
pub use gates::{describe_gate, format_gate_name};
pub(crate) use gates::{render_gates, summarize_gates};
pub use methods::{describe_plan, describe_review, describe_seeds_needed, describe_two_groups};
pub(crate) use sentences::list_caveats;
pub(crate) use summary::{EXAMPLE_FOUND_COUNTS, describe_run, list_headlines, render_summary};
pub use summary::{describe_failure_group, render_counts, render_details};
pub use tables::align_columns;
