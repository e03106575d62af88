//! Sample records, and helpers that render them.

use faultseed_estimate::assess_run;
use faultseed_model::coverage::Criterion;
use faultseed_model::statistics::{ConfidenceLevel, Gate, RealFault, RealFaultOutcome, Rule};
use faultseed_model::{
    BaselineStatus, CatchKind, Completion, RunRecord, Shard, Test, UnscoredReason, Unseeded, UnseededKind, Verdict,
};
use faultseed_report::terminal;
use std::io::{self, Write};

pub type WriteReport = fn(&RunRecord, &mut dyn Write) -> io::Result<()>;

pub fn load_nightly_run() -> RunRecord {
    serde_json::from_str(include_str!("records/nightly.v1.json")).unwrap()
}

pub fn load_pull_request_run() -> RunRecord {
    serde_json::from_str(include_str!("records/pull-request.v1.json")).unwrap()
}

pub fn reassess(mut record: RunRecord) -> RunRecord {
    record.estimate = assess_run(&record, record.estimate.premises.clone());
    record
}

pub fn write_to_string(record: &RunRecord, write: WriteReport) -> String {
    let mut bytes = Vec::new();
    write(record, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

pub fn strip_styles(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// Renders the final output of `run` or `coverage`, with styles.
pub fn render_styled_summary(record: &RunRecord) -> String {
    let render = if record.is_coverage_run() { terminal::render_coverage } else { terminal::render_summary };
    render(record, &terminal::SummaryOptions { output: "out".into(), root: "".into(), timings: true, quiet: false })
}

pub fn render_summary(record: &RunRecord) -> String {
    strip_styles(&render_styled_summary(record))
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

pub fn create_catch(how: CatchKind) -> Verdict {
    Verdict::Caught { how, by: None, output: String::new() }
}

/// Returns each sample run, unchanged and with each of `VARIATIONS` applied.
pub fn list_variations() -> Vec<(&'static str, RunRecord)> {
    let names = ["unchanged"].into_iter().chain(VARIATIONS.map(|(name, _)| name));
    names
        .flat_map(|name| {
            [load_nightly_run(), load_pull_request_run()].map(|record| (name, apply_variation(record, name)))
        })
        .collect()
}

pub fn apply_variation(mut record: RunRecord, name: &str) -> RunRecord {
    if name != "unchanged" {
        VARIATIONS.iter().find(|variation| variation.0 == name).unwrap().1(&mut record);
    }
    reassess(record)
}

fn update_verdicts(record: &mut RunRecord, update: impl Fn(usize, &mut Verdict)) {
    record.faults.iter_mut().enumerate().for_each(|(index, evaluated)| update(index, &mut evaluated.verdict));
}

/// The name of a variation, and the edit that produces it.
type Variation = (&'static str, fn(&mut RunRecord));

const VARIATIONS: [Variation; 20] = [
    ("gates on each package", |record| {
        let limit = "40%".parse().unwrap();
        let rules = [
            Rule::MinCatchRate(limit),
            Rule::MinCoverage(Criterion::Statement, limit),
            Rule::MinCoverage(Criterion::Loop, limit),
        ];
        let create_gates = |package: &str| rules.map(|rule| Gate { rule, package: Some(package.into()) });
        let confidence = Gate { rule: Rule::MinConfidence(ConfidenceLevel::default()), package: None };
        record.estimate.premises.gates =
            ["depot", "rates", "gone"].into_iter().flat_map(create_gates).chain([confidence]).collect();
    }),
    ("no base", |record| {
        record.change = Default::default();
        record.faults.iter_mut().for_each(|evaluated| evaluated.accepted = None);
    }),
    ("no count of real faults", |record| record.estimate.premises.ledger.clear()),
    ("the user's count and a claim", |record| {
        (record.estimate.premises.found, record.estimate.premises.claim) = (Some(40), Some(90));
    }),
    ("a claim that the count refutes", |record| record.estimate.premises.claim = Some(1)),
    ("escapes that refute the model", |record| {
        let escape = RealFault { outcome: RealFaultOutcome::Escaped, class: None, file: None };
        record.estimate.premises.ledger.extend(vec![escape; 60]);
    }),
    ("no gates", |record| record.estimate.premises.gates.clear()),
    ("all caught", |record| update_verdicts(record, |_, verdict| *verdict = create_catch(CatchKind::Hang))),
    ("all caught, and no count", |record| {
        record.estimate.premises.ledger.clear();
        update_verdicts(record, |index, verdict| {
            *verdict = create_catch([CatchKind::Crash, CatchKind::Memory][index % 2])
        });
    }),
    ("none caught", |record| record.faults.retain(|evaluated| !evaluated.verdict.is_caught())),
    ("none scored", |record| {
        let reasons = [
            UnscoredReason::DoesNotCompile,
            UnscoredReason::SwitchRolledBack,
            UnscoredReason::NeedsRebuild,
            UnscoredReason::SandboxViolation { path: Some("/data".into()) },
        ];
        update_verdicts(record, |index, verdict| *verdict = Verdict::Unscored(reasons[index % 4].clone()));
    }),
    ("out of budget", |record| {
        record.completion = Completion::OutOfBudget;
        update_verdicts(record, |index, verdict| {
            *verdict = if index % 4 == 0 { Verdict::NotEvaluated } else { verdict.clone() }
        });
    }),
    ("interrupted", |record| record.completion = Completion::Interrupted),
    ("a sample without doctests", |record| (record.scope.sample, record.scope.doctests) = (Some(9), false)),
    ("a shard", |record| record.scope.shard = Some(Shard { index: 1, count: 3 })),
    ("earlier misses", |record| (record.scope.only_missed, record.scope.filtered) = (true, true)),
    ("seen seeds", |record| {
        record.faults.iter_mut().step_by(3).for_each(|evaluated| evaluated.seen_missed = true);
    }),
    ("non-passing tests", |record| {
        record.estimate.premises.ledger.clear();
        let output = "thread 't' panicked index src/lib.rs:3:5:\nboom".to_owned();
        let statuses = [
            BaselineStatus::Fails { output: output.clone() },
            BaselineStatus::Flaky { output },
            BaselineStatus::WritesOutside { path: Some("/var/log".into()) },
            BaselineStatus::NeedsUninstrumentedBuild,
            BaselineStatus::Excluded,
        ];
        for (index, status) in statuses.into_iter().enumerate() {
            let test = record.tests[index].clone();
            record.tests.push(Test { name: format!("extra_{index}"), baseline_status: status, catches: None, ..test });
        }
    }),
    ("no matrix, and code left unseeded", |record| {
        record.tests.iter_mut().for_each(|test| test.catches = None);
        use UnseededKind::{Included, Macro, Skipped, TooLarge, Unparsed};
        let create_item = |kind| Unseeded::new("src/x.rs".into(), 2..=2, kind, "x".into());
        record.unseeded.extend([Included, Macro, Skipped, TooLarge, Unparsed].map(create_item));
    }),
    ("no faults", |record| record.faults.clear()),
];
