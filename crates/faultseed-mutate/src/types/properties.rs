//! Semantic properties of types and functions: implemented traits, drop behavior and purity.

use super::{Signature, SymbolTable, Ty, TypeShape, stdlib};
use std::collections::{HashMap, HashSet};

impl SymbolTable<'_> {
    pub fn implements_trait(&self, ty: &Ty, name: &str) -> bool {
        matches!(ty, Ty::Defined(id, _) if self.get_definition(*id).traits.iter().any(|trait_name| trait_name == name))
    }

    pub fn is_copy(&self, ty: &Ty) -> bool {
        let are_parts_copy = || ty.parts().iter().all(|part| self.is_copy(part));
        match ty {
            Ty::Reference(mutable, _) => !mutable,
            Ty::Pointer | Ty::Never => true,
            Ty::Tuple(_) | Ty::Array(..) | Ty::Std("Option" | "Result", _) => are_parts_copy(),
            Ty::Std(name, _) => {
                ty.is_scalar() || matches!(*name, "bool" | "Ordering" | "Instant" | "NonNull" | "NonZero")
            }
            _ => self.implements_trait(ty, "Copy") && are_parts_copy(),
        }
    }

    pub fn has_default(&self, ty: &Ty) -> bool {
        let do_parts_have_default = || ty.parts().iter().all(|part| self.has_default(part));
        match ty {
            Ty::Reference(false, inner) => matches!(**inner, Ty::Slice(_) | Ty::Std("str", _)),
            Ty::Tuple(_) | Ty::Std("Box" | "Rc" | "Arc" | "Cell" | "RefCell" | "Mutex" | "RwLock" | "Range", _) => {
                do_parts_have_default()
            }
            Ty::Std("HashMap", parts) => parts.len() == 2,
            Ty::Std("HashSet", parts) => parts.len() == 1,
            Ty::Std(name, _) => {
                ty.is_scalar()
                    || stdlib::is_collection(name)
                    || matches!(*name, "bool" | "String" | "Option" | "PathBuf" | "OsString" | "CString")
            }
            Ty::Defined(..) => {
                self.implements_trait(ty, "Default")
                    && (self.find_method(ty, "default").is_some() || do_parts_have_default())
            }
            _ => false,
        }
    }

    /// Whether dropping a value of type `ty` has an observable side effect other than freeing memory. Returns `None` if
    /// the type is unknown.
    pub fn has_significant_drop(&self, ty: &Ty) -> Option<bool> {
        let mut is_unknown = false;
        let is_significant = self.search_type(ty, &mut HashSet::new(), &mut |part| match part {
            Ty::Reference(..) | Ty::Std("Iterator", _) => Some(false),
            Ty::Std(name, _) if stdlib::has_significant_drop(name) => Some(true),
            Ty::Foreign(_) | Ty::Parameter(_) | Ty::DynTrait(_) => Some(true),
            Ty::Unknown | Ty::ImplTrait => {
                is_unknown = true;
                Some(false)
            }
            _ => self.implements_trait(part, "Drop").then_some(true),
        });
        (is_significant || !is_unknown).then_some(is_significant)
    }

    /// Whether `ty` and all types in it are standard values, or derive the trait `name`.
    pub fn is_derived_recursively(&self, ty: &Ty, name: &str) -> bool {
        !self.search_type(ty, &mut HashSet::new(), &mut |part| match part {
            Ty::Defined(id, _) => {
                (!self.get_definition(*id).derives.iter().any(|derive| derive == name)).then_some(true)
            }
            _ => (!part.is_std_value()).then_some(true),
        })
    }

    /// Whether no other function of the same type has the name of `function`, as under another `cfg` or in a trait.
    pub fn has_single_definition(&self, function: &Signature) -> bool {
        let get_owner_id = |signature: &Signature| match signature.owner.as_ref()?.ty.strip_references() {
            Ty::Defined(id, _) => Some(*id),
            _ => None,
        };
        let namesakes = self.functions_by_name.get(&function.name).into_iter().flatten().map(|id| &self.functions[*id]);
        // `find_free_function` already rejects an ambiguous name.
        function.owner.is_none() || namesakes.filter(|other| get_owner_id(other) == get_owner_id(function)).count() == 1
    }

    /// Whether comparison, indexing and arithmetic on `ty` probably run no user-defined code.
    pub fn has_builtin_operators(&self, ty: &Ty) -> bool {
        !self.search_type(ty, &mut HashSet::new(), &mut |part| match part {
            Ty::Unknown | Ty::ImplTrait | Ty::Foreign(_) | Ty::Parameter(_) | Ty::DynTrait(_) => Some(true),
            _ => {
                let names = ["eq", "cmp", "partial_cmp", "index", "add", "sub", "mul", "div", "not", "bitand", "bitor"];
                names.iter().any(|name| self.find_method(part, name).is_some()).then_some(true)
            }
        })
    }

    /// Searches `ty`, its type arguments and its fields. `classify` returns `None` to descend into a type.
    fn search_type(
        &self,
        ty: &Ty,
        visited: &mut HashSet<usize>,
        classify: &mut dyn FnMut(&Ty) -> Option<bool>,
    ) -> bool {
        const MAX_DEFINITIONS: usize = 64;
        if let Some(result) = classify(ty) {
            return result;
        }
        if ty.parts().iter().any(|part| self.search_type(part, visited, classify)) {
            return true;
        }
        let Ty::Defined(id, _) = ty else { return false };
        if !visited.insert(*id) {
            return false;
        }
        let fields: Vec<&(String, Ty)> = match &self.get_definition(*id).shape {
            TypeShape::Struct(fields) => fields.iter().flatten().collect(),
            TypeShape::Enum(variants) => variants.iter().flat_map(|(_, fields)| fields.iter().flatten()).collect(),
            TypeShape::Alias(_) => Vec::new(),
        };
        // The type arguments were searched above, so the parameters that they instantiate can be ignored.
        let without_parameters = |ty: &Ty| super::table::substitute_parameters(ty, &[], &[], &Ty::UNIT);
        visited.len() > MAX_DEFINITIONS
            || fields.iter().any(|(_, field)| self.search_type(&without_parameters(field), visited, classify))
    }

    /// Whether every workspace function named `name`, or else the standard function of that name, is pure.
    pub fn is_pure_function(&self, name: &str) -> bool {
        if self.functions_by_name.contains_key(name) {
            !self.impure_functions.contains(name)
        } else {
            stdlib::is_pure_function(name)
        }
    }

    /// Whether `Default::default()` for `ty` may call the function `name`, directly or transitively.
    pub fn is_called_by_default(&self, ty: &Ty, name: &str) -> bool {
        let (mut visited, mut worklist) = (HashSet::new(), vec!["default"]);
        while let Some(caller) = worklist.pop() {
            let Some(signature) = self.find_method(ty, caller) else { continue };
            worklist.extend(signature.calls.iter().map(String::as_str).filter(|callee| visited.insert(*callee)));
        }
        name == "default" || visited.contains(name)
    }

    pub(super) fn find_impure_functions(&self) -> HashSet<String> {
        let mut callers: HashMap<&str, Vec<&str>> = HashMap::new();
        let mut worklist = Vec::new();
        for function in &self.functions {
            // A name may also refer to a standard method, and a function's own name to the method that it delegates to.
            let is_external = |name: &String| {
                !self.functions_by_name.contains_key(name) || stdlib::has_side_effect(name) || *name == function.name
            };
            let calls_external = function.calls.iter().any(|name| is_external(name) && !stdlib::is_pure_function(name));
            if !function.is_locally_pure || calls_external || stdlib::has_side_effect(&function.name) {
                worklist.push(function.name.as_str());
            }
            function.calls.iter().for_each(|callee| callers.entry(callee).or_default().push(&function.name));
        }
        let mut impure = HashSet::new();
        while let Some(name) = worklist.pop() {
            if impure.insert(name.to_owned()) {
                worklist.extend(callers.get(name).into_iter().flatten());
            }
        }
        impure
    }
}
