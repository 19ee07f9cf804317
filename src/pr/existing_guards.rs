//! Tests that the change has not edited, and that fail without it. A test that was failing already is a
//! guard like any other.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::parts::Part;
use super::report::TestReport;
use super::select::{Selection, Versions};
use super::{Context, compare};
use crate::common::error::Result;
use crate::judge::Evidence;
use crate::judge::verdict::{Cause, Verdict};
use crate::project::copy::Overlay;
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::Item;
use crate::suite::batch::{Batch, Observations};
use crate::suite::comparison::{Comparison, Seats, Version};
use crate::suite::record::{Record, TestId};
use crate::suite::threads::on_each;

/// If more tests than this fail without the change, a sample is enough to show that it is guarded.
const MOST_JUDGED: usize = 50;

#[derive(Default)]
pub struct Existing {
    /// The guards, and any test that a changed fixture has broken.
    pub tests: Vec<TestReport>,
    /// Every test that can run, and that reaches the change, has passed without it.
    pub none_needs_the_change: bool,
    pub passing_on_base: BTreeSet<TestId>,
}

pub fn find(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    record: &Record,
    parts: &[Part],
) -> Result<Existing> {
    let changed: HashSet<_> = selection.changed.iter().map(|test| &test.item.id).collect();
    let mut reaching: BTreeSet<_> = parts
        .iter()
        .flat_map(|part| part.reaching(record))
        .collect();
    reaching.retain(|&test| {
        record[test].evidence == Evidence::Passed && !changed.contains(&record[test].item.id)
    });
    let passing_on_base = run_on_base(context, seats, selection, record, &reaching)?;

    let mut leads: Vec<_> = reaching
        .difference(&passing_on_base)
        .take(MOST_JUDGED)
        .map(|&test| &record[test].item)
        .collect();
    leads.extend(broken_by_a_fixture(context, seats, selection, record)?);
    let mut tests = judge(context, seats, &leads)?;
    let none_needs_the_change = tests.len() == leads.len()
        && tests
            .iter()
            .all(|test| test.verdict.passes_both_ways() || test.verdict == Verdict::BrokenTest);
    tests.retain(|test| match test.verdict {
        Verdict::Killed => test.killed_by != Some(Cause::MissingName),
        Verdict::BrokenTest => {
            selection.deferred.contains(&test.id) && test.with_fix == Some(false)
        }
        _ => false,
    });
    Ok(Existing {
        tests,
        none_needs_the_change,
        passing_on_base,
    })
}

/// The tests that passed before a fixture of theirs was edited, and do not today.
fn broken_by_a_fixture<'r>(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    record: &'r Record,
) -> Result<Vec<&'r Item>> {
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
    Ok(failing)
}

/// Returns those of `tests` that pass there. Each seat takes a share of about the same time.
fn run_on_base(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    record: &Record,
    tests: &BTreeSet<TestId>,
) -> Result<BTreeSet<TestId>> {
    context
        .monitor
        .report("Running the tests that reach the change without it", 0, 0);
    let tests: Vec<_> = tests.iter().copied().collect();
    let (first, second) = tests.split_at(halfway(&tests, record));
    let (control, undone) = (
        Observations::from_record(record),
        context.change.code_undone(context.workspace.listing),
    );
    let passing = on_each(
        seats.both().into_iter().zip([first, second]),
        |(seat, half)| {
            let items: Vec<_> = half.iter().map(|&test| record[test].item.clone()).collect();
            let files = items.iter().map(|item| item.file.clone()).collect();
            let tests: Vec<_> = items.iter().collect();
            let batch = Batch {
                control: Some(&control),
                ..Batch::new(
                    "without the change, though unchanged",
                    &undone,
                    &tests,
                    &items,
                )
            };
            let ran = selection.versions.new_tests(context).in_files(&files).run(
                &mut seat.session,
                batch,
                None,
            )?;
            Ok(half
                .iter()
                .copied()
                .filter(|&test| !ran.of(&record[test].item).is_fault())
                .collect::<Vec<_>>())
        },
    )?;
    Ok(passing.into_iter().flatten().collect())
}

fn halfway(tests: &[TestId], record: &Record) -> usize {
    let times = || tests.iter().map(|&test| record[test].usage.wall);
    let mut left = times().sum::<Duration>() / 2;
    let is_beyond = |time: Duration| {
        let is_beyond = time / 2 > left;
        left = left.saturating_sub(time);
        is_beyond
    };
    times().position(is_beyond).unwrap_or(tests.len())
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
