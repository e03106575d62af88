//! The catch rate as an SVG badge for a README.

use crate::text;
use faultseed_model::RunRecord;
use faultseed_model::unmeasured::{UnmeasuredCode, UnmeasuredRange};

/// Renders a self-contained SVG, so no badge service is needed.
pub fn render_badge(record: &RunRecord) -> String {
    let counts = record.count_verdicts();
    let label = if record.scope.since.is_some() { "faults caught in diff" } else { "faults caught" };
    let unmeasured = UnmeasuredCode::new(record);
    let is_partial = match record.scope.since {
        Some(_) => counts.not_evaluated > 0 || !unmeasured.list_unexamined_changes().is_empty(),
        None => unmeasured.iter_ranges().any(UnmeasuredRange::is_skipped_file),
    };
    let (value, color) = match (u64::from(counts.caught) * 100).checked_div(counts.scored_count().into()) {
        None => ("none evaluated".into(), "#6e7781"),
        Some(_) if is_partial => (text::format_percent(counts.caught, counts.scored_count()) + ", partial", "#6e7781"),
        Some(rate) => (
            text::format_percent(counts.caught, counts.scored_count()),
            match rate {
                80.. => "#1a7f37",
                60.. => "#9a6700",
                _ => "#cf222e",
            },
        ),
    };
    // The viewer's font is unknown, so `textLength` fits each text to a width proportional to its length.
    let (label_width, value_width) = (6 * label.len(), 7 * value.len());
    let (left, right) = (label_width + 12, value_width + 12);
    let (width, value_start) = (left + right, left + 6);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" role="img" aria-label="{label}: {value}">
<title>{label}: {value}</title>
<rect width="{left}" height="20" fill="#555"/>
<rect x="{left}" width="{right}" height="20" fill="{color}"/>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
<text x="6" y="14" textLength="{label_width}" lengthAdjust="spacingAndGlyphs">{label}</text>
<text x="{value_start}" y="14" textLength="{value_width}" lengthAdjust="spacingAndGlyphs">{value}</text>
</g>
</svg>
"##
    )
}
