//! Parses a unified diff, and makes its paths relative to the workspace root.

use camino::{Utf8Path, Utf8PathBuf};
use diffy::Line;
use diffy::patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

/// The changes that a diff makes to one file. Line numbers start at 1.
#[derive(Clone, Default, Debug)]
pub struct Edit {
    /// None for a new file.
    pub old_path: Option<Utf8PathBuf>,
    /// None for a deleted file.
    pub new_path: Option<Utf8PathBuf>,
    /// The removed lines, keyed by their line numbers in the old file.
    pub removed: BTreeMap<u32, String>,
    pub added: BTreeSet<u32>,
    /// The lines of the new file after which code was removed.
    pub gaps: BTreeSet<u32>,
    /// The added and context lines, keyed by their line numbers in the new file.
    pub shown: BTreeMap<u32, String>,
    /// The diff marks the file as changed but has no hunks for it, as for a binary, copied or untracked file.
    pub lacks_hunks: bool,
    /// The paths may start with a side prefix, such as git's `a/` and `b/`.
    has_side_prefix: bool,
}

pub fn parse_diff(diff: &str) -> Result<Vec<Edit>, String> {
    let diff = diff.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if diff.trim().is_empty() {
        return Ok(Vec::new());
    }
    let is_git_diff = diff.lines().any(|line| line.starts_with("diff --git "));
    let format = if is_git_diff { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let patches = PatchSet::parse_bytes(diff.as_bytes(), format);
    patches.map(|patch| patch.map(|patch| Edit::from_patch(&patch)).map_err(|error| error.to_string())).collect()
}

/// Whether `line` is neither blank nor a line comment.
pub fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with("//")
}

/// Returns the text of `path`, or an empty string if it cannot be read.
pub fn read(path: &Utf8Path) -> String {
    String::from_utf8_lossy(&fs_err::read(path).unwrap_or_default()).into_owned()
}

impl Edit {
    /// An edit that adds the file at `path`. Its lines are not read.
    pub fn from_new_path(path: Utf8PathBuf) -> Edit {
        Edit { new_path: Some(path), lacks_hunks: true, ..Edit::default() }
    }

    /// An edit that adds every line of `text`.
    pub fn from_new_text(text: &str) -> Edit {
        let shown: BTreeMap<u32, String> = (1..).zip(text.lines().map(String::from)).collect();
        Edit { added: shown.keys().copied().collect(), shown, ..Edit::default() }
    }

    fn from_patch(patch: &FilePatch<'_, [u8]>) -> Edit {
        let decode_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let decode_path = |bytes: &[u8]| Some(Utf8PathBuf::from(decode_text(bytes.trim_ascii_end())));
        let (old_path, new_path, has_side_prefix) = match patch.operation() {
            FileOperation::Delete(old) => (decode_path(old), None, true),
            FileOperation::Create(new) => (None, decode_path(new), true),
            FileOperation::Modify { modified, .. } => (decode_path(modified), decode_path(modified), true),
            FileOperation::Rename { from, to } => (decode_path(from), decode_path(to), false),
            FileOperation::Copy { to, .. } => (None, decode_path(to), false),
        };
        let lacks_hunks = patch.patch().is_binary() || matches!(patch.operation(), FileOperation::Copy { .. });
        let mut edit = Edit { old_path, new_path, has_side_prefix, lacks_hunks, ..Edit::default() };
        for hunk in patch.patch().as_text().map_or(&[][..], |patch| patch.hunks()) {
            // The start of an empty range is the preceding line; that of any other range is its first line.
            let get_preceding_line =
                |range: diffy::HunkRange| range.start().saturating_sub(usize::from(!range.is_empty())) as u32;
            let (mut old, mut new) = (get_preceding_line(hunk.old_range()), get_preceding_line(hunk.new_range()));
            for line in hunk.lines() {
                let (Line::Context(content) | Line::Delete(content) | Line::Insert(content)) = line;
                let content = decode_text(content.trim_ascii_end());
                if !matches!(line, Line::Insert(_)) {
                    old = old.saturating_add(1);
                }
                if matches!(line, Line::Delete(_)) {
                    edit.gaps.extend(is_code(&content).then_some(new));
                    edit.removed.insert(old, content);
                } else {
                    new = new.saturating_add(1);
                    edit.added.extend(matches!(line, Line::Insert(_)).then_some(new));
                    edit.shown.insert(new, content);
                }
            }
        }
        edit
    }

