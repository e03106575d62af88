//! Tests which coverage obligations a function has, given its source and mock hit counts.

use crate::plan_source;
use faultseed_model::coverage::{Criterion, FunctionCoverage, Hits, UnmeasuredReason};
use faultseed_model::seeding::{InsertionKey, Slot};
use faultseed_model::{FileIndex, LineIndex, TestIndex};
use faultseed_mutate::{Cfg, FilePlan, Observations};

/// Reports one hit per test for every slot, in a build whose only `cfg` option is `unix`.
struct UniformObservations {
    test_count: u32,
    rolled_back: Option<InsertionKey>,
}

impl Observations for UniformObservations {
    fn get_hits(&self, _: u32) -> Hits {
        Hits { unit: self.test_count.into(), ..Hits::default() }
    }

    fn get_tests(&self, _: u32) -> Vec<TestIndex> {
        (0..self.test_count).rev().map(TestIndex).collect()
    }

    fn is_rolled_back(&self, insertion: InsertionKey) -> bool {
        self.rolled_back == Some(insertion)
    }

    fn is_built(&self, condition: &Cfg) -> bool {
        condition.evaluate(&|option| Some(option == "unix")) == Some(true)
    }
}

fn measure_first_function(plan: &FilePlan, observations: UniformObservations) -> FunctionCoverage {
    plan.functions[0].measure_coverage(FileIndex(0), &LineIndex::new(&plan.text), &observations)
}

fn list_unmeasured(body: &str) -> Vec<(Criterion, UnmeasuredReason)> {
    measure_without_hits(&format!("fn f(mut n: u8) {{ {body} }}")).unmeasured.into_iter().collect()
}

pub fn measure_without_hits(source: &str) -> FunctionCoverage {
    measure_first_function(&plan_source(source), UniformObservations { test_count: 0, rolled_back: None })
}

fn list_obligations(source: &str, criterion: Criterion) -> Vec<String> {
    let obligations = measure_without_hits(source).obligations.into_iter();
    obligations.filter(|item| item.criterion == criterion).map(|item| item.description).collect()
}

/// Returns the source text of each obligation of `criterion`.
fn list_obligation_sources(source: &str, criterion: Criterion) -> Vec<&str> {
    let obligations = measure_without_hits(source).obligations.into_iter();
    obligations.filter(|item| item.criterion == criterion).map(|item| &source[item.span.range()]).collect()
}

#[test]
fn complexity_counts_feasible_decisions_and_equals_basis_path_count() {
    for (body, expected) in [
        ("g(); h();", 1),
        ("if a { g() } else if b { h() }", 3),
        ("g()?; r#try!(h());", 3),
        ("let Some(n) = o else { return };", 2),
        ("while a { continue }", 2),
        // The last operand of a boolean value is not a decision.
        ("let c = !(a || b) && c;", 3),
        ("if false { g() }", 1),
        ("if cfg!(windows) { g() }", 1),
        ("match n { 0 => g(), 1 => h(), _ => unreachable!() }", 2),
        // A failed guard skips disjoint arms, and needs no second test of its own pattern.
        ("match o { Some(n) if a => 1, None => 2, Some(_) => 3 }", 3),
        ("match n { 1 if a => 1, 1 => 2, _ => 3 }", 3),
        ("match o { (On, _) if a => 1, (Off, _) => 2, (On, n) => 3, _ => 4 }", 4),
        // A closure is a separate routine, which counts only if it has a decision.
        ("g(|| h());", 1),
        ("g(|| if a { h() });", 3),
    ] {
        let source = format!("fn f() {{ {body} }}");
        assert_eq!(measure_without_hits(&source).complexity, expected, "{body}");
        assert_eq!(list_obligations(&source, Criterion::Path).len(), expected as usize, "{body}");
    }
}

#[test]
fn unreachable_and_unbuilt_statements_have_no_obligation() {
    for exit in ["return;", "panic!();", "bail!();", "process::exit(1);", "stop();"] {
        let source = format!("fn f() {{ g(); {exit} h(); }} fn stop() -> ! {{}}");
        assert_eq!(list_obligation_sources(&source, Criterion::Statement), ["g();", exit]);
    }
    let source = "fn f() { #[cfg(unix)] a(); #[cfg(windows)] b(); #[cfg(test)] c(); if !cfg!(unix) { d(); } }";
    assert_eq!(list_obligation_sources(source, Criterion::Statement), ["a();", "if !cfg!(unix) { d(); }"]);
}

