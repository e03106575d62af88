//! Resolves a path to the workspace constant that it names. A path that may name anything else is not resolved.

use crate::modules::ModuleFile;
use crate::plan::FilePlan;
use crate::syntax::constant_names::NameRole;
use crate::syntax::items::{FunctionItem, UnitKind};
use crate::types::{Ty, stdlib};
use faultseed_model::Span;
use std::collections::{HashMap, HashSet};

const PATH_KEYWORDS: [&str; 3] = ["crate", "self", "super"];

pub struct Definition<'a> {
    pub file: usize,
    pub item: &'a FunctionItem,
    /// The span of the enclosing braces. `None` for a static, and for a constant of a trait or generic type.
    pub scope: Option<Span>,
    /// The name of the type, module or crate that precedes the constant's name in a path.
    parent_name: String,
}

impl Definition<'_> {
    /// Whether it is declared in a function body, and so is visible only within `scope`.
    pub fn is_local(&self) -> bool {
        let context = &self.item.context;
        context.enclosing_function.is_some() && context.inline_modules.is_empty() && !self.is_associated()
    }

    fn is_associated(&self) -> bool {
        self.item.signature.owner.is_some()
    }
}

pub struct ConstantResolver<'a> {
    files: &'a [ModuleFile],
    pub definitions: Vec<Definition<'a>>,
    pub indexes_by_name: HashMap<&'a str, Vec<usize>>,
    crate_names: HashSet<String>,
}

impl<'a> ConstantResolver<'a> {
    /// `plans` has one entry for each of `files`.
    pub fn new(files: &'a [ModuleFile], plans: &[FilePlan]) -> ConstantResolver<'a> {
        let (mut definitions, mut indexes_by_name) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (index, (file, plan)) in files.iter().zip(plans).enumerate() {
            let occurrences = file.parsed.scan.constant_names.occurrences.values().flatten();
            let scopes: HashMap<u32, Span> = occurrences
                .filter_map(|found| match found.role {
                    NameRole::Definition(scope) => Some((found.span.start, scope)),
                    _ => None,
                })
                .collect();
            for item in file.parsed.items.functions.iter().filter(|item| item.kind == UnitKind::Constant) {
                let owner = item.signature.owner.as_deref();
                let is_inherent = owner.is_none_or(|owner| owner.trait_name.is_none() && owner.parameters.is_empty());
                let module = item.context.inline_modules.last().map(|module| module.name.as_str());
                let parent_name = get_owner_name(item).or(module).map_or_else(|| get_module_name(plan), str::to_owned);
                // The scan omits paths such as `u8::MAX`, and so those through a module with a primitive's name.
                let is_scanned = stdlib::find_primitive(&parent_name).is_none();
                let scope = scopes.get(&item.signature.name_offset).copied().filter(|_| is_inherent && is_scanned);
                indexes_by_name.entry(item.signature.name.as_str()).or_default().push(definitions.len());
                definitions.push(Definition { file: index, item, scope, parent_name });
            }
        }
        ConstantResolver {
            files,
            definitions,
            indexes_by_name,
            crate_names: plans.iter().map(get_crate_name).collect(),
        }
    }

    /// Returns the index of the definition that `path` names at `span`, which is in `user` in the file `file`.
    pub fn resolve_path(&self, file: usize, user: &FunctionItem, path: &[String], span: Span) -> Option<usize> {
        let imports = &self.files[file].parsed.items.declarations.imports;
        let name = path.last()?;
        match path {
            [_] => match (self.find_in_scope(file, user, name, span), imports.get(name)) {
                (Some(index), None) => Some(index),
                (None, None) => {
                    let modules = &self.files[file].parsed.scan.constant_names.glob_modules;
                    get_only_item(modules.iter().filter_map(|module| self.find_in_parent(module, name)))
                }
                // Imports are recorded without their scope, so a visible definition must agree with the import.
                (in_scope, Some(import)) => {
                    self.resolve_import(name, import).filter(|index| in_scope.is_none_or(|other| other == *index))
                }
            },
            [owner, _] if owner == "Self" => self.find_in_parent(get_owner_name(user)?, name),
            [first, rest @ ..] => match imports.get(first) {
                Some(import) => self.resolve_import(name, &[&import[..], rest].concat()),
                None => self.resolve_import(name, path),
            },
            [] => None,
        }
    }

    /// Resolves the qualified `path`, which must end in `name`.
    pub fn resolve_import(&self, name: &str, path: &[String]) -> Option<usize> {
        let [.., parent, last] = path else { return None };
        let is_in_workspace =
            path.len() == 2 || PATH_KEYWORDS.contains(&&*path[0]) || self.crate_names.contains(&path[0]);
        self.find_in_parent(parent, name).filter(|_| is_in_workspace && last == name)
    }

    fn iter_named(&self, name: &str) -> impl Iterator<Item = (usize, &Definition<'a>)> {
        self.indexes_by_name.get(name).into_iter().flatten().map(|index| (*index, &self.definitions[*index]))
    }

    fn find_in_parent(&self, parent: &str, name: &str) -> Option<usize> {
        // A crate root or an enclosing module may re-export the constant.
        let is_any_module = PATH_KEYWORDS.contains(&parent) || self.crate_names.contains(parent);
        let candidates = self.iter_named(name).filter(|(_, definition)| {
            !definition.is_local() && (definition.parent_name == parent || is_any_module && !definition.is_associated())
        });
        get_only_item(candidates.map(|(index, _)| index))
    }

    /// Returns the definition in the innermost scope around `span`.
    fn find_in_scope(&self, file: usize, user: &FunctionItem, name: &str, span: Span) -> Option<usize> {
        let visible = self.iter_named(name).filter(|(_, definition)| {
            definition.file == file
                && !definition.is_associated()
                && definition.item.context.inline_modules.len() == user.context.inline_modules.len()
        });
        let scopes = visible.filter_map(|(index, definition)| Some((index, definition.scope?)));
        let scopes = Vec::from_iter(scopes.filter(|(_, scope)| scope.contains(span)));
        let innermost = scopes.iter().map(|(_, scope)| scope.size()).min()?;
        get_only_item(scopes.iter().filter(|(_, scope)| scope.size() == innermost).map(|(index, _)| *index))
    }
}

/// Returns `None` if `indexes` is empty, or has different values.
fn get_only_item(mut indexes: impl Iterator<Item = usize>) -> Option<usize> {
    indexes.next().filter(|first| indexes.all(|other| other == *first))
}

fn get_owner_name(item: &FunctionItem) -> Option<&str> {
    match &item.signature.owner.as_ref()?.ty {
        Ty::Named(path, _) => path.last().map(String::as_str),
        _ => Some(""),
    }
}

fn get_crate_name(plan: &FilePlan) -> String {
    plan.package.replace('-', "_")
}

fn get_module_name(plan: &FilePlan) -> String {
    match plan.path.file_stem().unwrap_or_default() {
        "lib" | "main" => get_crate_name(plan),
        "mod" => plan.path.parent().and_then(|directory| directory.file_name()).unwrap_or_default().to_owned(),
        stem => stem.to_owned(),
    }
}
