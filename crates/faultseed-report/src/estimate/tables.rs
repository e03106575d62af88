//! The tables of statistics and catch rates that `estimate` prints.

use super::numbers::{format_amount, format_catch_rate, format_confidence, format_whole_percent};
use faultseed_estimate::Experiment;
use faultseed_model::statistics::{Assessment, CatchRate, FoundSource, Stratum};

const MAX_ROWS: usize = 15;

pub fn tabulate_statistics(assessment: &Assessment) -> Vec<String> {
    let estimate = &assessment.figures;
    let mut rows = Vec::new();
    let mut add_row = |name: String, value: Option<String>| rows.extend(value.map(|value| vec![name, value]));
    if assessment.remaining.is_some() {
        let label = if assessment.count_known_escapes() > 0 { "escaped, known ones included" } else { "remaining" };
        let interval = estimate.interval_lo_remaining.zip(estimate.interval_hi_remaining);
        add_row("Mills: real faults in all".into(), estimate.mills_total.map(format_amount));
        add_row(format!("Mills: {label}"), estimate.mills_remaining.map(format_amount));
        add_row(format!("Chapman: {label}"), estimate.chapman_remaining.map(format_amount));
        add_row(format!("{} interval: {label}", estimate.level), interval.map(|(lo, hi)| format!("{lo}-{hi}")));
    }
    if assessment.found_source != FoundSource::None && estimate.seeded > 0 {
        let claim = format!("confidence, claim {}", estimate.claim);
        add_row(format!("Mills {claim}"), estimate.confidence_mills.map(format_confidence));
        add_row(format!("Richards {claim}"), estimate.confidence_richards.map(format_confidence));
    }
    format_table(&["Figures", ""], rows)
}

pub fn tabulate_rates(assessment: &Assessment) -> Vec<String> {
    let by_class = assessment.by_class.iter().map(|(class, rate)| (class.name(), *rate)).collect();
    let by_package = assessment.by_package.iter().map(|(name, rate)| (name.as_str(), *rate)).collect();
    let by_file = assessment.by_file.iter().map(|(path, rate)| (path.as_str(), *rate)).collect();
    let tabulate = |heading: &str, mut rates: Vec<(&str, CatchRate)>| {
        if rates.len() < 2 {
            return Vec::new();
        }
        // Sorts by the upper limit, so that a small file with one miss does not rank first.
        rates.sort_by(|a, b| a.1.hi.total_cmp(&b.1.hi));
        let row = |(name, rate): &(&str, CatchRate)| {
            vec![(*name).to_owned(), format!("{} of {}", rate.caught, rate.seeded), format_catch_rate(*rate)]
        };
        let interval = format!("rate ({} interval)", assessment.figures.level);
        let mut lines = format_table(&[heading, "caught", &interval], rates.iter().take(MAX_ROWS).map(row).collect());
        if rates.len() > MAX_ROWS {
            lines.push(format!("  and {} more, listed in run.json", rates.len() - MAX_ROWS));
        }
        lines
    };
    [
        tabulate("By class", by_class),
        tabulate_strata(assessment),
        tabulate("By package", by_package),
        tabulate("By file", by_file),
    ]
    .concat()
}

fn tabulate_strata(assessment: &Assessment) -> Vec<String> {
    let count_real_faults = |stratum: &Stratum| stratum.found + stratum.escaped;
    let real_fault_count = assessment.strata.iter().map(count_real_faults).sum();
    let row = |stratum: &Stratum| {
        let remaining = assessment.stratified.and(Experiment::from(stratum).estimate_chapman_remaining());
        vec![
            stratum.class.name().to_owned(),
            format!("{} ({})", stratum.seeded, format_whole_percent(stratum.seeded, assessment.figures.seeded)),
            format!(
                "{} ({})",
                count_real_faults(stratum),
                format_whole_percent(count_real_faults(stratum), real_fault_count)
            ),
            stratum.found.to_string(),
            remaining.map_or("-".into(), format_amount),
        ]
    };
    let headings = ["Mix", "seeds", "real faults", "caught", "uncaught (estimate)"];
    format_table(&headings, assessment.strata.iter().map(row).collect())
}

/// Returns a blank line, `headings` and the indented `rows`, or nothing if `rows` is empty.
fn format_table(headings: &[&str], mut rows: Vec<Vec<String>>) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    for row in &mut rows {
        row[0].insert_str(0, "  ");
    }
    rows.insert(0, headings.iter().map(|heading| (*heading).to_owned()).collect());
    [vec![String::new()], align_columns(&rows)].concat()
}

/// Pads the cells of `rows` to the width of their column. All rows must have the same length.
pub fn align_columns(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(80);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
