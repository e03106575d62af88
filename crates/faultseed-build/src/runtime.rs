//! Compiles the runtime with the user's toolchain.
//!
//! The path of the shared memory must be compiled in, and differs for each work directory. So the runtime is two crates
//! of the same name: the core, which is compiled once for each toolchain and kept in the user's cache, and a facade that
//! re-exports it and defines that path.

use crate::files;
use crate::toolchain::{Toolchain, run_rustc};
use crate::user_cache::CacheEntry;
use crate::work_directory::WorkDirectory;
use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::{Diagnostic, Digest};
use faultseed_runtime::shared_memory::PREFIX_VARIABLE;
use faultseed_runtime::{CRATE_NAME, SOURCES};
use serde::{Deserialize, Serialize};
use std::io;
use std::panic::resume_unwind;
use std::process::Command;
use std::sync::Mutex;
use std::thread::JoinHandle;

/// The oldest minor version of Rust that is known to link the facade into every crate type, although only the core, which
/// follows it on the linker's command line, refers to it. With older versions the runtime is a single crate.
const MIN_MINOR_VERSION_FOR_FACADE: u32 = 95;

const FACADE_SOURCE: &str = r#"#![no_std]
pub use runtime_core::*;
#[no_mangle]
fn __faultseed_get_prefix() -> &'static str { env!("FAULTSEED_SHARED_MEMORY_PREFIX") }
"#;

/// The paths of the runtime's rlibs. Proc macros link `host`, even if the tests are built for another target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RuntimeLibraries {
    pub host: Utf8PathBuf,
    pub target: Utf8PathBuf,
    /// Locked exclusively while the libraries are being compiled.
    lock_path: Utf8PathBuf,
}

impl RuntimeLibraries {
    /// Returns the `-L` flags with which rustc finds the runtime as a transitive dependency.
    pub fn to_search_flags(&self) -> impl Iterator<Item = String> {
        let libraries = [&self.host].into_iter().chain((self.target != self.host).then_some(&self.target));
        libraries.filter_map(|library| Some(format!("-Ldependency={}", library.parent()?)))
    }

    /// Copies `library` and its core to `directory`.
    pub fn copy_library(library: &Utf8Path, directory: &Utf8Path) -> io::Result<()> {
        [library, &get_core_path(library)].iter().filter(|path| path.exists()).try_for_each(|path| {
            files::write_if_changed(&directory.join(path.file_name().unwrap_or_default()), &fs_err::read(path)?)
        })
    }

    pub fn wait_until_compiled(&self) -> io::Result<()> {
        fs_err::File::open(&self.lock_path)?.file().lock_shared()
    }
}

/// A compilation of the runtime on a background thread. Cargo starts concurrently; only workspace members wait for it.
pub(crate) struct RuntimeCompilation {
    pub libraries: RuntimeLibraries,
    thread: Mutex<Option<JoinHandle<Result<(), Diagnostic>>>>,
}

impl RuntimeCompilation {
    /// Starts compiling the libraries that are not cached.
    pub fn start(work_directory: &WorkDirectory, toolchain: &Toolchain) -> Result<RuntimeCompilation, Diagnostic> {
        let shared_memory_prefix = work_directory.shared_memory_directory().join("");
        let source_hash = Digest::from_parts(
            SOURCES.iter().map(|(_, text)| *text).chain([FACADE_SOURCE, shared_memory_prefix.as_str()]),
        );
        let source_directory = work_directory.runtime_directory().join(source_hash.to_string());
        if !source_directory.exists() {
            // Any other entry is from another version of the tool, or from before a move of the work directory.
            files::remove_path(work_directory.runtime_directory())?;
            fs_err::create_dir_all(&source_directory)?;
        }
        let toolchain_hash = Digest::from_parts([toolchain.version.as_str(), toolchain.sysroot.as_str()]);
        let get_library_path = |triple: &str| {
            source_directory.join(format!("{toolchain_hash}-{triple}")).join(format!("lib{CRATE_NAME}.rlib"))
        };
        let libraries = RuntimeLibraries {
            host: get_library_path(&toolchain.host),
            target: get_library_path(toolchain.triple()),
            lock_path: work_directory.runtime_directory().join("lock"),
        };

        let lock = fs_err::File::create(&libraries.lock_path)?.into_file();
        lock.lock()?;
        let (toolchain, RuntimeLibraries { host, target, .. }) = (toolchain.clone(), libraries.clone());
        let thread = std::thread::spawn(move || {
            let _lock = lock;
            let required = [(toolchain.host.as_str(), host), (toolchain.triple(), target)];
            required.iter().filter(|(_, library)| !library.exists()).try_for_each(|(triple, library)| {
                RuntimeCompiler {
                    toolchain: &toolchain,
                    triple,
                    shared_memory_prefix: &shared_memory_prefix,
                    source_directory: &source_directory,
                }
                .compile_library(library)
            })
        });
        Ok(RuntimeCompilation { libraries, thread: Mutex::new(Some(thread)) })
    }

