//! Shows that a mutant survives without a run of the whole suite.
//!
//! A test that never meets a mutant can notice it only through what an earlier test has left behind.
//! So the tests that do meet it run with the mutant and without, and the runner describes the state
//! wherever a skipped test would have come next. If the two runs agree, the skipped tests would pass.
//! Any difference, or any doubt, leaves the matter to the whole suite.
//!
//! If the mutant acts on import, [`loading`] says which other tests meet it.

use std::collections::{BTreeSet, HashMap};

use super::loading::{self, Affected};
use super::memory::Grounds;
use super::plan::{Plan, Start, Tests};
use super::runs::Runner;
use super::selection::Selection;
use super::site::Site;
use crate::common::error::Result;
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::list;
use crate::sandbox::project::leftovers::{Leftovers, Loaded, Look};
use crate::sandbox::project::protocol::Watch;
use crate::sandbox::results::{Processes, TestResult, has_any};
use crate::suite::record::{Record, TestId};
use crate::suite::transcript::{Ending, Fault, Transcript};

/// Describing the loading takes about as long again as the loading, and so does its control.
const LOADINGS_FOR_AN_IMPORT: u32 = 4;

/// What the tests that meet a mutant have shown.
pub enum Shown {
    Survives(Grounds),
    /// One of them has failed. That is a lead for the judge.
    Fault(Box<Fault>),
    /// Only the whole suite can tell, for this reason.
    Doubt(String),
    /// It cannot be run from this start.
    NotStarted,
}

/// The looks of a run without a mutant, or why it cannot stand for the suite.
type Control = Result<Vec<Look>, String>;

/// One session's runs without a mutant. Each serves every mutant that needs the same tests.
#[derive(Default)]
pub struct CleanRuns {
    /// The process that they were forked from.
    holder: Option<i32>,
    by_tests: HashMap<Selection, Control>,
    loaded: Option<Loaded>,
}

/// One mutant's turn, with what the controls are kept in.
pub struct Probe<'a, 'r, 'w> {
    pub runner: &'a mut Runner<'r, 'w>,
    pub clean_runs: &'a mut CleanRuns,
    pub site: &'a Site,
    pub left_out: &'a BTreeSet<TestId>,
}

/// How the mutant goes in.
#[derive(Clone, Copy)]
enum Entry<'a> {
    Swapped,
    /// The session holds the tests as they were loaded with it.
    Imported(&'a Affected),
}

fn doubt(why: impl Into<String>) -> Result<Shown> {
    Ok(Shown::Doubt(why.into()))
}

