//! Records the inputs of a local crate in the event log, directly after its compilation.

use super::dep_info::{DepInfo, add_dependency};
use super::process::{get_manifest_directory, get_package_name};
use super::protocol::{CrateInputs, ExternalFile, InstrumentedConfig, OutputHashes, WrapperDirectory, WrapperEvent};
use super::rustc_command::RustcCommand;
use super::sources::SourceClassifier;
use crate::files;
use crate::work_directory::WorkDirectory;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::{Digest, normalize_path};
use std::io;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

pub struct InputRecorder<'wrapper> {
    wrapper: &'wrapper WrapperDirectory,
    settings: &'wrapper InstrumentedConfig,
    start_time: SystemTime,
}

impl<'wrapper> InputRecorder<'wrapper> {
    /// Must be called before the compiler starts.
    pub fn start(wrapper: &'wrapper WrapperDirectory, settings: &'wrapper InstrumentedConfig) -> Self {
        InputRecorder { wrapper, settings, start_time: SystemTime::now() }
    }

    /// Records the inputs of `rustc`, which has written `dep_info_path`. If there is an `instrumented` command, it has
    /// run instead, in the overlay.
    pub fn record_crate(
        &self,
        rustc: &RustcCommand,
        instrumented: Option<&RustcCommand>,
        dep_info_path: &Utf8Path,
    ) -> io::Result<()> {
        let is_instrumented = instrumented.is_some();
        let current_directory = files::get_current_directory().map_err(io::Error::other)?;
        let base = if is_instrumented { &self.settings.overlay_root } else { &current_directory };
        let dep_info = DepInfo::read(dep_info_path, base)?;
        let mut inputs = self.create_inputs(dep_info_path, &dep_info)?;
        if is_instrumented {
            inputs.compile_time = self.start_time.elapsed().unwrap_or_default();
            // Cargo must also see a new mtime of a source for which the dep-info file has the absolute overlay path.
            let overlay_directory = self.get_overlay_directory();
            let paths = dep_info.paths.iter().filter(|_| current_directory != self.settings.copy_root);
            for path in paths.flat_map(|path| path.strip_prefix(&overlay_directory)) {
                add_dependency(dep_info_path, &self.settings.copy_base.join(path))?;
            }
        }
        inputs.output = hash_output(instrumented.unwrap_or(rustc), dep_info_path, &dep_info);
        inputs.sources = Some(SourceClassifier::new(self.settings, rustc)?.classify_sources(&dep_info.paths)?);
        let crates = self.wrapper.read_crate_inputs()?;
        if let Some(previous) = crates.iter().find(|previous| previous.dep_info_path == dep_info_path) {
            inputs.undeclared_change = match (previous.output, inputs.output) {
                (Some(old), Some(new)) if old.declared_inputs == new.declared_inputs && old != new => {
                    Some(new.artifact)
                }
                _ => previous.undeclared_change,
            };
        }
        add_dependency(dep_info_path, &inputs.get_stamp_path())?;
        self.save_inputs(inputs)
    }

    /// Records the files that only the doctests of `rustdoc` read. `rustdoc --test` writes no dep-info file, so rustc
    /// expands the crate with the same `cfg` options.
    pub fn record_doctests(&self, rustdoc: &RustcCommand) -> io::Result<()> {
        let Some(source) = rustdoc.get_flag_value("--test") else { return Ok(()) };
        let dep_info_path = self.wrapper.path().join(format!("doctests-{}.d", get_package_name()));
        let mut rustc = std::process::Command::new(&self.settings.rustc);
        rustc.args([source, "--cfg=doc", "--cfg=doctest", "--cap-lints=allow"]);
        rustc.arg(format!("--emit=dep-info={dep_info_path}")).args(self.settings.runtime.to_search_flags());
        let shared_flags = ["--edition", "--crate-name", "--crate-type", "--cfg", "--extern", "--target", "-L"];
        let mut arguments = rustdoc.iter();
        while let Some(argument) = arguments.next() {
            if shared_flags.contains(&argument) {
                rustc.arg(argument).args(arguments.next());
            } else if shared_flags.iter().any(|flag| argument.starts_with(&format!("{flag}="))) {
                rustc.arg(argument);
            }
        }
        rustc.stdin(Stdio::null()).output()?;
        let current_directory = files::get_current_directory().map_err(io::Error::other)?;
        // Without a dep-info file, the expansion has failed, and rustdoc reports the same error.
        let Ok(mut dep_info) = DepInfo::read(&dep_info_path, &current_directory) else { return Ok(()) };
        dep_info.paths.extend(Vec::from_iter(dep_info.paths.iter().flat_map(|path| find_included_files(path))));
        self.save_inputs(self.create_inputs(&dep_info_path, &dep_info)?)
    }

    fn get_overlay_directory(&self) -> Utf8PathBuf {
        WorkDirectory::new(self.settings.work_directory.clone()).overlay_directory()
    }

