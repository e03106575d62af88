//! Selects the few mutations of an initializer that become faults, since each may cost a rebuild.

use crate::code::FunctionCode;
use crate::operators::{Mutation, Operator};
use crate::plan::{FilePlan, FunctionPlan};
use crate::syntax::body::{BinaryOp, Kind, Literal, NodeId};
use crate::syntax::constant_names::is_constant_name;
use faultseed_model::{LineIndex, Span, Unseeded, UnseededKind};
use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

/// Maximum number of faults in one initializer that cargo-mutants generates too.
const MAX_OPERATOR_FAULTS: usize = 4;
/// Literals are changed until an initializer has this many faults.
const MIN_FAULTS: usize = 2;

/// Keeps the operator replacements of `candidates`, and then one change for each of the first literals. `candidates`
/// must be in source order. Returns the ranges of lines that the limits leave without a fault.
pub fn select_faults(
    code: &FunctionCode<'_>,
    lines: &LineIndex<'_>,
    candidates: &mut Vec<(&'static Operator, Mutation)>,
) -> Vec<RangeInclusive<u32>> {
    let (mut replacements, mut literal_changes) = (Vec::new(), Vec::new());
    let mut counts: HashMap<(NodeId, bool), usize> = HashMap::new();
    for (index, (_, mutation)) in candidates.iter().enumerate() {
        let is_replacement = mutation.mutants_name.is_some();
        let rank = *counts.entry((mutation.subject, is_replacement)).and_modify(|count| *count += 1).or_default();
        match is_replacement {
            // A closure is a separate unit.
            _ if code.is_in_closure(mutation.subject) => {}
            true => replacements.push((rank, index)),
            false if rank == 0 && is_significant_literal(code, mutation.subject) => literal_changes.push(index),
            false => {}
        }
    }
    // Every operator gets one replacement before any gets a second.
    replacements.sort_unstable();
    let replacements = Vec::from_iter(replacements.into_iter().map(|(_, index)| index));
    let mut selected = Vec::from_iter(replacements.iter().take(MAX_OPERATOR_FAULTS));
    selected.extend(literal_changes.iter().take(MIN_FAULTS.saturating_sub(selected.len())));

    let get_line = |index: &usize| lines.get_line_number(candidates[*index].1.span.start);
    let mut unseeded_lines = BTreeSet::from_iter(replacements.iter().chain(&literal_changes).map(get_line));
    selected.iter().for_each(|index| _ = unseeded_lines.remove(&get_line(index)));
    let mut indexes = 0..;
    candidates.retain(|_| indexes.next().is_some_and(|index| selected.contains(&&index)));
    let unseeded_lines = Vec::from_iter(unseeded_lines);
    unseeded_lines.chunk_by(|line, next| line + 1 == *next).map(|run| run[0]..=run[run.len() - 1]).collect()
}

/// Adds the `unseeded_lines` of each constant of `file` to its unseeded code.
pub fn add_unseeded_lines(file: &mut FilePlan) {
    for FunctionPlan { function, condition, unseeded_lines, .. } in &file.functions {
        let create_entry =
            |range| Unseeded::new(file.path.clone(), range, UnseededKind::Constant, function.name.clone());
        file.unseeded.extend(unseeded_lines.iter().map(|range| (condition.clone(), create_entry(range.clone()))));
    }
}

/// Returns the spans of the paths in `code` that may name a constant, and that a switch site can wrap.
pub fn list_switchable_paths(code: &FunctionCode<'_>) -> Vec<Span> {
    let is_switchable = |id: &NodeId| {
        matches!(code.kind(*id), Kind::Path(path) if path.last().is_some_and(|name| is_constant_name(name)))
            && !code.is_promoted(*id)
    };
    code.body.subtree(code.body.root()).filter(is_switchable).map(|id| code.span(id)).collect()
}

fn is_significant_literal(code: &FunctionCode<'_>, id: NodeId) -> bool {
    match code.kind(id) {
        // In `Mutex::new(0)` or `[0; N]`, the zero is an empty initial state and not a chosen value.
        Kind::Literal(Literal::Integer { value: 0, .. }) => match code.parent(id) {
            Some((_, Kind::Repeat(_))) => false,
            Some((parent, _)) => code.get_callee_name(parent) != Some("new"),
            None => true,
        },
        // In `1 << n`, a changed `n` is the same mistake.
        Kind::Literal(Literal::Integer { value: 1, .. }) => {
            !matches!(code.parent_kind(id), Some(Kind::Binary { operator: BinaryOp("<<"), left, .. }) if *left == id)
        }
        Kind::Literal(literal) => !matches!(literal, Literal::Str { .. } | Literal::Bytes(_)),
        _ => false,
    }
}
