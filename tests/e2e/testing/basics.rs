//! The default `run`, its flags, and invalid input.

use super::assertions::{
    DOUBLE_SOURCE, assert_caught, filter_scored_faults, find_baseline_status, find_verdict, list_outcomes,
};
use crate::project::{Output, Project};
use faultseed_model::{BaselineStatus, MissCause, Verdict};
use std::collections::HashSet;

const SHIPPING_SOURCE: &str = include_str!("../../../examples/shipping/src/lib.rs");

fn create_shipping_project() -> Project {
    Project::from_package(&format!("//- src/lib.rs\n{SHIPPING_SOURCE}"))
}

fn get_miss_cause(verdict: &Verdict) -> &MissCause {
    let Verdict::Missed { cause, .. } = verdict else { panic!("not missed: {verdict:?}") };
    cause
}

#[test]
fn default_run_reports_miss_causes_and_leaves_checkout_unmodified() {
    let project = create_shipping_project();
    project.run_git(&["init"]);
    project.run_git(&["add", "."]);
    project.run_git(&["commit", "-m", "start"]);
    project
        .run_faultseed(&["run"])
        .assert_exit_code(0)
        .assert_contains("if order_cents > 5000 {")
        .assert_contains("Richards confidence");
    assert_eq!(project.run_git(&["status", "--porcelain"]).stdout, "");

    let record = project.read_record();
    assert!(find_verdict(&record, "price", "`>` with `>=`").is_caught());
    assert_eq!(get_miss_cause(find_verdict(&record, "price", "delete `cents += 900`")), &MissCause::NeverReached);
    let missing_input = "no test has `order_cents == 5000` here".into();
    assert_eq!(
        get_miss_cause(find_verdict(&record, "price", "`>=` with `>`")),
        &MissCause::NeverDiffered { missing_input }
    );
    let missing_input = "no test has `order_cents == 4999` here".into();
    assert_eq!(
        get_miss_cause(find_verdict(&record, "price", "`5000` with `4999`")),
        &MissCause::NeverDiffered { missing_input }
    );
    for file in ["mutation.json", "lcov.info", "index.html", "summary.md"] {
        assert!(project.path("target/faultseed/report").join(file).is_file(), "{file}");
    }
    let listed: Vec<serde_json::Value> =
        serde_json::from_str(&project.run_faultseed(&["list", "--json"]).assert_exit_code(0).stdout).unwrap();
    assert_eq!(listed.len(), record.faults.len());
    project.assert_audit_agrees(8);
}

#[test]
fn miss_cause_is_unchecked_if_no_test_asserts_the_value() {
    let project = Project::from_package(
        "//- src/lib.rs\npub fn less(a: u8, b: u8) -> bool { a < b }\n#[test] fn calls() { less(1, 1); }\n",
    );
    assert_eq!(
        get_miss_cause(find_verdict(&project.run_and_read_record(&[]), "less", "`<` with `<=`")),
        &MissCause::Unchecked
    );
    project.run_faultseed(&["run", "--max-missed", "0"]).assert_exit_code(2);
}

#[test]
fn audit_reports_verdict_that_cargo_test_contradicts() {
    let project = Project::from_package(&format!("//- src/lib.rs\n{DOUBLE_SOURCE}"));
    let mut record = project.run_and_read_record(&[]);
    record.faults[0].verdict = faultseed_model::fixture::create_missed_verdict(MissCause::Reached);
    project.write("target/faultseed/report/run.json", serde_json::to_vec(&record).unwrap());
    let id = record.faults[0].fault.id.to_string();
    project
        .run_faultseed(&["audit", "--fault", &id])
        .assert_exit_code(2)
        .assert_contains("missed here, but `cargo test` fails in `test_double`");
    project.write("src/lib.rs", format!("\n{DOUBLE_SOURCE}"));
    project.run_faultseed(&["audit"]).assert_exit_code(3).assert_contains("has changed since that run");
}

#[test]
fn sample_selects_one_fault_per_site_deterministically_by_seed() {
    let project = create_shipping_project();
    let sample_fault_ids = |seed: &str| {
        let record = project.run_and_read_record(&["--sample", "7", "--seed", seed]);
        let scored = filter_scored_faults(&record, "price");
        assert_eq!(scored.iter().map(|evaluated| evaluated.fault.site).collect::<HashSet<_>>().len(), 7);
        scored.iter().map(|evaluated| evaluated.fault.id).collect::<Vec<_>>()
    };
    let first = sample_fault_ids("1");
    assert_eq!(first.len(), 7);
    assert_ne!(sample_fault_ids("2"), first);
    assert_eq!(sample_fault_ids("1"), first);
}

#[test]
fn merged_shards_equal_unsharded_run() {
    let project = create_shipping_project();
    let unsharded = project.run_and_read_record(&[]);
    for shard in 0..2 {
        project
            .run_faultseed(&["run", "--fresh", "--shard", &format!("{shard}/2"), "--output", &format!("shard{shard}")])
            .assert_exit_code(0);
    }
    project.run_faultseed(&["merge", "shard0", "shard1", "--output", "target/faultseed/report"]).assert_exit_code(0);
    assert_eq!(list_outcomes(&project.read_record()), list_outcomes(&unsharded));
}

