//! Tests of the state that a real libtest binary, linked with the runtime, leaves behind.

use crate::fixture::Fixture;
use crate::list_tests;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_exec::{
    Executor, Recording, SandboxPolicy, SlotLayout, StartMode, StateKey, StateValue, TestRequest, TestResult,
    contains_runtime,
};
use faultseed_model::launch::Termination;
use faultseed_model::seeding::{Slot, Switch};
use faultseed_runtime::CRATE_NAME;
use faultseed_runtime::shared_memory::PREFIX_VARIABLE;
use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Arc, LazyLock};

list_tests![
    unchanged_state_is_empty,
    changed_statics_have_the_same_hash_in_every_process,
    static_is_reported_after_failure_and_exit,
    environment_directory_and_hook_are_reported,
    unobserved_state_is_none,
    state_observation_keeps_variables_known,
    runtime_attaches_in_another_pid_namespace,
    left_files_are_hashed,
    oversized_left_file_is_incomplete,
];

const DIRECTORY: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/state");
const FAULT: Recording = Recording::Reach(Some(Switch { slot: Slot(0), arm: 1 }));

static PROGRAM: LazyLock<Utf8PathBuf> = LazyLock::new(compile_program);

fn compile_program() -> Utf8PathBuf {
    // Compiling in a private directory, followed by an atomic rename, allows concurrent test processes.
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let run_rustc = |arguments: &[&str], source: &str| {
        let mut rustc = Command::new(std::env::var("RUSTC").unwrap_or("rustc".into()));
        rustc.current_dir(&directory).env(PREFIX_VARIABLE, format!("{DIRECTORY}/")).arg("--edition=2021");
        let status = rustc.args(arguments).arg(Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join(source)).status();
        assert!(status.unwrap().success(), "cannot compile {source}");
    };
    let runtime_arguments =
        ["--crate-type=rlib", "--crate-name", CRATE_NAME, "--cfg=faultseed_linked", "-Copt-level=2"];
    run_rustc(&runtime_arguments, "../faultseed-runtime/src/lib.rs");
    run_rustc(&["--test", &format!("--extern={CRATE_NAME}=lib{CRATE_NAME}.rlib")], "tests/pool/programs/test.rs");
    let program = Utf8PathBuf::from(format!("{DIRECTORY}-program"));
    std::fs::rename(directory.path().join("test"), &program).unwrap();
    program
}

fn create_request(fixture: &Fixture, test_name: &str) -> TestRequest {
    let policy = SandboxPolicy { allow_create: true, ..fixture.create_policy() };
    let mut request = fixture.create_request(Some(&policy), &[]);
    request.invocation.program = PROGRAM.to_string();
    request.invocation.arguments = vec!["--exact".into(), test_name.into()];
    let layout = SlotLayout { directory: DIRECTORY.into(), slot_count: 1 };
    TestRequest { slot_layout: Some(Arc::new(layout)), recording: Recording::Reach(None), ..request }
}

/// Runs the test in a new worker.
fn run_test(test_name: &str, configure: impl FnOnce(&mut TestRequest)) -> TestResult {
    let fixture = Fixture::new();
    let mut request = create_request(&fixture, test_name);
    configure(&mut request);
    fixture.pool.run_tests(&request).unwrap()
}

/// Asserts that the state is equal in every start mode, and returns it.
#[track_caller]
fn observe_state(test_name: &str, exit_code: i32) -> BTreeMap<StateKey, StateValue> {
    let fixture = Fixture::new();
    let request = create_request(&fixture, test_name);
    let expected = run_test(test_name, |_| {}).changed_state.expect(test_name);
    for start_mode in [StartMode::Spawn, StartMode::Fork, StartMode::Fork, StartMode::ForkSecondServer] {
        let result = fixture.pool.run_tests(&TestRequest { start_mode, ..request.clone() }).unwrap();
        assert_eq!(result.process.termination, Termination::Exited(exit_code), "{result:?}");
        assert_eq!(result.changed_state.as_ref(), Some(&expected), "{test_name} with {start_mode:?}");
        assert!(result.is_attached && result.left_files.is_empty(), "{result:?}");
    }
    expected
}

fn unchanged_state_is_empty() {
    for (test_name, exit_code) in [("pass", 0), ("fail", 101), ("restore_state", 0), ("set_number_in_child", 0)] {
        assert_eq!(observe_state(test_name, exit_code), BTreeMap::new(), "{test_name}");
    }
    let with_backtrace = run_test("fail", |request| {
        request.invocation.environment.extend([("RUST_BACKTRACE".into(), Some("1".into()))]);
        request.invocation.arguments.push("--nocapture".into());
    });
    assert!(with_backtrace.process.output.contains("test::fail"), "{with_backtrace:?}");
    assert_eq!(with_backtrace.changed_state, Some(BTreeMap::new()));
}

