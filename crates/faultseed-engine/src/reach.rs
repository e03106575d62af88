//! Which tests reach each slot, and in which of them each fault can change a value (infection).

use crate::layout::BuildLayout;
use faultseed_model::coverage::Hits;
use faultseed_model::seeding::{Infection, Slot};
use faultseed_model::{TestIndex, TestKind};
use std::collections::HashMap;

/// The head of a linked list in `ReachMap::nodes`. Adjacent slots are reached by the same tests, so lists are shared.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
struct TestSet(u32);

const EMPTY: TestSet = TestSet(0);

pub struct ReachMap {
    /// The tail and the first test of each list. Index 0 is a placeholder for the empty list.
    nodes: Vec<(TestSet, TestIndex)>,
    tests_by_slot: Vec<TestSet>,
    hits_by_slot: Vec<Hits>,
    /// By fault: the tests that must run against it.
    possibly_infected: Vec<TestSet>,
    /// By fault: the tests in which its value was observed to differ.
    infected: Vec<TestSet>,
}

/// One test's hit counts with no fault active.
pub struct HitCounts<'run> {
    /// Ascending.
    pub slots: &'run [u32],
    pub counts: &'run [u64],
    pub kind: TestKind,
    /// A whole test binary, whose tests have already been counted one by one unless they pass only together.
    pub is_whole_binary: bool,
    /// Whether a fault that changed no value in this run may skip the test.
    pub allows_pruning: bool,
}

impl ReachMap {
    pub fn new(layout: &BuildLayout) -> ReachMap {
        let (slot_count, fault_count) = (layout.slot_count as usize, layout.faults.len());
        ReachMap {
            nodes: vec![(EMPTY, TestIndex(0))],
            tests_by_slot: vec![EMPTY; slot_count],
            hits_by_slot: vec![Hits::default(); slot_count],
            possibly_infected: vec![EMPTY; fault_count],
            infected: vec![EMPTY; fault_count],
        }
    }

    /// Returns the number of faults that `test` reaches.
    pub fn add_test(&mut self, layout: &BuildLayout, test: TestIndex, run: &HitCounts<'_>) -> u32 {
        let mut extended_sets: HashMap<TestSet, TestSet> = HashMap::new();
        let mut add_to = |set: &mut TestSet| {
            *set = *extended_sets.entry(*set).or_insert_with(|| {
                self.nodes.push((*set, test));
                TestSet(self.nodes.len() as u32 - 1)
            });
        };
        let sum_hits = |slots: &[Slot]| -> u64 {
            slots.iter().flat_map(|slot| run.slots.binary_search(&slot.0)).map(|index| run.counts[index]).sum()
        };

        let mut fault_count = 0;
        for (&slot, &count) in run.slots.iter().zip(run.counts) {
            add_to(&mut self.tests_by_slot[slot as usize]);
            let hits = &mut self.hits_by_slot[slot as usize];
            match run.kind {
                _ if run.is_whole_binary && hits.total() > 0 => {}
                TestKind::Unit => hits.unit += count,
                TestKind::Integration => hits.integration += count,
                TestKind::Doctest => hits.doctest += count,
            }

            let first_fault = layout.faults.partition_point(|fault| fault.switch.slot.0 < slot);
            let faults = layout.faults.iter().enumerate().skip(first_fault);
            for (index, fault) in faults.take_while(|(_, fault)| fault.switch.slot.0 == slot) {
                fault_count += 1;
                let (is_possibly_infected, is_infected) = match &fault.infection {
                    Infection::Always => (true, true),
                    Infection::Unknown => (true, false),
                    Infection::Probed { same, different, .. } => {
                        (!run.allows_pruning || sum_hits(same) != count, sum_hits(different) > 0)
                    }
                };
                if is_possibly_infected {
                    add_to(&mut self.possibly_infected[index]);
                }
                if is_infected {
                    add_to(&mut self.infected[index]);
                }
            }
        }
        fault_count
    }

    fn iter_set(&self, set: TestSet) -> impl Iterator<Item = TestIndex> {
        let get_node = |set: TestSet| (set != EMPTY).then(|| self.nodes[set.0 as usize]);
        std::iter::successors(get_node(set), move |(tail, _)| get_node(*tail)).map(|(_, test)| test)
    }

    pub fn get_hits(&self, slot: Slot) -> Hits {
        self.hits_by_slot[slot.0 as usize]
    }

    /// The passing tests that hit `slot`, in no particular order.
    pub fn iter_reaching_tests(&self, slot: Slot) -> impl Iterator<Item = TestIndex> {
        self.iter_set(self.tests_by_slot[slot.0 as usize])
    }

    pub fn iter_possibly_infected_tests(&self, fault: usize) -> impl Iterator<Item = TestIndex> {
        self.iter_set(self.possibly_infected[fault])
    }

    pub fn iter_infected_tests(&self, fault: usize) -> impl Iterator<Item = TestIndex> {
        self.iter_set(self.infected[fault])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::create_fault;

    #[test]
    fn a_test_is_pruned_only_if_no_hit_changed_a_value_and_its_counts_are_deterministic() {
        let infection =
            Infection::Probed { same: vec![Slot(1)], different: vec![Slot(2)], missing_input: String::new() };
        let layout = BuildLayout { slot_count: 3, faults: vec![create_fault(0, infection)], ..BuildLayout::default() };
        let mut reach = ReachMap::new(&layout);
        let runs: [(&[u32], &[u64], bool); 4] =
            [(&[0, 1], &[2, 2], true), (&[0, 1], &[2, 1], true), (&[0, 2], &[1, 1], true), (&[0, 1], &[2, 2], false)];
        for ((slots, counts, allows_pruning), test) in runs.into_iter().zip(0..) {
            let run = HitCounts { slots, counts, kind: TestKind::Unit, is_whole_binary: false, allows_pruning };
            reach.add_test(&layout, TestIndex(test), &run);
        }
        assert_eq!(Vec::from_iter(reach.iter_possibly_infected_tests(0)), [3, 2, 1].map(TestIndex));
        assert_eq!(Vec::from_iter(reach.iter_infected_tests(0)), [TestIndex(2)]);
        assert_eq!(reach.get_hits(Slot(0)).unit, 7);
    }
}
