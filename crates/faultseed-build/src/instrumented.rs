//! The instrumented build, which contains all faults (mutant schemata).

use crate::cargo::{self, CargoContext};
use crate::doctests::{DoctestCollector, Doctests};
use crate::external_inputs::{ExternalInputs, invalidate_outdated_crates};
use crate::files;
use crate::import::DependencyImport;
use crate::overlay::{InstrumentedSources, Overlay, get_overlay_root};
use crate::runtime::RuntimeCompilation;
use crate::shared_runtime::compile_shared_libraries;
use crate::stringified::find_stringified_slots;
use crate::stubs::{StubSearch, clear_cached_stubs};
use crate::targets::{TargetKind, format_target_flag, has_libtest_harness};
use crate::toolchain::Toolchain;
use crate::units::{CompilationUnits, UnitCfg, format_feature_option, select_crate_sources};
use crate::unswitched::UnswitchedFiles;
use crate::work_directory::WorkDirectory;
use crate::workspace::{Workspace, get_package_directory};
use crate::workspace_copy::WorkspaceCopy;
use crate::wrapper::launch::{create_invocation, hash_environment};
use crate::wrapper::protocol::{
    BuildMode, CargoRun, DoctestMerging, InstrumentedConfig, STUB_STAMP, TestLaunch, WrapperConfig, WrapperDirectory,
    WrapperEvent,
};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Artifact, BuildScript, Message, Package, PackageId};
use faultseed_model::launch::{CommandRunner, Harness, Termination, TestBinary, estimate_parallel_time};
use faultseed_model::seeding::{InsertionKey, Slot};
use faultseed_model::{CargoSelection, Diagnostic, Digest, normalize_path};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct BuildRequest<'run> {
    pub sources: InstrumentedSources<'run>,
    /// The insertions to omit from `sources`.
    pub rolled_back: &'run HashSet<InsertionKey>,
    /// Write stubs for the dev-dependencies that no test uses. If false, every dev-dependency is compiled.
    pub dependency_stubs: bool,
    /// Copy the dependencies that the user's build directory has, instead of compiling them.
    pub reuse_dependencies: bool,
    /// Also build the examples as programs.
    pub examples: bool,
    /// The run includes doctests. Their dependencies are then compiled even if `doctests` is false, because a change
    /// to the set of stubs would make the next build recompile.
    pub has_doctests: bool,
    /// Compile the doctests in this build.
    pub doctests: bool,
    pub doctest_merging: DoctestMerging,
    /// Keep incremental compilation, which pays off with few faults.
    pub incremental: bool,
}

/// The result of one attempt to build.
pub struct BuildOutcome {
    /// The insertions that did not compile. Add them to [`BuildRequest::rolled_back`] for the next attempt.
    pub new_rollbacks: HashSet<InsertionKey>,
    /// At least one dev-dependency was stubbed, which can cause a failed build or a doctest that does not compile.
    pub used_stubs: bool,
    pub result: Result<Build, BuildFailure>,
}

/// Why cargo failed. Each variant holds the error to report if the caller does not retry.
#[derive(Clone, Debug)]
pub enum BuildFailure {
    /// An insertion was rolled back after cargo had started the dependents of its crate. `new_rollbacks` is not empty,
    /// and an attempt with them resumes where this one stopped.
    RestartRequired(Diagnostic),
    /// A member has a compile error that no insertion explains. The cause is in the user's code, in a stub, or in an
    /// insertion in another crate.
    UntracedError(Diagnostic),
    Other(Diagnostic),
}

impl From<BuildFailure> for Diagnostic {
    fn from(failure: BuildFailure) -> Diagnostic {
        let (BuildFailure::RestartRequired(error) | BuildFailure::UntracedError(error) | BuildFailure::Other(error)) =
            failure;
        error
    }
}

pub struct Build {
    /// The test binaries other than doctests, sorted by package, kind and target.
    pub test_binaries: Vec<TestBinary>,
    pub doctests: Doctests,
    /// The value of [`BuildRequest::doctest_merging`].
    pub doctest_merging: DoctestMerging,
    pub units: CompilationUnits,
    pub unswitched_files: UnswitchedFiles,
    pub external_inputs: ExternalInputs,
    /// The duration of the latest compilation of each instrumented crate, which may be from an earlier run.
    pub compile_times: Vec<Duration>,
    pub doctest_time: Duration,
    /// The slots of the insertions that a macro converted to a string.
    pub stringified_slots: BTreeSet<Slot>,
}

