//! A pool, and a directory tree for its commands.

use crate::steps;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_exec::{CancelToken, Executor, Isolation, Limits, SandboxPolicy, TestRequest, Trace, WorkerPool};
use faultseed_model::launch::Invocation;
use std::os::unix::fs::{MetadataExt, symlink};
use std::time::Duration;

pub struct Fixture {
    pub pool: WorkerPool,
    pub cancel: CancelToken,
    /// The working directory of every command.
    pub root: Utf8PathBuf,
    _directory: tempfile::TempDir,
}

impl Fixture {
    pub fn new() -> Fixture {
        Fixture::with_isolation(Isolation::Auto)
    }

    /// `work/inside` is writable and `outside` is not. Both have the same entries.
    pub fn with_isolation(isolation: Isolation) -> Fixture {
        let directory = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(directory.path()).unwrap().canonicalize_utf8().unwrap();
        for base in [root.join("work/inside"), root.join("outside")] {
            std::fs::create_dir_all(base.join("empty")).unwrap();
            std::fs::create_dir_all(base.join("full")).unwrap();
            std::fs::write(base.join("full/entry"), "kept").unwrap();
            std::fs::write(base.join("file"), "kept").unwrap();
        }
        symlink("../../outside/empty", root.join("work/inside/exit")).unwrap();
        let cancel = CancelToken::default();
        let pool = WorkerPool::new(1, vec!["HOME".into()], isolation, &root.join("work"), &cancel);
        Fixture { pool, cancel, root, _directory: directory }
    }

    pub fn can_trace(&self) -> bool {
        self.pool.capabilities().tracing
    }

    pub fn create_policy(&self) -> SandboxPolicy {
        SandboxPolicy {
            writable_paths: vec![self.root.join("work/inside")],
            allowed_endpoints: Some([].into()),
            ..SandboxPolicy::default()
        }
    }

    /// Returns a request that runs `steps` in this executable.
    pub fn create_request(&self, policy: Option<&SandboxPolicy>, steps: &[&str]) -> TestRequest {
        let invocation = Invocation {
            program: std::env::current_exe().unwrap().to_str().unwrap().into(),
            arguments: [steps::ARGUMENT].iter().chain(steps).map(|step| (*step).into()).collect(),
            directory: self.root.clone(),
            ..Invocation::default()
        };
        let limits = Limits { timeout: Some(Duration::from_secs(60)), ..Limits::default() };
        TestRequest { invocation, sandbox: policy.cloned(), limits, ..TestRequest::default() }
    }

    /// Returns the errno of each step, or 0 for success, and the trace.
    #[track_caller]
    pub fn run_steps(&self, policy: Option<&SandboxPolicy>, steps: &[&str]) -> (Vec<i32>, Option<Trace>) {
        let result = self.pool.run_tests(&self.create_request(policy, steps)).unwrap();
        assert!(result.process.is_success(), "{steps:?}: {result:?}");
        (result.process.output.lines().map(|line| line.parse().expect(line)).collect(), result.trace)
    }

    /// Asserts that every step succeeds with a complete trace and no refusal.
    #[track_caller]
    pub fn assert_allowed(&self, policy: &SandboxPolicy, steps: &[&str]) -> Trace {
        let (errors, trace) = self.run_steps(Some(policy), steps);
        let trace = trace.unwrap();
        assert_eq!((errors, &trace.refusals), (vec![0; steps.len()], &vec![]), "{steps:?}");
        assert!(trace.is_complete, "{steps:?}");
        trace
    }

    /// Asserts that only the last step fails, and that it is refused. `expected` has paths relative to the root.
    #[track_caller]
    pub fn assert_refused(&self, policy: &SandboxPolicy, steps: &[&str], expected: &str) {
        let (errors, trace) = self.run_steps(Some(policy), steps);
        let prefix = format!("{}/", self.root);
        let refusals = Vec::from_iter(trace.unwrap().refusals.iter().map(|it| it.to_string().replace(&prefix, "")));
        assert_eq!(refusals, [expected], "{steps:?}");
        assert_eq!(errors, [vec![0; steps.len() - 1], vec![libc::EACCES]].concat(), "{steps:?}");
    }

    /// Returns the path and the change time of each file under `outside`, and the path and mode of each directory.
    pub fn snapshot_outside(&self) -> Vec<String> {
        let (mut pending, mut entries) = (vec![self.root.join("outside")], Vec::new());
        while let Some(path) = pending.pop() {
            let metadata = path.symlink_metadata().unwrap();
            if metadata.is_dir() {
                entries.push(format!("{path} {:o}", metadata.mode()));
                pending.extend(path.read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path()));
            } else {
                entries.push(format!("{path} {}.{}", metadata.ctime(), metadata.ctime_nsec()));
            }
        }
        entries.sort();
        entries
    }
}
