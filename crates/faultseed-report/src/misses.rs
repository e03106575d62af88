//! Groups the missed faults that one new test would probably catch together, and ranks the groups.

use crate::sources::Sources;
use faultseed_model::{DefectClass, EvaluatedFault, Fault, FileIndex, MissCause, SiteId, TestIndex, Verdict};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy, Debug)]
pub struct Miss<'run> {
    /// The fault's index in the run record's `faults`.
    pub index: usize,
    pub fault: &'run Fault,
    pub cause: &'run MissCause,
    /// See [`RunRecord::is_new_miss`](faultseed_model::RunRecord::is_new_miss).
    pub is_new: bool,
    /// A prefix of the `test_count` tests that ran the fault.
    pub tests: &'run [TestIndex],
    pub test_count: u32,
}

/// Misses in one function that need the same new test, or all its misses that have a low priority.
#[derive(Clone, Debug)]
pub struct MissGroup<'run> {
    /// The member with the highest weight.
    pub representative: Miss<'run>,
    /// In source order.
    pub others: Vec<Miss<'run>>,
}

impl<'run> MissGroup<'run> {
    pub fn is_low_priority(&self) -> bool {
        self.representative.fault.low_priority.is_some()
    }

    pub fn members(&self) -> impl Iterator<Item = &Miss<'run>> {
        std::iter::once(&self.representative).chain(&self.others)
    }
}

type FunctionKey<'run> = (FileIndex, &'run str);

/// What the tests lack. Misses in one function with an equal gap form a group.
#[derive(PartialEq, Eq, Hash)]
enum TestGap<'run> {
    /// A test that reaches a run of unreached faults, identified by the number of reached faults before it.
    Entry { reached_before: usize },
    /// An input that distinguishes the faults on one line from the original code.
    Input { line: u32, missing_input: &'run str },
    /// An assertion on the effect of one line.
    Check { line: u32 },
    /// Any assertion: no fault in the function was caught.
    AnyCheck,
    /// Tests that are rarely worth writing, whatever the causes of the misses.
    LowPriority,
}

/// Groups all unaccepted misses, in rank order.
pub fn group_misses<'run>(sources: &Sources<'run>) -> Vec<MissGroup<'run>> {
    let faults = &sources.record.faults;
    let functions_with_catches: HashSet<FunctionKey<'_>> = faults
        .iter()
        .filter(|evaluated| evaluated.verdict.is_caught())
        .map(|evaluated| get_function_key(&evaluated.fault))
        .collect();
    let mut group_indexes = HashMap::new();
    let mut members: Vec<Vec<Miss<'run>>> = Vec::new();
    let mut reached_before = 0;
    for (index, evaluated) in faults.iter().enumerate() {
        let fault = &evaluated.fault;
        let never_reached = matches!(evaluated.verdict, Verdict::Missed { cause: MissCause::NeverReached, .. });
        reached_before += usize::from(evaluated.verdict.is_scored() && !never_reached);
        let Verdict::Missed { cause, tests, test_count } = &evaluated.verdict else { continue };
        if evaluated.accepted.is_some() {
            continue;
        }
        let line = sources.get_line_index(fault.file).get_line_number(fault.span.start);
        let gap = match cause {
            _ if fault.low_priority.is_some() => TestGap::LowPriority,
            MissCause::NeverReached => TestGap::Entry { reached_before },
            MissCause::NeverDiffered { missing_input } => TestGap::Input { line, missing_input },
            _ if !functions_with_catches.contains(&get_function_key(fault)) => TestGap::AnyCheck,
            _ => TestGap::Check { line },
        };
        let group_index = *group_indexes.entry((get_function_key(fault), gap)).or_insert_with(|| {
            members.push(Vec::new());
            members.len() - 1
        });
        members[group_index].push(Miss {
            index,
            fault,
            cause,
            is_new: sources.record.is_new_miss(evaluated),
            tests,
            test_count: *test_count,
        });
    }
    rank_groups(members.into_iter().map(create_group).collect(), &compute_logic_shares(faults))
}

/// Like [`group_misses`], with only the new misses. Regressions come first.
pub fn group_new_misses<'run>(sources: &Sources<'run>) -> Vec<MissGroup<'run>> {
    let is_regression = |miss: &Miss<'_>| sources.record.change.regressed.contains(&miss.fault.id);
    let retain_new = |group: MissGroup<'run>| {
        let mut members: Vec<Miss<'run>> = group.members().copied().filter(|miss| miss.is_new).collect();
        members.sort_by_key(|miss| !is_regression(miss));
        members.split_first().map(|(first, others)| MissGroup { representative: *first, others: others.to_vec() })
    };
    let mut groups: Vec<MissGroup<'run>> = group_misses(sources).into_iter().filter_map(retain_new).collect();
    groups.sort_by_key(|group| !is_regression(&group.representative));
    groups
}

