//! Spawns commands from permanently restricted threads, one for each distinct set of kernel rules.
//!
//! Restricting a child between `fork` and `exec` would rule out `posix_spawn`, and a full fork costs more than most tests.

use super::landlock::restrict_current_thread;
use super::seccomp::{self, HARMLESS_DEVICES, RunTracer, SharedTracer, StartupInputs, resolve_writable_path};
use crate::left_files::PathHistory;
use crate::sandbox::{Mechanisms, PrivatePaths, SandboxPolicy};
use crate::sync::lock;
use crate::trace::Trace;
use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

const MAX_THREAD_COUNT: usize = 32;

/// The part of a policy that is installed in the kernel. The supervisor applies the rest, which may differ for each run.
#[derive(Clone, PartialEq, Eq)]
struct KernelRules {
    /// `None` if Landlock does not restrict writes.
    landlock_paths: Option<Vec<PathBuf>>,
    /// The device and inode of each of `landlock_paths`, because a rule does not apply to a recreated directory.
    inodes: Vec<Option<(u64, u64)>>,
    intercepts_reads: bool,
}

struct SandboxThread {
    rules: KernelRules,
    commands: Sender<Command>,
    children: Receiver<io::Result<Child>>,
}

pub struct Sandbox {
    mechanisms: Mechanisms,
    private_paths: PrivatePaths,
    threads: Vec<SandboxThread>,
    /// The thread of the current run, or `None` if the run has no policy.
    thread_index: Option<usize>,
    tracer: SharedTracer,
}

impl Sandbox {
    pub fn new(mechanisms: Mechanisms, private_paths: PrivatePaths) -> Sandbox {
        Sandbox { mechanisms, private_paths, threads: Vec::new(), thread_index: None, tracer: SharedTracer::default() }
    }

    /// Applies `policy` to the commands that are spawned or forked until [`Sandbox::finish_run`].
    pub fn begin_run(&mut self, policy: Option<&SandboxPolicy>) -> io::Result<()> {
        self.thread_index = None;
        let Some(policy) = policy else { return Ok(()) };
        let writable_paths: Vec<PathBuf> =
            policy.writable_paths.iter().filter_map(|path| resolve_writable_path(path.as_ref())).collect();
        let rules = self.compute_rules(policy, &writable_paths);
        if self.mechanisms.seccomp {
            let has_landlock_rules = rules.landlock_paths.is_some();
            let tracer = RunTracer::new(policy, writable_paths, self.private_paths.clone(), has_landlock_rules);
            *lock(&self.tracer) = Some(tracer);
        }
        self.thread_index = self.threads.iter().position(|thread| thread.rules == rules);
        if self.thread_index.is_none() {
            self.threads.push(self.start_thread(rules)?);
            self.thread_index = Some(self.threads.len() - 1);
        }
        Ok(())
    }

    fn compute_rules(&self, policy: &SandboxPolicy, writable_paths: &[PathBuf]) -> KernelRules {
        let Mechanisms { landlock, seccomp } = self.mechanisms;
        // Landlock cannot express "only the entries that this run created".
        let landlock_paths = (landlock && !(seccomp && policy.allow_create)).then(|| {
            let mut paths = writable_paths.to_vec();
            if seccomp {
                // A denial by Landlock is unobserved, so it must allow all that the supervisor allows. That includes
                // replacing a writable path, which is a right on its parent, and writing to `/proc/self`.
                paths.iter_mut().for_each(|path| _ = path.pop());
                paths.push("/proc".into());
            }
            paths
        });
        let read_inode = |path: &PathBuf| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
        KernelRules {
            inodes: landlock_paths.iter().flatten().map(read_inode).collect(),
            landlock_paths,
            intercepts_reads: seccomp && policy.record_inputs,
        }
    }

    fn start_thread(&self, rules: KernelRules) -> io::Result<SandboxThread> {
        let (mechanisms, intercepts_reads) = (self.mechanisms, rules.intercepts_reads);
        let landlock_paths = rules.landlock_paths.clone().map(|mut paths| {
            paths.extend(HARMLESS_DEVICES.map(|device| Path::new(device).to_owned()));
            paths.push(self.private_paths.temp_directory.clone());
            paths.extend(self.private_paths.shared_memory_file.clone());
            paths
        });
        let (commands, command_receiver) = channel::<Command>();
        let (child_sender, children) = channel();
        // The supervisor starts from this thread, so that it does not inherit the restrictions.
        let listener_sender = mechanisms.seccomp.then(|| seccomp::start_supervisor(&self.tracer)).transpose()?;
        thread::Builder::new().spawn(move || {
            let restrict = || {
                if mechanisms.landlock {
                    restrict_current_thread(landlock_paths.as_deref())?;
                }
                let Some(sender) = listener_sender else { return Ok(()) };
                sender.send(seccomp::install_filter(intercepts_reads)?).map_err(io::Error::other)
            };
            match restrict() {
                Ok(()) => command_receiver.into_iter().try_for_each(|mut command| child_sender.send(command.spawn())),
                Err(error) => child_sender.send(Err(error)),
            }
        })?;
        Ok(SandboxThread { rules, commands, children })
    }

    /// Identifies the kernel rules of the current run, which a fork server passes on to its children.
    pub fn thread_index(&self) -> Option<usize> {
        self.thread_index
    }

    pub fn spawn_command(&self, mut command: Command) -> io::Result<Child> {
        let Some(index) = self.thread_index else { return command.spawn() };
        // If the thread has exited, its error is in `children`.
        let _ = self.threads[index].commands.send(command);
        self.threads[index].children.recv().map_err(io::Error::other)?
    }

    /// Removes the inputs recorded so far from the current run.
    pub fn take_startup_inputs(&self) -> StartupInputs {
        lock(&self.tracer).as_mut().map(|tracer| tracer.recorder.take_inputs()).unwrap_or_default()
    }

    pub fn add_startup_inputs(&self, inputs: &StartupInputs) {
        if let Some(tracer) = lock(&self.tracer).as_mut() {
            tracer.recorder.add_inputs(inputs);
        }
    }

    /// Whether the current run is known to have used no fixed port and no endpoint of another process.
    pub fn is_network_isolated(&self) -> bool {
        lock(&self.tracer).as_ref().is_some_and(|tracer| !tracer.recorder.has_endpoints())
    }

    pub fn take_written_paths(&self) -> BTreeMap<PathBuf, PathHistory> {
        lock(&self.tracer).as_mut().map(|tracer| std::mem::take(&mut tracer.files.written_paths)).unwrap_or_default()
    }

    /// Returns the trace, and removes the entries that the run created under `SandboxPolicy::allow_create`.
    pub fn finish_run(&mut self) -> io::Result<Option<Trace>> {
        let tracer = lock(&self.tracer).take();
        if self.tracer.is_poisoned() {
            // The test's syscalls have failed with `ENOSYS` since then, so its result is meaningless.
            return Err(io::Error::other("the syscall supervisor thread panicked"));
        }
        Ok(tracer.map(|tracer| tracer.recorder.into_trace()))
    }

    pub fn is_cache_full(&self) -> bool {
        self.threads.len() >= MAX_THREAD_COUNT
    }
}

/// Cleans up after a run that was cancelled or failed. A supervisor thread may outlive the sandbox.
impl Drop for Sandbox {
    fn drop(&mut self) {
        lock(&self.tracer).take();
    }
}
