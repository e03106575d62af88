//! Tests of the model's accessors and helpers.

use faultseed_model::change::{HistoryEntry, Lines};
use faultseed_model::coverage::{CoverageDepth, Criterion, Hits};
use faultseed_model::launch::{Invocation, ProcessOutput, Termination};
use faultseed_model::seeding::{Insertion, InsertionKey, InsertionKind, Patch};
use faultseed_model::{
    CargoSelection, CatchCounts, CatchKind, Diagnostic, DiagnosticKind, Digest, RunRecord, Span, Test, TestIndex,
    TestKind, VerdictCounts, libtest,
};
use std::io;
use std::time::Duration;

#[test]
fn digest_is_stable_and_separates_parts() {
    // The first 8 bytes of the SHA-256 of the 8-byte length followed by the text.
    let digest = Digest::from_parts(["abc"]);
    assert_eq!(digest.to_string(), "ce91dc5eec0139ad");
    assert_eq!(serde_json::to_value(digest).map(serde_json::from_value::<Digest>).unwrap().unwrap(), digest);
    assert_eq!(Digest(0x0102).to_bytes(), [2, 1, 0, 0, 0, 0, 0, 0]);
    assert_ne!(Digest::from_parts(["ab", "c"]), Digest::from_parts(["a", "bc"]));
}

#[test]
fn adjacent_spans_do_not_overlap() {
    let span = Span::from(2..5);
    assert_eq!((span.size(), span.range()), (3, 2..5));
    let others = [
        (0..2, false, false),
        (1..3, true, false),
        (2..5, true, true),
        (3..4, true, true),
        (4..6, true, false),
        (5..6, false, false),
    ];
    for (other, overlaps, contains) in others {
        let other = Span::from(other);
        assert_eq!((span.overlaps(other), span.contains(other)), (overlaps, contains), "{other:?}");
    }
}

#[test]
fn hits_combine_per_test_kind() {
    let hits = |unit, integration, doctest| Hits { unit, integration, doctest };
    let (a, b) = (hits(5, 2, 7), hits(3, 4, 1));
    assert_eq!([a + b, a - b, a.min_by_kind(b)], [hits(8, 6, 8), hits(2, 0, 6), hits(3, 2, 1)]);
    assert_eq!([a, b, b].into_iter().sum::<Hits>().total(), 30);
}

#[test]
fn basic_depth_has_three_of_ten_criteria() {
    assert_eq!(CoverageDepth::Basic.criteria(), [Criterion::Function, Criterion::Statement, Criterion::Branch]);
    assert_eq!(CoverageDepth::Full.criteria().len(), 10);
}

#[test]
fn only_exit_code_zero_succeeds() {
    for (termination, succeeds, catch_kind) in [
        (Termination::Exited(0), true, CatchKind::Failure),
        (Termination::Exited(1), false, CatchKind::Failure),
        (Termination::Signalled, false, CatchKind::Crash),
        (Termination::Hung, false, CatchKind::Hang),
        (Termination::OutOfMemory, false, CatchKind::Memory),
    ] {
        let output = ProcessOutput { termination, output: String::new(), elapsed: Duration::ZERO };
        assert_eq!((output.is_success(), termination.to_catch_kind()), (succeeds, catch_kind));
    }
}

#[test]
fn set_variable_overrides_a_removal() {
    let mut invocation = Invocation { environment: [("A".into(), None)].into(), ..Invocation::default() };
    invocation.set_variable("A", "1");
    assert_eq!(invocation.environment["A"].as_deref(), Some("1"));
}

#[test]
fn only_storage_full_io_error_has_help() {
    let create_diagnostic = |kind| Diagnostic::from(io::Error::new(kind, "no room"));
    assert!(create_diagnostic(io::ErrorKind::StorageFull).help.unwrap().contains("free some disk space"));
    let other = create_diagnostic(io::ErrorKind::Other).cause("why").with_location("a.toml", "x", Span::from(0..1));
    assert_eq!((other.to_string(), other.kind, other.help), ("no room".into(), DiagnosticKind::CannotRun, None));
    assert_eq!((other.cause.unwrap(), other.excerpt.unwrap().path), ("why".into(), "a.toml".into()));
}

#[test]
fn lines_intersect_a_range_that_contains_one_of_them() {
    let lines = Lines([3, 7].into());
    let intersections = [(1, 2), (1, 3), (4, 6), (7, 7), (8, 2)].map(|(first, last)| lines.intersects(first..=last));
    assert_eq!(intersections, [false, true, false, true, false]);
}

#[test]
fn history_entry_without_verdicts_has_no_catch_rate() {
    let entry = HistoryEntry::from_record(&RunRecord::default());
    assert_eq!((entry.compute_catch_rate(), entry.seeds), (None, None));
    assert_eq!(HistoryEntry { caught: 3, missed: 1, ..entry.clone() }.compute_catch_rate(), Some(0.75));
    assert_eq!(HistoryEntry { missed: 1, ..entry }.compute_catch_rate(), Some(0.0));
}

