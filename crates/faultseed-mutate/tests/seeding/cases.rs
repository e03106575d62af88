//! Table-driven tests. In the files under `cases`, each unindented line is an input, and the indented lines below it
//! are the expected output, with `│` between entries and `none` for no output.
//!
//! An input is the body of the function in `template.txt`, or a whole file if it starts with `>`. The prefix `2024`
//! selects that edition, and `¶` is a line break. `«` and `»` mark the code whose faults are compared.

use faultseed_model::Span;
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::seeding::{Infection, InsertionKind, InstrumentedFile, Slot};
use faultseed_mutate::{
    Cfg, CompileTime, CrateRoot, Edition, FilePlan, FunctionPlan, PlannedFault, TargetRole, UnitKind,
};

const SEPARATOR: &str = " │ ";

struct PlannedCase {
    plan: FilePlan,
    focus: Option<Span>,
}

impl PlannedCase {
    fn from_input(line: &str) -> PlannedCase {
        let (edition, line) = line.strip_prefix("2024 ").map_or((Edition::E2021, line), |rest| (Edition::E2024, rest));
        let line = line.replace('¶', "\n");
        let template = include_str!("cases/template.txt");
        let marked = line.strip_prefix("> ").map_or_else(|| template.replace('§', &line), str::to_owned);
        let focus = marked.find('«').zip(marked.replace('«', "").find('»')).map(|(start, end)| (start..end).into());
        let root =
            CrateRoot { path: "src/lib.rs".into(), package: "sample".into(), edition, role: TargetRole::Product };
        let read = |_: &camino::Utf8Path| Ok(marked.replace(['«', '»'], "").into());
        PlannedCase { plan: faultseed_mutate::discover_faults(&[root], &read, CoverageDepth::Basic).remove(0), focus }
    }

    /// Returns the faults that replace a prefix or suffix of `focus`, or without a focus all of the first function's.
    fn select_faults(&self) -> impl Iterator<Item = &PlannedFault> {
        let functions = self.plan.functions.iter().take(if self.focus.is_some() { usize::MAX } else { 1 });
        functions.flat_map(|function| &function.faults).filter(|planned| {
            let span = planned.fault.span;
            self.focus.is_none_or(|focus| {
                let shares_boundary = focus.start == span.start || focus.end == span.end;
                shares_boundary && focus.contains(span) && planned.fault.operator != "function-body"
            })
        })
    }

    fn render_single_fault(&self, planned: &PlannedFault) -> InstrumentedFile {
        self.plan.render(Slot(0), &|fault| fault.id == planned.fault.id)
    }
}

/// Asserts that `describe` returns the expected lines for every input in the files of `cases/{directory}`.
fn assert_cases(directory: &str, describe: impl Fn(&PlannedCase) -> Vec<String>) {
    let (mut case_count, mut failures) = (0, Vec::new());
    for entry in std::fs::read_dir(format!("{}/tests/seeding/cases/{directory}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let mut lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("// ")).peekable();
        while let Some(input) = lines.next() {
            let expected_lines = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(' ')));
            let expected = Vec::from_iter(expected_lines.map(str::trim));
            let mut actual = describe(&PlannedCase::from_input(input));
            actual.iter_mut().for_each(|line| *line = Vec::from_iter(line.split_whitespace()).join(" "));
            if actual.iter().all(String::is_empty) {
                actual = vec!["none".to_owned()];
            }
            if actual != expected {
                failures.push(format!("{}: {input}\n  expected {expected:?}\n  actual   {actual:?}", path.display()));
            }
            case_count += 1;
        }
    }
    assert!(case_count > 0, "no cases in `cases/{directory}`");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn join_entries(entries: impl IntoIterator<Item = String>) -> Vec<String> {
    vec![Vec::from_iter(entries).join(SEPARATOR)]
}

/// Returns the fault's replacement text, or its description if it is a deletion.
fn describe_mutation(planned: &PlannedFault) -> &str {
    let fault = &planned.fault;
    if fault.replacement.trim().is_empty() { &fault.description } else { &fault.replacement }
}

