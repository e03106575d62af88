//! Runs `cargo test` in an uninstrumented copy of the workspace, in which the caller patches source files.

use crate::cargo::{self, CargoContext};
use crate::files;
use crate::import::DependencyImport;
use crate::targets::TargetKind;
use crate::test_output::TestRunReport;
use crate::toolchain::Toolchain;
use crate::work_directory::WorkDirectory;
use crate::workspace::Workspace;
use crate::workspace_copy::WorkspaceCopy;
use crate::wrapper::protocol::{
    BuildMode, CargoRun, DoctestMerging, ExcludedTest, NO_CAPTURE_VARIABLE, STUB_STAMP, UninstrumentedConfig,
    WrapperConfig, WrapperDirectory, WrapperEvent,
};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{CompilerMessage, Message, PackageId};
use faultseed_model::launch::{CommandRunner, Invocation, Termination};
use faultseed_model::{CargoSelection, Diagnostic, Test, TestKind};
use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct UninstrumentedRequest<'run> {
    pub workspace: &'run Workspace,
    pub selection: &'run CargoSelection,
    pub toolchain: &'run Toolchain,
    pub work_directory: &'run WorkDirectory,
    /// Copies with different indexes can be used concurrently.
    pub index: usize,
    /// Paths in the checkout to symlink instead of copying.
    pub linked_paths: &'run [Utf8PathBuf],
    /// Whether [`TestScope::All`] includes the doctests.
    pub doctests: bool,
    /// The tests that [`TestScope::All`] skips. Doctests still run, because rustdoc splits a `--skip` value at spaces.
    pub excluded_tests: &'run [&'run Test],
    /// Take the stubs from the latest instrumented build, and omit debug info if that build did. If the build or a test
    /// fails, it may still pass in a copy that is created without this option.
    pub reuse_artifacts: bool,
    /// Copy the compiled dependencies: from the instrumented build with `reuse_artifacts`, otherwise from the user's
    /// build directory.
    pub reuse_dependencies: bool,
    /// Stop rustc where the `long_running_const_eval` lint would. With lints capped, it would otherwise never stop.
    pub const_eval_limit: bool,
}

#[derive(Clone, Copy)]
pub struct BuildOptions<'run> {
    /// Build only the target that contains this test, which must not be a doctest. `None` builds all selected targets.
    pub test: Option<&'run Test>,
    /// If false, incremental compilation is disabled. If true, the profile decides.
    pub incremental: bool,
    pub timeout: Option<Duration>,
}

/// The result of one `cargo test --no-run` command.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct BuildReport {
    pub termination: Termination,
    pub elapsed: Duration,
    /// The targets for which rustc reported an error, without duplicates.
    pub compile_errors: Vec<CompileError>,
    /// Rustc was stopped at [`UninstrumentedRequest::const_eval_limit`].
    pub exceeded_const_eval_limit: bool,
    /// The first lines of `output` from the first error, with the paths of the checkout. No line is cut.
    pub rendered_errors: String,
    /// Cargo's complete output in its human format.
    pub output: String,
}

impl BuildReport {
    pub fn is_success(&self) -> bool {
        self.termination == Termination::Exited(0)
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct CompileError {
    pub package: String,
    pub target_kind: TargetKind,
    /// The target failed only when compiled with `--test`. Cargo may not have compiled it without.
    pub is_test_only: bool,
}

#[derive(Clone, Copy)]
pub enum TestScope<'run> {
    /// All selected tests. `fail_fast` stops after the first binary that fails; `capture` hides the output of passing tests.
    All { fail_fast: bool, capture: bool },
    /// One test, even if it is ignored. It must not be a doctest.
    Single(&'run Test),
}

#[derive(Clone, Copy)]
pub struct TestOptions<'run> {
    pub scope: TestScope<'run>,
    pub doctest_merging: DoctestMerging,
    pub timeout: Option<Duration>,
}

/// The names of the target directories for the copy and for the checkout, in the directory of a copy.
const BUILD_DIRECTORY: &str = "build";
const CHECKOUT_BUILD_DIRECTORY: &str = "checkout-build";

/// A workspace copy with its own target directory. Each method that takes a `runner` runs one cargo command.
pub struct UninstrumentedCopy {
    copy: WorkspaceCopy,
    checkout_root: Utf8PathBuf,
    selection: CargoSelection,
    toolchain: Toolchain,
    doctests: bool,
    /// `cargo test` without target flags.
    base_command: Invocation,
    /// The equivalent of `base_command` for the checkout's manifest.
    checkout_command: Invocation,
    directory: Utf8PathBuf,
    wrapper: WrapperDirectory,
    wrapper_settings: UninstrumentedConfig,
    debug_info: bool,
    reuse_dependencies: bool,
    test_temp: Utf8PathBuf,
}

impl UninstrumentedCopy {
    /// Returns the directory to which the builds and tests of copy `index` need write access.
    pub fn get_directory(work_directory: &WorkDirectory, index: usize) -> Utf8PathBuf {
        work_directory.uninstrumented_directory().join(index.to_string())
    }

