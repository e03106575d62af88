//! Assigns each mutation a switch site and an arm, and allocates the slots of switch sites and probes.

use super::sharing::SharingPlan;
use super::wrapper::{EntryForm, FaultArm, SharedCounter, SwitchForm, Wrapper, WrapperKind};
use crate::code::FunctionCode;
use crate::operators::{Mutation, SwitchArm};
use crate::syntax::body::{FragmentRole, Kind, NodeId};
use crate::syntax::flatten_to_line;
use crate::syntax::items::UnitKind;
use crate::types::Ty;
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::seeding::InsertionKey;
use faultseed_model::{Digest, Span};
use std::collections::HashMap;

/// Maximum number of source bytes that one arm copies. It bounds the output where arms cannot share operands.
pub(super) const MAX_COPIED_BYTES: u32 = 4096;

pub struct SlotLayout<'a> {
    pub(super) code: &'a FunctionCode<'a>,
    function_key: Digest,
    pub(super) sharing: SharingPlan,
    pub(super) wrappers: Vec<Wrapper>,
    wrapper_indices: HashMap<(Span, WrapperKind), usize>,
    arm_counts: HashMap<usize, u32>,
    slot_count: u32,
    entry: usize,
}

pub struct LayoutResult {
    pub wrappers: Vec<Wrapper>,
    pub slot_count: u32,
}

