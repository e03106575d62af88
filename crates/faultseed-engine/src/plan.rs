//! The faults that the selected packages can have.

use camino::Utf8Path;
use faultseed_build::{CompilationUnits, UndeclaredFile, UndeclaredKind, Workspace};
use faultseed_model::coverage::CoverageDepth;

use faultseed_model::seeding::{InsertionKey, Slot};
use faultseed_model::{CargoSelection, Digest, FaultId};
use faultseed_mutate::{
    CrateRoot, FilePlan, FunctionPlan, PlannedFault, SourceLayout, TargetRole, UndeclaredModules, assign_first_slots,
    discover_faults_in_layout,
};
use std::collections::BTreeSet;
use std::io;

pub struct FaultPlan {
    pub roots: Vec<CrateRoot>,
    pub files: Vec<FilePlan>,
    /// One for each file, followed by the total number of slots.
    pub first_slots: Vec<Slot>,
    pub depth: CoverageDepth,
    /// What an earlier build found. These files are planned unless they no longer exist.
    pub(crate) undeclared_modules: UndeclaredModules,
}

/// A fault, with the file and function that contain it.
#[derive(Clone, Copy)]
pub struct FaultRef<'plan> {
    pub file: &'plan FilePlan,
    pub function: &'plan FunctionPlan,
    pub planned: &'plan PlannedFault,
}

impl FaultRef<'_> {
    pub fn id(self) -> FaultId {
        self.planned.fault.id
    }
}

/// Changes when the function's name, file or text does.
pub fn hash_function(function: &FunctionPlan) -> Digest {
    Digest::from_parts([function.key.to_bytes(), function.digest.to_bytes()])
}

impl FaultPlan {
    /// Reads the sources under `root`, which is the checkout or a copy of it.
    pub(crate) fn from_sources(
        workspace: &Workspace,
        selection: &CargoSelection,
        root: &Utf8Path,
        undeclared_modules: UndeclaredModules,
        depth: CoverageDepth,
    ) -> FaultPlan {
        let roots = workspace.crate_roots(selection);
        // No copy can replace a file with an absolute path, and a build script would overwrite a file that it generates.
        let read = |path: &Utf8Path| match path.is_relative() && workspace.root().join(path).exists() {
            true => std::fs::read(root.join(path)),
            false => Err(io::ErrorKind::NotFound.into()),
        };
        let resolve_path = &|path: &Utf8Path| workspace.resolve_source_path(path);
        let layout = SourceLayout { undeclared_modules: &undeclared_modules, resolve_path };
        let files = discover_faults_in_layout(&roots, &read, layout, depth);
        FaultPlan { first_slots: assign_first_slots(&files), roots, files, depth, undeclared_modules }
    }

    /// Returns the undeclared modules that `units` compiled. A root that was not compiled keeps the earlier result.
    pub(crate) fn collect_undeclared_modules(&self, units: &CompilationUnits) -> UndeclaredModules {
        let to_module = |file: &UndeclaredFile| match file.kind {
            UndeclaredKind::Module => Some((file.path.clone(), TargetRole::Product)),
            UndeclaredKind::TestCode => Some((file.path.clone(), TargetRole::Support)),
            UndeclaredKind::Expression | UndeclaredKind::Generated | UndeclaredKind::External => None,
        };
        let mut modules = UndeclaredModules::new();
        for root in &self.roots {
            let compiled = units.get_undeclared_files(root).map(|files| files.iter().filter_map(to_module).collect());
            let files = compiled.or_else(|| self.undeclared_modules.get(&root.path).cloned());
            modules.entry(root.path.clone()).or_default().extend(files.unwrap_or_default());
        }
        modules.retain(|_, files| !files.is_empty());
        modules
    }

    pub fn iter_functions(&self) -> impl Iterator<Item = &FunctionPlan> {
        self.files.iter().flat_map(|file| &file.functions)
    }

    pub fn iter_faults(&self) -> impl Iterator<Item = FaultRef<'_>> {
        let functions = self.files.iter().flat_map(|file| file.functions.iter().map(move |function| (file, function)));
        functions.flat_map(|(file, function)| {
            function.faults.iter().map(move |planned| FaultRef { file, function, planned })
        })
    }

    pub(crate) fn is_compiled(&self, units: &CompilationUnits, fault: FaultRef<'_>) -> bool {
        units.is_compiled(&self.roots, fault.file, &fault.planned.condition)
    }

    /// Returns the insertions to roll back, because macros converted those with `slots` to strings.
    pub(crate) fn list_stringified_insertions(&self, slots: &BTreeSet<Slot>) -> Vec<InsertionKey> {
        let mut keys = Vec::new();
        for (file, first_slot) in self.files.iter().zip(&self.first_slots) {
            for function in &file.functions {
                let start = first_slot.0 + function.slots.start;
                let own_slots = slots.range(Slot(start)..Slot(first_slot.0 + function.slots.end));
                keys.extend(own_slots.flat_map(|slot| function.list_stringified_insertions(slot.0 - start)));
            }
        }
        keys
    }

    /// Whether a test may observe the size or layout of a closure, a future or another opaque type.
    pub(crate) fn observes_layout(&self) -> bool {
        self.files.iter().any(|file| file.observes_layout)
    }
}
