//! What a test may change. A refused run does not show what plain `cargo test` would do, so it is repeated with wider
//! rights where those are safe, and otherwise gives no verdict.

use camino::{Utf8Path, Utf8PathBuf};
use faultseed_exec::{Endpoint, Refusal, RefusalTarget, SandboxPolicy, Trace};
use std::collections::BTreeSet;

/// A test that changes more existing temp files than this is reported as writing outside the sandbox.
const MAX_GRANTED_PATH_COUNT: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Access {
    /// Its private temp directory and ephemeral ports, which no other test sees.
    #[default]
    Private,
    /// Also the workspace copy, the `writable` setting, fixed ports, and new entries anywhere. It runs exclusively.
    Shared,
    /// Also the build directory, which is not restored. Only a test that writes there in the baseline gets it.
    BuildDirectory,
}

#[derive(Clone, Default, PartialEq, Debug)]
pub struct AccessRights {
    pub access: Access,
    /// Existing paths in the system's temp directories that the test changes with no fault active.
    pub granted_paths: BTreeSet<Utf8PathBuf>,
    /// The local endpoints that it may connect to. None allows all, as in the baseline.
    pub endpoints: Option<BTreeSet<Endpoint>>,
}

impl AccessRights {
    /// The rights of one process that runs the tests of both.
    pub fn merge(mut self, other: &AccessRights) -> AccessRights {
        self.access = self.access.max(other.access);
        self.granted_paths.extend(other.granted_paths.iter().cloned());
        self.endpoints = self.endpoints.zip(other.endpoints.as_ref()).map(|(own, others)| &own | others);
        self
    }
}

#[derive(Clone, Default, Debug)]
pub struct SandboxPaths {
    /// Writable with [`Access::Shared`]: the workspace copy, `CARGO_TARGET_TMPDIR` and the `writable` setting.
    pub shared: Vec<Utf8PathBuf>,
    pub build_directory: Utf8PathBuf,
    /// Cargo's lock and usage files, which every cargo command writes.
    pub cargo_files: Vec<Utf8PathBuf>,
    /// The system's temp directories.
    pub temp_directories: Vec<Utf8PathBuf>,
    /// The checkout and the work directory. Nothing in or above them is ever granted.
    pub protected: Vec<Utf8PathBuf>,
}

impl SandboxPaths {
    pub fn create_policy(&self, rights: &AccessRights, record_inputs: bool) -> SandboxPolicy {
        let is_shared = rights.access >= Access::Shared;
        let mut writable_paths = self.cargo_files.clone();
        writable_paths.extend(self.shared.iter().chain(&rights.granted_paths).filter(|_| is_shared).cloned());
        writable_paths.extend((rights.access == Access::BuildDirectory).then(|| self.build_directory.clone()));
        let allowed_endpoints = rights.endpoints.clone();
        SandboxPolicy {
            writable_paths,
            allow_create: is_shared,
            allow_fixed_ports: is_shared,
            allowed_endpoints,
            record_inputs,
        }
    }

    /// Widens `rights` after a run with no fault active had `refusals`. Returns false if nothing more may be granted.
    pub fn widen_baseline_rights(&self, rights: &mut AccessRights, refusals: &[Refusal]) -> bool {
        if !refusals.is_empty() && rights.access < Access::BuildDirectory {
            rights.access = Access::BuildDirectory;
            return true;
        }
        let is_grantable = |path: &&Utf8Path| {
            self.temp_directories.iter().any(|temp| path.starts_with(temp))
                && !self.temp_directories.iter().any(|temp| temp.starts_with(path))
                && !self.protected.iter().any(|protected| path.starts_with(protected) || protected.starts_with(path))
        };
        let previous_count = rights.granted_paths.len();
        rights.granted_paths.extend(refusals.iter().filter_map(get_refused_path).filter(is_grantable).map(Into::into));
        previous_count < rights.granted_paths.len() && previous_count < MAX_GRANTED_PATH_COUNT
    }

    /// Reduces `rights` to what the baseline run with `trace` used.
    pub fn narrow_rights(&self, rights: &mut AccessRights, trace: &Trace) {
        let is_in_build_directory = |path: &std::path::PathBuf| {
            path.starts_with(&self.build_directory) && !self.shared.iter().any(|shared| path.starts_with(shared))
        };
        if trace.is_complete && !trace.writes.iter().any(is_in_build_directory) {
            rights.access = rights.access.min(Access::Shared);
        }
        rights.endpoints = Some(trace.endpoints.clone());
    }
}

fn get_refused_path(refusal: &Refusal) -> Option<&Utf8Path> {
    if let RefusalTarget::Path(path) = &refusal.target { Utf8Path::from_path(path) } else { None }
}

/// The path or endpoint of `refusal`, for the record.
pub fn describe_target(refusal: &Refusal) -> Option<String> {
    match &refusal.target {
        RefusalTarget::Path(path) => Some(path.display().to_string()),
        RefusalTarget::Endpoint(endpoint) => Some(endpoint.to_string().replace('`', "")),
        RefusalTarget::Syscall(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use faultseed_exec::Operation;

    #[test]
    fn the_baseline_is_granted_temp_files_but_never_the_checkout() {
        let paths = SandboxPaths {
            temp_directories: vec!["/tmp".into()],
            protected: vec!["/tmp/a/checkout".into()],
            ..SandboxPaths::default()
        };
        let is_granted = |path: &str| {
            let mut rights = AccessRights { access: Access::BuildDirectory, ..AccessRights::default() };
            paths.widen_baseline_rights(
                &mut rights,
                &[Refusal { operation: Operation::Write, target: RefusalTarget::Path(path.into()) }],
            )
        };
        assert!(is_granted("/tmp/a/output.txt"));
        assert_eq!(["/tmp", "/tmp/a", "/tmp/a/checkout/src/lib.rs", "/home/a"].map(is_granted), [false; 4]);
    }
}
