//! Fault discovery: reads the source of the crates, and plans every file.

use crate::cfg::Cfg;
use crate::code::{FileContext, FunctionCode};
use crate::compile_time::{self, CompileTime, FunctionLocation};
use crate::constants;
use crate::function::FunctionPlanner;
use crate::input::{CrateRoot, Edition, SourceLayout, SourceReader, UndeclaredModules};
use crate::macro_table::MacroTable;
use crate::modules::{self, ModuleFile, ModuleRoute};
use crate::plan::{FilePlan, FunctionPlan, Inclusion};
use crate::suppression::Annotations;
use crate::syntax::body::{Kind, MacroFamily};
use crate::syntax::items::{FunctionItem, ItemContext, UnitKind};
use crate::syntax::macro_rules::TokenSensitivity;
use crate::syntax::{Attributes, ParsedFile, STACK_BYTES};
use crate::types::SymbolTable;
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::{Digest, DigestBuilder, LineIndex, Span, Unseeded, UnseededKind, normalize_path};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};

const MAX_THREADS: usize = 8;

/// Plans every file that is reachable from `roots`, sorted by path. A fault's `file` is an index into the result.
pub fn discover_faults(roots: &[CrateRoot], read: SourceReader<'_>, depth: CoverageDepth) -> Vec<FilePlan> {
    let layout = SourceLayout { undeclared_modules: &UndeclaredModules::new(), resolve_path: &|path| path.into() };
    discover_faults_in_layout(roots, read, layout, depth)
}

/// Like [`discover_faults`], for sources that may have symlinks, or modules that macros declare.
pub fn discover_faults_in_layout(
    roots: &[CrateRoot],
    read: SourceReader<'_>,
    layout: SourceLayout<'_>,
    depth: CoverageDepth,
) -> Vec<FilePlan> {
    let thread_count = std::thread::available_parallelism().map_or(1, |count| count.get().min(MAX_THREADS));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).stack_size(STACK_BYTES).build();
    pool.expect("cannot create the thread pool for fault discovery").install(|| {
        let files = modules::discover_modules(roots, read, layout);
        let package = |file: &ModuleFile| roots[file.routes[0].root].package.as_str();
        let declarations =
            files.iter().map(|file| (file.path.as_path(), package(file), &file.parsed.items.declarations));
        let parsed_files = Vec::from_iter(files.iter().map(|file| &file.parsed));
        let workspace = WorkspacePlanner {
            roots,
            depth,
            macros: MacroTable::new(&parsed_files),
            parsed_files,
            table: SymbolTable::new(declarations),
            const_evaluated: compile_time::find_const_evaluated_functions(&files),
        };
        let mut plans: Vec<FilePlan> =
            files.par_iter().enumerate().map(|(index, file)| workspace.plan_file(index, file)).collect();
        plans.iter_mut().for_each(constants::add_unseeded_lines);
        constants::add_use_sites(&files, &workspace.table, &mut plans);
        mark_runtime_exports(roots, &mut plans);
        plans
    })
}

fn mark_runtime_exports(roots: &[CrateRoot], plans: &mut [FilePlan]) {
    let exporting = plans.iter().filter(|plan| plan.functions.iter().any(FunctionPlan::is_exported));
    let inclusions = exporting.flat_map(|plan| &plan.inclusions);
    let paths: HashSet<_> = inclusions.map(|inclusion| normalize_path(&roots[inclusion.root].path)).collect();
    plans.iter_mut().for_each(|plan| plan.exports_runtime = paths.contains(&plan.path));
}

struct WorkspacePlanner<'a> {
    roots: &'a [CrateRoot],
    depth: CoverageDepth,
    parsed_files: Vec<&'a ParsedFile>,
    table: SymbolTable<'a>,
    const_evaluated: HashMap<FunctionLocation, CompileTime>,
    macros: MacroTable<'a>,
}

