//! The symbol table of the workspace's types, functions and constants.

use super::{Declarations, Fields, ImplContext, Signature, Ty, TypeDefinition, TypeShape, stdlib};
use camino::Utf8Path;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// Maximum depth of alias expansion. It terminates cyclic aliases.
const MAX_ALIAS_DEPTH: u32 = 6;

pub struct SymbolTable<'a> {
    files: Vec<FileEntry<'a>>,
    /// Each definition, with resolved field types, and the index of its file.
    pub(super) types: Vec<(usize, TypeDefinition)>,
    type_names: NameMap<usize>,
    constants: NameMap<Ty>,
    free_functions: NameMap<usize>,
    /// The signatures, with resolved types.
    pub(super) functions: Vec<Signature>,
    /// Keyed by type index and method name. `None` if several methods with different signatures share the key.
    methods: HashMap<(usize, String), Option<usize>>,
    pub(super) functions_by_name: HashMap<String, Vec<usize>>,
    /// The names for which at least one function may have a side effect.
    pub(super) impure_functions: HashSet<String>,
}

struct FileEntry<'a> {
    package: &'a str,
    module: String,
    declarations: &'a Declarations,
}

/// The context in which a type name is resolved.
#[derive(Clone, Copy)]
pub struct TypeScope<'a> {
    pub file: usize,
    pub owner: Option<&'a ImplContext>,
    pub parameters: &'a [String],
}

