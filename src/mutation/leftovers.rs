//! Shows that a mutant survives without a run of the whole suite.
//!
//! A test that never meets a mutant can notice it only through what an earlier test has left behind.
//! So the tests that do meet it run with the mutant and without, and the runner describes the state
//! wherever a skipped test would have come next. If the two runs agree, the skipped tests would pass.
//! Any difference, or any doubt, leaves the matter to the whole suite.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::memory::Grounds;
use super::runs::{Plan, Runner, Start, Tests};
use super::site::Site;
use crate::common::error::Result;
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::list;
use crate::sandbox::project::protocol::{Leftovers, Look, Watch};
use crate::sandbox::results::{Processes, TestResult, has_any};
use crate::suite::record::{Record, Test, TestId};
use crate::suite::transcript::{Ending, Fault, Transcript};

/// About what one look takes. A suite that is quicker than they are is simply run.
const LOOKING: Duration = Duration::from_millis(8);
/// The first look of a fork copies most of its pages, and takes as long as several.
const LOOKS_AT_THE_START: u32 = 4;
/// About what it costs to trace one more test, and to report on it.
const TRACING: Duration = Duration::from_micros(250);
const SLOW_WRITER: Duration = Duration::from_millis(50);
const MOST_EXPLAINED: usize = 10;

/// What the tests that meet a mutant have shown.
pub enum Shown {
    Survives(Grounds),
    /// One of them has failed. That is a lead for the judge.
    Fault(Box<Fault>),
    /// Only the whole suite can tell, for this reason.
    Doubt(String),
    /// The mutant cannot be put into the collected tests.
    NoSwap,
}

/// The tests that can show that a mutant survives.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    /// In the suite's order.
    pub tests: Vec<TestId>,
    /// Those of them that do not meet the mutant, but write state that the others may need.
    setting_up: Vec<TestId>,
}

/// The looks of a run without a mutant, or why it cannot stand for the suite.
type Control = Result<Vec<Look>, String>;

/// One session's runs without a mutant. Each serves every mutant that needs the same tests.
#[derive(Default)]
pub struct CleanRuns {
    /// The process that they were forked from.
    holder: Option<i32>,
    by_tests: HashMap<Selection, Control>,
}

impl CleanRuns {
    pub fn try_mutant(
        &mut self,
        runner: &mut Runner<'_, '_>,
        site: &Site,
        left_out: &BTreeSet<TestId>,
    ) -> Result<Shown> {
        let selection = Selection::of(runner.record, site, left_out);
        let filled = selection.with_short_gaps_filled(runner.record, left_out);
        if filled != selection {
            match self.try_on(runner, site, &filled, left_out)? {
                // The added tests may be the cause.
                Shown::Doubt(_) => {}
                Shown::Survives(Grounds::Tests { trace, .. }) => {
                    let tests = selection.tests;
                    return Ok(Shown::Survives(Grounds::Tests { tests, trace }));
                }
                shown => return Ok(shown),
            }
        }
        self.try_on(runner, site, &selection, left_out)
    }

    fn try_on(
        &mut self,
        runner: &mut Runner<'_, '_>,
        site: &Site,
        selection: &Selection,
        left_out: &BTreeSet<TestId>,
    ) -> Result<Shown> {
        if let Some(shown) = self.known_without_a_run(runner, selection) {
            return Ok(shown);
        }
        let (record, tests) = (runner.record, selection.tests.clone());
        let Some(ran) = run(runner, Some(site), selection)? else {
            return Ok(Shown::NoSwap);
        };
        if let Some(fault) = ran.first_fault().filter(|fault| fault.test.is_some()) {
            return Ok(Shown::Fault(Box::new(fault)));
        }
        let left = match leftovers_of(ran, runner) {
            Ok(left) => left,
            Err(doubt) => return Ok(Shown::Doubt(doubt)),
        };
        let needed = record.writers_of(&left.trace.reads, tests[tests.len() - 1]);
        if needed
            .difference(left_out)
            .any(|writer| tests.binary_search(writer).is_err())
        {
            return Ok(Shown::Doubt(
                "the tests read what a skipped one writes".into(),
            ));
        }
        Ok(
            match difference(site, &left, self.control(runner, selection)?) {
                Some(doubt) => Shown::Doubt(doubt),
                None => Shown::Survives(Grounds::Tests {
                    tests,
                    trace: Box::new(left.trace),
                }),
            },
        )
    }

