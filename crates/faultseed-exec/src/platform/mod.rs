//! Platform-specific code. Every platform exports the same items, and Linux adds `ForkServer`.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(all(unix, not(target_os = "linux")))]
mod macos;
#[cfg(not(target_os = "linux"))]
mod no_sandbox;
mod process_state;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use linux::{ForkServer, Process, Sandbox, create_output_file, detect_mechanisms, initialize_worker};
#[cfg(all(unix, not(target_os = "linux")))]
pub use macos::{Process, create_output_file, initialize_worker};
#[cfg(not(target_os = "linux"))]
pub use no_sandbox::{Sandbox, detect_mechanisms};
pub use process_state::HangQuery;
#[cfg(unix)]
pub use unix::set_new_process_group;
#[cfg(windows)]
pub use windows::{Process, create_output_file, initialize_worker, set_new_process_group};
