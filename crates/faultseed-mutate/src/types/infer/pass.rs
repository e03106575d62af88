//! A single forward pass over a body that infers the type of each node from declarations.

use crate::syntax::body::{BinaryOp, Body, Kind, Literal, LocalId, LoopHead, NodeId, Pattern};
use crate::types::{Signature, SymbolTable, Ty, TypeScope, is_constructor, stdlib};
use std::collections::HashMap;

/// Maximum number of nodes in a type. Each call in a chain can double a type's size.
const MAX_TYPE_SIZE: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InferenceMode {
    /// Also guesses a type from its context, from the other operand, or from a method's name.
    Heuristic,
    /// Leaves a type unknown unless it follows from declarations.
    Declared,
}

pub struct TypeMap<'a> {
    types: Vec<Ty>,
    expected: Vec<Ty>,
    locals: Vec<Ty>,
    pub(super) callees: HashMap<NodeId, &'a Signature>,
}

impl<'a> TypeMap<'a> {
    /// The types in `signature` must be resolved.
    pub fn from_body(
        body: &Body,
        signature: &Signature,
        table: &'a SymbolTable<'a>,
        scope: TypeScope<'_>,
        mode: InferenceMode,
    ) -> TypeMap<'a> {
        let unknown_types = |count| vec![Ty::Unknown; count];
        let (types, expected) = (unknown_types(body.nodes.len()), unknown_types(body.nodes.len()));
        let typing = TypeMap { types, expected, locals: unknown_types(body.locals.len()), callees: HashMap::new() };
        let mut pass = InferencePass { body, table, scope, mode, return_type: signature.output.clone(), typing };
        body.parameters.iter().zip(&signature.inputs).for_each(|(pattern, ty)| pass.bind_pattern(pattern, ty.clone()));
        pass.infer_node(body.root(), signature.output.clone());
        pass.typing
    }

    pub fn ty(&self, id: NodeId) -> &Ty {
        &self.types[id.0 as usize]
    }

    /// Returns the type that the context of `id` requires, independently of the node itself.
    pub fn expected_type(&self, id: NodeId) -> &Ty {
        &self.expected[id.0 as usize]
    }

    pub fn local_type(&self, id: LocalId) -> &Ty {
        &self.locals[id.0 as usize]
    }

    /// Returns the workspace function that the call or method call `id` resolves to.
    pub fn callee(&self, id: NodeId) -> Option<&'a Signature> {
        self.callees.get(&id).copied()
    }
}

pub(super) struct InferencePass<'a, 'b> {
    pub body: &'b Body,
    pub table: &'a SymbolTable<'a>,
    pub scope: TypeScope<'b>,
    pub mode: InferenceMode,
    /// The return type of the innermost function or closure.
    pub return_type: Ty,
    pub typing: TypeMap<'a>,
}

