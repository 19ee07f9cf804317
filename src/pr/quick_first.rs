//! The changed tests are quick to run. So what they can settle is settled while the whole suite runs, and
//! even if that is too slow for the budget.

use std::collections::BTreeSet;

use super::Context;
use super::blind_spots::BlindSpots;
use super::compare::RanTest;
use super::mutants::Mutants;
use super::parts::{self, Part};
use super::report::Against;
use super::select::Selection;
use crate::common::error::Result;
use crate::suite::comparison::Seats;
use crate::suite::record::Record;
use crate::suite::session::Session;

pub struct QuickFirst<'a, 'w> {
    context: Context<'a, 'w>,
    selection: &'a Selection,
    tests: &'a [RanTest<'a>],
    /// Those of the tests that only mutants can judge, or that may guard an open part.
    files: BTreeSet<String>,
}

fn needs_mutants(test: &RanTest<'_>) -> bool {
    test.report.against == Against::Mutants
}

impl<'a, 'w> QuickFirst<'a, 'w> {
    /// `None` if the changed tests can settle nothing more.
    pub fn plan(
        context: Context<'a, 'w>,
        selection: &'a Selection,
        tests: &'a [RanTest<'a>],
        parts: &[Part],
    ) -> Option<Self> {
        let has_open_parts = parts.iter().any(Part::is_open);
        let files: BTreeSet<_> = tests
            .iter()
            .filter(|test| needs_mutants(test) || (has_open_parts && test.report.is_guard()))
            .map(|test| test.report.file.clone())
            .collect();
        (!files.is_empty()).then_some(Self {
            context,
            selection,
            tests,
            files,
        })
    }

    pub fn run(
        &self,
        sessions: &mut [Session<'w>],
        seats: &mut Seats<'w>,
        mutants: &mut Mutants,
        parts: &mut [Part],
    ) -> Result<()> {
        let (context, tests, files) = (self.context, self.tests, Some(&self.files));
        context.monitor.report("Tracing the changed tests", 0, 0);
        let record = if tests.iter().any(needs_mutants) {
            let record = Record::take(sessions, files)?;
            mutants.give_verdicts(context, sessions, &record, tests)?;
            mutants.guard_new_parts(tests, parts);
            sessions.iter_mut().try_for_each(Session::start_over)?;
            record
        } else {
            Record::take(std::slice::from_mut(&mut seats.first.session), files)?
        };
        let known = parts::Known {
            record: &record,
            blind_spots: &BlindSpots::EVERYWHERE,
            changed: tests,
            passing_on_base: &BTreeSet::new(),
        };
        parts::try_undoing(context, seats, self.selection, &known, parts)
    }
}
