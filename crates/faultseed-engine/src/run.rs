//! One run, from the sources to the record. Start reading here.

use crate::cache::{CacheFile, CacheKeys, RunCache, Validity, WholeRunKey, hash_serialized};
use crate::coverage::add_coverage;
use crate::inputs::{Input, InputSnapshot};
use crate::plan::FaultPlan;
use crate::policy::timeouts::TimeBudget;
use crate::record::{add_sources, add_stale_comments, add_tests, create_record};
use crate::request::RunRequest;
use crate::selection::FaultSelection;
use crate::session::Session;
use crate::stages::{
    BuildConfig, BuildContext, EvaluationStage, FaultVerdicts, PlanAttempt, StateMachine, TestedBuild, count_catches,
};
use faultseed_build::ExternalInputs;
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::event::Event;
use faultseed_model::provenance::{EvaluationMethod, InvalidationReason, Provenance, SkipReason, VerdictOrigin};
use faultseed_model::{
    BaselineStatus, Completion, Diagnostic, DiagnosticKind, FaultId, Phase, RunRecord, Scope, Test, Verdict,
};
use std::collections::HashSet;

/// The record lacks the estimate, the comparison with earlier runs, and what only git knows.
pub struct RunOutput {
    pub record: RunRecord,
    /// All faults of the selected packages, also those that the run did not select.
    pub plan: FaultPlan,
}

pub fn run_faults(session: &Session<'_>, request: &RunRequest<'_>) -> Result<RunOutput, Diagnostic> {
    let cache_file = session.get_cache_file("verdicts");
    let (context, cache) = rayon::join(|| BuildContext::new(session, request.depth), || cache_file.load_value());
    let (mut context, mut cache): (_, RunCache) = (context?, cache.unwrap_or_default());
    let result = loop {
        match run_plan(&context, request, &mut cache, &cache_file) {
            Ok(PlanAttempt::Outdated(revision)) => context.revise_plan(revision)?,
            Ok(PlanAttempt::Finished(record)) => break Ok(record),
            Err(error) => break Err(error),
        }
    };
    request.filter.report_unused_rules(&context.plan);
    Ok(RunOutput { record: result?, plan: context.plan })
}

fn run_plan(
    context: &BuildContext<'_>,
    request: &RunRequest<'_>,
    cache: &mut RunCache,
    cache_file: &CacheFile,
) -> Result<PlanAttempt<RunRecord>, Diagnostic> {
    let selection = FaultSelection::new(&context.plan, request, |id| cache.was_missed(id))?;
    let keys = context.compute_cache_keys();
    let mut record = create_record(context.session.project);
    record.scope = describe_scope(record.scope, request, &context.plan, &selection, &keys);

    if !selection.faults.is_empty() || request.diff.is_none_or(|diff| diff.may_change_unmeasured_code(&context.plan)) {
        let mut run = Run::new(context, request, &selection, cache, &keys);
        let reused = run.reuse_record(&keys, &record).transpose().map(|result| result.map(PlanAttempt::Finished));
        let result = match reused.unwrap_or_else(|| run.compute_record(record)) {
            Ok(PlanAttempt::Finished(record)) => Ok(record),
            Ok(outdated) => return Ok(outdated),
            Err(error) => Err(error),
        };
        // Whatever stopped the run, the verdicts so far save time in the next one.
        run.store_build_state();
        let result = result.map(|record| cache.update_seen_misses(record));
        cache.remove_obsolete_faults(&context.plan);
        let save_result = cache_file.save_value(cache);
        record = result?;
        save_result?;
        add_stale_comments(&mut record, &context.plan);
    }
    Ok(PlanAttempt::Finished(record))
}

fn describe_scope(
    scope: Scope,
    request: &RunRequest<'_>,
    plan: &FaultPlan,
    selection: &FaultSelection<'_>,
    keys: &CacheKeys,
) -> Scope {
    let ids = Vec::from_iter(selection.faults.iter().map(|fault| fault.id()));
    let is_full_depth = request.depth == CoverageDepth::Full;
    Scope {
        rebuilds: request.rebuilds,
        seed: request.seed,
        sample: request.sample,
        shard: request.shard,
        only_missed: request.only_missed,
        since: request.diff.map(|diff| diff.get_name()),
        filtered: request.only_missed || plan.iter_faults().any(|fault| !request.filter.matches_fault(fault)),
        fingerprint: hash_serialized(&(keys.hash_shared_inputs(), is_full_depth, request.full_matrix, ids)),
        ..scope
    }
}

struct Run<'cache, 'run> {
    request: &'run RunRequest<'run>,
    selection: &'run FaultSelection<'run>,
    machine: StateMachine<'run>,
    cache: &'cache mut RunCache,
}

