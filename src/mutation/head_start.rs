//! Tries mutants while the suite is still being recorded, on the cores that this leaves idle.
//!
//! A kill depends only on the tests up to the killer, so the first part of the record can show one. It can
//! show a survivor too, if no later test turns out to meet it. Each result is checked against the whole
//! record, and dropped unless that would have led to the same runs.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::attempt::{Attempt, Progress, Settled};
use super::kills::Controls;
use super::leftovers::CleanRuns;
use super::memory::Grounds;
use super::plan::Start;
use super::runs::Runner;
use super::selection::Selection;
use super::site::{self, Site};
use super::status::Judged;
use crate::common::error::Result;
use crate::common::monitor::{Cancel, RUN_EVENTS};
use crate::common::text::count;
use crate::sandbox::results::Processes;
use crate::suite::record::{Draft, Record};
use crate::suite::session::{Session, USUAL_SEED};
use crate::suite::threads::{both, cores, share_out};

/// The record takes two runs of the suite at once.
const CORES_OF_THE_RECORD: usize = 2;
/// A test that has waited this long is likely to wait for long enough to start a session.
const LONG_WAIT: Duration = Duration::from_millis(100);
const POLLING: Duration = Duration::from_millis(20);
/// Before this, the record may be done sooner than a session has started.
const LEAST_TIME_RECORDED: Duration = Duration::from_millis(500);

/// What is known of some mutants by the time that the record is whole.
#[derive(Default)]
pub struct HeadStart {
    pub controls: Controls,
    /// By the mutants' ids.
    found: Mutex<HashMap<String, Found>>,
}

struct Found {
    start: Start,
    /// How many of the draft's tests met the mutant.
    users: usize,
    stage: Stage,
    settled: Option<Settled>,
}

/// The steps of an [`Attempt`] that a draft can serve, in the order of their worth.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Search,
    Leftovers,
}

/// Has `take` record the suite on `sessions`, and meanwhile tries `sites` on sessions of its own.
pub fn beside_the_record<'w>(
    sessions: &mut [Session<'w>],
    sites: &[&Site],
    take: impl FnOnce(&mut [Session<'w>]) -> Result<Record>,
) -> Result<(Record, HeadStart)> {
    let (workspace, draft) = (sessions[0].workspace, Arc::new(Draft::default()));
    let is_recorded = sessions[0].cancel.child_token();
    let own = sessions.iter().map(|_| {
        let mut session = Session::new(workspace, USUAL_SEED)?;
        session.cancel = is_recorded.clone();
        Ok((session, CleanRuns::default()))
    });
    let mut own = own.collect::<Result<Vec<_>>>()?;
    let rounds = Rounds {
        head_start: HeadStart::default(),
        draft: &draft,
        sites,
        is_recorded: &is_recorded,
    };
    sessions[0].onlooker = Some(draft.clone());
    let try_mutants = || {
        // An error is the cancellation, or else one that the engine will meet too.
        let _ = rounds.run(&mut own);
        Ok(())
    };
    let recorded = both(try_mutants, || {
        let _done = is_recorded.clone().drop_guard();
        take(sessions)
    });
    sessions[0].onlooker = None;
    let ((), record) = recorded?;
    let head_start = match draft.is_borne_out_by(&record) {
        true => rounds.head_start,
        false => HeadStart::default(),
    };
    Ok((record, head_start))
}

impl HeadStart {
    fn found(&self) -> MutexGuard<'_, HashMap<String, Found>> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The mutant's result, if there is one that holds for the `whole` record.
    pub fn take_result(&self, site: &Site, whole: &Record) -> Option<Settled> {
        let mut all = self.found();
        let found = all.get_mut(&site.id)?;
        let settled = found.settled.take()?;
        let holds = found.start == Start::quickest_for(site, whole)
            && whole.summary.shared.processes == Processes::None
            && match (&settled.judged, &settled.grounds) {
                (Judged::Survived, Grounds::Tests { tests, .. }) => {
                    Selection::of(whole, site, whole.unsound()).tests == *tests
                }
                (judged, _) => matches!(judged, Judged::Noticed { .. }),
            };
        if !holds {
            // Its search starts again too.
            all.remove(&site.id);
        }
        holds.then_some(settled)
    }

    /// Whether a search for a killer has already had most of the tests to choose from.
    pub fn has_searched(&self, site: &Site, record: &Record) -> bool {
        self.found().get(&site.id).is_some_and(|found| {
            found.start == Start::quickest_for(site, record)
                && found.users * 2 > site.likely_users(record).len()
        })
    }

    /// What is to be done next with a mutant, if the draft has anything for it.
    fn next_stage(&self, site: &Site, draft: &Record) -> Option<Stage> {
        let reached = self
            .found()
            .get(&site.id)
            .map(|it| (it.stage, it.settled.is_some()));
        let is_swap = Start::quickest_for(site, draft) == Start::Swap;
        match reached {
            Some((_, true)) => None,
            _ if site.likely_users(draft).is_empty() => None,
            _ if !self.has_searched(site, draft) => Some(Stage::Search),
            Some((Stage::Search, _)) if is_swap => Some(Stage::Leftovers),
            _ => None,
        }
    }
}

/// Each round takes the draft as it then is, and does one stage for the mutants that are due for it.
struct Rounds<'a> {
    head_start: HeadStart,
    draft: &'a Draft,
    sites: &'a [&'a Site],
    is_recorded: &'a Cancel,
}

