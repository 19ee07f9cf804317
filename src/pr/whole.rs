//! All that is done within the budget, in order of how much it matters: a verdict for the tests that only
//! mutants can judge, the rest of the suite, the change's parts, and the gaps.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::blind_spots::BlindSpots;
use super::compare::RanTest;
use super::existing_guards::{self, Existing};
use super::mutants::Mutants;
use super::old_tests::Screening;
use super::parts::{self, Part};
use super::recording::{Recorded, Recording};
use super::report::{Against, Finding};
use super::select::Selection;
use super::{Context, noticing_less, still_failing};
use crate::common::error::Result;
use crate::suite::comparison::Seats;
use crate::suite::record::Record;
use crate::suite::session::{Session, USUAL_SEED};
use crate::suite::threads::{Completion, within_budget};

/// What is left over once all has been judged, with which to look for the missing tests.
pub struct Remainder<'w> {
    pub record: Record,
    pub sessions: Vec<Session<'w>>,
    pub budget: Duration,
}

/// It is filled in as the work goes on, since the budget may end that at any point.
#[derive(Default)]
pub struct Whole {
    pub screening: Screening,
    pub existing: Existing,
    pub parts: Vec<Part>,
    pub mutants: Mutants,
    pub still_failing: Option<Finding>,
    pub noticing_less: Vec<Finding>,
    pub unloaded: BTreeSet<String>,
    pub notes: Vec<String>,
}

/// `recording` has begun unless the budget is zero.
pub fn judge<'w>(
    context: Context<'_, 'w>,
    mut seats: Seats<'w>,
    recording: Option<Recording<'w>>,
    selection: &Selection,
    tests: &[RanTest<'_>],
    budget: Duration,
) -> Result<(Whole, Option<Remainder<'w>>)> {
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
    let Some(recording) = recording.filter(|_| !budget.is_zero()) else {
        return Ok((work.found, None));
    };
    let (started, mut sessions, mut record) = (Instant::now(), Vec::new(), None);
    let completion = within_budget(context.workspace, &mut sessions, Some(budget), |sessions| {
        seats.cancel_with(&sessions[0].cancel);
        record = Some(work.run(sessions, &mut seats, recording)?);
        Ok(())
    });
    let record = record.filter(|_| matches!(completion, Ok(Completion::Finished)));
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
    let remainder = record.map(|record| Remainder {
        record,
        sessions,
        budget: budget.saturating_sub(started.elapsed()),
    });
    Ok((work.found, remainder))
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
        mut recording: Recording<'w>,
    ) -> Result<Record> {
        self.begin_with_the_changed_tests(sessions, seats)?;
        let (context, selection, tests) = (self.context, self.selection, self.tests);
        context.monitor.report("Running the whole suite", 0, 0);
        let screening = &mut self.found.screening;
        // A record that is only brought up to date comes soon, and then spares most of the old suite.
        let cancel = &sessions[0].cancel;
        let awaited = context.cache.is_warm().then_some(&mut recording);
        let await_record = || awaited.map(|it| it.wait(cancel)).transpose();
        screening.run(context, seats, selection, tests, await_record)?;
        let Recorded { record, session } = recording.finish(&sessions[0].cancel)?;
        let blind_spots = BlindSpots::find(context, &record, selection, screening);
        self.found.still_failing = still_failing::find(&record, screening, &self.found.parts);
        self.found.notes.extend(blind_spots.note.clone());
        self.judge_parts(seats, &record, &blind_spots)?;

        // The mutants get the interpreters that have started already.
        sessions[0] = session;
        let idle = Session::new(context.workspace, USUAL_SEED)?;
        sessions[1] = seats.first.exchange(idle)?;
        self.try_mutants(sessions, &record, &blind_spots)?;
        Ok(record)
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
            ..
        } = self;
        let has_open_parts = found.parts.iter().any(Part::is_open);
        let needs_mutants = |test: &RanTest<'_>| test.report.against == Against::Mutants;
        let files: BTreeSet<_> = tests
            .iter()
            .filter(|test| needs_mutants(test) || (has_open_parts && test.report.is_guard()))
            .map(|test| test.report.file.clone())
            .collect();
        if files.is_empty() {
            return Ok(());
        }
        context.monitor.report("Tracing the changed tests", 0, 0);
        let record = if tests.iter().any(needs_mutants) {
            let record = Record::take(sessions, Some(&files))?;
            found
                .mutants
                .give_verdicts(*context, sessions, &record, tests)?;
            found.mutants.guard_new_parts(tests, &mut found.parts);
            sessions.iter_mut().try_for_each(Session::start_over)?;
            record
        } else {
            Record::take(std::slice::from_mut(&mut seats.first.session), Some(&files))?
        };
        let known = parts::Known {
            record: &record,
            blind_spots: &BlindSpots::EVERYWHERE,
            changed: tests,
            passing_on_base: &BTreeSet::new(),
        };
        parts::try_undoing(*context, seats, selection, &known, &mut found.parts)
    }

    fn judge_parts(
        &mut self,
        seats: &mut Seats<'w>,
        record: &Record,
        blind_spots: &BlindSpots,
    ) -> Result<()> {
        let (context, selection, found) = (self.context, self.selection, &mut self.found);
        parts::add_files_in_use(&mut found.parts, context, record);
        let modules = context.change.code.iter().filter(|it| it.ends_with(".py"));
        found.unloaded = modules.filter(|it| !record.has_run(it)).cloned().collect();
        found.existing = existing_guards::find(context, seats, selection, record, &found.parts)?;
        let mut places = found.parts.iter().flat_map(Part::places);
        found.existing.none_needs_the_change &=
            !places.any(|place| blind_spots.hides_the_tests_of(&place.file));
        parts::guard_the_only_part(&mut found.parts, &found.existing.tests);
        let known = parts::Known {
            record,
            blind_spots,
            changed: self.tests,
            passing_on_base: &found.existing.passing_on_base,
        };
        parts::try_undoing(context, seats, selection, &known, &mut found.parts)
    }

    fn try_mutants(
        &mut self,
        sessions: &mut [Session<'w>],
        record: &Record,
        blind_spots: &BlindSpots,
    ) -> Result<()> {
        let (context, tests, found) = (self.context, self.tests, &mut self.found);
        let mutants = &mut found.mutants;
        mutants.find_gaps(context, sessions, record, blind_spots, &mut found.parts)?;
        mutants.try_changed_tests(context, sessions, record, tests)?;
        if blind_spots.is_empty() {
            mutants.compare_with_older_tests(context, sessions, record, tests)?;
        }
        found.noticing_less = noticing_less::find(context, sessions, self.selection, record)?;
        Ok(())
    }
}
