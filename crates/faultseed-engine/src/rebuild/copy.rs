//! One uninstrumented copy of the workspace, and how the results of cargo in it become outcomes.

use crate::cargo_sandbox::CargoSandbox;
use crate::optimization::Optimization;
use crate::policy::timeouts::{compute_build_timeout, compute_hang_timeout};
use crate::session::Session;
use camino::Utf8Path;
use faultseed_build::{
    Build, BuildOptions, BuildReport, CompileError, DoctestMerging, TargetKind, TestFailure, TestOptions,
    TestRunReport, TestScope, UninstrumentedCopy, UninstrumentedRequest,
};
use faultseed_exec::Refusal;
use faultseed_model::launch::Termination;
use faultseed_model::{BaselineStatus, CatchKind, Diagnostic, Redactor, Test, TestKind, libtest};
use std::collections::BTreeSet;
use std::time::Duration;
use tracing::debug;

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum RebuildOutcome {
    Passes,
    Fails {
        how: CatchKind,
        test: Option<String>,
        output: String,
    },
    DoesNotCompile,
    /// The sandbox refused an operation, so the result is not that of plain `cargo test`.
    Refused(Refusal),
}

/// The test to run first, since building and running one target is much faster than all.
#[derive(Clone, Copy)]
pub struct FirstTest<'run> {
    pub test: &'run Test,
    /// It failed with this fault in the instrumented build, so one more failure needs no repeat.
    pub has_failed: bool,
    /// After this long, it counts as hung.
    pub timeout: Duration,
}

/// Paths relative to the workspace root, with the text to write there.
pub type SourceOverrides<'text> = [(&'text Utf8Path, &'text str)];

pub struct RebuildCopy<'run> {
    copy: UninstrumentedCopy,
    runner: CargoSandbox<'run>,
    redactor: &'run Redactor,
    doctest_merging: DoctestMerging,
    build_timeout: Duration,
    test_timeout: Duration,
    /// The run with no fault. Its failures do not count as catches.
    baseline: TestRunReport,
    /// Rustdoc cannot skip these, so they run and their failures are ignored.
    excluded_doctests: BTreeSet<String>,
    /// Other copies load the machine, which may fail a test that measures time, so each failure is repeated.
    pub is_concurrent: bool,
}

impl<'run> RebuildCopy<'run> {
    /// Builds copy `index` and runs its tests with no fault. Those of `tests` that cannot be trusted are skipped.
    pub fn new(
        session: &'run Session<'_>,
        index: usize,
        tests: &[Test],
        instrumented: &Build,
    ) -> Result<Self, Diagnostic> {
        let project = session.project;
        let is_excluded = |test: &&Test| {
            matches!(
                test.baseline_status,
                BaselineStatus::Excluded
                    | BaselineStatus::Flaky { .. }
                    | BaselineStatus::FailsWithOtherTests { .. }
                    | BaselineStatus::WritesOutside { .. }
                    | BaselineStatus::FailsOnlyUnderFaultseed { .. }
            )
        };
        let excluded_tests = Vec::from_iter(tests.iter().filter(is_excluded));
        let doctest_merging = instrumented.doctest_merging;
        let request = UninstrumentedRequest {
            workspace: &project.workspace,
            selection: &project.selection,
            toolchain: &project.toolchain,
            work_directory: &session.work_directory,
            index,
            linked_paths: &project.own_files,
            doctests: project.tests.doctests,
            excluded_tests: &excluded_tests,
            reuse_artifacts: true,
            reuse_dependencies: project.tests.optimizations.contains(Optimization::DependencyReuse),
            const_eval_limit: true,
        };
        let (mut copy, mut build) = UninstrumentedCopy::create(request, &session.pool)?;
        if !build.is_success() {
            debug!("the copy does not build with reused artifacts; building it without");
            (copy, build) =
                UninstrumentedCopy::create(UninstrumentedRequest { reuse_artifacts: false, ..request }, &session.pool)?;
        }
        if !build.is_success() {
            return Err(Diagnostic::cannot_run("plain `cargo test` does not build in a copy of the workspace")
                .cause(build.rendered_errors));
        }

        let mut runner = CargoSandbox::new(session, index);
        let scope = TestScope::All { fail_fast: false, capture: true };
        let baseline = runner
            .run_baseline(|runner| copy.run_tests(TestOptions { scope, doctest_merging, timeout: None }, runner))?;
        let excluded_doctests =
            excluded_tests.iter().filter(|test| test.kind == TestKind::Doctest).map(|test| test.name.clone());
        Ok(RebuildCopy {
            copy,
            runner,
            redactor: &session.redactor,
            doctest_merging,
            build_timeout: compute_build_timeout(Duration::ZERO).max(build.elapsed),
            test_timeout: compute_hang_timeout(baseline.elapsed),
            baseline,
            excluded_doctests: excluded_doctests.collect(),
            is_concurrent: false,
        })
    }

