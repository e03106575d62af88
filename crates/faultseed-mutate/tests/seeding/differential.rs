//! Differential tests against rustc. Instrumented code must behave like the original when no fault is active, and like
//! the mutated source when one is.

use crate::{generate, iter_faults, plan_files};
use faultseed_model::seeding::{Infection, Insertion, InsertionKind, Slot};
use faultseed_mutate::{Edition, OPERATORS};
use std::process::Command;

/// Bodies of `run` that a naively placed switch site would break.
const EDGE_CASES: &[&str] = &[
    // Temporaries in a larger statement, in a scrutinee and in a tail expression.
    "crate::log_value(crate::DropLogger(a).get() + b); None",
    "match crate::DropLogger(a).get() < b { true => Some(crate::log_value(a)), false => None }",
    "let _guard = crate::DropLogger(b); Some(crate::DropLogger(a).get() - b)",
    "let n = { let _guard = crate::DropLogger(b); crate::DropLogger(a).get() - b } * crate::log_value(a); Some(n)",
    "let held = &crate::DropLogger(a + b); crate::log_value(a); Some(held.get())",
    "Some(a.to_string().trim_start().len() as i32)",
    // Constant promotion, casts of literals, and a type's minimum.
    "fn table() -> &'static [i32] { let rows = &[1, 2 + 3]; rows } table().last().copied()",
    "Some((0x1_0000_0000 as u64 >> 31) as i32 + (!0 as u64 >> 62) as i32)",
    "let minimum: i8 = -128; Some(minimum as i32)",
    // Syntactic edge cases.
    "Some((a as u8 <= b as u8) as i32 + (a as u32 >> 1) as i32)",
    "let r = &b; Some(a-*r+-a)",
    "struct P { a: i32, b: i32 } let p = P { a, b }; let q = P { b: a, ..p }; Some(q.b)",
    "let mut n = a; match b { 0 => n += 2, 1 => for _ in 0..2 { n *= b } _ => {} } Some(n)",
    "let mut n = a; 'rows: for i in 0..2 { for j in 0..2 { if i + j == b { continue 'rows; } n -= j; } } Some(n)",
    "let Some(n) = a.checked_add(b) else { return None }; #[cfg(all())] crate::log_value(n); Some(n)",
    "#![allow(unused)] let mut stack = vec![a, b]; while let Some(n) = stack.pop() { crate::log_value(n); } None",
    "Some(format!(\"{} {x}\", a + b, x = a * b).len() as i32)",
    "let step = |n: i32| -> i32 { n + b }; Some(step(a))",
    // Compared literals, as left and right operands.
    "Some(i32::from(a >= 2) + 2 * i32::from(3 > b) + 4 * i32::from(a as u8 <= 2) + 8 * i32::from(2 != b))",
    "Some(a * 3 + 2 * b)",
    // A copied loop, with its probes.
    "let mut n = a; for i in (0..2).rev() { let mut k = i; for _ in 0..2 { if k < b { k += 1; } } n = n * 2 + k; } Some(n)",
    // Line numbers are preserved.
    "if \"one\r\n two\".len() as i32 // so\r\n  > a + b {\r\n crate::log_value(a);\r\n }\r\n None",
];
/// Bodies of `run` that define and call macros.
const MACRO_CASES: &[&str] = &[
    // A macro that stringifies its argument, and one that matches its tokens.
    "macro_rules! text { ($e:expr) => { (stringify!($e).len() as i32, $e) } } let (n, m) = text!(if a < b { a + 1 } else { b }); Some(n ^ m)",
    "macro_rules! pick { (1) => { 7 }; ($x:ident + $y:ident) => { 9 }; ($e:expr) => { $e } } Some(pick!(1) ^ pick!(a + b) ^ pick!(a * 2))",
    "macro_rules! text { ($($t:tt)*) => { (stringify!($($t)*).len() as i32, { $($t)* }) } } let (n, m) = text! { let c = a; c + b }; Some(n ^ m)",
    // An operator that is a metavariable.
    "macro_rules! apply { ($x:ident $op:tt $y:ident) => { fn go($x: i32, $y: i32) -> i32 { 2 + $x $op $y } } } apply!(p * q); Some(go(a, b))",
    // A label that is a metavariable.
    "macro_rules! scan { ($l:lifetime, $n:expr) => { $l: for i in 0..3 { for _ in 0..2 { if i == $n { break $l; } crate::log_value(i); } } } } scan!('rows, a); None",
    // A check that is deleted, and arguments that are evaluated lazily or twice.
    "macro_rules! check { ($c:expr, $v:expr) => { if !$c { return $v; } } } check!(a > 0 && b <= 2, Some(a - b)); None",
    "macro_rules! twice { ($e:expr) => { $e - $e * 2 } } Some(twice!(crate::log_value(a + b)))",
    // Arms with jumps, and a loop of the macro's own.
    "macro_rules! choose { ($($p:pat = $v:expr => $h:expr),*) => { $(if let $p = $v { $h })* } } let mut n = 0; for i in 0..3 { choose! { Some(k) = a.checked_sub(i) => n += k, 1 = b + i => { if n > 1 { break; } n -= 2; }, true = a > 5 => return None }; } Some(n)",
    "macro_rules! scan { ($i:ident < $n:expr, $b:expr) => { crate::log_value($n); for $i in 0..$n { if $i != 1 { $b crate::log_value($i * 2); } } } } let mut n = a; scan!(i < 3, { if i == b { continue; } n += i; }); Some(n)",
    // Repetitions that cut an expression, a function body and a statement list.
    "macro_rules! sum { ($($x:expr),*) => { 1 $(+ $x)* } } Some(sum!(a, b) * sum!())",
    "macro_rules! steps { ($f:ident: $($x:expr),*) => { fn $f(mut n: i32) -> i32 { $(n = n * 2 + $x;)* n } } } steps!(walk: 1, 2); Some(walk(a))",
    "macro_rules! logs { ($($x:expr),*) => { $(crate::log_value($x + 1);)* crate::log_value(5); } } logs!(a, b); logs!(); None",
    "macro_rules! run { ($($t:tt)*) => {{ crate::log_value(1); $($t)* }} } Some(run!(let n = a; n - b))",
    // A place, and a variable that outlives the call.
    "macro_rules! slot { ($v:ident, $i:expr) => { $v[$i % 2] } } let mut v = [a, b]; slot!(v, 1) += 2; Some(v[1])",
    "macro_rules! guard { ($e:expr) => { let _guard = crate::DropLogger($e); } } guard!(a + b); Some(crate::log_value(b))",
];
const LET_CHAIN: &str = "if a > 0 && let Some(n) = a.checked_sub(b) && n < 2 { return Some(n); } None";

