//! Parses user-edited TOML files, and reports errors with their location and a suggested correction.

use crate::{Diagnostic, Span};
use camino::Utf8Path;
use serde::de::DeserializeOwned;

/// The minimum Jaro-Winkler similarity for a name to be suggested.
const MIN_SIMILARITY: f64 = 0.8;

/// Deserializes `text`. `path` is used in the error's location.
pub fn parse_toml<T: DeserializeOwned>(path: &Utf8Path, text: &str) -> Result<T, Diagnostic> {
    toml::from_str(text).map_err(|error| {
        let mut diagnostic =
            Diagnostic::usage(error.message()).with_location(path, text, Span::from(error.span().unwrap_or(0..0)));
        diagnostic.help = match text.lines().any(|line| line.starts_with("<<<<<<<")) {
            true => Some("a merge left conflict markers in this file; keep the entries of both sides".into()),
            false => suggest_name(error.message()).map(|name| format!("did you mean `{name}`?")),
        };
        diagnostic
    })
}

/// Parses a serde `message` of the form "unknown field `x`, expected one of `a`, `b`".
fn suggest_name(message: &str) -> Option<&str> {
    let mut quoted_names = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    find_closest_name(quoted_names.next()?, quoted_names)
}

/// Returns the name in `candidates` of which `input` is most likely a misspelling.
pub fn find_closest_name<'name>(input: &str, candidates: impl IntoIterator<Item = &'name str>) -> Option<&'name str> {
    let scored = candidates.into_iter().map(|name| (strsim::jaro_winkler(input, name), name));
    scored.filter(|(score, _)| *score > MIN_SIMILARITY).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