fn get_function_key(fault: &Fault) -> FunctionKey<'_> {
    (fault.file, &fault.function)
}

fn create_group(mut members: Vec<Miss<'_>>) -> MissGroup<'_> {
    let heaviest = (0..members.len()).rev().max_by_key(|index| compute_weight(&members[*index])).unwrap_or(0);
    MissGroup { representative: members.remove(heaviest), others: members }
}

/// Executed but unchecked code looks covered, so it ranks above unreached code. Missing behavior and wrong conditions
/// rank above wrong values, and those above the way in which a failure is passed on.
fn compute_weight(miss: &Miss<'_>) -> u32 {
    let cause = match miss.cause {
        MissCause::Unchecked => 4,
        MissCause::NeverDiffered { .. } | MissCause::Reached => 3,
        MissCause::NeverReached => 2,
    };
    let class = match miss.fault.class {
        _ if matches!(miss.fault.operator.as_str(), "unhandled-error" | "swallowed-error") => 1,
        DefectClass::Function => 4,
        DefectClass::Checking | DefectClass::Algorithm => 3,
        DefectClass::Interface | DefectClass::Assignment => 2,
    };
    cause * class
}

/// Returns the share of each function's faults that do not have a low priority. It is small in code that mostly does I/O.
fn compute_logic_shares(faults: &[EvaluatedFault]) -> HashMap<FunctionKey<'_>, f64> {
    let mut counts: HashMap<FunctionKey<'_>, (f64, f64)> = HashMap::new();
    for EvaluatedFault { fault, .. } in faults {
        let (logic_count, total_count) = counts.entry(get_function_key(fault)).or_default();
        *logic_count += f64::from(fault.low_priority.is_none());
        *total_count += 1.0;
    }
    counts.into_iter().map(|(function, (logic_count, total_count))| (function, logic_count / total_count)).collect()
}

