//! Applies the user's rules for files, functions, operators and ids to faults.

use crate::config::{Config, FaultSettings, NameRegex, Parsed};
use crate::{console, manifest};
use camino::Utf8Path;
use faultseed_engine::{FaultFilter, FaultPlan, FaultRef};
use faultseed_model::{Diagnostic, LineIndex, Position, RunRecord, UnseededKind};
use faultseed_mutate::{FilePlan, UnitKind};
use std::collections::HashMap;

/// A fault must match one rule of each non-empty include list, and no exclude rule.
pub struct FaultRules {
    settings: FaultSettings,
    /// Whole ids, or prefixes.
    ids: Vec<String>,
}

impl FaultRules {
    /// Applies the flags in `settings` over `config`.
    pub fn new(settings: FaultSettings, config: &Config) -> FaultRules {
        FaultRules { settings: settings.with_defaults(config.faults.clone()), ids: Vec::new() }
    }

    pub fn with_ids(self, ids: Vec<String>) -> FaultRules {
        FaultRules { ids, ..self }
    }

    /// Removes the unmeasured code of excluded files from `record`, and marks that of excluded functions as skipped, so
    /// that neither fails a gate. Also sets the package of the entries whose file is not in `record`.
    pub fn filter_unseeded(&self, record: &mut RunRecord, workspace_root: &Utf8Path) {
        let files = HashMap::<_, _>::from_iter(record.files.iter().map(|file| (file.path.as_path(), file)));
        for entries in record.unseeded.chunk_by_mut(|a, b| a.path == b.path) {
            let file = files.get(entries[0].path.as_path());
            let package = file.is_none().then(|| manifest::find_package_name(workspace_root, &entries[0].path));
            let package = package.flatten().filter(|name| record.scope.cargo.packages.contains(name));
            let line_index = LineIndex::new(file.map_or("", |file| &file.text));
            let mut excluded = Vec::from_iter(file.iter().flat_map(|file| &file.functions));
            excluded.retain(|function| !self.matches_function_name(&function.name));
            for entry in entries {
                entry.package = package.clone();
                let is_in_excluded_function = excluded.iter().any(|function| {
                    line_index.get_line_number(function.span.start) <= entry.line
                        && *entry.lines().end() <= line_index.get_line_number(function.span.end)
                });
                let is_excluded_item = !entry.may_be_whole_file()
                    && self.settings.exclude_functions.iter().any(|regex| regex.value.matches(&entry.name));
                if entry.kind != UnseededKind::NotBuilt && (is_in_excluded_function || is_excluded_item) {
                    entry.kind = UnseededKind::Skipped;
                }
            }
        }
        let entry_count = record.unseeded.len();
        record.unseeded.retain(|entry| {
            let package = files.get(entry.path.as_path()).map(|file| &file.package).or(entry.package.as_ref());
            self.matches_path(&entry.path) && package.is_none_or(|package| self.matches_package(package))
        });
        record.scope.filtered |= record.unseeded.len() < entry_count;
    }

    fn matches_package(&self, name: &str) -> bool {
        is_included(&self.settings.packages, &[], |package| package == name)
    }

    fn matches_path(&self, path: &Utf8Path) -> bool {
        is_included(&self.settings.files, &self.settings.exclude_files, |glob| glob.value.matches(path))
    }

    fn matches_function_name(&self, name: &str) -> bool {
        is_included(&self.settings.functions, &self.settings.exclude_functions, |regex| regex.value.matches(name))
    }
}

fn is_included<T>(includes: &[T], excludes: &[T], matches: impl Fn(&T) -> bool) -> bool {
    (includes.is_empty() || includes.iter().any(&matches)) && !excludes.iter().any(matches)
}

fn has_id_prefix(fault: FaultRef<'_>, prefix: &str) -> bool {
    fault.id().to_string().starts_with(&prefix.trim().to_ascii_lowercase())
}

