//! Which tests reach a mutant, according to the record.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::site::Site;
use crate::python::mutants::Parameter;
use crate::sandbox::results::{Trace, has_any};
use crate::suite::record::{Record, Test, TestId};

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

    /// Whether it may have had an effect by the time the tests are collected, or a shared fixture is
    /// set up. Any test may see that.
    pub fn acts_on_import(&self, record: &Record) -> bool {
        let shared = &record.summary.shared;
        record.is_shared(&self.file.path, self.acting_lines())
            || self.is_read_as_text_or_signature(shared)
            || self.is_taken_as_data(record)
    }

    /// Whether its source is read for all tests, or a library such as numba may have compiled it.
    pub fn is_taken_as_data(&self, record: &Record) -> bool {
        let (path, function) = (&self.file.path, self.mutant.function.as_ref());
        record.summary.shared.sources_read.contains(path)
            || function.is_some_and(|it| {
                record.may_have_compiled(path, it.lines.clone(), it.lines.clone())
            })
    }

    /// The tests among which to look for a killer. On import, those that read its name are the likeliest
    /// to see what it has done.
    pub fn likely_users(&self, record: &Record) -> BTreeSet<TestId> {
        if !self.acts_on_import(record) {
            return self.users(record);
        }
        let names: Vec<_> = self.mutant.scope.rsplit('.').take(1).collect();
        &record.reading(&names) | &record.running(&self.file.path, self.acting_lines())
    }

    /// The tests that run it, or look at it, or may do so unseen.
    pub fn users(&self, record: &Record) -> BTreeSet<TestId> {
        let path = &self.file.path;
        let looks_at_it = |test: &Test| {
            let function = self.mutant.function.as_ref();
            test.may_run_anything()
                || self.is_read_as_text_or_signature(&test.trace)
                || function.is_some_and(|it| has_any(&test.trace.code_read, path, it.lines.clone()))
        };
        let mut users = record.running(path, self.acting_lines());
        users.extend(
            record
                .iter()
                .filter(|(_, test)| looks_at_it(test))
                .map(|(id, _)| id),
        );
        users
    }

    /// The lines at which it takes effect. A default is evaluated on import, but matters only when
    /// its function's body runs.
    pub fn acting_lines(&self) -> RangeInclusive<u32> {
        let header = self.mutant.statement.clone();
        match &self.mutant.default_of {
            Some(Parameter { function, .. }) if function.end() > header.end() => {
                header.end() + 1..=*function.end()
            }
            _ => header,
        }
    }

    fn is_read_as_text_or_signature(&self, trace: &Trace) -> bool {
        let (path, default_of) = (&self.file.path, self.mutant.default_of.as_ref());
        trace.sources_read.contains(path)
            || default_of
                .is_some_and(|it| has_any(&trace.signatures_read, path, it.function.clone()))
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
