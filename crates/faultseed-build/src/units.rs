//! The crates that a build compiles, and the `cfg` options and source files of each.

use crate::cargo::CargoContext;
use crate::crate_sources::{CrateSources, UndeclaredFile, UndeclaredKind};
use crate::files;
use crate::toolchain::Toolchain;
use crate::workspace::Workspace;
use crate::workspace_copy::WorkspaceCopy;
use crate::wrapper::protocol::CrateInputs;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Artifact, Metadata};
use faultseed_model::{CargoSelection, Diagnostic, normalize_path};
use faultseed_mutate::{Cfg, CrateRoot, FilePlan, Inclusion};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::process::Command;

/// The prefixes of the `cfg` options that cargo and rustc set, as opposed to build scripts.
const BUILTIN_OPTION_PREFIXES: [&str; 7] = ["feature=", "target_", "unix", "windows", "test", "doc", "miri"];

#[derive(Clone, Debug)]
pub(crate) struct UnitCfg {
    pub options: BTreeSet<String>,
    /// False if a build script that has not run may set more options.
    pub is_complete: bool,
}

/// Determines which conditional code is compiled.
#[derive(Clone, Debug)]
pub struct CompilationUnits {
    common_options: BTreeSet<String>,
    /// Keyed by package name and crate root path.
    units_by_root: HashMap<(String, Utf8PathBuf), Vec<UnitCfg>>,
    /// Has the same keys. A root is absent if its sources are unknown, as they are without a build.
    sources_by_root: HashMap<(String, Utf8PathBuf), RootSources>,
}

/// The sources of all units of one crate root.
#[derive(Clone, Default, Debug)]
struct RootSources {
    paths: BTreeSet<Utf8PathBuf>,
    /// Those of `paths` that the unit without `cfg(test)` did not read. Empty if there is no such unit.
    test_only_paths: BTreeSet<Utf8PathBuf>,
    undeclared_files: BTreeSet<UndeclaredFile>,
}

/// Returns the sources of each local crate among `artifacts`. `crates` may include other builds of the same roots.
pub(crate) fn select_crate_sources(artifacts: &[Artifact], crates: &[CrateInputs]) -> Vec<CrateSources> {
    let mut crates_by_root: HashMap<(&Utf8Path, bool), Vec<(&Utf8Path, &CrateSources)>> = HashMap::new();
    for (path, sources) in crates.iter().filter_map(|inputs| Some((&inputs.dep_info_path, inputs.sources.as_ref()?))) {
        crates_by_root.entry((&sources.root, sources.is_test)).or_default().push((path, sources));
    }
    let find_sources = |artifact: &Artifact| {
        let features = BTreeSet::from_iter(artifact.features.iter().map(format_feature_option));
        let root = normalize_path(&artifact.target.src_path);
        // Cargo reports an executable or a dynamic library under a name without the unit's hash.
        let rank = |(dep_info_path, sources): &&(&Utf8Path, &CrateSources)| {
            let stem = dep_info_path.file_stem().unwrap_or_default();
            let has_same_name = artifact.filenames.iter().any(|path| path.as_str().contains(stem));
            let mtime = dep_info_path.metadata().and_then(|metadata| metadata.modified()).ok();
            (sources.features == features, has_same_name, mtime)
        };
        let (_, sources) = crates_by_root.get(&(&*root, artifact.profile.test))?.iter().max_by_key(rank)?;
        Some((*sources).clone())
    };
    artifacts.iter().filter_map(find_sources).collect()
}

pub(crate) fn format_feature_option(feature: &impl std::fmt::Display) -> String {
    format!("feature=\"{feature}\"")
}

impl CompilationUnits {
    pub(crate) fn new(toolchain: &Toolchain) -> CompilationUnits {
        // `rustc --print=cfg` reports `debug_assertions` for rustc's default options, not for cargo's profile.
        let common_options = toolchain.cfg.iter().filter(|option| *option != "debug_assertions").cloned().collect();
        CompilationUnits { common_options, units_by_root: HashMap::new(), sources_by_root: HashMap::new() }
    }

