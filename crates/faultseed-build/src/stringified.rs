//! Finds the switch sites and probes that a macro converted to a string, which may change a message of the program.

use camino::Utf8Path;
use faultseed_model::seeding::Slot;
use faultseed_runtime::CRATE_NAME;
use std::collections::BTreeSet;
use std::io;

/// Covers the longest path of `site` and its argument, with the spaces and line breaks that rustc may print in them.
const MAX_CALL_BYTES: usize = 160;

/// Returns the slots of the `site` calls that occur as text in the programs at `paths`.
pub(crate) fn find_stringified_slots<'a>(paths: impl IntoIterator<Item = &'a Utf8Path>) -> io::Result<BTreeSet<Slot>> {
    let mut slots = BTreeSet::new();
    for path in BTreeSet::from_iter(paths) {
        slots.extend(parse_slots(&fs_err::read(path)?));
    }
    Ok(slots)
}

fn parse_slots(program: &[u8]) -> impl Iterator<Item = Slot> {
    memchr::memmem::find_iter(program, CRATE_NAME).filter_map(|offset| {
        let rest = program[offset + CRATE_NAME.len()..].iter().take(MAX_CALL_BYTES);
        let text = String::from_iter(rest.filter(|byte| !byte.is_ascii_whitespace()).map(|byte| char::from(*byte)));
        let (digits, _) = text.trim_start_matches("::run_time").strip_prefix("::site(")?.split_once(')')?;
        digits.parse().ok().map(Slot)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_with_a_slot_are_found() {
        let calls = ["::site(7);", " :: run_time :: site (12)", "::site\0", "4site17h", "::site(slot)", "::\n site(3)"];
        let program = calls.map(|call| format!("\u{ff}{CRATE_NAME}{call}")).concat();
        assert_eq!(Vec::from_iter(parse_slots(program.as_bytes())), [Slot(7), Slot(12), Slot(3)]);
    }
}