#[test]
fn accepted_misses_are_scored_but_not_open() {
    let counts = VerdictCounts { caught: 7, missed: 5, accepted: 2, unscored: 1, not_evaluated: 9 };
    assert_eq!((counts.scored_count(), counts.open_miss_count()), (12, 3));
}

#[test]
fn selected_targets_replace_the_tests_flag() {
    assert_eq!(CargoSelection::default().compiled_targets(), ["--tests"]);
    assert_eq!(
        CargoSelection { targets: vec!["--lib".into()], ..CargoSelection::default() }.compiled_targets(),
        ["--lib"]
    );
}

#[test]
fn repository_paths_are_relative_and_stay_inside_the_repository() {
    let record = RunRecord { repository_prefix: "rust".into(), ..RunRecord::default() };
    let paths = ["src/a.rs", "../x/a.rs", "../../a.rs", "/a.rs"].map(|path| record.to_repository_path(path.into()));
    assert_eq!(paths, ["rust/src/a.rs", "x/a.rs", "a.rs", "a.rs"]);
}

#[test]
fn custom_harness_binary_is_labeled_with_its_command() {
    let test = |name: &str, target: &str| Test::new(name.into(), "demo".into(), target.into(), TestKind::Unit);
    assert_eq!(
        [test("", "--test own").label(), test("works", "--lib").label()],
        ["cargo test -p demo --test own", "works"]
    );
    assert_ne!(test("works", "--lib").key(), test("works", "--bin demo").key());
    let new_test = test("works", "--lib");
    assert_eq!((new_test.seconds, new_test.evaluation_seconds, new_test.faults_reached), (0.0, 0.0, 0));
}

#[test]
fn benchmarks_are_listed_as_tests_and_long_output_keeps_both_ends() {
    assert_eq!(
        Vec::from_iter(libtest::parse_test_list("a: test\nb::c: benchmark\n\n1 test, 1 benchmark")),
        ["a", "b::c"]
    );
    let [start, middle, end] = ["s", "m", "e"].map(|letter| letter.repeat(400));
    assert_eq!(libtest::truncate_output(&format!("{start}{end}")), format!("{start}{end}"));
    assert_eq!(libtest::truncate_output(&format!("{start}{middle}{end}")), format!("{start}\n...\n{end}"));
    assert_eq!(libtest::truncate_output("boom\nnote: run with `RUST_BACKTRACE=1`\n"), "boom");
    let tags = libtest::parse_results("test a - compile ... ok\ntest b - compile fail ... ok").map(|result| result.tag);
    assert_eq!(Vec::from_iter(tags), [Some("compile"), Some("compile fail")]);
}

#[test]
fn bisection_needs_logarithmic_calls_per_failing_item() {
    let (items, mut call_count) = (Vec::from_iter(0..64), 0);
    let passes_without = |removed: &[u32]| {
        call_count += 1;
        Ok::<bool, ()>([3, 40, 41].iter().all(|item| removed.contains(item)))
    };
    let mut found = faultseed_model::bisect_failures(&items, passes_without).unwrap();
    found.sort_unstable();
    assert_eq!(found, [3, 40, 41]);
    assert!(call_count <= 24, "{call_count}");
}

#[test]
fn rollback_writes_the_patch_padded_with_spaces() {
    let undo = vec![Patch { span: Span::from(1..4), text: "<".into() }];
    let insertion =
        Insertion { key: InsertionKey(Digest(0)), kind: InsertionKind::Probe, span: Span::from(0..5), undo };
    let mut text = *b"a),(b";
    insertion.roll_back(&mut text);
    assert_eq!(&text, b"a<  b");
}

#[test]
fn failure_report_starts_at_its_heading_and_short_output_is_not_truncated() {
    let output = "a stdout ----\n\n---- b stdout ----\nc stdout ----\n";
    assert_eq!(Vec::from_iter(libtest::parse_failure_reports(output)), [("b", "c stdout ----\n")]);
    assert_eq!(libtest::truncate_output("said\nthread 't' panicked"), "said\nthread 't' panicked");
}

#[test]
fn catch_counts_include_unique_catches_and_keep_tests_that_reach_no_fault() {
    let test = |faults_reached| Test {
        faults_reached,
        ..Test::new("t".into(), "demo".into(), "--lib".into(), TestKind::Unit)
    };
    let mut tests = [3, 1, 0].map(test);
    CatchCounts::assign_to_tests(
        &mut tests,
        [&[0][..], &[0], &[0, 1]].map(|row| row.iter().copied().map(TestIndex).collect()).into(),
    );
    let counts = tests.map(|test| test.catches.map(|it| (it.faults, it.unique, it.is_redundant)).unwrap());
    assert_eq!(counts, [(3, 2, false), (1, 0, true), (0, 0, false)]);
}
