//! Projects that are configured for cargo-mutants and nextest.

use crate::project::Project;
use faultseed_model::BaselineStatus;
use std::collections::BTreeSet;

/// Returns each fault that `list` prints, as `function: description`.
fn list_faults(project: &Project) -> Vec<String> {
    let faults: Vec<serde_json::Value> =
        serde_json::from_str(&project.run_faultseed(&["list", "--json"]).assert_exit_code(0).stdout).unwrap();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    faults.iter().map(|fault| format!("{}: {}", text(&fault["function"]), text(&fault["description"]))).collect()
}

fn list_function_names(faults: &[String]) -> Vec<&str> {
    Vec::from_iter(faults.iter().map(|fault| fault.split_once(": ").unwrap().0).collect::<BTreeSet<_>>())
}

#[test]
fn cargo_mutants_filters_apply_to_all_operators() {
    let project = Project::from_package(
        r#"[features]
extra = []
//- .cargo/mutants.toml
features = ["extra"]
exclude_globs = ["generated.rs"]
exclude_re = ["impl Debug", "replace start with", "replace \\+ with - in sum$", "replace sum -> u32 with 0", "gone"]
skip_calls = ["note"]
timeout_multiplier = 3
exclude_glob = []
//- src/generated.rs
pub fn generated() -> u32 { 7 }
//- src/lib.rs
use std::fmt::{self, Debug};
pub mod generated;
pub struct Id(u32);
impl Debug for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result { write!(out, "{}", self.0 + 10) }
}
fn note(_: u32) {}
pub fn start(list: &mut Vec<u32>) { list.push(20); list.push(30); }
pub fn sum(a: u32) -> u32 { note(a * 40); a + 50 }
#[cfg(feature = "extra")]
pub fn extra() -> u32 { 60 }
"#,
    );
    let faults = list_faults(&project);
    assert_eq!(list_function_names(&faults), ["extra", "sum"]);
    let has_sum_fault = |text: &str| faults.iter().any(|fault| fault.starts_with("sum") && fault.contains(text));
    assert_eq!(["`+` with `*`", "`50`", "`sum` with `1`"].map(has_sum_fault), [true; 3], "{faults:#?}");
    assert_eq!(["`+` with `-`", "40", "replace `*`", "`sum` with `0`"].map(has_sum_fault), [false; 4], "{faults:#?}");
    let warnings = project
        .run_faultseed(&["list"])
        .assert_contains("`timeout_multiplier`: ")
        .assert_contains("did you mean `exclude_globs`?");
    assert_eq!(
        warnings.assert_contains("the name filter `gone` matches no fault").stderr.matches("matches no").count(),
        1
    );

    project.run_faultseed(&["init"]).assert_exit_code(0);
    assert_eq!(list_faults(&project), faults);
    project.write("faultseed.toml", "");
    project
        .run_faultseed(&["list"])
        .assert_contains("`.cargo/mutants.toml` is not read")
        .assert_contains("in generated");
    project.write("faultseed.toml", "inherit-mutants-toml = true");
    project.write(".cargo/mutants.toml", r#"examine_re = ["\\bstart\\b"]"#);
    let faults = list_faults(&project);
    assert!(
        list_function_names(&faults) == ["start"] && faults.iter().any(|fault| fault.contains("`20`")),
        "{faults:#?}"
    );
}

