//! Infers the types of function calls, method calls and macro calls.

use super::pass::{InferenceMode, InferencePass, get_last_segment, is_fallible};
use crate::syntax::body::{Kind, MacroFamily, NodeId};
use crate::types::table::substitute_parameters;
use crate::types::{Signature, Ty, is_constructor, stdlib};

impl<'a> InferencePass<'a, '_> {
    pub(super) fn infer_call(&mut self, id: NodeId, callee: NodeId, arguments: &[NodeId], expected: &Ty) -> Ty {
        self.infer_unconstrained(callee);
        let path = if let Kind::Path(path) = &self.body[callee].kind { &path[..] } else { &[] };
        let (name, qualifiers) = (get_last_segment(path), &path[..path.len().saturating_sub(1)]);
        if is_constructor(path) {
            let ty = self.resolve_constructor(path).unify(expected);
            let field = |index: usize| self.table.find_field_type(&ty, name, &index.to_string());
            let fields: Vec<Ty> = (0..arguments.len()).map(field).collect();
            let first = self.infer_arguments(arguments, fields).into_iter().next().unwrap_or_default();
            return match name {
                "Some" => first.wrap_in("Option"),
                "Ok" => Ty::Std("Result", vec![first, Ty::Unknown]),
                _ => ty,
            };
        }
        let owner = if qualifiers.is_empty() { Ty::Unknown } else { self.resolve_path(qualifiers) };
        let function =
            self.table.find_method(&owner, name).or_else(|| self.table.find_free_function(self.scope.file, path));
        if let Some(signature) = function {
            return self.infer_resolved_call(id, signature, &owner, arguments, 0);
        }
        let first = self.infer_arguments(arguments, Vec::new()).into_iter().next().unwrap_or_default();
        match name {
            _ if stdlib::is_diverging(name) => Ty::Never,
            "min" | "max" if qualifiers.last().is_none_or(|module| module == "cmp") => first,
            "replace" | "take" if matches!(first, Ty::Reference(true, _)) => first.get_part(0),
            "size_of" | "align_of" | "size_of_val" => Ty::USIZE,
            "default" | "from" if matches!(owner, Ty::Defined(..)) => owner,
            _ if matches!(owner, Ty::Std(..)) => stdlib::infer_associated_function(owner, name, &first),
            _ => Ty::Unknown,
        }
    }

    fn infer_arguments(&mut self, arguments: &[NodeId], expected: Vec<Ty>) -> Vec<Ty> {
        let mut expected = expected.into_iter();
        arguments.iter().map(|argument| self.infer_node(*argument, expected.next().unwrap_or_default())).collect()
    }

    fn infer_resolved_call(
        &mut self,
        id: NodeId,
        callee: &'a Signature,
        owner: &Ty,
        arguments: &[NodeId],
        receiver_count: usize,
    ) -> Ty {
        self.typing.callees.insert(id, callee);
        let owner_arguments = callee.owner.iter().flat_map(|owner| owner.ty.strip_references().parts());
        let names: Vec<String> =
            owner_arguments.map(|ty| if let Ty::Parameter(name) = ty { name.clone() } else { String::new() }).collect();
        let instantiate = |ty: &Ty| substitute_parameters(ty, &names, owner.parts(), &Ty::Unknown);
        let input = |ty: &Ty| if ty.contains(&|part| *part == Ty::ImplTrait) { Ty::Unknown } else { instantiate(ty) };
        self.infer_arguments(arguments, callee.inputs.iter().skip(receiver_count).map(input).collect());
        if callee.is_async { instantiate(&callee.output).wrap_in("Future") } else { instantiate(&callee.output) }
    }

    pub(super) fn infer_method_call(&mut self, id: NodeId, receiver: NodeId, name: &str, arguments: &[NodeId]) -> Ty {
        let ty = self.infer_unconstrained(receiver);
        let target = ty.auto_deref();
        if let Some(signature) = self.table.find_method(target, name).filter(|signature| signature.has_receiver) {
            return self.infer_resolved_call(id, signature, target, arguments, 1);
        }
        let mut last = Ty::Unknown;
        for (index, argument) in arguments.iter().enumerate() {
            let expected = stdlib::infer_argument_type(&ty, name, index);
            last = self.infer_closure(*argument, expected.clone()).unwrap_or_else(|| {
                let takes_function = !matches!(name, "unwrap_or" | "insert" | "set") && stdlib::consumes_receiver(name);
                self.infer_node(*argument, if takes_function && !target.is_number() { Ty::Unknown } else { expected })
            });
        }
        if name == "push" && target.std_name() == "Vec" {
            self.refine_local(receiver, &last.clone().wrap_in("Vec"));
        }
        let is_std = matches!(target, Ty::Std(..) | Ty::Slice(_) | Ty::Array(..) | Ty::Pointer);
        if self.mode == InferenceMode::Declared && !is_std {
            return Ty::Unknown;
        }
        stdlib::infer_method_result(&ty, name, &last)
    }

    pub(super) fn infer_macro_call(
        &mut self,
        name: &str,
        family: MacroFamily,
        arguments: &[NodeId],
        expected: &Ty,
    ) -> Ty {
        match (family, arguments) {
            (MacroFamily::Matches, [value, arm]) => Ty::BOOL.unify(&self.infer_arms(*value, &[*arm], &Ty::Unknown)),
            (MacroFamily::Vec, _) => {
                self.infer_arguments(arguments, Vec::new()).into_iter().next().unwrap_or_default().wrap_in("Vec")
            }
            // The macro may declare a variable again with another type, so no declaration in scope is reliable.
            _ if !family.is_instrumented() && self.mode == InferenceMode::Declared => match (family, name) {
                (MacroFamily::Panic, _) => Ty::Never,
                (_, "cfg") => Ty::BOOL,
                _ => Ty::Unknown,
            },
            _ => {
                let first = self.infer_arguments(arguments, Vec::new()).into_iter().next().unwrap_or_default();
                match (family, name) {
                    (MacroFamily::Panic, _) => Ty::Never,
                    (MacroFamily::Try, _) if is_fallible(&first) => first.get_part(0),
                    (_, "format") => Ty::from_name("String"),
                    (_, "cfg") => Ty::BOOL,
                    _ => expected.clone(),
                }
            }
        }
    }
}
