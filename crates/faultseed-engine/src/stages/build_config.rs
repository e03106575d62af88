//! The settings of the next instrumented build, and every reason to change them.

use crate::instrumentation::RolledBack;

use faultseed_build::DoctestMerging;
use faultseed_model::Digest;
use faultseed_model::seeding::InsertionKey;
use std::collections::HashSet;

pub enum Transition<T> {
    Continue(T),
    Rebuild(RebuildCause),
}

impl<T> Transition<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Transition<U> {
        match self {
            Transition::Continue(value) => Transition::Continue(convert(value)),
            Transition::Rebuild(cause) => Transition::Rebuild(cause),
        }
    }
}

/// Why the instrumented build is made again. Each cause changes the [`BuildConfig`] in a way that no other cause
/// undoes, or that happens at most once, so a run terminates.
#[derive(Clone, PartialEq, Debug)]
pub enum RebuildCause {
    /// An insertion was rolled back after cargo had started the dependents of its crate.
    LateRollback,
    /// The build or a test failed while some dev-dependencies were stubs.
    StubsSuspected,
    /// Bisection found that these insertions cause a compile error elsewhere.
    UntracedError(Vec<InsertionKey>),
    /// A macro converted these insertions to a string.
    Stringified(Vec<InsertionKey>),
    /// Bisection found that these insertions in exported macros, if any, keep doctests from compiling.
    MacrosBrokeDoctests(Vec<InsertionKey>),
    MergedDoctestFailed,
    /// Too few of the sample's faults compile.
    SampleTooSmall,

    /// Bisection found that these insertions make a test fail.
    InsertionsBrokeTest(Vec<InsertionKey>),
    /// The test with this key fails even with every insertion rolled back.
    UnrepairableTest(Digest),
}

#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub enum StubPolicy {
    #[default]
    Enabled,
    /// Off for this build. If it succeeds, later runs use no stubs either.
    Suspected,
    Disabled,
}

#[derive(Clone, Default)]
pub struct BuildConfig {
    pub rolled_back: RolledBack,

    pub doctest_merging: DoctestMerging,
    pub stubs: StubPolicy,
    /// The last build has at least one stub.
    pub has_stubs: bool,
    /// The exported macros were checked as the cause of a doctest's compile error.
    pub has_checked_macros: bool,
    pub incremental: bool,
    /// The number of shuffled sites whose faults are instrumented.
    pub site_limit: usize,
    /// The keys of the tests that pass only in an uninstrumented build.
    pub unrepairable_tests: HashSet<Digest>,
}

impl BuildConfig {
    pub fn apply_cause(&mut self, cause: RebuildCause) {
        match cause {
            RebuildCause::LateRollback => {}
            RebuildCause::StubsSuspected => self.stubs = StubPolicy::Suspected,
            RebuildCause::MacrosBrokeDoctests(keys) => {
                self.has_checked_macros = true;
                self.rolled_back.extend(keys)
            }
            RebuildCause::UntracedError(keys)
            | RebuildCause::Stringified(keys)
            | RebuildCause::InsertionsBrokeTest(keys) => self.rolled_back.extend(keys),
            RebuildCause::MergedDoctestFailed => self.doctest_merging = DoctestMerging::default(),
            RebuildCause::SampleTooSmall => self.site_limit *= 4,

            RebuildCause::UnrepairableTest(key) => _ = self.unrepairable_tests.insert(key),
        }
    }
}