    pub(crate) fn add_unit(&mut self, package: &str, root: Utf8PathBuf, unit: UnitCfg) {
        self.units_by_root.entry((package.into(), root)).or_default().push(unit);
    }

    /// Adds the sources of `crates`, which were compiled in the copy of `workspace` at `copy_root`.
    pub(crate) fn add_sources(&mut self, workspace: &Workspace, copy_root: &Utf8Path, crates: &[CrateSources]) {
        let mut groups: HashMap<(String, Utf8PathBuf), Vec<&CrateSources>> = HashMap::new();
        for sources in crates {
            let key = (sources.package.clone(), files::to_relative_path(&sources.root, copy_root));
            groups.entry(key).or_default().push(sources);
        }
        let mark_generated = |file: &UndeclaredFile| {
            let is_generated = file.kind == UndeclaredKind::Module && !workspace.root().join(&file.path).exists();
            UndeclaredFile { kind: if is_generated { UndeclaredKind::Generated } else { file.kind }, ..file.clone() }
        };
        for (key, group) in groups {
            let collect_paths = |is_test: bool| -> BTreeSet<Utf8PathBuf> {
                let units = group.iter().filter(|sources| sources.is_test == is_test);
                units.flat_map(|sources| sources.paths.iter().cloned()).collect()
            };
            let (product_paths, test_paths) = (collect_paths(false), collect_paths(true));
            let test_only_paths = if product_paths.is_empty() { BTreeSet::new() } else { &test_paths - &product_paths };
            let is_confirmed = |file: &&UndeclaredFile, is_test: bool| match file.kind {
                // What product code reads and does not compile is data.
                UndeclaredKind::TestCode => !product_paths.contains(&file.path),
                // A test unit cannot tell whether an external file is test code.
                _ => !is_test || product_paths.is_empty(),
            };
            let files = group
                .iter()
                .flat_map(|sources| sources.undeclared_files.iter().filter(|file| is_confirmed(file, sources.is_test)));
            let (undeclared_files, paths) = (files.map(mark_generated).collect(), &product_paths | &test_paths);
            self.sources_by_root.insert(key, RootSources { paths, test_only_paths, undeclared_files });
        }
    }

    /// Returns `None` if no build has compiled `root`.
    pub fn get_undeclared_files(&self, root: &CrateRoot) -> Option<&BTreeSet<UndeclaredFile>> {
        self.get_units(root).1.map(|sources| &sources.undeclared_files)
    }

    /// Predicts the units from `cargo metadata`, for commands that do not build.
    pub fn from_metadata(
        workspace: &Workspace,
        selection: &CargoSelection,
        toolchain: &Toolchain,
    ) -> Result<CompilationUnits, Diagnostic> {
        let mut units = CompilationUnits::new(toolchain);
        for (name, features) in resolve_features(CargoContext { workspace, selection, toolchain })? {
            let Some(package) = workspace.find_member(&name) else { continue };
            let is_complete = !package.targets.iter().any(|target| target.is_custom_build());
            let mut options: BTreeSet<String> = features.iter().map(format_feature_option).collect();
            if !selection.flags.iter().any(|flag| flag == "--release" || flag == "--profile=release") {
                options.insert("debug_assertions".into());
            }
            let is_enabled = |feature: &String| feature.contains('/') || features.contains(feature);
            for target in package.targets.iter().filter(|target| target.required_features.iter().all(is_enabled)) {
                let unit = UnitCfg { options: options.clone(), is_complete };
                units.add_unit(&name, workspace.get_crate_root_path(target), unit);
            }
        }
        Ok(units)
    }

