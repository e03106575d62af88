//! Runs tests of one binary in one process.

use super::profile::{Concurrency, TestProfile, Threads};

use super::test_run::TestRun;
use crate::config::TestConfig;
use crate::inputs::{InputHasher, hash_path};
use crate::layout::BuildLayout;
use crate::optimization::Optimization;
use crate::policy::sandbox::{Access, AccessRights, SandboxPaths};
use camino::Utf8PathBuf;
use faultseed_exec::{
    Capabilities, Executor, HangDetection, Limits, ReadKind, Recording, SlotLayout, StartMode, TestRequest, TestResult,
};
use faultseed_model::launch::{Harness, Invocation, Termination, TestBinary};
use faultseed_model::{CargoSelection, Diagnostic, Redactor, libtest};
use std::sync::{Arc, PoisonError, RwLock};

/// The files that all tests share: the workspace copy and `CARGO_TARGET_TMPDIR`.
pub trait SharedFiles: Sync {
    /// The paths that differ from their original state.
    fn list_changes(&self) -> Result<Vec<Utf8PathBuf>, Diagnostic>;
    fn restore_files(&self) -> Result<(), Diagnostic>;
}

/// What stays the same for all instrumented builds of a run.
pub struct RunnerConfig<'run> {
    pub executor: &'run dyn Executor,
    pub tests: &'run TestConfig,
    pub selection: &'run CargoSelection,
    pub redactor: &'run Redactor,
    pub sandbox_paths: SandboxPaths,
    pub shared_memory_directory: Utf8PathBuf,
    /// The workspace root in the copy.
    pub copy_root: Utf8PathBuf,
    pub shared_files: &'run dyn SharedFiles,
    pub input_hasher: &'run InputHasher,
    /// Test binaries start through a target runner, so a test's own process cannot be told from a child.
    pub has_target_runner: bool,
    /// A test may call `exit`, which ends all tests of its binary.
    pub may_exit: bool,
}

#[derive(Clone, Copy)]
pub struct RunOptions {
    pub is_sandboxed: bool,
    pub concurrency: Concurrency,
    pub start_mode: StartMode,
    pub recording: Recording,
    pub limits: Limits,
    pub hang_detection: Option<HangDetection>,
    pub fail_fast: bool,
}

pub struct TestRunner<'run> {
    pub config: RunnerConfig<'run>,
    pub binaries: &'run [TestBinary],
    pub layout: &'run BuildLayout,
    pub capabilities: Capabilities,
    slot_layout: Arc<SlotLayout>,
    /// Held for writing by an exclusive run, and for reading by any other.
    exclusive_lock: RwLock<()>,
}

