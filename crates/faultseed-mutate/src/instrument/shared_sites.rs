//! Adds the switch sites whose arms share operands instead of copying them.

use super::SlotLayout;
use super::layout::MAX_COPIED_BYTES;
use super::sharing::Chain;
use super::wrapper::{ChainForm, SharedOperand, SwitchForm, WrapperKind, get_operand_name, render_link_value};
use crate::operators::{Mutation, SwitchArm};
use crate::syntax::body::{Kind, NodeId};
use crate::syntax::flatten_to_line;
use faultseed_model::Span;

impl SlotLayout<'_> {
    /// If `mutation` replaces an operator of a long chain, returns its switch site, arm number and arm text.
    pub(super) fn add_link_arm(&mut self, mutation: &Mutation) -> Option<(usize, u32, String)> {
        let code = self.code;
        let Chain { root, form, ref operators } = *self.sharing.find_chain(mutation.subject)?;
        operators.binary_search(&mutation.span).ok()?;
        let last_operator = *operators.last()?;
        let wrapper_count = self.wrappers.len();
        let chain = self.add_wrapper(code.span(root), WrapperKind::Chain(form));
        let link = |span: Span| {
            let (operator, is_last) = (code.slice_source(span).as_bytes()[0], span == last_operator);
            WrapperKind::Switch(SwitchForm::Link { chain, form, operator, is_last })
        };
        // The chain's text needs every link, also one without faults.
        if chain == wrapper_count {
            for span in self.sharing.find_chain(root)?.operators.clone() {
                self.add_wrapper(span, link(span));
            }
        }
        let operator = mutation.replacement.trim_end();
        let arm = if form == ChainForm::Logical { 1 } else { operator.as_bytes()[0].into() };
        Some((self.add_wrapper(mutation.span, link(mutation.span)), arm, render_link_value(form, operator)))
    }

    /// If `mutation` keeps the costly operands of its subject, returns a switch site that evaluates those once, and the
    /// arm text.
    pub(super) fn add_shared_site(&mut self, mutation: &Mutation) -> Option<(usize, String)> {
        let (code, id) = (self.code, mutation.subject);
        if !matches!(mutation.arm, SwitchArm::Copy(copied) if copied == id) || self.sharing.find_chain(id).is_some() {
            return None;
        }
        // The first calls of a long method chain would copy all of it, if their temporaries move their switch site.
        let is_link = |outer: &NodeId| {
            matches!(code.kind(*outer), Kind::Method { .. } | Kind::Try(_))
                && code.span(*outer).start == code.span(id).start
        };
        let is_forced = code.body.ancestors(id).take_while(is_link).any(|outer| self.sharing.is_costly(code, outer))
            && (self.sharing.is_costly(code, id) || !code.can_be_wrapped(id, true));
        let operands = self.sharing.list_shared_operands(code, id, is_forced);
        let spans: Vec<Span> = operands.iter().map(|operand| code.span(*operand)).collect();
        let (span, shared_end) = (code.span(id), spans.last()?.end);
        if span.end - shared_end > MAX_COPIED_BYTES || !code.can_share_operands(id, shared_end) {
            return None;
        }
        let text = if mutation.span == span {
            // The replacement embeds the receiver, as `Some(a.wrapping_add(b))` does for `a.checked_add(b)`.
            let (Kind::Method { .. }, [receiver]) = (code.kind(id), &operands[..]) else { return None };
            let (before, after) = mutation.replacement.split_once(code.text(*receiver))?;
            format!("{before} {} {after}", get_operand_name(0))
        } else if span.contains(mutation.span) && !spans.iter().any(|operand| operand.overlaps(mutation.span)) {
            let before = self.substitute_operands(Span { end: mutation.span.start, ..span }, &spans);
            let after = self.substitute_operands(Span { start: mutation.span.end, ..span }, &spans);
            [before, mutation.replacement.clone(), after].concat()
        } else {
            return None;
        };
        let text = flatten_to_line(&text)?;
        let head = self.substitute_operands(Span { end: shared_end, ..span }, &spans);
        // The head of a call ends inside its parentheses, so it is flattened with a temporary closing one.
        let head = flatten_to_line(&head)
            .or_else(|| Some(flatten_to_line(&format!("{head})"))?.strip_suffix(')')?.to_owned()))?;
        let switch = self.add_wrapper(span, WrapperKind::Switch(SwitchForm::Shared));
        let starts = std::iter::once(span.start).chain(spans.iter().map(|operand| operand.end));
        let shared =
            starts.zip(&spans).map(|(start, span)| SharedOperand { gap: Span { start, end: span.start }, span: *span });
        (self.wrappers[switch].shared_operands, self.wrappers[switch].head) = (shared.collect(), head);
        Some((switch, text))
    }

    /// Returns the text of `span`, with a variable for each of the `operands` that it contains.
    fn substitute_operands(&self, span: Span, operands: &[Span]) -> String {
        let (mut text, mut start) = (String::new(), span.start);
        for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| span.contains(**operand)) {
            text += self.code.slice_source(Span { start, end: operand.start });
            text += &get_operand_name(index);
            start = operand.end;
        }
        text + self.code.slice_source(Span { start, end: span.end })
    }
}
