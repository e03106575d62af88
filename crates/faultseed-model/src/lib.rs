//! The data types that faultseed's crates share, and helpers for the files that users edit.

mod bisect;
mod catch_counts;
pub mod change;
mod code_lines;
pub mod coverage;
mod diagnostic;
mod digest;
pub mod event;
mod fault;
pub mod files;
#[cfg(any(test, feature = "fixture"))]
pub mod fixture;
pub mod launch;
pub mod libtest;
mod matrix;
pub mod provenance;
mod record;
mod redact;
pub mod seeding;
mod source;
pub mod statistics;
pub mod toml_file;
pub mod unmeasured;
mod verdict;

pub use bisect::{bisect_failures, bisect_groups};
pub use catch_counts::CatchCounts;
pub use code_lines::list_code_lines;
pub use diagnostic::{Diagnostic, DiagnosticKind, Excerpt};
pub use digest::{Digest, DigestBuilder};
pub use fault::{DefectClass, Fault, FaultId, LowPriority, SiteId};
pub use record::{
    CargoSelection, Completion, EvaluatedFault, FORMAT_VERSION, Phase, RunRecord, Scope, Shard, StaleEntry, Timing,
    Unseeded, UnseededKind, VerdictCounts,
};
pub use redact::Redactor;
pub use source::{FileIndex, Function, LineIndex, Position, SourceFile, Span, normalize_path};
pub use verdict::{BaselineStatus, CatchKind, MissCause, Test, TestIndex, TestKind, UnscoredReason, Verdict};
