//! Avoids the compilation of a dependency.

use super::dep_info::escape_path;
use super::protocol::ImportDirectories;
use super::rustc_command::RustcCommand;
use crate::files;
use camino::{Utf8Path, Utf8PathBuf};
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io;

/// Returns all files that cargo may expect from `rustc`. Cargo ignores those that the crate type does not produce.
fn list_artifact_paths(rustc: &RustcCommand) -> Option<Vec<Utf8PathBuf>> {
    let dep_info_path = rustc.get_dep_info_path()?;
    let stem = dep_info_path.file_stem()?;
    let names = match rustc.get_flag_value("--crate-type") {
        Some("bin") => vec![stem.to_owned()],
        _ => vec![format!("lib{stem}.rlib"), format!("lib{stem}.rmeta"), format!("{DLL_PREFIX}{stem}{DLL_SUFFIX}")],
    };
    Some(names.iter().map(|name| dep_info_path.with_file_name(name)).collect())
}

/// Writes empty artifacts, which cargo rebuilds when `stamp` changes.
pub fn write_stubs(rustc: &RustcCommand, stamp: &Utf8Path) -> io::Result<()> {
    let (dep_info_path, paths) = (rustc.get_dep_info_path().zip(list_artifact_paths(rustc)))
        .ok_or_else(|| io::Error::other("cannot write stubs: the rustc command lacks `--out-dir` or `--crate-name`"))?;
    for path in paths {
        let is_build_script = path.extension().is_none();
        files::write_atomically(&path, if is_build_script { b"#!/bin/sh\n" } else { b"" })?;
        #[cfg(unix)]
        fs_err::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    }
    fs_err::write(&dep_info_path, format!("{}: {}\n", escape_path(&dep_info_path), escape_path(stamp)))
}

/// Whether `rustc` compiles a dependency that the source directory has compiled too. Cargo puts a hash of the build
/// settings in the name of the dep-info file.
pub fn is_importable(rustc: &RustcCommand, directories: &ImportDirectories) -> bool {
    // Cargo caps the lints of every package that is not a path dependency.
    let is_dependency = rustc.find_source_index().is_some() && rustc.has_lint_cap();
    // A cargo command that a build script starts must not be stopped.
    let is_nested = std::env::var_os("CARGO_CFG_TARGET_ARCH").is_some();
    let is_in_source = |path: Utf8PathBuf| {
        path.strip_prefix(&directories.destination).is_ok_and(|path| directories.source.join(path).exists())
    };
    is_dependency && !is_nested && rustc.get_dep_info_path().is_some_and(is_in_source)
}
