//! Compares faultseed's faults and verdicts with those of cargo-mutants, mutant by mutant.

use crate::corpus::{self, BinaryArgs};
use crate::measure::{capture_stdout, create_tool_command, load_last_record, measure_command, print_header, print_row};
use crate::result::TaskResult;
use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::{Digest, FaultId, Verdict};
use faultseed_mutate::{CrateRoot, Edition, TargetRole, discover_faults};
use std::collections::HashMap;
use std::io::Write;

#[derive(Args)]
pub struct ParityArgs {
    /// Libraries as `name` or `name@version`, or directories, which must contain a slash
    #[arg(default_values = ["lexopt@0.3.2", "strsim@0.11.1", "semver@1.0.28", "fixedbitset@0.5.11"])]
    crates: Vec<String>,
    /// The cargo-mutants binary
    #[arg(long, value_name = "PATH", default_value = "cargo-mutants")]
    mutants: Utf8PathBuf,
    /// Compare the verdicts of this many mutants of each crate, drawn at random [default: all]
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Let cargo-mutants test at most this many mutants. Its outcomes are cached, so the next call continues
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    #[command(flatten)]
    binary: BinaryArgs,
}

/// Each is the name of the file in which cargo-mutants lists the mutants with that outcome.
const OUTCOMES: [&str; 4] = ["caught", "timeout", "missed", "unviable"];

type Outcomes = HashMap<String, &'static str>;

pub fn compare_verdicts(arguments: ParityArgs) -> TaskResult {
    let faultseed = arguments.binary.resolve_path()?;
    let mut disagreements = Vec::new();
    print_header(&["Crate", "Mutants", "Ours too", "Unviable", "Viable, not ours", "Untested", "Compared", "Agree"])?;
    for spec in &arguments.crates {
        let directory = corpus::fetch_crate(spec)?;
        let label = directory.file_name().ok_or("a crate is in a directory")?;
        let listed = capture_stdout(create_tool_command(&arguments.mutants, "mutants", &directory).arg("--list"))?;
        let mut mutants: Vec<&str> = listed.lines().collect();
        mutants.sort_by_key(|name| Digest::from_parts([name]));
        let own_verdicts = collect_own_verdicts(&faultseed, &directory)?;
        // Code that is not compiled has no faultseed verdict, while cargo-mutants reports all of its mutants as missed.
        let built = mutants.iter().copied().filter(|name| matches!(own_verdicts.get(*name), Some(Some(_))));
        let sample: Vec<&str> = built.take(arguments.sample.unwrap_or(usize::MAX)).collect();
        let absent: Vec<&str> = mutants.iter().copied().filter(|name| !own_verdicts.contains_key(*name)).collect();
        let selected = [&sample[..], &absent].concat();
        let peer_outcomes = collect_peer_outcomes(
            &arguments,
            &directory,
            &corpus::get_work_directory(&format!("{label}.mutants"))?,
            &selected,
        )?;

        let (mut unviable, mut missing, mut compared, mut agreed) = (0, 0, 0, 0);
        for (name, outcome) in selected.iter().filter_map(|name| Some((name, *peer_outcomes.get(*name)?))) {
            let verdict = own_verdicts.get(*name).and_then(Option::as_ref);
            let agrees = verdict.is_some_and(|verdict| is_same_outcome(verdict, outcome));
            match verdict {
                _ if outcome == "unviable" && verdict.is_none_or(|verdict| !verdict.is_scored()) => unviable += 1,
                None => missing += 1,
                Some(_) => (compared, agreed) = (compared + 1, agreed + usize::from(agrees)),
            }
            if !agrees && (outcome != "unviable" || verdict.is_some()) {
                disagreements.push(format!(
                    "{label}: {name}: {outcome} there, {} here",
                    verdict.map_or("absent", get_outcome_name)
                ));
            }
        }
        let untested = selected.iter().filter(|name| !peer_outcomes.contains_key(**name)).count();
        let counts = [mutants.len(), mutants.len() - absent.len(), unviable, missing, untested, compared, agreed];
        print_row(&[&[label.to_owned()], &counts.map(|count| count.to_string())[..]].concat())?;
    }
    disagreements.sort();
    Ok(writeln!(std::io::stdout(), "\n{}", disagreements.join("\n"))?)
}

