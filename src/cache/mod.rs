//! Keeps the record of the suite, and what follows from it, between runs. A run with the cache must say
//! what a run without it says, so whatever is in doubt is run again.
//!
//! A [`snapshot`] of the project is stored with its record. The next run finds the [`edits`] since then,
//! and records only the tests that those outdate. The [`results`] of mutants and the passes of the
//! [`old_suite`] name the *edition* of the record that they hold for, and are carried over to the next
//! edition unless the edits concern them. The [`passes`] on other versions of the code need no such step.

pub mod contents;
mod edits;
mod libraries;
mod old_suite;
mod passes;
pub mod place;
mod records;
mod results;
mod snapshot;
mod store;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant, SystemTime};

pub use passes::{Passes, is_a_lasting_pass};
pub use results::{Basis, Standing, Stored};

use crate::common::error::{Error, Result};
use crate::common::monitor::RUN_EVENTS;
use crate::project::workspace::{CacheChoice, Workspace};
use crate::sandbox::policy::Policy;
use crate::suite::record::Record;
use crate::suite::session::Session;
use contents::{Known, Reader, digest_of};
use records::Past;
use snapshot::Snapshot;
use store::{Entry, Store};

/// The entry with the digests of the files.
const DIGESTS: &str = "digests";
/// A run that is killed outright loses the results of about this long.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);

/// Each has a record of its own, because `pr` takes its outcomes from the traced run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Command {
    Mutate,
    Pr,
}

/// Where it is off, it knows nothing and keeps nothing.
#[derive(Default)]
pub struct Cache<'w>(Option<Shelf<'w>>);

/// What is kept for one command, on one project, with one set of options.
struct Shelf<'w> {
    workspace: &'w Workspace<'w>,
    built_in_policy: Policy,
    command: Command,
    store: Store,
    name: String,
    digests: Known,
    snapshot: Snapshot,
    /// The last record, until it has been used.
    past: Mutex<Option<Past>>,
    is_warm: bool,
    /// That of this run's record, once that is stored.
    edition: OnceLock<String>,
    /// Those that this run has used, by the names of their entries.
    passes: Mutex<HashMap<String, Passes>>,
    unwritten: Mutex<Unwritten>,
}

struct Unwritten {
    entries: Vec<Entry>,
    due: Instant,
    old_suite: Option<old_suite::OldPasses>,
}

impl<'w> Cache<'w> {
    /// It fails only if the user has named a folder that will not do.
    pub fn open(workspace: &'w Workspace<'w>, command: Command) -> Result<Self> {
        let off = |why: &str| {
            tracing::debug!(target: RUN_EVENTS, "Cache: off, because {why}");
            Ok(Self(None))
        };
        let choice = &workspace.options.cache;
        let folder = match choice {
            CacheChoice::Nowhere => return Ok(Self(None)),
            CacheChoice::Named(folder) => folder.clone(),
            CacheChoice::Usual => match place::usual() {
                Some(folder) => folder,
                None => return off("there is no home folder"),
            },
        };
        let built_in_policy = Policy::project(None, &[])?;
        if workspace.policy.reaches_outside {
            return off("the tests may reach outside the sandbox");
        }
        let store = place::prepare(&folder, workspace).and_then(|folder| {
            Store::open(&folder, store::MOST_BYTES).map_err(|error| error.to_string())
        });
        let folder = folder.display();
        match (store, choice) {
            (Ok(store), _) => {
                let shelf = Shelf::open(workspace, built_in_policy, store, command);
                Ok(Self(Some(shelf)))
            }
            (Err(why), CacheChoice::Named(_)) => Err(Error::Refused(format!(
                "cannot keep the cache in {folder}: {why}. Give --cache-dir another folder, or use --no-cache"
            ))),
            (Err(why), _) => off(&format!("it cannot be kept in {folder}: {why}")),
        }
    }

