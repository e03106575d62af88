use super::save_record;
use crate::project::Project;
use faultseed_model::MissCause;
use faultseed_model::fixture::{create_missed_verdict, create_record};

fn create_project_with_run() -> Project {
    let project = Project::new("");
    save_record(
        &project,
        "out",
        &create_record().with_file("src/lib.rs", "é < b\n").with_fault(
            "<",
            "<=",
            create_missed_verdict(MissCause::Reached),
        ),
    );
    project
}

#[test]
fn prints_each_format_or_writes_it_to_a_file() {
    let project = create_project_with_run();
    for (format, expected) in [
        ("terminal", "Score: 0% caught"),
        ("misses", "1 + é <= b"),
        ("coverage", "Nothing was measured"),
        ("html", "<!doctype html>"),
        ("markdown", "é <= b"),
        ("annotations", "::warning file=src/lib.rs"),
        ("sarif", "2.1.0"),
        ("junit", "<testsuites"),
        ("code-quality", "fingerprint"),
        ("badge", "<svg"),
        ("json", "\"format_version\":1"),
        ("mutation", "\"status\":\"Survived\""),
        ("cobertura", "<coverage line-rate=\"0\""),
    ] {
        let output =
            project.run_faultseed(&["report", "out", "--format", format]).assert_exit_code(0).assert_contains(expected);
        project
            .run_faultseed(&["report", "out/run.json", "--format", format, "--output", "new/file"])
            .assert_exit_code(0);
        assert_eq!(project.read("new/file"), output.stdout);
    }
}

#[test]
fn invalid_format_or_directory_is_an_error() {
    let project = create_project_with_run();
    project.run_faultseed(&["report", "out", "--format", "pdf"]).assert_exit_code(1).assert_contains("cobertura");
    project.run_faultseed(&["report", "src"]).assert_exit_code(3).assert_contains("no saved run in `src`");
}
