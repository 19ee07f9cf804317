//! Which survivors can be confirmed in one run of the suite, without masking each other.
//!
//! Each has passed alone all the tests that use it, and none of those is known to leave anything behind.
//! Mutants are given by their positions in `sites`.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::baseline::Baseline;
use super::likely;
use super::site::Site;

/// A test meets no more of a group's mutants than this: together, they can fail where none does alone.
const MOST_IN_A_TEST: u8 = 8;

#[derive(Default)]
struct Group<'a> {
    members: Vec<usize>,
    /// The members in each unit, with whether they run.
    units: HashMap<(&'a str, &'a str), Vec<(&'a Site, bool)>>,
    /// How many members each test meets.
    met: HashMap<usize, u8>,
    /// The defaults that members change. A test may compare two signatures without calling either.
    defaults: HashSet<&'a str>,
}

impl Group<'_> {
    fn has_room_for(&self, site: &Site, tests: &BTreeSet<usize>) -> bool {
        let clashes = |&(other, runs): &(&Site, bool)| {
            let (ours, theirs) = (&site.mutant.range, &other.mutant.range);
            (runs && !tests.is_empty()) || (ours.start <= theirs.end && theirs.start <= ours.end)
        };
        !self
            .units
            .get(&site.unit())
            .is_some_and(|others| others.iter().any(clashes))
            && default(site).is_none_or(|default| !self.defaults.contains(default))
            && tests
                .iter()
                .all(|test| self.met.get(test).is_none_or(|&met| met < MOST_IN_A_TEST))
    }
}

fn default(site: &Site) -> Option<&str> {
    site.mutant.default_of.as_ref().map(|_| site.original())
}

pub fn form(baseline: &Baseline, sites: &[&Site], mut survivors: Vec<usize>) -> Vec<Vec<usize>> {
    survivors.sort_unstable();
    // Another process could run any line. If the mutants have not met each one alone, they count as meeting in one test.
    let spawning = (!likely::include_every_process(baseline)).then_some(usize::MAX);
    let mut groups: Vec<Group<'_>> = Vec::new();
    for at in survivors {
        let (site, mut tests) = (sites[at], baseline.users(sites[at]).unwrap_or_default());
        tests.extend(spawning);
        let index = groups
            .iter()
            .position(|group| group.has_room_for(site, &tests))
            .unwrap_or(groups.len());
        groups.resize_with(groups.len().max(index + 1), Group::default);
        let group = &mut groups[index];
        group.members.push(at);
        group.defaults.extend(default(site));
        group
            .units
            .entry(site.unit())
            .or_default()
            .push((site, !tests.is_empty()));
        tests
            .into_iter()
            .for_each(|test| *group.met.entry(test).or_default() += 1);
    }
    groups.into_iter().map(|group| group.members).collect()
}

/// Two parts of a group under which the suite has failed, at the test `failed` if that is known.
pub fn split(
    baseline: &Baseline,
    sites: &[&Site],
    group: &[usize],
    failed: Option<usize>,
) -> [Vec<usize>; 2] {
    let is_met = |at: &&usize| failed.is_some_and(|test| baseline.runs(test, sites[**at]));
    let met: Vec<_> = group.iter().filter(is_met).collect();
    // Those that the test met failed it together, so they must part. If it met none, any could be the cause.
    let suspects = if met.is_empty() {
        group.iter().collect()
    } else {
        met
    };
    let parted = &suspects[..suspects.len().div_ceil(2)];
    let (first, second) = group.iter().partition(|at| parted.contains(at));
    [first, second]
}
