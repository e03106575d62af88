use super::*;
use faultseed_estimate::assess_counts;
use faultseed_model::RunRecord;
use faultseed_model::statistics::{EstimateInputs, Gate, RealFault, RealFaultOutcome, Rule};

fn create_record(seeded: u64, caught: u64, inputs: EstimateInputs) -> RunRecord {
    RunRecord { estimate: assess_counts(seeded, caught, inputs), ..RunRecord::default() }
}

fn create_inputs(found: u64) -> EstimateInputs {
    EstimateInputs { found: Some(found), ..EstimateInputs::default() }
}

#[test]
fn unknown_found_count_shows_the_catch_rate_and_examples() {
    let expected = "\
Caught 160 of 200 seeded faults (one per site): 80% (95% interval 73-86%).
If real faults are like these, about 25 (17-36) slip through for every 100 your tests catch.
Real faults remaining (Mills) depends on how many these tests have caught so far; none is recorded.
  If 10: about 2.5 remain, at most 6.   If 100: about 25, at most 39.
  Pass --found N (fixed ones included), or record them with `cargo faultseed found add`.
Richards confidence 79.6%: about the chance that these tests would expose one new fault like the seeds.
  Of 2 or more such faults they would expose at least one, with 95% confidence.
";
    assert_eq!(render_summary(&create_record(200, 160, EstimateInputs::default())), expected);
}

#[test]
fn headline_names_the_found_source_and_the_assumption() {
    assert_eq!(
        list_headlines(&create_record(200, 160, create_inputs(40)).estimate)[2],
        "With 40 real faults caught (your count), about 10 remain (Mills); at most 18, at 95% confidence, \
         if real faults are like the seeds."
    );
    assert!(
        list_headlines(&create_record(200, 160, create_inputs(0)).estimate)[2]
            .ends_with("only if these tests never led to a fix.")
    );
}

#[test]
fn refuted_claim_or_model_shows_no_confidence_or_bound() {
    let text = render_summary(&create_record(10, 10, EstimateInputs { claim: Some(0), ..create_inputs(1) }));
    assert!(text.ends_with("Claim refuted: \"at most 0 real faults in all\", with 1 known.\n"), "{text}");
    let ledger = vec![RealFault { outcome: RealFaultOutcome::Escaped, class: None, file: None }; 19];
    let text = render_summary(&create_record(200, 160, EstimateInputs { ledger, ..create_inputs(40) }));
    assert!(text.contains("The model is refuted") && !text.contains("confidence"), "{text}");
}

#[test]
fn edge_case_counts_never_show_certainty_or_nan() {
    for (seeded, caught) in [(0, 0), (1, 0), (1, 1), (10, 0), (10, 1), (100, 100), (100_000, 100_000)] {
        for inputs in [
            EstimateInputs::default(),
            create_inputs(0),
            create_inputs(7),
            EstimateInputs { claim: Some(500), ..create_inputs(7) },
        ] {
            let record = create_record(seeded, caught, inputs);
            let text =
                render_details(&record) + &describe_plan(&record.estimate, record.estimate.figures.level).concat();
            for invalid in ["NaN", "inf ", "about 0 ", "confidence 100", "\": 100%", "(-0", " -0"] {
                assert!(!text.contains(invalid), "{invalid} in {text}");
            }
            assert!((1..=3).contains(&list_headlines(&record.estimate).len()));
        }
    }
}

#[test]
fn failed_gate_reports_its_shortfall() {
    let rules = [Rule::MinCatchRate("0.8".parse().unwrap()), Rule::MaxRemaining(15), Rule::MaxMissed(40)];
    let gates = rules.map(|rule| Gate { rule, package: None }).to_vec();
    let assessment = create_record(200, 160, EstimateInputs { gates, ..create_inputs(40) }).estimate;
    assert_eq!(summarize_gates(&assessment).unwrap(), "Failed: 2 of 3 gates not met.");
    assert_eq!(
        assessment.gates.iter().map(|result| describe_gate(&assessment, result)).collect::<Vec<_>>(),
        [
            "min-catch-rate 80%: the catch rate's lower limit is 73.7%, 6.3 points short",
            "max-remaining 15: up to 18 real faults may remain, 3 too many",
            "max-missed 40: 40 faults missed",
        ]
    );
}
