//! Memory caps and stack sizes.

/// With no fault active, the cap only protects the machine.
pub const BASELINE_MEMORY_BYTES: u64 = 16 << 30;
/// Libtest's stack size for a test thread. Instrumented frames are larger, so some tests need a multiple.
pub const DEFAULT_STACK_BYTES: u64 = 2 << 20;

/// The cap for a test with a fault active, given its peak in the baseline.
pub fn compute_test_memory_cap(configured: Option<u64>, baseline_peak: u64) -> u64 {
    configured.unwrap_or((baseline_peak * 4).max(2 << 30))
}

/// The cap for plain `cargo test`, which includes the compiler.
pub fn compute_cargo_memory_cap(configured: Option<u64>) -> u64 {
    configured.unwrap_or(0).max(8 << 30)
}
