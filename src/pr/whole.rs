//! All that is done within the budget, in order of how much it matters: a verdict for the tests that only
//! mutants can judge, the rest of the suite, the change's parts, and last the gaps.

use std::collections::BTreeSet;
use std::time::Duration;

use super::compare::RanTest;
use super::existing_guards::{self, Existing};
use super::mutants::Mutants;
use super::old_tests::Screening;
use super::parts::{self, Part};
use super::report::{Against, Finding};
use super::select::Selection;
use super::{Context, noticing_less};
use crate::common::error::Result;
use crate::common::text::list;
use crate::suite::comparison::Seats;
use crate::suite::record::Record;
use crate::suite::session::Session;
use crate::suite::threads::{Completion, both, within_budget};

/// It is filled in as the work goes on, since the budget may end that at any point.
#[derive(Default)]
pub struct Whole {
    pub screening: Screening,
    pub existing: Existing,
    pub parts: Vec<Part>,
    pub mutants: Mutants,
    pub noticing_less: Vec<Finding>,
    pub notes: Vec<String>,
}

/// `record` is that of the whole suite, if it has been taken.
pub fn judge<'w>(
    context: Context<'_, 'w>,
    mut seats: Seats<'w>,
    record: Option<Record>,
    selection: &Selection,
    tests: &[RanTest<'_>],
    budget: Duration,
) -> Result<Whole> {
    let parts = parts::split(context.change, context.workspace.listing);
    let found = Whole {
        parts,
        mutants: Mutants::new(tests),
        screening: Screening::not_begun(context),
        ..Whole::default()
    };
    let mut work = Work {
        context,
        selection,
        tests,
        found,
    };
    parts::guard_the_only_part(&mut work.found.parts, tests.iter().map(|test| &test.report));
    if budget.is_zero() {
        return Ok(work.found);
    }
    let completion = within_budget(context.workspace, Vec::new(), Some(budget), |sessions| {
        seats.cancel_with(&sessions[0].cancel);
        work.run(sessions, &mut seats, record)
    });
    match completion {
        Ok(Completion::Finished) => {}
        Ok(Completion::OutOfTime) => work
            .found
            .notes
            .push("The budget ran out. Raise --budget to let the check finish.".into()),
        // With no changed test, nothing at all has been shown.
        Err(error) if context.monitor.cancel.is_cancelled() || tests.is_empty() => {
            return Err(error);
        }
        Err(error) => {
            work.found.mutants.blame(&error);
            work.found
                .notes
                .push(format!("The check could not finish: {error}"));
        }
    }
    Ok(work.found)
}

struct Work<'a, 'w> {
    context: Context<'a, 'w>,
    selection: &'a Selection,
    tests: &'a [RanTest<'a>],
    found: Whole,
}

impl<'w> Work<'_, 'w> {
    fn run(
        &mut self,
        sessions: &mut [Session<'w>],
        seats: &mut Seats<'w>,
        record: Option<Record>,
    ) -> Result<()> {
        self.begin_with_the_changed_tests(sessions, seats)?;
        let Self {
            context,
            selection,
            tests,
            found,
        } = self;
        let context = *context;

        context.monitor.report("Running the whole suite", 0, 0);
        let take_record = || record.map_or_else(|| Record::take_traced(&mut sessions[0]), Ok);
        let (record, ()) = both(take_record, || {
            found.screening.run(context, seats, selection, tests)
        })?;
        parts::add_files_in_use(&mut found.parts, context, &record);
        found.existing = existing_guards::find(context, seats, selection, &record, &found.parts)?;
        parts::guard_the_only_part(&mut found.parts, &found.existing.tests);
        let known = parts::Known {
            record: &record,
            changed: tests,
            passing_on_base: &found.existing.passing_on_base,
        };
        parts::try_undoing(context, seats, selection, &known, &mut found.parts)?;

        if let [first, ..] = record.obstructed()[..] {
            let names = list(record.obstructed().iter().map(|trouble| &trouble.name));
            found.notes.push(format!(
                "No part is called unguarded and no gap is reported, because {names} could not run, and might notice any fault. {}",
                first.reason
            ));
        } else if found.screening.has_a_regression() {
            // The test that fails may be the very one that would notice.
            parts::withhold_judgement(&mut found.parts);
        } else if let Some(note) = about_unloadable_files(&record, selection) {
            found.notes.push(note);
            found.existing.none_needs_the_change = false;
            parts::withhold_judgement(&mut found.parts);
        } else {
            found
                .mutants
                .find_gaps(context, sessions, &record, &mut found.parts)?;
        }
        found
            .mutants
            .try_changed_tests(context, sessions, &record, tests)?;
        found
            .mutants
            .compare_with_older_tests(context, sessions, &record, tests)?;
        found.noticing_less = noticing_less::find(context, sessions, selection, &record)?;
        Ok(())
    }

    /// The changed tests are quick to run, so what they can settle is settled even if the suite is too slow for the budget.
    fn begin_with_the_changed_tests(
        &mut self,
        sessions: &mut [Session<'w>],
        seats: &mut Seats<'w>,
    ) -> Result<()> {
        let Self {
            context,
            selection,
            tests,
            found,
        } = self;
        let has_open_parts = found.parts.iter().any(Part::is_open);
        let is_of_use = |test: &&RanTest<'_>| {
            test.report.against == Against::Mutants || (has_open_parts && test.report.is_guard())
        };
        let files: BTreeSet<_> = tests
            .iter()
            .filter(is_of_use)
            .map(|test| test.report.file.clone())
            .collect();
        if files.is_empty() {
            return Ok(());
        }
        context.monitor.report("Tracing the changed tests", 0, 0);
        let record = Record::take(sessions, Some(&files))?;
        found
            .mutants
            .give_verdicts(*context, sessions, &record, tests)?;
        found.mutants.guard_new_parts(tests, &mut found.parts);
        let known = parts::Known {
            record: &record,
            changed: tests,
            passing_on_base: &BTreeSet::new(),
        };
        parts::try_undoing(*context, seats, selection, &known, &mut found.parts)?;
        sessions.iter_mut().try_for_each(Session::start_over)
    }
}

/// `None` if every test file loads, apart from those that have a finding of their own.
fn about_unloadable_files(record: &Record, selection: &Selection) -> Option<String> {
    let has_no_finding = |file: &String| selection.unloadable.iter().all(|it| it.file != *file);
    let files: Vec<_> = record
        .troubles
        .iter()
        .filter(|it| record.unloadable.contains(&it.name) && has_no_finding(&it.name))
        .collect();
    let reason = &files.first()?.reason;
    Some(format!(
        "No part is called unguarded and no gap is reported, because the tests in {} cannot be collected: {reason}",
        list(files.iter().map(|file| &file.name))
    ))
}
