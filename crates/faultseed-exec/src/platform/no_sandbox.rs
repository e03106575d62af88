//! The sandbox interface on platforms that can neither enforce a policy nor trace.

use crate::left_files::PathHistory;
use crate::sandbox::{Mechanisms, PrivatePaths, SandboxPolicy};
use crate::trace::Trace;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

pub fn detect_mechanisms(_work_directory: &Path) -> Mechanisms {
    Mechanisms::default()
}

pub struct Sandbox;

impl Sandbox {
    pub fn new(_mechanisms: Mechanisms, _private_paths: PrivatePaths) -> Sandbox {
        Sandbox
    }

    pub fn begin_run(&mut self, _policy: Option<&SandboxPolicy>) -> io::Result<()> {
        Ok(())
    }

    pub fn spawn_command(&self, mut command: Command) -> io::Result<Child> {
        command.spawn()
    }

    pub fn is_network_isolated(&self) -> bool {
        false
    }

    pub fn take_written_paths(&self) -> BTreeMap<PathBuf, PathHistory> {
        BTreeMap::new()
    }

    pub fn finish_run(&mut self) -> io::Result<Option<Trace>> {
        Ok(None)
    }

    pub fn is_cache_full(&self) -> bool {
        false
    }
}