    /// The new path, if it is a Rust source file.
    pub fn source_path(&self) -> Option<&Utf8Path> {
        self.new_path.as_deref().filter(|path| path.extension() == Some("rs"))
    }

    /// Whether the edit creates or retargets a symlink under `root`, as opposed to changing the file that it leads to.
    pub fn changes_symlink(&self, root: &Utf8Path) -> bool {
        let target = self.new_path.as_ref().and_then(|path| root.join(path).read_link_utf8().ok());
        // Git diffs a symlink as a file whose one line is the target.
        target.is_some_and(|target| {
            self.shown.values().all(|line| line == target.as_str()) && self.removed.keys().all(|number| *number == 1)
        })
    }

    /// Whether the new path is a directory under `root`, which in a diff is a submodule or a nested repository.
    pub fn changes_submodule(&self, root: &Utf8Path) -> bool {
        self.new_path.as_ref().is_some_and(|path| root.join(path).symlink_metadata().is_ok_and(|entry| entry.is_dir()))
    }

    /// Returns the commit of a submodule before the edit.
    pub fn get_old_commit(&self) -> Option<&str> {
        let commit = self.removed.get(&1)?.strip_prefix("Subproject commit ")?;
        Some(commit).filter(|commit| commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
    }

    /// Whether the edit adds code on `lines`, or removes code between them.
    pub fn changes_code(&self, lines: RangeInclusive<u32>) -> bool {
        let (first, last) = (*lines.start(), *lines.end().max(lines.start()));
        self.added.range(first..=last).any(|line| is_code(&self.shown[line]))
            || self.gaps.range(first..last).next().is_some()
    }

    pub fn changes_any_code(&self) -> bool {
        self.lacks_hunks || self.changes_code(0..=u32::MAX)
    }

    /// Returns the number of the first line at which `text` differs from the new side of the diff.
    pub fn find_mismatched_line(&self, text: &str) -> Option<u32> {
        let lines: Vec<&str> = text.lines().collect();
        let normalize_line = |line: &str| line.trim_start_matches('\u{feff}').trim_end().to_owned();
        let mut shown = self.shown.iter();
        let mismatch = shown.find(|(number, line)| {
            lines.get(**number as usize - 1).map(|actual| normalize_line(actual)) != Some(normalize_line(line))
        });
        mismatch.map(|(number, _)| *number)
    }

    /// Reconstructs the lines of the old file from the `lines` of the new file.
    pub fn undo<'text>(&'text self, lines: &[&'text str]) -> Vec<&'text str> {
        let mut unchanged_lines =
            (1..).zip(lines).filter(|(number, _)| !self.added.contains(number)).map(|(_, line)| *line);
        (1..)
            .map_while(|number| self.removed.get(&number).map(String::as_str).or_else(|| unchanged_lines.next()))
            .collect()
    }

    pub fn map_paths(&self, convert: impl Fn(&Utf8Path) -> Utf8PathBuf) -> Edit {
        let (old_path, new_path) = (self.old_path.as_deref().map(&convert), self.new_path.as_deref().map(&convert));
        Edit { old_path, new_path, ..self.clone() }
    }

    /// Makes the paths relative to the workspace root, which is at `prefix` below the diff's base directory.
    /// `strip_side` removes the side prefix first. An absolute path is unchanged.
    pub fn rebase_paths(&self, strip_side: bool, prefix: &Utf8Path) -> Edit {
        self.map_paths(|path| {
            if path.is_absolute() {
                return path.into();
            }
            let parts: Vec<&str> = path.iter().filter(|part| *part != ".").collect();
            to_relative_parts(&parts[usize::from(strip_side && self.has_side_prefix && parts.len() > 1)..], prefix)
        })
    }

    /// Scores how badly the edit matches the files under `root`; 0 is a match. For a deleted file, only its directory
    /// can be checked.
    pub fn score_mismatch(&self, root: &Utf8Path) -> usize {
        match (&self.new_path, &self.old_path) {
            _ if self.changes_symlink(root) || self.changes_submodule(root) => 0,
            (Some(path), _) if !root.join(path).is_file() => 2,
            (Some(path), _) => usize::from(self.find_mismatched_line(&read(&root.join(path))).is_some()),
            (None, old) => usize::from(old.iter().any(|path| !root.join(path).with_file_name("").exists())),
        }
    }
}

/// Returns the path with the components `parts`, relative to `directory`. Both start at the same directory.
pub fn to_relative_parts(parts: &[&str], directory: &Utf8Path) -> Utf8PathBuf {
    let common_length = parts.iter().zip(directory).take_while(|(part, component)| *part == component).count();
    let parent_components = directory.iter().skip(common_length).map(|_| "..");
    Vec::from_iter(parent_components.chain(parts[common_length..].iter().copied())).join("/").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIFF: &str = r#"diff --git a/logo.png b/logo.png
index 1111111..2222222 100644
Binary files a/logo.png and b/logo.png differ
diff --git a/old.rs b/new.rs
similarity index 100%
rename from old.rs
rename to new.rs
diff --git "a/sub/caf\303\251.rs" "b/sub/caf\303\251.rs"
index 1111111..2222222 100644
--- "a/sub/caf\303\251.rs"
+++ "b/sub/caf\303\251.rs"
@@ -2 +1,0 @@
-two
@@ -4 +3,2 @@
-four
+4
+5
diff --git a/gone.rs b/gone.rs
deleted file mode 100644
--- a/gone.rs
+++ /dev/null
@@ -1 +0,0 @@
-x
"#;

    #[test]
    fn parses_binary_renamed_quoted_and_deleted_files_with_any_line_ending() {
        for diff in [DIFF.to_owned(), format!("\u{feff}{}", DIFF.replace('\n', "\r\n"))] {
            let edits: Vec<Edit> =
                parse_diff(&diff).unwrap().iter().map(|edit| edit.rebase_paths(true, "sub".into())).collect();
            let paths: Vec<_> = edits.iter().map(|edit| edit.new_path.as_ref().map(|path| path.as_str())).collect();
            assert_eq!(paths, [Some("../logo.png"), Some("../new.rs"), Some("café.rs"), None]);
            assert_eq!(edits[2].added, [3, 4].into());
            assert_eq!(edits[2].gaps, [1, 2].into());
            assert_eq!(edits[2].undo(&["one", "three", "4", "5", "end"]), ["one", "two", "three", "four", "end"]);
            assert_eq!(edits[2].find_mismatched_line("one\r\nthree\r\n4\r\n5"), None);
            assert_eq!(edits[2].find_mismatched_line("one\nthree\n4\n"), Some(4));
        }
    }

    #[test]
    fn trailing_spaces_are_trimmed_from_paths() {
        let edits = parse_diff("--- x.rs  \n+++ x.rs  \n@@ -1 +1 @@  \n-a  \n+b  \n").unwrap();
        assert_eq!(edits[0].source_path(), Some("x.rs".into()));
    }

    #[test]
    fn blank_input_is_an_empty_diff_and_malformed_input_is_an_error() {
        assert!(parse_diff(" \n").unwrap().is_empty());
        assert!(parse_diff("fatal: bad revision 'main'\n").is_err());
        assert!(parse_diff(&DIFF.replace("+5\n", "")).is_err());
    }
}
