use crate::line_coverage::fixture::create_covered_record;
use faultseed_estimate::assess_run;
use faultseed_model::change::HistoryEntry;
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
use faultseed_model::statistics::EstimateInputs;
use faultseed_model::{BaselineStatus, MissCause, RunRecord, Verdict};
use serde_json::{Value, json};

fn render_page(mut record: RunRecord) -> String {
    record.estimate = assess_run(&record, EstimateInputs::default());
    let mut bytes = Vec::new();
    super::write(&record, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn parse_data_block(page: &str, name: &str) -> Value {
    let (_, rest) = page.split_once(&format!("id=\"data-{name}\">")).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn create_evaluated_run() -> RunRecord {
    create_covered_record().with_fault("if a", "if true", create_caught_verdict()).with_fault(
        "go()?;",
        "",
        create_missed_verdict(MissCause::NeverReached),
    )
}

#[test]
fn overview_shows_estimate_criteria_and_ranking() {
    let page = render_page(create_evaluated_run());
    for part in [
        "Caught 1 of 2 seeded faults",
        "if the tests have caught 10: at most",
        "#uncovered?show=branch\">3</a>",
        "3 <span class=\"faint\">of 4</span>",
        "#source?file=src/a%26b.rs&amp;line=1",
    ] {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains("<h2>History") && !page.contains("Nothing was evaluated"));
}

#[test]
fn file_block_contains_hit_counts_and_diffs() {
    let file = parse_data_block(&render_page(create_evaluated_run()), "file-0");
    assert_eq!(file[1], json!([[1, 2, 0, 0, null], [2, 2, 1, 2, null], [3, 0, 0, 2, null]]));
    assert_eq!(file[3], json!([["f", 1, 3, [[1, 1], [1, 2], [1, 4]], []]]));
    assert_eq!(file[2][0], json!([["-", "    if ", "a", " {"], ["+", "    if ", "true", " {"]]));
}

#[test]
fn history_plot_includes_the_current_run() {
    let mut record = create_evaluated_run();
    record.started_at = 86_400;
    record.change.history.push(HistoryEntry { caught: 3, missed: 1, ..HistoryEntry::default() });
    let page = render_page(record);
    assert!(page.contains("<title>Jan 1: 75.0%</title>") && page.contains("<title>Jan 2: 50.0%</title>"));
}

#[test]
fn empty_run_alert_appears_only_without_verdicts_and_coverage() {
    let unevaluated = render_page(create_record().with_file("a.rs", "a").with_fault("a", "", Verdict::NotEvaluated));
    assert!(unevaluated.contains("Nothing was evaluated") && !unevaluated.contains("Can I stop testing?"));
    assert!(render_page(create_record()).contains("Nothing was evaluated"));
    assert!(!render_page(create_covered_record()).contains("Nothing was evaluated"));
}

#[test]
fn page_escapes_untrusted_text() {
    let injection = "</script><!--<img src=x onerror=\"alert(1)\">";
    let mut record = create_record().with_file(injection, injection).with_fault(
        "img",
        injection,
        create_missed_verdict(MissCause::Reached),
    );
    record.faults[0].fault.function = injection.into();
    (record.workspace, record.commit, record.scope.since) =
        (injection.into(), Some(injection.into()), Some(injection.into()));
    record.tests[0].name = injection.into();
    record.tests.push(record.tests[0].clone());
    record.tests[1].baseline_status = BaselineStatus::Fails { output: injection.into() };
    let page = render_page(record);
    assert!(!page.contains("<img") && !page.contains("<!--") && !page.contains("onerror=\""));
    assert_eq!(page.matches("<script").count(), page.matches("</script").count());
    assert_eq!(parse_data_block(&page, "file-0")[0], injection);
}
