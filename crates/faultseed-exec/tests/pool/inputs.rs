//! The recording of reads and environment variables.

use crate::fixture::Fixture;
use faultseed_exec::{Executor, ReadKind, Recording, SandboxPolicy, SlotLayout, StartMode, TestRequest, Trace};
use faultseed_runtime::shared_memory::PREFIX_VARIABLE;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;

crate::list_tests![
    reads_are_recorded_by_kind,
    executed_script_and_its_interpreter_are_recorded,
    forked_and_spawned_processes_have_the_same_trace,
    variables_are_recorded_unless_the_environment_is_iterated,
    libtest_harness_does_not_iterate_the_environment,
];

const INSTRUMENTED_SOURCE: &str = r#"fn main() {
    for argument in std::env::args().skip(1) {
        match argument.split_once(' ').unwrap_or((&argument, "")) {
            ("hit", _) => _ = __faultseed::site(1),
            ("get", name) => println!("{:?}", std::env::var(name).ok()),
            ("set", name) => std::env::set_var(name, "new"),
            ("iterate", name) => println!("{}", std::env::vars().any(|(key, _)| key == name)),
            ("execute", program) => _ = std::process::Command::new(program).status(),
            ("read", path) => _ = std::fs::read(path),
            ("unlink", path) => _ = std::fs::remove_file(path),
            ("is-forked", _) => println!("{}", std::fs::read_to_string("/proc/self/cmdline").unwrap().contains("-fork")),
            _ => std::process::abort(),
        }
    }
}
#[test] fn passes() { std::env::var(format!("COMPUTED_{}", __faultseed::site(1) + 1)).unwrap_err(); }
#[test] fn fails() { passes(); panic!(); }"#;

fn create_recording_policy(fixture: &Fixture) -> SandboxPolicy {
    SandboxPolicy { record_inputs: true, ..fixture.create_policy() }
}

/// Returns the reads under the fixture's root, with relative paths.
fn list_local_reads<'a>(fixture: &Fixture, trace: &'a Trace) -> Vec<(&'a str, ReadKind)> {
    let prefix = format!("{}/", fixture.root);
    trace.reads.iter().filter_map(|(path, kind)| Some((path.to_str()?.strip_prefix(&prefix)?, *kind))).collect()
}

/// Compiles `INSTRUMENTED_SOURCE` with the runtime, and returns a request that runs it.
fn build_instrumented_program(fixture: &Fixture, rustc_flags: &[&str]) -> TestRequest {
    let directory = fixture.root.join("work");
    for (name, text) in faultseed_runtime::SOURCES.iter().chain(&[("program.rs", INSTRUMENTED_SOURCE)]) {
        std::fs::write(directory.join(name), text).unwrap();
    }
    let run_rustc = |arguments: &[&str]| {
        let mut rustc = Command::new("rustc");
        rustc.current_dir(&directory).env(PREFIX_VARIABLE, format!("{directory}/slots/")).arg("--edition=2021");
        assert!(rustc.args(arguments).status().unwrap().success());
    };
    run_rustc(&[
        "lib.rs",
        "--crate-name=__faultseed",
        "--crate-type=rlib",
        "--cfg=faultseed_linked",
        "-Ccodegen-units=1",
        "-O",
    ]);
    run_rustc(&[&["program.rs", "--extern=__faultseed=lib__faultseed.rlib"], rustc_flags].concat());
    let mut request = fixture.create_request(Some(&create_recording_policy(fixture)), &[]);
    request.invocation.program = directory.join("program").into();
    request.invocation.set_variable("PRESENT", "value");
    request.recording = Recording::Reach(None);
    let layout = SlotLayout { directory: directory.join("slots"), slot_count: 2 };
    TestRequest { slot_layout: Some(Arc::new(layout)), ..request }
}

fn replace_arguments(request: &TestRequest, start_mode: StartMode, arguments: &[&str]) -> TestRequest {
    let mut request = TestRequest { start_mode, ..request.clone() };
    request.invocation.arguments = arguments.iter().map(|argument| (*argument).into()).collect();
    request
}

