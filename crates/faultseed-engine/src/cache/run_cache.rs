//! The cached verdicts and rollbacks of one selection of packages and features.

use super::keys::{CompileKey, EnvironmentKey};
use crate::inputs::InputSnapshot;
use crate::instrumentation::{Instrumentation, RolledBack};
use crate::plan::{FaultPlan, hash_function};
use crate::policy::cache_validity::{PreviousVerdict, VerdictDependencies};

use faultseed_model::provenance::{EvaluationMethod, InvalidationReason};
use faultseed_model::seeding::InsertionKey;
use faultseed_model::{Digest, FaultId, RunRecord, Test, TestIndex, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunCache {
    /// The key under which `rollbacks` is valid.
    compile_key: CompileKey,
    /// By the hash of their function.
    rollbacks: BTreeMap<Digest, BTreeSet<InsertionKey>>,

    /// The key under which the dependencies in `entries` are valid.
    environment_key: EnvironmentKey,
    entries: BTreeMap<FaultId, CachedVerdict>,
    /// The faults that some run has reported as missed.
    seen_missed: BTreeSet<FaultId>,
    /// The key of the stored run record.
    pub whole_run_key: Option<WholeRunKey>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WholeRunKey {
    /// Covers the cache keys and the scope of the run.
    pub inputs: Digest,
    /// What the build read from outside the workspace. None if it read nothing.
    pub external_inputs: Option<Digest>,
    /// What the tests read, with and without faults.
    pub test_inputs: InputSnapshot,
}

#[derive(Serialize, Deserialize)]
struct CachedVerdict {
    verdict: Verdict,
    killing_test_key: Option<Digest>,
    validity: Validity,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Validity {
    /// The verdict only says which test to run first.
    Invalid(InvalidationReason),
    WhileCodeUnchanged(VerdictDependencies),
    /// A rebuild does not record which code ran, so its verdict depends on all `inputs`.
    WhileInputsUnchanged {
        inputs: Digest,
        method: EvaluationMethod,
    },
}

impl RunCache {
    pub fn get_rollbacks(&self, plan: &FaultPlan, key: CompileKey) -> RolledBack {
        let functions = plan.iter_functions().filter(|_| self.compile_key == key);
        functions.filter_map(|function| self.rollbacks.get(&hash_function(function))).flatten().copied().collect()
    }

    /// `rolled_back` must include the rollbacks that are to be kept from earlier runs.
    pub fn store_rollbacks(
        &mut self,
        instrumentation: &Instrumentation<'_>,
        rolled_back: &RolledBack,
        key: CompileKey,
    ) {
        let mut previous = std::mem::take(&mut self.rollbacks);
        for (function, keys) in instrumentation.iter_insertions() {
            // A run with fewer faults has fewer insertions, and must keep the rollbacks of the others.
            let earlier_keys = previous.remove(&hash_function(function)).into_iter().flatten();
            let keys = BTreeSet::from_iter(earlier_keys.chain(keys).filter(|key| rolled_back.contains(key)));
            self.rollbacks.extend((!keys.is_empty()).then(|| (hash_function(function), keys)));
        }
        self.compile_key = key;
    }

    /// Invalidates all verdicts if `key` differs from the one under which they were stored.
    pub fn set_environment_key(&mut self, key: EnvironmentKey) {
        let changes = std::mem::replace(&mut self.environment_key, key).list_changes(&key);
        if !changes.is_empty() && !self.entries.is_empty() {
            tracing::info!(changed = changes.join(", "), "all cached verdicts invalidated");
            self.invalidate_verdicts(InvalidationReason::EnvironmentChanged);
        }
    }

    pub fn invalidate_verdicts(&mut self, reason: InvalidationReason) {
        self.entries.values_mut().for_each(|entry| entry.validity = Validity::Invalid(reason));
    }

    pub fn remove_verdict(&mut self, id: FaultId) {
        self.entries.remove(&id);
    }

    pub fn store_verdict(&mut self, id: FaultId, verdict: &Verdict, validity: Validity, tests: &[Test]) {
        let killing_test_key = verdict.killing_test().map(|test| tests[test.0 as usize].key());
        self.entries.insert(id, CachedVerdict { verdict: verdict.clone(), killing_test_key, validity });
    }

    pub fn get_validity(&self, id: FaultId) -> Option<&Validity> {
        self.entries.get(&id).map(|entry| &entry.validity)
    }

    pub fn was_missed(&self, id: FaultId) -> bool {
        self.entries.get(&id).is_some_and(|entry| entry.verdict.is_missed())
    }

    /// `tests_by_key` maps [`Test::key`] to this run's indexes.
    pub fn get_previous_verdict(
        &self,
        id: FaultId,
        tests_by_key: &HashMap<Digest, TestIndex>,
    ) -> Option<PreviousVerdict> {
        let entry = self.entries.get(&id)?;
        let mut verdict = entry.verdict.clone();
        if let Verdict::Caught { by, .. } = &mut verdict {
            *by = entry.killing_test_key.and_then(|key| tests_by_key.get(&key).copied());
        }
        let dependencies = match &entry.validity {
            Validity::Invalid(reason) => Err(*reason),
            Validity::WhileCodeUnchanged(dependencies) => Ok(dependencies.clone()),
            Validity::WhileInputsUnchanged { .. } => Err(InvalidationReason::CodeChanged),
        };
        Some(PreviousVerdict { verdict, dependencies })
    }

    /// Marks the faults of `record` that an earlier run missed, and stores those that it misses.
    pub fn update_seen_misses(&mut self, mut record: RunRecord) -> RunRecord {
        for evaluated in &mut record.faults {
            evaluated.seen_missed = self.seen_missed.contains(&evaluated.fault.id);
            self.seen_missed.extend(evaluated.verdict.is_missed().then_some(evaluated.fault.id));
        }
        record
    }

    pub fn remove_obsolete_faults(&mut self, plan: &FaultPlan) {
        let ids: HashSet<FaultId> = plan.iter_faults().map(|fault| fault.id()).collect();
        self.entries.retain(|id, _| ids.contains(id));
        self.seen_missed.retain(|id| ids.contains(id));
    }
}
