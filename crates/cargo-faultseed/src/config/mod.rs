//! Loads the settings from `faultseed.toml` or `[workspace.metadata.faultseed]`, or else from cargo-mutants'
//! configuration file. Command-line flags override them.

mod estimate;
mod filterset;
mod mutants;
mod nextest;
mod patterns;
mod settings;
mod test_tool;
mod units;

pub use estimate::{Count, EstimateArgs, EstimateConfig, GateConfig, parse_enum_name};
pub use mutants::FILE as MUTANTS_FILE;
pub use nextest::NextestRules;
pub use patterns::{NameRegex, Parsed};
pub use settings::{BuildSettings, FaultSettings, IsolationMode, TestSettings};
pub use test_tool::TestTool;
pub use units::Time;

use faultseed_build::Workspace;
use faultseed_model::Diagnostic;
use faultseed_model::files::read_text;
use faultseed_model::toml_file;
use serde::Deserialize;

pub const FILE: &str = "faultseed.toml";

/// The settings of `cargo faultseed`.
#[derive(Deserialize, Clone, Default, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Also read `.cargo/mutants.toml`; the settings in this file override it
    inherit_mutants_toml: Option<bool>,
    /// What cargo builds
    pub cargo: BuildSettings,
    /// Which faults are seeded
    pub faults: FaultSettings,
    /// Which tests run, and how
    pub tests: TestSettings,
    /// The inputs of the estimate of the remaining real faults
    pub estimate: EstimateConfig,
    /// Thresholds. A run exits with code 2 if one of them is not met
    pub gates: GateConfig,
    /// Warnings about the configuration, printed by the commands that seed faults.
    #[serde(skip)]
    pub remarks: Vec<Diagnostic>,
}

impl Config {
    pub fn load(workspace: &Workspace) -> Result<Config, Diagnostic> {
        let root = workspace.root();
        let mut config =
            Config::load_native(workspace)?.unwrap_or(Config { inherit_mutants_toml: Some(true), ..Config::default() });
        if config.inherit_mutants_toml.is_none() && root.join(MUTANTS_FILE).exists() {
            let warning =
                Diagnostic::usage(format!("`{MUTANTS_FILE}` is not read, because faultseed has its own settings"));
            config.remarks.push(warning.help("put `inherit-mutants-toml = true` or `false` before their first table"));
        }
        let inherited = if config.inherit_mutants_toml == Some(true) { mutants::load_settings(root)? } else { None };
        let Some(inherited) = inherited else { return Ok(config) };
        Ok(Config {
            cargo: config.cargo.with_defaults(inherited.cargo),
            faults: config.faults.with_defaults(inherited.faults),
            tests: config.tests.with_defaults(inherited.tests),
            remarks: Vec::from_iter(inherited.warning),
            ..config
        })
    }

    /// Loads `faultseed.toml` or the manifest's `metadata.faultseed` table. Returns `None` if neither exists.
    fn load_native(workspace: &Workspace) -> Result<Option<Config>, Diagnostic> {
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct Manifest {
            workspace: ManifestSection,
            package: ManifestSection,
        }
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct ManifestSection {
            metadata: ManifestMetadata,
        }
        #[derive(Deserialize, Default)]
        struct ManifestMetadata {
            faultseed: Option<Config>,
        }

        let path = workspace.root().join(FILE);
        match (read_text(&path)?, workspace.find_settings_table()) {
            (Some(_), Some(table)) => {
                Err(Diagnostic::usage(format!("both `{FILE}` and `[{table}.metadata.faultseed]` contain settings"))
                    .help("move them into one of the two"))
            }
            (Some(text), None) => toml_file::parse_toml(&path, &text).map(Some),
            (None, Some(_)) => {
                let path = workspace.root().join("Cargo.toml");
                let manifest: Manifest = toml_file::parse_toml(&path, &fs_err::read_to_string(&path)?)?;
                Ok(manifest.workspace.metadata.faultseed.or(manifest.package.metadata.faultseed))
            }
            (None, None) => Ok(None),
        }
    }
}