fn is_same_outcome(verdict: &Verdict, outcome: &str) -> bool {
    get_outcome_name(verdict) == if outcome == "timeout" { "caught" } else { outcome }
}

fn get_outcome_name(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Caught { .. } => "caught",
        Verdict::Missed { .. } => "missed",
        Verdict::Unscored(faultseed_model::UnscoredReason::DoesNotCompile) => "unviable",
        _ => "unscored",
    }
}

/// Runs faultseed and returns its verdicts, keyed by cargo-mutants' name for the same change. A fault that is not
/// compiled has no verdict.
fn collect_own_verdicts(faultseed: &Utf8Path, directory: &Utf8Path) -> TaskResult<HashMap<String, Option<Verdict>>> {
    measure_command(create_tool_command(faultseed, "faultseed", directory).args(["run", "--no-doctests"]))?
        .require_exit_code(&[0])?;
    let mut verdicts: HashMap<FaultId, Verdict> = load_last_record(directory)?
        .faults
        .into_iter()
        .map(|evaluated| (evaluated.fault.id, evaluated.verdict))
        .collect();
    // Neither ids nor names depend on the package or its edition.
    let root = CrateRoot {
        path: "src/lib.rs".into(),
        package: String::new(),
        edition: Edition::E2021,
        role: TargetRole::Product,
    };
    let mut verdicts_by_name = HashMap::new();
    for file in discover_faults(&[root], &|path| std::fs::read(directory.join(path)), CoverageDepth::Basic) {
        for planned in file.functions.iter().flat_map(|function| &function.faults) {
            let Some(name) = &planned.mutants_name else { continue };
            let name = format!("{}:{}:{}: {}", file.path, name.position.line, name.position.column, name.text);
            verdicts_by_name.entry(name).or_insert(verdicts.remove(&planned.fault.id));
        }
    }
    Ok(verdicts_by_name)
}

/// Runs cargo-mutants on those of `selected` that have no outcome in `cache_directory`, and returns all outcomes.
fn collect_peer_outcomes(
    arguments: &ParityArgs,
    directory: &Utf8Path,
    cache_directory: &Utf8Path,
    selected: &[&str],
) -> TaskResult<Outcomes> {
    fs_err::create_dir_all(cache_directory)?;
    let cached_outcomes = read_cached_outcomes(cache_directory)?;
    let pending = selected
        .iter()
        .filter(|name| !cached_outcomes.contains_key(**name))
        .take(arguments.batch.unwrap_or(usize::MAX));
    let patterns: Vec<String> = pending.map(|name| format!("--re=^{}$", escape_regex(name))).collect();
    if patterns.is_empty() {
        return Ok(cached_outcomes);
    }
    let output = cache_directory.join(Digest::from_parts(&patterns).to_string());
    let mut mutants = create_tool_command(&arguments.mutants, "mutants", directory);
    mutants.args(["--cap-lints=true", "--timeout=8", "--cargo-arg=--tests", "--output", output.as_str()]);
    measure_command(mutants.env("CARGO_PROFILE_DEV_DEBUG", "0").args(patterns))?.require_exit_code(&[0, 2, 3])?;
    read_cached_outcomes(cache_directory)
}

fn escape_regex(text: &str) -> String {
    let escape =
        |character: char| (r"\.+*?()|[]{}^$".contains(character).then_some('\\')).into_iter().chain([character]);
    text.chars().flat_map(escape).collect()
}

fn read_cached_outcomes(cache_directory: &Utf8Path) -> TaskResult<Outcomes> {
    let mut outcomes = HashMap::new();
    for batch in cache_directory.read_dir_utf8()? {
        let batch = batch?.path().join("mutants.out");
        for outcome in OUTCOMES {
            let names = fs_err::read_to_string(batch.join(format!("{outcome}.txt")))?;
            outcomes.extend(names.lines().map(|name| (name.to_owned(), outcome)));
        }
    }
    Ok(outcomes)
}
