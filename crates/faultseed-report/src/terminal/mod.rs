//! Reports for a terminal or a log, with ANSI styles that the caller may strip.

mod buffer;
mod code;
mod coverage;
mod fault;
mod list;
mod options;
mod provenance;
mod sections;
mod shell;
mod suite;
mod summary;
#[cfg(test)]
mod tests;
mod timings;
mod unmeasured;

pub use code::{render_function, render_line};
pub use coverage::{render_coverage, render_full_coverage};
pub use fault::{render_all_misses, render_fault};
pub use list::{render_list, write_list_json};
pub use options::SummaryOptions;
pub use summary::render_summary;
pub use unmeasured::{render_unmeasured, render_unmeasured_line};
