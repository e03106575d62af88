use super::*;
use crate::line_coverage::fixture::create_covered_record;
use faultseed_model::coverage::Criterion;
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
use faultseed_model::provenance::*;
use faultseed_model::{
    BaselineStatus, Completion, MissCause, Phase, RunRecord, TestIndex, Timing, UnscoredReason, Verdict,
};

fn create_options() -> SummaryOptions<'static> {
    SummaryOptions { output: "out".into(), root: "..".into(), timings: false, quiet: false }
}

fn strip_styles(styled: &str) -> String {
    let mut pieces = styled.split('\x1b');
    let first = pieces.next().unwrap_or("");
    pieces.fold(first.to_owned(), |text, piece| text + piece.split_once('m').unwrap().1)
}

#[track_caller]
fn assert_contains_all(styled: &str, parts: &[&str]) {
    let text = strip_styles(styled);
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

fn create_boundary_miss_record() -> RunRecord {
    let cause = MissCause::NeverDiffered { missing_input: "no test has `a == b` here".into() };
    create_record().with_file("src/lib.rs", "fn f() {\n\ta < b\n}\n").with_fault(
        "<",
        "<=",
        create_missed_verdict(cause),
    )
}

#[test]
fn miss_is_rendered_as_a_snippet_with_its_cause_and_tests() {
    let record = create_boundary_miss_record().with_fault("b", "0", create_caught_verdict());
    let id = crate::wording::format_short_id(record.faults[0].fault.id);
    let snippet = format!(
        "missed[{id}]: replace `<` with `<=` in `f`\n --> ../src/lib.rs:2:4\n  |\n2 -     a < b\n2 +     a <= b\n  |\n  \
         = never differed: no test has `a == b` here; add such an input\n  = run by: tests::works\n"
    );
    let totals = "Score: 50.0% caught (1 of 2 faults), 1 missed\nMisses by cause: 1 never differed\n";
    assert_contains_all(
        &render_summary(&record, &create_options()),
        &[&snippet, totals, "Doctests were left out.", "out/index.html"],
    );
    assert!(!render_summary(&record, &SummaryOptions { quiet: true, ..create_options() }).contains("-->"));
}

#[test]
fn summary_shows_the_ten_highest_ranked_misses() {
    let add = |record: RunRecord, file| {
        record.with_file(&format!("{file}.rs"), "a").with_fault(
            "a",
            "b",
            create_missed_verdict(MissCause::NeverReached),
        )
    };
    let record = (0..30).fold(create_record(), add).with_file("last.rs", "a").with_fault(
        "a",
        "b",
        create_missed_verdict(MissCause::Unchecked),
    );
    let text = strip_styles(&render_summary(&record, &create_options()));
    assert_eq!(text.matches("missed[").count(), 10);
    assert_eq!(text.lines().nth(1), Some(" --> ../last.rs:1:1"));
    assert_contains_all(
        &text,
        &["The 31 misses come from 31 gaps", "report out --format misses", "Where to test next"],
    );
    assert_eq!(render_all_misses(&record, "".into()).matches("missed[").count(), 31);
}

#[test]
fn run_without_verdicts_shows_no_score() {
    let mut record = create_record().with_file("a.rs", "a b").with_fault("a", "", Verdict::NotEvaluated).with_fault(
        "b",
        "",
        Verdict::Unscored(UnscoredReason::DoesNotCompile),
    );
    record.completion = Completion::Interrupted;
    let text = render_summary(&record, &create_options());
    assert_contains_all(
        &text,
        &["Nothing was evaluated", "interrupted with 1 fault not evaluated", "does not compile (1): f (../a.rs:1)"],
    );
    assert!(!text.contains('%'));
    assert_contains_all(&render_coverage(&record, &create_options()), &["Nothing was measured"]);
}

#[test]
fn non_passing_tests_are_listed_with_help() {
    let mut record = create_boundary_miss_record();
    record.tests = vec![record.tests[0].clone(); 2];
    record.tests[0].baseline_status = BaselineStatus::WritesOutside { path: Some(r"C:\data".into()) };
    record.tests[1].baseline_status = BaselineStatus::Fails { output: "boom".into() };
    let parts = [
        r#"`writable = ["C:\\data"]`"#,
        r#"`exclude = ["tests::works"]`"#,
        "  | boom",
        "-p demo --lib -- --exact tests::works",
    ];
    assert_contains_all(&render_summary(&record, &SummaryOptions { quiet: true, ..create_options() }), &parts);
}

#[test]
fn terminal_output_escapes_untrusted_text() {
    let injection = "\x1b]0;x\x07\n::error::x ##[group]\r\u{9b}";
    let mut record = create_record().with_file("::stop.rs", &format!("#{injection}a")).with_fault(
        injection,
        "#[b",
        create_missed_verdict(MissCause::Reached),
    );
    record.tests[0].name = injection.into();
    record.tests[0].baseline_status = BaselineStatus::Fails { output: injection.into() };
    let options = SummaryOptions { root: "".into(), timings: true, ..create_options() };
    for styled in [
        render_summary(&record, &options),
        render_list(&record, options.root),
        render_fault(&record, &record.faults[0], options.root, &[]),
    ] {
        let text = strip_styles(&styled);
        assert!(text.contains("␛]0;x␇") && !text.contains(['\x07', '\r', '\u{9b}']) && !text.contains("##["), "{text}");
        assert!(text.lines().all(|line| !line.trim_start().starts_with("::")), "{text}");
    }
}

#[test]
fn timings_list_phases_and_tests() {
    let mut record = create_boundary_miss_record();
    record.timings =
        vec![Timing { phase: Phase::Build, seconds: 3.0 }, Timing { phase: Phase::Evaluate, seconds: 1.0 }];
    let parts = ["build     3.000 s    75%", "tests::works  0.001 s       0.010 s"];
    assert_contains_all(&render_summary(&record, &SummaryOptions { timings: true, ..create_options() }), &parts);
}

#[test]
fn doctest_command_filters_by_item_name() {
    let mut record = create_record().with_file("a.rs", "a").with_fault("a", "b", create_caught_verdict());
    record.tests[0].name = "src/lib.rs - Set<T>::len (line 4)".into();
    record.tests[0].target = "--doc".into();
    let parts = ["  | assertion failed", "--patch | git -C .. apply\n", "cargo test -p demo --doc -- 'Set<T>::len'\n"];
    assert_contains_all(&render_fault(&record, &record.faults[0], "..".into(), &[]), &parts);
}

fn render_provenance(provenance: Option<Provenance>) -> String {
    let mut record = create_boundary_miss_record();
    record.faults[0].provenance = provenance;
    let text = strip_styles(&render_fault(&record, &record.faults[0], "".into(), &[]));
    text.split("\n\n").filter_map(|paragraph| paragraph.strip_prefix("How the verdict was reached\n")).collect()
}

#[test]
fn provenance_of_an_evaluated_fault_explains_the_cache_miss_and_each_skipped_test() {
    let provenance = Provenance {
        tests_run: vec![TestIndex(0)],
        run_test_count: 3,
        skipped_tests: SkippedTests { not_reaching: 12, not_infected: 1, ..SkippedTests::default() },
        invalidation: Some(InvalidationReason::Untracked),
        ..Provenance::new(EvaluationMethod::Switched)
    };
    let expected = [
        "  Evaluated in this run.",
        "  The cached verdict was not reused, because it depends on inputs that the cache does not track.",
        "  Switched on at run time in the instrumented build.",
        "  Ran 3 tests with the fault switched on: tests::works and 2 more.",
        "  Skipped 1 test: the faulty code computes the same values there as the original.",
        "  Skipped 12 tests: the fault's code is not reached.",
    ];
    assert_eq!(Vec::from_iter(render_provenance(Some(provenance)).lines()), expected);
}

#[test]
fn provenance_of_a_cached_or_skipped_fault_does_not_claim_an_evaluation() {
    let rebuilt = Provenance::new(EvaluationMethod::Rebuilt(RebuildReason::ClosureCapture));
    let cached = render_provenance(Some(Provenance { origin: VerdictOrigin::Cache, ..rebuilt }));
    assert!(cached.starts_with("  Reused from the cache") && cached.ends_with("what a closure captures."), "{cached}");
    let skipped = Provenance::new(EvaluationMethod::Skipped(SkipReason::OtherShard));
    assert_eq!(render_provenance(Some(skipped)), "  Not evaluated, because it belongs to another shard.");
    assert_eq!(render_provenance(None), "");
}

#[test]
fn coverage_lists_uncovered_obligations() {
    let mut record = create_covered_record();
    record.coverage.functions[0]
        .unmeasured
        .insert(Criterion::Path, faultseed_model::coverage::UnmeasuredReason::TooLarge);
    let parts = [
        "f: 4 of 7 left ../src/a&b.rs:1:1",
        "../src/a&b.rs:2:8 branch: take the `if`",
        "../src/a&b.rs    0 of 1     1 of 2  3 of 4",
        "Not measured\n  ../src/a&b.rs:1:1 path coverage of `f`: too large",
        "branch           1   4     3  25.0%        1               0           0",
    ];
    assert_contains_all(&render_coverage(&record, &create_options()), &parts);
}

#[test]
fn list_renders_as_text_and_json() {
    let record = create_boundary_miss_record();
    let id = record.faults[0].fault.id;
    assert_eq!(
        strip_styles(&render_list(&record, ".".into())),
        format!("src/lib.rs:2:4: replace `<` with `<=` in f [{id}]\n")
    );
    let mut bytes = Vec::new();
    write_list_json(&record, &mut bytes).unwrap();
    let expected = serde_json::json!([{
        "id": id, "file": "src/lib.rs", "line": 2, "column": 4, "end": { "line": 2, "column": 5 }, "function": "f",
        "operator": "boundary", "class": "checking", "original": "<", "replacement": "<=",
        "description": "replace `<` with `<=`",
    }]);
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&bytes).unwrap(), expected);
}
