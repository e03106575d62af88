//! `show`: prints one fault, line or function of a saved run.

use super::lookup::{ShowTarget, find_enclosing_function};
use super::output_directory::to_relative_path;
use crate::{console, saved};
use camino::Utf8PathBuf;
use clap::Args;
use faultseed_build::Workspace;
use faultseed_model::coverage::FunctionCoverage;
use faultseed_model::{Diagnostic, RunRecord};
use faultseed_report::{diff, dot, terminal};

const EXAMPLES: &str = "\
Examples:
  cargo faultseed show 3fa9c2                       Show a fault, its verdict and how to reproduce it
  cargo faultseed show 3fa9c2 --patch | git apply   Apply the fault to the source
  cargo faultseed show src/lib.rs:42                List the tests that reach a line";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Show {
    /// A fault id or a unique prefix of one, a line such as src/lib.rs:42, or a function such as Parser::next
    #[arg(value_name = "ID|FILE:LINE|FUNCTION")]
    target: String,
    /// Print only the fault as a patch, for `git apply` in the workspace root
    #[arg(long)]
    patch: bool,
    /// Print the function's control-flow graph in Graphviz DOT format, with the uncovered edges marked
    #[arg(long, conflicts_with = "patch")]
    dot: bool,
    /// The output directory of the run [default: faultseed/report in cargo's target directory]
    #[arg(long, short, value_name = "DIR")]
    output: Option<Utf8PathBuf>,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<Utf8PathBuf>,
}

impl Show {
    pub fn execute(self) -> Result<(), Diagnostic> {
        let load_workspace = || Workspace::load(self.manifest_path.as_deref());
        let (directory, root) = match &self.output {
            // A saved run can be shown without a workspace, and `--patch` and `--dot` do not use `root`.
            Some(directory) => {
                let found = if self.patch || self.dot { None } else { load_workspace().ok() };
                (directory.clone(), found.map(|workspace| to_relative_path(workspace.root())).unwrap_or_default())
            }
            None => {
                let workspace = load_workspace()?;
                (workspace.default_output_directory(), to_relative_path(workspace.root()))
            }
        };
        let record = saved::load_record(&directory)?;
        let evaluated = match ShowTarget::from_name(&record, self.target.trim(), &root)? {
            ShowTarget::Fault(evaluated) if self.dot => {
                return print_graph(
                    &record,
                    find_enclosing_function(&record, evaluated.fault.file, evaluated.fault.span)?,
                );
            }
            ShowTarget::Fault(evaluated) => evaluated,
            _ if self.patch => {
                return Err(
                    Diagnostic::usage("`--patch` requires a fault id").help("pass a fault id, or remove `--patch`")
                );
            }
            ShowTarget::Function(function) | ShowTarget::Line(function, _) if self.dot => {
                return print_graph(&record, function);
            }
            ShowTarget::UnmeasuredLine(range, line) if self.dot => {
                return Err(Diagnostic::usage(format!("{}:{line} is not measured, so it has no graph", range.path))
                    .help("remove `--dot` to see the reason"));
            }
            ShowTarget::UnmeasuredLine(range, line) => {
                return console::print_styled(&terminal::render_unmeasured_line(&range, line, &root));
            }
            ShowTarget::Function(function) => {
                return console::print_styled(&terminal::render_function(&record, function, &root));
            }
            ShowTarget::Line(function, line) => {
                return console::print_styled(&terminal::render_line(&record, function, line, &root));
            }
        };
        if self.patch {
            return console::print_raw(&diff::render_patch(&record, &evaluated.fault));
        }
        let flags = [("--output", &self.output), ("--manifest-path", &self.manifest_path)];
        let location_flags: Vec<_> =
            flags.iter().filter_map(|(flag, value)| Some(format!("{flag}={}", value.as_ref()?))).collect();
        console::print_styled(&terminal::render_fault(&record, evaluated, &root, &location_flags))
    }
}

fn print_graph(record: &RunRecord, function: &FunctionCoverage) -> Result<(), Diagnostic> {
    if function.graph.is_empty() {
        return Err(Diagnostic::cannot_run(format!("the saved run has no control-flow graph of `{}`", function.name))
            .help("`cargo faultseed coverage` and `run --all-criteria` save one for each instrumented function"));
    }
    console::print_raw(&dot::render_graph(record, function))
}
