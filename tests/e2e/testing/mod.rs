//! End-to-end tests of `run`, `list` and `audit`.

mod assertions;
mod basics;
#[cfg(unix)]
mod build_inputs;
mod cache;
mod cache_inputs;
#[cfg(unix)]
mod cargo_configuration;
#[cfg(unix)]
mod dependency_reuse;
#[cfg(unix)]
mod dev_dependencies;
mod filtered_runs;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod fork_server;
mod hangs;
#[cfg(target_os = "linux")]
mod isolation;
mod language;
mod long_expressions;
mod macros;
mod oracle;
mod rebuilds;
#[cfg(target_os = "linux")]
mod sandbox;
mod shared_state;
#[cfg(unix)]
mod source_files;
mod test_execution;
#[cfg(target_os = "linux")]
mod test_frameworks;
mod test_selection;
#[cfg(unix)]
mod workspace_layout;
