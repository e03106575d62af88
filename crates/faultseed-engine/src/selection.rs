//! Which faults a run evaluates, and in what order.

use crate::plan::{FaultPlan, FaultRef};
use crate::request::RunRequest;
use faultseed_model::{Diagnostic, FaultId, LineIndex, Shard, SiteId};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

#[derive(Default)]
pub struct FaultSelection<'plan> {
    /// The faults that the filters and the diff select, shuffled. The faults of a site are adjacent.
    pub faults: Vec<FaultRef<'plan>>,
    sample_size: Option<usize>,
    other_shards_sites: HashSet<SiteId>,
}

impl<'plan> FaultSelection<'plan> {
    /// `was_missed` says whether the last evaluation of a fault missed it.
    pub fn new(
        plan: &'plan FaultPlan,
        request: &RunRequest<'_>,
        was_missed: impl Fn(FaultId) -> bool,
    ) -> Result<FaultSelection<'plan>, Diagnostic> {
        let mut faults = Vec::from_iter(plan.iter_faults());
        faults.retain(|fault| request.filter.matches_fault(*fault) && (!request.only_missed || was_missed(fault.id())));
        if let Some(diff) = request.diff {
            diff.match_plan(plan)?;
            let line_indexes = Vec::from_iter(plan.files.iter().map(|file| LineIndex::new(&file.text)));
            faults.retain(|FaultRef { file, planned, .. }| {
                let (span, lines) = (planned.fault.span, &line_indexes[planned.fault.file.0 as usize]);
                let range = lines.get_line_number(span.start)..=lines.get_line_number(span.end);
                diff.contains_fault(&file.path, range, planned.fault.id)
            });
        }
        faults.sort_by_cached_key(|fault| fault.planned.fault.get_shuffle_key(request.seed));
        let sample_size = request.sample.map(|size| size as usize);
        let mut selection = FaultSelection { faults, sample_size, other_shards_sites: HashSet::new() };
        selection.other_shards_sites = request.shard.map(|shard| selection.assign_sites(shard)).unwrap_or_default();
        Ok(selection)
    }

    fn iter_sites(&self) -> impl Iterator<Item = &[FaultRef<'plan>]> {
        self.faults.chunk_by(|a, b| a.planned.fault.site == b.planned.fault.site)
    }

    /// Gives each site to the shard with the fewest faults so far, so that shards are even and each is a random
    /// sample. Returns the sites that `shard` does not get.
    fn assign_sites(&self, shard: Shard) -> HashSet<SiteId> {
        let mut loads: BinaryHeap<Reverse<(usize, u32)>> =
            (0..shard.count).take(self.faults.len()).map(|index| Reverse((0, index))).collect();
        let mut assign_site = |site: &[FaultRef<'_>]| {
            let Reverse((load, index)) = &mut *loads.peek_mut()?;
            *load += if self.sample_size.is_some() { 1 } else { site.len() };
            Some(*index)
        };
        let sites = self.iter_sites().filter(|site| assign_site(site) != Some(shard.index));
        sites.map(|site| site[0].planned.fault.site).collect()
    }

    pub fn is_in_other_shard(&self, fault: FaultRef<'_>) -> bool {
        self.other_shards_sites.contains(&fault.planned.fault.site)
    }

    /// The number of sites to instrument at first. A sample gets spare ones, since some faults do not compile.
    pub fn get_initial_site_limit(&self) -> usize {
        self.sample_size.map_or(usize::MAX, |size| size * 2 + 30)
    }

    /// The faults to instrument, from the first `site_limit` sites.
    pub fn list_faults_to_instrument(&self, site_limit: usize) -> HashSet<FaultId> {
        // To agree on a sample, every shard must learn which of its faults compile.
        let is_needed = |fault: &&FaultRef<'_>| {
            fault.planned.suppressed.is_none() && (self.sample_size.is_some() || !self.is_in_other_shard(**fault))
        };
        self.iter_sites().take(site_limit).flatten().filter(is_needed).map(|fault| fault.id()).collect()
    }

    /// The faults to evaluate in all shards together, in order. A sample takes the first viable fault of each site.
    pub fn list_viable_faults(&self, is_viable: impl Fn(FaultRef<'_>) -> bool) -> Vec<FaultRef<'plan>> {
        let per_site = if self.sample_size.is_some() { 1 } else { usize::MAX };
        let faults =
            self.iter_sites().flat_map(|site| site.iter().copied().filter(|fault| is_viable(*fault)).take(per_site));
        faults.take(self.sample_size.unwrap_or(usize::MAX)).collect()
    }

    /// Whether `viable_count` faults fall short of the sample, and sites beyond `site_limit` could fill it.
    pub fn needs_more_sites(&self, viable_count: usize, site_limit: usize) -> bool {
        self.sample_size.is_some_and(|size| viable_count < size) && site_limit < self.iter_sites().count()
    }
}
