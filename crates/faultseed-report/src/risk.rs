//! Ranks functions and files by their risk of undetected faults, and finds the tests that caught nothing.

use crate::text;
use faultseed_model::coverage::{Criterion, Obligation, Ratio};
use faultseed_model::{BaselineStatus, CatchCounts, FileIndex, RunRecord, Span, Test, TestIndex};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The risk factors of a function or a file.
#[derive(Clone, Debug)]
pub struct Risk<'run> {
    pub file: FileIndex,
    /// None for a whole file.
    pub function: Option<&'run str>,
    pub span: Span,
    pub caught: u32,
    pub missed: u32,
    /// The number of `missed` faults that have a low priority.
    pub low_priority_missed: u32,
    pub branches: Ratio,
    /// No test calls the function.
    pub never_called: bool,
    /// McCabe's V(G), where coverage was measured. For a file, that of its most complex function.
    pub complexity: Option<u32>,
    /// The number of recent commits to the file.
    pub churn: Option<u32>,
    /// The number of ledger entries for the file.
    pub real_faults: u32,
    /// A relative score without a unit. It is 0 if there are no misses and no coverage gaps, or if every miss has a
    /// low priority.
    pub score: f64,
}

pub struct RiskRanking<'run> {
    /// Every function with scored faults or measured coverage, by descending score.
    pub functions: Vec<Risk<'run>>,
    pub files: Vec<Risk<'run>>,
}

