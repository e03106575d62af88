//! Finds the `const fn`s that may be evaluated at compile time, where a run-time switch has no effect.

use crate::modules::ModuleFile;
use crate::syntax::ParsedFile;
use crate::syntax::items::UnitKind;
use crate::syntax::scan::{CallForm, CallSite, ConstFunction, ConstVisibility};
use crate::types::{Signature, Ty};
use faultseed_model::{Test, TestKind};
use std::collections::{BTreeMap, HashMap, HashSet};

/// Whether a workspace constant may call a function, and which code can observe that constant.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub enum CompileTime {
    #[default]
    Never,
    /// All such constants are declared in the test functions `names`, or in doctests if `doctests` is set.
    ForTests {
        names: Vec<String>,
        doctests: bool,
    },
    ForAnyCode,
}

impl CompileTime {
    /// Whether `test` may observe a constant whose value depends on the function.
    pub fn is_visible_in(&self, test: &Test) -> bool {
        match self {
            CompileTime::Never => false,
            CompileTime::ForTests { doctests, .. } if test.kind == TestKind::Doctest => *doctests,
            // A test that is a whole binary has an empty name, and a macro may extend a test's name.
            CompileTime::ForTests { names, .. } => {
                names.iter().any(|name| test.name.is_empty() || test.name.contains(name))
            }
            CompileTime::ForAnyCode => true,
        }
    }
}

/// The index of a function's file, and the end offset of its body.
pub type FunctionLocation = (usize, u32);

struct ConstCandidate<'a> {
    file: usize,
    function: &'a ConstFunction,
    /// `None` for a function in test code, a macro or a doc comment.
    signature: Option<&'a Signature>,
}

/// A function that more tests than this observe at compile time is treated as visible to all code.
const MAX_OBSERVING_TESTS: usize = 64;

/// Returns the functions that constants may call, each with the code that can observe those constants.
pub fn find_const_evaluated_functions(files: &[ModuleFile]) -> HashMap<FunctionLocation, CompileTime> {
    let graph = ConstCallGraph::from_files(files);
    let mut roots = collect_root_calls(files);
    let visible_everywhere =
        graph.find_reachable(roots.remove(&ConstVisibility::Any).unwrap_or_default(), &HashSet::new());
    let mut visibilities: HashMap<usize, Vec<&ConstVisibility>> = HashMap::new();
    for (visibility, calls) in &roots {
        graph
            .find_reachable(calls.clone(), &visible_everywhere)
            .into_iter()
            .for_each(|index| visibilities.entry(index).or_default().push(visibility));
    }
    let to_compile_time = |visibilities: Vec<&ConstVisibility>| {
        let name = |visibility: &&ConstVisibility| {
            if let ConstVisibility::Test(name) = visibility { Some(name.clone()) } else { None }
        };
        match visibilities.len() {
            ..=MAX_OBSERVING_TESTS => CompileTime::ForTests {
                names: visibilities.iter().filter_map(name).collect(),
                doctests: visibilities.contains(&&ConstVisibility::Doctest),
            },
            _ => CompileTime::ForAnyCode,
        }
    };
    let found = visibilities.into_iter().map(|(index, visibilities)| (index, to_compile_time(visibilities)));
    let found = found.chain(visible_everywhere.into_iter().map(|index| (index, CompileTime::ForAnyCode)));
    let location = |candidate: &ConstCandidate<'_>| Some((candidate.file, candidate.function.body?.end));
    found.filter_map(|(index, compile_time)| Some((location(&graph.candidates[index])?, compile_time))).collect()
}

struct ConstCallGraph<'a> {
    candidates: Vec<ConstCandidate<'a>>,
    by_name: HashMap<&'a str, Vec<usize>>,
    types: HashSet<&'a str>,
}

