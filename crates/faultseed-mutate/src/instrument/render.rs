//! Inserts the wrappers into the source text, and records the span of each insertion.

use super::runtime_path::{RuntimePath, render_runtime_export};
use super::wrapper::{
    FaultArm, InfectionCheck, RUNTIME, SwitchForm, Wrapper, WrapperKind, render_link_suffixes, render_operand_bindings,
    render_prefix, render_suffix,
};
use crate::flow::CoverageProbe;
use crate::plan::{FilePlan, FunctionPlan};
use faultseed_model::seeding::{
    Infection, Insertion, InsertionKey, InsertionKind, InstrumentedFault, InstrumentedFile, MappedFunction, Patch,
    Slot, Switch,
};
use faultseed_model::{Fault, Span};
use std::cmp::Reverse;

/// Keeps a switch site exhaustive after its last arm is rolled back. It is emitted inside a comment, so that a rollback
/// only blanks text and insertions can be rolled back in any order.
const FALLBACK_ARM: &str = "_=>loop{}";

/// rustc quotes the whole line in each diagnostic. So after this many bytes of one source line, which only generated
/// code has, the instrumented text gets a line break every `LINE_BREAK_INTERVAL` bytes.
const MAX_LINE_BYTES: usize = 16 << 10;
const LINE_BREAK_INTERVAL: usize = 1 << 10;

impl FilePlan {
    /// Instruments the file with the faults that `keep` accepts. Slot numbers do not depend on `keep`.
    pub fn render(&self, first_slot: Slot, keep: &(dyn Fn(&Fault) -> bool + Sync)) -> InstrumentedFile {
        let functions = self.functions.iter().map(|function| MappedFunction {
            span: Span::default(),
            insertions: Vec::new(),
            is_exported: function.is_exported(),
        });
        let output = InstrumentedFile { functions: functions.collect(), ..InstrumentedFile::default() };
        let mut writer = SourceWriter {
            functions: &self.functions,
            runtime_path: RuntimePath::default(),
            source: &self.text,
            copied_offset: 0,
            output,
            open_marks: Vec::new(),
        };
        let mut marks = Vec::new();
        for (index, function) in self.functions.iter().enumerate() {
            add_marks(index, function, first_slot.0 + function.slots.start, keep, &mut marks, &mut writer.output);
        }
        marks.sort_by_key(|mark| (mark.span.start, Reverse(mark.span.end), mark.role.nesting_order()));
        let (may_break_lines, mut checked_length) = (!self.text.contains("line!"), 0);
        for mark in marks {
            writer.advance_to(mark.span.start);
            if may_break_lines && writer.output.text.len() >= checked_length + LINE_BREAK_INTERVAL {
                checked_length = writer.output.text.len();
                writer.break_long_line();
            }
            writer.open_mark(mark);
        }
        writer.advance_to(self.text.len() as u32);
        writer.output.text.extend(self.exports_runtime.then(render_runtime_export));
        writer.output
    }
}

/// A source span at whose start and end the writer inserts text or records offsets.
struct Mark<'a> {
    span: Span,
    function: usize,
    role: MarkKind<'a>,
}

enum MarkKind<'a> {
    Function,
    Wrap {
        wrapper: &'a Wrapper,
        slot: u32,
        arms: Vec<(InsertionKey, &'a FaultArm)>,
    },
    /// The text between two operands, which the enclosing wrapper replaces with a comma.
    Separator,
    /// The last shared operand of the enclosing switch site, and the text that follows it.
    LastOperand(String),
    /// A coverage probe, and the first slot of its function.
    Probe(&'a CoverageProbe, u32),
}

impl MarkKind<'_> {
    /// For marks with the same span, a smaller value encloses a larger one.
    fn nesting_order(&self) -> (u8, Option<WrapperKind>) {
        match self {
            MarkKind::Function | MarkKind::Separator | MarkKind::LastOperand(_) => (0, None),
            MarkKind::Probe(probe, _) => (if probe.is_inside_switch() { 3 } else { 1 }, None),
            MarkKind::Wrap { wrapper, .. } => match wrapper.kind {
                WrapperKind::ExpressionEntry { .. } => (0, Some(wrapper.kind)),
                // The text directly inside a shared switch site is not an expression.
                WrapperKind::Switch(SwitchForm::Shared) => (5, None),
                WrapperKind::Switch(_) => (2, Some(wrapper.kind)),
                _ => (4, Some(wrapper.kind)),
            },
        }
    }
}

