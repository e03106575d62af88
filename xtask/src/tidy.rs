//! Checks the dependencies of each crate, and that no source files import from each other.

use crate::corpus::{create_cargo_command, get_repository_root};
use crate::cycles::find_workspace_cycles;
use crate::measure::capture_stdout;
use crate::result::TaskResult;
use camino::Utf8Path;
use serde_json::Value;

/// The workspace crates that each crate may depend on. `cargo-faultseed` and `xtask` may depend on all.
const EDGES: [(&str, &[&str]); 8] = [
    ("faultseed-runtime", &[]),
    ("faultseed-model", &[]),
    ("faultseed-mutate", &["faultseed-model", "faultseed-runtime"]),
    ("faultseed-build", &["faultseed-model", "faultseed-mutate", "faultseed-runtime"]),
    ("faultseed-exec", &["faultseed-model", "faultseed-runtime"]),
    ("faultseed-engine", &["faultseed-model", "faultseed-mutate", "faultseed-build", "faultseed-exec"]),
    ("faultseed-estimate", &["faultseed-model"]),
    ("faultseed-report", &["faultseed-model", "faultseed-estimate"]),
];

/// Libraries, each with the only published crate that may depend on it.
const LIBRARY_OWNERS: [(&str, &str); 5] = [
    ("syn", "faultseed-mutate"),
    ("cargo_metadata", "faultseed-build"),
    ("landlock", "faultseed-exec"),
    ("anstream", "cargo-faultseed"),
    ("ureq", "cargo-faultseed"),
];

pub fn check_workspace() -> TaskResult {
    let metadata = capture_stdout(create_cargo_command(get_repository_root()).args([
        "metadata",
        "--format-version=1",
        "--no-deps",
    ]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut violations = find_workspace_cycles(get_repository_root())?;
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let name = package["name"].as_str().unwrap_or_default();
        let manifest_path = Utf8Path::new(package["manifest_path"].as_str().unwrap_or_default());
        let sources = concatenate_files(&manifest_path.with_file_name("src"))?;
        let dependencies = package["dependencies"].as_array().into_iter().flatten();
        let normal_dependencies = dependencies.filter(|dependency| dependency["kind"].is_null());
        for dependency in normal_dependencies.filter_map(|dependency| dependency["name"].as_str()) {
            let reason = find_violation(name, dependency, &sources);
            violations.extend(reason.map(|reason| format!("{name} depends on {dependency}, {reason}")));
        }
    }
    if violations.is_empty() { Ok(()) } else { Err(violations.join("\n").into()) }
}

/// Returns the reason why `package`, whose source text is `sources`, must not depend on `dependency`.
fn find_violation(package: &str, dependency: &str, sources: &str) -> Option<String> {
    let allowed = EDGES.iter().find(|(name, _)| *name == package).map(|(_, allowed)| *allowed);
    let is_restricted = dependency.contains("faultseed") || package == "faultseed-runtime";
    let is_used = sources.contains(&format!("{}::", dependency.replace('-', "_")));
    match LIBRARY_OWNERS.iter().find(|(library, _)| *library == dependency) {
        _ if is_restricted && allowed.is_some_and(|allowed| !allowed.contains(&dependency)) => {
            Some("which the layering in docs/architecture.md forbids".into())
        }
        Some((_, owner)) if ![*owner, "xtask"].contains(&package) => Some(format!("which only {owner} may use")),
        _ => (!is_used).then(|| "but does not use it".into()),
    }
}

/// Returns the text of all files under `directory`.
fn concatenate_files(directory: &Utf8Path) -> TaskResult<String> {
    let mut text = String::new();
    for entry in directory.read_dir_utf8()? {
        let path = entry?.into_path();
        text += &if path.is_dir() { concatenate_files(&path)? } else { fs_err::read_to_string(path)? };
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workspace_has_no_forbidden_dependency_or_import_cycle() {
        check_workspace().unwrap_or_else(|violations| panic!("{violations}"));
    }

    #[test]
    fn backward_edge_reserved_library_and_unused_dependency_are_violations() {
        let sources = "faultseed_build::A; syn::B; serde::C";
        let is_violation = |dependency| find_violation("faultseed-exec", dependency, sources).is_some();
        assert_eq!(["faultseed-build", "syn", "rayon", "serde"].map(is_violation), [true, true, true, false]);
    }
}
