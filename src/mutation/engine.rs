//! Shares mutants out among the sessions, until each has the status that a plain run of the suite would give it.
//!
//! [`Attempt`] settles one. Then the killers are checked for flakiness, and what a flaky one has killed
//! is tried again without it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::attempt::{Attempt, Progress, Settled};
use super::head_start::HeadStart;
use super::kills::Controls;
use super::leftovers::CleanRuns;
use super::memory::{Grounds, Memory, NoMemory};
use super::plan::Start;
use super::queue::{Duty, Queue, Task, Work};
use super::runs::Runner;
use super::selection;
use super::site::{self, MutantId, Site};
use super::status::Judged;
use super::steadiness::{self, Scrutiny};
use crate::common::error::Result;
use crate::common::monitor::{Monitor, RUN_EVENTS};
use crate::common::text::count;
use crate::sandbox::project::protocol::Hold;
use crate::suite::record::{Record, TestId};
use crate::suite::session::{Session, USUAL_SEED};
use crate::suite::threads::{on_each, share_out};

/// How often the kills of flaky tests are taken back. Each time, other killers come to light.
const MOST_PASSES: usize = 4;
const SLOW_SUITE: Duration = Duration::from_secs(1);
const MOST_SPARES_TO_A_CORE: usize = 4;
const LEAST_STEADINESS_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Shortcuts {
    #[default]
    Take,
    /// Each mutant on the whole suite, with the framework started anew.
    Avoid,
}

pub struct Job<'a> {
    pub record: &'a Record,
    pub sites: &'a [&'a Site],
    /// Tests that are to have no part, besides those that do not pass.
    pub without: BTreeSet<TestId>,
    pub shortcuts: Shortcuts,
    pub memory: &'a dyn Memory,
    pub head_start: HeadStart,
    /// Is told of each result as it comes.
    pub on_settled: &'a (dyn Fn(&Site, &Judged) + Sync),
}

impl<'a> Job<'a> {
    pub fn new(record: &'a Record, sites: &'a [&'a Site]) -> Self {
        Self {
            record,
            sites,
            without: BTreeSet::new(),
            shortcuts: Shortcuts::Take,
            memory: &NoMemory,
            head_start: HeadStart::default(),
            on_settled: &|_, _| {},
        }
    }
}

pub struct Results {
    /// In the order of the sites. Those that cancellation leaves are [`Judged::OutOfTime`].
    pub judged: Vec<Judged>,
    /// Tests that turned out to be flaky, and so were left out.
    pub unreliable: BTreeSet<TestId>,
}

pub fn judge(sessions: &mut [Session<'_>], job: Job<'_>, monitor: &Monitor) -> Result<Results> {
    let cancel = sessions[0].cancel.clone();
    selection::explain_fixed_costs(job.record);
    let mut spares = spare_sessions(sessions, job.record)?;
    let main_duty = match spares.is_empty() {
        true => Duty::Anything,
        false => Duty::Only(Work::Shortcuts),
    };
    let main_ones = sessions.iter_mut().map(|it| (it, main_duty));
    let mut workers: Vec<_> = main_ones
        .chain(
            spares
                .iter_mut()
                .map(|it| (it, Duty::Only(Work::WholeSuite))),
        )
        .map(|(session, duty)| Worker {
            duty,
            runner: Runner {
                session,
                record: job.record,
            },
            clean_runs: CleanRuns::default(),
            preferred_start: Start::Swap,
        })
        .collect();
    // A mutant that acts on import is the likeliest to need the suite, which should not be left to the end.
    workers[0].preferred_start = Start::Import;
    let recalled = job
        .sites
        .iter()
        .map(|site| job.memory.recall(site).unwrap_or_default());
    let engine = Engine {
        judged: Mutex::new(recalled.collect()),
        job,
        monitor,
        done: 0.into(),
    };
    match engine.judge_all(&mut workers) {
        Err(error) if !cancel.is_cancelled() => return Err(error),
        _ => engine.take_back_lucky_kills(),
    };
    Ok(Results {
        judged: engine.judged().clone(),
        unreliable: engine.controls().unreliable().clone(),
    })
}

/// While a test sleeps, its core is free for another session.
fn spare_sessions<'w>(sessions: &[Session<'w>], record: &Record) -> Result<Vec<Session<'w>>> {
    let asleep = record.time_asleep();
    let to_a_core = match asleep > SLOW_SUITE {
        true => asleep.div_duration_f64(record.time_busy()).round() as usize,
        false => 0,
    };
    let to_a_core = to_a_core.min(MOST_SPARES_TO_A_CORE);
    let spare = |_| {
        let mut session = Session::new(sessions[0].workspace, USUAL_SEED)?;
        session.cancel = sessions[0].cancel.clone();
        Ok(session)
    };
    (0..sessions.len() * to_a_core).map(spare).collect()
}