impl WorkspacePlanner<'_> {
    fn plan_file(&self, index: usize, file: &ModuleFile) -> FilePlan {
        let parsed = &file.parsed;
        let lines = LineIndex::new(&parsed.text);
        let routes =
            file.routes.iter().map(|route| (route.root, self.add_macro_conditions(&route.attributes, &route.macros)));
        let routes: Vec<(usize, Attributes)> = routes.collect();
        let product: Vec<&(usize, Attributes)> = routes.iter().filter(|(_, attributes)| !attributes.is_test).collect();
        let mut annotations =
            if product.is_empty() { Annotations::default() } else { Annotations::from_file(parsed, &lines) };
        let (mut functions, mut unprobed) = (Vec::new(), Vec::new());
        if let Some(edition) = product.iter().map(|(root, _)| self.roots[*root].edition).min() {
            let inherited = Attributes {
                skipped: product.iter().all(|(_, attributes)| attributes.skipped),
                no_prelude: routes.iter().any(|(_, attributes)| attributes.no_prelude),
                no_std: routes.iter().any(|(_, attributes)| attributes.no_std),
                ..Attributes::default()
            };
            (functions, unprobed) = self.plan_functions(index, file, edition, &inherited, &lines, &mut annotations);
        }
        let inclusion = |((root, attributes), route): (&(usize, Attributes), &ModuleRoute)| Inclusion {
            root: *root,
            condition: Cfg::all(&attributes.conditions),
            path: route.path.clone(),
            is_declared: route.is_declared,
        };
        FilePlan {
            path: file.path.clone(),
            package: self.roots[product.first().map_or(routes[0].0, |(root, _)| *root)].package.clone(),
            text: parsed.text.clone(),
            inclusions: routes.iter().zip(&file.routes).map(inclusion).collect(),
            unseeded: if product.is_empty() {
                Vec::new()
            } else {
                self.list_unseeded(file, &lines, &functions, unprobed, &mut annotations)
            },
            exports_runtime: false,
            slot_count: functions.last().map_or(0, |last| last.slots.end),
            declarations_hash: hash_declarations(file, &functions),
            opaque_bodies_hash: hash_opaque_bodies(file, &functions),
            observes_layout: parsed.scan.api_usage.observes_layout,
            may_exit: parsed.scan.api_usage.may_exit,
            has_merge_sensitive_doctest: parsed.scan.api_usage.has_merge_sensitive_doctest,
            functions,
            literals: parsed.scan.literals.iter().cloned().collect(),
            mentions: parsed.scan.mentions.clone(),
            stale_comments: annotations.into_stale_comments(),
        }
    }

    /// Also returns the code in macros that gets no probes.
    fn plan_functions(
        &self,
        index: usize,
        file: &ModuleFile,
        edition: Edition,
        inherited: &Attributes,
        lines: &LineIndex<'_>,
        annotations: &mut Annotations,
    ) -> (Vec<FunctionPlan>, Vec<UnmeasuredSpan>) {
        let file_context = FileContext {
            text: &file.parsed.text,
            table: &self.table,
            macros: &self.macros,
            parsed_files: &self.parsed_files,
            file: index,
            edition,
            no_std: inherited.no_std,
        };
        let mut name_counts: HashMap<Digest, u64> = HashMap::new();
        let (mut functions, mut unprobed) = (Vec::<FunctionPlan>::new(), Vec::new());
        for item in &file.parsed.items.functions {
            let Some(attributes) = self.get_product_attributes(&item.context) else { continue };
            let mut add_unprobed = |span, name: &str| {
                unprobed.push(UnmeasuredSpan::new(&attributes, span, UnseededKind::Macro, format!("{name}!")))
            };
            if let Some(name) = self.find_sensitive_macro(item) {
                add_unprobed(item.span, name);
                continue;
            }
            let is_macro_argument =
                item.context.macros.iter().any(|name| self.macros.get_item_conditions(name).is_none());
            let mut name = Digest::from_parts([
                file.path.as_str(),
                &item.name,
                &item.mutants_name,
                &format!("{:?}", attributes.conditions),
            ]);
            // Stored ids were numbered without such functions.
            if is_macro_argument {
                name = Digest::from_parts([name.to_bytes()]);
            }
            let occurrence = name_counts.entry(name).and_modify(|count| *count += 1).or_default();
            let key = Digest::from_parts([name.to_bytes(), occurrence.to_le_bytes()]);
            let code = FunctionCode::new(item, file_context);
            if item.kind != UnitKind::Constant {
                code.list_unprobed_arguments().into_iter().for_each(|(span, name)| add_unprobed(span, name));
            }
            let planner = FunctionPlanner {
                code: &code,
                key,
                attributes: inherited.merge(&attributes),
                is_macro_argument,
                lines,
                annotations,
            };
            let first_slot = functions.last().map_or(0, |last| last.slots.end);
            let compile_time = self.find_compile_time(index, item);
            functions.extend(planner.plan_unit(first_slot, compile_time, self.depth));
        }
        (functions, unprobed)
    }

    /// Returns a macro around `item` that may react to the tokens that instrumenting `item` inserts.
    fn find_sensitive_macro<'item>(&self, item: &'item FunctionItem) -> Option<&'item str> {
        let limit = match item.kind {
            UnitKind::Constant => return None,
            UnitKind::MacroCode if matches!(item.body[item.body.root()].kind, Kind::Fragment { .. }) => {
                TokenSensitivity::OutsideBlocks
            }
            _ => TokenSensitivity::OutsideFunctions,
        };
        let mut names = item.context.macros.iter().map(String::as_str);
        names.find(|name| self.macros.get_sensitivity(name, MacroFamily::Unknown) > limit)
    }

    fn find_compile_time(&self, file: usize, item: &FunctionItem) -> CompileTime {
        let find_by_end = |end| self.const_evaluated.get(&(file, end)).cloned();
        let mut summaries = item.context.macros.iter().filter_map(|name| self.macros.get_summary(name));
        let found = match item.kind {
            // No call names the function.
            _ if item.signature.is_const && item.signature.name.starts_with('$') && item.kind != UnitKind::Constant => {
                Some(CompileTime::ForAnyCode)
            }
            UnitKind::MacroCode | UnitKind::Function if summaries.any(|summary| summary.has_const_context) => {
                Some(CompileTime::ForAnyCode)
            }
            UnitKind::MacroCode if !item.signature.is_const => {
                item.context.rule.as_ref().and_then(|rule| find_by_end(rule.definition_end))
            }
            _ => find_by_end(item.span.end),
        };
        found.unwrap_or_default()
    }

    fn list_unseeded(
        &self,
        file: &ModuleFile,
        lines: &LineIndex<'_>,
        functions: &[FunctionPlan],
        mut unmeasured: Vec<UnmeasuredSpan>,
        annotations: &mut Annotations,
    ) -> Vec<(Cfg, Unseeded)> {
        if let Some(rejection) = &file.parsed.rejection {
            let last_line = lines.get_line_number(file.parsed.text.trim_end().len() as u32);
            let reason = match rejection.kind {
                UnseededKind::Unparsed => format!("line {}: {}", rejection.line, rejection.reason),
                _ => rejection.reason.clone(),
            };
            return vec![(Cfg::ALWAYS, Unseeded::new(file.path.clone(), 1..=last_line, rejection.kind, reason))];
        }
        let seeded_spans: HashSet<Span> = functions.iter().map(|plan| plan.function.span).collect();
        for item in &file.parsed.items.unseeded {
            let Some(attributes) = self.get_product_attributes(&item.context) else { continue };
            if item.kind != UnseededKind::Macro || !seeded_spans.contains(&item.span) {
                unmeasured.push(UnmeasuredSpan::new(&attributes, item.span, item.kind, item.name.clone()));
            }
        }
        unmeasured.sort_by_key(|code| code.span.start);
        let to_entry = |UnmeasuredSpan { condition, span, kind, name }| {
            let range = lines.get_line_number(span.start)..=lines.get_line_number(span.end);
            let kind = if annotations.skips_code_at(span.start) { UnseededKind::Skipped } else { kind };
            (condition, Unseeded::new(file.path.clone(), range, kind, name))
        };
        let mut entries = Vec::from_iter(unmeasured.into_iter().map(to_entry));
        entries.dedup_by(|(next_condition, next), (condition, entry)| {
            let is_continued = (&next.name, next.kind, next_condition) == (&entry.name, entry.kind, condition)
                && next.line <= entry.lines().end() + 1;
            if is_continued {
                entry.last_line = entry.last_line.max(next.last_line);
            }
            is_continued
        });
        entries
    }

    fn add_macro_conditions(&self, attributes: &Attributes, macros: &[String]) -> Attributes {
        let conditions = macros.iter().filter_map(|name| self.macros.get_item_conditions(name)).flatten();
        conditions
            .fold(attributes.clone(), |merged, condition| merged.merge(&Attributes::from_condition(condition.clone())))
    }

    /// Returns `None` for test code, which includes the macros that only tests call or that generate only tests.
    fn get_product_attributes(&self, context: &ItemContext) -> Option<Attributes> {
        let mut summaries = context.macros.iter().filter_map(|name| self.macros.get_summary(name));
        let is_test = summaries.any(|summary| summary.generates_only_tests())
            || (context.rule.as_ref())
                .is_some_and(|rule| !rule.is_exported && self.macros.is_called_only_by_tests(&rule.name));
        Some(self.add_macro_conditions(&context.attributes, &context.macros))
            .filter(|attributes| !is_test && !attributes.is_test)
    }
}