impl<'cache, 'run> Run<'cache, 'run> {
    fn new(
        context: &'run BuildContext<'run>,
        request: &'run RunRequest<'run>,
        selection: &'run FaultSelection<'run>,
        cache: &'cache mut RunCache,
        keys: &CacheKeys,
    ) -> Self {
        let mut config = BuildConfig { incremental: request.diff.is_some(), ..BuildConfig::default() };
        if request.fresh {
            selection.faults.iter().for_each(|fault| cache.remove_verdict(fault.id()));
            cache.invalidate_verdicts(InvalidationReason::Untracked);
            cache.whole_run_key = None;
        } else {
            config.rolled_back = cache.get_rollbacks(&context.plan, keys.environment.compile);
        }
        let mut machine = StateMachine::new(context, Some(selection), config);
        machine.budget = request.budget.map(|duration| TimeBudget { started: request.started, duration });

        Run { request, selection, machine, cache }
    }

    /// The stored record of the last run, if no input has changed since. `current` provides the scope and start time.
    fn reuse_record(&mut self, keys: &CacheKeys, current: &RunRecord) -> Result<Option<RunRecord>, Diagnostic> {
        let StateMachine { context, instrumentation, config, .. } = &self.machine;
        let inputs = hash_serialized(&(keys, &current.scope));
        let Some(key) = self
            .cache
            .whole_run_key
            .take()
            .filter(|key| key.inputs == inputs && context.input_hasher.is_current(&key.test_inputs))
        else {
            return Ok(None);
        };
        // Only a build shows whether anything outside the workspace has changed. It need not cover the doctests.
        if let Some(external_inputs) = key.external_inputs {
            let build = context.run_trial_build(instrumentation, config, &[], false)?;
            if !build.is_ok_and(|build| build.external_inputs.digest == external_inputs) {
                return Ok(None);
            }
        }
        let stored: Option<(WholeRunKey, RunRecord)> = context.session.get_cache_file("record").load_value();
        let Some((_, mut record)) = stored.filter(|(stored_key, _)| *stored_key == key) else { return Ok(None) };
        tracing::info!("no input has changed; the last record is reused");
        context.session.reporter.events.emit(Event::RunReused);
        self.cache.whole_run_key = Some(key);
        record.started_at = current.started_at;
        for provenance in record.faults.iter_mut().filter_map(|fault| fault.provenance.as_mut()) {
            (provenance.origin, provenance.invalidation) = (VerdictOrigin::Cache, None);
        }
        Ok(Some(record))
    }

    fn compute_record(&mut self, mut record: RunRecord) -> Result<PlanAttempt<RunRecord>, Diagnostic> {
        let (context, request, selection) = (self.machine.context, self.request, self.selection);
        let session = context.session;
        let record_file = session.get_cache_file("record");
        record_file.remove_file();
        let cache = &mut *self.cache;
        let attempt = self.machine.run_stages(|machine, mut tested| {
            validate_inputs(&context.plan, selection, &tested, &record.scope)?;
            let mut unprobed = machine.instrumentation.list_unprobed_functions(&machine.config.rolled_back);
            let unswitched =
                context.plan.files.iter().filter(|file| tested.build.unswitched_files.contains(&file.path));
            unprobed.extend(unswitched.flat_map(|file| &file.functions));
            let keys = context.compute_cache_keys().with_build(tested.build.external_inputs.digest, &unprobed);
            cache.set_environment_key(keys.environment);
            let verdicts = match has_usable_test(&tested) {
                true => EvaluationStage::new(machine, &mut tested, cache, &keys, request.rebuilds)?.run_stage()?,
                false => FaultVerdicts::new(),
            };
            Ok((tested, verdicts))
        })?;
        let (mut tested, mut verdicts) = match attempt {
            PlanAttempt::Finished(result) => result,
            PlanAttempt::Outdated(revision) => return Ok(PlanAttempt::Outdated(revision)),
        };

        let is_complete = verdicts.len() == tested.faults.len();
        if request.full_matrix && is_complete {
            // After a cancellation, the catch counts stay unknown.
            let result = count_catches(context, &mut tested, &verdicts);
            result.or_else(|error| if error.kind == DiagnosticKind::Interrupted { Ok(()) } else { Err(error) })?;
        }
        let skip_reason;
        (record.completion, skip_reason) = match has_usable_test(&tested) {
            _ if session.cancel.is_cancelled() => (Completion::Interrupted, SkipReason::Interrupted),
            true if !is_complete => (Completion::OutOfBudget, SkipReason::BudgetExpired),
            _ => (Completion::Finished, SkipReason::NoPassingTest),
        };

        session.reporter.start_phase(Phase::Report);
        self.add_verdicts(&mut record, &tested, &mut verdicts, skip_reason);
        add_coverage(&mut record, &self.machine, &tested, request.filter);
        let test_inputs = self.snapshot_test_inputs(&tested).filter(|_| record.completion == Completion::Finished);
        let ExternalInputs { digest, is_empty } = tested.build.external_inputs;
        add_tests(&mut record, tested.baseline.tests, tested.build, &session.redactor);
        if let Some(test_inputs) = test_inputs {
            let inputs = hash_serialized(&(context.compute_cache_keys(), &record.scope));
            let key = WholeRunKey { inputs, external_inputs: (!is_empty).then_some(digest), test_inputs };
            record_file.save_value(&(&key, &record))?;
            self.cache.whole_run_key = Some(key);
        }
        Ok(PlanAttempt::Finished(record))
    }

