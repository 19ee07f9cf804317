//! Settles one mutant, in the cheapest way that is sure.
//!
//! 1. Its likely killers run. Most mutants end here.
//! 2. All the tests that meet it run, and what they leave behind is compared with a control.
//! 3. If that shows a difference, the whole suite runs.
//!
//! A failure at any step is only a lead, and goes before the judge.

use std::collections::BTreeSet;

use super::kills::{Answer, Controls, FirstRun, Trial};
use super::leftovers::{CleanRuns, Probe, Shown};
use super::memory::Grounds;
use super::plan::{Plan, Start, Tests};
use super::runs::Runner;
use super::site::Site;
use super::status::Judged;
use super::test_selection;
use crate::common::error::Result;
use crate::common::monitor::RUN_EVENTS;
use crate::sandbox::project::protocol::Watch;
use crate::sandbox::results::Processes;
use crate::suite::record::TestId;
use crate::suite::transcript::Fault;

/// How often a mutant is tried on the suite, each time from a surer start or without a test that has
/// got in the way.
const SUITE_ATTEMPTS: usize = 6;

pub struct Settled {
    pub judged: Judged,
    pub grounds: Grounds,
}

impl Settled {
    fn by(answer: Answer) -> Self {
        Self {
            judged: answer.judged(),
            grounds: answer.grounds,
        }
    }

    fn by_the_suite(judged: Judged) -> Self {
        let grounds = Grounds::WholeSuite;
        Self { judged, grounds }
    }
}

/// What one run of the whole suite has shown, once the judge has weighed any fault in it.
enum SuiteRun {
    Kill(Answer),
    NoKill,
    Unknown(Answer),
    /// It cannot be run from this start.
    NotStarted,
}

/// How far the shortcuts have taken a mutant.
pub enum Progress {
    Settled(Box<Settled>),
    /// It cannot be run from this start.
    NeedsASurerStart,
    /// No likely killer has failed.
    NeedsItsUsers,
    NeedsTheSuite,
}

/// A mutant on one session.
pub struct Attempt<'a, 'r, 'w> {
    pub runner: &'a mut Runner<'r, 'w>,
    pub clean_runs: &'a mut CleanRuns,
    pub controls: &'a Controls,
    /// Tests that are to have no part, besides those that do not pass.
    pub without: &'a BTreeSet<TestId>,
    pub site: &'a Site,
}

