//! `init`: writes `faultseed.toml`, or the job definitions for a CI service.

use super::gitlab_pipeline;
use crate::commands::reading::to_relative_path;
use crate::{config, console, git};
use camino::{Utf8Path, Utf8PathBuf};
use clap::{Args, ValueEnum};
use faultseed_build::Workspace;
use faultseed_model::Diagnostic;
use faultseed_model::files::{edit_text_file, read_text, write_atomically};

const GITHUB_TEMPLATES: &[(&str, &str)] = &[
    (".github/actions/faultseed/action.yml", include_str!("templates/github/action.yml")),
    (".github/workflows/faultseed.yml", include_str!("templates/github/faultseed.yml")),
    (".github/workflows/faultseed-comment.yml", include_str!("templates/github/faultseed-comment.yml")),
    (".github/workflows/faultseed-nightly.yml", include_str!("templates/github/faultseed-nightly.yml")),
];
const GITLAB_TEMPLATES: &[(&str, &str)] = &[(gitlab_pipeline::JOBS_FILE, include_str!("templates/gitlab.yml"))];

const GITHUB_SETUP_STEPS: &str = "Commit the files. Once they are on the default branch, start the workflow \
    `faultseed nightly` manually, so that pull requests have a base run to compare with.\n";

const EXAMPLES: &str = "\
Examples:
  cargo faultseed init                          Write faultseed.toml with commented-out settings
  cargo faultseed init --ci github --shards 4   Write GitHub workflows; the nightly run uses 4 parallel jobs";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Init {
    /// Write pull request and nightly jobs for this CI service, instead of faultseed.toml
    #[arg(long, value_enum, value_name = "SERVICE")]
    ci: Option<CiService>,
    /// The number of parallel jobs that the nightly run is split into
    #[arg(long, value_name = "N", default_value_t = 2, requires = "ci", value_parser = clap::value_parser!(u32).range(1..=200))]
    shards: u32,
    /// Make the jobs install cargo-faultseed from this git repository instead of crates.io
    #[arg(long, value_name = "URL", requires = "ci")]
    git: Option<String>,
    /// Overwrite existing files whose content differs
    #[arg(long)]
    force: bool,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<Utf8PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum CiService {
    Github,
    Gitlab,
}

impl Init {
    pub fn execute(self) -> Result<(), Diagnostic> {
        let workspace = Workspace::load(self.manifest_path.as_deref())?;
        let Some(service) = self.ci else { return self.write_configuration(&workspace) };

        // CI services read their files from the repository root, which may be above the workspace root.
        let prefix = git::read_repository_prefix(workspace.root()).unwrap_or_default();
        let repository_root = workspace.root().ancestors().nth(prefix.iter().count()).unwrap_or(workspace.root());
        let templates = match service {
            CiService::Github => GITHUB_TEMPLATES,
            CiService::Gitlab => GITLAB_TEMPLATES,
        };
        let placeholders = self.build_placeholders(&prefix)?;
        let render_template = |(path, template): &(&str, &str)| {
            let text = placeholders.iter().fold(template.to_string(), |text, (name, value)| text.replace(name, value));
            (repository_root.join(path), text)
        };
        self.write_files(&Vec::from_iter(templates.iter().map(render_template)))?;
        console::print_styled(&match service {
            CiService::Github => GITHUB_SETUP_STEPS.into(),
            CiService::Gitlab => gitlab_pipeline::include_jobs(&repository_root.join(".gitlab-ci.yml"))?,
        })
    }

    fn write_configuration(&self, workspace: &Workspace) -> Result<(), Diagnostic> {
        if let Some(table) = workspace.find_settings_table() {
            return Err(Diagnostic::usage(format!(
                "Cargo.toml already has settings in `[{table}.metadata.faultseed]`"
            ))
            .help("edit them there, or remove that table first"));
        }
        let inherit_setting = match workspace.root().join(config::MUTANTS_FILE).exists() {
            true => format!("\n# These settings override `{}`.\ninherit-mutants-toml = true\n", config::MUTANTS_FILE),
            false => String::new(),
        };
        let text =
            include_str!("templates/faultseed.toml").replace("\n[cargo]", &format!("{inherit_setting}\n[cargo]"));
        self.write_files(&[(workspace.root().join(config::FILE), text)])
    }

    /// Returns each template placeholder with its value. `prefix` is the workspace root relative to the repository.
    fn build_placeholders(&self, prefix: &Utf8Path) -> Result<[(&'static str, String); 6], Diagnostic> {
        let version = env!("CARGO_PKG_VERSION");
        let source = self.git.as_ref().map_or(format!("--version {version}"), |url| format!("--git {url}"));
        // These are metacharacters in YAML, in the services' variable expansion or in their globs.
        let is_special = |character: char| "\"\\$@*?[]{}`".contains(character) || character.is_control();
        if prefix.as_str().contains(is_special) {
            return Err(Diagnostic::usage(format!("the directory `{prefix}` cannot be used in a CI configuration"))
                .help("rename it without quotes, brackets, wildcards, `$` or `@`"));
        }
        let is_invalid_in_url = |character| character == ' ' || character != '@' && is_special(character);
        if self.git.as_ref().is_some_and(|url| url.contains(is_invalid_in_url)) {
            return Err(Diagnostic::usage("the `--git` URL contains a space or a YAML or shell metacharacter")
                .help("percent-encode its spaces, quotes, brackets and wildcards"));
        }
        let (directory, work_directory) = match prefix.as_str() {
            "" => (".".into(), "target/faultseed".into()),
            prefix => (prefix.into(), format!("{prefix}/target/faultseed")),
        };
        let shards: Vec<String> = (0..self.shards).map(|index| format!("{index}/{}", self.shards)).collect();
        Ok([
            ("@DIRECTORY@", directory),
            ("@WORK_DIRECTORY@", work_directory),
            ("@SHARDS@", self.shards.to_string()),
            ("@SHARD_LIST@", shards.join(", ")),
            ("@VERSION@", version.into()),
            ("@SOURCE@", source),
        ])
    }

    /// Writes each text to its path. Without `--force`, writes nothing if an existing file has other content.
    fn write_files(&self, files: &[(Utf8PathBuf, String)]) -> Result<(), Diagnostic> {
        let check_overwrite = |path: &Utf8Path, old_text: Option<&str>, text: &str| match old_text {
            _ if self.force => Ok(()),
            Some(old_text) if old_text.trim_start_matches('\u{feff}').lines().eq(text.lines()) => Ok(()),
            _ => Err(Diagnostic::usage(format!("`{}` exists with different content", to_relative_path(path)))
                .help("it was not changed; pass `--force` to overwrite it")),
        };
        for (path, text) in files.iter().filter(|(path, _)| path.exists()) {
            check_overwrite(path, fs_err::read_to_string(path).ok().as_deref(), text)?;
        }
        for (path, text) in files {
            if self.force && read_text(path).is_err() {
                // A file that is not UTF-8 cannot be edited, only replaced.
                write_atomically(path, |out| out.write_all(text.as_bytes()))?;
            } else {
                edit_text_file(path, "", |old_text| {
                    // Another process may have created the file since the first check.
                    if !old_text.is_empty() {
                        check_overwrite(path, Some(old_text), text)?;
                    }
                    *old_text = text.replace("\r\n", "\n");
                    Ok(())
                })?;
            }
            console::print_styled(&format!("Wrote {}\n", to_relative_path(path)))?;
        }
        Ok(())
    }
}
