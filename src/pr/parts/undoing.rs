//! Undoes each part alone, and looks for a test that then fails.

use std::collections::BTreeSet;

use super::{Content, Part};
use crate::common::error::Result;
use crate::judge::Evidence;
use crate::judge::verdict::Cause;
use crate::mutation::Judged;
use crate::pr::Context;
use crate::pr::blind_spots::BlindSpots;
use crate::pr::compare::RanTest;
use crate::pr::report::PartStatus;
use crate::pr::select::Selection;
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::{Item, OnFailure};
use crate::suite::batch::{Batch, Loader, Observations};
use crate::suite::comparison::{Comparison, Retry, Seat, Seats, Version};
use crate::suite::record::{Record, TestId};
use crate::suite::threads::share_out;

/// After this many failures that the judge does not uphold, a part is left unchecked.
const MOST_FALSE_LEADS: usize = 4;

/// What has been learned before the parts are tried.
pub struct Known<'a> {
    pub record: &'a Record,
    /// There the record can show that a part is guarded, but not that it is not.
    pub blind_spots: &'a BlindSpots,
    pub changed: &'a [RanTest<'a>],
    /// Unchanged tests that pass with the whole change undone.
    pub passing_on_base: &'a BTreeSet<TestId>,
}

/// What undoing a part has shown, from the least telling to the most.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Found {
    AllPass,
    Unknown,
    /// This test fails, but only because a name has gone.
    NeedsName(String),
    Guard(String),
}

pub fn try_undoing(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    known: &Known<'_>,
    parts: &mut [Part],
) -> Result<()> {
    context
        .monitor
        .report("Undoing each part of the change", 0, 0);
    let search = Search {
        context,
        known,
        loader: selection.versions.new_tests(context),
        control: Observations::from_record(known.record),
        is_only_part: parts.len() == 1,
    };
    let open: Vec<_> = parts.iter_mut().filter(|part| part.is_open()).collect();
    share_out(&mut seats.both(), open, |seat, part| {
        search.settle(seat, part)
    })
}

struct Search<'a, 'w> {
    context: Context<'a, 'w>,
    known: &'a Known<'a>,
    loader: Loader<'a>,
    control: Observations,
    is_only_part: bool,
}

impl Search<'_, '_> {
    fn settle(&self, seat: &mut Seat<'_>, part: &mut Part) -> Result<()> {
        let has_mutants = self.has_mutants(part);
        part.needs_mutants &= has_mutants;
        let Some(undone) = part.undone(self.context).filter(|_| !part.needs_mutants) else {
            return Ok(());
        };
        let place = &part.places()[0];
        let label = format!("with the part at {}:{} undone", place.file, place.line);
        let variant = Version::other(&label, &undone);

        let (changed, others) = self.candidates(part);
        let mut found = self.search(seat, variant, changed, OnFailure::GoOn)?;
        if !matches!(found, Found::Guard(_)) {
            found = found.max(self.search(seat, variant, others, OnFailure::Stop)?);
        }
        let record = self.known.record;
        match found {
            Found::NeedsName(_) if has_mutants => part.needs_mutants = true,
            Found::Guard(test) | Found::NeedsName(test) => part.guard_with(&test),
            Found::AllPass if !part.is_hidden_by(self.known.blind_spots) => {
                part.status = part.status_without_a_guard(record)
            }
            Found::AllPass | Found::Unknown => part.status = PartStatus::Unchecked,
        }
        Ok(())
    }

    fn has_mutants(&self, part: &Part) -> bool {
        let Content::Python(python) = &part.content else {
            return false;
        };
        let files: BTreeSet<_> = python.places.iter().map(|place| &place.file).collect();
        crate::pr::mutants::sites_of(self.context, files.into_iter())
            .iter()
            .any(|site| part.holds(site))
    }

