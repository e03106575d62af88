//! Parses and evaluates nextest's filterset expressions. nextest's own parser needs a resolved package graph and about
//! 50 more crates.

use super::patterns::{NameGlob, NameRegex};
use faultseed_model::Test;
use std::str::FromStr;

const MAX_NESTING_DEPTH: usize = 64;

#[derive(Clone)]
pub enum Filterset {
    Matching(TestAttribute, Matcher),
    /// A predicate that cannot be evaluated from a `Test` alone, such as `rdeps(..)`.
    Unknown,
    Not(Box<Filterset>),
    All(Vec<Filterset>),
    Any(Vec<Filterset>),
}

#[derive(Clone, Copy)]
pub enum TestAttribute {
    Name,
    Package,
    Kind,
    Binary,
    BinaryId,
}

#[derive(Clone)]
pub enum Matcher {
    Equal(String),
    Contains(String),
    Glob(NameGlob),
    Regex(NameRegex),
}

impl Filterset {
    /// Whether `test` is in the set, or `None` if that depends on a `Filterset::Unknown` predicate.
    pub fn holds(&self, test: &Test) -> Option<bool> {
        let combine_sets = |sets: &[Filterset], short_circuit_value: bool| {
            let results: Vec<Option<bool>> = sets.iter().map(|set| set.holds(test)).collect();
            [Some(short_circuit_value), None]
                .into_iter()
                .find(|result| results.contains(result))
                .unwrap_or(Some(!short_circuit_value))
        };
        match self {
            Filterset::Matching(attribute, matcher) => Some(matcher.matches(&attribute.get_value(test))),
            Filterset::Unknown => None,
            Filterset::Not(set) => set.holds(test).map(|is_member| !is_member),
            Filterset::All(sets) => combine_sets(sets, false),
            Filterset::Any(sets) => combine_sets(sets, true),
        }
    }
}

impl TestAttribute {
    fn get_value(self, test: &Test) -> String {
        let target = test.target.trim_start_matches('-');
        let (kind, binary) = target.split_once(' ').unwrap_or((target, ""));
        match (self, kind) {
            (TestAttribute::Name, _) => test.name.clone(),
            (TestAttribute::Kind, _) => kind.into(),
            (TestAttribute::Package, _) | (TestAttribute::BinaryId, "lib") => test.package.clone(),
            (TestAttribute::Binary, "lib") => test.package.replace('-', "_"),
            (TestAttribute::Binary, _) => binary.into(),
            (TestAttribute::BinaryId, "test") => format!("{}::{binary}", test.package),
            (TestAttribute::BinaryId, _) => format!("{}::{kind}/{binary}", test.package),
        }
    }
}

impl Matcher {
    fn matches(&self, text: &str) -> bool {
        match self {
            Matcher::Equal(expected) => text == expected,
            Matcher::Contains(part) => text.contains(part),
            Matcher::Glob(glob) => glob.matches(text),
            Matcher::Regex(regex) => regex.matches(text),
        }
    }
}

impl FromStr for Filterset {
    type Err = String;

    fn from_str(text: &str) -> Result<Filterset, String> {
        let mut parser = FiltersetParser { rest: text };
        let set = parser.parse_union(0).and_then(|set| match parser.rest.trim() {
            "" => Ok(set),
            rest => Err(format!("expected an operator at `{rest}`")),
        });
        set.map_err(|cause| format!("invalid filterset: {cause}"))
    }
}

struct FiltersetParser<'text> {
    rest: &'text str,
}

impl<'text> FiltersetParser<'text> {
    fn consume_token(&mut self, tokens: &[&str]) -> bool {
        let rest = tokens.iter().find_map(|token| self.rest.trim_start().strip_prefix(token));
        rest.map(|rest| self.rest = rest).is_some()
    }

