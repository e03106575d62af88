//! Faults that a run-time switch cannot evaluate, and that are therefore rebuilt without instrumentation.

use super::assertions::{assert_caught, assert_missed, find_verdict};
use crate::project::Project;
use faultseed_model::provenance::{EvaluationMethod, VerdictOrigin};
use faultseed_model::{UnscoredReason, Verdict};

const CONST_EVALUATED_SOURCE: &str =
    "pub const fn double(x: u32) -> u32 { x + x }\npub const SIX: u32 = double(3); // faultseed: skip\n";

#[test]
fn excluded_test_never_runs_and_same_named_tests_still_do() {
    let project = Project::from_package(&format!(
        "//- src/lib.rs\n{CONST_EVALUATED_SOURCE}#[test] fn works() {{ assert_eq!(SIX, 6); }}\n\
         //- tests/never-ends.rs\n#[test] fn works() {{ loop {{ std::thread::park() }} }}\n#[test] fn test_nothing() {{}}\n\
         //- tests/red.rs\n#[test] fn works() {{ panic!() }}\n"
    ));
    let filter = "not (binary(never-ends) and test(=works))";
    project.run_faultseed(&["run", "--no-doctests", "--filterset", filter]).assert_exit_code(4);
    assert_caught(&project.read_record(), &["double"]);
    project.assert_audit_agrees(1);
}

#[test]
fn fault_that_breaks_compilation_of_its_crate_is_unscored() {
    let project = Project::from_package(&format!(
        "//- src/lib.rs\n{CONST_EVALUATED_SOURCE}pub const ROW: [u8; double(3) as usize] = [0; 6];\n\
         #[test] fn test_double() {{ assert_eq!(double(3), 6); }}\npub fn one() -> u8 {{ 1 }}\n"
    ));
    let record = project.run_and_read_record(&["--no-doctests"]);
    let verdicts = record.faults.iter().filter(|evaluated| evaluated.fault.function == "double").map(|it| &it.verdict);
    assert_eq!(Vec::from_iter(verdicts), [&Verdict::Unscored(UnscoredReason::DoesNotCompile); 4]);
}

#[test]
fn fault_that_makes_const_evaluation_infinite_is_unscored() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub const fn count(to: u32) -> u32 { let mut index = 0; while index < to { index += 1 } index }
pub const TEN: u32 = count(10); // faultseed: skip
#[test] fn counts() { assert_eq!(TEN, 10); }
"#,
    );
    let record = project.run_and_read_record(&["--no-doctests"]);
    let infinite_loop =
        record.faults.iter().find(|evaluated| evaluated.fault.description.ends_with("with `*=`")).unwrap();
    assert_eq!(infinite_loop.verdict, Verdict::Unscored(UnscoredReason::DoesNotCompile));
    assert!(find_verdict(&record, "count", "with `<=`").is_caught());
}

#[test]
fn fault_that_removes_closure_capture_is_evaluated_without_the_capture() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub struct Owner(pub std::rc::Rc<()>);
impl Owner { fn touch(&self) {} }
pub fn count_owners(owner: Owner, watched: &std::rc::Rc<()>) -> usize {
    drop(move || { owner.touch(); });
    std::rc::Rc::strong_count(watched)
}
#[test] fn test_capture_is_dropped() {
    let watched = std::rc::Rc::new(());
    assert_eq!(count_owners(Owner(watched.clone()), &watched), 1);
}
"#,
    );
    assert!(
        find_verdict(&project.run_and_read_record(&["--no-doctests"]), "count_owners", "delete `owner.touch()`")
            .is_caught()
    );
}

#[test]
fn diff_with_only_unscored_faults_fails_the_gate() {
    let project = Project::from_package("//- .gitignore\ntarget\n//- src/lib.rs\n#[test] fn test_nothing() {}\n");
    for command in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Start"]] {
        project.run_git(command);
    }
    project.write("src/lib.rs", project.read("src/lib.rs") + CONST_EVALUATED_SOURCE);
    project
        .run_faultseed(&["run", "--since", "HEAD", "--no-doctests", "--no-rebuilds", "--max-missed", "0"])
        .assert_exit_code(3);
}

