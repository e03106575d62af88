//! A rustc command line, and the modifications that the wrapper makes to it.

use camino::{Utf8Path, Utf8PathBuf};
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;

#[derive(Clone)]
pub struct RustcCommand {
    /// The compiler, followed by its arguments.
    pub arguments: Vec<OsString>,
    /// The index of the first argument that cargo passed in a file, and the path of that file.
    argument_file: Option<(usize, Utf8PathBuf)>,
}

impl RustcCommand {
    /// If the command line would exceed the system's limit, cargo passes only `[workspace wrapper] rustc @file`.
    pub fn from_cargo(arguments: &[OsString]) -> io::Result<RustcCommand> {
        let path = arguments.last().filter(|_| arguments.len() <= 3).and_then(|last| last.to_str()?.strip_prefix('@'));
        let Some(path) = path else { return Ok(RustcCommand { arguments: arguments.to_vec(), argument_file: None }) };
        let argument_file = Some((arguments.len() - 1, path.into()));
        Ok(RustcCommand { argument_file, ..RustcCommand::from_argument_files(arguments)? })
    }

    /// Replaces each `@file` in `arguments` with the lines of that file.
    pub fn from_argument_files(arguments: &[OsString]) -> io::Result<RustcCommand> {
        let mut command = RustcCommand { arguments: Vec::new(), argument_file: None };
        for argument in arguments {
            match argument.to_str().and_then(|argument| argument.strip_prefix('@')) {
                Some(path) => fs_err::read_to_string(path)?.lines().for_each(|line| command.add_argument(line)),
                None => command.add_argument(argument),
            }
        }
        Ok(command)
    }

    /// An argument that is not UTF-8 yields an empty string.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(|argument| argument.to_str().unwrap_or_default())
    }

    /// Returns the argument after `flag`.
    pub fn get_flag_value(&self, flag: &str) -> Option<&str> {
        self.iter().skip_while(|argument| *argument != flag).nth(1)
    }

    fn get_codegen_option(&self, option: &str) -> Option<&str> {
        self.iter().filter_map(|flag| flag.trim_start_matches("-C").strip_prefix(option)?.strip_prefix('=')).last()
    }

    pub fn remove_codegen_option(&mut self, option: &str) {
        let is_option =
            |pair: &[OsString]| pair[0] == "-C" && pair[1].to_string_lossy().starts_with(&format!("{option}="));
        if let Some(index) = self.arguments.windows(2).position(is_option) {
            self.arguments.drain(index..index + 2);
        }
    }

    pub fn remove_path_remapping(&mut self) {
        while let Some(index) = self.arguments.iter().position(|argument| argument == "--remap-path-prefix") {
            self.arguments.drain(index..index + 2);
        }
        self.arguments.retain(|argument| !argument.to_string_lossy().starts_with("--remap-path-prefix="));
    }

    /// Makes rustc write only the outputs in `emit`, and write them to `directory`, where cargo does not find them.
    pub fn redirect_output(&mut self, emit: &str, directory: &Path) {
        self.remove_codegen_option("incremental");
        self.arguments.retain(|argument| !argument.to_string_lossy().starts_with("--emit="));
        self.add_argument(format!("--emit={emit}"));
        if let Some(index) = self.arguments.iter().position(|argument| argument == "--out-dir") {
            self.arguments[index + 1] = directory.into();
        }
    }

    pub fn add_argument(&mut self, argument: impl Into<OsString>) {
        self.arguments.push(argument.into());
    }

    /// Returns the index of the crate root's path. The probe commands of cargo and of build scripts have none.
    pub fn find_source_index(&self) -> Option<usize> {
        self.iter().any(|argument| argument.starts_with("--json=")).then_some(())?;
        let start = self.iter().position(|argument| argument == "--crate-name")? + 2;
        Some(start + self.iter().skip(start).position(|argument| !argument.starts_with('-'))?)
    }

    pub fn has_lint_cap(&self) -> bool {
        self.iter().any(|argument| argument.starts_with("--cap-lints"))
    }

    /// Caps all lints at `level`, unless the command already has a cap.
    pub fn cap_lints(&mut self, level: &str) {
        if !self.has_lint_cap() {
            self.add_argument(format!("--cap-lints={level}"));
        }
    }

    /// Generating and linking debug info takes a large part of the build time.
    pub fn remove_debug_info(&mut self) {
        self.remove_codegen_option("debuginfo");
        if self.get_codegen_option("strip").is_none() {
            self.add_argument("-Cstrip=debuginfo");
        }
    }

    /// Creates the process command, prefixed with `rustc_wrapper` if there is one. Arguments that came from cargo's
    /// temporary file are written back to it, so the command must run before the next call.
    pub fn to_command(&self, rustc_wrapper: Option<&Path>) -> io::Result<Command> {
        let mut arguments = self.arguments.clone();
        if let Some((start, path)) = &self.argument_file {
            let lines: Vec<&str> = self.iter().skip(*start).collect();
            if !fs_err::read_to_string(path)?.lines().eq(lines.iter().copied()) {
                fs_err::write(path, lines.join("\n"))?;
            }
            arguments.splice(*start.., [format!("@{path}").into()]);
        }
        let mut arguments = rustc_wrapper.map(OsString::from).into_iter().chain(arguments);
        let mut command = Command::new(arguments.next().unwrap_or_default());
        command.args(arguments);
        Ok(command)
    }

    pub fn get_dep_info_path(&self) -> Option<Utf8PathBuf> {
        let suffix = self.get_codegen_option("extra-filename").unwrap_or_default();
        let file_name = format!("{}{suffix}.d", self.get_flag_value("--crate-name")?);
        Some(Utf8Path::new(self.get_flag_value("--out-dir")?).join(file_name))
    }
}
