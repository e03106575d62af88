//! A temporary project directory that is created from one string, and helpers that run the binary in it.

use faultseed_model::RunRecord;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

pub struct Project {
    directory: TempDir,
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn from_command(command: &mut Command) -> Output {
        let output = command.output().expect("the program starts");
        let decode_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Output { code: output.status.code(), stdout: decode_text(&output.stdout), stderr: decode_text(&output.stderr) }
    }

    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Output {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn assert_contains(self, text: &str) -> Output {
        let output = format!("{}\n{}", self.stdout, self.stderr);
        assert!(output.contains(text), "expected {text:?} in:\n{output}");
        self
    }
}

impl Project {
    /// Each line `//- path` in `files` starts a file. A path may start with one `..`, to leave the project root.
    pub fn new(files: &str) -> Project {
        let project = Project::in_directory(tempfile::tempdir().unwrap());
        project.add_files(files);
        project
    }

    pub fn in_directory(directory: TempDir) -> Project {
        let project = Project { directory };
        fs_err::create_dir(project.path("")).unwrap();
        project
    }

    /// A package named `demo`. The text of `files` before the first `//- path` line is appended to its manifest.
    pub fn from_package(files: &str) -> Project {
        Project::new(&format!(
            "//- Cargo.toml\n[package]\nname = \"demo\"\nversion = \"0.1.0\"\nedition = \"2021\"\n{files}"
        ))
    }

    pub fn add_files(&self, files: &str) {
        for file in files.split("//- ").skip(1) {
            let (path, text) = file.split_once('\n').unwrap();
            self.write(path.trim(), text);
        }
    }

    pub fn path(&self, relative_path: &str) -> PathBuf {
        self.directory.path().join("project").join(relative_path)
    }

    pub fn write(&self, relative_path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative_path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, content).unwrap();
    }

    pub fn read(&self, relative_path: &str) -> String {
        fs_err::read_to_string(self.path(relative_path)).unwrap()
    }

    /// Creates a command that runs in the project root, without the cargo and CI variables of the test process.
    pub fn create_program_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
        for (name, _) in std::env::vars_os() {
            let removed_prefixes = ["CARGO_TARGET_DIR", "CARGO_BUILD_", "CARGO_TERM_", "GITHUB_", "GITLAB_", "CI"];
            if removed_prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
    }

    pub fn create_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.create_program_command(env!("CARGO_BIN_EXE_cargo-faultseed"));
        command.arg("faultseed").args(arguments);
        command
    }

    pub fn run_faultseed(&self, arguments: &[&str]) -> Output {
        Output::from_command(&mut self.create_command(arguments))
    }

    pub fn run_git(&self, arguments: &[&str]) -> Output {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
        Output::from_command(self.create_program_command("git").args(identity).args(arguments)).assert_exit_code(0)
    }

    /// Reads the record of the last run from the default output directory.
    pub fn read_record(&self) -> RunRecord {
        serde_json::from_str(&self.read("target/faultseed/report/run.json")).unwrap()
    }
}
