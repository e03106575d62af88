//! `comment`: creates or updates a single comment on a pull request.
//!
//! The saved run may come from a fork, so it supplies only the comment's text and never its destination.

#[cfg(feature = "post")]
mod api;
#[cfg(feature = "post")]
mod github;
#[cfg(feature = "post")]
mod gitlab;
mod text;
#[cfg(feature = "post")]
mod thread;

use crate::console;
use crate::job::Job;
use crate::saved;
use camino::Utf8PathBuf;
use clap::Args;
use faultseed_model::Diagnostic;
use faultseed_report::text::escape_log_commands;
use text::{MARKER, sanitize_for_log};

const EXAMPLES: &str = "\
The repository and the pull request are read from the CI job's environment variables. The access token is read from
FAULTSEED_TOKEN, or else from GITHUB_TOKEN, GITEA_TOKEN or GITLAB_TOKEN.

Examples:
  cargo faultseed comment target/faultseed/report
  cargo faultseed comment target/faultseed/report --dry-run";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Comment {
    /// The output directory of a run, or its run.json
    #[arg(value_name = "DIR")]
    directory: Utf8PathBuf,
    /// Print the comment instead of posting it
    #[arg(long)]
    dry_run: bool,
    /// The pull or merge request to comment on [default: the one that triggered the CI job]
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u64>,
}

impl Comment {
    pub fn execute(self) -> Result<(), Diagnostic> {
        self.publish_comment().map_err(|mut error| {
            error.message = sanitize_for_log(&error.message);
            error.cause = error.cause.as_deref().map(sanitize_for_log);
            error
        })
    }

    fn publish_comment(self) -> Result<(), Diagnostic> {
        let mut record = saved::load_record(&self.directory)?;
        record.change.repository_url = Job::from_environment().map(|job| job.repository_url);
        let body = format!("{MARKER}\n{}", faultseed_report::ci::render_summary(&record));
        if self.dry_run {
            return console::print_raw(&escape_log_commands(&body));
        }
        let tested_commit = record.change.head.as_deref().or(record.commit.as_deref());
        let status = post_comment(&body, tested_commit, self.pr)?;
        console::print_styled(&format!("{}\n", sanitize_for_log(&status)))
    }
}

/// Posts `body`, the report on `tested_commit`, to the service of the current CI job. Returns a status message.
#[cfg(feature = "post")]
fn post_comment(body: &str, tested_commit: Option<&str>, number: Option<u64>) -> Result<String, Diagnostic> {
    use crate::job::read_variable;

    let thread = if let Some(repository) = read_variable("GITHUB_REPOSITORY") {
        github::find_thread(&repository, tested_commit, number)?
    } else if let Some(root) = read_variable("CI_API_V4_URL") {
        Some(gitlab::find_thread(&root, number)?)
    } else {
        let message = "no supported CI environment: neither `GITHUB_REPOSITORY` nor `CI_API_V4_URL` is set";
        return Err(Diagnostic::usage(message).help("set one of them, or print the comment with `--dry-run`"));
    };
    let Some(thread) = thread else {
        return Ok("No open pull request has the tested commit as its head, so nothing was posted.".into());
    };
    // A write that reported an error may still have taken effect, so each attempt lists the comments again.
    Ok(api::retry_with_backoff(|| thread.upsert_comment(body, tested_commit))?)
}

#[cfg(not(feature = "post"))]
fn post_comment(_body: &str, _tested_commit: Option<&str>, _number: Option<u64>) -> Result<String, Diagnostic> {
    Err(Diagnostic::cannot_run("this cargo-faultseed was built without the `post` feature")
        .help("install it with its default features, or post the output of `--dry-run` yourself"))
}
