//! Gives each mutant the status that a plain run of the suite would.
//!
//! 1. A mutant is tried on its likely killers. A failure there goes before the judge.
//! 2. One that is still alive is tried on the whole suite, with others where that is safe.
//! 3. The killers are checked for flakiness, and what a flaky one has killed is tried again without it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::kills::{Answer, Controls, Trial};
use super::runs::{Plan, Runner, Start, Tests};
use super::site::{self, MutantId, Site};
use super::status::Judged;
use super::steadiness::{self, Scrutiny};
use super::{groups, test_selection};
use crate::common::error::Result;
use crate::common::monitor::{Monitor, RUN_EVENTS};
use crate::sandbox::results::Processes;
use crate::suite::record::{Record, TestId};
use crate::suite::session::Session;
use crate::suite::threads::share_out;
use crate::suite::transcript::Fault;

/// How often a mutant is tried on the suite, each time from a surer start or without a test that has
/// got in the way.
const SUITE_ATTEMPTS: usize = 6;
/// How often the kills of flaky tests are taken back. Each time, other killers come to light.
const MOST_PASSES: usize = 4;
const LEAST_STEADINESS_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortcuts {
    Take,
    /// Each mutant alone, on the whole suite, with the framework started anew.
    Avoid,
}

pub struct Job<'a> {
    pub record: &'a Record,
    pub sites: &'a [&'a Site],
    /// Tests that are to have no part, besides those that do not pass.
    pub without: BTreeSet<TestId>,
    pub shortcuts: Shortcuts,
}

pub struct Results {
    /// In the order of the sites. Those that cancellation leaves are [`Judged::OutOfTime`].
    pub judged: Vec<Judged>,
    /// Tests that turned out to be flaky, and so were left out.
    pub unreliable: BTreeSet<TestId>,
}

pub fn judge(sessions: &mut [Session<'_>], job: Job<'_>, monitor: &Monitor) -> Result<Results> {
    let cancel = sessions[0].cancel.clone();
    let mut runners: Vec<_> = sessions
        .iter_mut()
        .map(|session| Runner {
            session,
            record: job.record,
        })
        .collect();
    let judged = Mutex::new(vec![Judged::OutOfTime; job.sites.len()]);
    let engine = Engine {
        job,
        monitor,
        controls: Controls::default(),
        judged,
        settled: 0.into(),
    };
    match engine.judge_all(&mut runners) {
        Err(error) if !cancel.is_cancelled() => return Err(error),
        _ => engine.take_back_lucky_kills(),
    };
    Ok(Results {
        judged: engine.judged().clone(),
        unreliable: engine.controls.unreliable().clone(),
    })
}

struct Engine<'a> {
    job: Job<'a>,
    monitor: &'a Monitor,
    controls: Controls,
    judged: Mutex<Vec<Judged>>,
    settled: AtomicUsize,
}

