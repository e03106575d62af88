//! The build stage: one attempt, and what to change if it is not usable.

use super::build_config::{BuildConfig, RebuildCause, StubPolicy, Transition};
use super::context::BuildContext;
use crate::instrumentation::Instrumentation;
use crate::selection::FaultSelection;
use faultseed_build::{Build, BuildFailure, DoctestMerging};
use faultseed_model::seeding::InsertionKey;
use faultseed_model::{Diagnostic, bisect_failures};
use faultseed_mutate::FunctionPlan;

/// Adds the insertions that do not compile to `config.rolled_back`.
pub fn run_build_stage(
    context: &BuildContext<'_>,
    selection: &FaultSelection<'_>,
    instrumentation: &Instrumentation<'_>,
    config: &mut BuildConfig,
) -> Result<Transition<Build>, Diagnostic> {
    let outcome = context.run_build(instrumentation, config, true)?;
    config.rolled_back.extend(outcome.new_rollbacks);
    config.has_stubs = outcome.used_stubs;
    let build = match outcome.result {
        Ok(build) => build,
        Err(BuildFailure::RestartRequired(_)) => return Ok(Transition::Rebuild(RebuildCause::LateRollback)),
        Err(_) if outcome.used_stubs => return Ok(Transition::Rebuild(RebuildCause::StubsSuspected)),
        Err(BuildFailure::UntracedError(error)) => {
            let keys = bisect_compile_error(context, instrumentation, config)?;
            let is_progress = keys.iter().any(|key| !config.rolled_back.contains(key));
            return if is_progress { Ok(Transition::Rebuild(RebuildCause::UntracedError(keys))) } else { Err(error) };
        }
        Err(failure) => return Err(failure.into()),
    };
    if config.stubs == StubPolicy::Suspected {
        context.builder.record_stub_failure()?;
    }

    let mut stringified = context.plan.list_stringified_insertions(&build.stringified_slots);
    stringified.retain(|key| !config.rolled_back.contains(key));
    if !stringified.is_empty() {
        return Ok(Transition::Rebuild(RebuildCause::Stringified(stringified)));
    }
    let has_broken_doctests = !build.doctests.compile_failures.is_empty();
    if has_broken_doctests && !config.has_checked_macros && context.plan.iter_functions().any(FunctionPlan::is_exported)
    {
        let keys = bisect_doctest_errors(context, instrumentation, config, &build)?;
        return Ok(Transition::Rebuild(RebuildCause::MacrosBrokeDoctests(keys)));
    }
    let viable_count = || context.list_viable_faults(selection, instrumentation, &config.rolled_back, &build).len();
    Ok(if has_broken_doctests && config.doctest_merging == DoctestMerging::AllEditions {
        Transition::Rebuild(RebuildCause::MergedDoctestFailed)
    } else if has_broken_doctests && outcome.used_stubs {
        Transition::Rebuild(RebuildCause::StubsSuspected)
    } else if selection.needs_more_sites(viable_count(), config.site_limit) {
        Transition::Rebuild(RebuildCause::SampleTooSmall)
    } else {
        Transition::Continue(build)
    })
}

/// Finds the functions in exported macros whose insertions keep a doctest of `build` from compiling. No wrapper sees
/// the errors of a doctest, whose arguments may have types that no other caller uses.
fn bisect_doctest_errors(
    context: &BuildContext<'_>,
    instrumentation: &Instrumentation<'_>,
    config: &BuildConfig,
    build: &Build,
) -> Result<Vec<InsertionKey>, Diagnostic> {
    let exported = instrumentation.iter_insertions().filter(|(function, _)| function.is_exported());
    let functions = Vec::from_iter(exported.map(|(_, keys)| keys));
    let count_failures_without = |functions: &[Vec<InsertionKey>]| -> Result<usize, Diagnostic> {
        let build = context.run_trial_build(instrumentation, config, &functions.concat(), true)??;
        Ok(build.doctests.compile_failures.len())
    };
    let unrelated_count = count_failures_without(&functions)?;
    if unrelated_count >= build.doctests.compile_failures.len() {
        return Ok(Vec::new());
    }
    Ok(bisect_failures(&functions, |functions| {
        count_failures_without(functions).map(|count| count <= unrelated_count)
    })?
    .concat())
}

/// Finds the functions whose insertions cause an error that the wrapper could not trace, such as one in a dependent
/// crate. Fails if the code does not compile without any insertion.
fn bisect_compile_error(
    context: &BuildContext<'_>,
    instrumentation: &Instrumentation<'_>,
    config: &BuildConfig,
) -> Result<Vec<InsertionKey>, Diagnostic> {
    let functions = Vec::from_iter(instrumentation.iter_insertions().map(|(_, keys)| keys));
    let build_without =
        |functions: &[Vec<InsertionKey>]| context.run_trial_build(instrumentation, config, &functions.concat(), false);
    build_without(&functions)??;
    Ok(bisect_failures(&functions, |functions| build_without(functions).map(|result| result.is_ok()))?.concat())
}
