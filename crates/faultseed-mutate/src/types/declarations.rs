//! The types, functions and constants that a file declares.

use super::{Ty, stdlib};
use crate::syntax::body::{Body, Kind, MacroFamily};
use std::collections::HashMap;
use std::sync::Arc;

/// The non-test declarations of one file.
#[derive(Default)]
pub struct Declarations {
    pub types: Vec<TypeDefinition>,
    pub implementations: Vec<Arc<ImplContext>>,
    pub functions: Vec<Signature>,
    pub constants: Vec<(String, Ty)>,
    pub imports: HashMap<String, Vec<String>>,
}

#[derive(Clone)]
pub struct TypeDefinition {
    pub name: String,
    pub parameters: Vec<String>,
    pub derives: Vec<String>,
    /// The derived traits. `SymbolTable` adds the manually implemented ones.
    pub traits: Vec<String>,
    pub shape: TypeShape,
}

/// `None` for a unit struct or unit variant.
pub type Fields = Option<Vec<(String, Ty)>>;

#[derive(Clone)]
pub enum TypeShape {
    Struct(Fields),
    Enum(Vec<(String, Fields)>),
    Alias(Ty),
}

/// The `impl` block or trait that contains a function.
#[derive(Clone)]
pub struct ImplContext {
    pub ty: Ty,
    pub trait_name: Option<String>,
    pub parameters: Vec<String>,
    /// The type parameters that have a `Default` bound.
    pub default_bounded: Vec<String>,
    /// The `impl` has trait bounds, so it applies only to some type arguments.
    pub is_bounded: bool,
    pub associated_types: Vec<(String, Ty)>,
}

#[derive(Clone)]
pub struct Signature {
    pub name: String,
    /// The index of the defining file. It is 0 until the signature is resolved.
    pub file: usize,
    /// The byte offset of `name` in the file.
    pub name_offset: u32,
    pub owner: Option<Arc<ImplContext>>,
    pub parameters: Vec<String>,
    /// The type parameters that have a `Default` bound.
    pub default_bounded: Vec<String>,
    pub has_receiver: bool,
    /// The parameter types, starting with the receiver.
    pub inputs: Vec<Ty>,
    pub output: Ty,
    pub is_const: bool,
    pub is_async: bool,
    /// A parameter type contains a named lifetime.
    pub has_named_lifetimes: bool,
    /// The unqualified names of the functions and methods that the body calls.
    pub calls: Vec<String>,
    /// The body has no side effects, except possibly through its callees.
    pub is_locally_pure: bool,
}

impl Signature {
    pub fn is_generic(&self) -> bool {
        let has_generics = |owner: &ImplContext| owner.is_bounded || !owner.parameters.is_empty();
        !self.parameters.is_empty()
            || self.owner.as_deref().is_some_and(has_generics)
            || self.inputs.contains(&Ty::ImplTrait)
    }

    pub fn has_default_bound(&self, parameter: &str) -> bool {
        self.owner
            .iter()
            .flat_map(|owner| &owner.default_bounded)
            .chain(&self.default_bounded)
            .any(|name| name == parameter)
    }

    /// Computes `calls` and `is_locally_pure` from `body`.
    pub fn with_body(mut self, body: Option<&Body>) -> Signature {
        let Some(body) = body else { return self };
        let is_read_only = |input: &Ty| match input {
            Ty::Reference(mutable, _) => !mutable,
            Ty::Named(path, _) => path.len() == 1 && stdlib::find_primitive(&path[0]).is_some(),
            _ => false,
        };
        let is_generic = self.is_generic();
        self.is_locally_pure = self.inputs.iter().all(is_read_only) && !self.is_async;
        for node in &body.nodes {
            match &node.kind {
                Kind::Method { name, .. } => self.calls.push(name.clone()),
                Kind::Call { callee, .. } => match &body[*callee].kind {
                    Kind::Path(path) if is_constructor(path) => {}
                    Kind::Path(path) => self.calls.push(path.last().cloned().unwrap_or_default()),
                    _ => self.is_locally_pure = false,
                },
                Kind::Macro { family: MacroFamily::Matches | MacroFamily::Panic, .. } => {}
                Kind::Macro { .. } | Kind::Assign { .. } | Kind::Loop { .. } => self.is_locally_pure = false,
                Kind::Binary { operator, .. } if operator.is_assignment() || is_generic && operator.is_comparison() => {
                    self.is_locally_pure = false;
                }
                _ => {}
            }
        }
        self.calls.sort();
        self.calls.dedup();
        self
    }
}

/// Whether `path` names a tuple struct, a variant or a constant, based on its capitalization.
pub fn is_constructor(path: &[String]) -> bool {
    path.last().is_some_and(|name| name.starts_with(char::is_uppercase))
}