/// Bodies of `run` with so many faults in one expression that the arms share their operands.
fn list_long_expressions() -> Vec<String> {
    let nest =
        |prefix: &str, inner: &str, suffix: &str, depth| [&prefix.repeat(depth), inner, &suffix.repeat(depth)].concat();
    let (logged, guarded) = ("crate::log_value(a)", "crate::DropLogger(b).get()");
    vec![
        // Regrouping in both directions, with overflow and division by zero between side effects.
        format!(
            "let big: i32 = 1 << 30; Some(a{} + big * a - {logged} % b)",
            format!(" - {logged} * b *\r\n{guarded} + a").repeat(4)
        ),
        format!(
            "let r = &b; let n: i32 = r{}; Some(n)",
            format!(" | a & {logged} ^ r & u8::try_from(a).ok()? as i32").repeat(4)
        ),
        format!("Some({})", nest("a - b * (", logged, ") + b", 7)),
        // Literals take their type from a later use.
        format!("let n = 0x1_0000_0000; let m = n{}; let m: u64 = m; Some((m >> 32) as i32)", " + n".repeat(17)),
        format!(
            "let (p, q) = (|| {logged} > 0, || b > 0); Some(i32::from(p(){}))",
            format!(" && q() || {guarded} == a && p() && (q() || p()) || !p()").repeat(3)
        ),
        format!("Some({guarded}{})", format!(".checked_add(b)?\r\n// why\r\n.min({logged})").repeat(13)),
        format!("Some({})", nest("a.max(\r\n-!(", "b", " << 1))", 10)),
    ]
}

#[test]
fn shared_operands_match_mutated_source() {
    let bodies = list_long_expressions();
    for body in &bodies {
        let text = crate::plan_source(&format!("fn run(a: i32, b: i32) -> Option<i32> {{ {body} }}"))
            .render(Slot(0), &|_| true)
            .text;
        assert!(["Chain::EMPTY", "__done", "__operand0"].iter().any(|marker| text.contains(marker)), "{text}");
    }
    assert_equivalent_behavior(Edition::E2021, "2021", &Vec::from_iter(bodies.iter().map(String::as_str)), 0..0);
}

#[test]
fn schemata_match_mutated_source_in_edition_2021() {
    assert_equivalent_behavior(Edition::E2021, "2021", EDGE_CASES, 0..8);
}

#[test]
fn schemata_match_mutated_source_in_edition_2024() {
    assert_equivalent_behavior(Edition::E2024, "2024", &[&EDGE_CASES[..6], &[LET_CHAIN]].concat(), 8..14);
}

#[test]
fn schemata_in_macros_match_mutated_source() {
    assert_equivalent_behavior(Edition::E2021, "2021", MACRO_CASES, 0..0);
}

