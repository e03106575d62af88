//! The rustc wrapper of an uninstrumented copy. It caps lints without changing the user's `RUSTFLAGS`.

use super::artifacts;
use super::dep_info::add_dependency;
use super::diagnostics::read_diagnostics;
use super::process::{exec_command, get_manifest_directory, get_package_name, is_downloaded_package};
use super::protocol::{UninstrumentedConfig, WrapperConfig, WrapperDirectory, WrapperEvent};
use super::rustc_command::RustcCommand;
use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::ControlFlow;

/// Rustc omits this note if the crate sets the level of the lint itself, and thus expects long evaluations.
const CONST_EVAL_NOTE: &str = "(long_running_const_eval)]` on by default";

pub fn compile_crate(
    wrapper: &WrapperDirectory,
    config: &WrapperConfig,
    settings: &UninstrumentedConfig,
    arguments: &[OsString],
) -> io::Result<i32> {
    let mut rustc = RustcCommand::from_cargo(arguments)?;
    let is_downloaded = is_downloaded_package(config);
    if rustc.find_source_index().is_some() {
        if is_downloaded || !config.debug_info {
            rustc.remove_debug_info();
        }
        if !is_downloaded {
            return compile_local_crate(wrapper, settings, rustc);
        }
        if config.stubbed_packages.contains(&get_manifest_directory()) {
            return artifacts::write_stubs(&rustc, &settings.stub_stamp).map(|()| 0);
        }
        rustc.cap_lints("allow");
    }
    exec_command(&mut rustc.to_command(config.rustc_wrapper.as_deref().filter(|_| is_downloaded))?)
}

/// Rustc limits constant evaluation through a lint, so it never stops once lints are capped. With `const_eval_limit`,
/// lints are capped at `warn`, rustc is killed when that lint fires, and all other warnings are discarded.
fn compile_local_crate(
    wrapper: &WrapperDirectory,
    settings: &UninstrumentedConfig,
    mut rustc: RustcCommand,
) -> io::Result<i32> {
    let is_limited = settings.const_eval_limit && !rustc.has_lint_cap();
    rustc.cap_lints(if is_limited { "warn" } else { "allow" });
    let mut has_error = false;
    let status = read_diagnostics(&mut rustc.to_command(None)?, |line, message| match message {
        Some(message) if is_limited && message.has_note(CONST_EVAL_NOTE) => Ok(ControlFlow::Break(())),
        Some(message) if is_limited && message.is_warning() => Ok(ControlFlow::Continue(())),
        // A fault may remove the last use of a dependency. Cargo's lint for that ignores `--cap-lints`.
        Some(message) if message.unused_extern_names.is_some() => Ok(ControlFlow::Continue(())),
        _ => {
            has_error |= message.is_some_and(|message| message.is_error());
            io::stderr().write_all(line).map(ControlFlow::Continue)
        }
    })?;
    let mut events = vec![WrapperEvent::CompileFailure {
        package: get_package_name(),
        crate_name: rustc.get_flag_value("--crate-name").unwrap_or_default().into(),
        is_test: rustc.iter().any(|argument| argument == "--test"),
    }];
    match status {
        Some(status) if status.success() => {
            let dep_info_path = rustc.get_dep_info_path().filter(|path| path.exists());
            return dep_info_path.map_or(Ok(()), |path| add_dependency(&path, &settings.debug_info_stamp)).map(|()| 0);
        }
        Some(_) if has_error => {}
        Some(status) => emit_error(&format!("rustc failed without a diagnostic ({status})"))?,
        None => {
            events.push(WrapperEvent::ConstEvalLimit);
            emit_error("constant evaluation exceeded the limit of the `long_running_const_eval` lint")?;
        }
    }
    wrapper.append_events(&events)?;
    Ok(status.and_then(|status| status.code()).unwrap_or(1))
}

/// Prints `message` as a JSON diagnostic of rustc, which cargo attributes to the current target.
fn emit_error(message: &str) -> io::Result<()> {
    let rendered = format!("error: {message}\n");
    let diagnostic = serde_json::json!({
        "message": message, "level": "error", "code": null, "spans": [], "children": [], "rendered": rendered,
    });
    writeln!(io::stderr(), "{diagnostic}")
}
