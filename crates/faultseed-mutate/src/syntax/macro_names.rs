//! The macros whose behavior is known from their names. Any other macro is handled by general rules.

use super::body::MacroFamily;

pub fn classify_macro(name: &str) -> MacroFamily {
    match name {
        "format" | "format_args" | "write" | "writeln" | "print" | "println" => MacroFamily::Format,
        "vec" => MacroFamily::Vec,
        "matches" => MacroFamily::Matches,
        "try" => MacroFamily::Try,
        "assert" | "assert_eq" | "assert_ne" => MacroFamily::Assertion,
        "panic" | "unreachable" | "todo" | "unimplemented" => MacroFamily::Panic,
        "debug_assert" | "debug_assert_eq" | "debug_assert_ne" | "dbg" | "eprint" | "eprintln" => MacroFamily::Log,
        "trace" | "debug" | "info" | "warn" | "error" | "log" | "event" => MacroFamily::Log,
        "stringify" | "concat" | "cfg" | "env" | "option_env" | "compile_error" | "offset_of" => MacroFamily::Data,
        "include" | "include_str" | "include_bytes" | "asm" | "global_asm" | "naked_asm" => MacroFamily::Data,
        "quote" | "quote_spanned" | "parse_quote" | "parse_quote_spanned" => MacroFamily::Data,
        _ => MacroFamily::Unknown,
    }
}

/// Whether the macro selects one of several branches by `cfg` conditions.
pub fn is_cfg_selection(name: &str) -> bool {
    matches!(name, "cfg_if" | "cfg_select")
}
