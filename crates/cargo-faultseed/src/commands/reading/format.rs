//! The output formats of a saved run.

use camino::Utf8Path;
use clap::ValueEnum;
use faultseed_model::RunRecord;
use faultseed_report::{ci, cobertura, html, is_coverage_run, lcov, mutation, terminal};
use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// The summary that the run printed
    Terminal,
    /// Every missed fault with its source code, the most important first
    Misses,
    /// Everything that is not covered, for each coverage criterion
    Coverage,
    /// Every range of lines that was not measured, with the reason
    Unmeasured,
    /// The HTML report, as in index.html
    Html,
    /// The run record, as in run.json
    Json,
    /// mutation-testing-elements JSON, as in mutation.json
    Mutation,
    /// Line and branch counts, as in lcov.info
    Lcov,
    /// Line and branch counts as Cobertura XML
    Cobertura,
    /// The pull request comment, as in summary.md
    #[value(alias = "md", alias = "summary")]
    Markdown,
    /// GitHub Actions workflow commands that annotate new misses
    #[value(alias = "github")]
    Annotations,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML
    Junit,
    /// GitLab's Code Quality JSON
    #[value(alias = "codequality", alias = "gitlab")]
    CodeQuality,
    /// An SVG badge
    Badge,
}

impl Format {
    /// Whether the output contains ANSI escape sequences.
    pub fn is_styled(self) -> bool {
        matches!(self, Format::Terminal | Format::Misses | Format::Coverage | Format::Unmeasured)
    }

    /// Writes `record` to `out` in this format. `directory` is the run's output directory.
    pub fn write_record(self, record: &RunRecord, directory: &Utf8Path, out: &mut dyn Write) -> io::Result<()> {
        let options =
            terminal::SummaryOptions { output: directory, root: Utf8Path::new(""), timings: false, quiet: false };
        let text = match self {
            Format::Terminal if is_coverage_run(record) => terminal::render_coverage(record, &options),
            Format::Terminal => terminal::render_summary(record, &options),
            Format::Misses => terminal::render_all_misses(record, options.root),
            Format::Coverage => terminal::render_full_coverage(record, options.root),
            Format::Unmeasured => terminal::render_unmeasured(record, options.root),
            Format::Markdown => ci::render_summary(record),
            Format::Annotations => ci::render_annotations(record),
            Format::Sarif => ci::render_sarif(record),
            Format::Junit => ci::render_junit(record),
            Format::CodeQuality => ci::render_code_quality(record),
            Format::Badge => ci::render_badge(record),
            Format::Html => return html::write(record, out),
            Format::Json => {
                return serde_json::to_writer(&mut *out, record).map_err(Into::into).and_then(|()| writeln!(out));
            }
            Format::Mutation => return mutation::write(record, out),
            Format::Lcov => return lcov::write(record, out),
            Format::Cobertura => return cobertura::write(record, out),
        };
        out.write_all(text.as_bytes())
    }
}
