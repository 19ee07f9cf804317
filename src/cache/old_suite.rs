//! Which tests of a pull request's base are known to pass on the new code.
//!
//! That run is not traced. But a test that the base and the branch have in common runs the same code in
//! both, so the record says whether an edit concerns it.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::contents::digest_of;
use super::passes::{files_with, is_a_lasting_pass, lasting_passes};
use super::results::Step;
use super::store::Entry;
use super::{Cache, Shelf, lock};
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::count;
use crate::judge::facts::Observation;
use crate::project::copy::Overlay;
use crate::sandbox::project::protocol::{Item, Load};
use crate::suite::record::Record;

const OLD_SUITE: &str = "old suite";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OldPasses {
    /// A digest of the old tests' files and arguments.
    version: String,
    /// The files in which they differ from today's.
    differing: BTreeSet<String>,
    tests: HashSet<String>,
}

/// One version of the tests. What it has learnt is kept when it is dropped.
pub struct OldSuite<'a> {
    shelf: Option<&'a Shelf<'a>>,
    passes: OldPasses,
}

impl Cache<'_> {
    /// The tests that `overlay` gives. Nothing is known of them before [`Self::record`] has returned.
    pub fn old_suite(&self, overlay: &Overlay, load: &Load) -> OldSuite<'_> {
        let version = self.0.as_ref().map(|it| it.version_of_tests(overlay, load));
        let version = version.unwrap_or_default();
        let known = self.with_record().and_then(|(it, now)| it.passes_for(now));
        let known = known.filter(|it| it.version == version);
        let passes = OldPasses {
            version,
            differing: overlay.keys().cloned().collect(),
            tests: known.map(|it| it.tests).unwrap_or_default(),
        };
        let shelf = self.0.as_ref();
        OldSuite { shelf, passes }
    }

    /// A guess at what [`OldSuite::still_to_run`] will say once the record is up to date, so that those
    /// tests can run meanwhile.
    pub fn likely_to_run<'t>(
        &self,
        overlay: &Overlay,
        load: &Load,
        tests: &[&'t Item],
    ) -> Option<Vec<&'t Item>> {
        let shelf = self.0.as_ref()?;
        let version = shelf.version_of_tests(overlay, load);
        shelf.foresee(|step, record| {
            let known = shelf.passes_after(step).filter(|it| it.version == version);
            beyond(&known.map(|it| it.tests).unwrap_or_default(), tests, record)
        })
    }
}

/// Those of `tests` that are not known to be `passing`, and the earlier ones that they may need.
fn beyond<'t>(passing: &HashSet<String>, tests: &[&'t Item], record: &Record) -> Vec<&'t Item> {
    let unknown = tests.iter().map(|test| &test.id);
    let unknown: HashSet<_> = unknown.filter(|id| !passing.contains(*id)).collect();
    // The record cannot say what a test needs that only the base has.
    let has_strangers = unknown.iter().any(|id| record.find(id).is_none());
    let needed = record.with_what_they_need(|test| {
        unknown.contains(&test.item.id) || (has_strangers && test.leaves().next().is_some())
    });
    let is_needed = |test: &&Item| unknown.contains(&test.id) || needed.contains(&test.id);
    tests.iter().copied().filter(is_needed).collect()
}

impl OldSuite<'_> {
    /// Those of `tests` that must be run. `record` is today's.
    pub fn still_to_run<'t>(&self, tests: &[&'t Item], record: &Record) -> Vec<&'t Item> {
        let needed = beyond(&self.passes.tests, tests, record);
        let (known, all) = (tests.len() - needed.len(), count(tests.len(), "old test"));
        tracing::debug!(target: RUN_EVENTS, "Cache: {known} of {all} need not be run on the new code again");
        needed
    }

    /// Notes the tests that have passed in `record`, each within `limit`.
    pub fn take_over(&mut self, record: &Record, limit: Duration) {
        self.passes.tests.extend(lasting_passes(record, limit));
    }

    pub fn note(&mut self, test: &Item, seen: &Observation, limit: Duration) {
        if is_a_lasting_pass(seen, limit) {
            self.passes.tests.insert(test.id.clone());
        } else {
            self.passes.tests.remove(&test.id);
        }
    }
}

impl Drop for OldSuite<'_> {
    fn drop(&mut self) {
        if let Some(shelf) = self.shelf {
            lock(&shelf.unwritten).old_suite = Some(self.passes.clone());
        }
    }
}

impl OldPasses {
    pub fn entry(&self, edition: &str) -> Entry {
        Entry::new(OLD_SUITE, &(edition, self))
    }
}

impl Shelf<'_> {
    /// It goes by what the test files hold once `overlay` is laid over them. So it stays the same when a
    /// test is edited, though the overlay then gains that file.
    fn version_of_tests(&self, overlay: &Overlay, load: &Load) -> String {
        let is_test_module = |file: &str| self.workspace.layout.is_test_module(file);
        let files = files_with(&self.snapshot, overlay, is_test_module);
        digest_of([format!("{files:?} {load:?}")])
    }

    fn passes_for(&self, edition: &str) -> Option<OldPasses> {
        let (its_edition, passes): (String, _) = self.store.get(&self.name, OLD_SUITE)?;
        (its_edition == edition).then_some(passes)
    }

    pub(super) fn carried_passes(&self, step: Option<&Step<'_>>, edition: &str) -> Option<Entry> {
        Some(self.passes_after(step?)?.entry(edition))
    }

    fn passes_after(&self, step: &Step<'_>) -> Option<OldPasses> {
        let mut passes = self.passes_for(step.old_edition)?;
        // With other fixtures, data or settings, any old test may run code that today's does not.
        let is_test_module = |file: &String| self.workspace.layout.is_test_module(file);
        let is_comparable = passes.differing.iter().all(is_test_module);
        passes.tests.retain(|id| {
            let Some(test) = step.kept(id) else {
                return false;
            };
            let used = test.trace.lines.keys().chain(&test.trace.files);
            let mut used = used.chain([&test.item.file]);
            is_comparable && !used.any(|file| passes.differing.contains(file))
        });
        Some(passes)
    }
}
