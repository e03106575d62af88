//! Determines what a run examined within the scope of a gate, and what it did not.

use faultseed_model::statistics::{Gate, Rule, Unexamined};
use faultseed_model::unmeasured::{UnexaminedChange, UnmeasuredCause, UnmeasuredCode};
use faultseed_model::{EvaluatedFault, RunRecord, UnscoredReason, UnseededKind, Verdict};

pub(crate) struct RunEvidence<'run> {
    record: &'run RunRecord,
    unmeasured: UnmeasuredCode<'run>,
    unexamined_changes: Vec<UnexaminedChange<'run>>,
    /// The faults whose verdicts say something about the diff.
    relevant_faults: Vec<&'run EvaluatedFault>,
}

/// How much a run says about the scope of one gate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sufficiency {
    /// The measured value decides the gate.
    Sufficient,
    /// The unexamined part could violate the rule.
    Incomplete,
    /// The diff changes only unexamined code that the run was not expected to examine.
    NotApplicable,
}

/// Whether the fault has a verdict or could have one.
pub(crate) fn is_viable(evaluated: &EvaluatedFault) -> bool {
    !matches!(evaluated.verdict, Verdict::Unscored(UnscoredReason::DoesNotCompile | UnscoredReason::Suppressed { .. }))
}

impl<'run> RunEvidence<'run> {
    pub fn new(record: &'run RunRecord) -> RunEvidence<'run> {
        let unmeasured = UnmeasuredCode::new(record);
        let (unexamined_changes, relevant_faults) = (unmeasured.list_unexamined_changes(), unmeasured.list_evidence());
        RunEvidence { record, unmeasured, unexamined_changes, relevant_faults }
    }

    fn is_in_scope(&self, gate: &Gate, evaluated: &EvaluatedFault) -> bool {
        is_viable(evaluated) && gate.applies_to(Some(&self.record.file(evaluated.fault.file).package))
    }

    fn filter_changes(&self, gate: &Gate) -> impl Iterator<Item = &UnexaminedChange<'run>> {
        self.unexamined_changes.iter().filter(|change| gate.applies_to(change.range.package))
    }

    /// Faults are counted only for the gates on misses, as the statistical gates are valid for a sample.
    pub fn count_unexamined(&self, gate: &Gate) -> Unexamined {
        let mut unexamined = Unexamined::default();
        let ranges: Vec<_> = if self.record.scope.since.is_some() {
            unexamined.line_count = self.filter_changes(gate).map(|change| change.lines.len() as u64).sum();
            self.filter_changes(gate).map(|change| &change.range).collect()
        } else {
            unexamined.line_count =
                self.unmeasured.count_lines(|range| range.is_compiled() && gate.applies_to(range.package));
            self.unmeasured.iter_ranges().filter(|range| gate.applies_to(range.package)).collect()
        };
        unexamined.skipped_files =
            ranges.iter().filter(|range| range.is_skipped_file()).map(|range| range.path.into()).collect();
        if matches!(gate.rule, Rule::MaxMissed(_) | Rule::MaxNewMissed(_)) {
            for evaluated in self.record.faults.iter().filter(|it| !it.in_other_shard && self.is_in_scope(gate, it)) {
                unexamined.fault_count += 1;
                if evaluated.is_unevaluated() {
                    unexamined.unevaluated_fault_count += 1;
                } else if !evaluated.verdict.is_scored() {
                    unexamined.unscored_fault_count += 1;
                }
            }
        }
        unexamined
    }

    /// `unexamined` is the result of `count_unexamined` for `gate`.
    pub fn get_sufficiency(&self, gate: &Gate, unexamined: &Unexamined) -> Sufficiency {
        // Without a diff, this gate detects regressions in whichever part of the project the run reaches.
        if matches!(gate.rule, Rule::MaxNewMissed(_)) && self.record.scope.since.is_none() {
            return Sufficiency::Sufficient;
        }
        if unexamined.unevaluated_fault_count > 0 || !unexamined.skipped_files.is_empty() {
            return Sufficiency::Incomplete;
        }
        if !gate.rule.needs_faults() || self.relevant_faults.iter().any(|evaluated| self.is_in_scope(gate, evaluated)) {
            return Sufficiency::Sufficient;
        }
        let is_exempt = |change: &UnexaminedChange<'_>| {
            use UnmeasuredCause::{NoCoverage, Unseeded};
            matches!(change.range.cause, Unseeded(UnseededKind::NotBuilt | UnseededKind::Skipped) | NoCoverage(_))
        };
        match self.filter_changes(gate).next() {
            None => Sufficiency::Sufficient,
            Some(_) if self.filter_changes(gate).all(is_exempt) => Sufficiency::NotApplicable,
            Some(_) => Sufficiency::Incomplete,
        }
    }
}
