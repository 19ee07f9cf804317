//! All that is done within the budget, in order of how much it matters: a verdict for the tests that only
//! mutants can judge, the rest of the suite, the change's parts, and the gaps.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::blind_spots::BlindSpots;
use super::compare::Described;
use super::existing_guards::{self, Existing};
use super::mutants::Mutants;
use super::old_tests::Screening;
use super::parts::{self, Part};
use super::quick_first::QuickFirst;
use super::recording::{Recorded, Recording};
use super::report::{Against, Finding, PartStatus, TestReport};
use super::select::Selection;
use super::{Context, noticing_less, still_failing};
use crate::common::error::Result;
use crate::suite::comparison::Seats;
use crate::suite::record::Record;
use crate::suite::session::{Session, USUAL_SEED};
use crate::suite::threads::{Completion, both, within_budget};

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
    pub broken_by_a_fixture: Vec<TestReport>,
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
    changed: &Described<'_>,
    budget: Duration,
) -> Result<(Whole, Option<Remainder<'w>>)> {
    let tests = &changed.ran;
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
        changed,
        found,
    };
    parts::guard_the_only_part(&mut work.found.parts, tests.iter().map(|test| &test.report));
    let Some(recording) = recording.filter(|_| !budget.is_zero()) else {
        return Ok((work.found, None));
    };
    let (started, mut sessions, mut record) = (Instant::now(), Vec::new(), None);
    let completion = within_budget(context.workspace, &mut sessions, Some(budget), |sessions| {
        seats.cancel_with(&sessions[0].cancel);
        seats.add_spares()?;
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
    changed: &'a Described<'a>,
    found: Whole,
}

impl<'w> Work<'_, 'w> {
    fn run(
        &mut self,
        sessions: &mut [Session<'w>],
        seats: &mut Seats<'w>,
        mut recording: Recording<'w>,
    ) -> Result<Record> {
        self.run_the_old_suite(sessions, seats, &mut recording)?;
        let (context, selection) = (self.context, self.selection);
        let screening = &self.found.screening;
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

    /// Beside it, the changed tests settle what they can.
    fn run_the_old_suite(
        &mut self,
        sessions: &mut [Session<'w>],
        seats: &mut Seats<'w>,
        recording: &mut Recording<'w>,
    ) -> Result<()> {
        let (context, selection, changed) = (self.context, self.selection, self.changed);
        let Whole {
            screening,
            mutants,
            parts,
            ..
        } = &mut self.found;
        context.monitor.report("Running the whole suite", 0, 0);
        let Some(quick_first) = QuickFirst::plan(context, selection, &changed.ran, parts) else {
            return screening.run(context, seats, selection, changed, recording);
        };
        let mut other_seats = Seats::new(context.workspace)?;
        other_seats.cancel_with(&sessions[0].cancel);
        let run_quick_first = || {
            quick_first.run(sessions, seats, mutants, parts)?;
            context.monitor.report("Running the whole suite", 0, 0);
            Ok(())
        };
        let screen = || screening.run(context, &mut other_seats, selection, changed, recording);
        both(run_quick_first, screen).map(drop)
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
        found.broken_by_a_fixture =
            existing_guards::broken_by_a_fixture(context, seats, selection, record)?;
        // Whether the change has a guard at all matters more than its parts. Where that is known, the parts
        // go first, since the tests of an unguarded one then need no run on the base as well.
        let mut reports = self.changed.ran.iter().map(|test| &test.report);
        if reports.any(|test| test.is_guard() && test.against == Against::Change) {
            self.undo_parts(seats, record, blind_spots)?;
            self.find_existing_guards(seats, record, blind_spots)
        } else {
            self.find_existing_guards(seats, record, blind_spots)?;
            self.undo_parts(seats, record, blind_spots)
        }
    }

    fn find_existing_guards(
        &mut self,
        seats: &mut Seats<'w>,
        record: &Record,
        blind_spots: &BlindSpots,
    ) -> Result<()> {
        let (context, selection, found) = (self.context, self.selection, &mut self.found);
        let parts = found.parts.iter();
        let may_have_a_guard = parts.filter(|part| part.status != PartStatus::Unguarded);
        found.existing =
            existing_guards::find(context, seats, selection, record, may_have_a_guard)?;
        let mut places = found.parts.iter().flat_map(Part::places);
        found.existing.none_needs_the_change &=
            !places.any(|place| blind_spots.hides_the_tests_of(&place.file));
        parts::guard_the_only_part(&mut found.parts, &found.existing.guards);
        Ok(())
    }

    fn undo_parts(
        &mut self,
        seats: &mut Seats<'w>,
        record: &Record,
        blind_spots: &BlindSpots,
    ) -> Result<()> {
        let known = parts::Known {
            record,
            blind_spots,
            changed: &self.changed.ran,
            passing_on_base: &self.found.existing.passing_on_base,
        };
        let parts = &mut self.found.parts;
        parts::try_undoing(self.context, seats, self.selection, &known, parts)
    }

    fn try_mutants(
        &mut self,
        sessions: &mut [Session<'w>],
        record: &Record,
        blind_spots: &BlindSpots,
    ) -> Result<()> {
        let (context, tests, found) = (self.context, &self.changed.ran, &mut self.found);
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
