//! The rustdoc wrapper. It adds the runtime to the search path of the doctests, and can merge them.
//!
//! Before edition 2024, each doctest is compiled and linked separately, which often takes most of a run. The flag that
//! merges them is unstable, so `RUSTC_BOOTSTRAP` enables it for rustdoc only. The doctests still compile as on stable.

use super::inputs::InputRecorder;
use super::process::exec_command;
use super::protocol::{BuildMode, DoctestMerging, NO_CAPTURE_VARIABLE, WrapperConfig, WrapperDirectory, WrapperRole};
use super::rustc_command::RustcCommand;
use std::ffi::OsString;
use std::io;
use std::process::{Command, Stdio};

pub const BOOTSTRAP_VARIABLE: &str = "RUSTC_BOOTSTRAP";
const UNSTABLE_OPTIONS_FLAG: &str = "-Zunstable-options";

pub fn run_rustdoc(wrapper: &WrapperDirectory, config: &WrapperConfig, arguments: &[OsString]) -> io::Result<i32> {
    let mut rustdoc = Command::new(&config.rustdoc);
    if config.doctest_merging == DoctestMerging::AllEditions
        && let Some(crate_name) = find_mergeable_crate(arguments)
    {
        let create_merging_command = || {
            let mut rustdoc = Command::new(&config.rustdoc);
            rustdoc.env(BOOTSTRAP_VARIABLE, crate_name).args([UNSTABLE_OPTIONS_FLAG, "--merge-doctests=auto"]);
            rustdoc.arg("--test-builder-wrapper").arg(wrapper.get_program_path(WrapperRole::DoctestRustc));
            rustdoc
        };
        let mut flag_check = create_merging_command();
        flag_check.args(["--crate-name", crate_name, "--version"]).stdout(Stdio::null()).stderr(Stdio::null());
        if flag_check.status()?.success() {
            rustdoc = create_merging_command();
        }
    }
    rustdoc.args(arguments);
    if let BuildMode::Instrumented(settings) = &config.mode {
        rustdoc.args(settings.runtime.to_search_flags());
        if settings.is_build_running {
            InputRecorder::start(wrapper, settings).record_doctests(&RustcCommand::from_argument_files(arguments)?)?;
            // The failure reports identify the doctest binaries.
            rustdoc.env_remove(NO_CAPTURE_VARIABLE);
        }
    }
    // Linking takes most of the build time of a doctest, and the debug info of std takes most of the link time.
    exec_command(rustdoc.args((!config.debug_info).then_some("-Cstrip=debuginfo")))
}

/// Returns the crate name if `arguments` run the doctests of edition 2018 or 2021 with no unstable feature enabled.
fn find_mergeable_crate(arguments: &[OsString]) -> Option<&str> {
    let arguments: Vec<&str> = arguments.iter().filter_map(|argument| argument.to_str()).collect();
    let is_stable =
        std::env::var_os(BOOTSTRAP_VARIABLE).is_none() && !arguments.iter().any(|flag| flag.starts_with("-Z"));
    // In edition 2015, paths are relative to the crate root, so its doctests do not compile as modules.
    let is_mergeable_edition = arguments.iter().any(|flag| matches!(*flag, "--edition=2018" | "--edition=2021"));
    let crate_name = arguments.iter().copied().skip_while(|flag| *flag != "--crate-name").nth(1);
    crate_name.filter(|_| is_stable && is_mergeable_edition && arguments.contains(&"--test"))
}

/// Compiles a doctest without `-Zunstable-options`, which rustdoc forwards to rustc in an argument file.
pub fn compile_doctest(arguments: &[OsString]) -> io::Result<i32> {
    let mut rustc = RustcCommand::from_argument_files(arguments)?;
    rustc.arguments.retain(|argument| argument != UNSTABLE_OPTIONS_FLAG);
    exec_command(&mut rustc.to_command(None)?)
}