impl Build {
    /// Estimates the time to recompile all members and doctests with `job_count` parallel jobs.
    pub fn estimate_rebuild_time(&self, job_count: usize) -> Duration {
        estimate_parallel_time(self.compile_times.iter().copied(), job_count) + self.doctest_time
    }
}

pub struct Builder<'run> {
    cargo: CargoContext<'run>,
    work_directory: &'run WorkDirectory,
    wrapper: WrapperDirectory,
    runner: &'run dyn CommandRunner,
    runtime: RuntimeCompilation,
}

/// The state that the cargo commands of one attempt share.
struct BuildAttempt<'build> {
    builder: &'build Builder<'build>,
    copy: &'build WorkspaceCopy,
    request: BuildRequest<'build>,
    stubbed_packages: &'build BTreeSet<Utf8PathBuf>,
    import: DependencyImport<'build>,
    debug_info: bool,
}

impl<'run> Builder<'run> {
    /// Starts compiling the runtime in the background.
    pub fn new(
        workspace: &'run Workspace,
        selection: &'run CargoSelection,
        toolchain: &'run Toolchain,
        work_directory: &'run WorkDirectory,
        runner: &'run dyn CommandRunner,
    ) -> Result<Builder<'run>, Diagnostic> {
        Ok(Builder {
            cargo: CargoContext { workspace, selection, toolchain },
            work_directory,
            wrapper: WrapperDirectory::new(work_directory.wrapper_directory()),
            runner,
            runtime: RuntimeCompilation::start(work_directory, toolchain)?,
        })
    }

    /// Makes one attempt to build the tests in `copy`. `Err` means an I/O error or an interruption, not a failed build.
    pub fn build(&self, copy: &mut WorkspaceCopy, request: BuildRequest<'_>) -> Result<BuildOutcome, Diagnostic> {
        let Builder { cargo, work_directory, .. } = *self;
        let stubbed_packages = self.select_stubs(copy, request)?;
        let debug_info = request.sources.may_capture_backtraces();
        let has_shared_runtime = cargo.workspace.has_several_dylibs();
        if has_shared_runtime {
            self.runtime.join()?;
            compile_shared_libraries(cargo.toolchain, &self.runtime.libraries.target)?;
        }
        // The runtime path identifies the toolchain.
        let flags = [debug_info, has_shared_runtime].map(u8::from);
        let settings_hash = Digest::from_parts([self.runtime.libraries.target.as_str().as_bytes(), &flags]);
        let list_crate_sources =
            &|| self.wrapper.read_crate_inputs().into_iter().flatten().filter_map(|inputs| inputs.sources).collect();
        let (workspace, sources) = (cargo.workspace, request.sources);
        let overlay = Overlay { work_directory, workspace, sources, settings_hash, list_crate_sources };
        overlay.write_files(copy, request.rolled_back)?;
        let (user_directory, build_directory) = (cargo.workspace.get_build_directory(), work_directory.build());
        let import = DependencyImport {
            source_directory: request.reuse_dependencies.then_some(&user_directory),
            build_directory: &build_directory,
            copy_root: copy.root(),
            toolchain: cargo.toolchain,
        };
        import.remove_if_disabled()?;
        cargo::create_test_temp(&build_directory, cargo.toolchain)?;

        let attempt =
            BuildAttempt { builder: self, copy, request, stubbed_packages: &stubbed_packages, import, debug_info };
        self.wrapper.install(&attempt.create_wrapper_config(true))?;
        invalidate_outdated_crates(&self.wrapper.read_crate_inputs()?)?;
        let result = attempt.build_tests();
        let events = self.wrapper.read_events();
        // This also removes the test launches, which contain environment values, from the event log.
        self.wrapper.install(&attempt.create_wrapper_config(false))?;

        let new_rollbacks = collect_rollbacks(&events?, request.rolled_back);
        let result = result?.map_err(|run| attempt.classify_failure(&run, !new_rollbacks.is_empty()));
        if matches!(result, Ok(_) | Err(BuildFailure::RestartRequired(_)))
            && !request.sources.has_exported_insertion(&new_rollbacks)
        {
            overlay.commit_stamps(&(request.rolled_back | &new_rollbacks))?;
        }
        if result.is_ok() {
            copy.keep_generated()?;
        }
        Ok(BuildOutcome { new_rollbacks, used_stubs: !stubbed_packages.is_empty(), result })
    }

    /// Records that the stubs broke the build. Later builds, in later runs too, use no stub until the manifests, the
    /// selection or the references to dev-dependencies change.
    pub fn record_stub_failure(&self) -> Result<(), Diagnostic> {
        Ok(clear_cached_stubs(self.work_directory)?)
    }

    /// Returns the directories of the packages to stub, and updates the stamp that their stubs depend on.
    fn select_stubs(
        &self,
        copy: &WorkspaceCopy,
        request: BuildRequest<'_>,
    ) -> Result<BTreeSet<Utf8PathBuf>, Diagnostic> {
        let BuildRequest { sources, examples, has_doctests, .. } = request;
        let mut directories = BTreeSet::new();
        if request.dependency_stubs {
            let search = StubSearch { cargo: self.cargo, sources, builds_examples: examples, has_doctests };
            directories = search.find_unused_packages(self.work_directory, copy.root(), self.runner)?;
        }
        directories.iter().for_each(|directory| tracing::debug!(%directory, "stubbing unused package"));
        files::write_json(&self.work_directory.stamp_directory().join(STUB_STAMP), &directories)?;
        Ok(directories)
    }
}

