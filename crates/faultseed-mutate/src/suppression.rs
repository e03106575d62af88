//! Parses `// faultseed: skip` and `// faultseed: infeasible` comments.

use crate::code::FunctionCode;
use crate::flow::InfeasibleAnnotation;
use crate::operators::OPERATORS;
use crate::syntax::ParsedFile;
use crate::syntax::body::{Kind, NodeId};
use faultseed_model::coverage::{CoverageDepth, Criterion};
use faultseed_model::{Fault, LineIndex, Span};
use std::cmp::Reverse;
use std::collections::HashSet;

const MARKER: &str = "faultseed:";

/// A `faultseed:` comment that is invalid or has no effect.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct StaleComment {
    pub span: Span,
    /// The reason, such as ``unknown operator `boundry` ``.
    pub message: String,
}

#[derive(Default)]
pub struct Annotations(Vec<Annotation>);

struct Annotation {
    span: Span,
    /// The annotation applies to faults that start in this span.
    target: Span,
    /// The operators to skip. An empty list skips all operators.
    operators: Vec<String>,
    /// The criteria of an `infeasible` annotation. `None` for a `skip` annotation.
    infeasible: Option<Vec<Criterion>>,
    reason: String,
    error: Option<String>,
    is_used: bool,
}

impl Annotation {
    /// Whether this is a valid `skip` annotation whose target contains `offset`.
    fn is_skip_at(&self, offset: u32) -> bool {
        (self.target.start..self.target.end).contains(&offset) && self.error.is_none() && self.infeasible.is_none()
    }
}

impl Annotations {
    pub fn from_file(file: &ParsedFile, lines: &LineIndex<'_>) -> Annotations {
        let mut found = file
            .text
            .match_indices(MARKER)
            .filter_map(|(offset, _)| find_comment_span(file, lines, offset as u32))
            .peekable();
        if found.peek().is_none() {
            return Annotations::default();
        }
        let targets = collect_targets(file);
        let comment = |span: Span| {
            let (line, is_on_own_line) = (
                lines.get_line_span(lines.get_line_number(span.start)),
                lines.get_line_prefix(span.start).trim().is_empty(),
            );
            let from = if is_on_own_line { span.end } else { line.start };
            let next = targets.get(targets.partition_point(|(target, _)| target.start < from)).copied();
            let target = match next {
                Some((target, _)) if is_on_own_line => target,
                Some((item, true)) if item.start < span.start => item,
                _ => line,
            };
            parse_annotation(&file.text[span.range()], span, target)
        };
        Annotations(found.map(comment).collect())
    }

    /// Returns the reason of an annotation that skips `fault`. For a whole-body fault, `start_offset` is the start of
    /// the function.
    pub fn find_skip_reason(&mut self, fault: &Fault, start_offset: u32) -> Option<String> {
        let applies = |comment: &&mut Annotation| {
            comment.is_skip_at(start_offset)
                && (comment.operators.is_empty() || comment.operators.contains(&fault.operator))
        };
        let mut reason = None;
        for comment in self.0.iter_mut().filter(applies) {
            comment.is_used = true;
            reason = Some(comment.reason.clone());
        }
        reason
    }

    /// Whether an annotation skips all operators at `offset`, where the code has no faults.
    pub fn skips_code_at(&mut self, offset: u32) -> bool {
        let applies = |comment: &&mut Annotation| comment.is_skip_at(offset) && comment.operators.is_empty();
        self.0.iter_mut().find(applies).map(|comment| comment.is_used = true).is_some()
    }

    /// Returns the valid `infeasible` annotations that overlap `function`, and marks them as used.
    pub fn collect_infeasible(&mut self, function: Span) -> Vec<InfeasibleAnnotation> {
        let valid = self.0.iter_mut().filter(|comment| comment.error.is_none() && comment.target.overlaps(function));
        let to_infeasible = |comment: &mut Annotation| {
            let criteria = comment.infeasible.clone()?;
            comment.is_used = true;
            Some(InfeasibleAnnotation { target: comment.target, criteria, reason: comment.reason.clone() })
        };
        valid.filter_map(to_infeasible).collect()
    }

    pub fn into_stale_comments(self) -> Vec<StaleComment> {
        let stale = |comment: Annotation| StaleComment {
            span: comment.span,
            message: comment.error.unwrap_or_else(|| "no fault is seeded where it applies".to_owned()),
        };
        self.0.into_iter().filter(|comment| !comment.is_used).map(stale).collect()
    }
}

