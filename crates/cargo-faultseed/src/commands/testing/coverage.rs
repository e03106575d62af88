//! `coverage`: every structural criterion, with no faults.

use super::report_args::ReportArgs;
use crate::commands::estimating::Estimator;
use crate::commands::reading::write_reports;
use crate::config::{EstimateArgs, FaultSettings, TestSettings};
use crate::exit::Exit;
use crate::fault_filter::FaultRules;
use crate::progress::ProgressPrinter;
use crate::project::{CargoArgs, GitInfo, load_project};
use clap::Args;
use faultseed_model::Diagnostic;
use faultseed_report::{estimate, terminal};
use std::time::Instant;

pub const EXAMPLES: &str = "\
Examples:
  cargo faultseed coverage --workspace --open
  cargo faultseed coverage --file src/parser.rs";

/// Flags that are shared with `run` and have no effect without faults. The help hides them.
const FAULT_FLAGS: [&str; 10] = [
    "operators",
    "exclude_operators",
    "found",
    "claim",
    "level",
    "min_catch_rate",
    "min_confidence",
    "max_remaining",
    "max_missed",
    "max_new_missed",
];

#[derive(Args)]
#[command(mut_args = |arg| if FAULT_FLAGS.contains(&arg.get_id().as_str()) { arg.hide(true) } else { arg })]
pub struct Coverage {
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    code: FaultSettings,
    #[command(flatten)]
    cargo: CargoArgs,
    #[command(flatten)]
    gates: EstimateArgs,
    #[command(flatten)]
    tests: TestSettings,
}

impl Coverage {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        if let Some(gate) = self.gates.to_overrides().gates.iter().find(|gate| gate.rule.needs_faults()) {
            return Err(Diagnostic::usage(format!("`--{}` needs faults", estimate::format_gate_name(gate)))
                .help("`coverage` seeds none; pass the flag to `cargo faultseed run`"));
        }
        let (started, printer) = (Instant::now(), ProgressPrinter::new(self.report.get_output_mode()));
        let (mut project, config) = load_project(self.cargo, self.tests)?;
        let output_directory = self.report.register_output_directory(&mut project);
        let root = project.workspace.root();
        let estimator = Estimator::new(&self.gates, &config.estimate, &config.gates, Some(root))?;

        let (mut engine, cancel) = ReportArgs::open_engine(&project, &output_directory, &printer)?;
        let git_info = GitInfo::start_reading(root);
        let rules = FaultRules::new(self.code, &config);
        let mut record = engine.measure_coverage(&rules, started, &printer, &cancel)?;
        rules.filter_unseeded(&mut record, root);
        git_info.add_to_record(&mut record);
        record.estimate = estimator.assess(&record);
        write_reports(&record, &output_directory)?;
        self.report.print_summary(&record, root, &output_directory, terminal::render_coverage)?;
        self.report.open_if_requested(&output_directory);
        Ok(Exit::from_record(&record))
    }
}
