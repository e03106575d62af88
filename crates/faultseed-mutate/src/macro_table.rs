//! What is known about each macro name, from the `macro_rules!` definitions of the workspace.

use crate::cfg::Cfg;
use crate::syntax::ParsedFile;
use crate::syntax::body::MacroFamily;
use crate::syntax::macro_rules::{RuleSummary, TokenSensitivity};
use std::collections::{HashMap, HashSet};

pub struct MacroTable<'a> {
    summaries: HashMap<&'a str, RuleSummary>,
    /// `None` if the macro does more than add `cfg` conditions to items, or has conflicting definitions.
    conditions: HashMap<&'a str, Option<&'a [Cfg]>>,
    test_only_names: HashSet<&'a String>,
}

impl<'a> MacroTable<'a> {
    pub fn new(files: &[&'a ParsedFile]) -> MacroTable<'a> {
        let (mut summaries, mut conditions) = (HashMap::<&str, RuleSummary>::new(), HashMap::new());
        for definition in files.iter().flat_map(|file| &file.scan.macros) {
            let (name, own) = (definition.name.as_str(), definition.conditions.as_deref());
            conditions.entry(name).or_insert(own).take_if(|existing| Some(*existing) != own);
            definition.summary.iter().for_each(|summary| summaries.entry(name).or_default().merge(summary));
        }
        propagate_summaries(&mut summaries);
        let product_names: HashSet<&String> = files.iter().flat_map(|file| &file.items.product_macro_calls).collect();
        let test_names = files.iter().flat_map(|file| &file.items.test_macro_calls);
        MacroTable {
            summaries,
            conditions,
            test_only_names: test_names.filter(|name| !product_names.contains(name)).collect(),
        }
    }

    /// Returns `None` for a macro that the workspace does not define.
    pub fn get_summary(&self, name: &str) -> Option<&RuleSummary> {
        self.summaries.get(name)
    }

    /// A macro of a dependency is presumed insensitive. The build then reports the insertions that it stringifies.
    pub fn get_sensitivity(&self, name: &str, family: MacroFamily) -> TokenSensitivity {
        match (self.get_summary(name), family) {
            (Some(summary), _) => summary.sensitivity,
            (None, MacroFamily::Unknown) => TokenSensitivity::None,
            (None, _) => TokenSensitivity::Everywhere,
        }
    }

    /// Returns the `cfg` conditions of a macro that does nothing but add them to items.
    pub fn get_item_conditions(&self, name: &str) -> Option<&'a [Cfg]> {
        self.conditions.get(name).copied().flatten()
    }

    pub fn is_called_only_by_tests(&self, name: &String) -> bool {
        self.test_only_names.contains(name)
    }
}

/// A macro has the properties of each macro to which it passes its arguments.
fn propagate_summaries(summaries: &mut HashMap<&str, RuleSummary>) {
    let mut callers: HashMap<String, Vec<&str>> = HashMap::new();
    for (name, summary) in summaries.iter() {
        summary.receivers.keys().for_each(|receiver| callers.entry(receiver.clone()).or_default().push(name));
    }
    let mut worklist = Vec::from_iter(summaries.keys().copied());
    while let Some(name) = worklist.pop() {
        let receiver = summaries[name].clone();
        for caller in callers.get(name).into_iter().flatten() {
            if summaries.get_mut(caller).is_some_and(|summary| summary.inherit_from(name, &receiver)) {
                worklist.push(caller);
            }
        }
    }
}
