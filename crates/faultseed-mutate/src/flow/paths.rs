//! Basis path coverage: the number of linearly independent paths that the tests executed.
//!
//! Paths use Ball-Larus numbering. A path ends at the routine's exit or at a back edge. A path that ends at a back edge
//! represents that iteration alone, and is excluded from the path of the enclosing call.

use super::calculator::{CoverageCalculator, join_decisions};
use super::graph::{BlockId, BranchCondition, Event, Exit};
use super::numbering::count_paths;
use faultseed_model::coverage::{Criterion, Hits};
use std::collections::BTreeMap;

/// Ranks are computed modulo this prime, which avoids rounding and overflow.
const PRIME: u64 = (1 << 31) - 1;

/// Maps the index of each nonzero coordinate to its value.
type SparseVector = BTreeMap<usize, u64>;

/// Linearly independent vectors in echelon form, keyed by their last nonzero coordinate.
#[derive(Default)]
struct EchelonBasis(BTreeMap<usize, SparseVector>);

impl EchelonBasis {
    /// Returns whether `vector` increased the rank.
    fn insert_if_independent(&mut self, mut vector: SparseVector) -> bool {
        while let Some((&last, &pivot)) = vector.last_key_value() {
            let Some(row) = self.0.get(&last) else { return self.0.insert(last, vector).is_none() };
            vector.values_mut().for_each(|value| *value = *value * row[&last] % PRIME);
            for (coordinate, row_value) in row {
                let value = vector.entry(*coordinate).or_default();
                *value = (*value + (PRIME - pivot) * row_value) % PRIME;
            }
            vector.retain(|_, value| *value != 0);
        }
        false
    }
}

/// A path through a routine or through one loop iteration.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BasisPath {
    loop_index: Option<usize>,
    /// The second targets of forks, and the block that ends an iteration. They determine all other edges.
    key_blocks: Vec<BlockId>,
    labeled_blocks: Vec<BlockId>,
}

impl CoverageCalculator<'_> {
    pub fn measure_paths(&mut self) {
        let graph = &self.flow.graph;
        let (counts, complexities) = (count_paths(graph), graph.compute_complexities(&self.live));
        for (index, (routine, first_slot)) in graph.routines.iter().zip(&self.flow.slots.paths).enumerate() {
            if index > 0 && complexities[index] == 1 {
                continue;
            }
            let mut paths: BTreeMap<BasisPath, Hits> = BTreeMap::new();
            for number in 0..counts[routine.entry] {
                let hits = match graph.blocks[routine.entry].events.first() {
                    Some(Event::Point(entry)) if counts[routine.entry] == 1 => self.get_point_hits(*entry),
                    _ => self.get_slot_hits(first_slot + number),
                };
                if let Some(path) = self.decode_path(routine.entry, number, &counts) {
                    let sum = paths.entry(path).or_default();
                    *sum = *sum + hits;
                }
            }
            let mut paths: Vec<_> = paths.into_iter().collect();
            paths.sort_by_key(|(path, hits)| (hits.total() == 0, path.labeled_blocks.len()));
            let mut basis = EchelonBasis::default();
            for (path, hits) in paths {
                let entered = path.loop_index.is_none().then_some(0);
                let coordinates = path.key_blocks.iter().map(|block| block + 1).chain(entered);
                if basis.0.len() < complexities[index] as usize
                    && basis.insert_if_independent(coordinates.map(|index| (index, 1)).collect())
                {
                    let span = path.loop_index.map_or(routine.span, |number| graph.loops[number].span);
                    self.add_obligation(Criterion::Path, span, self.describe_path(&path), hits);
                }
            }
        }
    }

    /// Decodes the path `number` that starts at `entry`. Returns `None` if it is infeasible.
    fn decode_path(&self, entry: BlockId, mut number: u32, counts: &[u32]) -> Option<BasisPath> {
        let graph = &self.flow.graph;
        let (mut block, mut path) =
            (entry, BasisPath { loop_index: None, key_blocks: Vec::new(), labeled_blocks: Vec::new() });
        loop {
            self.live[block].then_some(())?;
            if !graph.blocks[block].label.is_empty() {
                path.labeled_blocks.push(block);
            }
            block = match graph.blocks[block].exit {
                // A nonzero remainder identifies a path of a different build.
                Exit::Return | Exit::BackEdge(_) if number > 0 => return None,
                Exit::Return => return Some(path),
                Exit::BackEdge(loop_index) => {
                    path.key_blocks.push(block);
                    for blocks in [&mut path.key_blocks, &mut path.labeled_blocks] {
                        blocks.retain(|block| *block >= graph.loops[loop_index].head);
                    }
                    return Some(BasisPath { loop_index: Some(loop_index), ..path });
                }
                Exit::Jump(next) => next,
                Exit::Fork { targets, condition_kind: BranchCondition::Value, .. } => {
                    graph.successors(targets[0]).next().unwrap_or(targets[0])
                }
                Exit::Fork { targets, condition_kind: BranchCondition::Build, .. } => {
                    targets[usize::from(self.live[targets[1]])]
                }
                Exit::Fork { targets, .. } if number < counts[targets[0]] => targets[0],
                Exit::Fork { targets, .. } => {
                    number -= counts[targets[0]];
                    path.key_blocks.push(targets[1]);
                    targets[1]
                }
            };
        }
    }

    fn describe_path(&self, path: &BasisPath) -> String {
        let labels =
            join_decisions(&path.labeled_blocks, ", then ", |index| self.flow.graph.blocks[*index].label.clone());
        let kind = if path.loop_index.is_some() { "go round the loop" } else { "run through it" };
        if labels.is_empty() { kind.to_owned() } else { format!("{kind} so that {labels}") }
    }
}
