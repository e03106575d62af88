//! Maps each line to the tests that reach it.

use crate::sources::Sources;
use faultseed_model::TestIndex;
use faultseed_model::coverage::FunctionCoverage;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct LineReach {
    /// The tests that the record lists, which may be a subset.
    pub tests: BTreeSet<TestIndex>,
    /// A lower bound on the number of tests that reach the line.
    pub count: usize,
}

/// Has an entry for each line on which a reached function or statement starts.
pub fn collect_line_reach<'run>(
    sources: &Sources<'_>,
    functions: impl IntoIterator<Item = &'run FunctionCoverage>,
) -> BTreeMap<u32, LineReach> {
    let mut lines: BTreeMap<u32, LineReach> = BTreeMap::new();
    for function in functions {
        for reached in &function.reached {
            for offset in &reached.offsets {
                let reach = lines.entry(sources.get_line_index(function.file).get_line_number(*offset)).or_default();
                reach.tests.extend(&reached.tests);
                reach.count = reach.count.max(reach.tests.len()).max(reached.count as usize);
            }
        }
    }
    lines
}
