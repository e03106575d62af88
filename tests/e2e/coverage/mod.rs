//! `coverage`, on the functions of `sample.rs.txt`. The tests share one run.

mod commands;
mod criteria;

use crate::project::Project;
use faultseed_model::RunRecord;
use std::sync::LazyLock;

struct CoverageRun {
    record: RunRecord,
    stdout: String,
}

fn create_sample_project() -> Project {
    // Fourteen sequential decisions give 16,384 paths.
    let wide: String = (0..14).map(|bit| format!("if n >> {bit} == 1 {{ m += 1; }} ")).collect();
    Project::from_package(&include_str!("sample.rs.txt").replace("WIDE", &wide))
}

static SHARED_RUN: LazyLock<CoverageRun> = LazyLock::new(|| {
    let project = create_sample_project();
    let stdout = project
        .run_faultseed(&["coverage", "--min-coverage", "function=100%,statement=50%"])
        .assert_exit_code(2)
        .stdout;
    CoverageRun { record: project.read_record(), stdout }
});
