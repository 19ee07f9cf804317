//! Undoes each part alone, and looks for a test that then fails.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::{Content, Part};
use crate::cache::Passes;
use crate::common::error::Result;
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::count;
use crate::judge::Evidence;
use crate::judge::verdict::Cause;
use crate::mutation::Judged;
use crate::pr::Context;
use crate::pr::blind_spots::BlindSpots;
use crate::pr::compare::RanTest;
use crate::pr::report::PartStatus;
use crate::pr::reruns::{self, Reruns};
use crate::pr::select::Selection;
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::OnFailure;
use crate::suite::batch::Observations;
use crate::suite::comparison::{Comparison, Retry, Seat, Seats, Version};
use crate::suite::record::{Record, TestId};
use crate::suite::threads::{cores, on_each, share_out};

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

/// What undoing a part has shown, from the least telling to the most. Of two tests, the earlier counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Found {
    AllPass,
    Unknown,
    /// This test fails, but only because a name has gone.
    NeedsName(Reverse<TestId>),
    Guard(Reverse<TestId>),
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
        reruns: Reruns::new(known.record, selection.versions.new_tests(context)),
        is_only_part: parts.len() == 1,
    };
    let open: Vec<_> = parts.iter_mut().filter(|part| part.is_open()).collect();
    let mut teams = teams(seats.all(), open.len().clamp(1, cores()));
    share_out(&mut teams, open, |team, part| search.settle(team, part))
}

/// The seats that work on one part at a time. The first does all but the long runs.
type Team<'s, 'w> = Vec<&'s mut Seat<'w>>;

/// Deals the seats out to at most `count` teams.
fn teams<'s, 'w>(seats: Vec<&'s mut Seat<'w>>, count: usize) -> Vec<Team<'s, 'w>> {
    let count = count.min(seats.len());
    let mut teams: Vec<_> = (0..count).map(|_| Vec::new()).collect();
    for (number, seat) in seats.into_iter().enumerate() {
        teams[number % count].push(seat);
    }
    teams
}

struct Search<'a, 'w> {
    context: Context<'a, 'w>,
    known: &'a Known<'a>,
    reruns: Reruns<'a>,
    is_only_part: bool,
}

/// What one run of some tests has shown, with the runs that followed up its failures.
struct Searched {
    found: Found,
    lasting_passes: HashSet<String>,
}

