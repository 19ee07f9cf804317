//! Which mutants a single test notices.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::kills::{Controls, Trial};
use super::plan::{Plan, Start, Tests};
use super::runs::Runner;
use super::site::{MutantId, Site};
use super::status::Judged;
use crate::common::error::Result;
use crate::common::monitor::Monitor;
use crate::judge::Evidence;
use crate::judge::facts::Observation;
use crate::judge::verdict::Cause;
use crate::sandbox::project::protocol::OnFailure;
use crate::suite::record::{Record, TestId};
use crate::suite::session::Session;
use crate::suite::sources::ProjectSources;
use crate::suite::threads::share_out;

/// A test, and the mutants to try it on.
pub struct Task {
    pub test: TestId,
    pub mutants: BTreeSet<MutantId>,
    pub aim: Aim,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    /// Stop at the first mutant that the test notices.
    FindOne,
    CountAll,
}

#[derive(Debug, Clone, Default)]
pub struct Noticed {
    /// With how the test failed.
    pub mutants: BTreeMap<MutantId, Cause>,
    pub tried: usize,
    /// For lack of time, or because of `obstacle`.
    pub untried: usize,
    /// What kept a mutant from being tried, other than time.
    pub obstacle: Option<String>,
}

#[derive(Default, Clone)]
struct Progress {
    noticed: BTreeMap<MutantId, Cause>,
    tried: BTreeSet<MutantId>,
    /// Tried on a new import, which alone can show that a test notices nothing.
    settled: BTreeSet<MutantId>,
    obstacle: Option<String>,
}

/// What one run showed about one test.
enum Shown {
    Noticed(Cause),
    Missed,
    /// The mutant breaks the import, which says nothing about any one test.
    NotLoaded,
    Unknown(String),
}

/// A result for each of `tasks`. Cancellation leaves the rest of the mutants untried.
pub fn try_each(
    sessions: &mut [Session<'_>],
    record: &Record,
    sites: &[Site],
    tasks: &[Task],
    monitor: &Monitor,
) -> Result<Vec<Noticed>> {
    let cancel = sessions[0].cancel.clone();
    let mut runners: Vec<_> = sessions
        .iter_mut()
        .map(|session| Runner { session, record })
        .collect();
    let progress = Mutex::new(vec![Progress::default(); tasks.len()]);
    let search = Search {
        record,
        sites,
        tasks,
        controls: Controls::default(),
        progress,
    };
    match search.try_all(&mut runners, monitor) {
        Err(error) if !cancel.is_cancelled() => Err(error),
        _ => Ok(tasks
            .iter()
            .zip(search.progress().iter())
            .map(|(task, known)| known.result(task))
            .collect()),
    }
}

struct Search<'a> {
    record: &'a Record,
    sites: &'a [Site],
    tasks: &'a [Task],
    controls: Controls,
    /// One for each task.
    progress: Mutex<Vec<Progress>>,
}

