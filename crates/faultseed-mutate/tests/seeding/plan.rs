//! Tests the plan of a single file.

use crate::{iter_faults, plan_source};
use faultseed_model::FaultId;
use faultseed_model::seeding::{InsertionKind, Slot};
use faultseed_mutate::CompileTime;
use std::collections::HashSet;

fn list_function_names(text: &str) -> Vec<String> {
    plan_source(text).functions.into_iter().map(|function| function.function.name).collect()
}

fn list_fault_ids(text: &str) -> Vec<FaultId> {
    iter_faults(&plan_source(text)).map(|planned| planned.fault.id).collect()
}

#[test]
fn function_names_are_qualified_and_test_code_is_excluded() {
    let text = r#"
        mod m { impl<T> S<T> { fn a() { fn b() {} } } impl fmt::Display for S<u8> { fn fmt() {} } trait T { fn c() {} fn d(); } }
        #[test] fn no() {} #[tokio::test] async fn no() {} #[cfg(all(test, unix))] fn no() {}
        #[cfg(any(test, feature = "test-util"))] fn no() {} #[cfg(test)] impl S { fn no() {} }
        #[cfg(any(test, feature = "std"))] fn e() {} #[cfg(not(test))] fn f() {}"#;
    assert_eq!(list_function_names(text), ["m::S::a", "m::S::a::b", "m::<S as Display>::fmt", "m::T::c", "e", "f"]);
}

#[test]
fn fault_ids_are_unique_and_stable_under_unrelated_edits() {
    let text = "#[cfg(unix)]\nfn f(a: u8) -> u8 {\n    g(a + 2);\n    a + 2\n}\n#[cfg(not(unix))]\nfn f(a: u8) -> u8 {\n    g(a + 2);\n    a + 2\n}\n";
    let original_ids = list_fault_ids(text);
    assert_eq!(original_ids.iter().collect::<HashSet<_>>().len(), original_ids.len());
    assert_eq!(
        list_fault_ids(&format!("\u{feff}#!/bin/run\n// é\nfn e() {{}}\n{text}").replace('\n', "\r\n")),
        original_ids
    );
}

/// Users store ids in their files, so these values must never change.
#[test]
fn fault_ids_match_released_version() {
    let plan = plan_source(
        r#"impl Counter { pub fn add(&mut self, step: u8) { self.0 += step; self.0 += step; } }
        #[cfg(any(unix, not(feature = "std")))]
        pub fn is_small(n: u8) -> bool { n < 10 }"#,
    );
    for (description, expected) in [
        ("empty the body of `add`", &["bcbf339b7aed8eb8"][..]),
        ("replace `+=` with `-=`", &["c997c9d6ca6a1f21", "7117a00fbfbf1d8b"]),
        ("replace `<` with `<=`", &["a317c757c5d01a2e"]),
        ("replace `10` with `9`", &["985fe73ca90d4551"]),
    ] {
        let faults = iter_faults(&plan).filter(|planned| planned.fault.description == description);
        assert_eq!(Vec::from_iter(faults.map(|planned| planned.fault.id.to_string())), expected, "{description}");
    }
}

#[test]
fn outline_locates_functions_test_code_and_doctests() {
    let text = "/// Text\n/// ```\n/// f();\n/// ```\npub fn f() { fn nested() {} }\n\
        #[cfg(test)] mod tests { impl S { #[inline] fn helper() {} } }";
    let outline = faultseed_mutate::parse_outline(text).unwrap();
    let [product, helper] = &outline.functions[..] else { panic!("{outline:?}") };
    assert_eq!((product.name.as_str(), product.is_public, product.is_test_code), ("f", true, false));
    assert_eq!((helper.is_public, helper.is_test_code), (false, true));
    assert_eq!(&text[helper.span.range()], "#[inline] fn helper() {}");
    assert_eq!(outline.test_code_start, text.find("#[cfg(test)]").map(|offset| offset as u32));
    let doctest_lines = outline.doctest_spans.iter().map(|span| &text[span.range()]);
    assert_eq!(Vec::from_iter(doctest_lines), ["/// ```", "/// f();", "/// ```"]);

    let in_macro = faultseed_mutate::parse_outline("use a; proptest! { #[test] fn t(n in 0..9) {} }").unwrap();
    assert_eq!(in_macro.test_code_start, Some(7));
    assert_eq!(faultseed_mutate::parse_outline("fn f( {}"), None);
}

