//! Code in macro arguments and rules gets faults and coverage, or is listed as unmeasured.

use super::assertions::{assert_caught, assert_missed, filter_scored_faults, find_verdict};
use crate::project::Project;
use faultseed_model::coverage::Criterion;
use faultseed_model::{BaselineStatus, RunRecord, UnseededKind};

/// A package that stands for a published one: it is not a member, so its macros are not analyzed.
const FOREIGN_MACROS: &str = r#"[dependencies]
foreign = { path = "../foreign" }
[workspace]
//- ../foreign/Cargo.toml
[package]
name = "foreign"
edition = "2021"
//- ../foreign/src/lib.rs
#[macro_export]
macro_rules! require { ($c:expr) => { if !$c { return Err(stringify!($c).to_owned()); } } }
#[macro_export]
macro_rules! first { ($($p:pat = $v:expr => $h:expr),* $(,)?) => { $(if let $p = $v { $h } else)* { () } } }
#[macro_export]
macro_rules! object { ({ $($k:literal : $v:expr),* }) => { vec![$(($k, $v)),*] } }
#[macro_export]
macro_rules! lazy { (static ref $n:ident : $t:ty = $v:expr;) => { static $n: std::sync::LazyLock<$t> = std::sync::LazyLock::new(|| $v); } }
#[macro_export]
macro_rules! fixed { ($b:block) => {{ const VALUE: u32 = $b; VALUE }} }
#[macro_export]
macro_rules! bind { ($n:ident, $v:expr) => { let $n = $v; } }
#[macro_export]
macro_rules! pick { ($($p:pat = $v:expr => $h:expr),*) => { $(if let $p = $v { $h } else)* { None } } }
#[macro_export]
macro_rules! wrap { ($($i:item)*) => { $($i)* } }
"#;

/// Returns whether the statement whose text starts with `prefix` is covered, or `None` if it is not measured.
fn find_statement_coverage(record: &RunRecord, prefix: &str) -> Option<bool> {
    record.coverage.functions.iter().find_map(|function| {
        let text = &record.file(function.file).text;
        let mut statements = function.filter_obligations(Criterion::Statement);
        statements.find(|statement| text[statement.span.range()].starts_with(prefix)).map(|found| found.is_covered())
    })
}

