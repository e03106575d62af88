//! Faults in the initializers of constants and statics, and in their closures.

use crate::{iter_faults, plan_files, plan_source};
use faultseed_model::UnseededKind;
use faultseed_model::seeding::Slot;
use faultseed_mutate::{Edition, UnitKind, assign_first_slots};

/// Returns the initializer of a constant of type `ty` with each of its faults applied.
fn list_mutated_values(ty: &str, value: &str) -> Vec<String> {
    let prefix = format!("const A: {ty} = ");
    let plan = plan_source(&format!("{prefix}{value};"));
    iter_faults(&plan).map(|planned| planned.fault.apply(&plan.text).replace(&prefix, "").replace(';', "")).collect()
}

#[test]
fn initializer_gets_operator_replacements_and_few_changed_literals() {
    let cases: [(&str, &str, &[&str]); 11] = [
        ("u32", "5", &["6"]),
        ("bool", "true", &["false"]),
        ("u8", "b'a'", &["b'b'"]),
        ("u32", "60 * 24", &["60 + 24", "60 / 24"]),
        ("u32", "1 << 4", &["1 >> 4", "1 << 5"]),
        ("Duration", "Duration::from_secs(30)", &["Duration::from_secs(31)"]),
        ("[u8; 3]", "[1, 5, 7]", &["[2, 5, 7]", "[1, 6, 7]"]),
        ("&str", "\"text\"", &[]),
        ("Mutex<u8>", "Mutex::new(0)", &[]),
        ("u32", "B", &[]),
        ("()", "assert!(B > 1)", &[]),
    ];
    for (ty, value, expected) in cases {
        assert_eq!(list_mutated_values(ty, value), expected, "{value}");
    }
    assert_eq!(list_mutated_values("u32", "B + C + D + E + F + G").len(), 4);
}

#[test]
fn units_are_named_after_their_constant_and_nested_functions_are_not() {
    let plan = plan_source(
        "impl S { const A: u8 = 1; } trait T { const B: u8 = 1; const C: u8; }
         fn f() { static D: u8 = 1; }
         static E: LazyLock<u8> = LazyLock::new(|| { fn g() {} 1 });
         const F: (u8, fn(u8) -> u8) = (1, |n| n + 1);",
    );
    let units = Vec::from_iter(plan.functions.iter().map(|unit| format!("{:?} {}", unit.kind, unit.function.name)));
    let expected =
        "Constant S::A, Constant T::B, Function f, Constant f::D, Closure E, Function g, Constant F, Closure F";
    assert_eq!(units.join(", "), expected);
    let constant = plan.functions.iter().rfind(|unit| unit.kind == UnitKind::Constant).unwrap();
    assert_eq!(constant.faults.len(), 1, "the faults of a closure belong to the closure only");
}

#[test]
fn cargo_mutants_name_has_only_an_enclosing_function() {
    let plan = plan_source("impl S { const A: u8 = B << C; fn f() { const D: u8 = B >> C; } }");
    let names = iter_faults(&plan).filter(|planned| planned.fault.operator == "bitwise");
    let names = Vec::from_iter(names.map(|planned| planned.mutants_name.as_ref().unwrap().text.as_str()));
    assert_eq!(names, ["replace << with >>", "replace >> with << in S::f"]);
}

#[test]
fn skip_comment_and_attribute_apply_to_constant_and_its_closures() {
    let plan = plan_source(
        "// faultseed: skip\npub const A: (u8, fn() -> u8) =\n(1, || 2);
         #[mutants::skip] static B: u8 = 1;\nconst C: u8 = 1; // faultseed: skip(number)\nconst D: u8 = 1;",
    );
    let remaining = iter_faults(&plan).filter(|planned| planned.suppressed.is_none());
    assert_eq!(Vec::from_iter(remaining.map(|planned| &planned.fault.function)), ["D"]);
    assert!(plan.stale_comments.is_empty());
}