struct Worker<'r, 'w> {
    runner: Runner<'r, 'w>,
    duty: Duty,
    clean_runs: CleanRuns,
    /// That of its last task. A session must load the tests again to change over.
    preferred_start: Start,
}

struct Engine<'a> {
    job: Job<'a>,
    monitor: &'a Monitor,
    judged: Mutex<Vec<Judged>>,
    /// How many have a status.
    done: AtomicUsize,
}

impl Engine<'_> {
    fn judge_all(&self, workers: &mut [Worker<'_, '_>]) -> Result<()> {
        let (mut checked, mut scrutinised) = (BTreeSet::new(), BTreeSet::new());
        let taken_over = self.job.memory.unchecked_killers();
        for _ in 0..MOST_PASSES {
            let (started, open) = (Instant::now(), self.open());
            self.done
                .store(self.job.sites.len() - open.len(), Ordering::Relaxed);
            match self.job.shortcuts {
                Shortcuts::Take => self.try_with_shortcuts(workers, &open)?,
                Shortcuts::Avoid => share_out(workers, &open, |worker, &id| {
                    self.settle(id, self.attempt(worker, id).on_the_suite(Start::Fresh)?);
                    Ok(())
                })?,
            }
            let time = LEAST_STEADINESS_TIME.max(started.elapsed() / 10);
            let killers = &self.killers(&open) | &taken_over;
            // A killer that has once failed for no reason gets the closest look. A test that has done
            // so and killed nothing is repeated too, so that the notes can name it.
            let in_doubt = self.controls().suspects().clone();
            let suspects = &killers & &in_doubt;
            let others = &(&killers | &in_doubt) - &suspects;
            self.check_steadiness(workers, &(&others - &checked), Scrutiny::Within(time))?;
            self.check_steadiness(workers, &(&suspects - &scrutinised), Scrutiny::Full)?;
            checked.extend(others);
            scrutinised.extend(suspects);
            if !self.take_back_lucky_kills() {
                break;
            }
        }
        Ok(())
    }

    fn try_with_shortcuts(&self, workers: &mut [Worker<'_, '_>], open: &[MutantId]) -> Result<()> {
        let Job { record, sites, .. } = self.job;
        let mut left = Vec::new();
        for &id in open {
            match self.job.head_start.take_result(sites[id.0], record) {
                Some(settled) => self.settle(id, settled),
                None => left.push(id),
            }
        }
        let (swapped, imported) = left
            .iter()
            .partition::<Vec<_>, _>(|id| Start::quickest_for(sites[id.0], record) == Start::Swap);
        let tasks = |start, mutants| {
            let units = site::by_unit(mutants, |id: &MutantId| sites[id.0]).into_iter();
            units.map(move |unit| Task {
                work: Work::Shortcuts,
                start,
                mutants: unit.into(),
                killers: Vec::new(),
            })
        };
        let queue = Queue::new(tasks(Start::Swap, swapped).chain(tasks(Start::Import, imported)));
        let drain = |worker: &mut Worker<'_, '_>| {
            while let Some((task, _turn)) = queue.take(worker.duty, worker.preferred_start) {
                worker.preferred_start = task.start;
                self.do_task(worker, task, &queue)
                    .inspect_err(|_| queue.close())?;
            }
            Ok(())
        };
        on_each(workers, drain).map(drop)
    }

    fn do_task(&self, worker: &mut Worker<'_, '_>, mut task: Task, queue: &Queue) -> Result<()> {
        while let Some(id) = task.mutants.pop_front() {
            queue.share(&mut task);
            let last_killer = self.job.memory.last_killer(self.job.sites[id.0]);
            task.killers.extend(last_killer);
            let (work, start) = match self.take_shortcuts(worker, id, &task)? {
                Progress::Settled(settled) => {
                    self.settle_in(&mut task, id, *settled);
                    continue;
                }
                Progress::NeedsASurerStart if task.start == Start::Swap => {
                    (Work::Shortcuts, Start::Import)
                }
                Progress::NeedsASurerStart => (Work::WholeSuite, Start::Fresh),
                Progress::NeedsItsUsers | Progress::NeedsTheSuite => (Work::WholeSuite, task.start),
            };
            let rest = Task {
                work,
                start,
                mutants: [id].into(),
                killers: task.killers.clone(),
            };
            if work == Work::Shortcuts || !worker.duty.includes(&rest) {
                queue.hand_back(rest);
                continue;
            }
            // The others need not wait for a slow suite.
            if self.job.record.time() > SLOW_SUITE {
                queue.hand_back_all(&mut task);
            }
            let settled = self.attempt(worker, id).on_the_suite(start)?;
            self.settle_in(&mut task, id, settled);
        }
        Ok(())
    }

    /// Those that the mutant has not had yet.
    fn take_shortcuts(
        &self,
        worker: &mut Worker<'_, '_>,
        id: MutantId,
        task: &Task,
    ) -> Result<Progress> {
        let (site, mut attempt) = (self.job.sites[id.0], self.attempt(worker, id));
        let searched = if task.work == Work::WholeSuite {
            Progress::NeedsTheSuite
        } else if self.job.head_start.has_searched(site, self.job.record) {
            Progress::NeedsItsUsers
        } else {
            attempt.search(task.start, &task.killers)?
        };
        match searched {
            Progress::NeedsItsUsers => attempt.by_leftovers(task.start),
            progress => Ok(progress),
        }
    }

    fn settle_in(&self, task: &mut Task, id: MutantId, settled: Settled) {
        task.killers.extend(self.killer_of(&settled.judged));
        self.settle(id, settled);
    }

    fn controls(&self) -> &Controls {
        &self.job.head_start.controls
    }

    fn attempt<'a, 'r, 'w>(
        &'a self,
        worker: &'a mut Worker<'r, 'w>,
        id: MutantId,
    ) -> Attempt<'a, 'r, 'w> {
        Attempt {
            runner: &mut worker.runner,
            clean_runs: &mut worker.clean_runs,
            controls: self.controls(),
            without: &self.job.without,
            site: self.job.sites[id.0],
        }
    }

    fn check_steadiness(
        &self,
        workers: &mut [Worker<'_, '_>],
        killers: &BTreeSet<TestId>,
        scrutiny: Scrutiny,
    ) -> Result<()> {
        let killers = Vec::from_iter(killers.iter().copied());
        // A session that does not hold the collected tests would first have to collect them.
        let is_ready = |worker: &Worker<'_, '_>| worker.runner.session.held_at() == Hold::Collected;
        workers.sort_by_key(|worker| !is_ready(worker));
        let ready = workers.partition_point(is_ready);
        let workers = &mut workers[..ready.max(1)];
        let shares = killers.chunks(killers.len().div_ceil(workers.len()).max(1));
        share_out(workers, shares, |worker, tests| {
            let flaky = steadiness::unreliable(&mut worker.runner, tests, scrutiny)?;
            self.controls().unreliable().extend(flaky);
            Ok(())
        })
    }

    /// Returns whether there were any.
    fn take_back_lucky_kills(&self) -> bool {
        let unreliable = self.controls().unreliable().clone();
        let mut were_any = false;
        for (site, judged) in self.job.sites.iter().zip(self.judged().iter_mut()) {
            if self
                .killer_of(judged)
                .is_some_and(|test| unreliable.contains(&test))
            {
                self.job.memory.forget(site);
                (*judged, were_any) = (Judged::OutOfTime, true);
            }
        }
        were_any
    }

    fn killer_of(&self, judged: &Judged) -> Option<TestId> {
        self.job.record.find(judged.killer()?)
    }

    fn killers(&self, mutants: &[MutantId]) -> BTreeSet<TestId> {
        let judged = self.judged();
        mutants
            .iter()
            .filter_map(|id| self.killer_of(&judged[id.0]))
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

    fn settle(&self, id: MutantId, Settled { judged, grounds }: Settled) {
        let site = self.job.sites[id.0];
        let judged = match judged {
            Judged::Survived if !site.is_run(self.job.record) => Judged::Uncovered,
            other => other,
        };
        tracing::debug!(target: RUN_EVENTS, "{site}, settled by {}: {judged}", match &grounds {
            Grounds::Tests { tests, .. } => count(tests.len(), "test"),
            Grounds::WholeSuite => "the whole suite".into(),
        });
        self.job.memory.remember(site, &judged, &grounds);
        (self.job.on_settled)(site, &judged);
        self.judged()[id.0] = judged;
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        self.monitor
            .report("Trying mutants", done, self.job.sites.len());
    }
}
