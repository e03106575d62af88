//! Parses durations and memory sizes that have units.

use serde::Deserialize;
use std::str::FromStr;
use std::time::Duration;

/// A duration such as `90s`, `2m` or `1h30m`. A number without a unit is in seconds.
#[derive(Clone, Copy, PartialEq, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct Time(pub Duration);

/// A size in bytes, written like `512MB` or `2GiB`. The units are powers of 1,024.
#[derive(Clone, Copy, PartialEq, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct Size(pub u64);

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Time, String> {
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = seconds.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok());
        // Capped at one year, so that adding it to an `Instant` cannot overflow.
        let duration = duration
            .filter(|duration| !duration.is_zero())
            .map(|duration| duration.min(Duration::from_secs(365 * 24 * 3600)));
        duration
            .map(Time)
            .ok_or_else(|| format!("`{text}` is not a positive duration; write it like `90s`, `2m` or `1h30m`"))
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Size, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let shift = match unit.to_lowercase().trim_end_matches('b').trim_end_matches('i') {
            "k" => Some(10),
            "m" => Some(20),
            "g" => Some(30),
            _ => None,
        };
        let bytes =
            number.trim().parse::<f64>().ok().zip(shift).map(|(number, shift)| (number * f64::from(1 << shift)) as u64);
        bytes
            .filter(|bytes| *bytes > 0)
            .map(Size)
            .ok_or_else(|| format!("`{text}` is not a size; write it like `512MB` or `2GB`"))
    }
}

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Time, String> {
        text.parse()
    }
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Size, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duration_accepts_units_and_defaults_to_seconds() {
        let parse_seconds = |text: &str| text.parse::<Time>().map(|duration| duration.0.as_secs_f64()).ok();
        assert_eq!(
            ["1.5", "90s", "2m", "1h30m", "250ms"].map(parse_seconds),
            [1.5, 90.0, 120.0, 5400.0, 0.25].map(Some)
        );
        assert_eq!(["0", "-3s", "soon", "", "inf"].map(parse_seconds), [None; 5]);
    }

    #[test]
    fn size_requires_a_unit() {
        let parse_bytes = |text: &str| text.parse::<Size>().map(|size| size.0).ok();
        assert_eq!(
            ["512MB", "2GiB", "1.5 g", "64k"].map(parse_bytes),
            [512 << 20, 2 << 30, 3 << 29, 64 << 10].map(Some)
        );
        assert_eq!(["512", "0MB", "-1G", "GB"].map(parse_bytes), [None; 4]);
    }
}
