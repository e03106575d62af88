//! Times faultseed, cargo-gamma, cargo-mutants and `cargo test` side by side, each from an empty target directory.

use crate::corpus::{self, BinaryArgs, create_cargo_command};
use crate::measure::{
    Measurement, capture_stdout, create_tool_command, load_last_record, measure_command, print_header, print_row,
};
use crate::result::TaskResult;
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use faultseed_model::{Phase, RunRecord};
use std::io::Write;

pub const CORPUS: [&str; 4] = ["lexopt@0.3.2", "semver@1.0.28", "fixedbitset@0.5.11", "textwrap@0.16.4"];
const GAMMA: (&str, &str) = ("cargo-gamma", "0.4.0");
const MUTANTS: (&str, &str) = ("cargo-mutants", "27.1.0");
/// cargo-mutants rebuilds for each fault, so it runs only on crates with at most this many faults.
const MAX_FAULTS_FOR_MUTANTS: u32 = 300;

#[derive(Args)]
pub struct BenchArgs {
    /// Crates as `name` or `name@version` [default: lexopt, semver, fixedbitset and textwrap]
    crates: Vec<String>,
    #[arg(long, default_value = "2")]
    jobs: String,
    /// Skip cargo-gamma, which takes minutes on each crate
    #[arg(long)]
    no_gamma: bool,
    /// Skip cargo-mutants
    #[arg(long)]
    no_mutants: bool,
    /// The installation root for the other tools [default: target/peers]
    #[arg(long, value_name = "DIR")]
    peers: Option<Utf8PathBuf>,
    #[command(flatten)]
    binary: BinaryArgs,
}

struct Throughput {
    fault_count: u32,
    run: Measurement,
}

impl Throughput {
    fn compute_rate(&self) -> f64 {
        f64::from(self.fault_count) / self.run.seconds
    }

    fn format_cell(&self) -> String {
        format!("{} in {:.1} s, {} MB", self.fault_count, self.run.seconds, self.run.peak_megabytes)
    }
}

pub fn run_benchmark(arguments: BenchArgs) -> TaskResult {
    let faultseed = arguments.binary.resolve_path()?;
    let peers = arguments.peers.clone().unwrap_or_else(|| corpus::get_repository_root().join("target/peers"));
    let gamma = (!arguments.no_gamma).then(|| install_peer(&peers, GAMMA)).transpose()?;
    let mutants = (!arguments.no_mutants).then(|| install_peer(&peers, MUTANTS)).transpose()?;
    let specs = if arguments.crates.is_empty() { CORPUS.map(String::from).into() } else { arguments.crates.clone() };
    let jobs = ["--jobs", &arguments.jobs];

    print_header(&[
        "Crate",
        "`cargo test`",
        "faultseed",
        "Second run",
        "cargo-gamma",
        "Ratio",
        "cargo-mutants",
        "Ratio",
    ])?;
    let (mut ratios, mut records) = (Vec::new(), Vec::new());
    for spec in &specs {
        let directory = corpus::fetch_crate(spec)?;
        let remove_target = || corpus::remove_directory(&directory.join("target"));
        remove_target()?;
        let cargo_test = measure_command(create_cargo_command(&directory).args(["test", "--tests"]).args(jobs))?
            .require_exit_code(&[0])?;
        remove_target()?;
        let run_faultseed = || {
            measure_command(
                create_tool_command(&faultseed, "faultseed", &directory)
                    .args(["run", "--no-doctests", "--no-rebuilds"])
                    .args(jobs),
            )?
            .require_exit_code(&[0])
        };
        let (run, record) = (run_faultseed()?, load_last_record(&directory)?);
        let first = Throughput { fault_count: record.count_verdicts().scored_count(), run };
        let second = run_faultseed()?;

        remove_target()?;
        let gamma = gamma.as_ref().map(|gamma| run_gamma(gamma, &directory, &jobs)).transpose()?;
        remove_target()?;
        let mutants = mutants.as_ref().filter(|_| first.fault_count <= MAX_FAULTS_FOR_MUTANTS);
        let mutants = mutants.map(|mutants| run_mutants(mutants, &directory, &jobs)).transpose()?;
        // A tool that evaluated no fault has failed on this crate, so it has no ratio.
        let compute_ratio =
            |peer: &Throughput| (peer.fault_count > 0).then(|| first.compute_rate() / peer.compute_rate());
        ratios.extend(gamma.as_ref().and_then(compute_ratio));
        let mut cells = vec![
            spec.clone(),
            format!("{:.1} s", cargo_test.seconds),
            first.format_cell(),
            format!("{:.2} s", second.seconds),
        ];
        for peer in [gamma, mutants] {
            cells.extend(peer.map_or([String::new(), String::new()], |peer| {
                [peer.format_cell(), compute_ratio(&peer).map(|ratio| format!("{ratio:.1}x")).unwrap_or_default()]
            }));
        }
        print_row(&cells)?;
        records.push((spec, record));
    }
    if let Some(min_ratio) = ratios.iter().copied().reduce(f64::min) {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        writeln!(
            std::io::stdout(),
            "\nFaults per second against cargo-gamma: {mean:.1}x (geometric mean), {min_ratio:.1}x at worst."
        )?;
    }
    print_header(&["Crate", "Plan", "Build", "Baseline", "Evaluate"])?;
    records
        .iter()
        .try_for_each(|(spec, record)| print_row(&[vec![(*spec).clone()], format_phase_times(record)].concat()))
}