#[test]
fn arguments_of_foreign_macros_are_measured_or_listed() {
    let project = Project::from_package(&format!(
        "{FOREIGN_MACROS}{}",
        r#"//- src/lib.rs
pub fn validate(count: u32) -> Result<u32, String> {
    foreign::require!(count < 10);
    Ok(count)
}
pub fn validate_all(counts: &[u32]) -> Result<(), String> {
    foreign::require!(counts.iter().all(|count| *count > 1));
    Ok(())
}
pub fn settle(credit: Option<i32>, debit: Option<i32>) -> i32 {
    let mut total = 0;
    loop {
        foreign::first! {
            Some(amount) = debit => { total -= amount; break; },
            Some(amount) = credit => return total + amount,
        }
    }
    total * 3
}
pub fn describe(count: u32) -> Vec<(&'static str, u32)> {
    foreign::object!({ "double": count * 2, "bulk": if count > 20 { count / 10 } else { 0 } })
}
pub fn get_fixed() -> u32 { foreign::fixed!({ let half = 4; half + half }) }
pub fn increment(x: u32) -> u32 {
    foreign::bind!(y, x + 1);
    cfg_select! { target_pointer_width = "8" => y * 2, _ => y.pow(1), }
}
pub fn choose(x: Option<u32>) -> Option<u32> {
    foreign::pick! { true = x.is_some() => x, false = x.is_some() => Some(77) }
}
foreign::lazy! { static ref LIMIT: u32 = "7".len() as u32 + 5; }
thread_local!(static DEPTH: u32 = "7".len() as u32 * 3);
foreign::wrap! { pub fn triple(x: u32) -> u32 { x + x + x } }
#[test]
fn test_all() {
    assert_eq!((validate(3), validate(12)), (Ok(3), Err("count < 10".to_owned())));
    assert_eq!(validate_all(&[2]), Ok(()));
    assert_eq!((settle(Some(4), None), describe(3)[0].1, get_fixed()), (4, 6, 8));
    assert_eq!((*LIMIT, DEPTH.with(|depth| *depth), triple(5)), (6, 3, 15));
    assert_eq!((increment(1), choose(Some(1))), (2, Some(1)));
}
"#
    ));
    let output = project.run_faultseed(&["run"]).assert_exit_code(0);
    assert!(!output.stderr.contains("Repairing"), "{}", output.stderr);
    let record = project.read_record();
    // The edit changes the message too.
    assert!(find_verdict(&record, "validate", "`<` with `<=`").is_caught());
    assert!(find_verdict(&record, "validate_all", "delete `foreign::require!").is_missed());
    assert!(find_verdict(&record, "settle", "delete `total -= amount`").is_missed());
    assert!(find_verdict(&record, "settle", "`+` with `-`").is_caught());
    assert!(find_verdict(&record, "describe", "`*` with `+`").is_caught());
    assert!(find_verdict(&record, "describe", "`>` with `>=`").is_missed());
    assert!(find_verdict(&record, "DEPTH", "`*` with `+`").is_caught());
    assert_caught(&record, &["triple", "get_fixed"]);
    assert!(find_verdict(&record, "LIMIT", "`+` with `-`").is_caught());

    let coverage = ["total -= amount", "return total", "total * 3", "count / 10", "*count > 1", "half + half"]
        .map(|prefix| find_statement_coverage(&record, prefix));
    assert_eq!(coverage, [Some(false), Some(true), Some(false), Some(false), None, None]);
    let coverage = ["foreign::bind!", "y.pow(1)", "y * 2"].map(|prefix| find_statement_coverage(&record, prefix));
    assert_eq!(coverage, [Some(true), Some(true), None]);
    assert_eq!(find_statement_coverage(&record, "Some(77)"), Some(false));
    let unmeasured = Vec::from_iter(record.unseeded.iter().map(|code| (code.kind, code.line)));
    assert_eq!(unmeasured, [(UnseededKind::RolledBack, 6), (UnseededKind::RolledBack, 22)]);
}

#[test]
fn a_fault_in_an_exported_rule_acts_in_every_crate_that_expands_it() {
    let project = Project::from_package(
        r#"//- src/lib.rs
/// ```
/// assert_eq!(demo::clamp!(12, 9), 9);
/// ```
#[macro_export]
macro_rules! clamp { ($value:expr, $limit:expr) => { if $value > $limit { $limit } else { $value } } }
/// ```
/// assert_eq!(demo::append!(String::from("a"), "b"), "ab");
/// ```
#[macro_export]
macro_rules! append { ($left:expr, $right:expr) => { $left + $right } }
#[macro_export]
macro_rules! join { ($left:expr, $right:expr) => { $left + $right } }
#[macro_export]
macro_rules! counter { ($name:ident, $step:expr) => { pub fn $name(count: u32) -> u32 { count + $step } } }
#[macro_export]
macro_rules! unused { ($value:expr) => { $value - 1 } }
macro_rules! kilobytes { ($count:expr) => { $count * 1024 } }
pub const BUFFER_SIZE: usize = kilobytes!(4);
//- tests/expand.rs
demo::counter!(advance, 3);
#[test]
fn test_expansions() {
    assert_eq!((advance(4), demo::BUFFER_SIZE), (7, 4096));
    assert_eq!(demo::join!(String::from("a"), "b"), "ab");
}
"#,
    );
    let record = project.run_and_read_record(&[]);
    assert!(record.tests.iter().all(|test| test.baseline_status == BaselineStatus::Passes), "{:#?}", record.tests);
    assert!(find_verdict(&record, "clamp!", "`>` with `<`").is_caught());
    assert!(find_verdict(&record, "clamp!", "`>` with `>=`").is_missed());
    assert_caught(&record, &["$name", "kilobytes!"]);
    assert_missed(&record, &["unused!"]);
    // A string has no `-` or `*`.
    assert!(filter_scored_faults(&record, "append!").is_empty() && filter_scored_faults(&record, "join!").is_empty());
    assert_eq!(find_statement_coverage(&record, "$value - 1"), Some(false));
}
