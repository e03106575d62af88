//! Linux: syscall tracing, Landlock, fork servers, and process inspection through procfs.

mod fork_server;
mod hang;
mod landlock;
mod probe;
mod process;
mod procfs;
mod sandbox;
mod seccomp;
mod sockets;

pub use fork_server::ForkServer;
pub use probe::detect_mechanisms;
pub use process::{Process, create_output_file, initialize_worker};
pub use sandbox::Sandbox;
