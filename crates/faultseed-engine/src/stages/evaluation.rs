//! The evaluation stage: gets each fault's verdict from the cache, the instrumented build, or a rebuild.

use super::baseline::TestedBuild;

use super::machine::StateMachine;
use crate::cache::{CacheKeys, RunCache, Validity, hash_serialized};
use crate::evaluate::evaluator::{EvaluationOptions, EvaluationOutput, evaluate_faults};
use crate::evaluate::result::FaultInput;
use crate::inputs::Input;
use crate::parallel::lock;
use crate::plan::FaultRef;
use crate::policy::rebuilds::{Evaluation, RebuildPolicy, StaticEffects};
use crate::rebuild::{RebuildBatch, RebuildRequest, find_const_holding_tests};
use faultseed_model::event::Event;
use faultseed_model::provenance::{EvaluationMethod, InvalidationReason, Provenance, RebuildReason, VerdictOrigin};
use faultseed_model::{Diagnostic, Digest, FaultId, Phase, TestIndex, UnscoredReason, Verdict};
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

/// Under a budget, faults are evaluated this many at a time, with their rebuilds in between. Otherwise the faults that
/// need rebuilds would be the ones left over, and the sample would not be random.
const BUDGETED_ROUND_SIZE: usize = 64;

pub type FaultVerdicts = HashMap<FaultId, (Verdict, Provenance)>;

pub struct EvaluationStage<'stage, 'run> {
    machine: &'stage mut StateMachine<'run>,
    tested: &'stage mut TestedBuild<'run>,
    cache: &'stage mut RunCache,
    /// The hash of all inputs, on which a rebuild's verdict depends. None if some are unknown.
    inputs_hash: Option<Digest>,
    policy: RebuildPolicy,
    deadline: Option<Instant>,
    fault_indexes: HashMap<FaultId, usize>,
    tests_by_key: HashMap<Digest, TestIndex>,
    verdicts: FaultVerdicts,
    /// By function key: the killing test of each fault that has been caught without a rebuild.
    killers_by_function: HashMap<Digest, Vec<TestIndex>>,
}

impl<'stage, 'run> EvaluationStage<'stage, 'run> {
    pub fn new(
        machine: &'stage mut StateMachine<'run>,
        tested: &'stage mut TestedBuild<'run>,
        cache: &'stage mut RunCache,
        keys: &CacheKeys,
        allows_rebuilds: bool,
    ) -> Result<Self, Diagnostic> {
        let tests = &tested.baseline.tests;
        // A rebuild's reads are not recorded, so it depends on those of all tests, and on every variable.
        let test_inputs =
            tested.baseline.collect_inputs().map(|inputs| inputs.into_iter().chain([Input::Environment]).collect());
        let test_inputs_hash = test_inputs.and_then(|inputs| machine.context.input_hasher.hash_inputs(&inputs));
        let inputs_hash = test_inputs_hash.map(|hash| hash_serialized(&(keys, hash)));
        Ok(EvaluationStage {
            policy: RebuildPolicy::new(allows_rebuilds, tests, tested.build.doctests.need_rebuilds)?,
            deadline: machine.budget.map(|budget| budget.compute_deadline(machine.context.session.clock.now())),
            fault_indexes: tested.layout.index_faults(),
            tests_by_key: tests.iter().zip(0..).map(|(test, index)| (test.key(), TestIndex(index))).collect(),
            verdicts: HashMap::new(),
            killers_by_function: HashMap::new(),
            machine,
            tested,
            cache,
            inputs_hash,
        })
    }

