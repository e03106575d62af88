//! Creates cargo's command lines and parses its output.

use crate::files;
use crate::toolchain::Toolchain;
use crate::workspace::Workspace;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::Message;
use faultseed_model::launch::Invocation;
use faultseed_model::{CargoSelection, normalize_path};
use std::collections::HashSet;
use std::io;

const MAX_ERROR_LINES: usize = 60;
pub(crate) const BACKTRACE_VARIABLES: [&str; 2] = ["RUST_BACKTRACE", "RUST_LIB_BACKTRACE"];

/// The inputs that all cargo commands of a run have in common.
#[derive(Clone, Copy)]
pub(crate) struct CargoContext<'run> {
    pub workspace: &'run Workspace,
    pub selection: &'run CargoSelection,
    pub toolchain: &'run Toolchain,
}

impl CargoContext<'_> {
    /// Creates `cargo <subcommand>` for the workspace at `root`. It runs in the user's current directory, so that cargo
    /// resolves the user's toolchain and loads each configuration file exactly once.
    fn create_command(self, subcommand: &str, root: &Utf8Path) -> Invocation {
        let manifest_flag = format!("--manifest-path={}", normalize_path(&root.join(&self.selection.manifest)));
        let mut cargo = Invocation {
            program: std::env::var("CARGO").unwrap_or_else(|_| "cargo".into()),
            arguments: vec![subcommand.into(), manifest_flag, "--color=never".into()],
            directory: self.workspace.current_directory().into(),
            ..Invocation::default()
        };
        // These settings change the output that is parsed. A progress bar would share a line with a JSON message.
        cargo.set_variable("CARGO_TERM_PROGRESS_WHEN", "never");
        cargo.set_variable("CARGO_TERM_VERBOSE", "false");
        self.redirect_patches(&mut cargo, root);
        cargo
    }

    /// Points each `[patch]` path of the configuration files, which are in the checkout, to the same package in the copy
    /// at `root`. Otherwise a member would be loaded from both locations.
    fn redirect_patches(self, cargo: &mut Invocation, root: &Utf8Path) {
        for ((registry, name), path) in &self.toolchain.patch_paths {
            let path = normalize_path(&root.join(path));
            if path.join("Cargo.toml").exists() {
                let [registry, name, path] = [registry, name, path.as_str()].map(toml::Value::from);
                cargo.arguments.push(format!("--config=patch.{registry}.{name}.path={path}"));
            }
        }
    }

    /// Creates `cargo test` for the selected packages of the workspace copy at `root`.
    pub fn create_test_command(self, root: &Utf8Path, build_directory: &Utf8Path) -> Invocation {
        let mut cargo = self.create_command("test", root);
        cargo.arguments.extend(self.selection.package_flags.iter().chain(&self.selection.flags).cloned());
        cargo.arguments.extend(self.toolchain.job_limit.map(|limit| format!("--jobs={limit}")));
        self.redirect_configured_paths(&mut cargo, root);
        cargo.set_variable("CARGO_TARGET_DIR", build_directory);
        cargo.set_variable("CARGO_BUILD_BUILD_DIR", build_directory);
        cargo.set_variable("CARGO_TERM_QUIET", "false");
        // Lints are capped, so that a fault is not caught by a warning. This setting would turn cargo's own into errors.
        cargo.set_variable("CARGO_BUILD_WARNINGS", "warn");
        // Git must not refresh an index in the checkout through a symlink.
        cargo.set_variable("GIT_OPTIONAL_LOCKS", "0");
        // In update mode, a snapshot test accepts any value and cannot catch a fault.
        cargo.set_variable("INSTA_UPDATE", "no");
        for name in ["INSTA_FORCE_PASS", "INSTA_FORCE_UPDATE", "UPDATE_EXPECT", "SNAPSHOTS", "TRYBUILD", "TRYCMD"] {
            cargo.environment.insert(name.into(), None);
        }
        // Printing a panic backtrace takes longer than most tests. `Backtrace::capture` keeps the user's setting.
        let settings = BACKTRACE_VARIABLES.map(|name| self.toolchain.resolve_variable(name));
        if let [Some(setting), None] = settings {
            cargo.set_variable("RUST_LIB_BACKTRACE", setting);
        }
        cargo.set_variable("RUST_BACKTRACE", "0");
        if self.selection.process_per_test {
            // Tests that require a process of their own check these variables.
            cargo.set_variable("NEXTEST", "1");
            cargo.set_variable("NEXTEST_EXECUTION_MODE", "process-per-test");
        }
        cargo
    }

    /// Overrides each `[env]` value that is a path in the checkout with the corresponding path under `root`.
    fn redirect_configured_paths(self, cargo: &mut Invocation, root: &Utf8Path) {
        for (name, variable) in &self.toolchain.variables {
            let suffix = variable.value.to_str().and_then(|path| path.strip_prefix(self.workspace.root().as_str()));
            let Some(suffix) = suffix.filter(|suffix| suffix.starts_with(std::path::is_separator)) else { continue };
            let path = format!("{root}{suffix}");
            if variable.force {
                cargo.arguments.push(format!("--config=env.{name}.value={}", toml::Value::from(path)));
            } else if std::env::var_os(name).is_none() {
                cargo.set_variable(name, path);
            }
        }
    }

    /// Creates `cargo metadata`, with dependency resolution, for the workspace at `root`.
    pub fn create_metadata_command(self, root: &Utf8Path) -> Invocation {
        let supported = ["--features", "--all-features", "--no-default-features", "--locked", "--offline", "--frozen"];
        let flags = self.selection.flags.iter().filter(|flag| supported.iter().any(|name| flag.starts_with(name)));
        let mut cargo = self.create_command("metadata", root);
        cargo.arguments.extend(flags.cloned());
        cargo.arguments.extend(["--format-version=1".into(), format!("--filter-platform={}", self.toolchain.triple())]);
        cargo
    }
}

