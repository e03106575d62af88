//! One engine is cancelled, and then runs twice more in the same process.

use camino::Utf8Path;
use faultseed_build::{Compiler, PackageChoice, Toolchain, Workspace};
use faultseed_engine::{
    CancelToken, Engine, FaultFilter, FaultPlan, FaultRef, Isolation, OptimizationSet, Project, RunRequest, TestConfig,
    TestFilter,
};
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::event::{Event, EventSink};
use faultseed_model::{Completion, Test};
use faultseed_mutate::FilePlan;
use std::time::Instant;

struct SelectAll;

impl FaultFilter for SelectAll {
    fn report_unused_rules(&self, _: &FaultPlan) {}

    fn matches_fault(&self, _: FaultRef<'_>) -> bool {
        true
    }

    fn matches_function(&self, _: &FilePlan, _: &str) -> bool {
        true
    }
}

impl TestFilter for SelectAll {
    fn is_excluded(&self, _: &Test) -> bool {
        false
    }

    fn is_serial(&self, _: &Test) -> bool {
        false
    }

    fn list_exclusion_rules(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Cancels its token, if any, when evaluation starts.
struct Canceller(Option<CancelToken>);

impl EventSink for Canceller {
    fn emit(&self, event: Event<'_>) {
        if let (Event::EvaluationStarted { .. }, Some(token)) = (event, &self.0) {
            token.cancel();
        }
    }
}

fn create_project(root: &Utf8Path) -> Project {
    std::fs::write(
        root.join("Cargo.toml"),
        "[package]\nname = \"demo\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n",
    )
    .unwrap();
    std::fs::write(root.join("lib.rs"), "").unwrap();
    let workspace = Workspace::load(Some(&root.join("Cargo.toml"))).unwrap();
    let selection = workspace.select_packages(&PackageChoice::default(), Vec::new(), Vec::new()).unwrap();
    let toolchain = Toolchain::new(Compiler::find().unwrap(), &workspace, &selection).unwrap();
    let tests = TestConfig {
        job_count: 2,
        doctests: false,
        timeout: None,
        memory_bytes: None,
        writable_paths: Vec::new(),
        filter: Box::new(SelectAll),
        optimizations: OptimizationSet::default(),
        isolation: Isolation::Auto,
    };
    Project {
        workspace,
        selection,
        toolchain,
        tests,
        own_files: Vec::new(),
        hidden_variables: Vec::new(),
        tool_id: String::new(),
    }
}

fn main() {
    if let Some(exit_code) = faultseed_engine::run_as_subprocess() {
        std::process::exit(exit_code.unwrap());
    }
    if std::env::args().any(|argument| argument == "--list") {
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let root = Utf8Path::from_path(directory.path()).unwrap();
    let project = create_project(root);
    let mut engine = Engine::open(&project, &Canceller(None)).unwrap();
    let mut run_with_test = |test_body: &str, is_cancelled: bool| {
        let source = format!("pub fn add(a: u32) -> u32 {{ a + 7 }}\n#[test] fn adds() {{ {test_body}; }}\n");
        std::fs::write(root.join("lib.rs"), source).unwrap();
        let request = RunRequest {
            filter: &SelectAll,
            diff: None,
            only_missed: false,
            sample: None,
            shard: None,
            seed: 0,
            started: Instant::now(),
            budget: None,
            rebuilds: true,
            fresh: false,
            depth: CoverageDepth::Basic,
            full_matrix: false,
        };
        let token = CancelToken::default();
        let record = engine.run(&request, &Canceller(is_cancelled.then(|| token.clone())), &token).unwrap().record;
        let counts = record.count_verdicts();
        (record.completion, counts.caught > 0, counts.missed > 0)
    };
    assert_eq!(run_with_test("add(9)", true), (Completion::Interrupted, false, false));
    assert_eq!(run_with_test("add(9)", false), (Completion::Finished, false, true));
    assert_eq!(run_with_test("assert_eq!(add(9), 16)", false), (Completion::Finished, true, false));
}
