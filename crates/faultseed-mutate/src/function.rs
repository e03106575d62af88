//! Plans one function or initializer: its faults, their ids and their switch sites.

use crate::cfg::Cfg;
use crate::code::FunctionCode;
use crate::compile_time::CompileTime;
use crate::flow::CoveragePlan;
use crate::instrument::{FaultArm, LayoutResult, RuntimePath, SlotLayout};
use crate::macro_code::group_insertions;
use crate::operators::{self, Mutation, Operator, SwitchArm};
use crate::plan::{FunctionPlan, MutantsName, PlannedFault};
use crate::suppression::{Annotations, collect_enclosing_calls};
use crate::syntax::body::Kind;
use crate::syntax::items::UnitKind;
use crate::syntax::{Attributes, strip_whitespace};
use crate::{constants, filters};
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::{Digest, Fault, FaultId, FileIndex, Function, LineIndex, SiteId, Span};
use std::collections::HashMap;

pub struct FunctionPlanner<'a> {
    pub code: &'a FunctionCode<'a>,
    pub key: Digest,
    /// The function's attributes, merged with the flags of the modules that enclose its file.
    pub attributes: Attributes,
    /// The function is in the arguments of a macro that does more than add `cfg` conditions.
    pub is_macro_argument: bool,
    pub lines: &'a LineIndex<'a>,
    pub annotations: &'a mut Annotations,
}

