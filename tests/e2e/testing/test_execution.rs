//! Every test that `cargo test` runs can catch faults, and runs in the environment that cargo gives it.

use super::assertions::{DOUBLE_SOURCE, assert_caught, assert_missed, find_baseline_status, find_verdict};
use crate::project::{Output, Project};
use faultseed_model::{BaselineStatus, TestKind};

const DOCTEST_SOURCE: &str = r#"//- src/lib.rs
/// ```
/// assert_eq!(demo::sum(2, 3), 5);
/// ```
/// ```no_run
/// assert_eq!(demo::unrun(2, 3), 5);
/// ```
/// ```ignore
/// assert_eq!(demo::unrun(2, 3), 5);
/// ```
/// ```compile_fail
/// demo::sum("2");
/// ```
pub fn sum(a: u32, b: u32) -> u32 { a + b }
pub fn unrun(a: u32, b: u32) -> u32 { a + b }
/// ```should_panic
/// if demo::is_empty(0) { panic!() }
/// ```
/// ```should_panic
/// if !demo::is_empty(2) { panic!() }
/// ```
pub fn is_empty(length: u8) -> bool { length < 1 }
"#;
use std::io::Write;
use std::net::TcpListener;
use std::sync::atomic::{AtomicIsize, Ordering};

#[test]
fn standalone_and_merged_doctests_catch_faults() {
    for edition in ["2021", "2024"] {
        let project = Project::from_package(DOCTEST_SOURCE);
        project.write("Cargo.toml", project.read("Cargo.toml").replace("2021", edition));
        let record = project.run_and_read_record(&[]);
        let mut names: Vec<&str> = record.tests.iter().map(|test| test.name.as_str()).collect();
        names.sort_unstable();
        assert_eq!(
            names,
            ["src/lib.rs - is_empty (line 15)", "src/lib.rs - is_empty (line 18)", "src/lib.rs - sum (line 1)"]
        );
        assert_caught(&record, &["sum"]);
        assert_missed(&record, &["unrun"]);
        assert!(
            find_verdict(&record, "is_empty", "with `true`").is_caught()
                && find_verdict(&record, "is_empty", "with `false`").is_caught()
        );
        project.run_faultseed(&["run", "--no-doctests"]).assert_exit_code(3).assert_contains("there are no tests");
    }
}

#[test]
fn doctests_that_fail_when_merged_are_compiled_separately() {
    for doctest in ["```\n/// assert_eq!(module_path!(), \"rust_out\");", "```compile_fail,E0001\n/// 1 + \"\";"] {
        let project = Project::from_package(&format!("{DOCTEST_SOURCE}/// {doctest}\n/// ```\npub struct Odd;\n"));
        assert_caught(&project.run_and_read_record(&[]), &["sum"]);
    }
}

#[test]
fn doctest_with_unstable_feature_fails_as_under_cargo_test() {
    let doctest = "/// ```\n/// #![feature(rustc_attrs)]\n/// ```\npub struct Odd;\n";
    Project::from_package(&format!("{DOCTEST_SOURCE}{doctest}"))
        .run_faultseed(&["run"])
        .assert_exit_code(4)
        .assert_contains("Odd");
}

#[test]
fn static_in_one_test_file_makes_only_that_binary_run_whole() {
    let pair = "#[test] fn a() { demo::double(1); }\n#[test] fn b() { demo::double(1); }\n";
    let counting_pair = pair.replace("demo::", "*state::SEEN.lock().unwrap() += 1; demo::");
    let state = "pub static SEEN: std::sync::Mutex<u8> = std::sync::Mutex::new(0);\n";
    let record = Project::from_package(&format!(
        "//- src/lib.rs\n{DOUBLE_SOURCE}//- tests/apart.rs\n{pair}//- tests/sharing.rs\nmod state;\n{counting_pair}\
         //- tests/state/mod.rs\n{state}"
    ))
    .run_and_read_record(&["--no-doctests"]);
    let whole_binaries = record.tests.iter().filter(|test| test.name.is_empty()).map(|test| test.target.as_str());
    assert_eq!(Vec::from_iter(whole_binaries), ["--test sharing"]);
}

