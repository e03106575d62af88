//! Converts spans to lines and columns, and caches the line index of each file.

use crate::text;
use camino::Utf8Path;
use faultseed_model::coverage::{Criterion, Obligation};
use faultseed_model::unmeasured::UnmeasuredCode;
use faultseed_model::{Fault, FileIndex, LineIndex, Position, RunRecord, Span};
use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;

pub struct Sources<'run> {
    pub record: &'run RunRecord,
    indexes: Vec<OnceCell<LineIndex<'run>>>,
    unmeasured: OnceCell<UnmeasuredCode<'run>>,
}

/// The location of a span. `Display` writes `path:line:column`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct SpanLocation<'run> {
    /// Relative to the workspace root.
    pub path: &'run Utf8Path,
    pub start: Position,
    /// Exclusive.
    pub end: Position,
}

impl fmt::Display for SpanLocation<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.path, self.start.line, self.start.column)
    }
}

impl<'run> Sources<'run> {
    pub fn new(record: &'run RunRecord) -> Sources<'run> {
        Sources { record, indexes: record.files.iter().map(|_| OnceCell::new()).collect(), unmeasured: OnceCell::new() }
    }

    pub fn get_unmeasured(&self) -> &UnmeasuredCode<'run> {
        self.unmeasured.get_or_init(|| UnmeasuredCode::new(self.record))
    }

    pub fn is_measured(&self, file: FileIndex, line: u32) -> bool {
        self.get_unmeasured().find_range(&self.record.file(file).path, line).is_none()
    }

    pub fn get_line_index(&self, file: FileIndex) -> &LineIndex<'run> {
        self.indexes[file.0 as usize].get_or_init(|| LineIndex::new(&self.record.file(file).text))
    }

    pub fn locate(&self, file: FileIndex, span: Span) -> SpanLocation<'run> {
        let lines = self.get_line_index(file);
        SpanLocation {
            path: &self.record.file(file).path,
            start: lines.get_position(span.start),
            end: lines.get_position(span.end),
        }
    }

    pub fn locate_fault(&self, fault: &Fault) -> SpanLocation<'run> {
        self.locate(fault.file, fault.span)
    }

    /// Returns the position of `offset` with the column in UTF-16 code units, as JavaScript counts them.
    pub fn get_utf16_position(&self, file: FileIndex, offset: u32) -> Position {
        self.get_line_index(file).get_utf16_position(offset)
    }

    /// Returns the text that `fault` replaces.
    pub fn get_original_text(&self, fault: &Fault) -> &'run str {
        &self.record.file(fault.file).text[fault.span.range()]
    }

    /// Returns the first line of `span`, truncated to 50 characters.
    pub fn get_excerpt(&self, file: FileIndex, span: Span) -> Cow<'run, str> {
        let line = self.get_line_index(file).get_line_suffix(span.start);
        text::truncate_text(&line[..line.len().min(span.size() as usize)], 50)
    }

    /// Returns an excerpt of the code of `obligation`, or `None` if its description already quotes the code.
    pub fn get_obligation_excerpt(&self, file: FileIndex, obligation: &Obligation) -> Option<Cow<'run, str>> {
        let needs_code = matches!(obligation.criterion, Criterion::Statement | Criterion::Branch | Criterion::Loop);
        Some(self.get_excerpt(file, obligation.span)).filter(|code| needs_code && code != "?")
    }
}
