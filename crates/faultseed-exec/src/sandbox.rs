//! The access rights of a test, and the mechanisms that enforce them.

use crate::trace::Endpoint;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::PathBuf;

/// The access rights of a process and its descendants. Reads and remote connections are always allowed.
///
/// Without [`Capabilities::tracing`](crate::Capabilities::tracing), at most `writable_paths` is enforced: writes
/// elsewhere fail whatever `allow_create` is, and sockets and file attributes are unrestricted.
#[derive(Clone, Default, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct SandboxPolicy {
    /// Any change is allowed at and under these absolute paths, which need not exist. The worker adds a private temp
    /// directory and harmless devices such as `/dev/null`.
    pub writable_paths: Vec<Utf8PathBuf>,
    /// Elsewhere, the run may create entries, and change or remove the entries that it created. The worker removes
    /// those that remain.
    pub allow_create: bool,
    /// The run may bind a fixed port or an abstract Unix socket name. Ephemeral ports are always allowed.
    pub allow_fixed_ports: bool,
    /// The local endpoints that the run may connect or send to, besides those that it bound. `None` allows all.
    pub allowed_endpoints: Option<BTreeSet<Endpoint>>,
    /// Fills in `Trace::reads` and `Trace::variables`. If false, read-only calls are not intercepted.
    pub record_inputs: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum Isolation {
    /// Uses every mechanism that works on this system.
    #[default]
    Auto,
    /// Enforces and traces nothing. A request with a policy still gets a private temp directory.
    None,
}

/// The kernel mechanisms that were verified to work.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Mechanisms {
    pub landlock: bool,
    pub seccomp: bool,
}

/// The canonical paths that belong to one worker. Its tests may always write to them, and that is not recorded.
#[derive(Clone, Default, Debug)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct PrivatePaths {
    pub temp_directory: PathBuf,
    pub shared_memory_file: Option<PathBuf>,
}
