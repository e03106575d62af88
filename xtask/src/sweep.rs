//! Runs faultseed on each crate in a list, and audits a sample of each run's verdicts.

use crate::corpus::{self, BinaryArgs};
use crate::measure::{create_tool_command, load_last_record, measure_command, print_header, print_row};
use crate::result::TaskResult;
use camino::Utf8Path;
use clap::Args;
use std::io::Write;

#[derive(Args)]
pub struct SweepArgs {
    /// Crates as `name` or `name@version`, or directories, which must contain a slash
    #[arg(required = true)]
    crates: Vec<String>,
    /// The number of verdicts to audit on each crate
    #[arg(long, default_value_t = 20)]
    audit: u32,
    #[command(flatten)]
    binary: BinaryArgs,
    /// Flags for `run`, such as `--sample 300`
    #[arg(last = true)]
    run: Vec<String>,
}

#[derive(Default)]
struct SweepTotals {
    evaluated: u32,
    audited: u32,
    agreed: u32,
}

pub fn sweep_crates(arguments: SweepArgs) -> TaskResult {
    let faultseed = arguments.binary.resolve_path()?;
    let (mut totals, mut failed_crates) = (SweepTotals::default(), Vec::new());
    print_header(&["Crate", "Tests", "Caught", "Missed", "Unscored", "Seconds", "Audited", "Agree"])?;
    for spec in &arguments.crates {
        if let Err(error) = sweep_crate(&faultseed, spec, &arguments, &mut totals) {
            writeln!(std::io::stderr(), "{spec}: {error}")?;
            failed_crates.push(spec.as_str());
        }
    }
    let SweepTotals { evaluated, audited, agreed } = totals;
    writeln!(std::io::stdout(), "\n{evaluated} faults evaluated; {agreed} of {audited} audited verdicts agree.")?;
    if failed_crates.is_empty() {
        Ok(())
    } else {
        Err(format!("the sweep failed on {}", failed_crates.join(", ")).into())
    }
}

fn sweep_crate(faultseed: &Utf8Path, spec: &str, arguments: &SweepArgs, totals: &mut SweepTotals) -> TaskResult {
    let directory = corpus::fetch_crate(spec)?;
    let run = measure_command(create_tool_command(faultseed, "faultseed", &directory).arg("run").args(&arguments.run))?
        .require_exit_code(&[0, 4])?;
    let record = load_last_record(&directory)?;
    let verdict_counts = record.count_verdicts();
    let audited = arguments.audit.min(verdict_counts.scored_count());
    let mut audit = create_tool_command(faultseed, "faultseed", &directory);
    let audit = (audited > 0)
        .then(|| measure_command(audit.args(["audit", "--sample", &audited.to_string()]))?.require_exit_code(&[0, 2]))
        .transpose()?;
    let agreed =
        audit.as_ref().and_then(|audit| audit.output.lines().last()?.split(' ').next()?.parse().ok()).unwrap_or(0);

    let failing_count = record.tests.iter().filter(|test| test.baseline_status.is_failing()).count();
    let tests = if failing_count == 0 {
        record.tests.len().to_string()
    } else {
        format!("{} ({failing_count} failing)", record.tests.len())
    };
    let counts = [
        verdict_counts.caught,
        verdict_counts.missed,
        verdict_counts.unscored,
        run.seconds.round() as u32,
        audited,
        agreed,
    ]
    .map(|count| count.to_string());
    print_row(&[&[spec.to_owned(), tests], &counts[..]].concat())?;
    *totals = SweepTotals {
        evaluated: totals.evaluated + verdict_counts.scored_count(),
        audited: totals.audited + audited,
        agreed: totals.agreed + agreed,
    };
    audit.map_or(Ok(()), |audit| audit.require_exit_code(&[0]).map(drop))
}
