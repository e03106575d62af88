//! Source files that only rustc's dep-info reveals, and files that are compiled in more than one role.

use super::assertions::{DOUBLE_SOURCE, assert_caught, assert_missed, filter_scored_faults};
use crate::project::Project;
use faultseed_model::{RunRecord, UnseededKind};
use std::os::unix::fs::symlink;

fn render_tested(name: &str) -> String {
    DOUBLE_SOURCE.replace("double", name)
}

fn render_untested(name: &str) -> String {
    format!("pub fn {name}(x: u32) -> u32 {{ x + x }}\n")
}

fn list_paths(record: &RunRecord) -> Vec<&str> {
    record.files.iter().map(|file| file.path.as_str()).collect()
}

#[test]
fn compiled_files_are_planned_or_listed() {
    let project = Project::from_package(&format!(
        r##"//- build.rs
fn main() {{
    let directory = std::env::var("OUT_DIR").unwrap();
    std::fs::write(directory.clone() + "/made.rs", "pub fn made() {{}}\npub fn also_made() {{}}\n").unwrap();
    std::fs::write(directory + "/text.rs", "pub fn text() {{}}").unwrap();
}}
//- src/lib.rs
macro_rules! declare {{ ($($name:ident),*) => {{ $(pub mod $name;)* }} }}
macro_rules! discard {{ ($($tokens:tt)*) => {{}} }}
macro_rules! test_only {{ ($($tokens:tt)*) => {{ #[cfg(test)] $($tokens)* }} }}
test_only! {{ mod fixtures; }}
declare!(listed, untested);
#[cfg(test)] declare!(helpers);
discard! {{ mod discarded; }}
include!(concat!(env!("CARGO_MANIFEST_DIR"), "/parts/absolute.in"));
include!(concat!(env!("OUT_DIR"), "/made.rs"));
pub const TABLE: [u8; 2] = include!("table.rs");
pub const TEXTS: [&str; 2] = [include_str!("template.rs"), include_str!(concat!(env!("OUT_DIR"), "/text.rs"))];
#[test] fn test_texts() {{
    assert_eq!(TEXTS[0], {template:?});
    assert_eq!(std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/src/untested.rs")).unwrap(), {untested:?});
}}
//- src/table.rs
[1,
 2]
//- src/template.rs
{template}//- src/untested.rs
{untested}//- src/listed.rs
pub mod nested;
pub const LIMIT: u32 = 5;
pub fn get_limit() -> u32 {{ LIMIT }}
{}//- src/listed/nested.rs
{}//- parts/absolute.in
pub fn rejected(text: String) -> Box<dyn Send> {{ Box::new(text + "!") }}
{}//- src/fixtures.rs
{}//- src/helpers.rs
#[test] fn test_limit() {{ assert_eq!(crate::listed::get_limit(), crate::listed::LIMIT); }}
{}//- src/discarded.rs
{}"##,
        render_tested("listed"),
        render_tested("nested"),
        render_tested("absolute"),
        render_untested("fixture"),
        render_untested("helper"),
        render_untested("discarded"),
        template = render_untested("template"),
        untested = render_untested("untested"),
    ));
    let expected_paths = ["parts/absolute.in", "src/listed.rs", "src/listed/nested.rs", "src/untested.rs"];
    let record = project.run_and_read_record(&[]);
    assert_caught(&record, &["listed", "nested", "absolute"]);
    assert_missed(&record, &["untested", "LIMIT"]);
    assert_eq!(Vec::from_iter(list_paths(&record).into_iter().filter(|path| *path != "src/lib.rs")), expected_paths);
    let covered = record.coverage.functions.iter().filter(|function| !function.tests.is_empty());
    assert_eq!(Vec::from_iter(covered.map(|function| &function.name)), ["absolute", "get_limit", "listed", "nested"]);
    let unseeded = record.unseeded.iter().filter(|code| code.path != "src/lib.rs");
    assert_eq!(
        Vec::from_iter(unseeded.map(|code| (code.path.as_str(), code.kind, code.lines()))),
        [
            ("src/discarded.rs", UnseededKind::NotBuilt, 1..=1),
            ("$OUT_DIR/made.rs", UnseededKind::Included, 1..=2),
            ("src/table.rs", UnseededKind::Included, 1..=2),
        ]
    );

    project.run_faultseed(&["list"]).assert_exit_code(0).assert_contains("src/listed/nested.rs");
    let output = project.run_faultseed(&["run", "--fresh", "-v", "--file", "src/untested.rs"]).assert_exit_code(0);
    assert!(output.stderr.contains("phase started") && !output.stderr.contains("planning again"), "{}", output.stderr);
}

#[test]
fn fault_acts_in_every_role_of_its_file() {
    let project = Project::from_package(&format!(
        r#"[dependencies]
helper = {{ path = "helper" }}
[build-dependencies]
helper = {{ path = "helper" }}
[workspace]
//- build.rs
#[path = "src/shared.rs"] mod shared;
fn main() {{
    let values = [shared::generate(3), shared::compare(3), helper::assist(3)];
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/values.rs", format!("{{values:?}}")).unwrap();
}}
//- src/lib.rs
pub mod shared;
pub mod link;
#[cfg(test)] const VALUES: [u32; 3] = include!(concat!(env!("OUT_DIR"), "/values.rs"));
#[test] fn test_values() {{ assert_eq!(VALUES, [6, shared::compare(3), helper::assist(3)]); }}
#[test] fn test_copies() {{ assert_eq!(link::twin(3), helper::real::twin(3)); }}
#[test] fn test_link() {{ assert_eq!(link::linked(3), 6); }}
//- src/shared.rs
{}{}//- helper/Cargo.toml
[package]
name = "helper"
edition = "2021"
//- helper/src/lib.rs
pub mod real;
{}//- helper/src/real.rs
{}{}"#,
        render_untested("generate"),
        render_untested("compare"),
        render_untested("assist"),
        render_untested("twin"),
        render_untested("linked"),
    ));
    symlink(project.path("helper/src/real.rs"), project.path("src/link.rs")).unwrap();
    let record = project.run_and_read_record(&["--workspace", "--no-doctests", "--operator", "function-body"]);
    assert_eq!(list_paths(&record), ["helper/src/lib.rs", "helper/src/real.rs", "src/shared.rs"]);
    assert_caught(&record, &["generate", "linked"]);
    assert_missed(&record, &["compare", "assist", "twin"]);
}

#[test]
fn faults_are_switched_in_several_dylibs() {
    let render_member = |name: &str, crate_type: &str, dependencies: &[&str], source: &str| {
        let dependencies = String::from_iter(dependencies.iter().map(|name| format!("{name}.path = \"../{name}\"\n")));
        format!(
            "//- {name}/Cargo.toml\n[package]\nname = \"{name}\"\nedition = \"2021\"\n\
             [lib]\ncrate-type = [\"{crate_type}\"]\ntest = false\n[dependencies]\n{dependencies}//- {name}/src/lib.rs\n{source}\n"
        )
    };
    let project = Project::from_package(&format!(
        r#"[dependencies]
left.path = "left"
right.path = "right"
third.path = "third"
foreign.path = "foreign"
[workspace]
//- .cargo/config.toml
[build]
rustflags = ["-C", "prefer-dynamic"]
//- src/lib.rs
#[test] fn test_dylibs() {{ assert_eq!([left::left(3), right::right(3), third::third(3)], [6; 3]); }}
{}{}{}{}{}"#,
        render_member("plain", "rlib", &[], &render_untested("plain")),
        render_member("left", "dylib", &[], &render_untested("left")),
        render_member("right", "dylib", &[], &render_untested("right")),
        render_member("third", "dylib", &["plain"], "pub use plain::plain as third;"),
        render_member(
            "foreign",
            "cdylib",
            &["left", "right"],
            "pub fn sum() -> u32 { left::left(1) + right::right(1) }"
        ),
    ));
    let record = project.run_and_read_record(&["--workspace", "--no-rebuilds", "--no-doctests"]);
    assert_caught(&record, &["left", "right", "plain"]);
    assert_missed(&record, &["sum"]);
    assert_eq!(filter_scored_faults(&record, "left").len(), filter_scored_faults(&record, "right").len());
}