impl<'a> InferencePass<'a, '_> {
    pub(super) fn infer_node(&mut self, id: NodeId, expected: Ty) -> Ty {
        let expected = if self.mode == InferenceMode::Declared { Ty::Unknown } else { expected };
        let inferred = self.infer_value(id, &expected);
        let takes_expected = inferred != Ty::Never && expected != Ty::ImplTrait;
        let ty = if takes_expected { inferred.unify(&expected) } else { inferred };
        let ty = if count_type_nodes(&ty) > MAX_TYPE_SIZE { Ty::Unknown } else { ty };
        self.typing.expected[id.0 as usize] = expected;
        self.typing.types[id.0 as usize] = ty.clone();
        ty
    }

    pub(super) fn infer_unconstrained(&mut self, id: NodeId) -> Ty {
        self.infer_node(id, Ty::Unknown)
    }

    fn resolve_type(&self, unresolved: &Ty) -> Ty {
        self.table.resolve_type(unresolved, self.scope)
    }

    pub(super) fn resolve_path(&self, path: &[String]) -> Ty {
        match self.resolve_type(&Ty::Named(path.to_vec(), Vec::new())) {
            Ty::Defined(id, arguments) if arguments.is_empty() => {
                Ty::Defined(id, vec![Ty::Unknown; self.table.get_definition(id).parameters.len()])
            }
            Ty::Foreign(_) => Ty::Unknown,
            other => other,
        }
    }

    /// Returns the struct that `path` names, or the enum whose variant it names.
    pub(super) fn resolve_constructor(&self, path: &[String]) -> Ty {
        let Some((name, qualifiers)) = path.split_last() else { return Ty::Unknown };
        match name.as_str() {
            "Some" | "None" if qualifiers.is_empty() => Ty::Unknown.wrap_in("Option"),
            "Ok" | "Err" if qualifiers.is_empty() => Ty::Std("Result", vec![Ty::Unknown; 2]),
            _ if is_constructor(qualifiers) => self.resolve_path(qualifiers),
            _ => Some(self.resolve_path(path)).filter(|ty| matches!(ty, Ty::Defined(..))).unwrap_or_default(),
        }
    }

    fn bind_pattern(&mut self, pattern: &Pattern, ty: Ty) {
        // Default binding modes: matching a reference against a non-reference pattern binds the fields by reference.
        let apply_binding_mode = |part: Ty| match &ty {
            Ty::Reference(mutable, _) => part.into_reference(*mutable),
            _ => part,
        };
        match pattern {
            Pattern::Binding { local, by_reference, subpattern } => {
                subpattern.iter().for_each(|subpattern| self.bind_pattern(subpattern, ty.clone()));
                self.typing.locals[local.0 as usize] = match by_reference {
                    Some(mutable) => ty.into_reference(*mutable),
                    None => ty,
                };
            }
            Pattern::Tuple(parts) => {
                for (index, part) in parts.iter().enumerate() {
                    self.bind_pattern(
                        part,
                        apply_binding_mode(self.table.find_field_type(ty.strip_references(), "", &index.to_string())),
                    );
                }
            }
            Pattern::Variant { path, fields } => {
                let owner = ty.strip_references().clone().unify(&self.resolve_constructor(path));
                for (name, field) in fields {
                    self.bind_pattern(
                        field,
                        apply_binding_mode(self.table.find_field_type(&owner, get_last_segment(path), name)),
                    );
                }
            }
            Pattern::Reference(inner) => {
                self.bind_pattern(inner, if let Ty::Reference(_, ty) = ty { *ty } else { Ty::Unknown })
            }
            Pattern::Alternatives(cases) => cases.iter().for_each(|case| self.bind_pattern(case, ty.clone())),
            Pattern::Wildcard | Pattern::Other => {}
        }
    }

    /// Refines the type of the variable `id` with `ty`, which a later use requires.
    pub(super) fn refine_local(&mut self, id: NodeId, ty: &Ty) {
        if let Kind::Local(local) = self.body[id].kind {
            let current = &mut self.typing.locals[local.0 as usize];
            if *current != Ty::Unknown || ty.is_scalar() {
                *current = std::mem::take(current).unify(ty);
            }
        }
    }

    fn infer_value(&mut self, id: NodeId, expected: &Ty) -> Ty {
        match &self.body[id].kind {
            Kind::Literal(literal) => infer_literal(literal),
            Kind::Local(local) => {
                self.refine_local(id, expected);
                self.typing.local_type(*local).clone()
            }
            Kind::Path(path) => self.infer_path(path),
            Kind::Not(operand) | Kind::Negate(operand) => {
                self.infer_node(*operand, expected.clone()).strip_references().clone()
            }
            Kind::Paren(inner) => self.infer_node(*inner, expected.clone()),
            Kind::Dereference(operand) => match self.infer_unconstrained(*operand) {
                Ty::Reference(_, inner) => *inner,
                pointer if stdlib::is_smart_pointer(pointer.std_name()) => pointer.get_part(0),
                _ => Ty::Unknown,
            },
            Kind::Binary { operator, left, right, .. } => self.infer_binary(*operator, *left, *right),
            Kind::Assign { assignee, value } => {
                let target = self.infer_unconstrained(*assignee);
                let assigned = self.infer_node(*value, target);
                self.refine_local(*assignee, &assigned);
                Ty::UNIT
            }
            Kind::Call { callee, arguments } => self.infer_call(id, *callee, arguments, expected),
            Kind::Method { receiver, name, turbofish, arguments, .. } => {
                let ty = self.infer_method_call(id, *receiver, name, arguments);
                match (name.as_str(), turbofish) {
                    ("collect" | "sum" | "product", Some(named)) => self.resolve_type(named),
                    ("parse", Some(named)) => Ty::Std("Result", vec![self.resolve_type(named), Ty::Unknown]),
                    _ => ty,
                }
            }
            Kind::Field { base, name } => {
                self.table.find_field_type(self.infer_unconstrained(*base).auto_deref(), "", name)
            }
            Kind::Index { base, index } => self.infer_index(*base, *index),
            Kind::Reference { mutable, operand } => self.infer_unconstrained(*operand).into_reference(*mutable),
            Kind::Cast { operand, ty } => {
                self.infer_unconstrained(*operand);
                self.resolve_type(ty)
            }
            Kind::Tuple(parts) => {
                let expected =
                    |index| if matches!(expected, Ty::Tuple(_)) { expected.get_part(index) } else { Ty::Unknown };
                Ty::Tuple(
                    parts.iter().enumerate().map(|(index, part)| self.infer_node(*part, expected(index))).collect(),
                )
            }
            Kind::Array(elements) => {
                Ty::Array(Box::new(self.infer_elements(elements, expected)), elements.len().to_string())
            }
            Kind::Repeat(element) => Ty::Array(Box::new(self.infer_elements(&[*element], expected)), String::new()),
            Kind::Struct { path, fields, rest, .. } => {
                let ty = self.resolve_constructor(path).unify(expected);
                for field in fields {
                    if let Kind::FieldValue { name, value, .. } = &self.body[*field].kind {
                        self.infer_node(*value, self.table.find_field_type(&ty, get_last_segment(path), name));
                    }
                }
                rest.map(|rest| self.infer_node(rest, ty.clone()));
                ty
            }
            Kind::Range { start, end, .. } => {
                let start = start.map(|start| self.infer_unconstrained(start)).unwrap_or_default();
                end.map_or(start.clone(), |end| self.infer_node(end, start.clone()).unify(&start)).wrap_in("Range")
            }
            Kind::Macro { name, family, arguments } => self.infer_macro_call(name, *family, arguments, expected),
            Kind::Fragment { value, .. } => self.infer_unconstrained(*value),
            Kind::Opaque => {
                self.body.children(id).for_each(|operand| _ = self.infer_unconstrained(operand));
                Ty::Unknown
            }
            Kind::Try(value) => {
                Some(self.infer_unconstrained(*value)).filter(is_fallible).map_or(Ty::Unknown, |ty| ty.get_part(0))
            }
            Kind::Await(future) => Some(self.infer_unconstrained(*future))
                .filter(|ty| ty.std_name() == "Future")
                .unwrap_or_default()
                .get_part(0),
            _ => self.infer_control_flow(id, expected),
        }
    }

    fn infer_control_flow(&mut self, id: NodeId, expected: &Ty) -> Ty {
        match &self.body[id].kind {
            Kind::If { condition, then_branch, else_branch } => {
                self.infer_node(*condition, Ty::BOOL);
                match else_branch {
                    Some(else_branch) => self
                        .infer_node(*then_branch, expected.clone())
                        .unify(&self.infer_node(*else_branch, expected.clone())),
                    None => Ty::UNIT.unify(&self.infer_node(*then_branch, Ty::UNIT)),
                }
            }
            Kind::LetCondition { pattern, value } => {
                let ty = self.infer_unconstrained(*value);
                self.bind_pattern(pattern, ty);
                Ty::BOOL
            }
            Kind::Match { value, arms } => self.infer_arms(*value, arms, expected),
            Kind::Loop { head, body, .. } => {
                match head {
                    LoopHead::Infinite => {}
                    LoopHead::While(condition) => drop(self.infer_node(*condition, Ty::BOOL)),
                    LoopHead::For(pattern, values) => {
                        let element = stdlib::infer_item_type(&self.infer_unconstrained(*values));
                        self.bind_pattern(pattern, element);
                    }
                }
                self.infer_node(*body, Ty::UNIT);
                if matches!(head, LoopHead::Infinite) { Ty::Unknown } else { Ty::UNIT }
            }
            Kind::Block { statements, tail, .. } => {
                let last =
                    statements.iter().map(|statement| self.infer_unconstrained(*statement)).fold(Ty::UNIT, |_, ty| ty);
                tail.map_or(last, |tail| self.infer_node(tail, expected.clone()))
            }
            Kind::Let { pattern, ty, value, else_branch } => {
                let declared = ty.as_ref().map(|ty| self.resolve_type(ty)).unwrap_or_default();
                let inferred = value.map(|value| self.infer_node(value, declared.clone())).unwrap_or_default();
                else_branch.map(|else_branch| self.infer_unconstrained(else_branch));
                self.bind_pattern(pattern, declared.unify(&inferred));
                Ty::UNIT
            }
            Kind::Statement(value) => {
                if self.infer_unconstrained(*value) == Ty::Never {
                    Ty::Never
                } else {
                    Ty::UNIT
                }
            }
            Kind::Closure { .. } => {
                self.infer_closure(id, Ty::Unknown);
                Ty::Unknown
            }
            Kind::Async(body) => self.infer_with_return_type(Ty::Unknown, *body).wrap_in("Future"),
            Kind::Return(value) => {
                value.map(|value| self.infer_node(value, self.return_type.clone()));
                Ty::Never
            }
            Kind::Break { value, .. } => {
                value.map(|value| self.infer_unconstrained(value));
                Ty::Never
            }
            Kind::Continue { .. } => Ty::Never,
            Kind::Item => Ty::UNIT,
            _ => Ty::Unknown,
        }
    }

    fn infer_with_return_type(&mut self, output: Ty, body: NodeId) -> Ty {
        let outer = std::mem::replace(&mut self.return_type, output.clone());
        let ty = self.infer_node(body, output);
        self.return_type = outer;
        ty
    }

    /// Returns the closure's return type, or `None` if `id` is not a closure. `first` is its first parameter's type.
    pub(super) fn infer_closure(&mut self, id: NodeId, mut first: Ty) -> Option<Ty> {
        let Kind::Closure { parameters, output, body } = &self.body[id].kind else { return None };
        for (pattern, ty) in parameters {
            let expected = std::mem::take(&mut first);
            self.bind_pattern(pattern, ty.as_ref().map_or(expected, |ty| self.resolve_type(ty)));
        }
        Some(self.infer_with_return_type(output.as_ref().map(|ty| self.resolve_type(ty)).unwrap_or_default(), *body))
    }

    pub(super) fn infer_arms(&mut self, value: NodeId, arms: &[NodeId], expected: &Ty) -> Ty {
        let scrutinee = self.infer_unconstrained(value);
        let mut ty = Ty::Never;
        for arm in arms {
            if let Kind::Arm { pattern, guard, body, .. } = &self.body[*arm].kind {
                self.bind_pattern(pattern, scrutinee.clone());
                guard.map(|guard| self.infer_node(guard, Ty::BOOL));
                ty = ty.unify(&self.infer_node(*body, expected.clone()));
            }
        }
        ty
    }

    fn infer_elements(&mut self, elements: &[NodeId], collection: &Ty) -> Ty {
        let expected =
            if matches!(collection, Ty::Array(..) | Ty::Std("Vec", _)) { collection.get_part(0) } else { Ty::Unknown };
        elements.iter().fold(Ty::Unknown, |ty, element| ty.unify(&self.infer_node(*element, expected.clone())))
    }

    fn infer_path(&self, path: &[String]) -> Ty {
        match path {
            [.., owner, name] if stdlib::find_primitive(owner).is_some() && is_constructor(path) => {
                if name == "BITS" {
                    Ty::from_name("u32")
                } else {
                    self.resolve_path(std::slice::from_ref(owner))
                }
            }
            _ => match self.table.find_constant_type(self.scope.file, path) {
                Some(ty) => ty.clone(),
                None if path.last().is_some_and(|name| name.contains(char::is_lowercase)) && is_constructor(path) => {
                    self.resolve_constructor(path)
                }
                None => Ty::Unknown,
            },
        }
    }

    fn infer_binary(&mut self, operator: BinaryOp, left: NodeId, right: NodeId) -> Ty {
        if operator.is_short_circuit() {
            self.infer_node(left, Ty::BOOL);
            self.infer_node(right, Ty::BOOL);
            return Ty::BOOL;
        }
        let first = self.infer_unconstrained(left);
        let is_shift = matches!(operator.base_operator(), "<<" | ">>");
        let is_symmetric = first.is_number() && !is_shift || operator.is_comparison() && is_fallible(&first);
        let second = self.infer_node(right, if is_symmetric { first.clone() } else { Ty::Unknown });
        let (first, second) = (first.strip_references(), second.strip_references());
        if first.is_number() && second.is_number() && !is_shift {
            self.refine_local(left, second);
            self.typing.types[left.0 as usize] = self.typing.ty(left).clone().unify(second);
        }
        match first {
            _ if operator.is_comparison() => Ty::BOOL,
            _ if operator.is_assignment() => Ty::UNIT,
            _ if self.mode == InferenceMode::Declared
                && !(first.has_only_std_values() && second.has_only_std_values()) =>
            {
                Ty::Unknown
            }
            _ if first.is_number() && is_shift => first.clone(),
            _ if first.is_number() => first.clone().unify(second),
            Ty::Unknown if second.is_number() && !is_shift => second.clone(),
            Ty::Std("bool" | "String" | "Duration", _) => first.clone(),
            _ => Ty::Unknown,
        }
    }

    fn infer_index(&mut self, base: NodeId, index: NodeId) -> Ty {
        let base = self.infer_unconstrained(base);
        let base = base.auto_deref();
        let index_type = self.infer_unconstrained(index);
        match index_type.std_name() {
            _ if !base.is_sequence() => Ty::Unknown,
            "Range" if base.parts().is_empty() => Ty::from_name("str"),
            "Range" => Ty::Slice(Box::new(base.get_part(0))),
            _ if index_type == Ty::Unknown && matches!(self.body[index].kind, Kind::Method { .. }) => Ty::Unknown,
            _ => base.get_part(0),
        }
    }
}

fn infer_literal(literal: &Literal) -> Ty {
    match literal {
        Literal::Integer { suffix, .. } => stdlib::find_primitive(suffix).map_or(Ty::INTEGER, Ty::from_name),
        Literal::Float { suffix, .. } => stdlib::find_primitive(suffix).map_or(Ty::FLOAT, Ty::from_name),
        Literal::Bool(_) => Ty::BOOL,
        Literal::Str { .. } => Ty::from_name("str").into_reference(false),
        Literal::Bytes(_) => Ty::Slice(Box::new(Ty::from_name("u8"))).into_reference(false),
        Literal::Byte(_) => Ty::from_name("u8"),
        Literal::Char(_) => Ty::from_name("char"),
        Literal::Other => Ty::Unknown,
    }
}

pub(super) fn is_fallible(ty: &Ty) -> bool {
    matches!(ty.std_name(), "Option" | "Result")
}

pub(super) fn get_last_segment(path: &[String]) -> &str {
    path.last().map_or("", String::as_str)
}

fn count_type_nodes(ty: &Ty) -> usize {
    1 + ty.parts().iter().map(count_type_nodes).sum::<usize>()
}
