//! The messages between a pool and its workers. Each is one line of JSON.

use crate::request::{SlotLayout, TestRequest};
use crate::result::TestResult;
use crate::sandbox::Mechanisms;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::io;

/// The first argument that starts the tool's binary as a worker. The second is a [`WorkerConfig`] as JSON.
pub const ARGUMENT: &str = "--faultseed-worker";

#[derive(Debug, Serialize, Deserialize)]
pub struct WorkerConfig {
    pub worker_count: usize,
    pub mechanisms: Mechanisms,
    /// The fallback for temporary files.
    pub work_directory: Utf8PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WorkerRequest<'a> {
    /// Set if the layout differs from the last one that this worker received.
    pub new_layout: Option<Cow<'a, SlotLayout>>,
    /// Whether `request` has a layout. The worker keeps its shared memory across requests that have none.
    pub has_layout: bool,
    pub request: Cow<'a, TestRequest>,
}

pub type WorkerResponse = Result<TestResult, String>;

pub fn encode_line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
