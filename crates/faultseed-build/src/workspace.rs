//! The workspace's members and targets, from `cargo metadata`.

use crate::cargo_config::{collect_patch_paths, read_config_files};
use crate::files;
use crate::targets::format_target_flag;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{CrateType, DependencyKind, Metadata, MetadataCommand, Package, Target};
use faultseed_model::launch::TestBinary;
use faultseed_model::{CargoSelection, Diagnostic, normalize_path};
use faultseed_mutate::{CrateRoot, Edition, TargetRole};
use globset::Glob;
use std::collections::{BTreeMap, BTreeSet};

pub struct Workspace {
    metadata: Metadata,
    /// The value of cargo's `--manifest-path`.
    manifest: Utf8PathBuf,
    /// The directory in which cargo runs, which determines its configuration and the toolchain.
    current_directory: Utf8PathBuf,
}

/// The values of cargo's `--package`, `--workspace` and `--exclude` flags.
#[derive(Clone, Default, Debug)]
pub struct PackageChoice {
    pub named: Vec<String>,
    pub whole_workspace: bool,
    pub excluded: Vec<String>,
}

impl Workspace {
    /// Finds the workspace of `manifest`, or of the current directory.
    pub fn load(manifest: Option<&Utf8Path>) -> Result<Workspace, Diagnostic> {
        let directory = files::get_current_directory()?;
        let manifest = match manifest {
            Some(path) => {
                Some(normalize_path(&directory.join(path))).filter(|path| path.is_file()).ok_or_else(|| {
                    Diagnostic::cannot_run(format!("there is no manifest at `{path}`"))
                        .help("pass the path of a Cargo.toml to `--manifest-path`")
                })?
            }
            None => directory
                .ancestors()
                .map(|ancestor| ancestor.join("Cargo.toml"))
                .find(|path| path.is_file())
                .ok_or_else(|| {
                    Diagnostic::cannot_run(format!("there is no Cargo.toml in `{directory}` or above it"))
                        .help("run this in a Rust workspace, or pass `--manifest-path`")
                })?,
        };
        let mut command = MetadataCommand::new();
        command.manifest_path(&manifest).no_deps();
        tracing::debug!(command = ?command.cargo_command(), "running cargo");
        let mut metadata = command.exec().map_err(|error| {
            let cause = match error {
                cargo_metadata::Error::CargoMetadata { stderr } => stderr,
                other => other.to_string(),
            };
            Diagnostic::cannot_run("cargo cannot read this workspace").cause(cause).help("make `cargo test` work first")
        })?;
        // Cargo does not normalize this path, but it does normalize the paths under it that it passes to rustc.
        metadata.target_directory = files::resolve_parent_components(&metadata.target_directory);
        Ok(Workspace { metadata, manifest, current_directory: directory })
    }

    pub fn root(&self) -> &Utf8Path {
        &self.metadata.workspace_root
    }

    /// Resolves `path` against the current directory.
    pub fn to_absolute_path(&self, path: &Utf8Path) -> Utf8PathBuf {
        normalize_path(&self.current_directory.join(path))
    }

    /// Resolves the symlinks in `path`, so that all paths of one file in the checkout become equal. The argument and
    /// the result are relative to the workspace root.
    pub fn resolve_source_path(&self, path: &Utf8Path) -> Utf8PathBuf {
        match (self.root().join(path).canonicalize_utf8(), self.root().canonicalize_utf8()) {
            (Ok(resolved), Ok(root)) => files::to_relative_path(&resolved, &root),
            _ => path.into(),
        }
    }

    pub(crate) fn current_directory(&self) -> &Utf8Path {
        &self.current_directory
    }

    /// The name of the root package, or of the root directory in a virtual workspace.
    pub fn name(&self) -> &str {
        self.find_root_package().map_or(self.root().file_name().unwrap_or_default(), |package| &package.name)
    }

