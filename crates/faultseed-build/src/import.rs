//! Copies compiled dependencies from another build directory, such as the user's, so that they are not compiled again.
//!
//! When cargo is about to compile a dependency that the source directory has, the wrapper stops it. By then cargo has
//! created a directory for each unit that it needs. Those units are copied with their fingerprints and modification
//! times, and cargo is started again and decides which of them are fresh. The source directory is only read, and is not
//! locked.

use crate::build_directory::{Fingerprint, Unit, UnitFiles, list_units};
use crate::files;
use crate::relocation::{Relocation, depends_on_location};
use crate::toolchain::Toolchain;
use crate::wrapper::dep_info::DepInfo;
use crate::wrapper::process::is_in_download_cache;
use crate::wrapper::protocol::{CargoRun, ImportDirectories, WrapperDirectory, WrapperEvent};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::Diagnostic;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::time::SystemTime;

/// The name of the file in a build directory that contains its [`ImportLog`].
const IMPORT_LOG: &str = "imports.json";

/// The modification time of each imported fingerprint, keyed by its path.
type ImportLog = BTreeMap<Utf8PathBuf, SystemTime>;

pub(crate) struct DependencyImport<'run> {
    /// `None` disables the import.
    pub source_directory: Option<&'run Utf8Path>,
    pub build_directory: &'run Utf8Path,
    /// The root of the workspace copy, which contains the lockfile.
    pub copy_root: &'run Utf8Path,
    pub toolchain: &'run Toolchain,
}

/// A unit of the build directory that is complete in the source directory.
struct SourceUnit<'units> {
    unit: &'units Unit,
    fingerprint: Fingerprint,
}

