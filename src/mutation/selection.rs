//! The tests that must run to show that a mutant survives, and whether that is quicker than the suite.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use super::site::Site;
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::list;
use crate::sandbox::results::Processes;
use crate::suite::record::{Record, Test, TestId};

/// About what one look takes. A suite that is quicker than they are is simply run.
const LOOKING: Duration = Duration::from_millis(5);
/// The first look of a fork copies most of its pages, and takes as long as several.
const LOOKS_AT_THE_START: u32 = 4;
/// About what it costs to trace one more test, and to report on it.
const TRACING: Duration = Duration::from_micros(250);
const SLOW_WRITER: Duration = Duration::from_millis(50);
const MOST_EXPLAINED: usize = 10;

/// The tests that can show that a mutant survives.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    /// In the suite's order.
    pub tests: Vec<TestId>,
    /// Those of them that do not meet the mutant, but write state that the others may need.
    pub setting_up: Vec<TestId>,
}

impl Selection {
    pub fn of(record: &Record, site: &Site, left_out: &BTreeSet<TestId>) -> Self {
        Self::around(&site.users(record), record, left_out)
    }

    /// `users` are all the tests that meet a mutant.
    pub fn around(users: &BTreeSet<TestId>, record: &Record, left_out: &BTreeSet<TestId>) -> Self {
        let users = users - left_out;
        let Some(&last) = users.last() else {
            return Self::default();
        };
        // Names are a rough guide to what a test depends on, so they rule out only writers that are slow.
        let traces = users.iter().map(|&test| &record[test].trace);
        let names = traces.flat_map(|trace| trace.reads.iter().chain(&trace.writes));
        let mut writers = record.writers_of(names, last);
        let is_quick_writer =
            |test: &Test| !test.trace.writes.is_empty() && test.usage.wall < SLOW_WRITER;
        let earlier = record.iter().take_while(|&(id, _)| id < last);
        writers.extend(
            earlier
                .filter(|(_, test)| is_quick_writer(test))
                .map(|(id, _)| id),
        );
        let setting_up = &(&writers - left_out) - &users;
        Self {
            tests: Vec::from_iter(&users | &setting_up),
            setting_up: Vec::from_iter(setting_up),
        }
    }

    /// Between two tests that meet the mutant, a few quick ones cost less to run than a look does to take.
    pub fn with_short_gaps_filled(&self, record: &Record, left_out: &BTreeSet<TestId>) -> Self {
        let (Some(&first), Some(&last)) = (self.tests.first(), self.tests.last()) else {
            return self.clone();
        };
        let all = record.iter().map(|(id, _)| id);
        let all = Vec::from_iter(all.filter(|id| (first..=last).contains(id)));
        let mut gaps = all.split(|&id| self.meets_the_mutant(id));
        // What comes before the first such test, or after the last, lies between none.
        gaps.next();
        gaps.next_back();
        let mut tests = BTreeSet::from_iter(self.tests.iter().copied());
        for gap in gaps {
            let time: Duration = gap.iter().map(|&id| record[id].usage.cpu + TRACING).sum();
            let may_join = |id: &TestId| !left_out.contains(id) && self.can_take_in(*id, record);
            if time < LOOKING && gap.iter().all(may_join) {
                tests.extend(gap);
            }
        }
        Self {
            tests: Vec::from_iter(tests),
            setting_up: self.setting_up.clone(),
        }
    }

    /// Whether the test is quick, leaves nothing, and needs no test that is not here already.
    fn can_take_in(&self, id: TestId, record: &Record) -> bool {
        let test = &record[id];
        let is_here = |writer: &TestId| self.tests.binary_search(writer).is_ok();
        test.usage.wall < SLOW_WRITER
            && !test.leaves_state()
            && test.trace.processes == Processes::None
            && record.writers_of(&test.trace.reads, id).iter().all(is_here)
    }

    fn meets_the_mutant(&self, test: TestId) -> bool {
        self.tests.binary_search(&test).is_ok() && self.setting_up.binary_search(&test).is_err()
    }

    pub fn is_quicker_than_the_suite(&self, record: &Record) -> bool {
        let running: Duration = self.tests.iter().map(|&test| record[test].usage.wall).sum();
        let order = Vec::from_iter(record.iter().map(|(test, _)| self.meets_the_mutant(test)));
        let gaps = order.windows(2).filter(|pair| pair[0] && !pair[1]).count() as u32;
        // The run without the mutant may be needed too.
        (running + LOOKING * (gaps + LOOKS_AT_THE_START)) * 2 < record.time()
    }
}

/// For `--verbose`: the slow tests that most survivors need, whatever they cover.
pub fn explain_fixed_costs(record: &Record) {
    let mut tests: Vec<_> = record.iter().map(|(_, test)| test).collect();
    tests.retain(|test| test.may_run_anything() || !test.trace.writes.is_empty());
    tests.retain(|test| test.usage.wall >= SLOW_WRITER);
    tests.sort_by_key(|test| Reverse(test.usage.wall));
    for test in tests.iter().take(MOST_EXPLAINED) {
        let why = match test.may_run_anything() {
            true => "a process that it uses is not traced".into(),
            false => format!("it changes {}", list(&test.trace.writes)),
        };
        let (id, seconds) = (&test.item.id, test.usage.wall.as_secs_f64());
        tracing::debug!(target: RUN_EVENTS, "Survivors may need {id} ({seconds:.3} s), as {why}");
    }
}