impl<'a> TypeScope<'a> {
    pub fn from_signature(file: usize, signature: &'a Signature) -> TypeScope<'a> {
        TypeScope { file, owner: signature.owner.as_deref(), parameters: &signature.parameters }
    }
}

/// Maps a name in a file, module or package to its value, or to `None` if the name is ambiguous there.
struct NameMap<T>(HashMap<(Namespace, String), Option<T>>);

#[derive(PartialEq, Eq, Hash)]
enum Namespace {
    File(usize),
    Module(String, String),
    Package(String),
}

impl<T: Clone + PartialEq> NameMap<T> {
    fn insert(&mut self, files: &[FileEntry<'_>], file: usize, name: &str, value: T) {
        let package = to_crate_name(files[file].package);
        let module = Namespace::Module(package.clone(), files[file].module.clone());
        for namespace in [Namespace::File(file), module, Namespace::Package(package)] {
            let existing = self.0.entry((namespace, name.to_owned())).or_insert_with(|| Some(value.clone()));
            existing.take_if(|existing| *existing != value);
        }
    }

    /// The imports in `path` must already be expanded.
    fn lookup(&self, files: &[FileEntry<'_>], file: usize, path: &[String]) -> Option<&T> {
        let (name, qualifiers) = path.split_last()?;
        let lookup_in = |namespace| self.0.get(&(namespace, name.clone()));
        let own_crate = to_crate_name(files[file].package);
        let found = match qualifiers {
            [] => lookup_in(Namespace::File(file)).or_else(|| {
                stdlib::resolve_type_name(&[], name).is_none().then(|| lookup_in(Namespace::Package(own_crate)))?
            }),
            [first, ..] => {
                let module = &qualifiers[qualifiers.len() - 1];
                let is_relative = matches!(first.as_str(), "crate" | "super" | "self");
                lookup_in(Namespace::Module(first.clone(), module.clone()))
                    .or_else(|| lookup_in(Namespace::Package(first.clone())))
                    .or_else(|| lookup_in(Namespace::Module(own_crate.clone(), module.clone())))
                    .or_else(|| is_relative.then(|| lookup_in(Namespace::Package(own_crate)))?)
            }
        };
        found?.as_ref()
    }
}

fn to_crate_name(package: &str) -> String {
    package.replace('-', "_")
}

fn get_module_name(path: &Utf8Path) -> String {
    match path.file_stem().unwrap_or_default() {
        "lib" | "main" => "crate",
        "mod" => path.parent().and_then(Utf8Path::file_name).unwrap_or_default(),
        stem => stem,
    }
    .to_owned()
}

impl<'a> SymbolTable<'a> {
    /// `files` yields the path, package name and declarations of each file.
    pub fn new(files: impl Iterator<Item = (&'a Utf8Path, &'a str, &'a Declarations)>) -> SymbolTable<'a> {
        let file = |(path, package, declarations)| FileEntry { package, module: get_module_name(path), declarations };
        let mut table = SymbolTable {
            files: files.map(file).collect(),
            types: Vec::new(),
            type_names: NameMap(HashMap::new()),
            constants: NameMap(HashMap::new()),
            free_functions: NameMap(HashMap::new()),
            functions: Vec::new(),
            methods: HashMap::new(),
            functions_by_name: HashMap::new(),
            impure_functions: HashSet::new(),
        };
        let mut types_by_name: HashMap<_, Vec<usize>> = HashMap::new();
        for (file, declared) in table.files.iter().enumerate() {
            for definition in &declared.declarations.types {
                table.type_names.insert(&table.files, file, &definition.name, table.types.len());
                types_by_name.entry((declared.package, definition.name.clone())).or_default().push(table.types.len());
                table.types.push((file, definition.clone()));
            }
        }
        (0..table.types.len()).for_each(|id| table.resolve_fields(id));
        (0..table.files.len()).for_each(|file| table.add_members(file, &types_by_name));
        table.impure_functions = table.find_impure_functions();
        table
    }

    fn resolve_fields(&mut self, id: usize) {
        let (file, definition) = &self.types[id];
        let scope = TypeScope { file: *file, owner: None, parameters: &definition.parameters };
        let resolve = |fields: &Fields| {
            let fields = fields.as_ref()?.iter();
            Some(fields.map(|(name, ty)| (name.clone(), self.resolve_type(ty, scope))).collect())
        };
        self.types[id].1.shape = match &definition.shape {
            TypeShape::Struct(fields) => TypeShape::Struct(resolve(fields)),
            TypeShape::Enum(variants) => {
                TypeShape::Enum(variants.iter().map(|(name, fields)| (name.clone(), resolve(fields))).collect())
            }
            TypeShape::Alias(_) => return,
        };
    }

    /// `types_by_name` maps a package and a type name to the indices of all matching definitions.
    fn add_members(&mut self, file: usize, types_by_name: &HashMap<(&'a str, String), Vec<usize>>) {
        let declarations = self.files[file].declarations;
        for owner in &declarations.implementations {
            let ty = self.resolve_type(&owner.ty, TypeScope { file, owner: None, parameters: &owner.parameters });
            let Some(implemented) = owner.trait_name.as_ref().filter(|name| *name != "Default" || !owner.is_bounded)
            else {
                continue;
            };
            let target = match ty {
                Ty::Defined(id, _) => vec![id],
                // One `impl` may apply to several types with the same name, of which a `cfg` selects one.
                Ty::Foreign(name) if !declarations.imports.contains_key(&name) => {
                    types_by_name.get(&(self.files[file].package, name)).cloned().unwrap_or_default()
                }
                _ => Vec::new(),
            };
            target.into_iter().for_each(|id| self.types[id].1.traits.push(implemented.clone()));
        }
        for (name, ty) in &declarations.constants {
            let ty = self.resolve_type(ty, TypeScope { file, owner: None, parameters: &[] });
            self.constants.insert(&self.files, file, name, ty);
        }
        for unresolved in &declarations.functions {
            let (signature, id) = (self.resolve_signature(file, unresolved), self.functions.len());
            match signature.owner.as_ref().map(|owner| owner.ty.strip_references()) {
                Some(Ty::Defined(owner, _)) => {
                    let existing = self.methods.entry((*owner, signature.name.clone())).or_insert(Some(id));
                    let differs = |existing: &Signature| {
                        existing.inputs != signature.inputs || existing.output != signature.output
                    };
                    existing.take_if(|existing| self.functions.get(*existing).is_some_and(differs));
                }
                Some(_) => {}
                None => self.free_functions.insert(&self.files, file, &signature.name, id),
            }
            self.functions_by_name.entry(signature.name.clone()).or_default().push(id);
            self.functions.push(signature);
        }
    }

    pub fn resolve_signature(&self, file: usize, unresolved: &Signature) -> Signature {
        let scope = TypeScope::from_signature(file, unresolved);
        let owner =
            |owner: &ImplContext| Arc::new(ImplContext { ty: self.resolve_type(&owner.ty, scope), ..owner.clone() });
        Signature {
            file,
            owner: scope.owner.map(owner),
            inputs: unresolved.inputs.iter().map(|input| self.resolve_type(input, scope)).collect(),
            output: self.resolve_type(&unresolved.output, scope),
            ..unresolved.clone()
        }
    }

    pub fn resolve_type(&self, ty: &Ty, scope: TypeScope<'_>) -> Ty {
        self.resolve_with_depth(ty, scope, MAX_ALIAS_DEPTH)
    }

    fn resolve_with_depth(&self, ty: &Ty, scope: TypeScope<'_>, depth: u32) -> Ty {
        let resolved = ty.map_parts(|part| self.resolve_with_depth(part, scope, depth));
        let Ty::Named(path, arguments) = resolved else { return resolved };
        let foreign = Ty::Foreign(path.join("::"));
        let (Some(first), Some(depth)) = (path.first(), depth.checked_sub(1)) else { return foreign };
        if let Some(owner) = scope.owner.filter(|_| first == "Self") {
            let associated =
                |name: &String| owner.associated_types.iter().find(|(existing, _)| existing == name).map(|(_, ty)| ty);
            let target = path.get(1).map_or(Some(&owner.ty), associated);
            // `DoubleEndedIterator` and similar traits inherit `Item` from the type's `Iterator` impl.
            let inherited = || {
                let next = self.find_method(&self.resolve_with_depth(&owner.ty, scope, depth), "next")?;
                (path[1] == "Item" && next.output.std_name() == "Option").then(|| next.output.get_part(0).clone())
            };
            let target = target.map(|target| self.resolve_with_depth(target, scope, depth)).or_else(inherited);
            return target.unwrap_or(Ty::Parameter(path.join("::")));
        }
        if scope.parameters.contains(first) || scope.owner.is_some_and(|owner| owner.parameters.contains(first)) {
            return Ty::Parameter(path.join("::"));
        }
        let path = self.expand_imports(scope.file, &path);
        let Some(&id) = self.type_names.lookup(&self.files, scope.file, &path) else {
            let name = &path[path.len() - 1];
            return stdlib::resolve_type_name(&path[..path.len() - 1], name)
                .map_or(foreign, |std| stdlib::instantiate_type(std, arguments));
        };
        let (file, definition) = &self.types[id];
        match &definition.shape {
            TypeShape::Alias(target) => {
                let scope = TypeScope { file: *file, owner: None, parameters: &definition.parameters };
                let target = self.resolve_with_depth(target, scope, depth);
                substitute_parameters(&target, &definition.parameters, &arguments, &foreign)
            }
            _ => Ty::Defined(id, arguments),
        }
    }

    fn expand_imports(&self, file: usize, path: &[String]) -> Vec<String> {
        let is_defined_in_file = |name: &String| self.type_names.0.contains_key(&(Namespace::File(file), name.clone()));
        let first = path.first().filter(|first| !is_defined_in_file(first));
        match first.and_then(|first| self.files[file].declarations.imports.get(first)) {
            Some(imported) => [imported, &path[1..]].concat(),
            None => path.to_vec(),
        }
    }

    /// Whether the unqualified `name` resolves to `ty` in `file`.
    pub fn is_nameable(&self, file: usize, name: &str, ty: &Ty) -> bool {
        let declarations = self.files[file].declarations;
        let is_defined_in_file = matches!(ty, Ty::Defined(id, _) if self.types[*id].0 == file);
        let named = self.resolve_type(
            &Ty::Named(vec![name.to_owned()], ty.parts().to_vec()),
            TypeScope { file, owner: None, parameters: &[] },
        );
        (is_defined_in_file || declarations.imports.contains_key(name)) && named == *ty
    }

    pub fn get_definition(&self, id: usize) -> &TypeDefinition {
        &self.types[id].1
    }

    pub fn find_constant_type(&self, file: usize, path: &[String]) -> Option<&Ty> {
        let find = |path: &[String]| self.constants.lookup(&self.files, file, &self.expand_imports(file, path));
        find(path).or_else(|| find(&path[path.len().checked_sub(1)?..]))
    }

    pub fn find_free_function(&self, file: usize, path: &[String]) -> Option<&Signature> {
        let id = self.free_functions.lookup(&self.files, file, &self.expand_imports(file, path))?;
        Some(&self.functions[*id])
    }

    pub fn find_method(&self, owner: &Ty, name: &str) -> Option<&Signature> {
        let Ty::Defined(id, _) = owner else { return None };
        Some(&self.functions[(*self.methods.get(&(*id, name.to_owned()))?)?])
    }

    /// Returns at most `MAX_RESULTS` workspace functions named `name`, regardless of their owner.
    pub fn find_functions_by_name(&self, name: &str) -> impl Iterator<Item = &Signature> {
        const MAX_RESULTS: usize = 32;
        self.functions_by_name.get(name).into_iter().flatten().take(MAX_RESULTS).map(|id| &self.functions[*id])
    }

    /// Returns the type of the field `name` of the struct `owner`, or of its `variant` if `owner` is an enum.
    pub fn find_field_type(&self, owner: &Ty, variant: &str, name: &str) -> Ty {
        let (id, arguments) = match (owner, variant) {
            (Ty::Defined(id, arguments), _) => (*id, arguments),
            (Ty::Std("Option" | "Result", _), "Some" | "Ok") | (Ty::Std("Range", _), _) => return owner.get_part(0),
            (Ty::Std("Result", _), "Err") => return owner.get_part(1),
            (Ty::Tuple(_), _) => return name.parse().map_or(Ty::Unknown, |index| owner.get_part(index)),
            _ => return Ty::Unknown,
        };
        let definition = self.get_definition(id);
        let fields = match &definition.shape {
            TypeShape::Struct(fields) => fields.as_ref(),
            TypeShape::Enum(variants) => {
                variants.iter().find(|(existing, _)| existing == variant).and_then(|(_, fields)| fields.as_ref())
            }
            TypeShape::Alias(_) => None,
        };
        let field = fields.into_iter().flatten().find(|(existing, _)| existing == name);
        field.map_or(Ty::Unknown, |(_, ty)| substitute_parameters(ty, &definition.parameters, arguments, &Ty::Unknown))
    }
}

/// Replaces each type parameter in `names` by the corresponding entry of `arguments`, and any other by `fallback`.
pub fn substitute_parameters(ty: &Ty, names: &[String], arguments: &[Ty], fallback: &Ty) -> Ty {
    match ty {
        Ty::Parameter(name) => names
            .iter()
            .position(|existing| existing == name)
            .and_then(|index| arguments.get(index))
            .unwrap_or(fallback)
            .clone(),
        _ => ty.map_parts(|part| substitute_parameters(part, names, arguments, fallback)),
    }
}
