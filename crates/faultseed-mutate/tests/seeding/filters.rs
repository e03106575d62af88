//! Tests the filters with pairs of similar sources, of which only one must produce a given fault.

use crate::{iter_faults, plan_source};

fn has_fault(source: &str, description: &str) -> bool {
    iter_faults(&plan_source(source)).any(|planned| planned.fault.description == description)
}

/// Asserts that the fault `description` exists if `_?_` in `source` is `accepted`, and not if it is `rejected`.
#[track_caller]
fn assert_fault_only_with(source: &str, description: &str, accepted: &str, rejected: &str) {
    assert!(has_fault(&source.replace("_?_", accepted), description), "expected fault {description:?} for {accepted}");
    assert!(
        !has_fault(&source.replace("_?_", rejected), description),
        "unexpected fault {description:?} for {rejected}"
    );
}

/// Asserts that the fault `description` has a low priority if `_?_` in `source` is `low`, and not if it is `normal`.
#[track_caller]
fn assert_low_priority_only_with(source: &str, description: &str, normal: &str, low: &str) {
    for (text, expected) in [(normal, false), (low, true)] {
        let plan = plan_source(&source.replace("_?_", text));
        let planned = iter_faults(&plan).find(|planned| planned.fault.description == description);
        assert_eq!(
            planned.map(|planned| planned.fault.low_priority.is_some()),
            Some(expected),
            "{description} for {text}"
        );
    }
}

#[test]
fn capacity_is_mutated_only_if_it_can_change_a_result() {
    let source = "fn f(v: &mut Vec<usize>, n: usize) { g(); _?_; }";
    for (observable, hint) in [
        ("v.push(n + 2)", "v.reserve(n + 2)"),
        ("v.reserve(n + 2); g(v.capacity())", "v.reserve(n + 2); g(v.len())"),
        ("v.reserve(n + 2); unsafe { v.set_len(n) }", "v.reserve(n + 2); v.truncate(n)"),
        ("g(Ring::with_capacity(n + 2))", "g(Vec::with_capacity(n + 2))"),
        ("let c = n + 2; v.push(c)", "let c = n + 2; *v = Vec::with_capacity(c)"),
        ("let c = n + 2; v.reserve(c); println!(\"{c}\")", "let c = n + 2; v.reserve(c)"),
        ("if n + 2 > v.capacity() { v.clear() }", "if n + 2 > v.len() { v.reserve(n) }"),
    ] {
        assert_fault_only_with(source, "replace `+` with `-`", observable, hint);
    }
}

#[test]
fn equivalent_mutations_are_rejected() {
    assert_fault_only_with("fn f(n: u8) -> u8 { n * _?_ }", "replace `*` with `/`", "2", "1");
    assert_fault_only_with(
        "fn f(a: u8, b: u8) -> u8 { if a < b { a } else { _?_ } }",
        "replace `<` with `<=`",
        "0",
        "b",
    );
    assert_fault_only_with("fn f() -> bool { _?_ }", "replace the body of `f` with `true`", "g()", "true");
    assert_fault_only_with(
        "fn f(v: &[u8]) -> usize { v.iter().rev()._?_ }",
        "drop `.rev()`",
        "position(g).unwrap()",
        "count()",
    );
}

#[test]
fn mutations_with_type_errors_are_rejected() {
    assert_fault_only_with("fn f(a: _?_, b: &u8) { g(a + b); }", "replace `+` with `-`", "u8", "String");
    assert_fault_only_with(
        "_?_ struct S; fn f(n: u8) -> S { g(n) }",
        "replace the body of `f` with `Default::default()`",
        "#[derive(Default)]",
        "",
    );
    assert_fault_only_with(
        "type R<T> = _?_; fn f() -> R<u8> { g() }",
        "replace the body of `f` with `Ok(1)`",
        "Result<T, ()>",
        "Option<T>",
    );
    assert_fault_only_with("fn f() { let x_?_ = Some(1); g(x) }", "replace `Some(1)` with `None`", ": Option<u8>", "");
    assert_fault_only_with("fn f(n: u8) -> u8 { n _?_ 1 }", "replace `1` with `0`", "*", "/");
    assert!(has_fault("fn f() { g(255u16); }", "replace `255u16` with `256u16`"));
    assert_fault_only_with("fn f(n: u64) -> u64 { n _?_ (BYTES * 8 - 1) }", "replace `-` with `+`", "&", ">>");
    assert!(!has_fault("fn f() { g(255u8); }", "replace `255u8` with `256u8`"));
}

#[test]
fn mutations_with_borrow_or_inference_errors_are_rejected() {
    assert_fault_only_with("fn f() -> u8 { let mut x_?_; x = g(); x }", "delete `x = g()`", " = 0u8", "");
    assert_fault_only_with("fn f(mut s: String) -> String { g(_?_); s = h(); s }", "delete `s = h()`", "&s", "s");
    assert_fault_only_with(
        "fn f(s: String) { for _ in h() { g(_?_); break; } }",
        "replace `break` with `continue`",
        "&s",
        "s",
    );
    assert_fault_only_with(
        "fn f() -> usize { let mut v_?_ = Vec::new(); v.push(g()); v.len() }",
        "delete `v.push(g())`",
        ": Vec<u8>",
        "",
    );
    assert_fault_only_with(
        "_?_ fn f(s: String) -> Option<String> { g(s) }",
        "replace the body of `f` with `None`",
        "",
        "const",
    );
    assert_fault_only_with("fn stop() _?_ { loop {} } fn f() { g(); stop(); }", "delete `stop()`", "", "-> !");
}

