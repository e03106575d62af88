//! What `run` and `coverage` share: the output directory, the debug log and the summary.

use crate::commands::reading::{open_report, prepare_output_directory, to_relative_path};
use crate::progress::{OutputMode, ProgressPrinter};
use crate::project::install_interrupt_handler;
use crate::{console, logging};
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use faultseed_engine::{CancelToken, Engine, Project};
use faultseed_model::{Diagnostic, RunRecord};
use faultseed_report::terminal::SummaryOptions;

#[derive(Args)]
pub struct ReportArgs {
    /// The directory for the reports and debug.log [default: faultseed/report in cargo's target directory]
    #[arg(long, short, value_name = "DIR")]
    output: Option<Utf8PathBuf>,
    /// Open the HTML report afterwards
    #[arg(long)]
    open: bool,
    /// Show the time of each phase, and the slowest tests
    #[arg(long)]
    timings: bool,
    /// Print only errors, warnings and totals
    #[arg(long, short)]
    quiet: bool,
}

impl ReportArgs {
    pub fn get_output_mode(&self) -> OutputMode {
        if self.quiet { OutputMode::Quiet } else { OutputMode::Normal }
    }

    /// Returns the output directory, and keeps it out of the workspace copy.
    pub fn register_output_directory(&self, project: &mut Project) -> Utf8PathBuf {
        let directory =
            self.output.clone().unwrap_or_else(|| to_relative_path(&project.workspace.default_output_directory()));
        project.own_files.push(project.workspace.to_absolute_path(&directory));
        directory
    }

    /// Locks the workspace, and fails now if the reports could not be written after the run.
    pub fn open_engine<'project>(
        project: &'project Project,
        output_directory: &Utf8Path,
        printer: &ProgressPrinter,
    ) -> Result<(Engine<'project>, CancelToken), Diagnostic> {
        let engine = Engine::open(project, printer)?;
        prepare_output_directory(output_directory)?;
        logging::open_debug_log(output_directory)?;
        Ok((engine, install_interrupt_handler()?))
    }

    pub fn print_summary(
        &self,
        record: &RunRecord,
        workspace_root: &Utf8Path,
        output: &Utf8Path,
        render: fn(&RunRecord, &SummaryOptions<'_>) -> String,
    ) -> Result<(), Diagnostic> {
        let options = SummaryOptions {
            output,
            root: &to_relative_path(workspace_root),
            timings: self.timings,
            quiet: self.quiet,
        };
        console::print_styled(&render(record, &options))
    }

    pub fn open_if_requested(&self, output_directory: &Utf8Path) {
        if self.open {
            open_report(output_directory);
        }
    }
}