impl FunctionPlanner<'_> {
    /// Returns `None` for a constant that has no faults.
    pub fn plan_unit(
        mut self,
        first_slot: u32,
        compile_time: CompileTime,
        depth: CoverageDepth,
    ) -> Option<FunctionPlan> {
        let (code, item) = (self.code, self.code.item);
        let mut candidates = operators::propose_mutations(code);
        let is_constant = item.kind == UnitKind::Constant;
        // Only a function is known to be the target of a `return` in its body.
        candidates
            .retain(|(_, mutation)| item.kind == UnitKind::Function || !matches!(mutation.arm, SwitchArm::Return(_)));
        candidates.retain_mut(|(_, mutation)| code.fit_to_repetitions(mutation));
        let sort_key = |mutation: &Mutation| (mutation.span.start, std::cmp::Reverse(mutation.span.end));
        // Sites are numbered before filtering, so that adding a filter never reassigns an id to another fault.
        let mut all: Vec<&Mutation> = candidates.iter().map(|(_, mutation)| mutation).collect();
        // Sites in macro calls come last, because stored ids were numbered without them.
        all.sort_by_cached_key(|mutation| (code.is_macro_mutation(mutation), sort_key(mutation)));
        let mut sites = SiteIds::default();
        all.into_iter().for_each(|mutation| _ = sites.get_or_assign_id(code, self.key, mutation));
        filters::apply_filters(code, &mut candidates);
        candidates.sort_by_key(|(_, mutation)| sort_key(mutation));
        let mut unseeded_lines = Vec::new();
        if is_constant {
            unseeded_lines = constants::select_faults(code, self.lines, &mut candidates);
            candidates.first()?;
        }
        let runtime_path = self.select_runtime_path(&compile_time);
        let mut layout = SlotLayout::new(code, self.key, self.attributes.no_prelude && !runtime_path.is_exported);
        layout.plan_sharing(candidates.iter().map(|(_, mutation)| mutation));
        let mut faults = Vec::new();
        for (operator, mutation) in candidates {
            let fault_arm = if is_constant { None } else { layout.add_fault_arm(&mutation) };
            let site = sites.get_or_assign_id(code, self.key, &mutation);
            faults.push(self.plan_fault(operator, mutation, site, fault_arm));
        }
        let flow = match is_constant {
            true => CoveragePlan::without_code(depth),
            false => CoveragePlan::new(code, &mut layout, depth, self.annotations.collect_infeasible(item.span)),
        };
        let LayoutResult { wrappers, slot_count } = layout.finish();
        let is_run_time_code =
            matches!(item.kind, UnitKind::Function | UnitKind::Closure) && compile_time == CompileTime::Never;
        Some(FunctionPlan {
            kind: item.kind,
            function: Function { name: item.name.clone(), span: item.span },
            key: self.key,
            body: code.span(code.body.root()),
            digest: Digest::from_parts([code.text(code.body.root())]),
            condition: Cfg::all(&self.attributes.conditions),
            slots: first_slot..first_slot + slot_count,
            compile_time,
            faults,
            mutants_name: item.mutants_name.clone(),
            mutants_output: item.mutants_output.clone(),
            runtime_path,
            is_expression: !matches!(code.kind(code.body.find_root_value()), Kind::Block { .. }),
            is_macro_argument: self.is_macro_argument,
            arguments: group_insertions(&code.list_fragment_spans(), &wrappers, &flow),
            wrappers,
            flow,
            mentioning_functions: Vec::new(),
            switchable_paths: if is_run_time_code { constants::list_switchable_paths(code) } else { Vec::new() },
            use_sites: Vec::new(),
            unseeded_lines,
        })
    }

    fn select_runtime_path(&self, compile_time: &CompileTime) -> RuntimePath {
        let item = self.code.item;
        let may_be_const = match item.kind {
            UnitKind::Constant => true,
            // A `const fn` may call the macro, whether or not a constant calls that function.
            UnitKind::MacroCode if item.context.rule.is_some() => true,
            _ => item.signature.is_const || *compile_time != CompileTime::Never,
        };
        RuntimePath {
            is_exported: item.context.rule.as_ref().is_some_and(|rule| rule.is_exported),
            is_run_time_only: !may_be_const
                && (self.is_macro_argument || item.body.has_fragments || item.context.rule.is_some()),
        }
    }

    fn plan_fault(
        &mut self,
        operator: &Operator,
        mutation: Mutation,
        site: SiteId,
        fault_arm: Option<FaultArm>,
    ) -> PlannedFault {
        let code = self.code;
        let leading_children = code
            .body
            .children(mutation.subject)
            .filter(|child| code.span(*child).start == code.span(mutation.subject).start);
        let enclosing = leading_children
            .chain(code.body.ancestors(mutation.subject))
            .filter_map(|node| code.body[node].attributes.as_ref());
        let mut attributes = enclosing.fold(self.attributes.clone(), |merged, inner| merged.merge(&inner.1));
        attributes.conditions.extend(code.collect_enclosing_cfgs(mutation.subject));
        let is_in_macro_call = code.is_macro_mutation(&mutation);
        let is_whole_body = matches!(mutation.arm, SwitchArm::Return(_));
        let mutants_name = mutation.mutants_name.map(|(offset, name)| MutantsName {
            position: self.lines.get_position(offset),
            text: if is_whole_body || code.item.mutants_name.is_empty() {
                name
            } else {
                format!("{name} in {}", code.item.mutants_name)
            },
        });
        let fault = Fault {
            id: FaultId(Digest::from_parts([
                &site.0.to_bytes()[..],
                operator.name.as_bytes(),
                strip_whitespace(&mutation.replacement).as_bytes(),
            ])),
            site,
            file: FileIndex(code.file_context.file as u32),
            function: code.item.name.clone(),
            span: mutation.span,
            replacement: preserve_line_count(code.slice_source(mutation.span), mutation.replacement),
            operator: operator.name.to_owned(),
            class: operator.class,
            description: mutation.description,
            low_priority: mutation.low_priority,
        };
        let comment_reason = self
            .annotations
            .find_skip_reason(&fault, if is_whole_body { code.item.span.start } else { fault.span.start });
        let suppressed = comment_reason.or_else(|| attributes.skipped.then(|| "`mutants::skip`".to_owned()));
        let (position, calls) =
            (self.lines.get_position(fault.span.start), collect_enclosing_calls(code, mutation.subject));
        PlannedFault {
            fault,
            position,
            calls,
            changes_captures: mutation.removed.is_some_and(|removed| code.removes_move_capture(removed)),
            may_change_layout: code.may_change_layout(mutation.subject, mutation.removed.is_some()),
            condition: Cfg::all(&attributes.conditions),
            suppressed,
            is_in_macro_call,
            mutants_name,
            use_site_keys: Vec::new(),
            fault_arm,
        }
    }
}

/// Pads `replacement` to the line count of `original`, as in the instrumented build. Otherwise a changed `line!()`
/// could catch the fault.
fn preserve_line_count(original: &str, replacement: String) -> String {
    let removed_lines = original.matches('\n').count().saturating_sub(replacement.matches('\n').count());
    replacement + &if original.contains("\r\n") { "\r\n" } else { "\n" }.repeat(removed_lines)
}

/// Derives site ids from source text, so that an id is stable under edits to the rest of the function.
#[derive(Default)]
struct SiteIds {
    ids: HashMap<Span, SiteId>,
    counts: HashMap<Digest, u32>,
}

impl SiteIds {
    fn get_or_assign_id(&mut self, code: &FunctionCode<'_>, function: Digest, mutation: &Mutation) -> SiteId {
        *self.ids.entry(mutation.span).or_insert_with(|| {
            let texts = match mutation.arm {
                SwitchArm::Return(_) => Default::default(),
                _ => [mutation.span, code.span(mutation.subject)].map(|span| strip_whitespace(&code.abbreviate(span))),
            };
            let text = Digest::from_parts(texts);
            let occurrence = self.counts.entry(text).and_modify(|count| *count += 1).or_default();
            SiteId(Digest::from_parts([function.to_bytes(), text.to_bytes(), u64::from(*occurrence).to_le_bytes()]))
        })
    }
}
