//! The compiler that cargo uses for the workspace, and the cargo configuration that affects builds and tests.

use crate::cargo_config::{CargoConfig, PatchPaths, collect_patch_paths, create_config_error};
use crate::files;
use crate::workspace::Workspace;
use camino::Utf8PathBuf;
use cargo_config2::EnvConfigValue;
use faultseed_model::{CargoSelection, Diagnostic, Digest};
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The oldest minor version of Rust that compiles the runtime and supports the cargo flags in use.
const MIN_MINOR_VERSION: u32 = 71;

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub(crate) rustc: PathBuf,
    pub(crate) rustdoc: Option<PathBuf>,
    /// The user's `RUSTC_WRAPPER`, such as sccache.
    pub(crate) rustc_wrapper: Option<PathBuf>,
    /// The output of `rustc -vV`.
    pub(crate) version: String,
    pub(crate) minor_version: u32,
    pub(crate) host: String,
    /// The value of `--target` or `build.target`.
    pub(crate) target: Option<String>,
    /// The user's target runner and its arguments. Empty if none is configured.
    pub runner: Vec<String>,
    /// The runner for the tests of proc macros, which are always built for `host`.
    pub(crate) host_runner: Vec<String>,
    /// The `cfg` options that all crates share, in the format of `rustc --print=cfg`.
    pub(crate) cfg: BTreeSet<String>,
    /// The `[env]` table, with relative paths resolved.
    pub(crate) variables: BTreeMap<String, EnvConfigValue>,
    /// The `[patch]` paths of the configuration files, relative to the workspace root.
    pub(crate) patch_paths: PatchPaths,
    /// The value of `build.jobs`. A negative value is subtracted from the number of cores.
    configured_jobs: Option<i32>,
    /// The value for cargo's `--jobs`, if it is lower than cargo's own.
    pub(crate) job_limit: Option<NonZeroUsize>,
    pub sysroot: Utf8PathBuf,
    pub cargo_home: Option<Utf8PathBuf>,
    /// The hash of the compiler version and of the configuration that affects builds and tests.
    pub digest: Digest,
}

/// The part of a [`Toolchain`] that does not depend on the workspace, and can be queried during `cargo metadata`.
pub struct Compiler {
    config: CargoConfig,
    rustc: PathBuf,
    version: String,
    /// The result of [`query_sysroot_and_cfg`] with no flags, which applies to most workspaces.
    default_sysroot_and_cfg: Result<String, Diagnostic>,
}

