//! Runs tests of the record again on a variant of the code, such as the base. A long run is cut into
//! shares, which go side by side.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use crate::cache::is_a_lasting_pass;
use crate::common::error::Result;
use crate::judge::Evidence;
use crate::sandbox::project::protocol::{Item, OnFailure};
use crate::suite::batch::{Batch, LEAST_LIMIT, Loader, Observations};
use crate::suite::comparison::{Seat, Version};
use crate::suite::record::{Record, TestId};
use crate::suite::threads::cores;

/// A further share needs an interpreter that has loaded its tests, which a shorter one does not repay.
const LEAST_SHARE: Duration = Duration::from_millis(400);

pub struct Reruns<'a> {
    record: &'a Record,
    pub loader: Loader<'a>,
    control: Observations,
}

impl<'a> Reruns<'a> {
    pub fn new(record: &'a Record, loader: Loader<'a>) -> Self {
        Self {
            record,
            loader,
            control: Observations::from_record(record),
        }
    }

    pub fn items(&self, tests: impl IntoIterator<Item = TestId>) -> Vec<Item> {
        let item = |test| self.record[test].item.clone();
        tests.into_iter().map(item).collect()
    }

    pub fn run(
        &self,
        seat: &mut Seat<'_>,
        variant: Version<'_>,
        tests: &[TestId],
        on_failure: OnFailure,
    ) -> Result<Observations> {
        // A row whose id is another on the variant is found by its place among the others.
        let mut with_their_rows = BTreeSet::new();
        for &test in tests {
            if !with_their_rows.contains(&test) {
                with_their_rows.extend(self.record.rows(test));
            }
        }
        let collected = self.items(with_their_rows);
        let items: Vec<_> = tests.iter().map(|&test| &self.record[test].item).collect();
        let files = items.iter().map(|item| item.file.clone()).collect();
        let batch = Batch {
            control: Some(&self.control),
            on_failure,
            ..Batch::new(variant.label, variant.overlay, &items, &collected)
        };
        let loader = self.loader.in_files(&files);
        loader.run(&mut seat.session, batch, None)
    }

    /// The ids of those of `tests` that need not be run on this variant again. If one has failed there
    /// are none, since it may fail only in this company.
    pub fn lasting_passes(&self, tests: &[TestId], ran: &Observations) -> HashSet<String> {
        let items = tests.iter().map(|&test| &self.record[test].item);
        let seen: Vec<_> = items.filter_map(|it| Some((it, ran.get(it)?))).collect();
        if seen.iter().any(|(_, seen)| seen.is_fault()) {
            return HashSet::new();
        }
        let passed = seen
            .iter()
            .filter(|it| is_a_lasting_pass(it.1, LEAST_LIMIT));
        passed.map(|(item, _)| item.id.clone()).collect()
    }
}

/// `tests` and the earlier ones whose leftovers they may meet, in the order of the suite.
pub fn with_what_they_need(record: &Record, tests: &[TestId]) -> Vec<TestId> {
    let wanted: HashSet<_> = tests.iter().map(|&test| &record[test].item.id).collect();
    let needed = record.with_what_they_need(|test| wanted.contains(&test.item.id));
    let needed = record
        .iter()
        .filter(|(_, test)| needed.contains(&test.item.id) && test.evidence == Evidence::Passed);
    needed.map(|(id, _)| id).collect()
}

/// Cuts `tests` into at most as many shares as there are `seats`.
pub fn shares<'t>(record: &Record, tests: &'t [TestId], seats: usize) -> Vec<&'t [TestId]> {
    let usages = || tests.iter().map(|&test| record[test].usage);
    let times: Vec<_> = usages().map(|usage| usage.wall).collect();
    let (wall, cpu): (Duration, Duration) = (times.iter().sum(), usages().map(|it| it.cpu).sum());
    // While a test sleeps or waits for a server, its core can serve another.
    let most = if cpu * 2 < wall {
        seats
    } else {
        seats.min(cores())
    };
    let worth_it = wall.div_duration_f64(LEAST_SHARE) as usize;
    let mut rest = tests;
    let take = |length| rest.split_off(..length);
    let lengths = even_lengths(&times, most.min(worth_it).max(1));
    lengths.into_iter().filter_map(take).collect()
}

/// How many of `times` go into each of at most `count` stretches, so that those take about as long as one
/// another. A time goes into the stretch in which its middle lies.
fn even_lengths(times: &[Duration], count: usize) -> Vec<usize> {
    let whole: Duration = times.iter().sum();
    let mut lengths = vec![0; count];
    let mut before = Duration::ZERO;
    for &time in times {
        let middle = (before + time / 2).div_duration_f64(whole);
        let stretch = (middle * count as f64) as usize;
        lengths[stretch.min(count - 1)] += 1;
        before += time;
    }
    lengths.retain(|&length| length > 0);
    lengths
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(seconds: &[u64], count: usize) -> Vec<usize> {
        let times: Vec<_> = seconds.iter().copied().map(Duration::from_secs).collect();
        even_lengths(&times, count)
    }

    #[test]
    fn stretches_take_about_the_same_time() {
        assert_eq!(lengths(&[1, 1, 1, 1], 2), [2, 2]);
        assert_eq!(lengths(&[6, 1, 1, 1, 1, 1], 2), [1, 5]);
        assert_eq!(lengths(&[1, 1, 1, 3, 3], 3), [3, 1, 1]);
    }

    #[test]
    fn no_stretch_is_empty_and_no_time_is_lost() {
        assert_eq!(lengths(&[9], 4), [1]);
        assert_eq!(lengths(&[0, 0, 0], 2), [3]);
        assert_eq!(lengths(&[1, 0], 2), [2]);
        assert!(lengths(&[], 2).is_empty());
    }
}
