//! Queries git about the workspace. Only `--since`, and `plant` inside a repository, fail without git.

use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::Diagnostic;
use std::collections::HashMap;
use std::process::{Command, Stdio};

/// Limits the commits that `count_recent_commits` reads, to bound its cost in a long history.
const COMMIT_LIMIT_FLAG: &str = "--max-count=500";

pub struct Checkout {
    pub commit: String,
    /// The workspace root, relative to the root of the repository.
    pub repository_prefix: Utf8PathBuf,
}

/// Returns `None` outside a git repository, and before the first commit.
pub fn read_checkout(root: &Utf8Path) -> Option<Checkout> {
    let commit = run_git(root, &["rev-parse", "--verify", "HEAD"]).ok()?;
    Some(Checkout { commit: commit.trim().into(), repository_prefix: read_repository_prefix(root)? })
}

/// Returns `root` relative to the root of its repository, or `None` outside a git repository.
pub fn read_repository_prefix(root: &Utf8Path) -> Option<Utf8PathBuf> {
    Some(run_git(root, &["rev-parse", "--show-prefix"]).ok()?.trim_end_matches(['\n', '/']).into())
}

/// Counts the recent commits that changed each Rust file, keyed by its path relative to `root`. Empty outside git.
pub fn count_recent_commits(root: &Utf8Path) -> HashMap<Utf8PathBuf, u32> {
    let name_only_flags = ["--format=", "--name-only", "-z", "--no-renames", "--no-show-signature", "--relative"];
    let log = run_git(root, &[&["log", COMMIT_LIMIT_FLAG], &name_only_flags[..]].concat()).unwrap_or_default();
    let mut commit_counts = HashMap::new();
    for path in log.split('\0').filter(|path| path.ends_with(".rs")) {
        *commit_counts.entry(path.into()).or_default() += 1;
    }
    commit_counts
}

/// Returns the diff from the merge base of `revision` and `HEAD` to the working tree, with repository-relative paths.
pub fn read_diff_since(root: &Utf8Path, revision: &str) -> Result<String, Diagnostic> {
    let base = find_merge_base(root, revision)?;
    read_diff(create_command(root), &base)
        .map_err(|cause| Diagnostic::cannot_run(format!("git cannot compare the files with `{revision}`")).cause(cause))
}

/// Like `read_diff_since`, from `commit` itself in the submodule at `directory`. Fails if the submodule lacks `commit`.
pub fn read_submodule_diff(directory: &Utf8Path, commit: &str) -> Result<String, String> {
    read_diff(create_submodule_command(directory), commit)
}

fn read_diff(command: Command, base: &str) -> Result<String, String> {
    // Each flag overrides a git config setting that would change the output.
    let format_flags = "--no-color --no-ext-diff --no-textconv --no-relative --src-prefix=a/ --dst-prefix=b/";
    let submodule_flags = "--submodule=short --ignore-submodules=none";
    let hunk_flags = "--unified=0 --inter-hunk-context=0 --find-renames --ignore-cr-at-eol";
    let flags = [format_flags, submodule_flags, hunk_flags].into_iter().flat_map(|flags| flags.split(' '));
    capture_output(command, &Vec::from_iter(["diff"].into_iter().chain(flags).chain(["--end-of-options", base, "--"])))
}

/// Lists the untracked files of the whole repository, which `git diff` omits, relative to its root. The workspace is at
/// `prefix`. A nested repository is listed as one directory.
pub fn list_untracked_files(root: &Utf8Path, prefix: &Utf8Path) -> Result<Vec<Utf8PathBuf>, Diagnostic> {
    let exclusion = format!("--exclude={}", Utf8Path::new("/").join(prefix).join("target"));
    list_files(create_command(root), &[&exclusion, "--full-name", "--", ":/"])
}

/// Lists the untracked files of the submodule at `directory`, and with `include_tracked` also the tracked ones.
pub fn list_submodule_files(directory: &Utf8Path, include_tracked: bool) -> Result<Vec<Utf8PathBuf>, Diagnostic> {
    let flags = ["--exclude=/target", "--cached"];
    list_files(create_submodule_command(directory), &flags[..1 + usize::from(include_tracked)])
}

fn list_files(command: Command, arguments: &[&str]) -> Result<Vec<Utf8PathBuf>, Diagnostic> {
    let paths = capture_output(command, &[&["ls-files", "-z", "--others", "--exclude-standard"], arguments].concat())
        .map_err(|cause| Diagnostic::cannot_run("git cannot list the untracked files").cause(cause))?;
    Ok(paths.split_terminator('\0').map(Utf8PathBuf::from).collect())
}

/// Lists the files and directories under `root` that git ignores. Empty outside a git repository.
pub fn list_ignored_paths(root: &Utf8Path) -> Result<Vec<Utf8PathBuf>, Diagnostic> {
    match run_git(root, &["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]) {
        Ok(paths) => Ok(paths.split_terminator('\0').map(Utf8PathBuf::from).collect()),
        Err(cause) if root.ancestors().any(|directory| directory.join(".git").exists()) => {
            Err(Diagnostic::cannot_run("git cannot list the ignored files, which may be private")
                .cause(cause)
                .help("fix the error that `git status` reports in this directory"))
        }
        Err(_) => Ok(Vec::new()),
    }
}

fn find_merge_base(root: &Utf8Path, revision: &str) -> Result<String, Diagnostic> {
    let is_shallow = run_git(root, &["rev-parse", "--is-shallow-repository"]).map_err(|cause| {
        Diagnostic::cannot_run("`--since` needs git and a git repository")
            .cause(cause)
            .help("pass the change as a file instead, with `--in-diff FILE`")
    })?;
    let cause = match run_git(root, &["merge-base", "--end-of-options", revision, "HEAD"]) {
        Ok(commit) => return Ok(commit.trim().to_owned()),
        Err(cause) => cause,
    };
    Err(if let Some((start, _)) = revision.split_once("..") {
        Diagnostic::usage(format!("`--since` takes one revision, and `{revision}` is a range"))
            .help(format!("write `--since {start}`; the diff always ends at the working tree"))
    } else if is_shallow.trim() == "true" {
        Diagnostic::cannot_run(format!("this shallow clone does not contain the merge base with `{revision}`")).help(
            "run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`, or clone in full: \
             `fetch-depth: 0` for actions/checkout, `GIT_DEPTH: 0` on GitLab",
        )
    } else if cause.is_empty() {
        Diagnostic::usage(format!("`{revision}` has no common ancestor with `HEAD`"))
            .help("pass the target branch of this change")
    } else {
        Diagnostic::usage(format!("git cannot find `{revision}`"))
            .cause(cause)
            .help("pass a commit or a fetched branch, such as `origin/main`")
    })
}

fn create_command(directory: &Utf8Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(directory).arg("--no-optional-locks").stdin(Stdio::null());
    command
}

/// Removes the variables with which a git hook points at the enclosing repository.
fn create_submodule_command(directory: &Utf8Path) -> Command {
    let mut command = create_command(directory);
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

fn run_git(root: &Utf8Path, arguments: &[&str]) -> Result<String, String> {
    capture_output(create_command(root), arguments)
}

/// Returns git's stdout on success, and its stderr as the error.
fn capture_output(mut command: Command, arguments: &[&str]) -> Result<String, String> {
    let output = command.args(arguments).output().map_err(|error| format!("cannot start git: {error}"))?;
    let decode_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(decode_text(&output.stdout)) } else { Err(decode_text(&output.stderr)) }
}