fn add_marks<'a>(
    index: usize,
    function: &'a FunctionPlan,
    first_slot: u32,
    keep: &dyn Fn(&Fault) -> bool,
    marks: &mut Vec<Mark<'a>>,
    output: &mut InstrumentedFile,
) {
    let wrappers = &function.wrappers;
    let slot = |wrapper: usize| first_slot + wrappers[wrapper].slot;
    let mut needed: Vec<Option<Vec<_>>> =
        wrappers.iter().map(|wrapper| wrapper.is_unconditional.then(Vec::new)).collect();
    for planned in function.faults.iter().filter(|planned| planned.suppressed.is_none() && keep(&planned.fault)) {
        let id = planned.fault.id;
        let Some(fault_arm) = &planned.fault_arm else {
            output.uninstrumented_faults.push(id);
            continue;
        };
        needed[fault_arm.switch].get_or_insert_default().push((InsertionKey(id.0), fault_arm));
        let site = wrappers[fault_arm.switch].find_chain().unwrap_or(fault_arm.switch);
        needed[site].get_or_insert_default();
        let infection = match &fault_arm.infection_check {
            InfectionCheck::Always => Infection::Always,
            InfectionCheck::Unknown => Infection::Unknown,
            InfectionCheck::Probed { probe, same, different, missing_input } => {
                needed[*probe].get_or_insert_default();
                let slots =
                    |bits: u8| (0..8).filter(|bit| bits >> bit & 1 == 1).map(|bit| Slot(slot(*probe) + bit)).collect();
                Infection::Probed {
                    same: slots(*same),
                    different: slots(*different),
                    missing_input: missing_input.clone(),
                }
            }
        };
        let switch = Switch { slot: Slot(slot(fault_arm.switch)), arm: fault_arm.arm };
        output.faults.push(InstrumentedFault {
            id,
            switch,
            infection,
            arm: InsertionKey(id.0),
            switch_site: wrappers[site].key,
        });
    }
    for (wrapper_index, wrapper) in wrappers.iter().enumerate() {
        if wrapper.find_chain().is_some_and(|chain| needed[chain].is_some()) {
            needed[wrapper_index].get_or_insert_default();
        }
    }
    let mut mark = |span, role| marks.push(Mark { span, function: index, role });
    mark(function.function.span, MarkKind::Function);
    for probe in function
        .flow
        .probes
        .iter()
        .filter(|probe| probe.unless_switch.is_none_or(|wrapper_index| needed[wrapper_index].is_none()))
    {
        mark(probe.span, MarkKind::Probe(probe, first_slot));
    }
    for (wrapper_index, (wrapper, arms)) in wrappers.iter().zip(needed).enumerate() {
        let Some(arms) = arms else { continue };
        mark(wrapper.span, MarkKind::Wrap { wrapper, slot: slot(wrapper_index), arms });
        if let WrapperKind::Compare { operator, .. } = wrapper.kind {
            mark(operator, MarkKind::Separator);
        }
        for operand in wrapper.shared_operands.iter().filter(|operand| operand.gap.size() > 0) {
            mark(operand.gap, MarkKind::Separator);
        }
        if let Some(last) = wrapper.shared_operands.last() {
            mark(last.span, MarkKind::LastOperand(render_operand_bindings(wrapper, slot(wrapper_index))));
        }
    }
    for site in &function.use_sites {
        let arms = Vec::from_iter(site.arms.iter().filter(|(fault, ..)| keep(fault)).map(|(_, key, arm)| (*key, arm)));
        let slot = (i64::from(first_slot) + site.slot_offset) as u32;
        if !arms.is_empty() {
            mark(site.wrapper.span, MarkKind::Wrap { wrapper: &site.wrapper, slot, arms });
        }
    }
}

struct SourceWriter<'a> {
    functions: &'a [FunctionPlan],
    /// The path of the function whose mark is being opened or closed.
    runtime_path: RuntimePath,
    source: &'a str,
    /// The source offset up to which the text has been copied to `output`.
    copied_offset: u32,
    output: InstrumentedFile,
    /// The marks that enclose the current offset, each with its start offset in `output` and its undo patches so far.
    open_marks: Vec<(Mark<'a>, u32, Vec<Patch>)>,
}

impl<'a> SourceWriter<'a> {
    fn offset(&self) -> u32 {
        self.output.text.len() as u32
    }

    /// Appends `text`, and returns the patch that blanks it.
    fn write_text(&mut self, text: &str) -> Patch {
        let start = self.offset();
        self.output.text += &self.runtime_path.rewrite_insertion(text);
        Patch { span: Span { start, end: self.offset() }, text: String::new() }
    }

    fn break_long_line(&mut self) {
        let copied = &self.source.as_bytes()[..self.copied_offset as usize];
        if copied.last_chunk::<MAX_LINE_BYTES>().is_some_and(|tail| !tail.contains(&b'\n')) {
            self.output.text.push('\n');
        }
    }

    fn copy_source_to(&mut self, end: u32) {
        self.output.text += &self.source[self.copied_offset as usize..end as usize];
        self.copied_offset = end;
    }

    fn advance_to(&mut self, offset: u32) {
        while let Some((mark, start, undo)) = self.open_marks.pop_if(|(mark, ..)| mark.span.end <= offset) {
            self.copy_source_to(mark.span.end);
            self.close_mark(mark, start, undo);
        }
        self.copy_source_to(offset);
    }

