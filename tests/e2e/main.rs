//! End-to-end tests: the real binary on small real workspaces.

mod adopting;
mod ci;
mod coverage;
mod estimating;
mod project;
mod provenance;
mod reading;
mod stored_files;
mod testing;
