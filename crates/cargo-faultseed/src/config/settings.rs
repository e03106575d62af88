//! The config tables whose keys are also flags. A doc comment here is both the flag's help and the key's description.

use super::filterset::Filterset;
use super::nextest::NextestRules;
use super::patterns::{FileGlob, KnownOperator, NameGlob, NameRegex, Parsed};
use super::test_tool::TestTool;
use super::units::{Size, Time};
use camino::Utf8PathBuf;
use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};
use faultseed_engine::{Optimization, TestFilter};
use faultseed_model::{Diagnostic, Test};
use serde::Deserialize;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

#[derive(Args, Deserialize, Clone, Default, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BuildSettings {
    /// Features to enable, separated by commas or spaces
    #[arg(long, short = 'F', value_name = "FEATURES")]
    pub features: Vec<String>,
    /// Enable all features
    #[arg(long)]
    pub all_features: bool,
    /// Disable the default features
    #[arg(long)]
    pub no_default_features: bool,
    /// Build with this profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Build with the release profile
    #[arg(long, short, conflicts_with = "profile")]
    #[serde(skip)]
    pub release: bool,
    /// Build for this target
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Test the library. Any target flag excludes the other targets and the doctests
    #[arg(long)]
    pub lib: bool,
    /// Test the binaries
    #[arg(long)]
    pub bins: bool,
    /// Test these integration tests
    #[arg(long, value_name = "NAME")]
    pub test: Vec<String>,
    /// Test every target that has `test = true`
    #[arg(long)]
    pub tests: bool,
    /// Test every target, examples and benches too
    #[arg(long)]
    pub all_targets: bool,
    /// Fail if Cargo.lock would change
    #[arg(long)]
    pub locked: bool,
    /// Do not use the network
    #[arg(long)]
    pub offline: bool,
    /// Both locked and offline
    #[arg(long)]
    pub frozen: bool,
}

#[derive(Args, Deserialize, Clone, Default, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(next_help_heading = "Choosing faults")]
pub struct FaultSettings {
    /// Seed faults only in these files or directories. A glob with a slash starts at the workspace root
    #[arg(long = "file", short = 'f', value_name = "GLOB")]
    pub files: Vec<Parsed<FileGlob>>,
    /// Seed no faults in these files or directories
    #[arg(long = "exclude-file", value_name = "GLOB")]
    pub exclude_files: Vec<Parsed<FileGlob>>,
    /// Seed faults only in functions whose name matches this regular expression, such as `Parser::next`
    #[arg(long = "function", value_name = "REGEX")]
    pub functions: Vec<Parsed<NameRegex>>,
    /// Seed no faults in functions whose name matches this regular expression
    #[arg(long = "exclude-function", value_name = "REGEX")]
    pub exclude_functions: Vec<Parsed<NameRegex>>,
    /// Use only these mutation operators
    #[arg(long = "operator", value_name = "NAME", value_delimiter = ',')]
    pub operators: Vec<Parsed<KnownOperator>>,
    /// Do not use these mutation operators
    #[arg(long = "exclude-operator", value_name = "NAME", value_delimiter = ',')]
    pub exclude_operators: Vec<Parsed<KnownOperator>>,
    /// Seed no faults in calls of the functions and methods with these names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub skip_calls: Vec<String>,
    /// Seed only faults whose name in cargo-mutants matches this regular expression
    #[arg(long = "re", value_name = "REGEX")]
    #[serde(rename = "examine-re")]
    pub mutant_names: Vec<Parsed<NameRegex>>,
    /// Seed no faults whose name in cargo-mutants matches this regular expression
    #[arg(long = "exclude-re", value_name = "REGEX")]
    #[serde(rename = "exclude-re")]
    pub exclude_mutant_names: Vec<Parsed<NameRegex>>,
    /// The packages that get faults, if others are built only for their tests.
    #[arg(skip)]
    #[serde(skip)]
    pub packages: Vec<String>,
}