#[test]
fn mutants_skip_attribute_applies_in_every_position() {
    let project = Project::from_package(
        r#"//- src/inner.rs
#![cfg_attr(mutants, mutants::skip)]
pub fn inner() -> u32 { 77 }
//- src/outer.rs
pub fn outer() -> u32 { 77 }
//- src/lib.rs
mod inner;
#[mutants::skip] mod outer;
#[cfg_attr(test, mutants::skip)] mod inline { fn f() -> u32 { 77 } }
struct S { n: u32 }
#[mutants::skip] impl S { fn f() -> u32 { 77 } }
impl S { #[::mutants::skip] fn g() -> u32 { 77 } }
#[cfg_attr(any(test, feature = "x"), inline, mutants::skip)] trait T { fn f() -> u32 { 77 } }
#[mutants::skip] fn nesting() { fn nested() -> u32 { 77 } }
fn kept(a: u32, b: bool) -> u32 {
    let c = #[mutants::skip] match a { 1 => 77, _ => a + 77 };
    let d = #[mutants::skip] S { n: 77 };
    let e = #[mutants::skip] kept(77, b);
    let f = #[mutants::skip] a.pow(77);
    let g = #[mutants::skip] !(a > 77);
    #[mutants::skip] kept(77, g);
    c + d.n + e + f + 11
}
"#,
    );
    let faults = list_faults(&project);
    assert_eq!(list_function_names(&faults), ["kept"]);
    assert!(faults.iter().any(|fault| fault.contains("`11`")), "{faults:#?}");
    assert!(!faults.iter().any(|fault| fault.contains("77") || fault.contains("`>`")), "{faults:#?}");
}

/// Under `cargo test`, whichever of `fast` and `slow` runs second fails, as does one of two concurrent `exclusive`
/// tests.
const NEEDS_NEXTEST: &str = r#"//- .config/nextest.toml
[test-groups]
database = { max-threads = 1 }
[profile.default]
default-filter = "not test(/^broken/)"
[[profile.default.overrides]]
filter = "package(demo) & test(exclusive)"
test-group = "database"
//- src/lib.rs
static MODE: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
pub fn scale(x: u32) -> u32 { x * MODE.get().unwrap() }
pub fn unchecked(x: u32) -> u32 { x / 3 }
#[test] fn fast() { MODE.set(2).unwrap(); assert_eq!(scale(5), 10); unchecked(9); }
#[test] fn slow() { MODE.set(3).unwrap(); assert_eq!(scale(5), 15); unchecked(9); }
#[cfg(test)] fn use_database() {
    let port = std::env::var("DEMO_PORT").unwrap();
    let _held = std::net::UdpSocket::bind(format!("127.0.0.1:{port}")).ok().expect("the database is busy");
    unchecked(9);
    std::thread::sleep(std::time::Duration::from_millis(30));
}
#[test] fn exclusive_a() { use_database() }
#[test] fn exclusive_b() { use_database() }
//- tests/other.rs
#[test] fn broken() { assert_eq!(demo::unchecked(9), 3); }
"#;

#[test]
fn nextest_only_suite_gets_the_same_verdicts_as_nextest() {
    let project = Project::from_package(NEEDS_NEXTEST);
    let port = std::net::UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let run_faultseed = |arguments: &[&str]| {
        crate::project::Output::from_command(project.create_command(arguments).env("DEMO_PORT", &port))
    };
    let assert_verdicts = |excluded: &[&str]| {
        let record = project.read_record();
        let excluded_tests = record.tests.iter().filter(|test| test.baseline_status != BaselineStatus::Passes);
        assert_eq!(Vec::from_iter(excluded_tests.map(|test| test.name.as_str())), excluded);
        for evaluated in &record.faults {
            assert_eq!(evaluated.verdict.is_caught(), evaluated.fault.function == "scale", "{evaluated:?}");
        }
    };
    run_faultseed(&["run", "--jobs=2", "--lib", "--serial-test=absent"])
        .assert_exit_code(4)
        .assert_contains("`absent` matches no test")
        .assert_contains("`--test-tool nextest`");
    project.write(".cargo/mutants.toml", "test_tool = \"nextest\"");
    run_faultseed(&["run", "--jobs=2"])
        .assert_exit_code(0)
        .assert_contains("exclusive_a and exclusive_b could disturb");
    assert_verdicts(&["broken"]);
    run_faultseed(&["audit", "--sample=3"]).assert_exit_code(0).assert_contains("3 of 3");
}

#[test]
fn test_workspace_runs_the_tests_of_other_packages() {
    let project = Project::from_package(
        r#"[workspace]
members = ["checks"]
//- .cargo/mutants.toml
test_workspace = true
//- src/lib.rs
pub fn double(x: u32) -> u32 { x * 2 }
//- checks/Cargo.toml
[package]
name = "checks"
edition = "2021"
[dependencies]
demo.path = ".."
//- checks/src/lib.rs
pub fn untested(x: u32) -> u32 { x + 1 }
#[test] fn doubles() { assert_eq!(demo::double(5), 10); }
"#,
    );
    project.run_faultseed(&["run", "--no-doctests", "--max-missed=0"]).assert_exit_code(0);
    assert!(project.read_record().faults.iter().all(|evaluated| evaluated.fault.function == "double"));
}
