//! No format shows an unmeasured line as covered or examined.

use crate::samples::*;
use faultseed_model::change::{Diff, Lines};
use faultseed_model::coverage::{Coverage, Criterion, FunctionCoverage, Hits, Obligation, ReachGroup};
use faultseed_model::fixture::{create_caught_verdict, create_record};
use faultseed_model::statistics::{Gate, Rule};
use faultseed_model::{FileIndex, RunRecord, Span, TestIndex, Unseeded, UnseededKind, Verdict};
use faultseed_report::{ci, cobertura, html, lcov, terminal};

const SOURCE: &str = "fn f() {\n    a + 1;\n    pick! {\n        // Why.\n        b => c(),\n    }\n}\n";

/// Creates a run in which a test executes both statements of `f`, and the second is an unmeasured macro call.
fn create_run() -> RunRecord {
    let mut record = create_record()
        .with_file("src/lib.rs", SOURCE)
        .with_fault(SOURCE[7..].trim_end(), "{}", create_caught_verdict())
        .with_fault("+", "-", create_caught_verdict());
    record.faults[0].fault.operator = "function-body".into();
    let spans = [13..19, 24..SOURCE.len() - 3].map(Span::from);
    let hits = Hits { unit: 1, ..Hits::default() };
    let create_statement = |span| Obligation { criterion: Criterion::Statement, span, description: "run".into(), hits };
    let function = FunctionCoverage {
        obligations: spans.map(create_statement).into(),
        reached: vec![ReachGroup { offsets: spans.map(|span| span.start).into(), tests: vec![TestIndex(0)], count: 1 }],
        ..FunctionCoverage::new(FileIndex(0), "f".into(), Span::from(0..SOURCE.len() - 1))
    };
    record.coverage = Coverage::new(&[Criterion::Statement], vec![function]);
    record.unseeded = vec![
        Unseeded::new("src/lib.rs".into(), 3..=6, UnseededKind::Macro, "pick".into()),
        Unseeded::new("src/windows.rs".into(), 1..=4, UnseededKind::NotBuilt, "open".into()),
    ];
    record.estimate.premises.gates = vec![Gate { rule: Rule::MaxNewMissed(0), package: None }];
    reassess(record)
}

fn create_diff_run(changed_lines: &[u32]) -> RunRecord {
    let mut record = create_run();
    record.faults.truncate(1 + usize::from(changed_lines.contains(&2)));
    record.scope.since = Some("main".into());
    let lines = [("src/lib.rs".into(), Lines(changed_lines.iter().copied().collect()))].into();
    record.change.diff = Some(Diff { lines, ..Diff::default() });
    reassess(record)
}

#[test]
fn line_formats_give_no_count_for_an_unmeasured_line() {
    let record = create_run();
    assert_contains(&write_to_string(&record, lcov::write), "BRH:0\nDA:2,1\nLF:1\nLH:1\n");
    assert_eq!(write_to_string(&record, cobertura::write).matches("<line ").count(), 1);
    let page = write_to_string(&record, html::write);
    for expected in
        ["\",[[2,1,0,0,", ",[[3,6,", "in a macro (pick)", ">src/lib.rs:3-6</a>", ">src/windows.rs:1-4</span>"]
    {
        assert_contains(&page, expected);
    }
    for line in 2..=6 {
        let text = strip_styles(&terminal::render_line(&record, &record.coverage.functions[0], line, "".into()));
        assert_eq!(text.contains("Reached by"), line == 2, "{text}");
        assert_eq!(text.contains("Not measured: in a macro (pick)"), line != 2, "{text}");
    }
}

#[test]
fn summaries_count_the_unmeasured_lines_and_the_list_names_them() {
    let mut record = create_run();
    let totals = "Not measured: 3 lines, apart from 4 not built\n";
    assert_contains(&render_summary(&record), totals);
    assert_contains(&render_summary(&record), "Passed: 1 of 1 gate met on the measured code.");
    let ranges = "src/lib.rs:3-6: in a macro (pick)\nsrc/windows.rs:1-4: not built for these tests (open)\n";
    assert_eq!(strip_styles(&terminal::render_unmeasured(&record, "".into())), format!("{ranges}\n{totals}"));
    record.faults.clear();
    record.unseeded.push(Unseeded::new("src/big.rs".into(), 1..=1, UnseededKind::TooLarge, "9 MiB".into()));
    assert_contains(&render_summary(&record), "Not measured: 3 lines and 1 skipped file, apart from 4 not built\n");
}

#[test]
fn comment_starts_with_the_number_of_unexamined_changed_lines() {
    for (changed_lines, first_line) in [
        (&[2, 3, 5][..], "### faultseed: 2 changed lines could not be examined; in the others, no fault was missed"),
        (&[5], "### faultseed: a gate failed; 1 changed line could not be examined"),
    ] {
        let record = create_diff_run(changed_lines);
        let comment = ci::render_summary(&record);
        assert_eq!(comment.lines().next(), Some(first_line));
        assert_contains(&comment, "5` (in a macro).");
        assert!(!comment.contains("Passed") && !comment.contains("(100%"), "{comment}");
        assert_contains(&render_summary(&record), "could not be examined:\n  src/lib.rs:");
        assert_contains(&ci::render_annotations(&record), "endLine=5,title=Not examined::in a macro (pick)\n");
        assert_contains(&ci::render_junit(&record), "<skipped message=\"in a macro (pick)\">");
        assert_eq!(ci::render_junit(&record).contains("<error "), !record.estimate.passes_gates());
        assert_contains(&ci::render_badge(&record), "100%, partial");
    }
    assert!(ci::render_summary(&create_diff_run(&[2])).starts_with("**faultseed: no fault was missed.**"));
}

#[test]
fn gate_of_a_budgeted_run_states_the_share_of_evaluated_faults() {
    let mut record = create_run();
    record.faults[0].verdict = Verdict::NotEvaluated;
    let record = reassess(record);
    for text in [render_summary(&record), ci::render_summary(&record), write_to_string(&record, html::write)] {
        assert_contains(&text, "1 of 1 gate met, but only on the part that was examined.");
        assert_contains(&text, "0 faults newly missed; 1 of 2 faults evaluated (50.0%)");
    }
}
