//! Follows `mod` declarations and `include!` calls from each crate root, with rustc's path rules.

use crate::cfg::Cfg;
use crate::input::{CrateRoot, SourceLayout, SourceReader, TargetRole, UndeclaredModules};
use crate::syntax::items::{ModuleItem, ModuleName, ModuleSource};
use crate::syntax::{self, Attributes, ParsedFile};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::normalize_path;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Maximum number of inclusions of one file per crate. It terminates module cycles, which `cfg`s can make valid.
const MAX_INCLUSIONS_IN_ONE_CRATE: usize = 16;

pub struct ModuleFile {
    pub path: Utf8PathBuf,
    pub parsed: ParsedFile,
    pub routes: Vec<ModuleRoute>,
}

/// One chain of module declarations from a crate root to a file.
#[derive(Clone, PartialEq)]
pub struct ModuleRoute {
    pub root: usize,
    /// The path of the file at the end of the route.
    pub path: Utf8PathBuf,
    /// False if the route starts at an undeclared module instead of the crate root.
    pub is_declared: bool,
    /// The merged attributes of all declarations on the route, and of the file itself.
    pub attributes: Attributes,
    /// The macro calls whose arguments contain a `mod` declaration on the route.
    pub macros: Vec<String>,
}

struct PendingVisit {
    /// The possible locations of the file. The first that exists is used.
    candidates: Vec<ModuleLocation>,
    route: ModuleRoute,
}

struct UndeclaredModule {
    root: usize,
    location: ModuleLocation,
    is_test: bool,
}

struct ModuleLocation {
    path: Utf8PathBuf,
    /// Submodules are in a directory named after the file, as for `a.rs` but not for `mod.rs`.
    has_own_directory: bool,
}

/// Returns the files that are reachable from `roots` or from the undeclared modules of `layout`, sorted by path.
pub fn discover_modules(roots: &[CrateRoot], read: SourceReader<'_>, layout: SourceLayout<'_>) -> Vec<ModuleFile> {
    let start = |(root, crate_root): (usize, &CrateRoot)| {
        let attributes = Attributes { is_test: crate_root.role == TargetRole::Support, ..Attributes::default() };
        let location = ModuleLocation { path: normalize_path(&crate_root.path), has_own_directory: false };
        PendingVisit::from_location(root, location, attributes, true)
    };
    let mut walker = ModuleWalker::default();
    let mut pending: Vec<PendingVisit> = roots.iter().enumerate().map(start).collect();
    let mut undeclared_levels = group_undeclared_modules(roots, layout.undeclared_modules).into_values();
    while !pending.is_empty() || undeclared_levels.len() > 0 {
        // Test code is visited last, so that a file that is also product code is parsed as product code.
        let is_test = pending.iter().all(|visit| visit.route.attributes.is_test);
        if is_test && let Some(level) = undeclared_levels.next() {
            let visits = walker.start_undeclared_modules(roots, level, &pending);
            pending.extend(visits);
            continue;
        }
        let visits: Vec<PendingVisit> =
            pending.extract_if(.., |visit| visit.route.attributes.is_test == is_test).collect();
        walker.load_files(&visits, is_test, read);
        pending.extend(visits.into_iter().flat_map(|visit| walker.visit_file(visit)));
    }
    merge_linked_files(walker.files.into_values().flatten().filter(|file| !file.routes.is_empty()), layout)
}

impl PendingVisit {
    fn from_location(root: usize, location: ModuleLocation, attributes: Attributes, is_declared: bool) -> PendingVisit {
        let route = ModuleRoute { root, path: location.path.clone(), is_declared, attributes, macros: Vec::new() };
        PendingVisit { candidates: vec![location], route }
    }
}

/// Groups the modules by depth, so that each is visited before its submodules and passes its attributes on to them.
fn group_undeclared_modules(
    roots: &[CrateRoot],
    modules: &UndeclaredModules,
) -> BTreeMap<usize, Vec<UndeclaredModule>> {
    let mut levels: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    for (root, crate_root) in roots.iter().enumerate() {
        for (path, role) in modules.get(&crate_root.path).into_iter().flatten() {
            // This is wrong for a file that `include!` or `#[path]` names, whose submodules are then undeclared too.
            let has_own_directory = path.file_name() != Some("mod.rs");
            let depth = path.components().count() + usize::from(has_own_directory);
            let location = ModuleLocation { path: path.clone(), has_own_directory };
            let is_test = [*role, crate_root.role].contains(&TargetRole::Support);
            levels.entry(depth).or_default().push(UndeclaredModule { root, location, is_test });
        }
    }
    levels
}

