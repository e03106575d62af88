//! A release workflow: a failing run, a ledger import, the fix, and a gate.

use super::{run_command, run_json_command};
use crate::project::Project;
use faultseed_model::statistics::FoundSource;

const SOURCE: &str = "
pub fn last(list: &[u8]) -> u8 { list[list.len()] }
pub fn fits(length: usize, room: usize) -> bool { length < room }
pub fn area(width: u32, height: u32) -> u32 { width * height }
pub fn untested(value: i32) -> i32 { value + 1 }
#[test] fn last_of_one() { assert_eq!(last(&[1]), 1) }
#[test] fn last_of_two() { assert_eq!(last(&[1, 2]), 2) }
#[test] fn fits_below_the_room() { assert!(fits(1, 2) && !fits(2, 2) && !fits(3, 2)) }
#[test] fn area_multiplies() { assert_eq!(area(3, 5), 15) }
";

#[test]
fn found_count_persists_after_the_fault_is_fixed() {
    let project = Project::from_package("");
    project.write("src/lib.rs", SOURCE);
    run_command(&project, "run --max-remaining 5").assert_exit_code(1).assert_contains("--found N");
    run_command(&project, "run --no-doctests")
        .assert_exit_code(4)
        .assert_contains("1 real fault caught (from the failing tests)");
    run_command(&project, "estimate --max-remaining 1000").assert_exit_code(4);
    run_command(&project, "found import").assert_exit_code(0).assert_contains("Recorded 1 new fault ");

    project.write("src/lib.rs", SOURCE.replace("list.len()", "list.len() - 1"));
    run_command(&project, "run --no-doctests")
        .assert_exit_code(0)
        .assert_contains("1 real fault caught (from the ledger)");
    let saved = project.read_record().estimate;
    assert_eq!(saved.found_source, FoundSource::Ledger);
    let bound = saved.remaining.unwrap().upper_bound;
    assert_eq!(run_json_command(&project, "estimate")["upper_bound_remaining"], bound);
    run_command(&project, "plan --confidence 0.98").assert_exit_code(0).assert_contains("more seeds cannot reach 98%");

    project.write("faultseed.toml", "[gates.package.dmeo]\nmax-missed = 0\n");
    run_command(&project, "estimate").assert_exit_code(1).assert_contains("did you mean `demo`?");
    project.write("faultseed.toml", format!("[gates]\nmax-remaining = {}\n", bound - 1));
    run_command(&project, "estimate").assert_exit_code(2).assert_contains("1 too many");
    run_command(&project, &format!("estimate --max-remaining {bound}")).assert_exit_code(0);

    for escape in 0..=bound {
        run_command(&project, &format!("found add report-{escape} --escaped")).assert_exit_code(0);
    }
    run_command(&project, "estimate").assert_exit_code(2).assert_contains("The model is refuted");
    // Outside its workspace, a run uses the ledger entries stored in its record.
    let elsewhere = Project::new("");
    elsewhere.write("run.json", project.read("target/faultseed/report/run.json"));
    run_command(&elsewhere, "estimate .").assert_exit_code(0).assert_contains("1 real fault caught (from the ledger)");
}