impl Compiler {
    pub fn find() -> Result<Compiler, Diagnostic> {
        let config = CargoConfig::load(&files::get_current_directory()?)?;
        let rustc = config.resolved.build.rustc.clone().or_else(find_rustup_rustc).unwrap_or_else(|| "rustc".into());
        let (version, default_sysroot_and_cfg) = std::thread::scope(|scope| {
            let query = scope.spawn(|| query_sysroot_and_cfg(&rustc, &[]));
            (run_rustc(Command::new(&rustc).arg("-vV")), query.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        Ok(Compiler { config, rustc, version: version?, default_sysroot_and_cfg })
    }
}

impl Toolchain {
    pub fn new(compiler: Compiler, workspace: &Workspace, selection: &CargoSelection) -> Result<Toolchain, Diagnostic> {
        let Compiler { config: cargo_config, rustc, version, default_sysroot_and_cfg } = compiler;
        let config = &cargo_config.resolved;
        let get_field = |prefix: &str| version.lines().find_map(|line| line.strip_prefix(prefix)).unwrap_or_default();
        let minor_version = get_field("release: 1.").split('.').next().and_then(|minor| minor.parse().ok());
        let minor_version = minor_version.unwrap_or(u32::MAX);
        if minor_version < MIN_MINOR_VERSION {
            return Err(Diagnostic::cannot_run(format!("this workspace builds with Rust {}", get_field("release: ")))
                .help(format!("faultseed needs 1.{MIN_MINOR_VERSION} or later: try `cargo +stable faultseed`")));
        }
        let host = get_field("host: ").to_owned();

        let target_flags = selection.flags.iter().filter_map(|flag| flag.strip_prefix("--target="));
        let target = match config.build_target_for_cli(target_flags).map_err(create_config_error)?.as_slice() {
            [] => None,
            [target] if target == "host-tuple" => Some(host.clone()),
            [target] => Some(target.clone()),
            targets => {
                return Err(Diagnostic::usage(format!("several targets are configured: {}", targets.join(", ")))
                    .help("select one with `--target`"));
            }
        };
        let triple = target.as_deref().unwrap_or(&host);
        let rustflags = config.rustflags(triple).map_err(create_config_error)?.unwrap_or_default().flags;
        let rustdocflags = config.rustdocflags(triple).map_err(create_config_error)?.unwrap_or_default().flags;
        let (runner, host_runner) = (cargo_config.resolve_runner(triple)?, cargo_config.resolve_runner(&host)?);

        let flags: Vec<String> =
            target.iter().map(|target| format!("--target={target}")).chain(rustflags.clone()).collect();
        let output = if flags.is_empty() { default_sysroot_and_cfg } else { query_sysroot_and_cfg(&rustc, &flags) }?;
        let (sysroot, cfg) = output.split_once('\n').unwrap_or_default();
        if !cfg.lines().any(|option| option == "unix" || option == "windows") {
            return Err(Diagnostic::cannot_run(format!(
                "target {triple} is unsupported: it is neither Unix nor Windows"
            ))
            .help(format!("pass `--target {host}` to test on this machine")));
        }

        // The files also define profiles and `[env]`. Their paths are not hashed, so the digest survives a move.
        let config_texts = cargo_config.files.iter().map(|file| file.text.clone());
        let settings =
            [version.clone(), cfg.to_owned()].into_iter().chain(rustflags).chain(rustdocflags).chain(runner.clone());
        let mut patch_paths = collect_patch_paths(&cargo_config.files);
        patch_paths.values_mut().for_each(|path| *path = files::to_relative_path(path, workspace.root()));
        Ok(Toolchain {
            digest: Digest::from_parts(settings.chain(config_texts)),
            rustdoc: config.build.rustdoc.clone(),
            rustc_wrapper: config.build.rustc_wrapper.clone(),
            cfg: cfg.lines().map(str::to_owned).collect(),
            variables: config.env.clone(),
            configured_jobs: config.build.jobs,
            job_limit: None,
            sysroot: sysroot.into(),
            patch_paths,
            cargo_home: cargo_config.cargo_home.clone(),
            rustc,
            version,
            minor_version,
            host,
            target,
            runner,
            host_runner,
        })
    }

    /// Makes each cargo command run at most `limit` jobs. A lower setting of cargo still applies.
    pub fn with_job_limit(self, limit: Option<NonZeroUsize>) -> Toolchain {
        let core_count = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let cargo_job_count = match self.configured_jobs {
            Some(jobs @ 1..) => jobs as usize,
            jobs => core_count.saturating_add_signed(jobs.unwrap_or(0) as isize),
        };
        Toolchain { job_limit: limit.filter(|limit| limit.get() < cargo_job_count), ..self }
    }

    /// Returns the value that cargo gives the variable `name` in a test, from the environment or the `[env]` table.
    pub(crate) fn resolve_variable(&self, name: &str) -> Option<String> {
        let inherited = std::env::var(name).ok();
        let configured = self.variables.get(name).filter(|variable| variable.force || inherited.is_none());
        configured.map(|variable| variable.value.to_string_lossy().into_owned()).or(inherited)
    }

    /// The target triple of the test binaries.
    pub(crate) fn triple(&self) -> &str {
        self.target.as_deref().unwrap_or(&self.host)
    }
}

/// Returns the sysroot on the first line, followed by one `cfg` option per line.
fn query_sysroot_and_cfg(rustc: &Path, flags: &[String]) -> Result<String, Diagnostic> {
    run_rustc(Command::new(rustc).args(["--print=sysroot", "--print=cfg"]).args(flags))
}

/// Finds the rustc in the directory of `$CARGO`, which starts faster than rustup's proxy.
fn find_rustup_rustc() -> Option<PathBuf> {
    std::env::var_os("RUSTUP_TOOLCHAIN")?;
    let cargo = std::env::var_os("CARGO")?;
    Some(Path::new(&cargo).with_file_name("rustc")).filter(|rustc| rustc.is_file())
}

/// Runs `rustc` and returns its standard output.
pub(crate) fn run_rustc(rustc: &mut Command) -> Result<String, Diagnostic> {
    tracing::debug!(command = ?rustc, "running rustc");
    let create_error =
        |cause: String| Diagnostic::cannot_run("rustc failed").cause(cause).help("make `cargo test` work first");
    let output = rustc.output().map_err(|error| create_error(error.to_string()))?;
    if !output.status.success() {
        return Err(create_error(String::from_utf8_lossy(&output.stderr).into_owned()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