    /// Whether `cargo test` passes with no fault.
    pub fn is_all_passing(&self) -> bool {
        self.baseline.is_success()
    }

    pub fn is_passing(&self, test: &Test) -> bool {
        self.is_all_passing() || self.has_passed(&test.name)
    }

    /// Runs `test` as the user would, since the path of the copy alone can make it fail.
    pub fn check_passes_in_checkout(&self, test: &Test) -> Result<bool, Diagnostic> {
        let report = self.copy.run_test_in_checkout(test, None, &self.runner)?;
        self.runner.take_refusal();
        Ok(report.is_success() || report.passed.contains(&test.name))
    }

    fn has_passed(&self, name: &str) -> bool {
        self.baseline.passed.contains(name)
            && !self.baseline.failures.iter().any(|failure| failure.name.as_deref() == Some(name))
    }

    /// Runs the tests with `faulty_text` in place of the file at `path`, which belongs to `package`.
    pub fn evaluate_source(
        &mut self,
        file: (&Utf8Path, &str),
        faulty_text: &str,
        first_test: Option<FirstTest<'_>>,
    ) -> Result<RebuildOutcome, Diagnostic> {
        self.runner.take_refusal();
        let outcome = self.build_and_test(file, faulty_text, first_test)?;
        Ok(self.runner.take_refusal().map_or(outcome, RebuildOutcome::Refused))
    }

    fn build_and_test(
        &mut self,
        (path, package): (&Utf8Path, &str),
        faulty_text: &str,
        first_test: Option<FirstTest<'_>>,
    ) -> Result<RebuildOutcome, Diagnostic> {
        let sources = [(path, faulty_text)];
        self.copy.write_sources(&sources)?;
        let known_killer = first_test.filter(|first| first.has_failed).map(|first| first.test.name.as_str());
        if let Some(FirstTest { test, timeout, .. }) = first_test
            && test.kind != TestKind::Doctest
            && self.has_passed(&test.name)
        {
            let build = self.build_tests(Some(test), &sources)?;
            let outcome = match build.is_success() {
                true => match self.run_tests(TestScope::Single(test), timeout, known_killer)? {
                    // Libtest does not name a test that times out or crashes.
                    RebuildOutcome::Fails { how, output, .. } => {
                        RebuildOutcome::Fails { how, test: Some(test.name.clone()), output }
                    }
                    outcome => outcome,
                },
                false => self.classify_build_failure(&build, package)?,
            };
            // Only the full build shows whether a crate compiles when its unit tests do not.
            let is_undecided = test.kind == TestKind::Unit
                && build.termination == Termination::Exited(101)
                && !build.exceeded_const_eval_limit;
            if outcome != RebuildOutcome::Passes && !is_undecided {
                return Ok(outcome);
            }
            self.copy.write_sources(&sources)?;
        }
        let build = self.build_tests(None, &sources)?;
        if !build.is_success() {
            return self.classify_build_failure(&build, package);
        }
        let fail_fast = self.baseline.failures.is_empty() && self.excluded_doctests.is_empty();
        self.run_tests(TestScope::All { fail_fast, capture: true }, self.test_timeout, known_killer)
    }

    /// Builds and runs all tests with `sources`. Returns all output, and whether every test binary was started.
    pub fn run_probe_build(&mut self, sources: &SourceOverrides<'_>) -> Result<(String, bool), Diagnostic> {
        self.copy.write_sources(sources)?;
        let build = self.build_tests(None, sources)?;
        if !build.is_success() {
            return Ok((build.output, false));
        }
        let report = self.run_cargo_test(
            TestScope::All { fail_fast: false, capture: false },
            self.doctest_merging,
            self.test_timeout,
        )?;
        Ok((report.output, matches!(report.termination, Termination::Exited(_))))
    }

    /// `sources` must already be written.
    fn build_tests(&mut self, test: Option<&Test>, sources: &SourceOverrides<'_>) -> Result<BuildReport, Diagnostic> {
        let options = BuildOptions { test, incremental: true, timeout: Some(self.build_timeout) };
        let build = self.copy.build_tests(options, &self.runner)?;
        if build.termination != Termination::TimedOut {
            return Ok(build);
        }
        // The builds so far may have been cached or incremental, so a full one sets the timeout that decides.
        self.copy.write_sources(&[])?;
        let full_build =
            self.copy.build_tests(BuildOptions { incremental: false, timeout: None, ..options }, &self.runner)?;
        self.copy.write_sources(sources)?;
        let timeout = compute_build_timeout(full_build.elapsed);
        if timeout <= self.build_timeout {
            return Ok(build);
        }
        debug!(?timeout, "build timeout raised; building again");
        self.build_timeout = timeout;
        self.copy.build_tests(BuildOptions { timeout: Some(timeout), ..options }, &self.runner)
    }

