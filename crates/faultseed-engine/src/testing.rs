//! A fake executor and a fake clock, for testing the policies without starting a process.

use crate::baseline::{Baseline, BaselineOptions, run_baseline};
use crate::clock::Clock;
use crate::config::{TestConfig, TestFilter};
use crate::evaluate::evaluator::{EvaluationOptions, EvaluationOutput, evaluate_faults};
use crate::evaluate::result::FaultInput;
use crate::inputs::InputHasher;
use crate::layout::BuildLayout;
use crate::optimization::OptimizationSet;
use crate::parallel::lock;
use crate::policy::cache_validity::PreviousVerdict;
use crate::policy::sandbox::SandboxPaths;
use crate::runner::{RunnerConfig, SharedFiles, TestRunner};
use camino::Utf8PathBuf;
use faultseed_exec::{
    Capabilities, Executor, Isolation, Operation, Recording, Refusal, RefusalTarget, StateKey, StateValue, TestRequest,
    TestResult, Trace,
};
use faultseed_model::event::{Event, EventSink};
use faultseed_model::launch::{Harness, Invocation, ProcessOutput, Termination, TestBinary};
use faultseed_model::seeding::{Infection, InsertionKey, InstrumentedFault, Slot, Switch};
use faultseed_model::{CargoSelection, Diagnostic, Digest, FaultId, Redactor, Test, TestKind};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub const SECRET: &str = "hunter22";

pub fn create_fault(slot: u32, infection: Infection) -> InstrumentedFault {
    let (id, key) = (FaultId(Digest(slot.into())), InsertionKey(Digest(0)));
    InstrumentedFault { id, switch: Switch { slot: Slot(slot), arm: 1 }, infection, arm: key, switch_site: key }
}

/// One execution of one test.
pub struct TestCall<'run> {
    pub name: &'run str,
    /// The index of the active fault.
    pub fault: Option<u32>,
    pub is_baseline: bool,
    /// The number of earlier executions of this test with the same values of `fault` and `is_baseline`.
    pub repeat_count: usize,
    pub request: &'run TestRequest,
    /// The value of the one static, as earlier tests in the same process left it.
    pub static_value: Option<u64>,
}

