//! The record of what a test run did outside its own processes.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Every path is absolute, has its symlinks resolved, and is valid UTF-8.
#[derive(Clone, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Trace {
    /// The paths that were read, executed or looked up, whether or not they exist. It omits what the run created, the
    /// private temp directory, harmless devices and `/proc/PID`. Empty without `SandboxPolicy::record_inputs`.
    pub reads: BTreeSet<(PathBuf, ReadKind)>,
    /// The names that instrumented processes passed to `getenv`. Empty without `SandboxPolicy::record_inputs`.
    pub variables: BTreeSet<String>,
    /// `variables` may be incomplete: the run executed another program, iterated over or modified its environment, did
    /// not exit normally, has no runtime, or lacked `SandboxPolicy::record_inputs`.
    pub reads_whole_environment: bool,
    /// The paths of allowed changes outside the private temp directory. A new directory stands for its contents.
    pub writes: BTreeSet<PathBuf>,
    /// The fixed ports that the run bound, and the endpoints that it addressed but had not bound.
    pub endpoints: BTreeSet<Endpoint>,
    /// The subset of `endpoints` that the run bound.
    pub bound_endpoints: BTreeSet<Endpoint>,
    /// The calls that failed with `EACCES` because of the policy, in order and without duplicates.
    pub refusals: Vec<Refusal>,
    /// False if a call could not be inspected, a path was not UTF-8, or a collection reached its size limit.
    pub is_complete: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub enum ReadKind {
    /// A file was opened or executed, or that was attempted. This implies `Metadata`.
    Content,
    /// The result of `lstat` or `readlink`. Every symlink that a lookup followed has such an entry.
    Metadata,
    /// A directory was opened, so its entries may have been listed. This implies `Metadata`.
    Listing,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub enum Endpoint {
    /// A TCP port on any address of this machine.
    Tcp(u16),
    /// A UDP port on any address of this machine.
    Udp(u16),
    Unix(PathBuf),
    /// A name in Linux's abstract socket namespace, with non-printable bytes escaped.
    AbstractUnix(String),
    Remote(SocketAddr),
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub operation: Operation,
    pub target: RefusalTarget,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum Operation {
    /// Creation of a directory entry of any type. `SandboxPolicy::allow_create` allows it.
    Create,
    /// Opening for writing, or truncation.
    Write,
    Remove,
    Rename,
    /// Creation of a hard link to the target, through which the target could be changed.
    Link,
    /// A change of mode, owner, timestamps, extended attributes or inode flags.
    SetAttributes,
    /// `SandboxPolicy::allow_fixed_ports` allows it.
    Bind,
    /// Connecting or sending. `SandboxPolicy::allowed_endpoints` allows it.
    Connect,
    /// A call whose effects cannot be traced, such as `mount` or `chroot`.
    Untraceable,
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum RefusalTarget {
    Path(PathBuf),
    Endpoint(Endpoint),
    /// The arguments of the syscall with this number could not be inspected.
    Syscall(i32),
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Endpoint::Tcp(port) => write!(formatter, "local TCP port {port}"),
            Endpoint::Udp(port) => write!(formatter, "local UDP port {port}"),
            Endpoint::Unix(path) => write!(formatter, "Unix socket `{}`", path.display()),
            Endpoint::AbstractUnix(name) => write!(formatter, "Unix socket `@{name}`"),
            Endpoint::Remote(address) => write!(formatter, "{address}"),
        }
    }
}

/// A verb phrase, such as "remove `/tmp/file`".
impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.operation {
            Operation::Create => "create",
            Operation::Write => "write to",
            Operation::Remove => "remove",
            Operation::Rename => "rename",
            Operation::Link => "create a hard link to",
            Operation::SetAttributes => "change the attributes of",
            Operation::Bind => "bind",
            Operation::Connect => "connect to",
            Operation::Untraceable => "make an untraceable change to",
        };
        match &self.target {
            RefusalTarget::Path(path) => write!(formatter, "{verb} `{}`", path.display()),
            RefusalTarget::Endpoint(endpoint) => write!(formatter, "{verb} {endpoint}"),
            RefusalTarget::Syscall(number) => write!(formatter, "{verb} an unknown target (syscall {number})"),
        }
    }
}
