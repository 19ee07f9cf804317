//! Which tests are likely to kill a mutant, and in what order to try them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::site::Site;
use crate::sandbox::project::protocol::Needs;
use crate::sandbox::results::Processes;
use crate::suite::record::{Record, TestId};

/// No more tests than this are tried on a guess.
const SHORTLIST: usize = 30;
const MOST_ROWS: usize = 300;

pub struct Likely {
    pub tests: Vec<TestId>,
    /// They are all the tests that use the mutant, and no way is known for its effect to reach another.
    pub are_all: bool,
}

/// Whether a mutant's likely killers are bound to include every test that may run any code.
pub fn include_every_untraced_test(record: &Record) -> bool {
    record.summary.shared.processes == Processes::None && untraced(record).count() <= SHORTLIST
}

fn untraced(record: &Record) -> impl Iterator<Item = TestId> {
    record
        .iter()
        .filter(|(_, test)| test.may_run_anything())
        .map(|(id, _)| id)
}

/// `earlier` are the tests that have killed mutants of the same unit, the latest last.
pub fn likely_killers(
    record: &Record,
    site: &Site,
    earlier: &[TestId],
    left_out: &BTreeSet<TestId>,
) -> Likely {
    let name = site
        .mutant
        .scope
        .rsplit('.')
        .next()
        .unwrap_or_default()
        .trim_matches('_');
    let ranked = |tests: BTreeSet<TestId>| {
        let mut tests: Vec<_> = tests.difference(left_out).copied().collect();
        tests.sort_by_cached_key(|&id| {
            let test = &record[id];
            // From half a second, by tens: so coarse that the order is the same from run to run, and in every shard.
            let slowness = (test.usage.wall * 2).as_secs().checked_ilog10();
            let lines_run = test
                .trace
                .lines
                .get(&site.file.path)
                .map_or(0, BTreeSet::len);
            let last_kill = earlier.iter().rposition(|&killer| killer == id);
            (
                slowness,
                Reverse(last_kill),
                !test.item.id.contains(name),
                Reverse(lines_run),
            )
        });
        tests
    };
    if let Some(users) = site.users(record) {
        let others = ranked(
            untraced(record)
                .filter(|test| !users.contains(test))
                .collect(),
        );
        let mut tests = ranked(users);
        let are_all = tests.iter().all(|&test| !record[test].leaves_state());
        tests.extend(others.into_iter().take(SHORTLIST));
        return Likely { tests, are_all };
    }
    // It acts on import, so the tests that read its name are the likeliest to see that.
    let mut guesses: Vec<_> = earlier.iter().rev().copied().collect();
    if guesses.is_empty() {
        let names: Vec<_> = site.mutant.scope.rsplit('.').take(1).collect();
        guesses = ranked(&record.reading(&names) | &site.covering(record));
    }
    let mut tests = shortlist(record, guesses);
    tests.retain(|test| !left_out.contains(test));
    Likely {
        tests,
        are_all: false,
    }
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