    /// Whether [`Self::record`] is likely to run only a part of the suite.
    pub fn is_warm(&self) -> bool {
        self.0.as_ref().is_some_and(|it| it.is_warm)
    }

    /// The record of the whole suite. A session that has had nothing to do is left as it was, and any other
    /// as by [`Record::take`].
    pub fn record(&self, sessions: &mut [Session<'_>]) -> Result<Record> {
        match &self.0 {
            Some(shelf) => shelf.record(sessions),
            None => Record::take(sessions, None),
        }
    }

    /// The shelf and the edition of its record, if results can be kept with that.
    fn with_record(&self) -> Option<(&Shelf<'w>, &String)> {
        let shelf = self.0.as_ref()?;
        Some((shelf, shelf.edition.get()?))
    }
}

impl<'w> Shelf<'w> {
    fn open(
        workspace: &'w Workspace<'w>,
        built_in_policy: Policy,
        store: Store,
        command: Command,
    ) -> Self {
        let Workspace {
            listing,
            layout,
            interpreter,
            options,
            policy,
            ..
        } = workspace;
        let files = (&listing.top, &interpreter.executable);
        let way = (&layout.folder, &options.test_arguments, &options.variables);
        let name = digest_of([format!("{:?}", (command, files, way, policy))]);

        let shelf_of_digests = digest_of([format!("{files:?}")]);
        let known = store.get(&shelf_of_digests, DIGESTS).unwrap_or_default();
        let mut reader = Reader::new(&known, SystemTime::now());
        reader.cancel = workspace.cancel.clone();
        let snapshot = Snapshot::take(workspace, &built_in_policy, &mut reader);
        let news = (reader.learnt != known).then(|| Entry::new(DIGESTS, &reader.learnt));
        store.put(&shelf_of_digests, news.as_slice());
        let mut shelf = Self {
            workspace,
            built_in_policy,
            command,
            store,
            name,
            digests: reader.learnt,
            snapshot,
            past: Mutex::default(),
            is_warm: false,
            edition: OnceLock::new(),
            passes: Mutex::default(),
            unwritten: Mutex::new(Unwritten {
                entries: Vec::new(),
                due: Instant::now(),
                old_suite: None,
            }),
        };
        let past = shelf.usable_past();
        (shelf.is_warm, shelf.past) = (past.is_some(), Mutex::new(past));
        shelf
    }

    /// Writes `entries`, unless a file has changed during the run: the tests may have seen either version.
    fn write(&self, entries: &[Entry]) -> bool {
        let mut reader = Reader::new(&self.digests, SystemTime::now());
        let snapshot = Snapshot::take(self.workspace, &self.built_in_policy, &mut reader);
        let is_still = snapshot == self.snapshot && reader.latest_change <= self.workspace.started;
        if is_still {
            self.store.put(&self.name, entries);
        } else {
            tracing::debug!(target: RUN_EVENTS, "Cache: nothing more is kept, because a file has changed during the run");
        }
        is_still
    }

    /// Each write looks at every file, so entries wait for company.
    fn write_soon(&self, entry: Entry) {
        let mut unwritten = lock(&self.unwritten);
        unwritten.entries.push(entry);
        let started = Instant::now();
        if started >= unwritten.due {
            self.write(&std::mem::take(&mut unwritten.entries));
            unwritten.due = Instant::now() + WRITE_INTERVAL.max(started.elapsed() * 100);
        }
    }
}

impl Drop for Shelf<'_> {
    fn drop(&mut self) {
        let mut unwritten = lock(&self.unwritten);
        let mut entries = std::mem::take(&mut unwritten.entries);
        let old_suite = unwritten.old_suite.take().zip(self.edition.get());
        entries.extend(old_suite.map(|(passes, edition)| passes.entry(edition)));
        let passes = lock(&self.passes);
        entries.extend(passes.iter().map(|(name, it)| Entry::new(name, it)));
        if !entries.is_empty() && self.write(&entries) {
            self.store
                .trim(&self.name, passes::PASSES, passes::MOST_VERSIONS);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
