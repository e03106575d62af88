//! `cfg` predicates, and their evaluation.

use std::fmt;

/// A `cfg` predicate. The build evaluates it, because only the build knows the features and build script cfgs.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Cfg {
    /// An option in rustc's format: `unix` or `feature="std"`.
    Option(String),
    Not(Box<Cfg>),
    All(Vec<Cfg>),
    Any(Vec<Cfg>),
}

/// Formats the predicate in attribute syntax.
impl fmt::Display for Cfg {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |parts: &[Cfg]| parts.iter().map(Cfg::to_string).collect::<Vec<_>>().join(",");
        match self {
            Cfg::Option(option) => out.write_str(option),
            Cfg::Not(inner) => write!(out, "not({inner})"),
            Cfg::All(parts) => write!(out, "all({})", list(parts)),
            Cfg::Any(parts) => write!(out, "any({})", list(parts)),
        }
    }
}

impl Cfg {
    pub const ALWAYS: Cfg = Cfg::All(Vec::new());
    pub const NEVER: Cfg = Cfg::Any(Vec::new());

    /// Returns the conjunction of `conditions`.
    pub(crate) fn all(conditions: &[Cfg]) -> Cfg {
        match conditions {
            [only] => only.clone(),
            _ => Cfg::All(conditions.to_vec()),
        }
    }

    /// Returns `None` if the result depends on an option for which `is_set` returns `None`.
    pub fn evaluate(&self, is_set: &dyn Fn(&str) -> Option<bool>) -> Option<bool> {
        let combine = |parts: &[Cfg], short_circuit_value: bool| {
            let mut result = Some(!short_circuit_value);
            for part in parts {
                match part.evaluate(is_set) {
                    Some(value) if value == short_circuit_value => return Some(short_circuit_value),
                    Some(_) => {}
                    None => result = None,
                }
            }
            result
        };
        match self {
            Cfg::Option(option) => is_set(option),
            Cfg::Not(inner) => inner.evaluate(is_set).map(|value| !value),
            Cfg::All(parts) => combine(parts, false),
            Cfg::Any(parts) => combine(parts, true),
        }
    }
}