#[test]
fn each_branching_construct_has_one_obligation_per_edge() {
    for (body, expected) in [
        ("if a { g() }", &["enter the `if`", "skip the `if`"][..]),
        ("let Some(n) = o else { return };", &["take the `else`", "match the pattern"]),
        ("g()?;", &["make `g()` succeed", "make `g()` fail"]),
        ("while a { g() }", &["enter the loop", "end the loop by its condition"]),
        ("match o { x => g(x) }", &[]),
        (
            "match n { 1 if a => 1, _ => 2 }",
            &["take the arm `1`", "take the arm `_`", "make the guard hold", "make the guard fail"],
        ),
    ] {
        assert_eq!(list_obligations(&format!("fn f() {{ {body} }}"), Criterion::Branch), expected, "{body}");
    }
}

#[test]
fn condition_vectors_respect_short_circuit_evaluation() {
    let source = "fn f() { if !(a || b) && c { g() } }";
    let expected = [
        "make `a` true",
        "make `a` false, `b` true",
        "make `a` false, `b` false, `c` true",
        "make `a` false, `b` false, `c` false",
    ];
    assert_eq!(list_obligations(source, Criterion::MultipleCondition), expected);
    assert_eq!(list_obligation_sources(source, Criterion::Mcdc), ["a", "b", "c"]);
    // `a` cannot affect the outcome, so it has no independence pair.
    assert_eq!(list_obligation_sources("fn f() { if a && false || b { g() } }", Criterion::Mcdc), ["b"]);
}

#[test]
fn boundary_obligations_exclude_values_outside_operand_type() {
    for (comparison, expected) in [
        ("n < 1", &["have `n < 1`", "have `n == 1`", "have `n > 1`"][..]),
        ("n > 0", &["have `n == 0`", "have `n > 0`"]),
        ("n < u8::MAX", &["have `n < u8::MAX`", "have `n == u8::MAX`"]),
        ("1 < 2", &[]),
        ("s < s", &[]),
    ] {
        let source = format!("fn f(n: u8, s: String) {{ g({comparison}) }}");
        assert_eq!(list_obligations(&source, Criterion::Boundary), expected, "{comparison}");
    }
}

#[test]
fn loop_obligations_cover_only_feasible_iteration_counts() {
    const DESCRIPTIONS: [&str; 4] = ["make no pass", "make one pass", "make two passes", "make three passes or more"];
    for (body, iteration_counts) in [
        ("for _ in 0..n { g() }", 0..4),
        ("for _ in [1, 2] { g() }", 2..3),
        ("for _ in 2..=2 { g() }", 1..2),
        ("for _ in 1..3 { g()? }", 1..3),
        ("while true { if a { break } }", 1..4),
    ] {
        let actual = list_obligations(&format!("fn f() {{ {body} }}"), Criterion::Loop);
        assert_eq!(actual, DESCRIPTIONS[iteration_counts], "{body}");
    }
}

#[test]
fn def_use_pairs_link_each_use_to_its_reaching_definitions() {
    let source = "fn f(mut n: u8) {\n if n > 1 { n = 2 }\n g(n) }";
    let expected = [
        "bring `n` from line 1 to this predicate use",
        "bring `n` from line 1 to this computation use",
        "bring `n` from line 2 to this computation use",
    ];
    assert_eq!(list_obligations(source, Criterion::DefUse), expected);
    let implicit_uses = r#"fn f(a: u8, w: u8, x: u8, c: u8) { print!("{a} {{x}} {:w$}", 1); g(|| c + c) }"#;
    assert_eq!(list_obligation_sources(implicit_uses, Criterion::DefUse), ["a", "w", "c"]);
}