#[test]
fn child_processes_examples_custom_harnesses_and_threads_catch_faults() {
    let project = Project::from_package(
        r#"[[test]]
name = "own"
harness = false
//- src/lib.rs
pub fn in_cleared_child(x: u32) -> u32 { x + x }
pub fn in_killed_child(x: u32) -> u32 { x + x }
pub fn in_example(x: u32) -> u32 { x + x }
pub fn in_own_harness(x: u32) -> u32 { x + x }
pub fn in_thread(x: u32) -> u32 { x + x }
pub fn in_lazy_static(x: u32) -> u32 { x + x }
pub fn in_ignored_test(x: u32) -> u32 { x + x }
pub fn in_should_panic(x: u32) -> u32 { x + x }
pub fn before_exit(x: u32) -> u32 { x + x }
pub static SIX: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| in_lazy_static(3));
#[test] fn a_touches() { let _ = *SIX; }
#[test] fn b_checks() { assert_eq!(*SIX, 6); }
#[test] fn threads() { assert_eq!(std::thread::spawn(|| in_thread(3)).join().unwrap(), 6); }
#[test] #[ignore] fn ignored() { assert_eq!(in_ignored_test(3), 6); }
#[test] #[should_panic(expected = "got 6!")] fn panics() { panic!("got {}!", in_should_panic(3)); }
//- examples/six.rs
fn main() { print!("{}", demo::in_example(3)); }
//- tests/own.rs
fn main() { assert_eq!(demo::in_own_harness(3), 6); }
//- tests/exits.rs
#[test] fn exits() { if demo::before_exit(3) != 6 { std::process::exit(0); } }
//- tests/children.rs
use std::io::BufRead;
use std::process::{Command, Stdio};
#[test] fn cleared() {
    let line = format!("exec 3>&- 4>&-; '{}'; true", env!("CARGO_BIN_EXE_demo"));
    let output = Command::new("/bin/sh").args(["-c", &line]).env_clear().output().unwrap();
    assert_eq!(output.stdout, b"6\n");
}
#[test] fn killed() {
    let mut child = Command::new(env!("CARGO_BIN_EXE_demo")).arg("wait").stdout(Stdio::piped()).spawn().unwrap();
    let line = std::io::BufReader::new(child.stdout.take().unwrap()).lines().next();
    child.kill().unwrap();
    assert_eq!(line.unwrap().unwrap(), "6");
}
#[test] fn example() {
    let directory = std::path::Path::new(env!("CARGO_BIN_EXE_demo")).with_file_name("examples");
    assert_eq!(Command::new(directory.join("six")).output().unwrap().stdout, b"6");
}
"#,
    );
    project.write(
        "src/main.rs",
        r#"fn main() {
    if std::env::args().len() == 1 { return println!("{}", demo::in_cleared_child(3)); }
    println!("{}", demo::in_killed_child(3));
    std::thread::sleep(std::time::Duration::from_secs(60));
}"#,
    );
    let record = project.run_and_read_record(&["--file", "lib.rs"]);
    let caught_functions = [
        "in_cleared_child",
        "in_killed_child",
        "in_example",
        "in_own_harness",
        "in_thread",
        "in_lazy_static",
        "in_should_panic",
    ];
    assert_caught(&record, &caught_functions);
    assert_missed(&record, &["in_ignored_test", "before_exit"]);
    assert_caught(
        &project.run_and_read_record(&["--function", "ignored", "--", "--include-ignored"]),
        &["in_ignored_test"],
    );
}

#[test]
fn fault_visible_only_in_shared_process_is_caught() {
    let project = Project::from_package(
        r#"//- src/lib.rs
static CACHE: std::sync::Mutex<Option<u32>> = std::sync::Mutex::new(None);
fn on_cache_hit(x: u32) -> u32 { x + x }
pub fn six() -> u32 {
    let mut cache = CACHE.lock().unwrap();
    match cache.replace(3) { Some(half) => on_cache_hit(half), None => 6 }
}
#[test] fn first() { assert_eq!(six(), 6); }
#[test] fn second() { assert_eq!(six(), 6); }
"#,
    );
    assert_caught(&project.run_and_read_record(&[]), &["on_cache_hit"]);
}

#[test]
fn tests_that_only_spawn_a_binary_run_individually() {
    let project = Project::from_package(
        r#"//- src/main.rs
static CALLS: std::sync::Mutex<u32> = std::sync::Mutex::new(0);
fn main() { print!("{}", *CALLS.lock().unwrap() + 2); }
//- tests/cli.rs
fn capture_stdout() -> Vec<u8> { std::process::Command::new(env!("CARGO_BIN_EXE_demo")).output().unwrap().stdout }
#[test] fn first() { assert_eq!(capture_stdout(), b"2"); }
#[test] fn second() { assert_eq!(capture_stdout(), b"2"); }
"#,
    );
    assert_eq!(
        project.run_and_read_record(&[]).tests.iter().map(|test| &test.name).collect::<Vec<_>>(),
        ["first", "second"]
    );
}