    /// A fault in a proc macro or a constant that breaks the build of a test is caught by that test.
    fn classify_build_failure(&mut self, build: &BuildReport, package: &str) -> Result<RebuildOutcome, Diagnostic> {
        let output = self.redactor.redact(&build.rendered_errors).into_owned();
        let is_in_product = |error: &CompileError| {
            error.package == package
                && !error.is_test_only
                && matches!(error.target_kind, TargetKind::Library | TargetKind::Binary | TargetKind::BuildScript)
        };
        if matches!(build.termination, Termination::Exited(_)) {
            // A linker error is reported as a compile error, and may be due to a full disk as a build script's may.
            let has_source_error = !build.compile_errors.is_empty() && !output.contains("error: linking with");
            if let Some(refusal) = self.runner.take_refusal() {
                return Ok(RebuildOutcome::Refused(refusal));
            } else if !has_source_error && !build.exceeded_const_eval_limit {
                self.check_builds_without_fault()?;
            }
            if build.exceeded_const_eval_limit || build.compile_errors.iter().any(is_in_product) {
                return Ok(RebuildOutcome::DoesNotCompile);
            }
        }
        Ok(RebuildOutcome::Fails { how: build.termination.to_catch_kind(), test: None, output })
    }

    fn check_builds_without_fault(&mut self) -> Result<(), Diagnostic> {
        self.copy.write_sources(&[])?;
        let build =
            self.copy.build_tests(BuildOptions { test: None, incremental: true, timeout: None }, &self.runner)?;
        match build.is_success() {
            true => Ok(()),
            false => Err(Diagnostic::cannot_run("a rebuild fails even with no fault in the source")
                .cause(build.rendered_errors)
                .help("fix the cause and run again, which keeps the verdicts so far; or pass `--no-rebuilds`")),
        }
    }

    fn run_cargo_test(
        &self,
        scope: TestScope<'_>,
        doctest_merging: DoctestMerging,
        timeout: Duration,
    ) -> Result<TestRunReport, Diagnostic> {
        self.copy.run_tests(TestOptions { scope, doctest_merging, timeout: Some(timeout) }, &self.runner)
    }

    fn run_tests(
        &self,
        scope: TestScope<'_>,
        timeout: Duration,
        known_killer: Option<&str>,
    ) -> Result<RebuildOutcome, Diagnostic> {
        let mut report = self.run_cargo_test(scope, self.doctest_merging, timeout)?;
        let is_known_killer = |failure: &TestFailure| known_killer.is_some() && failure.name.as_deref() == known_killer;
        if report.has_error_code_mismatch {
            debug!("a merged doctest failed on an error code, which stable rustdoc ignores; running again unmerged");
            report = self.run_cargo_test(scope, DoctestMerging::default(), timeout)?;
        } else if self.is_concurrent
            && matches!(report.termination, Termination::Exited(1..))
            && !report.failures.iter().any(is_known_killer)
        {
            debug!("a test failed while other copies were running; repeating it");
            report = self.run_cargo_test(scope, self.doctest_merging, timeout)?;
        }

        let is_new = |failure: &&TestFailure| {
            !self.baseline.failures.iter().any(|known| (&known.binary, &known.name) == (&failure.binary, &failure.name))
                && !failure.name.as_ref().is_some_and(|name| self.excluded_doctests.contains(name))
        };
        let new_failures = Vec::from_iter(report.failures.iter().filter(is_new));
        let has_only_known_failures = matches!(report.termination, Termination::Exited(_))
            && new_failures.is_empty()
            && !report.failures.is_empty();
        if report.is_success() || has_only_known_failures {
            return Ok(RebuildOutcome::Passes);
        }
        let named = new_failures.iter().find_map(|failure| failure.name.as_ref().zip(failure.report.as_ref()));
        let is_crash = new_failures.iter().any(|failure| failure.is_signal);
        Ok(RebuildOutcome::Fails {
            how: if is_crash { CatchKind::Crash } else { report.termination.to_catch_kind() },
            test: named.map(|(name, _)| name.clone()),
            output: libtest::truncate_output(&self.redactor.redact(named.map_or(&report.output, |(_, output)| output))),
        })
    }
}
