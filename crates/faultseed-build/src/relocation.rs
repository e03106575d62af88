//! Makes a copied unit independent of the build directory in which it was built.

use crate::wrapper::dep_info::DepInfo;
use camino::Utf8Path;
use memchr::memmem;
use std::io::{self, Read, Write};
use std::path::Path;

/// A file counts as text if this many bytes at its start contain no NUL.
const TEXT_PROBE_BYTES: u64 = 8 << 10;

/// The expressions, without whitespace, with which a build script derives another directory from `OUT_DIR`.
const ANCESTOR_EXPRESSIONS: [&str; 4] = [".ancestors()", "\"../..", "/../..", ".parent().unwrap().parent()"];

/// Whether the crate with `dep_info` must be compiled again to work in a build directory other than `build_directory`.
/// A wrong `true` only costs that compilation.
pub(crate) fn depends_on_location(dep_info: &DepInfo, is_build_script: bool, build_directory: &Utf8Path) -> bool {
    let read_sources = || dep_info.paths.iter().flat_map(std::fs::read_to_string);
    if is_build_script && read_sources().any(|text| may_write_outside_output(&text)) {
        return true;
    }
    let assignments = dep_info.variables.iter().filter_map(|assignment| assignment.split_once('='));
    let mut patterns: Vec<String> = assignments
        .filter(|(name, value)| *name == "OUT_DIR" || value.contains(build_directory.as_str()))
        .map(|(name, _)| format!("env!(\"{name}\""))
        .collect();
    // Generated source may contain the path as a literal.
    if dep_info.paths.iter().any(|path| path.starts_with(build_directory)) {
        patterns.push(build_directory.to_string());
    }
    !patterns.is_empty() && read_sources().any(|text| patterns.iter().any(|pattern| is_run_time_value(&text, pattern)))
}

/// The files that a build script writes outside its `OUT_DIR` belong to no unit, and would be missing from the copy.
fn may_write_outside_output(script: &str) -> bool {
    let code: String = script.split_whitespace().collect();
    code.contains("\"OUT_DIR\"") && ANCESTOR_EXPRESSIONS.iter().any(|expression| code.contains(expression))
}

/// Whether `pattern` occurs in `source` outside comments and `include` macros. The compiled code then contains the path,
/// and could write to the original directory.
fn is_run_time_value(source: &str, pattern: &str) -> bool {
    source.match_indices(pattern).any(|(offset, _)| {
        let get_text_after = |delimiters: &[char]| source[..offset].rsplit(delimiters).next().unwrap_or_default();
        let statement = get_text_after(&[';', '{', '}']);
        !get_text_after(&['\n']).trim_start().starts_with("//")
            && !["include!", "include_str!", "include_bytes!"].iter().any(|name| statement.contains(name))
    })
}

/// Copies files, and replaces one directory with another in text files and symlinks. A build script that runs again
/// would otherwise find the old directory in a makefile, and write to it.
pub(crate) struct Relocation {
    old_prefix: String,
    new_prefix: String,
}

impl Relocation {
    pub fn new(old_directory: &Utf8Path, new_directory: &Utf8Path) -> Relocation {
        Relocation { old_prefix: old_directory.join("").into(), new_prefix: new_directory.join("").into() }
    }

    /// Copies the file, symlink or directory tree `source`, without the file `excluded`.
    pub fn copy_tree(&self, source: &Path, destination: &Path, excluded: &Utf8Path) -> io::Result<()> {
        let file_type = fs_err::symlink_metadata(source)?.file_type();
        if file_type.is_dir() {
            fs_err::create_dir_all(destination)?;
            for entry in fs_err::read_dir(source)? {
                let entry = entry?;
                self.copy_tree(&entry.path(), &destination.join(entry.file_name()), excluded)?;
            }
        } else if file_type.is_symlink() {
            let target = fs_err::read_link(source)?;
            let relocated =
                target.strip_prefix(&self.old_prefix).map(|suffix| Path::new(&self.new_prefix).join(suffix));
            crate::files::create_symlink(relocated.as_ref().unwrap_or(&target), destination)?;
        } else if file_type.is_file() && source != excluded {
            self.copy_file(source, destination)?;
        }
        Ok(())
    }

    /// Keeps the permissions, and the modification time, which cargo compares. It makes no hard link, because cargo and
    /// build scripts overwrite files in place.
    pub fn copy_file(&self, source: &Path, destination: &Path) -> io::Result<()> {
        let mut input = fs_err::File::open(source)?.into_file();
        let mut output = fs_err::File::create(destination)?.into_file();
        let (metadata, mut content) = (input.metadata()?, Vec::new());
        (&input).take(TEXT_PROBE_BYTES).read_to_end(&mut content)?;
        if content.contains(&0) {
            output.write_all(&content)?;
            io::copy(&mut input, &mut output)?;
        } else {
            input.read_to_end(&mut content)?;
            output.write_all(&self.replace_prefix(content))?;
        }
        output.set_modified(metadata.modified()?)?;
        output.set_permissions(metadata.permissions())
    }

    fn replace_prefix(&self, content: Vec<u8>) -> Vec<u8> {
        if memchr::memchr(0, &content).is_some() {
            return content;
        }
        let (mut replaced, mut start) = (Vec::with_capacity(content.len()), 0);
        for offset in memmem::find_iter(&content, &self.old_prefix) {
            replaced.extend_from_slice(&content[start..offset]);
            replaced.extend_from_slice(self.new_prefix.as_bytes());
            start = offset + self.old_prefix.len();
        }
        replaced.extend_from_slice(&content[start..]);
        replaced
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_is_a_run_time_value_unless_it_is_included_or_in_a_comment() {
        for (source, expected) in [
            ("include!(concat!(env!(\"OUT_DIR\"), \"/a.rs\"));", false),
            ("static A: &[u8] = include_bytes!(\n    concat!(env!(\"OUT_DIR\"), \"/a\"),\n);", false),
            ("/// Reads `env!(\"OUT_DIR\")`.", false),
            ("include!(\"a.rs\");\npub const PATH: &str = env!(\"OUT_DIR\");", true),
            ("fn get_path() -> Option<&'static str> { option_env!(\"OUT_DIR\") }", true),
        ] {
            assert_eq!(is_run_time_value(source, "env!(\"OUT_DIR\""), expected, "{source}");
        }
    }

    #[test]
    fn build_script_that_ascends_from_its_output_directory_is_detected() {
        let prefix = "let path = PathBuf::from(var(\"OUT_DIR\")?);";
        assert!(may_write_outside_output(&format!("{prefix} path\n    .ancestors()\n    .nth(3)")));
        assert!(may_write_outside_output(&format!("{prefix} path.join(\"../../..\")")));
        assert!(!may_write_outside_output(&format!("{prefix} path.join(\"a.rs\")")));
    }
}
