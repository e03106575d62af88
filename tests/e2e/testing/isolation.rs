//! Isolation: a fault has no side effects outside its test run, and changes no other fault's verdict.

use super::assertions::{
    DOUBLE_SOURCE, assert_caught, assert_missed, find_baseline_status, find_verdict, list_outcomes,
};
use crate::project::{Output, Project};
use faultseed_model::{BaselineStatus, Completion, UnscoredReason, Verdict};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

#[track_caller]
fn assert_only_fault_is_refused(project: &Project) {
    project.run_faultseed(&["run", "--no-doctests"]).assert_exit_code(3);
    let verdicts = Vec::from_iter(project.read_record().faults.into_iter().map(|evaluated| evaluated.verdict));
    std::assert_matches!(verdicts[..], [Verdict::Unscored(UnscoredReason::SandboxViolation { .. })]);
}

#[test]
fn fault_cannot_modify_external_files_or_kill_other_processes() {
    let project = Project::from_package("//- protected.txt\nkept\n//- ../sibling.txt\nkept\n");
    let mut unrelated_process = project.create_program_command("sleep").arg("600").spawn().unwrap();
    project.write(
        "src/lib.rs",
        format!(
            r#"pub fn is_dry_run() -> bool {{ true }}
#[test] fn test_dry_run() {{
    if !is_dry_run() {{
        let _ = std::fs::remove_file({:?});
        let _ = std::fs::write("../sibling.txt", "lost");
        let _ = std::process::Command::new("sh").args(["-c", "kill -9 {}"]).status();
    }}
}}"#,
            project.path("protected.txt"),
            unrelated_process.id()
        ),
    );
    assert_only_fault_is_refused(&project);
    assert_eq!([project.read("protected.txt"), project.read("../sibling.txt")], ["kept\n"; 2]);
    assert!(unrelated_process.try_wait().unwrap().is_none());
    unrelated_process.kill().unwrap();
    unrelated_process.wait().unwrap();
}

#[test]
fn shared_files_ports_and_modified_fixtures_change_no_verdict() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let project = Project::from_package(&format!(
        r#"//- fixture.txt
intact
//- src/lib.rs
use std::time::Duration;
pub fn should_overwrite(enabled: bool) -> bool {{ enabled }}
pub fn by_file(x: i32) -> i32 {{ x + x * 3 - 1 }}
pub fn by_port(x: i32) -> i32 {{ x + x * 3 - 1 }}
pub fn by_fixture(x: i32) -> i32 {{ x + x * 3 - 1 }}
pub fn after_optional_write(x: u32) -> u32 {{ x + x }}
pub fn over_loopback(x: u32) -> u32 {{ x + x }}
#[test] fn overwrites() {{
    if should_overwrite(false) {{
        std::fs::write("fixture.txt", "modified").unwrap();
        std::fs::write("regressions.txt", "a seed to replay").unwrap();
    }}
    std::fs::write("output.txt", "").unwrap();
}}
#[test] fn reads_fixture() {{
    by_fixture(5);
    assert_eq!(std::fs::read_to_string("fixture.txt").unwrap(), "intact\n");
    assert!(!std::path::Path::new("regressions.txt").exists());
}}
#[test] fn locks_a_file() {{
    by_file(5);
    std::fs::File::create_new("lock").unwrap();
    std::thread::sleep(Duration::from_millis(5));
    std::fs::remove_file("lock").unwrap();
}}
#[test] fn listens() {{
    by_port(5);
    let _listener = std::net::TcpListener::bind("127.0.0.1:{port}").unwrap();
    std::thread::sleep(Duration::from_millis(5));
}}
#[test] fn test_ignored_write_error() {{
    if std::fs::write("optional.txt", "").is_ok() {{ assert_eq!(after_optional_write(3), 6); }}
}}
#[test] fn test_loopback() {{
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    assert_eq!(over_loopback(3), 6);
}}
"#
    ));
    let output = project.run_faultseed(&["run", "--jobs", "4"]).assert_exit_code(0);
    assert!(!output.stderr.contains("test_loopback"), "{}", output.stderr);
    let record = project.read_record();
    assert_missed(&record, &["by_file", "by_port", "by_fixture"]);
    // Under `cargo test` this fault races with `reads_fixture`, so either verdict is true.
    let racing = find_verdict(&record, "should_overwrite", "`true`");
    assert!(racing.is_missed() || racing.is_caught());
    assert_caught(&record, &["after_optional_write", "over_loopback"]);
    assert_eq!(project.read("fixture.txt"), "intact\n");
}

