//! The formats that CI services read.

mod badge;
mod findings;
mod junit;
mod markdown;
mod summary;
#[cfg(test)]
mod tests;

pub use badge::render_badge;
pub use findings::{render_annotations, render_code_quality, render_sarif};
pub use junit::render_junit;
pub use markdown::encode_url_path;
pub use summary::render_summary;
