//! A seeded fault: one change to one span of source.

use crate::{Digest, FileIndex, Span};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The same on every machine, and unchanged by edits outside the fault's function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FaultId(pub Digest);

/// Identifies the span that one or more faults share. As stable as a [`FaultId`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SiteId(pub Digest);

impl fmt::Display for FaultId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// The Orthogonal Defect Classification types that a change to a function's body can have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum DefectClass {
    /// A wrong or missing value.
    Assignment,
    /// A wrong or missing condition.
    Checking,
    /// A wrong computation or a missing step.
    Algorithm,
    /// A wrong call, argument or result between two pieces of code.
    Interface,
    /// A missing capability.
    Function,
}

impl DefectClass {
    pub const ALL: [DefectClass; 5] = [
        DefectClass::Assignment,
        DefectClass::Checking,
        DefectClass::Algorithm,
        DefectClass::Interface,
        DefectClass::Function,
    ];

    pub fn name(self) -> &'static str {
        match self {
            DefectClass::Assignment => "assignment",
            DefectClass::Checking => "checking",
            DefectClass::Algorithm => "algorithm",
            DefectClass::Interface => "interface",
            DefectClass::Function => "function",
        }
    }
}

/// The kinds of faults whose miss is rarely worth a test.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum LowPriority {
    /// In `main`, or in similar start-up code.
    StartUp,
    /// Needs an I/O error that no input can cause.
    IoFailure,
    /// In the definition of a command line, or in its help.
    CommandLine,
    /// In an error message, logging or debug output.
    Message,
    /// In terminal handling, a progress indicator or a text style.
    Terminal,
    /// In a capacity, a delay, a hash or a fast path.
    Performance,
    /// In a condition that depends on the compilation target.
    Platform,
    /// In a row of a table of data.
    Table,
    /// In a function that only returns a field.
    Accessor,
    /// Of a kind that usually preserves behavior.
    LikelyEquivalent,
}

impl LowPriority {
    /// Returns the reason as a clause in lower case, without a final period.
    pub fn describe(self) -> &'static str {
        match self {
            LowPriority::StartUp => "this is start-up code",
            LowPriority::IoFailure => "it takes an I/O error that no input can cause",
            LowPriority::CommandLine => "this defines or documents the command line",
            LowPriority::Message => "it affects only a message, logging or debug output",
            LowPriority::Terminal => "this is terminal handling, a progress indicator or a text style",
            LowPriority::Performance => "it usually affects only speed or memory use",
            LowPriority::Platform => "the condition depends on the compilation target",
            LowPriority::Table => "this is a row of a table",
            LowPriority::Accessor => "the function only returns a field",
            LowPriority::LikelyEquivalent => "such a change usually preserves behavior",
        }
    }
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fault {
    pub id: FaultId,
    pub site: SiteId,
    pub file: FileIndex,
    /// The name of the enclosing [`Function`](crate::Function).
    pub function: String,
    /// The bytes that `replacement` replaces. The replacement preserves the line numbers of all later code.
    pub span: Span,
    pub replacement: String,
    /// The name of the mutation operator.
    pub operator: String,
    pub class: DefectClass,
    /// One line, such as ``replace `<` with `<=` ``.
    pub description: String,
    /// Why a miss of this fault is rarely worth a test. It affects the order of misses, and no verdict or score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low_priority: Option<LowPriority>,
}

impl Fault {
    /// Returns `replacement` without the trailing line breaks that preserve line numbers.
    pub fn trim_replacement(&self) -> &str {
        self.replacement.trim_end_matches(['\r', '\n'])
    }

    /// Returns `text`, the content of the fault's file, with the fault applied.
    pub fn apply(&self, text: &str) -> String {
        [&text[..self.span.start as usize], &self.replacement, &text[self.span.end as usize..]].concat()
    }

    /// Returns the fault's sort key in the shuffled order for `seed`. It is independent of other faults, so shards,
    /// samples and later runs agree on the order.
    ///
    /// The faults of one site are adjacent in that order. The first scored one is the site's seed for the statistics,
    /// so the choice does not depend on any verdict.
    pub fn get_shuffle_key(&self, seed: u64) -> (Digest, Digest) {
        let shuffled = |id: Digest| Digest::from_parts([seed.to_le_bytes(), id.to_bytes()]);
        (shuffled(self.site.0), shuffled(self.id.0))
    }
}