    /// Consumes the input through the next unescaped `end`, and returns the text before it.
    fn consume_until(&mut self, end: char) -> Result<&'text str, String> {
        let (index, _) = (self.rest.match_indices(end).find(|(index, _)| !self.rest[..*index].ends_with('\\')))
            .ok_or_else(|| format!("expected `{end}` after `{}`", self.rest.trim()))?;
        let before = &self.rest[..index];
        self.rest = &self.rest[index + 1..];
        Ok(before)
    }

    fn parse_union(&mut self, depth: usize) -> Result<Filterset, String> {
        let mut sets = vec![self.parse_intersection(depth)?];
        while self.consume_token(&["or", "|", "+"]) {
            sets.push(self.parse_intersection(depth)?);
        }
        Ok(Filterset::Any(sets))
    }

    fn parse_intersection(&mut self, depth: usize) -> Result<Filterset, String> {
        let mut sets = vec![self.parse_operand(depth)?];
        loop {
            if self.consume_token(&["and", "&"]) {
                sets.push(self.parse_operand(depth)?);
            } else if self.consume_token(&["-"]) {
                sets.push(Filterset::Not(Box::new(self.parse_operand(depth)?)));
            } else {
                return Ok(Filterset::All(sets));
            }
        }
    }

    fn parse_operand(&mut self, depth: usize) -> Result<Filterset, String> {
        if depth > MAX_NESTING_DEPTH {
            return Err(format!("nesting exceeds {MAX_NESTING_DEPTH} levels"));
        }
        if self.consume_token(&["not", "!"]) {
            return Ok(Filterset::Not(Box::new(self.parse_operand(depth + 1)?)));
        }
        if self.consume_token(&["("]) {
            let set = self.parse_union(depth + 1)?;
            return self.consume_token(&[")"]).then_some(set).ok_or_else(|| "unclosed `(`".into());
        }
        let predicate = self.consume_until('(')?.trim();
        let matcher = self.parse_matcher(predicate)?;
        let attribute = match predicate {
            "test" => TestAttribute::Name,
            "package" => TestAttribute::Package,
            "kind" => TestAttribute::Kind,
            "binary" => TestAttribute::Binary,
            "binary_id" => TestAttribute::BinaryId,
            "all" => return Ok(Filterset::All(Vec::new())),
            "none" => return Ok(Filterset::Any(Vec::new())),
            "deps" | "rdeps" | "platform" | "default" | "group" => return Ok(Filterset::Unknown),
            _ => return Err(format!("unknown predicate `{predicate}`")),
        };
        Ok(Filterset::Matching(attribute, matcher))
    }

    fn parse_matcher(&mut self, predicate: &str) -> Result<Matcher, String> {
        if self.consume_token(&["/"]) {
            let regex = self.consume_until('/')?.replace("\\/", "/").parse()?;
            return self.consume_until(')').map(|_| Matcher::Regex(regex));
        }
        let text = self.consume_until(')')?.trim().replace("\\)", ")").replace("\\,", ",");
        Ok(match text.split_at_checked(1) {
            Some(("=", name)) => Matcher::Equal(name.into()),
            Some(("~", part)) => Matcher::Contains(part.into()),
            Some(("#", glob)) => Matcher::Glob(glob.parse()?),
            _ if predicate == "test" => Matcher::Contains(text),
            _ => Matcher::Glob(text.parse()?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use faultseed_model::TestKind;

    fn evaluate_set(set: &str) -> Option<bool> {
        let test = Test::new("db::writes".into(), "my-app".into(), "--test api".into(), TestKind::Integration);
        set.parse::<Filterset>().unwrap().holds(&test)
    }

    #[test]
    fn each_predicate_uses_its_default_matcher() {
        for set in ["test(writ)", "test(/^db::(a|w)/)", "test(#db::*)", "package(my-*)", "binary_id(my-app::api)"] {
            assert_eq!(evaluate_set(set), Some(true), "{set}");
        }
        for set in ["test(=writes)", "package(my)", "kind(lib)", "binary(ap)", "none()"] {
            assert_eq!(evaluate_set(set), Some(false), "{set}");
        }
    }

    #[test]
    fn intersections_bind_tighter_than_unions() {
        assert_eq!(evaluate_set("all() | none() & none()"), Some(true));
        assert_eq!(evaluate_set("(all() or none()) and not test(db)"), Some(false));
        assert_eq!(evaluate_set("kind(test)\n- test(db) + none()"), Some(false));
    }

    #[test]
    fn unknown_predicate_propagates_unless_short_circuited() {
        assert_eq!(
            ["!rdeps(a)", "rdeps(a) & none()", "rdeps(a) | all()"].map(evaluate_set),
            [None, Some(false), Some(true)]
        );
    }

    #[test]
    fn invalid_syntax_is_rejected() {
        for set in ["", "tset(a)", "test(a", "test(a) test(b)", "(all()", "test(/(/)", &"(".repeat(100_000)] {
            assert!(set.parse::<Filterset>().is_err(), "{set}");
        }
    }
}
