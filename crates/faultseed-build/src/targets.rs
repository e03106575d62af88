//! Classifies cargo's targets.

use crate::files;
use cargo_metadata::{Package, Target};
use faultseed_model::TestKind;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum TargetKind {
    /// Any crate type of `[lib]`, including a proc macro.
    Library,
    Binary,
    Test,
    Benchmark,
    Example,
    BuildScript,
}

impl TargetKind {
    pub(crate) fn from_target(target: &Target) -> TargetKind {
        match target {
            _ if target.is_test() => TargetKind::Test,
            _ if target.is_bench() => TargetKind::Benchmark,
            _ if target.is_example() => TargetKind::Example,
            _ if target.is_bin() => TargetKind::Binary,
            _ if target.is_custom_build() => TargetKind::BuildScript,
            _ => TargetKind::Library,
        }
    }

    pub(crate) fn to_test_kind(self) -> TestKind {
        match self {
            TargetKind::Test | TargetKind::Benchmark | TargetKind::Example => TestKind::Integration,
            TargetKind::Library | TargetKind::Binary | TargetKind::BuildScript => TestKind::Unit,
        }
    }

    /// The manifest key that declares a target of this kind.
    fn to_manifest_key(self) -> &'static str {
        match self {
            TargetKind::Library => "lib",
            TargetKind::Binary => "bin",
            TargetKind::Test => "test",
            TargetKind::Benchmark => "bench",
            TargetKind::Example => "example",
            TargetKind::BuildScript => "build",
        }
    }
}

/// Returns the `cargo test` flag that selects only `target`, such as `--lib` or `--test cli`.
pub(crate) fn format_target_flag(target: &Target) -> String {
    match TargetKind::from_target(target) {
        TargetKind::Library => "--lib".into(),
        kind => format!("--{} {}", kind.to_manifest_key(), target.name),
    }
}

/// Reads the `harness` key of `target` from the manifest, because cargo's JSON messages omit it.
pub(crate) fn has_libtest_harness(package: &Package, target: &Target) -> bool {
    let manifest = files::read_toml(&package.manifest_path);
    let key = TargetKind::from_target(target).to_manifest_key();
    let declaration = manifest.as_ref().and_then(|manifest| match manifest.get(key)? {
        toml::Value::Array(tables) => {
            tables.iter().find(|table| table.get("name").and_then(toml::Value::as_str) == Some(&target.name))
        }
        library => Some(library),
    });
    declaration.and_then(|table| table.get("harness")?.as_bool()).unwrap_or(true)
}
