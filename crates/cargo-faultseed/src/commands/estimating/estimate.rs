//! `estimate`: computes the statistics of a saved run, of counts, or of two independent groups.

use super::output::{print_json, print_lines};
use super::saved_run::load_reassessed_run;
use crate::config::{Config, Count, EstimateArgs};
use crate::console;
use crate::exit::Exit;
use camino::Utf8PathBuf;
use clap::{ArgGroup, Args};
use faultseed_build::Workspace;
use faultseed_estimate::{Experiment, TwoGroups, assess_counts, validate_gates};
use faultseed_model::statistics::{Assessment, EstimateInputs, FoundSource, GateOutcome};
use faultseed_model::{Diagnostic, RunRecord};
use faultseed_report::estimate as report;

#[derive(Args)]
#[command(group(ArgGroup::new("subject").args(["run", "seeded", "groups", "finders"])))]
pub struct EstimateCommand {
    /// The directory of a saved run [default: the last run]
    #[arg(value_name = "DIR")]
    run: Option<Utf8PathBuf>,
    /// Number of seeded faults, instead of a saved run
    #[arg(long, value_name = "S", requires = "caught", allow_negative_numbers = true)]
    seeded: Option<Count>,
    /// Number of seeded faults that were caught
    #[arg(long, value_name = "s", requires = "seeded", allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["run", "groups", "finders"])]
    caught: Option<Count>,
    /// Numbers of real faults found by two independent groups, and by both
    #[arg(long, value_name = "A,B,BOTH", value_parser = parse_group_counts, conflicts_with = "found")]
    groups: Option<TwoGroups>,
    /// Like --groups, with the counts of two `found-by` names in the ledger
    #[arg(long, value_name = "A,B", value_parser = parse_finder_names, conflicts_with = "found")]
    finders: Option<[String; 2]>,
    /// Print one flat JSON object
    #[arg(long)]
    json: bool,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<Utf8PathBuf>,
    #[command(flatten)]
    estimate: EstimateArgs,
}

impl EstimateCommand {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        let manifest = self.manifest_path.as_deref();
        let mut inputs = EstimateInputs::default();
        self.estimate.to_overrides().apply_to(&mut inputs);
        if let Some((seeded, caught)) = self.seeded.zip(self.caught) {
            let Experiment { seeded, caught, .. } = Experiment::new(seeded.0, caught.0, 0)?;
            let assessment = assess_counts(seeded, caught, inputs);
            return print_assessment(&assessment, &report::render_counts(&assessment), self.json);
        } else if let Some(groups) = self.groups {
            return print_group_estimate(["Group A", "group B"], groups, &inputs, self.json);
        } else if let Some([first, second]) = &self.finders {
            let workspace = Workspace::load(manifest)?;
            let ledger = Config::load(&workspace)?.estimate.locate_ledger(workspace.root());
            return print_group_estimate([first, second], ledger.compare_finders([first, second])?, &inputs, self.json);
        }
        let record =
            load_reassessed_run(self.run.as_deref(), manifest, self.estimate.to_overrides())?.ok_or_else(|| {
                Diagnostic::cannot_run("there is no saved run here to estimate from").help(
                    "run `cargo faultseed run` first, name the directory of a run, or give `--seeded` and `--caught`",
                )
            })?;
        // Coverage gates that the flags name can be checked alone, whatever else the configuration sets.
        let names_only_coverage = !inputs.gates.is_empty() && inputs.gates.iter().all(|gate| !gate.rule.needs_faults());
        if record.is_coverage_run()
            && !names_only_coverage
            && let Some(gate) = record.estimate.premises.gates.iter().find(|gate| gate.rule.needs_faults())
        {
            return Err(Diagnostic::cannot_run(format!("`{}` cannot be checked", report::format_gate_name(gate)))
                .cause("the saved run comes from `coverage`, which seeds no faults")
                .help("run `cargo faultseed run` first"));
        }
        print_run_estimate(&record, self.json)
    }
}

fn print_run_estimate(record: &RunRecord, as_json: bool) -> Result<Exit, Diagnostic> {
    let assessment = &record.estimate;
    print_assessment(assessment, &report::render_details(record), as_json)?;
    if assessment.gates.is_empty() {
        return Ok(if assessment.figures.seeded == 0 { Exit::CannotRun } else { Exit::Success });
    }
    let exit = Exit::from_record(record);
    if exit == Exit::TestsFail {
        console::print_warning(&Diagnostic::cannot_run(
            "in this run some tests fail with no fault seeded, so it cannot pass",
        ));
    }
    Ok(exit)
}

fn print_assessment(assessment: &Assessment, text: &str, as_json: bool) -> Result<Exit, Diagnostic> {
    if assessment.gates.iter().any(|result| result.outcome == GateOutcome::Unmeasured) {
        validate_gates(&assessment.premises, assessment.found_source)?;
    }
    if as_json {
        print_json(&assessment.figures)?;
        if assessment.found_source == FoundSource::None {
            console::print_status(
                "No count of real faults is known, so `found` is 0 and the bounds apply only to new faults.",
            );
        }
        for failed in assessment.gates.iter().filter(|result| result.outcome.is_failure()) {
            let line = format!("Failed: {}", report::describe_gate(assessment, failed));
            console::print_status(report::join_lines(&[line]).trim_end());
        }
    } else {
        console::print_styled(text)?;
    }
    Ok(if assessment.passes_gates() { Exit::Success } else { Exit::GateFailed })
}

fn print_group_estimate(
    names: [&str; 2],
    groups: TwoGroups,
    inputs: &EstimateInputs,
    as_json: bool,
) -> Result<Exit, Diagnostic> {
    if !inputs.gates.is_empty() {
        return Err(Diagnostic::usage("gates do not apply to `--groups` or `--finders`").help("remove the gate flags"));
    }
    let estimate = groups.compute_estimate(inputs.claim.unwrap_or(0), inputs.level);
    if as_json {
        print_json(&estimate)?;
    } else {
        print_lines(&report::describe_two_groups(names, groups, &estimate, inputs.claim.is_some()))?;
    }
    Ok(Exit::Success)
}

fn parse_group_counts(text: &str) -> Result<TwoGroups, String> {
    match text.split(',').map(str::parse).collect::<Result<Vec<Count>, _>>()?[..] {
        [first, second, both] => TwoGroups::new(first.0, second.0, both.0).map_err(|error| error.message),
        _ => Err("expected three counts, such as 25,30,15".into()),
    }
}

fn parse_finder_names(text: &str) -> Result<[String; 2], String> {
    match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [first, second] if first.to_lowercase() != second.to_lowercase() => Ok([first.into(), second.into()]),
        _ => Err("expected two different names, such as review,tests".into()),
    }
}
