//! Counts the marked nodes of any subtree in constant time.

use crate::syntax::body::{Body, NodeId};

/// Prefix sums over the node ids, in which each subtree is a contiguous range.
#[derive(Default)]
pub struct SubtreeCounts(Vec<u32>);

impl SubtreeCounts {
    /// A node counts as often as it occurs in `marked`.
    pub fn new(body: &Body, marked: impl Iterator<Item = NodeId>) -> SubtreeCounts {
        let mut sums = vec![0; body.nodes.len() + 1];
        marked.for_each(|id| sums[id.0 as usize + 1] += 1);
        (1..sums.len()).for_each(|index| sums[index] += sums[index - 1]);
        SubtreeCounts(sums)
    }

    pub fn get_count(&self, body: &Body, id: NodeId) -> u32 {
        self.0[id.0 as usize + 1] - self.0[body[id].first_descendant.0 as usize]
    }
}