impl Engine<'_> {
    fn judge_all(&self, runners: &mut [Runner<'_, '_>]) -> Result<()> {
        let (mut checked, mut scrutinised) = (BTreeSet::new(), BTreeSet::new());
        for _ in 0..MOST_PASSES {
            let started = Instant::now();
            match self.job.shortcuts {
                Shortcuts::Take => self.try_with_shortcuts(runners)?,
                Shortcuts::Avoid => share_out(runners, self.open(), |runner, id| {
                    self.try_alone(runner, Start::Fresh, id)
                })?,
            }
            let time = LEAST_STEADINESS_TIME.max(started.elapsed() / 10);
            let suspects = &self.killers() & &self.controls.suspects();
            let others = &self.killers() - &suspects;
            self.check_steadiness(runners, &(&others - &checked), Scrutiny::Within(time))?;
            self.check_steadiness(runners, &(&suspects - &scrutinised), Scrutiny::Full)?;
            checked.extend(others);
            scrutinised.extend(suspects);
            if !self.take_back_lucky_kills() {
                break;
            }
        }
        Ok(())
    }

    fn try_with_shortcuts(&self, runners: &mut [Runner<'_, '_>]) -> Result<()> {
        let Job { record, sites, .. } = self.job;
        for start in [Start::Swap, Start::Import] {
            // What a swap cannot show is left open for an import.
            let mut suited = self.open();
            suited.retain(|id| Start::quickest_for(sites[id.0], record) <= start);
            let survivors = Mutex::new(Vec::new());
            // One session takes a whole function, so that a test which has killed one mutant goes first for
            // the next, and the result does not depend on how the work is divided.
            share_out(
                runners,
                site::by_unit(suited, |id| sites[id.0]),
                |runner, unit| {
                    let found = self.try_likely_killers(runner, start, &unit)?;
                    survivors
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .extend(found);
                    Ok(())
                },
            )?;
            let survivors = survivors
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner);
            share_out(
                runners,
                groups::form(record, sites, survivors),
                |runner, group| self.try_together(runner, start, &group),
            )?;
        }
        Ok(())
    }

    /// Returns the mutants that have survived, and can be tried on the suite along with others.
    fn try_likely_killers(
        &self,
        runner: &mut Runner<'_, '_>,
        start: Start,
        unit: &[MutantId],
    ) -> Result<Vec<MutantId>> {
        let (mut killers, mut survivors) = (Vec::new(), Vec::new());
        for &id in unit {
            let site = self.job.sites[id.0];
            let likely =
                test_selection::likely_killers(self.job.record, site, &killers, &self.left_out());
            let fault = if likely.tests.is_empty() {
                None
            } else {
                let tests = Tests::Listed(likely.tests);
                match runner.run(Plan::new("to look for a killer", start, &[site], &tests))? {
                    Some(ran) => ran.first_fault().map(|fault| (fault, tests)),
                    None if start == Start::Swap => continue,
                    None => {
                        self.try_alone(runner, Start::Fresh, id)?;
                        continue;
                    }
                }
            };
            match fault {
                None if likely.are_all => survivors.push(id),
                None => self.try_alone(runner, start, id)?,
                Some((fault, tests)) => {
                    let mut trial = Trial {
                        runner,
                        controls: &self.controls,
                        site,
                        start,
                    };
                    let answer = match self.test_of(&fault) {
                        Some(test) => trial.judge_test(test, &fault.seen, &BTreeSet::new())?,
                        None => trial.judge_run(&tests, 1)?,
                    };
                    if answer.is_kill() {
                        self.settle(id, answer.judged(), "its likely killers");
                    } else {
                        self.try_alone(runner, start, id)?;
                    }
                }
            }
            killers.extend(self.killer_of(&self.judged()[id.0]));
        }
        Ok(survivors)
    }

    /// Runs the suite with all of `group`. If that fails, it is halved until the cause stands alone.
    fn try_together(
        &self,
        runner: &mut Runner<'_, '_>,
        start: Start,
        group: &[MutantId],
    ) -> Result<()> {
        if let [only] = group {
            return self.try_alone(runner, start, *only);
        }
        let sites: Vec<_> = group.iter().map(|id| self.job.sites[id.0]).collect();
        let tests = Tests::SuiteWithout(self.left_out());
        let ran = runner.run(Plan::new(
            "to see that they survive",
            self.start_for_suite(start),
            &sites,
            &tests,
        ))?;
        let failed = match ran.map(|ran| ran.first_fault()) {
            Some(None) => {
                group.iter().for_each(|&id| {
                    self.settle(
                        id,
                        Judged::Survived,
                        "the whole suite, beside other survivors",
                    )
                });
                return Ok(());
            }
            Some(Some(fault)) => self.test_of(&fault),
            None => None,
        };
        let halves = groups::split(self.job.record, self.job.sites, group, failed);
        halves
            .iter()
            .try_for_each(|half| self.try_together(runner, start, half))
    }

    /// Settles a mutant on the whole suite, from the quickest start that shows anything.
    fn try_alone(&self, runner: &mut Runner<'_, '_>, quickest: Start, id: MutantId) -> Result<()> {
        let (site, mut start) = (self.job.sites[id.0], self.start_for_suite(quickest));
        // The tests that something has obstructed under this mutant. Another may still notice it.
        let mut obstructed = BTreeSet::new();
        let mut doubt = Judged::Unknown("The suite could not be run with it.".into());
        for _ in 0..SUITE_ATTEMPTS {
            let tests = Tests::SuiteWithout(&self.left_out() | &obstructed);
            let Some(ran) = runner.run(Plan::new(
                "to see if any test notices",
                start,
                &[site],
                &tests,
            ))?
            else {
                start = start.surer();
                continue;
            };
            let answer = match ran.first_fault() {
                Some(fault) => Some(self.judge_in_suite(
                    Trial {
                        runner,
                        controls: &self.controls,
                        site,
                        start,
                    },
                    &fault,
                    &tests,
                )?),
                None => None,
            };
            match (
                answer.as_ref().map_or(Judged::Survived, Answer::judged),
                answer,
            ) {
                (Judged::Survived, _) if !obstructed.is_empty() => break,
                (unknown @ Judged::Unknown(_), Some(answer)) => {
                    doubt = unknown;
                    match answer.failed_on_control {
                        // Only the shortcuts can be to blame, or else the test, which passed for the record.
                        Some(test) if start == Start::Fresh => {
                            _ = self.controls.unreliable().insert(test)
                        }
                        None if let Some(test) = self.find(answer.test.as_deref()) => {
                            _ = obstructed.insert(test)
                        }
                        _ if start == Start::Fresh => break,
                        _ => start = start.surer(),
                    }
                }
                (judged, _) => {
                    self.settle(id, judged, "the whole suite");
                    return Ok(());
                }
            }
        }
        self.settle(id, doubt, "the whole suite");
        Ok(())
    }

    /// A fault in the suite can usually be shown by a few tests, which is much quicker than the suite again.
    fn judge_in_suite(
        &self,
        mut trial: Trial<'_, '_, '_>,
        fault: &Fault,
        suite: &Tests,
    ) -> Result<Answer> {
        let record = self.job.record;
        let Some(test) = self.test_of(fault) else {
            return trial.judge_run(suite, 1);
        };
        // The test may see the mutant's work without running it, through what another has left behind.
        let mut carriers = trial.site.covering(record);
        carriers.retain(|&other| record[other].leaves_state());
        let answer = trial.judge_test(test, &fault.seen, &carriers)?;
        if answer.is_kill() || answer.is_obstructed() {
            Ok(answer)
        } else {
            trial.judge_run(suite, 2)
        }
    }

    /// A process that loading has started may have run any of the code, which a swap would not reach.
    fn start_for_suite(&self, quickest: Start) -> Start {
        match self.job.record.summary.shared.processes {
            Processes::None => quickest,
            _ => quickest.max(Start::Import),
        }
    }

    fn check_steadiness(
        &self,
        runners: &mut [Runner<'_, '_>],
        killers: &BTreeSet<TestId>,
        scrutiny: Scrutiny,
    ) -> Result<()> {
        let killers = Vec::from_iter(killers.iter().copied());
        let shares = killers.chunks(killers.len().div_ceil(runners.len()).max(1));
        share_out(runners, shares, |runner, tests| {
            let flaky = steadiness::unreliable(runner, tests, scrutiny)?;
            self.controls.unreliable().extend(flaky);
            Ok(())
        })
    }

    /// Returns whether there were any.
    fn take_back_lucky_kills(&self) -> bool {
        let unreliable = self.controls.unreliable().clone();
        let mut were_any = false;
        for judged in self.judged().iter_mut() {
            if self
                .killer_of(judged)
                .is_some_and(|test| unreliable.contains(&test))
            {
                (*judged, were_any) = (Judged::OutOfTime, true);
            }
        }
        were_any
    }

    fn left_out(&self) -> BTreeSet<TestId> {
        &(self.job.record.unsound() | &self.job.without) | &self.controls.unreliable()
    }

    fn find(&self, test: Option<&str>) -> Option<TestId> {
        self.job.record.find(test?)
    }

    fn test_of(&self, fault: &Fault) -> Option<TestId> {
        self.find(fault.test.as_deref())
    }

    fn killer_of(&self, judged: &Judged) -> Option<TestId> {
        self.find(judged.killer())
    }

    fn killers(&self) -> BTreeSet<TestId> {
        self.judged()
            .iter()
            .filter_map(|judged| self.killer_of(judged))
            .collect()
    }

    fn judged(&self) -> MutexGuard<'_, Vec<Judged>> {
        self.judged.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open(&self) -> Vec<MutantId> {
        let judged = self.judged();
        (0..judged.len())
            .filter(|&at| matches!(judged[at], Judged::OutOfTime))
            .map(MutantId)
            .collect()
    }

    fn settle(&self, id: MutantId, judged: Judged, run: &str) {
        let site = self.job.sites[id.0];
        let judged = match judged {
            Judged::Survived if !site.is_run(self.job.record) => Judged::Uncovered,
            other => other,
        };
        tracing::debug!(target: RUN_EVENTS, "{site}, tried on {run}: {judged}");
        self.judged()[id.0] = judged;
        let done = self.settled.fetch_add(1, Ordering::Relaxed) + 1;
        self.monitor.report(
            "Trying mutants",
            done.min(self.job.sites.len()),
            self.job.sites.len(),
        );
    }
}