type Worker<'w> = (Session<'w>, CleanRuns);

impl Rounds<'_> {
    fn run(&self, workers: &mut [Worker<'_>]) -> Result<()> {
        let mut exhausted = 0;
        // A draft costs as much to make as it is long, so it must grow by a share before the next.
        while self.wait_until(|| self.draft.length() > exhausted + exhausted / 4) {
            let Some(draft) = self.draft.record(workers[0].0.workspace) else {
                break;
            };
            let is_worth_it = cores() <= CORES_OF_THE_RECORD || draft.time() > LEAST_TIME_RECORDED;
            let has_worked = is_worth_it
                && (self.round(workers, &draft, Stage::Search)?
                    || self.round(workers, &draft, Stage::Leftovers)?);
            if !has_worked {
                exhausted = draft.iter().count();
            }
        }
        Ok(())
    }

    /// Waits for an idle core as well. Returns `false` once the record is done.
    fn wait_until(&self, is_ready: impl Fn() -> bool) -> bool {
        let is_a_core_idle =
            || cores() > CORES_OF_THE_RECORD || self.draft.has_been_waiting(LONG_WAIT);
        while !self.is_recorded.is_cancelled() {
            if is_ready() && is_a_core_idle() {
                return true;
            }
            std::thread::sleep(POLLING);
        }
        false
    }

    /// Returns whether any mutant was due for `stage`.
    fn round(&self, workers: &mut [Worker<'_>], draft: &Record, stage: Stage) -> Result<bool> {
        let is_due = |site: &&Site| self.head_start.next_stage(site, draft) == Some(stage);
        let due = self.sites.iter().copied().filter(is_due);
        let (swapped, imported) =
            due.partition::<Vec<_>, _>(|site| Start::quickest_for(site, draft) == Start::Swap);
        let mutants = swapped.len() + imported.len();
        if mutants == 0 {
            return Ok(false);
        }
        let (mutants, tests) = (
            count(mutants, "mutant"),
            count(draft.iter().count(), "test"),
        );
        tracing::debug!(target: RUN_EVENTS, "Trying {mutants} on the record of the first {tests}");
        let units = [imported, swapped].map(|sites| site::by_unit(sites, |site| site));
        share_out(workers, units.into_iter().flatten(), |worker, unit| {
            self.try_unit(worker, draft, stage, &unit)
        })?;
        Ok(true)
    }

    fn try_unit(
        &self,
        (session, clean_runs): &mut Worker<'_>,
        draft: &Record,
        stage: Stage,
        unit: &[&Site],
    ) -> Result<()> {
        let mut killers = Vec::new();
        for site in unit.iter().take_while(|_| self.wait_until(|| true)) {
            let start = Start::quickest_for(site, draft);
            let mut attempt = Attempt {
                runner: &mut Runner {
                    session,
                    record: draft,
                },
                clean_runs,
                controls: &self.head_start.controls,
                without: &BTreeSet::new(),
                site,
            };
            let progress = match stage {
                Stage::Search => attempt.search(start, &killers)?,
                Stage::Leftovers => attempt.by_leftovers(start)?,
            };
            let settled = match progress {
                Progress::Settled(settled) => Some(*settled),
                _ => None,
            };
            killers.extend(
                settled
                    .as_ref()
                    .and_then(|it| draft.find(it.judged.killer()?)),
            );
            let found = Found {
                start,
                users: site.likely_users(draft).len(),
                stage,
                settled,
            };
            self.head_start.found().insert(site.id.clone(), found);
        }
        Ok(())
    }
}
