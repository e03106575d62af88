//! The fault switch that is linked into an instrumented build.
//!
//! It is `no_std` because linking std would conflict with a `#[panic_handler]`, and would let
//! `no_std` code call methods that it otherwise lacks.

#![no_std]
#![cfg_attr(faultseed_const, feature(core_intrinsics, const_eval_select, const_mut_refs))]
#![cfg_attr(faultseed_const, allow(internal_features))]

/// Defines a function that instrumented code calls. During const evaluation the function returns the `else` value.
///
/// The function is never inlined, because a copy inlined into an unoptimized build would be unoptimized.
macro_rules! entry_point {
    ($(#[$doc:meta])* pub fn $name:ident($($input:ident: $type:ty),*) -> $output:ty $body:block else $constant:block) => {
        $(#[$doc])*
        #[cfg(faultseed_const)]
        #[inline(never)]
        #[allow(unused_unsafe, unused_variables)] // Older toolchains declare the intrinsic unsafe.
        pub const fn $name($($input: $type),*) -> $output {
            const fn evaluate_const($($input: $type),*) -> $output $constant
            #[inline(always)]
            fn evaluate_at_run_time($($input: $type),*) -> $output $body
            unsafe { core::intrinsics::const_eval_select(($($input,)*), evaluate_const, evaluate_at_run_time) }
        }

        $(#[$doc])*
        #[cfg(not(faultseed_const))]
        #[inline(never)]
        pub fn $name($($input: $type),*) -> $output $body
    };
}

#[clippy::msrv = "1.71"]
mod attach;
#[clippy::msrv = "1.71"]
mod chain;
#[cfg(all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[clippy::msrv = "1.71"]
mod environment;
#[cfg(all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[clippy::msrv = "1.71"]
mod fork;
#[clippy::msrv = "1.71"]
mod probe;
#[clippy::msrv = "1.71"]
pub mod shared_memory;
#[cfg(all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[clippy::msrv = "1.71"]
mod state;
#[clippy::msrv = "1.71"]
mod switch;
#[clippy::msrv = "1.71"]
mod trace;

pub use chain::{Chain, Primitive};
pub use probe::Scalar;
pub use switch::{site, truth};
pub use trace::{signed, trace, Instruction, Step};

/// The same interface, in which `site` cannot be called in a const context.
pub mod run_time {
    pub use crate::*;

    #[inline(always)]
    pub fn site(slot: u32) -> u32 {
        crate::site(slot)
    }
}

/// This crate's files, for the tool to compile with the user's toolchain. The crate root is the first entry.
#[cfg(not(faultseed_linked))]
pub const SOURCES: &[(&str, &str)] = &[
    ("lib.rs", include_str!("lib.rs")),
    ("attach.rs", include_str!("attach.rs")),
    ("chain.rs", include_str!("chain.rs")),
    ("shared_memory.rs", include_str!("shared_memory.rs")),
    ("environment.rs", include_str!("environment.rs")),
    ("fork.rs", include_str!("fork.rs")),
    ("probe.rs", include_str!("probe.rs")),
    ("state.rs", include_str!("state.rs")),
    ("switch.rs", include_str!("switch.rs")),
    ("trace.rs", include_str!("trace.rs")),
];

/// The crate name that instrumented code uses.
pub const CRATE_NAME: &str = "__faultseed";

/// Joined by a space, these form a string that occurs in every executable that links the runtime. They are separate so
/// that the string does not occur in the tool that searches for it.
pub const MARKER_PARTS: [&str; 2] = ["\0faultseed runtime", "is linked\0"];

/// The first argument that starts a test binary as a fork server.
pub const FORK_FLAG: &str = "--faultseed-fork";
