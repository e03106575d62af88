//! Development tasks: `cargo xtask --help` lists them.

mod bench;
mod calibrate;
mod codegen;
mod corpus;
mod coverage;
mod cycles;
mod install;
mod lines;
mod measure;
mod parity;
mod result;
mod scale;
mod sweep;
mod tidy;

use clap::Parser;
use std::io::Write;
use std::process::ExitCode;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Generate the reference pages and schemas in docs/reference
    Codegen(codegen::CodegenArgs),
    /// Check the dependencies between the crates, and fail on an unused dependency or an import cycle
    Tidy,
    /// List the import cycles between the source files of each crate
    Cycles(cycles::CyclesArgs),
    /// Install the last commit from git and the checkout from its archives, and run each on the example
    Install(install::InstallArgs),
    /// Time faultseed against other mutation testers and `cargo test`
    Bench(bench::BenchArgs),
    /// Compare `coverage` with cargo-llvm-cov, line by line and in time
    Coverage(coverage::CoverageArgs),
    /// Check that every executable line of published crates is measured, or listed as unmeasured
    Lines(lines::LinesArgs),
    /// Run and audit faultseed on published crates or local directories
    Sweep(sweep::SweepArgs),
    /// Time every command on a large generated workspace, and on one a tenth of its size
    Scale(scale::ScaleArgs),
    /// Measure how often the estimate's bound holds, in simulations and on crates
    Calibrate(calibrate::Arguments),
    /// Compare faultseed's faults and verdicts with those of cargo-mutants
    Parity(parity::ParityArgs),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Codegen(arguments) => codegen::generate_references(arguments),
        Task::Tidy => tidy::check_workspace(),
        Task::Cycles(arguments) => cycles::print_cycles(arguments),
        Task::Install(arguments) => install::check_installation(arguments),
        Task::Bench(arguments) => bench::run_benchmark(arguments),
        Task::Coverage(arguments) => coverage::compare_coverage(arguments),
        Task::Lines(arguments) => lines::check_lines(arguments),
        Task::Sweep(arguments) => sweep::sweep_crates(arguments),
        Task::Scale(arguments) => scale::measure_scaling(arguments),
        Task::Calibrate(arguments) => calibrate::execute(arguments),
        Task::Parity(arguments) => parity::compare_verdicts(arguments),
    };
    result.map_or_else(
        |error| {
            let _ = writeln!(std::io::stderr(), "error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