impl Search<'_> {
    fn progress(&self) -> MutexGuard<'_, Vec<Progress>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Every test gets its verdict, from the first mutant that it notices, before time goes on counting the rest.
    fn try_all(&self, runners: &mut [Runner<'_, '_>], monitor: &Monitor) -> Result<()> {
        let mutants: BTreeSet<_> = self
            .tasks
            .iter()
            .flat_map(|task| &task.mutants)
            .copied()
            .collect();
        let mut order: Vec<_> = mutants.into_iter().collect();
        // Ids are hashes, so whatever the budget allows is a fair sample.
        order.sort_by_key(|id| &self.sites[id.0].id);
        for aim in [Aim::FindOne, Aim::CountAll] {
            for start in [Start::Swap, Start::Import] {
                let done = AtomicUsize::new(0);
                share_out(runners, &order, |runner, &id| {
                    self.try_mutant(runner, start, id, self.open_tasks(id, start, aim))?;
                    let done = done.fetch_add(1, Ordering::Relaxed) + 1;
                    monitor.report("Trying the changed tests on mutants", done, order.len());
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// The positions of the tasks that still want a mutant tried from `start`, by their tests.
    fn open_tasks(&self, id: MutantId, start: Start, aim: Aim) -> BTreeMap<TestId, usize> {
        let (site, progress) = (&self.sites[id.0], self.progress());
        let can_swap = Start::quickest_for(site, self.record) == Start::Swap;
        let is_open = |task: &Task, known: &Progress| {
            let suits =
                start == Start::Import || (can_swap && site.is_run_by(task.test, self.record));
            let is_wanted = match aim {
                Aim::FindOne => known.noticed.is_empty(),
                Aim::CountAll => {
                    task.aim == aim && !known.noticed.is_empty() && !known.tried.contains(&id)
                }
            };
            task.mutants.contains(&id) && !known.settled.contains(&id) && suits && is_wanted
        };
        let tasks = self.tasks.iter().enumerate();
        tasks
            .filter(|&(at, task)| is_open(task, &progress[at]))
            .map(|(at, task)| (task.test, at))
            .collect()
    }

    /// Runs all the tests of `open`, going on past any that hangs or crashes.
    fn try_mutant(
        &self,
        runner: &mut Runner<'_, '_>,
        start: Start,
        id: MutantId,
        mut open: BTreeMap<TestId, usize>,
    ) -> Result<()> {
        let (site, workspace) = (&self.sites[id.0], runner.session.workspace);
        while !open.is_empty() {
            let tests = Tests::Listed(open.keys().copied().collect());
            let plan = Plan {
                on_failure: OnFailure::GoOn,
                ..Plan::new("to see which of them notice", start, Some(site), &tests)
            };
            let Some(ran) = runner.run(plan)? else {
                return Ok(());
            };
            let waiting = open.len();
            for (test, seen) in ran.observations(workspace.policy.limits.memory) {
                let Some((test, task)) = self
                    .record
                    .find(test)
                    .and_then(|test| open.remove_entry(&test))
                else {
                    continue;
                };
                let trial = Trial {
                    runner,
                    controls: &self.controls,
                    site,
                    start,
                };
                let shown = self.weigh(trial, test, task, &seen)?;
                self.progress()[task].add(id, start, shown);
            }
            if open.len() == waiting {
                let sources = ProjectSources::as_installed(workspace);
                let evidence = ran
                    .first_fault()
                    .map(|fault| Evidence::of(&fault.seen, None, &sources));
                for task in std::mem::take(&mut open).into_values() {
                    let shown = match &evidence {
                        Some(Evidence::Unknown(unknown)) => Shown::Unknown(unknown.reason.clone()),
                        _ => Shown::NotLoaded,
                    };
                    self.progress()[task].add(id, start, shown);
                }
            }
        }
        Ok(())
    }

    /// The judge has the failure repeated if a verdict rests on it. Further ones only add to a count.
    fn weigh(
        &self,
        mut trial: Trial<'_, '_, '_>,
        test: TestId,
        task: usize,
        seen: &Observation,
    ) -> Result<Shown> {
        let has_verdict = !self.progress()[task].noticed.is_empty();
        let sources = ProjectSources::as_installed(trial.runner.session.workspace);
        match Evidence::of(seen, None, &sources) {
            Evidence::Passed | Evidence::Skipped(_) => return Ok(Shown::Missed),
            Evidence::Failed(failure) if has_verdict => return Ok(Shown::Noticed(failure.cause())),
            Evidence::Failed(_) | Evidence::Unknown(_) => {}
        }
        let mut answer = trial.judge_test(test, seen, &BTreeSet::new(), None)?;
        if answer.failed_on_control.is_some() {
            let earlier = self
                .record
                .iter()
                .map(|(other, _)| other)
                .filter(|&other| other < test)
                .collect();
            answer = trial.judge_test(test, seen, &earlier, None)?;
        }
        Ok(match answer.judged() {
            Judged::Noticed { failure, .. } => Shown::Noticed(failure.cause()),
            Judged::Unknown(why) => Shown::Unknown(why),
            _ => Shown::Missed,
        })
    }
}

impl Progress {
    fn add(&mut self, id: MutantId, start: Start, shown: Shown) {
        match shown {
            Shown::Unknown(why) => return self.obstacle = Some(why),
            Shown::NotLoaded => {}
            Shown::Missed => _ = self.tried.insert(id),
            Shown::Noticed(cause) => {
                self.noticed.insert(id, cause);
                self.tried.insert(id);
            }
        }
        if start == Start::Import {
            self.settled.insert(id);
        }
    }

    fn result(&self, task: &Task) -> Noticed {
        let done = match task.aim {
            _ if self.noticed.is_empty() => self.settled.len(),
            Aim::FindOne => task.mutants.len(),
            Aim::CountAll => self.tried.union(&self.settled).count(),
        };
        Noticed {
            mutants: self.noticed.clone(),
            tried: self.tried.len(),
            untried: task.mutants.len() - done,
            obstacle: self.obstacle.clone(),
        }
    }
}
