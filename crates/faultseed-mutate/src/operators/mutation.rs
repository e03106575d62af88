//! An operator, and the mutations that it proposes.

use crate::code::FunctionCode;
use crate::syntax::body::{BinaryOp, NodeId};
use faultseed_model::{DefectClass, LowPriority, Span};

pub struct Operator {
    pub name: &'static str,
    pub class: DefectClass,
    /// The programming mistake that the operator simulates.
    pub reason: &'static str,
    /// An example source file.
    pub before: &'static str,
    /// `before` with one of the operator's faults applied.
    pub after: &'static str,
    pub(super) propose: fn(&FunctionCode<'_>, NodeId) -> Option<Vec<Mutation>>,
}

/// A proposed fault, before it is assigned an id and a switch site.
pub(crate) struct Mutation {
    /// The mutated node.
    pub subject: NodeId,
    pub span: Span,
    pub replacement: String,
    pub description: String,
    pub arm: SwitchArm,
    pub infection: InfectionRule,
    /// The subtree that the mutation removes from the source.
    pub removed: Option<NodeId>,
    /// The offset and name that cargo-mutants reports for the same mutation.
    pub mutants_name: Option<(u32, String)>,
    /// Set by the operator, or else by the filters.
    pub low_priority: Option<LowPriority>,
}

/// How the arm of a switch site implements a mutation.
pub(crate) enum SwitchArm {
    /// The arm evaluates a copy of this node with the mutation applied.
    Copy(NodeId),
    /// The arm evaluates this expression instead of the subject.
    Replace(String),
    /// The arm returns this expression at function entry.
    Return(String),
    /// The subject is a match arm, and gets a match guard that is false.
    NoMatch,
}

/// The condition under which a mutation infects the program state, as in weak mutation.
#[derive(Clone, Copy)]
pub(crate) enum InfectionRule {
    Always,
    Unknown,
    /// Infects if `condition` does not equal `value`. Otherwise the fault may still skip its side effects.
    UnlessEquals {
        condition: NodeId,
        value: bool,
    },
    /// Infects if `operand`, the operand of the subject's `?`, is `None` or `Err`.
    Failure {
        operand: NodeId,
    },
    /// Infects if the subject, a comparison, has a different result with this operator.
    Comparison(BinaryOp),
    /// Infects if the comparison that contains the subject, a literal, has a different result with the new value.
    ComparedLiteral(LiteralChange),
    /// Never infects if `operand` equals `neutral` (0 or 1). Always infects if its value class is in `infecting`.
    Operand {
        operand: NodeId,
        neutral: u32,
        infecting: &'static [u32],
    },
}

/// The original and the mutated value of a literal.
#[derive(Clone, Copy)]
pub(crate) enum LiteralChange {
    /// Also used for characters and bytes.
    Integer(i128, i128),
    Float(f64, f64),
}

impl Mutation {
    /// Replaces `span`, a part of the text of `subject`, with `replacement`.
    pub(super) fn edit_span(
        subject: NodeId,
        span: Span,
        replacement: impl Into<String>,
        description: String,
    ) -> Mutation {
        let (arm, infection) = (SwitchArm::Copy(subject), InfectionRule::Unknown);
        Mutation {
            subject,
            span,
            replacement: replacement.into(),
            description,
            arm,
            infection,
            removed: None,
            mutants_name: None,
            low_priority: None,
        }
    }

    /// Replaces the whole node `subject` with `replacement`.
    pub(super) fn replace_node(code: &FunctionCode<'_>, subject: NodeId, replacement: impl Into<String>) -> Mutation {
        let replacement = replacement.into();
        let description = format!("replace {} with `{replacement}`", code.quote_node(subject));
        let mutation = Mutation::edit_span(subject, code.span(subject), &replacement, description);
        Mutation { arm: SwitchArm::Replace(replacement), removed: Some(subject), ..mutation }
    }

    pub(super) fn with_description(self, description: String) -> Mutation {
        Mutation { description, ..self }
    }

    pub(super) fn with_infection(self, infection: InfectionRule) -> Mutation {
        Mutation { infection, ..self }
    }

    /// Gives the mutation a low priority if `is_likely_equivalent` is true.
    pub(super) fn with_likely_equivalence(self, is_likely_equivalent: bool) -> Mutation {
        Mutation { low_priority: is_likely_equivalent.then_some(LowPriority::LikelyEquivalent), ..self }
    }

    pub(super) fn with_mutants_name(self, name: String) -> Mutation {
        Mutation { mutants_name: Some((self.span.start, name)), ..self }
    }
}

/// Returns `None` if `condition` is false, for use with `?`.
pub(super) fn require_condition(condition: bool) -> Option<()> {
    condition.then_some(())
}