impl Attempt<'_, '_, '_> {
    /// `killers` have killed nearby mutants, the latest last.
    pub fn search(&mut self, start: Start, killers: &[TestId]) -> Result<Progress> {
        let (site, record) = (self.site, self.runner.record);
        for likely in test_selection::likely_killers(record, site, killers, &self.left_out()) {
            let mut earlier = match start {
                Start::Swap => test_selection::quick_predecessors(record, likely[0]),
                Start::Import | Start::Fresh => Vec::new(),
            };
            earlier.retain(|test| !self.controls.unreliable().contains(test));
            let guesses = likely.into_iter().filter(|test| !earlier.contains(test));
            let tests = Tests::Listed(earlier.iter().copied().chain(guesses).collect());
            let plan = Plan {
                watch: Watch::FirstTest,
                setting_up: &earlier,
                ..Plan::new("to look for a killer", start, Some(site), &tests)
            };
            let Some(ran) = self.runner.run(plan)? else {
                return Ok(Progress::NeedsASurerStart);
            };
            if let Some(fault) = ran.first_fault() {
                return self.follow_lead(start, &fault, &tests, FirstRun::of(ran));
            }
        }
        Ok(Progress::NeedsItsUsers)
    }

    /// Runs all the tests that meet it, and compares what they leave behind.
    pub fn by_leftovers(&mut self, start: Start) -> Result<Progress> {
        let (site, left_out) = (self.site, self.left_out());
        let mut probe = Probe {
            runner: self.runner,
            clean_runs: self.clean_runs,
            site,
            left_out: &left_out,
        };
        let shown = match start {
            Start::Swap => probe.swapped()?,
            Start::Import | Start::Fresh => probe.imported()?,
        };
        match shown {
            Shown::Survives(grounds) => Ok(Progress::Settled(Box::new(Settled {
                judged: Judged::Survived,
                grounds,
            }))),
            Shown::Fault(fault) => {
                self.follow_lead(start, &fault, &Tests::SuiteWithout(left_out), None)
            }
            Shown::NotStarted => Ok(Progress::NeedsASurerStart),
            Shown::Doubt(why) => {
                tracing::debug!(target: RUN_EVENTS, "{site} needs the whole suite: {why}");
                Ok(Progress::NeedsTheSuite)
            }
        }
    }

    /// `fault` has come up among `tests`.
    fn follow_lead(
        &mut self,
        start: Start,
        fault: &Fault,
        tests: &Tests,
        first_run: Option<FirstRun>,
    ) -> Result<Progress> {
        let test = self.find(fault.test.as_deref());
        let mut trial = self.trial(start);
        let answer = match test {
            Some(test) => trial.judge_test(test, &fault.seen, &BTreeSet::new(), first_run)?,
            None => trial.judge_run(tests, 1)?,
        };
        Ok(match answer.is_kill() {
            true => Progress::Settled(Box::new(Settled::by(answer))),
            false => Progress::NeedsTheSuite,
        })
    }

    /// From the quickest start that shows anything.
    pub fn on_the_suite(&mut self, quickest: Start) -> Result<Settled> {
        // A process that loading has started may have run any of the code, which a swap would not reach.
        let mut start = match self.runner.record.summary.shared.processes {
            Processes::None => quickest,
            _ => quickest.max(Start::Import),
        };
        // The tests that something has obstructed under this mutant. Another may still notice it.
        let mut obstructed = BTreeSet::new();
        let mut doubt = Judged::Unknown("The suite could not be run with it.".into());
        for _ in 0..SUITE_ATTEMPTS {
            let answer = match self.run_the_suite(start, &obstructed)? {
                SuiteRun::Kill(answer) => return Ok(Settled::by(answer)),
                SuiteRun::NoKill if obstructed.is_empty() => {
                    return Ok(Settled::by_the_suite(Judged::Survived));
                }
                SuiteRun::NoKill => break,
                SuiteRun::NotStarted => {
                    start = start.surer();
                    continue;
                }
                SuiteRun::Unknown(answer) => answer,
            };
            doubt = answer.judged();
            match (answer.failed_on_control, self.find(answer.test.as_deref())) {
                // Only the shortcuts can be to blame, or else the test, which passed for the record.
                (Some(test), _) if start == Start::Fresh => {
                    self.controls.unreliable().insert(test);
                }
                (None, Some(test)) => {
                    obstructed.insert(test);
                }
                _ if start == Start::Fresh => break,
                _ => start = start.surer(),
            }
        }
        Ok(Settled::by_the_suite(doubt))
    }

    fn run_the_suite(&mut self, start: Start, without: &BTreeSet<TestId>) -> Result<SuiteRun> {
        let tests = Tests::SuiteWithout(&self.left_out() | without);
        let plan = Plan::new("to see if any test notices", start, Some(self.site), &tests);
        let Some(ran) = self.runner.run(plan)? else {
            return Ok(SuiteRun::NotStarted);
        };
        let Some(fault) = ran.first_fault() else {
            return Ok(SuiteRun::NoKill);
        };
        let answer = self.judge_in_suite(start, &fault, &tests)?;
        Ok(match answer.judged() {
            _ if answer.is_kill() => SuiteRun::Kill(answer),
            Judged::Survived => SuiteRun::NoKill,
            _ => SuiteRun::Unknown(answer),
        })
    }

    /// A fault in the suite can usually be shown by a few tests, which is much quicker than the suite again.
    fn judge_in_suite(&mut self, start: Start, fault: &Fault, suite: &Tests) -> Result<Answer> {
        let record = self.runner.record;
        let Some(test) = self.find(fault.test.as_deref()) else {
            return self.trial(start).judge_run(suite, 1);
        };
        // The test may see the mutant's work without running it, through what another has left behind.
        let mut carriers = self.site.covering(record);
        carriers.retain(|&other| record[other].leaves_state());
        let answer = self
            .trial(start)
            .judge_test(test, &fault.seen, &carriers, None)?;
        if answer.is_kill() || answer.is_obstructed() {
            Ok(answer)
        } else {
            self.trial(start).judge_run(suite, 2)
        }
    }

    fn left_out(&self) -> BTreeSet<TestId> {
        &(self.runner.record.unsound() | self.without) | &self.controls.unreliable()
    }

    fn find(&self, test: Option<&str>) -> Option<TestId> {
        self.runner.record.find(test?)
    }
}

impl<'r, 'w> Attempt<'_, 'r, 'w> {
    fn trial(&mut self, start: Start) -> Trial<'_, 'r, 'w> {
        Trial {
            runner: self.runner,
            controls: self.controls,
            site: self.site,
            start,
        }
    }
}
