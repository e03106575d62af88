//! Names, globs and regular expressions. They are validated during deserialization, so that errors have a location.

use camino::Utf8Path;
use faultseed_model::toml_file;
use faultseed_mutate::OPERATORS;
use globset::{Glob, GlobBuilder, GlobMatcher};
use regex_automata::meta::Regex;
use serde::{Deserialize, Deserializer, de};
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

/// A parsed value, with its source text.
#[derive(Clone)]
pub struct Parsed<T> {
    pub text: String,
    pub value: T,
}

impl<T: FromStr<Err = String>> FromStr for Parsed<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Parsed<T>, String> {
        Ok(Parsed { value: text.parse()?, text: text.into() })
    }
}

impl<'de, T: FromStr<Err = String>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Parsed<T>, D::Error> {
        // An error raised inside a visitor has the span of the string, not that of the enclosing array.
        struct ParsedVisitor<T>(PhantomData<T>);

        impl<T: FromStr<Err = String>> de::Visitor<'_> for ParsedVisitor<T> {
            type Value = Parsed<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed<T>, E> {
                text.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_str(ParsedVisitor(PhantomData))
    }
}

#[cfg(feature = "schema")]
impl<T> schemars::JsonSchema for Parsed<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

impl<T> fmt::Debug for Parsed<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}

/// A glob that contains a slash is relative to the workspace root. Matching a directory matches all files in it.
#[derive(Clone)]
pub struct FileGlob(GlobMatcher);

impl FromStr for FileGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<FileGlob, String> {
        let glob = text.trim_start_matches("./").trim_end_matches('/');
        let glob = if glob.contains('/') { glob.trim_start_matches('/').to_owned() } else { format!("**/{glob}") };
        let result = GlobBuilder::new(&glob).literal_separator(true).build();
        Ok(FileGlob(result.map_err(|error| format!("`{text}` is not a glob: {}", error.kind()))?.compile_matcher()))
    }
}

impl FileGlob {
    pub fn matches(&self, file: &Utf8Path) -> bool {
        file.ancestors().any(|path| self.0.is_match(path))
    }
}

#[derive(Clone)]
pub struct NameRegex(Regex);

impl FromStr for NameRegex {
    type Err = String;

    fn from_str(text: &str) -> Result<NameRegex, String> {
        Regex::new(text).map(NameRegex).map_err(|error| {
            // A syntax error prints the pattern first, and the cause on its last line.
            let message = error.syntax_error().map_or(error.to_string(), ToString::to_string);
            let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("`{text}` is not a regular expression: {cause}")
        })
    }
}

impl NameRegex {
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

/// Matches as a glob or as an exact name, because doctest names may contain brackets.
#[derive(Clone)]
pub struct NameGlob {
    name: String,
    glob: Option<GlobMatcher>,
}

impl FromStr for NameGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<NameGlob, String> {
        Ok(NameGlob { name: text.into(), glob: Glob::new(text).ok().map(|glob| glob.compile_matcher()) })
    }
}

impl NameGlob {
    pub fn matches(&self, name: &str) -> bool {
        self.name == name || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
    }
}

/// Parses only from the name of an entry in `OPERATORS`.
#[derive(Clone)]
pub struct KnownOperator;

impl FromStr for KnownOperator {
    type Err = String;

    fn from_str(text: &str) -> Result<KnownOperator, String> {
        let names = || OPERATORS.iter().map(|operator| operator.name);
        match toml_file::find_closest_name(text, names()) {
            Some(name) if name == text => Ok(KnownOperator),
            Some(name) => Err(format!("unknown operator `{text}`; did you mean `{name}`?")),
            None => Err(format!("unknown operator `{text}`; expected one of {}", Vec::from_iter(names()).join(", "))),
        }
    }
}
