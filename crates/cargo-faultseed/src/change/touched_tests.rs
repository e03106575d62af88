//! Determines which existing tests an edit may have weakened.
//!
//! A run record has no source locations for tests, so tests are matched by file path and function name. An edit that
//! cannot be attributed to one test is attributed to every test that it could affect.

use super::edits::{self, Edit, is_code};
use crate::manifest::find_package_name;
use camino::Utf8Path;
use faultseed_model::{LineIndex, RunRecord, Span, Test, TestKind};
use faultseed_mutate::{FunctionOutline, SourceOutline, parse_outline};
use std::collections::{BTreeSet, HashSet};

/// Selects tests within one package.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum TestSelector {
    /// The tests whose function has this name.
    Function(String),
    /// The doctests of the edited file.
    Doctests,
    /// The tests that the edited file defines or, if it defines none, that may use it.
    File,
    All,
}

/// The tests that one edit may affect.
pub struct TouchedTests<'edit> {
    pub path: &'edit Utf8Path,
    /// `None` for a file outside every package, which the tests of any package may use.
    package: Option<String>,
    selectors: BTreeSet<TestSelector>,
}

impl<'edit> TouchedTests<'edit> {
    /// Returns `None` if `edit` changes no existing test.
    pub fn by(edit: &'edit Edit, root: &Utf8Path, base: Option<&RunRecord>) -> Option<TouchedTests<'edit>> {
        let path = edit.old_path.as_deref()?;
        let selectors = match path.extension() {
            // The effect of an edit to a file that does not parse is unknown.
            Some("rs") => select_for_source_edit(edit, path, root, base).unwrap_or_else(|| [TestSelector::All].into()),
            _ => select_for_data_edit(edit, path, base).into_iter().collect(),
        };
        (!selectors.is_empty()).then(|| TouchedTests { path, package: find_package_name(root, path), selectors })
    }

    /// Returns the affected entries of `tests`, with their indices.
    pub fn among<'run>(&self, tests: &'run [Test]) -> Vec<(usize, &'run Test)> {
        let is_in_package = |test: &Test| self.package.as_ref().is_none_or(|package| *package == test.package);
        let tests: Vec<(usize, &Test)> = tests.iter().enumerate().filter(|(_, test)| is_in_package(test)).collect();
        let names: HashSet<&str> = tests.iter().map(|(_, test)| get_last_segment(&test.name)).collect();
        // A function that is not a test is a helper, which any test of the file may call.
        let selects_file = self.selectors.iter().any(|selector| match selector {
            TestSelector::Function(name) => !names.contains(name.as_str()),
            other => *other == TestSelector::File,
        });
        let defines_any_test = tests.iter().any(|(_, test)| self.defines_test(test));
        let is_selected = |(_, test): &(usize, &Test)| {
            self.selectors.contains(&TestSelector::All)
                || self.selectors.contains(&TestSelector::Function(get_last_segment(&test.name).into()))
                || self.selectors.contains(&TestSelector::Doctests) && self.defines_doctest(test)
                || selects_file && if defines_any_test { self.defines_test(test) } else { self.may_be_used_by(test) }
        };
        tests.into_iter().filter(is_selected).collect()
    }

    /// Follows cargo's conventions: `tests/x.rs` is the target `x`, and `src/a/b.rs` is the module `a::b`.
    fn defines_test(&self, test: &Test) -> bool {
        let stem = self.path.with_extension("");
        let mut components = stem.iter().filter(|component| *component != "mod");
        match components.find(|component| ["src", "tests", "examples", "benches"].contains(component)) {
            Some("src") => test.name.starts_with(&components.map(|module| format!("{module}::")).collect::<String>()),
            _ => test.target.split_once(' ').is_some_and(|(_, target)| components.next() == Some(target)),
        }
    }

