//! The resources of one call of the engine.

use crate::cache::CacheFile;
use crate::clock::{Clock, SystemClock};
use crate::inputs::resolve_symlinks;
use crate::policy::sandbox::SandboxPaths;
use crate::reporter::Reporter;
use crate::request::Project;

use camino::{Utf8Path, Utf8PathBuf};
use faultseed_build::WorkDirectory;
use faultseed_exec::{CancelToken, Executor, WorkerPool};
use faultseed_model::Redactor;
use faultseed_model::event::{Event, EventSink};
use std::collections::BTreeSet;
use std::time::Instant;

pub struct Session<'run> {
    pub project: &'run Project,
    pub work_directory: WorkDirectory,
    pub pool: WorkerPool,
    pub cancel: &'run CancelToken,
    pub clock: &'run dyn Clock,
    pub reporter: Reporter<'run>,
    pub redactor: Redactor,
    /// The members whose code runs during the build.
    pub compile_time_packages: BTreeSet<String>,
}

impl<'run> Session<'run> {
    pub fn new(
        project: &'run Project,
        started: Instant,
        events: &'run dyn EventSink,
        cancel: &'run CancelToken,
    ) -> Self {
        let tests = &project.tests;
        tracing::info!(tool = project.tool_id, packages = ?project.selection.packages, flags = ?project.selection.flags, "started");
        tracing::info!(tests.job_count, ?tests.timeout, ?tests.memory_bytes, ?tests.optimizations, "test settings");
        let work_directory = WorkDirectory::from_workspace(&project.workspace);
        let pool = WorkerPool::new(
            tests.job_count,
            project.hidden_variables.clone(),
            tests.isolation,
            work_directory.home(),
            cancel,
        );
        let capabilities = pool.capabilities();
        tracing::info!(?capabilities, "platform");
        if !capabilities.tracing {
            events.emit(Event::TracingUnavailable { has_sandbox: capabilities.sandbox });
        }
        Session {
            project,
            work_directory,
            pool,
            cancel,
            clock: &SystemClock,
            reporter: Reporter::new(events, &SystemClock, started),
            redactor: Redactor::from_environment(),
            compile_time_packages: project.workspace.compile_time_packages(&project.selection),
        }
    }

    pub fn get_cache_file(&self, name: &str) -> CacheFile {
        CacheFile::new(&self.work_directory.cache(), name, &self.project.selection)
    }

    pub fn list_cargo_files(&self) -> Vec<Utf8PathBuf> {
        let names = [".package-cache", ".package-cache-mutate", ".global-cache", ".global-cache-journal"];
        self.project.toolchain.cargo_home.iter().flat_map(|home| names.map(|name| home.join(name))).collect()
    }

    /// `restored` are the directories that are restored after a test that may write to them.
    pub fn get_sandbox_paths(&self, restored: Vec<Utf8PathBuf>, build_directory: &Utf8Path) -> SandboxPaths {
        let home = std::env::home_dir().and_then(|home| Utf8PathBuf::try_from(home).ok()).unwrap_or_default();
        let resolve_path = |path: &Utf8PathBuf| match path.strip_prefix("~") {
            Ok(relative) => home.join(relative),
            Err(_) => self.project.workspace.root().join(path),
        };
        let user_temp = Utf8PathBuf::try_from(std::env::temp_dir()).ok();
        let temp_directories = ["/tmp", "/var/tmp", "/dev/shm"].map(Utf8PathBuf::from).into_iter().chain(user_temp);
        let shared = restored.into_iter().chain(self.project.tests.writable_paths.iter().map(resolve_path));
        SandboxPaths {
            shared: shared.map(|path| resolve_symlinks(&path)).collect(),
            build_directory: resolve_symlinks(build_directory),
            cargo_files: self.list_cargo_files(),
            temp_directories: temp_directories.map(|path| resolve_symlinks(&path)).collect(),
            protected: [self.project.workspace.root(), self.project.workspace.target_directory()]
                .map(resolve_symlinks)
                .into(),
        }
    }
}
