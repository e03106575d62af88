//! Finds the packages that `cargo test` would compile although no test uses them.
//!
//! Cargo builds every dev-dependency, even one that only a benchmark or the code of a disabled feature refers to. That
//! is often most of a cold build, so the wrapper writes empty stub artifacts for such packages. Feature resolution is
//! unaffected, and rustc never loads a crate that the source does not refer to. If it does load a stub, the build fails.

use crate::cargo::CargoContext;
use crate::files;
use crate::overlay::InstrumentedSources;
use crate::units::format_feature_option;
use crate::work_directory::WorkDirectory;
use crate::workspace::get_package_directory;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{DependencyKind, FeatureName, Metadata, NodeDep, Package, PackageId, Target};
use faultseed_model::launch::CommandRunner;
use faultseed_model::{Diagnostic, Digest};
use faultseed_mutate::Cfg;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;

#[derive(Serialize, Deserialize)]
struct StubCache {
    /// The hash of the inputs of the search.
    key: Digest,
    package_directories: BTreeSet<Utf8PathBuf>,
}

pub(crate) struct StubSearch<'build> {
    pub cargo: CargoContext<'build>,
    pub sources: InstrumentedSources<'build>,
    pub builds_examples: bool,
    pub has_doctests: bool,
}

/// The dev-dependencies that may be unused, keyed by dependent package and crate name. Each value is the condition
/// under which the source refers to the dependency.
type StubCandidates = BTreeMap<(String, String), Cfg>;

/// Whether `condition` is false with these `features`, whatever the other `cfg` options, which only a build determines.
fn is_disabled(condition: &Cfg, features: &[FeatureName]) -> bool {
    let evaluate_option = |option: &str| {
        option.starts_with("feature=").then(|| features.iter().any(|feature| format_feature_option(feature) == option))
    };
    condition.evaluate(&evaluate_option) == Some(false)
}

/// Whether the build script of `package` may affect tests that do not link the package. Cargo adds the link search
/// paths of every build script to the library path of the tests.
fn may_affect_unlinked_tests(package: &Package) -> bool {
    // These build dependencies only probe the compiler. Any other, such as `cc`, may emit a search path.
    const PROBE_CRATES: [&str; 5] = ["autocfg", "cfg_aliases", "rustc_version", "rustversion", "version_check"];
    let Some(script) = package.targets.iter().find(|target| target.is_custom_build()) else { return false };
    let Ok(source) = std::fs::read_to_string(&script.src_path) else { return true };
    let has_other_files = source.contains("include!(")
        || source.lines().any(|line| line.trim_start_matches("pub ").starts_with("mod ") && line.ends_with(';'));
    let mut build_dependencies = package.dependencies.iter().filter(|entry| entry.kind == DependencyKind::Build);
    has_other_files
        || ["link-search", "rustc-flags"].iter().any(|directive| source.contains(directive))
        || build_dependencies.any(|dependency| !PROBE_CRATES.contains(&dependency.name.as_str()))
}

/// Empties the cached result, so that later searches with the same inputs find no package.
pub(crate) fn clear_cached_stubs(work_directory: &WorkDirectory) -> io::Result<()> {
    let path = work_directory.stub_cache_path();
    let Ok(cache) = files::read_json::<StubCache>(&path) else { return Ok(()) };
    files::write_json(&path, &StubCache { package_directories: BTreeSet::new(), ..cache })
}

