//! Measures condition, multiple-condition and MC/DC coverage from the executed condition vectors.

use super::calculator::{CoverageCalculator, join_decisions};
use super::graph::{Decision, NextCondition};
use super::numbering::{count_vectors, count_vectors_from};
use faultseed_model::coverage::{Criterion, Hits};

/// One combination of condition values in a decision.
struct ConditionVector {
    /// `None` for a condition that short-circuit evaluation skips.
    values: Vec<Option<bool>>,
    outcome: bool,
    hits: Hits,
}

impl ConditionVector {
    fn describe_values(&self, decision: &Decision) -> String {
        let values = decision.conditions.iter().zip(&self.values);
        let evaluated: Vec<_> = values.filter_map(|(condition, value)| Some((condition, (*value)?))).collect();
        join_decisions(&evaluated, ", ", |(condition, value)| format!("{} {value}", condition.quoted_text))
    }

    /// Whether `self` and `other` show that `condition` independently affects the outcome.
    fn is_independence_pair(&self, other: &ConditionVector, condition: usize) -> bool {
        let mut pairs = self.values.iter().zip(&other.values).enumerate();
        self.outcome != other.outcome
            && pairs
                .all(|(index, pair)| index == condition || !matches!(pair, (Some(left), Some(right)) if left != right))
    }
}

impl CoverageCalculator<'_> {
    pub fn measure_decisions(&mut self, criterion: Criterion) {
        for (decision, first_slot) in self.flow.graph.decisions.iter().zip(&self.flow.slots.decisions) {
            let vectors = self.list_feasible_vectors(decision, *first_slot);
            if criterion == Criterion::MultipleCondition {
                for vector in &vectors {
                    self.add_obligation(
                        criterion,
                        decision.span,
                        format!("make {}", vector.describe_values(decision)),
                        vector.hits,
                    );
                }
                continue;
            }
            for (index, condition) in decision.conditions.iter().enumerate() {
                let with_value = |value: bool| vectors.iter().filter(move |vector| vector.values[index] == Some(value));
                if criterion == Criterion::Condition {
                    for value in [true, false].into_iter().filter(|value| with_value(*value).next().is_some()) {
                        let hits = with_value(value).map(|vector| vector.hits).sum();
                        self.add_obligation(
                            criterion,
                            condition.span,
                            format!("make {} {value}", condition.quoted_text),
                            hits,
                        );
                    }
                    continue;
                }
                let pairs = with_value(true)
                    .flat_map(|when_true| with_value(false).map(move |when_false| [when_true, when_false]));
                let pairs: Vec<_> =
                    pairs.filter(|[when_true, when_false]| when_true.is_independence_pair(when_false, index)).collect();
                let is_missing = |vector: &&&ConditionVector| vector.hits.total() == 0;
                let Some(best) = pairs.iter().min_by_key(|pair| pair.iter().filter(is_missing).count()) else {
                    continue;
                };
                let missing: Vec<_> =
                    best.iter().filter(is_missing).map(|vector| vector.describe_values(decision)).collect();
                let mut description = format!("show that {} decides alone", condition.quoted_text);
                let mut hits: Hits =
                    pairs.iter().map(|[when_true, when_false]| when_true.hits.min_by_kind(when_false.hits)).sum();
                if !missing.is_empty() {
                    description += &format!(": make {}", missing.join("; and "));
                } else if hits.total() == 0 {
                    // The two vectors were executed by different kinds of test.
                    hits = best[0].hits + best[1].hits;
                }
                self.add_obligation(criterion, condition.span, description, hits);
            }
        }
    }

    /// Decodes each vector of `decision` whose blocks are live, with its hit count.
    fn list_feasible_vectors(&self, decision: &Decision, first_slot: u32) -> Vec<ConditionVector> {
        let counts = count_vectors(decision);
        let decode = |number: u32| {
            let (mut rest, mut next, mut values) = (number, NextCondition::Condition(0), vec![None; counts.len()]);
            loop {
                let index = match next {
                    NextCondition::Outcome(outcome) => {
                        return Some(ConditionVector {
                            values,
                            outcome,
                            hits: self.get_slot_hits(first_slot + number),
                        });
                    }
                    NextCondition::Condition(index) => index,
                };
                let condition = &decision.conditions[index];
                let remainder = rest.checked_sub(count_vectors_from(condition.next[0], &counts));
                let edge_index = usize::from(remainder.is_some());
                self.live[condition.targets[edge_index]].then_some(())?;
                (rest, next, values[index]) =
                    (remainder.unwrap_or(rest), condition.next[edge_index], Some(remainder.is_some()));
            }
        };
        (0..counts[0]).rev().filter_map(decode).collect()
    }
}
