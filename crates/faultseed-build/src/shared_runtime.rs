//! A dynamic library that re-exports the runtime, for a workspace with several `dylib` crates.
//!
//! Rustc refuses to link two dylibs that each contain the same static library. Like std, this crate exists as an rlib
//! and as a dylib, so rustc links it dynamically wherever it links a dylib.

use crate::files;
use crate::toolchain::{Toolchain, run_rustc};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::Diagnostic;
use faultseed_runtime::CRATE_NAME;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::process::Command;

/// Returns the paths of the dylib and the rlib. They are next to `runtime`, so the same search path finds them.
pub(crate) fn list_shared_libraries(runtime: &Utf8Path) -> [Utf8PathBuf; 2] {
    [format!("{DLL_PREFIX}{CRATE_NAME}_shared{DLL_SUFFIX}"), format!("lib{CRATE_NAME}_shared.rlib")]
        .map(|name| runtime.with_file_name(name))
}

/// Compiles the libraries for the rlib at `runtime`, unless they exist.
pub(crate) fn compile_shared_libraries(toolchain: &Toolchain, runtime: &Utf8Path) -> Result<(), Diagnostic> {
    let libraries = list_shared_libraries(runtime);
    if libraries.iter().all(|library| library.exists()) {
        return Ok(());
    }
    let output_directory = runtime.with_file_name("shared");
    let source = output_directory.join("lib.rs");
    files::write_atomically(&source, b"pub use runtime::*;")?;
    let mut rustc = Command::new(&toolchain.rustc);
    rustc
        .args([source.as_str(), &format!("--crate-name={CRATE_NAME}_shared"), "--crate-type=rlib,dylib"])
        .args(["--edition=2021", "-Cprefer-dynamic", "--cap-lints=allow", "--target", toolchain.triple()])
        .arg(format!("-Ldependency={}", runtime.with_file_name("")))
        .args([format!("--extern=runtime={runtime}"), format!("--out-dir={output_directory}")]);
    // With an absolute name, the dynamic loader needs no search path.
    if cfg!(unix) {
        let flag = if cfg!(target_vendor = "apple") { "-install_name" } else { "-soname" };
        rustc.args(["-Xlinker", flag, "-Xlinker", libraries[0].as_str()].map(|part| format!("-Clink-arg={part}")));
    }
    run_rustc(&mut rustc)?;
    for library in &libraries {
        fs_err::rename(output_directory.join(library.file_name().unwrap_or_default()), library)?;
    }
    Ok(files::remove_path(output_directory)?)
}
