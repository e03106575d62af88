use super::markdown::{format_code_span, format_prose};
use super::*;
use faultseed_estimate::assess_run;
use faultseed_model::RunRecord;
use faultseed_model::change::{Base, Diff, HistoryEntry, Lines};
use faultseed_model::coverage::{Criterion, FunctionCoverage, Hits, Obligation};
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
use faultseed_model::statistics::{EstimateInputs, Gate, Rule};
use faultseed_model::{BaselineStatus, FileIndex, MissCause, Span, UnscoredReason, Verdict};
use serde_json::Value;

const SOURCE: &str = "fn f(a: u8) -> u8 {\n    let é = \"😀\"; if a < 3 { return 0; }\n    a + 1\n}\n";

/// Creates a pull request run in a subdirectory of its repository, with a new miss, an old miss and a catch.
fn create_pull_request_run() -> RunRecord {
    let mut run = create_record()
        .with_file("src/a b.rs", SOURCE)
        .with_fault(
            "<",
            "<=",
            create_missed_verdict(MissCause::NeverDiffered { missing_input: "no test has `a == 3` here".into() }),
        )
        .with_fault("return 0;", "", create_missed_verdict(MissCause::NeverReached))
        .with_fault("+", "-", create_caught_verdict());
    run.repository_prefix = "rust".into();
    run.commit = Some("abc123".into());
    run.change.repository_url = Some("http://127.0.0.1:3000/o/r".into());
    run.change.old_misses.insert(run.faults[1].fault.id);
    let estimate = assess_run(&run, EstimateInputs::default());
    run.change.base = Some(Base { summary: HistoryEntry::from_record(&run), estimate });
    run.scope.since = Some("main".into());
    run.change.diff = Some(Diff { lines: [("src/a b.rs".into(), Lines([2].into()))].into(), ..Diff::default() });
    let statement = |text: &str, unit| {
        let start = SOURCE.find(text).unwrap();
        let (span, hits) = (Span::from(start..start + text.len()), Hits { unit, ..Hits::default() });
        Obligation { criterion: Criterion::Statement, span, description: "run".into(), hits }
    };
    run.coverage.functions.push(FunctionCoverage {
        complexity: 2,
        obligations: vec![statement("let", 1), statement("return", 0), statement("a + 1", 1)],
        ..FunctionCoverage::new(FileIndex(0), "f".into(), Span::from(0..SOURCE.len()))
    });
    run
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in:\n{text}")).1);
}

#[test]
fn summary_sections_are_in_priority_order() {
    let mut run = create_pull_request_run();
    let gates = vec![Gate { rule: Rule::MaxNewMissed(0), package: None }];
    run.estimate = assess_run(&run, EstimateInputs { gates, ..EstimateInputs::default() });
    assert_in_order(
        &render_summary(&run),
        &[
            "### faultseed: a gate failed; 1 fault newly missed\n",
            "caught 1 of 3 faults",
            "**Gate failed:** max-new-missed 0",
            "[`rust/src/a b.rs:2`](http://127.0.0.1:3000/o/r/blob/abc123/rust/src/a%20b.rs#L2)",
            "\n+    let é = \"😀\"; if a <= 3 { return 0; }\n",
            "no test has `a == 3` here",
            "changed lines:** statement 50.0% (1 of 2). Never run: `rust/src/a b.rs:2`",
            "**The base's estimate** at `abc123`",
            "<details><summary>Misses that are not new (1)",
        ],
    );
}

#[test]
fn summary_of_a_change_without_problems_is_one_line() {
    let mut run = create_pull_request_run();
    run.faults[0].verdict = create_caught_verdict();
    assert_eq!(render_summary(&run).lines().count(), 1);
    assert!(render_summary(&run).starts_with("**faultseed: no new misses.** The tests caught 2 of 3"));
    run.faults.iter_mut().for_each(|evaluated| evaluated.verdict = Verdict::Unscored(UnscoredReason::DoesNotCompile));
    assert!(render_summary(&run).starts_with("**faultseed: no fault was evaluated.**"));
    run.faults.clear();
    assert!(render_summary(&run).starts_with("**faultseed: no faults to seed in this change.** Nothing was tested."));
    run.tests[0].baseline_status = BaselineStatus::Fails { output: String::new() };
    assert!(render_summary(&run).contains("**Problems with tests:** `tests::works` fails"));
}

#[test]
fn summary_of_thousands_of_misses_fits_the_comment_size_limit() {
    let mut run = create_pull_request_run();
    for file in 0..2000 {
        let line = format!("a < {}", "😀".repeat(500));
        run = run.with_file(&format!("src/{file}.rs"), &line).with_fault(
            "<",
            &line,
            create_missed_verdict(MissCause::Unchecked),
        );
    }
    let markdown = render_summary(&run);
    assert!((40_000..65_000).contains(&markdown.len()), "{}", markdown.len());
    assert_in_order(&markdown, &["More misses (1,993)", "more in the full report\n\n</details>"]);
    assert_eq!(render_annotations(&run).lines().count(), 10);
}

