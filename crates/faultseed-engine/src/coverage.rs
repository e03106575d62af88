//! Derives structural coverage from a baseline.

use crate::instrumentation::RolledBack;
use crate::plan::FaultPlan;
use crate::record::{add_sources, add_tests, create_record};
use crate::request::FaultFilter;
use crate::session::Session;
use crate::stages::{BuildConfig, BuildContext, PlanAttempt, StateMachine, TestedBuild};
use faultseed_model::coverage::{Coverage, CoverageDepth, Criterion, FunctionCoverage, Hits, UnmeasuredReason};
use faultseed_model::seeding::{InsertionKey, Slot};
use faultseed_model::{
    BaselineStatus, Diagnostic, FileIndex, LineIndex, Phase, RunRecord, TestIndex, Unseeded, UnseededKind,
};
use faultseed_mutate::{Cfg, FilePlan, Observations, UnitKind};
use rayon::prelude::*;
use std::cell::LazyCell;
use std::collections::HashMap;

/// Builds with probes and no faults, and runs the baseline.
pub fn run_coverage(session: &Session<'_>, filter: &dyn FaultFilter) -> Result<RunRecord, Diagnostic> {
    let (mut context, mut record) = (BuildContext::new(session, CoverageDepth::Full)?, create_record(session.project));
    loop {
        let attempt = StateMachine::new(&context, None, BuildConfig::default()).run_stages(|machine, tested| {
            session.reporter.start_phase(Phase::Report);
            add_sources(&mut record, &context.plan, &tested.build.units, &[], |_, _| {});
            add_coverage(&mut record, machine, &tested, filter);
            add_tests(&mut record, tested.baseline.tests, tested.build, &session.redactor);
            Ok(())
        })?;
        let PlanAttempt::Outdated(revision) = attempt else { break };
        context.revise_plan(revision)?;
    }
    filter.report_unused_rules(&context.plan);
    let is_selected =
        |file: &FilePlan| file.functions.iter().all(|plan| filter.matches_function(file, &plan.function.name));
    record.scope.filtered = !context.plan.files.iter().all(is_selected);

    if record.coverage.functions.is_empty() {
        let help = match record.scope.filtered {
            true => "the filters leave none; `cargo faultseed list` shows the files and functions",
            false => "select other packages with `--workspace` or `--package`, or enable features",
        };
        return Err(Diagnostic::cannot_run("there is no function to measure").help(help));
    }
    if record.tests.iter().all(|test| test.baseline_status == BaselineStatus::Excluded) {
        return Err(Diagnostic::cannot_run("there are no tests to run").help(
            "write a `#[test]`, pass `--workspace` if the tests are in another package, or exclude fewer tests",
        ));
    }
    Ok(record)
}

/// `record` must already have its files.
pub fn add_coverage(
    record: &mut RunRecord,
    machine: &StateMachine<'_>,
    tested: &TestedBuild<'_>,
    filter: &dyn FaultFilter,
) {
    record.coverage = measure_coverage(machine, tested, filter, record);
    for file in &machine.context.plan.files {
        let lines = LazyCell::new(|| LineIndex::new(&file.text));
        for plan in &file.functions {
            for span in plan.list_unmeasured_arguments(|key| machine.config.rolled_back.contains(&key)) {
                let range = lines.get_line_number(span.start)..=lines.get_line_number(span.end);
                let name = format!("macro argument in {}", plan.function.name);
                record.unseeded.push(Unseeded::new(file.path.clone(), range, UnseededKind::RolledBack, name));
            }
        }
    }
}

fn measure_coverage(
    machine: &StateMachine<'_>,
    tested: &TestedBuild<'_>,
    filter: &dyn FaultFilter,
    record: &RunRecord,
) -> Coverage {
    let (plan, rolled_back) = (&machine.context.plan, &machine.config.rolled_back);
    let file_indexes: HashMap<_, _> =
        record.files.iter().zip(0..).map(|(file, index)| (&file.path, FileIndex(index))).collect();
    let measure_file = |(file, &first_slot): (&FilePlan, &Slot)| -> Vec<FunctionCoverage> {
        let Some(index) = file_indexes.get(&file.path) else { return Vec::new() };
        let (observations, lines) =
            (FileObservations { plan, file, first_slot, rolled_back, tested }, LineIndex::new(&file.text));
        let functions = (file.functions.iter())
            .filter(|plan| plan.kind != UnitKind::Constant)
            .filter(|plan| observations.is_built(&plan.condition) && filter.matches_function(file, &plan.function.name))
            .map(|plan| plan.measure_coverage(*index, &lines, &observations));
        // No probe counts in a proc macro or a build script, so a function that no test calls may still have run.
        let may_have_run = |function: &FunctionCoverage| {
            tested.build.unswitched_files.contains(&file.path) && function.tests.is_empty()
        };
        let mark_unmeasured = |function: FunctionCoverage| FunctionCoverage {
            complexity: function.complexity,
            unmeasured: plan
                .depth
                .criteria()
                .iter()
                .map(|criterion| (*criterion, UnmeasuredReason::RunsInCompiler))
                .collect(),
            ..FunctionCoverage::new(function.file, function.name, function.span)
        };
        functions.map(|function| if may_have_run(&function) { mark_unmeasured(function) } else { function }).collect()
    };
    let functions: Vec<_> = plan.files.par_iter().zip(&plan.first_slots).flat_map_iter(measure_file).collect();
    let is_measured =
        |criterion: &&Criterion| functions.iter().any(|function| !function.unmeasured.contains_key(criterion));
    let criteria = Vec::from_iter(plan.depth.criteria().iter().filter(is_measured).copied());
    Coverage::new(&criteria, functions)
}

struct FileObservations<'run> {
    plan: &'run FaultPlan,
    file: &'run FilePlan,
    first_slot: Slot,
    rolled_back: &'run RolledBack,
    tested: &'run TestedBuild<'run>,
}

impl Observations for FileObservations<'_> {
    fn get_hits(&self, slot: u32) -> Hits {
        self.tested.baseline.reach.get_hits(Slot(self.first_slot.0 + slot))
    }

    fn get_tests(&self, slot: u32) -> Vec<TestIndex> {
        self.tested.baseline.reach.iter_reaching_tests(Slot(self.first_slot.0 + slot)).collect()
    }

    fn is_rolled_back(&self, key: InsertionKey) -> bool {
        self.rolled_back.contains(&key)
    }

    fn is_built(&self, condition: &Cfg) -> bool {
        self.tested.build.units.is_compiled(&self.plan.roots, self.file, condition)
    }
}