#[test]
fn external_write_is_reported_with_suggested_config_line() {
    let external_directory = tempfile::tempdir_in(std::env::home_dir().unwrap()).unwrap();
    let log_file = external_directory.path().join("log");
    std::fs::write(&log_file, "").unwrap();
    let log_file = log_file.to_str().unwrap();
    let project = Project::from_package(&format!(
        "//- src/lib.rs\n{DOUBLE_SOURCE}pub fn logged(x: u32) -> u32 {{ x + x }}\n\
         #[test] fn logs() {{ std::fs::write(\"{log_file}\", \"\").unwrap(); assert_eq!(logged(3), 6); }}\n"
    ));
    let line = format!("writable = [\"{log_file}\"]");
    project.run_faultseed(&["run"]).assert_exit_code(4).assert_contains(&line);
    assert_eq!(
        find_baseline_status(&project.read_record(), "logs"),
        &BaselineStatus::WritesOutside { path: Some(log_file.into()) }
    );
    project.write("faultseed.toml", format!("[tests]\n{line}\n"));
    assert_caught(&project.run_and_read_record(&[]), &["logged"]);
}

/// Creates a project in which one fault starts a daemon and then sleeps. The daemon ignores SIGTERM, and has `marker` in
/// its command line.
fn create_daemon_project(marker: &str) -> Project {
    Project::from_package(&format!(
        r#"//- src/lib.rs
{DOUBLE_SOURCE}pub fn skips_daemon() -> bool {{ true }}
#[test] fn test_daemon() {{
    if !skips_daemon() {{
        std::process::Command::new("setsid").args(["sh", "-c", "trap '' TERM; sleep 600; : {marker}"]).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_secs(600));
    }}
}}
"#
    ))
}

