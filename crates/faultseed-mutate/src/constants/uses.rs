//! Accounts for every occurrence of each constant's name in the workspace, tests and doctests included.

use super::resolution::ConstantResolver;
use crate::modules::ModuleFile;
use crate::plan::FilePlan;
use crate::syntax::body::Kind;
use crate::syntax::constant_names::{NameOccurrence, NameRole};
use crate::syntax::items::{FunctionItem, UnitKind};
use faultseed_model::{Digest, Span, UnseededKind};
use std::collections::{BTreeSet, HashMap};

/// A name with more definitions than this is not resolved, since each occurrence is compared with all of them.
const MAX_DEFINITIONS_PER_NAME: usize = 64;

/// An expression in the function with index `function` in the plan of the file `file`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct UseLocation {
    pub file: usize,
    pub function: usize,
    pub span: Span,
}

#[derive(Clone, Default)]
pub struct ConstantUses {
    /// The constant may have a use that is in neither `run_time_uses` nor the initializer of one of `dependents`.
    pub has_other_uses: bool,
    pub run_time_uses: Vec<UseLocation>,
    /// The definitions whose initializers use the constant.
    pub dependents: BTreeSet<usize>,
    /// The definitions that its own initializer uses, by the span of the path.
    pub dependencies: HashMap<Span, usize>,
    /// The keys of the functions that contain its name.
    pub mentioning_functions: BTreeSet<Digest>,
}

/// Returns the uses of each definition of `resolver`.
pub fn collect_uses(resolver: &ConstantResolver<'_>, files: &[ModuleFile], plans: &[FilePlan]) -> Vec<ConstantUses> {
    let has_unscanned_code = files.iter().any(may_hide_names);
    let mut uses = vec![ConstantUses::default(); resolver.definitions.len()];
    let mut indexes_by_location = HashMap::new();
    for (index, definition) in resolver.definitions.iter().enumerate() {
        uses[index].has_other_uses = definition.scope.is_none() || has_unscanned_code && !definition.is_local();
        indexes_by_location.insert((definition.file, definition.item.span.start), index);
    }
    for (file_index, (file, plan)) in files.iter().zip(plans).enumerate() {
        let file_uses = FileUses::new(file_index, file, plan);
        for (name, occurrences) in &file.parsed.scan.constant_names.occurrences {
            let Some(named) = resolver.indexes_by_name.get(name.as_str()) else { continue };
            if named.len() > MAX_DEFINITIONS_PER_NAME {
                continue;
            }
            for &NameOccurrence { span, role } in occurrences {
                if matches!(role, NameRole::Definition(_))
                    && indexes_by_location.contains_key(&(file_index, span.start))
                {
                    continue;
                }
                let path = file_uses.paths.get(&span.end).filter(|_| role == NameRole::Code);
                let resolved =
                    path.and_then(|path| resolver.resolve_path(file_index, path.user, path.segments, path.span));
                let is_candidate = |index: &&usize| {
                    let definition = &resolver.definitions[**index];
                    let is_in_scope = role != NameRole::Doctest
                        && definition.file == file_index
                        && definition.scope.is_none_or(|scope| scope.contains(span));
                    match resolved {
                        Some(resolved) => resolved == **index,
                        None => !definition.is_local() || is_in_scope || role == NameRole::MacroRule,
                    }
                };
                for &index in named.iter().filter(is_candidate) {
                    let function = file_uses.find_function(span).filter(|_| role != NameRole::Doctest);
                    uses[index].mentioning_functions.extend(function);
                    match (resolved.and(path), file_uses.switchable.get(&span.end)) {
                        (Some(_), Some(location)) => uses[index].run_time_uses.push(*location),
                        (Some(path), None) if path.user.kind == UnitKind::Constant => {
                            let dependent = indexes_by_location[&(file_index, path.user.span.start)];
                            uses[index].dependents.insert(dependent);
                            uses[dependent].dependencies.insert(path.span, index);
                        }
                        _ => uses[index].has_other_uses = true,
                    }
                }
            }
        }
        // An import from another crate may give the name a second meaning in every module that re-exports it.
        for (name, path) in &file.parsed.items.declarations.imports {
            let named = resolver.indexes_by_name.get(name.as_str());
            for index in named.filter(|_| resolver.resolve_import(name, path).is_none()).into_iter().flatten() {
                uses[*index].has_other_uses = true;
            }
        }
    }
    let ambiguous = resolver.indexes_by_name.values().filter(|named| named.len() > MAX_DEFINITIONS_PER_NAME);
    ambiguous.flatten().for_each(|index| uses[*index].has_other_uses = true);
    uses
}

/// Whether rustc compiles tokens for `file` that its scan does not have.
fn may_hide_names(file: &ModuleFile) -> bool {
    let parsed = &file.parsed;
    parsed.rejection.is_some()
        || parsed.scan.constant_names.builds_names
        || parsed.items.unseeded.iter().any(|item| item.kind == UnseededKind::Included)
}

struct PathExpression<'a> {
    user: &'a FunctionItem,
    segments: &'a [String],
    span: Span,
}

/// The path expressions of one file, by their end offset, which is that of the name.
struct FileUses<'a> {
    plan: &'a FilePlan,
    paths: HashMap<u32, PathExpression<'a>>,
    switchable: HashMap<u32, UseLocation>,
}

impl<'a> FileUses<'a> {
    fn new(file_index: usize, file: &'a ModuleFile, plan: &'a FilePlan) -> FileUses<'a> {
        let mut paths = HashMap::new();
        // A closure follows its constant, so its entries replace those of the constant.
        for user in &file.parsed.items.functions {
            for node in &user.body.nodes {
                if let Kind::Path(segments) = &node.kind {
                    paths.insert(node.span.end, PathExpression { user, segments, span: node.span });
                }
            }
        }
        let switchable = plan.functions.iter().enumerate().flat_map(|(function, plan)| {
            plan.switchable_paths.iter().map(move |&span| (span.end, UseLocation { file: file_index, function, span }))
        });
        FileUses { plan, paths, switchable: switchable.collect() }
    }

    /// Returns the key of the function that starts last before `span`, if it contains `span`.
    fn find_function(&self, span: Span) -> Option<Digest> {
        let functions = &self.plan.functions;
        let last = functions[..functions.partition_point(|plan| plan.function.span.start <= span.start)].last()?;
        last.function.span.contains(span).then_some(last.key)
    }
}
