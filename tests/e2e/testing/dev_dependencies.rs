//! Dev-dependencies are built only if the tests use them.

use super::assertions::{DOUBLE_SOURCE, assert_caught};
use crate::project::Project;

/// Creates a project whose dev-dependencies `helper` and `broken` come from a vendored registry directory.
fn create_vendored_project(library_source: &str) -> Project {
    let project = Project::from_package(&format!(
        r#"[features]
extra = []
[dev-dependencies]
helper = "1"
broken = "1"
//- .cargo/config.toml
[source]
crates-io.replace-with = "vendored"
vendored.directory = "../vendor"
//- src/lib.rs
{DOUBLE_SOURCE}{library_source}"#
    ));
    for (name, code) in [("helper", "pub const SIX: u32 = 6;"), ("broken", "compile_error!(\"it was built\");")] {
        project.add_files(&format!(
            "//- ../vendor/{name}/Cargo.toml\n[package]\nname = \"{name}\"\nversion = \"1.0.0\"\n\
             //- ../vendor/{name}/.cargo-checksum.json\n{{\"files\":{{}}}}\n//- ../vendor/{name}/src/lib.rs\n{code}\n"
        ));
    }
    project
}

#[test]
fn feature_gated_dev_dependency_is_built_only_with_its_feature() {
    let project = create_vendored_project(
        r#"// Not broken::anything.
#[cfg(feature = "extra")] #[test] fn extra() { broken::call(); }
#[test] fn test_with_helper() { assert_eq!(double(3), helper::SIX); }
"#,
    );
    assert_caught(&project.run_and_read_record(&[]), &["double"]);
    project.run_faultseed(&["run", "--features", "extra"]).assert_exit_code(3).assert_contains("it was built");
}

#[test]
fn dev_dependency_named_only_in_macro_is_built() {
    let project = create_vendored_project(
        "macro_rules! six { ($from:ident) => { $from::SIX } }\n#[test] fn test_with_helper() { assert_eq!(six!(helper), 6); }\n",
    );
    project.write("../vendor/broken/src/lib.rs", "");
    assert_eq!(project.run_and_read_record(&[]).tests.len(), 2);
}

#[test]
fn build_script_of_unbuilt_dev_dependency_does_not_force_second_build() {
    let project = create_vendored_project("");
    project.write("../vendor/broken/build.rs", "fn main() {}");
    project.run_and_read_record(&[]);
    let second_run = project.run_faultseed(&["run"]).assert_exit_code(0).assert_contains("Reusing");
    assert!(!second_run.stderr.contains("Building"), "{}", second_run.stderr);
}
