//! The path by which the insertions of a function name the runtime.

use super::wrapper::RUNTIME;
use std::borrow::Cow;

#[derive(Clone, Copy, Default, Debug)]
pub(crate) struct RuntimePath {
    /// The function is in an exported macro, so it may be compiled in a crate that does not link the runtime.
    pub is_exported: bool,
    /// A macro may move the function's code into a const context, where a switch site has no effect. With this path,
    /// the site then fails to compile.
    pub is_run_time_only: bool,
}

impl RuntimePath {
    /// Returns `insertion` with this path in place of the runtime's crate name.
    pub(super) fn rewrite_insertion(self, insertion: &str) -> Cow<'_, str> {
        if !self.is_exported && !self.is_run_time_only {
            return insertion.into();
        }
        let root = if self.is_exported { "$crate::" } else { "" };
        let module = if self.is_run_time_only { "run_time::" } else { "" };
        insertion.replace(&format!("{RUNTIME}::"), &format!("{root}{RUNTIME}::{module}")).into()
    }
}

/// Returns the item that a crate root needs for the paths that start with `$crate`.
pub(super) fn render_runtime_export() -> String {
    format!("\n#[doc(hidden)] pub extern crate {RUNTIME};\n")
}
