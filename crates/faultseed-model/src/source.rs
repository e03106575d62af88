//! Source files, spans and positions.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A range of bytes in a file as it is on disk, byte-order mark and carriage returns included.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn size(self) -> u32 {
        self.end - self.start
    }

    pub fn contains(self, inner: Span) -> bool {
        self.start <= inner.start && inner.end <= self.end
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.start < other.end && other.start < self.end
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Span {
        Span { start: range.start as u32, end: range.end as u32 }
    }
}

/// A line and a column in characters, both from 1, as rustc and editors count them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// An index into the run record's `files`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileIndex(pub u32);

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Function {
    /// Qualified by its type and inline modules, such as `Parser::next` or `<Version as Display>::fmt`.
    pub name: String,
    /// From the signature to the closing brace.
    pub span: Span,
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SourceFile {
    /// Relative to the workspace root, with forward slashes.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub path: Utf8PathBuf,
    pub package: String,
    pub text: String,
    /// The functions that are built and are not test code, in source order.
    pub functions: Vec<Function>,
    /// The number of recent commits that changed the file. Absent without git history.
    pub churn: Option<u32>,
}

/// Converts between byte offsets and lines.
pub struct LineIndex<'text> {
    text: &'text str,
    starts: Vec<u32>,
    /// The non-ASCII characters, so that the time to compute a column does not depend on the length of the line.
    wide_characters: Vec<WideCharacter>,
}

/// A character of several bytes. Its counts include all earlier characters of the file.
#[derive(Clone, Copy, Default)]
struct WideCharacter {
    end: u32,
    /// The number of bytes minus the number of characters.
    extra_bytes: u32,
    surrogate_pair_count: u32,
}

impl<'text> LineIndex<'text> {
    pub fn new(text: &'text str) -> LineIndex<'text> {
        let first = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
        let later = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let starts = std::iter::once(first).chain(later).map(|start| start as u32).collect();
        let wide_characters = text.match_indices(|character: char| !character.is_ascii());
        let wide_characters = wide_characters.scan(WideCharacter::default(), |sums, (offset, character)| {
            sums.end = (offset + character.len()) as u32;
            sums.extra_bytes += character.len() as u32 - 1;
            sums.surrogate_pair_count += u32::from(character.len() == 4);
            Some(*sums)
        });
        LineIndex { text, starts, wide_characters: wide_characters.collect() }
    }

    pub fn line_count(&self) -> u32 {
        self.starts.len() as u32
    }

    pub fn get_line_number(&self, offset: u32) -> u32 {
        self.starts.partition_point(|start| *start <= offset).max(1) as u32
    }

    /// Returns the span of `line`, without its line ending or a byte-order mark.
    pub fn get_line_span(&self, line: u32) -> Span {
        let start = self.starts[line as usize - 1] as usize;
        let length = match self.starts.get(line as usize) {
            Some(next) => {
                self.text[start..*next as usize - 1].strip_suffix('\r').map_or(*next as usize - 1 - start, str::len)
            }
            None => self.text.len() - start,
        };
        Span::from(start..start + length)
    }

    /// Returns the text from the start of the line up to `offset`.
    pub fn get_line_prefix(&self, offset: u32) -> &'text str {
        let start = self.starts[self.get_line_number(offset) as usize - 1].min(offset);
        &self.text[start as usize..offset as usize]
    }

    /// Returns the text from `offset` to the end of the line, without its line ending.
    pub fn get_line_suffix(&self, offset: u32) -> &'text str {
        &self.text[offset as usize..self.get_line_span(self.get_line_number(offset)).end.max(offset) as usize]
    }

    pub fn get_position(&self, offset: u32) -> Position {
        self.compute_position(offset, |sums| sums.extra_bytes)
    }

    /// Returns the position of `offset` with the column in UTF-16 code units, as JavaScript counts them.
    pub fn get_utf16_position(&self, offset: u32) -> Position {
        self.compute_position(offset, |sums| sums.extra_bytes - sums.surrogate_pair_count)
    }

    /// `count_extra_bytes` returns how many bytes up to a character add no column.
    fn compute_position(&self, offset: u32, count_extra_bytes: fn(&WideCharacter) -> u32) -> Position {
        let count_columns = |offset: u32| {
            let earlier = &self.wide_characters[..self.wide_characters.partition_point(|wide| wide.end <= offset)];
            offset - earlier.last().map_or(0, count_extra_bytes)
        };
        let line = self.get_line_number(offset);
        let start = self.starts[line as usize - 1].min(offset);
        Position { line, column: count_columns(offset) - count_columns(start) + 1 }
    }
}

/// Resolves `.` and `..` lexically, as cargo does, without accessing the file system. A relative result uses forward
/// slashes, and has `..` only at its start.
pub fn normalize_path(path: &Utf8Path) -> Utf8PathBuf {
    let mut result = Utf8PathBuf::new();
    for component in path.components() {
        match (component, result.components().next_back()) {
            (Utf8Component::CurDir, _) | (Utf8Component::ParentDir, Some(Utf8Component::RootDir)) => {}
            (Utf8Component::ParentDir, Some(Utf8Component::Normal(_))) => drop(result.pop()),
            _ => result.push(component),
        }
    }
    if result.is_relative() { result.iter().collect::<Vec<_>>().join("/").into() } else { result }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalize_path_resolves_dot_components_lexically() {
        for (path, expected) in
            [("./a/../b/./c", "b/c"), ("a/../../b", "../b"), ("../../a", "../../a"), ("/../a/b/..", "/a")]
        {
            assert_eq!(normalize_path(path.into()).as_str(), expected);
        }
    }

    #[test]
    fn positions_count_characters_and_ignore_bom_and_carriage_returns() {
        let text = "\u{feff}é = 1;\r\nb";
        let lines = LineIndex::new(text);
        assert_eq!(lines.get_position(text.find('=').unwrap() as u32), Position { line: 1, column: 3 });
        assert_eq!(lines.get_position(text.find('b').unwrap() as u32), Position { line: 2, column: 1 });
        assert_eq!(&text[lines.get_line_span(1).range()], "é = 1;");
        assert_eq!(lines.line_count(), 2);
    }

    #[test]
    fn indexed_columns_and_line_ends_equal_scanned_ones() {
        let text = "\u{feff}aé€😀b\r\n\n😀😀 c\né\r";
        let lines = LineIndex::new(text);
        for (offset, character) in text.char_indices() {
            let prefix = lines.get_line_prefix(offset as u32);
            assert_eq!(lines.get_position(offset as u32).column as usize, prefix.chars().count() + 1);
            assert_eq!(lines.get_utf16_position(offset as u32).column as usize, prefix.encode_utf16().count() + 1);
            assert_eq!(lines.get_line_suffix(offset as u32), text[offset..].lines().next().unwrap(), "{character:?}");
        }
    }
}
