//! The instrumentation that macros may copy, move or convert to text, for the build to check and roll back.

use crate::flow::CoveragePlan;
use crate::instrument::Wrapper;
use crate::plan::{FunctionPlan, InstrumentedArgument};
use faultseed_model::Span;
use faultseed_model::seeding::InsertionKey;

/// Assigns the insertions of a function to the arguments with `spans`, which are in source order.
pub(crate) fn group_insertions(spans: &[Span], wrappers: &[Wrapper], flow: &CoveragePlan) -> Vec<InstrumentedArgument> {
    let create_argument = |&span: &Span| InstrumentedArgument { span, keys: Vec::new(), slots: Vec::new() };
    let mut arguments = Vec::from_iter(spans.iter().map(create_argument));
    let insertions = wrappers.iter().map(|wrapper| (wrapper.span, wrapper.key, Some(wrapper.slot)));
    for (span, key, slot) in insertions.chain(flow.probes.iter().map(|probe| (probe.span, probe.key, probe.slot))) {
        let index = spans.partition_point(|argument| argument.end < span.end);
        if let Some(argument) = arguments.get_mut(index).filter(|argument| argument.span.contains(span)) {
            argument.keys.push(key);
            argument.slots.extend(slot);
        }
    }
    arguments.retain(|argument| !argument.keys.is_empty());
    arguments
}

impl FunctionPlan {
    /// Whether a macro receives some of the function's insertions as tokens.
    pub fn has_insertions_in_macros(&self) -> bool {
        self.is_macro_argument || !self.arguments.is_empty()
    }

    /// Whether crates other than its own may compile the function, as part of an exported macro.
    pub fn is_exported(&self) -> bool {
        self.runtime_path.is_exported
    }

    /// Returns the insertions to roll back if a macro converts the one with `slot` to a string. `slot` is relative to
    /// the function's first slot.
    pub fn list_stringified_insertions(&self, slot: u32) -> Vec<InsertionKey> {
        match self.arguments.iter().find(|argument| argument.slots.contains(&slot)) {
            Some(argument) => argument.keys.clone(),
            None if self.is_macro_argument => {
                let probes = self.flow.probes.iter().map(|probe| probe.key);
                self.wrappers.iter().map(|wrapper| wrapper.key).chain(probes).collect()
            }
            None => Vec::new(),
        }
    }

    /// Returns the macro arguments whose coverage is unknown, because one of their counters is rolled back.
    pub fn list_unmeasured_arguments(&self, is_rolled_back: impl Fn(InsertionKey) -> bool) -> Vec<Span> {
        let has_lost_counter = |argument: &&InstrumentedArgument| {
            argument.keys.iter().any(|key| is_rolled_back(*key) && self.flow.depends_on(*key))
        };
        self.arguments.iter().filter(has_lost_counter).map(|argument| argument.span).collect()
    }

    /// Returns the edits that make `statement` run whenever the function does, each as an offset and inserted text.
    pub fn insert_first_statement(&self, statement: &str) -> Vec<(u32, String)> {
        match self.is_expression {
            true => vec![(self.body.start, format!("{{{statement}")), (self.body.end, "}".to_owned())],
            false => vec![(self.body.start + "{".len() as u32, statement.to_owned())],
        }
    }
}
