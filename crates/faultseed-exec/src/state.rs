//! The process-wide state that one test can leave for the next.

use faultseed_model::Digest;
use faultseed_runtime::shared_memory::{ENVIRONMENT_KEY, PANIC_HOOK_KEY, WORKING_DIRECTORY_KEY};
use serde::{Deserialize, Serialize};

/// Serialized as an integer, so that it can be the key of a JSON object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[serde(from = "u64", into = "u64")]
pub enum StateKey {
    /// The offset of a writable data symbol in the executable, as in its symbol table.
    Static(u64),
    Environment,
    WorkingDirectory,
    /// The last hook that was set, unless it is libtest's own. `take_hook` alone is not observed.
    PanicHook,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct StateValue {
    /// A hash of the final value that is independent of the address layout.
    pub hash: Digest,
    /// The value points to memory outside the executable. `hash` covers neither those pointers nor their targets.
    pub has_pointers: bool,
}

impl From<u64> for StateKey {
    fn from(key: u64) -> StateKey {
        match key {
            ENVIRONMENT_KEY => StateKey::Environment,
            WORKING_DIRECTORY_KEY => StateKey::WorkingDirectory,
            PANIC_HOOK_KEY => StateKey::PanicHook,
            offset => StateKey::Static(offset),
        }
    }
}

impl From<StateKey> for u64 {
    fn from(key: StateKey) -> u64 {
        match key {
            StateKey::Environment => ENVIRONMENT_KEY,
            StateKey::WorkingDirectory => WORKING_DIRECTORY_KEY,
            StateKey::PanicHook => PANIC_HOOK_KEY,
            StateKey::Static(offset) => offset,
        }
    }
}
