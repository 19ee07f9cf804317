//! The engine's [`Memory`], kept in the cache.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::engine::{self, Job, Results};
use super::memory::{Grounds, Memory};
use super::plan::Start;
use super::selection::Selection;
use super::site::Site;
use super::status::Judged;
use crate::cache::{Basis, Cache, Standing, Stored};
use crate::common::error::Result;
use crate::common::monitor::{Monitor, RUN_EVENTS};
use crate::project::listing::Listing;
use crate::suite::record::{Record, TestId};
use crate::suite::session::Session;

const FLAKY: &str = "a test that bears on it was flaky";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Remembered {
    judged: Judged,
    /// Killers are checked for flakiness at the end of a run, which an interrupted one does not reach.
    has_unchecked_killer: bool,
}

struct Cached<'a> {
    cache: &'a Cache<'a>,
    record: &'a Record,
    /// By the mutants' ids.
    earlier: HashMap<String, Stored<Remembered>>,
    /// Those that this run has taken over or settled.
    in_use: Mutex<HashMap<String, (Remembered, Basis)>>,
}

/// As [`engine::judge`], for a job on the record that `cache` has given.
pub fn judge(
    sessions: &mut [Session<'_>],
    job: Job<'_>,
    cache: &Cache<'_>,
    monitor: &Monitor,
) -> Result<Results> {
    let sites = job.sites;
    if !cache.keeps_results() || !are_current(sites, sessions[0].workspace.listing) {
        return engine::judge(sessions, job, monitor);
    }
    let memory = &Cached {
        cache,
        record: job.record,
        earlier: cache.results(),
        in_use: Mutex::default(),
    };
    let results = engine::judge(sessions, Job { memory, ..job }, monitor)?;
    memory.forget_the_work_of(&results.unreliable, sites);
    if !sessions[0].cancel.is_cancelled() {
        memory.note_that_killers_are_checked();
    }
    Ok(results)
}

/// The mutants were made before the cache looked at their files.
fn are_current(sites: &[&Site], listing: &Listing) -> bool {
    sites
        .chunk_by(|a, b| a.file.path == b.file.path)
        .all(|sites| {
            let file = &sites[0].file;
            let text = listing.read_text(&file.path);
            text.as_deref() == Some(file.text.trim_start_matches('\u{FEFF}'))
        })
}

impl Cached<'_> {
    fn in_use(&self) -> MutexGuard<'_, HashMap<String, (Remembered, Basis)>> {
        self.in_use.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The cache has seen to it that the tests which decided the mutant do as they did. A survivor also
    /// needs them to be all that could notice it.
    fn objection(&self, site: &Site, judged: &Judged, basis: &Basis) -> Option<&'static str> {
        if !basis.is_of(&site.file.path, site.mutant.line) {
            return Some("another mutant had its id");
        }
        let tests = basis.tests().filter(|_| judged.status().is_gap())?;
        let is_same = Start::quickest_for(site, self.record) == Start::Swap
            && site.is_run(self.record) == matches!(judged, Judged::Survived)
            && Selection::of(self.record, site, self.record.unsound()).tests == tests;
        (!is_same).then_some("other tests meet it now")
    }

    /// The next run then meets the flaky tests too, as one without the cache would.
    fn forget_the_work_of(&self, flaky: &BTreeSet<TestId>, sites: &[&Site]) {
        for site in sites.iter().filter(|_| !flaky.is_empty()) {
            let has_decided = |(_, basis): &(_, Basis)| {
                let tests = basis.tests();
                tests.is_none_or(|tests| tests.iter().any(|test| flaky.contains(test)))
            };
            let has_decided = self.in_use().get(&site.id).is_some_and(has_decided);
            if has_decided || !site.users(self.record).is_disjoint(flaky) {
                self.forget(site);
            }
        }
    }

    fn note_that_killers_are_checked(&self) {
        for (id, (mut result, basis)) in self.in_use().drain() {
            if std::mem::take(&mut result.has_unchecked_killer) {
                self.cache.keep_result(&id, &result, Ok(basis));
            }
        }
    }
}

impl Memory for Cached<'_> {
    fn recall(&self, site: &Site) -> Option<Judged> {
        let Stored { value, standing } = self.earlier.get(&site.id)?;
        let objection = match standing {
            Standing::Outdated(why) => why,
            Standing::Holds { basis, .. } => match self.objection(site, &value.judged, basis) {
                Some(why) => why,
                None => {
                    tracing::debug!(target: RUN_EVENTS, "Cache: {site} is known: {}", value.judged);
                    let in_use = (value.clone(), Basis::clone(basis));
                    self.in_use().insert(site.id.clone(), in_use);
                    return Some(value.judged.clone());
                }
            },
        };
        tracing::debug!(target: RUN_EVENTS, "Cache: {site} is tried again, because {objection}");
        None
    }

    fn unchecked_killers(&self) -> BTreeSet<TestId> {
        let in_use = self.in_use();
        let unchecked = in_use.values().filter(|it| it.0.has_unchecked_killer);
        unchecked
            .filter_map(|(result, _)| self.record.find(result.judged.killer()?))
            .collect()
    }

    fn last_killer(&self, site: &Site) -> Option<TestId> {
        let judged = &self.earlier.get(&site.id)?.value.judged;
        self.record.find(judged.killer()?)
    }

    fn remember(&self, site: &Site, judged: &Judged, grounds: &Grounds) {
        let result = Remembered {
            judged: judged.clone(),
            has_unchecked_killer: judged.killer().is_some(),
        };
        if matches!(judged, Judged::Unknown(_) | Judged::OutOfTime) {
            let why = "something got in its way";
            return self.cache.keep_result(&site.id, &result, Err(why));
        }
        // A mutant that no test meets is settled without a run, and there may be very many.
        let took_no_run = matches!(grounds, Grounds::Tests { tests, .. } if tests.is_empty());
        if took_no_run && !self.earlier.contains_key(&site.id) {
            return;
        }
        let mut basis = Basis::on_the_whole_suite(&site.file.path, site.mutant.statement.clone());
        if let Grounds::Tests { tests, trace } = grounds {
            // What a mutant makes the import do is not traced.
            let trace = Some(&**trace).filter(|_| !site.acts_on_import(self.record));
            basis = basis.narrowed_to(tests, trace, self.record);
        }
        self.cache.keep_result(&site.id, &result, Ok(basis.clone()));
        self.in_use().insert(site.id.clone(), (result, basis));
    }

    fn forget(&self, site: &Site) {
        self.in_use().remove(&site.id);
        let nothing = Remembered::default();
        self.cache.keep_result(&site.id, &nothing, Err(FLAKY));
    }
}
