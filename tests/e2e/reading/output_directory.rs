//! Which files a run may replace in its `--output` directory.

use super::save_record;
use crate::project::{Output, Project};
use faultseed_model::Shard;
use faultseed_model::fixture::{create_caught_verdict, create_record};

const LIBRARY: &str = "//- src/lib.rs\npub fn one() -> u8 { 1 }\n#[test] fn is_one() { assert_eq!(one(), 1); }\n";

/// The start of each file as version 0.1.0 writes it, and the header of the debug log.
const OWN_FILES: [(&str, &str); 6] = [
    ("run.json", r#"{"format_version":1,"tool_version":"0.1.0","started_at":1799573664,"workspace":"old""#),
    (
        "mutation.json",
        r#"{"schemaVersion":"2","thresholds":{"high":80,"low":60},"framework":{"name":"cargo-faultseed","version""#,
    ),
    (
        "lcov.info",
        "SF:src/lib.rs\nFN:4,price\nFNDA:5,price\nFNF:1\nFNH:1\nBRDA:5,0,0,1\nBRDA:5,0,1,4\nBRF:2\nBRH:2\nDA:4,5\n",
    ),
    (
        "index.html",
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<title>old · faultseed</title>\n",
    ),
    ("summary.md", "### faultseed: 8 faults missed\n"),
    ("debug.log", "# cargo-faultseed debug log\n"),
];

const FOREIGN_FILES: [(&str, &str); 6] = [
    ("run.json", r#"{"format_version":1,"steps":[]}"#),
    ("mutation.json", r#"{"schemaVersion":"2","framework":{"name":"StrykerJS"}}"#),
    ("lcov.info", "SF:/src/lib.rs\nFN:1,f\nFNDA:1,f\nFNF:1\nFNH:1\nDA:1,1\nBRF:0\nBRH:0\nLF:1\nLH:1\nend_of_record\n"),
    ("index.html", "<!doctype html>\n<title>Notes on faultseed</title>\n"),
    ("summary.md", "# Summary\n\n### faultseed: evaluate it\n"),
    ("debug.log", "server started\ncargo-faultseed debug log\n"),
];

/// Writes reports to `directory` by merging a single shard, which needs no build.
fn write_reports(project: &Project, directory: &str) -> Output {
    let mut record = create_record().with_file("src/lib.rs", "a < b\n").with_fault("<", "<=", create_caught_verdict());
    record.scope.shard = Some(Shard { index: 0, count: 1 });
    save_record(project, "shard", &record);
    project.run_faultseed(&["merge", "shard", "--output", directory])
}

#[test]
fn foreign_file_is_not_overwritten_and_nothing_else_is_written() {
    let project = Project::new("");
    for (index, (name, text)) in FOREIGN_FILES.into_iter().enumerate() {
        let path = format!("out{index}/{name}");
        project.write(&path, text);
        write_reports(&project, &format!("out{index}"))
            .assert_exit_code(1)
            .assert_contains(&format!("{name}`, which cargo-faultseed did not write"))
            .assert_contains("--output");
        assert_eq!(project.read(&path), text);
        assert_eq!(project.path(&format!("out{index}")).read_dir().unwrap().count(), 1);
    }
}

#[test]
fn foreign_file_among_own_files_is_not_overwritten() {
    let project = Project::new("");
    write_reports(&project, "out").assert_exit_code(0);
    project.write("out/summary.md", "mine");
    write_reports(&project, "out").assert_exit_code(1).assert_contains("summary.md`");
    assert_eq!(project.read("out/summary.md"), "mine");
}

#[test]
fn partial_output_of_an_earlier_release_is_replaced_and_unrelated_files_are_kept() {
    let project = Project::new("");
    for (index, (name, text)) in OWN_FILES.into_iter().enumerate() {
        project.write(&format!("out{index}/{name}"), text);
        project.write(&format!("out{index}/notes.txt"), "mine");
        write_reports(&project, &format!("out{index}")).assert_exit_code(0);
        assert_eq!(project.read(&format!("out{index}/{name}")) == text, name == "debug.log", "{name}");
        assert_eq!(project.read(&format!("out{index}/notes.txt")), "mine");
    }
}

#[test]
fn corrupt_record_in_the_default_directory_is_replaced() {
    let project = Project::new("//- target/faultseed/report/run.json\n\0\0");
    write_reports(&project, "target/faultseed/report").assert_exit_code(0);
    assert_eq!(project.read_record().faults.len(), 1);
}

#[test]
fn run_and_coverage_replace_their_own_reports_and_refuse_a_foreign_file() {
    let project = Project::from_package(&format!("{LIBRARY}//- site/index.html\nmine"));
    for command in ["run", "coverage", "run"] {
        project.run_faultseed(&[command, "--no-doctests", "--output", "out"]).assert_exit_code(0);
        let output = project.run_faultseed(&[command, "--no-doctests", "--output", "site"]);
        output.assert_exit_code(1).assert_contains("index.html`");
    }
    assert_eq!(project.read("site/index.html"), "mine");
}

#[test]
fn explicitly_named_output_file_is_replaced() {
    let project = Project::new("//- index.html\nmine");
    write_reports(&project, "out").assert_exit_code(0);
    project.run_faultseed(&["report", "out", "--format", "html", "--output", "index.html"]).assert_exit_code(0);
    assert_eq!(project.read("index.html"), project.read("out/index.html"));
}
