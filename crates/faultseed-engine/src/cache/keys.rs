//! Hashes of everything outside function bodies that can change a result.

use crate::plan::{FaultPlan, hash_function};
use crate::request::Project;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_exec::Isolation;
use faultseed_model::{Digest, DigestBuilder};
use faultseed_mutate::{FunctionPlan, TargetRole};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Prefixes of the variables that a build or the C library may read, which the tracer does not see.
const IMPLICIT_VARIABLES: [&str; 12] = [
    "RUST_",
    "RUSTC_BOOTSTRAP",
    "RUSTFLAGS",
    "CARGO_PROFILE_",
    "PROPTEST_",
    "QUICKCHECK_",
    "LC_",
    "LD_",
    "LANG",
    "TZ",
    "CFLAGS",
    "CXXFLAGS",
];

/// While this is unchanged, an insertion in an unchanged function compiles or fails as before.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct CompileKey {
    tool: Digest,
    /// The toolchain, cargo's configuration, packages and flags.
    build_settings: Digest,
    /// Manifests, and all product code outside function bodies.
    declarations: Digest,
}

/// While this is unchanged, a test that executes only unchanged functions behaves as before.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct EnvironmentKey {
    pub compile: CompileKey,
    /// Test code, and all files that are not code.
    tests_and_data: Digest,
    variables: Digest,
    test_settings: Digest,
    optimizations: Digest,
    /// What the build read from outside the workspace.
    external_inputs: Digest,
    /// The functions whose calls are not recorded.
    unprobed_functions: Digest,
}

impl EnvironmentKey {
    /// The names of the parts that differ from `other`, for the log.
    pub fn list_changes(&self, other: &EnvironmentKey) -> Vec<&'static str> {
        let list_parts = |key: &EnvironmentKey| {
            [
                ("tool", key.compile.tool),
                ("build settings", key.compile.build_settings),
                ("declarations or manifests", key.compile.declarations),
                ("test code or data files", key.tests_and_data),
                ("environment variables", key.variables),
                ("test settings", key.test_settings),
                ("disabled optimizations or isolation", key.optimizations),
                ("build inputs outside the workspace", key.external_inputs),
                ("functions without probes", key.unprobed_functions),
            ]
        };
        list_parts(self).into_iter().zip(list_parts(other)).filter(|(a, b)| a != b).map(|((name, _), _)| name).collect()
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct CacheKeys {
    pub environment: EnvironmentKey,
    /// The text of every source file.
    sources: Digest,
}

pub fn hash_serialized(value: &impl Serialize) -> Digest {
    Digest::from_parts([serde_json::to_vec(value).expect("a cache key has only string map keys")])
}

impl CacheKeys {
    /// `file_hashes` covers each file of the workspace copy.
    pub fn new(
        project: &Project,
        plan: &FaultPlan,
        file_hashes: Vec<(Utf8PathBuf, Digest)>,
        compile_time_packages: &BTreeSet<String>,
    ) -> CacheKeys {
        let (mut declarations, mut tests_and_data) = (DigestBuilder::default(), DigestBuilder::default());
        let source_paths: HashSet<&Utf8Path> = plan.files.iter().map(|file| &*file.path).collect();
        for (path, hash) in file_hashes.iter().filter(|(path, _)| !source_paths.contains(&**path)) {
            let is_code = matches!(path.extension(), Some("rs" | "toml" | "lock"));
            if is_code { &mut declarations } else { &mut tests_and_data }.add(path.as_str()).add(hash.to_bytes());
        }
        for file in &plan.files {
            let runs_in_compiler = compile_time_packages.contains(&file.package);
            let hash = if runs_in_compiler { Digest::from_parts([&file.text]) } else { file.declarations_hash };
            let is_test_code = file.functions.is_empty()
                && file.inclusions.iter().all(|inclusion| plan.roots[inclusion.root].role == TargetRole::Support);
            if is_test_code { &mut tests_and_data } else { &mut declarations }
                .add(file.path.as_str())
                .add(hash.to_bytes());
        }
        if plan.observes_layout() {
            // The body of a function that returns an opaque type defines that type, and so acts without being called.
            plan.files.iter().for_each(|file| _ = declarations.add(file.opaque_bodies_hash.to_bytes()));
        }
        let literals: HashSet<&str> = plan.files.iter().flat_map(|file| &file.literals).map(String::as_str).collect();

        let Project { selection, tests, .. } = project;
        let flags =
            selection.flags.iter().filter(|flag| !["--locked", "--offline", "--frozen"].contains(&flag.as_str()));
        let compile = CompileKey {
            tool: Digest::from_parts([&project.tool_id]),
            build_settings: hash_serialized(&(project.toolchain.digest, &selection.packages, Vec::from_iter(flags))),
            declarations: declarations.finish(),
        };
        let test_settings = (
            (
                tests.doctests,
                tests.timeout,
                tests.memory_bytes,
                &tests.writable_paths,
                tests.filter.list_exclusion_rules(),
            ),
            (&selection.test_arguments, &selection.targets, selection.process_per_test),
        );
        let environment = EnvironmentKey {
            compile,
            tests_and_data: tests_and_data.finish(),
            variables: hash_variables(&literals),
            test_settings: hash_serialized(&test_settings),
            optimizations: hash_serialized(&(&tests.optimizations, tests.isolation == Isolation::None)),
            ..EnvironmentKey::default()
        };
        let sources = Digest::from_parts(plan.files.iter().flat_map(|file| [file.path.as_str(), &file.text]));
        CacheKeys { environment, sources }
    }

    pub fn with_build(mut self, external_inputs: Digest, unprobed_functions: &[&FunctionPlan]) -> CacheKeys {
        let hashes = unprobed_functions.iter().map(|function| hash_function(function).to_bytes());
        (self.environment.external_inputs, self.environment.unprobed_functions) =
            (external_inputs, Digest::from_parts(hashes));
        self
    }

    /// Covers only sources and settings, so the shards of a run share it whatever else is in their checkouts.
    pub fn hash_shared_inputs(&self) -> Digest {
        let EnvironmentKey { compile, test_settings, .. } = self.environment;
        hash_serialized(&(env!("CARGO_PKG_VERSION"), compile.build_settings, test_settings, self.sources))
    }
}

fn hash_variables(literals: &HashSet<&str>) -> Digest {
    let is_read =
        |name: &str| literals.contains(name) || IMPLICIT_VARIABLES.iter().any(|prefix| name.starts_with(prefix));
    let variables: BTreeMap<_, _> =
        std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_read)).collect();
    Digest::from_parts(variables.iter().flat_map(|(name, value)| [name.as_encoded_bytes(), value.as_encoded_bytes()]))
}
