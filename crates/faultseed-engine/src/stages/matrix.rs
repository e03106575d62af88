//! Runs each caught fault against each of its tests, to find the tests that are redundant.

use super::baseline::TestedBuild;
use super::context::BuildContext;
use super::evaluation::FaultVerdicts;
use crate::evaluate::evaluator::find_all_killing_tests;
use crate::plan::FaultRef;
use faultseed_model::event::Event;
use faultseed_model::{CatchCounts, Diagnostic, Phase, TestIndex};
use faultseed_mutate::CompileTime;
use std::collections::HashMap;

/// Sets `catches` on each test of the baseline.
pub fn count_catches(
    context: &BuildContext<'_>,
    tested: &mut TestedBuild<'_>,
    verdicts: &FaultVerdicts,
) -> Result<(), Diagnostic> {
    let (session, fault_indexes) = (context.session, tested.layout.index_faults());
    let find_catch = |fault: &FaultRef<'_>| {
        // A switch cannot show which other tests would catch a fault that acts at compile time.
        let is_switchable = fault.function.compile_time == CompileTime::Never
            && !tested.build.unswitched_files.contains(&fault.file.path);
        Some((
            verdicts.get(&fault.id())?.0.killing_test()?,
            fault_indexes.get(&fault.id()).copied().filter(|_| is_switchable),
        ))
    };
    let catches: Vec<(TestIndex, Option<usize>)> = tested.faults.iter().filter_map(find_catch).collect();
    let faults = Vec::from_iter(catches.iter().filter_map(|(_, fault)| *fault));

    session.reporter.start_phase(Phase::Evaluate);
    session.reporter.events.emit(Event::MatrixStarted { fault_count: faults.len() });
    let on_progress = |done| session.reporter.emit_progress(done, faults.len());
    let mut rows: HashMap<_, _> = HashMap::from_iter(context.with_runner(&tested.build, &tested.layout, |runner| {
        find_all_killing_tests(runner, &tested.baseline, &faults, session.clock, &on_progress)
    })?);
    let create_row = |(first_killer, fault): (TestIndex, Option<usize>)| {
        let killers = fault.and_then(|fault| rows.remove(&fault)).into_iter().flatten();
        killers.filter(|test| *test != first_killer).chain([first_killer]).collect()
    };
    CatchCounts::assign_to_tests(&mut tested.baseline.tests, catches.into_iter().map(create_row).collect());
    Ok(())
}
