//! The content of the terminal reports.

use crate::samples::*;
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
use faultseed_model::{CatchKind, LineIndex, MissCause, UnscoredReason, Verdict};
use faultseed_report::{ci, html, mutation, terminal};

#[test]
fn score_matches_the_verdict_counts() {
    for (name, record) in list_variations() {
        let (counts, text) = (record.count_verdicts(), render_summary(&record));
        let score = format!("caught ({} of {} fault", counts.caught, counts.scored_count());
        assert_eq!(text.contains(&score), counts.scored_count() > 0, "{name}: {text}");
        assert_eq!(text.contains("\nFailed: "), !record.estimate.passes_gates(), "{name}: {text}");
    }
}

#[test]
fn score_counts_timeouts_and_memory_limits_separately() {
    use CatchKind::{Failure, Hang, Memory};
    for (kinds, suffix) in [([Failure; 4], ""), ([Failure, Hang, Hang, Memory], "; 2 by timeout; 1 by memory limit")] {
        let mut record = create_record().with_file("a.rs", "a b c d");
        for (original, kind) in ["a", "b", "c", "d"].into_iter().zip(kinds) {
            record = record.with_fault(original, "", create_catch(kind));
        }
        assert_contains(&render_summary(&record), &format!("100% caught (4 of 4 faults{suffix})"));
        assert_contains(&ci::render_summary(&record), &format!("4 of 4 faults seeded (100%{suffix})."));
    }
}

#[test]
fn restricted_runs_state_their_restriction_in_every_summary() {
    for (variation, expected) in [
        ("out of budget", "The time budget ran out"),
        ("interrupted", "The run was interrupted"),
        ("a sample without doctests", "random sample of 9 sites"),
        ("a sample without doctests", "Doctests were left out"),
        ("a shard", "shard 1/3 alone"),
        ("earlier misses", "Filters left some code or faults out"),
    ] {
        let record = apply_variation(load_nightly_run(), variation);
        for text in [render_summary(&record), ci::render_summary(&record), write_to_string(&record, html::write)] {
            assert_contains(&text, expected);
        }
    }
}

#[test]
fn each_unscored_reason_is_described_in_every_fault_report() {
    for (reason, expected) in [
        (UnscoredReason::SwitchRolledBack, "instrumentation was rolled back"),
        (UnscoredReason::NeedsRebuild, "needs a rebuild"),
        (UnscoredReason::Suppressed { reason: "debug only".into() }, "suppressed: debug only"),
        (UnscoredReason::SandboxViolation { path: None }, "the sandbox denies"),
        (UnscoredReason::SandboxViolation { path: Some("/data".into()) }, "the sandbox denies, on `/data`"),
    ] {
        let record = create_record().with_file("a.rs", "a").with_fault("a", "b", Verdict::Unscored(reason));
        assert_contains(&terminal::render_fault(&record, &record.faults[0], "".into(), &[]), expected);
        assert_contains(&ci::render_junit(&record), expected);
        assert_contains(&write_to_string(&record, mutation::write), expected);
        assert_contains(&write_to_string(&record, html::write), expected);
    }
}

#[test]
fn each_catch_kind_is_described() {
    use CatchKind::{Crash, Failure, Hang, Memory};
    for (kind, verb) in [(Failure, "failed"), (Crash, "crashed"), (Hang, "hung"), (Memory, "ran out of memory")] {
        let record = create_record().with_file("a.rs", "a").with_fault("a", "b", create_catch(kind));
        let text = terminal::render_fault(&record, &record.faults[0], "".into(), &[]);
        assert_contains(&text, &format!("the tests, which {verb}"));
    }
}

#[test]
fn reproduction_commands_use_the_flags_of_the_run() {
    let record = create_record().with_file("a.rs", "a b").with_fault("a", "", create_caught_verdict());
    let mut record = record.with_fault("b", "", create_missed_verdict(MissCause::Reached));
    record.scope.cargo.flags = vec!["--features=it's".into()];
    record.scope.cargo.test_arguments = vec!["--include-ignored".into()];
    for (process_per_test, fault_index, command, selection) in [
        (false, 0, "cargo test", "--lib -- --include-ignored --exact tests::works"),
        (true, 0, "cargo test", "--lib -- --include-ignored --exact tests::works"),
        (false, 1, "cargo test", "--tests -- --include-ignored"),
        (true, 1, "cargo nextest run", "--tests -- --include-ignored"),
    ] {
        record.scope.cargo.process_per_test = process_per_test;
        let text = terminal::render_fault(&record, &record.faults[fault_index], "".into(), &["--output=a b".into()]);
        assert_contains(&text, &format!("  {command} -p demo '--features=it'\\''s' {selection}\n"));
        assert_contains(&text, "--patch '--output=a b' | git apply --reverse");
    }
}

#[test]
fn line_and_function_views_list_every_uncovered_obligation() {
    let record = load_nightly_run();
    for function in &record.coverage.functions {
        let line_index = LineIndex::new(&record.file(function.file).text);
        let function_view = terminal::render_function(&record, function, "".into());
        for obligation in function.obligations.iter().filter(|obligation| !obligation.is_covered()) {
            let line = line_index.get_line_number(obligation.span.start);
            assert_contains(&function_view, &obligation.description);
            assert_contains(&terminal::render_line(&record, function, line, "".into()), &obligation.description);
        }
    }
}

#[test]
fn line_view_lists_the_faults_and_tests_of_its_line() {
    let record = load_nightly_run();
    let fault = &record.faults.iter().find(|evaluated| evaluated.verdict.is_caught()).unwrap().fault;
    let function = record.coverage.functions.iter().find(|function| function.name == fault.function).unwrap();
    let line = LineIndex::new(&record.file(fault.file).text).get_line_number(fault.span.start);
    let text = terminal::render_line(&record, function, line, "".into());
    assert_contains(&text, &format!("caught: {}", fault.description));
    assert_contains(&text, "Reached by ");
}

#[test]
fn changed_text_is_bold_red_or_green() {
    let record =
        create_record().with_file("a.rs", "a < b").with_fault("<", "<=", create_missed_verdict(MissCause::Reached));
    let text = render_styled_summary(&record);
    assert_contains(&text, "\x1b[1m\x1b[31m<\x1b[0m");
    assert_contains(&text, "\x1b[1m\x1b[32m<=\x1b[0m");
}