#[derive(Args, Deserialize, Clone, Default, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(next_help_heading = "Running tests")]
pub struct TestSettings {
    /// How many tests run at once, and the limit for cargo's build jobs [default: all cores]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Do not run doctests
    #[arg(long)]
    pub no_doctests: bool,
    /// The test runner whose results the verdicts reproduce. With nextest, each test has its own process and doctests do not run [default: cargo]
    #[arg(long = "test-tool", value_name = "TOOL")]
    pub tool: Option<TestTool>,
    /// Further packages whose tests run, by name or glob. They get no faults
    #[arg(id = "test_package", long = "test-package", value_name = "SPEC", value_delimiter = ',')]
    pub packages: Vec<String>,
    /// Count a test as hung after this long, such as `90s` [default: ten times the suite's duration, and 5s at least]
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Time>,
    /// Stop a test that uses this much memory [default: 2GB, or four times its peak with no fault active]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Size>,
    /// Tests to exclude, by name or glob
    #[arg(id = "exclude_test", long = "exclude-test", value_name = "NAME")]
    pub exclude: Vec<Parsed<NameGlob>>,
    /// Run only the tests in this nextest filterset
    #[arg(long, value_name = "SET")]
    pub filterset: Option<Parsed<Filterset>>,
    /// Tests that run one at a time, by name or glob
    #[arg(long = "serial-test", value_name = "NAME")]
    pub serial: Vec<Parsed<NameGlob>>,
    /// Directories that tests may write to, besides the workspace copy and their temp directory
    #[arg(long, value_name = "DIR")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub writable: Vec<Utf8PathBuf>,
    /// `none` runs tests with no sandbox and no syscall tracing, as on macOS and Windows [default: auto]
    #[arg(long, value_name = "MODE")]
    pub isolation: Option<IsolationMode>,
    /// Turn off an optimization, to find the cause of a wrong verdict
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[serde(skip)]
    pub disable: Vec<DisabledOptimization>,
    /// Arguments for the tests, as after `cargo test --`
    #[arg(last = true, value_name = "ARGS")]
    pub arguments: Vec<String>,
    #[arg(skip)]
    #[serde(skip)]
    pub nextest: NextestRules,
}

#[derive(ValueEnum, Deserialize, Clone, Copy, PartialEq, Eq, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum IsolationMode {
    Auto,
    None,
}

/// A value of `--disable`: an index into [`Optimization::ALL`], or None for `all`.
#[derive(Clone, Copy, Debug)]
pub struct DisabledOptimization(Option<usize>);

impl DisabledOptimization {
    pub fn list_optimizations(self) -> Vec<Optimization> {
        let all = Optimization::ALL.map(|(optimization, ..)| optimization);
        self.0.map_or(all.into(), |index| vec![all[index]])
    }
}

impl ValueEnum for DisabledOptimization {
    fn value_variants<'a>() -> &'a [Self] {
        static VALUES: LazyLock<Vec<DisabledOptimization>> =
            LazyLock::new(|| (0..Optimization::ALL.len()).map(Some).chain([None]).map(DisabledOptimization).collect());
        &VALUES
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self.0.map(|index| Optimization::ALL[index]) {
            Some((_, name, help)) => PossibleValue::new(name).help(help),
            None => PossibleValue::new("all").help("All of these: the slow reference"),
        })
    }
}

fn choose_list<T>(from_flags: Vec<T>, from_file: Vec<T>) -> Vec<T> {
    if from_flags.is_empty() { from_file } else { from_flags }
}

fn list_enabled_flags<const N: usize>(switches: [(&str, bool); N]) -> impl Iterator<Item = String> {
    switches.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag.to_owned())
}

impl BuildSettings {
    pub fn with_defaults(self, file: BuildSettings) -> BuildSettings {
        let targets = if self.to_target_flags().is_empty() { file.clone() } else { self.clone() };
        BuildSettings {
            features: choose_list(self.features, file.features),
            all_features: self.all_features || file.all_features,
            no_default_features: self.no_default_features || file.no_default_features,
            profile: self.release.then(|| "release".into()).or(self.profile).or(file.profile),
            release: false,
            target: self.target.or(file.target),
            locked: self.locked || file.locked,
            offline: self.offline || file.offline,
            frozen: self.frozen || file.frozen,
            ..targets
        }
    }

