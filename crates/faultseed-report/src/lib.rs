//! Renders a run record in each output format. No function here performs I/O except on a writer passed to it.

pub mod ci;
pub mod cobertura;
pub mod diff;
pub mod dot;
pub mod estimate;
pub mod events;
pub mod html;
pub mod lcov;
mod line_coverage;
mod misses;
pub mod mutation;
mod reach;
mod risk;
pub mod sources;
pub mod terminal;
pub mod text;
mod totals;
mod unmeasured;
pub mod wording;

/// Whether `record` comes from the `coverage` command, which seeds no faults.
pub fn is_coverage_run(record: &faultseed_model::RunRecord) -> bool {
    record.is_coverage_run()
}
