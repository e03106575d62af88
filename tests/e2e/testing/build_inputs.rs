//! A change to an input of the build reaches the workspace copy and invalidates the cached verdicts.

use super::assertions::{assert_caught, assert_missed};
use crate::project::Project;
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

const UNTESTED_SOURCE: &str = "pub fn double(x: u32) -> u32 { x + x }";

fn touch_file(project: &Project, path: &str) {
    std::fs::File::open(project.path(path)).unwrap().set_modified(SystemTime::now()).unwrap();
}

#[test]
fn changed_file_mode_reaches_the_copy() {
    let project = Project::from_package(&format!(
        r#"//- check.sh
#!/bin/sh
//- src/lib.rs
{UNTESTED_SOURCE}
#[test] fn script() {{ assert!(std::process::Command::new("./check.sh").status().is_err() || double(3) == 6); }}
"#
    ));
    assert_missed(&project.run_and_read_record(&[]), &["double"]);
    fs_err::set_permissions(project.path("check.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    assert_caught(&project.run_and_read_record(&[]), &["double"]);
}

#[test]
fn touched_source_invalidates_verdicts_only_if_its_expansion_changes() {
    let project = Project::from_package(&format!(
        r#"[dependencies]
reader = {{ path = "../reader" }}
//- ../reader/Cargo.toml
package = {{ name = "reader", edition = "2021" }}
lib.proc-macro = true
//- ../reader/src/lib.rs
#[proc_macro]
pub fn read_flag(_: proc_macro::TokenStream) -> proc_macro::TokenStream {{
    let path = std::env::var("CARGO_MANIFEST_DIR").unwrap() + "/../flag.txt";
    std::fs::read_to_string(path).unwrap().parse().unwrap()
}}
//- ../flag.txt
false
//- src/lib.rs
{UNTESTED_SOURCE}
#[test] fn conditional() {{ assert!(double(3) == 6 || reader::read_flag!()); }}
"#
    ));
    assert_caught(&project.run_and_read_record(&[]), &["double"]);
    touch_file(&project, "src/lib.rs");
    project.run_faultseed(&["run"]).assert_exit_code(0).assert_contains("Reusing");
    project.write("../flag.txt", "true");
    touch_file(&project, "src/lib.rs");
    assert_missed(&project.run_and_read_record(&[]), &["double"]);
}

#[test]
fn dependency_edited_after_its_compilation_is_not_recorded_with_the_new_content() {
    let project = Project::from_package(&format!(
        r#"[dependencies]
sibling = {{ path = "../sibling" }}
[build-dependencies]
sibling = {{ path = "../sibling" }}
//- ../sibling/Cargo.toml
package = {{ name = "sibling", edition = "2021" }}
//- ../sibling/src/lib.rs
pub const SKIP: bool = false;
//- build.rs
fn main() {{
    if !sibling::SKIP {{ std::fs::write("../sibling/src/lib.rs", "pub const SKIP: bool = true;").unwrap(); }}
}}
//- src/lib.rs
{UNTESTED_SOURCE}
#[test] fn conditional() {{ assert!(double(3) == 6 || sibling::SKIP); }}
"#
    ));
    // With equal settings, the build script and the tests share one compilation of `sibling`.
    project.write(".cargo/config.toml", "profile.dev.debug = false");
    assert_caught(&project.run_and_read_record(&[]), &["double"]);
    assert_missed(&project.run_and_read_record(&[]), &["double"]);
}

#[test]
fn swapped_includes_and_doctest_inputs_invalidate_verdicts() {
    let project = Project::from_package(
        r#"//- ../a.txt
false
//- ../b.txt
true
//- ../c.txt
false
//- ../README.md
```
assert!(demo::by_readme(3) == 6 || false);
```
//- src/lib.rs
#[cfg(doctest)] #[doc = include_str!("../../README.md")] struct Readme;
pub fn by_readme(x: u32) -> u32 { x + x }
/// ```
/// assert!(demo::by_doctest(3) == 6 || include!("../../c.txt"));
/// ```
pub fn by_doctest(x: u32) -> u32 { x + x }
pub fn by_swap(x: u32) -> u32 { x + x }
#[test] fn swap() { assert!(by_swap(3) == 6 || include!("../../a.txt") && !include!("../../b.txt")); }
"#,
    );
    assert_caught(&project.run_and_read_record(&[]), &["by_readme", "by_doctest", "by_swap"]);
    project.write("../README.md", project.read("../README.md").replace("false", "true"));
    assert_missed(&project.run_and_read_record(&[]), &["by_readme"]);
    project.write("../c.txt", "true");
    assert_missed(&project.run_and_read_record(&[]), &["by_doctest"]);
    // Renaming preserves the mtimes, so cargo does not detect this change itself.
    for (from, to) in [("../a.txt", "../swap"), ("../b.txt", "../a.txt"), ("../swap", "../b.txt")] {
        fs_err::rename(project.path(from), project.path(to)).unwrap();
    }
    assert_missed(&project.run_and_read_record(&[]), &["by_swap"]);
}

#[cfg(target_os = "linux")]
#[test]
fn dev_dependency_that_sets_a_link_search_path_is_not_stubbed() {
    let project = Project::from_package(&format!(
        r#"[dev-dependencies]
plugin = "1"
//- .cargo/config.toml
source = {{ crates-io.replace-with = "vendored", vendored.directory = "../vendor" }}
//- ../vendor/plugin/Cargo.toml
package = {{ name = "plugin", version = "1.0.0" }}
//- ../vendor/plugin/.cargo-checksum.json
{{"files":{{}}}}
//- ../vendor/plugin/src/lib.rs
//- ../vendor/plugin/build.rs
fn main() {{
    let directory = std::env::var("OUT_DIR").unwrap();
    std::fs::write(directory.clone() + "/marker", "").unwrap();
    println!("cargo:rustc-link-search=native={{}}", directory);
}}
//- src/lib.rs
{UNTESTED_SOURCE}
#[test] fn conditional() {{
    let paths = std::env::var_os("LD_LIBRARY_PATH").unwrap();
    assert!(double(3) == 6 || !std::env::split_paths(&paths).any(|path| path.join("marker").exists()));
}}
"#
    ));
    assert_caught(&project.run_and_read_record(&[]), &["double"]);
}
