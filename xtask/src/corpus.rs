//! Downloads published crates to run on, and builds the binary under test.

use crate::measure::capture_stdout;
use crate::result::TaskResult;
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use std::process::Command;

#[derive(Args)]
pub struct BinaryArgs {
    /// Use this binary instead of a release build of the checkout
    #[arg(long, value_name = "PATH")]
    binary: Option<Utf8PathBuf>,
}

pub fn get_repository_root() -> &'static Utf8Path {
    Utf8Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the repository")
}

/// Creates a cargo command that runs in `directory` and does not inherit `CARGO_TARGET_DIR`.
pub fn create_cargo_command(directory: &Utf8Path) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(directory).env_remove("CARGO_TARGET_DIR");
    command
}

impl BinaryArgs {
    pub fn resolve_path(&self) -> TaskResult<Utf8PathBuf> {
        if let Some(binary) = &self.binary {
            return Ok(binary.canonicalize_utf8()?);
        }
        capture_stdout(create_cargo_command(get_repository_root()).args([
            "build",
            "--release",
            "--locked",
            "--package",
            "cargo-faultseed",
        ]))?;
        Ok(get_repository_root().join("target/release/cargo-faultseed"))
    }
}

/// Returns a directory outside the repository, so that its toolchain, configuration and workspace do not apply.
pub fn get_work_directory(name: &str) -> TaskResult<Utf8PathBuf> {
    Ok(Utf8PathBuf::try_from(std::env::temp_dir())?.join("faultseed-corpus").join(name))
}

/// Unpacks a fresh copy of `spec` (`name` or `name@version`) and fetches its dependencies. A `spec` that contains a
/// slash is a local directory, and is used as it is.
pub fn fetch_crate(spec: &str) -> TaskResult<Utf8PathBuf> {
    if spec.contains('/') {
        return Ok(Utf8Path::new(spec).canonicalize_utf8()?);
    }
    let (name, requirement) =
        spec.split_once('@').map_or((spec, "*".into()), |(name, version)| (name, format!("={version}")));
    let download_directory = get_work_directory(&format!("{name}.download"))?;
    fs_err::create_dir_all(&download_directory)?;
    let manifest = format!(
        "[package]\nname = \"download\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[dependencies]\n{name} = \"{requirement}\"\n"
    );
    fs_err::write(download_directory.join("Cargo.toml"), manifest)?;
    let metadata: serde_json::Value =
        serde_json::from_str(&capture_stdout(create_cargo_command(&download_directory).args([
            "metadata",
            "--format-version=1",
            "--filter-platform=host-tuple",
        ]))?)?;
    fs_err::remove_dir_all(download_directory)?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|package| package["name"] == name);
    // Cargo ignores a dependency that has no library.
    let manifest = package
        .and_then(|package| package["manifest_path"].as_str())
        .ok_or(format!("`{name}` has no library; pass its directory"))?;

    let directory = get_work_directory(name)?;
    remove_directory(&directory)?;
    copy_directory(Utf8Path::new(manifest).parent().ok_or("a manifest is in a directory")?, &directory)?;
    // The published lockfile may pin versions that have since been yanked.
    let _ = std::fs::remove_file(directory.join("Cargo.lock"));
    capture_stdout(create_cargo_command(&directory).args(["fetch", "--target=host-tuple"]))?;
    Ok(directory)
}

pub fn remove_directory(directory: &Utf8Path) -> TaskResult {
    if directory.exists() {
        fs_err::remove_dir_all(directory)?;
    }
    Ok(())
}

pub fn copy_directory(source: &Utf8Path, destination: &Utf8Path) -> TaskResult {
    fs_err::create_dir_all(destination)?;
    for entry in source.read_dir_utf8()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            copy_directory(entry.path(), &destination.join(entry.file_name()))?;
        } else {
            fs_err::copy(entry.path(), destination.join(entry.file_name()))?;
        }
    }
    Ok(())
}