/// Ranks by weight, number of sites and `logic_shares`, with the low-priority groups last. The score of a function's
/// n-th group is divided by n, and that of a file's n-th group by the fourth root of n, so that the top groups are
/// distinct behaviors.
fn rank_groups<'run>(
    groups: Vec<MissGroup<'run>>,
    logic_shares: &HashMap<FunctionKey<'run>, f64>,
) -> Vec<MissGroup<'run>> {
    let score = |group: &MissGroup<'run>| {
        let sites: HashSet<SiteId> = group.members().map(|miss| miss.fault.site).collect();
        let share =
            if group.is_low_priority() { 1.0 } else { logic_shares[&get_function_key(group.representative.fault)] };
        f64::from(compute_weight(&group.representative)) * (sites.len() as f64).sqrt() * share
    };
    let sort_groups = |scored: &mut [(f64, MissGroup<'_>)]| {
        scored.sort_by(|a, b| a.1.is_low_priority().cmp(&b.1.is_low_priority()).then(b.0.total_cmp(&a.0)));
    };
    let mut scored: Vec<_> = groups.into_iter().map(|group| (score(&group), group)).collect();
    sort_groups(&mut scored);
    let mut function_counts: HashMap<FunctionKey<'_>, f64> = HashMap::new();
    let mut file_counts: HashMap<FileIndex, f64> = HashMap::new();
    for (score, group) in &mut scored {
        let fault = group.representative.fault;
        let function_count = function_counts.entry(get_function_key(fault)).or_default();
        let file_count = file_counts.entry(fault.file).or_default();
        (*function_count, *file_count) = (*function_count + 1.0, *file_count + 1.0);
        *score /= *function_count * file_count.powf(0.25);
    }
    sort_groups(&mut scored);
    scored.into_iter().map(|(_, group)| group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wording::format_short_id;
    use faultseed_model::fixture::{create_caught_verdict, create_missed_verdict, create_record};
    use faultseed_model::{LowPriority, RunRecord};

    fn list_group_texts(record: &RunRecord) -> Vec<String> {
        let sources = Sources::new(record);
        let originals =
            |group: &MissGroup<'_>| group.members().map(|miss| sources.get_original_text(miss.fault)).collect();
        group_misses(&sources).iter().map(originals).collect()
    }

    #[test]
    fn reached_fault_splits_unreached_misses_into_groups() {
        let record = create_record()
            .with_file("a.rs", "a\nb\nc\nd\n")
            .with_fault("a", "", create_missed_verdict(MissCause::NeverReached))
            .with_fault("b", "", create_caught_verdict())
            .with_fault("c", "", create_missed_verdict(MissCause::NeverReached))
            .with_fault("d", "", create_missed_verdict(MissCause::NeverReached));
        assert_eq!(list_group_texts(&record), ["cd", "a"]);
    }

    #[test]
    fn unchecked_misses_group_by_line_unless_nothing_in_the_function_is_caught() {
        let unchecked = create_record()
            .with_file("a.rs", "a b\nc\nd\n")
            .with_fault("a", "", create_missed_verdict(MissCause::Unchecked))
            .with_fault("b", "", create_missed_verdict(MissCause::Reached))
            .with_fault("c", "", create_missed_verdict(MissCause::Unchecked));
        assert_eq!(list_group_texts(&unchecked), ["abc"]);
        assert_eq!(list_group_texts(&unchecked.with_fault("d", "", create_caught_verdict())), ["ab", "c"]);
    }

    #[test]
    fn low_priority_misses_form_one_last_group_for_each_function() {
        let mut record = create_record()
            .with_file("a.rs", "a\nb\nc\nd\n")
            .with_fault("a", "", create_missed_verdict(MissCause::Unchecked))
            .with_fault("b", "", create_missed_verdict(MissCause::NeverReached))
            .with_fault("c", "", create_missed_verdict(MissCause::Reached))
            .with_fault("d", "", create_missed_verdict(MissCause::NeverReached))
            .with_file("b.rs", "e")
            .with_fault("e", "", create_missed_verdict(MissCause::Unchecked));
        assert_eq!(list_group_texts(&record), ["ac", "e", "b", "d"]);
        let counts = record.count_verdicts();
        for (index, reason) in [
            (0, LowPriority::IoFailure),
            (1, LowPriority::Message),
            (2, LowPriority::Message),
            (4, LowPriority::StartUp),
        ] {
            record.faults[index].fault.low_priority = Some(reason);
        }
        assert_eq!(list_group_texts(&record), ["d", "e", "abc"]);
        assert_eq!(record.count_verdicts().missed, counts.missed);

        let terminal = crate::terminal::render_all_misses(&record, "".into());
        for output in [&terminal, &crate::ci::render_summary(&record), &crate::ci::render_annotations(&record)] {
            let [first, last] = [3, 4].map(|index| output.find(&format_short_id(record.faults[index].fault.id)));
            assert!(first.is_some() && first < last, "{output}");
        }
        assert!(terminal.contains("this is start-up code"), "{terminal}");
    }

    #[test]
    fn low_priority_faults_lower_the_rank_of_the_other_groups_of_their_function() {
        let mut record = create_record()
            .with_file("a.rs", "a b")
            .with_fault("a", "", create_missed_verdict(MissCause::NeverReached))
            .with_fault("b", "", create_caught_verdict())
            .with_file("b.rs", "c")
            .with_fault("c", "", create_missed_verdict(MissCause::NeverReached));
        assert_eq!(list_group_texts(&record), ["a", "c"]);
        record.faults[1].fault.low_priority = Some(LowPriority::IoFailure);
        assert_eq!(list_group_texts(&record), ["c", "a"]);
    }

    #[test]
    fn error_propagation_fault_does_not_represent_a_group_with_other_faults() {
        let mut record = create_record()
            .with_file("a.rs", "a b")
            .with_fault("a", "", create_missed_verdict(MissCause::NeverReached))
            .with_fault("b", "", create_missed_verdict(MissCause::NeverReached));
        assert_eq!(list_group_texts(&record), ["ab"]);
        record.faults[0].fault.operator = "unhandled-error".into();
        assert_eq!(list_group_texts(&record), ["ba"]);
    }

    #[test]
    fn second_group_of_a_function_ranks_below_the_first_of_another() {
        let missing_input =
            |input: &str| create_missed_verdict(MissCause::NeverDiffered { missing_input: input.into() });
        let record = create_record()
            .with_file("a.rs", "a b")
            .with_fault("a", "", missing_input("x"))
            .with_fault("b", "", missing_input("y"))
            .with_file("b.rs", "c")
            .with_fault("c", "", create_missed_verdict(MissCause::NeverReached));
        assert_eq!(list_group_texts(&record), ["a", "c", "b"]);
    }
}
