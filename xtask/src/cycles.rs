//! Finds import cycles between the source files of a crate.
//!
//! A private `use` item is an edge to the file that defines the imported name, resolved through any re-exports.
//! `mod` declarations, `pub use` re-exports and `#[cfg(test)]` items are not edges.

use crate::corpus::get_repository_root;
use crate::result::TaskResult;
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use std::collections::{BTreeMap, BTreeSet};
use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::{Attribute, Item, ItemMod, ItemUse, Meta, Token, UseTree, Visibility};

#[derive(Args)]
pub struct CyclesArgs {
    /// The checkout to examine [default: the one that xtask was built from]
    root: Option<Utf8PathBuf>,
}

/// For each file, the files that it imports from, each with one of the imported paths.
type ImportGraph = BTreeMap<Utf8PathBuf, BTreeMap<Utf8PathBuf, String>>;
/// Returns the text of a source file, or `None` if it does not exist.
type ReadSource<'reader> = &'reader dyn Fn(&Utf8Path) -> Option<String>;

pub fn print_cycles(arguments: CyclesArgs) -> TaskResult {
    let cycles = find_workspace_cycles(arguments.root.as_deref().unwrap_or(get_repository_root()))?;
    if cycles.is_empty() { Ok(()) } else { Err(cycles.join("\n").into()) }
}

/// Returns one description for each set of files that import from each other.
pub fn find_workspace_cycles(root: &Utf8Path) -> TaskResult<Vec<String>> {
    let mut packages = BTreeSet::from([Utf8PathBuf::from("xtask")]);
    for entry in root.join("crates").read_dir_utf8()? {
        packages.insert(Utf8Path::new("crates").join(entry?.file_name()));
    }
    let read_source = |path: &Utf8Path| std::fs::read_to_string(root.join(path)).ok();
    let crate_roots = packages.iter().flat_map(|package| ["src/lib.rs", "src/main.rs"].map(|file| package.join(file)));
    let mut cycles = Vec::new();
    for crate_root in crate_roots.filter(|path| root.join(path).exists()) {
        cycles.extend(describe_cycles(&build_import_graph(&crate_root, &read_source)?));
    }
    Ok(cycles)
}

fn build_import_graph(crate_root: &Utf8Path, read_source: ReadSource<'_>) -> TaskResult<ImportGraph> {
    let mut tree = ModuleTree::default();
    tree.add_file(None, crate_root, &crate_root.with_file_name(""), read_source)?;
    let mut graph = ImportGraph::new();
    for (index, module) in tree.modules.iter().enumerate() {
        for import in module.imports.iter().filter(|import| !import.is_reexport) {
            let Some(target) = tree.resolve_path(index, &import.path, &mut Vec::new()) else { continue };
            let target_file = &tree.modules[target].file;
            if *target_file != module.file {
                graph.entry(module.file.clone()).or_default().insert(target_file.clone(), import.path.join("::"));
            }
        }
    }
    Ok(graph)
}

/// Lists the edges of each strongly connected component of `graph`.
fn describe_cycles(graph: &ImportGraph) -> Vec<String> {
    let reachable: BTreeMap<_, _> = graph.keys().map(|file| (file, find_reachable_files(graph, file))).collect();
    let mut components = BTreeSet::new();
    for (file, targets) in &reachable {
        let leads_back = |target: &&Utf8PathBuf| reachable.get(target).is_some_and(|files| files.contains(file));
        components.insert(targets.iter().copied().filter(leads_back).collect::<BTreeSet<_>>());
    }
    let describe_component = |files: BTreeSet<&Utf8PathBuf>| {
        let mut text = format!("import cycle between {} files:", files.len());
        for file in &files {
            for (target, path) in graph[*file].iter().filter(|(target, _)| files.contains(target)) {
                text += &format!("\n  {file} -> {target} (use {path})");
            }
        }
        text
    };
    components.into_iter().filter(|files| !files.is_empty()).map(describe_component).collect()
}

fn find_reachable_files<'graph>(graph: &'graph ImportGraph, start: &Utf8Path) -> BTreeSet<&'graph Utf8PathBuf> {
    let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(graph.get(start)));
    while let Some(targets) = pending.pop() {
        pending.extend(targets.keys().filter(|file| reached.insert(*file)).filter_map(|file| graph.get(file)));
    }
    reached
}

/// The modules of one crate. Index 0 is the crate root.
#[derive(Default)]
struct ModuleTree {
    modules: Vec<ModuleScope>,
}

