//! The entry point of a wrapper process.

use super::protocol::{BuildMode, WrapperDirectory, WrapperEvent, WrapperRole};
use super::rustc_command::RustcCommand;
use super::{artifacts, instrumented_rustc, launch, runner, rustdoc, uninstrumented_rustc};
use camino::Utf8PathBuf;
use std::env::consts::EXE_EXTENSION;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

/// Runs this process as the wrapper and returns its exit code. Returns `None` if `argv[0]` is not a wrapper's name.
pub fn run_wrapper() -> Option<io::Result<i32>> {
    let mut arguments = std::env::args_os();
    let program = PathBuf::from(arguments.next()?);
    let name = program.file_stem()?;
    let role = WrapperRole::ALL.into_iter().find(|role| name == role.to_program_name())?;
    Some(run_role(role, &program, &Vec::from_iter(arguments)))
}

fn run_role(role: WrapperRole, program: &Path, arguments: &[OsString]) -> io::Result<i32> {
    let directory = find_directory(program)?;
    match role {
        WrapperRole::DoctestRustc => return rustdoc::compile_doctest(arguments),
        WrapperRole::DoctestIndex => return launch::record_doctest_index(&directory),
        WrapperRole::Rustc | WrapperRole::Rustdoc | WrapperRole::Runner | WrapperRole::HostRunner => {}
    }
    let config = directory.read_config()?;
    if let (WrapperRole::Rustc, Some(directories)) = (role, &config.import)
        && artifacts::is_importable(&RustcCommand::from_cargo(arguments)?, directories)
    {
        return directory.append_events(&[WrapperEvent::ImportRequired]).map(|()| 1);
    }
    let is_host = role == WrapperRole::HostRunner;
    match (role, &config.mode) {
        (WrapperRole::Rustdoc, _) => rustdoc::run_rustdoc(&directory, &config, arguments),
        (WrapperRole::Runner | WrapperRole::HostRunner, BuildMode::Instrumented(mode)) => {
            launch::record_launch(&directory, mode, is_host, arguments)
        }
        (WrapperRole::Runner | WrapperRole::HostRunner, BuildMode::Uninstrumented(mode)) => {
            runner::run_test_binary(mode, is_host, arguments)
        }
        (_, BuildMode::Instrumented(mode)) => instrumented_rustc::compile_crate(&directory, &config, mode, arguments),
        (_, BuildMode::Uninstrumented(mode)) => {
            uninstrumented_rustc::compile_crate(&directory, &config, mode, arguments)
        }
    }
}

/// Returns the directory of `program`. A bare name is looked up in `PATH`, as the parent process did.
fn find_directory(program: &Path) -> io::Result<WrapperDirectory> {
    let search_path = || {
        let has_program = |directory: &PathBuf| directory.join(program).with_extension(EXE_EXTENSION).exists();
        std::env::split_paths(&std::env::var_os("PATH")?).find(has_program)
    };
    let parent = program.parent().filter(|parent| !parent.as_os_str().is_empty());
    let directory = (parent.map(Path::to_owned).or_else(search_path))
        .ok_or_else(|| io::Error::other(format!("wrapper `{}` is not in `PATH`", program.display())))?;
    Ok(WrapperDirectory::new(Utf8PathBuf::try_from(directory).map_err(|error| error.into_io_error())?))
}
