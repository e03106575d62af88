//! Translates cargo-mutants' configuration file to faultseed's settings.

use super::patterns::{FileGlob, NameRegex};
use super::{BuildSettings, FaultSettings, Parsed, TestSettings, TestTool};
use camino::Utf8Path;
use clap::Parser;
use clap::error::{ContextKind, ErrorKind};
use faultseed_model::Diagnostic;
use faultseed_model::files::read_text;
use faultseed_model::toml_file;
use serde::Deserialize;

pub const FILE: &str = ".cargo/mutants.toml";

#[derive(Deserialize, Default)]
#[serde(default)]
struct MutantsFile {
    examine_globs: Vec<Parsed<FileGlob>>,
    exclude_globs: Vec<Parsed<FileGlob>>,
    examine_re: Vec<Parsed<NameRegex>>,
    exclude_re: Vec<Parsed<NameRegex>>,
    skip_calls: Vec<String>,
    features: Vec<String>,
    all_features: bool,
    no_default_features: bool,
    profile: Option<String>,
    additional_cargo_args: Vec<String>,
    additional_cargo_test_args: Vec<String>,
    test_tool: Option<TestTool>,
    test_package: Vec<String>,
    test_workspace: bool,
}

/// The keys of [`MutantsFile`], and `cap_lints`, because lints are always capped.
const SUPPORTED_KEYS: &str = "examine_globs exclude_globs examine_re exclude_re skip_calls features all_features \
    no_default_features profile additional_cargo_args additional_cargo_test_args test_tool test_package test_workspace \
    cap_lints";

/// The supported arguments of `cargo test` and `cargo nextest run`.
#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
struct CargoTestArgs {
    #[command(flatten)]
    build: BuildSettings,
    #[arg(long)]
    cargo_profile: Option<String>,
    #[arg(long, alias = "all")]
    workspace: bool,
    #[arg(long, short)]
    package: Vec<String>,
    #[arg(long, short = 'E', alias = "filter-expr")]
    filterset: Vec<String>,
    #[arg(long)]
    run_ignored: Option<String>,
    name_filters: Vec<String>,
    #[arg(last = true)]
    harness_arguments: Vec<String>,
}

pub struct MutantsSettings {
    pub cargo: BuildSettings,
    pub faults: FaultSettings,
    pub tests: TestSettings,
    /// Lists the settings that are ignored.
    pub warning: Option<Diagnostic>,
}

/// Returns `None` if `root` has no cargo-mutants configuration.
pub fn load_settings(root: &Utf8Path) -> Result<Option<MutantsSettings>, Diagnostic> {
    let path = root.join(FILE);
    let Some(text) = read_text(&path)? else { return Ok(None) };
    let file: MutantsFile = toml_file::parse_toml(&path, &text)?;
    let keys: toml::Table = toml_file::parse_toml(&path, &text)?;
    let mut ignored_settings: Vec<String> = keys.keys().filter_map(|key| explain_ignored_key(key)).collect();

    let arguments = [file.additional_cargo_args, file.additional_cargo_test_args].concat();
    let mut cargo_args = parse_cargo_args(arguments, &mut ignored_settings)?;
    if file.test_tool == Some(TestTool::Nextest) {
        // For nextest, `--profile` selects a nextest profile and `--cargo-profile` the cargo profile.
        ignored_settings.extend(
            cargo_args.build.profile.take().map(|name| format!("`--profile {name}`: set NEXTEST_PROFILE={name}")),
        );
        cargo_args.build.profile = cargo_args.cargo_profile;
    }
    let ignored_flag = match cargo_args.run_ignored.as_deref() {
        Some("all") => Some("--include-ignored".to_owned()),
        Some("only" | "ignored-only") => Some("--ignored".to_owned()),
        _ => None,
    };
    let filtersets: Vec<String> = cargo_args.filterset.iter().map(|set| format!("({set})")).collect();
    let filterset = (!filtersets.is_empty()).then(|| filtersets.join(" | ").parse());
    let whole_workspace = (file.test_workspace || cargo_args.workspace).then(|| "*".to_owned());
    let MutantsFile { features, all_features, no_default_features, profile, .. } = file;
    let warning = Diagnostic::usage(format!("some settings in `{FILE}` are ignored")).help(ignored_settings.join("\n"));
    Ok(Some(MutantsSettings {
        cargo: BuildSettings {
            features: [features, cargo_args.build.features.clone()].concat(),
            ..cargo_args.build.with_defaults(BuildSettings {
                all_features,
                no_default_features,
                profile,
                ..BuildSettings::default()
            })
        },
        faults: FaultSettings {
            files: file.examine_globs.into_iter().map(restrict_to_files).collect(),
            exclude_files: file.exclude_globs.into_iter().map(restrict_to_files).collect(),
            mutant_names: file.examine_re,
            exclude_mutant_names: file.exclude_re,
            skip_calls: file.skip_calls,
            ..FaultSettings::default()
        },
        tests: TestSettings {
            tool: file.test_tool,
            packages: file.test_package.into_iter().chain(cargo_args.package).chain(whole_workspace).collect(),
            filterset: filterset.transpose().map_err(create_argument_error)?,
            arguments: cargo_args
                .name_filters
                .into_iter()
                .chain(cargo_args.harness_arguments)
                .chain(ignored_flag)
                .collect(),
            ..TestSettings::default()
        },
        warning: (!ignored_settings.is_empty()).then_some(warning),
    }))
}

