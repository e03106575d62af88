//! All compiled code gets faults, and behaves like the original while no fault is active.

use super::assertions::{
    DOUBLE_SOURCE, assert_caught, assert_missed, filter_scored_faults, find_baseline_status, list_outcomes,
};
use crate::project::Project;
use faultseed_model::{BaselineStatus, UnscoredReason, UnseededKind, Verdict};

#[test]
fn unusual_syntax_keeps_its_semantics_and_its_faults_compile() {
    let project = Project::from_package(concat!("//- src/lib.rs\n", include_str!("awkward.rs.txt")));
    project.write("Cargo.toml", project.read("Cargo.toml").replace("2021", "2024"));
    let output = project.run_faultseed(&["run", "--no-rebuilds"]).assert_exit_code(0);
    assert!(!output.stderr.contains("Repairing"), "{}", output.stderr);
    let record = project.read_record();
    let functions = record.files[0].functions.iter().map(|function| function.name.rsplit("::").next().unwrap());
    let without_faults: Vec<&str> = functions
        .filter(|function| !["LIMIT", "TABLE"].contains(function) && filter_scored_faults(&record, function).is_empty())
        .collect();
    assert_eq!(without_faults, [""; 0]);
    assert!(record.unseeded.iter().any(|code| code.kind == UnseededKind::Constant && code.name == "Kind"));
    assert!(record.unseeded.iter().any(|code| code.kind == UnseededKind::NotBuilt && code.name == "inactive"));
    project.assert_audit_agrees(16);
}

#[test]
fn edition_2015_no_std_and_deny_warnings_crates_are_instrumented() {
    let project = Project::new(&format!(
        r#"//- Cargo.toml
[workspace]
members = ["old", "bare"]
//- old/Cargo.toml
[package]
name = "old"
edition = "2015"
//- old/src/lib.rs
#![deny(warnings)]
#![forbid(unsafe_code)]
pub fn async(x: u32) -> u32 {{ x + x }}
#[test] fn keyword() {{ assert_eq!(async(3), 6); }}
//- bare/Cargo.toml
[package]
name = "bare"
edition = "2018"
//- bare/src/lib.rs
#![no_std]
#[no_implicit_prelude]
pub mod strict {{ pub fn no_prelude(x: u32) -> u32 {{ x + x }} }}
#[test] fn without() {{ assert_eq!(strict::no_prelude(3), 6); }}
{DOUBLE_SOURCE}"#
    ));
    assert_caught(&project.run_and_read_record(&[]), &["async", "no_prelude", "double"]);
}

#[test]
fn faults_in_compile_time_code_are_rebuilt() {
    let project = Project::from_package(
        r#"[dependencies]
macros = { path = "macros" }
[workspace]
default-members = [".", "macros"]
//- macros/Cargo.toml
[package]
name = "macros"
edition = "2021"
[lib]
proc-macro = true
//- macros/src/lib.rs
fn in_macro(x: u32) -> u32 { x + x }
// faultseed: skip
#[proc_macro] pub fn six(_: proc_macro::TokenStream) -> proc_macro::TokenStream { in_macro(3).to_string().parse().unwrap() }
//- src/lib.rs
pub const fn in_constant(x: u32) -> u32 { x + x }
pub const fn at_run_time(x: u32) -> u32 { x + x }
pub const fn on_both_sides(x: i32) -> i32 { x + x }
pub const SIX: u32 = in_constant(3); // faultseed: skip
pub const SAME: i32 = on_both_sides(3); // faultseed: skip
#[test] fn constants() { assert_eq!([SIX, at_run_time(3), macros::six!()], [6; 3]); }
#[test] fn agrees_with_itself() { assert_eq!(SAME, on_both_sides(3)); }
"#,
    );
    let without_rebuilds = project.run_and_read_record(&["--no-rebuilds", "--no-doctests"]);
    assert_caught(&without_rebuilds, &["at_run_time"]);
    let mut in_macro = without_rebuilds.faults.iter().filter(|evaluated| evaluated.fault.function == "in_macro");
    assert!(in_macro.all(|evaluated| evaluated.verdict == Verdict::Unscored(UnscoredReason::NeedsRebuild)));
    let with_rebuilds = project.run_and_read_record(&["--no-doctests"]);
    assert_caught(&with_rebuilds, &["in_macro", "in_constant", "at_run_time"]);
    assert_missed(&with_rebuilds, &["on_both_sides"]);
}

#[test]
fn bom_and_crlf_change_no_verdict() {
    let clean = "// größe 大小\npub fn fits(größe: u32) -> bool {\n    let _note = \"é\n\"; größe < 10\n}\n#[test]\nfn nine() { assert!(fits(9)); }\n";
    let project = Project::from_package(&format!("//- src/lib.rs\n{clean}"));
    let run_with_source = |text: String| {
        project.write("src/lib.rs", text);
        list_outcomes(&project.run_and_read_record(&[]))
    };
    assert_eq!(run_with_source(clean.into()), run_with_source(format!("\u{feff}{}", clean.replace('\n', "\r\n"))));
    project.assert_audit_agrees(2);
}

#[test]
fn unparsable_file_is_reported_and_other_files_are_evaluated() {
    let deep = format!("pub fn deep() -> u32 {{ {}1{} }}", "(".repeat(100_000), ")".repeat(100_000));
    let project = Project::from_package(&format!(
        "//- src/lib.rs\n#[cfg(feature = \"off\")] mod deep;\n#[cfg(feature = \"off\")] mod newer;\n{DOUBLE_SOURCE}//- src/deep.rs\n{deep}\n//- src/newer.rs\nfn a syntax from the future\n"
    ));
    assert_caught(&project.run_and_read_record(&[]), &["double"]);
    project.write("src/lib.rs", format!("mod deep;\nmod newer;\n{DOUBLE_SOURCE}"));
    project
        .run_faultseed(&["list"])
        .assert_exit_code(0)
        .assert_contains("`src/deep.rs` gets no faults")
        .assert_contains("`src/newer.rs` gets no faults")
        .assert_contains("double");
}

