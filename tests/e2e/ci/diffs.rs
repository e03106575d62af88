//! Which files a diff reaches, and what the gates say about the changes that a run cannot examine.

use super::{LIBRARY, create_committed_package};
use crate::project::{Output, Project};
use std::collections::BTreeSet;

const SUMMARY: &str = "target/faultseed/report/summary.md";

fn create_function(name: &str) -> String {
    format!("pub fn {name}(n: u32) -> u32 {{ n + 1 }}\n")
}

fn append_function(project: &Project, path: &str, name: &str) {
    project.write(path, project.read(path) + &create_function(name));
}

/// Commits all files of the repository in `directory`, which is created if necessary.
fn commit_all(project: &Project, directory: &str) {
    for command in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "Edit"]] {
        project.run_git(&[&["-C", directory], command].concat());
    }
}

#[cfg(unix)]
#[test]
fn diff_reaches_sources_in_submodules_and_behind_symlinks() {
    let project = Project::from_package("//- .gitignore\n/target\n");
    let create_symlink = |target: &str, path: &str| std::os::unix::fs::symlink(target, project.path(path)).unwrap();
    let paths = ["src/moved/mod.rs", "src/dirty/mod.rs", "shared/file.rs", "shared/directory/mod.rs", "shared/old.rs"];
    paths.iter().for_each(|path| project.write(path, create_function("unchanged")));
    project.write("shared/new.rs", create_function("retargeted"));
    let modules = ["moved", "dirty", "added", "file", "directory", "link"].map(|name| format!("pub mod {name};\n"));
    project.write("src/lib.rs", modules.concat() + "#[test] fn passes() {}\n");
    for (target, path) in [("file.rs", "file.rs"), ("directory", "directory"), ("old.rs", "link.rs")] {
        create_symlink(&format!("../shared/{target}"), &format!("src/{path}"));
    }
    ["src/moved", "src/dirty", "."].iter().for_each(|directory| commit_all(&project, directory));

    for (path, name) in paths.iter().zip(["in_moved", "in_dirty", "in_file", "in_directory"]) {
        append_function(&project, path, name);
    }
    project.write("src/added/mod.rs", create_function("in_added"));
    fs_err::remove_file(project.path("src/link.rs")).unwrap();
    create_symlink("../shared/new.rs", "src/link.rs");
    ["src/moved", "src/added", "."].iter().for_each(|directory| commit_all(&project, directory));
    project.write("../change.diff", project.run_git(&["diff", "HEAD~"]).stdout);

    for flag in ["--since=HEAD~", "--in-diff=../change.diff"] {
        project.run_faultseed(&["run", "--no-doctests", "--max-missed=0", flag]).assert_exit_code(2);
        let functions = BTreeSet::from_iter(project.read_record().faults.into_iter().map(|it| it.fault.function));
        let expected = ["in_added", "in_directory", "in_dirty", "in_file", "in_moved", "retargeted"];
        assert_eq!(Vec::from_iter(functions), expected, "{flag}");
    }
}

#[test]
fn diff_file_may_have_absolute_paths_and_must_match_the_workspace() {
    let project = create_committed_package();
    let run_with_diff = |path: &str| {
        let (path, line) = (project.path(path), "    n < 10");
        project.write("../change.diff", format!("--- /old/lib.rs\n+++ {}\n@@ -6 +6 @@\n-x\n+{line}\n", path.display()));
        project.run_faultseed(&["run", "--no-doctests", "--max-missed=0", "--in-diff=../change.diff"])
    };
    project.write("../copy/src/lib.rs", LIBRARY);
    run_with_diff("../copy/src/lib.rs").assert_exit_code(1).assert_contains("changes is in this workspace");
    run_with_diff("src/lib.rs").assert_exit_code(2);

    project.write("../change.diff", "--- a/src/gone.rs\n+++ /dev/null\n@@ -1 +0,0 @@\n-fn gone() {}\n");
    project.run_faultseed(&["run", "--max-missed=0", "--in-diff=../change.diff"]).assert_exit_code(0);
}

#[test]
fn gate_fails_on_a_skipped_file_unless_the_diff_or_a_filter_leaves_it_out() {
    let project = Project::from_package("//- .gitignore\n/target\n//- README.md\nOld.\n");
    project.write("src/lib.rs", format!("pub mod big;\n{LIBRARY}"));
    project.write("src/big.rs", create_function("first") + &"// One line of a large generated file.\n".repeat(300_000));
    project.write("tools/Cargo.toml", "[package]\nname = \"tools\"\n[workspace]\n");
    commit_all(&project, ".");
    let run = |flags: &[&str]| -> Output {
        project.run_faultseed(&[&["run", "--no-doctests", "--function=double", "--max-missed=0"], flags].concat())
    };
    run(&[]).assert_exit_code(2).assert_contains("`src/big.rs` skipped");
    project.run_faultseed(&["show", "big.rs:1"]).assert_exit_code(0).assert_contains("file skipped: too large");
    run(&["--exclude-file=big.rs"]).assert_exit_code(0).assert_contains("Passed");

    project.write("README.md", "New.\n");
    project.write("tools/src/lib.rs", create_function("other_workspace"));
    run(&["--since=HEAD"]).assert_exit_code(0).assert_contains("No gate applies");
    assert!(project.read(SUMMARY).contains("in no target of this run: `tools/src/lib.rs`"));

    project.write("src/big.rs", project.read("src/big.rs") + "/*\n Why.\n*/\n\n" + &create_function("second"));
    run(&["--since=HEAD"]).assert_exit_code(2);
    assert!(project.read(SUMMARY).starts_with("### faultseed: a gate failed; 1 changed line could not be examined\n"));
}
