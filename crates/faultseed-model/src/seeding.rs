//! The description of instrumented source that the instrumenter passes to the build and the evaluation.

use crate::{Digest, FaultId, Span};
use serde::{Deserialize, Serialize};

/// The index of a counter in the runtime's shared memory. Slots are unique across the workspace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub struct Slot(pub u32);

/// Activates one fault: the switch site at `slot` executes `arm`. Arms are numbered from 1.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Switch {
    pub slot: Slot,
    pub arm: u32,
}

/// Whether a fault's value differs from the original's in a test that reaches it.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Infection {
    /// The value differs in every execution.
    Always,
    Unknown,
    /// Measured by probes. If a test's hit count at the switch site equals the sum of its hits on `same`, the fault
    /// changes nothing in that test. A rolled-back probe has no hits.
    Probed {
        /// The outcomes for which the faulty code behaves like the original.
        same: Vec<Slot>,
        /// The outcomes for which the faulty value is known to differ.
        different: Vec<Slot>,
        /// The input to add if it never differs, such as ``no test has `len == cap` here``.
        missing_input: String,
    },
}

/// A fault in the instrumented source.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct InstrumentedFault {
    pub id: FaultId,
    pub switch: Switch,
    pub infection: Infection,
    /// The key of the fault's arm within `switch_site`.
    pub arm: InsertionKey,
    pub switch_site: InsertionKey,
}

/// Identifies an [`Insertion`]. It is stable while the text of the enclosing function is unchanged.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub struct InsertionKey(pub Digest);

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum InsertionKind {
    /// One fault's arm of a switch site.
    Arm,
    /// A whole switch site, with the original code and all arms. Rolling it back also rolls back its arms.
    SwitchSite,
    /// A call that only records a hit.
    Probe,
}

/// Overwrites a span with `text`, padded with spaces.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Patch {
    pub span: Span,
    pub text: String,
}

/// Inserted instrumentation. Rolling it back moves no other byte, so one source map stays valid across all rollbacks.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Insertion {
    pub key: InsertionKey,
    pub kind: InsertionKind,
    /// The span in the instrumented text, including any original code that the insertion wraps.
    pub span: Span,
    pub undo: Vec<Patch>,
}

impl Insertion {
    pub fn roll_back(&self, instrumented_text: &mut [u8]) {
        for patch in &self.undo {
            let bytes = &mut instrumented_text[patch.span.range()];
            bytes.fill(b' ');
            bytes[..patch.text.len()].copy_from_slice(patch.text.as_bytes());
        }
    }
}

/// The insertions of one function, excluding those of nested functions.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct MappedFunction {
    /// The span in the instrumented text, from the signature to the closing brace.
    pub span: Span,
    pub insertions: Vec<Insertion>,
    /// The function is in an exported macro, so the crates that call the macro compile it from their dependency's
    /// metadata.
    pub is_exported: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct InstrumentedFile {
    pub text: String,
    /// One for each function of the file's plan, in the same order.
    pub functions: Vec<MappedFunction>,
    pub faults: Vec<InstrumentedFault>,
    /// The requested faults for which no switch site could be generated.
    pub uninstrumented_faults: Vec<FaultId>,
}