    /// All that the tests read, with and without faults. None if some verdict or test status may not be cached.
    fn snapshot_test_inputs(&self, tested: &TestedBuild<'_>) -> Option<InputSnapshot> {
        let mut inputs =
            tested.baseline.collect_inputs().filter(|_| tested.build.doctests.compile_failures.is_empty())?;
        for fault in &tested.faults {
            match self.cache.get_validity(fault.id())? {
                Validity::Invalid(_) => return None,
                Validity::WhileCodeUnchanged(dependencies) => {
                    inputs.extend(dependencies.extra_inputs.inputs.iter().cloned())
                }
                Validity::WhileInputsUnchanged { .. } => _ = inputs.insert(Input::Environment),
            }
        }
        self.machine.context.input_hasher.create_snapshot(inputs)
    }

    /// `skip_reason` applies to the faults of `tested` that have no verdict.
    fn add_verdicts(
        &self,
        record: &mut RunRecord,
        tested: &TestedBuild<'run>,
        verdicts: &mut FaultVerdicts,
        skip_reason: SkipReason,
    ) {
        let mut unscored = self.machine.instrumentation.find_unscored_faults(&self.machine.config.rolled_back);
        let scheduled: HashSet<FaultId> = tested.faults.iter().map(|fault| fault.id()).collect();
        add_sources(
            record,
            &self.machine.context.plan,
            &tested.build.units,
            &self.selection.faults,
            |fault, evaluated| {
                evaluated.in_other_shard = self.selection.is_in_other_shard(fault);
                let (verdict, provenance) = verdicts.remove(&fault.id()).unwrap_or_else(|| {
                    let (verdict, reason) = match unscored.remove(&fault.id()) {
                        Some(reason) => (Verdict::Unscored(reason), SkipReason::RolledBack),
                        None if scheduled.contains(&fault.id()) => (Verdict::NotEvaluated, skip_reason),
                        None if evaluated.in_other_shard => (Verdict::NotEvaluated, SkipReason::OtherShard),
                        None => (Verdict::NotEvaluated, SkipReason::OutsideSample),
                    };
                    (verdict, Provenance::new(EvaluationMethod::Skipped(reason)))
                });
                (evaluated.verdict, evaluated.provenance) = (verdict, Some(provenance));
            },
        );
    }

    fn store_build_state(self) {
        let StateMachine { context, instrumentation, config, has_built: true, .. } = self.machine else { return };
        self.cache.store_rollbacks(
            &instrumentation,
            &config.rolled_back,
            context.compute_cache_keys().environment.compile,
        );
    }
}

fn has_usable_test(tested: &TestedBuild<'_>) -> bool {
    let is_usable =
        |test: &Test| matches!(test.baseline_status, BaselineStatus::Passes | BaselineStatus::NeedsUninstrumentedBuild);
    tested.baseline.tests.iter().any(is_usable) || tested.build.doctests.need_rebuilds
}

/// Fails if there is no fault to evaluate, or no test to run.
fn validate_inputs(
    plan: &FaultPlan,
    selection: &FaultSelection<'_>,
    tested: &TestedBuild<'_>,
    scope: &Scope,
) -> Result<(), Diagnostic> {
    if scope.since.is_none() && !selection.faults.iter().any(|fault| plan.is_compiled(&tested.build.units, *fault)) {
        let (message, help) = match scope.filtered {
            true if scope.only_missed => {
                ("no earlier run has missed a fault that is still there", "run without `--missed`")
            }
            true => ("the filters leave no fault to seed", "`cargo faultseed list` shows all faults"),
            false => (
                "there is no fault to seed: no function outside the tests has code that is built",
                "select other packages with `--workspace` or `--package`, or enable features",
            ),
        };
        return Err(Diagnostic::cannot_run(message).help(help));
    }
    let (tests, doctests) = (&tested.baseline.tests, &tested.build.doctests);
    let are_all_excluded = tests.iter().all(|test| test.baseline_status == BaselineStatus::Excluded);
    if are_all_excluded && doctests.compile_failures.is_empty() && !doctests.need_rebuilds {
        let help = match tests.is_empty() && scope.cargo.test_arguments.is_empty() {
            true => "write a `#[test]`, or pass `--workspace` if the tests are in another package",
            false => "every test is ignored, excluded or filtered out by the arguments after `--`",
        };
        return Err(Diagnostic::cannot_run("there are no tests to run against the faults").help(help));
    }
    Ok(())
}
