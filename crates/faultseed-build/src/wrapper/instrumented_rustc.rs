//! The rustc wrapper of the instrumented build. It compiles members from the overlay, and rolls back insertions until
//! the crate compiles.

use super::diagnostics::read_diagnostics;
use super::inputs::InputRecorder;
use super::process::{exec_command, get_manifest_directory, is_downloaded_package};
use super::protocol::{InstrumentedConfig, STUB_STAMP, WrapperConfig, WrapperDirectory, WrapperEvent};
use super::rollback::{CompileRound, OverlayPatcher};
use super::rustc_command::RustcCommand;
use super::{artifacts, dep_info};
use crate::runtime::RuntimeLibraries;
use crate::work_directory::WorkDirectory;
use crate::{files, overlay, shared_runtime};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::normalize_path;
use faultseed_runtime::CRATE_NAME;
use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::ControlFlow;

/// These lints are errors by default, so a fault that triggers one would not compile under `cargo test`.
const DENY_BY_DEFAULT_LINTS: [&str; 3] = ["arithmetic_overflow", "unconditional_panic", "overflowing_literals"];
/// Instrumentation multiplies the nesting depth of a long method chain. Untouched stack pages use no memory.
const RUSTC_STACK_BYTES: usize = 256 << 20;

pub fn compile_crate(
    wrapper: &WrapperDirectory,
    config: &WrapperConfig,
    settings: &InstrumentedConfig,
    arguments: &[OsString],
) -> io::Result<i32> {
    let mut rustc = RustcCommand::from_cargo(arguments)?;
    // Cargo queries the version twice at startup, and each rustc process takes as long as about ten tests.
    if settings.is_build_running && rustc.iter().skip(1).eq(["-vV"]) {
        return write!(io::stdout(), "{}", settings.rustc_version).map(|()| 0);
    }
    let Some(source_index) = rustc.find_source_index() else {
        return exec_command(&mut rustc.to_command(config.rustc_wrapper.as_deref())?);
    };
    let stamp_directory = WorkDirectory::new(settings.work_directory.clone()).stamp_directory();
    // A cargo command that a test starts may need a package that the tests themselves do not use.
    if settings.is_build_running && config.stubbed_packages.contains(&get_manifest_directory()) {
        return artifacts::write_stubs(&rustc, &stamp_directory.join(STUB_STAMP)).map(|()| 0);
    }
    if !config.debug_info || !settings.members.contains_key(&get_manifest_directory()) {
        rustc.remove_debug_info();
    }
    settings.runtime.to_search_flags().for_each(|flag| rustc.add_argument(flag));
    if is_downloaded_package(config) {
        return exec_command(&mut rustc.to_command(config.rustc_wrapper.as_deref())?);
    }
    if !settings.incremental {
        rustc.remove_codegen_option("incremental");
    }

    let is_build_script = rustc.get_flag_value("--crate-name").is_some_and(|name| name.starts_with("build_script_"));
    // A test that runs `cargo check` on its own project compares diagnostics, which must quote the original source.
    let is_checked_by_test = Utf8Path::new(&rustc.arguments[source_index].to_string_lossy()).is_absolute()
        && !rustc.iter().any(|argument| argument.starts_with("--emit=") && argument.contains("link"));
    let member = settings.members.get(&get_manifest_directory()).filter(|_| !is_checked_by_test && !is_build_script);

    if member.is_some() {
        settings.runtime.wait_until_compiled()?;
    }
    let recorder = InputRecorder::start(wrapper, settings);
    let mut instrumented = None;
    let exit_code = if member.is_some() {
        rustc.cap_lints("allow");
        let command = instrumented.insert(create_instrumented_command(settings, &rustc, source_index)?);
        compile_member(wrapper, settings, &rustc, command)?
    } else {
        rustc.to_command(None)?.status()?.code().unwrap_or(1)
    };
    let Some(dep_info_path) = rustc.get_dep_info_path().filter(|path| exit_code == 0 && path.exists()) else {
        return Ok(exit_code);
    };
    if settings.is_build_running {
        recorder.record_crate(&rustc, instrumented.as_ref(), &dep_info_path)?;
    }
    if let Some(package) = member {
        dep_info::remove_variable(&dep_info_path, overlay::MANIFEST_VARIABLE)?;
        dep_info::add_dependency(&dep_info_path, &stamp_directory.join(package))?;
    }
    Ok(0)
}

