//! Formats statistics. Rounding is conservative: confidences round down, and intervals round outward.

use faultseed_model::statistics::CatchRate;

/// Absorbs floating-point error, so that a value within it of an integer rounds to that integer.
const TOLERANCE: f64 = 1e-9;

pub(super) fn round_down(value: f64) -> f64 {
    (value + TOLERANCE).floor()
}

pub(super) fn round_up(value: f64) -> f64 {
    (value - TOLERANCE).ceil().abs()
}

/// Rounds down to one decimal, and caps the result at 99.9%.
pub fn format_confidence(value: f64) -> String {
    format!("{}%", round_down(value * 1000.0).min(999.0) / 10.0)
}

/// Rounds to the nearest percent, but returns 0% and 100% only when exact.
pub fn format_whole_percent(part: u64, total: u64) -> String {
    let nearest = (100.0 * part as f64 / total.max(1) as f64).round();
    format!("{}%", if part == 0 || part == total { nearest } else { nearest.clamp(1.0, 99.0) })
}

/// Rounds outward, as in `73-86%`.
pub fn format_interval(lo: f64, hi: f64) -> String {
    format!("{}-{}%", round_down(lo * 100.0), round_up(hi * 100.0))
}

/// Formats the rate with its interval, as in `80% (73-86%)`.
pub fn format_catch_rate(rate: CatchRate) -> String {
    format!("{} ({})", format_whole_percent(rate.caught, rate.seeded), format_interval(rate.lo, rate.hi))
}

/// Formats an estimated count, with one decimal below 10. Returns `0` only if `value` is 0.
pub fn format_amount(value: f64) -> String {
    let rounded = if value < 10.0 { (value * 10.0).round() / 10.0 } else { value.round() };
    (if value > 0.0 { rounded.max(0.1) } else { 0.0 }).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_is_conservative() {
        assert_eq!(
            [format_confidence(0.95), format_confidence(0.94999), format_confidence(1.0)],
            ["95%", "94.9%", "99.9%"]
        );
        assert_eq!(
            [format_whole_percent(999, 1000), format_whole_percent(1, 1000), format_whole_percent(7, 7)],
            ["99%", "1%", "100%"]
        );
        assert_eq!([format_interval(0.7378, 0.8531), format_interval(0.0, 1.0)], ["73-86%", "0-100%"]);
        assert_eq!(
            [format_amount(0.01), format_amount(2.5), format_amount(14.05), format_amount(0.0)],
            ["0.1", "2.5", "14", "0"]
        );
    }
}
