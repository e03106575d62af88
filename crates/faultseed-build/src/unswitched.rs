//! Finds the planned files that have a second role, in which no switch is active.
//!
//! That is code that runs during the build, and code that a crate compiled from the uninstrumented text.

use crate::crate_sources::CrateSources;
use crate::workspace::Workspace;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::CargoSelection;
use faultseed_mutate::FilePlan;
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Default, Debug)]
pub struct UnswitchedFiles {
    observers_by_path: HashMap<Utf8PathBuf, BTreeSet<String>>,
}

/// The packages whose crates read one file.
#[derive(Default)]
struct FileReaders<'build> {
    all: BTreeSet<&'build str>,
    uninstrumented: BTreeSet<&'build str>,
}

impl UnswitchedFiles {
    pub(crate) fn new(
        workspace: &Workspace,
        selection: &CargoSelection,
        plans: &[FilePlan],
        crates: &[CrateSources],
    ) -> UnswitchedFiles {
        let mut resolved_paths = HashMap::new();
        let mut readers_by_path: HashMap<Utf8PathBuf, FileReaders<'_>> = HashMap::new();
        for sources in crates {
            for path in &sources.paths {
                let resolved = resolved_paths.entry(path).or_insert_with(|| workspace.resolve_source_path(path));
                let readers = readers_by_path.entry(resolved.clone()).or_default();
                readers.all.insert(&sources.package);
                readers.uninstrumented.extend(sources.uninstrumented_paths.get(path).map(|_| &*sources.package));
            }
        }

        let compile_time_users: HashMap<String, BTreeSet<String>> = (workspace.compile_time_packages(selection))
            .into_iter()
            .map(|package| (package.clone(), workspace.find_compile_time_users(&package)))
            .collect();
        let mut observers_by_users = HashMap::new();
        let mut observers_by_path = HashMap::new();
        for plan in plans.iter().filter(|plan| !plan.functions.is_empty()) {
            let mut readers = readers_by_path.remove(&workspace.resolve_source_path(&plan.path)).unwrap_or_default();
            readers.all.insert(&plan.package);
            let user_sets = Vec::from_iter(readers.all.iter().filter_map(|package| compile_time_users.get(*package)));
            if user_sets.is_empty() && readers.uninstrumented.is_empty() {
                continue;
            }
            let mut users = BTreeSet::from_iter(readers.uninstrumented.iter().map(|package| (*package).to_owned()));
            // A test that uses a proc macro cannot also call the code that only proc macros contain.
            if !readers.all.iter().all(|package| workspace.is_proc_macro(package)) {
                users.extend(user_sets.into_iter().flatten().cloned());
            }
            let observers =
                observers_by_users.entry(users).or_insert_with_key(|users| workspace.with_dependents(users.clone()));
            observers_by_path.insert(plan.path.clone(), observers.clone());
        }
        UnswitchedFiles { observers_by_path }
    }

    /// Whether an edit of the planned file at `path` can act where its switches and probes do not.
    pub fn contains(&self, path: &Utf8Path) -> bool {
        self.observers_by_path.contains_key(path)
    }

    /// Whether a test of `package` may see both roles of the file, and so fail only because a switch acts in one of
    /// them. `None` stands for an unknown package.
    pub fn may_compare_roles(&self, path: &Utf8Path, package: Option<&str>) -> bool {
        let observers = self.observers_by_path.get(path).into_iter().flatten();
        observers.into_iter().any(|observer| package.is_none_or(|package| package == observer))
    }
}