    /// Waits for the compilation. Only the first call returns its error.
    pub fn join(&self) -> Result<(), Diagnostic> {
        let thread = self.thread.lock().ok().and_then(|mut thread| thread.take());
        thread.map_or(Ok(()), |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl Drop for RuntimeCompilation {
    /// The rustc process must not outlive the lock on the work directory.
    fn drop(&mut self) {
        let _ = self.join();
    }
}

fn get_core_path(library: &Utf8Path) -> Utf8PathBuf {
    library.with_file_name(format!("lib{CRATE_NAME}-core.rlib"))
}

struct RuntimeCompiler<'run> {
    toolchain: &'run Toolchain,
    triple: &'run str,
    shared_memory_prefix: &'run Utf8Path,
    source_directory: &'run Utf8Path,
}

impl RuntimeCompiler<'_> {
    fn compile_library(&self, library: &Utf8Path) -> Result<(), Diagnostic> {
        fs_err::create_dir_all(library.with_file_name(""))?;
        let temp_path = library.with_extension("tmp");
        if self.toolchain.minor_version < MIN_MINOR_VERSION_FOR_FACADE {
            self.compile_sources(&[], &temp_path)?;
        } else {
            let (core_path, facade_path) = (get_core_path(library), self.source_directory.join("facade.rs"));
            self.create_core(&core_path)?;
            files::write_if_changed(&facade_path, FACADE_SOURCE.as_bytes())?;
            run_rustc(self.create_command(&facade_path, &temp_path).arg(format!("--extern=runtime_core={core_path}")))?;
        }
        Ok(fs_err::rename(temp_path, library)?)
    }

    /// Writes the core to `path`, from the user's cache if possible.
    fn create_core(&self, path: &Utf8Path) -> Result<(), Diagnostic> {
        const FLAGS: [&str; 2] = ["--cfg=faultseed_core", "-Cmetadata=core"];
        let settings =
            [env!("CARGO_PKG_VERSION"), &self.toolchain.version, self.toolchain.sysroot.as_str(), self.triple];
        let key = Digest::from_parts(SOURCES.iter().map(|(_, text)| *text).chain(settings).chain(FLAGS));
        let entry = CacheEntry::new(&format!("runtime-{key}"));
        if let Some(content) = entry.as_ref().and_then(CacheEntry::read_content) {
            return Ok(fs_err::write(path, content)?);
        }
        self.compile_sources(&FLAGS, path)?;
        if let Some(entry) = entry {
            entry.write_content(&fs_err::read(path)?);
        }
        Ok(())
    }

    fn compile_sources(&self, flags: &[&str], output_path: &Utf8Path) -> Result<(), Diagnostic> {
        let directory = self.source_directory;
        SOURCES.iter().try_for_each(|(name, text)| files::write_if_changed(&directory.join(name), text.as_bytes()))?;
        let create_command = || {
            let mut rustc = self.create_command(&directory.join(SOURCES[0].0), output_path);
            rustc.args(["--cfg=faultseed_linked", "-Copt-level=2"]).args(flags);
            rustc
        };
        // A switch site in a `const fn` needs the unstable `const_eval_select`, which is enabled for this crate only.
        // If the toolchain rejects it, the entry points are not `const`, and the wrapper rolls back those switch sites.
        run_rustc(create_command().arg("--cfg=faultseed_const").env("RUSTC_BOOTSTRAP", CRATE_NAME))
            .or_else(|_| run_rustc(&mut create_command()))
            .map(drop)
    }

    fn create_command(&self, source_path: &Utf8Path, output_path: &Utf8Path) -> Command {
        let mut rustc = Command::new(&self.toolchain.rustc);
        rustc
            .args(["--crate-name", CRATE_NAME, "--crate-type=rlib", "--edition=2021", "-Ccodegen-units=1"])
            .args(["--cap-lints=allow", "--target", self.triple, "-o", output_path.as_str(), source_path.as_str()])
            .arg(format!("--remap-path-prefix={}=faultseed-runtime", self.source_directory))
            .env(PREFIX_VARIABLE, self.shared_memory_prefix);
        rustc
    }
}
