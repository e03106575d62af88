//! Collects the estimate's inputs from the flags, the configuration and the ledger.

use crate::config::{EstimateArgs, EstimateConfig, GateConfig};
use camino::Utf8Path;
use faultseed_build::{PackageChoice, Workspace};
use faultseed_estimate::{assess_run, replace_ledger, resolve_found_count, validate_gates};
use faultseed_model::statistics::{Assessment, EstimateInputs, Gate};
use faultseed_model::toml_file::find_closest_name;
use faultseed_model::{Diagnostic, RunRecord};

pub struct Estimator {
    inputs: EstimateInputs,
}

impl Estimator {
    /// Reads the ledger if `workspace_root` is given. `args` overrides `estimate` and `gates`.
    pub fn new(
        args: &EstimateArgs,
        estimate: &EstimateConfig,
        gates: &GateConfig,
        workspace_root: Option<&Utf8Path>,
    ) -> Result<Estimator, Diagnostic> {
        let mut inputs = EstimateInputs::default();
        apply_config(&mut inputs, estimate, gates, workspace_root)?;
        args.to_overrides().apply_to(&mut inputs);
        Ok(Estimator { inputs })
    }

    /// Rejects gates that need an unavailable count of real faults, so that the error precedes the run.
    pub fn check_gates(&self) -> Result<(), Diagnostic> {
        validate_gates(&self.inputs, resolve_found_count(&self.inputs, 0).1)
    }

    pub fn assess(&self, record: &RunRecord) -> Assessment {
        assess_run(record, self.inputs.clone())
    }
}

pub(super) fn apply_config(
    inputs: &mut EstimateInputs,
    estimate: &EstimateConfig,
    gates: &GateConfig,
    workspace_root: Option<&Utf8Path>,
) -> Result<(), Diagnostic> {
    let overrides = estimate.to_overrides(gates);
    if let Some(root) = workspace_root {
        validate_gate_packages(&overrides.gates, root)?;
        replace_ledger(inputs, estimate.locate_ledger(root).read_real_faults()?);
    }
    overrides.apply_to(inputs);
    Ok(())
}

/// A run skips the gates of packages that it does not include, so a gate on a misspelled package would never fail.
fn validate_gate_packages(gates: &[Gate], root: &Utf8Path) -> Result<(), Diagnostic> {
    let names: Vec<&String> = gates.iter().filter_map(|gate| gate.package.as_ref()).collect();
    if names.is_empty() {
        return Ok(());
    }
    let all = PackageChoice { whole_workspace: true, ..PackageChoice::default() };
    let members =
        Workspace::load(Some(&root.join("Cargo.toml")))?.select_packages(&all, Vec::new(), Vec::new())?.packages;
    let Some(name) = names.into_iter().find(|name| !members.contains(name)) else { return Ok(()) };
    let help = match find_closest_name(name, members.iter().map(String::as_str)) {
        Some(member) => format!("did you mean `{member}`?"),
        None => format!("the members are {}", members.join(", ")),
    };
    Err(Diagnostic::usage(format!("`[gates.package.{name}]` names no member of this workspace")).help(help))
}
