//! Proportions and confidence levels as fixed-point decimals. In `f64`, `ceil(0.9 / (1 - 0.9))` is 10, not 9.

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

const SCALE: u32 = 1_000_000_000;

/// A value from 0 to 1 with nine decimal places, written as `0.8` or `80%`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize)]
#[serde(into = "f64")]
pub struct Fraction(u32);

impl Fraction {
    pub fn to_f64(self) -> f64 {
        f64::from(self.0) / f64::from(SCALE)
    }
}

impl From<Fraction> for f64 {
    fn from(fraction: Fraction) -> f64 {
        fraction.to_f64()
    }
}

impl TryFrom<f64> for Fraction {
    type Error = String;

    fn try_from(value: f64) -> Result<Fraction, String> {
        if (0.0..=1.0).contains(&value) {
            Ok(Fraction((value * f64::from(SCALE)).round() as u32))
        } else {
            Err("expected a fraction from 0 to 1, such as 0.95, or a percentage such as \"95%\"".into())
        }
    }
}

impl FromStr for Fraction {
    type Err = String;

    fn from_str(text: &str) -> Result<Fraction, String> {
        let (digits, divisor) = text.trim().strip_suffix('%').map_or((text, 1.0), |digits| (digits, 100.0));
        Fraction::try_from(digits.trim().parse().unwrap_or(f64::NAN) / divisor)
    }
}

impl<'de> Deserialize<'de> for Fraction {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Fraction, D::Error> {
        struct NumberOrPercentage;

        impl Visitor<'_> for NumberOrPercentage {
            type Value = Fraction;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a fraction such as 0.95, or a percentage such as \"95%\"")
            }

            fn visit_f64<E: de::Error>(self, value: f64) -> Result<Fraction, E> {
                Fraction::try_from(value).map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, value: i64) -> Result<Fraction, E> {
                self.visit_f64(value as f64)
            }

            fn visit_u64<E: de::Error>(self, value: u64) -> Result<Fraction, E> {
                self.visit_f64(value as f64)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Fraction, E> {
                text.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_any(NumberOrPercentage)
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Fraction {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Fraction".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        match generator.contract().is_serialize() {
            true => schemars::json_schema!({ "type": "number", "minimum": 0, "maximum": 1 }),
            false => schemars::json_schema!({ "type": ["number", "string"], "minimum": 0, "maximum": 1 }),
        }
    }
}

/// Formats as a percentage, without rounding.
impl fmt::Display for Fraction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}%", f64::from(self.0) / f64::from(SCALE / 100))
    }
}

/// A confidence level: greater than 0 and less than 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "Fraction")]
pub struct ConfidenceLevel(Fraction);

impl ConfidenceLevel {
    pub fn to_f64(self) -> f64 {
        self.0.to_f64()
    }

    /// The significance level: one minus the confidence level.
    pub fn to_alpha(self) -> f64 {
        Fraction(SCALE - self.0.0).to_f64()
    }

    /// The ratio `level : alpha` as exact integers.
    pub fn to_odds(self) -> (u64, u64) {
        (u64::from(self.0.0), u64::from(SCALE - self.0.0))
    }
}

impl Default for ConfidenceLevel {
    fn default() -> ConfidenceLevel {
        ConfidenceLevel(Fraction(SCALE / 100 * 95))
    }
}

impl TryFrom<Fraction> for ConfidenceLevel {
    type Error = String;

    fn try_from(fraction: Fraction) -> Result<ConfidenceLevel, String> {
        if fraction.0 == 0 || fraction.0 == SCALE {
            return Err("a confidence must be more than 0 and less than 1, such as 0.95".into());
        }
        Ok(ConfidenceLevel(fraction))
    }
}

impl FromStr for ConfidenceLevel {
    type Err = String;

    fn from_str(text: &str) -> Result<ConfidenceLevel, String> {
        text.parse::<Fraction>()?.try_into()
    }
}

impl fmt::Display for ConfidenceLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_and_percentage_parse_to_the_same_level() {
        assert_eq!("0.95".parse(), Ok(ConfidenceLevel::default()));
        assert_eq!("95 %".parse(), Ok(ConfidenceLevel::default()));
        assert_eq!("0.999".parse::<ConfidenceLevel>().unwrap().to_string(), "99.9%");
    }

    #[test]
    fn levels_outside_the_open_interval_are_rejected() {
        for text in ["0", "1", "100%", "95", "-0.5", "NaN", "inf", "", "0,95", "0.9999999999"] {
            assert!(text.parse::<ConfidenceLevel>().is_err(), "{text}");
        }
    }
}