/// Returns the distinct names of the calls that enclose `subject`, which call exclusion rules match.
pub fn collect_enclosing_calls(code: &FunctionCode<'_>, mut subject: NodeId) -> Vec<String> {
    while let Kind::Statement(inner) | Kind::Try(inner) | Kind::Await(inner) = code.kind(subject) {
        subject = *inner;
    }
    let (names, mut seen) =
        (code.body.ancestors(subject).filter_map(|node| code.get_callee_name(node)), HashSet::new());
    names.filter(|name| seen.insert(*name)).map(str::to_owned).collect()
}

/// Returns the span of the comment with the marker at `offset`, or `None` inside a string or doc comment.
fn find_comment_span(file: &ParsedFile, lines: &LineIndex<'_>, offset: u32) -> Option<Span> {
    let before = lines.get_line_prefix(offset);
    let code = before.trim_end().strip_suffix("//").filter(|code| !code.ends_with('/'))?;
    let quoted = &file.scan.quoted_slashes;
    let is_quoted =
        quoted.get(quoted.partition_point(|text| text.end <= offset)).is_some_and(|text| text.start <= offset);
    let start = offset - (before.len() - code.len()) as u32;
    (!is_quoted).then(|| Span { start, end: lines.get_line_span(lines.get_line_number(offset)).end })
}

/// Returns the spans that an annotation can apply to, outermost first. The flag is set for items.
fn collect_targets(file: &ParsedFile) -> Vec<(Span, bool)> {
    let functions = &file.items.functions;
    let items = functions.iter().map(|function| function.span).chain(file.items.containers.iter().copied());
    let nodes =
        functions.iter().flat_map(|function| &function.body.nodes).filter(|node| !matches!(node.kind, Kind::Item));
    let others = file.items.unseeded.iter().map(|item| item.span);
    let mut targets: Vec<_> = items
        .map(|span| (span, true))
        .chain(nodes.map(|node| node.span).chain(others).map(|span| (span, false)))
        .collect();
    targets.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
    targets
}

fn parse_annotation(text: &str, span: Span, target: Span) -> Annotation {
    let text = text.split_once(MARKER).map_or(text, |(_, rest)| rest);
    let (command, reason) = text.split_once("--").unwrap_or((text, ""));
    let infeasible_arguments = command.trim().strip_prefix("infeasible");
    let list =
        infeasible_arguments.or(command.trim().strip_prefix("skip")).map(str::trim).and_then(|rest| match rest {
            "" => Some(""),
            _ => rest.strip_prefix('(')?.strip_suffix(')'),
        });
    let names = list.unwrap_or_default().split(',').map(str::trim).filter(|name| !name.is_empty());
    let operators: Vec<String> = names.map(str::to_owned).collect();
    if infeasible_arguments.is_some() && list.is_some() {
        let unknown = operators.iter().find(|name| parse_criterion(name).is_none());
        let error = match unknown {
            Some(name) => Some(format!("unknown criterion `{name}`")),
            None => reason.trim().is_empty().then(|| "`infeasible` requires a reason after `--`".to_owned()),
        };
        let infeasible = Some(operators.iter().filter_map(|name| parse_criterion(name)).collect());
        let reason = reason.trim().to_owned();
        return Annotation { span, target, operators: Vec::new(), infeasible, reason, error, is_used: false };
    }
    let unknown = operators.iter().find(|name| OPERATORS.iter().all(|operator| operator.name != *name));
    let error = match (list, unknown) {
        (None, _) => Some("expected `skip` or `skip(operator, ..)`, optionally followed by `-- reason`".to_owned()),
        (_, Some(name)) => Some(format!("unknown operator `{name}`")),
        _ => None,
    };
    let reason = Some(reason.trim()).filter(|reason| !reason.is_empty()).unwrap_or("a `faultseed: skip` comment");
    Annotation { span, target, operators, infeasible: None, reason: reason.to_owned(), error, is_used: false }
}

/// Ignores case and separators, so it accepts `def-use`, `def_use`, `MC/DC` and `mcdc`.
fn parse_criterion(name: &str) -> Option<Criterion> {
    let normalized = name.replace(['-', '_', '/'], "");
    CoverageDepth::Full
        .criteria()
        .iter()
        .copied()
        .find(|criterion| format!("{criterion:?}").eq_ignore_ascii_case(&normalized))
}
