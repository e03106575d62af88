//! Exists only for the build dependency on syn: see Cargo.toml.

use syn as _;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