    fn create_inputs(&self, dep_info_path: &Utf8Path, dep_info: &DepInfo) -> io::Result<CrateInputs> {
        let home = &self.settings.work_directory;
        let canonical_home = home.canonicalize_utf8()?;
        let internal_directories = [&self.settings.copy_base, &self.get_overlay_directory()]
            .map(|directory| canonical_home.join(files::to_relative_path(directory, home)));
        let to_external_file = |path: &Utf8PathBuf| {
            let canonical_path = path.canonicalize_utf8().ok().filter(|path| path.is_file())?;
            if internal_directories.iter().any(|directory| canonical_path.starts_with(directory)) {
                return None;
            }
            let hash = files::hash_file(path).ok();
            // The ctime is read after the content, so an earlier ctime proves that the compiler read the same content.
            // A file in the work directory is exempt, because a proc macro may write it during the compilation.
            let is_stable = canonical_path.starts_with(&canonical_home)
                || files::get_change_time(&path.metadata().ok()?).is_some_and(|time| time <= self.start_time);
            Some(ExternalFile {
                path: path.clone(),
                name: self.to_portable_name(path),
                hash: hash.filter(|_| is_stable),
            })
        };
        let manifest_path = get_manifest_directory().join("Cargo.toml");
        // Cargo's own variables are derived from the manifests, or are paths in the work directory.
        let variables = (dep_info.variables.iter())
            .filter(|assignment| !assignment.starts_with("CARGO") && !assignment.contains(home.as_str()));
        Ok(CrateInputs {
            dep_info_path: dep_info_path.into(),
            files: dep_info.paths.iter().chain([&manifest_path]).filter_map(to_external_file).collect(),
            variable_hashes: variables.map(|assignment| Digest::from_parts([assignment])).collect(),
            sources: None,
            output: None,
            undeclared_change: None,
            compile_time: Duration::ZERO,
        })
    }

    /// Returns a name for `path` that does not depend on the location of the checkout.
    fn to_portable_name(&self, path: &Utf8Path) -> String {
        let (path, settings) = (normalize_path(path), self.settings);
        if path.starts_with(&settings.copy_base) {
            files::to_relative_path(&path, &settings.copy_root).into()
        } else if path.starts_with(self.get_overlay_directory()) {
            files::to_relative_path(&path, &settings.overlay_root).into()
        } else if path.starts_with(&settings.work_directory) {
            // The name of an `OUT_DIR` may contain the hash of an absolute path.
            path.file_name().unwrap_or_default().into()
        } else {
            path.into()
        }
    }

    fn save_inputs(&self, inputs: CrateInputs) -> io::Result<()> {
        // Cargo recompiles a crate if a dependency is newer than the start of its compilation.
        let stamp = fs_err::File::create(inputs.get_stamp_path())?;
        stamp.file().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))?;
        self.wrapper.append_events(&[WrapperEvent::CrateInputs(inputs)])
    }
}

/// Hashes the declared inputs and the artifact of `rustc`. A library is represented by its metadata, which covers its
/// expanded source and, unlike an incrementally compiled rlib, is reproducible.
fn hash_output(rustc: &RustcCommand, dep_info_path: &Utf8Path, dep_info: &DepInfo) -> Option<OutputHashes> {
    let hash_artifact = |path: &Utf8Path| {
        let content = std::fs::read(path.with_extension("rmeta")).ok().filter(|content| !content.is_empty());
        content.or_else(|| std::fs::read(path).ok()).map(|content| Digest::from_parts([content]))
    };
    let stem = dep_info_path.file_stem()?;
    let artifact_names = [format!("lib{stem}.rlib"), format!("{stem}{}", std::env::consts::EXE_SUFFIX)];
    let artifact = artifact_names.iter().find_map(|name| hash_artifact(&dep_info_path.with_file_name(name)))?;
    let externs = rustc.iter().zip(rustc.iter().skip(1)).filter(|(flag, _)| *flag == "--extern");
    let hashes = (externs.filter_map(|(_, value)| hash_artifact(value.split_once('=')?.1.into())))
        .chain(dep_info.paths.iter().map(|path| Digest::from_parts(std::fs::read(path))))
        .chain([Digest::from_parts(rustc.iter()), Digest::from_parts(&dep_info.variables)]);
    Some(OutputHashes { declared_inputs: Digest::from_parts(hashes.map(Digest::to_bytes)), artifact })
}

/// Returns the candidate paths of the `include` macros in the text of `path`, which rustc does not expand in a doctest.
/// Each string literal is resolved against the directory of `path` and, as after `CARGO_MANIFEST_DIR`, of the package.
fn find_included_files(path: &Utf8Path) -> Vec<Utf8PathBuf> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let calls = ["include!(", "include_str!(", "include_bytes!("].into_iter().flat_map(|name| text.split(name).skip(1));
    let literals = calls.flat_map(|call| call.split([';', '`']).next().unwrap_or(call).split('"').skip(1).step_by(2));
    let to_candidates = |literal: &str| {
        [path.with_file_name("").join(literal), get_manifest_directory().join(literal.trim_start_matches('/'))]
    };
    literals.flat_map(to_candidates).collect()
}
