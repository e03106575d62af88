//! What tests read at run time, as the tracer observed it, and a hash of its current state.

use crate::parallel::lock;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_exec::{ReadKind, Trace};
use faultseed_model::{Digest, normalize_path};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

/// Kernel interfaces, whose content varies as the clock does, and the dynamic loader's index.
const UNTRACKED_PATHS: [&str; 4] = ["/proc", "/sys", "/dev", "/etc/ld.so.cache"];
/// Prefixes of the variables that differ in every CI job or terminal session.
const VOLATILE_PREFIXES: [&str; 14] = [
    "GITHUB_",
    "RUNNER_",
    "ACTIONS_",
    "GITEA_",
    "CI_",
    "GITLAB_",
    "BUILDKITE",
    "CIRCLE_",
    "SSH_",
    "TMUX",
    "XDG_SESSION_",
    "TERM_SESSION_",
    "VSCODE_",
    "FAULTSEED_",
];
const VOLATILE_NAMES: [&str; 9] =
    ["_", "PWD", "OLDPWD", "SHLVL", "HOSTNAME", "WINDOWID", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID"];
/// A larger file is not hashed, and no verdict that depends on it is cached.
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub enum Input {
    /// A relative path starts at the workspace root, so that the cache can move with the checkout.
    Path(Utf8PathBuf, ReadKind),
    Variable(String),
    /// All variables but the volatile ones.
    Environment,
}

/// Inputs, and their state when they were read.
#[derive(Clone, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct InputSnapshot {
    pub inputs: BTreeSet<Input>,
    pub hash: Digest,
}

/// Hashes each input once, so one hasher must not outlive a run.
#[derive(Default)]
pub struct InputHasher {
    workspace_root: Utf8PathBuf,
    copy_root: Utf8PathBuf,
    copy_base: Utf8PathBuf,
    /// The rest of the work directory and the toolchain, which other cache keys cover, and cargo's lock files.
    ignored_paths: Vec<Utf8PathBuf>,
    hashes: Mutex<HashMap<Input, Option<Digest>>>,
}

impl InputHasher {
    pub fn new(
        workspace_root: &Utf8Path,
        copy_root: &Utf8Path,
        copy_base: &Utf8Path,
        ignored_paths: &[Utf8PathBuf],
    ) -> InputHasher {
        InputHasher {
            workspace_root: resolve_symlinks(workspace_root),
            copy_root: resolve_symlinks(copy_root),
            copy_base: resolve_symlinks(copy_base),
            ignored_paths: ignored_paths
                .iter()
                .map(|path| resolve_symlinks(path))
                .chain(UNTRACKED_PATHS.map(Into::into))
                .collect(),
            hashes: Mutex::default(),
        }
    }

    /// None if the run's inputs are not all known: it was not traced, or it connected to another program.
    pub fn list_inputs(&self, trace: Option<&Trace>) -> Option<BTreeSet<Input>> {
        let trace = trace.filter(|trace| trace.is_complete && trace.endpoints.is_subset(&trace.bound_endpoints))?;
        let to_input = |(path, kind): &(std::path::PathBuf, ReadKind)| {
            Some(Input::Path(self.to_portable_path(Utf8Path::from_path(path)?)?, *kind))
        };
        let variables = trace.variables.iter().cloned().map(Input::Variable);
        Some(
            trace
                .reads
                .iter()
                .filter_map(to_input)
                .chain(variables)
                .chain(trace.reads_whole_environment.then_some(Input::Environment))
                .collect(),
        )
    }

    /// None if `path` is ignored.
    pub fn to_portable_path(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let root = if path.starts_with(&self.copy_base) { &self.copy_root } else { &self.workspace_root };
        if !path.starts_with(&self.copy_base)
            && self.ignored_paths.iter().any(|ignored| path.starts_with(ignored) || ignored.starts_with(path))
        {
            return None;
        }
        let common_count = path.components().zip(root.components()).take_while(|(a, b)| a == b).count();
        let parents = root.components().skip(common_count).map(|_| "..");
        Some(if common_count > 1 { parents.chain(path.iter().skip(common_count)).collect() } else { path.into() })
    }

    /// None if an input cannot be hashed.
    pub fn create_snapshot(&self, inputs: BTreeSet<Input>) -> Option<InputSnapshot> {
        Some(InputSnapshot { hash: self.hash_inputs(&inputs)?, inputs })
    }

    pub fn is_current(&self, snapshot: &InputSnapshot) -> bool {
        self.hash_inputs(&snapshot.inputs) == Some(snapshot.hash)
    }

