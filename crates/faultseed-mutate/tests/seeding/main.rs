//! Tests the crate through its public API.

mod api_usage;
mod cases;
mod constants;
mod coverage;
mod differential;
mod filters;
mod generate;
mod growth;
mod infection;
mod modules;
mod operators;
mod plan;
mod switch_arms;

use camino::Utf8Path;
use faultseed_model::coverage::CoverageDepth;
use faultseed_mutate::{CrateRoot, Edition, FilePlan, PlannedFault, TargetRole};

/// Plans `files`, of which the first is the root of a library.
fn plan_files(edition: Edition, files: &[(&str, &[u8])]) -> Vec<FilePlan> {
    let root = CrateRoot { path: files[0].0.into(), package: "sample".to_owned(), edition, role: TargetRole::Product };
    let read = |path: &Utf8Path| {
        let file = files.iter().find(|(name, _)| path == *name);
        file.map(|(_, bytes)| bytes.to_vec()).ok_or_else(|| std::io::ErrorKind::NotFound.into())
    };
    faultseed_mutate::discover_faults(&[root], &read, CoverageDepth::Full)
}

fn plan_source(text: &str) -> FilePlan {
    plan_files(Edition::E2021, &[("src/lib.rs", text.as_bytes())]).remove(0)
}

fn iter_faults(plan: &FilePlan) -> impl Iterator<Item = &PlannedFault> {
    plan.functions.iter().flat_map(|function| &function.faults)
}
