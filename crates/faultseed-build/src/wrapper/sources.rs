//! Determines which of the files in a dep-info file rustc compiled as product code.
//!
//! A dep-info file lists modules and `include_bytes!` data alike. To tell them apart, the wrapper expands the crate
//! again, without `--test`, in a mirror of the work directory in which each file in question ends in an invalid token.
//! Rustc reports that token only in the files that it lexes.

use super::diagnostics::read_diagnostics;
use super::process::get_package_name;
use super::protocol::InstrumentedConfig;
use super::rustc_command::RustcCommand;
use crate::crate_sources::{CrateSources, DeclaredFiles, UndeclaredFile, UndeclaredKind};
use crate::work_directory::WorkDirectory;
use crate::{files, overlay};
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::normalize_path;
use faultseed_mutate::{FileSyntax, detect_file_syntax};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::ControlFlow;
use std::process::Stdio;

/// The lexer reports this text as an error, and continues.
const INVALID_TOKEN: &str = "\n\\";

pub struct SourceClassifier<'wrapper> {
    settings: &'wrapper InstrumentedConfig,
    /// The command as cargo passed it, which compiles the workspace copy.
    rustc: &'wrapper RustcCommand,
    canonical_home: Utf8PathBuf,
    overlay_directory: Utf8PathBuf,
}

impl<'wrapper> SourceClassifier<'wrapper> {
    pub fn new(settings: &'wrapper InstrumentedConfig, rustc: &'wrapper RustcCommand) -> io::Result<Self> {
        let overlay_directory = WorkDirectory::new(settings.work_directory.clone()).overlay_directory();
        let canonical_home = settings.work_directory.canonicalize_utf8()?;
        Ok(SourceClassifier { settings, rustc, canonical_home, overlay_directory })
    }

    /// `read_paths` are the absolute paths in the crate's dep-info file.
    pub fn classify_sources(&self, read_paths: &[Utf8PathBuf]) -> io::Result<CrateSources> {
        let directory = self.to_copy_path(&files::get_current_directory().map_err(io::Error::other)?);
        let source = self.rustc.find_source_index().and_then(|index| self.rustc.iter().nth(index));
        let root = normalize_path(&directory.join(source.unwrap_or_default()));
        let canonical_overlay = self.overlay_directory.canonicalize_utf8()?;
        let is_uninstrumented =
            |path: &&Utf8PathBuf| !path.canonicalize_utf8().is_ok_and(|path| path.starts_with(&canonical_overlay));
        let to_workspace_path = |path: &Utf8PathBuf| self.to_workspace_path(path);
        let undeclared_files = match self.settings.declared_files.get(&self.to_workspace_path(&root)) {
            Some(declared) => self.find_undeclared_files(read_paths, declared, &directory)?,
            None => Vec::new(),
        };
        Ok(CrateSources {
            package: get_package_name(),
            root,
            is_test: self.rustc.iter().any(|argument| argument == "--test") || self.find_test_cfg().is_some(),
            features: self.rustc.iter().filter(|argument| argument.starts_with("feature=")).map(Into::into).collect(),
            paths: read_paths.iter().map(to_workspace_path).collect(),
            uninstrumented_paths: read_paths.iter().filter(is_uninstrumented).map(to_workspace_path).collect(),
            undeclared_files,
        })
    }

    /// Returns the index of `--cfg test`, which replaces `--test` for a target without a harness.
    fn find_test_cfg(&self) -> Option<usize> {
        self.rustc.arguments.windows(2).position(|pair| pair == ["--cfg", "test"])
    }

    /// Maps a path in the overlay, or under the canonical work directory, to the path that cargo uses for the copy.
    fn to_copy_path(&self, path: &Utf8Path) -> Utf8PathBuf {
        let path = replace_prefix(path, &self.canonical_home, &self.settings.work_directory);
        replace_prefix(&path, &self.overlay_directory, &self.settings.copy_base)
    }

    fn to_workspace_path(&self, path: &Utf8Path) -> Utf8PathBuf {
        let path = normalize_path(&self.to_copy_path(path));
        if path.starts_with(&self.settings.copy_base) {
            files::to_relative_path(&path, &self.settings.copy_root)
        } else {
            path
        }
    }

