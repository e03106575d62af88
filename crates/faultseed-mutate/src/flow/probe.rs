//! A coverage probe and its source text.

use super::graph::ProbePosition;
use crate::cfg::Cfg;
use crate::instrument::RUNTIME;
use faultseed_model::Span;
use faultseed_model::seeding::InsertionKey;
use faultseed_runtime::Step;

/// The steps that a probe runs in builds where all of the conditions are true.
pub(super) type ProbeProgram = (Vec<Cfg>, Vec<Step>);

#[derive(Clone, Debug)]
pub(crate) struct CoverageProbe {
    pub span: Span,
    pub key: InsertionKey,
    /// The probe is omitted if the switch site with this index, which has the same slot, is inserted.
    pub unless_switch: Option<usize>,
    pub(super) position: ProbePosition,
    pub slot: Option<u32>,
    pub(super) routine: usize,
    /// The length of the register array that the probe declares, or 0.
    pub(super) register_count: usize,
    pub(super) programs: Vec<ProbeProgram>,
}

impl CoverageProbe {
    pub(super) fn is_before_span(&self) -> bool {
        matches!(
            self.position,
            ProbePosition::BeforeStatement(_)
                | ProbePosition::BeforeExpression
                | ProbePosition::BeforeOperand
                | ProbePosition::BeforeGuard { .. }
        )
    }

    /// The arms of a switch site infer their type from its context, so this probe must be nested inside the site.
    pub fn is_inside_switch(&self) -> bool {
        matches!(self.position, ProbePosition::AfterValue | ProbePosition::Signed)
    }

    /// Returns the text before the span, the text after it, and whether the runtime calls are in the former.
    pub fn render_text(&self, first_slot: u32) -> (String, String, bool) {
        let calls = self.render_calls(first_slot);
        let with_cfg = |condition: &Option<Cfg>| match condition {
            Some(condition) => format!(" #[cfg({condition})]{{{calls}}};"),
            None => format!(" {calls}"),
        };
        let (before, after) = match &self.position {
            ProbePosition::BeforeStatement(condition) => (with_cfg(condition), String::new()),
            ProbePosition::After(condition) => (String::new(), with_cfg(condition)),
            ProbePosition::BeforeExpression => (format!("{{{calls}"), "}".into()),
            ProbePosition::BeforeOperand => (format!("({{{calls}"), "})".into()),
            ProbePosition::BeforeGuard { has_let: true } => (format!("({{{calls}true}})&&"), String::new()),
            ProbePosition::BeforeGuard { has_let: false } => (format!("({{{calls}true}})&&("), ")".into()),
            ProbePosition::AfterValue => ("(match(".into(), format!("){{__value=>{{{calls}__value}}}})")),
            ProbePosition::AfterLoop => ("{".into(), format!(";{calls}}}")),
            ProbePosition::Else => (String::new(), format!("else{{{calls}}}")),
            ProbePosition::WhenMatched => (String::new(), format!("&&({{{calls}true}})")),
            ProbePosition::Signed => {
                (format!(" {RUNTIME}::signed({},", first_slot + self.slot.unwrap_or(0)), ")".into())
            }
            ProbePosition::When(true) => ("((".into(), format!(")&&{{{calls}true}})")),
            ProbePosition::When(false) => ("((".into(), format!(")||{{{calls}false}})")),
        };
        (before, after, self.is_before_span() || self.position == ProbePosition::Signed)
    }

    fn render_calls(&self, first_slot: u32) -> String {
        let registers = format!("__trail{}", self.routine);
        let mut text = String::new();
        if self.register_count > 0 {
            text += &format!("let mut {registers}=[0u32;{}];", self.register_count);
        }
        if let Some(slot) = self.slot {
            text += &format!("{RUNTIME}::site({});", first_slot + slot);
        }
        for (conditions, steps) in &self.programs {
            if !conditions.is_empty() {
                text += &format!("#[cfg({})]", Cfg::all(conditions));
            }
            let bytes: Vec<u8> = steps.iter().flat_map(|step| step.bytes()).collect();
            text += &format!("{RUNTIME}::trace(&mut {registers},{first_slot},b\"{}\");", bytes.escape_ascii());
        }
        text
    }
}
