//! Computes the coordinates of line plots for `templates/plot.html`. The y axis is a proportion.

use crate::text;
use askama::Template;
use faultseed_estimate::{Experiment, compute_unknown_fault_curve};
use faultseed_model::RunRecord;
use faultseed_model::change::HistoryEntry;
use faultseed_model::coverage::Criterion;
use faultseed_model::statistics::{Assessment, FoundSource};

/// The plotting area inside the template's view box.
const LEFT: f64 = 44.0;
const WIDTH: f64 = 456.0;
const TOP: f64 = 10.0;
const HEIGHT: f64 = 160.0;

#[derive(Template)]
#[template(path = "plot.html")]
pub struct Plot {
    caption: String,
    x_title: &'static str,
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    series: Vec<Series>,
    /// The y coordinate of the confidence level line.
    level: Option<f64>,
}

struct Series {
    label: String,
    points: Vec<(f64, f64)>,
    /// The points that are drawn as markers, with their tooltips.
    markers: Vec<((f64, f64), String)>,
}

/// The x axis spans `0..=max_x`, and the y axis spans `min_y..=1`.
struct Axes {
    max_x: f64,
    min_y: f64,
}

impl Axes {
    fn to_point(&self, x: f64, share: f64) -> (f64, f64) {
        let round_to_tenth = |value: f64| (value * 10.0).round() / 10.0;
        (
            round_to_tenth(LEFT + WIDTH * x / self.max_x),
            round_to_tenth(TOP + HEIGHT * (1.0 - share) / (1.0 - self.min_y)),
        )
    }

    fn create_y_ticks(&self) -> Vec<(f64, String)> {
        let shares = (0..=4).map(|step| self.min_y + (1.0 - self.min_y) * f64::from(step) / 4.0);
        shares.map(|share| (self.to_point(0.0, share).1, format!("{:.0}%", share * 100.0))).collect()
    }
}

/// Plots the confidence that at most x real faults remain. Returns `None` if the run gives no upper bound.
pub fn plot_confidence(assessment: &Assessment) -> Option<Plot> {
    let (estimate, level) = (&assessment.figures, assessment.figures.level);
    let mut curves = Vec::new();
    if let Some(remaining) = assessment.remaining {
        let label = format!("with {} caught", text::format_count(estimate.found, "real fault"));
        curves.push((label, compute_unknown_fault_curve(assessment), remaining.upper_bound));
    } else if assessment.found_source == FoundSource::None && estimate.mills_remaining.is_some() {
        for found in crate::estimate::EXAMPLE_FOUND_COUNTS {
            let experiment = Experiment { found, ..estimate.into() };
            let label = format!("if the tests have caught {found}");
            curves.push((
                label,
                experiment.compute_confidence_curve(),
                experiment.compute_upper_bound(level.to_alpha())?,
            ));
        }
    }
    let last = curves.iter().filter_map(|(_, curve, _)| curve.last()).map(|(count, _)| *count).max()?.max(1);
    let step = choose_tick_step(last);
    let axes = Axes { max_x: last.next_multiple_of(step) as f64, min_y: 0.0 };
    let series = curves.into_iter().map(|(label, curve, bound)| {
        let mut points: Vec<_> =
            curve.iter().map(|(count, confidence)| axes.to_point(*count as f64, *confidence)).collect();
        points.extend(points.last().map(|(_, height)| (LEFT + WIDTH, *height)));
        let at_bound = curve.iter().find(|(count, _)| *count == bound).map_or(level.to_f64(), |(_, share)| *share);
        let label = format!("{label}: at most {} remain", text::format_number(bound));
        Series { markers: vec![(axes.to_point(bound as f64, at_bound), label.clone())], label, points }
    });
    let ticks = (0..=last.div_ceil(step))
        .map(|tick| (axes.to_point((tick * step) as f64, 0.0).0, text::format_number(tick * step)));
    Some(Plot {
        caption: format!("Confidence that at most this many real faults remain. The dotted line is {level}."),
        x_title: "real faults remaining",
        x_ticks: ticks.collect(),
        y_ticks: axes.create_y_ticks(),
        series: series.collect(),
        level: Some(axes.to_point(0.0, level.to_f64()).1),
    })
}

/// Returns the smallest of 1, 2, 5, 10, 20 and so on that covers `range` in at most eight steps.
fn choose_tick_step(range: u64) -> u64 {
    let mut steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    steps.find(|step| range.div_ceil(*step) <= 8).unwrap_or(range)
}

/// Plots the catch rate and branch coverage of each history entry and of this run. Returns `None` without history.
pub fn plot_history(record: &RunRecord) -> Option<Plot> {
    let earlier = &record.change.history;
    if earlier.is_empty() {
        return None;
    }
    // A diff run measures only the changed lines, so it is not comparable with the history.
    let current = record.scope.since.is_none().then(|| HistoryEntry::from_record(record));
    let entries: Vec<&HistoryEntry> = earlier.iter().chain(&current).collect();
    let branches = |entry: &HistoryEntry| {
        let ratio = entry.coverage.get(&Criterion::Branch).filter(|ratio| ratio.total > 0)?;
        Some(f64::from(ratio.covered) / f64::from(ratio.total))
    };
    let shares = |share: fn(&HistoryEntry) -> Option<f64>| -> Vec<(usize, f64)> {
        entries.iter().enumerate().filter_map(|(index, entry)| Some((index, share(entry)?))).collect()
    };
    let mut lines =
        vec![("faults caught", shares(HistoryEntry::compute_catch_rate)), ("branches taken", shares(branches))];
    lines.retain(|(_, shares)| !shares.is_empty());
    let lowest = lines.iter().flat_map(|(_, shares)| shares).map(|(_, share)| *share).reduce(f64::min)?;
    let axes = Axes { max_x: (entries.len() - 1).max(1) as f64, min_y: (lowest * 5.0).floor().min(4.0) / 5.0 };
    let format_day = |index: usize| format_timestamp(entries[index].started_at, "%b %-d");
    let series = lines.into_iter().map(|(label, shares)| {
        let mark = |(index, share): &(usize, f64)| {
            (axes.to_point(*index as f64, *share), format!("{}: {:.1}%", format_day(*index), share * 100.0))
        };
        let marks: Vec<_> = shares.iter().map(mark).collect();
        Series { label: label.into(), points: marks.iter().map(|(point, _)| *point).collect(), markers: marks }
    });
    let ticks = (0..entries.len()).rev().step_by(entries.len().div_ceil(6));
    Some(Plot {
        caption: format!("The last {}.", text::format_count(entries.len(), "run")),
        x_title: "day of the run (UTC)",
        x_ticks: ticks.map(|index| (axes.to_point(index as f64, 1.0).0, format_day(index))).collect(),
        y_ticks: axes.create_y_ticks(),
        series: series.collect(),
        level: None,
    })
}

/// Formats Unix time `seconds` in UTC with the `strftime` pattern `format`.
pub fn format_timestamp(seconds: u64, format: &str) -> String {
    let time = i64::try_from(seconds).ok().and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
    time.map(|time| time.strftime(format).to_string()).unwrap_or_default()
}