fn compile_member(
    wrapper: &WrapperDirectory,
    settings: &InstrumentedConfig,
    original: &RustcCommand,
    rustc: &RustcCommand,
) -> io::Result<i32> {
    let mut patcher = OverlayPatcher::new(wrapper, settings)?;
    let failure = loop {
        let round = patcher.run_round(|| run_compiler(rustc, settings, ArtifactMessages::Forward))?;
        let has_progressed = patcher.roll_back_errors(&round, || check_crate(rustc, settings))?;
        match (round.is_success, has_progressed) {
            (true, _) => return Ok(0),
            (false, true) if round.has_emitted_metadata || patcher.has_outdated_macro(&round)? => {
                break WrapperEvent::RestartRequired;
            }
            (false, true) => {}
            (false, false) => {
                // If the original source has errors too, these diagnostics are the ones that the user must see.
                original.to_command(None)?.status()?;
                break WrapperEvent::UntracedError;
            }
        }
    };
    if settings.is_build_running {
        wrapper.append_events(&[failure])?;
    }
    Ok(1)
}

/// Returns `original`, modified to run in the overlay root and to link the runtime.
fn create_instrumented_command(
    settings: &InstrumentedConfig,
    original: &RustcCommand,
    source_index: usize,
) -> io::Result<RustcCommand> {
    let mut rustc = original.clone();
    let source = Utf8Path::new(original.iter().nth(source_index).unwrap_or_default());
    if source.is_absolute() {
        rustc.arguments[source_index] = to_overlay_path(settings, &normalize_path(source)).into();
    }
    // An absolute path appears in `file!()`, and debug info contains the working directory of rustc.
    let overlay_directory = WorkDirectory::new(settings.work_directory.clone()).overlay_directory();
    rustc.add_argument(format!("--remap-path-prefix={overlay_directory}={}", settings.copy_base));
    if std::env::var_os("OUT_DIR").is_some() {
        overlay::link_new_entries(&get_manifest_directory(), &to_overlay_path(settings, &get_manifest_directory()));
    }
    let is_for_target = rustc.get_flag_value("--target").is_some();
    let runtime = if is_for_target { &settings.runtime.target } else { &settings.runtime.host };
    // A test that calls rustc directly searches the directory of an rlib for its transitive dependencies.
    if let Some(output_directory) = rustc.get_flag_value("--out-dir") {
        RuntimeLibraries::copy_library(runtime, output_directory.into())?;
    }
    let libraries = match settings.has_shared_runtime && *runtime == settings.runtime.target {
        true => shared_runtime::list_shared_libraries(runtime).into(),
        false => vec![runtime.clone()],
    };
    libraries.iter().for_each(|library| rustc.add_argument(format!("--extern={CRATE_NAME}={library}")));
    DENY_BY_DEFAULT_LINTS.iter().for_each(|lint| rustc.add_argument(format!("--force-warn={lint}")));
    Ok(rustc)
}

fn to_overlay_path(settings: &InstrumentedConfig, path: &Utf8Path) -> Utf8PathBuf {
    normalize_path(&settings.overlay_root.join(files::to_relative_path(path, &settings.copy_root)))
}

/// What to do with rustc's artifact notifications.
#[derive(Clone, Copy, PartialEq)]
enum ArtifactMessages {
    /// Cargo starts the dependents of the crate as soon as it receives the notification for the metadata.
    Forward,
    Discard,
}

fn run_compiler(
    rustc: &RustcCommand,
    settings: &InstrumentedConfig,
    artifacts: ArtifactMessages,
) -> io::Result<CompileRound> {
    let mut round = CompileRound::default();
    let mut command = rustc.to_command(None)?;
    command.current_dir(&settings.overlay_root);
    command.env(overlay::MANIFEST_VARIABLE, to_overlay_path(settings, &get_manifest_directory()));
    // A build that a test starts has the test's memory limit, which the stacks of rustc's threads would count against.
    if settings.is_build_running {
        command.env("RUST_MIN_STACK", RUSTC_STACK_BYTES.to_string());
    }
    let status = read_diagnostics(&mut command, |line, message| {
        match message {
            Some(message) if message.artifact.is_none() => round.messages.push(message),
            Some(_) if artifacts == ArtifactMessages::Discard => {}
            other => {
                round.has_emitted_metadata |= other.is_some_and(|message| message.emit.as_deref() == Some("metadata"));
                io::stderr().write_all(line)?;
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    round.is_success = status.is_some_and(|status| status.success());
    Ok(round)
}

/// Compiles up to MIR into a temporary directory, so that cargo finds no artifact of it.
fn check_crate(rustc: &RustcCommand, settings: &InstrumentedConfig) -> io::Result<CompileRound> {
    let output_directory = tempfile::tempdir_in(&settings.work_directory)?;
    let mut rustc = rustc.clone();
    rustc.redirect_output("metadata,mir", output_directory.path());
    run_compiler(&rustc, settings, ArtifactMessages::Discard)
}
