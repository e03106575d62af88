//! Tests what infection probes report about a fault.

use crate::plan_source;
use faultseed_model::seeding::{Infection, Slot};

#[track_caller]
fn get_infection(body: &str, description: &str) -> Infection {
    let plan = plan_source(&format!("fn f(n: u32, m: u32, x: f64, c: char, v: &mut Vec<u32>) -> u32 {{ {body} }}"));
    let mut faults = plan.render(Slot(0), &|fault| fault.description == description).faults;
    faults.pop().expect("no instrumented fault matches `description`").infection
}

#[track_caller]
fn can_prove_propagation(body: &str, description: &str) -> bool {
    match get_infection(body, description) {
        Infection::Probed { different, .. } => !different.is_empty(),
        other => other == Infection::Always,
    }
}

/// Whether the fault that replaces `condition` with `true` has an infection probe.
#[track_caller]
fn is_prunable(condition: &str) -> bool {
    let plan = plan_source(&format!(
        "fn f<T>(n: u32, r: &u32, v: &mut Vec<u8>, s: &str, boxed: Box<Plain>, state: State, optional: Option<Guard>,
            counted: &Counted, custom: Custom, nested: Nested, generic: T, other: Other, lazy: &LazyCell<bool>,
            iterator: &mut std::slice::Iter<u8>) {{ let unknown = other::create(); if {condition} {{ g(); }} }}
        struct Plain {{ size: u32 }}
        impl Plain {{
            fn is_large(&self) -> bool {{ self.size > 9 }}
            #[cfg(a)] fn is_split(&self) -> bool {{ true }}
            #[cfg(not(a))] fn is_split(&self) -> bool {{ other::call() }}
        }}
        #[derive(PartialEq)] enum State {{ Idle, Busy(u8) }}
        struct Counted {{ own: u32 }}
        impl Deref for Counted {{ type Target = Plain; fn deref(&self) -> &Plain {{ other::call() }} }}
        impl Counted {{
            fn has_size(&self) -> bool {{ self.size > 0 }}
            fn as_plain(&self) -> &Plain {{ self }}
        }}
        struct Custom; implement_operators!(Custom);
        #[derive(PartialEq)] struct Nested(Custom);
        struct Guard(u32); impl Drop for Guard {{ fn drop(&mut self) {{}} }}
        const GUARD: Guard = Guard(1);
        fn get_parity(n: u8) -> u8 {{ n % 2 }}
        fn unlink(n: u8) -> u8 {{ os::unlink(n) }}
        fn is_plain(plain: &Plain) -> bool {{ true }}
        fn recurse(n: u32) -> bool {{ recurse(n) }}
        #[traced] fn is_traced() -> bool {{ true }}"
    ));
    let is_forced = |fault: &faultseed_model::Fault| fault.function == "f" && fault.operator == "forced-condition";
    let faults = plan.render(Slot(0), &is_forced).faults;
    match &faults.first().expect(condition).infection {
        Infection::Probed { same, .. } => !same.is_empty(),
        infection => {
            assert_eq!(*infection, Infection::Unknown, "{condition}");
            false
        }
    }
}

#[test]
fn condition_on_known_types_is_prunable() {
    let conditions = [
        "v.is_empty()",
        "v.len() < 3",
        "v[0] + 1 > 3 && *r != n",
        "!s.starts_with('a')",
        "boxed.size == n",
        "boxed.is_large()",
        "counted.own > 3",
        "state == State::Idle",
        "matches!(state, State::Busy(count) if count > 1)",
        "optional == None",
        "get_parity(1) > 3",
        "n < other::LIMIT",
        "unknown < 3",
    ];
    assert_eq!(Vec::from_iter(conditions.into_iter().filter(|condition| !is_prunable(condition))), [""; 0]);
}