    /// Returns the verdicts that were reached before the budget expired or the run was cancelled.
    pub fn run_stage(mut self) -> Result<FaultVerdicts, Diagnostic> {
        self.announce_start();
        let faults = self.tested.faults.clone();
        let may_rebuild = |fault: &FaultRef<'run>| {
            !self.is_switchable(*fault) || self.policy.find_miss_reason(self.get_effects(*fault)).is_some()
        };
        let has_rounds = self.deadline.is_some() && self.policy.is_enabled && faults.iter().any(may_rebuild);
        for round in faults.chunks(if has_rounds { BUDGETED_ROUND_SIZE } else { usize::MAX }) {
            let (round, compile_time_faults): (Vec<_>, Vec<_>) =
                round.iter().partition(|fault| self.is_switchable(**fault));
            let output = self.switch_faults(&round)?;
            let mut requests = Vec::new();
            for (&fault, switched) in round.iter().zip(output.results) {
                let Some(mut switched) = switched else { continue };
                let killing_test = switched.verdict.killing_test().map(|test| self.tested.baseline.get_test(test));
                let package = killing_test.map(|test| test.package.as_str());
                if switched.verdict.is_caught()
                    && self.tested.build.unswitched_files.may_compare_roles(&fault.file.path, package)
                {
                    switched.doubt.get_or_insert(RebuildReason::CompileTimePackage);
                }
                match self.policy.decide_evaluation(self.get_effects(fault), &switched, killing_test) {
                    Evaluation::NeedsRebuild(reason) => {
                        requests.push(RebuildRequest { fault, reason, switched, likely_killer: None })
                    }
                    Evaluation::Final(verdict, provenance) => {
                        let dependencies = switched.dependencies.filter(|_| switched.doubt.is_none());
                        let validity = dependencies
                            .map_or(Validity::Invalid(InvalidationReason::Untracked), Validity::WhileCodeUnchanged);
                        self.cache.store_verdict(fault.id(), &switched.verdict, validity, &self.tested.baseline.tests);
                        self.add_verdict(fault, verdict, provenance);
                    }
                }
            }
            for fault in compile_time_faults {
                let request = RebuildRequest::from_compile_time_fault(fault, self.find_likely_killer(fault));
                if self.policy.is_enabled {
                    requests.push(request);
                } else {
                    let provenance = Provenance::new(EvaluationMethod::RebuildSkipped(request.reason));
                    self.add_verdict(fault, Verdict::Unscored(UnscoredReason::NeedsRebuild), provenance);
                }
            }
            // Rebuilds come last, since they are the slowest.
            self.rebuild_faults(requests)?;
            if output.stop_reason.is_some() {
                break;
            }
        }
        Ok(self.verdicts)
    }

    fn is_switchable(&self, fault: FaultRef<'_>) -> bool {
        self.fault_indexes.contains_key(&fault.id())
    }

    /// The test that caught the constant's `fault` in an earlier run, or else the most faults near the constant's uses.
    fn find_likely_killer(&self, fault: FaultRef<'_>) -> Option<TestIndex> {
        let previous = self.cache.get_previous_verdict(fault.id(), &self.tests_by_key);
        let mut catch_counts: HashMap<TestIndex, usize> = HashMap::new();
        for test in
            fault.function.mentioning_functions.iter().filter_map(|key| self.killers_by_function.get(key)).flatten()
        {
            *catch_counts.entry(*test).or_default() += 1;
        }
        let most_catches = catch_counts.into_iter().max_by_key(|(test, count)| (*count, *test)).map(|(test, _)| test);
        previous.and_then(|previous| previous.verdict.killing_test()).or(most_catches)
    }

    fn get_effects(&self, fault: FaultRef<'run>) -> StaticEffects<'run> {
        StaticEffects {
            is_in_compile_time_package: self.tested.build.unswitched_files.contains(&fault.file.path),
            changes_captures: fault.planned.changes_captures,
            changes_layout: fault.planned.may_change_layout && self.machine.context.plan.observes_layout(),
            const_callers: &fault.function.compile_time,
        }
    }

    fn announce_start(&self) {
        let (session, TestedBuild { baseline, faults, .. }) = (self.machine.context.session, &*self.tested);
        let (events, job_count) = (session.reporter.events, session.project.tests.job_count);
        let cost =
            baseline.estimate_cost(faults.iter().filter_map(|fault| self.fault_indexes.get(&fault.id()).copied()));
        let (fault_count, estimated_time) = (faults.len(), cost / job_count as u32);
        events.emit(Event::EvaluationStarted { fault_count, tests: &baseline.tests, job_count, estimated_time });
        let exclusive_tests = Vec::from_iter(baseline.iter_exclusive_tests());
        if !exclusive_tests.is_empty() {
            events.emit(Event::ExclusiveTests(&exclusive_tests));
        }
    }

    fn switch_faults(&mut self, faults: &[FaultRef<'run>]) -> Result<EvaluationOutput, Diagnostic> {
        let (context, total) = (self.machine.context, self.tested.faults.len());
        let (session, reporter) = (context.session, &context.session.reporter);
        reporter.start_phase(Phase::Evaluate);
        let create_input = |fault: &FaultRef<'_>| FaultInput {
            fault: self.fault_indexes[&fault.id()],
            previous: self.cache.get_previous_verdict(fault.id(), &self.tests_by_key),
            low_priority_tests: match self.policy.is_enabled {
                true => find_const_holding_tests(*fault, &self.tested.baseline.tests),
                false => Vec::new(),
            },
        };
        let inputs = Vec::from_iter(faults.iter().map(create_input));
        let counts = Mutex::new((
            self.verdicts.len(),
            self.verdicts.values().filter(|(verdict, _)| verdict.is_missed()).count(),
        ));
        let on_verdict = |index: usize, verdict: Option<&Verdict>| {
            let (done, missed_count) = &mut *lock(&counts);
            *done = if verdict.is_some() { *done + 1 } else { *done - 1 };
            *missed_count += usize::from(verdict.is_some_and(Verdict::is_missed));
            verdict.inspect(|verdict| reporter.emit_verdict(faults[index], verdict));
            reporter.events.emit(Event::Progress { done: *done, total, missed_count: Some(*missed_count) });
        };
        let TestedBuild { build, layout, baseline, .. } = self.tested;
        let options = EvaluationOptions {
            clock: session.clock,
            deadline: self.deadline,

            rebuild_time: self.policy.is_enabled.then(|| build.estimate_rebuild_time(session.project.tests.job_count)),
        };
        context.with_runner(build, layout, |runner| evaluate_faults(runner, baseline, &inputs, options, &on_verdict))
    }

    fn rebuild_faults(&mut self, requests: Vec<RebuildRequest<'run>>) -> Result<(), Diagnostic> {
        let mut uncached = Vec::new();
        for request in requests {
            let id = request.fault.id();
            match (self.cache.get_validity(id), self.cache.get_previous_verdict(id, &self.tests_by_key)) {
                (Some(&Validity::WhileInputsUnchanged { inputs, method }), Some(previous))
                    if Some(inputs) == self.inputs_hash =>
                {
                    let (origin, switched) = (VerdictOrigin::Cache, request.switched.provenance.clone());
                    let provenance = Provenance { origin, method, invalidation: None, ..switched };
                    self.add_verdict(request.fault, request.adapt_cached_verdict(previous.verdict), provenance);
                }
                _ => uncached.push(request),
            }
        }

        let (session, deadline) = (self.machine.context.session, self.deadline);
        let batch = RebuildBatch {
            session,
            baseline: &self.tested.baseline,
            build: &self.tested.build,
            requests: &uncached,
            should_stop: &|| {
                session.cancel.is_cancelled() || deadline.is_some_and(|deadline| session.clock.now() > deadline)
            },
            results: Mutex::default(),
        };
        let (results, outcome) = batch.run_batch(&mut self.machine.rebuild_copies);

        for (index, verdict, method) in results {
            let RebuildRequest { fault, switched, .. } = &uncached[index];
            let validity = match self.inputs_hash {
                Some(inputs) => Validity::WhileInputsUnchanged { inputs, method },
                None => Validity::Invalid(InvalidationReason::Untracked),
            };
            self.cache.store_verdict(fault.id(), &verdict, validity, &self.tested.baseline.tests);
            let provenance = Provenance { origin: VerdictOrigin::Run, method, ..switched.provenance.clone() };
            self.verdicts.insert(fault.id(), (verdict, provenance));
        }
        outcome
    }

    fn add_verdict(&mut self, fault: FaultRef<'_>, verdict: Verdict, provenance: Provenance) {
        self.machine.context.session.reporter.emit_verdict(fault, &verdict);
        self.killers_by_function.entry(fault.function.key).or_default().extend(verdict.killing_test());
        self.verdicts.insert(fault.id(), (verdict, provenance));
    }
}
