//! Derives each test's catch counts and redundancy from the full matrix of tests against faults.

use crate::{BaselineStatus, CatchCounts, Test, TestIndex};

impl CatchCounts {
    /// Sets `catches` on each of `tests`. Each of `rows` lists the tests that catch one fault.
    pub fn assign_to_tests(tests: &mut [Test], mut rows: Vec<Vec<TestIndex>>) {
        let test = |index: &TestIndex| &tests[index.0 as usize];
        let mut needed_targets = Vec::new();
        let mut caught = vec![Vec::new(); tests.len()];
        for (fault, row) in rows.iter_mut().enumerate() {
            // A test with an empty name is a whole binary, which also catches whatever its tests catch. If only the
            // whole binary catches a fault, none of its tests can be shown to be redundant.
            match row.iter().all(|index| test(index).name.is_empty()) {
                true => needed_targets.extend(row.iter().map(|index| (&test(index).package, &test(index).target))),
                false => row.retain(|index| !test(index).name.is_empty()),
            }
            row.iter().for_each(|index| caught[index.0 as usize].push(fault));
        }
        let is_removable = |test: &Test| {
            test.faults_reached > 0 && !test.name.is_empty() && !needed_targets.contains(&(&test.package, &test.target))
        };
        let mut candidates: Vec<usize> = (0..tests.len()).filter(|index| is_removable(&tests[*index])).collect();
        candidates.sort_by_key(|index| caught[*index].len());
        let mut remaining_counts: Vec<usize> = rows.iter().map(Vec::len).collect();
        let mut is_redundant = vec![false; tests.len()];
        for index in candidates {
            is_redundant[index] = caught[index].iter().all(|fault| remaining_counts[*fault] > 1);
            caught[index].iter().for_each(|fault| remaining_counts[*fault] -= usize::from(is_redundant[index]));
        }
        for ((test, caught), is_redundant) in tests.iter_mut().zip(caught).zip(is_redundant) {
            let unique_count = caught.iter().filter(|fault| rows[**fault].len() == 1).count() as u32;
            let catches = CatchCounts { faults: caught.len() as u32, unique: unique_count, is_redundant };
            test.catches = (test.baseline_status == BaselineStatus::Passes).then_some(catches);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TestKind;

    fn find_redundant_tests(names: &[&str], rows: &[&[u32]]) -> Vec<String> {
        let test = |name: &&str| Test::new((*name).into(), "demo".into(), "--lib".into(), TestKind::Unit);
        let mut tests: Vec<Test> = names.iter().map(|name| Test { faults_reached: 1, ..test(name) }).collect();
        CatchCounts::assign_to_tests(
            &mut tests,
            rows.iter().map(|row| row.iter().copied().map(TestIndex).collect()).collect(),
        );
        tests.into_iter().filter(|test| test.catches.unwrap().is_redundant).map(|test| test.name).collect()
    }

    #[test]
    fn one_of_two_equivalent_tests_is_kept() {
        assert_eq!(find_redundant_tests(&["a", "b", "c", "idle"], &[&[0, 1], &[2]]), ["a", "idle"]);
    }

    #[test]
    fn whole_binary_does_not_make_its_tests_redundant() {
        assert_eq!(find_redundant_tests(&["a", "b", ""], &[&[0, 2]]), ["b"]);
        assert_eq!(find_redundant_tests(&["a", "b", ""], &[&[2]]), [""; 0]);
    }
}