fn is_running(marker: &str) -> bool {
    let lines =
        fs_err::read_dir("/proc").unwrap().flatten().flat_map(|process| std::fs::read(process.path().join("cmdline")));
    lines.into_iter().any(|line| String::from_utf8_lossy(&line).contains(marker))
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(start_time.elapsed() < Duration::from_secs(120), "the condition was still false after 120 s");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn spawn_run(project: &Project) -> Child {
    project.create_command(&["run"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn no_process_survives_timeout_interrupt_or_kill() {
    let marker = format!("daemon-{}", std::process::id());
    let project = create_daemon_project(&marker);

    let mut killed = spawn_run(&project);
    wait_until(|| is_running(&marker));
    killed.kill().unwrap();
    killed.wait().unwrap();
    wait_until(|| !is_running(&marker));

    let mut interrupted = spawn_run(&project);
    wait_until(|| is_running(&marker));
    Output::from_command(project.create_program_command("sh").args(["-c", &format!("kill -INT {}", interrupted.id())]))
        .assert_exit_code(0);
    assert_eq!(interrupted.wait().unwrap().code(), Some(130));
    assert!(!is_running(&marker));
    assert_eq!(project.read_record().completion, Completion::Interrupted);

    assert_caught(&project.run_and_read_record(&["--timeout", "1s"]), &["double", "skips_daemon"]);
    assert!(!is_running(&marker));

    project.run_faultseed(&["run", "--budget", "1s"]);
    assert_eq!(project.read_record().completion, Completion::OutOfBudget);
}

#[test]
fn concurrent_and_killed_runs_leave_state_consistent() {
    let project =
        Project::from_package(concat!("//- src/lib.rs\n", include_str!("../../../examples/shipping/src/lib.rs")));
    for milliseconds in [40, 150, 300, 450] {
        let mut run = spawn_run(&project);
        std::thread::sleep(Duration::from_millis(milliseconds));
        run.kill().unwrap();
        run.wait().unwrap();
    }
    let runs = [spawn_run(&project), spawn_run(&project)];
    assert!(runs.into_iter().all(|mut run| run.wait().unwrap().success()));
    let outcomes_after_kills = list_outcomes(&project.read_record());
    project.run_faultseed(&["clean"]).assert_exit_code(0);
    assert!(!project.path("target/faultseed/cache").exists());
    assert_eq!(outcomes_after_kills, list_outcomes(&project.run_and_read_record(&[])));
}

#[test]
fn full_disk_is_an_error_that_preserves_last_report() {
    let project = Project::from_package(&format!("//- src/lib.rs\n{DOUBLE_SOURCE}"));
    let before = list_outcomes(&project.run_and_read_record(&[]));
    // With this limit every write past the first kilobyte of a file fails, as on a full disk.
    let line = format!("trap '' XFSZ; ulimit -f 2; exec '{}' run --fresh", env!("CARGO_BIN_EXE_cargo-faultseed"));
    Output::from_command(project.create_program_command("sh").args(["-c", &line])).assert_exit_code(3);
    assert_eq!(list_outcomes(&project.read_record()), before);
    assert_eq!(list_outcomes(&project.run_and_read_record(&[])), before);
}

#[test]
fn file_that_fault_creates_in_shared_temp_directory_is_removed() {
    let (shared, external_directory) = (tempfile::tempdir().unwrap(), tempfile::tempdir_in("/var/tmp").unwrap());
    let project = Project::in_directory(external_directory);
    project.add_files(&format!(
        "//- Cargo.toml\n[package]\nname = \"demo\"\n//- src/lib.rs\npub fn logs() -> bool {{ false }}\n\
         #[test] fn works() {{ if logs() {{ std::fs::write({:?}, \"\").unwrap() }} }}\n",
        shared.path().join("log")
    ));
    assert_missed(&project.run_and_read_record(&["--no-doctests"]), &["logs"]);
    assert!(!shared.path().join("log").exists());
}

/// Creates a project whose test removes a directory beside it, and returns it with their parent directory.
pub(super) fn create_deleting_project() -> (Project, std::path::PathBuf) {
    let project = Project::from_package("//- ../canary.txt\nkept\n");
    let base = project.path("..").canonicalize().unwrap();
    project.write(
        "src/lib.rs",
        format!(
            r#"use std::path::{{Path, PathBuf}};
pub fn get_work_directory(base: &Path) -> PathBuf {{ base.join("work") }}
#[test] fn removes_work_directory() {{
    let directory = get_work_directory(Path::new({base:?}));
    assert!(directory.starts_with({base:?}));
    std::fs::create_dir_all(&directory).unwrap();
    std::fs::remove_dir_all(&directory).unwrap();
}}"#
        ),
    );
    (project, base)
}

#[test]
fn fault_cannot_delete_checkout_in_temp_directory() {
    let (project, _) = create_deleting_project();
    project.run_faultseed(&["run", "--no-doctests"]);
    assert_eq!(project.read("../canary.txt"), "kept\n");
    assert!(project.path("src/lib.rs").exists());
}

#[test]
fn variable_with_checkout_path_is_remapped_to_workspace_copy() {
    let project = Project::from_package(
        r#"//- .cargo/config.toml
[env]
ROOT = { value = "", relative = true }
FORCED = { value = "src", relative = true, force = true }
//- src/lib.rs
pub fn double(x: u32) -> u32 { x + x }
#[test] fn writes() {
    std::fs::write(concat!(env!("ROOT"), "one.txt"), "").unwrap();
    std::fs::write(std::env::var("FORCED").unwrap() + "/two.txt", "").unwrap();
    assert_eq!(double(3), 6);
}
"#,
    );
    assert_caught(&project.run_and_read_record(&["--no-doctests"]), &["double"]);
    assert!(!project.path("one.txt").exists() && !project.path("src/two.txt").exists());
}