#[test]
#[ignore = "slow: it links the standard library with LTO three times"]
fn faults_activate_under_lto() {
    for (lto, level) in [("thin", 0), ("fat", 0), ("fat", 3)] {
        let profile = format!("[profile.dev]\nlto = \"{lto}\"\nopt-level = {level}\n");
        let project = Project::from_package(&format!("{profile}//- src/lib.rs\n{DOUBLE_SOURCE}"));
        assert_caught(&project.run_and_read_record(&["--no-doctests"]), &["double"]);
    }
}

#[test]
fn unattributed_compile_error_rolls_back_only_the_responsible_fault() {
    let render_function = |name: &str| {
        format!(
            "pub fn {name}(slot: &mut Option<u8>, x: u8) -> Borrowed<'_> {{\n\
             match slot {{ Some(held) => Borrowed(held), _ => Borrowed(slot.insert(x + x)) }} }}\n\
             #[test] fn {name}_fills() {{ assert_eq!(*{name}(&mut None, 3).0, 6); }}\n"
        )
    };
    let (first, second) = (render_function("first"), render_function("second"));
    let record =
        Project::from_package(&format!("//- src/lib.rs\npub struct Borrowed<'a>(pub &'a mut u8);\n{first}{second}"))
            .run_and_read_record(&["--no-doctests"]);
    let unscored = record.faults.iter().filter(|evaluated| !evaluated.verdict.is_scored());
    let unscored: Vec<&str> = unscored.map(|evaluated| evaluated.fault.description.as_str()).collect();
    assert_eq!(unscored, ["make the arm `Some(held)` never match"; 2]);
    assert_caught(&record, &["first", "second"]);
}

#[test]
fn instrumentation_that_breaks_a_test_is_rolled_back() {
    let depth = "{ let here = x + 1; if x == 0 { &here as *const u64 as usize } else { SELF(x - 1) } }";
    let project = Project::from_package(&format!(
        "//- src/lib.rs\npub fn seeded(x: u64) -> usize {}\n#[cfg(test)] fn twin(x: u64) -> usize {}\n\
         #[test] fn frames_are_alike() {{ assert_eq!(seeded(0) - seeded(1), twin(0) - twin(1)); }}\n{DOUBLE_SOURCE}",
        depth.replace("SELF", "seeded"),
        depth.replace("SELF", "twin"),
    ));
    project.run_faultseed(&["run", "--no-doctests"]).assert_exit_code(0).assert_contains("Repairing");
    let record = project.read_record();
    assert_eq!(find_baseline_status(&record, "frames_are_alike"), &BaselineStatus::Passes);
    assert_caught(&record, &["double"]);
}

#[test]
fn test_that_fails_under_any_instrumentation_runs_in_rebuilds() {
    let project = Project::from_package(&format!(
        "//- src/lib.rs\npub fn column() -> u32 {{ column!() }}\n#[test] fn test_column() {{ assert_eq!(column(), 26); }}\n{DOUBLE_SOURCE}"
    ));
    let record = project.run_and_read_record(&["--no-doctests"]);
    assert_eq!(find_baseline_status(&record, "test_column"), &BaselineStatus::NeedsUninstrumentedBuild);
    assert_caught(&record, &["column", "double"]);
    project
        .run_faultseed(&["run", "--no-doctests", "--no-rebuilds"])
        .assert_exit_code(3)
        .assert_contains("`test_column` passes only in an uninstrumented build");
}

#[test]
fn recursion_within_default_stack_does_not_overflow_when_instrumented() {
    let project = Project::from_package(
        "//- src/lib.rs\npub fn depth(n: u32) -> u32 { if n == 0 { 0 } else { depth(n - 1) + 1 } }\n#[test] fn deep() { assert_eq!(depth(40_000), 40_000); }\n",
    );
    assert_caught(&project.run_and_read_record(&[]), &["depth"]);
}

#[test]
fn non_compiling_fault_does_not_roll_back_other_faults() {
    let project = Project::from_package(
        r#"//- src/lib.rs
use std::num::Wrapping;
pub fn wraps<T: Ord + Copy>(a: Wrapping<T>, b: Wrapping<T>) -> bool
where
    Wrapping<T>: std::ops::Add<Output = Wrapping<T>>,
{
    let sum = a + b;
    sum < a
}
pub fn rises<T: Ord>(row: &mut [T], steps: usize) -> usize {
    let (mut count, mut front) = (0, &row[0]);
    count += usize::from(front == &row[1]);
    for _ in 0..steps {
        row.rotate_left(1);
        front = row.first().unwrap();
        if &row[1] > front { count += 1; }
    }
    count
}
#[test] fn checks() { assert!(wraps(Wrapping(200u8), Wrapping(100))); assert_eq!(rises(&mut [1, 2, 3], 1), 1); }
"#,
    );
    let record = project.run_and_read_record(&["--no-doctests"]);
    let unscored = record.faults.iter().filter(|evaluated| !evaluated.verdict.is_scored());
    let mut unscored = Vec::from_iter(unscored.map(|evaluated| evaluated.fault.description.as_str()));
    unscored.sort_unstable();
    assert_eq!(unscored, ["delete `front = row.first().unwrap()`", "replace `+` with `*`", "replace `+` with `-`"]);
}