impl StubSearch<'_> {
    /// Returns the directories of the unused packages.
    pub fn find_unused_packages(
        &self,
        work_directory: &WorkDirectory,
        copy_root: &Utf8Path,
        runner: &dyn CommandRunner,
    ) -> Result<BTreeSet<Utf8PathBuf>, Diagnostic> {
        let candidates = self.find_candidates();
        if candidates.is_empty() || !cfg!(unix) {
            return Ok(BTreeSet::new());
        }
        let (key, cache_path) = (self.compute_cache_key(&candidates), work_directory.stub_cache_path());
        if let Some(cache) = files::read_json::<StubCache>(&cache_path).ok().filter(|cache| cache.key == key) {
            return Ok(cache.package_directories);
        }
        // If cargo cannot resolve the workspace, the build reports the error.
        let output = runner.run_command(&self.cargo.create_metadata_command(copy_root), None)?.output;
        let metadata = output.lines().find_map(|line| serde_json::from_str(line).ok());
        let unreachable = metadata.map(|metadata| self.find_unreachable_packages(&candidates, &metadata));
        let cache = StubCache { key, package_directories: unreachable.unwrap_or_default() };
        files::write_json(&cache_path, &cache)?;
        Ok(cache.package_directories)
    }

    fn find_candidates(&self) -> StubCandidates {
        let CargoContext { workspace, selection, .. } = self.cargo;
        let mut references: BTreeMap<(&str, String), Vec<Cfg>> = BTreeMap::new();
        let mut target_conditions = HashMap::new();
        for package in workspace.iter_selected_members(selection) {
            for dependency in package.dependencies.iter().filter(|entry| entry.kind == DependencyKind::Development) {
                let crate_name = dependency.rename.as_ref().unwrap_or(&dependency.name).replace('-', "_");
                references.insert((package.name.as_str(), crate_name), Vec::new());
            }
            for target in &package.targets {
                let key = (package.name.as_str(), workspace.get_crate_root_path(target));
                target_conditions.insert(key, self.get_build_condition(target));
            }
        }
        for file in self.sources.plans {
            for inclusion in &file.inclusions {
                let root = &self.sources.roots[inclusion.root];
                let Some(target_condition) = target_conditions.get(&(root.package.as_str(), root.path.clone())) else {
                    continue;
                };
                for mention in file.mentions.iter().filter(|mention| self.has_doctests || !mention.in_doctest) {
                    if let Some(conditions) = references.get_mut(&(root.package.as_str(), mention.name.clone())) {
                        let parts = [target_condition, &inclusion.condition, &mention.condition];
                        conditions.push(Cfg::All(parts.map(Cfg::clone).into()));
                    }
                }
            }
        }
        let dependencies = references.into_iter().map(|((package, crate_name), mut conditions)| {
            conditions.sort_by_cached_key(Cfg::to_string);
            conditions.dedup();
            ((package.to_owned(), crate_name), Cfg::Any(conditions))
        });
        dependencies.filter(|(_, condition)| is_disabled(condition, &[])).collect()
    }

    /// Returns the condition under which the build compiles `target`.
    fn get_build_condition(&self, target: &Target) -> Cfg {
        if !target.test && (target.is_bench() || target.is_example() && !self.builds_examples) {
            return Cfg::NEVER;
        }
        let own_features = target.required_features.iter().filter(|feature| !feature.contains('/'));
        Cfg::All(own_features.map(|feature| Cfg::Option(format_feature_option(feature))).collect())
    }

    fn compute_cache_key(&self, candidates: &StubCandidates) -> Digest {
        let CargoContext { workspace, selection, .. } = self.cargo;
        let manifests = (workspace.members().iter().map(|package| package.manifest_path.clone()))
            .chain(["Cargo.toml", "Cargo.lock"].map(|name| workspace.root().join(name)));
        let conditions = candidates.iter().map(|((package, name), condition)| format!("{package} {name} {condition}"));
        let hashes = [
            Digest::from_parts(manifests.flat_map(std::fs::read)),
            Digest::from_parts(conditions),
            Digest::from_parts(&selection.packages),
            Digest::from_parts(&selection.flags),
        ];
        Digest::from_parts(hashes.map(Digest::to_bytes))
    }

    /// Returns the directories of the downloaded packages that are reachable only through disabled `candidates`.
    /// A package that may affect the tests without being linked counts as reachable.
    fn find_unreachable_packages(&self, candidates: &StubCandidates, metadata: &Metadata) -> BTreeSet<Utf8PathBuf> {
        let Some(resolve) = &metadata.resolve else { return BTreeSet::new() };
        let is_selected = |id: &&PackageId| self.cargo.selection.packages.contains(&metadata[id].name);
        let mut pending: Vec<&PackageId> = metadata.workspace_members.iter().filter(is_selected).collect();
        pending.extend(resolve.nodes.iter().map(|node| &node.id).filter(|id| may_affect_unlinked_tests(&metadata[id])));
        let mut reachable: HashSet<&PackageId> = pending.iter().copied().collect();
        while let Some(id) = pending.pop() {
            let is_used = |edge: &&NodeDep| {
                let condition = candidates.get(&(metadata[id].name.to_string(), edge.name.clone()));
                edge.dep_kinds.iter().any(|kind| kind.kind != DependencyKind::Development)
                    || !condition.is_some_and(|condition| is_disabled(condition, &resolve[id].features))
            };
            let dependencies = resolve[id].deps.iter().filter(is_used).map(|edge| &edge.pkg);
            pending.extend(dependencies.filter(|id| reachable.insert(id)));
        }
        (metadata.packages.iter())
            .filter(|package| package.source.is_some() && !reachable.contains(&package.id))
            .map(|package| get_package_directory(package).into())
            .collect()
    }
}
