//! Which tests are likely to kill a mutant, and in what order to try them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::baseline::Baseline;
use super::site::Site;

/// No more tests than this are tried on a guess.
const SHORTLIST: usize = 30;
const MOST_ROWS: usize = 300;

pub struct Likely {
    /// Positions in the baseline.
    pub tests: Vec<usize>,
    /// They are all the tests that use the mutant, and no way is known for its effect to reach another.
    pub are_all: bool,
}

/// Whether a mutant's likely killers are bound to include every test that starts a process.
pub fn include_every_process(baseline: &Baseline) -> bool {
    !baseline.summary.shared_spawned
        && baseline.tests.iter().filter(|test| test.spawned).count() <= SHORTLIST
}

/// `earlier` are the tests that have killed mutants of the same unit, the latest last.
pub fn killers(baseline: &Baseline, site: &Site, earlier: &[usize]) -> Likely {
    let name = site
        .mutant
        .scope
        .rsplit('.')
        .next()
        .unwrap_or_default()
        .trim_matches('_');
    let ranked = |tests: BTreeSet<usize>| {
        let mut tests: Vec<_> = tests.into_iter().collect();
        tests.sort_by_cached_key(|&at| {
            let test = &baseline.tests[at];
            // From half a second, by tens: so coarse that the order is the same from run to run, and in every shard.
            let slowness = ((test.wall_seconds * 2.0) as u64).checked_ilog10();
            let lines_run = test
                .lines
                .get(&site.file.path)
                .map_or(0, |lines| lines.len());
            let last_kill = earlier.iter().rposition(|&killer| killer == at);
            (
                slowness,
                Reverse(last_kill),
                !test.id.contains(name),
                Reverse(lines_run),
            )
        });
        tests
    };
    if let Some(users) = baseline.users(site) {
        // Another process could run any line.
        let spawning = (0..baseline.tests.len())
            .filter(|at| baseline.tests[*at].spawned && !users.contains(at));
        let (users, spawning) = (ranked(users.clone()), ranked(spawning.collect()));
        let are_all = users.iter().all(|&test| !baseline.tests[test].leaves_state);
        return Likely {
            tests: users
                .into_iter()
                .chain(spawning.into_iter().take(SHORTLIST))
                .collect(),
            are_all,
        };
    }
    let guesses = if earlier.is_empty() {
        let mentions = site
            .file
            .text
            .lines()
            .zip(1..)
            .filter(|(text, _)| !name.is_empty() && text.contains(name));
        let users = mentions.flat_map(|(_, line)| baseline.running(&site.file.path, line..=line));
        ranked(users.chain(baseline.covering(site)).collect())
    } else {
        earlier.iter().rev().copied().collect()
    };
    Likely {
        tests: shortlist(baseline, guesses),
        are_all: false,
    }
}

/// Those of `guesses`, the best first, that are cheap to collect after a new import.
fn shortlist(baseline: &Baseline, mut guesses: Vec<usize>) -> Vec<usize> {
    let Some(best) = guesses.first().map(|&at| &baseline.tests[at]) else {
        return guesses;
    };
    guesses.retain(|&at| {
        (&baseline.tests[at].file, baseline.tests[at].is_bare) == (&best.file, best.is_bare)
    });
    let mut seen = BTreeSet::new();
    guesses.retain(|&at| seen.insert(at));
    guesses.truncate(SHORTLIST);
    // The next entry of a table tends to fall to another row of the same test.
    let rows = |at: &usize| baseline.rows(*at).take(MOST_ROWS);
    if best.is_bare {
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
