//! Loads cargo's configuration, including the `include` key and the `[patch]` table, which `cargo_config2` ignores.

use crate::files;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_config2::{Config, ResolveOptions, Walk};
use faultseed_model::Diagnostic;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The path of each `[patch]` entry, keyed by registry and package name.
pub(crate) type PatchPaths = BTreeMap<(String, String), Utf8PathBuf>;

pub(crate) struct ConfigFile {
    path: Utf8PathBuf,
    pub text: String,
    table: toml::Table,
}

impl ConfigFile {
    /// Returns the directory against which cargo resolves the relative paths in this file.
    fn get_root(&self) -> &Utf8Path {
        self.path.ancestors().nth(2).unwrap_or(&self.path)
    }
}

/// Reads the files that cargo loads in `directory`, highest precedence first. Cargo itself reports invalid files.
pub(crate) fn read_config_files(directory: &Utf8Path) -> Vec<ConfigFile> {
    let mut pending: Vec<Utf8PathBuf> = Walk::new(directory.as_std_path()).flat_map(Utf8PathBuf::try_from).collect();
    pending.reverse();
    let mut config_files: Vec<ConfigFile> = Vec::new();
    while let Some(path) = pending.pop() {
        let is_new = config_files.iter().all(|file| file.path != path);
        let Some(text) = std::fs::read_to_string(&path).ok().filter(|_| is_new) else { continue };
        let table: toml::Table = text.parse().unwrap_or_default();
        // A file overrides its includes, and a later include overrides an earlier one.
        let includes = table.get("include").and_then(toml::Value::as_array).into_iter().flatten();
        let include_paths = includes.filter_map(|include| include.get("path").unwrap_or(include).as_str());
        pending.extend(include_paths.map(|include| files::resolve_parent_components(&path.with_file_name(include))));
        config_files.push(ConfigFile { path, text, table });
    }
    config_files
}

pub(crate) fn collect_patch_paths(config_files: &[ConfigFile]) -> PatchPaths {
    let mut paths = PatchPaths::new();
    for file in config_files.iter().rev() {
        for (registry, entries) in file.table.get("patch").and_then(toml::Value::as_table).into_iter().flatten() {
            for (name, entry) in entries.as_table().into_iter().flatten() {
                if let Some(path) = entry.get("path").and_then(toml::Value::as_str) {
                    let path = files::resolve_parent_components(&file.get_root().join(path));
                    paths.insert((registry.clone(), name.clone()), path);
                }
            }
        }
    }
    paths
}

pub(crate) struct CargoConfig {
    pub resolved: Config,
    pub files: Vec<ConfigFile>,
    pub cargo_home: Option<Utf8PathBuf>,
    /// Pairs of a temporary directory and the real directory that it replaced during loading, innermost first.
    substitutions: Vec<(PathBuf, PathBuf)>,
}

impl CargoConfig {
    pub fn load(directory: &Utf8Path) -> Result<CargoConfig, Diagnostic> {
        let resolved = Config::load_with_cwd(directory).map_err(create_config_error)?;
        let cargo_home = resolved.cargo_home().and_then(Utf8Path::from_path).map(Utf8Path::to_owned);
        let mut config =
            CargoConfig { resolved, files: read_config_files(directory), cargo_home, substitutions: Vec::new() };
        if config.files.iter().any(|file| file.table.contains_key("include")) {
            config.reload_with_includes(directory)?;
        }
        Ok(config)
    }

    /// `cargo_config2` merges only the files of nested directories, so each file gets one level of a temporary tree.
    fn reload_with_includes(&mut self, directory: &Utf8Path) -> Result<(), Diagnostic> {
        let temp_directory = files::create_temp_directory()?;
        let (mut level, mut substitutions) = (temp_directory.path().to_owned(), Vec::new());
        for file in self.files.iter().rev() {
            let mut table = file.table.clone();
            // The other tables are not needed, and may contain registry tokens.
            table.retain(|key, _| ["build", "target", "env"].contains(&key));
            fs_err::create_dir_all(level.join(".cargo"))?;
            fs_err::write(level.join(".cargo/config.toml"), table.to_string())?;
            substitutions.push((level.clone(), file.get_root().into()));
            level.push(".nested");
        }
        substitutions.push((level.clone(), directory.into()));
        substitutions.reverse();
        let options = ResolveOptions::default().cargo_home(None);
        let mut resolved = Config::load_with_options(level, options).map_err(create_config_error)?;
        let build = &mut resolved.build;
        let programs =
            [&mut build.rustc, &mut build.rustdoc, &mut build.rustc_wrapper, &mut build.rustc_workspace_wrapper];
        for program in programs.into_iter().flatten() {
            *program = restore_path(&substitutions, program);
        }
        for variable in resolved.env.values_mut() {
            variable.value = restore_path(&substitutions, variable.value.as_ref()).into();
        }
        (self.resolved, self.substitutions) = (resolved, substitutions);
        Ok(())
    }

    /// Returns the command line of the runner for `triple`, which is empty if none is configured.
    pub fn resolve_runner(&self, triple: &str) -> Result<Vec<String>, Diagnostic> {
        let Some(runner) = self.resolved.runner(triple).map_err(create_config_error)? else { return Ok(Vec::new()) };
        let command_line = std::iter::once(restore_path(&self.substitutions, &runner.path).into()).chain(runner.args);
        Ok(command_line.map(|argument| argument.to_string_lossy().into_owned()).collect())
    }
}

fn restore_path(substitutions: &[(PathBuf, PathBuf)], path: &Path) -> PathBuf {
    let restored =
        substitutions.iter().find_map(|(temporary, real)| Some(real.join(path.strip_prefix(temporary).ok()?)));
    restored.unwrap_or_else(|| path.into())
}

pub(crate) fn create_config_error(error: cargo_config2::Error) -> Diagnostic {
    Diagnostic::cannot_run("cannot read cargo's configuration").cause(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_are_merged_in_order_with_paths_relative_to_their_own_file() {
        let temp_directory = tempfile::tempdir().unwrap();
        let root = &Utf8Path::from_path(temp_directory.path()).unwrap().canonicalize_utf8().unwrap();
        let includes = r#"include = ["a.toml", "../../team/x/b.toml", { path = "absent.toml", optional = true }]"#;
        for (path, text) in [
            ("p/.cargo/config.toml", &*format!("{includes}\nenv.FIRST = 'main'")),
            ("p/.cargo/a.toml", "env = { FIRST = 'a', SECOND.value = 'a' }\npatch.crates-io.demo.path = 'member'"),
            ("team/x/b.toml", "env.SECOND = { value = 'data', relative = true }\ntarget.t.runner = './run --fast'"),
        ] {
            files::write_atomically(&root.join(path), text.as_bytes()).unwrap();
        }
        let config = CargoConfig::load(&root.join("p")).unwrap();
        assert_eq!(config.resolved.env["FIRST"].value, "main");
        assert_eq!(Path::new(&config.resolved.env["SECOND"].value), root.join("team/data"));
        let runner = config.resolve_runner("t").unwrap();
        assert_eq!((Utf8Path::new(&runner[0]), &*runner[1]), (&*root.join("team/run"), "--fast"));
        assert_eq!(collect_patch_paths(&config.files)[&("crates-io".into(), "demo".into())], root.join("p/member"));
    }
}