    /// Whether any unit compiles the code in `file` that is conditional on `condition`.
    pub fn is_compiled(&self, roots: &[CrateRoot], file: &FilePlan, condition: &Cfg) -> bool {
        file.inclusions.iter().any(|inclusion| {
            let (units, sources) = self.get_units(&roots[inclusion.root]);
            sources.is_none_or(|sources| sources.paths.contains(&inclusion.path))
                && !self.is_in_test_macro(roots, inclusion)
                && units.iter().any(|unit| self.may_hold(unit, &inclusion.condition) && self.may_hold(unit, condition))
        })
    }

    /// Whether `file` is compiled only under a `cfg(test)` that a macro adds to its declaration.
    pub fn is_hidden_test_code(&self, roots: &[CrateRoot], file: &FilePlan) -> bool {
        file.inclusions.iter().all(|inclusion| self.is_in_test_macro(roots, inclusion))
    }

    /// Whether only test units read the file, although the visible conditions also hold for another unit.
    fn is_in_test_macro(&self, roots: &[CrateRoot], inclusion: &Inclusion) -> bool {
        let (units, sources) = self.get_units(&roots[inclusion.root]);
        sources.is_some_and(|sources| sources.test_only_paths.contains(&inclusion.path))
            && units.iter().any(|unit| !unit.options.contains("test") && self.may_hold(unit, &inclusion.condition))
    }

    fn get_units(&self, root: &CrateRoot) -> (&[UnitCfg], Option<&RootSources>) {
        let key = (root.package.clone(), root.path.clone());
        (self.units_by_root.get(&key).map_or(&[], Vec::as_slice), self.sources_by_root.get(&key))
    }

    fn may_hold(&self, unit: &UnitCfg, condition: &Cfg) -> bool {
        let evaluate_option = |option: &str| {
            let is_set = self.common_options.contains(option) || unit.options.contains(option);
            let is_builtin = BUILTIN_OPTION_PREFIXES.iter().any(|prefix| option.starts_with(prefix));
            (is_set || unit.is_complete || is_builtin).then_some(is_set)
        };
        condition.evaluate(&evaluate_option) != Some(false)
    }
}

/// Returns the enabled features of each workspace member, keyed by package name.
fn resolve_features(context: CargoContext<'_>) -> Result<BTreeMap<String, Vec<String>>, Diagnostic> {
    let workspace = context.workspace;
    let run_metadata = |root: &Utf8Path, preserve_lockfile: bool| {
        let mut invocation = context.create_metadata_command(root);
        let is_locked = invocation.arguments.iter().any(|flag| flag == "--locked");
        invocation.arguments.extend((preserve_lockfile && !is_locked).then(|| "--locked".into()));
        let mut command = Command::new(invocation.program);
        command.args(invocation.arguments);
        tracing::debug!(?command, "running cargo");
        command.output()
    };
    let mut output = run_metadata(workspace.root(), workspace.root().join("Cargo.lock").exists())?;
    if !output.status.success() {
        // The lockfile may be outdated. Cargo may update it only in a copy of the workspace.
        let temp_directory = files::create_temp_directory()?;
        let directory =
            Utf8PathBuf::try_from(temp_directory.path().to_owned()).map_err(|error| error.into_io_error())?;
        let copy = WorkspaceCopy::sync(workspace, &directory, workspace.target_directory(), &[])?;
        output = run_metadata(copy.root(), false)?;
    }
    let metadata: Metadata = serde_json::from_slice(&output.stdout).map_err(|_| {
        Diagnostic::cannot_run("cargo cannot resolve this workspace").cause(String::from_utf8_lossy(&output.stderr))
    })?;
    let nodes = metadata.resolve.iter().flat_map(|resolve| &resolve.nodes);
    Ok(nodes
        .filter(|node| metadata.workspace_members.contains(&node.id))
        .map(|node| (metadata[&node.id].name.to_string(), node.features.iter().map(ToString::to_string).collect()))
        .collect())
}