#[test]
fn condition_that_may_run_user_code_is_not_prunable() {
    let conditions = [
        // Calls
        "v.pop().is_some()",
        "next(v) < 3",
        "unlink(1) > 3",
        "matches!(iterator.next(), Some(_))",
        "iterator.len() > 3",
        "unknown.is_empty()",
        "boxed.is_split()",
        "recurse(n)",
        "is_traced()",
        // `Deref`: explicit, automatic, in a callee and as a coercion
        "**lazy",
        "*unknown > 3",
        "(**counted).size > 3",
        "counted.size > 3",
        "counted.is_large()",
        "counted.has_size()",
        "counted.as_plain().size > 3",
        "is_plain(counted)",
        "other::LAZY.size > 3",
        // Operators
        "custom[0] > 3",
        "v[unknown] > 3",
        "custom + 1 > 3",
        "n * unknown > 3",
        "!unknown",
        "custom == custom",
        "nested == nested",
        "state == custom",
        "generic == generic",
        "other == 1",
        "unknown == \"a\"",
        // `Drop`
        "Guard(n).0 > 3",
        "GUARD.0 > 3",
        "matches!(optional, Some(_guard))",
    ];
    assert_eq!(Vec::from_iter(conditions.into_iter().filter(|condition| is_prunable(condition))), [""; 0]);
}

#[test]
fn neutral_operand_is_probed_only_for_builtin_operator() {
    let is_probed = |body| matches!(get_infection(body, "replace `-` with `+`"), Infection::Probed { .. });
    assert!(is_probed("(n * 2) - m"));
    assert!(!is_probed("(other::create() * n) - m"));
}

#[test]
fn comparison_probe_reports_missing_input() {
    for (condition, from, to, input) in [
        ("n < m", "<", "<=", "`n == m`"),
        ("n >= 5000", "5000", "4999", "`n == 4999`"),
        ("n > 5000", "5000", "5001", "`n == 5001`"),
        ("5000 > n", "5000", "4999", "`n == 4999`"),
        ("n <= 9", "9", "0", "`0 < n <= 9`"),
        ("n != 7", "7", "8", "`n == 7` or `n == 8`"),
        ("x < 0.5", "0.5", "1.5", "`0.5 <= x < 1.5`"),
        ("c >= 'a'", "'a'", "'b'", "`c == 'a'`"),
    ] {
        let actual = get_infection(&format!("if {condition} {{ g(); }} n"), &format!("replace `{from}` with `{to}`"));
        let Infection::Probed { missing_input, .. } = actual else { panic!("{condition}: {actual:?}") };
        assert_eq!(missing_input, format!("no test has {input} here"));
    }
}

#[test]
fn propagation_is_claimed_only_if_no_operation_can_mask_it() {
    for propagated in ["n + 7", "v.push(7); n", "let k = 7; k - n", "v[0] += 7; n", "if g() { n * 7 } else { m }"] {
        assert!(can_prove_propagation(propagated, "replace `7` with `8`"), "{propagated}");
    }
    for masked in [
        "n / 7",
        "n.min(7)",
        "v[7]",
        "(n + 7) & m",
        "u32::from(n + 7 < m)",
        "let limit = 7; u32::from(n < limit)",
        "let mut k = 7; if g() { k = m; } k",
        "for _ in n..7 { g(); } n",
    ] {
        assert!(!can_prove_propagation(masked, "replace `7` with `8`"), "{masked}");
    }
    assert!(can_prove_propagation("if g() && n < m { h(); } n", "replace `<` with `<=`"));
    assert!(!can_prove_propagation("if n < m && g() { h(); } n", "replace `<` with `<=`"));
}

#[test]
fn error_handling_fault_reports_operand_that_never_fails() {
    let plan = plan_source("fn f(v: &mut Vec<u8>) -> Option<u8> { v.pop()?; let n = v.first()?; Some(*n) }");
    let faults = plan.render(Slot(0), &|fault| fault.description.contains("a failure of")).faults;
    let missing_input = faults.iter().map(|fault| match &fault.infection {
        Infection::Probed { missing_input, .. } => missing_input.as_str(),
        other => panic!("{other:?}"),
    });
    assert_eq!(
        Vec::from_iter(missing_input),
        ["no test makes `v.pop()` fail here", "no test makes `v.first()` fail here"]
    );
}
