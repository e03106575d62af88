//! The protocol between the tool and the wrapper: one config file in, one append-only event log out.
//!
//! Both files are in a wrapper directory, next to one symlink to the tool's executable for each [`WrapperRole`]. A
//! wrapper process derives its role and its directory from `argv[0]` and reads no variable of its own, so it also works
//! under a cargo command that a test starts. The instrumented build and each uninstrumented copy have one directory.

use crate::crate_sources::{CrateSources, DeclaredFiles};
use crate::files;
use crate::runtime::RuntimeLibraries;
use crate::toolchain::Toolchain;
use crate::workspace::Workspace;
use camino::Utf8PathBuf;
use cargo_metadata::{Edition, Target};
use faultseed_model::launch::{CommandRunner, Invocation, ProcessOutput};
use faultseed_model::seeding::{InsertionKey, InsertionKind};
use faultseed_model::{CargoSelection, Diagnostic, Digest};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::env::consts::EXE_SUFFIX;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::Duration;

/// The file name of the stamp that stubs depend on. It is not a valid package name, so no member's stamp has it.
pub(crate) const STUB_STAMP: &str = ".unused";

/// Disables libtest's output capture, and with it the failure reports, unless its value is `0`.
pub(crate) const NO_CAPTURE_VARIABLE: &str = "RUST_TEST_NOCAPTURE";

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum WrapperRole {
    Rustc,
    Rustdoc,
    /// Rustdoc's `--test-builder-wrapper`.
    DoctestRustc,
    /// Cargo's target runner.
    Runner,
    /// Cargo's runner for the host, if `--target` names another triple. It runs the tests of proc macros.
    HostRunner,
    /// The child process that a merged doctest binary spawns for each doctest.
    DoctestIndex,
}

impl WrapperRole {
    pub const ALL: [WrapperRole; 6] =
        [Self::Rustc, Self::Rustdoc, Self::DoctestRustc, Self::Runner, Self::HostRunner, Self::DoctestIndex];

    pub fn to_program_name(self) -> &'static str {
        match self {
            WrapperRole::Rustc => "faultseed-rustc",
            WrapperRole::Rustdoc => "faultseed-rustdoc",
            WrapperRole::DoctestRustc => "faultseed-doctest-rustc",
            WrapperRole::Runner => "faultseed-runner",
            WrapperRole::HostRunner => "faultseed-host-runner",
            WrapperRole::DoctestIndex => "faultseed-doctest-index",
        }
    }
}

/// Which doctests rustdoc compiles into one binary.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum DoctestMerging {
    /// Those of edition 2024 and later, as under `cargo test`.
    #[default]
    RustdocDefault,
    /// Also those of editions 2018 and 2021. This breaks a few, such as doctests that assert a line number or type path.
    AllEditions,
}

