//! Structural coverage: the obligations of each criterion, and their hit counts.

use crate::{FileIndex, Span, TestIndex};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::{Add, Sub};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Criterion {
    Function,
    Statement,
    Branch,
    Condition,
    MultipleCondition,
    Mcdc,
    Boundary,
    Loop,
    Path,
    DefUse,
}

/// The criteria for which a build is instrumented.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum CoverageDepth {
    /// Function, statement and branch.
    Basic,
    Full,
}

impl CoverageDepth {
    pub fn criteria(self) -> &'static [Criterion] {
        use Criterion::*;
        let all = &[Function, Statement, Branch, Condition, MultipleCondition, Mcdc, Boundary, Loop, Path, DefUse];
        if self == CoverageDepth::Full { all } else { &all[..3] }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Ratio {
    pub covered: u32,
    pub total: u32,
}

impl Ratio {
    pub fn add_item(&mut self, is_covered: bool) {
        self.covered += u32::from(is_covered);
        self.total += 1;
    }
}

impl Sum for Ratio {
    fn sum<I: Iterator<Item = Ratio>>(ratios: I) -> Ratio {
        ratios.fold(Ratio::default(), |a, b| Ratio { covered: a.covered + b.covered, total: a.total + b.total })
    }
}

/// Counts the true items and all items.
impl FromIterator<bool> for Ratio {
    fn from_iter<I: IntoIterator<Item = bool>>(items: I) -> Ratio {
        items.into_iter().map(|is_covered| Ratio { covered: is_covered.into(), total: 1 }).sum()
    }
}

/// Execution counts, by kind of test.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Hits {
    pub unit: u64,
    pub integration: u64,
    pub doctest: u64,
}

impl Hits {
    pub fn total(self) -> u64 {
        self.unit + self.integration + self.doctest
    }

    /// The smaller count for each kind.
    pub fn min_by_kind(self, other: Hits) -> Hits {
        self.combine(other, u64::min)
    }

    fn combine(self, other: Hits, operation: fn(u64, u64) -> u64) -> Hits {
        Hits {
            unit: operation(self.unit, other.unit),
            integration: operation(self.integration, other.integration),
            doctest: operation(self.doctest, other.doctest),
        }
    }
}

impl Add for Hits {
    type Output = Hits;

    fn add(self, other: Hits) -> Hits {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Hits {
    type Output = Hits;

    fn sub(self, other: Hits) -> Hits {
        self.combine(other, u64::saturating_sub)
    }
}

impl Sum for Hits {
    fn sum<I: Iterator<Item = Hits>>(hits: I) -> Hits {
        hits.fold(Hits::default(), Hits::add)
    }
}

#[derive(Clone, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Coverage {
    /// Has an entry for each measured criterion.
    pub totals: BTreeMap<Criterion, Ratio>,
    /// In source order.
    pub functions: Vec<FunctionCoverage>,
}

impl Coverage {
    pub fn new(criteria: &[Criterion], functions: Vec<FunctionCoverage>) -> Coverage {
        let mut totals: BTreeMap<_, _> = criteria.iter().map(|criterion| (*criterion, Ratio::default())).collect();
        for obligation in functions.iter().flat_map(|function| &function.obligations) {
            totals.entry(obligation.criterion).or_default().add_item(obligation.is_covered());
        }
        Coverage { totals, functions }
    }
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FunctionCoverage {
    pub file: FileIndex,
    pub name: String,
    pub span: Span,
    /// McCabe's V(G).
    pub complexity: u32,
    /// A prefix of the list of tests that call the function.
    pub tests: Vec<TestIndex>,
    pub obligations: Vec<Obligation>,
    /// The criteria that were not measured in the function.
    pub unmeasured: BTreeMap<Criterion, UnmeasuredReason>,
    /// The uncovered obligations that a comment marks as infeasible.
    #[serde(default)]
    pub infeasible: Vec<Infeasible>,
    #[serde(default)]
    pub data_flow: DataFlow,
    /// The definitions that reach no use.
    #[serde(default)]
    pub dead_definitions: Vec<Span>,
    #[serde(default)]
    pub reached: Vec<ReachGroup>,
    /// The control-flow graph, entry node first. Empty unless all criteria were measured.
    #[serde(default)]
    pub graph: Vec<FlowNode>,
}

impl FunctionCoverage {
    /// Creates an entry with no obligations.
    pub fn new(file: FileIndex, name: String, span: Span) -> FunctionCoverage {
        FunctionCoverage {
            file,
            name,
            span,
            complexity: 1,
            tests: Vec::new(),
            obligations: Vec::new(),
            unmeasured: BTreeMap::new(),
            infeasible: Vec::new(),
            data_flow: DataFlow::default(),
            dead_definitions: Vec::new(),
            reached: Vec::new(),
            graph: Vec::new(),
        }
    }

    pub fn filter_obligations(&self, criterion: Criterion) -> impl Iterator<Item = &Obligation> {
        self.obligations.iter().filter(move |obligation| obligation.criterion == criterion)
    }

    pub fn compute_ratio(&self, criterion: Criterion) -> Ratio {
        self.filter_obligations(criterion).map(Obligation::is_covered).collect()
    }
}

/// Why a criterion was not measured in a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum UnmeasuredReason {
    TooLarge,
    /// A probe cannot be inserted, did not compile, or changed the result of a test.
    NoProbe,
    /// The function is part of a proc macro, and probes do not count while rustc runs it.
    RunsInCompiler,
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Infeasible {
    pub criterion: Criterion,
    pub span: Span,
    #[serde(rename = "what")]
    pub description: String,
    pub reason: String,
}

/// The def-use obligations, aggregated by definition and by kind of use.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DataFlow {
    /// All-defs: a definition is covered once it has reached any use.
    pub definitions: Ratio,
    pub predicate_uses: Ratio,
    pub computation_uses: Ratio,
}

/// Statements that the same set of tests reaches.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReachGroup {
    /// The byte offsets at which the statements, or the function, start.
    pub offsets: Vec<u32>,
    /// A prefix of the `count` tests.
    pub tests: Vec<TestIndex>,
    pub count: u32,
}

/// A block of a function's control-flow graph.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FlowNode {
    /// The block's statements, and the branch condition that ends it.
    pub code: Vec<Span>,
    pub edges: Vec<FlowEdge>,
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FlowEdge {
    /// The index of the target node, or null for the function's exit.
    pub to: Option<u32>,
    pub label: String,
    pub is_taken: bool,
}

/// One item that a criterion requires the tests to execute.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Obligation {
    pub criterion: Criterion,
    /// All outcomes of one branch have the span of its decision.
    pub span: Span,
    /// What a test must do, such as ``take the `else` `` or `pass twice`.
    #[serde(rename = "what")]
    pub description: String,
    pub hits: Hits,
}

impl Obligation {
    pub fn is_covered(&self) -> bool {
        self.hits.total() > 0
    }
}