/// In cargo-mutants, `src/*` does not match the subdirectories of `src`, so it is narrowed to `src/*.rs`.
fn restrict_to_files(glob: Parsed<FileGlob>) -> Parsed<FileGlob> {
    let may_match_directories = glob.text.contains('/') && glob.text.ends_with('*') && !glob.text.ends_with("**");
    let narrowed = may_match_directories.then(|| format!("{}.rs", glob.text).parse().ok()).flatten();
    Parsed { value: narrowed.unwrap_or(glob.value), text: glob.text }
}

fn explain_ignored_key(key: &str) -> Option<String> {
    let reason = match key {
        _ if SUPPORTED_KEYS.split(' ').any(|name| name == key) => return None,
        "timeout_multiplier" | "minimum_test_timeout" | "build_timeout_multiplier" => {
            "hangs are detected from a test's progress; `--timeout` sets a limit".into()
        }
        "copy_target" | "copy_vcs" | "gitignore" => {
            "a single copy of the workspace is synchronized automatically".into()
        }
        "error_values" => "the operators generate their own error values".into(),
        "skip_calls_defaults" => "capacities are never seeded".into(),
        "output" => "pass `--output`".into(),
        "sharding" => "each shard is a random sample".into(),
        _ => match toml_file::find_closest_name(key, SUPPORTED_KEYS.split(' ')) {
            Some(name) => format!("did you mean `{name}`?"),
            None => "unknown key".into(),
        },
    };
    Some(format!("`{key}`: {reason}"))
}

/// Parses `arguments`. Drops each unsupported flag, and adds an explanation for it to `ignored_settings`.
fn parse_cargo_args(
    mut arguments: Vec<String>,
    ignored_settings: &mut Vec<String>,
) -> Result<CargoTestArgs, Diagnostic> {
    const FLAGS_WITHOUT_VALUE: [&str; 6] = ["--no-fail-fast", "--fail-fast", "--quiet", "-q", "--verbose", "-v"];
    loop {
        let error = match CargoTestArgs::try_parse_from(&arguments) {
            Ok(cargo_args) => return Ok(cargo_args),
            Err(error) => error,
        };
        let unknown = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument);
        let flag = unknown.map(ToString::to_string).unwrap_or_default();
        let matches_flag = |argument: &String| match argument.strip_prefix(&flag) {
            Some(rest) => rest.is_empty() || rest.starts_with('=') || flag.len() == 2,
            None => false,
        };
        let Some(index) = arguments.iter().position(matches_flag).filter(|_| !flag.is_empty()) else {
            return Err(create_argument_error(
                error.to_string().lines().next().unwrap_or_default().replace("error: ", ""),
            ));
        };
        let has_value = arguments[index] == flag
            && !FLAGS_WITHOUT_VALUE.contains(&flag.as_str())
            && arguments.get(index + 1).is_some_and(|next| !next.starts_with('-'));
        let dropped: Vec<String> = arguments.drain(index..=index + usize::from(has_value)).collect();
        ignored_settings.push(format!("`{}`: not passed to cargo", dropped.join(" ")));
    }
}

fn create_argument_error(cause: String) -> Diagnostic {
    Diagnostic::usage(format!("cannot parse the cargo arguments in `{FILE}`"))
        .cause(cause)
        .help("correct `additional_cargo_args` or `additional_cargo_test_args`")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_from_text(text: &str) -> MutantsSettings {
        let directory = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(directory.path()).unwrap();
        fs_err::create_dir(root.join(".cargo")).unwrap();
        fs_err::write(root.join(FILE), text).unwrap();
        load_settings(root).unwrap().unwrap()
    }

    #[test]
    fn arguments_are_split_into_cargo_flags_test_arguments_and_warnings() {
        let config = load_from_text(
            r#"features = ["a"]
            additional_cargo_args = ["--features", "b", "--config", "x=1", "--locked", "-j2"]
            additional_cargo_test_args = ["--lib", "--test=api", "--no-fail-fast", "parse", "--", "--skip", "slow"]"#,
        );
        assert_eq!(config.cargo.to_cargo_flags(), ["--features=a", "--features=b", "--locked"]);
        assert_eq!(config.cargo.to_target_flags(), ["--lib", "--test=api"]);
        assert_eq!(config.tests.arguments, ["parse", "--skip", "slow"]);
        let help = config.warning.unwrap().help.unwrap();
        let ignored_flags = help.lines().flat_map(|line| line.split(':').next());
        assert_eq!(Vec::from_iter(ignored_flags), ["`--config x=1`", "`-j2`", "`--no-fail-fast`"]);
    }

    #[test]
    fn nextest_profile_flag_is_not_a_cargo_profile() {
        let config = load_from_text(
            r#"test_tool = "nextest"
            additional_cargo_test_args = ["--profile", "ci", "--cargo-profile=fast", "-E", "test(a)", "-E", "test(b)"]"#,
        );
        assert_eq!(config.cargo.to_cargo_flags(), ["--profile=fast"]);
        assert_eq!(config.tests.filterset.unwrap().text, "(test(a)) | (test(b))");
    }

    #[test]
    fn single_star_glob_does_not_match_subdirectories() {
        let config = load_from_text(r#"exclude_globs = ["src/*", "gen"]"#);
        let is_excluded = |path: &str| config.faults.exclude_files.iter().any(|glob| glob.value.matches(path.into()));
        assert_eq!(["src/a.rs", "src/b/a.rs", "src/gen/a.rs"].map(is_excluded), [true, false, true]);
        assert!(config.warning.is_none());
    }
}