#[test]
fn filters_select_by_file_function_and_previous_miss() {
    let project = Project::from_package(&format!(
        "//- src/lib.rs\npub mod other;\n{DOUBLE_SOURCE}//- src/other.rs\npub fn triple(x: u32) -> u32 {{ x * 3 }}\n"
    ));
    let run_and_list_functions = |flags: &[&str]| {
        project
            .run_and_read_record(flags)
            .faults
            .into_iter()
            .map(|evaluated| evaluated.fault.function)
            .collect::<HashSet<_>>()
    };
    assert_eq!(run_and_list_functions(&["--file", "other.rs"]), ["triple".to_owned()].into());
    assert_eq!(run_and_list_functions(&["--exclude-function", "^tri"]), ["double".to_owned()].into());
    assert_eq!(run_and_list_functions(&["--missed"]), ["triple".to_owned()].into());
    project
        .run_faultseed(&["run", "--file", "nothing.rs"])
        .assert_exit_code(3)
        .assert_contains("the file filter `nothing.rs` matches no fault");
}

#[test]
fn failing_test_is_reported_and_catches_nothing() {
    let failing = "pub fn half(x: u32) -> u32 { x / 2 }\n#[test] fn half_is_five() { assert_eq!(half(8), 5); }\n";
    let project = Project::from_package(&format!("//- src/lib.rs\n{DOUBLE_SOURCE}{failing}"));
    project
        .run_faultseed(&["run", "--max-missed", "0"])
        .assert_exit_code(4)
        .assert_contains("`half_is_five` fails with no fault seeded");
    let record = project.read_record();
    assert!(matches!(find_baseline_status(&record, "half_is_five"), BaselineStatus::Fails { .. }));
    assert_caught(&record, &["double"]);
    assert!(filter_scored_faults(&record, "half").iter().all(|evaluated| evaluated.verdict.is_missed()));
    project.run_faultseed(&["run", "--", "--skip", "half_is_five"]).assert_exit_code(0);
    project.run_faultseed(&["run", "--exclude-test", "hal*"]).assert_exit_code(0);
    project.run_faultseed(&["run", "--", "half_is_five"]).assert_exit_code(3);
}

#[test]
fn invalid_input_yields_error_message_and_exit_code() {
    Project::new("").run_faultseed(&["run"]).assert_exit_code(3).assert_contains("there is no Cargo.toml");
    let project = Project::from_package("//- src/lib.rs\npub fn broken(x: u32) -> u32 { x + \"1\" }\n");
    project
        .run_faultseed(&["run"])
        .assert_exit_code(3)
        .assert_contains("do not build, even with no fault seeded")
        .assert_contains("{ x + \"1\" }");
    project.write("src/lib.rs", "pub fn untested(x: u32) -> u32 { x + 1 }\n");
    project.run_faultseed(&["run"]).assert_exit_code(3).assert_contains("there are no tests");
    project.write("src/lib.rs", "pub struct Empty;\n#[test] fn exists() { let Empty = Empty; }\n");
    project.run_faultseed(&["run"]).assert_exit_code(3).assert_contains("there is no fault to seed");
    project.write("src/lib.rs", DOUBLE_SOURCE);
    for flags in [
        &["--nonsense"][..],
        &["--shard", "2/2"],
        &["--jobs", "0"],
        &["--budget", "soon"],
        &["-p", "other"],
        &["--features", "x"],
        &["--", "--nonsense"],
    ] {
        project.run_faultseed(&[&["run"], flags].concat()).assert_exit_code(1);
    }
    project.write("faultseed.toml", "[tests]\nserail = []\n");
    project
        .run_faultseed(&["run"])
        .assert_exit_code(1)
        .assert_contains("faultseed.toml:2:1")
        .assert_contains("did you mean `serial`?");
}

#[test]
fn json_event_stream_ends_with_totals() {
    let project = Project::from_package(&format!("//- src/lib.rs\n{DOUBLE_SOURCE}"));
    let Output { stdout, .. } = project.run_faultseed(&["run", "--message-format", "json"]).assert_exit_code(0);
    let events: Vec<serde_json::Value> = stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let faults = events.iter().filter(|event| event["event"] == "fault").count();
    assert_eq!((faults, &events[events.len() - 1]["caught"]), (project.read_record().faults.len(), &faults.into()));
}

#[test]
fn list_leaves_outdated_lockfile_unmodified() {
    let project = create_shipping_project();
    project.run_faultseed(&["list"]).assert_exit_code(0);
    let lockfile = project.read("Cargo.lock").replace("name = \"", "name = \"former-");
    project.write("Cargo.lock", &lockfile);
    project.run_faultseed(&["list"]).assert_exit_code(0).assert_contains("replace `>=` with `>`");
    assert_eq!(project.read("Cargo.lock"), lockfile);
}
