//! Groups failing tests by panic location, to approximate the number of real faults that cause them.

use faultseed_model::statistics::FailureGroup;
use faultseed_model::{BaselineStatus, RunRecord};
use std::collections::{BTreeMap, BTreeSet};

/// Groups the tests that fail in the baseline. Flaky tests are excluded.
pub fn group_baseline_failures(record: &RunRecord) -> Vec<FailureGroup> {
    group_failures(record.tests.iter().filter_map(|test| match &test.baseline_status {
        BaselineStatus::Fails { output } => Some((test.label(), output.as_str())),
        _ => None,
    }))
}

/// Groups `(test name, output)` pairs.
pub fn group_failures<'output>(failures: impl IntoIterator<Item = (String, &'output str)>) -> Vec<FailureGroup> {
    let mut groups = BTreeMap::new();
    for (test, output) in BTreeSet::from_iter(failures) {
        let (location, message) = parse_first_panic(output).unzip();
        let key = location.clone().ok_or_else(|| test.clone());
        let group = groups.entry(key).or_insert(FailureGroup { location, message, tests: Vec::new() });
        if group.tests.last() != Some(&test) {
            group.tests.push(test);
        }
    }
    groups.into_values().collect()
}

/// Returns the location and message of the first panic. A later panic is often a failed `join` or a poisoned lock.
fn parse_first_panic(output: &str) -> Option<(String, String)> {
    const MAX_MESSAGE_LENGTH: usize = 100;
    let mut lines = output.lines().map(str::trim);
    let location = lines.find_map(parse_panic_location)?;
    let is_terminator =
        |line: &str| line.is_empty() || line.starts_with("note: run with") || line == "stack backtrace:";
    let message = lines.take_while(|line| !is_terminator(line)).collect::<Vec<_>>().join(" ");
    // The path and line numbers of rustdoc's generated bundle differ between runs.
    (!location.contains("doctest_bundle_")).then(|| (location, message.chars().take(MAX_MESSAGE_LENGTH).collect()))
}

fn parse_panic_location(line: &str) -> Option<String> {
    // The path may contain colons and spaces, and a message may follow on the same line.
    let parts: Vec<&str> = line.split_once(" panicked at ")?.1.split(':').collect();
    let is_line_and_column = |pair: &[&str]| pair.iter().all(|part| part.parse::<u32>().is_ok());
    let line_index = 1 + parts[1..].windows(2).position(is_line_and_column)?;
    Some(parts[..line_index + 2].join(":").replace('\\', "/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_grouped_by_panic_location() {
        let groups = group_failures([
            ("a".into(), "thread 'a' (17) panicked at src/lib.rs:3:5:\r\nboom"),
            ("b".into(), "thread 'b' panicked at src\\lib.rs:3:5\nthread 'main' panicked at tests/b.rs:9:1:\n"),
            ("c".into(), "thread 'c' panicked at C:/my code/x.rs:1:2: index 3:4"),
            ("d".into(), "Error: NotFound"),
            ("e".into(), "thread 'main' panicked at /tmp/rustdoctestX/doctest_bundle_2024.rs:8:1:"),
        ]);
        let actual: Vec<_> = groups.iter().map(|group| (group.location.as_deref(), group.tests.join(" "))).collect();
        let expected = [(Some("C:/my code/x.rs:1:2"), "c"), (Some("src/lib.rs:3:5"), "a b"), (None, "d"), (None, "e")];
        assert_eq!(actual, expected.map(|(location, tests)| (location, tests.to_owned())));
        assert_eq!(groups[1].message.as_deref(), Some("boom"));
    }

    #[test]
    fn panic_message_is_joined_and_ends_at_the_backtrace_note() {
        let output = "thread 't' panicked at a.rs:1:2:\nleft: 1\n right: 2\nnote: run with `RUST_BACKTRACE=1`";
        assert_eq!(group_failures([("t".into(), output)])[0].message.as_deref(), Some("left: 1 right: 2"));
    }
}