impl DependencyImport<'_> {
    /// If the import is disabled, empties a build directory that contains the units of an earlier import.
    pub fn remove_if_disabled(&self) -> io::Result<()> {
        let is_required = self.source_directory.is_none() && self.build_directory.join(IMPORT_LOG).exists();
        if is_required { files::clear_directory(self.build_directory) } else { Ok(()) }
    }

    /// Calls `run_cargo`, whose command must use `wrapper`. If the wrapper stops it, imports and calls it again.
    pub fn run_cargo(
        &self,
        wrapper: &WrapperDirectory,
        run_cargo: impl Fn() -> Result<CargoRun, Diagnostic>,
    ) -> Result<CargoRun, Diagnostic> {
        let Some(source_directory) = self.source_directory else { return run_cargo() };
        let directories =
            ImportDirectories { source: source_directory.into(), destination: self.build_directory.into() };
        wrapper.set_import(Some(directories))?;
        let run = run_cargo();
        wrapper.set_import(None)?;
        if !run.as_ref().is_ok_and(|(_, events)| events.contains(&WrapperEvent::ImportRequired)) {
            return run;
        }
        self.import_units(source_directory)?;
        run_cargo()
    }

    fn import_units(&self, source_directory: &Utf8Path) -> io::Result<()> {
        let units = list_units(self.build_directory, self.toolchain.target.as_deref());
        let source_files = UnitFiles::new(source_directory, &units);
        let current = HashMap::<_, _>::from_iter(
            (units.iter().filter_map(|unit| unit.read_fingerprint(self.build_directory)))
                .map(|fingerprint| (fingerprint.path.clone(), fingerprint)),
        );
        let log_path = self.build_directory.join(IMPORT_LOG);
        let mut log: ImportLog = files::read_json(&log_path).unwrap_or_default();
        let is_unchanged = |fingerprint: &Fingerprint| current.get(&fingerprint.path) == Some(fingerprint);
        // Cargo would again find such a unit outdated, and repeat the work of replacing it.
        let was_rejected = |fingerprint: &Fingerprint| {
            log.get(&fingerprint.path) == Some(&fingerprint.modified) && !is_unchanged(fingerprint)
        };
        let mut candidates = self.find_usable_units(&units, source_directory, &source_files);
        candidates.retain(|source| !was_rejected(&source.fingerprint));
        remove_incomplete_dependents(&mut candidates);
        let (unchanged, imports): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|source| is_unchanged(&source.fingerprint));
        if imports.is_empty() {
            return Ok(());
        }

        // An imported unit may be older than the one that it replaces, so cargo would not rebuild the dependents.
        let replaced = HashSet::<_>::from_iter(imports.iter().map(|source| source.fingerprint.value));
        let unchanged_paths = HashSet::<_>::from_iter(unchanged.iter().map(|source| &source.fingerprint.path));
        let dependents = current.values().filter(|fingerprint| {
            !unchanged_paths.contains(&fingerprint.path)
                && fingerprint.dependencies.iter().any(|value| replaced.contains(value))
        });
        // `remove_if_disabled` must also detect an interrupted import.
        files::write_json(&log_path, &log)?;
        for fingerprint in dependents.chain(imports.iter().map(|source| &source.fingerprint)) {
            files::remove_path(self.build_directory.join(&fingerprint.path))?;
        }

        let current_files = UnitFiles::new(self.build_directory, &units);
        let import_unit = |source: &SourceUnit<'_>| -> io::Result<bool> {
            let remove_paths = |paths: &[Utf8PathBuf]| {
                paths.iter().try_for_each(|path| files::remove_path(self.build_directory.join(path)))
            };
            remove_paths(&current_files.list_paths(source.unit))?;
            let paths = source_files.list_paths(source.unit);
            let result = self.copy_unit(source, &paths, source_directory);
            if let Err(error) = &result {
                tracing::debug!(package = source.unit.package, %error, "cannot import unit");
                remove_paths(&paths)?;
            }
            Ok(result.is_ok())
        };
        let results: Vec<bool> = imports.par_iter().map(import_unit).collect::<io::Result<_>>()?;
        let imported = Vec::from_iter(imports.into_iter().zip(results).filter(|(_, is_imported)| *is_imported));
        tracing::info!(unit_count = imported.len(), %source_directory, "imported compiled dependencies");
        log.extend(imported.into_iter().map(|(source, _)| (source.fingerprint.path, source.fingerprint.modified)));
        files::write_json(&log_path, &log)
    }

    /// Returns the units of registry and git packages that are complete in `source_directory`, and work elsewhere.
    fn find_usable_units<'units>(
        &self,
        units: &'units [Unit],
        source_directory: &Utf8Path,
        source_files: &UnitFiles<'_>,
    ) -> Vec<SourceUnit<'units>> {
        let local_packages = read_local_packages(&self.copy_root.join("Cargo.lock"));
        let is_usable = |unit: &Unit, is_build_script: bool| {
            let dep_info = DepInfo::read(&source_files.find_dep_info(unit)?, self.copy_root).ok()?;
            // The dep-info file of a stub lists no source.
            let is_downloaded = is_in_download_cache(dep_info.paths.first()?, self.toolchain.cargo_home.as_deref());
            let is_vendored = local_packages.as_ref().is_some_and(|names| !names.contains(&unit.package));
            Some((is_downloaded || is_vendored) && !depends_on_location(&dep_info, is_build_script, source_directory))
        };
        let read_unit = |unit: &'units Unit| {
            let fingerprint = unit.read_fingerprint(source_directory)?;
            // The execution of a build script depends on its compilation, which is checked instead.
            (fingerprint.is_build_script_run() || is_usable(unit, fingerprint.is_build_script_compilation())?)
                .then_some(SourceUnit { unit, fingerprint })
        };
        units.par_iter().filter_map(read_unit).collect()
    }

    /// Copies `paths`, with the fingerprint last, so that cargo never accepts an incomplete copy.
    fn copy_unit(&self, source: &SourceUnit<'_>, paths: &[Utf8PathBuf], source_directory: &Utf8Path) -> io::Result<()> {
        let SourceUnit { unit, fingerprint } = source;
        let output_root = unit.get_output_root();
        let relocation = Relocation::new(&source_directory.join(&output_root), &self.build_directory.join(output_root));
        let (fingerprint_source, fingerprint_destination) =
            (source_directory.join(&fingerprint.path), self.build_directory.join(&fingerprint.path));
        for path in paths {
            let destination = self.build_directory.join(path);
            fs_err::create_dir_all(destination.with_file_name(""))?;
            relocation.copy_tree(source_directory.join(path).as_ref(), destination.as_ref(), &fingerprint_source)?;
        }
        let temp_path = fingerprint_destination.with_extension("tmp");
        relocation.copy_file(fingerprint_source.as_ref(), temp_path.as_ref())?;
        if unit.read_fingerprint(source_directory).as_ref() != Some(fingerprint) {
            return Err(io::Error::other("another cargo process rebuilt the unit while it was copied"));
        }
        fs_err::rename(temp_path, fingerprint_destination)
    }
}

/// Removes the units with a direct or indirect dependency that is not in `units`. Rustc accepts a library only with the
/// exact dependencies that it was compiled against.
fn remove_incomplete_dependents(units: &mut Vec<SourceUnit<'_>>) {
    let mut previous_count = usize::MAX;
    while units.len() < previous_count {
        previous_count = units.len();
        let values = HashSet::<_>::from_iter(units.iter().map(|source| source.fingerprint.value));
        units.retain(|source| source.fingerprint.dependencies.iter().all(|value| values.contains(value)));
    }
}

/// Returns the names of the members and path dependencies. Their units were built from the checkout, not from the copy.
fn read_local_packages(lockfile: &Utf8Path) -> Option<HashSet<String>> {
    let table = files::read_toml(lockfile)?;
    let local_packages = table.get("package")?.as_array()?.iter().filter(|package| package.get("source").is_none());
    local_packages.map(|package| Some(package.get("name")?.as_str()?.to_owned())).collect()
}
