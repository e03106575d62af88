//! `found` and the ledger file.

use super::{run_command, run_json_command};
use crate::project::{Output, Project};

const LEDGER: &str = "faultseed-found.toml";
/// A nextest report in which two tests panic at one location, one fails an assertion, one returns an error, one aborts,
/// and one passes on retry.
const NEXTEST_REPORT: &str = include_str!("nextest.xml");

fn create_package() -> Project {
    Project::from_package("//- src/lib.rs\n")
}

#[test]
fn edits_preserve_all_other_bytes_of_the_file() {
    let project = create_package();
    let original_text = "\u{feff}# Früher\r\n[fault.mine]  # seen in 1.2\r\ndate   = '2026-03-31'\r\noutcome='escaped'\r\n\
                   found-by = 'review' # twice\r\ndescription = '溢れ'\r\n\r\n";
    project.write(LEDGER, original_text);
    let added = run_command(&project, "found add off-by-one --caught --place ./src/lib.rs:3 --class Checking")
        .assert_exit_code(0);
    let text = project.read(LEDGER);
    assert!(text.starts_with(original_text) && text.contains("\r\nplace = \"src/lib.rs:3\" #"), "{text}");
    run_command(&project, "found list")
        .assert_exit_code(0)
        .assert_contains("溢れ")
        .assert_contains("1 caught by the suite, 1 escaped");

    let id = added.stdout.split(' ').nth(1).unwrap();
    run_command(&project, &format!("found remove {id} absent"))
        .assert_exit_code(1)
        .assert_contains("no fault `absent`");
    assert_eq!(project.read(LEDGER), text);
    run_command(&project, &format!("found remove {id}")).assert_exit_code(0).assert_contains("off-by-one");
    assert_eq!(project.read(LEDGER), original_text);
    run_command(&project, "found add 溢れ --escaped --by fuzzing")
        .assert_exit_code(0)
        .assert_contains("to the finders of mine");
    assert_eq!(project.read(LEDGER), original_text.replace("'review'", "[\"review\", \"fuzzing\"]"));
    run_command(&project, "found remove mine").assert_exit_code(0);
    assert_eq!(project.read(LEDGER), "\u{feff}# Früher\r\n\r\n");
}

#[test]
fn parse_error_reports_its_location_and_blocks_edits() {
    let project = create_package();
    for (field, location, help) in [
        ("outcome = \"cought\"", ":4:11", "did you mean `caught`?"),
        ("outcome = \"caught\"\nclas = \"checking\"", ":5:1", "did you mean `class`?"),
        ("outcome = \"caught\"\nfound-by = 3", ":5:12", "a list"),
        ("<<<<<<< HEAD", ":4:", "keep the entries of both sides"),
    ] {
        let text = format!("[fault.a]\ndate = 2026-01-01\ndescription = \"x\"\n{field}\n");
        project.write(LEDGER, &text);
        run_command(&project, "found add y --caught")
            .assert_exit_code(1)
            .assert_contains(&format!("{LEDGER}{location}"))
            .assert_contains(help);
        assert_eq!(project.read(LEDGER), text);
    }
}

#[test]
fn concurrent_adds_lose_no_entry() {
    let project = create_package();
    std::thread::scope(|scope| {
        for fault in 0..12 {
            let mut command = project.create_command(&["found", "add", &format!("fault {fault}"), "--caught"]);
            scope.spawn(move || Output::from_command(&mut command).assert_exit_code(0));
        }
    });
    run_command(&project, "found list").assert_exit_code(0).assert_contains("12 caught");
}

#[test]
fn faults_added_on_two_branches_merge() {
    let project = create_package();
    project.write(".gitattributes", format!("{LEDGER} merge=union\n"));
    project.run_git(&["init", "--initial-branch=main"]);
    let commit = |name: &str| {
        run_command(&project, &format!("found add {name} --caught --class checking --by tests")).assert_exit_code(0);
        project.run_git(&["add", "."]);
        project.run_git(&["commit", "-m", name]);
    };
    commit("base");
    project.run_git(&["checkout", "-b", "side"]);
    commit("theirs");
    project.run_git(&["checkout", "main"]);
    commit("ours");
    project.run_git(&["merge", "side", "--no-edit"]);
    run_command(&project, "found list").assert_exit_code(0).assert_contains("3 caught");
}

#[test]
fn import_deduplicates_faults() {
    let project = create_package();
    project.write("monday.xml", NEXTEST_REPORT);
    project.write(
        "moved.xml",
        format!("\u{feff}{}", NEXTEST_REPORT.replace("lib.rs:6:", "lib.rs:9:").replace('\n', "\r\n")),
    );
    project.write("other.xml", NEXTEST_REPORT.replace("lib.rs:6:", "lib.rs:7:").replace("left: 5", "left: 4"));
    run_command(&project, "found import monday.xml --dry-run")
        .assert_exit_code(0)
        .assert_contains("Would record 4 new faults");
    assert!(!project.path(LEDGER).exists());
    run_command(&project, "found import monday.xml monday.xml")
        .assert_exit_code(0)
        .assert_contains("Recorded 4 new faults");
    assert!(!project.read(LEDGER).contains("flaky"));
    run_command(&project, "found import moved.xml")
        .assert_exit_code(0)
        .assert_contains("Recorded 0 new faults")
        .assert_contains("4 already there");
    run_command(&project, "found import other.xml").assert_exit_code(0).assert_contains("Recorded 1 new fault ");
}

#[test]
fn failures_imported_as_one_match_one_entry_on_reimport() {
    let project = create_package();
    project.write("red.xml", NEXTEST_REPORT);
    run_command(&project, "found import red.xml --as-one typo")
        .assert_exit_code(0)
        .assert_contains("Recorded 1 new fault ");
    run_command(&project, "found import red.xml")
        .assert_exit_code(0)
        .assert_contains("Recorded 0 new faults")
        .assert_contains("1 already there");
}

#[test]
fn invalid_junit_file_aborts_the_import() {
    let project = create_package();
    project.write("good.xml", NEXTEST_REPORT);
    for (text, expected) in [
        ("", "not a JUnit file"),
        ("<coverage/>", "not a JUnit file"),
        ("<testsuites><testsuite>", "is truncated"),
        ("<testsuites></testcase>", "not well-formed"),
        ("<testsuites name=\"faultseed\"/>", "seeded faults, not real ones"),
    ] {
        project.write("bad.xml", text);
        run_command(&project, "found import good.xml bad.xml").assert_exit_code(1).assert_contains(expected);
    }
    assert!(!project.path(LEDGER).exists());
}

#[test]
fn finders_flag_compares_two_groups_from_the_ledger() {
    let project = create_package();
    for line in ["a --by review", "b --by review --by fuzzing", "c --by fuzzing", "d --by fuzzing", "a --by Fuzzing"] {
        run_command(&project, &format!("found add {line} --escaped")).assert_exit_code(0);
    }
    let groups = run_json_command(&project, "estimate --finders review,fuzzing");
    assert_eq!((&groups["groups_total"], &groups["effectiveness_first"]), (&4.0.into(), &0.5.into()));
    run_command(&project, "estimate --finders reveiw,fuzzing")
        .assert_exit_code(1)
        .assert_contains("did you mean `review`?");
}
