//! Selects one seed per site for the statistics. Verdicts at one site are correlated, so counting every fault would
//! make the intervals too narrow.

use crate::catch_rate::compute_catch_rate;
use faultseed_model::statistics::{CatchRate, ConfidenceLevel};
use faultseed_model::{Completion, EvaluatedFault, RunRecord, Verdict};
use std::collections::BTreeMap;

/// Returns one caught or missed fault per site, in the run's shuffled order. The choice is independent of verdicts.
pub fn select_seeds(record: &RunRecord) -> Vec<&EvaluatedFault> {
    filter_evaluated_seeds(record, select_site_faults(record))
}

/// Returns the seed of each site, evaluated or not.
pub(crate) fn select_site_faults(record: &RunRecord) -> Vec<&EvaluatedFault> {
    let mut faults: Vec<_> =
        record.faults.iter().filter(|evaluated| !matches!(evaluated.verdict, Verdict::Unscored(_))).collect();
    faults.sort_by_cached_key(|evaluated| evaluated.fault.get_shuffle_key(record.scope.seed));
    faults.retain(|evaluated| !evaluated.in_other_shard);
    faults.dedup_by_key(|evaluated| evaluated.fault.site);
    faults
}

pub(crate) fn filter_evaluated_seeds<'run>(
    record: &RunRecord,
    candidates: Vec<&'run EvaluatedFault>,
) -> Vec<&'run EvaluatedFault> {
    let is_scored = |evaluated: &&EvaluatedFault| evaluated.verdict.is_scored();
    if record.completion == Completion::Finished {
        candidates.into_iter().filter(is_scored).collect()
    } else {
        // Evaluation time depends on the verdict, so only the contiguous evaluated prefix is an unbiased sample.
        candidates.into_iter().take_while(is_scored).collect()
    }
}

pub(crate) fn compute_grouped_rates<Key: Ord>(
    seeds: &[&EvaluatedFault],
    level: ConfidenceLevel,
    key: impl Fn(&EvaluatedFault) -> Key,
) -> BTreeMap<Key, CatchRate> {
    let mut counts: BTreeMap<Key, (u64, u64)> = BTreeMap::new();
    for seed in seeds {
        let (seeded, caught) = counts.entry(key(seed)).or_default();
        *seeded += 1;
        *caught += u64::from(seed.verdict.is_caught());
    }
    counts.into_iter().map(|(key, (seeded, caught))| (key, compute_catch_rate(seeded, caught, level))).collect()
}
