//! Calibrates on real crates, with a held-out subset of the seeded faults acting as real faults.

use super::trials::{Trials, estimate_pooled};
use crate::result::TaskResult;
use fastrand::Rng;
use faultseed_estimate::{Experiment, select_seeds};
use faultseed_model::{Fault, RunRecord, SiteId};
use std::collections::{BTreeSet, HashSet};

const RUN_SEEDS: u64 = 1000;
/// The bound's coverage can be barely above 95%, so many draws are needed to measure it.
const DRAWS_PER_SEED: u32 = 20;
const HIDDEN_COUNT: usize = 30;
/// One in this many operators supplies the hidden faults, and no seeds.
const OPERATORS_PER_HIDDEN: usize = 4;

/// Prints the crate's two rows, and returns the trials of the row in which the assumptions hold.
pub fn print_results(mut record: RunRecord) -> TaskResult<Trials> {
    let (name, sites) = (record.workspace.clone(), select_seeds(&record).len());
    if sites < 2 * HIDDEN_COUNT {
        return Err(format!("{name} has {sites} evaluated sites; at least {} are required", 2 * HIDDEN_COUNT).into());
    }
    let random = run_random_trials(&mut record);
    random.print_row(&[&name, &sites.to_string(), "at random"])?;
    run_operator_trials(&record).print_row(&["", "", "other operators"])?;
    Ok(random)
}

fn run_random_trials(record: &mut RunRecord) -> Trials {
    let mut trials = Trials::default();
    for seed in 0..RUN_SEEDS {
        record.scope.seed = seed;
        let mut verdicts: Vec<bool> =
            select_seeds(record).iter().map(|evaluated| evaluated.verdict.is_caught()).collect();
        let mut random = Rng::with_seed(seed);
        for _ in 0..DRAWS_PER_SEED {
            random.shuffle(&mut verdicts);
            add_trial(&mut trials, &verdicts[..HIDDEN_COUNT], &verdicts[HIDDEN_COUNT..]);
        }
    }
    trials
}

fn run_operator_trials(record: &RunRecord) -> Trials {
    let operators: BTreeSet<&str> = record.faults.iter().map(|evaluated| evaluated.fault.operator.as_str()).collect();
    let mut trials = Trials::default();
    for seed in 0..RUN_SEEDS {
        let hidden_operators =
            Rng::with_seed(seed).choose_multiple(&operators, operators.len().div_ceil(OPERATORS_PER_HIDDEN));
        let is_hidden = |fault: &Fault| hidden_operators.contains(&&fault.operator.as_str());
        let mut hidden = sample_seeds(record, seed, is_hidden);
        hidden.truncate(HIDDEN_COUNT);
        let hidden_sites: HashSet<SiteId> = hidden.iter().map(|(site, _)| *site).collect();
        let others = sample_seeds(record, seed, |fault| !is_hidden(fault) && !hidden_sites.contains(&fault.site));
        let verdicts = |faults: Vec<(SiteId, bool)>| faults.into_iter().map(|(_, caught)| caught).collect::<Vec<_>>();
        add_trial(&mut trials, &verdicts(hidden), &verdicts(others));
    }
    trials
}

/// Returns the site and the caught flag of each seed of a run restricted to the faults that match `predicate`.
fn sample_seeds(record: &RunRecord, seed: u64, predicate: impl Fn(&Fault) -> bool) -> Vec<(SiteId, bool)> {
    let faults = record.faults.iter().filter(|evaluated| predicate(&evaluated.fault)).cloned().collect();
    let mut subset = RunRecord { faults, ..RunRecord::default() };
    subset.scope.seed = seed;
    select_seeds(&subset).iter().map(|evaluated| (evaluated.fault.site, evaluated.verdict.is_caught())).collect()
}

fn add_trial(trials: &mut Trials, hidden: &[bool], seeds: &[bool]) {
    let caught = |verdicts: &[bool]| verdicts.iter().filter(|caught| **caught).count() as u64;
    let experiment = Experiment { seeded: seeds.len() as u64, caught: caught(seeds), found: caught(hidden) };
    trials.add(estimate_pooled(experiment), hidden.len() as u64 - experiment.found);
}
