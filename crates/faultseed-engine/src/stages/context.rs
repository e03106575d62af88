//! What all instrumented builds of a run share: the workspace copy, its faults, and the builder.

use super::build_config::{BuildConfig, StubPolicy};
use crate::cache::CacheKeys;
use crate::inputs::InputHasher;
use crate::instrumentation::{Instrumentation, RolledBack};
use crate::layout::BuildLayout;
use crate::optimization::Optimization;
use crate::parallel::lock;
use crate::plan::{FaultPlan, FaultRef};

use crate::request::Project;
use crate::runner::{RunnerConfig, SharedFiles, TestRunner};
use crate::selection::FaultSelection;
use crate::session::Session;
use camino::Utf8PathBuf;
use faultseed_build::{Build, BuildFailure, BuildOutcome, BuildRequest, Builder, InstrumentedSources, WorkspaceCopy};
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::launch::TestBinary;
use faultseed_model::seeding::InsertionKey;
use faultseed_model::{Diagnostic, Phase};
use faultseed_mutate::UndeclaredModules;
use std::sync::Mutex;

/// The name of the cache file with the [`UndeclaredModules`] of the last build.
pub const MODULE_CACHE_NAME: &str = "modules";

/// One revision suffices unless a macro declares other modules in each build. Any further modules are listed as unseeded.
const MAX_REVISION_COUNT: usize = 2;

/// The result of the stages for one plan.
pub enum PlanAttempt<T> {
    Finished(T),
    /// The build compiled other files than the plan has.
    Outdated(PlanRevision),
}

pub struct PlanRevision {
    undeclared_modules: UndeclaredModules,
    rolled_back: RolledBack,
}

pub struct BuildContext<'run> {
    pub session: &'run Session<'run>,
    pub plan: FaultPlan,
    pub builder: Builder<'run>,
    pub input_hasher: InputHasher,
    /// The number of times that `plan` has been replaced.
    pub revision_count: usize,
    /// The rollbacks of the builds of earlier plans.
    pub inherited_rollbacks: RolledBack,
    copy: Mutex<WorkspaceCopy>,
}

