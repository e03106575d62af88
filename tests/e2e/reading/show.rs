use super::save_record;
use crate::project::{Output, Project};
use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
use faultseed_model::{Digest, FaultId, MissCause, RunRecord};

fn create_record_with_two_faults() -> RunRecord {
    let mut record = create_record()
        .with_file("src/lib.rs", "pub fn f(a: u8) -> bool {\n    a < 3\n}\n")
        .with_fault("<", "<=", create_missed_verdict(MissCause::Unchecked))
        .with_fault("3", "4", create_caught_verdict());
    record.faults[0].fault.id = FaultId(Digest(0xab10 << 48));
    record.faults[1].fault.id = FaultId(Digest(0xab20 << 48));
    record
}

#[test]
fn finds_the_last_run_and_prints_paths_relative_to_the_current_directory() {
    let project = Project::from_package("");
    save_record(&project, "target/faultseed/report", &create_record_with_two_faults());
    project
        .run_faultseed(&["show", "AB1"])
        .assert_exit_code(0)
        .assert_contains("--> src/lib.rs:2:7")
        .assert_contains("add an assertion")
        .assert_contains("tests::works");
    Output::from_command(project.create_command(&["show", "ab2"]).current_dir(project.path("src")))
        .assert_exit_code(0)
        .assert_contains("--> ../src/lib.rs:2:9")
        .assert_contains("| assertion failed")
        .assert_contains("cargo test -p demo --lib -- --exact tests::works");
}

#[test]
fn line_without_coverage_lists_its_faults() {
    let project = Project::new("");
    save_record(&project, "out", &create_record_with_two_faults());
    project
        .run_faultseed(&["show", "src/lib.rs:2", "--output", "out"])
        .assert_exit_code(1)
        .assert_contains("has faults but no coverage")
        .assert_contains("ab10000000000000 and ab20000000000000");
}

#[test]
fn id_prefix_must_match_exactly_one_fault() {
    let project = Project::new("");
    project
        .run_faultseed(&["show", "ab", "--output", "out"])
        .assert_exit_code(3)
        .assert_contains("no saved run in `out`");
    save_record(&project, "out", &create_record_with_two_faults());
    project
        .run_faultseed(&["show", "ab", "--output", "out"])
        .assert_exit_code(1)
        .assert_contains("ab10000000000000 and ab20000000000000");
    project.run_faultseed(&["show", "ff", "--output", "out"]).assert_exit_code(1).assert_contains("no fault `ff`");
    project
        .run_faultseed(&["show", "ab1", "--output", "out"])
        .assert_exit_code(0)
        .assert_contains("--patch --output=out | git apply");
}

#[test]
fn patch_applies_with_any_line_ending_file_name_and_repository_root() {
    let mut files = vec![
        ("src/plain.rs", "1\n\n2\n3\na < b\n\n4\n5\n6\n"),
        ("src/crlf.rs", "1\r\n\r\na < b\r\n2\r\n"),
        ("src/mark.rs", "\u{feff}a < b\r\n"),
        ("src/no_newline.rs", "1\na < b"),
        ("src/no_newline_after.rs", "a < b\r\n}"),
        ("src/dashes.rs", "-- a/x\n++ b/x\na < b \t\n\\\n\r"),
        ("odd dir/é 字.rs", "a < b\n"),
    ];
    if cfg!(unix) {
        files.push(("src/\"tab\t\\.rs", "a < b\n"));
    }
    let mut record = create_record();
    for (path, text) in files {
        record = record.with_file(path, text).with_fault("<", "<=", create_caught_verdict()).with_fault(
            "a < b",
            "{\n}",
            create_caught_verdict(),
        );
    }
    for repository in [None, Some("."), Some("..")] {
        let project = Project::new("");
        if let Some(directory) = repository {
            project.run_git(&["init", "--quiet", directory]);
        }
        save_record(&project, "out", &record);
        for fault in record.faults.iter().map(|evaluated| &evaluated.fault) {
            let file = record.file(fault.file);
            let patch = project
                .run_faultseed(&["show", &fault.id.to_string(), "--patch", "--output", "out"])
                .assert_exit_code(0);
            project.write("fault.patch", &patch.stdout);
            project.run_git(&["apply", "fault.patch"]);
            assert_eq!(project.read(file.path.as_str()), fault.apply(&file.text), "{}", patch.stdout);
            project.run_git(&["apply", "--reverse", "fault.patch"]);
            assert_eq!(project.read(file.path.as_str()), file.text);
        }
    }
}
