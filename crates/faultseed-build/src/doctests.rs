//! Compiles the doctests once and keeps their binaries.
//!
//! Rustdoc has no stable flag for that. Instead, the runner copies each binary, prints the path of the copy and fails.
//! Rustdoc's failure reports then map each copy to the name of its doctest.

use crate::cargo::{CargoContext, filter_test_arguments};
use crate::workspace::get_package_directory;
use crate::wrapper::launch::{DOCTEST_INDEX_VARIABLE, DOCTEST_PATH_PREFIX, create_invocation};
use crate::wrapper::protocol::{TestLaunch, WrapperDirectory, WrapperEvent, WrapperRole};
use camino::Utf8Path;
use faultseed_model::launch::{CommandRunner, Harness, TestBinary};
use faultseed_model::{BaselineStatus, Diagnostic, Test, TestKind, libtest};
use std::collections::HashMap;

/// Names the program that a merged doctest binary spawns for each of its doctests.
const CHILD_PROGRAM_VARIABLE: &str = "RUSTDOC_DOCTEST_BIN_PATH";
/// The first minor version of Rust in which cargo passes its target runner to rustdoc.
const MIN_MINOR_VERSION_FOR_RUNNER: u32 = 89;

#[derive(Clone, Default, Debug)]
pub struct Doctests {
    /// One element for each doctest that runs.
    pub binaries: Vec<TestBinary>,
    /// The doctests that fail at compile time. The output in their `baseline_status` is not truncated.
    pub compile_failures: Vec<Test>,
    /// There are doctests, but the toolchain is too old to provide their binaries, so only `cargo test` can run them.
    pub need_rebuilds: bool,
}

pub(crate) struct DoctestCollector<'build> {
    pub cargo: CargoContext<'build>,
    pub wrapper: &'build WrapperDirectory,
    pub copy_root: &'build Utf8Path,
    pub runner: &'build dyn CommandRunner,
}

