//! The only loop that makes a new instrumented build.
//!
//! ```text
//! Build -> Baseline -> last stage (evaluation, or nothing for coverage)
//!   ^--------+  Rebuild(cause)
//! ```
//!
//! If the build compiles modules that the plan lacks, the machine stops, and its caller starts one for the revised plan.

use super::baseline::{BaselineStage, TestedBuild};
use super::build::run_build_stage;
use super::build_config::{BuildConfig, RebuildCause, StubPolicy, Transition};
use super::context::{BuildContext, PlanAttempt};
use crate::instrumentation::Instrumentation;
use crate::optimization::Optimization;

use crate::policy::timeouts::TimeBudget;
use crate::rebuild::RebuildCopy;
use crate::selection::FaultSelection;
use faultseed_build::{Build, DoctestMerging};
use faultseed_model::Diagnostic;
use faultseed_model::event::Event;

pub struct StateMachine<'run> {
    pub context: &'run BuildContext<'run>,
    /// None if only coverage is measured.
    selection: Option<&'run FaultSelection<'run>>,
    pub config: BuildConfig,
    pub instrumentation: Instrumentation<'run>,
    pub budget: Option<TimeBudget>,

    pub rebuild_copies: Vec<RebuildCopy<'run>>,
    /// A build has succeeded, so `config.rolled_back` is not due to an error in the user's code.
    pub has_built: bool,
}

enum State<'run> {
    Build,
    Baseline(Box<Build>),
    LastStage(Box<TestedBuild<'run>>),
}

impl<'run> StateMachine<'run> {
    /// Takes the rollbacks and `incremental` from `config`, and derives the other settings.
    pub fn new(
        context: &'run BuildContext<'run>,
        selection: Option<&'run FaultSelection<'run>>,
        mut config: BuildConfig,
    ) -> Self {
        let project = context.session.project;
        let is_enabled = |optimization| project.tests.optimizations.contains(optimization);
        if is_enabled(Optimization::DoctestMerging)
            && !context.plan.files.iter().any(|file| file.has_merge_sensitive_doctest)
        {
            config.doctest_merging = DoctestMerging::select_fastest(&project.workspace, &project.selection);
        }
        if !is_enabled(Optimization::DevDependencyStubs) {
            config.stubs = StubPolicy::Disabled;
        }

        config.rolled_back.extend(&context.inherited_rollbacks);
        config.site_limit = selection.map_or(0, FaultSelection::get_initial_site_limit);
        let faults =
            selection.map(|selection| selection.list_faults_to_instrument(config.site_limit)).unwrap_or_default();
        StateMachine {
            context,
            selection,
            config,
            instrumentation: Instrumentation::new(&context.plan, &faults),
            budget: None,

            rebuild_copies: Vec::new(),
            has_built: false,
        }
    }

    pub fn run_stages<T>(
        &mut self,
        run_last_stage: impl FnOnce(&mut Self, TestedBuild<'run>) -> Result<T, Diagnostic>,
    ) -> Result<PlanAttempt<T>, Diagnostic> {
        let (session, no_faults) = (self.context.session, FaultSelection::default());
        let (workspace, has_faults) = (session.project.workspace.name(), self.selection.is_some());
        if self.context.revision_count == 0 {
            session.reporter.events.emit(Event::BuildStarted { workspace, has_faults });
        }
        let mut state = State::Build;
        loop {
            let selection = self.selection.unwrap_or(&no_faults);
            let transition = match state {
                State::Build => run_build_stage(self.context, selection, &self.instrumentation, &mut self.config)?
                    .map(Box::new)
                    .map(State::Baseline),
                State::Baseline(build) => {
                    if let Some(revision) = self.context.find_plan_revision(&build, &self.config.rolled_back) {
                        return Ok(PlanAttempt::Outdated(revision));
                    }
                    self.run_baseline_stage(selection, *build)?.map(Box::new).map(State::LastStage)
                }
                State::LastStage(tested) => return run_last_stage(self, *tested).map(PlanAttempt::Finished),
            };
            state = match transition {
                Transition::Continue(next) => next,
                Transition::Rebuild(cause) => {
                    self.prepare_rebuild(selection, cause);
                    State::Build
                }
            };
        }
    }

    fn run_baseline_stage(
        &mut self,
        selection: &FaultSelection<'run>,
        build: Build,
    ) -> Result<Transition<TestedBuild<'run>>, Diagnostic> {
        self.has_built = true;
        let mut faults =
            self.context.list_viable_faults(selection, &self.instrumentation, &self.config.rolled_back, &build);
        faults.retain(|fault| !selection.is_in_other_shard(*fault));

        let stage = BaselineStage {
            context: self.context,
            instrumentation: &self.instrumentation,
            config: &self.config,
            coverage_only: self.selection.is_none(),
        };
        stage.run_stage(build, faults, &mut self.rebuild_copies)
    }

    fn prepare_rebuild(&mut self, selection: &FaultSelection<'run>, cause: RebuildCause) {
        tracing::info!(?cause, "building again");
        let needs_more_faults = cause == RebuildCause::SampleTooSmall;
        self.config.apply_cause(cause);
        if needs_more_faults {
            let faults = selection.list_faults_to_instrument(self.config.site_limit);
            self.instrumentation = Instrumentation::new(&self.context.plan, &faults);
        }
    }
}