    fn may_be_used_by(&self, test: &Test) -> bool {
        let is_under = |directory| self.path.iter().any(|component| component == directory);
        is_under("src") || !is_under("examples") && !is_under("benches") && test.kind != TestKind::Doctest
    }

    /// The name of a doctest starts with the path of its file, or of the file that includes it.
    fn defines_doctest(&self, test: &Test) -> bool {
        let names_file = test.name.is_empty() || self.path.file_name().is_some_and(|name| test.name.contains(name));
        test.kind == TestKind::Doctest && (self.path.extension() != Some("rs") || names_file)
    }
}

fn get_last_segment(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

fn is_test_path(path: &Utf8Path) -> bool {
    let words = ["test", "tests", "testdata", "fixtures", "snapshots"];
    path.as_str().split(['/', '_', '-', '.']).any(|word| words.contains(&word)) && !path.as_str().starts_with(".git")
}

fn select_for_data_edit(edit: &Edit, path: &Utf8Path, base: Option<&RunRecord>) -> Option<TestSelector> {
    let name = path.file_name()?;
    if name == "Cargo.toml" {
        let lines = edit.added.iter().map(|number| &edit.shown[number]).chain(edit.removed.values());
        let is_test_key = |key: &str| ["test", "harness", "features", "default"].iter().any(|word| key.contains(word));
        let mut keys = lines.filter_map(|line| line.split('=').next());
        return (edit.new_path.is_none() || keys.any(is_test_key)).then_some(TestSelector::All);
    }
    if is_test_path(path) {
        return Some(TestSelector::All);
    }
    let literal_suffix = format!("{name}\"");
    let is_referenced = base?.files.iter().any(|file| file.text.contains(&literal_suffix));
    is_referenced.then(|| if path.extension() == Some("md") { TestSelector::Doctests } else { TestSelector::All })
}

/// Returns `None` if the old or the new version of the file does not parse.
fn select_for_source_edit(
    edit: &Edit,
    path: &Utf8Path,
    root: &Utf8Path,
    base: Option<&RunRecord>,
) -> Option<BTreeSet<TestSelector>> {
    let new_text = edit.new_path.as_ref().map(|path| edits::read(&root.join(path))).unwrap_or_default();
    let old_text = edit.undo(&new_text.lines().collect::<Vec<_>>()).join("\n");
    let (old, new) = (FileVersion::parse(&old_text, path, base)?, FileVersion::parse(&new_text, path, base)?);
    let (old_names, new_names) = (old.collect_function_names(), new.collect_function_names());

    let mut selectors: BTreeSet<_> = edit.removed.keys().flat_map(|line| old.select_for_line(*line, None)).collect();
    // A diff may attribute the first or last line of a new test to an adjacent test.
    let added = edit.added.iter().filter(|line| !matches!(edit.shown[line].trim(), "#[test]" | "}"));
    selectors.extend(added.flat_map(|line| new.select_for_line(*line, Some(&old_names))));
    // A block comment can remove functions, or a whole test module, without changing any of their lines.
    let removed = old.outline.functions.iter().filter(|function| !new_names.contains(function.name.as_str()));
    selectors.extend(removed.filter_map(|function| old.select_for_function(function)));
    let loses_test_code = old.outline.test_code_start.is_some() && new.outline.test_code_start.is_none();
    // Cargo discovers test targets by path, so moving a test file can disable all of its tests.
    let is_moved = edit.new_path.as_deref() != Some(path) && old.outline.test_code_start == Some(0);
    selectors.extend((loses_test_code || is_moved).then_some(TestSelector::File));
    Some(selectors)
}

/// The old or the new version of an edited Rust file.
struct FileVersion<'text> {
    text: &'text str,
    lines: LineIndex<'text>,
    outline: SourceOutline,
    /// The names of the file's functions that the base run mutated. `None` if there is no base run.
    product_functions: Option<HashSet<&'text str>>,
}