impl DoctestCollector<'_> {
    fn is_runner_supported(&self) -> bool {
        self.cargo.toolchain.minor_version >= MIN_MINOR_VERSION_FOR_RUNNER
    }

    /// Returns the arguments of the `cargo test` command whose output `collect_doctests` parses.
    pub fn create_cargo_arguments(&self) -> Vec<String> {
        let mut arguments = vec!["--doc", "--no-fail-fast", "--"];
        if !self.is_runner_supported() {
            arguments.push("--list");
        }
        arguments.extend(filter_test_arguments(self.cargo.selection));
        // Rustdoc runs one compiler in each test thread, whatever cargo's `--jobs`.
        let has_thread_count = arguments.iter().any(|argument| argument.starts_with("--test-threads"));
        let limit = self.cargo.toolchain.job_limit.filter(|_| !has_thread_count);
        arguments.into_iter().map(str::to_owned).chain(limit.map(|limit| format!("--test-threads={limit}"))).collect()
    }

    pub fn collect_doctests(&self, output: &str, events: &[WrapperEvent]) -> Result<Doctests, Diagnostic> {
        let mut doctests = Doctests::default();
        if !self.is_runner_supported() {
            doctests.need_rebuilds = output.lines().any(|line| line.ends_with(": test"));
            return Ok(doctests);
        }
        let mut names_by_path = HashMap::new();
        for (name, report) in libtest::parse_failure_reports(output) {
            if let Some(path) = report.lines().find_map(|line| line.strip_prefix(DOCTEST_PATH_PREFIX)) {
                names_by_path.insert(path, name);
            } else if !report.contains(DOCTEST_PATH_PREFIX) {
                doctests.compile_failures.push(self.create_failed_test(name, report));
            }
        }
        // The runner fails every doctest, so only `should_panic` doctests pass.
        let should_panic_names: Vec<&str> = libtest::parse_results(output)
            .filter(|result| result.status == "ok" && result.tag.is_none())
            .map(|result| result.name)
            .collect();

        for launch in events.iter().filter_map(WrapperEvent::as_test_launch) {
            if let Some(name) = names_by_path.get(launch.program.as_str()) {
                doctests.binaries.push(self.create_binary(launch, name, false));
                continue;
            }
            let executable = fs_err::read(&launch.program)?;
            let contains_text = |text: &str| memchr::memmem::find(&executable, text.as_bytes()).is_some();
            if contains_text(DOCTEST_INDEX_VARIABLE) {
                doctests.binaries.extend(self.split_merged_binary(launch)?);
            } else {
                let name = should_panic_names.iter().find(|name| {
                    should_panic_names.len() == 1 || format_main_prefix(name).is_some_and(|main| contains_text(&main))
                });
                doctests.binaries.push(self.create_binary(launch, name.unwrap_or(&"a should_panic doctest"), true));
            }
        }
        doctests.binaries.sort_by_cached_key(|binary| (binary.package.clone(), binary.harness.clone()));
        Ok(doctests)
    }

    /// Returns one [`TestBinary`] for each doctest in a merged binary. Each selects its doctest by index.
    fn split_merged_binary(&self, launch: &TestLaunch) -> Result<Vec<TestBinary>, Diagnostic> {
        let mut command = create_invocation(launch, self.cargo.toolchain);
        command.set_variable(CHILD_PROGRAM_VARIABLE, self.wrapper.get_program_path(WrapperRole::DoctestIndex));
        command.set_variable("RUST_TEST_THREADS", "1");
        let (process, events) = self.wrapper.run_command(self.runner, &command, None)?;
        let indexes: Vec<&str> = events.iter().filter_map(WrapperEvent::as_doctest_index).collect();
        let results: Vec<_> = libtest::parse_results(&process.output)
            .filter(|result| !result.status.starts_with("ignored") && result.tag != Some("compile"))
            .collect();
        if indexes.len() != results.len() {
            let (result_count, index_count) = (results.len(), indexes.len());
            let message = format!(
                "cannot identify the merged doctests of `{}`: {result_count} results for {index_count} processes",
                launch.package
            );
            return Err(Diagnostic::cannot_run(message).cause(&process.output).help("pass `--no-doctests`"));
        }
        let binaries = results.iter().zip(indexes).map(|(result, index)| {
            let mut binary = self.create_binary(launch, result.name, result.tag == Some("should panic"));
            binary.invocation.set_variable(DOCTEST_INDEX_VARIABLE, index);
            binary
        });
        Ok(binaries.collect())
    }

    fn create_binary(&self, launch: &TestLaunch, name: &str, should_fail: bool) -> TestBinary {
        TestBinary {
            package: launch.package.clone(),
            target: "--doc".into(),
            kind: TestKind::Doctest,
            harness: Harness::Opaque { name: self.strip_copy_root(name), should_fail },
            invocation: create_invocation(launch, self.cargo.toolchain),
        }
    }

    fn strip_copy_root(&self, name: &str) -> String {
        name.replace(self.copy_root.join("").as_str(), "")
    }

    fn create_failed_test(&self, name: &str, report: &str) -> Test {
        let workspace = self.cargo.workspace;
        let file = workspace.root().join(name.split(" - ").next().unwrap_or_default());
        let innermost_package = (workspace.members().iter())
            .filter(|package| file.starts_with(get_package_directory(package)))
            .max_by_key(|package| package.manifest_path.as_str().len());
        let package = innermost_package.map(|package| package.name.to_string()).unwrap_or_default();
        Test {
            baseline_status: BaselineStatus::Fails { output: report.into() },
            ..Test::new(self.strip_copy_root(name), package, "--doc".into(), TestKind::Doctest)
        }
    }
}

/// Returns the name of the `main` function that rustdoc generates for a doctest such as `src/lib.rs - item (line 7)`,
/// without the trailing counter.
fn format_main_prefix(doctest_name: &str) -> Option<String> {
    let (file, _) = doctest_name.split_once(" - ")?;
    let line = doctest_name.rsplit_once("(line ")?.1.strip_suffix(')')?;
    Some(format!("_doctest_main_{}_{line}_", file.replace(|character: char| !character.is_ascii_alphanumeric(), "_")))
}