#[test]
fn operators_and_filters_produce_expected_faults() {
    assert_cases("faults", |case| {
        let describe_fault = |planned: &PlannedFault| {
            let condition = (planned.condition != Cfg::ALWAYS).then(|| format!(" (if {})", planned.condition));
            let suppressed = planned.suppressed.as_ref().map(|reason| format!(" (skipped: {reason})"));
            let captures = planned.changes_captures.then(|| " (changes captures)".to_owned());
            describe_mutation(planned).to_owned()
                + &String::from_iter([condition, suppressed, captures].into_iter().flatten())
        };
        let stale_comments = case.plan.stale_comments.iter().map(|comment| format!("stale: {}", comment.message));
        join_entries(case.select_faults().map(describe_fault).chain(stale_comments))
    });
}

/// Lists the distinct priorities of the selected faults.
#[test]
fn faults_have_expected_priorities() {
    assert_cases("priorities", |case| {
        let describe_priority = |planned: &PlannedFault| {
            planned.fault.low_priority.map_or("normal".to_owned(), |reason| format!("{reason:?}"))
        };
        join_entries(case.select_faults().map(describe_priority).collect::<std::collections::BTreeSet<_>>())
    });
}

#[test]
fn function_body_faults_have_expected_values_and_cargo_mutants_names() {
    assert_cases("values", |case| {
        let describe_value = |planned: &PlannedFault| {
            let mutants_value = planned.mutants_name.as_ref().unwrap().text.rsplit_once(" with ").unwrap().1;
            let value = &planned.fault.replacement;
            if value == mutants_value { value.clone() } else { format!("{value} as {mutants_value}") }
        };
        let body_faults = case.select_faults().filter(|planned| planned.fault.operator == "function-body");
        join_entries(body_faults.map(describe_value))
    });
}

#[test]
fn switch_sites_wrap_expected_code() {
    assert_cases("switch_sites", |case| {
        let get_wrapped_code = |planned: &PlannedFault| {
            let file = case.render_single_fault(planned);
            let insertions = || file.functions.iter().flat_map(|function| &function.insertions);
            let Some(site) = insertions().find(|insertion| insertion.kind == InsertionKind::SwitchSite) else {
                return "no switch site".into();
            };
            let mut text = file.text.clone().into_bytes();
            insertions().for_each(|insertion| insertion.roll_back(&mut text));
            String::from_utf8_lossy(&text[site.span.range()]).replace(' ', "")
        };
        let mut wrapped: Vec<String> = case.select_faults().map(get_wrapped_code).collect();
        wrapped.dedup();
        join_entries(wrapped)
    });
}

/// The numbers are offsets from the first listed slot. The slots of a condition are false and true. Those of an operand
/// are 0, 1 and other. Those of a comparison are less, equal, greater, unordered, less by one and greater by one.
#[test]
fn infection_probes_classify_outcomes_as_expected() {
    assert_cases("infection", |case| {
        let describe_infection = |planned: &PlannedFault| {
            let infection = match case.render_single_fault(planned).faults.pop()?.infection {
                Infection::Probed { same, different, missing_input } => {
                    let first_slot = same.iter().chain(&different).min()?.0;
                    let to_offsets = |slots: &[Slot]| Vec::from_iter(slots.iter().map(|slot| slot.0 - first_slot));
                    format!("same {:?}, different {:?}, {missing_input}", to_offsets(&same), to_offsets(&different))
                }
                other => format!("{other:?}"),
            };
            Some(format!("{}: {infection}", describe_mutation(planned)))
        };
        case.select_faults().filter_map(describe_infection).collect()
    });
}

#[test]
fn file_plans_list_expected_functions_literals_and_unseeded_items() {
    assert_cases("files", |PlannedCase { plan, .. }| {
        let describe_function = |function: &FunctionPlan| {
            let condition = (function.condition != Cfg::ALWAYS).then(|| format!(" if {}", function.condition));
            let compile_time = if function.compile_time == CompileTime::Never { "" } else { " at compile time" };
            let has_mutants_name = function.kind == UnitKind::Function;
            let name = if has_mutants_name { &function.mutants_name } else { &function.function.name };
            let output = &function.mutants_output;
            format!("fn {name} {output}{}{compile_time}", condition.unwrap_or_default())
        };
        let unseeded = plan.unseeded.iter().map(|(_, item)| format!("unseeded {:?} {}", item.kind, item.name));
        let literals = plan.literals.iter().map(|literal| format!("{literal:?}"));
        let functions = plan.functions.iter().filter(|function| function.kind != UnitKind::Constant);
        join_entries(functions.map(describe_function).chain(unseeded).chain(literals))
    });
}