    fn known_without_a_run(&self, runner: &Runner<'_, '_>, selection: &Selection) -> Option<Shown> {
        let doubt = if runner.record.summary.shared.processes == Processes::Untraced {
            "a process that all tests share is not traced"
        } else if selection.tests.is_empty() {
            let (tests, trace) = Default::default();
            return Some(Shown::Survives(Grounds::Tests { tests, trace }));
        } else if runner.session.workspace.policy.reaches_outside {
            "the tests may leave something outside the sandbox"
        } else if !selection.is_quicker_than_the_suite(runner.record) {
            "the whole suite is as quick"
        } else {
            self.by_tests.get(selection)?.as_ref().err()?
        };
        Some(Shown::Doubt(doubt.into()))
    }

    /// It is a fork of the process that holds now, or else it has a doubt.
    fn control(&mut self, runner: &mut Runner<'_, '_>, selection: &Selection) -> Result<&Control> {
        let holder = runner.session.holder();
        if std::mem::replace(&mut self.holder, holder) != holder {
            self.by_tests.clear();
        }
        if !self.by_tests.contains_key(selection) {
            let ran = run(runner, None, selection)?.filter(|_| runner.session.holder() == holder);
            let ran = ran.unwrap_or_default();
            let straying = ran
                .results
                .iter()
                .find(|it| !runs_as_in_the_suite(runner.record, it));
            let control = match straying.filter(|_| ran.first_fault().is_none()) {
                Some(test) => Err(format!("{} takes another path in the suite", test.id)),
                None => leftovers_of(ran, runner).map(|left| left.looks),
            };
            self.by_tests.insert(selection.clone(), control);
        }
        Ok(&self.by_tests[selection])
    }
}

impl Selection {
    pub fn of(record: &Record, site: &Site, left_out: &BTreeSet<TestId>) -> Self {
        let users = &site.users(record) - left_out;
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
        let all = Vec::from_iter(record.iter().map(|(id, _)| id));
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

    fn is_quicker_than_the_suite(&self, record: &Record) -> bool {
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

fn run(
    runner: &mut Runner<'_, '_>,
    mutant: Option<&Site>,
    selection: &Selection,
) -> Result<Option<Transcript>> {
    let tests = Tests::Listed(selection.tests.clone());
    runner.run(Plan {
        watch: Watch::Leftovers,
        setting_up: &selection.setting_up,
        ..Plan::new("to see what is left behind", Start::Swap, mutant, &tests)
    })
}

/// Of the run that `runner` has just made.
fn leftovers_of(ran: Transcript, runner: &mut Runner<'_, '_>) -> Result<Leftovers, String> {
    let reported = match ran.ending {
        Ending::Finished(summary) => summary.leftovers,
        _ => None,
    };
    let mut left = reported.ok_or("these tests do not pass by themselves")?;
    if runner.session.has_written_to_the_project() {
        return Err("the tests write to the project's folder".into());
    }
    left.doubt.take().map_or(Ok(left), Err)
}

/// Alone, a test may run more, since no other has filled a cache for it. If it runs less, it depends
/// on an earlier test in a way that the record does not know.
fn runs_as_in_the_suite(record: &Record, alone: &TestResult) -> bool {
    let is_run = |file: &str, line: u32| {
        has_any(&alone.trace.lines, file, line..=line) || record.is_shared(file, line..=line)
    };
    record.find(&alone.id).is_some_and(|test| {
        let mut recorded = record[test].trace.lines.iter();
        recorded.all(|(file, lines)| lines.iter().all(|&line| is_run(file, line)))
    })
}

/// Why a skipped test might notice `site`, given what has been left with it and without.
pub fn difference(site: &Site, left: &Leftovers, control: &Control) -> Option<String> {
    let usual = match control {
        Ok(looks) => looks,
        Err(doubt) => return Some(doubt.clone()),
    };
    if has_any(&left.lines_of_set_up, &site.file.path, site.acting_lines()) {
        return Some("it has run in the set-up for other tests".into());
    }
    let first = left
        .looks
        .iter()
        .zip(usual)
        .find(|(ours, theirs)| ours != theirs);
    match first {
        Some((look, _)) => Some(format!("the state differs after {}", look.after)),
        None if left.looks.len() != usual.len() => Some("other fixtures are set up".into()),
        None => None,
    }
}