    pub fn hash_inputs(&self, inputs: &BTreeSet<Input>) -> Option<Digest> {
        let mut hashes = lock(&self.hashes);
        let mut get_hash = |input: &Input| match hashes.get(input) {
            Some(hash) => *hash,
            None => *hashes.entry(input.clone()).or_insert(self.hash_input(input)),
        };
        inputs.iter().try_fold(Digest(0), |sum, input| Some(Digest(sum.0.wrapping_add(get_hash(input)?.0))))
    }

    fn hash_input(&self, input: &Input) -> Option<Digest> {
        let hash_variable = |name: &str| {
            let value =
                std::env::var_os(name).map(|value| value.to_string_lossy().replace(self.workspace_root.as_str(), ""));
            Digest::from_parts([name].into_iter().chain(value.as_deref()))
        };
        match input {
            Input::Variable(name) => Some(hash_variable(name)),
            Input::Environment => {
                let is_stable = |name: &String| {
                    !VOLATILE_NAMES.contains(&name.as_str())
                        && !VOLATILE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                };
                let names = BTreeSet::from_iter(
                    std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_stable),
                );
                Some(Digest::from_parts(names.iter().map(|name| hash_variable(name).to_bytes())))
            }
            Input::Path(path, kind) => {
                // What the copy contains, with the files that the build generated, is what tests see.
                let in_copy = normalize_path(&self.copy_root.join(path));
                let is_copied = in_copy.starts_with(&self.copy_base) && in_copy.exists();
                let state = hash_path(
                    &if is_copied { in_copy } else { normalize_path(&self.workspace_root.join(path)) },
                    *kind,
                )?;
                Some(Digest::from_parts([path.as_str().as_bytes(), &state.to_bytes()]))
            }
        }
    }
}

/// The tracer reports paths with their symlinks resolved.
pub fn resolve_symlinks(path: &Utf8Path) -> Utf8PathBuf {
    match (path.canonicalize_utf8(), path.parent().zip(path.file_name())) {
        (Ok(resolved), _) => resolved,
        (Err(_), Some((parent, name))) => resolve_symlinks(parent).join(name),
        (Err(_), None) => path.into(),
    }
}

/// Covers what a read of this `kind` can observe, apart from timestamps and owners.
pub fn hash_path(path: &Utf8Path, kind: ReadKind) -> Option<Digest> {
    let Ok(metadata) = path.metadata() else { return Some(Digest::from_parts(["absent"])) };
    #[cfg(unix)]
    let mode = std::os::unix::fs::PermissionsExt::mode(&metadata.permissions());
    #[cfg(not(unix))]
    let mode = u32::from(metadata.permissions().readonly());
    // The target of a symlink has its own entry, but only this shows that the link was redirected.
    let target = path
        .canonicalize_utf8()
        .ok()
        .and_then(|resolved| resolved.file_name().map(str::to_owned))
        .filter(|_| path.is_symlink());
    let content = match kind {
        ReadKind::Content if metadata.is_file() && metadata.len() <= MAX_FILE_BYTES => {
            Digest::from_parts(std::fs::read(path))
        }
        // A pipe, a device or a large file.
        ReadKind::Content if !metadata.is_dir() => return None,
        ReadKind::Listing => {
            let entries = path.read_dir_utf8().into_iter().flatten().flatten();
            Digest::from_parts(BTreeSet::from_iter(entries.map(|entry| entry.file_name().to_owned())))
        }
        _ => Digest(if metadata.is_file() { metadata.len() } else { 0 }),
    };
    Some(Digest::from_parts([&mode.to_le_bytes()[..], &content.to_bytes(), target.unwrap_or_default().as_bytes()]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_near_the_workspace_are_relative_and_build_outputs_are_ignored() {
        let base = "/absent/p/target/faultseed/tree";
        let hasher = InputHasher::new(
            "/absent/p".into(),
            &Utf8Path::new(base).join("absent/p"),
            base.into(),
            &["/absent/p/target/faultseed".into()],
        );
        let convert = |path: &str| hasher.to_portable_path(path.into()).map(Utf8PathBuf::into_string);
        assert_eq!(convert(&format!("{base}/absent/p/data.txt")).unwrap(), "data.txt");
        assert_eq!(convert("/absent/corpus.txt").unwrap(), "../corpus.txt");
        assert_eq!(convert("/usr/bin/git").unwrap(), "/usr/bin/git");
        assert_eq!(["/absent/p/target/faultseed/build/test", "/proc/stat"].map(convert), [None, None]);
    }
}