    /// Synchronizes the copy and builds all selected targets. Cargo may download packages, so `runner` must not be
    /// sandboxed. The copy is usable only if the report is a success.
    pub fn create(
        request: UninstrumentedRequest<'_>,
        runner: &dyn CommandRunner,
    ) -> Result<(UninstrumentedCopy, BuildReport), Diagnostic> {
        let UninstrumentedRequest { workspace, selection, toolchain, work_directory, .. } = request;
        let directory = UninstrumentedCopy::get_directory(work_directory, request.index);
        let (build_directory, wrapper) =
            (directory.join(BUILD_DIRECTORY), WrapperDirectory::new(directory.join("wrapper")));
        let copy = WorkspaceCopy::sync(workspace, &directory, &build_directory, request.linked_paths)?;
        let source_directory =
            if request.reuse_artifacts { work_directory.build() } else { workspace.get_build_directory() };
        let copy_root = copy.root().to_owned();
        let import = DependencyImport {
            source_directory: request.reuse_dependencies.then_some(&source_directory),
            build_directory: &build_directory,
            copy_root: &copy_root,
            toolchain,
        };
        import.remove_if_disabled()?;
        let create_command = |root: &Utf8Path, build_directory: &Utf8Path| {
            let mut command =
                CargoContext { workspace, selection, toolchain }.create_test_command(root, build_directory);
            wrapper.set_compilers(&mut command);
            command
        };
        let base_command = create_command(copy.root(), &build_directory);
        let checkout_command = create_command(workspace.root(), &directory.join(CHECKOUT_BUILD_DIRECTORY));
        let excluded_tests = request.excluded_tests.iter().filter_map(|test| create_excluded_test(workspace, test));
        let instrumented_wrapper = WrapperDirectory::new(work_directory.wrapper_directory());
        let instrumented = instrumented_wrapper.read_config().ok().filter(|_| request.reuse_artifacts);
        let debug_info = instrumented.as_ref().is_none_or(|config| config.debug_info);
        let debug_info_stamp = directory.join("debug-info");
        files::write_json(&debug_info_stamp, &debug_info)?;
        let mut created = UninstrumentedCopy {
            debug_info,
            reuse_dependencies: request.reuse_dependencies,
            test_temp: cargo::create_test_temp(&build_directory, toolchain)?,
            copy,
            checkout_root: workspace.root().into(),
            selection: selection.clone(),
            toolchain: toolchain.clone(),
            doctests: request.doctests,
            base_command,
            checkout_command,
            directory: directory.clone(),
            wrapper,
            wrapper_settings: UninstrumentedConfig {
                stub_stamp: directory.join(STUB_STAMP),
                const_eval_limit: request.const_eval_limit,
                debug_info_stamp,
                runner: toolchain.runner.clone(),
                host_runner: toolchain.host_runner.clone(),
                process_per_test: selection.process_per_test,
                excluded_tests: excluded_tests.collect(),
            },
        };

        let mut config = created.create_wrapper_config();
        config.stubbed_packages = instrumented.map(|config| config.stubbed_packages).unwrap_or_default();
        files::clear_directory(&created.test_temp)?;
        files::write_json(&created.wrapper_settings.stub_stamp, &config.stubbed_packages)?;
        created.wrapper.install(&config)?;
        let options = BuildOptions { test: None, incremental: true, timeout: None };
        let report = created.create_report(import.run_cargo(&created.wrapper, || created.run_build(options, runner))?);
        if report.is_success() {
            created.copy.keep_generated()?;
        }
        Ok((created, report))
    }

