//! Reads the description of the current CI job from environment variables.

use crate::console;
use faultseed_model::{Diagnostic, RunRecord};
use serde_json::Value;
use std::io::Write;

/// The variables that may hold the token for `comment`. They are removed from the environment of builds and tests.
pub const TOKEN_VARIABLES: &[&str] = &["FAULTSEED_TOKEN", "GITHUB_TOKEN", "GITEA_TOKEN", "GITLAB_TOKEN"];

pub struct Job {
    /// The URL of the repository's web page.
    pub repository_url: String,
    /// The head commit of the pull request that triggered the job.
    pub head: Option<String>,
}

/// Returns the trimmed value of `name`. An empty value is `None`, because CI services set inapplicable variables to "".
pub fn read_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Returns the payload of the event that triggered the job on GitHub Actions, and `Value::Null` elsewhere.
pub fn read_github_event() -> Value {
    let event = read_variable("GITHUB_EVENT_PATH").and_then(|path| fs_err::read(path).ok());
    event.and_then(|event| serde_json::from_slice(&event).ok()).unwrap_or_default()
}

impl Job {
    pub fn from_environment() -> Option<Job> {
        Job::from_github_actions().or_else(Job::from_gitlab)
    }

    fn from_github_actions() -> Option<Job> {
        let repository = read_variable("GITHUB_REPOSITORY")?;
        let server = read_variable("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".into());
        Some(Job {
            repository_url: format!("{}/{repository}", server.trim_end_matches('/')),
            head: read_github_event()["pull_request"]["head"]["sha"].as_str().map(String::from),
        })
    }

    fn from_gitlab() -> Option<Job> {
        let head = read_variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA").or_else(|| read_variable("CI_COMMIT_SHA"));
        Some(Job {
            repository_url: read_variable("CI_PROJECT_URL")?,
            head: read_variable("CI_MERGE_REQUEST_IID").and(head),
        })
    }
}

/// On GitHub Actions, prints an annotation for each new miss and writes the job summary. Shards leave both to `merge`.
pub fn publish_annotations(record: &RunRecord) -> Result<(), Diagnostic> {
    if read_variable("GITHUB_ACTIONS").as_deref() != Some("true") || record.scope.shard.is_some() {
        return Ok(());
    }
    console::print_raw(&faultseed_report::ci::render_annotations(record))?;
    if let Some(path) = read_variable("GITHUB_STEP_SUMMARY") {
        let mut file = fs_err::OpenOptions::new().create(true).append(true).open(path)?;
        file.write_all(faultseed_report::ci::render_summary(record).as_bytes())?;
    }
    Ok(())
}