fn changed_statics_have_the_same_hash_in_every_process() {
    for (test_name, has_pointers) in [("set_number", false), ("set_function", false), ("set_text", true)] {
        let state = Vec::from_iter(observe_state(test_name, 0));
        assert!(matches!(state[..], [(StateKey::Static(_), value)] if value.has_pointers == has_pointers), "{state:?}");
    }
    let original = run_test("set_number", |_| {}).changed_state.unwrap();
    let faulty = run_test("set_number", |request| request.recording = FAULT).changed_state.unwrap();
    assert!(faulty.keys().eq(original.keys()) && faulty != original, "{original:?} and {faulty:?}");
}

fn static_is_reported_after_failure_and_exit() {
    let expected = observe_state("set_number", 0);
    assert_eq!(observe_state("set_number_and_fail", 101), expected);
    assert_eq!(observe_state("set_number_and_exit", 3), expected);
}

fn environment_directory_and_hook_are_reported() {
    for (test_name, key) in [
        ("set_variable", StateKey::Environment),
        ("set_directory", StateKey::WorkingDirectory),
        ("set_hook", StateKey::PanicHook),
    ] {
        assert_eq!(Vec::from_iter(observe_state(test_name, 0).into_keys()), [key]);
    }
}

fn unobserved_state_is_none() {
    let aborted = run_test("abort", |_| {});
    assert_eq!((aborted.changed_state, aborted.is_attached), (None, true));
    assert_eq!(run_test("pass", |request| request.slot_layout = None).changed_state, None);

    let uninstrumented = Utf8PathBuf::try_from(std::env::current_exe().unwrap()).unwrap();
    assert!(contains_runtime(&PROGRAM).unwrap() && !contains_runtime(&uninstrumented).unwrap());
    let result = run_test("absent", |request| request.invocation.program = uninstrumented.into());
    assert_eq!((result.changed_state, result.is_attached), (None, false));
}

fn state_observation_keeps_variables_known() {
    let result = run_test("pass", |request| request.sandbox.as_mut().unwrap().record_inputs = true);
    assert!(result.changed_state.is_some() && !result.trace.unwrap().reads_whole_environment);
}

fn runtime_attaches_in_another_pid_namespace() {
    let options = ["--user", "--pid", "--fork"];
    if !Command::new("unshare").args(options).arg("true").output().is_ok_and(|output| output.status.success()) {
        return println!("skipped: this process cannot create a pid namespace");
    }
    let result = run_test("set_number", |request| {
        let program = std::mem::replace(&mut request.invocation.program, "unshare".into());
        request.invocation.arguments.splice(..0, options.map(String::from).into_iter().chain([program]));
    });
    assert!(result.is_attached && result.slots == [0], "{result:?}");
}

fn left_files_are_hashed() {
    let run_with = |recording| {
        let fixture = Fixture::new();
        let result = fixture.pool.run_tests(&TestRequest { recording, ..create_request(&fixture, "leave_files") });
        let result = result.unwrap();
        assert!(result.process.is_success() && !result.has_incomplete_left_files, "{result:?}");
        assert!(!fixture.root.join("outside/new").exists());
        let to_relative =
            |path: &std::path::Path| path.strip_prefix(&fixture.root).unwrap_or(path).display().to_string();
        BTreeMap::from_iter(result.left_files.iter().map(|(path, hash)| (to_relative(path), *hash)))
    };
    let (original, faulty) = (run_with(Recording::Reach(None)), run_with(FAULT));
    assert_eq!(run_with(Recording::Reach(None)), original);
    let differences = Vec::from_iter(original.iter().map(|(path, hash)| (path.as_str(), faulty[path] != *hash)));
    let expected = [
        ("$TMPDIR/new", false),
        ("$TMPDIR/new/file", true),
        ("outside/new", false),
        ("outside/new/file", true),
        ("work/inside/file", true),
        ("work/inside/full/entry", false),
    ];
    assert_eq!(differences, expected);
}

fn oversized_left_file_is_incomplete() {
    let result = run_test("leave_large_file", |_| {});
    assert!(result.has_incomplete_left_files && result.left_files.len() == 1, "{result:?}");
}
