//! The formulas against `estimates.csv`, whose values were computed with exact rationals.

use faultseed_estimate::{
    Experiment, TwoGroups, compute_catch_rate, compute_escape_interval, compute_finite_population_interval,
};
use faultseed_model::statistics::ConfidenceLevel;
use serde_json::Value;
use std::collections::BTreeMap;

#[test]
fn every_reference_row_matches() {
    let mut lines = include_str!("estimates.csv").lines();
    let columns: Vec<&str> = lines.next().unwrap().split(',').filter(|column| *column != "note").collect();
    assert_eq!(lines.clone().count(), 44);
    for line in lines {
        let row: BTreeMap<&str, &str> = columns.iter().copied().zip(line.split(',')).collect();
        let count = |column: &str| row[column].parse::<u64>().unwrap();
        let experiment = Experiment::new(count("seeded"), count("caught"), count("found")).unwrap();
        let json =
            serde_json::to_value(experiment.compute_estimate(count("claim"), row["level"].parse().unwrap())).unwrap();
        assert!(json.as_object().unwrap().keys().eq(row.keys()));
        for (column, expected) in row {
            let actual = &json[column];
            let matches = match (expected, actual) {
                ("skip", _) => true,
                ("" | "inf", _) => actual.is_null(),
                (_, Value::Number(number)) if number.is_f64() => {
                    let expected: f64 = expected.parse().unwrap();
                    let tolerance = if column.starts_with("catch_") { 1.01e-6 } else { expected * 1e-12 };
                    (number.as_f64().unwrap() - expected).abs() <= tolerance
                }
                _ => *actual == expected.parse::<Value>().unwrap(),
            };
            assert!(matches, "{column} is {actual}, not {expected}, in {line}");
        }
    }
}

#[test]
fn two_groups_match_the_lincoln_petersen_example() {
    let estimate = TwoGroups::new(25, 30, 15).unwrap().compute_estimate(55, ConfidenceLevel::default());
    assert_eq!((estimate.groups_total, estimate.groups_chapman_total, estimate.groups_known), (Some(50.0), 49.375, 40));
    assert_eq!((estimate.effectiveness_first, estimate.effectiveness_second), (Some(0.5), Some(0.6)));
    let estimate = estimate.estimate;
    assert_eq!((estimate.mills_remaining, estimate.upper_bound_remaining), (Some(10.0), Some(26)));
    assert_eq!((estimate.interval_lo_remaining, estimate.interval_hi_remaining), (Some(2), Some(30)));
    assert!((estimate.confidence_claim.unwrap() - 0.72425939225811).abs() < 1e-12);
}

#[test]
fn claim_below_the_known_fault_count_is_refuted() {
    let refuted = |claim| {
        TwoGroups::new(25, 15, 15).unwrap().compute_estimate(claim, ConfidenceLevel::default()).estimate.claim_refuted
    };
    assert_eq!([refuted(24), refuted(25)], [true, false]);
}

#[test]
fn finite_population_interval_narrows_as_the_sample_grows() {
    let level = ConfidenceLevel::default();
    let interval = |seeded, caught, site_count| {
        compute_finite_population_interval(compute_catch_rate(seeded, caught, level), site_count, level)
    };
    let (lo, hi) = interval(200, 160, 300);
    assert_eq!([(lo * 300.0).round(), (hi * 300.0).round()], [229.0, 249.0]);
    assert_eq!([interval(200, 160, 200), interval(8, 6, 8)], [(0.8, 0.8), (0.75, 0.75)]);
    // 10 draws from 20 are all caught with probability 1.6% if 15 of the 20 are caught, and 4.3% if 16 are.
    assert_eq!(interval(10, 10, 20), (0.8, 1.0));
    assert_eq!(interval(10, 0, 20).0, 0.0);
}

#[test]
fn escape_interval_needs_one_catch() {
    let interval = |caught| compute_escape_interval(compute_catch_rate(1, caught, ConfidenceLevel::default()));
    assert_eq!(interval(0), None);
    // The lower limit for 1 of 1 is 2.5%.
    let (lo, hi) = interval(1).unwrap();
    assert!(lo == 0.0 && (hi - 39.0).abs() < 1e-6, "{hi}");
}

#[test]
fn confidence_curve_increases_and_crosses_the_level_at_the_upper_bound() {
    let curve = Experiment::new(200, 160, 40).unwrap().compute_confidence_curve();
    assert!(curve.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1));
    assert_eq!(curve.iter().find(|(_, confidence)| *confidence >= 0.95).unwrap().0, 18);
    assert_eq!(Experiment::new(10, 1, 3).unwrap().compute_confidence_curve().len(), 101);
}