impl<'text> FileVersion<'text> {
    fn parse(text: &'text str, path: &Utf8Path, base: Option<&'text RunRecord>) -> Option<FileVersion<'text>> {
        let product_functions: Option<HashSet<&str>> = base.map(|base| {
            let functions = base.files.iter().filter(|file| file.path == path).flat_map(|file| &file.functions);
            functions.map(|function| get_last_segment(&function.name)).collect()
        });
        let mut outline = parse_outline(text)?;
        if is_test_path(path) && product_functions.as_ref().is_none_or(HashSet::is_empty) {
            outline.test_code_start = Some(0);
        }
        Some(FileVersion { text, lines: LineIndex::new(text), outline, product_functions })
    }

    fn collect_function_names(&self) -> HashSet<&str> {
        self.outline.functions.iter().map(|function| function.name.as_str()).collect()
    }

    /// Whether `span` ends after the start of the file's first test item.
    fn may_be_test_code(&self, span: Span) -> bool {
        self.outline.test_code_start.is_some_and(|start| start < span.end)
    }

    /// Selects the tests that a change to `line_number` affects. If `existing_names` is given, functions that are not
    /// in it are new, and are ignored.
    fn select_for_line(&self, line_number: u32, existing_names: Option<&HashSet<&str>>) -> Vec<TestSelector> {
        if line_number > self.lines.line_count() {
            return Vec::new();
        }
        let span = self.lines.get_line_span(line_number);
        let line = &self.text[span.range()];
        let mut functions = Vec::from_iter(self.outline.functions.iter().filter(|item| item.span.overlaps(span)));
        let is_in_function = !functions.is_empty();
        functions.retain(|function| existing_names.is_none_or(|names| names.contains(function.name.as_str())));
        if is_in_function && functions.is_empty() {
            Vec::new()
        } else if line.contains("[doc =") || self.outline.doctest_spans.iter().any(|doctest| doctest.overlaps(span)) {
            vec![TestSelector::Doctests]
        } else if !is_code(line) {
            Vec::new()
        } else if is_in_function {
            functions.into_iter().filter_map(|function| self.select_for_function(function)).collect()
        } else {
            Vec::from_iter(self.may_be_test_code(span).then_some(TestSelector::File))
        }
    }

    fn select_for_function(&self, function: &FunctionOutline) -> Option<TestSelector> {
        let is_test_code = match &self.product_functions {
            Some(names) => function.is_test_code || !names.contains(function.name.as_str()),
            None => self.may_be_test_code(function.span),
        };
        // Tests in other files may call a public helper.
        is_test_code
            .then(|| if function.is_public { TestSelector::All } else { TestSelector::Function(function.name.clone()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use faultseed_model::fixture::create_record;

    const PARSER_SOURCE: &str = "\
/// ```
/// assert!(demo::f());
/// ```
pub fn f() -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::f;

    fn check(it: bool) {
        assert!(it);
    }

    #[test]
    fn first() {
        check(f());
    }

    #[test]
    fn second() {
        assert!(!!f());
    }
}
";
    const FILES: [(&str, &str); 7] = [
        ("Cargo.toml", "[package]\nname = \"demo\"\nversion = \"1.0.0\"\n"),
        ("CHANGELOG.md", "old\n"),
        ("src/parse.rs", PARSER_SOURCE),
        ("tests/api.rs", "mod common;\n#[test]\nfn third() {\n    common::check();\n}\n"),
        ("tests/common/mod.rs", "pub fn check() {\n    assert!(demo::f());\n}\n"),
        ("tests/data/cases.txt", "old\n"),
        ("benches/speed.rs", "fn main() {\n    old();\n}\n"),
    ];

    /// Replaces `old` with `new` in the file `path`, and returns the unqualified names of the affected tests.
    fn list_touched_tests(path: &str, old: &str, new: &str) -> String {
        let directory = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(directory.path()).unwrap();
        for (name, text) in FILES {
            let edited = if name == path { text.replacen(old, new, 1) } else { text.into() };
            fs_err::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs_err::write(root.join(name), &edited).unwrap();
            if name == path {
                let patch =
                    diffy::DiffOptions::new().set_modified_filename(name).create_patch(text, &edited).to_string();
                fs_err::write(root.join("diff"), patch).unwrap();
            }
        }
        let mut base = create_record().with_file("src/parse.rs", PARSER_SOURCE);
        let test = |(name, target, kind): (&str, &str, _)| Test {
            name: name.into(),
            target: target.into(),
            kind,
            ..base.tests[0].clone()
        };
        let tests = [
            ("parse::tests::first", "--lib", TestKind::Unit),
            ("parse::tests::second", "--lib", TestKind::Unit),
            ("print::tests::other", "--lib", TestKind::Unit),
            ("third", "--test api", TestKind::Integration),
            ("src/parse.rs - parse::example", "--doc", TestKind::Doctest),
        ];
        base.tests = tests.map(test).into();
        let edits = crate::change::input::read_diff_file(root, &root.join("diff")).unwrap();
        let tests = TouchedTests::by(&edits[0], root, Some(&base))
            .map(|touched| touched.among(&base.tests))
            .unwrap_or_default();
        tests.iter().map(|(_, test)| get_last_segment(&test.name)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn edit_selects_the_tests_that_it_could_weaken() {
        let all = "first second other third example";
        let test_module = &PARSER_SOURCE[PARSER_SOURCE.find("#[cfg(test)]").unwrap()..];
        let commented_out = format!("/*\n{test_module}*/\n");
        let cases = [
            ("src/parse.rs", "    true", "    1 < 2", ""),
            ("src/parse.rs", "#[cfg(test)]", "fn g() {\n    f();\n}\n\n#[cfg(test)]", ""),
            ("src/parse.rs", "    #[test]", "    #[test]\n    fn new() {\n        f();\n    }\n\n    #[test]", ""),
            ("src/parse.rs", "        check", "        // Why.\n        check", ""),
            ("src/parse.rs", "check(f())", "f()", "first"),
            ("src/parse.rs", "        check", "        return;\n        check", "first"),
            ("src/parse.rs", "    fn second", "    #[ignore]\n    fn second", "second"),
            ("src/parse.rs", "\n    #[test]\n    fn second() {\n        assert!(!!f());\n    }\n", "", "second"),
            ("src/parse.rs", "assert!(it)", "drop(it)", "first second"),
            ("src/parse.rs", "#[cfg(test)]", "#[cfg(any())]", "first second"),
            ("src/parse.rs", "#[cfg(test)]", "#[cfg(windows)]\n#[cfg(test)]", "first second"),
            ("src/parse.rs", "/// ```\n", "/// ```ignore\n", "example"),
            ("src/parse.rs", "assert!(demo::f())", "demo::f()", "example"),
            ("src/parse.rs", "        assert!(!!f());", "assert!(f());", "second"),
            ("src/parse.rs", "    fn second() {", "    fn second()\n    {", "second"),
            ("src/parse.rs", "    true", "    \"\n#[test]\nfn first() {\n\".is_empty()", ""),
            ("src/parse.rs", test_module, commented_out.as_str(), "first second"),
            ("src/parse.rs", "    true", "    (true", all),
            ("tests/api.rs", "    common::check();\n", "", "third"),
            ("tests/common/mod.rs", "assert!", "drop", all),
            ("tests/data/cases.txt", "old", "new", all),
            ("benches/speed.rs", "old", "new", ""),
            ("CHANGELOG.md", "old", "new", ""),
            ("Cargo.toml", "1.0.0", "1.0.1", ""),
            ("Cargo.toml", "version", "autotests = false\nversion", all),
        ];
        for (path, old, new, expected) in cases {
            assert_eq!(list_touched_tests(path, old, new), expected, "{path}: {old:?} to {new:?}");
        }
    }
}
