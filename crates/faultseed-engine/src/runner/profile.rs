//! How to run one test, and what it did in the baseline.

use crate::inputs::Input;
use crate::policy::sandbox::{Access, AccessRights};
use faultseed_exec::{StateKey, StateValue};
use faultseed_model::Digest;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Above this duration, the cost of starting a process is negligible.
const SLOW_TEST_DURATION: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum Threads {
    #[default]
    One,
    HarnessDefault,
}

/// Whether other tests may run at the same time.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Concurrency {
    Parallel,
    Exclusive,
}

/// One test, or several tests of a binary in one process.
#[derive(Clone, Default, Debug)]
pub struct TestProfile {
    pub binary: usize,
    /// Empty for a binary that is run without a list of names.
    pub names: Vec<String>,
    pub threads: Threads,
    /// Set if the default stack is too small for instrumented frames.
    pub stack_bytes: Option<u64>,
    pub rights: AccessRights,
    /// Exclusive whatever its rights: by configuration, or because it may collide with another test.
    pub is_serial: bool,
    pub needs_own_process: bool,
    /// It failed with the fork server or the framework shortcuts, so it gets neither.
    pub needs_plain_start: bool,

    pub duration: Duration,
    pub peak_memory: u64,
    /// A custom harness whose output has libtest's format.
    pub mimics_libtest: bool,
    /// Instrumented code runs in the test's own process, and not only in its children.
    pub hosts_instrumented_code: bool,
    /// The indexes of the functions that it executes, ascending.
    pub functions: Vec<u32>,
    /// None if they are not all known.
    pub inputs: Option<BTreeSet<Input>>,
    /// Covers its name, the text of `functions` and the state of `inputs`. None if its results may not be cached.
    pub dependency_hash: Option<Digest>,

    /// The process state that it changes. None if that was not observed.
    pub changed_state: Option<BTreeMap<StateKey, StateValue>>,
    /// The keys of `changed_state` that end with another value when the binary runs whole, such as counters.
    pub accumulating_keys: BTreeSet<StateKey>,
    /// The results in its binary may depend on which tests ran before, so the whole binary is a test too.
    pub is_order_dependent: bool,
    pub left_files: BTreeMap<PathBuf, Digest>,
    /// The paths that it reads or changes. None if they are not all known.
    pub accessed_paths: Option<BTreeSet<PathBuf>>,
}

impl TestProfile {
    pub fn new(binary: usize, names: Vec<String>) -> TestProfile {
        TestProfile { binary, names, ..TestProfile::default() }
    }

    /// How to run the tests of `profiles`, which must not be empty, in one process.
    pub fn from_batch<'a>(profiles: impl Iterator<Item = &'a TestProfile> + Clone) -> TestProfile {
        let first = profiles.clone().next().expect("a batch has a test");
        TestProfile {
            threads: first.threads,
            stack_bytes: profiles.clone().filter_map(|profile| profile.stack_bytes).max(),
            rights: profiles
                .clone()
                .skip(1)
                .fold(first.rights.clone(), |rights, profile| rights.merge(&profile.rights)),
            is_serial: profiles.clone().any(|profile| profile.is_serial),
            needs_plain_start: profiles.clone().any(|profile| profile.needs_plain_start),
            peak_memory: profiles.clone().map(|profile| profile.peak_memory).max().unwrap_or(0),
            ..TestProfile::new(first.binary, profiles.flat_map(|profile| profile.names.clone()).collect())
        }
    }

    pub fn is_exclusive(&self) -> bool {
        self.is_serial || self.rights.access > Access::Private
    }

    pub fn is_whole_binary(&self) -> bool {
        self.names.len() > 1
    }

    pub fn is_slow(&self) -> bool {
        self.duration > SLOW_TEST_DURATION
    }

    /// Whether it may share a process with any other such test of its binary.
    pub fn is_batchable(&self) -> bool {
        !self.needs_own_process && !self.is_slow() && self.names.len() == 1 && !self.is_exclusive()
    }

    /// Whether a change to `path`, or to anything under it, could be visible to this test.
    pub fn may_read(&self, path: &Path) -> bool {
        self.accessed_paths.as_ref().is_none_or(|paths| {
            paths.range(path.to_owned()..).next().is_some_and(|accessed| accessed.starts_with(path))
                || path.parent().is_some_and(|parent| paths.contains(parent))
        })
    }
}
