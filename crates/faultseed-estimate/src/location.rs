//! A source location as entered by a user.

use camino::{Utf8Path, Utf8PathBuf};

/// `file`, `file:line` or `file:line:column`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct SourceLocation {
    /// Uses forward slashes.
    pub file: Utf8PathBuf,
    pub line: Option<u32>,
}

impl SourceLocation {
    pub fn parse(text: &str) -> SourceLocation {
        let text = text.trim().replace('\\', "/");
        let (mut file, mut line) = (text.trim_start_matches("./"), None);
        for _ in ["column", "line"] {
            if let Some((rest, Ok(number))) = file.rsplit_once(':').map(|(rest, last)| (rest, last.trim().parse())) {
                (file, line) = (rest.trim_end(), Some(number));
            }
        }
        SourceLocation { file: file.into(), line }
    }

    /// Makes the path relative to `root`, if it resolves from the current directory to a file under `root`.
    pub fn relative_to(self, root: &Utf8Path) -> SourceLocation {
        let get_relative_path = || {
            let file = self.file.canonicalize_utf8().ok()?;
            Some(file.strip_prefix(root.canonicalize_utf8().ok()?).ok()?.as_str().replace('\\', "/"))
        };
        SourceLocation {
            file: get_relative_path().map_or_else(|| self.file.clone(), Utf8PathBuf::from),
            line: self.line,
        }
    }
}

impl std::fmt::Display for SourceLocation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}{}", self.file, self.line.map(|line| format!(":{line}")).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::SourceLocation;

    #[test]
    fn equivalent_spellings_parse_to_the_same_location() {
        for text in ["src/a.rs:12", " ./src/a.rs:12:5\r", "src\\a.rs : 12"] {
            assert_eq!(SourceLocation::parse(text).to_string(), "src/a.rs:12");
        }
        assert_eq!(SourceLocation::parse("C:\\a.rs"), SourceLocation { file: "C:/a.rs".into(), line: None });
    }
}