fn reads_are_recorded_by_kind() {
    let fixture = Fixture::new();
    let steps = [
        "read outside/absent/file",
        "list work/inside/exit",
        "stat outside/file",
        "in-grandchild read outside/full/entry",
        "write work/inside/new",
        "read work/inside/new",
        "read $TMPDIR/absent",
    ];
    let trace = fixture.run_steps(Some(&create_recording_policy(&fixture)), &steps).1.unwrap();
    let expected = [
        ("outside/absent/file", ReadKind::Content),
        ("outside/empty", ReadKind::Listing),
        ("outside/file", ReadKind::Metadata),
        ("outside/full/entry", ReadKind::Content),
        ("work/inside/exit", ReadKind::Metadata),
    ];
    assert_eq!((list_local_reads(&fixture, &trace), trace.is_complete), (expected.into(), true));
    assert!(!trace.reads.iter().any(|(path, _)| path.ends_with("absent") || path.ends_with("maps")), "{trace:?}");
    assert!(fixture.run_steps(Some(&fixture.create_policy()), &steps).1.unwrap().reads.is_empty());
}

fn executed_script_and_its_interpreter_are_recorded() {
    let fixture = Fixture::new();
    for (path, text) in [("outside/script", "#! outside/shell -e\n"), ("outside/shell", "#!/bin/sh\n")] {
        std::fs::write(fixture.root.join(path), text).unwrap();
        std::fs::set_permissions(fixture.root.join(path), PermissionsExt::from_mode(0o700)).unwrap();
    }
    let trace = fixture.assert_allowed(&create_recording_policy(&fixture), &["execute outside/script"]);
    for program in [fixture.root.join("outside/script").as_str(), "/bin/sh"] {
        assert!(trace.reads.contains(&(std::fs::canonicalize(program).unwrap(), ReadKind::Content)), "{program}");
    }
}

fn forked_and_spawned_processes_have_the_same_trace() {
    let fixture = Fixture::new();
    let request = build_instrumented_program(&fixture, &[]);
    let run =
        |start_mode, arguments: &[&str]| fixture.pool.run_tests(&replace_arguments(&request, start_mode, arguments));
    let arguments = ["is-forked", "hit", "read outside/file", "unlink outside/file", "get PRESENT"];
    let spawned = run(StartMode::Spawn, &arguments).unwrap();
    assert_eq!(spawned.trace.as_ref().map(|trace| trace.refusals.len()), Some(1));
    for _ in 0..2 {
        let forked = run(StartMode::Fork, &arguments).unwrap();
        assert_eq!((forked.process.output.as_str(), forked.slots), ("true\nSome(\"value\")\n", vec![1]));
        assert_eq!((forked.trace, forked.ran_in_test_process), (spawned.trace.clone(), true));
        assert!(!run(StartMode::Fork, &["read outside/other", "get OTHER"]).unwrap().ran_in_test_process);
    }
}

fn variables_are_recorded_unless_the_environment_is_iterated() {
    for rustc_flags in [&[][..], &["-Clto=fat"]] {
        let fixture = Fixture::new();
        let request = build_instrumented_program(&fixture, rustc_flags);
        for start_mode in [StartMode::Spawn, StartMode::Fork] {
            let run = |arguments: &[&str]| {
                let result = fixture.pool.run_tests(&replace_arguments(&request, start_mode, arguments)).unwrap();
                (result.process.output, result.trace.unwrap())
            };
            let (output, trace) = run(&["get PRESENT", "get PRES", "get PRESENT"]);
            assert_eq!(output, "Some(\"value\")\nNone\nSome(\"value\")\n");
            assert_eq!(Vec::from_iter(trace.variables), ["PRES", "PRESENT"]);
            assert!(!trace.reads_whole_environment);

            let long_name = format!("get {}", "X".repeat(5000));
            for (arguments, expected_output) in [
                (&["iterate PRESENT"][..], "true\n"),
                (&["set NEW", "get NEW"], "Some(\"new\")\n"),
                (&["execute /bin/true"], ""),
                (&[&long_name], "None\n"),
                (&["abort"], ""),
            ] {
                let (output, trace) = run(arguments);
                assert_eq!((output.as_str(), trace.reads_whole_environment), (expected_output, true), "{arguments:?}");
            }
        }
    }
}

fn libtest_harness_does_not_iterate_the_environment() {
    let fixture = Fixture::new();
    let request = build_instrumented_program(&fixture, &["--test"]);
    for (test, is_success) in [("passes", true), ("fails", false)] {
        let result = fixture.pool.run_tests(&replace_arguments(&request, StartMode::Fork, &[test])).unwrap();
        let trace = result.trace.unwrap();
        assert_eq!((result.process.is_success(), trace.reads_whole_environment), (is_success, false), "{trace:?}");
        assert!(trace.variables.contains("COMPUTED_1") && trace.is_complete && trace.refusals.is_empty(), "{trace:?}");
    }
}
