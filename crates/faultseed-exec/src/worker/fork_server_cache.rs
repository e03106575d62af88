//! The fork servers that a worker keeps running.

use crate::platform::{ForkServer, Process, Sandbox};
use crate::request::{Recording, StartMode, TestRequest};
use faultseed_model::launch::Invocation;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::io;
use std::process::Command;
use std::time::Instant;

/// The limit for all workers together. Each server uses three process ids, and a container may have few.
const MAX_SERVER_COUNT: usize = 256;
/// When the cache is full, one miss in this many evicts an entry. Frequently run programs therefore get a server, and
/// few servers are started for a single run.
const MISSES_PER_EVICTION: u32 = 16;

pub struct ForkServerCache {
    /// Keyed by a hash of all that a forked process inherits. `None` marks a program that cannot be a fork server.
    servers: HashMap<u64, Option<ForkServer>>,
    /// The key of the server that is in use.
    current_key: u64,
    capacity: usize,
    /// The number of misses while the cache was full.
    miss_count: u32,
}

impl ForkServerCache {
    pub fn new(worker_count: usize) -> ForkServerCache {
        let capacity = MAX_SERVER_COUNT.div_ceil(worker_count.max(1));
        ForkServerCache { servers: HashMap::new(), current_key: 0, capacity, miss_count: 0 }
    }

    /// Returns the process and its start time, or `None` if `request` must be spawned.
    pub fn fork_process(
        &mut self,
        request: &TestRequest,
        sandbox: &Sandbox,
        build_command: impl FnOnce() -> io::Result<Command>,
    ) -> io::Result<Option<(Process, Instant)>> {
        if request.start_mode == StartMode::Spawn || !ForkServer::can_pass_arguments(&request.invocation) {
            return Ok(None);
        }
        let Invocation { program, environment, .. } = &request.invocation;
        let key = self.servers.hasher().hash_one((program, environment, sandbox.thread_index(), request.start_mode));
        self.current_key = key;
        let server = match self.servers.remove(&key) {
            Some(cached) => cached,
            None if self.try_reserve_entry(request) => Some(ForkServer::start(build_command()?, sandbox)?),
            None => return Ok(None),
        };
        if let Some(server) = &server {
            sandbox.add_startup_inputs(server.startup_inputs());
        }
        let forked = server.and_then(|server| Process::from_fork_server(server, &request.invocation));
        if forked.is_none() {
            // The spawned process repeats the startup.
            sandbox.take_startup_inputs();
            self.servers.insert(key, None);
        }
        Ok(forked)
    }

    fn try_reserve_entry(&mut self, request: &TestRequest) -> bool {
        if self.servers.len() >= self.capacity {
            self.miss_count += 1;
            // The baseline, which records counts, must observe each test in a forked process.
            if request.recording == Recording::Counts || self.miss_count.is_multiple_of(MISSES_PER_EVICTION) {
                let index = (self.miss_count / MISSES_PER_EVICTION) as usize % self.capacity;
                if let Some(&key) = self.servers.keys().nth(index) {
                    self.servers.remove(&key);
                }
            }
        }
        self.servers.len() < self.capacity
    }

    /// `server` must come from the last call of `fork_process`.
    pub fn return_server(&mut self, server: ForkServer) {
        self.servers.insert(self.current_key, Some(server));
    }
}
