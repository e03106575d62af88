//! Lays out the switch sites and probes of a function, and inserts them into the source text.

mod infection;
mod layout;
mod outcomes;
mod render;
mod runtime_path;
mod shared_sites;
mod sharing;
mod wrapper;

pub(crate) use layout::{LayoutResult, SlotLayout};
pub(crate) use runtime_path::RuntimePath;
pub(crate) use wrapper::{FaultArm, InfectionCheck, RUNTIME, SharedCounter, UseSite, Wrapper};
