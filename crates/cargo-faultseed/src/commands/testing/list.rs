//! `list`: the faults that a run would seed.

use crate::commands::reading::to_relative_path;
use crate::config::{FaultSettings, TestSettings};
use crate::console;
use crate::fault_filter::FaultRules;
use crate::project::{CargoArgs, load_project};
use clap::Args;
use faultseed_model::{Diagnostic, UnseededKind};
use faultseed_report::terminal;

#[derive(Args)]
pub struct List {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    faults: FaultSettings,
    #[command(flatten)]
    cargo: CargoArgs,
}

impl List {
    pub fn execute(self) -> Result<(), Diagnostic> {
        let (project, config) = load_project(self.cargo, TestSettings::default())?;

        let record = faultseed_engine::list_faults(&project, &FaultRules::new(self.faults, &config))?;
        for skipped in
            record.unseeded.iter().filter(|code| matches!(code.kind, UnseededKind::Unparsed | UnseededKind::TooLarge))
        {
            console::print_warning(
                &Diagnostic::cannot_run(format!("`{}` gets no faults", skipped.path)).cause(&skipped.name),
            );
        }
        if self.json {
            let mut json = Vec::new();
            terminal::write_list_json(&record, &mut json)?;
            return console::print_raw(&String::from_utf8_lossy(&json));
        }
        console::print_styled(&terminal::render_list(&record, &to_relative_path(project.workspace.root())))
    }
}