    fn open_mark(&mut self, mark: Mark<'a>) {
        self.runtime_path = self.functions[mark.function].runtime_path;
        let start = self.offset();
        let before = match &mark.role {
            MarkKind::Function | MarkKind::LastOperand(_) => String::new(),
            MarkKind::Wrap { wrapper, slot, .. } => render_prefix(wrapper.kind, *slot),
            MarkKind::Probe(probe, first_slot) => probe.render_text(*first_slot).0,
            MarkKind::Separator => {
                // The separator keeps the line breaks, and is long enough for the patch that restores the text.
                let text = self.source[mark.span.range()].to_owned();
                let separator = format!("),({}", "\n".repeat(text.matches('\n').count()));
                let padding = " ".repeat(text.len().saturating_sub(separator.len()));
                let patch = Patch { text, ..self.write_text(&(separator + &padding)) };
                self.copied_offset = mark.span.end;
                return self.add_to_enclosing_undo([patch]);
            }
        };
        let undo = if before.is_empty() { Vec::new() } else { vec![self.write_text(&before)] };
        self.open_marks.push((mark, start, undo));
    }

    fn add_to_enclosing_undo(&mut self, patches: impl IntoIterator<Item = Patch>) {
        self.open_marks.last_mut().expect("a wrapper should enclose its parts").2.extend(patches);
    }

    fn close_mark(&mut self, mark: Mark<'a>, start: u32, mut undo: Vec<Patch>) {
        self.runtime_path = self.functions[mark.function].runtime_path;
        if let MarkKind::LastOperand(text) = &mark.role {
            let patch = self.write_text(text);
            return self.add_to_enclosing_undo([patch]);
        }
        if let MarkKind::Probe(probe, first_slot) = mark.role {
            let (_, after, calls_in_prefix) = probe.render_text(first_slot);
            undo.push(self.write_text(&after));
            // The span excludes the wrapped code, so that compiler errors in that code are not attributed to the probe.
            let span = undo[if calls_in_prefix { 0 } else { undo.len() - 1 }].span;
            let insertion = Insertion { key: probe.key, kind: InsertionKind::Probe, span, undo };
            return self.output.functions[mark.function].insertions.push(insertion);
        }
        let MarkKind::Wrap { wrapper, slot, arms } = mark.role else {
            self.output.functions[mark.function].span = Span { start, end: self.offset() };
            return;
        };
        if wrapper.kind == WrapperKind::Switch(SwitchForm::Entry { imports_runtime: true }) {
            self.write_text(&format!("extern crate {RUNTIME};"));
        }
        let after = self.offset();
        let kind = match wrapper.kind {
            WrapperKind::Switch(form) if !arms.is_empty() || wrapper.find_chain().is_some() => {
                self.write_switch_arms(form, slot, mark.function, &arms);
                InsertionKind::SwitchSite
            }
            kind => {
                self.write_text(&render_suffix(kind, slot));
                if matches!(kind, WrapperKind::Chain(_)) { InsertionKind::SwitchSite } else { InsertionKind::Probe }
            }
        };
        let span = Span { start: if undo.is_empty() { after } else { start }, end: self.offset() };
        undo.push(Patch { span: Span { start: after, end: span.end }, text: String::new() });
        if wrapper.find_chain().is_some() {
            return self.add_to_enclosing_undo(undo);
        }
        self.output.functions[mark.function].insertions.push(Insertion { key: wrapper.key, kind, span, undo });
    }

    fn write_switch_arms(&mut self, form: SwitchForm, slot: u32, function: usize, arms: &[(InsertionKey, &FaultArm)]) {
        let site = format!("{RUNTIME}::site({slot})");
        let link_suffixes;
        let (before_arms, after_arms) = match form {
            SwitchForm::Statement => ("},".to_owned(), "};"),
            SwitchForm::MacroStatement => (";},".to_owned(), "};"),
            SwitchForm::Block => ("),".to_owned(), "}}"),
            SwitchForm::Whole => ("),".to_owned(), "}"),
            SwitchForm::Operand => ("),".to_owned(), "})"),
            SwitchForm::Entry { .. } => (format!("match {site}{{0=>(),"), "};"),
            SwitchForm::Pattern => (format!(" if match {site}{{0=>true,"), "}"),
            SwitchForm::Shared => ("),".to_owned(), "}})"),
            SwitchForm::Link { form, is_last, .. } => {
                link_suffixes = render_link_suffixes(form, is_last);
                (link_suffixes.0.to_owned(), link_suffixes.1.as_str())
            }
        };
        self.write_text(&before_arms);
        for (index, (key, fault_arm)) in arms.iter().enumerate() {
            let text = &fault_arm.text;
            let is_statement = matches!(form, SwitchForm::Statement | SwitchForm::MacroStatement);
            let value = if is_statement { format!("{{{text}}}") } else { format!("({text})") };
            let is_last = index + 1 == arms.len();
            let arm =
                self.write_text(&if is_last { format!("_=>{value}") } else { format!("{}=>{value},", fault_arm.arm) });
            let mut insertion = Insertion { key: *key, kind: InsertionKind::Arm, span: arm.span, undo: vec![arm] };
            if is_last {
                insertion.undo.push(self.write_text("/*"));
                self.write_text(FALLBACK_ARM);
                insertion.undo.push(self.write_text("*/"));
            }
            self.output.functions[function].insertions.push(insertion);
        }
        if arms.is_empty() {
            self.write_text(FALLBACK_ARM);
        }
        self.write_text(after_arms);
    }
}