impl DoctestMerging {
    /// Returns `AllEditions` if it affects a selected target.
    pub fn select_fastest(workspace: &Workspace, selection: &CargoSelection) -> DoctestMerging {
        let is_affected = |target: &Target| target.doctest && matches!(target.edition, Edition::E2018 | Edition::E2021);
        if workspace.iter_targets(selection).any(is_affected) { Self::AllEditions } else { Self::RustdocDefault }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WrapperConfig {
    /// The user's `RUSTC_WRAPPER`. It never compiles a member, because it would cache artifacts under the wrong source.
    pub rustc_wrapper: Option<PathBuf>,
    pub rustdoc: PathBuf,
    pub cargo_home: Option<Utf8PathBuf>,
    pub doctest_merging: DoctestMerging,
    /// The directories of the packages to stub: see [`crate::stubs`].
    pub stubbed_packages: BTreeSet<Utf8PathBuf>,
    /// Keep the profile's debug info for local crates and doctests. Downloaded packages are compiled without.
    pub debug_info: bool,
    /// If set, the wrapper fails with [`WrapperEvent::ImportRequired`] for a dependency that can be imported.
    pub import: Option<ImportDirectories>,
    pub mode: BuildMode,
}

impl WrapperConfig {
    pub fn new(toolchain: &Toolchain, mode: BuildMode) -> WrapperConfig {
        let sibling_rustdoc = Some(toolchain.rustc.with_file_name("rustdoc")).filter(|rustdoc| rustdoc.is_file());
        WrapperConfig {
            rustc_wrapper: toolchain.rustc_wrapper.clone(),
            rustdoc: toolchain.rustdoc.clone().or(sibling_rustdoc).unwrap_or_else(|| "rustdoc".into()),
            cargo_home: toolchain.cargo_home.clone(),
            doctest_merging: DoctestMerging::RustdocDefault,
            stubbed_packages: BTreeSet::new(),
            debug_info: false,
            import: None,
            mode,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum BuildMode {
    Instrumented(InstrumentedConfig),
    Uninstrumented(UninstrumentedConfig),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct InstrumentedConfig {
    /// False between builds, when the calling cargo was started by a test and the event log may be read-only.
    pub is_build_running: bool,
    /// The hash of the value of each variable in the tool's environment. Empty between builds.
    pub inherited_variables: BTreeMap<String, Digest>,
    pub rustc: PathBuf,
    /// The output of `rustc -vV`.
    pub rustc_version: String,
    pub work_directory: Utf8PathBuf,
    pub copy_root: Utf8PathBuf,
    pub copy_base: Utf8PathBuf,
    pub overlay_root: Utf8PathBuf,
    /// The name of each member, keyed by its directory in the copy.
    pub members: BTreeMap<Utf8PathBuf, String>,
    /// Keyed by the root of each target of the selected packages. Empty between builds.
    pub declared_files: BTreeMap<Utf8PathBuf, DeclaredFiles>,
    pub runtime: RuntimeLibraries,
    /// Link the runtime through [`crate::shared_runtime`].
    pub has_shared_runtime: bool,
    pub incremental: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UninstrumentedConfig {
    pub stub_stamp: Utf8PathBuf,
    pub const_eval_limit: bool,
    /// Changes with [`WrapperConfig::debug_info`], so that cargo recompiles the local crates.
    pub debug_info_stamp: Utf8PathBuf,
    /// The command lines of the user's runners, which the wrapper replaces and must call.
    pub runner: Vec<String>,
    pub host_runner: Vec<String>,
    pub process_per_test: bool,
    pub excluded_tests: Vec<ExcludedTest>,
}

/// Two of cargo's build directories: see [`crate::import`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ImportDirectories {
    pub source: Utf8PathBuf,
    pub destination: Utf8PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ExcludedTest {
    pub package: String,
    pub crate_name: String,
    /// Empty for a binary with `harness = false`.
    pub name: String,
}

/// One line of the event log.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WrapperEvent {
    /// An insertion was removed from the overlay because of rustc's `message`. `file` is relative to the workspace root.
    Rollback {
        key: InsertionKey,
        file: Utf8PathBuf,
        kind: InsertionKind,
        message: String,
    },
    /// After a rollback, the wrapper cannot recompile the crate because cargo has started its dependents.
    RestartRequired,
    /// The wrapper did not compile a dependency, because [`ImportDirectories::source`] has it.
    ImportRequired,
    /// No insertion explains a compile error in a member.
    UntracedError,
    /// Rustc was stopped during a long-running constant evaluation.
    ConstEvalLimit,
    /// A crate of an uninstrumented build failed to compile. `is_test` is whether rustc had `--test`.
    CompileFailure {
        package: String,
        crate_name: String,
        is_test: bool,
    },
    CrateInputs(CrateInputs),
    TestLaunch(TestLaunch),
    /// A merged doctest binary started the doctest with this index.
    DoctestIndex(String),
}

/// The output of a cargo command, and the events that the wrapper logged during it.
pub(crate) type CargoRun = (ProcessOutput, Vec<WrapperEvent>);

impl WrapperEvent {
    pub fn as_test_launch(&self) -> Option<&TestLaunch> {
        if let WrapperEvent::TestLaunch(launch) = self { Some(launch) } else { None }
    }

    pub fn as_doctest_index(&self) -> Option<&str> {
        if let WrapperEvent::DoctestIndex(index) = self { Some(index) } else { None }
    }
}

/// What the compilation of a local crate read from outside the workspace copy.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub(crate) struct CrateInputs {
    /// Identifies the compilation unit. A later event with the same path supersedes this one.
    pub dep_info_path: Utf8PathBuf,
    pub files: Vec<ExternalFile>,
    /// `None` for doctests.
    pub sources: Option<CrateSources>,
    /// The hash of `NAME=value` for each variable that the crate read.
    pub variable_hashes: BTreeSet<Digest>,
    pub output: Option<OutputHashes>,
    /// The hash of the latest artifact that differed from its predecessor although the declared inputs were equal, as
    /// when a proc macro reads a file that is not in the dep-info file.
    pub undeclared_change: Option<Digest>,
    /// Zero if the crate is not instrumented.
    pub compile_time: Duration,
}

impl CrateInputs {
    /// Returns the path of an empty file that the crate depends on. Its removal makes cargo recompile the crate.
    pub fn get_stamp_path(&self) -> Utf8PathBuf {
        self.dep_info_path.with_extension("stamp")
    }
}

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub(crate) struct ExternalFile {
    pub path: Utf8PathBuf,
    /// Identifies the file in every clone of the checkout.
    pub name: String,
    /// The hash of the version that the compiler read. `None` if the file changed during the compilation.
    pub hash: Option<Digest>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub(crate) struct OutputHashes {
    /// Covers the command line, the dependencies, and the files and variables in the dep-info file.
    pub declared_inputs: Digest,
    pub artifact: Digest,
}

/// How cargo or rustdoc would have started a test binary.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub(crate) struct TestLaunch {
    pub package: String,
    pub program: Utf8PathBuf,
    /// It was recorded by [`WrapperRole::HostRunner`].
    pub is_host: bool,
    pub directory: Utf8PathBuf,
    /// The differences from the tool's environment. `None` removes a variable.
    pub environment: BTreeMap<String, Option<String>>,
}

/// The file locks with which concurrent wrappers coordinate rollbacks.
#[derive(Clone, Copy)]
pub(crate) enum WrapperLock {
    /// Shared while rustc reads the overlay, exclusive during a bisection.
    Overlay,
    /// Exclusive during the read-modify-write of an overlay file.
    Patch,
}

pub(crate) struct WrapperDirectory {
    path: Utf8PathBuf,
}

impl WrapperDirectory {
    pub fn new(path: Utf8PathBuf) -> WrapperDirectory {
        WrapperDirectory { path }
    }

    pub fn path(&self) -> &Utf8PathBuf {
        &self.path
    }

    pub fn get_program_path(&self, role: WrapperRole) -> Utf8PathBuf {
        self.path.join(format!("{}{EXE_SUFFIX}", role.to_program_name()))
    }

    fn get_config_path(&self) -> Utf8PathBuf {
        self.path.join("config.json")
    }

    fn get_log_path(&self) -> Utf8PathBuf {
        self.path.join("events.jsonl")
    }

    fn get_lock_path(&self, lock: WrapperLock) -> Utf8PathBuf {
        self.path.join(match lock {
            WrapperLock::Overlay => "overlay.lock",
            WrapperLock::Patch => "patch.lock",
        })
    }

    /// Writes `config`, creates the symlinks and lock files, and compacts the event log. Only the latest
    /// [`CrateInputs`] of each crate remain in it, because cargo does not call the wrapper for an up-to-date crate.
    pub fn install(&self, config: &WrapperConfig) -> io::Result<()> {
        let crates = if self.get_log_path().exists() { self.read_crate_inputs()? } else { Vec::new() };
        let events: Vec<WrapperEvent> = crates.into_iter().map(WrapperEvent::CrateInputs).collect();
        files::write_if_changed(&self.get_log_path(), &serialize_events(&events)?)?;
        files::write_json(&self.get_config_path(), config)?;
        for lock in [WrapperLock::Overlay, WrapperLock::Patch] {
            files::write_if_changed(&self.get_lock_path(lock), b"")?;
        }
        let executable = std::env::current_exe()?;
        (WrapperRole::ALL.into_iter())
            .try_for_each(|role| files::create_symlink(&executable, self.get_program_path(role).as_std_path()))
    }

    /// Changes [`WrapperConfig::import`] in the installed config. Unlike `install`, it keeps all events.
    pub fn set_import(&self, import: Option<ImportDirectories>) -> io::Result<()> {
        files::write_json(&self.get_config_path(), &WrapperConfig { import, ..self.read_config()? })
    }

    /// Makes `cargo` call the wrapper in place of rustc and rustdoc.
    pub fn set_compilers(&self, cargo: &mut Invocation) {
        cargo.set_variable("RUSTC_WRAPPER", self.get_program_path(WrapperRole::Rustc));
        cargo.set_variable("RUSTDOC", self.get_program_path(WrapperRole::Rustdoc));
    }

    /// Makes `cargo` call the wrapper as its target runner. Cargo splits that setting at spaces, so it holds only the
    /// program name, and the directory is prepended to `PATH`.
    pub fn set_runner(&self, cargo: &mut Invocation, toolchain: &Toolchain) {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let directories = std::iter::once(self.path.clone().into()).chain(std::env::split_paths(&inherited));
        cargo.set_variable("PATH", std::env::join_paths(directories).unwrap_or(inherited).to_string_lossy());
        // Without a foreign target, both variables are the same and the second value applies.
        cargo.set_variable(format_runner_variable(&toolchain.host), WrapperRole::HostRunner.to_program_name());
        cargo.set_variable(format_runner_variable(toolchain.triple()), WrapperRole::Runner.to_program_name());
    }

    /// Runs `command`, and returns its output with the events that were logged while it ran.
    pub fn run_command(
        &self,
        runner: &dyn CommandRunner,
        command: &Invocation,
        timeout: Option<Duration>,
    ) -> Result<CargoRun, Diagnostic> {
        let mut log = fs_err::File::open(self.get_log_path())?;
        log.seek(SeekFrom::End(0))?;
        let output = runner.run_command(command, timeout)?;
        Ok((output, parse_events(log)?))
    }

    pub fn read_config(&self) -> io::Result<WrapperConfig> {
        files::read_json(self.get_config_path())
    }

    pub fn read_events(&self) -> io::Result<Vec<WrapperEvent>> {
        parse_events(fs_err::File::open(self.get_log_path())?)
    }

    /// Returns the latest inputs of each crate, including the crates that earlier runs compiled.
    pub fn read_crate_inputs(&self) -> io::Result<Vec<CrateInputs>> {
        let mut latest = BTreeMap::new();
        for event in self.read_events()? {
            if let WrapperEvent::CrateInputs(inputs) = event {
                latest.insert(inputs.dep_info_path.clone(), inputs);
            }
        }
        Ok(latest.into_values().collect())
    }

    /// Like [`read_crate_inputs`](Self::read_crate_inputs), without the crates that were invalidated and not recompiled.
    pub fn read_current_crate_inputs(&self) -> io::Result<Vec<CrateInputs>> {
        Ok(self.read_crate_inputs()?.into_iter().filter(|inputs| inputs.get_stamp_path().exists()).collect())
    }

    /// Appends `events` in one write, so that the lines of concurrent wrappers do not interleave.
    pub fn append_events(&self, events: &[WrapperEvent]) -> io::Result<()> {
        fs_err::OpenOptions::new().append(true).open(self.get_log_path())?.write_all(&serialize_events(events)?)
    }

    /// Opens a lock file without write access, which a sandboxed wrapper may not have.
    pub fn open_lock(&self, lock: WrapperLock) -> io::Result<File> {
        Ok(fs_err::File::open(self.get_lock_path(lock))?.into_file())
    }
}

pub(crate) fn format_runner_variable(triple: &str) -> String {
    format!("CARGO_TARGET_{}_RUNNER", triple.to_uppercase().replace(['-', '.'], "_"))
}

fn serialize_events(events: &[WrapperEvent]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for event in events {
        serde_json::to_writer(&mut bytes, event)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

/// Skips incomplete lines, which a wrapper that is still writing or was killed leaves.
fn parse_events(mut log: impl Read) -> io::Result<Vec<WrapperEvent>> {
    let mut bytes = Vec::new();
    log.read_to_end(&mut bytes)?;
    Ok(bytes.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice).collect())
}