pub enum Behavior {
    Pass,
    Fail(&'static str),
    /// Passes after this long, unless it times out.
    Sleep(Duration),
    /// Passes, and leaves this value in the static.
    SetStatic(u64),
    /// Passes, although the sandbox refuses to remove this path.
    Refuse(&'static str),
    /// The run is cancelled while the test executes.
    Cancel,
}

/// Simulates one libtest binary in which every test reaches every fault. Its clock advances only while tests run.
pub struct FakeSuite {
    pub capabilities: Capabilities,
    pub optimizations: OptimizationSet,
    pub budget: Option<Duration>,
    pub previous_verdicts: Vec<PreviousVerdict>,
    /// The hash of the one function, which contains all faults.
    pub function_hash: Digest,
    pub requests: Mutex<Vec<TestRequest>>,
    names: &'static [&'static str],
    fault_count: u32,
    script: fn(&TestCall<'_>) -> Behavior,
    calls: Mutex<Vec<(String, Option<u32>, bool)>>,
    now: Mutex<Instant>,
}

impl FakeSuite {
    pub fn new(names: &'static [&'static str], fault_count: u32, script: fn(&TestCall<'_>) -> Behavior) -> FakeSuite {
        FakeSuite {
            capabilities: Capabilities { sandbox: true, tracing: true, fork_server: true },
            optimizations: OptimizationSet::default(),
            budget: None,
            previous_verdicts: Vec::new(),
            function_hash: Digest(1),
            requests: Mutex::default(),
            names,
            fault_count,
            script,
            calls: Mutex::default(),
            now: Mutex::new(Instant::now()),
        }
    }

    /// Runs the baseline, and evaluates all faults.
    pub fn evaluate_all(&self) -> (Baseline, EvaluationOutput) {
        let tests = TestConfig {
            job_count: 1,
            doctests: false,
            timeout: None,
            memory_bytes: None,
            writable_paths: Vec::new(),
            filter: Box::new(NoFilter),
            optimizations: self.optimizations.clone(),
            isolation: Isolation::Auto,
        };
        let config = RunnerConfig {
            executor: self,
            tests: &tests,
            selection: &CargoSelection::default(),
            redactor: &Redactor::new([("API_KEY".to_owned(), SECRET.to_owned())]),
            sandbox_paths: SandboxPaths::default(),
            shared_memory_directory: "".into(),
            copy_root: "".into(),
            shared_files: self,
            input_hasher: &InputHasher::default(),
            has_target_runner: false,
            may_exit: false,
        };
        let (package, target, invocation) = ("demo".into(), "--lib".into(), Invocation::default());
        let binaries = [TestBinary { package, target, kind: TestKind::Unit, harness: Harness::Libtest, invocation }];
        let layout = BuildLayout {
            slot_count: self.fault_count,

            functions: vec![(Slot(0), self.function_hash)],
            faults: (0..self.fault_count).map(|slot| create_fault(slot, Infection::Always)).collect(),
            ..BuildLayout::default()
        };
        let runner = TestRunner::new(config, &binaries, &layout);
        let mut baseline = run_baseline(&runner, &BaselineOptions { coverage_only: false, events: self }).unwrap();

        let create_input = |fault| FaultInput {
            fault,
            previous: self.previous_verdicts.get(fault).cloned(),
            low_priority_tests: Vec::new(),
        };
        let inputs = Vec::from_iter((0..layout.faults.len()).map(create_input));
        let deadline = self.budget.map(|budget| self.now() + budget);
        let options = EvaluationOptions { clock: self, deadline, rebuild_time: None };
        let output = evaluate_faults(&runner, &mut baseline, &inputs, options, &|_, _| {}).unwrap();
        (baseline, output)
    }

    fn call_test(&self, name: &str, request: &TestRequest, static_value: Option<u64>) -> Behavior {
        let fault =
            if let Recording::Reach(switch) = request.recording { switch.map(|switch| switch.slot.0) } else { None };
        let is_baseline = request.recording == Recording::Counts;
        let (key, mut calls) = ((name.to_owned(), fault, is_baseline), lock(&self.calls));
        let repeat_count = calls.iter().filter(|call| **call == key).count();
        calls.push(key);
        (self.script)(&TestCall { name, fault, is_baseline, repeat_count, request, static_value })
    }
}

impl Executor for FakeSuite {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn run_tests(&self, request: &TestRequest) -> Result<TestResult, Diagnostic> {
        lock(&self.requests).push(request.clone());
        let arguments = &request.invocation.arguments;
        let names = Vec::from_iter(arguments.iter().skip_while(|argument| *argument != "--exact").skip(1));
        let (mut output, mut reports) = (String::new(), String::new());
        let (mut elapsed, mut termination) = (Duration::from_millis(1), Termination::Exited(0));
        let (mut static_value, mut refusals) = (None, Vec::new());
        if arguments.last().is_some_and(|argument| argument == "--list") {
            output.extend(self.names.iter().map(|name| format!("{name}: test\n")));
        }
        for name in &names {
            output += &format!("test {name} ... ");
            match self.call_test(name, request, static_value) {
                Behavior::Cancel => return Err(Diagnostic::interrupted()),
                Behavior::Sleep(time) if request.limits.timeout.is_some_and(|timeout| elapsed + time > timeout) => {
                    (elapsed, termination) = (request.limits.timeout.unwrap(), Termination::TimedOut);
                    break;
                }
                Behavior::Sleep(time) => (elapsed, output) = (elapsed + time, output + "ok\n"),
                Behavior::SetStatic(value) => (static_value, output) = (Some(value), output + "ok\n"),
                Behavior::Refuse(path) => {
                    refusals.push(Refusal { operation: Operation::Remove, target: RefusalTarget::Path(path.into()) });
                    output += "ok\n";
                }
                Behavior::Pass => output += "ok\n",
                Behavior::Fail(message) => {
                    (termination, output) = (Termination::Exited(101), output + "FAILED\n");
                    reports += &format!("\n---- {name} stdout ----\n{message}\n");
                }
            }
        }
        match termination {
            Termination::Exited(0) => output += &format!("\ntest result: ok. {} passed; 0 failed", names.len()),
            Termination::Exited(_) => output += &format!("{reports}\nfailures:\n\ntest result: FAILED."),
            _ => {}
        }
        *lock(&self.now) += elapsed;
        Ok(TestResult {
            process: ProcessOutput { termination, output, elapsed },
            slots: (0..self.fault_count).collect(),
            hit_counts: vec![names.len() as u64; self.fault_count as usize],
            ran_in_test_process: true,
            is_attached: true,
            trace: self.capabilities.tracing.then(|| Trace { refusals, is_complete: true, ..Trace::default() }),
            changed_state: Some(BTreeMap::from_iter(
                static_value
                    .map(|value| (StateKey::Static(0), StateValue { hash: Digest(value), has_pointers: false })),
            )),
            ..TestResult::default()
        })
    }
}

impl SharedFiles for FakeSuite {
    fn list_changes(&self) -> Result<Vec<Utf8PathBuf>, Diagnostic> {
        Ok(Vec::new())
    }

    fn restore_files(&self) -> Result<(), Diagnostic> {
        Ok(())
    }
}

impl Clock for FakeSuite {
    fn now(&self) -> Instant {
        *lock(&self.now)
    }
}

impl EventSink for FakeSuite {
    fn emit(&self, _: Event<'_>) {}
}

struct NoFilter;

impl TestFilter for NoFilter {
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