    /// The changed tests that could notice, and then the others, each in the order of the suite.
    fn candidates(&self, part: &Part) -> (Vec<TestId>, Vec<TestId>) {
        let Known {
            record,
            changed,
            passing_on_base,
            ..
        } = *self.known;
        let mut tests = part.reaching(record);
        if part.is_shared(record) {
            tests = record.iter().map(|(id, _)| id).collect();
        } else {
            // What a test leaves behind can carry the part's effect to a test that never runs it.
            let may_carry = |test: &TestId| record[*test].leaves_state();
            if self.is_only_part {
                tests.retain(|test| may_carry(test) || !passing_on_base.contains(test));
            }
            if tests.iter().any(may_carry) {
                tests = record.bound_up_with(&tests);
            }
        }
        tests.retain(|&test| record[test].evidence == Evidence::Passed);
        let changed: BTreeSet<_> = changed
            .iter()
            .filter_map(|test| record.find(&test.report.id))
            .collect();
        let own = tests.intersection(&changed).copied().collect();
        // The changed tests run again among the others, which may need what they leave.
        let has_others = record.scope.files.is_none() && !tests.is_subset(&changed);
        (
            own,
            if has_others {
                tests.into_iter().collect()
            } else {
                Vec::new()
            },
        )
    }

    fn search(
        &self,
        seat: &mut Seat<'_>,
        variant: Version<'_>,
        tests: Vec<TestId>,
        on_failure: OnFailure,
    ) -> Result<Found> {
        let items: Vec<_> = tests
            .iter()
            .map(|&test| self.known.record[test].item.clone())
            .collect();
        let files = items.iter().map(|item| item.file.clone()).collect();
        let loader = self.loader.in_files(&files);
        let mut remaining: Vec<_> = items.iter().collect();
        let mut found = Found::AllPass;
        for _ in 0..MOST_FALSE_LEADS {
            let batch = Batch {
                control: Some(&self.control),
                on_failure,
                ..Batch::new(variant.label, variant.overlay, &remaining, &items)
            };
            let ran = loader.run(&mut seat.session, batch, None)?;
            let Some(lead) = best_lead(&remaining, &ran, &loader) else {
                return Ok(found);
            };
            found = found.max(self.judge(seat, variant, &items, lead)?);
            if matches!(found, Found::Guard(_) | Found::NeedsName(_)) {
                return Ok(found);
            }
            remaining.retain(|item| item.id != lead.id);
        }
        Ok(found.max(Found::Unknown))
    }

    fn judge(
        &self,
        seat: &mut Seat<'_>,
        variant: Version<'_>,
        items: &[Item],
        lead: &Item,
    ) -> Result<Found> {
        let file = [lead.file.clone()].into();
        let loader = self.loader.in_files(&file);
        let of_its_file: Vec<_> = items
            .iter()
            .filter(|item| item.file == lead.file)
            .cloned()
            .collect();
        // A changed guard has been shown to be steady already.
        let is_steady = self
            .known
            .changed
            .iter()
            .any(|test| test.report.id == lead.id && test.report.is_guard());
        let comparison = Comparison {
            judged: vec![(lead, Chance::None)],
            least_rounds: if is_steady { 1 } else { 2 },
            retry: Retry::UnlessKilled,
            ..Comparison::new(
                &loader,
                Version::as_it_is("with the whole change"),
                variant,
                &of_its_file,
            )
        };
        let tallies = comparison.conduct(&mut [seat])?.tallies;
        Ok(match Judged::of(tallies[0].conclusion(), None) {
            Judged::Noticed { failure, .. } if failure.cause() == Cause::MissingName => {
                Found::NeedsName(lead.id.clone())
            }
            Judged::Noticed { .. } => Found::Guard(lead.id.clone()),
            Judged::Survived => Found::AllPass,
            Judged::Uncovered | Judged::Unknown(_) | Judged::OutOfTime => Found::Unknown,
        })
    }
}

/// The failure that says most about the code.
fn best_lead<'a>(tests: &[&'a Item], ran: &Observations, loader: &Loader<'_>) -> Option<&'a Item> {
    let sources = loader.sources();
    let faults = tests
        .iter()
        .filter_map(|&test| Some((test, ran.get(test).filter(|seen| seen.is_fault())?)));
    let weighed = faults.map(|(test, seen)| (test, Evidence::of(seen, None, &sources)));
    let best = weighed.min_by_key(|(_, evidence)| match evidence {
        Evidence::Failed(failure) => (false, Some(failure.cause())),
        _ => (true, None),
    });
    best.map(|(test, _)| test)
}
