//! The current binary reads each kind of file that release 0.1.0 stored, without losing data.

use crate::project::Project;
use faultseed_model::RunRecord;
use serde_json::Value;

const RUN: &str = include_str!("../fixtures/v1/run.json");
const DIFF_RUN: &str = include_str!("../fixtures/v1/diff-run.json");
const HISTORY: &str = include_str!("../fixtures/v1/history.json");
const LEDGER: &str = include_str!("../fixtures/v1/faultseed-found.toml");
const ACCEPTED: &str = include_str!("../fixtures/v1/faultseed-accepted.toml");
const PLANT_KEY: &str = include_str!("../fixtures/v1/review.key.json");

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Recreates the package that the fixtures describe, with one test.
fn create_depot_package() -> Project {
    let project = Project::new(
        "//- Cargo.toml\n[package]\nname = \"depot\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\
         //- tests/api.rs\n#[test] fn computes_area() { assert_eq!(depot::area(3, 5), 15); }\n",
    );
    project.write("src/lib.rs", &serde_json::from_str::<RunRecord>(RUN).unwrap().files[0].text);
    project
}

#[test]
fn run_record_keeps_every_key_and_value_through_load_and_save() {
    let project = Project::new("");
    for stored in [RUN, DIFF_RUN] {
        project.write("run.json", stored);
        let saved = project.run_faultseed(&["report", ".", "--format", "json"]).assert_exit_code(0).stdout;
        assert_eq!(parse_json(&saved), parse_json(stored));
    }
}

#[test]
fn run_record_with_rolled_back_instrumentation_loads() {
    let project = Project::new("");
    project.write("run.json", DIFF_RUN.replace("does_not_compile", "guard_withdrawn"));
    project.run_faultseed(&["report", "."]).assert_exit_code(0).assert_contains("instrumentation was rolled back (14)");
}

#[test]
fn stored_estimate_is_recomputed_exactly() {
    for stored in [RUN, DIFF_RUN] {
        let record: RunRecord = serde_json::from_str(stored).unwrap();
        let mut estimate = faultseed_estimate::assess_run(&record, record.estimate.premises.clone());
        // Release 0.1.0 did not store what a gate leaves unexamined.
        estimate.gates.iter_mut().for_each(|result| result.unexamined = None);
        // It also let `max-missed` hold with unevaluated faults, which both runs have.
        assert_eq!(estimate.gates[2].outcome, faultseed_model::statistics::GateOutcome::Incomplete);
        estimate.gates[2].outcome = record.estimate.gates[2].outcome;
        assert_eq!(estimate, record.estimate);
    }
}

#[test]
fn ledger_yields_the_same_entries_and_matches_imported_failures() {
    let project = create_depot_package();
    project.write("faultseed-found.toml", LEDGER);
    project.write("saved/run.json", RUN);
    let listing = project.run_faultseed(&["found", "list"]).assert_exit_code(0).stdout;
    let rows = Vec::from_iter(listing.lines().skip(1).map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    let expected = [
        "b86f96 2026-03-31 caught checking src/lib.rs:7 tests, review fits accepts a full buffer",
        "3b4c34 2026-04-02 escaped algorithm src/lib.rs:8 review area overflows",
        "3d020b 2027-01-10 caught - tests/api.rs:10:22 tests Failed: tests/api.rs:10:22 (fails)",
        "The ledger holds 3 real faults: 2 caught by the suite, 1 escaped.",
    ];
    assert_eq!(rows, expected);
    project.run_faultseed(&["found", "import", "saved"]).assert_exit_code(0).assert_contains("1 already there");
    assert_eq!(project.read("faultseed-found.toml"), LEDGER);
}

#[test]
fn ledger_entry_gets_the_same_id_and_text() {
    let project = create_depot_package();
    let flags = "--caught --place src/lib.rs:7 --class checking --by tests --by review --date 2026-03-31".split(' ');
    let arguments = Vec::from_iter(["found", "add", "fits accepts a full buffer"].into_iter().chain(flags));
    project.run_faultseed(&arguments).assert_exit_code(0).assert_contains("Recorded b86f96");
    assert!(LEDGER.replace("\r\n", "\n").starts_with(&project.read("faultseed-found.toml")));
}

#[test]
fn history_and_accepted_misses_apply_to_a_new_run() {
    let project = create_depot_package();
    project.write("history.json", HISTORY);
    project.write("faultseed-accepted.toml", ACCEPTED);
    let arguments = ["run", "--no-doctests", "--function", "unused", "--history", "history.json"];
    project.run_faultseed(&arguments).assert_exit_code(0);

    let record = project.read_record();
    let accepted =
        record.faults.iter().filter_map(|evaluated| Some((evaluated.fault.id, evaluated.accepted.as_ref()?)));
    let mut accepted = Vec::from_iter(accepted.map(|(id, reason)| format!("{id} {reason}")));
    accepted.sort();
    assert_eq!(accepted, ["10f23ed7012573b4 only called by hand", "743c7386e13c7216 only called by hand"]);
    assert_eq!(record.new_misses().count(), 0);

    let mut history = parse_json(&project.read("history.json"));
    let new_entry = history["nights"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(new_entry["started_at"], record.started_at);
    assert_eq!(history, parse_json(HISTORY));
}

#[test]
fn plant_key_scores_findings() {
    let project = Project::new("");
    project.write("key.json", PLANT_KEY);
    project
        .run_faultseed(&["plant", "score", "--key", "key.json", "src/lib.rs:12", "tests/api.rs:13"])
        .assert_exit_code(0)
        .assert_contains("planted, found   src/lib.rs:12    replace `9` with `10`")
        .assert_contains("planted, missed  src/lib.rs:3     replace `1` with `0`")
        .assert_contains("With 1 real fault found");
    let key = faultseed_estimate::plant::PlantKey::load(project.path("key.json").to_str().unwrap().into()).unwrap();
    assert_eq!(serde_json::to_value(key).unwrap(), parse_json(PLANT_KEY));
}