#[test]
fn infeasible_comment_removes_only_uncovered_obligations_of_its_criteria() {
    let source = "fn f() {\n if a { // faultseed: infeasible(branch) -- reason\n g()\n }\n}";
    let uncovered = measure_without_hits(source);
    let infeasible = uncovered.infeasible.iter().map(|item| (item.criterion, item.reason.as_str()));
    assert_eq!(Vec::from_iter(infeasible), [(Criterion::Branch, "reason"); 2]);
    assert!(uncovered.obligations.iter().all(|item| item.criterion != Criterion::Branch));
    let observations = UniformObservations { test_count: 1, rolled_back: None };
    assert!(measure_first_function(&plan_source(source), observations).infeasible.is_empty());
}

#[test]
fn exported_graph_has_one_labeled_edge_per_branch() {
    let graph = measure_without_hits("fn f() {\n if a {\n g();\n }\n h();\n}").graph;
    let edges = graph.iter().map(|node| Vec::from_iter(node.edges.iter().map(|edge| (edge.to, edge.label.as_str()))));
    let expected = [&[(Some(2), "`a` is false"), (Some(1), "`a` is true")][..], &[(Some(2), "")], &[(None, "")]];
    assert_eq!(Vec::from_iter(edges), expected);
}

#[test]
fn criteria_that_cannot_be_probed_are_reported_as_unmeasured() {
    let in_const_fn = measure_without_hits("const fn f(n: u8) { g(n < 1) }").unmeasured;
    assert_eq!(Vec::from_iter(in_const_fn), [(Criterion::Boundary, UnmeasuredReason::NoProbe)]);
    let let_guard = list_unmeasured("match n { _ if let Some(m) = g() && a => m, _ => 2 }");
    let criteria = [Criterion::Condition, Criterion::MultipleCondition, Criterion::Mcdc];
    assert_eq!(let_guard, criteria.map(|criterion| (criterion, UnmeasuredReason::NoProbe)));
}

#[test]
fn rolled_back_probe_disables_only_dependent_criteria() {
    let plan = plan_source("fn f(n: u8, u: U) { g(n < 1, u.x < u.y); h(); }");
    let instrumented = plan.render(Slot(0), &|_| false);
    let measure_without = |text: &str| {
        let insertions = instrumented.functions[0].insertions.iter();
        let insertion = insertions
            .filter(|insertion| instrumented.text[insertion.span.range()].contains(text))
            .min_by_key(|insertion| insertion.span.size());
        let coverage = measure_first_function(
            &plan,
            UniformObservations { test_count: 1, rolled_back: Some(insertion.unwrap().key) },
        );
        let boundaries = coverage.obligations.iter().filter(|item| item.criterion == Criterion::Boundary).count();
        (coverage.unmeasured.into_keys().collect::<Vec<_>>(), boundaries, coverage.graph.is_empty())
    };
    assert_eq!(measure_without("u.x"), (vec![], 3, false));
    assert_eq!(measure_without("compare((n"), (vec![Criterion::Boundary], 0, false));
    let (all, ..) = measure_without("site(0)");
    assert_eq!(all.len(), 10);
}

#[test]
fn function_over_size_limit_is_reported_as_unmeasured() {
    let too_large =
        |criteria: &[Criterion]| Vec::from_iter(criteria.iter().map(|item| (*item, UnmeasuredReason::TooLarge)));
    assert_eq!(list_unmeasured(&"if a {} ".repeat(4)), []);
    assert_eq!(list_unmeasured(&"if a {} ".repeat(20)), too_large(&[Criterion::Path]));
    assert_eq!(list_unmeasured(&"n = n; ".repeat(140)), []);
    assert_eq!(list_unmeasured(&"n = n; ".repeat(141)), too_large(&[Criterion::DefUse]));
}

#[test]
fn test_lists_are_truncated_but_counts_are_complete() {
    let coverage = measure_first_function(
        &plan_source("fn f() { g(); h(); }"),
        UniformObservations { test_count: 600, rolled_back: None },
    );
    assert_eq!(coverage.tests, Vec::from_iter((0..5).map(TestIndex)));
    let [reached] = &coverage.reached[..] else { panic!("{:?}", coverage.reached) };
    assert_eq!((reached.tests.len(), reached.count, &reached.offsets[..]), (500, 600, &[0, 9, 14][..]));
}
