//! Accumulates the trace of one run, within size limits.

use super::tracee::Response;
use crate::trace::{Endpoint, Operation, ReadKind, Refusal, RefusalTarget, Trace};
use rustix::io::Errno;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const MAX_READ_COUNT: usize = 50_000;
const MAX_WRITE_COUNT: usize = 4096;
const MAX_ENDPOINT_COUNT: usize = 1024;
const MAX_REFUSAL_COUNT: usize = 32;

/// The inputs of a fork server's startup, which belong to the trace of each of its children.
#[derive(Clone, Default, Debug)]
pub struct StartupInputs {
    /// Keyed by `OsString`, which hashes faster than a path.
    reads: HashSet<(OsString, ReadKind)>,
    /// The number of programs executed, including the test binary.
    program_count: usize,
}

pub struct Recorder {
    records_inputs: bool,
    inputs: StartupInputs,
    trace: Trace,
}

impl Recorder {
    pub fn new(records_inputs: bool) -> Recorder {
        let trace = Trace { is_complete: true, ..Trace::default() };
        Recorder { records_inputs, inputs: StartupInputs::default(), trace }
    }

    pub fn records_inputs(&self) -> bool {
        self.records_inputs
    }

    pub fn mark_incomplete(&mut self) {
        self.trace.is_complete = false;
    }

    pub fn record_read(&mut self, path: &Path, kind: ReadKind) {
        let read = (self.convert_to_utf8(path).into_os_string(), kind);
        if self.inputs.reads.len() < MAX_READ_COUNT {
            self.inputs.reads.insert(read);
        } else if !self.inputs.reads.contains(&read) {
            self.mark_incomplete();
        }
    }

    pub fn record_program(&mut self) {
        self.inputs.program_count += 1;
    }

    pub fn record_write(&mut self, path: &Path) {
        let path = self.convert_to_utf8(path);
        if self.trace.writes.len() < MAX_WRITE_COUNT {
            self.trace.writes.insert(path);
        } else if !self.trace.writes.contains(&path) {
            self.mark_incomplete();
        }
    }

    pub fn record_endpoint(&mut self, endpoint: Endpoint) {
        if self.trace.endpoints.len() < MAX_ENDPOINT_COUNT {
            self.trace.endpoints.insert(endpoint);
        } else if !self.trace.endpoints.contains(&endpoint) {
            self.mark_incomplete();
        }
    }

    pub fn record_bound_endpoint(&mut self, endpoint: Endpoint) {
        self.record_endpoint(endpoint.clone());
        if self.trace.endpoints.contains(&endpoint) {
            self.trace.bound_endpoints.insert(endpoint);
        }
    }

    pub fn has_endpoints(&self) -> bool {
        !self.trace.endpoints.is_empty()
    }

    /// Records a refusal, and returns the response to the call.
    pub fn refuse_call(&mut self, operation: Operation, target: RefusalTarget) -> Response {
        let refusal = Refusal { operation, target };
        if !self.trace.refusals.contains(&refusal) {
            self.trace.is_complete &= self.trace.refusals.len() < MAX_REFUSAL_COUNT;
            self.trace.refusals.push(refusal);
            self.trace.refusals.truncate(MAX_REFUSAL_COUNT);
        }
        Response::Fail(Errno::ACCESS)
    }

    /// JSON cannot represent other paths, so they are converted lossily and make the trace incomplete.
    pub fn convert_to_utf8(&mut self, path: &Path) -> PathBuf {
        self.trace.is_complete &= path.to_str().is_some();
        path.to_string_lossy().into_owned().into()
    }

    pub fn take_inputs(&mut self) -> StartupInputs {
        std::mem::take(&mut self.inputs)
    }

    pub fn add_inputs(&mut self, inputs: &StartupInputs) {
        self.inputs.reads.extend(inputs.reads.iter().cloned());
        self.inputs.program_count += inputs.program_count;
    }

    pub fn into_trace(self) -> Trace {
        Trace {
            reads: self.inputs.reads.into_iter().map(|(path, kind)| (path.into(), kind)).collect(),
            reads_whole_environment: !self.records_inputs || self.inputs.program_count > 1,
            ..self.trace
        }
    }
}
