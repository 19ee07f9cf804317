//! Which tests are likely to kill a mutant, and in what order to try them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use super::site::Site;
use crate::sandbox::project::protocol::Needs;
use crate::suite::record::{Record, TestId};

/// No more tests than this are tried on a guess.
const SHORTLIST: usize = 30;
const SLOW: Duration = Duration::from_millis(500);
/// About what a run costs besides its tests.
const ANOTHER_RUN: Duration = Duration::from_millis(5);
const LINES_BELOW: u32 = 3;
const MOST_ROWS: usize = 300;

/// Lists to try one after the other. `earlier` have killed mutants of the same unit, the latest last.
pub fn likely_killers(
    record: &Record,
    site: &Site,
    earlier: &[TestId],
    left_out: &BTreeSet<TestId>,
) -> Vec<Vec<TestId>> {
    let mut guesses = rank(record, site, earlier, &site.likely_users(record) - left_out);
    // A slow test would be run twice for every survivor.
    guesses.retain(|test| record[*test].usage.wall < SLOW || earlier.contains(test));
    let mut lists = if site.acts_on_import(record) {
        let best = match earlier {
            [] => guesses.clone(),
            _ => earlier.iter().rev().copied().collect(),
        };
        let mut first = shortlist(record, best);
        first.retain(|test| !left_out.contains(test));
        // Each further file has to be imported and collected.
        let file = first.first().map(|&test| &record[test].item.file);
        guesses.retain(|test| Some(&record[*test].item.file) == file && !first.contains(test));
        vec![first, far_quicker_than_the_suite(record, guesses)]
    } else {
        guesses.truncate(SHORTLIST);
        vec![guesses]
    };
    lists.retain(|tests| !tests.is_empty());
    lists
}

/// The earlier tests after which a failure of `test` must be confirmed, if they are quick enough to
/// run before it is known to fail.
pub fn quick_predecessors(record: &Record, test: TestId) -> Vec<TestId> {
    let earlier = &record.predecessors(test, &record[test].trace) - record.unsound();
    let time: Duration = earlier.iter().map(|&it| record[it].usage.wall).sum();
    match time < ANOTHER_RUN {
        true => Vec::from_iter(earlier),
        false => Vec::new(),
    }
}

fn rank(record: &Record, site: &Site, earlier: &[TestId], tests: BTreeSet<TestId>) -> Vec<TestId> {
    let name = site
        .mutant
        .scope
        .rsplit('.')
        .next()
        .unwrap_or_default()
        .trim_matches('_');
    // A line just below a condition shows which way it went, and the tests that go the rare way check it.
    let below: Vec<_> = (site.mutant.line..=site.mutant.statement.end() + LINES_BELOW)
        .map(|line| record.running(&site.file.path, line..=line))
        .collect();
    let mut tests = Vec::from_iter(tests);
    tests.sort_by_cached_key(|&id| {
        let test = &record[id];
        // By tens: so coarse that the order is the same from run to run, and in every shard.
        let slowness = (test.usage.wall.div_duration_f64(SLOW) as u64).checked_ilog10();
        let last_kill = earlier.iter().rposition(|&killer| killer == id);
        let rarity = below
            .iter()
            .filter(|tests| tests.contains(&id))
            .map(BTreeSet::len)
            .min();
        let lines_run = test
            .trace
            .lines
            .get(&site.file.path)
            .map_or(0, BTreeSet::len);
        (
            slowness,
            Reverse(last_kill),
            rarity.unwrap_or(usize::MAX),
            !test.item.id.contains(name),
            Reverse(lines_run),
        )
    });
    tests
}

/// As many of `tests` as take a small part of the suite's time. With a quick suite, that is none.
fn far_quicker_than_the_suite(record: &Record, mut tests: Vec<TestId>) -> Vec<TestId> {
    let worth_saving = (record.time() / 4).saturating_sub(record.loading / 2);
    // A suite that sleeps takes long, but costs little.
    let mut time_left = worth_saving.min(record.time_busy() / 3);
    tests.sort_by_key(|&test| record[test].usage.wall);
    tests.retain(|&test| {
        time_left = time_left.saturating_sub(record[test].usage.wall);
        !time_left.is_zero()
    });
    tests.sort_unstable();
    tests
}

/// Those of `guesses`, the best first, that are cheap to collect after a new import.
fn shortlist(record: &Record, mut guesses: Vec<TestId>) -> Vec<TestId> {
    let Some(best) = guesses.first().map(|&test| &record[test].item) else {
        return guesses;
    };
    let mut seen = BTreeSet::new();
    guesses.retain(|&test| {
        record[test].item.file == best.file
            && record[test].item.needs == best.needs
            && seen.insert(test)
    });
    guesses.truncate(SHORTLIST);
    // The next entry of a table tends to fall to another row of the same test.
    let rows = |test: &TestId| record.rows(*test).take(MOST_ROWS);
    if best.needs == Needs::Nothing {
        return guesses
            .iter()
            .flat_map(rows)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
    }
    let more: Vec<_> = rows(&guesses[0])
        .filter(|row| !guesses.contains(row))
        .collect();
    [guesses, more].concat()
}
