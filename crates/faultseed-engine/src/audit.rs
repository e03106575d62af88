//! The oracle for `audit`: writes one fault into a clean copy, and takes the exit status of `cargo test`.
//!
//! It shares no classification code with the rest of the engine, and uses no cache. Its only optimization is the
//! reuse of the dependencies that the user's cargo has compiled.

use crate::cargo_sandbox::CargoSandbox;
use crate::optimization::Optimization;
use crate::session::Session;
use faultseed_build::{
    BuildOptions, DoctestMerging, TestOptions, TestRunReport, TestScope, UninstrumentedCopy, UninstrumentedRequest,
};
use faultseed_model::launch::{CommandRunner, Termination};
use faultseed_model::{BaselineStatus, Diagnostic, Fault, RunRecord, TestKind};
use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum AuditOutcome {
    Passes,
    /// It also covers a crash, the timeout and the memory cap.
    Fails {
        test: Option<String>,
    },
    BuildFails {
        error: String,
    },
    /// The sandbox refused this operation, so the result is not that of plain `cargo test`.
    Refused {
        operation: String,
    },
}

/// Returns one outcome for each of `faults`, which belong to `record`.
pub fn audit_faults(
    session: &Session<'_>,
    record: &RunRecord,
    faults: &[&Fault],
) -> Result<Vec<AuditOutcome>, Diagnostic> {
    let project = session.project;
    let is_unusable =
        |status: &BaselineStatus| !matches!(status, BaselineStatus::Passes | BaselineStatus::NeedsUninstrumentedBuild);
    let excluded_tests = Vec::from_iter(record.tests.iter().filter(|test| is_unusable(&test.baseline_status)));
    let request = UninstrumentedRequest {
        workspace: &project.workspace,
        selection: &project.selection,
        toolchain: &project.toolchain,
        work_directory: &session.work_directory,
        index: 0,
        linked_paths: &project.own_files,
        doctests: record.scope.doctests,
        excluded_tests: &excluded_tests,
        reuse_artifacts: false,
        reuse_dependencies: project.tests.optimizations.contains(Optimization::DependencyReuse),
        const_eval_limit: false,
    };
    let (mut copy, first_build) = UninstrumentedCopy::create(request, &session.pool)?;
    if !first_build.is_success() {
        return Err(Diagnostic::cannot_run("plain `cargo test` does not build in a copy of the workspace")
            .cause(first_build.rendered_errors));
    }
    let run_tests = |copy: &UninstrumentedCopy, runner: &dyn CommandRunner, fail_fast, timeout| {
        let (scope, doctest_merging) = (TestScope::All { fail_fast, capture: true }, DoctestMerging::RustdocDefault);
        copy.run_tests(TestOptions { scope, doctest_merging, timeout }, runner)
    };
    let mut sandbox = CargoSandbox::new(session, 0);
    let baseline = sandbox.run_baseline(|runner| run_tests(&copy, runner, false, None))?;
    // Rustdoc cannot skip a doctest, so an excluded one still runs.
    let doctests = excluded_tests.iter().filter(|test| test.kind == TestKind::Doctest);
    let ignored_names = BTreeSet::from_iter(doctests.map(|test| test.name.as_str()));
    let find_failure = |report: &TestRunReport| match (report.termination, &report.failures[..]) {
        (Termination::Exited(0), _) => None,
        (Termination::Exited(_), failures @ [_, ..]) => failures
            .iter()
            .map(|failure| failure.name.clone())
            .find(|name| !name.as_deref().is_some_and(|name| ignored_names.contains(name))),
        _ => Some(None),
    };
    if let Some(test) = find_failure(&baseline) {
        return Err(Diagnostic::cannot_run(
            "plain `cargo test` fails with no fault in the source, so it can confirm no verdict",
        )
        .cause(test.map_or_else(
            || faultseed_model::libtest::truncate_output(&session.redactor.redact(&baseline.output)),
            |test| format!("`{test}` fails"),
        ))
        .help("fix or exclude that test, run `cargo faultseed run` again, then audit"));
    }

    let test_timeout = Some((baseline.elapsed * 10).max(Duration::from_secs(5)));
    let build_options = BuildOptions {
        test: None,
        incremental: true,
        timeout: Some((first_build.elapsed * 10).max(Duration::from_secs(30))),
    };
    let mut outcomes = Vec::new();
    for fault in faults {
        session.reporter.emit_progress(outcomes.len(), faults.len());
        let file = record.file(fault.file);
        copy.write_sources(&[(&file.path, &fault.apply(&file.text))])?;
        let build = copy.build_tests(build_options, &sandbox)?;
        let outcome = match build.is_success() {
            true => find_failure(&run_tests(&copy, &sandbox, excluded_tests.is_empty(), test_timeout)?)
                .map_or(AuditOutcome::Passes, |test| AuditOutcome::Fails { test }),
            false => AuditOutcome::BuildFails {
                error: session.redactor.redact(build.rendered_errors.lines().next().unwrap_or_default()).into(),
            },
        };
        outcomes.push(
            sandbox.take_refusal().map_or(outcome, |refusal| AuditOutcome::Refused { operation: refusal.to_string() }),
        );
    }
    Ok(outcomes)
}