    fn find_undeclared_files(
        &self,
        read_paths: &[Utf8PathBuf],
        declared: &DeclaredFiles,
        directory: &Utf8Path,
    ) -> io::Result<Vec<UndeclaredFile>> {
        let paths = Vec::from_iter(read_paths.iter().map(|path| self.to_copy_path(path)));
        let read_candidate = |path: &Utf8PathBuf| {
            let text = std::fs::read_to_string(path).ok()?;
            let may_be_rust = path.extension() == Some("rs") || detect_file_syntax(&text).is_some();
            may_be_rust.then(|| (normalize_path(path), text))
        };
        let undeclared = paths.iter().filter(|path| !declared.paths.contains(&self.to_workspace_path(path)));
        let (internal, external): (BTreeMap<_, _>, BTreeMap<_, _>) = (undeclared.filter_map(read_candidate))
            .partition(|(path, _)| path.starts_with(&self.settings.work_directory));
        let lexed = match declared.is_product && !internal.is_empty() {
            true => self.find_lexed_files(&paths, &internal, directory)?,
            false => BTreeSet::new(),
        };
        let classify_file = |(path, text): (&Utf8PathBuf, &String)| {
            let (file, has_rust_name) = (self.describe_file(path, text), path.extension() == Some("rs"));
            match file.kind {
                _ if lexed.contains(path) => Some(file),
                // The mirror cannot replace an external file, so the extension decides.
                UndeclaredKind::External if declared.is_product && has_rust_name => Some(file),
                // The file may also be data of a test, which is harmless to analyze.
                UndeclaredKind::Module if has_rust_name && detect_file_syntax(text).is_some() => {
                    Some(UndeclaredFile { kind: UndeclaredKind::TestCode, ..file })
                }
                _ => None,
            }
        };
        Ok(internal.iter().chain(&external).filter_map(classify_file).collect())
    }

    fn describe_file(&self, path: &Utf8Path, text: &str) -> UndeclaredFile {
        let (workspace_path, name) = (self.to_workspace_path(path), path.file_name().unwrap_or_default());
        let (path, kind) = if workspace_path.is_relative() {
            let is_expression = detect_file_syntax(text) == Some(FileSyntax::Expression);
            (workspace_path, if is_expression { UndeclaredKind::Expression } else { UndeclaredKind::Module })
        } else if path.starts_with(&self.settings.work_directory) {
            let suffix = std::env::var("OUT_DIR").ok().and_then(|directory| path.strip_prefix(directory).ok());
            (format!("$OUT_DIR/{}", suffix.map_or(name, Utf8Path::as_str)).into(), UndeclaredKind::Generated)
        } else {
            (format!("<external>/{name}").into(), UndeclaredKind::External)
        };
        UndeclaredFile { path, kind, line_count: text.lines().count().max(1) as u32 }
    }

    /// Returns the keys of `candidates` that rustc lexes when it runs in `directory`. `paths` are all files of the crate.
    fn find_lexed_files(
        &self,
        paths: &[Utf8PathBuf],
        candidates: &BTreeMap<Utf8PathBuf, String>,
        directory: &Utf8Path,
    ) -> io::Result<BTreeSet<Utf8PathBuf>> {
        let home = &self.settings.work_directory;
        let temp_directory = tempfile::tempdir_in(home)?;
        let mirror = home.join(temp_directory.path().file_name().unwrap_or_default().to_string_lossy().as_ref());
        // Generated code and variables may contain absolute paths of source files.
        let redirect = |text: &str| text.replace(home.as_str(), mirror.as_str());

        let ancestors = paths.iter().flat_map(|path| path.ancestors().skip(1)).chain(directory.ancestors());
        let directories = BTreeSet::from_iter(ancestors.map(normalize_path).filter(|path| path.starts_with(home)));
        for original in &directories {
            let mirrored = replace_prefix(original, home, &mirror);
            files::ensure_directory(mirrored.as_std_path())?;
            overlay::link_entries(original, &mirrored, |_| false)?;
        }
        for (path, text) in candidates {
            files::write_atomically(&replace_prefix(path, home, &mirror), (redirect(text) + INVALID_TOKEN).as_bytes())?;
        }

        let mirrored_directory = replace_prefix(directory, home, &mirror);
        let mut command = self.create_expansion_command(&mirror).to_command(None)?;
        let variables = std::env::vars_os().filter_map(|(name, value)| Some((name, redirect(value.to_str()?))));
        command.envs(variables).current_dir(&mirrored_directory).stdout(Stdio::null());
        let mut lexed = BTreeSet::new();
        read_diagnostics(&mut command, |_, message| {
            for (file_name, _) in message.iter().flat_map(|message| message.collect_spans()) {
                let path = normalize_path(&self.to_copy_path(&mirrored_directory.join(file_name)));
                lexed.insert(replace_prefix(&path, &mirror, home));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(lexed)
    }

    /// Returns the command that only expands the crate's product code in `mirror`.
    fn create_expansion_command(&self, mirror: &Utf8Path) -> RustcCommand {
        let mut rustc = self.rustc.clone();
        if let Some(index) = rustc.find_source_index() {
            let source = Utf8Path::new(self.rustc.iter().nth(index).unwrap_or_default());
            rustc.arguments[index] = replace_prefix(source, &self.settings.work_directory, mirror).into();
        }
        if let Some(index) = self.find_test_cfg() {
            rustc.arguments.drain(index..index + 2);
        }
        rustc.remove_path_remapping();
        rustc.arguments.retain(|argument| argument != "--test");
        rustc.redirect_output("dep-info", mirror.as_std_path());
        rustc
    }
}

/// Returns `path` unchanged unless it starts with `prefix`.
fn replace_prefix(path: &Utf8Path, prefix: &Utf8Path, replacement: &Utf8Path) -> Utf8PathBuf {
    path.strip_prefix(prefix).map_or_else(|_| path.into(), |suffix| replacement.join(suffix))
}
