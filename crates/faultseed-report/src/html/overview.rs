//! The data for the static HTML in `templates/index.html`.

use super::category::{self, VerdictCategory};
use super::plot::{self, Plot};
use crate::risk::{self, Risk, RiskRanking};
use crate::sources::Sources;
use crate::totals::{self, CoverageRemark, OmissionsByReason};
use crate::{estimate, text, unmeasured, wording};
use askama::Template;
use faultseed_model::coverage::{Criterion, Ratio};
use faultseed_model::statistics::CatchRate;
use faultseed_model::unmeasured::UnexaminedChange;
use faultseed_model::{BaselineStatus, CatchCounts, FileIndex, RunRecord, Test, VerdictCounts};

/// The maximum number of rows per table. The script's lists of faults and files are not limited.
const MAX_ROWS: usize = 200;

#[derive(Template)]
#[template(path = "index.html")]
pub struct Overview<'run> {
    record: &'run RunRecord,
    verdict_counts: VerdictCounts,
    /// Whether the record comes from the `coverage` command.
    is_coverage_run: bool,
    categories: Vec<(VerdictCategory, usize)>,
    estimate: Vec<String>,
    confidence: Option<Plot>,
    history: Option<Plot>,
    criteria: Vec<CriterionRow>,
    by_file: Vec<(FileIndex, Vec<Ratio>)>,
    remarks: Vec<(&'static str, Vec<RemarkRow>)>,
    concentration: Option<String>,
    rankings: [(&'static str, Vec<RiskRow<'run>>); 2],
    rates: [(&'static str, Vec<(&'run str, CatchRate)>); 2],
    omissions_by_reason: Vec<(&'static str, OmissionsByReason<'run>)>,
    unmeasured_summary: Option<String>,
    unexamined_changes: Vec<UnexaminedChange<'run>>,
    non_passing_tests: Vec<&'run Test>,
    tests_without_catches: Vec<&'run Test>,
    redundant: Option<Vec<(&'run Test, CatchCounts)>>,
}

struct CriterionRow {
    name: &'static str,
    ratio: Ratio,
    by_kind: [usize; 3],
}

struct RemarkRow {
    path: String,
    line: u32,
    text: String,
}

struct RiskRow<'run> {
    risk: Risk<'run>,
    path: String,
    line: u32,
    /// The risk score as a percentage of the highest score.
    share: f64,
}

impl<'run> Overview<'run> {
    pub fn new(sources: &Sources<'run>) -> Overview<'run> {
        let record = sources.record;
        let mut categories = category::list_categories().map(|category| (category, 0));
        for evaluated in &record.faults {
            categories[category::get_category_index(&evaluated.verdict)].1 += 1;
        }
        let ranking = RiskRanking::from_record(record);
        Overview {
            record,
            verdict_counts: record.count_verdicts(),
            is_coverage_run: record.is_coverage_run(),
            categories: categories.into_iter().filter(|(_, count)| *count > 0).collect(),
            estimate: estimate::describe_run(record)
                .iter()
                .map(|line| crate::text::to_single_line(line).into())
                .collect(),
            confidence: plot::plot_confidence(&record.estimate),
            history: plot::plot_history(record),
            criteria: create_criterion_rows(record),
            by_file: totals::compute_file_ratios(record),
            remarks: create_remark_rows(sources),
            concentration: ranking.describe_concentration(),
            rankings: [
                ("Function", create_risk_rows(sources, &ranking.functions)),
                ("File", create_risk_rows(sources, &ranking.files)),
            ],
            rates: [
                (
                    "kind of defect",
                    record.estimate.by_class.iter().map(|(class, rate)| (class.name(), *rate)).collect(),
                ),
                ("package", record.estimate.by_package.iter().map(|(name, rate)| (name.as_str(), *rate)).collect()),
            ],
            omissions_by_reason: totals::collect_omissions(sources),
            unmeasured_summary: unmeasured::summarize_unmeasured(sources),
            unexamined_changes: sources.get_unmeasured().list_unexamined_changes(),
            non_passing_tests: record
                .tests
                .iter()
                .filter(|test| test.baseline_status != BaselineStatus::Passes)
                .collect(),
            tests_without_catches: risk::find_tests_without_catches(record)
                .into_iter()
                .map(|test| record.test(test))
                .collect(),
            redundant: risk::find_redundant_tests(record),
        }
    }

    fn count_failing_tests(&self) -> usize {
        self.non_passing_tests.iter().filter(|test| test.baseline_status != BaselineStatus::Excluded).count()
    }

    fn has_churn(&self) -> bool {
        self.record.files.iter().any(|file| file.churn.is_some())
    }

    fn get_stylesheet(&self) -> &'static str {
        include_str!("assets/page.css")
    }
}

fn get_baseline_output(test: &Test) -> Option<&str> {
    match &test.baseline_status {
        BaselineStatus::Fails { output }
        | BaselineStatus::Flaky { output }
        | BaselineStatus::FailsWithOtherTests { output }
        | BaselineStatus::FailsOnlyUnderFaultseed { output } => Some(output.trim()),
        _ => None,
    }
}

fn create_criterion_rows(record: &RunRecord) -> Vec<CriterionRow> {
    let row = |(criterion, ratio): (&Criterion, &Ratio)| CriterionRow {
        name: wording::get_criterion_name(*criterion),
        ratio: *ratio,
        by_kind: totals::count_covered_by_test_kind(record, *criterion),
    };
    record.coverage.totals.iter().map(row).collect()
}

fn create_remark_rows(sources: &Sources<'_>) -> Vec<(&'static str, Vec<RemarkRow>)> {
    let row = |CoverageRemark { file, span, text }| {
        let location = sources.locate(file, span);
        RemarkRow { path: text::to_single_line(location.path.as_str()).into_owned(), line: location.start.line, text }
    };
    let sections = totals::collect_remarks(sources.record, &sources.record.coverage.functions).into_iter();
    sections.map(|(title, remarks)| (title, remarks.into_iter().map(row).collect())).collect()
}

fn create_risk_rows<'run>(sources: &Sources<'_>, risks: &[Risk<'run>]) -> Vec<RiskRow<'run>> {
    let rows = risks.iter().take(MAX_ROWS).filter(|risk| risk.score > 0.0).map(|risk| {
        let location = sources.locate(risk.file, risk.span);
        RiskRow {
            risk: risk.clone(),
            path: text::to_single_line(location.path.as_str()).into_owned(),
            line: location.start.line,
            share: (100.0 * risk.score / risks[0].score).ceil(),
        }
    });
    rows.collect()
}
