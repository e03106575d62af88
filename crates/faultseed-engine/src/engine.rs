//! The entry points.

use crate::audit::{AuditOutcome, audit_faults};
use crate::cache::CacheFile;
use crate::coverage::run_coverage;
use crate::plan::FaultPlan;

use crate::record::{add_sources, create_record};
use crate::request::{FaultFilter, Project, RunRequest};
use crate::run::{RunOutput, run_faults};
use crate::session::Session;
use crate::stages::MODULE_CACHE_NAME;
use faultseed_build::{CompilationUnits, WorkDirectory, WorkDirectoryLock, Workspace};
use faultseed_exec::{CancelToken, worker};
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::event::{Event, EventSink};
use faultseed_model::{Diagnostic, Fault, RunRecord};
use std::io;
use std::time::{Duration, Instant};

/// Holds the lock of one workspace. Each call has its own worker processes, and reads the sources again.
pub struct Engine<'project> {
    project: &'project Project,
    _lock: WorkDirectoryLock,
}

impl<'project> Engine<'project> {
    /// Waits for any other engine in the same workspace.
    pub fn open(project: &'project Project, events: &dyn EventSink) -> Result<Engine<'project>, Diagnostic> {
        Ok(Engine { project, _lock: lock_workspace(&project.workspace, events)? })
    }

    /// Once evaluation has started, `cancel` ends the run with the verdicts so far. Before that it is an error.
    pub fn run(
        &mut self,
        request: &RunRequest<'_>,
        events: &dyn EventSink,
        cancel: &CancelToken,
    ) -> Result<RunOutput, Diagnostic> {
        let session = Session::new(self.project, request.started, events, cancel);
        let mut output = run_faults(&session, request)?;
        output.record.timings = session.reporter.finish_phases();
        Ok(output)
    }

    /// Measures every coverage criterion, with no faults. The timings count from `started`.
    pub fn measure_coverage(
        &mut self,
        filter: &dyn FaultFilter,
        started: Instant,
        events: &dyn EventSink,
        cancel: &CancelToken,
    ) -> Result<RunRecord, Diagnostic> {
        let session = Session::new(self.project, started, events, cancel);
        let record = run_coverage(&session, filter)?;
        Ok(RunRecord { timings: session.reporter.finish_phases(), ..record })
    }

    /// Runs plain `cargo test` on each of `faults`, which belong to `record`, with no optimization and no cache.
    pub fn audit_faults(
        &mut self,
        record: &RunRecord,
        faults: &[&Fault],
        events: &dyn EventSink,
        cancel: &CancelToken,
    ) -> Result<Vec<AuditOutcome>, Diagnostic> {
        audit_faults(&Session::new(self.project, Instant::now(), events, cancel), record, faults)
    }
}

/// A record of the faults that a run would seed, found without a build.
pub fn list_faults(project: &Project, filter: &dyn FaultFilter) -> Result<RunRecord, Diagnostic> {
    let Project { workspace, selection, toolchain, .. } = project;
    let module_file = CacheFile::new(&WorkDirectory::from_workspace(workspace).cache(), MODULE_CACHE_NAME, selection);
    let modules = module_file.load_value().unwrap_or_default();
    let (units, plan) = rayon::join(
        || CompilationUnits::from_metadata(workspace, selection, toolchain),
        || FaultPlan::from_sources(workspace, selection, workspace.root(), modules, CoverageDepth::Basic),
    );
    filter.report_unused_rules(&plan);
    let faults = Vec::from_iter(
        plan.iter_faults().filter(|fault| fault.planned.suppressed.is_none() && filter.matches_fault(*fault)),
    );
    let mut record = create_record(project);
    add_sources(&mut record, &plan, &units?, &faults, |_, _| {});
    Ok(record)
}

pub fn lock_workspace(workspace: &Workspace, events: &dyn EventSink) -> Result<WorkDirectoryLock, Diagnostic> {
    let directory = WorkDirectory::from_workspace(workspace);
    let mut notice = Some(Event::WaitingForLock { directory: directory.home() });
    loop {
        if let Some(lock) = directory.try_lock()? {
            return Ok(lock);
        }
        notice.take().into_iter().for_each(|event| events.emit(event));
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The engine starts its own executable as cargo's wrappers and as workers, so `main` must call this first.
/// Returns the exit code if this process is one of those.
pub fn run_as_subprocess() -> Option<io::Result<i32>> {
    let is_worker = || std::env::args_os().nth(1).is_some_and(|argument| argument == worker::ARGUMENT);
    faultseed_build::run_wrapper().or_else(|| is_worker().then(|| worker::run_worker().map(|()| 0)))
}