    /// The flags for every cargo command.
    pub fn to_cargo_flags(&self) -> Vec<String> {
        (self.features.iter().map(|features| format!("--features={features}")))
            .chain(self.profile.iter().map(|profile| format!("--profile={profile}")))
            .chain(self.target.iter().map(|target| format!("--target={target}")))
            .chain(list_enabled_flags([
                ("--all-features", self.all_features),
                ("--no-default-features", self.no_default_features),
                ("--locked", self.locked),
                ("--offline", self.offline),
                ("--frozen", self.frozen),
            ]))
            .collect()
    }

    /// The flags that choose among a package's targets.
    pub fn to_target_flags(&self) -> Vec<String> {
        let kinds =
            [("--lib", self.lib), ("--bins", self.bins), ("--tests", self.tests), ("--all-targets", self.all_targets)];
        list_enabled_flags(kinds).chain(self.test.iter().map(|name| format!("--test={name}"))).collect()
    }
}

impl FaultSettings {
    /// Include lists from the flags replace those in `file`. Exclude lists are combined.
    pub fn with_defaults(self, file: FaultSettings) -> FaultSettings {
        FaultSettings {
            files: choose_list(self.files, file.files),
            exclude_files: [self.exclude_files, file.exclude_files].concat(),
            functions: choose_list(self.functions, file.functions),
            exclude_functions: [self.exclude_functions, file.exclude_functions].concat(),
            operators: choose_list(self.operators, file.operators),
            exclude_operators: [self.exclude_operators, file.exclude_operators].concat(),
            skip_calls: [self.skip_calls, file.skip_calls].concat(),
            mutant_names: choose_list(self.mutant_names, file.mutant_names),
            exclude_mutant_names: [self.exclude_mutant_names, file.exclude_mutant_names].concat(),
            packages: file.packages,
        }
    }
}

impl TestSettings {
    pub fn with_defaults(self, file: TestSettings) -> TestSettings {
        TestSettings {
            jobs: self.jobs.or(file.jobs),
            no_doctests: self.no_doctests || file.no_doctests,
            tool: self.tool.or(file.tool),
            packages: choose_list(self.packages, file.packages),
            timeout: self.timeout.or(file.timeout),
            memory: self.memory.or(file.memory),
            exclude: [self.exclude, file.exclude].concat(),
            filterset: self.filterset.or(file.filterset),
            serial: [self.serial, file.serial].concat(),
            writable: [self.writable, file.writable].concat(),
            arguments: choose_list(self.arguments, file.arguments),
            isolation: self.isolation.or(file.isolation),
            disable: self.disable,
            nextest: file.nextest,
        }
    }

    pub fn get_job_count(&self) -> usize {
        self.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    /// A test must match all of these.
    fn iter_filtersets(&self) -> impl Iterator<Item = &Parsed<Filterset>> {
        self.filterset.iter().chain(self.nextest.default_filter())
    }

    /// A warning for each name that matches none of `tests`, and so is probably misspelled.
    pub fn find_unused_names(&self, tests: &[Test]) -> Vec<Diagnostic> {
        let is_unused = |name: &&Parsed<NameGlob>| !tests.iter().any(|test| name.value.matches(&test.label()));
        let create_warning = |name: &Parsed<NameGlob>| {
            let help = match tests.iter().find(|test| test.name.contains(&name.text)) {
                Some(test) => format!("give a whole name, such as `{}`, or a glob: `*{}*`", test.name, name.text),
                None => "`cargo test -- --list` shows the names".into(),
            };
            Diagnostic::usage(format!("the test filter `{}` matches no test", name.text)).help(help)
        };
        self.exclude
            .iter()
            .chain(&self.serial)
            .filter(|name| !tests.is_empty() && is_unused(name))
            .map(create_warning)
            .collect()
    }
}

impl TestFilter for TestSettings {
    fn is_excluded(&self, test: &Test) -> bool {
        self.exclude.iter().any(|name| name.value.matches(&test.label()))
            || self.iter_filtersets().any(|filterset| filterset.value.holds(test) == Some(false))
    }

    fn is_serial(&self, test: &Test) -> bool {
        self.serial.iter().any(|name| name.value.matches(&test.label())) || self.nextest.is_serial(test)
    }

    fn list_exclusion_rules(&self) -> Vec<String> {
        let filtersets = self.iter_filtersets().map(|filterset| format!("filterset {}", filterset.text));
        self.exclude.iter().map(|name| name.text.clone()).chain(filtersets).collect()
    }
}