fn format_phase_times(record: &RunRecord) -> Vec<String> {
    let sum_seconds =
        |phase| record.timings.iter().filter(|timing| timing.phase == phase).map(|timing| timing.seconds).sum::<f64>();
    [Phase::Plan, Phase::Build, Phase::Baseline, Phase::Evaluate]
        .map(|phase| format!("{:.2} s", sum_seconds(phase)))
        .into()
}

pub fn install_peer(peers: &Utf8Path, (name, version): (&str, &str)) -> TaskResult<Utf8PathBuf> {
    capture_stdout(create_cargo_command(corpus::get_repository_root()).args([
        "install",
        "--locked",
        name,
        "--version",
        version,
        "--root",
        peers.as_str(),
    ]))?;
    Ok(peers.canonicalize_utf8()?.join("bin").join(name))
}

/// Runs cargo-gamma with the flags that make it fastest.
fn run_gamma(gamma: &Utf8Path, directory: &Utf8Path, jobs: &[&str]) -> TaskResult<Throughput> {
    let cache = tempfile::tempdir()?;
    let mut command = create_tool_command(gamma, "gamma", directory);
    command
        .args(["run", "--no-relaunch", "--minimum-test-timeout=1", "--cache-dir"])
        .arg(cache.path().join("cache"))
        .args(jobs);
    let run = measure_command(&mut command)?.require_exit_code(&[0])?;
    let report: serde_json::Value =
        serde_json::from_slice(&fs_err::read(directory.join("target/cargo-gamma/gamma-report.json"))?)?;
    let mutants =
        report["files"].as_object().into_iter().flatten().flat_map(|(_, file)| file["mutants"].as_array()).flatten();
    let is_evaluated = |mutant: &&serde_json::Value| {
        ["Killed", "Survived", "Timeout", "NoCoverage"].iter().any(|status| mutant["status"] == *status)
    };
    Ok(Throughput { fault_count: mutants.filter(is_evaluated).count() as u32, run })
}

fn run_mutants(mutants: &Utf8Path, directory: &Utf8Path, jobs: &[&str]) -> TaskResult<Throughput> {
    let output = directory.join("target");
    fs_err::create_dir_all(&output)?;
    let run = measure_command(
        create_tool_command(mutants, "mutants", directory)
            .args(["--output", output.as_str()])
            .args(jobs)
            .args(["--", "--tests"]),
    )?
    .require_exit_code(&[0, 2, 3])?;
    let outcomes: serde_json::Value = serde_json::from_slice(&fs_err::read(output.join("mutants.out/outcomes.json"))?)?;
    Ok(Throughput {
        fault_count: ["caught", "missed", "timeout"].iter().flat_map(|key| outcomes[key].as_u64()).sum::<u64>() as u32,
        run,
    })
}
