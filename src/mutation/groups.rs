//! Which survivors can be confirmed in one run of the suite, without masking each other.
//!
//! Each has passed alone all the tests that use it, and none of those is known to leave anything behind.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::site::{MutantId, Site};
use super::test_selection;
use crate::suite::record::{Record, TestId};

/// A test meets no more of a group's mutants than this: together, they can fail where none does alone.
const MOST_IN_A_TEST: u8 = 8;

/// Where mutants can meet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Meeting {
    InTest(TestId),
    /// A process that is not traced could run any line.
    InAnyProcess,
}

#[derive(Default)]
struct Group<'a> {
    members: Vec<MutantId>,
    /// The members in each unit, with whether they run.
    units: HashMap<(&'a str, &'a str), Vec<(&'a Site, bool)>>,
    /// How many members each test meets.
    met: HashMap<Meeting, u8>,
    /// The defaults that members change. A test may compare two signatures without calling either.
    defaults: HashSet<&'a str>,
}

impl Group<'_> {
    fn has_room_for(&self, site: &Site, tests: &BTreeSet<Meeting>) -> bool {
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

pub fn form(record: &Record, sites: &[&Site], mut survivors: Vec<MutantId>) -> Vec<Vec<MutantId>> {
    survivors.sort_unstable();
    let have_met_every_process = test_selection::include_every_untraced_test(record);
    let mut groups: Vec<Group<'_>> = Vec::new();
    for id in survivors {
        let site = sites[id.0];
        let mut meetings: BTreeSet<_> = site
            .users(record)
            .into_iter()
            .flatten()
            .map(Meeting::InTest)
            .collect();
        if !have_met_every_process {
            meetings.insert(Meeting::InAnyProcess);
        }
        let index = groups
            .iter()
            .position(|group| group.has_room_for(site, &meetings))
            .unwrap_or(groups.len());
        groups.resize_with(groups.len().max(index + 1), Group::default);
        let group = &mut groups[index];
        group.members.push(id);
        group.defaults.extend(default(site));
        group
            .units
            .entry(site.unit())
            .or_default()
            .push((site, !meetings.is_empty()));
        for meeting in meetings {
            *group.met.entry(meeting).or_default() += 1;
        }
    }
    groups.into_iter().map(|group| group.members).collect()
}

/// Two parts of a group under which the suite has failed, at the test `failed` if that is known.
pub fn split(
    record: &Record,
    sites: &[&Site],
    group: &[MutantId],
    failed: Option<TestId>,
) -> [Vec<MutantId>; 2] {
    let is_met = |id: &&MutantId| failed.is_some_and(|test| sites[id.0].is_run_by(test, record));
    let met: Vec<_> = group.iter().filter(is_met).collect();
    // Those that the test met failed it together, so they must part. If it met none, any could be the cause.
    let suspects = if met.is_empty() {
        group.iter().collect()
    } else {
        met
    };
    let parted = &suspects[..suspects.len().div_ceil(2)];
    let (first, second) = group.iter().partition(|id| parted.contains(id));
    [first, second]
}