    /// Restores the copy and empties its `CARGO_TARGET_TMPDIR`, then replaces each file in `sources` (a path relative to
    /// the workspace root, and its text).
    pub fn write_sources(&mut self, sources: &[(&Utf8Path, &str)]) -> Result<(), Diagnostic> {
        self.copy.restore()?;
        files::clear_directory(&self.test_temp)?;
        Ok(sources.iter().try_for_each(|(path, text)| self.copy.overwrite(path, text))?)
    }

    pub fn build_tests(
        &self,
        options: BuildOptions<'_>,
        runner: &dyn CommandRunner,
    ) -> Result<BuildReport, Diagnostic> {
        self.wrapper.install(&self.create_wrapper_config())?;
        Ok(self.create_report(self.run_build(options, runner)?))
    }

    /// Runs `cargo test`, which first compiles whatever [`build_tests`](Self::build_tests) has not.
    pub fn run_tests(&self, options: TestOptions<'_>, runner: &dyn CommandRunner) -> Result<TestRunReport, Diagnostic> {
        let mut command = self.base_command.clone();
        let mut arguments = Vec::new();
        if self.toolchain.resolve_variable(NO_CAPTURE_VARIABLE).is_some() {
            command.set_variable(NO_CAPTURE_VARIABLE, "0");
        }
        match options.scope {
            TestScope::Single(test) => {
                arguments.extend(test.target.split(' ').chain(["--", "--include-ignored", "--exact", &test.name]));
            }
            TestScope::All { fail_fast, capture } => {
                arguments.extend((!fail_fast).then_some("--no-fail-fast"));
                if !self.doctests {
                    arguments.extend(self.selection.compiled_targets());
                }
                arguments.push("--");
                arguments.extend(cargo::filter_test_arguments(&self.selection));
                if !capture {
                    command.set_variable(NO_CAPTURE_VARIABLE, "1");
                }
                if self.selection.process_per_test || !self.wrapper_settings.excluded_tests.is_empty() {
                    self.wrapper.set_runner(&mut command, &self.toolchain);
                }
            }
        }
        command.arguments.extend(arguments.into_iter().map(str::to_owned));
        let doctest_merging = options.doctest_merging;
        self.wrapper.install(&WrapperConfig { doctest_merging, ..self.create_wrapper_config() })?;
        Ok(runner.run_command(&command, options.timeout)?.into())
    }

    /// Runs `test` in the checkout, with debug info and without stubs. For a doctest or a binary without test names,
    /// the whole target runs. `timeout` includes the compilation.
    ///
    /// Cargo gives a member the same artifact names in the checkout and in the copy, so a shared target directory would
    /// mix them. This build has a separate one, into which the copy's compiled dependencies are copied.
    pub fn run_test_in_checkout(
        &self,
        test: &Test,
        timeout: Option<Duration>,
        runner: &dyn CommandRunner,
    ) -> Result<TestRunReport, Diagnostic> {
        let mut command = self.checkout_command.clone();
        command.environment.retain(|name, _| !cargo::BACKTRACE_VARIABLES.contains(&name.as_str()));
        if self.toolchain.resolve_variable(NO_CAPTURE_VARIABLE).is_some() {
            command.set_variable(NO_CAPTURE_VARIABLE, "0");
        }
        let build_directory = self.directory.join(CHECKOUT_BUILD_DIRECTORY);
        let source_directory = self.directory.join(BUILD_DIRECTORY);
        let import = DependencyImport {
            source_directory: self.reuse_dependencies.then_some(&source_directory),
            build_directory: &build_directory,
            copy_root: self.copy.root(),
            toolchain: &self.toolchain,
        };
        import.remove_if_disabled()?;
        if let Ok(content) = std::fs::read(self.copy.root().join("Cargo.lock")) {
            let lockfile = build_directory.join("Cargo.lock");
            files::write_if_changed(&lockfile, &content)?;
            command.arguments.push(format!("--config=resolver.lockfile-path={}", toml::Value::from(lockfile.as_str())));
        }
        let mut arguments = Vec::from_iter(test.target.split(' ').chain(["--no-fail-fast", "--"]));
        if test.kind == TestKind::Doctest || test.name.is_empty() {
            arguments.extend(cargo::filter_test_arguments(&self.selection));
        } else {
            arguments.extend(["--include-ignored", "--exact", &test.name]);
        }
        command.arguments.extend(arguments.into_iter().map(str::to_owned));
        self.wrapper.install(&WrapperConfig { debug_info: true, ..self.create_wrapper_config() })?;
        let (process, _) = import.run_cargo(&self.wrapper, || self.wrapper.run_command(runner, &command, timeout))?;
        Ok(process.into())
    }