/// Merges the files whose paths resolve to one file on disk. The result is sorted by path.
fn merge_linked_files(files: impl Iterator<Item = ModuleFile>, layout: SourceLayout<'_>) -> Vec<ModuleFile> {
    let mut groups: HashMap<Utf8PathBuf, Vec<ModuleFile>> = HashMap::new();
    files.for_each(|file| groups.entry((layout.resolve_path)(&file.path)).or_default().push(file));
    let merge_group = |(resolved_path, mut group): (Utf8PathBuf, Vec<ModuleFile>)| {
        // Fault ids depend on the path, so it is one that needs no build to be found, and if possible the real one.
        group.sort_by_key(|file| {
            let rank = file.routes.iter().map(|route| (route.attributes.is_test, !route.is_declared)).min();
            (rank, file.path != resolved_path)
        });
        group.into_iter().reduce(|mut merged, file| {
            merged.routes.extend(file.routes);
            merged
        })
    };
    let mut files = Vec::from_iter(groups.into_iter().filter_map(merge_group));
    files.sort_by(|left, right| left.path.as_str().cmp(right.path.as_str()));
    files
}

#[derive(Default)]
struct ModuleWalker {
    /// `None` for a path that cannot be read.
    files: BTreeMap<String, Option<ModuleFile>>,
    inclusions: HashMap<(usize, Utf8PathBuf), usize>,
}

impl ModuleWalker {
    /// Returns the visits for those of `modules` that their crate does not reach already, as product or test code.
    fn start_undeclared_modules(
        &self,
        roots: &[CrateRoot],
        modules: Vec<UndeclaredModule>,
        pending: &[PendingVisit],
    ) -> Vec<PendingVisit> {
        let pending_paths: HashSet<(usize, &Utf8Path)> = (pending.iter())
            .flat_map(|visit| visit.candidates.iter().map(|location| (visit.route.root, &*location.path)))
            .collect();
        let is_new = |UndeclaredModule { root, location: ModuleLocation { path, .. }, .. }: &UndeclaredModule| {
            !self.inclusions.contains_key(&(*root, path.clone())) && !pending_paths.contains(&(*root, &**path))
        };
        let start = |UndeclaredModule { root, location, is_test }| {
            let root_file = self.files.get(normalize_path(&roots[root].path).as_str()).and_then(Option::as_ref);
            let attributes = root_file.map(|file| file.parsed.items.attributes.clone()).unwrap_or_default();
            PendingVisit::from_location(root, location, Attributes { is_test, ..attributes }, false)
        };
        modules.into_iter().filter(is_new).map(start).collect()
    }

    fn load_files(&mut self, visits: &[PendingVisit], is_test: bool, read: SourceReader<'_>) {
        let paths = visits.iter().flat_map(|visit| &visit.candidates).map(|location| &location.path);
        let new_paths: BTreeSet<&Utf8PathBuf> = paths.filter(|path| !self.files.contains_key(path.as_str())).collect();
        let load = |path: &Utf8PathBuf| {
            let mut parsed = syntax::parse_file(read(path).ok()?, is_test);
            for docs in std::mem::take(&mut parsed.scan.included_docs) {
                match read(&normalize_path(&get_directory(path).join(docs))) {
                    Ok(markdown) => parsed.scan.scan_markdown(&String::from_utf8_lossy(&markdown)),
                    Err(_) => parsed.scan.api_usage.has_merge_sensitive_doctest = true,
                }
            }
            Some(ModuleFile { path: path.clone(), parsed, routes: Vec::new() })
        };
        let loaded: Vec<_> = new_paths.into_par_iter().map(|path| (path.to_string(), load(path))).collect();
        self.files.extend(loaded);
    }

