//! `clean`: removes the work directory.

use crate::console;
use crate::progress::{OutputMode, ProgressPrinter};
use camino::Utf8PathBuf;
use clap::Args;
use faultseed_build::{WorkDirectory, Workspace};
use faultseed_model::Diagnostic;

#[derive(Args)]
pub struct Clean {
    /// Remove the last report too, and everything else in `target/faultseed`
    #[arg(long)]
    all: bool,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<Utf8PathBuf>,
}

impl Clean {
    pub fn execute(self) -> Result<(), Diagnostic> {
        let workspace = Workspace::load(self.manifest_path.as_deref())?;
        let directory = WorkDirectory::from_workspace(&workspace);
        if directory.home().exists() {
            let _lock = faultseed_engine::lock_workspace(&workspace, &ProgressPrinter::new(OutputMode::Normal))?;
            if self.all { directory.remove_all() } else { directory.remove_derived() }?;
        }
        console::print_step("Cleaned", directory.home().as_str());
        Ok(())
    }
}
