//! Questions to the record: which tests reach some code or a file, and what a test depends on.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Record, Test, TestId};
use crate::judge::rows::function_of;
use crate::project::paths::parent;
use crate::sandbox::results::{EVERYTHING, Lines, Processes, Trace, has_any};

impl Record {
    /// What all the tests take, without their loading.
    pub fn time(&self) -> Duration {
        self.tests.iter().map(|test| test.usage.wall).sum()
    }

    /// The part of that for which they need a core. The time that a subprocess spends is not counted as
    /// a test's own, so all of such a test's time is taken to be busy.
    pub fn time_busy(&self) -> Duration {
        let busy = |test: &Test| match test.trace.processes {
            Processes::None => test.usage.cpu,
            _ => test.usage.wall,
        };
        self.tests.iter().map(busy).sum()
    }

    /// What the tests take that do little but wait. Waiting for a core slows the others down as well.
    pub fn time_asleep(&self) -> Duration {
        let sleeps = |test: &&Test| {
            test.trace.processes == Processes::None && test.usage.wall > test.usage.cpu * 10
        };
        self.tests
            .iter()
            .filter(sleeps)
            .map(|it| it.usage.wall)
            .sum()
    }

    pub fn has_run(&self, file: &str) -> bool {
        self.coverage.contains_key(file) || self.summary.shared.lines.contains_key(file)
    }

    /// The tests that run any of `lines`.
    pub fn running(&self, file: &str, lines: RangeInclusive<u32>) -> BTreeSet<TestId> {
        let Some(of_file) = self.coverage.get(file).filter(|_| !lines.is_empty()) else {
            return BTreeSet::new();
        };
        of_file
            .range(lines)
            .flat_map(|(_, tests)| tests)
            .copied()
            .collect()
    }

    pub fn runs(&self, test: TestId, file: &str, lines: RangeInclusive<u32>) -> bool {
        has_any(&self[test].trace.lines, file, lines)
    }

    /// Whether any of `lines` runs on import or in a shared fixture, so that its effect outlives any one test.
    pub fn is_shared(&self, file: &str, lines: RangeInclusive<u32>) -> bool {
        has_any(&self.summary.shared.lines, file, lines)
    }

    /// Whether a library such as numba may run a function where no tracer follows: its code has been read,
    /// and Python never runs its `body`.
    pub fn may_have_compiled(
        &self,
        file: &str,
        function: RangeInclusive<u32>,
        body: RangeInclusive<u32>,
    ) -> bool {
        let traces = self.tests.iter().map(|test| &test.trace);
        let mut traces = traces.chain([&self.summary.shared]);
        self.running(file, body).is_empty()
            && traces.any(|trace| has_any(&trace.code_read, file, function.clone()))
    }

    /// The tests that open a file or look for it. For a file that has come or gone, also those that list its folder.
    pub fn readers(&self, path: &str, is_in_both_versions: bool) -> BTreeSet<TestId> {
        let reads = |trace: &Trace| {
            trace.may_open_any_file
                || trace.files.contains(path)
                || (!is_in_both_versions && trace.folders.contains(parent(path)))
        };
        self.iter()
            .filter(|(_, test)| test.item.file == path || reads(&test.trace))
            .map(|(id, _)| id)
            .collect()
    }

    /// The tests whose code, or the code that it runs, uses any of `names`.
    pub fn reading(&self, names: &[&str]) -> BTreeSet<TestId> {
        let reads_any = |trace: &Trace| names.iter().any(|name| trace.reads.contains(*name));
        self.iter()
            .filter(|(_, test)| reads_any(&test.trace))
            .map(|(id, _)| id)
            .collect()
    }

    pub fn are_rows_of_one_function(&self, first: TestId, second: TestId) -> bool {
        function_of(&self[first].item.id) == function_of(&self[second].item.id)
    }

    /// The tests of the same function as `test`, which are next to it.
    pub fn rows(&self, test: TestId) -> impl Iterator<Item = TestId> + use<> {
        let is_row = |&other: &usize| self.are_rows_of_one_function(test, TestId(other));
        let before = (0..test.0).rev().take_while(is_row).count();
        let from_here = (test.0..self.tests.len()).take_while(is_row).count();
        (test.0 - before..test.0 + from_here).map(TestId)
    }

    /// The earlier tests that `test` may depend on in the suite, given that a run of it has left `trace`.
    pub fn predecessors(&self, test: TestId, trace: &Trace) -> BTreeSet<TestId> {
        &self.first_to_run_its_new_lines(test, &trace.lines) | &self.writers_of(&trace.reads, test)
    }

    /// The tests before `test` that change what `names` lead to.
    pub fn writers_of<'a>(
        &'a self,
        names: impl IntoIterator<Item = &'a String>,
        test: TestId,
    ) -> BTreeSet<TestId> {
        let mut found = BTreeSet::new();
        let mut reads: HashSet<&str> = names.into_iter().map(String::as_str).collect();
        reads.insert(EVERYTHING);
        // Backwards, since what a writer writes depends in turn on what it reads.
        for &writer in self.writers.iter().rev().filter(|&&writer| writer < test) {
            let Trace {
                writes,
                reads: its_reads,
                ..
            } = &self[writer].trace;
            if writes.iter().any(|name| reads.contains(name.as_str())) {
                found.insert(writer);
                reads.extend(its_reads.iter().map(String::as_str));
            }
        }
        found
    }

    /// `tests`, and the later ones that name what those write.
    pub fn with_readers_of_what_they_leave(&self, tests: BTreeSet<TestId>) -> BTreeSet<TestId> {
        let (mut all, mut written) = (tests, BTreeSet::new());
        for (id, test) in self.iter() {
            if all.contains(&id) || !test.trace.reads.is_disjoint(&written) {
                all.insert(id);
                written.extend(test.trace.writes.iter().cloned());
            }
        }
        all
    }

    /// A line that a test runs alone but not in the suite is work that an earlier test has done for it,
    /// such as filling a cache or importing a module.
    fn first_to_run_its_new_lines(&self, test: TestId, lines: &Lines) -> BTreeSet<TestId> {
        let mut found = BTreeSet::new();
        for (file, lines) in lines {
            let is_new = |&&line: &&u32| {
                !self.runs(test, file, line..=line) && !self.is_shared(file, line..=line)
            };
            let Some(of_file) = self.coverage.get(file) else {
                continue;
            };
            let first_runners = lines
                .iter()
                .filter(is_new)
                .filter_map(|line| of_file.get(line)?.first());
            found
                .extend(first_runners.filter(|&&first| first < test && self[first].leaves_state()));
        }
        found
    }
}