#[derive(Default)]
struct ModuleScope {
    file: Utf8PathBuf,
    parent: Option<usize>,
    children: BTreeMap<String, usize>,
    item_names: BTreeSet<String>,
    imports: Vec<UseBinding>,
}

/// One leaf of a `use` tree.
struct UseBinding {
    /// `None` for a glob import.
    name: Option<String>,
    path: Vec<String>,
    is_reexport: bool,
}

impl ModuleTree {
    fn add_file(
        &mut self,
        parent: Option<usize>,
        file: &Utf8Path,
        child_directory: &Utf8Path,
        read_source: ReadSource<'_>,
    ) -> TaskResult<usize> {
        let text = read_source(file).ok_or_else(|| format!("cannot read `{file}`"))?;
        let syntax = syn::parse_file(&text).map_err(|error| format!("cannot parse `{file}`: {error}"))?;
        self.add_module(parent, file, &syntax.items, child_directory, read_source)
    }

    /// Adds the module that consists of `items`, and its descendants. Returns its index.
    fn add_module(
        &mut self,
        parent: Option<usize>,
        file: &Utf8Path,
        items: &[Item],
        child_directory: &Utf8Path,
        read_source: ReadSource<'_>,
    ) -> TaskResult<usize> {
        let item_names = items.iter().filter_map(get_item_name).map(ToString::to_string).collect();
        let mut scope = ModuleScope { file: file.into(), parent, item_names, ..ModuleScope::default() };
        items.iter().for_each(|item| scope.visit_item(item));
        let index = self.modules.len();
        self.modules.push(scope);

        for item in items {
            let Item::Mod(declaration) = item else { continue };
            if is_test_only(&declaration.attrs) {
                continue;
            }
            let name = declaration.ident.to_string();
            let directory = child_directory.join(&name);
            let child = match (&declaration.content, find_path_attribute(&declaration.attrs)) {
                (Some((_, items)), _) => self.add_module(Some(index), file, items, &directory, read_source)?,
                (None, Some(path)) => {
                    let path = file.with_file_name(path);
                    self.add_file(Some(index), &path, &path.with_file_name(""), read_source)?
                }
                (None, None) => {
                    let path = Some(directory.join("mod.rs")).filter(|path| read_source(path).is_some());
                    let path = path.unwrap_or_else(|| directory.with_extension("rs"));
                    self.add_file(Some(index), &path, &directory, read_source)?
                }
            };
            self.modules[index].children.insert(name, child);
        }
        Ok(index)
    }

    /// Returns the module that `path` names, or that defines the item that it names. `None` for an external path.
    fn resolve_path(&self, start: usize, path: &[String], active: &mut Vec<(usize, String)>) -> Option<usize> {
        let mut module = start;
        for segment in path {
            module = match segment.as_str() {
                "crate" => 0,
                "self" => module,
                "super" => self.modules[module].parent?,
                name => match self.resolve_name(module, name, active) {
                    Some(target) => target,
                    // An enum variant, or an item that a macro defines.
                    None if module != start && !self.modules[module].has_import(name) => return Some(module),
                    None => return None,
                },
            };
        }
        Some(module)
    }

    /// `active` holds the lookups in progress, so that imports which refer to each other terminate.
    fn resolve_name(&self, module: usize, name: &str, active: &mut Vec<(usize, String)>) -> Option<usize> {
        let scope = &self.modules[module];
        if let Some(target) = scope.children.get(name).copied().or(scope.item_names.contains(name).then_some(module)) {
            return Some(target);
        }
        let lookup = (module, name.to_owned());
        if active.contains(&lookup) {
            return None;
        }
        active.push(lookup);
        let target = scope.imports.iter().find_map(|import| match &import.name {
            Some(bound_name) if bound_name == name => self.resolve_path(module, &import.path, active),
            Some(_) => None,
            None => self.resolve_name(self.resolve_path(module, &import.path, active)?, name, active),
        });
        active.pop();
        target
    }
}

impl ModuleScope {
    fn has_import(&self, name: &str) -> bool {
        self.imports.iter().any(|import| import.name.as_deref() == Some(name))
    }

    fn add_imports(&mut self, tree: &UseTree, prefix: &[String], is_reexport: bool) {
        let extend_prefix = |segment: &syn::Ident| [prefix, &[segment.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(path) => return self.add_imports(&path.tree, &extend_prefix(&path.ident), is_reexport),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_imports(tree, prefix, is_reexport));
            }
            UseTree::Name(leaf) if leaf.ident == "self" => (prefix.last().cloned(), prefix.to_vec()),
            UseTree::Name(leaf) => (Some(leaf.ident.to_string()), extend_prefix(&leaf.ident)),
            UseTree::Rename(leaf) => (Some(leaf.rename.to_string()), extend_prefix(&leaf.ident)),
            UseTree::Glob(_) => (None, prefix.to_vec()),
        };
        self.imports.push(UseBinding { name, path, is_reexport });
    }
}