#[test]
fn operator_examples_compile_with_each_fault_and_without_prelude() {
    let mut modules = String::new();
    let no_prelude = "#![no_implicit_prelude] fn f(a: u8) -> u8 { for _ in 0..a {} a + 2 }";
    for (index, text) in OPERATORS.iter().map(|operator| operator.before).chain([no_prelude]).enumerate() {
        let plan = crate::plan_source(text);
        let mutated = iter_faults(&plan).map(|planned| planned.fault.apply(text));
        // The test program is its own mock runtime, so it must import itself under the runtime's name.
        let instrumented = plan.render(Slot(0), &|_| true).text.replace("extern crate ", "extern crate self as ");
        for (variant, text) in mutated.chain([instrumented]).enumerate() {
            modules += &format!("mod example_{index}_{variant} {{ {text} }}\n");
        }
    }
    assert_eq!(compile_and_run("2021", &modules, ""), "");
}

fn assert_equivalent_behavior(edition: Edition, year: &str, bodies: &[&str], seeds: std::ops::Range<u64>) {
    let handwritten = bodies.iter().map(|body| format!("pub fn run(a: i32, b: i32) -> Option<i32> {{ {body} }}"));
    let (mut modules, mut checks) = (String::new(), String::new());
    let mut module = |text: &str| {
        let name = format!("variant_{}", modules.len());
        modules += &format!("mod {name} {{ {text} }}\n");
        format!("{name}::run")
    };
    for (index, text) in handwritten.chain(seeds.map(generate::generate_program)).enumerate() {
        let plan = plan_files(edition, &[("lib.rs", text.as_bytes())]).remove(0);
        let file = plan.render(Slot(1), &|_| true);
        assert!(!file.faults.is_empty(), "{text}");
        assert_eq!(file.text.lines().count(), text.lines().count(), "{}", file.text);
        let (original, instrumented) = (module(&text), module(&file.text));
        checks += &format!("check_variant({text:?}, {instrumented}, (0, 0), {original}, &[]);\n");
        for (planned, fault) in iter_faults(&plan)
            .filter(|planned| !file.uninstrumented_faults.contains(&planned.fault.id))
            .zip(&file.faults)
        {
            let mutated = planned.fault.apply(&text);
            assert_eq!(mutated.lines().count(), text.lines().count(), "{mutated}");
            let same = if let Infection::Probed { same, .. } = &fault.infection { &same[..] } else { &[] };
            let same: Vec<u32> = same.iter().map(|slot| slot.0).collect();
            let switch = (fault.switch.slot.0, fault.switch.arm);
            checks +=
                &format!("check_variant({mutated:?}, {instrumented}, {switch:?}, {}, &{same:?});\n", module(&mutated));
        }
        // A chain is complete even if only some of its faults are selected.
        let partial = plan.render(Slot(1), &|fault| fault.id.0.to_bytes()[0] % 4 == 0).text;
        checks += &format!("check_variant({partial:?}, {}, (0, 0), {original}, &[]);\n", module(&partial));
        let mut random = fastrand::Rng::with_seed(index as u64);
        for fraction in [0.3, 0.7, 1.0] {
            let mut bytes = file.text.clone().into_bytes();
            let mut insertions: Vec<_> = file.functions.iter().flat_map(|function| &function.insertions).collect();
            random.shuffle(&mut insertions);
            // Other probes use the registers that this probe declares, so rolling it back alone would not compile.
            let is_needed = |insertion: &Insertion| {
                fraction < 1.0
                    && insertion.kind == InsertionKind::Probe
                    && file.text[insertion.span.range()].contains("let mut __trail")
            };
            insertions
                .iter()
                .filter(|insertion| random.f64() < fraction && !is_needed(insertion))
                .for_each(|insertion| insertion.roll_back(&mut bytes));
            let rolled_back = String::from_utf8(bytes).unwrap();
            if fraction == 1.0 {
                assert_eq!(rolled_back.replace(' ', ""), text.replace(' ', ""));
            }
            checks += &format!("check_variant({rolled_back:?}, {}, (0, 0), {original}, &[]);\n", module(&rolled_back));
        }
    }
    let mut differences: Vec<String> = compile_and_run(year, &modules, &checks).lines().map(str::to_owned).collect();
    differences.dedup_by_key(|line| line.split(": on (").next().map(str::to_owned));
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// Compiles `modules` and `checks` as one program, runs it, and returns its standard output.
fn compile_and_run(edition: &str, modules: &str, checks: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let (source, binary) = (directory.path().join("main.rs"), directory.path().join("main.exe"));
    let main = format!("fn main() {{ std::panic::set_hook(Box::new(|_| {{}}));\n{checks} }}");
    let (_, chain) = faultseed_runtime::SOURCES.iter().find(|(name, _)| *name == "chain.rs").unwrap();
    std::fs::write(&source, [chain, include_str!("mock_runtime.rs"), modules, &main].concat()).unwrap();
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    let build_output =
        rustc.args(["--cap-lints=allow", "--edition", edition, "-o"]).args([&binary, &source]).output().unwrap();
    assert!(build_output.status.success(), "{}", String::from_utf8_lossy(&build_output.stderr));
    let run_output = Command::new(&binary).output().unwrap();
    assert!(run_output.status.success(), "{run_output:?}");
    String::from_utf8(run_output.stdout).unwrap()
}