impl<'build> BuildAttempt<'build> {
    fn create_wrapper_config(&self, is_build_running: bool) -> WrapperConfig {
        let Builder { cargo: CargoContext { workspace, toolchain, .. }, work_directory, .. } = *self.builder;
        let members = workspace.members().iter();
        let mode = BuildMode::Instrumented(InstrumentedConfig {
            is_build_running,
            inherited_variables: if is_build_running { hash_environment() } else { Default::default() },
            rustc: toolchain.rustc.clone(),
            rustc_version: toolchain.version.clone(),
            work_directory: work_directory.home().into(),
            copy_root: self.copy.root().into(),
            copy_base: self.copy.base().into(),
            overlay_root: get_overlay_root(work_directory, self.copy),
            members: members.map(|member| (self.get_copied_directory(member), member.name.to_string())).collect(),
            declared_files: if is_build_running {
                self.request.sources.list_declared_files()
            } else {
                Default::default()
            },
            runtime: self.builder.runtime.libraries.clone(),
            has_shared_runtime: workspace.has_several_dylibs(),
            incremental: self.request.incremental,
        });
        WrapperConfig {
            doctest_merging: self.request.doctest_merging,
            stubbed_packages: self.stubbed_packages.clone(),
            debug_info: self.debug_info,
            ..WrapperConfig::new(toolchain, mode)
        }
    }

    fn get_copied_directory(&self, member: &Package) -> Utf8PathBuf {
        let path = files::to_relative_path(get_package_directory(member), self.builder.cargo.workspace.root());
        normalize_path(&self.copy.root().join(path))
    }

    /// Runs `cargo test` with a runner that records each test launch instead of executing it.
    fn run_cargo(&self, arguments: &[impl AsRef<str>]) -> Result<CargoRun, Diagnostic> {
        let Builder { cargo, work_directory, wrapper, runner, .. } = self.builder;
        let mut command = cargo.create_test_command(self.copy.root(), &work_directory.build());
        command.arguments.push("--message-format=json-render-diagnostics".into());
        command.arguments.extend(arguments.iter().map(|argument| argument.as_ref().to_owned()));
        wrapper.set_compilers(&mut command);
        wrapper.set_runner(&mut command, cargo.toolchain);
        let run = self.import.run_cargo(wrapper, || wrapper.run_command(*runner, &command, None))?;
        self.builder.runtime.join()?;
        Ok(run)
    }

