//! Installs cargo-faultseed from git and from its package archives, and runs each binary outside the checkout.

use crate::corpus::{copy_directory, create_cargo_command, get_repository_root, remove_directory};
use crate::measure::{capture_stdout, create_tool_command, load_last_record, print_header, print_row};
use crate::result::TaskResult;
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use std::process::Command;

const PACKAGE: &str = "cargo-faultseed";

#[derive(Args)]
pub struct InstallArgs {
    /// Build without optimization, and keep the compiled dependencies for the next call
    #[arg(long)]
    debug: bool,
}

pub fn check_installation(arguments: InstallArgs) -> TaskResult {
    let temporary = tempfile::tempdir()?;
    let work_directory = Utf8Path::from_path(temporary.path()).ok_or("the temp directory's path is not UTF-8")?;
    let create_install_command = |directory: &Utf8Path, root: &str| {
        let mut command = create_cargo_command(directory);
        command.args(["install", "--locked", "--root"]).arg(work_directory.join(root));
        if arguments.debug {
            command.args(["--debug", "--target-dir"]).arg(get_repository_root().join("target/install"));
        }
        command
    };
    print_header(&["Installed from", "Caught", "Missed"])?;

    capture_stdout(create_install_command(work_directory, "git").args([
        "--git",
        &format!("file://{}", get_repository_root()),
        PACKAGE,
    ]))?;
    run_example(work_directory, "git")?;

    let unpacked = work_directory.join("unpacked");
    let package = unpack_archives(&unpacked)?;
    capture_stdout(create_install_command(&package, "archives").args(["--path", "."]))?;
    remove_directory(&unpacked)?;
    run_example(work_directory, "archives")
}

/// Packages the workspace into `directory`, and patches the archives in for the registry's crates. Returns the
/// directory of the `cargo-faultseed` package.
fn unpack_archives(directory: &Utf8Path) -> TaskResult<Utf8PathBuf> {
    let flags =
        ["package", "--locked", "--workspace", "--exclude=xtask", "--no-verify", "--allow-dirty", "--target-dir"];
    capture_stdout(create_cargo_command(get_repository_root()).args(flags).arg(directory))?;
    let suffix = format!("-{}", env!("CARGO_PKG_VERSION"));
    let mut patches = String::from("[patch.crates-io]\n");
    for entry in directory.join("package").read_dir_utf8()? {
        let entry = entry?;
        let Some(name) = entry.file_name().strip_suffix(&format!("{suffix}.crate")) else { continue };
        capture_stdout(Command::new("tar").current_dir(directory).arg("-xzf").arg(entry.path()))?;
        patches.extend((name != PACKAGE).then(|| format!("{name}.path = \"../{name}{suffix}\"\n")));
    }
    let package = directory.join(format!("{PACKAGE}{suffix}"));
    let manifest = package.join("Cargo.toml");
    fs_err::write(&manifest, fs_err::read_to_string(&manifest)? + &patches)?;
    // This records the patches in the lockfile without changing other versions.
    capture_stdout(create_cargo_command(&package).args(["fetch", "--target=host-tuple"]))?;
    Ok(package)
}

fn run_example(work_directory: &Utf8Path, root: &str) -> TaskResult {
    let example = work_directory.join(root).join("example");
    copy_directory(&get_repository_root().join("examples/shipping/src"), &example.join("src"))?;
    fs_err::copy(get_repository_root().join("examples/shipping/Cargo.toml"), example.join("Cargo.toml"))?;
    capture_stdout(
        create_tool_command(&work_directory.join(root).join("bin").join(PACKAGE), "faultseed", &example).arg("run"),
    )?;
    let counts = load_last_record(&example)?.count_verdicts();
    if counts.caught == 0 || counts.missed == 0 {
        return Err(format!("the example should have caught and missed faults: {counts:?}").into());
    }
    print_row(&[root.into(), counts.caught.to_string(), counts.missed.to_string()])
}
