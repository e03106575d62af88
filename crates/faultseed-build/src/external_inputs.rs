//! Hashes what a build read from outside the workspace copy. A change to it invalidates cached verdicts.

use crate::files;
use crate::work_directory::WorkDirectory;
use crate::wrapper::protocol::CrateInputs;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::BuildScript;
use faultseed_model::Digest;
use std::collections::BTreeSet;
use std::io;
use std::time::SystemTime;

#[derive(Clone, Copy, Debug)]
pub struct ExternalInputs {
    /// The hash of the contents and their portable names, so it survives a move of the checkout. If an input changed
    /// during the build, the value is unique.
    pub digest: Digest,
    /// The build has no external input and runs no proc macro, so it is determined by the workspace copy.
    pub is_empty: bool,
}

impl ExternalInputs {
    /// The inputs of a build script are unknown, so its outputs are hashed instead.
    pub(crate) fn new(
        work_directory: &WorkDirectory,
        crates: &[CrateInputs],
        scripts: &[BuildScript],
        has_proc_macro: bool,
    ) -> Self {
        let mut hashes = BTreeSet::from_iter(scripts.iter().map(|script| hash_script(script, work_directory)));
        for inputs in crates {
            let contents = inputs.files.iter().filter_map(|file| Some((file.name.as_bytes(), file.hash?.to_bytes())));
            hashes.extend(contents.map(|(name, hash)| Digest::from_parts([name, &hash])));
            hashes.extend(inputs.variable_hashes.iter().chain(&inputs.undeclared_change));
            if is_outdated(inputs) {
                hashes.insert(Digest::from_parts([format!("{:?}", SystemTime::now())]));
            }
        }
        let is_empty = hashes.is_empty() && !has_proc_macro;
        ExternalInputs { is_empty, digest: Digest::from_parts(hashes.into_iter().map(Digest::to_bytes)) }
    }
}

fn is_outdated(inputs: &CrateInputs) -> bool {
    inputs.files.iter().any(|file| file.hash.is_none() || file.hash != files::hash_file(&file.path).ok())
}

/// Makes cargo recompile each of `crates` that has read an earlier version of a file, whatever the mtime of that file.
pub(crate) fn invalidate_outdated_crates(crates: &[CrateInputs]) -> io::Result<()> {
    crates.iter().filter(|inputs| is_outdated(inputs)).map(CrateInputs::get_stamp_path).try_for_each(files::remove_path)
}

/// Hashes the `cfg` options, variables and libraries that `script` emitted, without the path of `work_directory`. For a
/// local package, the generated files are hashed too.
fn hash_script(script: &BuildScript, work_directory: &WorkDirectory) -> Digest {
    let mut paths = BTreeSet::new();
    if script.package_id.repr.contains("path+") {
        collect_files(&script.out_dir, &mut paths);
    }
    let generated_files = paths.iter().map(|path| {
        format!("{}={}", files::to_relative_path(path, &script.out_dir), Digest::from_parts(std::fs::read(path)))
    });
    let directives = (script.cfgs.iter().map(|option| format!("rustc-cfg={option}")))
        .chain(script.env.iter().map(|(name, value)| format!("rustc-env={name}={value}")))
        .chain(script.linked_libs.iter().map(|library| format!("rustc-link-lib={library}")))
        .map(|directive| directive.replace(work_directory.home().as_str(), ""));
    Digest::from_parts(directives.chain(generated_files))
}

fn collect_files(directory: &Utf8Path, paths: &mut BTreeSet<Utf8PathBuf>) {
    for entry in directory.read_dir_utf8().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
            collect_files(entry.path(), paths);
        } else {
            paths.insert(entry.into_path());
        }
    }
}
