//! Shares mutants out among the sessions, until each has the status that a plain run of the suite would give it.
//!
//! [`Attempt`] settles one. Then the killers are checked for flakiness, and what a flaky one has killed
//! is tried again without it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::attempt::{Attempt, Progress, Settled};
use super::kills::Controls;
use super::leftovers::{self, CleanRuns};
use super::memory::{Grounds, Memory, NoMemory};
use super::queue::{Duty, Queue, Task};
use super::runs::{Runner, Start};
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
    leftovers::explain_fixed_costs(job.record);
    let mut spares = spare_sessions(sessions, job.record)?;
    let has_spares = !spares.is_empty();
    let main_ones = sessions.iter_mut().map(|it| (it, Duty::Anything));
    let mut workers: Vec<_> = main_ones
        .chain(spares.iter_mut().map(|it| (it, Duty::Imports)))
        .map(|(session, duty)| Worker {
            duty,
            runner: Runner {
                session,
                record: job.record,
            },
            clean_runs: CleanRuns::default(),
        })
        .collect();
    let recalled = job
        .sites
        .iter()
        .map(|site| job.memory.recall(site).unwrap_or_default());
    let engine = Engine {
        judged: Mutex::new(recalled.collect()),
        has_spares,
        job,
        monitor,
        controls: Controls::default(),
        done: 0.into(),
    };
    match engine.judge_all(&mut workers) {
        Err(error) if !cancel.is_cancelled() => return Err(error),
        _ => engine.take_back_lucky_kills(),
    };
    Ok(Results {
        judged: engine.judged().clone(),
        unreliable: engine.controls.unreliable().clone(),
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
}

impl Worker<'_, '_> {
    /// A session must collect the tests again to change over. One that has yet to start should take on
    /// what the spares cannot.
    fn preferred_start(&self) -> Start {
        match self.runner.session.held_at() {
            Hold::Started | Hold::Collected => Start::Swap,
            Hold::BeforeImport | Hold::BeforeModule => Start::Import,
        }
    }
}

struct Engine<'a> {
    job: Job<'a>,
    monitor: &'a Monitor,
    has_spares: bool,
    controls: Controls,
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
            let in_doubt = self.controls.suspects().clone();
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
        let (swapped, imported) = open
            .iter()
            .partition::<Vec<_>, _>(|id| Start::quickest_for(sites[id.0], record) == Start::Swap);
        let tasks = |start, mutants| {
            let units = site::by_unit(mutants, |id: &MutantId| sites[id.0]).into_iter();
            units.map(move |unit| Task {
                start,
                mutants: unit.into(),
                killers: Vec::new(),
            })
        };
        let queue = Queue::new(tasks(Start::Swap, swapped).chain(tasks(Start::Import, imported)));
        let drain = |worker: &mut Worker<'_, '_>| {
            while let Some((task, _turn)) = queue.take(worker.duty, worker.preferred_start()) {
                self.do_task(worker, task, &queue)
                    .inspect_err(|_| queue.close())?;
            }
            Ok(())
        };
        on_each(workers, drain).map(drop)
    }

    fn do_task(&self, worker: &mut Worker<'_, '_>, mut task: Task, queue: &Queue) -> Result<()> {
        while let Some(id) = task.mutants.pop_front() {
            task.killers
                .extend(self.job.memory.last_killer(self.job.sites[id.0]));
            let mut attempt = self.attempt(worker, id);
            let settled = match attempt.with_shortcuts(task.start, &task.killers)? {
                Progress::Settled(settled) => *settled,
                Progress::NeedsASurerStart if task.start != Start::Swap => {
                    attempt.on_the_suite(Start::Fresh)?
                }
                Progress::NeedsTheSuite if task.start != Start::Swap || !self.has_spares => {
                    // The rest need not wait for a slow suite.
                    if self.job.record.time() > SLOW_SUITE {
                        let mutants = std::mem::take(&mut task.mutants);
                        queue.hand_back(Task {
                            mutants,
                            ..task.clone()
                        });
                    }
                    attempt.on_the_suite(task.start)?
                }
                // It is left to a session that imports, which may be a spare and can afford to sleep.
                Progress::NeedsASurerStart | Progress::NeedsTheSuite => {
                    queue.hand_back(Task {
                        start: Start::Import,
                        mutants: [id].into(),
                        killers: task.killers.clone(),
                    });
                    continue;
                }
            };
            task.killers.extend(self.killer_of(&settled.judged));
            self.settle(id, settled);
        }
        Ok(())
    }

    fn attempt<'a, 'r, 'w>(
        &'a self,
        worker: &'a mut Worker<'r, 'w>,
        id: MutantId,
    ) -> Attempt<'a, 'r, 'w> {
        Attempt {
            runner: &mut worker.runner,
            clean_runs: &mut worker.clean_runs,
            controls: &self.controls,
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
            self.controls.unreliable().extend(flaky);
            Ok(())
        })
    }

    /// Returns whether there were any.
    fn take_back_lucky_kills(&self) -> bool {
        let unreliable = self.controls.unreliable().clone();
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