impl Probe<'_, '_, '_> {
    pub fn swapped(&mut self) -> Result<Shown> {
        let record = self.runner.record;
        let selection = Selection::of(record, self.site, self.left_out);
        let filled = selection.with_short_gaps_filled(record, self.left_out);
        if filled != selection {
            match self.on(&filled, Entry::Swapped)? {
                // The added tests may be the cause.
                Shown::Doubt(_) => {}
                Shown::Survives(Grounds::Tests { trace, .. }) => {
                    let tests = selection.tests;
                    return Ok(Shown::Survives(Grounds::Tests { tests, trace }));
                }
                shown => return Ok(shown),
            }
        }
        self.on(&selection, Entry::Swapped)
    }

    pub fn imported(&mut self) -> Result<Shown> {
        let (record, site) = (self.runner.record, self.site);
        if let Some(why) = loading::doubt_beforehand(site, record) {
            return doubt(why);
        } else if self.runner.session.workspace.policy.reaches_outside {
            return doubt("loading may leave something outside the sandbox");
        } else if record.time() < record.loading * LOADINGS_FOR_AN_IMPORT {
            return doubt("the whole suite is as quick");
        } else if !self.runner.reach_import_of(Some(site))? {
            return Ok(Shown::NotStarted);
        }
        let shown = self.after_loading();
        self.runner.drop_what_was_described()?;
        Ok(match shown? {
            // What the mutant does on import is not traced, so an edit anywhere may bear on it.
            Shown::Survives(_) => Shown::Survives(Grounds::WholeSuite),
            shown => shown,
        })
    }

    fn after_loading(&mut self) -> Result<Shown> {
        let (record, site) = (self.runner.record, self.site);
        self.forget_runs_of_another_holder();
        if self.clean_runs.loaded.is_none() {
            self.clean_runs.loaded = self.runner.describe_loading(None)?;
        }
        let Some(usual) = &self.clean_runs.loaded else {
            return doubt("the loading cannot be described");
        };
        if let Some(why) = &usual.doubt {
            return doubt(why);
        }
        let Some(mutated) = self.runner.describe_loading(Some(site))? else {
            return doubt("the tests do not load as they did");
        };
        let affected = match Affected::by(site, &mutated, usual) {
            Ok(affected) => affected,
            Err(why) => return doubt(why),
        };
        let names = list(BTreeSet::from_iter(affected.all_names()));
        tracing::debug!(target: RUN_EVENTS, "On import, {site} changes these globals: {names}");
        let Some(users) = affected.users(record) else {
            return doubt("a shared fixture reads what it changes on import");
        };
        let users = record.with_readers_of_what_they_leave(&users | &site.users(record));
        let selection = Selection::around(&users, record, self.left_out);
        let filled = selection.with_short_gaps_filled(record, self.left_out);
        self.on(&filled, Entry::Imported(&affected))
    }

    fn on(&mut self, selection: &Selection, entry: Entry<'_>) -> Result<Shown> {
        if let Some(shown) = self.known_without_a_run(selection) {
            return Ok(shown);
        }
        let Some(ran) = self.run(Some(self.site), selection, entry)? else {
            return Ok(Shown::NotStarted);
        };
        if let Some(fault) = ran.first_fault().filter(|fault| fault.test.is_some()) {
            return Ok(Shown::Fault(Box::new(fault)));
        }
        let left = match leftovers_of(ran, self.runner) {
            Ok(left) => left,
            Err(why) => return doubt(why),
        };
        if self.lacks_a_writer(selection, &left) {
            return doubt("the tests read what a skipped one writes");
        } else if matches!(entry, Entry::Imported(it) if it.has_any_of(&left.globals_met)) {
            return doubt("the tests hand on what it changes on import");
        }
        match difference(self.site, &left, self.control(selection, entry)?) {
            Some(why) => doubt(why),
            None => Ok(Shown::Survives(Grounds::Tests {
                tests: selection.tests.clone(),
                trace: Box::new(left.trace),
            })),
        }
    }

    /// The mutant may have led the tests to state that they do not read without it.
    fn lacks_a_writer(&self, selection: &Selection, left: &Leftovers) -> bool {
        let (record, tests) = (self.runner.record, &selection.tests);
        let needed = tests
            .last()
            .map(|&last| record.writers_of(&left.trace.reads, last));
        let needed = needed.unwrap_or_default();
        let mut needed = needed.difference(self.left_out);
        needed.any(|writer| tests.binary_search(writer).is_err())
    }

    fn known_without_a_run(&self, selection: &Selection) -> Option<Shown> {
        let Runner { record, session } = &*self.runner;
        let why = if record.summary.shared.processes == Processes::Untraced {
            "a process that all tests share is not traced"
        } else if selection.tests.is_empty() {
            let (tests, trace) = Default::default();
            return Some(Shown::Survives(Grounds::Tests { tests, trace }));
        } else if session.workspace.policy.reaches_outside {
            "the tests may leave something outside the sandbox"
        } else if !selection.is_quicker_than_the_suite(record) {
            "the whole suite is as quick"
        } else {
            self.clean_runs.by_tests.get(selection)?.as_ref().err()?
        };
        Some(Shown::Doubt(why.into()))
    }

    /// Digests can be compared only between forks of one process.
    fn forget_runs_of_another_holder(&mut self) {
        let holder = self.runner.session.holder();
        if self.clean_runs.holder != holder {
            *self.clean_runs = CleanRuns {
                holder,
                ..CleanRuns::default()
            };
        }
    }

    /// It is a fork of the process that holds now, or else it has a doubt.
    fn control(&mut self, selection: &Selection, entry: Entry<'_>) -> Result<&Control> {
        self.forget_runs_of_another_holder();
        if !self.clean_runs.by_tests.contains_key(selection) {
            if let Entry::Imported(_) = entry {
                self.runner.describe_loading(None)?;
            }
            let ran = self.run(None, selection, entry)?;
            let is_comparable = self.runner.session.holder() == self.clean_runs.holder;
            let ran = ran.filter(|_| is_comparable).unwrap_or_default();
            let mut results = ran.results.iter();
            let straying = results.find(|it| !runs_as_in_the_suite(self.runner.record, it));
            let control = match straying.filter(|_| ran.first_fault().is_none()) {
                Some(test) => Err(format!("{} takes another path in the suite", test.id)),
                None => leftovers_of(ran, self.runner).map(|left| left.looks),
            };
            self.clean_runs.by_tests.insert(selection.clone(), control);
        }
        Ok(&self.clean_runs.by_tests[selection])
    }

    fn run(
        &mut self,
        mutant: Option<&Site>,
        selection: &Selection,
        entry: Entry<'_>,
    ) -> Result<Option<Transcript>> {
        let tests = Tests::Listed(selection.tests.clone());
        let plan = |start| Plan {
            watch: Watch::Leftovers,
            setting_up: &selection.setting_up,
            ..Plan::new("to see what is left behind", start, mutant, &tests)
        };
        match entry {
            Entry::Swapped => self.runner.run(plan(Start::Swap)),
            Entry::Imported(_) => self.runner.run_what_was_described(plan(Start::Import)),
        }
    }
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