#[test]
fn constant_inside_a_test_needs_no_rebuild_for_catches_by_other_tests() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub const fn double(x: u32) -> u32 { x + x }
#[test] fn compiles() { const SIX: u32 = double(3); assert_eq!(SIX, double(3)); }
#[test] fn test_double() { assert_eq!(double(3), 6); }
"#,
    );
    let output = project.run_faultseed(&["run"]).assert_exit_code(0);
    assert!(!output.stderr.contains("Rebuilding"), "{}", output.stderr);
    assert_caught(&project.read_record(), &["double"]);
}

#[test]
fn constant_inside_a_test_affects_its_callers_in_other_files() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub const fn double(x: i32) -> i32 { x + x }
#[test] fn agrees_with_itself() { const SAME: i32 = double(3); assert_eq!(SAME, double(3)); }
mod again;
//- src/again.rs
#[test] fn test_calls_other_test() { crate::agrees_with_itself() }
"#,
    );
    assert_missed(&project.run_and_read_record(&["--no-doctests"]), &["double"]);
}

#[test]
fn function_with_same_name_as_const_evaluated_function_is_not_rebuilt() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub struct Row(pub i32);
impl Row { pub const fn len(&self) -> i32 { self.0 + self.0 } }
pub const fn wide(x: usize) -> usize { x + x }
pub const WIDTH: usize = wide("abc".len());
pub struct Gap(pub i32);
impl Gap { pub const fn len(&self) -> i32 { self.0 + self.0 } }
#[test] fn test_lengths() { assert_eq!((Row(3).len(), Gap(3).len(), WIDTH), (6, 6, 6)); }
"#,
    );
    project.run_faultseed(&["run", "--no-doctests"]).assert_exit_code(0).assert_contains("Rebuilding for 4 faults");
    assert_caught(&project.read_record(), &["len", "wide"]);
}

#[test]
fn constant_evaluated_only_by_compile_fail_doctest_catches_faults() {
    let project = Project::from_package(
        r#"//- src/lib.rs
const fn is_small(n: usize) -> bool { n < 4 }
/// ```compile_fail,E0080
/// demo::check::<9>();
/// ```
pub fn check<const N: usize>() { const { assert!(is_small(N)) } }
#[test] fn test_nothing() {}
"#,
    );
    let record = project.run_and_read_record(&[]);
    assert!(find_verdict(&record, "is_small", "with `true`").is_caught());
    assert!(find_verdict(&record, "is_small", "with `false`").is_missed());
}

#[test]
fn doctest_error_code_ignored_by_stable_rustdoc_catches_nothing() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub const fn width() -> usize { 2 }
/// ```compile_fail,E0308
/// let _: [u8; 2 / demo::width()] = [];
/// ```
pub fn idle() {}
#[test] fn test_nothing() {}
"#,
    );
    assert!(find_verdict(&project.run_and_read_record(&[]), "width", "with `0`").is_missed());
}

#[test]
fn parallel_rebuild_copies_give_correct_verdicts() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub const fn checked(x: i32) -> i32 { x + x }
pub const fn unchecked(x: i32) -> i32 { x + x }
#[test] fn checks() { const SIX: i32 = checked(3); assert_eq!(SIX, 6); }
#[test] fn agrees_with_itself() { const SAME: i32 = unchecked(3); assert_eq!(SAME, unchecked(3)); }
"#,
    );
    let record = project.run_and_read_record(&["--jobs", "2", "--no-doctests"]);
    assert!(project.path("target/faultseed/uninstrumented/1").is_dir());
    assert_caught(&record, &["checked"]);
    assert_missed(&record, &["unchecked"]);
}