impl<'run> TestRunner<'run> {
    pub fn new(
        config: RunnerConfig<'run>,
        binaries: &'run [TestBinary],
        layout: &'run BuildLayout,
    ) -> TestRunner<'run> {
        let slot_layout =
            Arc::new(SlotLayout { directory: config.shared_memory_directory.clone(), slot_count: layout.slot_count });
        let capabilities = config.executor.capabilities();
        TestRunner { config, binaries, layout, capabilities, slot_layout, exclusive_lock: RwLock::new(()) }
    }

    pub fn is_enabled(&self, optimization: Optimization) -> bool {
        self.config.tests.optimizations.contains(optimization)
    }

    /// The names of the tests of `binary` that the user's arguments select. None if it cannot list them.
    pub fn list_tests(&self, binary: usize) -> Result<Option<Vec<String>>, Diagnostic> {
        let arguments = &self.config.selection.test_arguments;
        let mut invocation = self.binaries[binary].invocation.clone();
        invocation.arguments.extend(arguments.iter().cloned().chain(["--list".into()]));
        let request = TestRequest {
            invocation,
            sandbox: Some(
                self.config
                    .sandbox_paths
                    .create_policy(&AccessRights { access: Access::Shared, ..AccessRights::default() }, false),
            ),
            slot_layout: Some(Arc::clone(&self.slot_layout)),
            ..TestRequest::default()
        };
        let process = self.config.executor.run_tests(&request)?.process;
        if process.is_success() {
            return Ok(Some(libtest::parse_test_list(&process.output).map(str::to_owned).collect()));
        }
        match process.output.lines().find_map(|line| line.strip_prefix("error: ")) {
            Some(error) if !arguments.is_empty() => Err(Diagnostic::usage("the tests refuse the arguments after `--`")
                .cause(error)
                .help("pass what `cargo test --` accepts")),
            _ => Ok(None),
        }
    }

    /// Whether `--test-threads=1` or `RUST_TEST_THREADS=1` applies to `binary`.
    pub fn is_single_threaded(&self, binary: &TestBinary) -> bool {
        const VARIABLE: &str = "RUST_TEST_THREADS";
        let mut words = self.config.selection.test_arguments.iter().flat_map(|argument| argument.split('='));
        let from_flag = words.find(|word| *word == "--test-threads").and_then(|_| words.next()).map(str::to_owned);
        let from_variable =
            || binary.invocation.environment.get(VARIABLE).cloned().unwrap_or_else(|| std::env::var(VARIABLE).ok());
        from_flag.or_else(from_variable).is_some_and(|count| count.trim() == "1")
    }

    pub fn run_test(&self, profile: &TestProfile, options: RunOptions) -> Result<TestRun, Diagnostic> {
        let binary = &self.binaries[profile.binary];
        let mut invocation = self.create_invocation(profile);
        if !profile.needs_plain_start && self.is_enabled(Optimization::FrameworkShortcuts) {
            // The baseline's repeats are spawned, and so show whether a test depends on this setting.
            if options.start_mode != StartMode::Spawn {
                invocation.set_variable("PROPTEST_MAX_SHRINK_ITERS", "0");
            }
            // Insta would start cargo to find it.
            invocation.set_variable("INSTA_WORKSPACE_ROOT", &self.config.copy_root);
        }
        let can_fork = !profile.needs_plain_start
            && self.capabilities.fork_server
            && self.is_enabled(Optimization::ForkServer)
            && binary.harness == Harness::Libtest
            && binary.invocation.arguments.is_empty();
        // Without tracing, a refusal would go unnoticed, so a test gets all rights that are safe from the start.
        let untraced_rights = AccessRights { access: Access::BuildDirectory, ..AccessRights::default() };
        let rights = if self.capabilities.tracing { &profile.rights } else { &untraced_rights };
        let request = TestRequest {
            invocation,
            sandbox: options.is_sandboxed.then(|| self.config.sandbox_paths.create_policy(rights, true)),
            start_mode: if can_fork { options.start_mode } else { StartMode::Spawn },
            recording: options.recording,
            limits: options.limits,
            hang_detection: options.hang_detection,
            fail_fast: options.fail_fast,
            slot_layout: Some(Arc::clone(&self.slot_layout)),
        };
        let is_exclusive = options.concurrency == Concurrency::Exclusive || profile.is_exclusive();
        let parallel_result = if is_exclusive { None } else { self.try_run_in_parallel(&request)? };
        let result = parallel_result.map_or_else(|| self.run_exclusively(&request), Ok)?;
        let passed = match (&binary.harness, result.process.termination) {
            (Harness::Opaque { should_fail: true, .. }, termination) => {
                matches!(termination, Termination::Exited(1..) | Termination::Signalled)
            }
            (_, termination) => termination == Termination::Exited(0),
        };
        Ok(TestRun { passed, was_widened: false, result })
    }

    /// None if the result is void, because this test or a concurrent one changed the shared files.
    fn try_run_in_parallel(&self, request: &TestRequest) -> Result<Option<TestResult>, Diagnostic> {
        let _shared = self.exclusive_lock.read().unwrap_or_else(PoisonError::into_inner);
        let result = self.config.executor.run_tests(request)?;
        Ok((self.capabilities.tracing || self.config.shared_files.list_changes()?.is_empty()).then_some(result))
    }

    fn run_exclusively(&self, request: &TestRequest) -> Result<TestResult, Diagnostic> {
        let (_exclusive, files) =
            (self.exclusive_lock.write().unwrap_or_else(PoisonError::into_inner), self.config.shared_files);
        if !self.capabilities.tracing {
            files.restore_files()?;
        }
        let mut result = self.config.executor.run_tests(request)?;
        if !self.capabilities.tracing {
            let changes = files.list_changes()?.into_iter();
            result.left_files.extend(
                changes.map(|path| (path.clone().into(), hash_path(&path, ReadKind::Content).unwrap_or_default())),
            );
        }
        files.restore_files()?;
        Ok(result)
    }

    fn create_invocation(&self, profile: &TestProfile) -> Invocation {
        let binary = &self.binaries[profile.binary];
        let mut invocation = binary.invocation.clone();
        let user_arguments = self.config.selection.test_arguments.iter().cloned();
        match &binary.harness {
            Harness::Libtest if !profile.names.is_empty() => {
                let arguments = &mut invocation.arguments;
                arguments.extend(user_arguments.filter(|flag| flag == "--ignored" || flag == "--include-ignored"));
                arguments.extend((profile.threads == Threads::One).then(|| "--test-threads=1".into()));
                arguments.push("--exact".into());
                arguments.extend(profile.names.iter().cloned());
            }
            // A doctest takes no arguments.
            Harness::Opaque { name, .. } if !name.is_empty() => {}
            _ => invocation.arguments.extend(user_arguments),
        }
        if let Some(stack_bytes) = profile.stack_bytes {
            invocation.set_variable("RUST_MIN_STACK", stack_bytes.to_string());
        }
        invocation
    }
}
