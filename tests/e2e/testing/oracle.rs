//! Property test: on generated crates, and after each edit to them, verdicts equal the result of plain `cargo test`.

use crate::project::{Output, Project};
use fastrand::Rng;
use faultseed_model::{EvaluatedFault, Fault, RunRecord};
use std::process::Command;

const SEEDS: [u64; 2] = [1, 2];

/// The parameters of a generated crate. Its tests pass for all values, and its loop ends under every fault.
#[derive(Debug)]
struct CrateParameters {
    iteration_count: u32,
    factor: u32,
    limit: u32,
    /// The content of the data file.
    file_value: u32,
    /// The value of the environment variable.
    variable_value: u32,
    variable_suffix: u32,
    is_data_file_external: bool,
    has_strong_sum_assertion: bool,
    has_strong_static_assertion: bool,
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    FunctionBody,
    DataFile,
    Variable,
}

impl CrateParameters {
    fn generate(rng: &mut Rng) -> CrateParameters {
        let limit = rng.u32(5..50);
        CrateParameters {
            iteration_count: rng.u32(3..200),
            factor: rng.u32(2..9),
            limit,
            file_value: limit + 20 * rng.u32(0..2),
            variable_value: limit + 20 * rng.u32(0..2),
            variable_suffix: rng.u32(..),
            is_data_file_external: rng.bool(),
            has_strong_sum_assertion: rng.bool(),
            has_strong_static_assertion: rng.bool(),
        }
    }

    /// Returns the name of the function whose verdicts `edit` changes. The text of that function stays the same.
    fn apply_edit(&mut self, edit: Edit) -> &'static str {
        let limit = self.limit;
        let toggle_boundary = |value: &mut u32| *value = if *value == limit { limit + 20 } else { limit };
        match edit {
            Edit::FunctionBody => {
                self.has_strong_sum_assertion ^= true;
                "sum_multiples"
            }
            Edit::DataFile => {
                toggle_boundary(&mut self.file_value);
                "check_file_value"
            }
            Edit::Variable => {
                toggle_boundary(&mut self.variable_value);
                "check_variable_value"
            }
        }
    }

    fn get_data_path(&self) -> &'static str {
        if self.is_data_file_external { "../data.txt" } else { "data.txt" }
    }

    fn render_source(&self) -> String {
        let CrateParameters { iteration_count, factor, limit, variable_suffix, .. } = *self;
        let (data_path, sum) = (self.get_data_path(), (0..iteration_count).sum::<u32>() * factor);
        let sum_condition = if self.has_strong_sum_assertion { format!("sum == {sum}") } else { "sum != 1".to_owned() };
        let static_condition = if self.has_strong_static_assertion {
            format!("total == 0 || total == {}", 3 * factor)
        } else {
            "total < 1000".to_owned()
        };
        format!(
            r#"use std::sync::atomic::{{AtomicU32, Ordering::SeqCst}};
static TOTAL: AtomicU32 = AtomicU32::new(0);
pub fn sum_multiples(count: u32) -> u32 {{
    let mut sum = 0;
    for index in 0..count {{ sum += index * {factor}; }}
    sum
}}
pub fn is_valid_sum(sum: u32) -> bool {{ {sum_condition} }}
pub fn check_file_value(value: u32) -> bool {{ value >= {limit} }}
pub fn check_variable_value(value: u32) -> bool {{ value >= {limit} }}
pub fn add_to_total(amount: u32) {{ TOTAL.fetch_add(amount * {factor}, SeqCst); }}
#[test] fn sums() {{ assert!(is_valid_sum(sum_multiples({iteration_count}))); }}
#[test] fn reads_file() {{
    assert!(check_file_value(std::fs::read_to_string("{data_path}").unwrap().parse().unwrap()));
}}
#[test] fn reads_variable() {{
    assert!(check_variable_value(std::env::var(format!("APP_{{}}", {variable_suffix}u32)).unwrap().parse().unwrap()));
}}
#[test] fn total_1_is_written() {{ add_to_total(3); }}
#[test] fn total_2_is_read() {{ let total = TOTAL.load(SeqCst); assert!({static_condition}); }}
"#
        )
    }

    /// Writes only the files whose content differs, so that an edit changes a single input.
    fn write_files(&self, project: &Project, source: &str) {
        for (path, text) in [("src/lib.rs", source), (self.get_data_path(), self.file_value.to_string().as_str())] {
            if !project.path(path).exists() || project.read(path) != text {
                project.write(path, text);
            }
        }
    }

    /// With a single test thread, the result of the tests that share a static is deterministic.
    fn run_with_variables(&self, command: &mut Command) -> Output {
        command.env(format!("APP_{}", self.variable_suffix), self.variable_value.to_string());
        Output::from_command(command.env("RUST_TEST_THREADS", "1"))
    }

    /// Whether plain `cargo test` fails in `reference` with `fault` written into the source.
    fn does_cargo_test_fail(&self, reference: &Project, fault: &Fault) -> bool {
        let mut source = self.render_source();
        source.replace_range(fault.span.start as usize..fault.span.end as usize, &fault.replacement);
        self.write_files(reference, &source);
        let mut command = reference.create_program_command("cargo");
        let output = self.run_with_variables(command.arg("test").env("RUSTFLAGS", "--cap-lints=allow"));
        output.assert_contains("running 5 tests").code != Some(0)
    }
}

/// Selects a scored fault in `function`, preferably its boundary fault, and two from the other functions.
fn select_faults<'run>(record: &'run RunRecord, function: &str, rng: &mut Rng) -> Vec<&'run EvaluatedFault> {
    let mut scored = Vec::from_iter(record.faults.iter().filter(|evaluated| evaluated.verdict.is_scored()));
    scored.sort_by_key(|evaluated| evaluated.fault.id.to_string());
    rng.shuffle(&mut scored);
    let (inside, outside): (Vec<_>, Vec<_>) =
        scored.into_iter().partition(|evaluated| evaluated.fault.function == function);
    let targeted = inside.into_iter().min_by_key(|evaluated| evaluated.fault.operator != "boundary");
    vec![targeted.expect("`function` has a scored fault"), outside[0], outside[1]]
}

#[test]
fn verdicts_equal_plain_cargo_test_before_and_after_edits() {
    for seed in SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut parameters = CrateParameters::generate(&mut rng);
        let [project, reference] = [(); 2].map(|()| Project::from_package("[lib]\ndoctest = false\n"));
        let mut edits = [Edit::FunctionBody, Edit::DataFile, Edit::Variable];
        rng.shuffle(&mut edits);
        for edit in std::iter::once(None).chain(edits.map(Some)) {
            let function = edit.map_or("add_to_total", |edit| parameters.apply_edit(edit));
            parameters.write_files(&project, &parameters.render_source());
            parameters.run_with_variables(&mut project.create_command(&["run"])).assert_exit_code(0);
            for evaluated in select_faults(&project.read_record(), function, &mut rng) {
                assert_eq!(
                    evaluated.verdict.is_caught(),
                    parameters.does_cargo_test_fail(&reference, &evaluated.fault),
                    "seed {seed}, after {edit:?}: {parameters:#?}\n{evaluated:#?}"
                );
            }
        }
    }
}