#[test]
fn default_replacement_is_rejected_if_it_would_recurse() {
    let source =
        "struct S(u8); impl Default for S { fn default() -> S { S::_?_(1) } } impl S { fn new(n: u8) -> S { S(n) } }";
    assert_fault_only_with(source, "replace the body of `new` with `Default::default()`", "other", "new");
}

#[test]
fn zero_divisor_is_rejected_only_if_it_does_not_compile() {
    for division in ["n.div_ceil(8)", "n / (8 * n)", "n.rem_euclid(8)"] {
        assert_fault_only_with("fn f(n: u32) -> u32 { _?_ }", "replace `8` with `0`", division, "n / 8 as u32");
    }
    assert!(has_fault("fn f(x: f32) -> f32 { x / 2.0 }", "replace `2.0` with `0.0`"));
}

#[test]
fn boundary_mutation_is_rejected_if_equal_operands_give_same_result() {
    let source = "fn f(a: u8, b: u8, v: &[u8]) { let x = _?_; g(x); }";
    for (observable, equivalent) in [
        ("if a >= b { a - b } else { 1 }", "if a >= b { a - b } else { 0 }"),
        ("if a >= b { a - b } else { b + a }", "if a >= b { a - b } else { b - a }"),
        ("if a != 0 { a >= b } else { h() }", "if b != a { a >= b } else { h() }"),
        ("if a != b { h() } else { a >= b }", "if a != b { return a >= b; }"),
    ] {
        assert_fault_only_with(source, "replace `>=` with `>`", observable, equivalent);
    }
    assert_low_priority_only_with(
        source,
        "replace `>=` with `>`",
        "if a >= b { (v, &v[1..]) } else { (v, v) }",
        "if a >= b { (v, &v[1..]) } else { (&v[1..], v) }",
    );
}

#[test]
fn xor_mutation_is_rejected_for_disjoint_bits() {
    let source = "fn f(a: u8, b: u8, s: i8, n: u32) -> u32 { _?_ }";
    for (overlapping, disjoint) in [
        ("n << 7 | b as u32", "n << 8 | b as u32"),
        ("n << 8 | s as u32", "n << 8 | u32::from(b)"),
        ("n & 0x30 | n & 0x1f", "n & 0x30 | n & 0x0f"),
        ("n << 4 | n >> 27", "n << 4 | n >> 28"),
        ("3 | 1", "2 | 1"),
    ] {
        assert_fault_only_with(source, "replace `|` with `^`", overlapping, disjoint);
    }
    assert_low_priority_only_with(source, "replace `|` with `^`", "n | READ", "WRITE | READ");
}

#[test]
fn loosely_specified_functions_have_low_priority() {
    let source = "struct S(u8); impl _?_ for S { fn go(&self, to: &mut T) { to.put(self.0 + 2); free(); } }";
    for loose in ["fmt::Debug", "Hash", "Drop"] {
        assert_low_priority_only_with(source, "replace `2` with `3`", "fmt::Display", loose);
    }
}

#[test]
fn error_messages_buffer_sizes_and_fast_paths_have_low_priority() {
    let source = "fn f(n: usize, s: &str, out: &mut String, v: &[u8]) -> R { let mut found = false; _?_; g(found) }";
    let message_fault = "replace `\"too long\"` with `\"\"`";
    assert_low_priority_only_with(source, message_fault, "Ok(h(\"too long\"))?", "Err(h(\"too long\"))?");
    assert_low_priority_only_with(source, message_fault, "h(\"too long\").ok_or(1)?", "h(1).ok_or(\"too long\")?");
    assert_low_priority_only_with(source, "replace `2` with `3`", "h(vec![0, n + 2])", "h(vec![0; (n + 2) * n])");
    assert_low_priority_only_with(
        source,
        "replace `8` with `0`",
        "if size_of::<usize>() + n < 8 { h() }",
        "if size_of::<usize>() < 8 { h() }",
    );
    let forced = "replace `!s.is_empty()` with `true`";
    assert_fault_only_with(
        source,
        forced,
        "if !s.is_empty() { out.push_str(\",\"); }",
        "if !s.is_empty() { out.push_str(s); }",
    );
    let search = "for b in v.iter() { if h(b) { found = _!_; break; } }";
    assert_low_priority_only_with(
        source,
        "replace `break` with `continue`",
        &search.replace("_!_", "*b > 1"),
        &search.replace("_!_", "true"),
    );
}

#[test]
fn futures_are_not_negated_and_raw_identifiers_are_preserved() {
    assert_fault_only_with("async fn f(s: S) { let n = s.is_ready()_?_; g(n) }", "negate `s.is_ready()`", "", ".await");
    let plan = plan_source("struct T { r#type: u8 } fn f(r#type: u8) -> T { T { r#type } }");
    assert!(iter_faults(&plan).any(|planned| planned.fault.replacement == "r#type: 0"));
}

#[test]
fn double_ended_iterator_inherits_item_type() {
    let source = "struct S; impl Iterator for S { type Item = _?_; fn next(&mut self) -> Option<Self::Item> { g() } }
        impl DoubleEndedIterator for S { fn next_back(&mut self) -> Option<Self::Item> { g() } }";
    assert_fault_only_with(source, "replace the body of `next_back` with `Some(0)`", "usize", "String");
}
