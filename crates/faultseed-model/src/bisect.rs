//! Bisection: finds the items that cause a failure that can be observed only on a whole set.

/// Returns a small subset of `items` whose removal makes `passes_without` return true. Removing no item must fail, and
/// removing all must pass. Each returned item costs about log2(n) calls.
pub fn bisect_failures<T: Clone, E>(
    items: &[T],
    mut passes_without: impl FnMut(&[T]) -> Result<bool, E>,
) -> Result<Vec<T>, E> {
    let mut failing = Vec::new();
    let mut candidates = items;
    while !candidates.is_empty() {
        // Removing `candidates[passing_index..]` passes, and removing only `candidates[failing_index..]` fails.
        let (mut passing_index, mut failing_index) = (0, candidates.len());
        while failing_index - passing_index > 1 {
            let middle = passing_index.midpoint(failing_index);
            if passes_without(&[&failing, &candidates[middle..]].concat())? {
                passing_index = middle;
            } else {
                failing_index = middle;
            }
        }
        failing.push(candidates[passing_index].clone());
        candidates = &candidates[passing_index + 1..];
        if !candidates.is_empty() && passes_without(&failing)? {
            break;
        }
    }
    Ok(failing)
}

/// Bisects all `groups` concurrently, with one call of `pass_without` per step.
///
/// `pass_without` receives the items to remove from each group, and returns whether each group then passes. The result
/// is empty for a group that fails even with all of its items removed.
pub fn bisect_groups<T: Clone, E>(
    groups: &[Vec<T>],
    mut pass_without: impl FnMut(&[Vec<T>]) -> Result<Vec<bool>, E>,
) -> Result<Vec<Vec<T>>, E> {
    let is_fixable = pass_without(groups)?;
    let mut results: Vec<Vec<bool>> = vec![Vec::new(); groups.len()];
    loop {
        // Each search is replayed from its recorded results, up to the first step that has no result yet.
        let replay = |index: usize| {
            let mut recorded = results[index].iter().copied();
            let candidates = if is_fixable[index] { &groups[index][..] } else { &[] };
            bisect_failures(candidates, |removed| recorded.next().ok_or_else(|| removed.to_vec()))
        };
        let searches: Vec<Result<Vec<T>, Vec<T>>> = (0..groups.len()).map(replay).collect();
        let is_done = searches.iter().all(Result::is_ok);
        let removed: Vec<Vec<T>> = searches.into_iter().map(|(Ok(items) | Err(items))| items).collect();
        if is_done {
            return Ok(removed);
        }
        results.iter_mut().zip(pass_without(&removed)?).for_each(|(results, passes)| results.push(passes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_exactly_the_failing_items_for_every_subset() {
        let items: Vec<u32> = (0..7).collect();
        for mask in 1..1u32 << items.len() {
            let failing: Vec<u32> = items.iter().copied().filter(|item| mask >> item & 1 == 1).collect();
            let found =
                bisect_failures(&items, |removed| Ok::<_, ()>(failing.iter().all(|item| removed.contains(item))));
            assert_eq!(found, Ok(failing));
        }
    }

    #[test]
    fn concurrent_groups_need_no_more_calls_than_the_slowest_group() {
        let groups = vec![Vec::from_iter(0..16); 20];
        let mut call_count = 0;
        let found = bisect_groups(&groups, |removed| {
            call_count += 1;
            Ok::<_, ()>(removed.iter().zip(0..).map(|(removed, failing)| removed.contains(&failing)).collect())
        });
        assert_eq!(found, Ok((0..20).map(|failing| Vec::from_iter((failing < 16).then_some(failing))).collect()));
        assert_eq!(call_count, 6);
    }
}