#[test]
fn package_is_compile_time_code_only_if_a_selected_build_script_uses_it() {
    let project = Project::from_package(
        r#"[workspace]
members = ["user"]
//- src/lib.rs
pub fn double(x: u32) -> u32 { x + x }
#[test] fn test_nothing() {}
//- user/Cargo.toml
[package]
name = "user"
[build-dependencies]
demo = { path = ".." }
//- user/build.rs
fn main() { assert_eq!(demo::double(3), 6); }
//- user/src/lib.rs
"#,
    );
    assert_missed(&project.run_and_read_record(&["--no-doctests", "--no-rebuilds", "-p", "demo"]), &["double"]);
    assert_caught(&project.run_and_read_record(&["--no-doctests", "--workspace"]), &["double"]);

    project.add_files("//- ../sibling/Cargo.toml\n[package]\nname = \"sibling\"\n[dependencies]\nuser = \"1\"\n//- ../sibling/src/lib.rs\n");
    project.write(
        "user/Cargo.toml",
        project.read("user/Cargo.toml").replace("[package]", "[package]\nversion = \"1.0.0\""),
    );
    let indirect_dependency =
        "[dev-dependencies]\nsibling.path = \"../sibling\"\n[patch.crates-io]\nuser.path = \"user\"\n";
    project.write("Cargo.toml", project.read("Cargo.toml") + indirect_dependency);
    assert_caught(&project.run_and_read_record(&["--no-doctests", "--offline", "-p", "demo"]), &["double"]);
}

#[test]
fn constant_is_rebuilt_only_if_its_value_is_needed_at_compile_time() {
    let project = Project::from_package(
        r#"//- src/limits.rs
pub const BASE: u64 = 2;
pub const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(BASE);
pub const UNCHECKED: u8 = 7;
pub const FULL: u8 = 200 + 50;
//- src/lib.rs
mod limits;
use limits::{FULL, UNCHECKED};
const PATTERN: u8 = 3;
const LENGTH: usize = 2;
pub const ROW: [&str; LENGTH] = ["a", "b"];
static LAZY: std::sync::LazyLock<u8> = std::sync::LazyLock::new(|| 4);
pub fn get_timeout() -> u128 { limits::TIMEOUT.as_millis() }
pub fn get_limits() -> (u8, u8) { (FULL, UNCHECKED) }
pub fn is_marker(byte: u8) -> bool { matches!(byte, PATTERN) }
#[test] fn test_values() { assert_eq!((get_timeout(), get_limits().0, is_marker(3), *LAZY), (2000, 250, true, 4)); }
"#,
    );
    let record = project.run_and_read_record(&["--no-doctests"]);
    assert_caught(&record, &["BASE", "FULL", "PATTERN", "LAZY"]);
    assert_missed(&record, &["UNCHECKED"]);
    let rebuilt = record.faults.iter().filter(|evaluated| {
        evaluated
            .provenance
            .as_ref()
            .is_some_and(|provenance| matches!(provenance.method, EvaluationMethod::Rebuilt(_)))
    });
    let rebuilt = Vec::from_iter(rebuilt.map(|evaluated| (&*evaluated.fault.function, evaluated.verdict.is_scored())));
    // `ROW` does not have three elements.
    assert_eq!(rebuilt, [("PATTERN", true), ("LENGTH", false)]);
    let overflow =
        record.faults.iter().find(|evaluated| evaluated.fault.description == "replace `+` with `*`").unwrap();
    assert_eq!(overflow.verdict, Verdict::Unscored(UnscoredReason::DoesNotCompile));
    let measured = Vec::from_iter(record.coverage.functions.iter().map(|function| &function.name));
    assert_eq!(measured, ["LAZY", "get_timeout", "get_limits", "is_marker"]);

    let record = project.run_and_read_record(&["--no-doctests", "--function", "UNCHECKED"]);
    assert_eq!(record.faults[0].provenance.as_ref().unwrap().origin, VerdictOrigin::Cache);

    project.write("src/limits.rs", project.read("src/limits.rs").replace("200 + 50", "250"));
    project.write("src/lib.rs", project.read("src/lib.rs").replace("(FULL, UNCHECKED)", "(FULL - UNCHECKED + 7, 0)"));
    let record = project.run_and_read_record(&["--no-doctests", "--no-rebuilds"]);
    assert_caught(&record, &["UNCHECKED"]);
    let pattern_fault = record.faults.iter().find(|evaluated| evaluated.fault.function == "PATTERN").unwrap();
    assert_eq!(pattern_fault.verdict, Verdict::Unscored(UnscoredReason::NeedsRebuild));
}
