//! Reads and extends the dep-info files that rustc writes for cargo.

use camino::{Utf8Path, Utf8PathBuf};
use std::io;

pub struct DepInfo {
    /// The absolute path of each file that rustc read.
    pub paths: Vec<Utf8PathBuf>,
    /// `NAME=value` for each variable that rustc read.
    pub variables: Vec<String>,
}

impl DepInfo {
    /// Parses the dep-info file at `dep_info_path`, whose relative paths are resolved against `base`.
    pub fn read(dep_info_path: &Utf8Path, base: &Utf8Path) -> io::Result<DepInfo> {
        let text = String::from_utf8_lossy(&fs_err::read(dep_info_path)?).into_owned();
        let paths = (text.lines().filter(|line| !line.starts_with('#')))
            .filter_map(|line| Some(base.join(line.strip_suffix(':')?.replace("\\ ", " "))));
        let variables = text.lines().filter_map(|line| line.strip_prefix("# env-dep:"));
        Ok(DepInfo { paths: paths.collect(), variables: variables.map(str::to_owned).collect() })
    }
}

/// Adds `dependency` to the first rule of the dep-info file, which is the only rule that cargo reads.
pub fn add_dependency(dep_info_path: &Utf8Path, dependency: &Utf8Path) -> io::Result<()> {
    let text = fs_err::read_to_string(dep_info_path)?;
    let (rule, other_lines) = text.split_once('\n').unwrap_or((&text, ""));
    fs_err::write(dep_info_path, format!("{rule} {}\n{other_lines}", escape_path(dependency)))
}

/// Removes the dependency on the variable `name`. Cargo would compare it with its own environment, which lacks it.
pub fn remove_variable(dep_info_path: &Utf8Path, name: &str) -> io::Result<()> {
    let (text, prefix) = (fs_err::read_to_string(dep_info_path)?, format!("# env-dep:{name}="));
    if !text.contains(&prefix) {
        return Ok(());
    }
    fs_err::write(
        dep_info_path,
        String::from_iter(text.split_inclusive('\n').filter(|line| !line.starts_with(&prefix))),
    )
}

pub fn escape_path(path: &Utf8Path) -> String {
    path.as_str().replace(' ', "\\ ")
}
