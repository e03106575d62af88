//! Capabilities, cancellation, and failures of the worker.

use crate::fixture::Fixture;
use faultseed_exec::{Executor, HangDetection, Isolation, SandboxPolicy, TestRequest};
use faultseed_model::Diagnostic;
use faultseed_model::launch::{Invocation, Termination};
use std::time::{Duration, Instant};

crate::list_tests![
    isolation_none_enforces_and_traces_nothing,
    nested_pool_falls_back_to_landlock,
    missing_temp_directory_does_not_break_a_worker,
    hidden_variable_is_not_inherited,
    cancellation_kills_the_command_and_removes_its_files,
    worker_exit_is_reported_and_the_pool_recovers,
    wait_on_own_socket_is_a_deadlock,
    cargo_test_runs_under_the_sandboxed_runner,
];

fn isolation_none_enforces_and_traces_nothing() {
    let fixture = Fixture::with_isolation(Isolation::None);
    assert!(!fixture.pool.capabilities().sandbox && !fixture.can_trace());
    assert_eq!(fixture.run_steps(Some(&fixture.create_policy()), &["unlink outside/file"]), (vec![0], None));
}

fn nested_pool_falls_back_to_landlock() {
    let fixture = Fixture::new();
    fixture.assert_allowed(&fixture.create_policy(), &["assert-nested-pool-uses-landlock"]);
}

fn missing_temp_directory_does_not_break_a_worker() {
    let (fixture, original) = (Fixture::new(), std::env::temp_dir());
    // SAFETY: the tests run on one thread. The worker starts with the first request, and inherits the variable.
    unsafe { std::env::set_var("TMPDIR", fixture.root.join("absent")) };
    let result =
        fixture.pool.run_tests(&fixture.create_request(Some(&fixture.create_policy()), &["write $TMPDIR/file"]));
    // SAFETY: as above.
    unsafe { std::env::set_var("TMPDIR", original) };
    assert_eq!(result.unwrap().process.output, "0\n");
}

fn hidden_variable_is_not_inherited() {
    assert_eq!(Fixture::new().run_steps(None, &["get-variable PATH", "get-variable HOME"]).0, [0, -1]);
}

fn cancellation_kills_the_command_and_removes_its_files() {
    let fixture = Fixture::new();
    let policy = SandboxPolicy { allow_create: true, ..fixture.create_policy() };
    let (request, marker) =
        (fixture.create_request(Some(&policy), &["write outside/new", "sleep"]), fixture.root.join("outside/new"));
    let start_time = Instant::now();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| fixture.pool.run_tests(&request));
        while !marker.exists() && !run.is_finished() {
            std::thread::sleep(Duration::from_millis(5));
        }
        fixture.cancel.cancel();
        assert_eq!(run.join().unwrap().unwrap_err(), Diagnostic::interrupted());
    });
    assert_eq!(fixture.pool.run_tests(&request).unwrap_err(), Diagnostic::interrupted());
    drop(fixture.pool);
    assert!(!marker.exists() && start_time.elapsed() < Duration::from_secs(30));
}

fn worker_exit_is_reported_and_the_pool_recovers() {
    let fixture = Fixture::with_isolation(Isolation::None);
    let arguments = vec!["-c".into(), "rmdir \"$TMPDIR\"; kill -9 $PPID".into()];
    let invocation =
        Invocation { program: "sh".into(), arguments, directory: fixture.root.clone(), ..Invocation::default() };
    let request = TestRequest { invocation, sandbox: Some(SandboxPolicy::default()), ..TestRequest::default() };
    let message = fixture.pool.run_tests(&request).unwrap_err().message;
    assert!(message.starts_with("worker process ") && message.ends_with("(SIGKILL)) while running `sh`"), "{message}");
    assert_eq!(fixture.run_steps(None, &["read outside/file"]).0, [0]);
}

fn wait_on_own_socket_is_a_deadlock() {
    let fixture = Fixture::new();
    let request = TestRequest {
        hang_detection: Some(HangDetection::default()),
        ..fixture.create_request(Some(&fixture.create_policy()), &["block-on-own-socket"])
    };
    assert_eq!(fixture.pool.run_tests(&request).unwrap().process.termination, Termination::Hung);
}

fn cargo_test_runs_under_the_sandboxed_runner() {
    let fixture = Fixture::new();
    let package = fixture.root.join("work/inside");
    std::fs::write(package.join("Cargo.toml"), "[package]\nname = \"demo\"\n[lib]\npath = \"lib.rs\"\n[workspace]")
        .unwrap();
    let source = "#[test] fn remove_file() { std::fs::remove_file(\"../../outside/file\").unwrap_err(); }";
    std::fs::write(package.join("lib.rs"), source).unwrap();
    let arguments = vec!["test".into(), "--offline".into(), "--target-dir=target".into()];
    let mut invocation =
        Invocation { program: env!("CARGO").into(), arguments, directory: package, ..Invocation::default() };
    invocation.set_variable("RUSTC_WRAPPER", "");
    let request = TestRequest { invocation, sandbox: Some(fixture.create_policy()), ..TestRequest::default() };
    let process = fixture.pool.run_tests(&request).unwrap().process;
    assert!(process.is_success() && process.output.contains("1 passed"), "{process:?}");
}