struct UnmeasuredSpan {
    condition: Cfg,
    span: Span,
    kind: UnseededKind,
    name: String,
}

impl UnmeasuredSpan {
    fn new(attributes: &Attributes, span: Span, kind: UnseededKind, name: String) -> UnmeasuredSpan {
        let kind = if attributes.skipped { UnseededKind::Skipped } else { kind };
        UnmeasuredSpan { condition: Cfg::all(&attributes.conditions), span, kind, name }
    }
}

fn hash_opaque_bodies(file: &ModuleFile, functions: &[FunctionPlan]) -> Digest {
    let opaque_items = file.parsed.items.functions.iter().filter(|item| item.has_opaque_return_type);
    let spans: HashSet<Span> = opaque_items.map(|item| item.span).collect();
    let opaque_functions = functions.iter().filter(|function| spans.contains(&function.function.span));
    Digest::from_parts(opaque_functions.map(|function| function.digest.to_bytes()))
}

/// Hashes the text of `file`, excluding the function bodies that run only when called at run time.
fn hash_declarations(file: &ModuleFile, functions: &[FunctionPlan]) -> Digest {
    let items: HashMap<Span, &FunctionItem> =
        file.parsed.items.functions.iter().map(|item| (item.span, item)).collect();
    let called = functions
        .iter()
        .filter(|function| function.compile_time == CompileTime::Never && function.kind != UnitKind::Constant);
    // Text is hashed where the sum of the preceding deltas is at most 0, which includes items nested in a body.
    let mut boundaries: Vec<(u32, i32)> = Vec::new();
    // A macro may use a body in other ways than to run it.
    let called = called.filter(|function| !function.is_macro_argument).map(|function| items[&function.function.span]);
    for body in called.filter(|item| item.context.rule.is_none()).map(|item| &item.body) {
        let body_span = body[body.root()].span;
        boundaries.extend([(body_span.start, 1), (body_span.end, -1)]);
        for nested in body.nodes.iter().filter(|node| matches!(node.kind, Kind::Item)) {
            boundaries.extend([(nested.span.start, -1), (nested.span.end, 1)]);
        }
    }
    let text = &file.parsed.text;
    boundaries.push((text.len() as u32, 0));
    boundaries.sort_by_key(|(offset, delta)| (*offset, -delta));
    let (mut hasher, mut from, mut depth) = (DigestBuilder::default(), 0, 0);
    for (offset, delta) in boundaries {
        if depth <= 0 {
            hasher.add(&text[Span { start: from, end: offset }.range()]);
        }
        (from, depth) = (offset, depth + delta);
    }
    hasher.finish()
}