impl<'run> Risk<'run> {
    fn new(record: &RunRecord, file: FileIndex, function: Option<&'run str>, span: Span) -> Risk<'run> {
        let real_faults = record.estimate.ledger_by_file.get(&record.file(file).path).copied().unwrap_or(0);
        let (branches, churn) = (Ratio::default(), record.file(file).churn);
        Risk {
            file,
            function,
            span,
            caught: 0,
            missed: 0,
            low_priority_missed: 0,
            branches,
            never_called: false,
            complexity: None,
            churn,
            real_faults,
            score: 0.0,
        }
    }

    pub fn count_untaken_branches(&self) -> u32 {
        self.branches.total - self.branches.covered
    }

    /// Sums misses and coverage gaps, weighted by complexity, churn and the number of known real faults. The share of
    /// low-priority misses is deducted from both, since the untaken branches are in the same code.
    fn compute_score(&self) -> f64 {
        let gaps =
            f64::from(self.missed) + f64::from(self.count_untaken_branches() + u32::from(self.never_called)) / 2.0;
        let weight = |count: u32| 1.0 + f64::from(count.max(1)).ln() / 2.0;
        let share = 1.0 - f64::from(self.low_priority_missed) / f64::from(self.missed.max(1));
        gaps * share
            * weight(self.complexity.unwrap_or(1))
            * weight(self.churn.unwrap_or(1))
            * weight(1 + self.real_faults)
    }

    /// Formats the factors, as in `7 of 20 faults missed, 2 of 8 branches untaken, complexity 9, 4 recent commits`.
    pub fn describe_factors(&self) -> String {
        let faults = text::format_count(self.caught + self.missed, "fault");
        let reasons = [
            self.never_called.then(|| "never called".into()),
            (self.missed > 0).then(|| format!("{} of {faults} missed", text::format_number(self.missed))),
            (self.low_priority_missed > 0)
                .then(|| format!("{} of low priority", text::format_number(self.low_priority_missed))),
            (self.count_untaken_branches() > 0)
                .then(|| format!("{} of {} branches untaken", self.count_untaken_branches(), self.branches.total)),
            self.complexity.filter(|complexity| *complexity > 1).map(|complexity| format!("complexity {complexity}")),
            self.churn.filter(|commits| *commits > 1).map(|commits| text::format_count(commits, "recent commit")),
            (self.real_faults > 0)
                .then(|| format!("{} in its file", text::format_count(self.real_faults, "real fault"))),
        ];
        reasons.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl<'run> RiskRanking<'run> {
    pub fn from_record(record: &'run RunRecord) -> RiskRanking<'run> {
        let mut functions = collect_function_risks(record);
        let mut files = BTreeMap::new();
        for function in &mut functions {
            function.score = function.compute_score();
            let file = files.entry(function.file).or_insert(Risk::new(record, function.file, None, Span::default()));
            file.caught += function.caught;
            file.missed += function.missed;
            file.low_priority_missed += function.low_priority_missed;
            file.branches = [file.branches, function.branches].into_iter().sum();
            file.complexity = file.complexity.max(function.complexity);
            file.score += function.score;
        }
        let mut files: Vec<_> = files.into_values().collect();
        for risks in [&mut functions, &mut files] {
            risks.sort_by(|a, b| {
                b.score.total_cmp(&a.score).then((b.missed, a.file, a.span).cmp(&(a.missed, b.file, b.span)))
            });
        }
        RiskRanking { functions, files }
    }

    /// Describes the percentage of misses in the top 20% of functions. `None` with under five functions or no misses.
    pub fn describe_concentration(&self) -> Option<String> {
        let missed = |risks: &[Risk<'_>]| risks.iter().map(|risk| risk.missed).sum::<u32>();
        let (top_count, missed_count) = (self.functions.len() / 5, missed(&self.functions));
        (top_count > 0 && missed_count > 0).then(|| {
            let share = text::format_percent(missed(&self.functions[..top_count]), missed_count);
            let functions = text::format_count(self.functions.len(), "function");
            format!("The top fifth ({} of {functions}) holds {share} of the misses.", text::format_number(top_count))
        })
    }
}

fn collect_function_risks(record: &RunRecord) -> Vec<Risk<'_>> {
    let mut spans = HashMap::new();
    for (index, file) in record.files.iter().enumerate() {
        let functions = file.functions.iter().rev();
        spans.extend(functions.map(|function| ((FileIndex(index as u32), function.name.as_str()), function.span)));
    }
    let mut risks = BTreeMap::new();
    for function in &record.coverage.functions {
        let (file, name) = (function.file, function.name.as_str());
        let risk = risks.entry((file, name)).or_insert(Risk::new(record, file, Some(name), function.span));
        risk.branches = [risk.branches, function.compute_ratio(Criterion::Branch)].into_iter().sum();
        risk.never_called |= !function.filter_obligations(Criterion::Function).all(Obligation::is_covered);
        risk.complexity = risk.complexity.max(Some(function.complexity));
    }
    for evaluated in record.faults.iter().filter(|evaluated| evaluated.verdict.is_scored()) {
        let key @ (file, name) = (evaluated.fault.file, evaluated.fault.function.as_str());
        let span = || spans.get(&key).copied().unwrap_or(evaluated.fault.span);
        let risk = risks.entry(key).or_insert_with(|| Risk::new(record, file, Some(name), span()));
        risk.caught += u32::from(evaluated.verdict.is_caught());
        risk.missed += u32::from(evaluated.is_open_miss());
        risk.low_priority_missed += u32::from(evaluated.is_open_miss() && evaluated.fault.low_priority.is_some());
    }
    risks.into_values().collect()
}

/// Returns the passing tests that reach faults but are credited with no catch, by descending `faults_reached`.
///
/// Evaluation stops at the first failure, so these tests may catch faults that another test caught first.
pub fn find_tests_without_catches(record: &RunRecord) -> Vec<TestIndex> {
    if record.count_verdicts().scored_count() == 0 {
        return Vec::new();
    }
    let killing_tests: HashSet<_> =
        record.faults.iter().filter_map(|evaluated| evaluated.verdict.killing_test()).collect();
    let mut tests: Vec<_> = (0..record.tests.len() as u32).map(TestIndex).collect();
    tests.retain(|index| {
        let test = record.test(*index);
        test.baseline_status == BaselineStatus::Passes && test.faults_reached > 0 && !killing_tests.contains(index)
    });
    tests.sort_by_key(|index| std::cmp::Reverse(record.test(*index).faults_reached));
    tests
}

/// Returns the tests that can all be removed without losing a catch, by ascending catch count. `None` unless the run
/// used `--full-matrix`.
pub fn find_redundant_tests(record: &RunRecord) -> Option<Vec<(&Test, CatchCounts)>> {
    let mut tests: Vec<_> = record.tests.iter().filter_map(|test| Some((test, test.catches?))).collect();
    tests.first()?;
    tests.retain(|(_, catches)| catches.is_redundant);
    tests.sort_by_key(|(_, catches)| catches.faults);
    Some(tests)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::line_coverage::fixture::create_covered_record;
    use faultseed_model::MissCause;
    use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};

    #[test]
    fn complexity_and_churn_raise_the_rank_at_equal_miss_counts() {
        let mut record = create_covered_record().with_fault("if", "", create_missed_verdict(MissCause::Reached));
        for path in ["plain.rs", "busy.rs"] {
            record = record.with_file(path, "a b").with_fault("a", "", create_missed_verdict(MissCause::Reached));
        }
        for path in ["tested.rs", "also.rs"] {
            record = record.with_file(path, "a").with_fault("a", "", create_caught_verdict());
        }
        record.files[2].churn = Some(9);
        let ranking = RiskRanking::from_record(&record);
        let reasons: Vec<_> = ranking.functions.iter().map(Risk::describe_factors).collect();
        let complex = "1 of 1 fault missed, 3 of 4 branches untaken, complexity 3";
        assert_eq!(reasons, [complex, "1 of 1 fault missed, 9 recent commits", "1 of 1 fault missed", "", ""]);
        assert_eq!(ranking.files.iter().map(|risk| risk.file.0).collect::<Vec<_>>(), [0, 2, 1, 3, 4]);
        assert_eq!(
            ranking.describe_concentration().unwrap(),
            "The top fifth (1 of 5 functions) holds 33.3% of the misses."
        );
    }

    #[test]
    fn function_with_only_low_priority_misses_ranks_after_other_misses() {
        let mut record = create_record()
            .with_file("tested.rs", "a")
            .with_fault("a", "", create_caught_verdict())
            .with_file("main.rs", "a b")
            .with_fault("a", "", create_missed_verdict(MissCause::NeverReached))
            .with_fault("b", "", create_missed_verdict(MissCause::NeverReached))
            .with_file("logic.rs", "a")
            .with_fault("a", "", create_missed_verdict(MissCause::Reached));
        for evaluated in &mut record.faults[1..3] {
            evaluated.fault.low_priority = Some(faultseed_model::LowPriority::StartUp);
        }
        let reasons: Vec<_> = RiskRanking::from_record(&record).functions.iter().map(Risk::describe_factors).collect();
        assert_eq!(reasons, ["1 of 1 fault missed", "2 of 2 faults missed, 2 of low priority", ""]);
    }

    #[test]
    fn tests_without_catches_excludes_tests_that_reach_no_fault() {
        let mut record = create_record().with_file("a.rs", "a").with_fault("a", "", create_caught_verdict());
        record.tests = vec![record.tests[0].clone(); 3];
        record.tests[1].faults_reached = 0;
        assert_eq!(find_tests_without_catches(&record), [TestIndex(2)]);
    }
}
