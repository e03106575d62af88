//! Accepted misses and suppression comments.

use crate::project::Project;
use faultseed_model::MissCause;
use faultseed_model::fixture::{create_missed_verdict, create_record};

const FILE: &str = "faultseed-accepted.toml";
const DOUBLE: &str = "pub fn double(x: u32) -> u32 { x * 2 }\n#[test] fn doubles() { assert_eq!(double(5), 10); }\n";
const HALF: &str = "pub fn half(x: u32) -> u32 { x / 2 }\n";
const THIRD: &str = "pub fn third(x: u32) -> u32 { x / 3 }\n";

#[test]
fn accepted_misses_pass_the_gate_and_do_not_change_the_estimate() {
    let project = Project::from_package(&format!("//- src/lib.rs\n{DOUBLE}{HALF}{THIRD}"));
    let run = || project.run_faultseed(&["run", "--no-doctests", "--max-missed=0", "--found=3"]);
    project.run_faultseed(&["accept", "--all"]).assert_exit_code(3).assert_contains("no saved run");
    run().assert_exit_code(2);
    let before = project.read_record();
    let find_fault_id = |function: &str| {
        before.faults.iter().find(|evaluated| evaluated.fault.function == function).unwrap().fault.id.to_string()
    };
    project.run_faultseed(&["accept", &find_fault_id("half")]).assert_exit_code(1).assert_contains("--reason");
    project
        .run_faultseed(&["accept", &find_fault_id("double"), "--reason=no"])
        .assert_exit_code(1)
        .assert_contains("did not miss");
    project
        .run_faultseed(&["accept", &find_fault_id("half")[..8], "--reason", "a \"hint\"\nonly"])
        .assert_exit_code(0)
        .assert_contains("Accepted 1 ");
    project.write(FILE, format!("\u{feff}# Ours.\n{}", project.read(FILE)).replace('\n', "\r\n"));
    project.run_faultseed(&["accept", "--all"]).assert_exit_code(0);
    let file = project.read(FILE);
    assert!(file.contains("# Ours.\r\n") && file.matches('\n').count() == file.matches("\r\n").count(), "{file}");

    let missed = before.count_verdicts().missed;
    assert!(
        !run()
            .assert_exit_code(0)
            .assert_contains("Reusing")
            .assert_contains(&format!("{missed} of them accepted"))
            .stdout
            .contains("missed[")
    );
    let after = project.read_record();
    assert_eq!((after.count_verdicts().missed, after.estimate.figures), (missed, before.estimate.figures));
    project.run_faultseed(&["show", &find_fault_id("half")]).assert_contains("accepted: a \"hint\"");

    let halves = "#[test] fn halves() { assert_eq!(half(10), 5); } // faultseed: skip\n";
    let new = "pub fn new(x: u32) -> u32 { x + 1 }\n// faultseed: skip -- fixed\npub fn skipped() -> u32 { 5 }\n";
    project.write("src/lib.rs", format!("{DOUBLE}{HALF}{halves}{new}"));
    (run()
        .assert_exit_code(2)
        .assert_contains("in `new`")
        .assert_contains("suppressed (")
        .assert_contains("src/lib.rs:4: no fault is seeded where it applies"))
    .assert_contains("now caught: ")
    .assert_contains("no longer in the code: ");
    project.run_faultseed(&["accept", "--prune"]).assert_exit_code(0).assert_contains(&format!("Removed {missed} "));
    assert!(!project.read(FILE).contains("reason"));

    project.write(FILE, "[accepted]\nabc = { reason = \"\", file = \"\" }");
    run().assert_exit_code(1).assert_contains("faultseed-accepted.toml:2:1");
}

#[test]
fn concurrent_accept_commands_lose_no_entry() {
    let project = Project::from_package("//- src/lib.rs\n");
    let mut record = create_record().with_file("src/lib.rs", "a < b\n");
    for index in 0..9 {
        record = record.with_fault("b", &index.to_string(), create_missed_verdict(MissCause::Reached));
    }
    project.write("target/faultseed/report/run.json", serde_json::to_vec(&record).unwrap());
    let ids = Vec::from_iter(record.faults.iter().map(|evaluated| evaluated.fault.id.to_string()));
    std::thread::scope(|scope| {
        for id in &ids {
            scope.spawn(|| project.run_faultseed(&["accept", id, "--reason", "untested"]).assert_exit_code(0));
        }
    });
    assert_eq!(project.read(FILE).matches("reason =").count(), 9);
}