#[test]
fn spans_are_byte_offsets_into_original_file() {
    let text = "\u{feff}#!/bin/run\r\nfn é(ü: u8) -> u8 {\r\n    /* 日本 */ ü + 2\r\n}";
    assert!(iter_faults(&plan_source(text)).any(|planned| planned.fault.apply(text) == text.replace('+', "-")));
}

#[test]
fn faults_inherit_enclosing_cfg_conditions() {
    let text = "fn f(n: u8) { #[cfg(a)] g(11); match n { #[cfg(b)] 0 => g(21), _ => {} } g(S { #[cfg(c)] x: 31 }); #[cfg(d)] let y = 41; if cfg!(e) { g(51) } }";
    let plan = plan_source(text);
    for (option, replacement) in [("a", "12"), ("b", "22"), ("c", "32"), ("d", "42"), ("e", "52")] {
        let condition = &iter_faults(&plan).find(|planned| planned.fault.replacement == replacement).unwrap().condition;
        assert_eq!(*condition, faultseed_mutate::Cfg::Option(option.to_owned()));
    }
    let deleted = iter_faults(&plan).find(|planned| planned.fault.description == "delete `g(11)`").unwrap();
    assert_eq!(&text[deleted.fault.span.range()], "#[cfg(a)] g(11);");
    assert_eq!(deleted.condition, faultseed_mutate::Cfg::Option("a".to_owned()));
}

#[test]
fn entry_and_loop_probes_do_not_depend_on_selected_faults() {
    let plan =
        plan_source("fn f(n: u8) { for i in (0..n).rev() { if i < 3 { g(); } } for _ in 0.. {} if n < 3 { g(); } }");
    let (probes_only, full) = (plan.render(Slot(7), &|_| false), plan.render(Slot(7), &|_| true));
    assert!(probes_only.functions[0].insertions.iter().all(|insertion| insertion.kind == InsertionKind::Probe));
    assert_eq!(probes_only.text.matches("Scalar::compare").count(), 2);
    assert!(probes_only.text.starts_with("fn f(n: u8) {__faultseed::site(7);"));
    for loop_slot in [8, 9] {
        assert!(probes_only.text.contains(&format!("{{__faultseed::site({loop_slot});")), "{}", probes_only.text);
    }
    let last = full.faults.last().unwrap();
    assert_eq!(plan.render(Slot(7), &|fault| fault.id == last.id).faults, std::slice::from_ref(last));
}

