//! Tests that the change has not edited, and that fail without it. A test that was failing already is a
//! guard like any other.

use std::collections::{BTreeSet, HashSet};

use super::parts::Part;
use super::report::TestReport;
use super::reruns::{self, Reruns};
use super::select::{Selection, Versions};
use super::{Context, compare};
use crate::cache::Passes;
use crate::common::error::Result;
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::count;
use crate::judge::Evidence;
use crate::judge::verdict::{Cause, Verdict};
use crate::project::copy::Overlay;
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::{Item, OnFailure};
use crate::suite::batch::Batch;
use crate::suite::comparison::{Comparison, Seat, Seats, Version};
use crate::suite::record::{Record, TestId};
use crate::suite::threads::on_each;

/// If more tests than this fail without the change, a sample is enough to show that it is guarded.
const MOST_JUDGED: usize = 50;

#[derive(Default)]
pub struct Existing {
    pub guards: Vec<TestReport>,
    /// Every test that can run, and that reaches the change, has passed without it.
    pub none_needs_the_change: bool,
    pub passing_on_base: BTreeSet<TestId>,
}

/// It looks among the tests that reach any of `parts`.
pub fn find<'p>(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    record: &Record,
    parts: impl Iterator<Item = &'p Part>,
) -> Result<Existing> {
    context
        .monitor
        .report("Running the tests that reach the change without it", 0, 0);
    let changed: HashSet<_> = selection.changed.iter().map(|test| &test.item.id).collect();
    let mut reaching: BTreeSet<_> = parts.flat_map(|part| part.reaching(record)).collect();
    reaching.retain(|&test| {
        record[test].evidence == Evidence::Passed && !changed.contains(&record[test].item.id)
    });
    let on_base = OnBase {
        context,
        record,
        reruns: Reruns::new(record, selection.versions.new_tests(context)),
        undone: context.change.code_undone(context.workspace.listing),
    };
    let failing = on_base.failing_among(seats, &reaching)?;
    let leads = failing.iter().take(MOST_JUDGED);
    let leads: Vec<_> = leads.map(|&test| &record[test].item).collect();
    let mut tests = judge(context, seats, &leads)?;
    let none_needs_the_change = tests.len() == leads.len()
        && tests
            .iter()
            .all(|test| test.verdict.passes_both_ways() || test.verdict == Verdict::BrokenTest);
    tests.retain(|it| it.verdict == Verdict::Killed && it.killed_by != Some(Cause::MissingName));
    reaching.retain(|test| failing.binary_search(test).is_err());
    Ok(Existing {
        guards: tests,
        none_needs_the_change,
        passing_on_base: reaching,
    })
}

/// The tests that passed before a fixture of theirs was edited, and do not today.
pub fn broken_by_a_fixture(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    record: &Record,
) -> Result<Vec<TestReport>> {
    let failing = record.unsound().iter().map(|&test| &record[test].item);
    let mut failing: Vec<_> = failing
        .filter(|test| selection.deferred.contains(&test.id))
        .collect();
    let base = context.change.all_undone();
    let batch = Batch::new(
        "of the base, on the old code",
        &base,
        &failing,
        &selection.old_items,
    );
    let on_base =
        selection
            .versions
            .old_tests(context)
            .run(&mut seats.first.session, batch, None)?;
    failing.retain(|test| on_base.of(test).has_passed());
    failing.truncate(MOST_JUDGED);
    let mut tests = judge(context, seats, &failing)?;
    tests.retain(|test| test.verdict == Verdict::BrokenTest && test.with_fix == Some(false));
    Ok(tests)
}

/// Runs today's tests with the whole change undone.
struct OnBase<'a, 'w> {
    context: Context<'a, 'w>,
    record: &'a Record,
    reruns: Reruns<'a>,
    undone: Overlay,
}

impl OnBase<'_, '_> {
    /// In the order of the suite.
    fn failing_among(
        &self,
        seats: &mut Seats<'_>,
        tests: &BTreeSet<TestId>,
    ) -> Result<Vec<TestId>> {
        let known = self.context.cache.passes_on(&self.undone);
        let is_unknown = |test: &TestId| {
            let id = &self.record[*test].item.id;
            !known.as_in_the_suite.contains(id) && !known.out_of_context.contains(id)
        };
        let unknown: Vec<_> = tests.iter().copied().filter(is_unknown).collect();
        if unknown.len() < tests.len() {
            let (known, all) = (tests.len() - unknown.len(), count(tests.len(), "test"));
            tracing::debug!(target: RUN_EVENTS, "Cache: {known} of {all} need not be run without the change again");
        }
        let team = seats.all();
        let shares = reruns::shares(self.record, &unknown, team.len());
        let failing = on_each(team.into_iter().zip(shares), |(seat, share)| {
            let failing = self.run(seat, share)?;
            self.failing_in_the_suite_too(seat, failing)
        })?;
        Ok(failing.concat())
    }

    /// A test that fails on the base only for want of an earlier one does not need the change.
    fn failing_in_the_suite_too(
        &self,
        seat: &mut Seat<'_>,
        mut failing: Vec<TestId>,
    ) -> Result<Vec<TestId>> {
        let in_context = reruns::with_what_they_need(self.record, &failing);
        if in_context != failing {
            let still_failing = self.run(seat, &in_context)?;
            failing.retain(|test| still_failing.binary_search(test).is_ok());
        }
        Ok(failing)
    }

    /// Returns those that fail.
    fn run(&self, seat: &mut Seat<'_>, tests: &[TestId]) -> Result<Vec<TestId>> {
        let variant = Version::other("without the change, though unchanged", &self.undone);
        let ran = self.reruns.run(seat, variant, tests, OnFailure::GoOn)?;
        let passes = Passes {
            out_of_context: self.reruns.lasting_passes(tests, &ran),
            ..Passes::default()
        };
        self.context.cache.keep_passes(&self.undone, passes);
        let fails = |test: &TestId| ran.of(&self.record[*test].item).is_fault();
        Ok(tests.iter().copied().filter(fails).collect())
    }
}

fn judge(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    leads: &[&Item],
) -> Result<Vec<TestReport>> {
    if leads.is_empty() {
        return Ok(Vec::new());
    }
    let versions = Versions::read(
        context,
        leads.iter().map(|item| item.file.clone()).collect(),
    );
    let loader = versions.new_tests(context);
    let collected = seats.first.collect(
        &loader,
        &Overlay::new(),
        "the unchanged tests that may guard the change",
    )?;
    let ids: HashSet<_> = leads.iter().map(|item| &item.id).collect();
    let tests: Vec<_> = collected
        .iter()
        .filter(|item| ids.contains(&item.id))
        .map(|item| versions.as_unchanged(item))
        .collect();
    let undone = context.change.code_undone(context.workspace.listing);
    let comparison = Comparison {
        // It was found by a failure, which may have been luck.
        judged: tests
            .iter()
            .map(|test| (&test.item, test.fingerprint.chance.max(Chance::Runtime)))
            .collect(),
        ..Comparison::new(
            &loader,
            Version::as_it_is("with the change"),
            Version::other("without the change", &undone),
            &collected,
        )
    };
    let tallies = comparison.conduct(&mut seats.both())?.tallies;
    Ok(tests
        .iter()
        .zip(&tallies)
        .map(|(test, tally)| compare::report_on(context, test, tally))
        .collect())
}
