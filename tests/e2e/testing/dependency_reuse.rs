//! Dependencies that cargo has compiled are copied from its build directory, which is never modified.

use super::assertions::assert_caught;
use crate::project::{Output, Project};
use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Creates a project with vendored dependencies. Each compilation and each run of a build script is logged.
fn create_project(cargo_config: &str, extra_source: &str) -> Project {
    let project = Project::from_package(&format!(
        r#"[dependencies]
facade = "1"
[lib]
doctest = false
//- .cargo/config.toml
source = {{ crates-io.replace-with = "vendored", vendored.directory = "../vendor" }}
build.rustc = "../bin/rustc"
{cargo_config}
//- src/lib.rs
pub const SIZE: usize = 1 + 2;
pub fn double(x: u32) -> u32 {{ x + x }}
#[test] fn test_double() {{ assert_eq!(double([0; SIZE].len() as u32), facade::get_six()); }}
//- ../vendor/facade/Cargo.toml
package = {{ name = "facade", version = "1.0.0", edition = "2021" }}
dependencies.generated = "1"
//- ../vendor/facade/src/lib.rs
pub fn get_six() -> u32 {{ generated::SIX }}
//- ../vendor/generated/Cargo.toml
package = {{ name = "generated", version = "1.0.0", edition = "2021" }}
//- ../vendor/generated/src/lib.rs
include!(concat!(env!("OUT_DIR"), "/six.rs"));
{extra_source}
//- ../vendor/generated/build.rs
use std::{{fs, io::Write}};
fn main() {{
    println!("cargo:rerun-if-env-changed=GENERATED_VALUE");
    let directory = std::env::var("OUT_DIR").unwrap();
    // Like a configured makefile, this file determines the output path of all later runs.
    let path = fs::read_to_string(format!("{{directory}}/path")).unwrap_or(format!("{{directory}}/six.rs"));
    fs::write(format!("{{directory}}/path"), &path).unwrap();
    fs::write(path, "pub const SIX: u32 = 6;").unwrap();
    let log_path = std::env::var("RUSTC").unwrap().replace("bin/rustc", "log");
    writeln!(fs::File::options().append(true).open(log_path).unwrap(), "script-run").unwrap();
}}
//- ../bin/rustc
#!/bin/sh
case "$CARGO_PKG_NAME $2" in
    "facade facade" | "generated generated" | "generated build_script_build") echo "$2" >>"${{0%/*}}/../log" ;;
esac
exec rustc "$@"
//- ../log
"#
    ));
    for name in ["facade", "generated"] {
        project.write(&format!("../vendor/{name}/.cargo-checksum.json"), r#"{"files":{}}"#);
    }
    fs_err::set_permissions(project.path("../bin/rustc"), PermissionsExt::from_mode(0o755)).unwrap();
    project
}

const ALL_UNITS: [&str; 4] = ["build_script_build", "script-run", "generated", "facade"];

/// Returns the units that were built since the last call.
fn take_built_units(project: &Project) -> Vec<String> {
    let log = project.read("../log");
    project.write("../log", "");
    log.lines().map(str::to_owned).collect()
}

fn build_with_cargo(project: &Project, flags: &[&str]) {
    Output::from_command(project.create_program_command("cargo").args(["test", "--no-run"]).args(flags))
        .assert_exit_code(0);
    assert_eq!(take_built_units(project), ALL_UNITS);
}

/// Returns the ctime of each path under `directory`. A write and a new hard link both change it.
fn read_change_times(directory: &Path) -> BTreeMap<PathBuf, (i64, i64)> {
    let mut times = BTreeMap::new();
    for entry in fs_err::read_dir(directory).unwrap().map(Result::unwrap) {
        let metadata = entry.metadata().unwrap();
        if metadata.is_dir() {
            times.extend(read_change_times(&entry.path()));
        }
        times.insert(entry.path(), (metadata.ctime(), metadata.ctime_nsec()));
    }
    times
}

#[test]
fn compiled_dependencies_are_reused_while_cargo_considers_them_fresh() {
    let project = create_project("", "");
    build_with_cargo(&project, &[]);
    let change_times = read_change_times(&project.path("target/debug"));
    // A cargo command of the user may hold the lock for the whole run.
    let lock = fs_err::File::open(project.path("target/debug/.cargo-lock")).unwrap().into_file();
    lock.lock().unwrap();

    project.run_faultseed(&["coverage"]).assert_exit_code(0);
    assert_caught(&project.run_and_read_record(&[]), &["double"]);
    project.assert_audit_agrees(1);
    assert_eq!(take_built_units(&project), [""; 0]);

    let flags = ["run", "--function", "double"];
    Output::from_command(project.create_command(&flags).env("GENERATED_VALUE", "1")).assert_exit_code(0);
    assert_eq!(take_built_units(&project), ALL_UNITS[1..]);
    assert_eq!(read_change_times(&project.path("target/debug")), change_times);

    project.run_and_read_record(&["--function", "double", "--disable", "dependency-reuse"]);
    assert_eq!(take_built_units(&project), ALL_UNITS);
}

#[test]
fn interrupted_compilation_in_separate_build_directory_is_not_reused() {
    let project = create_project("build.build-dir = \"../intermediate\"\nbuild.target = \"host-tuple\"", "");
    build_with_cargo(&project, &["--release"]);
    // Cargo empties the fingerprint before rustc overwrites the library.
    for path in read_change_times(&project.path("../intermediate")).into_keys() {
        let name = path.file_name().unwrap().to_str().unwrap();
        if name == "lib-facade" || name.starts_with("libfacade-") {
            fs_err::write(path, "").unwrap();
        }
    }
    assert_caught(&project.run_and_read_record(&["--function", "double", "--release"]), &["double"]);
    assert_eq!(take_built_units(&project), ["facade"]);
}

#[test]
fn dependency_that_contains_its_output_path_is_compiled_again() {
    let project = create_project("", "pub const DIRECTORY: &str = env!(\"OUT_DIR\");");
    build_with_cargo(&project, &[]);
    project.run_and_read_record(&["--function", "double"]);
    assert_eq!(take_built_units(&project), ALL_UNITS[2..]);
}
