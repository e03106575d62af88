//! Long lists are complete up to their limit, and beyond it state how many entries they omit.

use crate::samples::*;
use faultseed_model::coverage::{Criterion, FunctionCoverage, Hits, Obligation};
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
use faultseed_model::{BaselineStatus, CatchCounts, FileIndex, MissCause, RunRecord, Span, StaleEntry, Test};
use faultseed_report::{ci, estimate, terminal};

/// Creates a run with `count` files, and calls `add_entry` with the index of each.
fn create_run(count: u32, add_entry: impl Fn(&mut RunRecord, u32)) -> RunRecord {
    let mut record = create_record();
    for index in 0..count {
        record = record.with_file(&format!("file_{index}.rs"), "a").with_fault("a", "b", create_caught_verdict());
        add_entry(&mut record, index);
    }
    reassess(record)
}

/// Asserts that `render(count)` has one `marker` per entry up to `limit`, and `notice` only beyond it.
#[track_caller]
fn assert_truncates(limit: u32, marker: &str, notice: &str, render: impl Fn(u32) -> String) {
    for count in [limit, limit + 1] {
        let text = render(count);
        assert_eq!((text.matches(marker).count(), text.contains(notice)), (limit as usize, count > limit), "{text}");
    }
}

#[test]
fn summaries_limit_the_misses() {
    let create_misses = |count| {
        create_run(count, |record, index| {
            record.faults[index as usize].verdict = create_missed_verdict(MissCause::Reached)
        })
    };
    assert_truncates(10, "missed[", "To see every miss", |count| render_summary(&create_misses(count)));
    assert_truncates(8, "```diff", "More misses (1)", |count| ci::render_summary(&create_misses(count)));
}

#[test]
fn summary_limits_stale_suppressions() {
    let add_entry = |record: &mut RunRecord, line| {
        record.stale.insert(StaleEntry { path: "a.rs".into(), line, message: "obsolete".into(), accepted: None });
    };
    assert_truncates(20, "obsolete", "and 1 more, under `stale`", |count| {
        render_summary(&create_run(count, add_entry))
    });
}

#[test]
fn summary_limits_redundant_tests() {
    let add_entry = |record: &mut RunRecord, _| {
        let catches = Some(CatchCounts { faults: 0, unique: 0, is_redundant: true });
        record.tests.push(Test { catches, ..record.tests[0].clone() });
    };
    let render = |count| render_summary(&create_run(count, add_entry));
    assert_truncates(20, "that it reaches", "and 1 more, in the report", render);
}

#[test]
fn summary_names_every_failing_test_and_explains_ten() {
    let add_entry = |record: &mut RunRecord, index| {
        let baseline_status = BaselineStatus::Fails { output: format!("thread 't' panicked at a.rs:{index}:1:") };
        record.tests.push(Test { baseline_status, ..record.tests[0].clone() });
    };
    let render = |count| render_summary(&create_run(count, add_entry));
    assert_truncates(10, "help: see it with", "and 1 more, listed in run.json", render);
    assert_eq!(render(11).matches("fails with no fault seeded").count(), 11);
}

#[test]
fn estimate_limits_the_rates_by_file() {
    let render = |count| estimate::render_details(&create_run(count, |_, _| {}));
    assert_truncates(15, "file_", "and 1 more, listed in run.json", render);
}

/// Creates a coverage run with `file_count` files, each with one function that has `branch_count` untaken branches.
fn create_coverage_run(file_count: u32, branch_count: u32) -> RunRecord {
    let (criterion, span) = (Criterion::Branch, Span::from(0..1));
    let mut record = create_run(file_count, |record, index| {
        let obligation = Obligation { criterion, span, description: "take it".into(), hits: Hits::default() };
        let function = FunctionCoverage::new(FileIndex(index), "f".into(), span);
        record
            .coverage
            .functions
            .push(FunctionCoverage { obligations: vec![obligation; branch_count as usize], ..function });
        record.coverage.totals.entry(criterion).or_default().total += branch_count;
    });
    record.faults.clear();
    record
}

#[test]
fn coverage_summary_limits_obligations_functions_and_files() {
    assert_truncates(8, "take it", "and 1 more", |count| render_summary(&create_coverage_run(1, count)));
    assert_truncates(12, "take it", "To see all that is left", |count| render_summary(&create_coverage_run(count, 1)));
    assert_truncates(20, " 1 of 1\n", "and 1 more file", |count| render_summary(&create_coverage_run(count, 1)));
}

#[test]
fn full_coverage_report_is_not_truncated() {
    let text = terminal::render_full_coverage(&create_coverage_run(30, 10), "".into());
    assert_eq!(text.matches("take it").count(), 300);
}