    /// Records `route` for the file, and returns the visits for its submodules.
    fn visit_file(&mut self, PendingVisit { candidates, mut route }: PendingVisit) -> Vec<PendingVisit> {
        let exists = |location: &ModuleLocation| matches!(self.files.get(location.path.as_str()), Some(Some(_)));
        let Some(location) = candidates.into_iter().find(exists) else { return Vec::new() };
        let Some(Some(file)) = self.files.get_mut(location.path.as_str()) else { return Vec::new() };
        route.path.clone_from(&location.path);
        route.attributes = route.attributes.merge(&file.parsed.items.attributes);
        let count = self.inclusions.entry((route.root, location.path.clone())).or_default();
        if *count == MAX_INCLUSIONS_IN_ONE_CRATE {
            return Vec::new();
        }
        *count += 1;
        let visits =
            file.parsed.items.modules.iter().flat_map(|module| resolve_module(module, &location, &route)).collect();
        if !file.routes.contains(&route) {
            file.routes.push(route);
        }
        visits
    }
}

fn resolve_module(module: &ModuleItem, parent: &ModuleLocation, route: &ModuleRoute) -> Vec<PendingVisit> {
    let attributes = route.attributes.merge(&module.context.attributes);
    let macros = [&route.macros[..], &module.context.macros].concat();
    let visit = |conditions: Vec<Cfg>, candidates: Vec<ModuleLocation>| {
        let attributes = conditions
            .into_iter()
            .fold(attributes.clone(), |merged, condition| merged.merge(&Attributes::from_condition(condition)));
        PendingVisit { candidates, route: ModuleRoute { attributes, macros: macros.clone(), ..route.clone() } }
    };
    let locate =
        |path: Utf8PathBuf, has_own_directory| ModuleLocation { path: normalize_path(&path), has_own_directory };
    let parent_directory = get_directory(&parent.path);
    let declared = match &module.source {
        ModuleSource::Included(path) => {
            return vec![visit(Vec::new(), vec![locate(parent_directory.join(path), false)])];
        }
        ModuleSource::Declared(declared) => declared,
    };
    // Each entry has the accumulated conditions, and the base directories for `path` attributes and for module names.
    let module_directory =
        if parent.has_own_directory { parent.path.with_extension("") } else { parent_directory.to_owned() };
    let mut directories = vec![(Vec::new(), parent_directory.to_owned(), module_directory)];
    for inline in &module.context.inline_modules {
        let descend = |(outer_conditions, path_base, name_base): &(Vec<Cfg>, Utf8PathBuf, Utf8PathBuf)| {
            let choice = |(conditions, path): (Vec<Cfg>, Option<&str>)| {
                let inner = path.map_or_else(|| name_base.join(&inline.name), |path| path_base.join(path));
                ([&outer_conditions[..], &conditions].concat(), inner.clone(), inner)
            };
            list_path_choices(inline).into_iter().map(choice).collect::<Vec<_>>()
        };
        directories = directories.iter().flat_map(descend).take(MAX_INCLUSIONS_IN_ONE_CRATE).collect();
    }
    let mut visits = Vec::new();
    for (outer_conditions, path_base, name_base) in directories {
        for (conditions, path) in list_path_choices(declared) {
            let name = &declared.name;
            let candidates = match path {
                Some(path) => vec![locate(path_base.join(path), false)],
                None => {
                    vec![
                        locate(name_base.join(format!("{name}.rs")), true),
                        locate(name_base.join(name).join("mod.rs"), false),
                    ]
                }
            };
            visits.push(visit([&outer_conditions[..], &conditions].concat(), candidates));
        }
    }
    visits
}

/// The first `path` attribute whose condition is true applies. `None` means that the module's name is used.
fn list_path_choices(module: &ModuleName) -> Vec<(Vec<Cfg>, Option<&str>)> {
    let (mut choices, mut negated_previous) = (Vec::new(), Vec::new());
    for (condition, path) in &module.paths {
        if *condition == Cfg::ALWAYS {
            choices.push((negated_previous, Some(path.as_str())));
            return choices;
        }
        choices.push(([&negated_previous[..], std::slice::from_ref(condition)].concat(), Some(path.as_str())));
        negated_previous.push(Cfg::Not(Box::new(condition.clone())));
    }
    choices.push((negated_previous, None));
    choices
}

fn get_directory(file: &Utf8Path) -> &Utf8Path {
    file.parent().unwrap_or(Utf8Path::new(""))
}
