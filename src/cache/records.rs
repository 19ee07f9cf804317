//! Takes the record of the suite from the last one where that can be done, and stores the new one.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::contents::digest_of;
use super::edits::{Edits, Skeletons};
use super::libraries;
use super::results::Step;
use super::snapshot::Snapshot;
use super::store::Entry;
use super::{Command, Shelf, lock};
use crate::common::error::Result;
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::count;
use crate::python::skeleton::Skeleton;
use crate::python::with_module;
use crate::suite::record::{Record, Renewal, Renewed, Scope};
use crate::suite::session::Session;

const RECORD: &str = "record";

/// A record, with what it was taken of.
#[derive(Serialize, Deserialize)]
pub struct Past<R = Record> {
    edition: String,
    snapshot: Snapshot,
    skeletons: Skeletons,
    /// The folders that the copies linked to.
    linked: Vec<String>,
    record: R,
}

fn say_all_is_run(why: &str) {
    tracing::debug!(target: RUN_EVENTS, "Cache: every test is recorded, because {why}");
}

fn say_how_much_holds(record: &Record, changed: &HashSet<String>) {
    let kept = record.iter().filter(|it| !changed.contains(&it.1.item.id));
    let (kept, all) = (kept.count(), count(record.iter().count(), "test"));
    tracing::debug!(target: RUN_EVENTS, "Cache: the record of {kept} of {all} still holds");
}

