//! Hashes the sources of all faultseed crates, so that a cache from another commit of the same version is not reused.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    // A published package has no such siblings. Its version number identifies their exact versions.
    for name in ["build", "engine", "exec", "model", "mutate", "runtime"] {
        let sources = format!("../faultseed-{name}/src");
        if Path::new(&sources).is_dir() {
            println!("cargo::rerun-if-changed={sources}");
            hash_tree(Path::new(&sources), &mut hasher)?;
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=FAULTSEED_SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|content| content.hash(hasher));
    }
    let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash_tree(child, hasher))
}