    /// Returns `workspace` or `package`, whichever has a `metadata.faultseed` table in the root manifest.
    pub fn find_settings_table(&self) -> Option<&'static str> {
        let has_settings = |table: &serde_json::Value| table.get("faultseed").is_some();
        if has_settings(&self.metadata.workspace_metadata) {
            return Some("workspace");
        }
        self.find_root_package().filter(|package| has_settings(&package.metadata)).map(|_| "package")
    }

    fn find_root_package(&self) -> Option<&Package> {
        self.members().iter().find(|package| get_package_directory(package) == self.root())
    }

    pub fn target_directory(&self) -> &Utf8Path {
        &self.metadata.target_directory
    }

    /// The directory of cargo's intermediate artifacts, which `build.build-dir` separates from the target directory.
    pub(crate) fn get_build_directory(&self) -> Utf8PathBuf {
        files::resolve_parent_components(self.metadata.build_directory.as_deref().unwrap_or(self.target_directory()))
    }

    /// The directory that contains all files of faultseed.
    pub fn work_directory(&self) -> Utf8PathBuf {
        self.target_directory().join("faultseed")
    }

    pub fn default_output_directory(&self) -> Utf8PathBuf {
        self.work_directory().join("report")
    }

    pub(crate) fn members(&self) -> &[Package] {
        &self.metadata.packages
    }

    pub(crate) fn find_member(&self, name: &str) -> Option<&Package> {
        self.members().iter().find(|package| package.name == name)
    }

    pub(crate) fn iter_selected_members(&self, selection: &CargoSelection) -> impl Iterator<Item = &Package> {
        selection.packages.iter().filter_map(|name| self.find_member(name))
    }

    /// Resolves `choice` to the packages that `cargo test` would test.
    pub fn select_packages(
        &self,
        choice: &PackageChoice,
        flags: Vec<String>,
        test_arguments: Vec<String>,
    ) -> Result<CargoSelection, Diagnostic> {
        let mut package_flags = Vec::new();
        let mut packages = BTreeSet::new();
        if choice.whole_workspace {
            package_flags.push("--workspace".into());
            packages.extend(self.members().iter().map(|package| package.name.to_string()));
        } else if choice.named.is_empty() {
            packages.extend(self.metadata.workspace_default_packages().iter().map(|package| package.name.to_string()));
        }
        for spec in &choice.named {
            let matches = self.find_matching_members(spec);
            if matches.is_empty() {
                let names: Vec<&str> = self.members().iter().map(|package| package.name.as_str()).collect();
                return Err(Diagnostic::usage(format!("no member of this workspace is named `{spec}`"))
                    .help(format!("the members are {}", names.join(", "))));
            }
            // The version distinguishes a member from a dependency with the same name.
            package_flags
                .extend(matches.iter().map(|package| format!("--package={}@{}", package.name, package.version)));
            packages.extend(matches.iter().map(|package| package.name.to_string()));
        }
        for spec in &choice.excluded {
            package_flags.push(format!("--exclude={spec}"));
            for package in self.find_matching_members(spec) {
                packages.remove(package.name.as_str());
            }
        }
        if packages.is_empty() {
            return Err(Diagnostic::usage("no package is selected")
                .help("pass `--workspace` or `--package`, or exclude fewer packages"));
        }
        let manifest = files::to_relative_path(&self.manifest, self.root());
        Ok(CargoSelection {
            manifest,
            package_flags,
            packages: packages.into_iter().collect(),
            flags,
            test_arguments,
            ..CargoSelection::default()
        })
    }

    fn find_matching_members(&self, spec: &str) -> Vec<&Package> {
        let pattern = Glob::new(spec.split_once('@').map_or(spec, |(name, _)| name)).map(|glob| glob.compile_matcher());
        let matches = |package: &&Package| {
            package.id.repr == spec || pattern.as_ref().is_ok_and(|pattern| pattern.is_match(package.name.as_str()))
        };
        self.members().iter().filter(matches).collect()
    }

    /// Returns the crate root of each target of the selected packages, except build scripts.
    pub fn crate_roots(&self, selection: &CargoSelection) -> Vec<CrateRoot> {
        let selected = self.iter_selected_members(selection);
        let targets = selected.flat_map(|package| package.targets.iter().map(move |target| (package, target)));
        targets
            .filter(|(_, target)| !target.is_custom_build())
            .map(|(package, target)| CrateRoot {
                path: self.get_crate_root_path(target),
                package: package.name.to_string(),
                edition: match target.edition.as_str() {
                    "2015" => Edition::E2015,
                    "2018" => Edition::E2018,
                    "2021" => Edition::E2021,
                    _ => Edition::E2024,
                },
                role: if target.is_test() || target.is_example() || target.is_bench() {
                    TargetRole::Support
                } else {
                    TargetRole::Product
                },
            })
            .collect()
    }

    pub(crate) fn get_crate_root_path(&self, target: &Target) -> Utf8PathBuf {
        files::to_relative_path(&normalize_path(&target.src_path), self.root())
    }

    /// Returns the crate root of `binary` relative to the workspace root, or `None` for a doctest.
    pub fn root_file_of(&self, binary: &TestBinary) -> Option<Utf8PathBuf> {
        self.find_target(&binary.package, &binary.target).map(|target| self.get_crate_root_path(target))
    }

    /// Returns the target of `package` that `flag` selects, such as `--lib`.
    pub(crate) fn find_target(&self, package: &str, flag: &str) -> Option<&Target> {
        self.find_member(package)?
            .targets
            .iter()
            .find(|target| !target.is_custom_build() && format_target_flag(target) == flag)
    }

    /// Returns the members whose code runs during the build of `selection`: proc macros, and the dependencies of proc
    /// macros and build scripts.
    pub fn compile_time_packages(&self, selection: &CargoSelection) -> BTreeSet<String> {
        use DependencyKind::{Build, Development, Normal};
        let selected = || self.iter_selected_members(selection);
        let dev_dependencies = selected().flat_map(|package| self.list_member_dependencies(package, &[Development]));
        let indirect = self.may_have_external_dependents().then(|| self.members().iter()).into_iter().flatten();
        let built = self.find_reachable_members(selected().chain(dev_dependencies).chain(indirect), &[Normal, Build]);
        let macros = built.values().copied().filter(|package| package.targets.iter().any(Target::is_proc_macro));
        let build_dependencies = built.values().flat_map(|package| self.list_member_dependencies(package, &[Build]));
        self.find_reachable_members(macros.chain(build_dependencies), &[Normal])
            .into_keys()
            .map(str::to_owned)
            .collect()
    }

    /// Returns the members whose build script or proc macro contains the library of `package`.
    pub(crate) fn find_compile_time_users(&self, package: &str) -> BTreeSet<String> {
        let is_user = |member: &&Package| {
            let roots = self.list_member_dependencies(member, &[DependencyKind::Build]);
            let roots = roots.into_iter().chain(self.is_proc_macro(&member.name).then_some(*member));
            self.find_reachable_members(roots, &[DependencyKind::Normal]).contains_key(package)
        };
        self.members().iter().filter(is_user).map(|member| member.name.to_string()).collect()
    }

    pub(crate) fn is_proc_macro(&self, package: &str) -> bool {
        self.find_member(package).is_some_and(|member| member.targets.iter().any(Target::is_proc_macro))
    }

    pub(crate) fn has_several_dylibs(&self) -> bool {
        let targets = self.members().iter().flat_map(|member| &member.targets);
        targets.filter(|target| target.crate_types.contains(&CrateType::DyLib)).count() > 1
    }

    /// Whether a non-member may depend on a member. `cargo metadata --no-deps` omits the dependencies of non-members.
    fn may_have_external_dependents(&self) -> bool {
        let manifest = files::read_toml(&self.root().join("Cargo.toml"));
        let is_patched = |manifest: toml::Table| manifest.contains_key("patch") || manifest.contains_key("replace");
        let mut dependencies = self.members().iter().flat_map(|package| &package.dependencies);
        manifest.is_some_and(is_patched)
            || !collect_patch_paths(&read_config_files(&self.current_directory)).is_empty()
            || dependencies.any(|dependency| dependency.path.is_some() && self.find_member(&dependency.name).is_none())
    }

    fn list_member_dependencies(&self, package: &Package, kinds: &[DependencyKind]) -> Vec<&Package> {
        let used = package.dependencies.iter().filter(|dependency| kinds.contains(&dependency.kind));
        used.filter_map(|dependency| self.find_member(&dependency.name)).collect()
    }

    /// Returns `roots` and the members that are reachable from them through dependencies of `kinds`, keyed by name.
    fn find_reachable_members<'all>(
        &'all self,
        roots: impl Iterator<Item = &'all Package>,
        kinds: &[DependencyKind],
    ) -> BTreeMap<&'all str, &'all Package> {
        let (mut pending, mut reachable) = (Vec::from_iter(roots), BTreeMap::new());
        while let Some(package) = pending.pop() {
            if reachable.insert(package.name.as_str(), package).is_none() {
                pending.extend(self.list_member_dependencies(package, kinds));
            }
        }
        reachable
    }

    /// Returns the members in `names` and their transitive dependents.
    pub fn with_dependents(&self, mut names: BTreeSet<String>) -> BTreeSet<String> {
        let is_new_dependent = |package: &Package, names: &BTreeSet<String>| {
            !names.contains(package.name.as_str())
                && package.dependencies.iter().any(|dependency| names.contains(&dependency.name))
        };
        while let Some(package) = self.members().iter().find(|package| is_new_dependent(package, &names)) {
            names.insert(package.name.to_string());
        }
        names
    }

    /// The names of the selected packages' examples.
    pub fn examples(&self, selection: &CargoSelection) -> Vec<&str> {
        self.iter_targets(selection).filter(|target| target.is_example()).map(|target| target.name.as_str()).collect()
    }

    pub(crate) fn iter_targets(&self, selection: &CargoSelection) -> impl Iterator<Item = &Target> {
        self.iter_selected_members(selection).flat_map(|package| &package.targets)
    }
}

pub(crate) fn get_package_directory(package: &Package) -> &Utf8Path {
    package.manifest_path.parent().expect("a manifest path has a parent directory")
}
