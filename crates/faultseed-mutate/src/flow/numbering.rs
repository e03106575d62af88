//! Ball-Larus numbering of paths and of condition vectors, which probe placement and measurement share.

use super::graph::{BranchCondition, ControlFlowGraph, Decision, Exit, NextCondition};

/// Returns the number of paths that start at each block. Paths through a fork's first target are numbered first.
pub fn count_paths(graph: &ControlFlowGraph) -> Vec<u32> {
    let mut counts = vec![1u32; graph.blocks.len()];
    for (index, block) in graph.blocks.iter().enumerate().rev() {
        counts[index] = match block.exit {
            Exit::Return | Exit::BackEdge(_) => 1,
            Exit::Jump(next) | Exit::Fork { targets: [next, _], condition_kind: BranchCondition::Value, .. } => {
                counts[next]
            }
            Exit::Fork { targets, condition_kind: BranchCondition::Build, .. } => {
                counts[targets[0]].max(counts[targets[1]])
            }
            Exit::Fork { targets, .. } => counts[targets[0]].saturating_add(counts[targets[1]]),
        };
    }
    counts
}

/// Returns the number of vectors that start at each condition. Vectors in which it is false are numbered first.
pub fn count_vectors(decision: &Decision) -> Vec<u32> {
    let mut counts = vec![0; decision.conditions.len()];
    for (index, condition) in decision.conditions.iter().enumerate().rev() {
        counts[index] = count_vectors_from(condition.next[0], &counts)
            .saturating_add(count_vectors_from(condition.next[1], &counts));
    }
    counts
}

pub fn count_vectors_from(next: NextCondition, counts: &[u32]) -> u32 {
    if let NextCondition::Condition(index) = next { counts[index] } else { 1 }
}
