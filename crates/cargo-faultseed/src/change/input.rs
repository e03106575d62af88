//! Reads the edits of `--since` and `--in-diff`, including those inside submodules. Their paths are relative to the
//! workspace root.

use super::edits::{Edit, parse_diff, to_relative_parts};
use crate::{console, git};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::{Diagnostic, normalize_path};
use std::collections::BTreeSet;

/// Returns the edits since the merge base with `revision`, including uncommitted and untracked files.
pub fn read_git_edits(root: &Utf8Path, revision: &str) -> Result<Vec<Edit>, Diagnostic> {
    let mut edits = parse_git_output(&git::read_diff_since(root, revision)?)?;
    let prefix = git::read_repository_prefix(root).unwrap_or_default();
    edits.extend(git::list_untracked_files(root, &prefix)?.into_iter().map(Edit::from_new_path));
    expand_submodules(root, edits.iter().map(|edit| edit.rebase_paths(true, &prefix)).collect())
}

/// Returns the edits in the diff `file`, whose paths may be absolute, or relative to `root` or to any ancestor of it.
pub fn read_diff_file(root: &Utf8Path, file: &Utf8Path) -> Result<Vec<Edit>, Diagnostic> {
    let help = "write it as UTF-8 with `git diff --no-color --merge-base BRANCH > FILE`, or use `--since BRANCH`";
    let create_read_error =
        |cause: String| Diagnostic::usage(format!("cannot read `{file}` as a diff")).cause(cause).help(help);
    let bytes = fs_err::read(file).map_err(|error| create_read_error(error.to_string()))?;
    let edits = parse_diff(&String::from_utf8_lossy(&bytes)).map_err(create_read_error)?;

    let prefixes = root.ancestors().filter_map(|ancestor| root.strip_prefix(ancestor).ok());
    let path_interpretations = prefixes.flat_map(|prefix| [true, false].map(|strip_side| (strip_side, prefix)));
    let edits = path_interpretations
        .map(|(strip_side, prefix)| edits.iter().map(|edit| edit.rebase_paths(strip_side, prefix)).collect::<Vec<_>>())
        .min_by_key(|edits| edits.iter().map(|edit| edit.score_mismatch(root)).sum::<usize>())
        .unwrap_or_default();
    let edits = Vec::from_iter(edits.iter().map(|edit| edit.map_paths(|path| to_workspace_path(root, path))));

    let mut seen_paths = BTreeSet::new();
    for path in edits.iter().filter_map(Edit::source_path) {
        let message = if !root.join(path).exists() {
            format!("`{file}` changes `{path}`, which is not in the workspace")
        } else if !seen_paths.insert(path) {
            format!("`{file}` changes `{path}` twice; a patch series is not supported")
        } else {
            continue;
        };
        return Err(Diagnostic::usage(message).help(help));
    }
    expand_submodules(root, edits)
}

/// Makes `path` relative to `root` if it is absolute and its directory exists.
fn to_workspace_path(root: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
    let convert = || {
        let directory = path.parent().filter(|_| path.is_absolute())?.canonicalize_utf8().ok()?;
        let parts = Vec::from_iter(directory.iter().chain(path.file_name()));
        Some(to_relative_parts(&parts, &root.canonicalize_utf8().ok()?))
    };
    convert().unwrap_or_else(|| path.into())
}

fn parse_git_output(diff: &str) -> Result<Vec<Edit>, Diagnostic> {
    parse_diff(diff).map_err(|cause| Diagnostic::internal("cannot read the output of `git diff`").cause(cause))
}

/// Replaces each edit to a checked-out submodule with the edits to its files, up to its working tree.
fn expand_submodules(root: &Utf8Path, edits: Vec<Edit>) -> Result<Vec<Edit>, Diagnostic> {
    let mut expanded = Vec::new();
    for edit in edits {
        let is_checked_out = |path: &&Utf8Path| edit.changes_submodule(root) && root.join(path).join(".git").exists();
        // A submodule that was only moved has no hunks.
        let is_changed = edit.lacks_hunks || !edit.added.is_empty();
        let Some(path) = edit.new_path.as_deref().filter(|_| is_changed).filter(is_checked_out) else {
            expanded.push(edit);
            continue;
        };
        let directory = root.join(path);
        let diff = edit.get_old_commit().and_then(|commit| {
            let print_warning = |cause: &String| {
                let message =
                    format!("submodule `{path}` cannot be compared with {commit}, so all of it counts as changed");
                console::print_warning(&Diagnostic::cannot_run(message).cause(cause).help("fetch its full history"));
            };
            git::read_submodule_diff(&directory, commit).inspect_err(print_warning).ok()
        });
        let mut inner_edits = parse_git_output(diff.as_deref().unwrap_or_default())?;
        inner_edits.extend(git::list_submodule_files(&directory, diff.is_none())?.into_iter().map(Edit::from_new_path));
        let to_outer_edit =
            |edit: &Edit| edit.rebase_paths(true, "".into()).map_paths(|inner| normalize_path(&path.join(inner)));
        expanded.extend(expand_submodules(root, inner_edits.iter().map(to_outer_edit).collect())?);
    }
    Ok(expanded)
}
