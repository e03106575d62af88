//! `report`: converts a saved run to another format.

use super::format::Format;
use super::output_directory::to_relative_path;
use crate::{console, saved};
use camino::Utf8PathBuf;
use clap::Args;
use faultseed_model::Diagnostic;
use faultseed_model::files::write_atomically;

const EXAMPLES: &str = "\
Examples:
  cargo faultseed report --format misses                       List every missed fault of the last run
  cargo faultseed report out --format junit --output junit.xml";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// The output directory of a run, or its run.json [default: the last run of this workspace]
    #[arg(value_name = "DIR")]
    directory: Option<Utf8PathBuf>,
    /// The output format
    #[arg(long, value_enum, default_value = "terminal")]
    format: Format,
    /// Write to this file instead of stdout. An existing file is replaced
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
}

impl Report {
    pub fn execute(self) -> Result<(), Diagnostic> {
        let location = match self.directory {
            Some(location) => location,
            None => to_relative_path(&faultseed_build::Workspace::load(None)?.default_output_directory()),
        };
        let record = saved::load_record(&location)?;
        let directory = location.parent().filter(|_| location.is_file()).unwrap_or(&location);
        let mut bytes = Vec::new();
        self.format.write_record(&record, directory, &mut bytes)?;
        match (&self.output, self.format.is_styled()) {
            (None, true) => console::print_styled(&String::from_utf8_lossy(&bytes)),
            (None, false) => console::print_raw(&String::from_utf8_lossy(&bytes)),
            (Some(file), true) => write_atomically(file, |out| {
                anstream::adapter::strip_bytes(&bytes).try_for_each(|chunk| out.write_all(chunk))
            }),
            (Some(file), false) => write_atomically(file, |out| out.write_all(&bytes)),
        }
    }
}