/// Returns the user's test arguments without the flags that change libtest's output, which must stay parsable.
pub(crate) fn filter_test_arguments(selection: &CargoSelection) -> Vec<&str> {
    let (mut arguments, mut retained) = (selection.test_arguments.iter().map(String::as_str), Vec::new());
    while let Some(argument) = arguments.next() {
        match argument {
            "--format" | "--color" => _ = arguments.next(),
            "--nocapture" | "--no-capture" | "--show-output" | "--quiet" | "-q" => {}
            _ if argument.starts_with("--format=") || argument.starts_with("--color=") => {}
            _ => retained.push(argument),
        }
    }
    retained
}

/// Creates the `CARGO_TARGET_TMPDIR` in `build_directory`, and returns its path. With `--target`, cargo uses
/// `<triple>/tmp`, which becomes a symlink to the same directory.
pub(crate) fn create_test_temp(build_directory: &Utf8Path, toolchain: &Toolchain) -> io::Result<Utf8PathBuf> {
    let test_temp = build_directory.join("tmp");
    fs_err::create_dir_all(&test_temp)?;
    if let Some(directory) = toolchain.target.as_ref().map(|triple| build_directory.join(triple)) {
        fs_err::create_dir_all(&directory)?;
        files::create_symlink(test_temp.as_std_path(), directory.join("tmp").as_std_path())?;
    }
    Ok(test_temp)
}

fn is_json_message(line: &str) -> bool {
    line.starts_with("{\"reason\"")
}

pub(crate) fn parse_messages(output: &str) -> impl Iterator<Item = Message> {
    output.lines().filter(|line| is_json_message(line)).flat_map(serde_json::from_str)
}

/// Converts `output` to cargo's human format: compiler diagnostics are rendered once, other JSON messages are dropped.
pub(crate) fn render_output(output: &str) -> String {
    let (mut text, mut seen_diagnostics) = (String::new(), HashSet::new());
    for line in output.split_inclusive('\n') {
        if !is_json_message(line) {
            text.push_str(line);
        } else if let Ok(Message::CompilerMessage(message)) = serde_json::from_str(line) {
            text.extend(message.message.rendered.filter(|rendered| seen_diagnostics.insert(rendered.clone())));
        }
    }
    text
}

/// Returns up to `MAX_ERROR_LINES` lines of `rendered_output` from the first error, with `copy_root` replaced by
/// `checkout_root`.
pub(crate) fn extract_errors(rendered_output: &str, copy_root: &Utf8Path, checkout_root: &Utf8Path) -> String {
    let lines: Vec<&str> = rendered_output.lines().collect();
    let first_error = lines.iter().position(|line| line.starts_with("error"));
    let start = first_error.unwrap_or(lines.len().saturating_sub(MAX_ERROR_LINES));
    let end = lines.len().min(start + MAX_ERROR_LINES);
    lines[start..end].join("\n").replace(copy_root.as_str(), checkout_root.as_str())
}