    fn create_wrapper_config(&self) -> WrapperConfig {
        WrapperConfig {
            debug_info: self.debug_info,
            ..WrapperConfig::new(&self.toolchain, BuildMode::Uninstrumented(self.wrapper_settings.clone()))
        }
    }

    fn run_build(&self, options: BuildOptions<'_>, runner: &dyn CommandRunner) -> Result<CargoRun, Diagnostic> {
        let mut command = self.base_command.clone();
        command.arguments.extend(["--no-run", "--message-format=json"].map(str::to_owned));
        match options.test {
            Some(test) => command.arguments.extend(test.target.split(' ').map(str::to_owned)),
            None => command.arguments.extend(self.selection.targets.iter().cloned()),
        }
        if !options.incremental {
            command.set_variable("CARGO_INCREMENTAL", "0");
        }
        self.wrapper.run_command(runner, &command, options.timeout)
    }

    fn create_report(&self, (process, events): CargoRun) -> BuildReport {
        let compile_errors: BTreeSet<CompileError> = cargo::parse_messages(&process.output)
            .filter_map(|message| match message {
                Message::CompilerMessage(message) => to_compile_error(&message, &events),
                _ => None,
            })
            .collect();
        let output = cargo::render_output(&process.output);
        BuildReport {
            termination: process.termination,
            elapsed: process.elapsed,
            compile_errors: compile_errors.into_iter().collect(),
            exceeded_const_eval_limit: events.contains(&WrapperEvent::ConstEvalLimit),
            rendered_errors: cargo::extract_errors(&output, self.copy.root(), &self.checkout_root),
            output,
        }
    }
}

/// Returns `None` for a doctest, and for a test whose target does not exist.
fn create_excluded_test(workspace: &Workspace, test: &Test) -> Option<ExcludedTest> {
    let target = workspace.find_target(&test.package, &test.target).filter(|_| test.kind != TestKind::Doctest)?;
    Some(ExcludedTest {
        package: test.package.clone(),
        crate_name: target.name.replace('-', "_"),
        name: test.name.clone(),
    })
}

/// Returns `None` unless `message` is an error. It does not say whether rustc had `--test`, so `events` provides that.
fn to_compile_error(message: &CompilerMessage, events: &[WrapperEvent]) -> Option<CompileError> {
    if !matches!(message.message.level, DiagnosticLevel::Error | DiagnosticLevel::Ice) {
        return None;
    }
    let (package, crate_name) = (parse_package_name(&message.package_id), message.target.name.replace('-', "_"));
    let has_failed = |is_test: bool| {
        events.contains(&WrapperEvent::CompileFailure {
            package: package.into(),
            crate_name: crate_name.clone(),
            is_test,
        })
    };
    Some(CompileError {
        package: package.into(),
        target_kind: TargetKind::from_target(&message.target),
        is_test_only: has_failed(true) && !has_failed(false),
    })
}

/// Parses `url#name@version`, `url/name#version`, or `name version (url)`, which is the format before Rust 1.77.
fn parse_package_name(id: &PackageId) -> &str {
    let name = id.repr.split_once(' ').map(|(name, _)| name).or_else(|| {
        let (url, fragment) = id.repr.rsplit_once('#')?;
        fragment.split_once('@').map(|(name, _)| name).or_else(|| url.split('?').next()?.rsplit('/').next())
    });
    name.unwrap_or(&id.repr)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn package_name_is_parsed_from_each_id_format() {
        for id in ["path+file:///a%20b/c#demo@0.1.0", "path+file:///a/demo#0.1.0", "demo 0.1.0 (path+file:///a)"] {
            assert_eq!(parse_package_name(&PackageId { repr: id.into() }), "demo");
        }
    }
}
