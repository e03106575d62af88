//! Records the definitions and uses of local variables.

use super::builder::GraphBuilder;
use super::state::VariableScope;
use crate::flow::graph::{Event, Use, VariableDefinition};
use crate::syntax::body::{Kind, LocalId, NodeId};
use faultseed_model::Span;
use faultseed_model::coverage::CoverageDepth;
use std::collections::HashSet;

impl GraphBuilder<'_, '_> {
    pub(super) fn with_scope<T>(&mut self, visit_inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer_count = self.scope.visible.len();
        let result = visit_inner(self);
        self.scope.visible.truncate(outer_count);
        result
    }

    pub(super) fn with_predicate(&mut self, is_predicate: bool, visit_inner: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.scope.is_predicate, is_predicate);
        visit_inner(self);
        self.scope.is_predicate = outer;
    }

    /// Records one use of each variable that `closure` captures, at the point where the closure is created.
    pub(super) fn with_captures(&mut self, closure: impl FnOnce(&mut Self)) {
        let outer_count = self.scope.captured.len();
        closure(self);
        let mut seen = HashSet::new();
        for (local, span) in
            self.scope.captured.split_off(outer_count).into_iter().filter(|(local, _)| seen.insert(*local))
        {
            self.record_use(local, span);
        }
    }

    /// Brings the variables in `pattern` into scope. The alternatives of an or-pattern bind the same names, and the
    /// last binding is used.
    pub(super) fn declare_variables(&mut self, pattern: Span) {
        if self.depth == CoverageDepth::Basic {
            return;
        }
        let VariableScope { declared, owners, visible, .. } = &mut self.scope;
        let first_index_at = |offset: u32| declared.partition_point(|(index, _)| *index < offset);
        let (mut names, first) = (HashSet::new(), visible.len());
        for (_, local) in declared[first_index_at(pattern.start)..first_index_at(pattern.end)].iter().rev() {
            if names.insert(&self.code.body.local(*local).name) {
                owners[local.0 as usize] = Some(self.graph.blocks[self.current].routine);
                visible.insert(first, *local);
            }
        }
    }

    pub(super) fn bind_variables(&mut self, pattern: Span) {
        let first = self.scope.visible.len();
        self.declare_variables(pattern);
        for index in first..self.scope.visible.len() {
            let local = self.scope.visible[index];
            let declared = self.code.body.local(local);
            self.record_definition(
                local,
                Span { start: declared.declaration_offset, end: self.find_identifier_end(declared.declaration_offset) },
            );
        }
    }

    fn find_identifier_end(&self, start: u32) -> u32 {
        let text = &self.code.file_context.text[start as usize..];
        start
            + text.find(|character| !is_identifier_character(character) && character != '#').unwrap_or(text.len())
                as u32
    }

    fn is_owned_by_routine(&self, local: LocalId) -> bool {
        self.scope.owners[local.0 as usize] == Some(self.graph.blocks[self.current].routine)
    }

    fn record_definition(&mut self, local: LocalId, span: Span) {
        if !self.is_owned_by_routine(local) {
            return self.record_use(local, span);
        }
        let (variable, block) = (local.0 as usize, self.current);
        let definitions = &mut self.graph.variables[variable].definitions;
        definitions.push(VariableDefinition { span, block });
        let definition = definitions.len() - 1;
        self.push_event(Event::Define { variable, definition });
    }

    pub(super) fn record_use(&mut self, local: LocalId, span: Span) {
        if self.is_owned_by_routine(local) {
            self.push_event(Event::Use(self.graph.uses.len()));
            self.graph.uses.push(Use { variable: local.0 as usize, span, is_predicate: self.scope.is_predicate });
        } else if self.depth == CoverageDepth::Full {
            self.scope.captured.push((local, span));
        }
    }

    /// An assignment to a whole variable is a definition. An assignment to a field or element is a use.
    pub(super) fn visit_assignee(&mut self, assignee: NodeId) {
        match self.code.kind(assignee) {
            Kind::Local(_) => self.record_assignment(assignee),
            Kind::Paren(inner) => self.visit_assignee(*inner),
            Kind::Tuple(parts) | Kind::Array(parts) => parts.iter().for_each(|part| self.visit_assignee(*part)),
            _ => self.visit_node(assignee),
        }
    }

    pub(super) fn record_assignment(&mut self, assignee: NodeId) {
        if let Kind::Local(local) = self.code.kind(assignee) {
            self.record_definition(*local, self.code.span(assignee));
        }
    }

    pub(super) fn record_all_uses(&mut self, id: NodeId) {
        for inner in self.code.body.subtree(id) {
            if let Kind::Local(local) = self.code.kind(inner) {
                self.record_use(*local, self.code.span(inner));
            }
        }
    }

    /// Records the uses that have no node: `{name}` and `name$` in format strings, and identifiers in opaque syntax.
    pub(super) fn record_textual_uses(&mut self, id: NodeId) {
        let is_opaque = matches!(self.code.kind(id), Kind::Opaque);
        if self.scope.visible.is_empty() || !is_opaque && !matches!(self.code.kind(id), Kind::Macro { .. }) {
            return;
        }
        let full_span = self.code.span(id);
        let mut gaps = Vec::new();
        let mut end = full_span.end;
        for child in self.code.body.children(id).map(|child| self.code.span(child)) {
            gaps.push(Span { start: child.end.min(end), end });
            end = child.start.min(end);
        }
        gaps.push(Span { start: full_span.start, end });
        for gap in gaps.into_iter().rev() {
            let text = self.code.slice_source(gap);
            for identifier in
                text.split(|character| !is_identifier_character(character)).filter(|identifier| !identifier.is_empty())
            {
                let index = identifier.as_ptr() as usize - text.as_ptr() as usize;
                let (before, after) = (&text[..index], &text[index + identifier.len()..]);
                let braces = before.len() - before.trim_end_matches('{').len();
                if is_opaque || braces % 2 == 1 && after.starts_with(['}', ':']) || after.starts_with('$') {
                    let named =
                        self.scope.visible.iter().rfind(|local| self.code.body.local(**local).name == identifier);
                    let start = gap.start + index as u32;
                    if let Some(local) = named.copied() {
                        self.record_use(local, Span { start, end: start + identifier.len() as u32 });
                    }
                }
            }
        }
    }
}

fn is_identifier_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
