//! The result of fault discovery, as owned data.

use crate::cfg::Cfg;
use crate::compile_time::CompileTime;
use crate::flow::CoveragePlan;
use crate::instrument::{FaultArm, RuntimePath, UseSite, Wrapper};
use crate::suppression::StaleComment;
use crate::syntax::items::UnitKind;
use crate::syntax::mentions::Mention;
use camino::Utf8PathBuf;
use faultseed_model::seeding::InsertionKey;
use faultseed_model::{Digest, Fault, Function, Position, Span, Unseeded};
use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

/// One inclusion of a file in a crate.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Inclusion {
    /// The index of the crate in the `roots` argument of `discover_faults`.
    pub root: usize,
    pub condition: Cfg,
    /// The path by which the crate refers to the file. It differs from [`FilePlan::path`] if one of them has a symlink.
    pub path: Utf8PathBuf,
    /// Literal module declarations lead from the crate root to the file.
    pub is_declared: bool,
}

#[derive(Clone, Debug)]
pub struct PlannedFault {
    pub fault: Fault,
    /// The fault's `cfg` condition within its file, including the function's condition.
    pub condition: Cfg,
    /// The user's reason for skipping the fault. A suppressed fault is never instrumented.
    pub suppressed: Option<String>,
    pub position: Position,
    /// The names of the calls that the fault changes, or whose arguments or receiver contain it.
    pub calls: Vec<String>,
    /// Applying the fault changes what a closure captures, so only a rebuild can confirm that it is missed.
    pub changes_captures: bool,
    /// Applying the fault may change the layout of a future, a closure or an `impl Trait` return type. If a file has
    /// `observes_layout`, only a rebuild can confirm that the fault is missed.
    pub may_change_layout: bool,
    /// A macro receives the fault's arm, so a compile error in the arm does not show that the fault has one.
    pub is_in_macro_call: bool,
    /// The name that cargo-mutants reports, if it generates the same mutation.
    pub mutants_name: Option<MutantsName>,
    /// For a fault in a constant: its insertions at the constant's uses. If one is rolled back, the fault needs a rebuild.
    pub use_site_keys: Vec<InsertionKey>,
    /// `None` if no switch site can activate the fault.
    pub(crate) fault_arm: Option<FaultArm>,
}

/// The text that cargo-mutants prints after the path: `12:9: replace + with - in f`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct MutantsName {
    pub position: Position,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct FunctionPlan {
    pub kind: UnitKind,
    pub function: Function,
    /// Identifies the function in the workspace, and is stable under edits to any function body.
    pub key: Digest,
    /// The span of the body, including its braces.
    pub body: Span,
    /// The hash of the body's text.
    pub digest: Digest,
    /// The function's `cfg` condition within its file.
    pub condition: Cfg,
    /// The function's slots, relative to the file's first slot. Every call hits the first of them.
    pub slots: Range<u32>,
    pub compile_time: CompileTime,
    /// The function's faults, in source order.
    pub faults: Vec<PlannedFault>,
    /// The name that cargo-mutants prints, such as `<impl Display for Version>::fmt`.
    pub mutants_name: String,
    /// The return type that cargo-mutants prints, such as `-> fmt::Result`. Empty if there is none.
    pub mutants_output: String,
    pub(crate) wrappers: Vec<Wrapper>,
    pub(crate) flow: CoveragePlan,
    /// For a constant: the keys of the functions that name it, or a constant that depends on it.
    pub mentioning_functions: Vec<Digest>,
    /// The paths in the body that may name a constant, and that are evaluated only at run time.
    pub(crate) switchable_paths: Vec<Span>,
    pub(crate) use_sites: Vec<UseSite>,
    /// For a constant: the lines that have no fault because of the limit on its faults.
    pub(crate) unseeded_lines: Vec<RangeInclusive<u32>>,
    pub(crate) runtime_path: RuntimePath,
    /// The body is not a block.
    pub(crate) is_expression: bool,
    /// The whole function is in the arguments of a macro that does more than add `cfg` conditions.
    pub(crate) is_macro_argument: bool,
    /// The arguments of the function's macro calls that have insertions.
    pub(crate) arguments: Vec<InstrumentedArgument>,
}

/// The insertions in one argument of a macro call.
#[derive(Clone, Debug)]
pub(crate) struct InstrumentedArgument {
    pub span: Span,
    pub keys: Vec<InsertionKey>,
    /// Relative to the function's first slot.
    pub slots: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct FilePlan {
    /// Relative to the workspace root, with forward slashes.
    pub path: Utf8PathBuf,
    pub package: String,
    pub text: String,
    pub inclusions: Vec<Inclusion>,
    /// Empty if the file contains only test code.
    pub functions: Vec<FunctionPlan>,
    pub unseeded: Vec<(Cfg, Unseeded)>,
    /// The file is the root of a crate whose exported macros are instrumented, so it must export the runtime.
    pub exports_runtime: bool,
    pub slot_count: u32,
    /// The hash of all text that can affect behavior without a call to one of `functions`.
    pub declarations_hash: Digest,
    /// The hash of the bodies of those `functions` that are async or return `impl Trait`. Each defines a type, so it can
    /// affect behavior without a call if a file has `observes_layout`.
    pub opaque_bodies_hash: Digest,
    /// The file, including its tests, macros and doctests, queries the size, alignment, drop glue or name of a type that
    /// may be anonymous: that of a value, a generic parameter or `_`.
    pub observes_layout: bool,
    /// The file names the function `exit` or `_exit` outside its `main` function.
    pub may_exit: bool,
    /// A doctest may behave differently if rustdoc merges it with others, or included docs cannot be read.
    pub has_merge_sensitive_doctest: bool,
    /// Every string literal, including those in test code, macros and doctests.
    pub literals: Vec<String>,
    pub mentions: HashSet<Mention>,
    pub stale_comments: Vec<StaleComment>,
}