impl<'a> SlotLayout<'a> {
    /// Creates a layout with the entry and loop probes, which are inserted regardless of the selected faults.
    pub fn new(code: &'a FunctionCode<'a>, function_key: Digest, imports_runtime: bool) -> SlotLayout<'a> {
        let (sharing, wrappers, wrapper_indices, arm_counts) = Default::default();
        let mut layout =
            SlotLayout { code, function_key, sharing, wrappers, wrapper_indices, arm_counts, slot_count: 0, entry: 0 };
        let root = code.body.find_root_value();
        let create_entry = |form| WrapperKind::ExpressionEntry { form, imports_runtime };
        layout.entry = match code.item.kind {
            UnitKind::MacroCode if !matches!(code.kind(root), Kind::Block { .. }) => {
                let form = if code.needs_outer_temporary_scope(root) { EntryForm::Tuple } else { EntryForm::Block };
                layout.add_wrapper(code.span_with_attributes(root), create_entry(form))
            }
            UnitKind::Function | UnitKind::MacroCode => layout
                .add_wrapper(get_opening_span(code, root), WrapperKind::Switch(SwitchForm::Entry { imports_runtime })),
            UnitKind::Constant => {
                layout.add_wrapper(code.span(root), WrapperKind::Switch(SwitchForm::Operand));
                return layout;
            }
            _ => layout.add_wrapper(code.span_with_attributes(root), create_entry(EntryForm::RunTimeBlock)),
        };
        for id in code.body.subtree(root) {
            if let Kind::Loop { body, .. } = code.kind(id)
                && let Kind::Block { opening, .. } = code.kind(*body)
                && code.allows_insertion(*body)
            {
                layout.add_wrapper(*opening, WrapperKind::Iteration);
            }
        }
        layout.wrappers.iter_mut().for_each(|wrapper| wrapper.is_unconditional = true);
        layout
    }

    /// Call this with all of the function's mutations, before `add_fault_arm`.
    pub fn plan_sharing<'mutation>(&mut self, mutations: impl Iterator<Item = &'mutation Mutation>) {
        self.sharing = SharingPlan::new(self.code, mutations);
    }

    pub fn finish(self) -> LayoutResult {
        LayoutResult { wrappers: self.wrappers, slot_count: self.slot_count }
    }

    /// Allocates `count` consecutive slots, and returns the first.
    pub fn reserve_slots(&mut self, count: u32) -> u32 {
        self.slot_count += count;
        self.slot_count - count
    }

    pub fn compute_probe_key(&self, point: usize, depth: CoverageDepth) -> InsertionKey {
        InsertionKey(Digest::from_parts([
            &self.function_key.to_bytes()[..],
            &(point as u64).to_le_bytes(),
            &[depth as u8],
        ]))
    }

    /// Returns the counter of the function calls or loop iterations that start at the brace `opening`.
    pub fn find_block_counter(&self, opening: Span) -> Option<SharedCounter> {
        self.find_counter(opening, [WrapperKind::Iteration, self.wrappers[self.entry].kind])
    }

    /// Returns the counter of a switch site that is hit immediately before the code in `span` runs.
    pub fn find_switch_counter(&self, span: Span) -> Option<SharedCounter> {
        self.find_counter(
            span,
            [
                SwitchForm::Statement,
                SwitchForm::MacroStatement,
                SwitchForm::Block,
                SwitchForm::Whole,
                SwitchForm::Operand,
            ]
            .map(WrapperKind::Switch),
        )
    }

    /// Adds a probe to the comparison `id` that is inserted regardless of the selected faults.
    pub fn add_boundary_probe(&mut self, id: NodeId) -> Option<SharedCounter> {
        let index = self.add_comparison_probe(id)?;
        self.wrappers[index].is_unconditional = true;
        self.find_counter(self.wrappers[index].span, [self.wrappers[index].kind])
    }

    fn find_counter(&self, span: Span, kinds: impl IntoIterator<Item = WrapperKind>) -> Option<SharedCounter> {
        let index = *kinds.into_iter().find_map(|kind| self.wrapper_indices.get(&(span, kind)))?;
        let Wrapper { slot, key, is_unconditional, .. } = self.wrappers[index];
        Some(SharedCounter { slot, key, switch: (!is_unconditional).then_some(index) })
    }

    /// Returns `None` if a switch site would change behavior, or would copy more than `MAX_COPIED_BYTES`.
    pub fn add_fault_arm(&mut self, mutation: &Mutation) -> Option<FaultArm> {
        if let Some((switch, arm, text)) = self.add_link_arm(mutation) {
            let infection_check = self.plan_infection_check(mutation, mutation.subject);
            return Some(FaultArm { switch, arm, text, infection_check });
        }
        let (switch, text, site_node) = match (&mutation.arm, self.code.kind(mutation.subject)) {
            // All return expressions of a function that returns `impl Trait` must have the same type.
            (SwitchArm::Return(_), _) if self.code.signature.output == Ty::ImplTrait => return None,
            (SwitchArm::Return(value), _) => (self.entry, format!("return {value}"), mutation.subject),
            (SwitchArm::NoMatch, Kind::Arm { pattern_span, .. }) if self.code.allows_insertion(mutation.subject) => (
                self.add_wrapper(*pattern_span, WrapperKind::Switch(SwitchForm::Pattern)),
                "false".to_owned(),
                mutation.subject,
            ),
            (SwitchArm::NoMatch, _) => return None,
            (SwitchArm::Replace(value), _) => {
                let site_node = self.find_switch_node(mutation.subject, false)?;
                let text = if site_node == mutation.subject {
                    flatten_to_line(value)?
                } else {
                    self.render_mutated_copy(site_node, mutation)?
                };
                (self.add_switch_site(site_node), text, site_node)
            }
            (SwitchArm::Copy(_), _) if let Some((switch, text)) = self.add_shared_site(mutation) => {
                (switch, text, mutation.subject)
            }
            (SwitchArm::Copy(copied), _) => {
                let site_node = self.find_switch_node(*copied, true)?;
                let text = self.render_mutated_copy(site_node, mutation)?;
                (self.add_switch_site(site_node), text, site_node)
            }
        };
        let arms = self.arm_counts.entry(switch).or_default();
        *arms += 1;
        let arm = *arms;
        let infection_check = self.plan_infection_check(mutation, site_node);
        Some(FaultArm { switch, arm, text, infection_check })
    }

    fn find_switch_node(&self, id: NodeId, is_copied: bool) -> Option<NodeId> {
        self.code.find_switch_node(id, is_copied, MAX_COPIED_BYTES, |outer| self.sharing.is_inside_chain(outer))
    }

    /// Returns the text of `site_node` with `mutation` applied, on a single line.
    fn render_mutated_copy(&self, site_node: NodeId, mutation: &Mutation) -> Option<String> {
        let span = Some(self.code.span(site_node)).filter(|span| span.contains(mutation.span))?;
        let before = self.code.slice_source(Span { start: span.start, end: mutation.span.start });
        let after = self.code.slice_source(Span { start: mutation.span.end, end: span.end });
        flatten_to_line(&[before, &mutation.replacement, after].concat())
    }

    fn add_switch_site(&mut self, site_node: NodeId) -> usize {
        let code = self.code;
        let form = match (code.kind(site_node), code.parent_kind(site_node)) {
            (Kind::Statement(value), _) => match code.kind(*value) {
                Kind::Macro { family, .. } if !family.is_instrumented() => SwitchForm::MacroStatement,
                _ => SwitchForm::Statement,
            },
            // A macro may accept a block-like branch without a comma.
            (_, Some(Kind::Fragment { role: FragmentRole::Branch, .. })) if code.text(site_node).ends_with('}') => {
                SwitchForm::Block
            }
            (_, Some(Kind::Statement(_) | Kind::Block { .. })) => SwitchForm::Whole,
            (_, Some(Kind::Arm { body, .. })) if *body == site_node => SwitchForm::Whole,
            (_, Some(Kind::Let { else_branch, .. })) if *else_branch == Some(site_node) => SwitchForm::Block,
            (Kind::Block { .. }, None | Some(Kind::Closure { .. } | Kind::Async(_))) => SwitchForm::Block,
            (_, Some(Kind::If { condition, .. })) if *condition != site_node => SwitchForm::Block,
            (_, Some(Kind::Loop { body, .. })) if *body == site_node => SwitchForm::Block,
            _ => SwitchForm::Operand,
        };
        self.add_wrapper(code.span(site_node), WrapperKind::Switch(form))
    }

    pub(super) fn add_wrapper(&mut self, span: Span, kind: WrapperKind) -> usize {
        *self.wrapper_indices.entry((span, kind)).or_insert_with(|| {
            // Offsets from the function's end are stable when its signature or other functions change.
            let end = self.code.item.span.end;
            let location = [
                end - span.start,
                end - span.end,
                kind.slot_count(),
                match kind {
                    WrapperKind::Switch(SwitchForm::Shared) => 2,
                    WrapperKind::Switch(_) => 1,
                    WrapperKind::ExpressionEntry { .. } => 3,
                    _ => 0,
                },
            ];
            let key = InsertionKey(Digest::from_parts([
                &self.function_key.to_bytes()[..],
                location.map(u32::to_le_bytes).as_flattened(),
            ]));
            let (slot, (shared_operands, head)) = (self.slot_count, Default::default());
            self.wrappers.push(Wrapper { span, key, slot, kind, is_unconditional: false, shared_operands, head });
            self.slot_count += kind.slot_count();
            self.wrappers.len() - 1
        })
    }
}

fn get_opening_span(code: &FunctionCode<'_>, block: NodeId) -> Span {
    if let Kind::Block { opening, .. } = code.kind(block) { *opening } else { code.span(block) }
}
