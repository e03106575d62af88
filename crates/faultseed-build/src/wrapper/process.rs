//! Process helpers that the wrapper roles share.

use super::protocol::WrapperConfig;
use camino::{Utf8Path, Utf8PathBuf};
use std::io;
use std::process::Command;

/// Replaces this process with `command`. Where there is no `exec`, it waits for `command` and returns its exit code.
pub fn exec_command(command: &mut Command) -> io::Result<i32> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(command));
    #[cfg(not(unix))]
    Ok(command.status()?.code().unwrap_or(1))
}

/// Returns the name of the package for which cargo started this process.
pub fn get_package_name() -> String {
    std::env::var("CARGO_PKG_NAME").unwrap_or_default()
}

/// Returns the directory of the package for which cargo started this process.
pub fn get_manifest_directory() -> Utf8PathBuf {
    std::env::var("CARGO_MANIFEST_DIR").unwrap_or_default().into()
}

/// Whether cargo downloaded the current package from a registry or a git repository.
pub fn is_downloaded_package(config: &WrapperConfig) -> bool {
    is_in_download_cache(&get_manifest_directory(), config.cargo_home.as_deref())
}

pub fn is_in_download_cache(path: &Utf8Path, cargo_home: Option<&Utf8Path>) -> bool {
    cargo_home.is_some_and(|home| ["registry", "git"].iter().any(|cache| path.starts_with(home.join(cache))))
}