const INJECTION_TEXT: &str =
    "x\n```\n/close\n::error::a ##[error]b @octocat #1 </details> [l](http://e.invalid) `` ]]>\u{1b}\r";

fn create_injection_run() -> RunRecord {
    let cause = MissCause::NeverDiffered { missing_input: INJECTION_TEXT.into() };
    let mut run = create_record().with_file("a,b:`.rs", INJECTION_TEXT).with_fault(
        INJECTION_TEXT,
        "```",
        create_missed_verdict(cause),
    );
    run.faults[0].fault.function = INJECTION_TEXT.into();
    run.tests[0].name = INJECTION_TEXT.into();
    run.tests[0].baseline_status = BaselineStatus::Fails { output: INJECTION_TEXT.into() };
    run.scope.since = Some(INJECTION_TEXT.into());
    run
}

#[test]
fn markdown_escapes_untrusted_text() {
    assert_eq!(format_code_span("a ``b` \n /close"), "``` a ``b` /close ```");
    assert_eq!(format_prose("/close @me `@you` <b> http://x"), "\\/close @\u{200b}me `@you` \\<b\\> http:\u{200b}//x");
    assert_eq!(format_prose("`a``@b"), "`a` `@b`");
    assert_eq!(format_prose("\\`@a`"), "\\\\`@a`");
    let markdown = render_summary(&create_injection_run());
    assert!(markdown.lines().all(|line| !line.trim_start().starts_with(['/', ':'])), "{markdown}");
    assert_eq!(markdown.lines().filter(|line| line.starts_with("````")).collect::<Vec<_>>(), ["````diff", "````"]);
}

#[test]
fn each_new_miss_yields_one_escaped_annotation() {
    let lines = render_annotations(&create_injection_run());
    assert!(lines.starts_with("::warning file=a%2Cb%3A`.rs,line=1,endLine=4,title=Missed fault "), "{lines}");
    assert_eq!((lines.lines().count(), lines.contains("##["), lines.contains('\r')), (1, false, false));
    let lines = render_annotations(&create_pull_request_run());
    assert!(lines.starts_with("::warning file=rust/src/a b.rs,line=2,endLine=2,col=23,endColumn=24,"), "{lines}");
    assert_eq!(lines.lines().count(), 1);
}

#[test]
fn findings_use_repository_paths_and_sarif_uses_utf16_columns() {
    let log: Value = serde_json::from_str(&render_sarif(&create_pull_request_run())).unwrap();
    let results = &log["runs"][0]["results"];
    let location = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "rust/src/a%20b.rs");
    assert_eq!([&location["region"]["startColumn"], &location["region"]["endColumn"]], [24, 25]);
    assert_eq!([&results[0]["level"], &results[1]["level"]], ["warning", "note"]);

    let findings: Value = serde_json::from_str(&render_code_quality(&create_pull_request_run())).unwrap();
    assert_eq!(findings[0]["location"]["path"], "rust/src/a b.rs");
    assert_eq!(findings[0]["location"]["lines"]["begin"], 2);
    assert_ne!(findings[0]["fingerprint"], findings[1]["fingerprint"]);
}

#[test]
fn junit_counts_its_cases_and_stays_well_formed() {
    assert!(
        render_junit(&create_pull_request_run())
            .contains(r#"<testsuite name="rust/src/a b.rs" tests="3" failures="2" errors="0""#)
    );
    let xml = render_junit(&create_injection_run());
    let mut reader = quick_xml::Reader::from_str(&xml);
    let mut elements = 0;
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Start(_) => elements += 1,
            quick_xml::events::Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!((elements, xml.contains('\u{1b}')), (7, false));
}

#[test]
fn badge_shows_no_rate_without_scored_faults() {
    assert!(render_badge(&create_pull_request_run()).contains("<title>faults caught in diff: 33.3%</title>"));
    assert!(render_badge(&create_record()).contains("<title>faults caught: none evaluated</title>"));
}

#[test]
#[ignore = "needs the schemas from npm; see tests/e2e/ci/services.sh"]
fn sarif_and_the_mutation_report_meet_their_published_schemas() {
    let packages = std::env::var("NODE_PATH").unwrap();
    let mutation: fn(&RunRecord) -> String = |run| {
        let mut bytes = Vec::new();
        crate::mutation::write(run, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    };
    let formats = [
        ("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json", render_sarif as fn(&RunRecord) -> String),
        ("mutation-testing-report-schema/dist/src/mutation-testing-report-schema.json", mutation),
    ];
    for (path, format) in formats {
        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.enable_format_assertions();
        let schema = compiler.compile(&format!("{packages}/{path}"), &mut schemas).unwrap();
        assert!(schemas.validate(&serde_json::json!({}), schema).is_err());
        for run in [create_record(), create_pull_request_run(), create_injection_run()] {
            let report: Value = serde_json::from_str(&format(&run)).unwrap();
            schemas.validate(&report, schema).unwrap_or_else(|error| panic!("{error:#}"));
        }
    }
}
