//! Lists the tests that contribute no catch.

use super::buffer::{DIM, PLAIN, TerminalBuffer};
use crate::{risk, text};
use faultseed_model::RunRecord;

const MAX_TESTS_WITHOUT_CATCHES: usize = 3;
const MAX_REDUNDANT_TESTS: usize = 20;

pub fn write_ineffective_tests(buffer: &mut TerminalBuffer<'_>, record: &RunRecord) {
    let Some(redundant) = risk::find_redundant_tests(record) else {
        let tests = risk::find_tests_without_catches(record);
        if !tests.is_empty() {
            let names = tests.iter().take(MAX_TESTS_WITHOUT_CATCHES).map(|test| record.test(*test).label());
            buffer.push_heading("Tests that reach code but caught nothing");
            buffer.push_plain(&format!("  {}", text::format_name_list(names, tests.len())));
            buffer.push_line(&[(
                DIM,
                "  Evaluation stops at the first failure; `--full-matrix` shows which are redundant.",
            )]);
        }
        return;
    };
    if redundant.is_empty() {
        return buffer.push_heading("No test is redundant: each catches a fault that no other does");
    }
    buffer.push_heading("Redundant tests: with all of these gone, the same seeded faults are caught");
    for (test, catches) in redundant.iter().take(MAX_REDUNDANT_TESTS) {
        let counts = format!(" catches {} of the {} that it reaches", catches.faults, test.faults_reached);
        buffer.push_line(&[(PLAIN, &format!("  {}", test.label())), (DIM, &counts)]);
    }
    if redundant.len() > MAX_REDUNDANT_TESTS {
        buffer.push_plain(&format!(
            "  and {} more, in the report",
            text::format_number(redundant.len() - MAX_REDUNDANT_TESTS)
        ));
    }
}