impl Shelf<'_> {
    /// The last record, unless all of it is outdated.
    pub(super) fn usable_past(&self) -> Option<Past> {
        let Some(mut past) = self.store.get::<Past>(&self.name, RECORD) else {
            say_all_is_run("nothing is known of this project with these options");
            return None;
        };
        past.record = past.record.indexed();
        let links = past.snapshot.link_targets();
        let unwatched: Vec<_> = links.chain(&past.linked).collect();
        let objection = match self.edits_since(&past.snapshot, &past.skeletons, &past.record) {
            Ok(edits) => edits.outdate_all_of(&past.record, &unwatched),
            Err(why) => Some(why),
        };
        let objection = objection.inspect(|why| say_all_is_run(why));
        objection.is_none().then_some(past)
    }

    pub(super) fn record(&self, sessions: &mut [Session<'_>]) -> Result<Record> {
        let past = lock(&self.past).take();
        if let Some(past) = past {
            match self.renew(past, sessions)? {
                Ok(record) => return Ok(record),
                Err(why) => say_all_is_run(&why),
            }
        }
        let record = Record::take(sessions, None)?;
        self.keep(&record, self.skeletons_of(&record), None);
        Ok(record)
    }

    /// The inner error says why the whole suite must be run after all.
    fn renew(&self, past: Past, sessions: &mut [Session<'_>]) -> Result<Result<Record, String>> {
        let edits = match self.edits_since(&past.snapshot, &past.skeletons, &past.record) {
            Ok(edits) => edits,
            Err(why) => return Ok(Err(why)),
        };
        let outdated = outdated_tests(&past.record, &edits);
        let registered = libraries::registrations(&past.record, &past.skeletons);
        let mut old = past.record;
        if edits.touch_loaded_code() {
            old = old.with_lines_moved(|lines| edits.shift(lines));
        }
        let new = if outdated.is_empty() && old.is_repeatable() && !edits.touch_loaded_code() {
            None
        } else {
            match old.renew(sessions, outdated, edits.may_add_tests())? {
                Renewal::Done(renewed) => Some(*renewed),
                Renewal::InDoubt(why) => return Ok(Err(why)),
            }
        };
        let none = HashSet::new();
        let (record, changed) = match &new {
            Some(Renewed { record, changed }) => (record, changed),
            None => (&old, &none),
        };
        if edits.is_empty() && changed.is_empty() {
            say_how_much_holds(record, changed);
            self.store.put(&self.name, &[]);
            self.edition.get_or_init(|| past.edition);
        } else {
            let skeletons = self.skeletons_of(record);
            let now = libraries::registrations(record, &skeletons);
            if let Some(why) = libraries::doubt(&registered, &now) {
                return Ok(Err(why));
            }
            say_how_much_holds(record, changed);
            let step = Step::new(&past.edition, &edits, (&old, record), changed);
            self.keep(record, skeletons, Some(&step));
        }
        Ok(Ok(match new {
            Some(renewed) => renewed.record,
            None => old.with_scope(Scope::new(self.workspace, None)),
        }))
    }

    /// Lets `work` see the step that the renewal of the last record is likely to be, before that has ended.
    /// Its new record is only the old one.
    pub(super) fn foresee<T>(&self, work: impl FnOnce(&Step<'_>, &Record) -> T) -> Option<T> {
        let past = self.store.get::<Past>(&self.name, RECORD)?;
        let edits = self
            .edits_since(&past.snapshot, &past.skeletons, &past.record)
            .ok()?;
        let record = past.record.indexed();
        let tests = record.iter().map(|(_, test)| test);
        let outdated = tests.filter(|test| edits.outdate_test(test).is_some());
        let mut changed = outdated.map(|test| test.item.id.clone()).collect();
        record.add_those_affected(&mut changed);
        let step = Step::new(&past.edition, &edits, (&record, &record), &changed);
        Some(work(&step, &record))
    }

    fn edits_since<'a>(
        &self,
        snapshot: &Snapshot,
        skeletons: &'a Skeletons,
        record: &Record,
    ) -> Result<Edits<'a>, String> {
        let read = |file: &str| self.skeleton(file);
        Edits::between(
            (snapshot, skeletons),
            &record.summary.shared,
            &self.snapshot,
            read,
        )
    }

    fn skeleton(&self, file: &str) -> Option<Skeleton> {
        let text = self.workspace.listing.read_text(file)?;
        let holds_tests = self.workspace.layout.is_test_module(file);
        with_module(&text, |module| Skeleton::of(module, holds_tests)).ok()
    }

    /// Of the Python files that the tests have run.
    fn skeletons_of(&self, record: &Record) -> Skeletons {
        let traces = record.iter().map(|(_, test)| &test.trace);
        let traces = traces.chain([&record.summary.shared]);
        let run_files: BTreeSet<_> = traces.flat_map(|trace| trace.lines.keys()).collect();
        run_files
            .into_iter()
            .filter(|file| file.ends_with(".py"))
            .filter_map(|file| Some((file.clone(), self.skeleton(file)?)))
            .collect()
    }

    /// Stores `record`, with whatever `step` carries over to it.
    fn keep(&self, record: &Record, skeletons: Skeletons, step: Option<&Step<'_>>) {
        // Two runs at once that find the same give it the same name, and so can share their results.
        let outcomes = record.iter().map(|(_, test)| {
            let (id, is_sound) = (&test.item.id, test.is_sound());
            format!("{id} {is_sound}")
        });
        let edition = digest_of(outcomes.chain([self.snapshot.digest()]));
        let past = Past {
            edition: edition.clone(),
            snapshot: self.snapshot.clone(),
            skeletons,
            linked: self.workspace.plan().shared.to_vec(),
            record,
        };
        let mut entries = vec![Entry::new(RECORD, &past)];
        entries.extend(self.carried_results(step, &edition));
        entries.extend(self.carried_passes(step, &edition));
        if self.command == Command::Pr {
            entries.push(self.passes_of_today(record));
        }
        if self.write(&entries) {
            self.edition.get_or_init(|| edition);
        }
    }
}

/// The ids of the tests that the edits concern directly.
fn outdated_tests(record: &Record, edits: &Edits<'_>) -> HashSet<String> {
    let mut outdated = HashSet::new();
    for (_, test) in record.iter() {
        let id = &test.item.id;
        if let Some(why) = edits.outdate_test(test) {
            tracing::debug!(target: RUN_EVENTS, "Cache: {id} is recorded again, because {why}");
            outdated.insert(id.clone());
        } else if test.was_denied {
            tracing::debug!(target: RUN_EVENTS, "Cache: {id} is recorded again, because the system was short of something");
            outdated.insert(id.clone());
        } else if !test.is_repeatable() {
            tracing::debug!(target: RUN_EVENTS, "Cache: {id} is run again, because it did not pass");
        }
    }
    outdated
}