    /// The inner `Err` is the cargo command that failed.
    fn build_tests(&self) -> Result<Result<Build, CargoRun>, Diagnostic> {
        let Builder { cargo, work_directory, ref wrapper, runner, .. } = *self.builder;
        // Only `cargo test` without target flags builds the examples as programs, and it would also run the doctests.
        if self.request.examples && cargo.selection.targets.is_empty() {
            let run = self.run_cargo(&["--no-run"])?;
            if !run.0.is_success() {
                return Ok(Err(run));
            }
        }
        let (process, events) = self.run_cargo(&cargo.selection.compiled_targets())?;
        if !process.is_success() {
            return Ok(Err((process, events)));
        }
        let mut units = CompilationUnits::new(cargo.toolchain);
        let (artifacts, scripts) = self.parse_artifacts(&process.output, &mut units);
        let mut compiled = self.list_compiled_artifacts(&process.output);
        let has_proc_macro = compiled.iter().any(|artifact| artifact.target.is_proc_macro());
        let launches = events.iter().filter_map(WrapperEvent::as_test_launch);
        let mut test_binaries = Vec::from_iter(launches.filter_map(|launch| self.create_binary(launch, &artifacts)));
        test_binaries.sort_by_cached_key(|binary| (binary.package.clone(), binary.kind, binary.target.clone()));

        // The doctest command may recompile a crate with a newer input than the test binaries were built with.
        let mut used_crates = wrapper.read_current_crate_inputs()?;
        let doctest_start = Instant::now();
        let mut doctests = Doctests::default();
        if self.request.doctests && cargo.workspace.iter_targets(cargo.selection).any(|target| target.doctest) {
            let collector = DoctestCollector { cargo, wrapper, copy_root: self.copy.root(), runner };
            files::clear_directory(&work_directory.doctests())?;
            let (process, events) = self.run_cargo(&collector.create_cargo_arguments())?;
            // The runner fails each doctest on purpose, so the exit code does not indicate whether the build succeeded.
            let is_built = |message| matches!(message, Message::BuildFinished(build) if build.success);
            if !cargo::parse_messages(&process.output).any(is_built) {
                return Ok(Err((process, events)));
            }
            self.parse_artifacts(&process.output, &mut units);
            compiled.extend(self.list_compiled_artifacts(&process.output));
            doctests = collector.collect_doctests(&process.output, &events)?;
        }
        let crates = wrapper.read_current_crate_inputs()?;
        used_crates.extend_from_slice(&crates);
        let sources = select_crate_sources(&compiled, &crates);
        units.add_sources(cargo.workspace, self.copy.root(), &sources);
        let mut stringified_slots = BTreeSet::new();
        if self.request.sources.has_insertions_in_macros() {
            let programs = artifacts.iter().filter_map(|(_, artifact)| artifact.executable.as_deref());
            let doctest_programs = doctests
                .binaries
                .iter()
                .map(|binary| Utf8Path::new(&binary.invocation.program))
                .filter(|path| path.is_file());
            stringified_slots = find_stringified_slots(programs.chain(doctest_programs))?;
        }
        Ok(Ok(Build {
            stringified_slots,
            test_binaries,
            doctests,
            doctest_merging: self.request.doctest_merging,
            units,
            unswitched_files: UnswitchedFiles::new(
                cargo.workspace,
                cargo.selection,
                self.request.sources.plans,
                &sources,
            ),
            external_inputs: ExternalInputs::new(work_directory, &used_crates, &scripts, has_proc_macro),
            compile_times: crates.iter().map(|inputs| inputs.compile_time).collect(),
            doctest_time: doctest_start.elapsed(),
        }))
    }

    /// Returns the artifacts in `output` that are not stubs.
    fn list_compiled_artifacts(&self, output: &str) -> Vec<Artifact> {
        let is_stub = |manifest: &Utf8Path| manifest.parent().is_some_and(|path| self.stubbed_packages.contains(path));
        let to_artifact = |message| match message {
            Message::CompilerArtifact(artifact) if !is_stub(&artifact.manifest_path) => Some(artifact),
            _ => None,
        };
        cargo::parse_messages(output).filter_map(to_artifact).collect()
    }

    fn classify_failure(&self, (process, events): &CargoRun, has_new_rollbacks: bool) -> BuildFailure {
        let error = create_build_error(&process.output, self.copy.root(), self.builder.cargo.workspace.root());
        if has_new_rollbacks && events.contains(&WrapperEvent::RestartRequired) {
            BuildFailure::RestartRequired(error)
        } else if process.termination == Termination::Exited(101) && events.contains(&WrapperEvent::UntracedError) {
            BuildFailure::UntracedError(error)
        } else {
            BuildFailure::Other(error)
        }
    }

