//! A second run reuses exactly the verdicts whose inputs are unchanged.

use super::assertions::{DOUBLE_SOURCE, assert_caught, assert_missed, find_verdict, list_outcomes};
use crate::project::{Output, Project};
use faultseed_model::RunRecord;

/// Each `<<a|b>>` is an edit that replaces `a` with `b`. The tests pass with either text.
const PROJECT_TEMPLATE: &str = r#"[dependencies]
sibling = { path = "../sibling" }
[features]
default = [<<|"strict">>]
strict = []
//- ../sibling/Cargo.toml
[package]
name = "sibling"
//- ../sibling/src/lib.rs
pub fn checks() -> bool { <<true|false>> }
//- ../outside.txt
<<check|skip>>
//- ../option.txt
<<checked|unchecked>>
//- ../generated.txt
<<check|skip>>
//- build.rs
fn main() {
    println!("cargo:rerun-if-changed=../option.txt\ncargo:rerun-if-changed=../generated.txt");
    print!("cargo:rustc-cfg={}", std::fs::read_to_string("../option.txt").unwrap());
    std::fs::copy("../generated.txt", std::env::var("OUT_DIR").unwrap() + "/generated.txt").unwrap();
}
//- inside.txt
<<check|skip>>
//- src/lib.rs
pub const CHECKS: bool = <<true|false>>; // faultseed: skip
pub type Narrow = <<u8|u32>>;
pub fn by_constant(x: u32) -> u32 { x + x }
pub fn by_type(x: Narrow) -> Narrow { x + x }
pub fn by_test(x: u32) -> u32 { x + x }
pub fn by_dependency(x: u32) -> u32 { x + x }
pub fn by_inside(x: u32) -> u32 { x + x }
pub fn by_outside(x: u32) -> u32 { x + x }
pub fn by_feature(x: u32) -> u32 { x + x }
pub fn by_option(x: u32) -> u32 { x + x }
pub fn by_script(x: u32) -> u32 { x + x }
pub fn by_caller(x: u32) -> u32 { x + x }
pub fn caller(x: u32) -> bool { <<by_caller(x) == 6|by_caller(x) != 77>> }
pub fn fallback() -> u32 { <<1|2>> }
pub fn choose_value(is_default: bool) -> u32 { if is_default { 1 } else { fallback() } }
#[test] fn constant() { assert!(by_constant(3) == 6 || !CHECKS); }
#[test] fn typed() { by_type(100); }
#[test] fn dependency() { assert!(by_dependency(3) == 6 || !sibling::checks()); }
#[test] fn inside() { assert!(by_inside(3) == 6 || std::fs::read_to_string("inside.txt").unwrap() != "check\n"); }
#[test] fn outside() { assert!(by_outside(3) == 6 || std::fs::read_to_string("../outside.txt").unwrap() != "check\n"); }
#[test] fn feature() { assert!(by_feature(3) == 6 || cfg!(not(feature = "strict"))); }
#[test] fn option() { assert!(by_option(3) == 6 || cfg!(unchecked)); }
#[test] fn script() { assert!(by_script(3) == 6 || std::fs::read(concat!(env!("OUT_DIR"), "/generated.txt")).unwrap() != b"check\n"); }
#[test] fn calls() { assert!(caller(3)); }
#[test] fn detour() { assert_eq!(choose_value(true), 1); }
//- tests/separate.rs
#[test] fn edited() { assert!(<<demo::by_test(3) == 6|demo::by_test(3) != 77>>); }
"#;

fn render_template(applied_edits: &[bool]) -> String {
    let mut parts = PROJECT_TEMPLATE.split("<<");
    let start = parts.next().unwrap().to_owned();
    parts.zip(applied_edits).fold(start, |text, (part, is_applied)| {
        let (choices, rest) = part.split_once(">>").unwrap();
        text + choices.split('|').nth(usize::from(*is_applied)).unwrap() + rest
    })
}

fn get_evaluation_seconds(record: &RunRecord, test: &str) -> f64 {
    record.tests.iter().find(|entry| entry.name == test).unwrap().evaluation_seconds
}