impl<'run> BuildContext<'run> {
    /// Copies the workspace and finds its faults, while rustc compiles the runtime.
    pub fn new(session: &'run Session<'run>, depth: CoverageDepth) -> Result<BuildContext<'run>, Diagnostic> {
        let (Project { workspace, selection, toolchain, own_files, .. }, directory) =
            (session.project, &session.work_directory);
        let builder = Builder::new(workspace, selection, toolchain, directory, &session.pool)?;
        let copy = WorkspaceCopy::sync(workspace, &directory.tree(), &directory.build(), own_files)?;
        let modules = session.get_cache_file(MODULE_CACHE_NAME).load_value().unwrap_or_default();
        let plan = FaultPlan::from_sources(workspace, selection, copy.root(), modules, depth);
        let mut ignored_paths = session.list_cargo_files();
        ignored_paths.extend([directory.home().into(), toolchain.sysroot.clone()]);
        let input_hasher = InputHasher::new(workspace.root(), copy.root(), copy.base(), &ignored_paths);
        let (copy, inherited_rollbacks) = (Mutex::new(copy), RolledBack::new());
        Ok(BuildContext { session, plan, builder, input_hasher, revision_count: 0, inherited_rollbacks, copy })
    }

    /// Compares the plan with the files that `build` compiled.
    pub fn find_plan_revision(&self, build: &Build, rolled_back: &RolledBack) -> Option<PlanRevision> {
        let undeclared_modules = self.plan.collect_undeclared_modules(&build.units);
        (undeclared_modules != self.plan.undeclared_modules && self.revision_count < MAX_REVISION_COUNT)
            .then(|| PlanRevision { undeclared_modules, rolled_back: rolled_back.clone() })
    }

    /// Plans again, and stores the undeclared modules, so that the next run builds once.
    pub fn revise_plan(&mut self, revision: PlanRevision) -> Result<(), Diagnostic> {
        let (Project { workspace, selection, .. }, modules) = (self.session.project, revision.undeclared_modules);
        tracing::info!(?modules, "planning again with the modules that macros declare");
        self.session.reporter.start_phase(Phase::Plan);
        self.session.get_cache_file(MODULE_CACHE_NAME).save_value(&modules)?;
        self.plan = FaultPlan::from_sources(workspace, selection, lock(&self.copy).root(), modules, self.plan.depth);
        self.inherited_rollbacks = revision.rolled_back;
        self.revision_count += 1;
        Ok(())
    }

    /// A build changes the keys if it generates files in the copy, such as a lockfile.
    pub fn compute_cache_keys(&self) -> CacheKeys {
        CacheKeys::new(
            self.session.project,
            &self.plan,
            lock(&self.copy).digests(),
            &self.session.compile_time_packages,
        )
    }

    pub fn run_build(
        &self,
        instrumentation: &Instrumentation<'_>,
        config: &BuildConfig,
        doctests: bool,
    ) -> Result<BuildOutcome, Diagnostic> {
        let project = self.session.project;
        // Only a test that starts an example needs it built, and that test must name the example or its directory.
        let examples = project.workspace.examples(&project.selection);
        let names_example = |literal: &String| {
            literal.contains("examples") || literal.contains("--example") || examples.contains(&literal.as_str())
        };
        let request = BuildRequest {
            sources: InstrumentedSources {
                roots: &self.plan.roots,
                plans: &self.plan.files,
                files: &instrumentation.files,
            },
            rolled_back: &config.rolled_back,
            dependency_stubs: config.stubs == StubPolicy::Enabled,
            reuse_dependencies: project.tests.optimizations.contains(Optimization::DependencyReuse),
            examples: !examples.is_empty() && self.plan.files.iter().flat_map(|file| &file.literals).any(names_example),
            has_doctests: project.tests.doctests,
            doctests: doctests && project.tests.doctests,
            doctest_merging: config.doctest_merging,

            incremental: config.incremental,
        };
        self.session.reporter.start_phase(Phase::Build);
        let (directory, events) = (self.session.work_directory.build(), self.session.reporter.events);
        let build = || self.builder.build(&mut lock(&self.copy), request);
        let outcome = faultseed_build::report_build_progress(&directory, &project.toolchain, events, build)?;
        if let (Ok(build), true) = (&outcome.result, request.doctests) {
            self.session.reporter.reassign_time(build.doctest_time, Phase::Doctests);
        }
        Ok(outcome)
    }

    /// Builds with `removed` rolled back too, and changes no setting. Bisections use it.
    pub fn run_trial_build(
        &self,
        instrumentation: &Instrumentation<'_>,
        config: &BuildConfig,
        removed: &[InsertionKey],
        doctests: bool,
    ) -> Result<Result<Build, BuildFailure>, Diagnostic> {
        let mut config = config.clone();
        config.rolled_back.extend(removed);
        loop {
            let outcome = self.run_build(instrumentation, &config, doctests)?;
            if !matches!(outcome.result, Err(BuildFailure::RestartRequired(_))) {
                return Ok(outcome.result);
            }
            config.rolled_back.extend(outcome.new_rollbacks);
        }
    }

    /// The faults of `selection` that `build` can switch on, in all shards together.
    pub fn list_viable_faults<'plan>(
        &self,
        selection: &FaultSelection<'plan>,
        instrumentation: &Instrumentation<'_>,
        rolled_back: &RolledBack,
        build: &Build,
    ) -> Vec<FaultRef<'plan>> {
        let mut ids = instrumentation.find_compile_time_faults(rolled_back);
        ids.extend(instrumentation.iter_viable_faults(rolled_back).map(|fault| fault.id));
        selection.list_viable_faults(|fault| ids.contains(&fault.id()) && self.plan.is_compiled(&build.units, fault))
    }

    pub fn with_runner<T>(&self, build: &Build, layout: &BuildLayout, work: impl FnOnce(&TestRunner<'_>) -> T) -> T {
        let session = self.session;
        let binaries: Vec<TestBinary> = [build.test_binaries.as_slice(), &build.doctests.binaries].concat();
        let directory = &session.work_directory;
        let config = RunnerConfig {
            executor: &session.pool,
            tests: &session.project.tests,
            selection: &session.project.selection,
            redactor: &session.redactor,
            sandbox_paths: session.get_sandbox_paths(vec![directory.tree(), directory.test_temp()], &directory.build()),
            shared_memory_directory: session.work_directory.shared_memory_directory(),
            copy_root: lock(&self.copy).root().into(),
            shared_files: self,
            input_hasher: &self.input_hasher,
            has_target_runner: !session.project.toolchain.runner.is_empty(),
            may_exit: self.plan.files.iter().any(|file| file.may_exit),
        };
        work(&TestRunner::new(config, &binaries, layout))
    }
}

impl SharedFiles for BuildContext<'_> {
    fn list_changes(&self) -> Result<Vec<Utf8PathBuf>, Diagnostic> {
        let temp_entries = self.session.work_directory.test_temp().read_dir_utf8().into_iter().flatten().flatten();
        Ok(lock(&self.copy).list_changes()?.into_iter().chain(temp_entries.map(|entry| entry.into_path())).collect())
    }

    fn restore_files(&self) -> Result<(), Diagnostic> {
        self.session.work_directory.clear_test_temp()?;
        lock(&self.copy).restore()
    }
}