    /// Adds the members' crates in `output` to `units`. Returns their artifacts, and the build scripts that are not stubs.
    fn parse_artifacts(
        &self,
        output: &str,
        units: &mut CompilationUnits,
    ) -> (Vec<(&'build Package, Artifact)>, Vec<BuildScript>) {
        let members: HashMap<Utf8PathBuf, &Package> = (self.builder.cargo.workspace.members().iter())
            .map(|member| (self.get_copied_directory(member), member))
            .collect();
        let mut script_options: HashMap<PackageId, Vec<String>> = HashMap::new();
        let (mut artifacts, mut scripts, mut stubbed_ids) = (Vec::new(), Vec::new(), HashSet::new());
        for message in cargo::parse_messages(output) {
            match message {
                Message::CompilerArtifact(artifact) => match artifact.manifest_path.parent() {
                    Some(directory) if self.stubbed_packages.contains(directory) => {
                        stubbed_ids.insert(artifact.package_id);
                    }
                    Some(directory) => artifacts.extend(members.get(directory).map(|member| (*member, artifact))),
                    None => {}
                },
                Message::BuildScriptExecuted(script) => {
                    let options =
                        script.cfgs.iter().map(|option| option.split('=').map(str::trim).collect::<Vec<_>>().join("="));
                    script_options.entry(script.package_id.clone()).or_default().extend(options);
                    scripts.push(script);
                }
                _ => {}
            }
        }
        scripts.retain(|script| !stubbed_ids.contains(&script.package_id));
        for (package, artifact) in &artifacts {
            let flags = [
                ("test", artifact.profile.test),
                ("debug_assertions", artifact.profile.debug_assertions),
                ("proc_macro", artifact.target.is_proc_macro()),
            ];
            let options = (artifact.features.iter().map(format_feature_option))
                .chain(script_options.get(&artifact.package_id).into_iter().flatten().cloned())
                .chain(flags.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| (*name).to_owned()));
            let root = files::to_relative_path(&normalize_path(&artifact.target.src_path), self.copy.root());
            units.add_unit(&package.name, root, UnitCfg { options: options.collect(), is_complete: true });
        }
        (artifacts, scripts)
    }

    fn create_binary(&self, launch: &TestLaunch, artifacts: &[(&Package, Artifact)]) -> Option<TestBinary> {
        let (package, artifact) =
            artifacts.iter().find(|(_, artifact)| artifact.executable.as_ref() == Some(&launch.program))?;
        let harness = if has_libtest_harness(package, &artifact.target) {
            Harness::Libtest
        } else {
            Harness::Opaque { name: String::new(), should_fail: false }
        };
        Some(TestBinary {
            package: package.name.to_string(),
            target: format_target_flag(&artifact.target),
            kind: TargetKind::from_target(&artifact.target).to_test_kind(),
            harness,
            invocation: create_invocation(launch, self.builder.cargo.toolchain),
        })
    }
}

/// Logs and returns the insertions that `events` rolled back and that are not in `known`.
fn collect_rollbacks(events: &[WrapperEvent], known: &HashSet<InsertionKey>) -> HashSet<InsertionKey> {
    let mut keys = HashSet::new();
    for event in events {
        if let WrapperEvent::Rollback { key, file, kind, message } = event
            && !known.contains(key)
            && keys.insert(*key)
        {
            tracing::debug!(%file, ?kind, rustc_message = message, "rolled back insertion");
        }
    }
    keys
}

fn create_build_error(output: &str, copy_root: &Utf8Path, checkout_root: &Utf8Path) -> Diagnostic {
    // Cargo has no JSON message for an unknown feature or profile.
    const USAGE_ERRORS: [&str; 5] = [
        "does not contain this feature",
        "does not contain these features",
        "contains this feature",
        "contains these features",
        "` is not defined",
    ];
    let errors = cargo::extract_errors(&cargo::render_output(output), copy_root, checkout_root);
    // `fork` and `pthread_create` fail with `EAGAIN` at the limit.
    if errors.contains("Resource temporarily unavailable") {
        return Diagnostic::cannot_run("the build reached the limit on the number of processes and threads")
            .cause(errors)
            .help("raise `ulimit -u` or the cgroup's `pids.max`, or lower `--jobs`");
    }
    if errors.lines().next().is_some_and(|line| USAGE_ERRORS.iter().any(|pattern| line.contains(pattern))) {
        return Diagnostic::usage("cargo rejects these flags")
            .cause(errors)
            .help("pass flags that `cargo test` accepts");
    }
    Diagnostic::cannot_run("the tests do not build, even with no fault seeded")
        .cause(errors)
        .help("make `cargo test --no-run` pass with the same flags, then run again")
}