#[test]
fn cached_run_equals_fresh_run_after_each_edit() {
    let mut applied_edits = vec![false; PROJECT_TEMPLATE.matches("<<").count()];
    let project = Project::from_package(&render_template(&applied_edits));
    let header = project.read("Cargo.toml").split("[dependencies]").next().unwrap().to_owned();
    let mut before = list_outcomes(&project.run_and_read_record(&["--no-doctests"]));
    let mut order: Vec<usize> = (0..applied_edits.len()).collect();
    fastrand::Rng::with_seed(4).shuffle(&mut order);
    for index in order {
        applied_edits[index] = true;
        project.add_files(&format!("//- Cargo.toml\n{header}{}", render_template(&applied_edits)));
        let reused = list_outcomes(&project.run_and_read_record(&["--no-doctests"]));
        assert_eq!(reused, list_outcomes(&project.run_and_read_record(&["--no-doctests", "--fresh"])), "edit {index}");
        assert_ne!(reused, before, "edit {index} changes no verdict, so it does not test invalidation");
        before = reused;
    }
}

#[test]
fn cache_survives_unrelated_edit_and_move_but_not_corruption_or_new_variable() {
    let render_source = |body: &str| {
        format!(
            "{DOUBLE_SOURCE}pub fn other(x: u32) -> u32 {{ {body} }}\n#[test] fn others() {{ assert!(other(3) == 6 || std::env::var(\"LAX\").is_ok()); }}\n"
        )
    };
    let project = Project::from_package(&format!("//- src/lib.rs\n{}", render_source("x + x")));
    let first = project.run_and_read_record(&[]);
    project.run_faultseed(&["run"]).assert_exit_code(0).assert_contains("Reusing");
    assert_eq!(list_outcomes(&project.read_record()), list_outcomes(&first));

    project.write("src/lib.rs", render_source("x\n+ 3"));
    let second = project.run_and_read_record(&[]);
    assert!(get_evaluation_seconds(&second, "test_double") == 0.0 && get_evaluation_seconds(&second, "others") > 0.0);
    assert_caught(&second, &["double", "other"]);

    let moved = Project::from_package(&format!("//- src/lib.rs\n{}", render_source("x + 3 + 0")));
    fs_err::create_dir_all(moved.path("target/faultseed")).unwrap();
    fs_err::rename(project.path("target/faultseed/cache"), moved.path("target/faultseed/cache")).unwrap();
    assert_eq!(get_evaluation_seconds(&moved.run_and_read_record(&[]), "test_double"), 0.0);

    for file in fs_err::read_dir(moved.path("target/faultseed/cache")).unwrap() {
        let path = file.unwrap().path();
        let text = fs_err::read(&path).unwrap();
        let corrupted = String::from_utf8_lossy(&text[8..]).replace("failure", "hang");
        fs_err::write(path, [&text[..8], corrupted.as_bytes()].concat()).unwrap();
    }
    assert!(get_evaluation_seconds(&moved.run_and_read_record(&[]), "test_double") > 0.0);

    Output::from_command(
        moved.create_command(&["run", "--function", "other", "--operator", "function-body"]).env("LAX", "1"),
    )
    .assert_exit_code(0);
    assert_missed(&moved.read_record(), &["other"]);
}

#[test]
fn slow_passing_test_reruns_only_if_code_it_reaches_changes() {
    let render_source = |quick: u32, fallback: u32| {
        format!(
            r#"pub fn pick(is_default: bool) -> u32 {{ if is_default {{ 1 }} else {{ fallback() }} }}
pub fn fallback() -> u32 {{ {fallback} }}
pub fn helper() -> u32 {{ {quick} }}
#[test] fn quick() {{ pick(true); helper(); }}
#[test] fn slow() {{ std::thread::sleep(std::time::Duration::from_millis(60)); assert_eq!(pick(true), 1); }}
"#
        )
    };
    let project = Project::from_package("");
    let edit_and_run = |quick, fallback| {
        project.write("src/lib.rs", render_source(quick, fallback));
        project.run_and_read_record(&["--function", "pick", "--operator", "forced-condition"])
    };
    assert_missed(&edit_and_run(5, 1), &["pick"]);
    let record = edit_and_run(6, 1);
    assert!(get_evaluation_seconds(&record, "slow") == 0.0 && get_evaluation_seconds(&record, "quick") > 0.0);
    assert!(find_verdict(&edit_and_run(6, 2), "pick", "with `false`").is_caught());
}

#[test]
fn fully_cached_workspace_without_external_inputs_is_not_rebuilt() {
    let project = Project::from_package(&format!("//- src/lib.rs\n{DOUBLE_SOURCE}"));
    let first = project.run_and_read_record(&[]);
    fs_err::remove_dir_all(project.path("target/faultseed/build")).unwrap();
    assert_eq!(list_outcomes(&project.run_and_read_record(&[])), list_outcomes(&first));
    assert!(!project.path("target/faultseed/build").exists());
}
