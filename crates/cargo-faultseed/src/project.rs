//! Combines the workspace, its configuration and the flags into the engine's input.

use crate::config::{self, BuildSettings, Config, IsolationMode, NextestRules, TestSettings, TestTool};
use crate::job::TOKEN_VARIABLES;
use crate::{accepted, console, git};
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use faultseed_build::{Compiler, PackageChoice, Toolchain, Workspace};
use faultseed_engine::{CancelToken, Isolation, OptimizationSet, Project, TestConfig};
use faultseed_model::{CargoSelection, Diagnostic, RunRecord};
use std::collections::{BTreeSet, HashMap};
use std::thread::JoinHandle;

#[derive(Args, Clone, Default, Debug)]
#[command(next_help_heading = "As for cargo test")]
pub struct CargoArgs {
    /// Packages to test
    #[arg(long, short, value_name = "SPEC")]
    package: Vec<String>,
    /// Test all packages of the workspace
    #[arg(long, alias = "all")]
    workspace: bool,
    /// Packages to exclude from `--workspace`
    #[arg(long, value_name = "SPEC", requires = "workspace")]
    exclude: Vec<String>,
    #[command(flatten)]
    build: BuildSettings,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<Utf8PathBuf>,
}

/// Also returns the configuration, with `cargo` and `tests` applied over it.
pub fn load_project(cargo: CargoArgs, tests: TestSettings) -> Result<(Project, Config), Diagnostic> {
    let (workspace, compiler) = rayon::join(|| Workspace::load(cargo.manifest_path.as_deref()), Compiler::find);
    let workspace = workspace?;
    let mut config = Config::load(&workspace)?;
    config.cargo = cargo.build.with_defaults(config.cargo);
    config.tests = tests.with_defaults(config.tests);
    config.remarks.iter().for_each(console::print_warning);

    let (tool, targets) = (config.tests.tool.unwrap_or_default(), config.cargo.to_target_flags());
    config.tests.nextest = NextestRules::load(workspace.root(), tool, config.tests.get_job_count())?;
    config.tests.no_doctests |= tool == TestTool::Nextest || !targets.is_empty();

    let select =
        |choice| workspace.select_packages(&choice, config.cargo.to_cargo_flags(), config.tests.arguments.clone());
    let mut selection =
        select(PackageChoice { named: cargo.package, whole_workspace: cargo.workspace, excluded: cargo.exclude })?;
    if !config.tests.packages.is_empty() {
        let test_packages =
            select(PackageChoice { named: config.tests.packages.clone(), ..PackageChoice::default() })?.packages;
        let seeded_packages = selection.packages;
        let named: BTreeSet<String> = seeded_packages.iter().cloned().chain(test_packages).collect();
        selection = select(PackageChoice { named: Vec::from_iter(named), ..PackageChoice::default() })?;
        config.faults.packages = seeded_packages;
    }
    let selection = CargoSelection { targets, process_per_test: tool == TestTool::Nextest, ..selection };
    Ok((create_project(workspace, compiler?, selection, &config)?, config))
}

pub fn create_project(
    workspace: Workspace,
    compiler: Compiler,
    selection: CargoSelection,
    config: &Config,
) -> Result<Project, Diagnostic> {
    let own_files: [&Utf8Path; 3] = [config::FILE.into(), accepted::FILE.into(), config.estimate.ledger_file()];
    let tests = &config.tests;
    Ok(Project {
        toolchain: Toolchain::new(compiler, &workspace, &selection)?.with_job_limit(tests.jobs),
        own_files: own_files.iter().map(|path| workspace.root().join(path)).collect(),
        workspace,
        selection,
        tests: TestConfig {
            job_count: tests.get_job_count(),
            doctests: !tests.no_doctests,
            timeout: tests.timeout.map(|time| time.0),
            memory_bytes: tests.memory.map(|size| size.0),
            writable_paths: tests.writable.clone(),
            filter: Box::new(tests.clone()),
            isolation: if tests.isolation == Some(IsolationMode::None) { Isolation::None } else { Isolation::Auto },
            optimizations: OptimizationSet::without(tests.disable.iter().flat_map(|name| name.list_optimizations())),
        },
        hidden_variables: TOKEN_VARIABLES.iter().map(|name| (*name).to_owned()).collect(),
        tool_id: concat!(env!("CARGO_PKG_VERSION"), "+", env!("FAULTSEED_SOURCE_HASH")).into(),
    })
}

/// From here on, Ctrl-C cancels the returned token and does not end the process.
pub fn install_interrupt_handler() -> Result<CancelToken, Diagnostic> {
    let token = CancelToken::default();
    let handler_token = token.clone();
    ctrlc::set_handler(move || handler_token.cancel())
        .map_err(|error| Diagnostic::internal("cannot install the Ctrl-C handler").cause(error))?;
    Ok(token)
}

/// The commit and the churn of each file, which git reads while the engine runs.
pub struct GitInfo(JoinHandle<Option<(git::Checkout, HashMap<Utf8PathBuf, u32>)>>);

impl GitInfo {
    pub fn start_reading(workspace_root: &Utf8Path) -> GitInfo {
        let root = workspace_root.to_owned();
        GitInfo(std::thread::spawn(move || Some((git::read_checkout(&root)?, git::count_recent_commits(&root)))))
    }

    pub fn add_to_record(self, record: &mut RunRecord) {
        let Some((checkout, churn)) = self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) else {
            return;
        };
        (record.commit, record.repository_prefix) = (Some(checkout.commit), checkout.repository_prefix);
        record.files.iter_mut().for_each(|file| file.churn = Some(churn.get(&file.path).copied().unwrap_or(0)));
    }
}
