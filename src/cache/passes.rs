//! Which tests are known to pass on other versions of the project, such as a pull request's base.
//!
//! A version is known by a digest of all that its tests can see, so no edit can outdate what is kept of it.
//! That pays because versions come back. The base stays as it is while the branch is edited, and to undo
//! the latest edit gives the version that was recorded last time.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::contents::digest_of;
use super::snapshot::{FileState, Snapshot};
use super::store::Entry;
use super::{Cache, Shelf, lock};
use crate::judge::Evidence;
use crate::judge::facts::{Observation, Usage};
use crate::project::copy::Overlay;
use crate::suite::batch::LEAST_LIMIT;
use crate::suite::record::Record;

/// The name of an entry is this, and then its version's digest.
pub const PASSES: &str = "passes on ";
/// The versions that were used longest ago make room for others.
pub const MOST_VERSIONS: usize = 64;

/// The ids of the tests that have passed on one version.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Passes {
    /// Each came after all the earlier tests that it may depend on, so it passes in the suite too.
    pub as_in_the_suite: HashSet<String>,
    /// These may have run without some of those.
    pub out_of_context: HashSet<String>,
}

/// Whether a test has passed so clearly that it would do so again within `limit`.
pub fn is_a_lasting_pass(seen: &Observation, limit: Duration) -> bool {
    seen.has_passed() && !seen.hindrances.has_met_a_shortage() && is_within(seen.usage, limit)
}

/// The same, for the tests of a record.
pub fn lasting_passes(record: &Record, limit: Duration) -> impl Iterator<Item = String> {
    let tests = record.iter().map(|(_, test)| test);
    let passed = tests.filter(move |test| {
        test.evidence == Evidence::Passed && !test.was_denied && is_within(test.usage, limit)
    });
    passed.map(|test| test.item.id.clone())
}

fn is_within(usage: Usage, limit: Duration) -> bool {
    usage.wall.max(usage.cpu) < limit
}

impl Cache<'_> {
    /// What is known of the project with `overlay` laid over it.
    pub fn passes_on(&self, overlay: &Overlay) -> Passes {
        let Some(shelf) = &self.0 else {
            return Passes::default();
        };
        shelf.with_passes(overlay, |known| known.clone())
    }

    pub fn keep_passes(&self, overlay: &Overlay, new: Passes) {
        if let Some(shelf) = &self.0 {
            shelf.with_passes(overlay, |known| {
                known.as_in_the_suite.extend(new.as_in_the_suite);
                known.out_of_context.extend(new.out_of_context);
            });
        }
    }
}

impl Shelf<'_> {
    /// Whatever is used is written again when the run ends, and so counts as recent.
    fn with_passes<T>(&self, overlay: &Overlay, work: impl FnOnce(&mut Passes) -> T) -> T {
        let name = entry_name(&self.snapshot, overlay);
        let stored = |name: &String| self.store.get(&self.name, name).unwrap_or_default();
        let mut in_use = lock(&self.passes);
        work(in_use.entry(name).or_insert_with_key(stored))
    }

    /// What `record` shows of today's version, for the runs that come after an edit.
    pub(super) fn passes_of_today(&self, record: &Record) -> Entry {
        let passes = Passes {
            // A slower test may run out of time where it is compared with a quicker version.
            as_in_the_suite: lasting_passes(record, LEAST_LIMIT).collect(),
            ..Passes::default()
        };
        Entry::new(entry_name(&self.snapshot, &Overlay::new()), &passes)
    }
}

fn entry_name(snapshot: &Snapshot, overlay: &Overlay) -> String {
    let Snapshot {
        surroundings,
        history,
        day,
        files: _,
    } = snapshot;
    let files = files_with(snapshot, overlay, |_| true);
    let version = format!("{surroundings:?} {history} {day} {files:?}");
    format!("{PASSES}{}", digest_of([version]))
}

/// The wanted files of `snapshot`, once `overlay` is laid over them.
pub fn files_with<'a>(
    snapshot: &'a Snapshot,
    overlay: &'a Overlay,
    is_wanted: impl Fn(&str) -> bool,
) -> BTreeMap<&'a String, FileState> {
    let of_today = snapshot.files.iter().filter(|(file, state)| {
        // A file that is listed but is not there is as good as one that is not listed.
        is_wanted(file) && **state != FileState::Missing
    });
    let mut files: BTreeMap<_, _> = of_today.map(|(file, it)| (file, it.clone())).collect();
    for (file, blob) in overlay {
        match blob {
            Some(blob) => files.insert(file, FileState::of_blob(blob)),
            None => files.remove(file),
        };
    }
    files
}
