//! Selects the probes that record whether a fault would have infected the program state (weak mutation).

use super::SlotLayout;
use super::outcomes::{ALL, EQUAL, GREATER, UNORDERED, classify_outcomes, get_true_outcomes, mirror_outcomes};
use super::wrapper::{InfectionCheck, WrapperKind};
use crate::operators::{InfectionRule, LiteralChange, Mutation};
use crate::syntax::body::{BinaryOp, Kind, Literal, NodeId};
use crate::types::Ty;
use crate::types::stdlib::is_one_of;

impl SlotLayout<'_> {
    /// `site_node` is the node that the switch site of `mutation` wraps.
    pub(super) fn plan_infection_check(&mut self, mutation: &Mutation, site_node: NodeId) -> InfectionCheck {
        // A test is skipped if the probe's count of unchanged values equals the switch site's hit count. That is
        // unsound if the subject can be evaluated twice per hit.
        if self.may_repeat_per_hit(mutation.subject, site_node) {
            return InfectionCheck::Unknown;
        }
        match self.plan_subject_check(mutation) {
            // A switch site around a larger node may be hit without evaluating the subject.
            InfectionCheck::Always if site_node != mutation.subject => InfectionCheck::Unknown,
            check => check,
        }
    }

    fn may_repeat_per_hit(&self, subject: NodeId, site_node: NodeId) -> bool {
        let code = self.code;
        let mut path_to_site = code.body.ancestors(subject).take_while(|inner| *inner != site_node);
        path_to_site.any(|inner| match code.parent_kind(inner) {
            // A match guard runs once per alternative of its pattern.
            Some(Kind::Arm { body, .. }) => *body != inner,
            Some(Kind::Loop { .. } | Kind::Closure { .. } | Kind::Async(_) | Kind::Macro { .. }) | None => true,
            Some(_) => false,
        })
    }

    fn plan_subject_check(&mut self, mutation: &Mutation) -> InfectionCheck {
        let code = self.code;
        // `infected_node` is the node whose value differs, and `check` detects when it does.
        let (infected_node, check) = match mutation.infection {
            InfectionRule::Unknown => return InfectionCheck::Unknown,
            InfectionRule::Always => {
                let may_return =
                    code.contains_kind(mutation.subject, |kind| matches!(kind, Kind::Try(_) | Kind::Return(_)));
                (mutation.subject, (!may_return).then_some(InfectionCheck::Always))
            }
            InfectionRule::UnlessEquals { condition, value } => {
                (mutation.subject, self.plan_condition_check(condition, value))
            }
            InfectionRule::Failure { operand } => {
                let probe = self.add_wrapper(code.span(mutation.subject), WrapperKind::Success);
                let missing_input = format!("no test makes {} fail here", code.quote_node(operand));
                return InfectionCheck::Probed { probe, same: 1, different: 0, missing_input };
            }
            InfectionRule::Comparison(other) => (mutation.subject, self.plan_comparison_check(mutation.subject, other)),
            InfectionRule::ComparedLiteral(literal_change) => {
                let comparison = self.find_parent_operation(mutation.subject);
                (comparison, self.plan_literal_check(comparison, mutation, literal_change))
            }
            InfectionRule::Operand { operand, neutral, infecting } => {
                (self.find_parent_operation(operand), self.plan_operand_check(operand, neutral, infecting))
            }
        };
        match check {
            Some(check) if code.always_propagates(infected_node) => check,
            Some(InfectionCheck::Probed { probe, same, missing_input, .. }) if same != 0 => {
                InfectionCheck::Probed { probe, same, different: 0, missing_input }
            }
            _ => InfectionCheck::Unknown,
        }
    }

    fn find_parent_operation(&self, operand: NodeId) -> NodeId {
        self.code.parent(self.code.find_outermost_parens(operand)).map_or(operand, |(operation, _)| operation)
    }

    fn plan_operand_check(&mut self, operand: NodeId, neutral: u32, infecting: &[u32]) -> Option<InfectionCheck> {
        let code = self.code;
        let (_, left, _) = code.as_binary(self.find_parent_operation(operand))?;
        // An overloaded operator need not have a neutral element. The probe itself compiles only for a scalar.
        let is_builtin = left == operand || code.get_declared_type(left).is_integer();
        (is_builtin && code.allows_scalar_probes() && !self.sharing.is_inside_chain(operand)).then(|| {
            InfectionCheck::Probed {
                probe: self.add_wrapper(self.code.span(operand), WrapperKind::Operand),
                same: 1 << neutral,
                different: infecting.iter().map(|class| 1 << class).sum(),
                missing_input: format!(
                    "no test has `{} != {neutral}` here",
                    self.code.abbreviate(self.code.span(operand))
                ),
            }
        })
    }

    fn plan_literal_check(
        &mut self,
        comparison: NodeId,
        mutation: &Mutation,
        literal_change: LiteralChange,
    ) -> Option<InfectionCheck> {
        let code = self.code;
        let (operator, left, right) = code.as_binary(comparison)?;
        let is_left = code.strip_parens(left) == mutation.subject;
        let value = if is_left { right } else { left };
        let orient = |outcomes: u8| if is_left { mirror_outcomes(outcomes) } else { outcomes };
        let true_outcomes = orient(get_true_outcomes(operator));
        let is_unsigned = code.ty(value).strip_references().is_unsigned();
        let (same, different) = classify_outcomes(true_outcomes, literal_change, is_unsigned);
        let (value, old) = (code.abbreviate(code.span(value)), code.text(mutation.subject));
        let new = mutation.replacement.as_str();
        let (increases, is_adjacent) = match literal_change {
            LiteralChange::Integer(old, new) => (new > old, new.abs_diff(old) == 1),
            LiteralChange::Float(old, new) => (new > old, false),
        };
        let (low, high) = if increases { (old, new) } else { (new, old) };
        // Whether a value equal to the literal has the same result as greater values.
        let includes_low = (true_outcomes & EQUAL == 0) == (true_outcomes & GREATER == 0);
        let missing_input = match (operator.is_ordering(), is_adjacent, includes_low) {
            (false, ..) => format!("`{value} == {old}` or `{value} == {new}`"),
            (_, true, _) => format!("`{value} == {}`", if includes_low { low } else { high }),
            (_, _, true) => format!("`{low} <= {value} < {high}`"),
            (_, _, false) => format!("`{low} < {value} <= {high}`"),
        };
        let (same, different, missing_input) =
            (orient(same), orient(different), format!("no test has {missing_input} here"));
        Some(InfectionCheck::Probed { probe: self.add_comparison_probe(comparison)?, same, different, missing_input })
    }

    fn plan_condition_check(&mut self, condition: NodeId, value: bool) -> Option<InfectionCheck> {
        let (code, stripped) = (self.code, self.code.strip_parens(condition));
        // The fault skips the evaluation of `condition`, which is observable unless it is pure. A comparison probe
        // compiles only for scalars, so its operator is pure even if the operand types are unknown.
        let comparison_probe = code
            .as_binary(stripped)
            .filter(|(_, left, right)| code.is_proven_pure_scalar(*left) && code.is_proven_pure_scalar(*right))
            .and_then(|(operator, ..)| Some((self.add_comparison_probe(stripped)?, operator)));
        let (probe, true_outcomes, outcomes) = match comparison_probe {
            Some((probe, operator)) => (probe, get_true_outcomes(operator), ALL),
            None if code.is_proven_pure_scalar(condition) => {
                (self.add_wrapper(code.span(condition), WrapperKind::Truth), 0b10, 0b11)
            }
            None => return None,
        };
        let agreeing = if value { true_outcomes } else { outcomes & !true_outcomes };
        let missing_input = format!("no test makes {} {} here", code.quote_node(stripped), !value);
        Some(InfectionCheck::Probed { probe, same: agreeing, different: outcomes & !agreeing, missing_input })
    }

    fn plan_comparison_check(&mut self, id: NodeId, other: BinaryOp) -> Option<InfectionCheck> {
        let (operator, left, right) = self.code.as_binary(id)?;
        let different = get_true_outcomes(operator) ^ get_true_outcomes(other);
        let relation = ["==", "<", ">", "<=", ">=", "!="]
            .into_iter()
            .find(|candidate| get_true_outcomes(BinaryOp(candidate)) | UNORDERED == different | UNORDERED);
        let [left, right] = [left, right].map(|operand| self.code.abbreviate(self.code.span(operand)));
        let missing_input = match relation {
            Some(relation) => format!("no test has `{left} {relation} {right}` here"),
            None => format!("no test has `{left}` and `{right}` in any order here"),
        };
        Some(InfectionCheck::Probed {
            probe: self.add_comparison_probe(id)?,
            same: ALL & !different,
            different,
            missing_input,
        })
    }

    /// Adds a probe to the comparison `id` if its operands may be scalars, and returns the probe's wrapper index.
    pub(super) fn add_comparison_probe(&mut self, id: NodeId) -> Option<usize> {
        let code = self.code;
        let Kind::Binary { operator, operator_span, left, right } = *code.kind(id) else { return None };
        let operands = [left, right].map(|operand| code.ty(operand));
        let may_be_scalar = |ty: &&Ty| {
            let is_mutable_reference = matches!(ty, Ty::Reference(true, _));
            (ty.strip_references().is_scalar() || *ty.strip_references() == Ty::Unknown) && !is_mutable_reference
        };
        let is_scalar_literal = |operand: NodeId| {
            use Literal::{Byte, Char, Float, Integer};
            matches!(
                code.kind(code.strip_parens(operand)),
                Kind::Literal(Integer { .. } | Float { .. } | Char(_) | Byte(_))
            )
        };
        let is_needed =
            operator.is_ordering() || operator.is_comparison() && (is_scalar_literal(left) || is_scalar_literal(right));
        // In generic code an unknown operand type is probably a type parameter, and in `fn lt` it is not a scalar.
        let has_unknown_types = operands.iter().all(|ty| !ty.strip_references().is_scalar());
        if has_unknown_types && (code.signature.is_generic() || is_one_of(&code.signature.name, "lt le gt ge")) {
            return None;
        }
        // A constant comparison may be promoted to a static, which a probe call would prevent.
        let can_probe = operands.iter().all(may_be_scalar) && code.allows_scalar_probes() && !code.is_constant(id);
        (is_needed && can_probe).then(|| {
            self.add_wrapper(
                code.span(id),
                WrapperKind::Compare { operator: operator_span, accepted: get_true_outcomes(operator) },
            )
        })
    }
}
