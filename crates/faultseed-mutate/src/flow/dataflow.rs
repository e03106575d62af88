//! Measures def-use pairs, and finds dead definitions.

use super::calculator::CoverageCalculator;
use super::graph::{BlockId, Event};
use super::placement::UseCount;
use faultseed_model::coverage::{Criterion, Hits};

impl CoverageCalculator<'_> {
    pub fn measure_def_use_pairs(&mut self) {
        let graph = &self.flow.graph;
        let mut uses_by_variable = vec![Vec::new(); graph.variables.len()];
        for block in (0..graph.blocks.len()).filter(|block| self.live[*block]) {
            for event in &graph.blocks[block].events {
                if let Event::Use(use_index) = *event {
                    uses_by_variable[graph.uses[use_index].variable].push(use_index);
                }
            }
        }
        for (variable_index, (variable, uses)) in graph.variables.iter().zip(uses_by_variable).enumerate() {
            for (index, definition) in variable.definitions.iter().enumerate() {
                if !self.live[definition.block] {
                    continue;
                }
                let reached = match variable.definitions.len() {
                    1 => uses.clone(),
                    _ => self.find_reached_uses(variable_index, index, definition.block),
                };
                let is_intentionally_unused = variable.name.starts_with('_') || variable.name == "self";
                let is_used_in_dead_code =
                    || graph.uses.iter().any(|use_index| use_index.variable == variable_index) && uses.is_empty();
                if reached.is_empty() && !is_intentionally_unused && !is_used_in_dead_code() {
                    self.coverage.dead_definitions.push(definition.span);
                }
                let line = self.lines.get_line_number(definition.span.start);
                let mut is_covered = None;
                for use_index in reached {
                    let hits: Hits = match &self.flow.slots.uses[use_index] {
                        UseCount::After(routes) => {
                            let built = routes
                                .iter()
                                .filter(|route| route.targets.iter().all(|target_block| self.live[*target_block]));
                            built.map(|route| self.get_point_hits(route.point)).sum()
                        }
                        UseCount::ByDefinition(first_slot) => self.get_slot_hits(first_slot + index as u32),
                    };
                    let use_index = &graph.uses[use_index];
                    let kind = if use_index.is_predicate { "predicate" } else { "computation" };
                    let description = format!("bring `{}` from line {line} to this {kind} use", variable.name);
                    if self.add_obligation(Criterion::DefUse, use_index.span, description, hits) {
                        let flow = &mut self.coverage.data_flow;
                        let ratio =
                            if use_index.is_predicate { &mut flow.predicate_uses } else { &mut flow.computation_uses };
                        ratio.add_item(hits.total() > 0);
                        *is_covered.get_or_insert(false) |= hits.total() > 0;
                    }
                }
                is_covered.into_iter().for_each(|is_covered| self.coverage.data_flow.definitions.add_item(is_covered));
            }
        }
    }

    /// Returns the uses that `definition` of `variable`, in `block`, reaches on a definition-clear path.
    fn find_reached_uses(&self, variable: usize, definition: usize, block: BlockId) -> Vec<usize> {
        let graph = &self.flow.graph;
        let definition_event = Event::Define { variable, definition };
        let after =
            graph.blocks[block].events.iter().position(|event| *event == definition_event).map_or(0, |index| index + 1);
        let (mut worklist, mut visited, mut reached) =
            (vec![(block, after)], vec![false; graph.blocks.len()], Vec::new());
        'blocks: while let Some((block, event_index)) = worklist.pop() {
            for event in &graph.blocks[block].events[event_index..] {
                match *event {
                    Event::Use(use_index) if graph.uses[use_index].variable == variable => reached.push(use_index),
                    Event::Define { variable: defined, .. } if defined == variable => continue 'blocks,
                    _ => {}
                }
            }
            let next = graph
                .successors(block)
                .filter(|next| self.live[*next] && !std::mem::replace(&mut visited[*next], true));
            worklist.extend(next.map(|next| (next, 0)));
        }
        reached.sort_unstable();
        reached
    }
}
