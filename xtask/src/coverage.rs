//! Compares the line coverage and the cold run time of `coverage` with those of cargo-llvm-cov.

use crate::bench::{CORPUS, install_peer};
use crate::corpus::{self, BinaryArgs};
use crate::measure::{create_tool_command, measure_command, print_header, print_row};
use crate::result::TaskResult;
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use std::collections::BTreeMap;
use std::io::Write;
use std::num::NonZeroUsize;
use std::process::Command;

const PEER: (&str, &str) = ("cargo-llvm-cov", "0.9.4");
const MIN_AGREEMENT: f64 = 0.99;
const MAX_TIME_RATIO: f64 = 1.5;

/// cargo-llvm-cov needs LLVM's tools: `rustup component add llvm-tools`, or `LLVM_COV` and `LLVM_PROFDATA`.
#[derive(Args)]
pub struct CoverageArgs {
    /// Crates as `name`, `name@version` or a directory [default: lexopt, semver, fixedbitset and textwrap]
    crates: Vec<String>,
    /// Each tool's time is the minimum of this many runs
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Use this cargo-llvm-cov instead of installing one in target/peers
    #[arg(long, value_name = "PATH")]
    peer: Option<Utf8PathBuf>,
    #[command(flatten)]
    binary: BinaryArgs,
}

/// Execution counts, keyed by file and line number.
type LineCounts = BTreeMap<(Utf8PathBuf, usize), u64>;

pub fn compare_coverage(arguments: CoverageArgs) -> TaskResult {
    let faultseed = arguments.binary.resolve_path()?;
    let peer = match &arguments.peer {
        Some(peer) => peer.canonicalize_utf8()?,
        None => install_peer(&corpus::get_repository_root().join("target/peers"), PEER)?,
    };
    let specs = if arguments.crates.is_empty() { CORPUS.map(String::from).into() } else { arguments.crates };
    print_header(&["Crate", "Lines that both count", "Agree", "faultseed", "cargo-llvm-cov", "Ratio"])?;
    let (mut differences, mut totals, mut lowest_agreement) = (Vec::new(), [0.0; 2], 1.0f64);
    for spec in &specs {
        let directory = corpus::fetch_crate(spec)?;
        let (mut seconds, mut lines) = ([f64::INFINITY; 2], [LineCounts::new(), LineCounts::new()]);
        for tool in [0, 1].repeat(arguments.runs.get()) {
            let (mut command, report) = if tool == 0 {
                create_faultseed_command(&faultseed, &directory)
            } else {
                create_llvm_cov_command(&peer, &directory)
            };
            corpus::remove_directory(&directory.join("target"))?;
            seconds[tool] = seconds[tool].min(measure_command(&mut command)?.require_exit_code(&[0])?.seconds);
            lines[tool] = read_lcov(&directory, report)?;
        }
        let common_lines: Vec<_> = lines[0]
            .iter()
            .filter_map(|(location, own_count)| Some((location, *own_count, *lines[1].get(location)?)))
            .collect();
        let differing: Vec<_> =
            common_lines.iter().filter(|(_, own_count, peer_count)| (*own_count > 0) != (*peer_count > 0)).collect();
        let agreement = (common_lines.len() - differing.len()) as f64 / common_lines.len().max(1) as f64;
        for ((path, line), own_count, peer_count) in differing {
            let code =
                fs_err::read_to_string(directory.join(path))?.lines().nth(line - 1).unwrap_or("").trim().to_owned();
            differences
                .push(format!("{spec} {path}:{line} ran {own_count} times, or by cargo-llvm-cov {peer_count}: {code}"));
        }
        let times = seconds.map(|seconds| format!("{seconds:.2} s"));
        let counts = [spec.clone(), common_lines.len().to_string(), format!("{:.2}%", 100.0 * agreement)];
        print_row(&[&counts[..], &times, &[format!("{:.2}", seconds[0] / seconds[1])]].concat())?;
        (totals, lowest_agreement) =
            ([totals[0] + seconds[0], totals[1] + seconds[1]], lowest_agreement.min(agreement));
    }
    let ratio = totals[0] / totals[1];
    writeln!(std::io::stdout(), "\nIn all, {ratio:.2} times cargo-llvm-cov's time.\n{}", differences.join("\n"))?;
    if lowest_agreement < MIN_AGREEMENT || ratio > MAX_TIME_RATIO {
        return Err(
            format!("the targets are {MIN_AGREEMENT} of each crate's lines and {MAX_TIME_RATIO} of the time").into()
        );
    }
    Ok(())
}

/// Skips doctests, because cargo-llvm-cov cannot run them on stable Rust.
fn create_faultseed_command(faultseed: &Utf8Path, directory: &Utf8Path) -> (Command, &'static str) {
    let mut command = create_tool_command(faultseed, "faultseed", directory);
    command.args(["coverage", "--no-doctests"]);
    (command, "target/faultseed/report/lcov.info")
}

fn create_llvm_cov_command(peer: &Utf8Path, directory: &Utf8Path) -> (Command, &'static str) {
    const REPORT: &str = "target/lcov.info";
    let mut command = create_tool_command(peer, "llvm-cov", directory);
    command.args(["--lcov", "--output-path", REPORT]);
    (command, REPORT)
}

fn read_lcov(directory: &Utf8Path, report: &str) -> TaskResult<LineCounts> {
    let (mut lines, mut file) = (LineCounts::new(), Utf8PathBuf::new());
    for entry in fs_err::read_to_string(directory.join(report))?.lines() {
        if let Some(path) = entry.strip_prefix("SF:").map(Utf8Path::new) {
            file = path.strip_prefix(directory).unwrap_or(path).into();
        } else if let Some((line, hits)) = entry.strip_prefix("DA:").and_then(|rest| rest.split_once(',')) {
            lines.insert((file.clone(), line.parse()?), hits.parse()?);
        }
    }
    Ok(lines)
}
