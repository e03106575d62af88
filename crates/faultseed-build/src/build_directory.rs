//! Reads the compilation units in one of cargo's build directories, and their fingerprints.

use camino::{Utf8DirEntry, Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::HashMap;
use std::time::SystemTime;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Layout {
    /// `build/<package>/<hash>` contains all files of a unit.
    ByUnit,
    /// The files of a unit are in `.fingerprint`, `build` and `deps`, as before Rust 1.100.
    ByContent,
}

/// One compilation, or one execution of a build script. Its paths are relative to the build directory, and are the
/// same in every build directory.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Unit {
    pub package: String,
    /// Cargo's hash of the package id, the build settings and the dependencies.
    hash: String,
    /// `<profile>` or `<triple>/<profile>`.
    profile_directory: Utf8PathBuf,
    layout: Layout,
}

/// Cargo's record of a complete unit. Cargo empties the file before it builds the unit, and writes it afterwards.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) struct Fingerprint {
    /// Relative to the build directory.
    pub path: Utf8PathBuf,
    pub value: u64,
    pub modified: SystemTime,
    /// The `value` of each direct dependency.
    pub dependencies: Vec<u64>,
}

#[derive(Deserialize)]
struct FingerprintDetails {
    /// The package, the crate name, the visibility and the fingerprint of each dependency.
    deps: Vec<(IgnoredAny, IgnoredAny, IgnoredAny, u64)>,
}

impl Fingerprint {
    pub fn is_build_script_compilation(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.starts_with("build-script-"))
    }

    pub fn is_build_script_run(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.starts_with("run-"))
    }
}

impl Unit {
    /// The directory that contains the `OUT_DIR` of every build script of this unit's profile.
    pub fn get_output_root(&self) -> Utf8PathBuf {
        self.profile_directory.join("build")
    }

    /// The directory of this unit in [`get_output_root`](Self::get_output_root).
    fn get_directory(&self) -> Utf8PathBuf {
        match self.layout {
            Layout::ByUnit => self.get_output_root().join(&self.package).join(&self.hash),
            Layout::ByContent => self.get_output_root().join(format!("{}-{}", self.package, self.hash)),
        }
    }

    fn get_fingerprint_directory(&self) -> Utf8PathBuf {
        match self.layout {
            Layout::ByUnit => self.get_directory().join("fingerprint"),
            Layout::ByContent => {
                self.profile_directory.join(".fingerprint").join(format!("{}-{}", self.package, self.hash))
            }
        }
    }

    /// Returns `None` if the unit is missing from `build_directory`, outdated, being built, or was interrupted.
    pub fn read_fingerprint(&self, build_directory: &Utf8Path) -> Option<Fingerprint> {
        let directory = self.get_fingerprint_directory();
        let details_entry =
            list_entries(&build_directory.join(&directory)).find(|entry| entry.path().extension() == Some("json"))?;
        let path = directory.join(details_entry.path().file_stem()?);
        let modified = build_directory.join(&path).metadata().ok()?.modified().ok()?;
        // The file contains the bytes of the value in little-endian order.
        let text = std::fs::read_to_string(build_directory.join(&path)).ok().filter(|text| text.len() == 16)?;
        let value = u64::from_str_radix(&text, 16).ok()?.swap_bytes();
        let details: FingerprintDetails = crate::files::read_json(details_entry.path()).ok()?;
        let dependencies = details.deps.into_iter().map(|(.., value)| value).collect();
        Some(Fingerprint { path, value, modified, dependencies })
    }

    /// Whether cargo has started to build this unit at or after `time`.
    pub fn has_started_since(&self, build_directory: &Utf8Path, time: SystemTime) -> bool {
        let directories = [self.get_fingerprint_directory(), self.get_directory(), self.get_directory().join("run")];
        directories.iter().any(|directory| {
            let metadata = build_directory.join(directory).join("invoked.timestamp").metadata();
            metadata.and_then(|metadata| metadata.modified()).is_ok_and(|modified| modified >= time)
        })
    }
}

