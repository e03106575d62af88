//! Assembles the run record.

use crate::plan::{FaultPlan, FaultRef};
use crate::request::Project;
use faultseed_build::{Build, CompilationUnits, UndeclaredFile, UndeclaredKind};
use faultseed_model::provenance::{EvaluationMethod, Provenance, SkipReason};
use faultseed_model::{
    BaselineStatus, EvaluatedFault, FORMAT_VERSION, FileIndex, LineIndex, Redactor, RunRecord, Scope, SourceFile,
    StaleEntry, Test, UnscoredReason, Unseeded, UnseededKind, Verdict, libtest,
};
use faultseed_mutate::{Cfg, FilePlan, FunctionPlan};
use std::collections::{BTreeSet, HashSet};

/// A record of `project` with no results.
pub fn create_record(project: &Project) -> RunRecord {
    RunRecord {
        format_version: FORMAT_VERSION,
        tool_version: env!("CARGO_PKG_VERSION").into(),
        started_at: std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        workspace: project.workspace.name().into(),
        scope: Scope { cargo: project.selection.clone(), doctests: project.tests.doctests, ..Scope::default() },
        ..RunRecord::default()
    }
}

/// Adds the compiled files, the unseeded code, and those of `faults` that are compiled.
/// A suppression overrides what `set_verdict` sets.
pub fn add_sources<'plan>(
    record: &mut RunRecord,
    plan: &'plan FaultPlan,
    units: &CompilationUnits,
    faults: &[FaultRef<'plan>],
    mut set_verdict: impl FnMut(FaultRef<'plan>, &mut EvaluatedFault),
) {
    let mut file_indexes = Vec::new();
    for file in &plan.files {
        file_indexes.push(FileIndex(record.files.len() as u32));
        if units.is_hidden_test_code(&plan.roots, file) {
            continue;
        }
        let is_compiled = |condition: &Cfg| units.is_compiled(&plan.roots, file, condition);
        let (compiled, not_compiled): (Vec<&FunctionPlan>, Vec<&FunctionPlan>) =
            file.functions.iter().partition(|function| is_compiled(&function.condition));
        let unseeded = file.unseeded.iter().filter(|(condition, _)| is_compiled(condition));
        let unseeded = unseeded.filter(|(_, unseeded)| !is_resolved_include(plan, units, file, unseeded));
        record.unseeded.extend(unseeded.map(|(_, unseeded)| unseeded.clone()));
        let lines = LineIndex::new(&file.text);
        record.unseeded.extend(not_compiled.iter().map(|FunctionPlan { function, .. }| {
            let range = lines.get_line_number(function.span.start)..=lines.get_line_number(function.span.end);
            Unseeded::new(file.path.clone(), range, UnseededKind::NotBuilt, function.name.clone())
        }));

        if !compiled.is_empty() {
            let (path, package, text) = (file.path.clone(), file.package.clone(), file.text.clone());
            let functions = compiled.iter().map(|plan| plan.function.clone()).collect();
            record.files.push(SourceFile { path, package, text, functions, churn: None });
        }
    }

    record.unseeded.extend(list_unplanned_files(plan, units));

    for &fault in faults.iter().filter(|fault| plan.is_compiled(units, **fault)) {
        let mut evaluated = EvaluatedFault {
            fault: fault.planned.fault.clone(),
            verdict: Verdict::NotEvaluated,
            provenance: None,
            accepted: None,
            seen_missed: false,
            in_other_shard: false,
        };
        evaluated.fault.file = file_indexes[evaluated.fault.file.0 as usize];
        set_verdict(fault, &mut evaluated);
        if let Some(reason) = fault.planned.suppressed.clone() {
            evaluated.verdict = Verdict::Unscored(UnscoredReason::Suppressed { reason });
            evaluated.provenance = Some(Provenance::new(EvaluationMethod::Skipped(SkipReason::Suppressed)));
        }
        record.faults.push(evaluated);
    }
    record.faults.sort_by_key(|evaluated| (evaluated.fault.file, evaluated.fault.span.start));
}

/// Whether `unseeded` is the `include!` call for a file of the package that a build has found. That file is then
/// planned, or has its own entry.
fn is_resolved_include(plan: &FaultPlan, units: &CompilationUnits, file: &FilePlan, unseeded: &Unseeded) -> bool {
    unseeded.kind == UnseededKind::Included
        && unseeded.name.contains("CARGO_MANIFEST_DIR")
        && file.inclusions.iter().any(|inclusion| units.get_undeclared_files(&plan.roots[inclusion.root]).is_some())
}

/// Returns an entry for each file that rustc compiled as product code and that is not in `plan`.
fn list_unplanned_files(plan: &FaultPlan, units: &CompilationUnits) -> Vec<Unseeded> {
    let inclusions = plan.files.iter().flat_map(|file| &file.inclusions);
    let planned: HashSet<_> = inclusions.map(|inclusion| (inclusion.root, &inclusion.path)).collect();
    let mut unplanned = BTreeSet::new();
    for (index, root) in plan.roots.iter().enumerate() {
        let files = units.get_undeclared_files(root).into_iter().flatten();
        unplanned
            .extend(files.filter(|file| !planned.contains(&(index, &file.path))).map(|file| (file, &root.package)));
    }
    let to_entry = |(file, package): (&UndeclaredFile, &String)| {
        let (kind, description) = match file.kind {
            UndeclaredKind::TestCode => return None,
            UndeclaredKind::Module => (UnseededKind::Undiscovered, "module"),
            UndeclaredKind::External => (UnseededKind::Undiscovered, "external file"),
            UndeclaredKind::Expression => (UnseededKind::Included, "expression"),
            UndeclaredKind::Generated => (UnseededKind::Included, "generated code"),
        };
        Some(Unseeded::new(file.path.clone(), 1..=file.line_count, kind, format!("{description} in {package}")))
    };
    unplanned.into_iter().filter_map(to_entry).collect()
}

/// Adds the baseline's `tests`, and the doctests that do not compile.
pub fn add_tests(record: &mut RunRecord, tests: Vec<Test>, build: Build, redactor: &Redactor) {
    record.tests = tests;
    for mut doctest in build.doctests.compile_failures {
        if let BaselineStatus::Fails { output } = &mut doctest.baseline_status {
            *output = libtest::truncate_output(&redactor.redact(output));
        }
        record.tests.push(doctest);
    }
}

/// Adds the suppression comments that suppress nothing.
pub fn add_stale_comments(record: &mut RunRecord, plan: &FaultPlan) {
    for file in plan.files.iter().filter(|file| !file.stale_comments.is_empty()) {
        let lines = LineIndex::new(&file.text);
        record.stale.extend(file.stale_comments.iter().map(|comment| StaleEntry {
            path: file.path.clone(),
            line: lines.get_line_number(comment.span.start),
            message: comment.message.clone(),
            accepted: None,
        }));
    }
}