impl FaultFilter for FaultRules {
    fn matches_fault(&self, fault: FaultRef<'_>) -> bool {
        let (rules, planned) = (&self.settings, fault.planned);
        self.matches_function(fault.file, &planned.fault.function)
            && is_included(&rules.operators, &rules.exclude_operators, |operator| {
                operator.text == planned.fault.operator
            })
            && is_included(&self.ids, &[], |prefix| has_id_prefix(fault, prefix))
            && is_included(&[], &rules.skip_calls, |name| planned.calls.contains(name))
            && (rules.mutant_names.is_empty() || matches_mutant_name(&rules.mutant_names, fault))
            && !matches_mutant_name(&rules.exclude_mutant_names, fault)
    }

    fn matches_function(&self, file: &FilePlan, name: &str) -> bool {
        self.matches_package(&file.package) && self.matches_path(&file.path) && self.matches_function_name(name)
    }

    /// A rule that matches nothing is probably misspelled.
    fn report_unused_rules(&self, plan: &FaultPlan) {
        let check_rule = |kind: &str, text: &str, help: &str, matches: &dyn Fn(FaultRef<'_>) -> bool| {
            if !plan.iter_faults().any(matches) {
                console::print_warning(
                    &Diagnostic::usage(format!("the {kind} filter `{text}` matches no fault")).help(help),
                );
            }
        };
        let rules = &self.settings;
        for Parsed { text, value } in rules.files.iter().chain(&rules.exclude_files) {
            if !plan.files.iter().any(|file| !file.unseeded.is_empty() && value.matches(&file.path)) {
                let help = "a glob with a slash starts at the workspace root";
                check_rule("file", text, help, &|fault| value.matches(&fault.file.path));
            }
        }
        for Parsed { text, value } in rules.functions.iter().chain(&rules.exclude_functions) {
            if !plan.files.iter().flat_map(|file| &file.unseeded).any(|(_, unseeded)| value.matches(&unseeded.name)) {
                let help = "`cargo faultseed list` shows the names";
                check_rule("function", text, help, &|fault| value.matches(&fault.planned.fault.function));
            }
        }
        for rule in rules.mutant_names.iter().chain(&rules.exclude_mutant_names) {
            let help = "it is matched against names such as `src/a.rs:12:9: replace + with - in f`";
            check_rule("name", &rule.text, help, &|fault| matches_mutant_name(std::slice::from_ref(rule), fault));
        }
        for name in &rules.skip_calls {
            let help = "give the name of a function or method, without its path";
            check_rule("call", name, help, &|fault| fault.planned.calls.contains(name));
        }
        for prefix in &self.ids {
            let help = "an id changes when its function does; `cargo faultseed list` shows the ids";
            check_rule("id", prefix, help, &|fault| has_id_prefix(fault, prefix));
        }
    }
}

/// Matches `rules` against the fault's name in cargo-mutants. A fault that cargo-mutants lacks gets a placeholder name
/// with its location and function, and also matches if the rules match the function's body and all its other mutants.
fn matches_mutant_name(rules: &[Parsed<NameRegex>], FaultRef { file, function, planned }: FaultRef<'_>) -> bool {
    let matches = |position: Position, text: &str| {
        let name = format!("{}:{}:{}: {text}", file.path, position.line, position.column);
        rules.iter().any(|rule| rule.value.matches(&name))
    };
    if rules.is_empty() {
        return false;
    }
    if let Some(name) = &planned.mutants_name {
        return matches(name.position, &name.text);
    }
    let signature = [&function.mutants_name, &function.mutants_output].map(String::as_str).join(" ");
    let body_prefix = format!("replace {} with ", signature.trim_end());
    let iter_names = || function.faults.iter().filter_map(|other| other.mutants_name.as_ref());
    // Cargo-mutants also lists body replacements that cannot compile, for which there is no fault here.
    let matches_body = || {
        iter_names().any(|name| name.text.starts_with(&body_prefix))
            || matches(planned.position, &format!("{body_prefix}Default::default()"))
    };
    matches(planned.position, &format!("replace … with … in {}", function.mutants_name))
        || function.kind == UnitKind::Function
            && iter_names().all(|name| matches(name.position, &name.text))
            && matches_body()
}