#[test]
fn order_dependent_test_runs_with_its_prerequisite() {
    let project = Project::from_package(&format!(
        r#"//- src/lib.rs
pub fn late(x: u32) -> u32 {{ x + x }}
{DOUBLE_SOURCE}//- tests/ordered.rs
static READY: std::sync::OnceLock<()> = std::sync::OnceLock::new();
#[test] fn a_prepares() {{ READY.set(()).unwrap(); }}
#[test] fn b_uses() {{ std::thread::sleep(std::time::Duration::from_millis(20)); READY.get().unwrap(); assert_eq!(demo::late(3), 6); }}
"#
    ));
    assert_caught(&project.run_and_read_record(&[]), &["late"]);
}

#[test]
fn tests_in_other_members_catch_faults_and_members_can_be_excluded() {
    let project = Project::new(
        r#"//- Cargo.toml
[workspace]
members = ["core", "user", "database"]
resolver = "2"
//- core/Cargo.toml
[package]
name = "kernel"
//- core/src/lib.rs
pub fn double(x: u32) -> u32 { x + x }
//- user/Cargo.toml
[package]
name = "user"
edition = "2021"
[dependencies]
kernel = { path = "../core" }
//- user/src/lib.rs
#[test] fn uses() { assert_eq!(kernel::double(3), 6); }
//- database/Cargo.toml
[package]
name = "database"
//- database/src/lib.rs
#[test] fn connects() { panic!("no database"); }
"#,
    );
    let record = project.run_and_read_record(&["--workspace", "--exclude", "database"]);
    assert_caught(&record, &["double"]);
    assert_eq!((record.tests.len(), record.tests[0].kind), (1, TestKind::Unit));
}

#[test]
#[cfg(unix)]
fn tests_get_cargo_directory_variables_flags_profile_runner_and_wrapper() {
    let project = Project::from_package(&format!(
        r#"[features]
extra = []
[profile.loose]
inherits = "dev"
debug-assertions = false
//- .cargo/config.toml
[build]
rustflags = ["--cfg", "from_config"]
rustc-wrapper = "tools/wrapper"
[env]
FROM_CONFIG = "yes"
[target.'cfg(unix)']
runner = ["sh", "-c", "echo noise: from the runner; FROM_RUNNER=yes exec \"$@\"", "runner"]
//- tools/wrapper
#!/bin/sh
exec "$@"
//- build.rs
fn main() {{ println!("cargo:rustc-env=FROM_SCRIPT=yes"); println!("cargo:rustc-cfg=from_script"); }}
//- data.txt
//- src/lib.rs
#[cfg(all(from_config, from_script, feature = "extra", not(debug_assertions)))]
{DOUBLE_SOURCE}#[test] fn test_environment() {{
    for name in ["FROM_CONFIG", "FROM_RUNNER", "FROM_SCRIPT"] {{ assert_eq!(std::env::var(name).unwrap(), "yes"); }}
    assert_eq!(std::env::var("CARGO_PKG_NAME").unwrap(), "demo");
    assert_eq!(std::env::current_dir().unwrap().to_str(), Some(env!("CARGO_MANIFEST_DIR")));
    assert!(std::path::Path::new("data.txt").exists());
    assert!(std::env::var("GITHUB_TOKEN").is_err());
    assert_eq!(std::env::var("INSTA_UPDATE").unwrap(), "no");
    assert!(std::env::var("INSTA_FORCE_PASS").is_err());
}}
"#
    ));
    Output::from_command(project.create_program_command("chmod").args(["+x", "tools/wrapper"])).assert_exit_code(0);
    let mut run = project.create_command(&["run", "--features", "extra", "--profile", "loose"]);
    Output::from_command(run.envs([("GITHUB_TOKEN", "secret"), ("INSTA_UPDATE", "always"), ("INSTA_FORCE_PASS", "1")]))
        .assert_exit_code(0);
    assert_caught(&project.read_record(), &["double"]);
}

#[test]
fn test_that_invokes_cargo_runs_the_faulty_binary() {
    let project = Project::from_package(
        r#"//- src/main.rs
fn double(x: u32) -> u32 { x + x }
fn main() { print!("{}", double(3)); }
//- tests/nested.rs
#[test] fn runs() { assert_eq!(std::process::Command::new(env!("CARGO")).args(["run", "-q"]).output().unwrap().stdout, b"6"); }
"#,
    );
    project.run_faultseed(&["run", "--function", "double"]).assert_exit_code(0).assert_contains("run alone");
    assert_caught(&project.read_record(), &["double"]);
}