#[test]
fn const_fn_reachable_from_constant_is_marked_compile_time() {
    let evaluated = |caller: &str| {
        let text = "struct A; struct B; impl A { const fn new() -> A { Self::inner(); A } const fn inner() {} } \
                    impl B { const fn new() -> B { B } const fn inner() {} } const fn free() -> usize { 1 }\n";
        let functions = plan_source(&format!("{text}{caller}")).functions.into_iter();
        functions
            .filter(|function| function.compile_time != CompileTime::Never)
            .map(|function| function.function.name)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(evaluated("fn f() { assert_eq!(A::new(), vec![0; free()]); }"), "");
    assert_eq!(evaluated("const X: A = A::new();"), "A::new A::inner");
    assert_eq!(evaluated("#[test] fn t() { static X: B = B::new(); }"), "B::new");
    for caller in [
        "type T = [u8; free()];",
        "enum E { V = free() }",
        "fn f() { const { free() }; }",
        "fn f() { g::<{ free() }>(); }",
        "/// ```\n/// const N: usize = free();\n/// ```\nstruct C;",
        "macro_rules! fix { ($e:expr) => { const N: usize = $e; } } fix!(free());",
        "const_assert!(free() > 0);",
    ] {
        assert_eq!(evaluated(caller), "free", "{caller}");
    }
}

#[test]
fn declarations_hash_excludes_only_run_time_function_bodies() {
    let text = "const A: u8 = c(); const fn c() -> u8 { 1 } fn f(n: u8) { g(2); const B: u8 = 3; fn h() { g(4) } } #[test] fn t() { g(5) }";
    let changes_hash = |from: &str| {
        plan_source(&text.replace(from, &format!("{from}6"))).declarations_hash != plan_source(text).declarations_hash
    };
    assert_eq!(["1", "2", "3", "4", "5", "n: u8"].map(changes_hash), [true, false, true, false, true, true]);
}

#[test]
fn opaque_bodies_hash_covers_async_and_impl_trait_functions() {
    let text = "fn a() -> impl Sized { [0; 1] } async fn b() { g(2) } fn c() -> Pin<Box<(u8, impl Sized)>> { g(3) } \
                fn d(_: impl Sized) -> u8 { g(4) } trait T { fn e() -> impl Sized { g(5) } }";
    let changes_hash = |from: &str| {
        plan_source(&text.replace(from, &format!("{from}6"))).opaque_bodies_hash != plan_source(text).opaque_bodies_hash
    };
    assert_eq!(["1", "2", "3", "4", "5"].map(changes_hash), [true, true, true, false, true]);
}

#[test]
fn only_faults_in_code_that_defines_a_type_may_change_layout() {
    for (text, description, expected) in [
        ("async fn f(v: [u8; 9]) { g().await; h(&v); }", "delete `h(&v)`", true),
        ("fn f(v: [u8; 9]) { g(async { g().await; h(&v); }); }", "delete `h(&v)`", true),
        ("fn f(v: [u8; 9]) { g(move || { g(); h(&v); }); }", "delete `h(&v)`", true),
        ("fn f(v: [u8; 9]) -> impl Sized { h(&v); v }", "delete `h(&v)`", true),
        ("fn f(v: [u8; 9]) { g(|| v); h(&v); }", "delete `h(&v)`", false),
        ("fn f(a: bool) { g(async || a && h()); }", "replace `&&` with `||`", true),
        ("fn f(a: bool) { g(|| a && h()); }", "replace `&&` with `||`", false),
        ("async fn f() { g(7).await; }", "replace `7` with `8`", false),
    ] {
        let plan = plan_source(text);
        let planned = iter_faults(&plan).find(|planned| planned.fault.description == description).expect(text);
        assert_eq!(planned.may_change_layout, expected, "{text}");
    }
}

#[test]
fn skip_comments_and_attributes_suppress_faults() {
    let text = r#"
        // faultseed: skip -- generated
        /// Documented.
        fn a() { g(10); }
        #[cfg_attr(test, mutants::skip)]
        fn b() { g(20); }
        fn c() {
            g(30); // faultseed: skip
            // faultseed: skip(number)
            g(
                40);
            g(50, "// faultseed: skip");
            g(60); // faultseed: skip(boundary)
            g(70); // faultseed: skip(nmber)
        }"#;
    let plan = plan_source(text);
    let reason = |description: &str| {
        iter_faults(&plan)
            .find(|planned| planned.fault.description.starts_with(description))
            .unwrap()
            .suppressed
            .as_deref()
    };
    let skipped = [10, 20, 30, 40, 50, 60, 70].map(|number| reason(&format!("replace `{number}`")).is_some());
    assert_eq!(skipped, [true, true, true, true, false, false, false]);
    assert_eq!(
        (reason("empty the body of `a`"), reason("delete `g( 40"), reason("empty the body of `c`")),
        (Some("generated"), None, None)
    );
    let messages: Vec<&str> = plan.stale_comments.iter().map(|comment| comment.message.as_str()).collect();
    assert_eq!(messages, ["no fault is seeded where it applies", "unknown operator `nmber`"]);
    assert_eq!(
        plan.render(Slot(0), &|_| true).faults.len(),
        iter_faults(&plan).filter(|planned| planned.suppressed.is_none()).count()
    );
}

#[test]
fn faults_have_cargo_mutants_names() {
    let plan = plan_source(
        "impl<'a> fmt::Display for S<'a> {\n    fn fmt(&self) -> fmt::Result {\n        g(self.0 + self.1)\n    }\n}",
    );
    let names = iter_faults(&plan).filter_map(|planned| planned.mutants_name.as_ref());
    let names: Vec<String> =
        names.map(|name| format!("{}:{}: {}", name.position.line, name.position.column, name.text)).collect();
    assert_eq!(
        names,
        [
            "3:9: replace <impl fmt::Display for S<'a>>::fmt -> fmt::Result with Ok(Default::default())",
            "3:18: replace + with - in <impl fmt::Display for S<'a>>::fmt",
            "3:18: replace + with * in <impl fmt::Display for S<'a>>::fmt",
        ]
    );
}

#[test]
fn insertion_keys_are_unique_and_depend_only_on_body() {
    let keys = |before: &str, input: &str| {
        let plan =
            plan_source(&format!("{before} fn f({input}) -> u8 {{ if n < 3 && g(n + m) {{ n * m }} else {{ 7 }} }}"));
        let instrumented = plan.render(Slot(0), &|_| true);
        instrumented.functions.last().unwrap().insertions.iter().map(|insertion| insertion.key).collect::<Vec<_>>()
    };
    let first = keys("", "n: u8, m: u8");
    assert_eq!(first.iter().collect::<HashSet<_>>().len(), first.len());
    assert_eq!(keys("fn e() { g(1) }", "mut n: u8, m: u8"), first);
}

#[test]
fn fault_lists_enclosing_calls() {
    let plan = plan_source("fn f() { outer(a.inner(7)).await?; h() }");
    let calls = |prefix: &str| {
        iter_faults(&plan).find(|planned| planned.fault.description.starts_with(prefix)).unwrap().calls.clone()
    };
    assert_eq!(calls("replace `7`"), ["inner", "outer"]);
    assert_eq!(calls("delete"), ["outer"]);
}

#[test]
fn filtering_does_not_reassign_fault_ids() {
    let last =
        |first: &str| *list_fault_ids(&format!("fn f(v: &mut Vec<u8>) {{ v.{first}(7); v.push(7); }}")).last().unwrap();
    assert_eq!(last("reserve"), last("remove"));
}

#[test]
fn constant_in_test_function_is_visible_only_to_that_test() {
    let get_compile_time = |caller: &str| {
        plan_source(&format!("const fn free() -> usize {{ 1 }}\n{caller}")).functions.remove(0).compile_time
    };
    let for_tests = |names: &[&str], doctests| CompileTime::ForTests {
        names: names.iter().map(|name| (*name).to_owned()).collect(),
        doctests,
    };
    let local = "#[test] #[should_panic] fn local() -> R { const X: usize = free(); }";
    assert_eq!(
        get_compile_time(&format!("{local} #[test] fn other() {{ free(); x.local(); T::local(); local(1); }}")),
        for_tests(&["local"], false)
    );
    assert_eq!(get_compile_time("/// ```\n/// const X: usize = free();\n/// ```\nfn f() {}"), for_tests(&[], true));
    let callers = ["local()", "self::local()", "spawn(local)", "for test in [local, other] { test() }"];
    let callers = callers.map(|call| format!("#[test] fn caller() {{ {call} }}"));
    for shared in ["const Y: usize = free();", "fn helper() { [0; free()]; }"].map(String::from).iter().chain(&callers)
    {
        assert_eq!(get_compile_time(&format!("{local} {shared}")), CompileTime::ForAnyCode, "{shared}");
    }
}
