//! Inspects the worker's descendants through `/proc`.

use crate::sync::lock;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// Finding a test's descendants reads the status of every process on the machine, so it is rate-limited.
const SCAN_INTERVAL: Duration = Duration::from_millis(100);

/// The pids of the fork servers, the only children of a worker process that outlive a test.
pub fn lock_fork_server_pids() -> MutexGuard<'static, Vec<u32>> {
    static PIDS: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    lock(&PIDS)
}

struct ProcessStat {
    parent_pid: u32,
    memory_bytes: u64,
}

/// Reads `/proc/{pid}/{name}`. `pid` may be a thread id. Names of threads and files need not be valid UTF-8.
pub fn read_process_file(pid: u32, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{name}")).ok()?).into_owned())
}

/// Returns the value in the line of `text` that has the form `{name}: value`.
pub fn find_field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn read_stat(pid: u32) -> Option<ProcessStat> {
    let text = read_process_file(pid, "stat")?;
    // Fields are numbered as in proc_pid_stat(5), where the state is field 3.
    let fields: Vec<&str> = text.rsplit_once(") ")?.1.split(' ').collect();
    let parse_field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    let memory_bytes = parse_field(24)? * rustix::param::page_size() as u64;
    Some(ProcessStat { parent_pid: parse_field(4)? as u32, memory_bytes })
}

pub fn list_numeric_entries(directory: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = std::fs::read_dir(directory).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Returns `(pid, parent_pid)` for every process. Omitting the fork servers disconnects their idle children.
fn scan_processes() -> Vec<(u32, u32)> {
    let server_pids = lock_fork_server_pids();
    let pids = list_numeric_entries("/proc").filter(|pid| !server_pids.contains(pid));
    pids.filter_map(|pid| Some((pid, read_stat(pid)?.parent_pid))).collect()
}

/// Kills the descendants that left their process group. The worker, a subreaper, inherits each when its parent exits.
pub fn kill_orphans() {
    // Orphans are reparented to this thread, the main one. Fork servers are children of the sandbox threads.
    let own_children = WaitOptions::from_bits_retain(libc::__WNOTHREAD as u32);
    loop {
        match wait(own_children | WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => {
                let children = scan_processes().into_iter().filter(|(_, parent_pid)| *parent_pid == std::process::id());
                let killed =
                    children.filter_map(|(pid, _)| kill_process(Pid::from_raw(pid as i32)?, Signal::KILL).ok());
                // A child that has changed its user id cannot be killed, so waiting for it could block forever.
                if killed.count() == 0 {
                    return;
                }
                let _ = wait(own_children);
            }
            Err(_) => return,
        }
    }
}

/// The processes of the running test.
pub struct ProcessTree {
    root_pid: u32,
    pids: Vec<u32>,
    scan_time: Instant,
}

impl ProcessTree {
    pub fn new(root_pid: u32) -> ProcessTree {
        ProcessTree { root_pid, pids: vec![root_pid], scan_time: Instant::now() }
    }

    /// The processes at the last refresh. The first is the root process.
    pub fn pids(&self) -> &[u32] {
        &self.pids
    }

    pub fn refresh_pids(&mut self) {
        let processes = scan_processes();
        // The search also starts from the worker, which is the parent of the test's orphans.
        self.pids = vec![std::process::id(), self.root_pid];
        let mut index = 0;
        while let Some(&current) = self.pids.get(index) {
            let children = processes.iter().filter(|(pid, parent_pid)| *parent_pid == current && *pid != self.root_pid);
            self.pids.extend(children.map(|(pid, _)| pid));
            index += 1;
        }
        self.pids.remove(0);
        self.scan_time = Instant::now();
    }

    pub fn measure_memory(&mut self) -> u64 {
        if self.scan_time.elapsed() > SCAN_INTERVAL {
            self.refresh_pids();
        }
        self.pids.iter().filter_map(|pid| read_stat(*pid)).map(|stat| stat.memory_bytes).sum()
    }
}
