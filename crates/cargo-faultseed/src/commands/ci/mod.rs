//! The commands that CI jobs use.

mod comment;
mod gitlab_pipeline;
mod init;
mod merge;

use crate::exit::Exit;
use clap::Subcommand;
use faultseed_model::Diagnostic;

#[derive(Subcommand)]
pub enum Command {
    /// Combine the results of `run --shard` jobs into one report
    Merge(merge::Merge),
    /// Post a run's summary as a pull request comment on GitHub, GitLab or Gitea, or update that comment
    Comment(comment::Comment),
    /// Create a faultseed.toml, or the CI jobs for GitHub or GitLab
    Init(init::Init),
}

impl Command {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        match self {
            Command::Merge(merge) => merge.execute(),
            Command::Comment(comment) => comment.execute().map(|()| Exit::Success),
            Command::Init(init) => init.execute().map(|()| Exit::Success),
        }
    }
}