impl Search<'_, '_> {
    fn settle(&self, team: &mut Team<'_, '_>, part: &mut Part) -> Result<()> {
        let has_mutants = self.has_mutants(part);
        part.needs_mutants &= has_mutants;
        let Some(undone) = part.undone(self.context).filter(|_| !part.needs_mutants) else {
            return Ok(());
        };
        let place = &part.places()[0];
        let label = format!("with the part at {}:{} undone", place.file, place.line);
        let variant = Version::other(&label, &undone);

        let (changed, others) = self.candidates(part);
        let mut found = self
            .search(team[0], variant, &changed, &changed, OnFailure::GoOn)?
            .found;
        if !matches!(found, Found::Guard(_)) && !others.is_empty() {
            found = found.max(self.search_the_suite(team, variant, &others)?);
        }
        let record = self.known.record;
        match found {
            Found::NeedsName(_) if has_mutants => part.needs_mutants = true,
            Found::Guard(Reverse(test)) | Found::NeedsName(Reverse(test)) => {
                part.guard_with(&record[test].item.id)
            }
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

    /// Runs those of `candidates` that are not known to pass, each after the tests that it needs.
    fn search_the_suite(
        &self,
        team: &mut Team<'_, '_>,
        variant: Version<'_>,
        candidates: &[TestId],
    ) -> Result<Found> {
        let (record, cache) = (self.known.record, self.context.cache);
        let known = cache.passes_on(variant.overlay).as_in_the_suite;
        let mut unknown = candidates.to_vec();
        unknown.retain(|&test| !known.contains(&record[test].item.id));
        let shares = if unknown.iter().any(|&it| record[it].item.shares_a_fixture) {
            // A shared fixture may keep its state where the record cannot see, so nothing can be left out.
            vec![candidates]
        } else {
            if unknown.len() < candidates.len() {
                let known = candidates.len() - unknown.len();
                let all = count(candidates.len(), "test");
                tracing::debug!(target: RUN_EVENTS, "Cache: {known} of {all} need not be run {} again", variant.label);
            }
            reruns::shares(record, &unknown, team.len())
        };
        let found = on_each(team.iter_mut().zip(shares), |(seat, share)| {
            let tests = reruns::with_what_they_need(record, share);
            let searched = self.search(seat, variant, &tests, candidates, OnFailure::Stop)?;
            let passes = Passes {
                as_in_the_suite: searched.lasting_passes,
                ..Passes::default()
            };
            cache.keep_passes(variant.overlay, passes);
            Ok(searched.found)
        })?;
        Ok(found.into_iter().max().unwrap_or(Found::AllPass))
    }

    /// A test that fails among `tests` is judged alone, and if need be after the earlier `candidates`.
    fn search(
        &self,
        seat: &mut Seat<'_>,
        variant: Version<'_>,
        tests: &[TestId],
        candidates: &[TestId],
        on_failure: OnFailure,
    ) -> Result<Searched> {
        let mut remaining = tests.to_vec();
        let mut searched = Searched {
            found: Found::AllPass,
            lasting_passes: HashSet::new(),
        };
        for false_leads in 0..MOST_FALSE_LEADS {
            let ran = self.reruns.run(seat, variant, &remaining, on_failure)?;
            if false_leads == 0 {
                searched.lasting_passes = self.reruns.lasting_passes(tests, &ran);
            }
            let Some(lead) = self.best_lead(&remaining, &ran) else {
                return Ok(searched);
            };
            let judged = self.judge(seat, variant, candidates, lead)?;
            searched.found = searched.found.max(judged);
            if matches!(judged, Found::Guard(_) | Found::NeedsName(_)) {
                return Ok(searched);
            }
            remaining.retain(|&test| test != lead);
        }
        searched.found = searched.found.max(Found::Unknown);
        Ok(searched)
    }

    fn judge(
        &self,
        seat: &mut Seat<'_>,
        variant: Version<'_>,
        candidates: &[TestId],
        lead: TestId,
    ) -> Result<Found> {
        let record = self.known.record;
        let item = &record[lead].item;
        let file = [item.file.clone()].into();
        let loader = self.reruns.loader.in_files(&file);
        let mut of_its_file = BTreeSet::from([lead]);
        let is_in_its_file = |test: &&TestId| record[**test].item.file == item.file;
        of_its_file.extend(candidates.iter().filter(is_in_its_file));
        let of_its_file = self.reruns.items(of_its_file);
        // A changed guard has been shown to be steady already.
        let is_steady = self
            .known
            .changed
            .iter()
            .any(|test| test.report.id == item.id && test.report.is_guard());
        let comparison = Comparison {
            judged: vec![(item, Chance::None)],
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
                Found::NeedsName(Reverse(lead))
            }
            Judged::Noticed { .. } => Found::Guard(Reverse(lead)),
            Judged::Survived => Found::AllPass,
            Judged::Uncovered | Judged::Unknown(_) | Judged::OutOfTime => Found::Unknown,
        })
    }

    /// The failure that says most about the code.
    fn best_lead(&self, tests: &[TestId], ran: &Observations) -> Option<TestId> {
        let sources = self.reruns.loader.sources();
        let faults = tests.iter().filter_map(|&test| {
            let seen = ran.get(&self.known.record[test].item)?;
            seen.is_fault().then_some((test, seen))
        });
        let weighed = faults.map(|(test, seen)| (test, Evidence::of(seen, None, &sources)));
        let best = weighed.min_by_key(|(_, evidence)| match evidence {
            Evidence::Failed(failure) => (false, Some(failure.cause())),
            _ => (true, None),
        });
        best.map(|(test, _)| test)
    }
}
