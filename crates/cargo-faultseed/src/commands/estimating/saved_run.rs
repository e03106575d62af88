//! Loads a saved run and reassesses it with the current ledger, configuration and flags.

use super::estimator::apply_config;
use crate::config::Config;
use crate::saved;
use camino::Utf8Path;
use faultseed_build::Workspace;
use faultseed_estimate::{InputOverrides, assess_run};
use faultseed_model::{Diagnostic, RunRecord};

/// Loads the run in `directory`, or else the workspace's last run. Returns `None` if there is no last run.
///
/// The run's stored inputs are overridden by the workspace's ledger and configuration, and then by `overrides`.
pub fn load_reassessed_run(
    directory: Option<&Utf8Path>,
    manifest: Option<&Utf8Path>,
    overrides: InputOverrides,
) -> Result<Option<RunRecord>, Diagnostic> {
    let has_workspace =
        manifest.is_some() || std::env::current_dir()?.ancestors().any(|path| path.join("Cargo.toml").is_file());
    let workspace = has_workspace.then(|| Workspace::load(manifest)).transpose()?;
    let last_run = workspace
        .as_ref()
        .map(Workspace::default_output_directory)
        .filter(|path| path.join(saved::RECORD_FILE).exists());
    let Some(mut record) = directory.or(last_run.as_deref()).map(saved::load_record).transpose()? else {
        return Ok(None);
    };
    let mut inputs = std::mem::take(&mut record.estimate.premises);
    // The ledger and gates of another project do not apply to this run.
    if let Some(workspace) = workspace
        && (directory.is_none() || manifest.is_some() || workspace.name() == record.workspace)
    {
        let config = Config::load(&workspace)?;
        apply_config(&mut inputs, &config.estimate, &config.gates, Some(workspace.root()))?;
    }
    overrides.apply_to(&mut inputs);
    record.estimate = assess_run(&record, inputs);
    Ok(Some(record))
}
