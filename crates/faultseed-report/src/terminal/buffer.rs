//! A buffer of styled lines. It escapes all text, so that none can inject terminal or CI log commands.

use crate::diff::{Diff, DiffRow};
use crate::sources::SpanLocation;
use crate::text;
use anstyle::{AnsiColor, Style};
use camino::Utf8Path;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const SUCCESS: Style = AnsiColor::Green.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const FAILURE: Style = AnsiColor::Red.on_default().bold();
pub const GUTTER: Style = AnsiColor::BrightBlue.on_default().bold();

pub struct TerminalBuffer<'path> {
    root: &'path Utf8Path,
    text: String,
}

impl<'path> TerminalBuffer<'path> {
    pub fn new(root: &'path Utf8Path) -> TerminalBuffer<'path> {
        TerminalBuffer { root: if root == "." { Utf8Path::new("") } else { root }, text: String::new() }
    }

    /// Makes the workspace-relative `path` relative to the current directory.
    pub fn format_path(&self, path: &Utf8Path) -> String {
        self.root.join(path).into_string()
    }

    pub fn format_location(&self, location: SpanLocation<'_>) -> String {
        SpanLocation { path: &self.root.join(location.path), ..location }.to_string()
    }

    pub fn push_line(&mut self, parts: &[(Style, &str)]) {
        for (style, part) in parts.iter().filter(|(_, part)| !part.is_empty()) {
            self.text += &format!("{style}{}{style:#}", text::to_single_line(part));
        }
        self.text.push('\n');
    }

    pub fn push_plain(&mut self, line: &str) {
        self.push_line(&[(PLAIN, line)]);
    }

    /// Ends the paragraph with one blank line, unless there already is one.
    pub fn end_paragraph(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn push_heading(&mut self, title: &str) {
        self.end_paragraph();
        self.push_line(&[(BOLD, title)]);
    }

    /// Appends `lines`, which must already be styled and escaped.
    pub fn push_rendered(&mut self, lines: &str) {
        self.text += lines.trim_end_matches('\n');
        self.text.push('\n');
    }

    /// Appends the last `limit` lines of a program's `output`.
    pub fn push_output(&mut self, output: &str, limit: usize) {
        let lines: Vec<_> = output.trim_matches(['\r', '\n']).lines().collect();
        for line in &lines[lines.len().saturating_sub(limit)..] {
            self.push_line(&[(GUTTER, "  | "), (PLAIN, line)]);
        }
    }

    /// `rows[0]` is the header. The first column is left-aligned, and the others are right-aligned.
    pub fn push_table(&mut self, rows: &[Vec<String>]) {
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
        for (index, row) in rows.iter().enumerate() {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| match column {
                0 => format!("  {cell:<width$}"),
                _ => format!("  {cell:>width$}"),
            });
            self.push_line(&[(if index == 0 { DIM } else { PLAIN }, cells.collect::<String>().trim_end())]);
        }
    }

    /// Appends `diff` in the style of a rustc suggestion, then `notes`. An empty label continues the previous note.
    pub fn push_snippet(&mut self, location: SpanLocation<'_>, diff: &Diff, notes: &[(&str, String)]) {
        let numbers = diff.rows().map(|(_, row)| if let DiffRow::Line { number, .. } = row { *number } else { 0 });
        let width = numbers.max().unwrap_or(0).to_string().len();
        let margin = " ".repeat(width);
        self.push_line(&[(GUTTER, &format!("{margin}--> ")), (PLAIN, &self.format_location(location))]);
        self.push_line(&[(GUTTER, &format!("{margin} |"))]);
        for (sign, row) in diff.rows() {
            let color = if sign == '-' { AnsiColor::Red } else { AnsiColor::Green }.on_default();
            match row {
                DiffRow::Line { number, before, changed, after } => {
                    let [before, changed, after] = [before, changed, after].map(|part| part.replace('\t', "    "));
                    let (number, sign) = (format!("{number:>width$} "), format!("{sign} "));
                    self.push_line(&[
                        (GUTTER, &number),
                        (color, &sign),
                        (PLAIN, &before),
                        (color.bold(), &changed),
                        (PLAIN, &after),
                    ]);
                }
                DiffRow::Elision(_) => {
                    self.push_line(&[(color, &format!("{margin} {sign} ")), (DIM, &row.to_string())])
                }
            }
        }
        self.push_line(&[(GUTTER, &format!("{margin} |"))]);
        for (label, note) in notes {
            match *label {
                "" => self.push_plain(&format!("{margin}     {note}")),
                _ => self.push_line(&[(GUTTER, &format!("{margin} = ")), (BOLD, &format!("{label}: ")), (PLAIN, note)]),
            }
        }
    }

    pub fn finish(self) -> String {
        text::escape_log_commands(&self.text)
    }
}