/// Lists the units in `build_directory`. Cargo creates the directories of all units of a command before it builds any.
pub(crate) fn list_units(build_directory: &Utf8Path, target: Option<&str>) -> Vec<Unit> {
    let platforms = std::iter::once("").chain(target).map(Utf8Path::new);
    let profile_directories = platforms.flat_map(|platform| {
        list_entries(&build_directory.join(platform)).map(move |entry| platform.join(entry.file_name()))
    });
    let mut units = Vec::new();
    for profile_directory in profile_directories {
        let mut add_unit = |package: &str, hash: &str, layout| {
            let profile_directory = profile_directory.clone();
            units.push(Unit { package: package.into(), hash: hash.into(), profile_directory, layout });
        };
        let directory = build_directory.join(&profile_directory);
        for entry in list_entries(&directory.join(".fingerprint")) {
            if let Some((package, hash)) = entry.file_name().rsplit_once('-') {
                add_unit(package, hash, Layout::ByContent);
            }
        }
        for package in list_entries(&directory.join("build")) {
            for entry in list_entries(package.path()).filter(|entry| entry.path().join("fingerprint").is_dir()) {
                add_unit(package.file_name(), entry.file_name(), Layout::ByUnit);
            }
        }
    }
    units
}

/// Finds the files of units in one build directory.
pub(crate) struct UnitFiles<'directory> {
    build_directory: &'directory Utf8Path,
    /// The entries of the `deps` directories, keyed by profile directory and unit hash.
    shared_entries: HashMap<(Utf8PathBuf, String), Vec<Utf8PathBuf>>,
}

impl<'directory> UnitFiles<'directory> {
    pub fn new(build_directory: &'directory Utf8Path, units: &[Unit]) -> UnitFiles<'directory> {
        let mut profile_directories = Vec::from_iter(units.iter().map(|unit| &unit.profile_directory));
        profile_directories.sort();
        profile_directories.dedup();
        let mut shared_entries: HashMap<_, Vec<_>> = HashMap::new();
        for profile_directory in profile_directories {
            let directory = profile_directory.join("deps");
            for entry in list_entries(&build_directory.join(&directory)) {
                let name = entry.file_name();
                if let Some((_, hash)) = name.split('.').next().and_then(|stem| stem.rsplit_once('-')) {
                    let key = (profile_directory.clone(), hash.to_owned());
                    shared_entries.entry(key).or_default().push(directory.join(name));
                }
            }
        }
        UnitFiles { build_directory, shared_entries }
    }

    /// Returns the files and directory trees that belong to `unit`.
    pub fn list_paths(&self, unit: &Unit) -> Vec<Utf8PathBuf> {
        let mut paths = vec![unit.get_directory()];
        if unit.layout == Layout::ByContent {
            paths.push(unit.get_fingerprint_directory());
            let key = (unit.profile_directory.clone(), unit.hash.clone());
            paths.extend(self.shared_entries.get(&key).into_iter().flatten().cloned());
        }
        paths.retain(|path| self.build_directory.join(path).exists());
        paths
    }

    /// Returns the absolute path of the dep-info file that rustc wrote for `unit`, which must be a compilation.
    pub fn find_dep_info(&self, unit: &Unit) -> Option<Utf8PathBuf> {
        let output_directory = match unit.layout {
            Layout::ByUnit => unit.get_directory().join("out"),
            Layout::ByContent => unit.get_directory(),
        };
        let outputs = list_entries(&self.build_directory.join(output_directory)).map(Utf8DirEntry::into_path);
        let shared_outputs = self.list_paths(unit).into_iter().map(|path| self.build_directory.join(path));
        outputs.chain(shared_outputs).find(|path| path.extension() == Some("d"))
    }
}

fn list_entries(directory: &Utf8Path) -> impl Iterator<Item = Utf8DirEntry> + use<> {
    directory.read_dir_utf8().into_iter().flatten().flatten()
}