/// Collects the `use` items of one module, including those in function bodies.
impl Visit<'_> for ModuleScope {
    fn visit_item_use(&mut self, item: &ItemUse) {
        if !is_test_only(&item.attrs) {
            self.add_imports(&item.tree, &[], !matches!(item.vis, Visibility::Inherited));
        }
    }

    fn visit_item_mod(&mut self, _: &ItemMod) {}
}

fn get_item_name(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        Item::Union(item) => Some(&item.ident),
        _ => None,
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    let mut predicates = lists.filter(|list| list.path.is_ident("cfg")).map(|list| list.tokens.to_string());
    predicates.any(|predicate| predicate == "test" || predicate.replace(' ', "").starts_with("all(test,"))
}

/// The first `path` attribute, also one inside `cfg_attr`.
fn find_path_attribute(attributes: &[Attribute]) -> Option<String> {
    let expand_attribute = |attribute: &Attribute| match attribute.path().is_ident("cfg_attr") {
        true => attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap_or_default(),
        false => Punctuated::from_iter([attribute.meta.clone()]),
    };
    let meta = attributes.iter().flat_map(expand_attribute).find(|meta| meta.path().is_ident("path"))?;
    match &meta.require_name_value().ok()?.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `files` holds paths and their sources. The crate root is `lib.rs`.
    fn build_graph(files: &[(&str, &str)]) -> ImportGraph {
        let read_source = |path: &Utf8Path| files.iter().find(|file| path == file.0).map(|file| file.1.to_owned());
        build_import_graph("lib.rs".into(), &read_source).unwrap()
    }

    fn list_edges(files: &[(&str, &str)]) -> Vec<String> {
        let graph = build_graph(files);
        graph.iter().flat_map(|(file, targets)| targets.keys().map(move |target| format!("{file} {target}"))).collect()
    }

    #[test]
    fn cycle_lists_only_the_edges_inside_it() {
        let graph = build_graph(&[
            ("lib.rs", "mod a; mod b; mod c; mod d; use a::A;"),
            ("a.rs", "use crate::b::B; use crate::d::D; pub struct A;"),
            ("b.rs", "pub struct B; fn f() { use super::c; }"),
            ("c.rs", "use crate::a::*;"),
            ("d.rs", "pub struct D;"),
        ]);
        let edges = "a.rs -> b.rs (use crate::b::B)\n  b.rs -> c.rs (use super::c)\n  c.rs -> a.rs (use crate::a)";
        assert_eq!(describe_cycles(&graph), [format!("import cycle between 3 files:\n  {edges}")]);
    }

    #[test]
    fn imports_resolve_through_renamed_and_glob_reexports() {
        let files = [
            ("lib.rs", "mod a; mod b; mod c; pub use a::Inner as Outer; pub(crate) use c::*; pub use std::fmt;"),
            ("a/mod.rs", "mod inner; pub use self::inner::Inner;"),
            ("a/inner.rs", "pub enum Inner { Variant }"),
            ("b.rs", "use crate::{Outer::Variant, fmt, run}; use std::io;"),
            ("c.rs", "pub fn run() {} pub use crate::*;"),
        ];
        assert_eq!(list_edges(&files), ["b.rs a/inner.rs", "b.rs c.rs"]);
        assert!(describe_cycles(&build_graph(&files)).is_empty());
    }

    #[test]
    fn parent_and_child_that_import_from_each_other_form_a_cycle() {
        let files = [
            ("lib.rs", "mod a;"),
            ("a.rs", "#[path = \"other.rs\"] mod b; use b::B; struct A;"),
            ("other.rs", "use super::A; pub struct B;"),
        ];
        assert_eq!(describe_cycles(&build_graph(&files)).len(), 1);
    }

    #[test]
    fn test_only_items_are_not_edges() {
        let files = [
            ("lib.rs", "mod a; mod b; #[cfg(all(test, unix))] mod missing;"),
            ("a.rs", "#[cfg(test)] use crate::b; #[cfg(test)] mod tests { use crate::b; }"),
            ("b.rs", "#[cfg(not(test))] mod inline { use crate::a; }"),
        ];
        assert_eq!(list_edges(&files), ["b.rs a.rs"]);
    }
}