impl<'a> ConstCallGraph<'a> {
    fn from_files(files: &'a [ModuleFile]) -> ConstCallGraph<'a> {
        let mut graph =
            ConstCallGraph { candidates: Vec::new(), by_name: HashMap::new(), types: collect_unambiguous_types(files) };
        for (file, module_file) in files.iter().enumerate() {
            let items = module_file.parsed.items.functions.iter().filter(|item| item.kind == UnitKind::Function);
            let signatures: HashMap<u32, &Signature> = items.map(|item| (item.span.end, &item.signature)).collect();
            for function in &module_file.parsed.scan.const_functions {
                let signature = function.body.and_then(|body| signatures.get(&body.end).copied());
                graph.by_name.entry(&function.name).or_default().push(graph.candidates.len());
                graph.candidates.push(ConstCandidate { file, function, signature });
            }
        }
        graph
    }

    /// Returns the candidates that are reachable from the calls in `worklist`, without entering those in `excluded`.
    fn find_reachable(&self, mut worklist: Vec<CallSite>, excluded: &HashSet<usize>) -> HashSet<usize> {
        let (mut visited, mut reached) = (HashSet::new(), HashSet::new());
        while let Some(call) = worklist.pop() {
            let named = self.by_name.get(call.name.as_str()).filter(|_| visited.insert(call.clone()));
            for &index in named.into_iter().flatten() {
                let ConstCandidate { function, signature, .. } = self.candidates[index];
                if excluded.contains(&index) || !may_call(&call, signature, &self.types) || !reached.insert(index) {
                    continue;
                }
                worklist.extend(function.calls.iter().map(|call| {
                    match (&call.call_form, signature.and_then(get_owner_name)) {
                        (CallForm::Qualifier(qualifier), Some(owner)) if qualifier == "Self" => {
                            CallSite { name: call.name.clone(), call_form: CallForm::Qualifier(owner.to_owned()) }
                        }
                        _ => call.clone(),
                    }
                }));
            }
        }
        reached
    }
}

fn collect_root_calls<'a>(files: &'a [ModuleFile]) -> BTreeMap<ConstVisibility, Vec<CallSite>> {
    let mut evaluates: HashMap<&str, bool> = HashMap::new();
    for definition in files.iter().flat_map(|file| &file.parsed.scan.macros) {
        *evaluates.entry(&definition.name).or_default() |= definition.evaluates_arguments;
    }
    let mut roots: BTreeMap<ConstVisibility, Vec<CallSite>> = BTreeMap::new();
    let referenced_names = |file: &'a ModuleFile| {
        let ParsedFile { scan, items, .. } = &file.parsed;
        scan.called_names.iter().chain(items.declarations.imports.values().filter_map(|path| path.last()))
    };
    let referenced_names: HashSet<&String> = files.iter().flat_map(referenced_names).collect();
    for ParsedFile { scan, items, .. } in files.iter().map(|file| &file.parsed) {
        let in_macros = scan.macro_calls.iter().filter(|(name, ..)| evaluates.get(name.as_str()) != Some(&false));
        let in_constants = scan.constant_calls.iter().map(|(visibility, call)| (visibility, call));
        for (visibility, call) in in_macros.map(|(_, visibility, call)| (visibility, call)).chain(in_constants) {
            // If other code calls a test function, that code can observe the test's constants.
            let is_called = matches!(visibility, ConstVisibility::Test(name) if referenced_names.contains(name) || scan.passed_names.contains(name));
            roots
                .entry(if is_called { ConstVisibility::Any } else { visibility.clone() })
                .or_default()
                .push(call.clone());
        }
        // A function that is imported under an alias may be called through that alias.
        let imports = items.declarations.imports.iter();
        let renamed = imports.filter_map(|(name, path)| path.last().filter(|original| *original != name));
        let renamed = renamed.map(|original| CallSite { name: original.clone(), call_form: CallForm::Unqualified });
        roots.entry(ConstVisibility::Any).or_default().extend(renamed);
    }
    roots
}

/// Returns the type names that are never aliased, so that `Name::function` identifies the owner.
fn collect_unambiguous_types(files: &[ModuleFile]) -> HashSet<&str> {
    const STANDARD_TYPES: &str =
        "Vec String Option Mutex RwLock Cell RefCell OnceLock LazyLock Duration AtomicBool AtomicUsize";
    let declarations = || files.iter().map(|file| &file.parsed.items.declarations);
    let definitions = || declarations().flat_map(|declared| &declared.types);
    let mut types: HashSet<&str> =
        definitions().map(|definition| definition.name.as_str()).chain(STANDARD_TYPES.split(' ')).collect();
    for alias in definitions().filter(|definition| matches!(definition.shape, crate::types::TypeShape::Alias(_))) {
        types.remove(alias.name.as_str());
    }
    for (name, _) in
        declarations().flat_map(|declared| &declared.imports).filter(|(name, path)| path.last() != Some(name))
    {
        types.remove(name.as_str());
    }
    types
}

fn get_owner_name(signature: &Signature) -> Option<&str> {
    match &signature.owner.as_ref()?.ty {
        Ty::Named(path, _) => path.last().map(String::as_str),
        _ => None,
    }
}

fn may_call(call: &CallSite, callee: Option<&Signature>, types: &HashSet<&str>) -> bool {
    let Some(callee) = callee else { return true };
    match &call.call_form {
        CallForm::Unknown => true,
        CallForm::Unqualified => callee.owner.is_none(),
        CallForm::Receiver => callee.has_receiver,
        CallForm::Qualifier(qualifier) if types.contains(qualifier.as_str()) => {
            get_owner_name(callee).is_some_and(|owner| owner == qualifier || !types.contains(owner))
        }
        CallForm::Qualifier(_) => true,
    }
}
