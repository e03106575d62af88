//! Writes the planted copy and its key.

use super::build_check::{BuildOutput, build_copy};
use super::copy::{copy_workspace, equalize_modification_times};
use super::key::{PlantKey, PlantedFault};
use super::selection::{PlantCandidate, apply_faults, list_candidates};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::{Diagnostic, FileIndex, RunRecord, bisect_failures, files};
use std::collections::BTreeMap;

/// The validated, canonical paths of the copy and its key.
pub struct PlantDestination {
    pub output_directory: Utf8PathBuf,
    pub key_path: Utf8PathBuf,
}

impl PlantDestination {
    /// Fails if a path would overwrite existing data or expose the key. `key_path` defaults to `OUTPUT.key.json`.
    pub fn new(
        workspace_root: &Utf8Path,
        output: &Utf8Path,
        key_path: Option<Utf8PathBuf>,
    ) -> Result<PlantDestination, Diagnostic> {
        let output = resolve_path(output)?;
        let key_path = resolve_path(&key_path.unwrap_or_else(|| format!("{output}.key.json").into()))?;
        let (message, help) = if output.starts_with(resolve_path(workspace_root)?) {
            (format!("`{output}` is inside the workspace"), "name a directory outside it, such as `--output ../review`")
        } else if output.exists() && !output.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            (format!("`{output}` already exists"), "name a new or empty directory")
        } else if key_path.starts_with(&output) {
            (format!("the key `{key_path}` would be inside the copy"), "give `--key` a path that reviewers cannot read")
        } else if key_path.exists() {
            (format!("there is already a key at `{key_path}`"), "remove it, or name another path with `--key`")
        } else {
            return Ok(PlantDestination { output_directory: output, key_path });
        };
        Err(Diagnostic::usage(message).help(help))
    }
}

/// Canonicalizes `path`, whose trailing components need not exist.
fn resolve_path(path: &Utf8Path) -> Result<Utf8PathBuf, Diagnostic> {
    let absolute = camino::absolute_utf8(path)?;
    match (absolute.canonicalize_utf8(), absolute.parent().zip(absolute.file_name())) {
        (Err(_), Some((parent, name))) => Ok(resolve_path(parent)?.join(name)),
        (result, _) => result.map_err(|error| Diagnostic::usage(format!("cannot use the path `{path}`")).cause(error)),
    }
}

pub struct PlantRequest<'run> {
    /// Lists the faults to select from. They need no verdicts.
    pub record: &'run RunRecord,
    pub workspace_root: &'run Utf8Path,
    /// Files and directories that are not copied, absolute or relative to `workspace_root`.
    pub excluded_paths: &'run [Utf8PathBuf],
    /// Environment variables that are removed for the builds of the copy.
    pub removed_variables: &'run [&'run str],
    pub fault_count: usize,
    pub seed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum PlantEvent {
    BuildStarted,
    /// These faults cause a compiler error or warning, and are being replaced by other candidates.
    FaultsRejected {
        count: usize,
    },
}

/// Writes a copy with `request.fault_count` faults, each in a different function, and its key.
pub fn plant_faults(
    request: &PlantRequest<'_>,
    destination: &PlantDestination,
    on_event: impl Fn(PlantEvent),
) -> Result<(), Diagnostic> {
    let output = &destination.output_directory;
    // The staging directory is a sibling of `output`, so that paths out of the workspace resolve as they will later.
    let parent = output.parent().unwrap_or(output);
    fs_err::create_dir_all(parent)?;
    let temp_directories = [tempfile::tempdir_in(parent)?, tempfile::tempdir_in(parent)?];
    let [directory, target_directory] =
        temp_directories.each_ref().map(|directory| Utf8PathBuf::from(directory.path().to_string_lossy().as_ref()));
    fs_err::set_permissions(&directory, fs_err::metadata(request.workspace_root)?.permissions())?;
    let mut line_counts = copy_workspace(request.workspace_root, request.excluded_paths, &directory)?;

    let mut staged = StagedCopy { request, directory, target_directory, modified_texts: BTreeMap::new() };
    let mut planted = staged.apply_undetected_faults(on_event)?;
    planted.sort_by_key(|fault| (fault.file.clone(), *fault.lines.start()));
    for (file, text) in &staged.modified_texts {
        line_counts.insert(request.record.file(*file).path.clone(), text.lines().count() as u32);
    }
    equalize_modification_times(&staged.directory, line_counts.keys())?;
    PlantKey { seed: request.seed, planted, files: line_counts }.save(&destination.key_path)?;
    if output.exists() {
        fs_err::remove_dir(output)?;
    }
    Ok(fs_err::rename(&staged.directory, output)?)
}

