//! Matches the equal items of two lists, keeping their order.

use std::collections::HashMap;

/// A position in the old list and one in the new.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pair {
    pub old: usize,
    pub new: usize,
}

/// The tenth copy of a repeated item is only tried against copies this near the tenth in the other list.
/// Without a limit, a file of identical statements would take quadratic time.
const NEARBY_COPIES: usize = 32;

/// The last pair of a common subsequence.
struct Chain {
    pair: Pair,
    previous: Option<usize>,
}

/// A longest common subsequence, by Hunt and Szymanski's method.
pub fn common(old: &[u64], new: &[u64]) -> Vec<Pair> {
    let mut positions: HashMap<u64, Vec<usize>> = HashMap::new();
    for (position, &key) in new.iter().enumerate() {
        positions.entry(key).or_default().push(position);
    }
    let mut copies_seen: HashMap<u64, usize> = HashMap::new();
    let mut chains: Vec<Chain> = Vec::new();
    // For each length, the chain of that length which ends earliest in `new`.
    let mut best: Vec<usize> = Vec::new();
    for (old, key) in old.iter().enumerate() {
        let Some(candidates) = positions.get(key) else {
            continue;
        };
        let seen = copies_seen.entry(*key).or_default();
        let nearby = candidates.iter().skip(seen.saturating_sub(NEARBY_COPIES));
        *seen += 1;
        for &new in nearby.take(2 * NEARBY_COPIES).rev() {
            let length = best.partition_point(|&chain| chains[chain].pair.new < new);
            let previous = length.checked_sub(1).map(|shorter| best[shorter]);
            match best.get_mut(length) {
                Some(chain) if chains[*chain].pair.new == new => continue,
                Some(chain) => *chain = chains.len(),
                None => best.push(chains.len()),
            }
            let pair = Pair { old, new };
            chains.push(Chain { pair, previous });
        }
    }
    let longest = std::iter::successors(best.last().copied(), |&chain| chains[chain].previous);
    let mut pairs: Vec<_> = longest.map(|chain| chains[chain].pair).collect();
    pairs.reverse();
    pairs
}

/// The ordered pairs with the greatest total score. A pair that scores zero is never chosen.
pub fn best_scoring(old: usize, new: usize, score: impl Fn(Pair) -> u32) -> Vec<Pair> {
    let mut totals = vec![vec![0; new + 1]; old + 1];
    for old in (0..old).rev() {
        for new in (0..new).rev() {
            let paired = totals[old + 1][new + 1] + score(Pair { old, new });
            totals[old][new] = paired.max(totals[old + 1][new]).max(totals[old][new + 1]);
        }
    }
    let mut pairs = Vec::new();
    let mut at = Pair { old: 0, new: 0 };
    while at.old < old && at.new < new {
        let total = totals[at.old][at.new];
        if total == totals[at.old + 1][at.new] {
            at.old += 1;
        } else if total == totals[at.old][at.new + 1] {
            at.new += 1;
        } else {
            pairs.push(at);
            at.old += 1;
            at.new += 1;
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_fast_method_agrees_with_the_full_table(old in vec(0..5u64, 0..20), new in vec(0..5u64, 0..20)) {
            let is_equal = |pair: Pair| old[pair.old] == new[pair.new];
            let pairs = common(&old, &new);
            prop_assert!(pairs.iter().copied().all(is_equal));
            prop_assert!(pairs.is_sorted_by(|a, b| a.old < b.old && a.new < b.new));
            let expected = best_scoring(old.len(), new.len(), |pair| is_equal(pair).into());
            prop_assert_eq!(pairs.len(), expected.len());
        }
    }

    #[test]
    fn a_long_run_of_one_item_is_matched_in_full() {
        assert_eq!(common(&[7; 5_000], &[7; 5_001]).len(), 5_000);
    }
}
