//! `run`: mutation testing.

use super::report_args::ReportArgs;
use crate::accepted::Accepted;
use crate::change::{ChangeArgs, Comparison};
use crate::commands::estimating::Estimator;
use crate::commands::reading::write_reports;
use crate::config::{EstimateArgs, FaultSettings, TestSettings, Time};
use crate::exit::Exit;
use crate::fault_filter::FaultRules;
use crate::progress::{OutputMode, ProgressPrinter};
use crate::project::{CargoArgs, GitInfo, load_project};
use crate::{console, job};
use camino::Utf8Path;
use clap::{Args, ValueEnum};
use faultseed_engine::{DiffFilter, FaultPlan, RunOutput, RunRequest};
use faultseed_model::coverage::CoverageDepth;
use faultseed_model::{Diagnostic, FaultId, Shard};
use faultseed_report::{events, terminal};
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::Instant;

pub const EXAMPLES: &str = "\
Examples:
  cargo faultseed run --workspace --budget 10m      Evaluate a random sample of the workspace, for ten minutes
  cargo faultseed run --since origin/main           Evaluate the faults in the lines that this branch changes
  cargo faultseed run --file src/parser.rs --open   Evaluate one file, and open the HTML report
  cargo faultseed run --fault 14ec6c --disable all  Evaluate one fault with no optimization";

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    report: ReportArgs,
    /// `json` prints one JSON event per line instead of the summary
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    message_format: MessageFormat,
    /// Do not reuse cached verdicts
    #[arg(long)]
    fresh: bool,
    /// Do not compile once per fault. Faults that need it, such as those in proc macros, stay unscored
    #[arg(long)]
    no_rebuilds: bool,
    /// Measure coverage by all criteria, not only function, statement and branch
    #[arg(long)]
    all_criteria: bool,
    /// Find every test that catches each fault, not only the first, to show redundant tests
    #[arg(long, conflicts_with_all = ["shard", "budget", "missed"])]
    full_matrix: bool,

    #[command(flatten)]
    faults: FaultSettings,
    /// Evaluate only the fault with this id
    #[arg(long = "fault", value_name = "ID")]
    ids: Vec<String>,
    /// Evaluate only the faults that were missed last time
    #[arg(long)]
    missed: bool,
    /// Evaluate a random sample of N faults, each at a different location
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroU32>,
    /// Stop after this long, such as `10m`. The faults evaluated by then are a random sample
    #[arg(long, value_name = "TIME")]
    budget: Option<Time>,
    /// The random seed for the order of the faults
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Evaluate shard k of n, with k from 0; `merge` combines the shards
    #[arg(long, value_name = "k/n", value_parser = parse_shard)]
    shard: Option<Shard>,

    #[command(flatten)]
    cargo: CargoArgs,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    estimate: EstimateArgs,
    #[command(flatten)]
    tests: TestSettings,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MessageFormat {
    Human,
    Json,
}

fn parse_shard(text: &str) -> Result<Shard, String> {
    let shard = text
        .split_once('/')
        .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
    shard
        .filter(|shard| shard.index < shard.count)
        .ok_or_else(|| "write it like `0/4`: the first of four shards is 0, and the last is 3".into())
}

impl Run {
    pub fn execute(self) -> Result<Exit, Diagnostic> {
        let started = Instant::now();
        let mode =
            if self.message_format == MessageFormat::Json { OutputMode::Json } else { self.report.get_output_mode() };
        let printer = ProgressPrinter::new(mode);
        let (mut project, config) = load_project(self.cargo, self.tests)?;
        let output_directory = self.report.register_output_directory(&mut project);
        let change_files = self.change.history.iter().chain(&self.change.in_diff);
        project.own_files.extend(change_files.map(|path| project.workspace.to_absolute_path(path)));

        let root = project.workspace.root();
        let estimator = Estimator::new(&self.estimate, &config.estimate, &config.gates, Some(root))?;
        let accepted = Accepted::load(root)?;
        let comparison = Comparison::load(&self.change, root)?;
        let diff = comparison.since().map(|_| &comparison as &dyn DiffFilter);
        if diff.is_none() {
            estimator.check_gates()?;
        }
        let rules = FaultRules::new(self.faults, &config).with_ids(self.ids);
        let request = RunRequest {
            filter: &rules,
            diff,
            only_missed: self.missed,
            sample: self.sample.map(NonZeroU32::get),
            shard: self.shard,
            seed: self.seed,
            started,
            budget: self.budget.map(|budget| budget.0),
            rebuilds: !self.no_rebuilds,
            fresh: self.fresh,
            depth: if self.all_criteria { CoverageDepth::Full } else { CoverageDepth::Basic },
            full_matrix: self.full_matrix,
        };
        let (mut engine, cancel) = ReportArgs::open_engine(&project, &output_directory, &printer)?;
        let git_info = GitInfo::start_reading(root);
        let RunOutput { mut record, plan } = engine.run(&request, &printer, &cancel)?;

        config.tests.find_unused_names(&record.tests).iter().for_each(console::print_warning);
        git_info.add_to_record(&mut record);
        accepted.mark_faults(&mut record, &plan.files);
        record.change = comparison.compare_record(&record, Some(&plan));
        rules.filter_unseeded(&mut record, root);
        record.estimate = estimator.assess(&record);
        write_reports(&record, &output_directory)?;
        comparison.append_history(&record)?;

        let exit = Exit::from_record(&record);
        if mode == OutputMode::Json {
            console::print_raw(&format!("{}\n", events::render_finished_json(&record, &output_directory, exit as u8)))?;
        } else {
            self.report.print_summary(&record, root, &output_directory, terminal::render_summary)?;
            job::publish_annotations(&record)?;
        }
        self.report.open_if_requested(&output_directory);
        Ok(exit)
    }
}

impl DiffFilter for Comparison {
    fn get_name(&self) -> String {
        self.since().unwrap_or_default()
    }

    fn match_plan(&self, plan: &FaultPlan) -> Result<(), Diagnostic> {
        self.match_sources(plan)
    }

    fn may_change_unmeasured_code(&self, plan: &FaultPlan) -> bool {
        self.has_changes_outside_faults(plan)
    }

    fn contains_fault(&self, path: &Utf8Path, lines: RangeInclusive<u32>, id: FaultId) -> bool {
        self.is_selected(path, lines, id)
    }
}
