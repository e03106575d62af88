//! The verdict categories that the page distinguishes, each with a symbol as well as a color.

use crate::wording;
use faultseed_model::{MissCause, Verdict};
use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
pub struct VerdictCategory {
    /// The identifier in URLs and CSS classes.
    pub key: &'static str,
    pub label: &'static str,
    pub symbol: char,
    pub missed: bool,
    pub advice: &'static str,
}

/// The order matches [`get_category_index`].
pub fn list_categories() -> [VerdictCategory; 7] {
    let miss = |key, cause, symbol, advice| VerdictCategory {
        key,
        label: wording::get_cause_label(&cause),
        symbol,
        missed: true,
        advice,
    };
    let other = |key, label, symbol, advice| VerdictCategory { key, label, symbol, missed: false, advice };
    [
        other("caught", "caught", '✓', "a test failed"),
        miss("unchecked", MissCause::Unchecked, '■', "add an assertion"),
        miss("never-differed", MissCause::NeverDiffered { missing_input: String::new() }, '◆', "add the missing input"),
        miss("reached", MissCause::Reached, '●', "add an input or an assertion"),
        miss("never-reached", MissCause::NeverReached, '▲', "write a test that gets there"),
        other("unscored", "unscored", '–', "left out of the score"),
        other("not-judged", "not evaluated", '?', "no test was run"),
    ]
}

pub fn get_category_index(verdict: &Verdict) -> usize {
    match verdict {
        Verdict::Caught { .. } => 0,
        Verdict::Missed { cause: MissCause::Unchecked, .. } => 1,
        Verdict::Missed { cause: MissCause::NeverDiffered { .. }, .. } => 2,
        Verdict::Missed { cause: MissCause::Reached, .. } => 3,
        Verdict::Missed { cause: MissCause::NeverReached, .. } => 4,
        Verdict::Unscored(_) => 5,
        Verdict::NotEvaluated => 6,
    }
}