/// The copy in its temporary directory, while candidate faults are tried.
struct StagedCopy<'run> {
    request: &'run PlantRequest<'run>,
    directory: Utf8PathBuf,
    target_directory: Utf8PathBuf,
    /// The text of each file that differs from the checkout.
    modified_texts: BTreeMap<FileIndex, String>,
}

impl StagedCopy<'_> {
    /// Applies `fault_count` faults. A fault that causes a new error or warning is replaced by the next candidate.
    fn apply_undetected_faults(&mut self, on_event: impl Fn(PlantEvent)) -> Result<Vec<PlantedFault>, Diagnostic> {
        let PlantRequest { record, seed, fault_count, .. } = *self.request;
        let (mut selected, mut pending) = (Vec::new(), list_candidates(record, seed));
        fill_selection(&mut selected, &mut pending, fault_count)?;
        on_event(PlantEvent::BuildStarted);
        let (baseline, _) = self.build_with_faults(&[])?;
        if !baseline.succeeded {
            return Err(Diagnostic::cannot_run("the copy does not build, even with no fault").cause(baseline.output).help(
                "the copy omits files that git ignores; directories beside the workspace must also exist beside `--output`",
            ));
        }
        loop {
            let (build, planted) = self.build_with_faults(&selected)?;
            if build.is_clean(&baseline) {
                return Ok(planted);
            }
            let has_new_message = |fault: &PlantedFault| {
                build.find_new_spans(&baseline).any(|span| {
                    Utf8Path::new(&span.file_name) == fault.file && fault.function_lines.contains(&span.line_start)
                })
            };
            let reported = selected.iter().zip(&planted).filter(|(_, fault)| has_new_message(fault));
            let mut rejected: Vec<_> = reported.map(|(candidate, _)| candidate.clone()).collect();
            if rejected.is_empty() {
                rejected = bisect_failures(&selected, |removed| {
                    let kept: Vec<_> =
                        selected.iter().filter(|candidate| !removed.contains(candidate)).cloned().collect();
                    Ok::<_, Diagnostic>(self.build_with_faults(&kept)?.0.is_clean(&baseline))
                })?;
            }
            on_event(PlantEvent::FaultsRejected { count: rejected.len() });
            selected.retain(|candidate| !rejected.contains(candidate));
            fill_selection(&mut selected, &mut pending, fault_count)?;
        }
    }

    fn build_with_faults(
        &mut self,
        faults: &[PlantCandidate<'_>],
    ) -> Result<(BuildOutput, Vec<PlantedFault>), Diagnostic> {
        let PlantRequest { record, removed_variables, .. } = *self.request;
        let (texts, planted) = apply_faults(record, faults);
        let affected_files = self.modified_texts.keys().chain(texts.keys());
        for index in affected_files.filter(|index| self.modified_texts.get(index) != texts.get(index)) {
            let file = record.file(*index);
            let path = self.directory.join(&file.path);
            let permissions = fs_err::metadata(&path)?.permissions();
            files::write_atomically(&path, |out| out.write_all(texts.get(index).unwrap_or(&file.text).as_bytes()))?;
            fs_err::set_permissions(&path, permissions)?;
        }
        self.modified_texts = texts;
        Ok((build_copy(&self.directory, &self.target_directory, &record.scope.cargo, removed_variables)?, planted))
    }
}

/// Moves candidates from `pending` to `selected` until it has `fault_count`, with at most one per function.
fn fill_selection<'run>(
    selected: &mut Vec<PlantCandidate<'run>>,
    pending: &mut Vec<PlantCandidate<'run>>,
    fault_count: usize,
) -> Result<(), Diagnostic> {
    pending.retain(|candidate| {
        let is_selected =
            selected.len() < fault_count && !selected.iter().any(|other| other.shares_function_with(candidate));
        selected.extend(is_selected.then(|| candidate.clone()));
        !is_selected
    });
    if selected.len() < fault_count {
        let noun = if selected.len() == 1 { "function" } else { "functions" };
        return Err(Diagnostic::usage(format!(
            "`--count` is {fault_count}, but only {} {noun} can take a fault",
            selected.len()
        ))
        .help("lower `--count`, or select more packages"));
    }
    Ok(())
}