/// Starts a mock server whose responses determine a test's result, and returns its address.
fn start_mock_server<T: Send + 'static>(serve: impl FnOnce(TcpListener) -> T + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || serve(listener));
    address
}

#[test]
fn intermittently_slow_test_is_not_flaky() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn double(x: u32) -> u32 { x + x }
#[test] fn test_double() {
    let response = std::net::TcpStream::connect(std::env::var("MOCK_SERVER").unwrap());
    assert!(response.and_then(std::io::read_to_string).is_ok());
    assert_eq!(double(3), 6);
}
"#,
    );
    // The second connection stays open and gets no response.
    let address = start_mock_server(move |listener| {
        listener.incoming().enumerate().filter(|(index, _)| *index == 1).collect::<Vec<_>>()
    });
    Output::from_command(project.create_command(&["run", "--no-doctests"]).env("MOCK_SERVER", address))
        .assert_exit_code(0);
    assert_caught(&project.read_record(), &["double"]);
}

/// A mock server determines when the test fails, so the flakiness is deterministic.
#[test]
fn flaky_test_catches_nothing() {
    let project = Project::from_package(&format!(
        r#"//- src/lib.rs
pub fn unchecked(x: i64) -> i64 {{ x + x * 7 + 100 }}
{DOUBLE_SOURCE}#[test] fn test_flaky() {{
    unchecked(3);
    let response = std::net::TcpStream::connect(std::env::var("MOCK_SERVER").unwrap()).unwrap();
    assert_eq!(std::io::read_to_string(response).unwrap(), "+");
}}
"#
    ));
    // The baseline consumes the first two responses. The last response repeats indefinitely.
    for responses in ["+-+", "++-", "++-+-"] {
        let address = start_mock_server(move |listener| {
            let script = responses.bytes().chain(responses.bytes().last().into_iter().cycle());
            listener.incoming().zip(script).try_for_each(|(test, response)| test?.write_all(&[response]))
        });
        Output::from_command(project.create_command(&["run", "--jobs", "1"]).env("MOCK_SERVER", address))
            .assert_exit_code(4);
        let record = project.read_record();
        assert_missed(&record, &["unchecked"]);
        assert!(matches!(find_baseline_status(&record, "test_flaky"), BaselineStatus::Flaky { .. }), "{responses}");
        assert_caught(&record, &["double"]);
    }
}

#[test]
fn ignored_tests_in_a_batch_do_not_shift_catch_attribution() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn first(x: u32) -> u32 { x + x }
pub fn second(x: u32) -> u32 { x + x }
#[test] #[ignore] fn a() { panic!() }
#[test] fn b() { assert_eq!(first(3), 6); }
#[test] #[ignore] fn c() { panic!() }
#[test] fn d() { assert_eq!(second(3), 6); }
"#,
    );
    let record = project.run_and_read_record(&[]);
    let get_killing_test =
        |function| find_verdict(&record, function, "").killing_test().map(|test| &*record.tests[test.0 as usize].name);
    assert_eq!((record.tests.len(), get_killing_test("first"), get_killing_test("second")), (2, Some("b"), Some("d")));
}

#[test]
fn cached_catches_are_invalidated_when_test_becomes_flaky() {
    let project = Project::from_package(
        r#"//- src/lib.rs
pub fn double(x: u32) -> u32 { x + x }
pub fn unchecked(x: i64) -> i64 { x + x }
#[test] fn test_double() {
    unchecked(3);
    let response = std::net::TcpStream::connect(std::env::var("MOCK_SERVER").unwrap()).unwrap();
    assert_eq!((double(3), std::io::read_to_string(response).unwrap().as_str()), (6, "+"));
}
"#,
    );
    static REMAINING_PASS_COUNT: AtomicIsize = AtomicIsize::new(isize::MAX);
    let response = || if REMAINING_PASS_COUNT.fetch_sub(1, Ordering::SeqCst) > 0 { b"+" } else { b"-" };
    let address =
        start_mock_server(move |listener| listener.incoming().try_for_each(|test| test?.write_all(response())));
    let run_with_server = |flags: &[&str]| {
        Output::from_command(project.create_command(&["run", "--no-doctests"]).args(flags).env("MOCK_SERVER", &address))
    };
    run_with_server(&["--function", "double"]).assert_exit_code(0);
    assert_caught(&project.read_record(), &["double"]);
    REMAINING_PASS_COUNT.store(2, Ordering::SeqCst);
    run_with_server(&[]).assert_exit_code(4);
    assert_missed(&project.read_record(), &["double", "unchecked"]);
}
