//! The options of the `run` and `coverage` summaries.

use camino::Utf8Path;

#[derive(Clone, Copy)]
pub struct SummaryOptions<'path> {
    /// The report directory, in the form in which it is displayed.
    pub output: &'path Utf8Path,
    /// The workspace root, relative to the current directory. It prefixes each path, so that editors can open it.
    pub root: &'path Utf8Path,
    pub timings: bool,
    /// Print only warnings and totals.
    pub quiet: bool,
}