#[test]
fn tables_discriminants_and_const_blocks_are_unseeded_with_their_line_range() {
    let plan = plan_source(
        "const A: [u8; 9] = [\n1, 2, 3, 4, 5, 6, 7, 8, 9,\n];\nenum E {\nB = 1,\nC = 2,\n}\nfn f() { g(const { 1 +\n2 }, const { None }) }
         const WORDS: [&str; 9] = [\"\", \"\", \"\", \"\", \"\", \"\", \"\", \"\", \"\"];",
    );
    assert!(plan.functions.iter().all(|unit| unit.kind == UnitKind::Function));
    assert!(plan.unseeded.iter().all(|(_, item)| item.kind == UnseededKind::Constant));
    let ranges = Vec::from_iter(plan.unseeded.iter().map(|(_, item)| item.lines()));
    assert_eq!(ranges, [1..=3, 5..=6, 8..=9]);
}

#[test]
fn lines_beyond_the_fault_limit_of_an_initializer_are_unseeded() {
    let plan = plan_source("const A: S = S {\na: 1,\nb: 2, c: 3,\nd: 4,\ne: true,\nf: \"text\",\ng: 5,\n};");
    assert_eq!(iter_faults(&plan).count(), 2);
    assert_eq!(Vec::from_iter(plan.unseeded.iter().map(|(_, item)| item.lines())), [4..=5, 7..=7]);
}

/// Returns the number of switch sites of the constant `A`, which is the first unit of `text`. It is 0 for a rebuild.
fn count_switch_sites(text: &str) -> usize {
    let plan = plan_source(text);
    let constant = plan.functions.iter().find(|unit| unit.function.name.ends_with('A')).unwrap();
    let rendered = plan.render(Slot(0), &|fault| fault.id == constant.faults[0].fault.id);
    rendered.text.matches(&format!("site({}){{", constant.slots.start)).count()
}

#[test]
fn constant_with_only_run_time_uses_gets_a_site_at_its_initializer_and_at_each_use() {
    let cases = [
        ("", 1),
        ("fn f(n: u32) -> bool { n < A && format!(\"{}\", crate::A).is_empty() && n < u32::A }", 3),
        ("static F: fn() -> u32 = || A;", 2),
        ("const B: u64 = A as u64 * 2; const C: u64 = B; fn f() -> u64 { B + C }", 4),
        ("const T: std::time::Duration = std::time::Duration::from_secs(A as u64); fn f() { g(T) }", 2),
        ("mod m { use super::A; fn f() { g(A) } } mod n { use super::*; fn f() { g(A) } }", 3),
        ("fn f() { const A: u32 = 7; g(A) } fn h() { g(A) }", 2),
        ("/// Returns `A`.\nconst fn f() -> u32 { A }", 2),
    ];
    for (uses, expected) in cases {
        assert_eq!(count_switch_sites(&format!("const A: u32 = 5; {uses}")), expected, "{uses}");
    }
    assert_eq!(count_switch_sites("impl S { const A: u8 = 5; fn f() { g(Self::A, S::A) } }"), 3);
}

#[test]
fn literal_constant_with_an_unresolved_type_is_switched_unless_another_constant_uses_it() {
    let text = "#[cfg(a)] type T = i32; #[cfg(not(a))] type T = i64; const A: T = -(1 << 3); fn f() -> T { A }";
    let render = |text: &str| plan_source(text).render(Slot(0), &|fault| fault.function == "A").text;
    assert!(render(text).contains("=>(const{-(1 >> 3)})"), "{}", render(text));
    assert!(!render(&format!("{text} const B: u64 = A as u64;")).contains("const{"));
}

#[test]
fn constant_with_any_other_use_is_rebuilt() {
    let other_uses = [
        "fn f(n: u32) { match n { A => g(), _ => {} } }",
        "fn f() { g([0; A as usize]) }",
        "fn f() { g::<A>() }",
        "fn f() -> &'static u32 { &A }",
        "fn f() { g(const { A }) }",
        "fn f() { println!(\"{A}\") }",
        "fn f() { other!(A) }",
        "const fn f() -> u32 { A } const B: u32 = f();",
        "const _: () = assert!(A > 1);",
        "const B: u32 = A + 1; struct S([u8; B as usize]);",
        "const B: Option<u32> = Some(A);",
        "static B: u32 = A;",
        "enum E { X = A as isize }",
        "use crate::A as B;",
        "mod m { use other::A; }",
        "fn f() { g(other::A) }",
        "macro_rules! m { () => { A } }",
        "#[serde(default = \"A\")] struct S;",
        "#[test] fn t() { g(A) }",
        "/// ```\n/// g(sample::A);\n/// ```\nfn f() {}",
        "include!(concat!(env!(\"OUT_DIR\"), \"/generated.rs\"));",
        "#[cfg(other)] const A: u32 = 6; fn f() { g(A) }",
    ];
    for uses in other_uses {
        assert_eq!(count_switch_sites(&format!("const A: u32 = 5; {uses}")), 0, "{uses}");
    }
    for definition in
        ["static A: u8 = 5;", "impl T for S { const A: u8 = 5; }", "const A: S = S(5);", "const A: u8 = f(5);"]
    {
        assert_eq!(count_switch_sites(definition), 0, "{definition}");
    }
}

#[test]
fn use_in_another_file_hits_the_slot_of_the_constant() {
    let files: [(&str, &[u8]); 2] =
        [("src/lib.rs", b"mod limits; fn f() { g(limits::A) }"), ("src/limits.rs", b"pub const A: u8 = 5;")];
    let plans = plan_files(Edition::E2021, &files);
    let first_slots = assign_first_slots(&plans);
    let slot = plans[1].render(first_slots[1], &|_| true).faults[0].switch.slot;
    let site = format!("site({}){{0=>(limits::A),_=>({{const __VALUE:u8=6;__VALUE}})", slot.0);
    let text = plans[0].render(first_slots[0], &|_| true).text;
    assert!(slot.0 > 0 && text.contains(&site), "{text}");
}
