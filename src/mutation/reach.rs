//! Which tests reach a mutant, according to the record.

use std::collections::BTreeSet;

use super::site::Site;
use crate::suite::record::{Record, TestId};

impl Site {
    /// The tests that run its statement.
    pub fn covering(&self, record: &Record) -> BTreeSet<TestId> {
        record.running(&self.file.path, self.mutant.statement.clone())
    }

    pub fn is_run_by(&self, test: TestId, record: &Record) -> bool {
        record.runs(test, &self.file.path, self.mutant.statement.clone())
    }

    /// Whether its statement runs on import or in a shared fixture.
    pub fn is_shared(&self, record: &Record) -> bool {
        record.is_shared(&self.file.path, self.mutant.statement.clone())
    }

    pub fn is_run(&self, record: &Record) -> bool {
        self.is_shared(record) || !self.covering(record).is_empty()
    }

    /// The tests that use it. `None` if it acts on import, where any test may see the effect.
    pub fn users(&self, record: &Record) -> Option<BTreeSet<TestId>> {
        // A default is evaluated on import, but matters only to those who call its function.
        if let Some(function) = &self.mutant.default_of {
            let body = self.mutant.statement.end() + 1..=*function.end();
            if !record.is_shared(&self.file.path, body) {
                return Some(record.running(&self.file.path, function.clone()));
            }
        }
        if self.is_shared(record) {
            return None;
        }
        // A module that a test imports runs in that test, and lasts for the others.
        Some(self.covering(record))
            .filter(|tests| tests.is_empty() || self.mutant.function.is_some())
    }

    /// Whether it could affect `test`. `more_names` are those that the test's decorators use.
    pub fn may_affect(&self, test: TestId, more_names: &BTreeSet<String>, record: &Record) -> bool {
        if self.is_run_by(test, record) || record[test].may_run_anything() {
            return true;
        }
        // It may read a constant or a default, or get a result from a cache, without running the line.
        let reads =
            |name: &str| record[test].trace.reads.contains(name) || more_names.contains(name);
        let is_kept = || {
            self.covering(record)
                .iter()
                .any(|&other| record[other].leaves_state())
        };
        self.mutant.scope.split('.').any(reads) && (self.is_shared(record) || is_kept())
    }
}
