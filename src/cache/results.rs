//! What became of mutants, with the rules for whether that still holds after an edit.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::edits::Edits;
use super::store::Entry;
use super::{Cache, Shelf};
use crate::sandbox::results::{Lines, Trace};
use crate::suite::record::{Record, Test, TestId};

/// The name of a result's entry is this, and then the mutant's id.
const RESULT: &str = "mutant ";
const OF_ANOTHER_RECORD: &str = "the whole suite was recorded again";

/// One mutant's result as it is stored. The cache does not look into `value`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stored<T> {
    pub value: T,
    pub standing: Standing,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Standing {
    Holds {
        edition: String,
        basis: Box<Basis>,
    },
    /// For this reason. The value can still say which test to try first.
    Outdated(String),
}

impl Cache<'_> {
    pub fn keeps_results(&self) -> bool {
        self.with_record().is_some()
    }

    /// By the mutants' ids. Nothing is known before [`Self::record`] has returned.
    pub fn results<T: DeserializeOwned>(&self) -> HashMap<String, Stored<T>> {
        let Some((shelf, current)) = self.with_record() else {
            return HashMap::new();
        };
        let mut results: Vec<(_, Stored<T>)> = shelf.store.all(&shelf.name, RESULT);
        for (_, Stored { standing, .. }) in &mut results {
            if matches!(standing, Standing::Holds { edition, .. } if edition != current) {
                *standing = Standing::Outdated(OF_ANOTHER_RECORD.into());
            }
        }
        results.into_iter().collect()
    }

    /// `basis` is an error if the result is not to be used again, and says why.
    pub fn keep_result(&self, id: &str, value: &impl Serialize, basis: Result<Basis, &str>) {
        if let Some((shelf, edition)) = self.with_record() {
            shelf.write_soon(entry(id, value, edition, basis));
        }
    }
}

impl Shelf<'_> {
    /// Without a `step`, every result is outdated.
    pub(super) fn carried_results(&self, step: Option<&Step<'_>>, new: &str) -> Vec<Entry> {
        let results: Vec<(_, Stored<Box<RawValue>>)> = self.store.all(&self.name, RESULT);
        let carried = results.into_iter().filter_map(|(id, stored)| {
            let Standing::Holds { edition, basis } = stored.standing else {
                return None;
            };
            let step = step.filter(|step| step.old_edition == edition);
            let basis = step.map_or(Err(OF_ANOTHER_RECORD), |step| step.carry(*basis));
            Some(entry(&id, &stored.value, new, basis))
        });
        carried.collect()
    }
}

fn entry(id: &str, value: &impl Serialize, edition: &str, basis: Result<Basis, &str>) -> Entry {
    let edition = edition.to_owned();
    let standing = match basis {
        Ok(basis) => Standing::Holds {
            edition,
            basis: Box::new(basis),
        },
        Err(why) => Standing::Outdated(why.to_owned()),
    };
    Entry::new(format!("{RESULT}{id}"), &Stored { value, standing })
}

/// What a result depends on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Basis {
    /// The mutant's own statement.
    statement: Lines,
    /// `None` for the whole suite.
    tests: Option<Vec<TestId>>,
    /// What those tests used with the mutant in place, and do not use without it. `None` if that is not known.
    detours: Option<Box<Trace>>,
}

/// The step from one record to the next.
pub struct Step<'a> {
    pub old_edition: &'a str,
    edits: &'a Edits<'a>,
    old: &'a Record,
    new: &'a Record,
    changed: &'a HashSet<String>,
    /// The names of the state that the changed tests write, or used to.
    written: BTreeSet<&'a str>,
}

impl Basis {
    /// That of a mutant in `statement` which the whole suite has decided.
    pub fn on_the_whole_suite(file: &str, statement: RangeInclusive<u32>) -> Self {
        Self {
            statement: Lines::from([(file.to_owned(), statement.collect())]),
            tests: None,
            detours: None,
        }
    }

    /// `trace` is all that `tests` used with the mutant in place, if that is known.
    pub fn narrowed_to(self, tests: &[TestId], trace: Option<&Trace>, record: &Record) -> Self {
        Self {
            tests: Some(tests.to_vec()),
            detours: trace.map(|trace| Box::new(beyond(trace, tests, record))),
            ..self
        }
    }

    /// An edit can give one mutant the id of another.
    pub fn is_of(&self, file: &str, line: u32) -> bool {
        self.statement
            .get(file)
            .is_some_and(|it| it.contains(&line))
    }

    /// `None` for the whole suite.
    pub fn tests(&self) -> Option<&[TestId]> {
        self.tests.as_deref()
    }
}

/// What `trace` has that the record of `tests` lacks.
fn beyond(trace: &Trace, tests: &[TestId], record: &Record) -> Trace {
    let mut rest = Trace {
        lines: trace.lines.clone(),
        reads: trace.reads.clone(),
        files: trace.files.clone(),
        sources_read: trace.sources_read.clone(),
        folders: trace.folders.clone(),
        may_open_any_file: trace.may_open_any_file,
        processes: trace.processes,
        ..Trace::default()
    };
    for usual in tests.iter().map(|&test| &record[test].trace) {
        rest.reads.retain(|name| !usual.reads.contains(name));
        rest.files.retain(|file| !usual.files.contains(file));
        rest.lines.retain(|file, lines| {
            if let Some(usual) = usual.lines.get(file) {
                lines.retain(|line| !usual.contains(line));
            }
            !lines.is_empty()
        });
    }
    rest
}

impl<'a> Step<'a> {
    /// `changed` has the ids of the tests that may behave otherwise in `new`.
    pub fn new(
        old_edition: &'a str,
        edits: &'a Edits<'a>,
        (old, new): (&'a Record, &'a Record),
        changed: &'a HashSet<String>,
    ) -> Self {
        let tests = old.iter().chain(new.iter()).map(|(_, test)| test);
        let tests = tests.filter(|test| changed.contains(&test.item.id));
        Self {
            old_edition,
            edits,
            old,
            new,
            changed,
            written: tests.flat_map(|test| test.leaves()).collect(),
        }
    }

    /// The test with this id, if it is in both records and does the same.
    pub fn kept(&self, id: &str) -> Option<&Test> {
        let test = self.new.find(id).filter(|_| !self.changed.contains(id))?;
        Some(&self.new[test])
    }

    /// `basis` in terms of the new record, or why its result is outdated.
    pub fn carry(&self, mut basis: Basis) -> Result<Basis, &'static str> {
        if self.edits.is_empty() && self.changed.is_empty() {
            return Ok(basis);
        }
        let statement = Trace {
            lines: basis.statement.clone(),
            ..Trace::default()
        };
        if self.edits.outdate(&statement).is_some() {
            return Err("its function has changed");
        }
        let tests = basis.tests.as_mut().ok_or("it took the whole suite")?;
        for test in tests {
            let found = self.new.find_again(self.old, *test);
            let kept = found.filter(|&test| !self.changed.contains(&self.new[test].item.id));
            *test = kept.ok_or("a test that decided it was recorded again")?;
        }
        let detours = basis
            .detours
            .as_mut()
            .ok_or("it acts on import, where its effect is not traced")?;
        let is_read = |name: &&str| detours.reads.contains(*name);
        if self.edits.outdate(detours).is_some() || self.written.iter().any(is_read) {
            return Err("it leads a test to something that has changed");
        }
        self.edits.shift(&mut detours.lines);
        self.edits.shift(&mut basis.statement);
        Ok(basis)
    }
}
