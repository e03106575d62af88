//! Lowers type syntax to unresolved [`Ty`] values.

use super::tokens::{get_last_segment, get_segments};
use crate::types::Ty;
use quote::ToTokens;
use syn::{GenericArgument, PathArguments, ReturnType, Type};

pub fn lower_type(syn_type: &Type) -> Ty {
    match syn_type {
        Type::Path(path) if path.qself.is_none() => {
            let arguments = match path.path.segments.last().map(|segment| &segment.arguments) {
                Some(PathArguments::AngleBracketed(arguments)) => lower_type_arguments(arguments),
                _ => Vec::new(),
            };
            Ty::Named(get_segments(&path.path), arguments)
        }
        Type::Reference(reference) => {
            Ty::Reference(reference.mutability.is_some(), Box::new(lower_type(&reference.elem)))
        }
        Type::Slice(slice) => Ty::Slice(Box::new(lower_type(&slice.elem))),
        Type::Array(array) => Ty::Array(Box::new(lower_type(&array.elem)), array.len.to_token_stream().to_string()),
        Type::Tuple(tuple) => Ty::Tuple(tuple.elems.iter().map(lower_type).collect()),
        Type::Paren(inner) => lower_type(&inner.elem),
        Type::Group(inner) => lower_type(&inner.elem),
        Type::Ptr(pointer) if !matches!(*pointer.elem, Type::Slice(_) | Type::TraitObject(_)) => Ty::Pointer,
        Type::Ptr(_) | Type::FnPtr(_) => Ty::Named(Vec::new(), Vec::new()).into_reference(false),
        Type::Never(_) => Ty::Never,
        Type::ImplTrait(_) => Ty::ImplTrait,
        Type::TraitObject(object) => Ty::DynTrait(match object.bounds.first() {
            Some(syn::TypeParamBound::Trait(bound)) => get_last_segment(&bound.path),
            _ => String::new(),
        }),
        Type::Infer(_) => Ty::Unknown,
        _ => Ty::Named(Vec::new(), Vec::new()),
    }
}

pub fn lower_type_arguments(arguments: &syn::AngleBracketedGenericArguments) -> Vec<Ty> {
    let lower_argument = |argument: &GenericArgument| match argument {
        GenericArgument::Type(argument) => Some(lower_type(argument)),
        GenericArgument::Const(_) => Some(Ty::UNIT),
        _ => None,
    };
    arguments.args.iter().filter_map(lower_argument).collect()
}

pub fn lower_return_type(syn_type: &ReturnType) -> Option<Ty> {
    match syn_type {
        ReturnType::Default => None,
        ReturnType::Type(_, syn_type) => Some(lower_type(syn_type)),
    }
}

/// Whether the function is async, or has `impl Trait` anywhere in its return type.
pub fn has_opaque_return_type(signature: &syn::Signature) -> bool {
    let output = signature.output.to_token_stream().to_string();
    let mut words = output.split(|character: char| !character.is_alphanumeric() && character != '_');
    signature.asyncness.is_some() || words.any(|word| word == "impl")
}

/// Returns the names of the type and const parameters.
pub fn list_generic_parameters(generics: &syn::Generics) -> Vec<String> {
    let name = |parameter: &syn::GenericParam| match parameter {
        syn::GenericParam::Type(parameter) => Some(parameter.ident.to_string()),
        syn::GenericParam::Const(parameter) => Some(parameter.ident.to_string()),
        syn::GenericParam::Lifetime(_) => None,
    };
    generics.params.iter().filter_map(name).collect()
}

/// Returns the type parameters that have a `Default` bound.
pub fn list_default_bounded_parameters(generics: &syn::Generics) -> Vec<String> {
    let inline = generics.type_params().map(|parameter| (parameter.ident.to_string(), &parameter.bounds));
    let clauses =
        generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(|clause| match clause {
            syn::WherePredicate::Type(clause) => {
                Some((clause.bounded_ty.to_token_stream().to_string(), &clause.bounds))
            }
            _ => None,
        });
    let is_default = |bound: &syn::TypeParamBound| matches!(bound, syn::TypeParamBound::Trait(bound) if get_last_segment(&bound.path) == "Default");
    inline.chain(clauses).filter(|(_, bounds)| bounds.iter().any(is_default)).map(|(name, _)| name).collect()
}
