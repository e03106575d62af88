//! Tests that the instrumented text, the faults and the coverage obligations grow linearly with the source.

use crate::coverage::measure_without_hits;
use crate::{iter_faults, plan_source};
use faultseed_model::coverage::Criterion;
use faultseed_model::seeding::Slot;

/// Function bodies, each as a prefix, a repeated opening, a core, a repeated closing and a suffix.
const SHAPES: &[[&str; 5]] = &[
    ["Some(", "a + ", "b", "", ")"],
    ["Some(", "a * ", "b", "", ")"],
    ["Some(", "a * b - r / 3 + ", "b", "", ")"],
    ["Some(", "a | b & ", "b", "", ")"],
    ["Some(", "unknown(a) + ", "b", "", ")"],
    ["Some(", "a << ", "b", "", ")"],
    ["Some(u64::from(", "a < b && ", "b > 7", "", "))"],
    ["Some(u64::from(", "a < b && b != 3 || ", "b > 7", "", "))"],
    ["Some(", "a + b * (", "b", ")", ")"],
    ["Some(", "!(", "b", ")", ")"],
    ["Some(", "a.min(", "b", ")", ")"],
    ["Some(", "", "a", ".wrapping_add(b).max(a)", ")"],
    ["Some(", "", "unknown(a)", ".checked_div(b)?.min(b)", ")"],
    ["", "if a == 7 { Some(b) } else ", "{ None }", "", ""],
    ["", "if a < b { ", "Some(a)", " } else { None }", ""],
    ["for i in 0..a { ", "if i == b { continue; } ", "", "if i > b { break; } ", "} None"],
    ["", "if a == b { return None; } a.checked_add(b)?; ", "", "", "None"],
    ["match a { ", "7 => Some(b), ", "", "", "_ => None }"],
];

fn create_source([prefix, opening, core, closing, suffix]: [&str; 5], count: usize) -> String {
    let (opening, closing) = (opening.repeat(count), closing.repeat(count));
    format!("fn f(a: u64, b: u64, r: &u64) -> Option<u64> {{ {prefix}{opening}{core}{closing}{suffix} }}")
}

/// Asserts that `measure_size` at most triples, with a margin for longer numbers, if the source of a shape triples.
fn assert_linear_growth(measure_size: impl Fn(&str) -> usize) {
    for shape in SHAPES {
        let [small, large] = [70, 210].map(|count| measure_size(&create_source(*shape, count)));
        assert!(large * 10 <= small * 35, "{shape:?} grows from {small} to {large} bytes");
    }
}

#[test]
fn instrumented_text_and_faults_are_linear_and_every_fault_has_an_arm() {
    assert_linear_growth(|source| {
        let plan = plan_source(source);
        let file = plan.render(Slot(0), &|_| true);
        assert_eq!(file.uninstrumented_faults, [], "{source}");
        let fault_sizes = iter_faults(&plan).map(|planned| planned.fault.replacement.len() + planned.calls.len());
        file.text.len() + fault_sizes.sum::<usize>()
    });
}

#[test]
fn obligation_descriptions_are_linear() {
    assert_linear_growth(|source| {
        measure_without_hits(source).obligations.iter().map(|obligation| obligation.description.len()).sum()
    });
}

#[test]
fn generated_line_is_broken_unless_the_file_reads_its_line_number() {
    let padding = " ".repeat(1000);
    let create_line = |count: usize| format!("fn f(a: u8) -> u8 {{ a + 3 }}{padding}").repeat(count);
    let list_line_lengths =
        |source: &str| Vec::from_iter(plan_source(source).render(Slot(0), &|_| true).text.lines().map(str::len));
    assert_eq!(list_line_lengths(&create_line(15)).len(), 1);
    let lengths = list_line_lengths(&create_line(100));
    assert!(lengths[0] < 30_000 && lengths[1..].iter().all(|length| *length < 3000), "{lengths:?}");
    assert_eq!(list_line_lengths(&(create_line(100) + "fn g() -> u32 { line!() }")).len(), 1);
}

#[test]
fn long_path_is_described_by_its_first_and_last_decisions() {
    let exits: String = (1..=30).map(|value| format!("if a == {value} {{ return; }}")).collect();
    let coverage = measure_without_hits(&format!("fn f(a: u8) {{ {exits} }}"));
    let longest = &coverage.filter_obligations(Criterion::Path).last().unwrap().description;
    assert!(longest.contains("`a == 8` is false, then 14 more decisions, then `a == 23` is false"), "{longest}");
}
