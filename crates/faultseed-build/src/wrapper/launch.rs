//! The target runner of the instrumented build. It records how a test binary would be started, and does not run it.

use super::process::get_package_name;
use super::protocol::{InstrumentedConfig, TestLaunch, WrapperDirectory, WrapperEvent, format_runner_variable};
use super::rustdoc::BOOTSTRAP_VARIABLE;
use crate::files;
use crate::toolchain::Toolchain;
use crate::work_directory::WorkDirectory;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::Digest;
use faultseed_model::launch::Invocation;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};

/// Starts the line with the path of a copied doctest binary. Only rustdoc's output associates it with a doctest's name.
pub const DOCTEST_PATH_PREFIX: &str = "faultseed-doctest:";
/// Selects the doctest that a merged doctest binary runs.
pub const DOCTEST_INDEX_VARIABLE: &str = "RUSTDOC_DOCTEST_RUN_NB_TEST";

/// Returns the variables of this process whose name and value are UTF-8.
fn read_environment() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// Returns the hash of each variable of this process, which suffices to detect changes and does not store secrets.
pub fn hash_environment() -> BTreeMap<String, Digest> {
    read_environment().into_iter().map(|(name, value)| (name, Digest::from_parts([value]))).collect()
}

/// Returns the command that starts the binary of `launch` as cargo would, under the user's runner.
pub fn create_invocation(launch: &TestLaunch, toolchain: &Toolchain) -> Invocation {
    let mut environment = launch.environment.clone();
    environment.remove(&format_runner_variable(toolchain.triple()));
    environment.remove(&format_runner_variable(&toolchain.host));
    environment.remove("CARGO_MAKEFLAGS");
    if !toolchain.variables.contains_key(BOOTSTRAP_VARIABLE) {
        environment.remove(BOOTSTRAP_VARIABLE);
    }
    let runner = if launch.is_host { &toolchain.host_runner } else { &toolchain.runner };
    let mut command_line = runner.iter().cloned().chain([launch.program.to_string()]);
    Invocation {
        program: command_line.next().unwrap_or_default(),
        arguments: command_line.collect(),
        directory: launch.directory.clone(),
        environment,
    }
}

pub fn record_launch(
    wrapper: &WrapperDirectory,
    settings: &InstrumentedConfig,
    is_host: bool,
    arguments: &[OsString],
) -> io::Result<i32> {
    let mut program =
        Utf8PathBuf::from(arguments.first().map(|path| path.to_string_lossy()).unwrap_or_default().as_ref());
    let is_doctest = program.parent().and_then(Utf8Path::file_name).is_some_and(|name| name.starts_with("rustdoctest"));
    if is_doctest {
        // Rustdoc deletes the binary as soon as this process exits.
        let name = Digest::from_parts([program.as_str(), &std::process::id().to_string()]).to_string();
        let directory = WorkDirectory::new(settings.work_directory.clone()).doctests();
        let copy = directory.join(name).with_extension(std::env::consts::EXE_EXTENSION);
        fs_err::hard_link(&program, &copy).or_else(|_| fs_err::copy(&program, &copy).map(drop))?;
        writeln!(io::stdout(), "{DOCTEST_PATH_PREFIX}{copy}")?;
        program = copy;
    }
    wrapper.append_events(&[WrapperEvent::TestLaunch(TestLaunch {
        package: get_package_name(),
        is_host,
        program,
        directory: files::get_current_directory().map_err(io::Error::other)?,
        environment: diff_environment(wrapper, &settings.inherited_variables),
    })])?;
    // Rustdoc prints the output of a doctest only if the doctest fails.
    Ok(i32::from(is_doctest))
}

/// Returns the variables of this process that differ from `inherited`, with the wrapper directory removed from `PATH`.
fn diff_environment(
    wrapper: &WrapperDirectory,
    inherited: &BTreeMap<String, Digest>,
) -> BTreeMap<String, Option<String>> {
    let mut variables = read_environment();
    if let Some(path) = variables.get_mut("PATH")
        && let Ok(stripped) = std::env::join_paths(std::env::split_paths(path).filter(|entry| entry != wrapper.path()))
    {
        *path = stripped.to_string_lossy().into_owned();
    }
    let removed = inherited.keys().filter(|name| !variables.contains_key(*name)).map(|name| (name.clone(), None));
    let changed = variables.iter().filter(|(name, value)| inherited.get(*name) != Some(&Digest::from_parts([value])));
    removed.chain(changed.map(|(name, value)| (name.clone(), Some(value.clone())))).collect()
}

pub fn record_doctest_index(wrapper: &WrapperDirectory) -> io::Result<i32> {
    let index = std::env::var(DOCTEST_INDEX_VARIABLE).map_err(io::Error::other)?;
    wrapper.append_events(&[WrapperEvent::DoctestIndex(index)]).map(|()| 0)
}
